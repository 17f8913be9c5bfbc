//! Why pods do or do not start on a node: its ranges, how full they are, and what waits.

use std::net::IpAddr;

use ipnet::IpNet;
use rustc_hash::FxHashSet;

use super::answer::{Answer, Fact};
use super::causes::newest_warning;
use super::diagnosis::{Cause, Diagnosis, Health, is_fault};
use super::inquiry::{Inquiry, Source};
use super::publication::describe_pod;
use crate::model::Node;
use crate::report::remedy::Step;
use crate::report::wording::{counted, listed};
use crate::rules::prerequisite::is_node_evidence;
use crate::value::address::usable_addresses;
use crate::value::kind::KINDS;
use crate::{Finding, Kind};

const SOURCES: &[Source] = &[
    Source {
        kinds: &[Kind::Pod],
        shows: "its pods",
    },
    Source {
        kinds: &[Kind::Event],
        shows: "its Warnings",
    },
    Source {
        kinds: &[Kind::Sandbox, Kind::IpLease],
        shows: "leaked addresses",
    },
];

pub(super) fn answer(node: &Node, inquiry: &Inquiry<'_>) -> Answer {
    let Inquiry {
        cluster, context, ..
    } = inquiry;
    let name = &node.meta.name;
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
    let findings = inquiry.findings(|finding| finding.nodes.contains(name));
    let summary = if cluster.scope.has(Kind::Pod) {
        format!(
            "It is {state}, and has {}, with {} waiting for an address.",
            counted(pods.len(), "pod"),
            waiting.len()
        )
    } else {
        format!("It is {state}. The input does not show its pods.")
    };
    let mut answer = Answer::new(
        &node.meta,
        diagnose(node, summary, &findings, inquiry),
        &findings,
    );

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
    ranges.sort();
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
            Fact::about(
                &pod.meta,
                format!("{} in {}", describe_pod(pod, context), pod.meta.namespace),
            )
            .faulty_if(!context.clock.is_recent(pod.sandbox_changed))
        }),
    );
    let contents = evidence.iter().map(|it| {
        let counts = [
            counted(it.sandboxes.len(), "sandbox"),
            counted(it.leases.len(), "lease"),
            counted(it.proxy_services.len(), "proxy rule"),
        ];
        Fact::new(format!("{} has {}", it.folder, listed(&counts, "and")))
    });
    answer.add("evidence", "Node evidence", contents);

    inquiry.note_unchecked(&mut answer, SOURCES);
    answer
        .unchecked
        .push("podsane does not check its memory, its disks or its routes.".into());
    answer
}

fn diagnose(
    node: &Node,
    summary: String,
    findings: &[&Finding],
    inquiry: &Inquiry<'_>,
) -> Diagnosis {
    let Inquiry {
        cluster, context, ..
    } = inquiry;
    // A fault of a pod or a Service is not the node's, although the pod runs there.
    let is_of_node = |it: &&Finding| {
        is_fault(it)
            && (it.object.kind == Kind::Node
                || is_node_evidence(it.object.kind)
                || KINDS.cilium_nodes.contains(&it.object.kind))
    };
    let faults: Vec<_> = findings.iter().copied().filter(is_of_node).collect();
    let state = if !node.ready || node.network_fault.is_some() {
        Health::Down
    } else if !faults.is_empty() {
        Health::Degraded
    } else if cluster.scope.has(Kind::Pod) {
        Health::NoFaultFound
    } else {
        Health::Unknown
    };
    let mut diagnosis = Diagnosis::new(state, summary);
    diagnosis.since = match &node.network_fault {
        Some(fault) => fault.since,
        None if !node.ready => node.ready_changed,
        None => faults.iter().filter_map(|finding| finding.since()).min(),
    };
    diagnosis.add_findings(&faults);
    if node.lost {
        diagnosis.add_cause(Cause::new(
            "Its kubelet has stopped reporting, so the status of its pods is stale.".into(),
        ));
    } else if let Some(reason) = &node.unready_reason {
        let text = format!("Its kubelet says that it is not Ready ({}).", reason.reason);
        diagnosis.add_cause(Cause::new(text).quoting(reason));
    }
    if state.is_failing() {
        let event = newest_warning(&node.meta, diagnosis.since, cluster);
        if let Some(warning) = event.and_then(|event| event.warning.as_ref()) {
            diagnosis.add_cause(
                Cause::new(format!(
                    "Its newest Warning has the reason {}.",
                    warning.reason
                ))
                .quoting(warning),
            );
        }
        let describe = context.kubectl.on("describe", &[node.meta.reference()]);
        diagnosis.add_step(Step::command(
            "read the node's conditions and events",
            describe,
        ));
    }
    diagnosis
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
