use super::{CORE, Check, Rule};
use crate::finding::Findings;
use crate::model::Pod;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Finding, Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "duplicate-pod-ip",
    topic: CORE,
    summary: "Two live pods have the same address",
    finds: "Two pods that both hold one address, in any namespace or family and however it is spelled. A pod \
        holds its address unless it has finished, is terminating, uses the host's network, has lost its \
        sandbox, or is on a lost or simulated node. The finding is a warning until both pods have settled.",
    hurts: "Only one of them gets the packets. The other fails its probes or, worse, passes them because the \
        first one answers.",
    remedy: "Delete one of the pods so that it gets a new address. Then find out why the address was given out \
        twice: lost IPAM state and overlapping node ranges are the usual causes.",
    exempt: "The two KubeVirt launchers of one migrating machine, and pods that differ in the label or annotation \
        that the `networkKey` setting names.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    reads: &[fields::HOLDERS],
    prerequisites: &[Prerequisite::POD_ADDRESSES, Prerequisite::AllNamespaces],
    checks: &[Check::Pod(check)],
};

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings) {
    if !pod.claims_addresses() {
        return;
    }
    for (index, ip) in pod.numbered_ips() {
        let rivals = context.rivals(ip, Some(pod));
        if rivals.total > 0 && context.view.is_holder(pod) {
            findings.report(
                Finding::on(&pod.meta, format!("{ip} is held by more than one pod"))
                    .address(&ip)
                    .pointer(pod.address_pointer(index))
                    .group(format!("{ip} {}", pod.network().unwrap_or_default()))
                    .parties(rivals.parties("also held by"), rivals.total)
                    .help("delete all but one of the pods, then check the IPAM state and pod ranges of their nodes")
                    .until_settled(Severity::Warning, &context.clock, pod.meta.changed.max(rivals.changed())),
            );
        }
    }
}
