use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::cluster::context::Context;
use crate::cluster::view::{Lookup, View};
use crate::cluster::{Cluster, NodeEvidence};
use crate::model::{Phase, Sandbox};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::{Step, quoted};
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::value::address::Address;
use crate::value::timestamp::Timestamp;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "leaked-sandbox",
    topic: HEALTH,
    summary: "A sandbox has outlived its pod and keeps its address",
    finds: "A sandbox that is ready or still has its address, although its pod is gone, has \
        finished or has a newer sandbox. It needs the output of `crictl` from the node.",
    example: "`web-0` was deleted yesterday, and `crictl pods` still shows its sandbox as Ready.",
    hurts: "The sandbox still answers on its address, and no API object shows it \
        (kubernetes/kubernetes#113073). The address is lost, or is used twice.",
    remedy: "On the node, run `crictl stopp` and `crictl rmp`.",
    exempt: "Sandboxes of static pods. CRI-O shows the old address of every stopped sandbox, so \
        there a stopped one counts only if its lease remains.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::AnyOf(&[Kind::Sandbox]),
        Prerequisite::AnyOf(&[Kind::Pod]),
    ],
    also_reads: &[Kind::Event, Kind::Node],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for evidence in cluster.node_evidence() {
        let shows_freed_addresses = runs_cri_o(evidence, cluster);
        let leased: FxHashSet<_> = evidence
            .leases
            .iter()
            .map(|lease| &lease.sandbox_id)
            .collect();
        // A stopped sandbox has no address, unless the CNI plugin failed to take it away.
        let is_up = |sandbox: &&Rc<Sandbox>| {
            let shows_address = !sandbox.host_network && !sandbox.addresses.is_empty();
            let keeps_address = !shows_freed_addresses || leased.contains(&sandbox.id);
            sandbox.ready || shows_address && keeps_address
        };
        for sandboxes in evidence
            .sandboxes
            .chunk_by(|a, b| a.pod == b.pod && a.pod_uid == b.pod_uid)
        {
            let Some(newest) = sandboxes.last() else {
                continue;
            };
            for sandbox in sandboxes
                .iter()
                .filter(is_up)
                .filter(|sandbox| !sandbox.of_static_pod)
            {
                if let Some(finding) = check_sandbox(sandbox, newest, cluster, findings) {
                    let onset = finding
                        .onset
                        .unconfirmed_if(cluster.is_in_flux(sandbox, &context.clock));
                    findings.report(finding.onset(onset).on_node(evidence.node.as_ref()));
                }
            }
        }
    }
}

/// CRI-O goes on showing a sandbox's address after it was freed, so there only a lease proves a
/// leak.
fn runs_cri_o(evidence: &NodeEvidence, cluster: &Cluster) -> bool {
    let node = evidence
        .node
        .as_deref()
        .and_then(|name| cluster.node(name).found());
    node.is_some_and(|node| node.runs_cri_o)
        || evidence.sandboxes.iter().any(|sandbox| sandbox.of_cri_o)
}

fn check_sandbox(
    sandbox: &Sandbox,
    newest: &Sandbox,
    cluster: &Cluster,
    findings: &mut Findings<'_>,
) -> Option<Finding> {
    let about = |fault| {
        let state = if sandbox.ready {
            "is still up"
        } else {
            "is stopped and still has its address"
        };
        let message = format!(
            "sandbox {} of {} {state}, but {fault}",
            sandbox.short_id(),
            sandbox.pod
        );
        Finding::about(sandbox.reference(), sandbox.source, message).keyed(&sandbox.short_id())
    };
    let since = |time: Option<Timestamp>| Onset::at(time.max(sandbox.created));
    let finding = match cluster.pod(sandbox.pod.namespace(), &sandbox.pod.name) {
        Lookup::Found(pod) if pod.static_uid().is_some() && pod.runs_as(sandbox.pod_uid) => {
            return None;
        }
        // The sandbox is that of the pod's successor, so the evidence is newer than the dump.
        Lookup::Found(pod)
            if !pod.runs_as(sandbox.pod_uid)
                && pod
                    .meta
                    .created
                    .is_some_and(|it| Some(it) < sandbox.created) =>
        {
            findings.unchecked(sandbox.source, Kind::Pod, sandbox.pod.namespace());
            return None;
        }
        Lookup::Found(pod) if !pod.runs_as(sandbox.pod_uid) => about("its pod is gone")
            .related(pod.related("successor", "replaced by"))
            .onset(since(pod.meta.created)),
        Lookup::Found(pod) if pod.is_terminal() => about("its pod has finished")
            .related(pod.related("pod", "made for"))
            .onset(since(pod.finished())),
        Lookup::Found(_) if sandbox.id != newest.id => about("its pod has a newer one")
            .related(newest.related("successor", "replaced by"))
            .onset(since(newest.created)),
        Lookup::Found(pod) if pod.phase != Phase::Unreported => return None,
        Lookup::Absent(proof) => about("its pod is gone")
            .at_most(proof.max_severity())
            .onset(Onset::after(sandbox.created)),
        _ => {
            findings.unchecked(sandbox.source, Kind::Pod, sandbox.pod.namespace());
            return None;
        }
    };
    let id = quoted(&sandbox.id);
    let text = if sandbox.ready {
        "remove it on the node"
    } else {
        "fix the CNI plugin, whose DEL failed, then remove the sandbox on the node"
    };
    // The address is known only once the sandbox is inspected, so it is no part of the key.
    let address = sandbox
        .addresses
        .first()
        .filter(|_| !sandbox.host_network)
        .map(Address::to_string);
    Some(Finding {
        address,
        ..finding.step(Step::command(
            text,
            format!("crictl stopp -- {id} && crictl rmp -- {id}"),
        ))
    })
}
