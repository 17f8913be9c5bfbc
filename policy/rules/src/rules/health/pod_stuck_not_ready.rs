use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::{Liveness, Reason};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "pod-stuck-not-ready",
    topic: HEALTH,
    summary: "A container has run unready for a long time, and nothing restarts it",
    finds: "A container that has been running but unready for more than 10 minutes, and for longer \
        than its probes allow.",
    example: "A container has failed its readiness probe for three hours, and has no liveness \
        probe.",
    hurts: "The pod serves nothing, and only a failing liveness probe would restart it \
        (kubernetes/kubernetes#123778).",
    remedy: "Read the pod's events and logs, then delete it. Give it a liveness probe that fails \
        in this state. If it is a standby, suppress the finding.",
    exempt: "Terminating pods, and pods on lost nodes.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::PodStatus],
    also_reads: &[Kind::Node, Kind::Event],
    checks: &[Check::Cluster(check)],
};

const PATIENCE_SECONDS: u64 = 600;

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for pod in cluster.pods.iter().filter(|pod| pod.is_active()) {
        let unready = pod.extras().into_iter().flat_map(|extras| &extras.unready);
        let stuck = unready.filter(|it| {
            context.clock.has_lasted(
                it.since,
                it.probe_budget.max(PATIENCE_SECONDS).saturating_add(1),
            )
        });
        let Some(container) = stuck.min_by_key(|container| container.since) else {
            continue;
        };
        if cluster.node_of(pod).is_some_and(|node| node.lost) {
            continue;
        }
        let liveness = match container.liveness {
            Liveness::Absent => "it has no liveness probe",
            Liveness::ChecksSomethingElse => "its liveness probe checks something else",
            Liveness::SameAsReadiness => {
                "its liveness probe makes the same check, yet has not restarted it"
            }
            Liveness::Command => "its liveness probe runs a command, and has not restarted it",
        };
        let message = format!(
            "container {} of {} runs but stays unready; {liveness}",
            container.name, pod.meta
        );
        let mut finding = (pod.meta.finding(message))
            .pointer(&container.pointer)
            .onset(Onset::certain(Some(container.since)))
            .step(Step::command(
                "find out why it is unready",
                context.kubectl.on("describe", &[pod.meta.reference()]),
            ))
            .step(context.delete_pod("then recreate the pod", pod));
        let mut events = cluster.events_of(&pod.meta.reference()).iter();
        if let Some(event) = events
            .find(|event| event.reason == Reason::SandboxChanged && pod.runs_as(event.object_uid))
        {
            finding = finding.related(event.meta.related(
                "event",
                "sandbox rebuilt",
                "SandboxChanged",
            ));
        }
        findings.report(finding);
    }
}
