use super::{Check, HEALTH, Rule};
use crate::cluster::Cluster;
use crate::fields::{self, Read};
use crate::finding::Findings;
use crate::model::{Liveness, SandboxTrouble};
use crate::prerequisite::Prerequisite;
use crate::view::{Context, View};
use crate::wording::{kubectl, span};
use crate::{Finding, Kind, Party, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "pod-stuck-not-ready",
    topic: HEALTH,
    summary: "A container has run unready for a long time, and nothing restarts it",
    finds: "A container that has been running but unready for longer than both 10 minutes and the budget of its \
        probes, which is the sum of their delays and of their periods times their failure thresholds. The \
        finding says what the liveness probe does, and whether the pod's sandbox was rebuilt.",
    hurts: "The pod serves nothing, and will stay that way: only a failing liveness probe restarts a container. \
        It often follows a rebuilt sandbox (kubernetes/kubernetes#123778).",
    remedy: "Read the pod's events and logs, then delete it. Give it a liveness probe that fails in this state. \
        If it is unready by design, as a standby may be, suppress the finding.",
    exempt: "Terminating pods, pods on lost nodes, and pods in which only a readiness gate is false.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    reads: &[
        fields::PODS,
        fields::NODES,
        fields::EVENTS,
        Read::Probes,
        Read::Of(
            Kind::Pod,
            &[
                "spec.containers.name",
                "spec.containers.ports.name",
                "spec.containers.ports.containerPort",
                "spec.initContainers.name",
                "spec.initContainers.restartPolicy",
                "spec.initContainers.ports.name",
                "spec.initContainers.ports.containerPort",
                "status.containerStatuses.name",
                "status.containerStatuses.ready",
                "status.initContainerStatuses.name",
                "status.initContainerStatuses.ready",
            ],
        ),
    ],
    prerequisites: &[Prerequisite::PodStatus],
    checks: &[Check::Cluster(check)],
};

const PATIENCE_SECONDS: u64 = 600;

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings) {
    for pod in cluster.pods.iter().filter(|pod| !pod.is_terminal() && !pod.meta.is_terminating()) {
        let waits = pod.unready_containers().iter().map(|container| (context.clock.age(container.since), container));
        let stuck = waits.filter(|(age, container)| *age > container.probe_budget.max(PATIENCE_SECONDS));
        let Some((age, container)) = stuck.max_by_key(|(age, _)| *age) else { continue };
        if cluster.node_of(pod).is_some_and(|node| node.lost) {
            continue;
        }
        let liveness = match container.liveness {
            Liveness::Absent => "it has no liveness probe",
            Liveness::ChecksSomethingElse => "its liveness probe checks something else",
            Liveness::SameAsReadiness => "its liveness probe makes the same check, yet has not restarted it",
        };
        let message =
            format!("container {} of {} has run unready for {}; {liveness}", container.name, pod.meta, span(age));
        let describe = kubectl("describe", Kind::Pod, &pod.meta.namespace, &pod.meta.name);
        let mut finding = Finding::on(&pod.meta, message)
            .pointer(&container.pointer)
            .help(format!("find out why it is unready, then delete the pod: {describe}"));
        let mut events = cluster.events_of(&pod.meta.reference()).iter();
        if let Some(event) = events.find(|event| event.trouble == SandboxTrouble::Changed && pod.runs_as(event.pod_uid))
        {
            finding = finding.party(Party::new(&event.meta, "event", "sandbox rebuilt", "SandboxChanged"));
        }
        findings.report(finding);
    }
}
