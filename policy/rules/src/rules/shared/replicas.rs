//! How many pods a Service or a workload should have, and how many of them are Ready.

use std::rc::Rc;

use crate::cluster::{Backend, Cluster, Lifetime};
use crate::model::{Phase, Pod, Service, Workload};
use crate::report::wording::counted;
use crate::value::timestamp::Timestamp;

pub(crate) struct Replicas<'a> {
    /// The pods that have a status, also those that have finished, ordered by name.
    pub pods: Vec<&'a Pod>,
    /// The cluster's workloads that keep such pods running.
    pub workloads: Vec<&'a Workload>,
}

impl<'a> Replicas<'a> {
    pub(crate) fn new(
        pods: impl Iterator<Item = &'a Rc<Pod>>,
        workloads: Vec<&'a Workload>,
    ) -> Self {
        let reported = pods.filter(|pod| pod.phase != Phase::Unreported);
        let mut pods: Vec<&Pod> = reported.map(|pod| &**pod).collect();
        pods.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
        Self { pods, workloads }
    }

    pub(crate) fn of_service(service: &'a Service, cluster: &'a Cluster) -> Self {
        let backends = cluster.selected_backends(service).into_iter().flatten();
        let workloads = backends.filter_map(|backend| match backend {
            Backend::Workload(workload, _) => Some(&**workload),
            Backend::Pod(_) => None,
        });
        // A Rollout gives some labels to only a part of its pods, so it does not tell how many
        // should have them.
        let selects_all = |workload: &Workload| workload.template.labels.satisfy(&service.selector);
        let running =
            workloads.filter(|it| it.meta.from_cluster && !it.is_job() && selects_all(it));
        let pods = cluster
            .selected_pods(service)
            .filter(|_| service.selects_pods());
        Self::new(pods, running.collect())
    }

    /// The pods that should be Ready: they are meant to keep running, and have not been told to
    /// stop.
    pub(crate) fn active(&self) -> impl Iterator<Item = &'a Pod> {
        let pods = self.pods.iter().copied();
        pods.filter(|pod| pod.is_active() && Lifetime::of(pod) == Lifetime::LongRunning)
    }

    /// The workloads that ask for at least one pod.
    pub(crate) fn wanting(&self) -> impl Iterator<Item = &'a Workload> {
        let workloads = self.workloads.iter().copied();
        workloads.filter(|it| it.wanted > Some(0) && !it.meta.is_terminating())
    }

    /// How many pods should be Ready. Where no workload tells, that is the number of active pods.
    pub(crate) fn wanted(&self) -> usize {
        let counts = self.wanting().filter_map(|workload| workload.wanted);
        counts
            .reduce(usize::saturating_add)
            .unwrap_or_else(|| self.active().count())
    }

    pub(crate) fn is_scaled_to_zero(&self) -> bool {
        let all_zero = self.workloads.iter().all(|it| it.wanted == Some(0));
        all_zero && !self.workloads.is_empty() && self.active().next().is_none()
    }

    /// When the last pod that could serve stopped, as far as the pods and the workloads tell.
    pub(crate) fn last_loss(&self) -> Option<Timestamp> {
        let of_pods = self.pods.iter().map(|pod| {
            let deleted = pod.meta.deletion_requested();
            pod.finished().or(deleted).or(pod.ready_changed)
        });
        let of_workloads = self.wanting().map(|workload| workload.unavailable_since);
        of_pods.max().or(of_workloads.max()).flatten()
    }
}

/// As in "wants 3 pods (FailedCreate)".
pub(crate) fn describe_wanted(workload: &Workload) -> String {
    let pods = counted(workload.wanted.unwrap_or(0), "pod");
    match &workload.failure {
        Some(failure) if !failure.reason.is_empty() => format!("wants {pods} ({})", failure.reason),
        _ => format!("wants {pods}"),
    }
}

/// Why a workload wants no pods, as in "is scaled to zero".
pub(crate) fn describe_idle(workload: &Workload) -> &'static str {
    if workload.meta.kind.name() == "DaemonSet" {
        "selects no node to run on"
    } else {
        "is scaled to zero"
    }
}

/// What a client sees of a Service that has no backend.
pub(crate) fn effect_of_no_backend(service: &Service) -> &'static str {
    if service.is_headless() {
        "its name does not resolve in DNS"
    } else {
        "it refuses every connection"
    }
}
