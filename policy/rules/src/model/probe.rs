//! Containers that run without being ready, and what their probes allow.

use super::pod_spec::{ContainerJson, ProbeJson};
use crate::value::json::IntOrString;
use crate::value::timestamp::Timestamp;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Liveness {
    Absent,
    SameAsReadiness,
    ChecksSomethingElse,
    /// Both probes run commands, which are not read.
    Command,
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
        let liveness = match (&container.liveness, &container.readiness) {
            (None, _) => Liveness::Absent,
            (Some(live), Some(ready)) if request(live, container) == request(ready, container) => {
                if live.handler().is_some() {
                    Liveness::SameAsReadiness
                } else {
                    Liveness::Command
                }
            }
            _ => Liveness::ChecksSomethingElse,
        };
        let probe_budget = container
            .probes()
            .fold(0, |sum, (_, probe)| budget(probe).saturating_add(sum));
        Self {
            name: (*container.name).into(),
            since,
            probe_budget,
            liveness,
            pointer,
        }
    }
}

/// Seconds until the probe can first have failed for good. Kubernetes takes zero for the default.
fn budget(probe: &ProbeJson<'_>) -> u64 {
    let or = |value: Option<i64>, default| {
        value
            .filter(|&value| value > 0)
            .map_or(default, i64::unsigned_abs)
    };
    or(probe.period, 10)
        .saturating_mul(or(probe.threshold, 3))
        .saturating_add(or(probe.delay, 0))
}

/// What the probe asks, with a named port resolved.
fn request<'a>(
    probe: &'a ProbeJson<'_>,
    container: &ContainerJson<'_>,
) -> Option<([&'a str; 3], Option<i64>)> {
    let (field, handler) = probe.handler()?;
    let port = match &handler.port {
        IntOrString::String(name) if let Some(declared) = container.port_named(name) => {
            &declared.number
        }
        port => port,
    };
    Some(([field, &handler.path, &handler.service], port.number()))
}
