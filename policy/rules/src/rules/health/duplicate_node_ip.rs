use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::Node;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Finding, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "duplicate-node-ip",
    topic: HEALTH,
    summary: "Two nodes have the same address",
    finds: "Two Ready nodes with the same InternalIP, or with the same address in flannel's \
        `public-ip` annotation.",
    example: "Three Vagrant machines all report 10.0.2.15, the address of their NAT interface.",
    hurts: "Traffic for one node reaches another. Pods on different nodes cannot reach each other, \
        and `kubectl logs` fails.",
    remedy: "Set the kubelet's `--node-ip` on each node. For flannel, set `--iface`.",
    exempt: "A lost node and its successor, simulated nodes, and a shared ExternalIP or later \
        InternalIP.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::NodesOrTable],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    // A node may be in the input both as an object and as a table's row, so each name counts once.
    let mut owners: BTreeMap<IpAddr, BTreeMap<&str, &Node>> = BTreeMap::new();
    let nodes = cluster.nodes.iter().chain(&cluster.node_rows);
    for node in nodes.filter(|node| node.ready && !node.simulated && !node.stand_in) {
        for ip in node.primary_ips().chain(node.flannel_ips.iter().copied()) {
            owners
                .entry(ip)
                .or_default()
                .entry(&node.meta.name)
                .or_insert(node);
        }
    }
    for (&ip, nodes) in owners.iter().filter(|(_, nodes)| nodes.len() > 1) {
        // A node that has just been replaced still looks Ready for a moment, so the fault must
        // settle.
        let mut times: Vec<_> = nodes.values().map(|node| node.ready_changed).collect();
        times.sort_unstable();
        for node in nodes.values() {
            let others = nodes
                .values()
                .filter(|other| other.meta.name != node.meta.name);
            findings.report(
                finding(node, ip)
                    .address(&ip)
                    .group(format!("{} {ip}", RULE.name))
                    .all_related(
                        others.map(|other| other.related("also used by")),
                        nodes.len() - 1,
                    )
                    .onset(Onset::at(node.ready_changed.max(times[1]))),
            );
        }
    }
}

fn finding(node: &Node, ip: IpAddr) -> Finding {
    if node.primary_ips().any(|own| own == ip) {
        node.meta
            .finding(format!("more than one node has the InternalIP {ip}"))
            .pointer("/status/addresses")
            .advice("give each kubelet an address of its own with --node-ip, and restart it")
    } else {
        node.meta
            .finding(format!(
                "flannel's tunnels to more than one node end at {ip}"
            ))
            .pointer(Node::flannel_pointer(ip))
            .advice("set flannel's --iface to the interface that joins the nodes")
    }
}
