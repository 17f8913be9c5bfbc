use std::rc::Rc;

use ipnet::IpNet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::cluster::{Cluster, NodeEvidence};
use crate::model::{IpLease, Pod, Reason};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::{Step, quoted};
use crate::rules::health;
use crate::rules::prerequisite::{Prerequisite, collect_command};
use crate::rules::rule::{CAUSES, Check, Rule};
use crate::rules::shared::node_symptoms::{NodeSymptoms, node_finding};
use crate::value::address::usable_addresses;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "node-out-of-addresses",
    topic: CAUSES,
    summary: "A node has no pod address left",
    finds: "A node on which pods wait for an address, while its leases or their events show that \
        none is left. It is shown as the cause of the findings on those pods and on leaked \
        addresses.",
    example: "A node has 253 leases in 10.244.7.0/24, three running pods, and three in \
        ContainerCreating.",
    hurts: "The scheduler keeps sending pods to the node, and none of them starts.",
    remedy: "Cordon the node and free its leaked addresses. If pods hold them all, lower `maxPods` \
        or use larger ranges.",
    exempt: "A full range while no pod waits.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::PodStatus],
    also_reads: &[Kind::Node, Kind::Event, Kind::IpamBlock],
    checks: &[Check::Cause(check)],
};

const SYMPTOMS: &[&str] = &[
    health::pod_without_ip::RULE.name,
    health::sandbox_churn::RULE.name,
    super::service_without_ready_backend::RULE.name,
    health::leaked_ipam_lease::RULE.name,
    health::leaked_sandbox::RULE.name,
];

fn check(
    cluster: &Cluster,
    context: &Context<'_>,
    others: &mut [Box<Finding>],
    findings: &mut Findings<'_>,
) {
    let with_leases = cluster
        .node_evidence()
        .iter()
        .filter(|evidence| !evidence.leases.is_empty());
    let evidence: FxHashMap<_, _> = with_leases
        .filter_map(|it| Some((it.node.as_ref()?, it)))
        .collect();
    let mut symptoms = NodeSymptoms::new(others, SYMPTOMS);
    let mut holders: Option<FxHashMap<&str, usize>> = None;
    for (node, waiting) in cluster.waiting_pods() {
        let is_refused = |pod: &&Rc<Pod>| {
            let events = cluster
                .events_of(&pod.meta.reference())
                .iter()
                .filter(|event| pod.runs_as(event.object_uid));
            let attempts = events
                .filter(|event| matches!(event.reason, Reason::FailedCreatePodSandBox { .. }));
            let latest = attempts.max_by_key(|event| event.last);
            latest.is_some_and(|event| {
                event.reason
                    == Reason::FailedCreatePodSandBox {
                        out_of_addresses: true,
                    }
            })
        };
        let full_range = evidence
            .get(node)
            .and_then(|evidence| full_range(evidence, cluster));
        let Some(first) = waiting
            .iter()
            .find(|pod| full_range.is_some() || is_refused(pod))
        else {
            if !evidence.contains_key(node)
                && !cluster.scope.has(Kind::Event)
                && !context.clock.is_recent(waiting[0].sandbox_changed)
            {
                findings.unchecked(waiting[0].meta.source, Kind::Event, "");
            }
            continue;
        };
        let holders =
            holders.get_or_insert_with(|| {
                let mut counts = FxHashMap::default();
                for pod in cluster.pods.iter().filter(|pod| {
                    !pod.is_terminal() && !pod.host_network && !pod.addresses.is_empty()
                }) {
                    *counts
                        .entry(pod.node.as_deref().unwrap_or_default())
                        .or_default() += 1;
                }
                counts
            });
        let symptoms = symptoms.take(node, cluster);
        let is_leak = |finding: &Finding| {
            matches!(
                finding.object.kind,
                Kind::IpLease | Kind::IpamBlock | Kind::Sandbox
            )
        };
        let leaked: FxHashSet<_> = symptoms
            .iter()
            .filter(|it| is_leak(it))
            .filter_map(|it| it.address.clone())
            .collect();
        let range = full_range
            .map(|range| format!(" in {range}"))
            .unwrap_or_default();
        let held = holders.get(&**node).copied().unwrap_or(0);
        let (leaks, step) = match leaked.len() {
            0 if evidence.contains_key(node) => (
                String::new(),
                Step::advice("move pods off the node, or give nodes larger ranges"),
            ),
            0 => (
                String::new(),
                Step::command(
                    "look for leaked addresses on the node",
                    collect_command(&[Kind::IpLease], None, context.kubectl),
                ),
            ),
            count => (
                format!(", and {count} are leaked"),
                Step::advice("free each leaked address; the next steps show one"),
            ),
        };
        let message =
            format!("Node {node} has no address left{range}: its pods hold {held}{leaks}");
        let cordon = context
            .kubectl
            .command("cordon", &format!("-- {}", quoted(node)));
        let mut cause = node_finding(node, message, waiting, cluster)
            .onset(Onset::at(first.sandbox_changed))
            .step(Step::command("keep new pods off it", cordon))
            .step(step);
        cause.remedy.extend(
            symptoms
                .iter()
                .find(|it| is_leak(it))
                .iter()
                .flat_map(|leak| leak.remedy.clone()),
        );
        findings.report_cause(cause, symptoms.into_iter());
    }
}

/// A range of the node in which host-local has nothing left to give. It keeps one address for the
/// gateway.
fn full_range(evidence: &NodeEvidence, cluster: &Cluster) -> Option<IpNet> {
    let node = cluster.node(evidence.node.as_deref()?).found()?;
    node.pod_ranges
        .iter()
        .map(|(range, _)| *range)
        .find(|range| {
            let taken = |network: &[Rc<IpLease>]| {
                network
                    .iter()
                    .filter_map(|it| it.address.ip())
                    .filter(|ip| range.contains(ip))
                    .count()
            };
            evidence
                .pod_networks(cluster)
                .any(|network| taken(network) as u128 >= usable_addresses(*range))
        })
}
