use crate::cluster::context::Context;
use crate::cluster::view::Lookup;
use crate::model::Pod;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "pod-ready-condition-stuck",
    topic: HEALTH,
    summary: "A pod's containers are ready, and the pod is not",
    finds: "A pod that has been unready for 10 minutes while all its containers are ready. The \
        finding names the readiness gate, if one is the cause.",
    example: "A node was cut off for a minute last night. Its pods were marked unready, and still \
        are.",
    hurts: "A healthy pod gets no traffic (kubernetes/kubernetes#84979).",
    remedy: "Restart the kubelet or recreate the pod. For a gate, check the controller that sets \
        it.",
    exempt: "Terminating pods, and pods on nodes that are not Ready.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::PodStatus, Prerequisite::NODES],
    also_reads: &[],
    checks: &[Check::Pod(check)],
};

const PATIENCE_SECONDS: u64 = 600;

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings<'_>) {
    let Some((extras, since)) = pod
        .extras()
        .and_then(|extras| Some((extras, extras.only_containers_ready?)))
    else {
        return;
    };
    let Some(name) = pod
        .node
        .as_deref()
        .filter(|_| pod.is_active() && context.clock.has_lasted(since, PATIENCE_SECONDS))
    else {
        return;
    };
    let node = match context.view.node(name) {
        Lookup::Found(node) if node.ready && !node.simulated => node,
        Lookup::Unknown => return findings.unchecked(pod.meta.source, Kind::Node, ""),
        _ => return,
    };
    let finding = match &extras.closed_gate {
        Some(gate) => (pod.meta.finding(format!(
            "{} has ready containers, but its readiness gate {gate} is not true",
            pod.meta
        )))
        .advice("check the controller that sets that condition, such as a load balancer's"),
        None => (pod.meta.finding(format!(
            "{} has ready containers, but its Ready condition stays False",
            pod.meta
        )))
        .step(context.delete_pod("restart the kubelet, or recreate the pod", pod)),
    };
    findings.report(
        finding
            .pointer("/status/conditions")
            .onset(Onset::at(node.ready_changed.max(Some(since)))),
    );
}
