use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Check, HEALTH, Rule};
use crate::cluster::Cluster;
use crate::finding::Findings;
use crate::model::{Lease, Pod, Sandbox};
use crate::prerequisite::Prerequisite;
use crate::view::{Context, View};
use crate::wording::quoted;
use crate::{Finding, Kind, Severity, fields, order};

pub(crate) const RULE: Rule = Rule {
    name: "leaked-ipam-lease",
    topic: HEALTH,
    summary: "An address is reserved on a node, but nothing uses it",
    finds: "A lease file of the host-local IPAM plugin that is empty or names no sandbox on the node. Without \
        `crictl` output, one whose address no live pod on the node has; pass the pods of all namespaces \
        then.",
    hurts: "The plugin never frees such a lease. They add up until the range is exhausted and no pod can start \
        on the node.",
    remedy: "Check with `podsane ip` that nothing uses the address, then delete the file on the node.",
    exempt: "The folder of another network: one in which no lease matches a sandbox or a pod, and none is in the \
        node's range.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    reads: &[fields::PODS, fields::NODES, fields::SANDBOXES, fields::LEASES],
    prerequisites: &[Prerequisite::AnyOf(&[Kind::IpLease]), Prerequisite::AnyOf(&[Kind::Sandbox, Kind::Pod])],
    checks: &[Check::Cluster(check)],
};

/// The live pods that have each leased address.
type Users<'a> = FxHashMap<IpAddr, Vec<&'a Pod>>;

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings) {
    let mut users: Users<'_> =
        cluster.leases.iter().filter_map(|lease| Some((lease.address.ip()?, Vec::new()))).collect();
    for pod in cluster.pods.iter().filter(|pod| !pod.is_terminal() && !pod.host_network) {
        for ip in pod.ips() {
            users.entry(ip).and_modify(|pods| pods.push(pod));
        }
    }
    let mut sandboxes: FxHashMap<&str, Vec<&Sandbox>> = FxHashMap::default();
    for sandbox in &cluster.sandboxes {
        sandboxes.entry(&sandbox.folder).or_default().push(sandbox);
    }
    for leases in cluster.leases.chunk_by(|a, b| a.folder == b.folder) {
        let sandboxes = sandboxes.get(&*leases[0].folder).map_or(&[][..], Vec::as_slice);
        check_node(leases, sandboxes, &users, cluster, findings);
    }
}

fn check_node(leases: &[Lease], sandboxes: &[&Sandbox], users: &Users<'_>, cluster: &Cluster, findings: &mut Findings) {
    let name = infer_node(leases, sandboxes, users, cluster);
    let node = name.as_deref().and_then(|name| cluster.node(name).found());
    let ids: FxHashSet<_> = sandboxes.iter().map(|sandbox| &*sandbox.id).collect();
    let sandboxed_pods: FxHashSet<_> = sandboxes.iter().map(|sandbox| &sandbox.pod).collect();
    let user = |lease: &Lease| users.get(&lease.address.ip()?)?.iter().find(|pod| pod.node == name);
    let is_in_range =
        |lease: &Lease| node.as_ref().zip(lease.address.ip()).is_some_and(|(node, ip)| node.range_of(ip).is_some());
    let belongs = |lease: &Lease| ids.contains(&*lease.sandbox_id) || user(lease).is_some() || is_in_range(lease);
    let scope = &cluster.scope;
    let sees_all_pods = !scope.is_narrowed(Kind::Pod) && !scope.has_holes_anywhere(Kind::Pod) && name.is_some();
    let unused = if scope.is_complete(Kind::Pod) {
        "no live pod there has it"
    } else {
        "no live pod there has it, unless the input leaves that pod out"
    };

    let networks = leases.chunk_by(|a, b| a.network == b.network);
    for lease in networks.filter(|network| network.iter().any(belongs) || ids.is_empty() && name.is_none()).flatten() {
        // A pod that has the address but no sandbox in the evidence shows that the evidence is incomplete.
        let is_unseen = || user(lease).is_some_and(|pod| !sandboxed_pods.contains(&pod.meta.reference()));
        let fault = match (&*lease.sandbox_id, ids.is_empty()) {
            ("", _) if !ids.is_empty() || name.is_some() => "its lease is empty".into(),
            (id, false) if ids.contains(id) => continue,
            (_, false) if !is_unseen() && !scope.has_holes_anywhere(Kind::Sandbox) => {
                format!("{} is gone", lease.holder())
            }
            (_, true) if user(lease).is_some() => continue,
            (_, true) if sees_all_pods && lease.address.ip().is_some() => unused.into(),
            _ => {
                findings.unjudged(lease.source, Kind::Sandbox, "");
                continue;
            }
        };
        let place = name.as_ref().map_or("its node".into(), |name| format!("node {name}"));
        let file = quoted(&format!("/var/lib/cni/networks/{}/{}", lease.network, lease.address));
        findings.report(
            Finding::about(
                lease.reference(),
                lease.source,
                format!("{} is reserved on {place}, but {fault}", lease.address),
            )
            .address(&lease.address)
            .help(format!("if nothing uses the address, free it on the node: rm {file}")),
        );
    }
}

/// The node that most of the evidence points to: by the sandboxes' pods, else by who has the addresses, else by range.
fn infer_node(leases: &[Lease], sandboxes: &[&Sandbox], users: &Users<'_>, cluster: &Cluster) -> Option<Rc<str>> {
    let ips = || leases.iter().filter_map(|lease| lease.address.ip());
    let mut votes: Vec<_> = sandboxes.iter().filter_map(|sandbox| cluster.pod_of(sandbox)?.node.clone()).collect();
    if votes.is_empty() {
        votes.extend(ips().filter_map(|ip| users.get(&ip)).flatten().filter_map(|pod| pod.node.clone()));
    }
    if votes.is_empty() {
        let covering = ips().flat_map(|ip| cluster.nodes.iter().filter(move |node| node.range_of(ip).is_some()));
        votes.extend(covering.map(|node| node.meta.name.clone()));
    }
    order::sort(&mut votes);
    votes.chunk_by(|a, b| a == b).max_by_key(|votes| votes.len()).map(|votes| votes[0].clone())
}
