use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::cluster::Cluster;
use crate::cluster::context::{Context, Management};
use crate::cluster::view::View;
use crate::model::EndpointSet;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::report::wording::counted;
use crate::rules::core;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CAUSES, Check, Rule};
use crate::value::kind::KINDS;
use crate::value::timestamp::Timestamp;
use crate::{Finding, Kind, ObjectRef, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-controller-stalled",
    topic: CAUSES,
    summary: "The endpoint controllers have stopped writing",
    finds: "Three or more Services whose endpoints went stale after the controller's last write. \
        It is shown as the cause of those findings, on the Namespace `kube-system`.",
    example: "No EndpointSlice has been written for 20 minutes, while the pods of 40 Services were \
        replaced.",
    hurts: "As pods come and go, more and more traffic goes to old addresses.",
    remedy: "Check that kube-controller-manager runs and holds its lease, and that no webhook \
        refuses its writes.",
    exempt: "One or two stale Services.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::SETS,
        Prerequisite::PodStatus,
        Prerequisite::SERVICES,
    ],
    also_reads: &[Kind::Node],
    checks: &[Check::Cause(check)],
};

/// One or two frozen Services are more likely faults of their own.
const LEAST_SERVICES: usize = 3;

/// A controller that has stopped writing its kind of set.
struct Stall {
    kind: Kind,
    last_write: Timestamp,
    /// The positions of the findings that it explains.
    symptoms: Vec<usize>,
}

fn check(
    cluster: &Cluster,
    context: &Context<'_>,
    others: &mut [Box<Finding>],
    findings: &mut Findings<'_>,
) {
    if others
        .iter()
        .filter(|finding| !finding.stale_kinds.is_empty())
        .nth(LEAST_SERVICES - 1)
        .is_none()
    {
        return;
    }
    let stalls: Vec<_> = KINDS
        .sets
        .iter()
        .filter_map(|&kind| stall(kind, cluster, context, others))
        .collect();
    let Some(first) = stalls.first() else { return };
    let explained: FxHashSet<_> = stalls
        .iter()
        .flat_map(|stall| stall.symptoms.iter().copied())
        .collect();
    let mut services: Vec<_> = explained
        .iter()
        .map(|&position| service_of(&others[position]))
        .collect();
    services.sort();
    services.dedup();
    let (names, verb) = match &stalls[..] {
        [only] => (format!("{} controller", only.kind.name()), "has"),
        _ => ("Endpoints and EndpointSlice controllers".into(), "have"),
    };
    let message = format!("the {names} of kube-controller-manager {verb} stopped writing");
    let misrouting = explained.iter().any(|&at| {
        others[at]
            .impact
            .as_ref()
            .is_some_and(|impact| impact.misroutes)
    });
    // Pods that are only missing from a filtered dump look the same, and their findings are warnings.
    let severity = explained.iter().map(|&at| others[at].severity).max();
    let object = ObjectRef::new(Kind::Namespace, "".into(), "kube-system".into());
    let cause = Finding::about(object, others[first.symptoms[0]].source, message)
        .at_most(severity.unwrap_or(Severity::Error))
        .onset(Onset::certain(
            stalls.iter().map(|stall| stall.last_write).max(),
        ))
        .impact(
            misrouting,
            format!(
                "{} have stale endpoints",
                counted(services.len(), "Service")
            ),
        )
        .step(Step::command(
            "check that kube-controller-manager runs and renews its lease",
            context.kubectl.command(
                "get",
                "--namespace=kube-system lease/kube-controller-manager -o yaml",
            ),
        ))
        .step(Step::command(
            "if it does, look for a webhook that refuses its writes",
            context.kubectl.command(
                "get",
                "validatingwebhookconfigurations,mutatingwebhookconfigurations",
            ),
        ));
    let symptoms = others
        .iter_mut()
        .enumerate()
        .filter(|(position, _)| explained.contains(position));
    findings.report_cause(cause, symptoms.map(|(_, symptom)| &mut **symptom));
}

fn service_of(finding: &Finding) -> ObjectRef {
    let name = finding
        .stable_name
        .as_ref()
        .unwrap_or(&finding.object.name)
        .clone();
    ObjectRef {
        kind: Kind::Service,
        namespace: finding.object.namespace.clone(),
        name,
    }
}

fn stall(
    kind: Kind,
    cluster: &Cluster,
    context: &Context<'_>,
    others: &[Box<Finding>],
) -> Option<Stall> {
    let is_own = |set: &&Rc<EndpointSet>| {
        set.meta.kind == kind && matches!(context.management(set), Management::Managed(_))
    };
    let own_sets = cluster.sets.iter().filter(is_own);
    let last_write = own_sets
        .filter_map(|set| context.last_write(set))
        .max()
        .filter(|&time| !context.clock.is_recent(Some(time)))?;
    let symptoms = others
        .iter()
        .enumerate()
        .filter(|(_, finding)| finding.stale_kinds.contains(&kind));
    let symptoms: Vec<_> = symptoms
        .filter(|(_, finding)| finding.since().is_none_or(|since| since >= last_write))
        .collect();

    let is_evidence = |finding: &Finding| is_evidence(finding, cluster);
    let evidence = symptoms
        .iter()
        .map(|(_, finding)| *finding)
        .filter(|it| it.unconfirmed.is_none() && is_evidence(it));
    let evidence: Vec<_> = evidence.collect();
    // A deletion leaves no date. It counts beside a change that has one, or if its set was among the last written.
    let has_dated = symptoms
        .iter()
        .any(|(_, finding)| finding.since().is_some() && is_evidence(finding));
    let was_written_last = |finding: &Finding| {
        let own = cluster
            .set_named(&finding.object)
            .filter(is_own)
            .and_then(|set| context.last_write(set));
        own.is_some_and(|own| own.abs_diff(last_write) <= context.clock.settle_seconds)
    };
    let services: FxHashSet<_> = evidence
        .iter()
        .filter(|it| has_dated || was_written_last(it))
        .map(|it| service_of(it))
        .collect();
    let symptoms = symptoms.iter().map(|(position, _)| *position).collect();
    (services.len() >= LEAST_SERVICES).then_some(Stall {
        kind,
        last_write,
        symptoms,
    })
}

/// Whether the finding is one that a sound controller would have ended by now.
pub(crate) fn may_explain(finding: &Finding, cluster: &Cluster) -> bool {
    !finding.stale_kinds.is_empty()
        && finding.unconfirmed.is_none()
        && is_evidence(finding, cluster)
}

/// A sound controller also keeps the endpoint of a pod that only changed phase, which is one that is not ready.
fn is_evidence(finding: &Finding, cluster: &Cluster) -> bool {
    match finding.rule {
        rule if rule == core::endpoint_ip_reused::RULE.name => false,
        rule if rule == core::terminal_pod_in_endpoints::RULE.name => {
            is_still_ready(finding, cluster)
        }
        _ => true,
    }
}

/// Under `publishNotReadyAddresses` every endpoint is ready, so that tells nothing.
fn is_still_ready(finding: &Finding, cluster: &Cluster) -> bool {
    let service = service_of(finding);
    let follows_readiness = cluster
        .service(service.namespace(), &service.name, None)
        .found()
        .is_some_and(|it| !it.publishes_unready);
    let pod = finding
        .related
        .first()
        .and_then(|it| cluster.pod(it.object.namespace(), &it.object.name).found());
    follows_readiness
        && pod.is_some_and(|pod| !pod.ready)
        && finding.impact.as_ref().is_some_and(|it| it.misroutes)
}
