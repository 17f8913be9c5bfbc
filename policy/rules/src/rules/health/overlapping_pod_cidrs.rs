use std::cell::LazyCell;

use ipnet::IpNet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::{Lookup, View};
use crate::model::Meta;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "overlapping-pod-cidrs",
    topic: HEALTH,
    summary: "A pod range overlaps another, or covers a node",
    finds: "Two Nodes or two CiliumNodes whose pod ranges overlap. Also a pod range or a Calico \
        IPPool that covers a node's address.",
    example: "`node-a` and `node-b` both have the range 10.244.1.0/24.",
    hurts: "Sooner or later an address is used twice, and routes lead to the wrong node.",
    remedy: "Drain one of the nodes, delete its Node, and let it join again. Move a pool out of \
        the nodes' network.",
    exempt: "Simulated nodes, disabled pools, and node ranges that most pods do not use, as with \
        VPC plugins.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::AnyOf(&[Kind::Node, Kind::CiliumNode]),
        Prerequisite::WherePresent(&[Kind::IpPool]),
    ],
    also_reads: &[Kind::Pod],
    checks: &[Check::Cluster(check)],
};

const REJOIN: &str = "drain all but one of the nodes, delete their Nodes, and let them join again";

/// A range from which a node gives out pod addresses, and the object and field that say so.
struct Claim<'a> {
    range: IpNet,
    meta: &'a Meta,
    pointer: String,
}

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    let mut of_nodes = Vec::new();
    for node in cluster.nodes.iter().filter(|node| !node.simulated) {
        of_nodes.extend(node.pod_ranges.iter().map(|&(range, index)| {
            let pointer = index.map_or("/spec/podCIDR".into(), |index| {
                format!("/spec/podCIDRs/{index}")
            });
            Claim {
                range,
                meta: &node.meta,
                pointer,
            }
        }));
    }
    let is_used = usage(&of_nodes, cluster);
    check_overlaps(&mut of_nodes, &is_used, findings);
    check_node_addresses(&of_nodes, &is_used, cluster, findings);

    // Cilium may copy a Node's ranges. A fault in such a copy has already been reported for the
    // Node.
    let told: FxHashSet<_> = findings
        .found
        .iter()
        .map(|it| (it.object.name.clone(), it.address.clone()))
        .collect();
    let mut of_cilium = Vec::new();
    for node in cluster
        .cilium_nodes
        .iter()
        .filter(|it| !matches!(cluster.node(&it.meta.name), Lookup::Absent(_)))
    {
        let ranges = node.pod_ranges.iter();
        of_cilium.extend(ranges.map(|(range, pointer)| Claim {
            range: *range,
            meta: &node.meta,
            pointer: pointer.clone(),
        }));
    }
    let is_used = usage(&of_cilium, cluster);
    of_cilium.retain(|it| !told.contains(&(it.meta.name.clone(), Some(it.range.to_string()))));
    check_overlaps(&mut of_cilium, &is_used, findings);
    check_node_addresses(&of_cilium, &is_used, cluster, findings);

    let pools = cluster.ip_pools.iter().filter(|pool| pool.serves_pods);
    let of_calico = pools.map(|pool| Claim {
        range: pool.range,
        meta: &pool.meta,
        pointer: "/spec/cidr".into(),
    });
    check_node_addresses(&of_calico.collect::<Vec<_>>(), &|_| true, cluster, findings);
}

/// Tells whether a range is in use. No range of a family is, if most pods have addresses outside
/// those of their nodes. VPC plugins and Calico ignore a Node's ranges, and a chained Cilium holds
/// ranges that nothing uses. The whole cluster decides, since a node with no pods proves nothing.
fn usage<'a>(claims: &[Claim<'a>], cluster: &'a Cluster) -> impl Fn(IpNet) -> bool + use<'a> {
    let mut ranges: FxHashMap<_, Vec<IpNet>> = FxHashMap::default();
    for claim in claims {
        let place = (&*claim.meta.name, claim.range.addr().is_ipv6());
        ranges.entry(place).or_default().push(claim.range);
    }
    // This reads every pod, so it waits until some range seems to be at fault.
    let lead = LazyCell::new(move || lead_of_inside(&ranges, cluster));
    move |range| lead[usize::from(range.addr().is_ipv6())] >= 0
}

/// Counts how many more addresses are inside their node's ranges than outside, for IPv4 and IPv6.
fn lead_of_inside(ranges: &FxHashMap<(&str, bool), Vec<IpNet>>, cluster: &Cluster) -> [isize; 2] {
    let mut lead = [0_isize; 2];
    for pod in cluster
        .pods
        .iter()
        .filter(|pod| pod.claims_addresses() && pod.network().is_none())
    {
        let node = pod.node.as_deref().unwrap_or_default();
        for ip in pod.ips() {
            if let Some(own) = ranges.get(&(node, ip.is_ipv6())) {
                let is_inside = own.iter().any(|range| range.contains(&ip));
                lead[usize::from(ip.is_ipv6())] += if is_inside { 1 } else { -1 };
            }
        }
    }
    lead
}

/// Two ranges are nested or apart, so once sorted a range overlaps those that enclose it and a run
/// that follows it.
fn check_overlaps(
    claims: &mut [Claim<'_>],
    is_used: &dyn Fn(IpNet) -> bool,
    findings: &mut Findings<'_>,
) {
    claims.sort_by(|a, b| (a.range, &a.meta.name).cmp(&(b.range, &b.meta.name)));
    let claims = &*claims;
    let mut enclosing: Vec<&[Claim<'_>]> = Vec::new();
    let mut rest = claims;
    for equals in claims.chunk_by(|a, b| a.range == b.range) {
        let range = equals[0].range;
        enclosing.retain(|outer| outer[0].range.contains(&range));
        let within = &rest[..rest.partition_point(|inner| range.contains(&inner.range))];
        let total = enclosing.iter().map(|outer| outer.len()).sum::<usize>() + within.len() - 1;
        let outermost = enclosing.first().map_or(range, |outer| outer[0].range);
        for Claim { meta, pointer, .. } in equals {
            let others = enclosing
                .iter()
                .copied()
                .flatten()
                .chain(within)
                .filter(|other| other.meta.name != meta.name);
            if let Some(first) = others.clone().next()
                && is_used(range)
            {
                let message =
                    format!("more than one node gives out pod addresses from {outermost}");
                findings.report(
                    meta.finding(message)
                        .address(&range)
                        .pointer(pointer)
                        .group(format!("{} {outermost}", RULE.name))
                        .all_related(
                            others.map(|it| {
                                it.meta.related("node", "overlaps", it.range.to_string())
                            }),
                            total,
                        )
                        .onset(Onset::certain(meta.created.max(first.meta.created)))
                        .advice(REJOIN),
                );
            }
        }
        enclosing.push(equals);
        rest = &rest[equals.len()..];
    }
}

fn check_node_addresses(
    claims: &[Claim<'_>],
    is_used: &dyn Fn(IpNet) -> bool,
    cluster: &Cluster,
    findings: &mut Findings<'_>,
) {
    let real = cluster
        .nodes
        .iter()
        .filter(|node| node.has_live_kubelet() && !node.stand_in && !node.fargate);
    let mut addresses: Vec<_> = real
        .flat_map(|node| node.ips().map(move |ip| (ip, node)))
        .filter(|(ip, node)| !node.has_secondary_ip(*ip))
        .collect();
    addresses.sort_by(|a, b| (a.0, &a.1.meta.name).cmp(&(b.0, &b.1.meta.name)));
    for Claim {
        range,
        meta,
        pointer,
    } in claims
    {
        let from = addresses.partition_point(|(ip, _)| *ip < range.network());
        let covered = &addresses
            [from..from + addresses[from..].partition_point(|(ip, _)| range.contains(ip))];
        let Some((ip, node)) = covered.first().filter(|_| is_used(*range)) else {
            continue;
        };
        let message =
            format!("{meta} gives out pod addresses from {range}, which covers a node's address");
        findings.report(
            meta.finding(message)
                .address(range)
                .keyed(&"node-address")
                .pointer(pointer)
                .related(node.meta.related("node", "covers", ip.to_string()))
                .onset(Onset::certain(meta.created.max(node.meta.created)))
                .advice("move the cluster's pod range out of the nodes' subnet"),
        );
    }
}
