use crate::cluster::context::Context;
use crate::model::Pod;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "ghost-pod-ip",
    topic: HEALTH,
    summary: "A pod that should be gone shares its address with a live one",
    finds: "A pod that is stuck terminating or is on a lost node, while another pod holds its \
        address.",
    example: "`web-0` has been Terminating for a day, and `ledger-0` has its address.",
    hurts: "When the old pod finally goes, a controller may take the new pod out of service \
        (kubernetes/kubernetes#135266). If the node is only cut off, both pods use the address.",
    remedy: "Bring the node back or delete it. Remove what keeps the pod from ending, such as a \
        finalizer.",
    exempt: "Pods that have finished, use the host's network, or are on separate networks.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::POD_ADDRESSES, Prerequisite::AllNamespaces],
    also_reads: &[Kind::Node],
    checks: &[Check::Pod(check)],
};

const OVERDUE_SECONDS: u64 = 60;

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings<'_>) {
    if pod.is_terminal() || pod.host_network {
        return;
    }
    let deadline = pod.meta.deletion.as_ref().map(|deletion| deletion.deadline);
    let (state, advice, since) = match context.view.node_of(pod) {
        Some(node) if node.simulated => return,
        Some(node) if node.lost => (
            "is on a lost node",
            "bring the node back, or delete the Node once it is known to be off",
            node.ready_changed,
        ),
        _ if deadline
            .is_some_and(|deadline| context.clock.has_lasted(deadline, OVERDUE_SECONDS)) =>
        {
            (
                "is stuck terminating",
                "find what keeps the pod: a finalizer, or its kubelet",
                deadline,
            )
        }
        _ => return,
    };
    for (index, ip) in pod.numbered_ips() {
        let holders = context.other_holders(ip, Some(pod));
        if holders.total > 0 {
            let message = format!(
                "{} {state} and still shows {ip}, which another pod holds",
                pod.meta
            );
            findings.report(
                pod.meta
                    .finding(message)
                    .address(&ip)
                    .pointer(pod.address_pointer(index))
                    .all_related(holders.related("now held by"), holders.total)
                    .onset(Onset::certain(since.max(context.first_addressed(&holders))))
                    .advice(advice),
            );
        }
    }
}
