use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::cluster::Cluster;
use crate::cluster::context::{Context, OtherHolders};
use crate::cluster::view::View;
use crate::model::Pod;
use crate::model::SecondaryAddress;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::finding::MAX_RELATED;
use crate::report::remedy::Step;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "duplicate-pod-ip",
    topic: CORE,
    summary: "Two live pods have the same address",
    finds: "Two pods that hold the same address, in any namespace, also on a Multus network. It is \
        a warning until it has settled, or until node evidence confirms it.",
    example: "`shop/web-0` and `billing/ledger-0` are both Running with 10.244.1.10.",
    hurts: "Only one of them gets the packets. The other may still pass its probes, because the \
        first one answers.",
    remedy: "Delete one of the pods, so that it gets a new address. Then look for lost IPAM state \
        or overlapping node ranges.",
    exempt: "The two pods of a migrating KubeVirt machine. Pods on separate networks: different \
        Kube-OVN routers, different values of the `networkKey` setting, or a Multus network that \
        is local to each node.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    prerequisites: &[
        Prerequisite::PodAddressesOrTable,
        Prerequisite::AllNamespaces,
    ],
    also_reads: &[Kind::Node, Kind::Attachment],
    checks: &[
        Check::Pod(check),
        Check::Cluster(check_secondary),
        Check::Cluster(check_table),
    ],
};

const SEPARATE_NETWORKS: &str =
    "if the pods are on separate networks, name what tells them apart in the networkKey setting";

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings<'_>) {
    if !pod.claims_addresses() {
        return;
    }
    for (index, ip) in pod
        .numbered_ips()
        .filter(|&(_, ip)| context.view.may_be_shared(ip))
    {
        let holders = context.other_holders(ip, Some(pod));
        if holders.total > 0 && context.view.is_holder(pod) {
            let has_sandbox = |pod: &Pod| context.view.has_ready_sandbox(pod, ip);
            let is_confirmed =
                has_sandbox(pod) && holders.first.iter().any(|holder| has_sandbox(holder));
            let mut finding = finding(
                pod,
                ip,
                pod.network().unwrap_or_default(),
                &holders,
                context,
            );
            finding.onset = finding.onset.confirmed_if(is_confirmed);
            finding = finding.advice(SEPARATE_NETWORKS);
            findings.report_early_as(
                Severity::Warning,
                finding.pointer(pod.address_pointer(index)),
            );
        }
    }
}

fn finding(
    pod: &Pod,
    ip: IpAddr,
    network: &str,
    holders: &OtherHolders,
    context: &Context<'_>,
) -> Finding {
    let age = |pod: &Pod| (context.addressed(pod), pod.meta.reference());
    let text = match context.addressed(pod) {
        Some(_) => "delete the pod that got the address last, so that it gets another",
        None => "delete all but one of the pods, so that they get other addresses",
    };
    let newer = match holders.first.iter().any(|holder| age(holder) < age(pod)) {
        true => Some(pod),
        false => holders
            .first
            .iter()
            .map(|holder| &**holder)
            .max_by_key(|holder| age(holder)),
    };
    let newer = newer.filter(|newer| newer.meta.namespace == pod.meta.namespace);
    let step = newer.map_or(Step::advice(text), |newer| context.delete_pod(text, newer));
    pod.meta
        .finding(format!("{ip} is held by more than one pod"))
        .address(&ip)
        .group(format!("{} {ip} {network}", RULE.name))
        .all_related(holders.related("also held by"), holders.total)
        .onset(Onset::at(
            context.addressed(pod).max(context.first_addressed(holders)),
        ))
        .step(step)
        .advice("check the IPAM state and the pod ranges of their nodes")
}

/// Returns the pods of `all` other than `own`. Past a few, they are only counted.
fn others<'a>(all: impl ExactSizeIterator<Item = &'a Rc<Pod>>, own: &Pod) -> OtherHolders {
    let count = all.len();
    let mut first: Vec<_> = all.take(MAX_RELATED + 1).cloned().collect();
    let before = first.len();
    first.retain(|other| {
        other.meta.sort_key() != own.meta.sort_key() && !own.launches_same_machine(other)
    });
    let total = count - (before - first.len()).max(1);
    first.truncate(total.min(MAX_RELATED));
    OtherHolders { first, total }
}

/// Checks each Multus network by itself, since two networks may use the same addresses.
fn check_secondary(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let is_holder =
        |pod: &&Rc<Pod>| !pod.secondary_addresses().is_empty() && cluster.is_holder(pod);
    let pods = cluster.pods.iter().filter(is_holder);
    let mut claims: Vec<_> = pods
        .flat_map(|pod| pod.secondary_addresses().iter().map(move |it| (it, pod)))
        .collect();
    let attachments = cluster.attachments.iter().map(|it| {
        (
            format!("{}/{}", it.meta.namespace, it.meta.name),
            it.node_local,
        )
    });
    let is_node_local: FxHashMap<_, _> = attachments.collect();
    let place = |&(address, pod): &(&'_ SecondaryAddress, &'_ Rc<Pod>)| {
        (
            address.network.clone(),
            address.ip,
            pod.node
                .clone()
                .filter(|_| is_node_local.get(&*address.network) == Some(&true)),
        )
    };
    claims.sort_by(|a, b| (place(a), a.1.meta.sort_key()).cmp(&(place(b), b.1.meta.sort_key())));
    claims.dedup_by(|a, b| a.0 == b.0 && Rc::ptr_eq(a.1, b.1));
    for sharing in claims
        .chunk_by(|a, b| place(a) == place(b))
        .filter(|sharing| sharing.len() > 1)
    {
        for &(SecondaryAddress { network, ip }, pod) in sharing {
            let holders = others(sharing.iter().map(|(_, pod)| *pod), pod);
            if holders.total == 0 {
                continue;
            }
            let mut finding = finding(pod, *ip, network, &holders, context).keyed(network);
            finding.message += &format!(" on the network {network}");
            if !is_node_local.contains_key(&**network)
                && holders.first.iter().all(|holder| holder.node != pod.node)
            {
                finding.message += ", unless that is local to each node";
                finding = finding.at_most(Severity::Warning);
            }
            findings.report_early_as(
                Severity::Warning,
                finding.pointer("/metadata/annotations/k8s.v1.cni.cncf.io~1network-status"),
            );
        }
    }
}

/// A table does not show `hostNetwork`, and the pods of one node that use it rightly share the
/// node's address.
fn check_table(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let mut claims: Vec<_> = cluster
        .pod_rows
        .iter()
        .filter(|row| row.is_running_row())
        .filter_map(|row| Some((row.ips().next()?, row)))
        .collect();
    claims.sort_by(|a, b| (a.0, a.1.meta.sort_key()).cmp(&(b.0, b.1.meta.sort_key())));
    let nodes = cluster
        .nodes
        .iter()
        .chain(&cluster.node_rows)
        .filter(|node| node.shows_all_addresses());
    let nodes: FxHashMap<_, _> = nodes.map(|node| (&node.meta.name, node)).collect();
    for sharing in claims
        .chunk_by(|a, b| a.0 == b.0)
        .filter(|sharing| sharing.len() > 1)
    {
        let (ip, first) = sharing[0];
        let node_of = |row: &Pod| nodes.get(row.node.as_ref()?);
        let uses_host =
            |row: &Pod| node_of(row).is_some_and(|node| node.ips().any(|own| own == ip));
        // If their nodes differ, it is the nodes that share an address, which `duplicate-node-ip`
        // reports.
        if sharing.iter().all(|(_, row)| uses_host(row)) {
            continue;
        }
        let shows_nodes = sharing.iter().any(|(_, row)| node_of(row).is_some());
        let is_certain = shows_nodes || sharing.iter().any(|(_, row)| row.node != first.node);
        for (_, row) in sharing {
            let mut finding = finding(
                row,
                ip,
                "",
                &others(sharing.iter().map(|(_, row)| *row), row),
                context,
            );
            if !is_certain {
                finding.message += ", which is right if they use the host's network";
                finding.remedy = vec![Step::advice(
                    "add the output of `kubectl get nodes -o wide` to find out",
                )];
                finding = finding.at_most(Severity::Info);
            } else {
                // A row tells neither which pod is the newer nor what would make it again.
                finding.remedy[0] = Step::advice(
                    "delete all but one of the pods, so that they get other addresses",
                );
                if !shows_nodes {
                    let text = "first add the output of `kubectl get nodes -o wide`: the pods may \
                        use the host's network, on nodes that share the address";
                    finding.remedy.insert(0, Step::advice(text));
                }
            }
            findings.report(finding);
        }
    }
}
