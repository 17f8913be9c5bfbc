use std::net::IpAddr;

use rustc_hash::FxHashMap;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::{Lookup, View};
use crate::model::{Meta, Node};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "pod-ip-is-node-ip",
    topic: HEALTH,
    summary: "A pod has a node's address",
    finds: "A pod that has a node's address, or an address that Calico or Cilium uses on a node. \
        It is info if the node may have been made for this one pod.",
    example: "A pod has 10.244.1.64, which is Calico's tunnel address on `node-a`.",
    hurts: "Packets for the pod end at the node, or the node's packets end at the pod.",
    remedy: "Reserve the address in the plugin's IPAM, or move the pod range away from the nodes. \
        Then recreate the pod.",
    exempt: "Pods on the host's network or on a separate one. A later InternalIP of the pod's own \
        node, as on AWS. Nodes that are lost, simulated, or made by Fargate or vcluster.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::POD_ADDRESSES,
        Prerequisite::NODES,
        Prerequisite::WherePresent(&[Kind::CiliumNode]),
    ],
    also_reads: &[Kind::IpamBlock],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    // The address of a node that is going away may rightly be given to a pod, in a cloud's VPC.
    let is_real = |node: &Node| !(node.lost || node.simulated || node.stand_in || node.fargate);
    let mut owned: Vec<(IpAddr, &Meta, &str)> = Vec::new();
    for node in cluster.nodes.iter().filter(|node| is_real(node)) {
        owned.extend(node.ips().map(|ip| (ip, &node.meta, "own address")));
        owned.extend(
            node.tunnel_ips
                .iter()
                .map(|&ip| (ip, &node.meta, "tunnel address")),
        );
    }
    for node in cluster
        .cilium_nodes
        .iter()
        .filter(|it| !matches!(cluster.node(&it.meta.name), Lookup::Absent(_)))
    {
        if cluster
            .node(&node.meta.name)
            .found()
            .is_none_or(|node| is_real(&node))
        {
            owned.extend(
                node.ips
                    .iter()
                    .map(|&ip| (ip, &node.meta, "address in Cilium")),
            );
        }
    }
    for (ip, name) in cluster.ipam_blocks.iter().flat_map(|block| &block.tunnels) {
        let node = cluster.node_named(name).filter(|node| is_real(node));
        owned.extend(node.map(|node| (*ip, &node.meta, "tunnel address")));
    }
    owned.sort_by(|a, b| (a.0, a.1.kind, &a.1.name).cmp(&(b.0, b.1.kind, &b.1.name)));
    owned.dedup_by_key(|(ip, ..)| *ip);
    let mut pod_counts: Option<FxHashMap<&str, usize>> = None;
    for (ip, node, what) in owned {
        for pod in cluster
            .holders(ip, None)
            .iter()
            .filter(|pod| pod.network().is_none())
        {
            let Some((index, _)) = pod.numbered_ips().find(|(_, own)| *own == ip) else {
                continue;
            };
            if cluster
                .node_of(pod)
                .is_some_and(|node| node.has_secondary_ip(ip))
            {
                continue;
            }
            let counts = pod_counts.get_or_insert_with(|| {
                let mut counts = FxHashMap::default();
                cluster.pods.iter().for_each(|pod| {
                    *counts
                        .entry(pod.node.as_deref().unwrap_or_default())
                        .or_default() += 1
                });
                counts
            });
            // Providers other than Fargate also make a node for each pod, with no range, and mark
            // it in no known way.
            let may_be_its_own = what == "own address"
                && pod.node.as_ref() == Some(&node.name)
                && counts.get(&*node.name) == Some(&1)
                && cluster
                    .node(&node.name)
                    .found()
                    .is_some_and(|node| node.pod_ranges.is_empty() && node.tunnel_ips.is_empty());
            let unless = if may_be_its_own {
                ", which is right if the node was made for this pod"
            } else {
                ""
            };
            let message = format!("{} has {ip}, a node's {what}{unless}", pod.meta);
            findings.report(
                pod.meta.finding(message)
                    .address(&ip)
                    .pointer(pod.address_pointer(index))
                    .related(node.related("node", "address of", ""))
                    .at_most(if may_be_its_own { Severity::Info } else { Severity::Error })
                    .onset(Onset::at(context.addressed(pod).max(node.created)))
                    .advice(
                        "check that the CNI plugin's IPAM has the address reserved, and that its range holds no node",
                    )
                    .step(context.delete_pod("then recreate the pod", pod)),
            );
        }
    }
}
