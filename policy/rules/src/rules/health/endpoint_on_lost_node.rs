use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-on-lost-node",
    topic: HEALTH,
    summary: "A Service sends traffic to a node that is lost",
    finds: "A ready endpoint whose pod is on a node that has stopped reporting.",
    example: "`node-b` stopped reporting an hour ago, and its pod is still a ready endpoint.",
    hurts: "That pod's share of the connections times out (kubernetes/kubernetes#109998).",
    remedy: "Bring the node back, or delete the Node once you know that it is off.",
    exempt: "Nodes that report Ready False, which may still serve.",
    default_level: Some(Severity::Warning),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::SETS,
        Prerequisite::PodStatus,
        Prerequisite::NODES,
    ],
    also_reads: &[Kind::Service],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let has_lost_node = cluster.nodes.iter().any(|node| node.lost);
    for set in cluster
        .sets
        .iter()
        .filter(|set| has_lost_node && set.writer.is_built_in())
    {
        for endpoint in set.pod_endpoints().filter(|endpoint| endpoint.ready) {
            if let Some(state) = endpoint::target_state(set, endpoint, context, findings)
                && let TargetState::Current(pod) = &state
                && let Some(node) = cluster
                    .node_of(pod)
                    .filter(|node| node.lost && !node.simulated)
            {
                let mut finding = endpoint::stale_finding(
                    (set, endpoint),
                    &state,
                    (" as ready, but its node is lost", ""),
                    context,
                )
                .related(node.meta.related("node", "runs on", "lost"))
                .onset(
                    Onset::at(node.ready_changed).unconfirmed_if(context.is_newer_than_pods(set)),
                );
                finding
                    .path
                    .iter_mut()
                    .for_each(|hop| hop.fault = (hop.title == "Node").then_some("is lost"));
                // The controllers follow the pod, which is what is stale, so writing the set again
                // would change nothing.
                finding.fix = None;
                finding.remedy.clear();
                finding.stale_kinds.clear();
                findings.report(
                    finding.advice(
                        "bring the node back, or delete the Node once it is known to be off",
                    ),
                );
            }
        }
    }
}
