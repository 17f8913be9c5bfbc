use rustc_hash::FxHashSet;

use crate::cluster::context::Context;
use crate::cluster::view::{Lookup, View};
use crate::cluster::{Cluster, NodeEvidence};
use crate::model::Allocation;
use crate::model::{IpLease, Pod, Reason};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::{Step, quoted};
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Finding, Kind, RelatedObject, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "leaked-ipam-lease",
    topic: HEALTH,
    summary: "An address is reserved on a node, but nothing uses it",
    finds: "A lease file of the host-local IPAM plugin that no sandbox or pod uses. Also an \
        allocation in a Calico IPAMBlock whose pod is gone or has another address. Without \
        `crictl` output, pass the pods of all namespaces.",
    example: "A node has 250 files under `/var/lib/cni/networks/cbr0`, and three pods.",
    hurts: "The leases add up until no pod can start on the node.",
    remedy: "Confirm with `podsane ip` that nothing uses the address. Then delete the file, or run \
        `calicoctl ipam release`.",
    exempt: "The leases of other programs, such as Podman. Calico's addresses for tunnels and \
        virtual machines.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::AnyOf(&[Kind::IpLease, Kind::IpamBlock]),
        Prerequisite::AnyOf(&[Kind::Sandbox, Kind::Pod]),
    ],
    also_reads: &[Kind::Node, Kind::Event],
    checks: &[Check::Cluster(check_leases), Check::Cluster(check_calico)],
};

fn check_leases(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let stopping = cluster
        .events
        .iter()
        .filter(|it| it.reason == Reason::Killing && context.clock.is_recent(it.last));
    let stopping: FxHashSet<_> = stopping.filter_map(|event| event.node.as_ref()).collect();
    for evidence in cluster.node_evidence() {
        let node = evidence.node.as_ref();
        let scope = &cluster.scope;
        let has_sandboxes = !evidence.sandboxes.is_empty();
        if node.is_none() && !has_sandboxes {
            evidence
                .leases
                .iter()
                .for_each(|lease| findings.unchecked(lease.source, Kind::Sandbox, ""));
            continue;
        }
        // A lease exists before its sandbox is listed. Without sandboxes, one may also just have
        // lost its pod.
        let newest_waiting = node.and_then(|node| cluster.waiting_pods().get(node)?.last());
        let is_in_flux = newest_waiting
            .is_some_and(|pod| context.clock.is_recent(pod.sandbox_changed))
            || !has_sandboxes && node.is_some_and(|node| stopping.contains(node));
        let sees_all_pods = !scope.is_narrowed(Kind::Pod)
            && !scope.has_undecodable_anywhere(Kind::Pod)
            && scope.has(Kind::Pod)
            && !scope.log_may_lack(Kind::Pod, None);
        for lease in evidence.pod_networks(cluster).flatten() {
            let user = evidence.user(lease);
            // A pod that has the address but no sandbox in the evidence shows that the evidence is
            // incomplete.
            let is_unseen =
                user.is_some_and(|pod| cluster.sandboxes_of(&pod.meta.reference()).is_empty());
            let fault = match (&*lease.sandbox_id, has_sandboxes) {
                ("", _) => "its lease is empty".into(),
                (id, true) if evidence.has_sandbox(id) => continue,
                (_, true) if !is_unseen && !scope.has_undecodable_anywhere(Kind::Sandbox) => {
                    format!("{} is gone", lease.holder())
                }
                (_, false) if user.is_some() => continue,
                (_, false) if sees_all_pods && lease.address.ip().is_some() => {
                    match scope.is_complete(Kind::Pod) {
                        true => "no live pod there has it".into(),
                        false => {
                            "no live pod there has it, unless the input leaves that pod out".into()
                        }
                    }
                }
                _ => {
                    findings.unchecked(lease.source, Kind::Sandbox, "");
                    continue;
                }
            };
            findings.report(
                unless_held(
                    lease_finding(lease, evidence, fault),
                    user.map(|pod| &**pod),
                )
                .onset(Onset::default().unconfirmed_if(is_in_flux)),
            );
        }
    }
}

fn lease_finding(lease: &IpLease, evidence: &NodeEvidence, fault: String) -> Finding {
    let message = format!(
        "{} is reserved on {}, but {fault}",
        lease.address,
        evidence.place()
    );
    let find = "on the node, find host-local's folder, which is /var/lib/cni/networks unless the configuration sets another";
    let file = quoted(&format!("{}/{}", lease.network, lease.address));
    Finding::about(lease.reference(), lease.source, message)
        .address(&lease.address)
        .keyed(&format_args!("{} on {}", lease.network, evidence.name()))
        .on_node(evidence.node.as_ref())
        .step(Step::command(find, "grep -r dataDir /etc/cni/net.d".into()))
        .step(Step::command(
            "if nothing uses the address, free it in that folder",
            format!("rm -- {file}"),
        ))
}

/// Freeing an address that a pod has would give it to a second one.
fn unless_held(finding: Finding, holder: Option<&Pod>) -> Finding {
    let Some(holder) = holder else { return finding };
    let remedy = vec![Step::advice(
        "do not free it while a pod has it; free it if it stays after that pod has gone",
    )];
    Finding {
        remedy,
        ..finding.related(holder.related("holder", "now held by"))
    }
}

fn check_calico(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for block in &cluster.ipam_blocks {
        // Calico frees an address after its pod has gone, and rewrites the block each time.
        let is_newer =
            cluster.may_follow_pods(&block.meta, None, block.meta.created, &context.clock);
        for Allocation {
            ip,
            index,
            pod,
            node,
            time,
            ..
        } in block.allocations.iter().filter(|it| !it.of_machine)
        {
            let has_another =
                |own: &Pod| own.ips().any(|own| own.is_ipv4() == ip.is_ipv4()) && !own.has(*ip);
            let (fault, since) = match cluster.pod(pod.namespace(), &pod.name) {
                // A StatefulSet's pod keeps its name when it is recreated, so its old address may
                // have leaked.
                Lookup::Found(own) if has_another(&own) && own.secondary_addresses().is_empty() => {
                    ("has another address", own.sandbox_changed)
                }
                Lookup::Found(_) => continue,
                Lookup::Absent(_) => ("is gone", None),
                Lookup::Unknown => {
                    findings.unchecked(block.meta.source, Kind::Pod, pod.namespace());
                    continue;
                }
            };
            let is_ending = cluster
                .events_of(pod)
                .iter()
                .any(|event| context.clock.is_recent(event.last));
            let message = format!("{ip} is reserved in {} for a pod that {fault}", block.meta);
            let finding = block
                .meta
                .finding(message)
                .address(ip)
                .pointer(format!("/spec/allocations/{index}"))
                .related(RelatedObject::named(
                    pod.clone(),
                    "pod",
                    "reserved for",
                    fault,
                ))
                .on_node(node.as_ref())
                .onset(Onset::after(since.max(*time)).unconfirmed_if(is_newer || is_ending))
                .step(Step::command(
                    "if nothing uses the address, free it",
                    format!("calicoctl ipam release --ip={ip}"),
                ));
            findings.report(unless_held(
                finding,
                cluster.holders(*ip, None).first().map(|pod| &**pod),
            ));
        }
    }
}
