use crate::cluster::context::Context;
use crate::cluster::view::Lookup;
use crate::model::Pod;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "host-network-ip-mismatch",
    topic: HEALTH,
    summary: "A host-network pod reports an address that its node lacks",
    finds: "A `hostNetwork` pod with an address that its Node does not have.",
    example: "A node went from 192.0.2.1 to 192.0.2.7, and its `node-exporter` pod still shows the \
        first.",
    hurts: "Services go on sending traffic to the old address (kubernetes/kubernetes#93897).",
    remedy: "Recreate the pod. For a static pod, move its manifest away and back.",
    exempt: "Pods that have finished, and nodes that are lost, simulated or made by vcluster.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::POD_ADDRESSES, Prerequisite::NODES],
    also_reads: &[],
    checks: &[Check::Pod(check)],
};

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings<'_>) {
    let Some(name) = pod
        .node
        .as_deref()
        .filter(|_| pod.host_network && !pod.is_terminal())
    else {
        return;
    };
    let node = match context.view.node(name) {
        Lookup::Found(node)
            if node.has_live_kubelet() && !node.stand_in && node.shows_all_addresses() =>
        {
            node
        }
        Lookup::Unknown => return findings.unchecked(pod.meta.source, Kind::Node, ""),
        _ => return,
    };
    for (index, ip) in pod
        .numbered_ips()
        .filter(|&(_, ip)| node.ips().all(|own| own != ip))
    {
        let message = format!(
            "{} uses the host's network, but its node does not have {ip}",
            pod.meta
        );
        findings.report(
            pod.meta
                .finding(message)
                .address(&ip)
                .pointer(pod.address_pointer(index))
                .related(node.related("runs on"))
                // A node that comes back reports itself before its pods.
                .onset(Onset::after(node.ready_changed))
                .step(context.delete_pod("recreate the pod", pod)),
        );
    }
}
