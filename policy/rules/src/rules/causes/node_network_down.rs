use rustc_hash::FxHashSet;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::{Node, Pod, Reason};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::{Step, quoted};
use crate::rules::health;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CAUSES, Check, Rule};
use crate::rules::shared::node_symptoms::{NodeSymptoms, node_finding};
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "node-network-down",
    topic: CAUSES,
    summary: "A node's network plugin is not ready",
    finds: "A node whose conditions or events say that its network is not ready. It is shown as \
        the cause of the findings on the pods that wait there.",
    example: "A node is NotReady with `cni plugin not initialized`, a day after it joined.",
    hurts: "No pod that needs an address starts on the node.",
    remedy: "Check the plugin's pod on that node, and its configuration in `/etc/cni/net.d`.",
    exempt: "Nodes that have just started, and lost or simulated nodes.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::AnyOf(&[Kind::Node, Kind::Event])],
    also_reads: &[Kind::Pod],
    checks: &[Check::Cause(check)],
};

/// How long a new node may take to get its network plugin.
const STARTING_SECONDS: u64 = 300;

const SYMPTOMS: &[&str] = &[
    health::pod_without_ip::RULE.name,
    health::sandbox_churn::RULE.name,
    super::service_without_ready_backend::RULE.name,
];

fn check(
    cluster: &Cluster,
    context: &Context<'_>,
    others: &mut [Box<Finding>],
    findings: &mut Findings<'_>,
) {
    let mut symptoms = NodeSymptoms::new(others, SYMPTOMS);
    let by_condition = cluster
        .nodes
        .iter()
        .filter(|node| node.network_fault.is_some())
        .map(|node| &node.meta.name);
    for name in by_condition
        .chain(cluster.waiting_pods().keys())
        .collect::<FxHashSet<_>>()
    {
        let node = cluster.node(name).found();
        let is_starting = |node: &Node| {
            node.ready_changed
                .is_some_and(|changed| !context.clock.has_lasted(changed, STARTING_SECONDS))
        };
        if node
            .as_ref()
            .is_some_and(|node| !node.has_live_kubelet() || is_starting(node))
        {
            continue;
        }
        let waiting = cluster
            .waiting_pods()
            .get(name)
            .map_or(&[][..], Vec::as_slice);
        let message = format!("the network plugin of Node {name} is not ready");
        let finding = node_finding(name, message, waiting, cluster);
        let finding = match node.as_ref().and_then(|node| node.network_fault.as_ref()) {
            Some(fault) => finding
                .pointer(format!("/status/conditions/{}", fault.index))
                .onset(Onset::at(fault.since)),
            None => match waiting
                .iter()
                .find(|pod| is_told_of_no_network(pod, cluster))
            {
                Some(pod) => finding.onset(Onset::at(
                    pod.sandbox_changed
                        .max(node.and_then(|node| node.ready_changed)),
                )),
                None => continue,
            },
        };
        let pods = context.kubectl.command(
            "get",
            &format!(
                "pods -A -o wide {}",
                quoted(&format!("--field-selector=spec.nodeName={name}"))
            ),
        );
        let cause = finding.step(Step::command(
            "check the plugin's pod on that node, and its files in /etc/cni/net.d",
            pods,
        ));
        findings.report_cause(cause, symptoms.take(name, cluster).into_iter());
    }
}

/// A later attempt to make the sandbox shows that the plugin has come up since.
fn is_told_of_no_network(pod: &Pod, cluster: &Cluster) -> bool {
    let events = cluster
        .events_of(&pod.meta.reference())
        .iter()
        .filter(|event| pod.runs_as(event.object_uid));
    let attempts = events.filter(|it| {
        matches!(
            it.reason,
            Reason::NetworkNotReady | Reason::FailedCreatePodSandBox { .. }
        )
    });
    attempts
        .max_by_key(|event| event.last)
        .is_some_and(|event| event.reason == Reason::NetworkNotReady)
}
