use super::{Check, HEALTH, Rule};
use crate::cluster::Cluster;
use crate::finding::Findings;
use crate::model::Phase;
use crate::prerequisite::Prerequisite;
use crate::view::{Context, Lookup, View};
use crate::wording::kubectl;
use crate::{Finding, Kind, Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "sandbox-ip-mismatch",
    topic: HEALTH,
    summary: "A pod's status shows an address that its sandbox does not have",
    finds: "A running pod with an address that is not among those of its newest ready sandbox. It needs the \
        output of `crictl inspectp` from the node.",
    hurts: "The cluster sends the pod's traffic to the address in its status, where the pod is not listening and \
        another may be.",
    remedy: "Delete the pod so that it starts over. If the fault returns, restart the kubelet.",
    exempt: "Pods on the host's network, and addresses that only the sandbox has.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    reads: &[fields::PODS, fields::SANDBOXES],
    prerequisites: &[Prerequisite::InspectedSandboxes, Prerequisite::POD_ADDRESSES],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings) {
    for sandboxes in cluster.sandboxes_by_pod() {
        let Some(sandbox) = sandboxes.iter().rfind(|sandbox| sandbox.ready) else { continue };
        let Some(pod) = cluster.pod_of(sandbox) else {
            if matches!(cluster.pod(sandbox.pod.namespace(), &sandbox.pod.name), Lookup::Unknown) {
                findings.unjudged(sandbox.source, Kind::Pod, sandbox.pod.namespace());
            }
            continue;
        };
        if pod.phase != Phase::Running || pod.host_network || sandbox.host_network {
            continue;
        }
        if sandbox.addresses.is_empty() || sandbox.addresses.iter().any(|address| address.ip().is_none()) {
            findings.unjudged(pod.meta.source, Kind::Sandbox, "");
            continue;
        }
        for (index, ip) in pod.numbered_ips().filter(|&(_, ip)| !sandbox.has(ip)) {
            findings.report(
                Finding::on(&pod.meta, format!("{} reports {ip}, which its sandbox does not have", pod.meta))
                    .address(&ip)
                    .pointer(pod.address_pointer(index))
                    .party(sandbox.party("sandbox", "runs in"))
                    .help(format!(
                        "recreate the pod: {}",
                        kubectl("delete", Kind::Pod, &pod.meta.namespace, &pod.meta.name)
                    ))
                    .until_settled(Severity::Info, &context.clock, pod.meta.changed.max(sandbox.created)),
            );
        }
    }
}
