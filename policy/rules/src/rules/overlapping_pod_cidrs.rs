use ipnet::IpNet;

use super::{Check, HEALTH, Rule};
use crate::cluster::Cluster;
use crate::finding::Findings;
use crate::model::Meta;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Finding, Party, Severity, fields, order};

pub(crate) const RULE: Rule = Rule {
    name: "overlapping-pod-cidrs",
    topic: HEALTH,
    summary: "Two nodes give out pod addresses from the same range",
    finds: "Two Nodes whose `podCIDRs` overlap.",
    hurts: "Each node hands out addresses without asking the other, so sooner or later two pods get the same \
        one, and routes for the range lead to only one node.",
    remedy: "A Node's range cannot be changed. Drain one of the nodes, delete its Node, and let it join again.",
    exempt: "Simulated nodes.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    reads: &[fields::NODES],
    prerequisites: &[Prerequisite::NODES],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings) {
    let mut ranges: Vec<(IpNet, &Meta, Option<usize>)> = Vec::new();
    for node in cluster.nodes.iter().filter(|node| !node.simulated) {
        ranges.extend(node.pod_ranges.iter().map(|&(range, index)| (range, &node.meta, index)));
    }
    order::sort_by(&mut ranges, |a, b| (a.0, &a.1.name).cmp(&(b.0, &b.1.name)));

    // Two ranges are nested or apart, so once sorted a range overlaps those that enclose it and a run that follows it.
    let mut enclosing: Vec<&[_]> = Vec::new();
    let mut rest = &ranges[..];
    for equals in ranges.chunk_by(|a, b| a.0 == b.0) {
        let range = equals[0].0;
        enclosing.retain(|outer: &&[(IpNet, _, _)]| outer[0].0.contains(&range));
        let within = &rest[..rest.partition_point(|(inner, ..)| range.contains(inner))];
        let total = enclosing.iter().map(|outer| outer.len()).sum::<usize>() + within.len() - 1;
        let outermost = enclosing.first().map_or(range, |outer| outer[0].0);
        for &(_, node, index) in equals {
            let others =
                enclosing.iter().copied().flatten().chain(within).filter(|(_, other, _)| other.name != node.name);
            if others.clone().next().is_some() {
                findings.report(
                    Finding::on(node, format!("more than one node gives out pod addresses from {outermost}"))
                        .address(&range)
                        .pointer(index.map_or("/spec/podCIDR".into(), |index| format!("/spec/podCIDRs/{index}")))
                        .group(outermost.to_string())
                        .parties(
                            others.map(|(range, other, _)| Party::new(other, "node", "overlaps", range.to_string())),
                            total,
                        )
                        .help("drain all but one of the nodes, delete their Nodes, and let them join again"),
                );
            }
        }
        enclosing.push(equals);
        rest = &rest[equals.len()..];
    }
}
