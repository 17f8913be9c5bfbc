use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::Sandbox;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::value::address::Address;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "missing-ipam-lease",
    topic: HEALTH,
    summary: "A sandbox has an address that IPAM thinks is free",
    finds: "A ready sandbox whose address has no lease of the host-local IPAM plugin.",
    example: "`/var/lib/cni` was wiped while four pods kept running.",
    hurts: "The plugin will give the same address to a second pod.",
    remedy: "Recreate the pod, and find out what emptied the folder.",
    exempt: "Sandboxes on the host's network, and nodes whose leases were not collected.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::InspectedSandboxes,
        Prerequisite::AnyOf(&[Kind::IpLease]),
    ],
    also_reads: &[Kind::Pod, Kind::Node, Kind::Event],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for evidence in cluster.node_evidence() {
        // One of Multus's networks may use host-local while the pods' own addresses come from
        // another plugin.
        let node = evidence
            .node
            .as_deref()
            .and_then(|name| cluster.node(name).found());
        let shown: FxHashSet<_> = evidence
            .sandboxes
            .iter()
            .flat_map(|it| &it.addresses)
            .filter_map(Address::ip)
            .collect();
        let is_primary = |ip| {
            shown.contains(&ip)
                || node
                    .as_ref()
                    .is_some_and(|node| node.range_of(ip).is_some())
        };
        let networks = evidence
            .pod_networks(cluster)
            .map(|it| it.iter().filter_map(|lease| lease.address.ip()));
        let leased: FxHashSet<_> = networks
            .filter(|ips| ips.clone().any(is_primary))
            .flatten()
            .collect();
        let has_address = |sandbox: &&Rc<Sandbox>| sandbox.ready && !sandbox.host_network;
        for sandbox in evidence.sandboxes.iter().filter(has_address) {
            if leased.is_empty() || !sandbox.inspected {
                findings.unchecked(
                    sandbox.source,
                    if sandbox.inspected {
                        Kind::IpLease
                    } else {
                        Kind::Sandbox
                    },
                    "",
                );
                continue;
            }
            // Its lease may be younger than the copy of the folder, or have just been given back.
            let is_ending = cluster.pod_of(sandbox).is_none_or(|pod| !pod.is_active())
                && cluster.is_in_flux(sandbox, &context.clock);
            for ip in sandbox
                .addresses
                .iter()
                .filter_map(Address::ip)
                .filter(|ip| !leased.contains(ip))
            {
                let message = format!(
                    "sandbox {} of {} has {ip}, which has no lease on {}",
                    sandbox.short_id(),
                    sandbox.pod,
                    evidence.place()
                );
                let mut finding = Finding::about(sandbox.reference(), sandbox.source, message)
                    .address(&ip)
                    .keyed(&sandbox.short_id())
                    .group(format!("{} {}", RULE.name, sandbox.id))
                    .on_node(evidence.node.as_ref())
                    .onset(Onset::after(sandbox.created).unconfirmed_if(is_ending));
                finding = match cluster.pod_of(sandbox) {
                    Some(pod) => finding.step(context.delete_pod(
                        "recreate the pod, so that it gets an address with a lease",
                        &pod,
                    )),
                    None => {
                        finding.advice("recreate its pod, so that it gets an address with a lease")
                    }
                };
                findings.report(finding.advice("find what emptied host-local's folder"));
            }
        }
    }
}
