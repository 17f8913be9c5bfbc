//! Checks one admission request with the rules that a single review can decide.

mod lookups;
mod repair;
mod reply;
mod request;

use lookups::ReviewView;
pub use lookups::{Lookups, Reply, index};
use request::{Circumstances, Subject};
use rustc_hash::FxHashSet;

use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::{Decoder, SetWriter};
use crate::report::collector::Findings;
use crate::report::finding::consolidate;
use crate::report::remedy::Kubectl;
use crate::report::wording::counted;
use crate::rules::RULES;
use crate::rules::core::terminal_pod_in_endpoints;
use crate::run::suppress::annotated_reason;
use crate::value::json::from_json;
use crate::{Clock, Finding, Settings, Severity};

pub struct Review<'a> {
    /// A whole admission.k8s.io/v1 AdmissionRequest, as JSON.
    pub request: &'a [u8],
    /// The request only shows a stored object. Nothing is being written.
    pub audit: bool,
    /// The host knows who sent the request. Any other caller can claim any namespace, and is told no names.
    pub caller_is_verified: bool,
    /// The host would apply a patch.
    pub may_mutate: bool,
    /// Seconds since the Unix epoch, if the host has a clock.
    pub now: Option<i64>,
}

/// The verdict as if the policy were enforced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Why to refuse the request, for the requester.
    pub denial: Option<String>,
    /// For the requester.
    pub warnings: Vec<String>,
    /// For the operator. These may name objects in other namespaces.
    pub findings: Vec<Box<Finding>>,
    /// A JSON patch to the request's object.
    pub patch: Option<Vec<u8>>,
    /// Why the review could not look at all that it needed.
    pub unchecked: Option<String>,
}

/// Checks one request. An error says that it cannot be read, and is not a denial.
pub fn admit(
    settings: &Settings,
    review: &Review<'_>,
    lookups: &dyn Lookups,
) -> Result<Verdict, String> {
    let unreadable = |cause: String| format!("the request cannot be read: {cause}");
    let json = simdutf8::basic::from_utf8(review.request)
        .map_err(|error| unreadable(error.to_string()))?;
    let mut decoder = Decoder::new(settings);
    let Some(mut subject) = Subject::of_request(json, &mut decoder).map_err(unreadable)? else {
        return Ok(Verdict::default());
    };
    let kind = subject.meta().kind;
    let view = ReviewView::new(lookups, decoder, subject.meta().reference());
    // Every write is new, so with a settle time no review would ever find a fault.
    let clock = Clock::new(review.now, 0);
    let context = Context {
        view: &view,
        settings,
        clock,
        kubectl: &Kubectl::default(),
        in_review: true,
    };
    // Pods are by far the most frequent subjects, and nearly all are sound.
    if matches!(subject, Subject::Pod(_)) && run_rules(&subject, &context).is_empty() {
        return Ok(Verdict {
            unchecked: view.unchecked(),
            ..Verdict::default()
        });
    }

    let circumstances: Circumstances<'_> = from_json(json).map_err(unreadable)?;
    if !matches!(&*circumstances.operation, "CREATE" | "UPDATE") {
        return Ok(Verdict::default());
    }
    let deniable =
        review.audit || !circumstances.is_beyond_denial(kind, review.may_mutate, settings);
    let mut decoder = Decoder::new(settings);
    decoder.namespace = Some(subject.meta().namespace.clone());
    let old = circumstances
        .old_object
        .filter(|_| !review.audit)
        .map(|old| Subject::decode(kind, old.0, &mut decoder));
    let old = old
        .transpose()
        .map_err(|cause| unreadable(format!("oldObject: {cause}")))?
        .flatten();

    match (&mut subject, &old) {
        (Subject::Service(service), Some(Subject::Service(old))) => service.reconcile_with(old),
        // A real mirror only repeats Endpoints, which get a review of their own.
        (Subject::EndpointSet(set), _)
            if set.writer == SetWriter::Mirror && (review.audit || !deniable) =>
        {
            return Ok(Verdict::default());
        }
        _ => {}
    }
    let repair = subject.as_set().and_then(|set| {
        let rule = &terminal_pod_in_endpoints::RULE;
        let is_silenced = || {
            configured_reason(&subject, rule.name, settings).is_some()
                || annotation(&subject, rule.name, &view).is_some()
        };
        let repairs =
            review.may_mutate && !review.audit && rule.level(settings).is_some() && !is_silenced();
        repair::read_targets(set, old.as_ref().and_then(Subject::as_set), &view, repairs);
        repairs.then(|| repair::plan(set, &context)).flatten()
    });

    let mut findings = run_rules(&subject, &context);
    let is_pod_write = matches!(subject, Subject::Pod(_)) && !review.audit;
    if is_pod_write && deniable && view.confirm_holders() {
        findings = run_rules(&subject, &context);
    }
    let deniable = deniable && !(is_pod_write && view.missed_a_node());
    let old = old.filter(|_| deniable && !findings.is_empty());
    let old_faults = old.map(|old| run_rules(&old, &context)).unwrap_or_default();
    let stripped = repair.as_ref().map(|repair| &repair.stripped);
    let grounds = Grounds {
        subject: &subject,
        view: &view,
        settings,
        audit: review.audit,
        caller_is_verified: review.caller_is_verified,
        deniable,
        old_faults,
        stripped,
    };
    let mut verdict = grounds.verdict(findings);
    if let (None, Some(repair)) = (&verdict.denial, repair) {
        verdict.warnings.push(format!(
            "removed {} of finished pods",
            counted(repair.stripped.len(), "address")
        ));
        verdict.patch = Some(repair.patch);
    }
    Ok(Verdict {
        unchecked: view.unchecked(),
        ..verdict
    })
}

fn run_rules(subject: &Subject, context: &Context<'_>) -> Vec<Box<Finding>> {
    let mut all = Vec::new();
    for rule in RULES.iter().filter(|rule| rule.in_review) {
        let Some(level) = rule.level(context.settings) else {
            continue;
        };
        let mut findings = Findings::new(rule.name, level, &context.clock, &[]);
        rule.check(subject.checked(), context, &mut findings);
        all.append(&mut findings.found);
    }
    all
}

/// The reason that the `ignore` setting gives for silencing `rule` on the subject.
fn configured_reason<'a>(subject: &Subject, rule: &str, settings: &'a Settings) -> Option<&'a str> {
    let object = subject.meta().reference();
    let service = subject.as_set().and_then(|set| set.service.as_deref());
    settings
        .ignore
        .iter()
        .find(|ignore| ignore.covers(rule, &object, service))
        .map(|ignore| &*ignore.reason)
}

/// The reason that an annotation on the subject, or on a set's Service, gives for silencing `rule`.
fn annotation(subject: &Subject, rule: &str, view: &dyn View) -> Option<String> {
    annotated_reason(subject.meta(), rule)
        .map(String::from)
        .or_else(|| {
            let set = subject.as_set()?;
            let service = view
                .service(&set.meta.namespace, set.service.as_ref()?, None)
                .found()?;
            annotated_reason(&service.meta, rule).map(String::from)
        })
}

/// What decides whether a finding denies the request.
struct Grounds<'a> {
    subject: &'a Subject,
    view: &'a dyn View,
    settings: &'a Settings,
    audit: bool,
    caller_is_verified: bool,
    deniable: bool,
    old_faults: Vec<Box<Finding>>,
    /// The pointers of the endpoints that a repair takes out.
    stripped: Option<&'a FxHashSet<String>>,
}

impl Grounds<'_> {
    fn verdict(&self, mut findings: Vec<Box<Finding>>) -> Verdict {
        let is_error = |finding: &Finding| finding.severity == Severity::Error;
        let old_faults: FxHashSet<_> = self
            .old_faults
            .iter()
            .filter(|old| is_error(old))
            .map(|old| &old.key)
            .collect();
        let mut denying = Vec::new();
        for finding in &mut findings {
            let is_stripped = self
                .stripped
                .zip(finding.pointer.as_ref())
                .is_some_and(|(all, own)| all.contains(own));
            let denies = self.deniable
                && is_error(finding)
                && !is_stripped
                && !old_faults.contains(&finding.key);
            // The requester controls the object, so its annotation does not lift a denial.
            let annotated =
                annotation(self.subject, finding.rule, self.view).filter(|_| self.audit || !denies);
            let configured = configured_reason(self.subject, finding.rule, self.settings);
            finding.suppressed = configured.map(String::from).or(annotated);
            if denies && finding.suppressed.is_none() {
                denying.push(finding.clone());
            }
        }
        consolidate(&mut denying);
        consolidate(&mut findings);
        let shown = findings
            .iter()
            .map(Box::as_ref)
            .filter(|finding| finding.suppressed.is_none() && finding.severity > Severity::Info);
        Verdict {
            denial: (!denying.is_empty()).then(|| {
                reply::lines(denying.iter().map(Box::as_ref), self.caller_is_verified).join("; ")
            }),
            warnings: reply::lines(shown, self.caller_is_verified),
            findings,
            ..Verdict::default()
        }
    }
}
