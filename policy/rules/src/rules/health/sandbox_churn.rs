use rustc_hash::FxHashMap;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::{Lookup, View};
use crate::model::{Phase, Reason};
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::report::wording::{counted, listed};
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "sandbox-churn",
    topic: HEALTH,
    summary: "A pod's sandbox is rebuilt again and again, or cannot be built",
    finds: "A pod with many `SandboxChanged` or `FailedCreatePodSandBox` events, or with many \
        sandboxes on its node. It is info if the pod is now Ready, finished or gone.",
    example: "A Pending pod has 40 `FailedCreatePodSandBox` events.",
    hurts: "Each rebuild restarts the containers, and each failed attempt may leak an address.",
    remedy: "Read the pod's events and the kubelet's log. Look for a full address range, a CNI \
        plugin that is down, or a wrong cgroup driver.",
    exempt: "A few failures, and those of an earlier pod with the same name.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::AnyOf(&[Kind::Event, Kind::Sandbox])],
    also_reads: &[Kind::Pod],
    checks: &[Check::Cluster(check)],
};

#[derive(Default)]
struct Churn {
    changes: usize,
    failures: usize,
    sandboxes: usize,
    /// An event or a sandbox to point to, for when the pod is gone.
    source: Option<u32>,
}

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let mut churns: FxHashMap<_, Churn> = FxHashMap::default();
    for event in &cluster.events {
        if !matches!(
            event.reason,
            Reason::SandboxChanged | Reason::FailedCreatePodSandBox { .. }
        ) {
            continue;
        }
        let churn = churns.entry((&event.object, event.object_uid)).or_default();
        let count = if event.reason == Reason::SandboxChanged {
            &mut churn.changes
        } else {
            &mut churn.failures
        };
        *count = count.saturating_add(event.count);
        churn.source = event.meta.source;
    }
    for sandbox in &cluster.sandboxes {
        let churn = churns.entry((&sandbox.pod, sandbox.pod_uid)).or_default();
        churn.sandboxes += 1;
        churn.source = churn.source.or(sandbox.source);
    }
    for ((object, uid), churn) in churns {
        let limits = [
            (churn.changes, 3, "SandboxChanged event"),
            (churn.failures, 10, "FailedCreatePodSandBox event"),
            (churn.sandboxes, 5, "sandbox"),
        ];
        let reached = limits.iter().filter(|(count, limit, _)| count >= limit);
        let signs = listed(
            &reached
                .map(|(count, _, noun)| counted(*count, noun))
                .collect::<Vec<_>>(),
            "and",
        );
        if signs.is_empty() {
            continue;
        }
        let (state, source) = match cluster.pod(object.namespace(), &object.name) {
            Lookup::Found(pod) if !pod.runs_as(uid) => {
                (Some("it has since been replaced"), churn.source)
            }
            Lookup::Found(pod) if pod.ready => (Some("it is Ready now"), pod.meta.source),
            Lookup::Found(pod) if pod.is_terminal() => (Some("it has finished"), pod.meta.source),
            Lookup::Found(pod) if pod.phase != Phase::Unreported => (None, pod.meta.source),
            Lookup::Absent(_) => (Some("it is gone now"), churn.source),
            _ => {
                findings.unchecked(churn.source, Kind::Pod, object.namespace());
                (Some("the input does not show how it is now"), churn.source)
            }
        };
        let message = format!(
            "{object} has had {signs}, and {}",
            state.unwrap_or("it is not Ready")
        );
        let describe = context.kubectl.on("describe", std::slice::from_ref(object));
        findings.report(
            Finding::about(object.clone(), source, message)
                .step(Step::command(
                    "read its events, and then the kubelet's and the runtime's logs",
                    describe,
                ))
                .at_most(if state.is_some() {
                    Severity::Info
                } else {
                    Severity::Error
                }),
        );
    }
}
