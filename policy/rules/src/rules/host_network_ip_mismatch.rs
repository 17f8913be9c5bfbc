use super::{Check, HEALTH, Rule};
use crate::fields::{self, Read};
use crate::finding::Findings;
use crate::model::Pod;
use crate::prerequisite::Prerequisite;
use crate::view::{Context, Lookup};
use crate::wording::kubectl;
use crate::{Finding, Kind, Party, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "host-network-ip-mismatch",
    topic: HEALTH,
    summary: "A host-network pod reports an address that its node lacks",
    finds: "A `hostNetwork` pod with an address that is not among its Node's.",
    hurts: "After a node is renumbered, its host-network pods keep the old address \
        (kubernetes/kubernetes#93897), and Services go on publishing it.",
    remedy: "Recreate the pod.",
    exempt: "Pods that have finished, and nodes that are lost, simulated, without addresses, or a vcluster's \
        stand-ins (`vcluster.loft.sh/fake-node`).",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    reads: &[fields::PODS, fields::NODES, Read::Of(Kind::Node, &["metadata.labels.vcluster.loft.sh/fake-node"])],
    prerequisites: &[Prerequisite::POD_ADDRESSES, Prerequisite::NODES],
    checks: &[Check::Pod(check)],
};

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings) {
    let Some(name) = pod.node.as_deref().filter(|_| pod.host_network && !pod.is_terminal()) else { return };
    let node = match context.view.node(name) {
        Lookup::Found(node) if node.is_sound() && !node.stand_in && node.shows_all_addresses() => node,
        Lookup::Unknown => return findings.unjudged(pod.meta.source, Kind::Node, ""),
        _ => return,
    };
    for (index, ip) in pod.numbered_ips().filter(|&(_, ip)| node.ips().all(|own| own != ip)) {
        findings.report(
            Finding::on(&pod.meta, format!("{} uses the host's network, but its node does not have {ip}", pod.meta))
                .address(&ip)
                .pointer(pod.address_pointer(index))
                .party(Party::new(&node.meta, "node", "runs on", node.address_list()))
                .help(format!(
                    "recreate the pod: {}",
                    kubectl("delete", Kind::Pod, &pod.meta.namespace, &pod.meta.name)
                )),
        );
    }
}
