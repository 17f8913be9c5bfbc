//! Runs every enabled rule over a whole cluster, and says how far each got.

use crate::cluster::Cluster;
use crate::finding::{Findings, Gaps, consolidate};
use crate::prerequisite::{Prerequisite, absence, addresses, collect_command, unavailability};
use crate::rules::{Judged, RULES, Rule};
use crate::view::Context;
use crate::wording::{counted, listed};
use crate::{Clock, Finding, Kind, Remark, Settings, Suppression, suppression};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Evaluated,
    /// The rule ran, but left some objects unjudged.
    Partial,
    Skipped,
    Off,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleStatus {
    pub rule: &'static str,
    pub status: Status,
    /// Why the rule is partial or skipped.
    pub reason: Option<String>,
    /// The shell command that collects what is missing.
    pub remedy: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub rules: Vec<RuleStatus>,
    pub notes: Vec<Remark>,
    /// Objects that could not be decoded.
    pub problems: Vec<Remark>,
    pub suppressions: Vec<Suppression>,
    /// The time that stood for now.
    pub now: Option<i64>,
}

pub(crate) fn run(cluster: &Cluster, settings: &Settings, clock: Clock) -> Outcome {
    let context = Context { view: cluster, settings, clock, in_review: false };
    let mut outcome = Outcome { now: clock.now, notes: notes(cluster), ..Outcome::default() };
    let mut runs: Vec<_> = RULES.iter().map(|rule| (rule, start(rule, cluster, settings))).collect();
    let mut running: Vec<_> = runs.iter_mut().filter_map(|(rule, run)| Some((*rule, run.as_mut().ok()?))).collect();
    apply(&mut running, cluster, &context);
    for (rule, run) in runs {
        outcome.rules.push(match run {
            Ok(mut findings) => {
                consolidate(&mut findings.found);
                outcome.findings.append(&mut findings.found);
                progress(rule, cluster, &findings.gaps)
            }
            Err(status) => status,
        });
    }
    suppression::apply(cluster, settings, &mut outcome);
    outcome
}

/// The error says why the rule does not run.
fn start(rule: &Rule, cluster: &Cluster, settings: &Settings) -> Result<Findings, RuleStatus> {
    let off = RuleStatus { rule: rule.name, status: Status::Off, reason: None, remedy: None };
    let level = settings.level(rule).ok_or(off)?;
    skipped(rule, cluster).map_or(Ok(Findings::new(rule.name, level)), Err)
}

/// Each object meets all rules in turn, while it and what it refers to are in the processor's cache.
fn apply(running: &mut [(&Rule, &mut Findings)], cluster: &Cluster, context: &Context<'_>) {
    let pods = cluster.pods.iter().map(|pod| Judged::Pod(pod));
    let sets = cluster.judged_sets().map(|set| Judged::Set(set));
    let services = cluster.services.iter().map(|service| Judged::Service(service));
    for judged in pods.chain(sets).chain(services).chain([Judged::Cluster(cluster)]) {
        for (rule, findings) in &mut *running {
            rule.judge(judged, context, findings);
        }
    }
}

fn skipped(rule: &Rule, cluster: &Cluster) -> Option<RuleStatus> {
    let (mut reasons, mut kinds) = (Vec::new(), Vec::new());
    for prerequisite in rule.prerequisites {
        if let Some(reason) = prerequisite.unmet(cluster) {
            kinds.extend(prerequisite.kinds());
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
    }
    (!reasons.is_empty()).then(|| RuleStatus {
        rule: rule.name,
        status: Status::Skipped,
        reason: Some(reasons.join("; ")),
        remedy: Some(collect_command(&kinds, None)),
    })
}

fn progress(rule: &Rule, cluster: &Cluster, gaps: &Gaps) -> RuleStatus {
    let mut kinds: Vec<_> = gaps.kinds.iter().map(|(kind, _)| *kind).collect();
    let mut namespaces = gaps.kinds.iter().filter(|(kind, _)| kind.is_namespaced()).map(|(_, place)| place.as_deref());
    let mut namespace = namespaces.next().flatten().filter(|&first| namespaces.all(|other| other == Some(first)));
    let mut reasons = Vec::new();
    if gaps.objects > 0 {
        let lacking = listed(&kinds.iter().map(|kind| kind.plural()).collect::<Vec<_>>(), "and");
        let place = namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
        reasons.push(format!("{} went unjudged, for want of {lacking}{place}", counted(gaps.objects, "object")));
    }
    if rule.prerequisites.contains(&Prerequisite::AllNamespaces) && cluster.scope.is_narrowed(Kind::Pod) {
        reasons.push("the pods of other namespaces were not read, and may have the same addresses".into());
        kinds.push(Kind::Pod);
        namespace = None;
    }
    let required = rule.prerequisites.iter().flat_map(|prerequisite| prerequisite.kinds());
    kinds.extend(required.filter(|&&kind| cluster.scope.unavailable(kind).is_some()));
    for kind in Kind::built_in().filter(|kind| kinds.contains(kind)) {
        if let Some(reason) = unavailability(cluster, kind) {
            reasons.push(reason);
            namespace = None;
        }
    }
    if reasons.is_empty() {
        return RuleStatus { rule: rule.name, status: Status::Evaluated, reason: None, remedy: None };
    }
    let remedy = Some(collect_command(&kinds, namespace));
    RuleStatus { rule: rule.name, status: Status::Partial, reason: Some(reasons.join("; ")), remedy }
}

fn notes(cluster: &Cluster) -> Vec<Remark> {
    let mut notes: Vec<_> = redaction_note(cluster).into_iter().chain(replacement_note(cluster)).collect();
    // One kind of set often freezes while the other is right, so seeing one says little about the other.
    if let Some(set) = cluster.sets.iter().find(|set| set.meta.dumped) {
        for &kind in Kind::SETS.iter().filter(|&&kind| !cluster.scope.has(kind)) {
            notes.push(format!("only {} were judged: {}", set.meta.kind.plural(), absence(cluster, &[kind])).into());
        }
    }
    notes
}

/// A manifest says what a Service will be, which a cluster's sets cannot reflect yet.
fn replacement_note(cluster: &Cluster) -> Option<Remark> {
    let manifests = cluster.services.iter().filter(|service| !service.meta.dumped && service.selects_pods());
    let count = manifests.filter(|service| cluster.sets_of(service).iter().any(|set| set.meta.dumped)).count();
    let note = || {
        let services = counted(count, "Service");
        format!(
            "manifests replace {services} of the cluster, whose endpoints were not checked for stale or missing entries"
        )
    };
    (count > 0).then(|| note().into())
}

pub(crate) fn redaction_note(cluster: &Cluster) -> Option<Remark> {
    let of_nodes = cluster.nodes.iter().flat_map(|node| &node.addresses);
    let of_services = cluster.services.iter().flat_map(|service| service.addresses());
    let all = addresses(cluster, &[Kind::Pod, Kind::Endpoints]).chain(of_nodes).chain(of_services);
    let count = all.filter(|address| address.is_redacted()).count();
    let note = || format!("the input has {}, which cannot be compared", counted(count, "redacted address")).into();
    (count > 0).then(note)
}
