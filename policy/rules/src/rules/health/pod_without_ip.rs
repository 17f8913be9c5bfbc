use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::Phase;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "pod-without-ip",
    topic: HEALTH,
    summary: "A pod on a node has no address",
    finds: "A pod that is Running with no address, or has waited on its node for one for 10 \
        minutes.",
    example: "`web-0` is Running and Ready, and its status has no `podIP`.",
    hurts: "The pod gets no traffic (kubernetes/kubernetes#48510).",
    remedy: "Read the pod's events and the kubelet's log. A volume that does not mount can also be \
        the cause.",
    exempt: "Pods on the host's network, or on a lost or simulated node.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::PodStatus],
    also_reads: &[Kind::Node],
    checks: &[Check::Cluster(check)],
};

const PATIENCE_SECONDS: u64 = 600;

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let shows_addresses = cluster.pods.iter().any(|pod| pod.ips().next().is_some());
    for pod in cluster.waiting_pods().values().flatten() {
        // A tool that removed or masked the pod's address did the same to its host's, and to those
        // of other pods.
        if pod.host_family.is_none() && !shows_addresses {
            findings.unchecked(pod.meta.source, Kind::Pod, "");
            continue;
        }
        let (state, onset) = match pod.phase {
            _ if cluster
                .node_of(pod)
                .is_some_and(|node| !node.has_live_kubelet()) =>
            {
                continue;
            }
            Phase::Running => (
                "is Running, but has no address",
                Onset::at(context.addressed(pod)),
            ),
            _ if pod
                .sandbox_changed
                .is_some_and(|since| context.clock.has_lasted(since, PATIENCE_SECONDS)) =>
            {
                (
                    "is on a node, but still waits for an address",
                    Onset::certain(pod.sandbox_changed),
                )
            }
            _ => continue,
        };
        let describe = context.kubectl.on("describe", &[pod.meta.reference()]);
        let message = format!("{} {state}", pod.meta);
        findings.report(
            pod.meta
                .finding(message)
                .pointer("/status/phase")
                .onset(onset)
                .step(Step::command(
                    "read its events, and then the kubelet's log",
                    describe,
                )),
        );
    }
}
