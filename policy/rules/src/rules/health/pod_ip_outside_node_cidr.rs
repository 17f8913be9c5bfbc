use crate::Kind;
use crate::cluster::context::Context;
use crate::cluster::view::Lookup;
use crate::model::Pod;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::value::address::Family;

pub(crate) const RULE: Rule = Rule {
    name: "pod-ip-outside-node-cidr",
    topic: HEALTH,
    summary: "A pod's address is outside its node's range",
    finds: "A pod with an address outside its Node's `podCIDRs`. Many CNI plugins ignore that \
        range, so the rule is off by default. Turn it on for Flannel or kubenet.",
    example: "A node has the range 10.244.1.0/24, and one of its pods has 10.88.0.2.",
    hurts: "Packets for the pod go to the wrong node, or nowhere.",
    remedy: "Recreate the pod. If it happens again, look for an old CNI configuration on the \
        node.",
    exempt: "Nodes with no range of the address's family.",
    default_level: None,
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::POD_ADDRESSES, Prerequisite::NODES],
    also_reads: &[],
    checks: &[Check::Pod(check)],
};

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings<'_>) {
    let Some(name) = pod.node.as_deref().filter(|_| pod.claims_addresses()) else {
        return;
    };
    let node = match context.view.node(name) {
        Lookup::Found(node) if node.has_live_kubelet() => node,
        Lookup::Unknown => return findings.unchecked(pod.meta.source, Kind::Node, ""),
        _ => return,
    };
    for (index, ip) in pod
        .numbered_ips()
        .filter(|&(_, ip)| node.range_of(ip).is_none())
    {
        if let Some((range, _)) = node
            .pod_ranges
            .iter()
            .find(|(range, _)| Family::of(range.addr()) == Family::of(ip))
        {
            findings.report(
                pod.meta
                    .finding(format!(
                        "{} has {ip}, which is outside its node's range",
                        pod.meta
                    ))
                    .address(&ip)
                    .pointer(pod.address_pointer(index))
                    .related(node.meta.related("node", "runs on", range.to_string()))
                    .onset(Onset::certain(pod.sandbox_changed))
                    .advice("check the node's CNI configuration")
                    .step(context.delete_pod("then recreate the pod", pod)),
            );
        }
    }
}
