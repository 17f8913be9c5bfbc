use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::{Lookup, View};
use crate::model::{Phase, Reason};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "sandbox-ip-mismatch",
    topic: HEALTH,
    summary: "A pod's status shows an address that its sandbox does not have",
    finds: "A running pod whose newest ready sandbox has another address. It needs the output of \
        `crictl inspectp` from the node.",
    example: "`web-0` reports 10.244.1.10, and its sandbox has 10.244.1.11.",
    hurts: "Traffic goes to an address where the pod does not listen.",
    remedy: "Delete the pod. If it happens again, restart the kubelet.",
    exempt: "Pods on the host's network, and extra addresses of the sandbox.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::InspectedSandboxes,
        Prerequisite::POD_ADDRESSES,
    ],
    also_reads: &[Kind::Event, Kind::Node],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for sandboxes in cluster.sandboxes_by_pod() {
        let Some(sandbox) = sandboxes.iter().rfind(|sandbox| sandbox.ready) else {
            continue;
        };
        let Some(pod) = cluster.pod_of(sandbox) else {
            if matches!(
                cluster.pod(sandbox.pod.namespace(), &sandbox.pod.name),
                Lookup::Unknown
            ) {
                findings.unchecked(sandbox.source, Kind::Pod, sandbox.pod.namespace());
            }
            continue;
        };
        if pod.phase != Phase::Running || pod.host_network || sandbox.host_network {
            continue;
        }
        if sandbox.addresses.is_empty()
            || sandbox
                .addresses
                .iter()
                .any(|address| address.ip().is_none())
        {
            findings.unchecked(pod.meta.source, Kind::Sandbox, "");
            continue;
        }
        // The evidence may be from before a rebuild that the pod's status already shows.
        let mut events = cluster.events_of(&sandbox.pod).iter();
        let is_rebuilt = events.any(|event| {
            event.reason == Reason::SandboxChanged && context.clock.is_recent(event.last)
        });
        for (index, ip) in pod.numbered_ips().filter(|&(_, ip)| !sandbox.has(ip)) {
            findings.report(
                pod.meta
                    .finding(format!(
                        "{} reports {ip}, which its sandbox does not have",
                        pod.meta
                    ))
                    .address(&ip)
                    .pointer(pod.address_pointer(index))
                    .related(sandbox.related("sandbox", "runs in"))
                    .onset(
                        Onset::at(context.addressed(&pod).max(sandbox.created))
                            .unconfirmed_if(is_rebuilt),
                    )
                    .step(context.delete_pod("recreate the pod", &pod)),
            );
        }
    }
}
