//! What a Service may select: pod templates, and one pod for each group of like replicas.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Cluster, Labelled};
use crate::Kind;
use crate::model::{Blueprint, Labels, Meta, Pod, Service, Workload};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    LongRunning,
    /// A Job or CronJob, or a Job's pod, that has yet to finish.
    Job,
    /// Any other pod that runs once, such as a chart's test.
    OneOff,
    Finished,
}

#[derive(Clone)]
pub(crate) enum Backend {
    Pod(Rc<Pod>),
    Template(Rc<Workload>),
}

impl Backend {
    pub(crate) fn blueprint(&self) -> &Blueprint {
        match self {
            Self::Pod(pod) => &pod.blueprint,
            Self::Template(workload) => &workload.blueprint,
        }
    }

    pub(crate) fn role(&self) -> Role {
        match self {
            Self::Pod(pod) if pod.is_terminal() => Role::Finished,
            Self::Pod(pod) if pod.meta.is_owned_by("Job") => Role::Job,
            Self::Pod(pod) if !pod.blueprint.long_running => Role::OneOff,
            Self::Template(workload) if workload.finished => Role::Finished,
            Self::Template(workload) if matches!(workload.meta.kind, Kind::Job | Kind::CronJob) => Role::Job,
            _ => Role::LongRunning,
        }
    }
}

impl Labelled for Backend {
    fn meta(&self) -> &Meta {
        match self {
            Self::Pod(pod) => &pod.meta,
            Self::Template(workload) => &workload.meta,
        }
    }

    fn labels(&self) -> &Labels {
        &self.blueprint().labels
    }
}

impl Cluster {
    /// What `service` selects, or will once all manifests are applied.
    pub(crate) fn selected_by<'a>(&'a self, service: &'a Service) -> impl Iterator<Item = &'a Backend> {
        self.backends().beside(&service.meta).flat_map(|shelf| shelf.matching(&service.selector))
    }

    /// A kind of backend of which one that `service` may select could not be decoded.
    pub(crate) fn undecodable_backend(&self, service: &Service) -> Option<Kind> {
        Kind::WORKLOADS.iter().copied().chain([Kind::Pod]).find(|&kind| match service.meta.dumped {
            true => self.scope.has_holes(kind, &service.meta.namespace),
            false => self.scope.has_holes_anywhere(kind),
        })
    }
}

pub(super) fn collect(cluster: &Cluster) -> Vec<Backend> {
    let mut replicas: FxHashMap<_, &Rc<Pod>> = FxHashMap::default();
    for pod in &cluster.pods {
        let Meta { namespace, unplaced, dumped, owner, ignore, .. } = &pod.meta;
        let likeness = (Rc::as_ptr(&pod.blueprint), Backend::Pod(pod.clone()).role(), unplaced, dumped);
        let owner = owner.as_ref().map(|owner| &owner.name);
        let first = replicas.entry((likeness, namespace, owner, ignore)).or_insert(pod);
        if pod.meta.name < first.meta.name {
            *first = pod;
        }
    }
    // A manifest says what will run in place of its workload's present pods.
    let is_manifest = |owner| cluster.meta_of(&owner).is_some_and(|owner| !owner.dumped);
    let is_superseded = |meta: &Meta| meta.dumped && cluster.owners_of(meta).into_iter().any(is_manifest);
    // An owned ReplicaSet may be a past revision. Its owner or its pods tell what runs.
    let is_revision =
        |meta: &Meta| matches!(meta.kind, Kind::ReplicaSet | Kind::ReplicationController) && meta.owner.is_some();
    let pods = replicas.into_values().cloned().map(Backend::Pod);
    let templates = cluster.workloads.iter().cloned().map(Backend::Template);
    pods.chain(templates).filter(|backend| !is_revision(backend.meta()) && !is_superseded(backend.meta())).collect()
}
