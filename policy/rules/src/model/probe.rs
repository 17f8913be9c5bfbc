//! Containers that run without being ready, and what their probes allow.

use super::blueprint::ContainerJson;
use crate::decode::{List, Scalar, Text, json_objects};
use crate::time::Timestamp;

json_objects! {
    pub(crate) struct ProbeJson {
        "initialDelaySeconds" => delay: Option<i64>,
        "periodSeconds" => period: Option<i64>,
        "failureThreshold" => threshold: Option<i64>,
        "httpGet" => http: Option<HandlerJson<'a>>,
        "tcpSocket" => tcp: Option<HandlerJson<'a>>,
        "grpc" => grpc: Option<HandlerJson<'a>>,
        "exec" => exec: Option<HandlerJson<'a>>,
    }

    pub(crate) struct HandlerJson {
        "port" => port: Scalar<'a>,
        "path" => path: Text<'a>,
        "service" => service: Text<'a>,
        "command" => command: List<Scalar<'a>>,
    }
}

impl ProbeJson<'_> {
    /// Seconds until the probe can first have failed for good. Kubernetes takes zero for the default.
    fn budget(&self) -> u64 {
        let or = |value: Option<i64>, default| value.filter(|&value| value > 0).map_or(default, i64::unsigned_abs);
        or(self.period, 10).saturating_mul(or(self.threshold, 3)).saturating_add(or(self.delay, 0))
    }

    /// What the probe asks, with a named port resolved.
    fn question(&self, container: &ContainerJson<'_>) -> Vec<String> {
        let mut question = Vec::new();
        for (kind, handler) in [("http", &self.http), ("tcp", &self.tcp), ("grpc", &self.grpc), ("exec", &self.exec)] {
            let Some(handler) = handler else { continue };
            let declared = container.ports.iter().find(|port| port.name.present() == Some(&handler.port));
            let port = declared.and_then(|port| port.number).map_or(handler.port.to_string(), |port| port.to_string());
            question.extend([kind.into(), port, handler.path.to_string(), handler.service.to_string()]);
            question.extend(handler.command.iter().map(|word| word.to_string()));
        }
        question
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Liveness {
    Absent,
    SameAsReadiness,
    ChecksSomethingElse,
}

pub(crate) struct UnreadyContainer {
    pub name: Box<str>,
    /// The later of its start and the pod's `ContainersReady` transition.
    pub since: Timestamp,
    /// Seconds that its probes may take, all added up.
    pub probe_budget: u64,
    pub liveness: Liveness,
    /// Its status, as a JSON pointer into the pod.
    pub pointer: String,
}

impl UnreadyContainer {
    pub(super) fn new(container: &ContainerJson<'_>, since: Timestamp, pointer: String) -> Self {
        let probes = [&container.startup, &container.liveness, &container.readiness];
        let liveness = match (&container.liveness, &container.readiness) {
            (None, _) => Liveness::Absent,
            (Some(live), Some(ready)) if live.question(container) == ready.question(container) => {
                Liveness::SameAsReadiness
            }
            _ => Liveness::ChecksSomethingElse,
        };
        let probe_budget = probes.into_iter().flatten().fold(0, |sum, probe| probe.budget().saturating_add(sum));
        Self { name: (*container.name).into(), since, probe_budget, liveness, pointer }
    }
}
