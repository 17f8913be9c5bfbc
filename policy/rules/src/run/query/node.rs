//! Why pods do or do not start on a node: its ranges, how full they are, and what waits.

use std::net::IpAddr;

use ipnet::IpNet;
use rustc_hash::FxHashSet;

use super::answer::{Answer, Fact};
use super::publication::describe_pod;
use crate::Kind;
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::Node;
use crate::report::wording::{counted, listed};
use crate::value::address::usable_addresses;
use crate::value::order;

pub(super) fn answer(node: &Node, cluster: &Cluster, context: &Context<'_>) -> Answer {
    let name = &node.meta.name;
    let mut answer = Answer {
        subject: node.meta.to_string(),
        ..Answer::default()
    };
    let pods: Vec<_> = cluster
        .pods
        .iter()
        .filter(|pod| pod.node.as_ref() == Some(name) && !pod.is_terminal())
        .collect();
    let held: FxHashSet<_> = pods
        .iter()
        .filter(|pod| !pod.host_network)
        .flat_map(|pod| pod.ips())
        .collect();
    let waiting = cluster
        .waiting_pods()
        .get(name)
        .map_or(&[][..], Vec::as_slice);
    let evidence: Vec<_> = cluster
        .node_evidence()
        .iter()
        .filter(|evidence| evidence.node.as_ref() == Some(name))
        .collect();
    let state = match (node.ready, node.lost) {
        (true, _) => "Ready",
        (_, true) => "lost",
        _ => "not Ready",
    };
    answer.summary = match cluster.scope.has(Kind::Pod) {
        true => format!(
            "It is {state}, and has {}, with {} waiting for an address.",
            counted(pods.len(), "pod"),
            waiting.len()
        ),
        false => format!("It is {state}. The input does not show its pods."),
    };

    let mut facts = vec![
        Fact::about(
            &node.meta,
            format!("{state}, with the addresses {}", node.address_list()),
        )
        .faulty_if(!node.ready),
    ];
    facts.extend(node.network_fault.as_ref().map(|_| {
        Fact::new("its conditions say that its network is not ready".into()).faulty_if(true)
    }));
    answer.add("node", "Node", facts);

    let of_cilium = cluster
        .cilium_nodes
        .iter()
        .filter(|it| it.meta.name == *name)
        .flat_map(|it| &it.pod_ranges);
    let mut ranges: Vec<_> = node
        .pod_ranges
        .iter()
        .map(|(range, _)| *range)
        .chain(of_cilium.map(|(range, _)| *range))
        .collect();
    order::sort(&mut ranges);
    ranges.dedup();
    let leased: FxHashSet<_> = evidence
        .iter()
        .flat_map(|it| it.pod_networks(cluster))
        .flatten()
        .filter_map(|it| it.address.ip())
        .collect();
    let mut facts: Vec<_> = ranges
        .iter()
        .map(|&range| range_fact(range, &held, &leased))
        .collect();
    let outside = held
        .iter()
        .filter(|ip| !ranges.iter().any(|range| range.contains(*ip)))
        .count();
    facts.extend((outside > 0).then(|| {
        Fact::new(format!(
            "its pods hold {} that the plugin takes from elsewhere",
            counted(outside, "address")
        ))
    }));
    for block in &cluster.ipam_blocks {
        let count = block
            .allocations
            .iter()
            .filter(|allocation| allocation.node.as_ref() == Some(name))
            .count();
        facts.extend((count > 0).then(|| {
            Fact::about(
                &block.meta,
                format!(
                    "{} has {} for its pods",
                    block.meta,
                    counted(count, "allocation")
                ),
            )
        }));
    }
    answer.add("ranges", "Pod addresses", facts);
    answer.add(
        "waiting",
        "Waiting for an address",
        waiting.iter().map(|pod| {
            Fact::about(&pod.meta, describe_pod(pod, cluster))
                .faulty_if(!context.clock.is_recent(pod.sandbox_changed))
        }),
    );
    let contents = evidence.iter().map(|it| {
        let counts = [
            counted(it.sandboxes.len(), "sandbox"),
            counted(it.leases.len(), "lease"),
            counted(it.proxy_services.len(), "kube-proxy rule"),
        ];
        Fact::new(format!("{} has {}", it.folder, listed(&counts, "and")))
    });
    answer.add("evidence", "Node evidence", contents);

    answer.note_blind_spots(
        &[
            (&[Kind::Pod], "pods"),
            (&[Kind::Sandbox, Kind::IpLease], "leaked addresses"),
        ],
        cluster,
        context,
    );
    answer.add_findings(cluster, context, |finding| finding.nodes.contains(name));
    answer
}

fn range_fact(range: IpNet, held: &FxHashSet<IpAddr>, leased: &FxHashSet<IpAddr>) -> Fact {
    let within = |ips: &FxHashSet<IpAddr>| ips.iter().filter(|ip| range.contains(*ip)).count();
    let usable = usable_addresses(range);
    // An IPv6 range is too large for its size to mean anything.
    let mut text = match u32::try_from(usable) {
        Ok(usable) => format!("{range}: pods hold {} of {usable}", within(held)),
        Err(_) => format!("{range}: pods hold {}", within(held)),
    };
    if !leased.is_empty() {
        text += &format!(", and {} are leased", within(leased));
    }
    Fact::new(text).faulty_if(within(held).max(within(leased)) as u128 >= usable)
}
