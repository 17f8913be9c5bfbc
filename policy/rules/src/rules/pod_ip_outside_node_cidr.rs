use super::{Check, HEALTH, Rule};
use crate::address::Family;
use crate::finding::Findings;
use crate::model::Pod;
use crate::prerequisite::Prerequisite;
use crate::view::{Context, Lookup};
use crate::{Finding, Kind, Party, fields};

pub(crate) const RULE: Rule = Rule {
    name: "pod-ip-outside-node-cidr",
    topic: HEALTH,
    summary: "A pod's address is outside its node's range",
    finds: "A pod that holds an address outside its Node's `podCIDRs`. The rule is off by default, because \
        Calico, Cilium and the cloud providers' plugins ignore that range. Turn it on where the CNI plugin \
        follows it, as Flannel and kubenet do.",
    hurts: "Other nodes route by range, so packets for the pod go to the wrong node or nowhere.",
    remedy: "Recreate the pod. If it gets such an address again, the node has a stale CNI configuration or a \
        second plugin.",
    exempt: "Pods that hold no address, and nodes with no range of the address's family.",
    default_level: None,
    lag: false,
    in_review: false,
    reads: &[fields::PODS, fields::NODES],
    prerequisites: &[Prerequisite::POD_ADDRESSES, Prerequisite::NODES],
    checks: &[Check::Pod(check)],
};

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings) {
    let Some(name) = pod.node.as_deref().filter(|_| pod.claims_addresses()) else { return };
    let node = match context.view.node(name) {
        Lookup::Found(node) if node.is_sound() => node,
        Lookup::Unknown => return findings.unjudged(pod.meta.source, Kind::Node, ""),
        _ => return,
    };
    for (index, ip) in pod.numbered_ips().filter(|&(_, ip)| node.range_of(ip).is_none()) {
        if let Some((range, _)) = node.pod_ranges.iter().find(|(range, _)| Family::of(range.addr()) == Family::of(ip)) {
            findings.report(
                Finding::on(&pod.meta, format!("{} has {ip}, which is outside its node's range", pod.meta))
                    .address(&ip)
                    .pointer(pod.address_pointer(index))
                    .party(Party::new(&node.meta, "node", "runs on", range.to_string()))
                    .help("recreate the pod, and check the node's CNI configuration"),
            );
        }
    }
}
