//! What a Service selects: the pods that it has now, and the backends that it will have.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Cluster;
use super::backend::{Backend, Lifetime};
use super::label_index::{LabelIndex, Labelled};
use super::unit_index::{Placement, UnitIndex};
use crate::Kind;
use crate::model::{Endpoint, EndpointSet, Meta, Namespace, Pod, Service};
use crate::value::kind::KINDS;

/// The pods of one namespace, with like replicas together.
pub(super) struct PodGroups {
    groups: Vec<Vec<Rc<Pod>>>,
    index: LabelIndex,
}

impl Cluster {
    /// The pods and pod templates that Services may select.
    pub(crate) fn backends(&self) -> &UnitIndex<Backend> {
        self.backends
            .get_or_init(|| UnitIndex::new(self.all_backends().to_vec(), &self.scope))
    }

    /// What `service` selects once all manifests are applied. With more than one group, the input
    /// does not tell which is meant, so a finding needs every group to be at fault.
    pub(crate) fn selected_backends<'a>(&'a self, service: &'a Service) -> Vec<Vec<&'a Backend>> {
        match self.sample_of(service) {
            Some([]) => return Vec::new(),
            Some(sample) => return vec![sample.iter().collect()],
            None => {}
        }
        let mut groups = self
            .backends()
            .find(Placement::of(&service.meta), &self.scope, |table| {
                table.matching(&service.selector)
            });
        // A workload's variants are neighbours, and count once.
        groups
            .iter_mut()
            .for_each(|group| group.dedup_by_key(|backend| std::ptr::from_ref(backend.meta())));
        groups
    }

    /// The long-running part of [`Self::selected_backends`], with a cluster's pods in place of its
    /// workloads.
    pub(crate) fn lasting_backends<'a>(&'a self, service: &'a Service) -> Vec<Vec<&'a Backend>> {
        let mut groups = self.selected_backends(service);
        for group in &mut groups {
            group.retain(|backend| backend.lifetime() == Lifetime::LongRunning);
            if group.iter().any(|backend| backend.pod().is_some()) {
                group.retain(|backend| backend.pod().is_some() || !backend.meta().from_cluster);
            }
        }
        groups
    }

    /// Whether [`Self::selected_backends`] has any, without collecting them.
    pub(crate) fn selects_any_backend(&self, service: &Service) -> bool {
        let mut own = self.backends().own(Placement::of(&service.meta));
        own.any(|table| table.matching(&service.selector).next().is_some())
            || !self.selected_backends(service).is_empty()
    }

    /// The pods that `service` selects now, in no order.
    pub(crate) fn selected_pods<'a>(
        &'a self,
        service: &'a Service,
    ) -> impl Iterator<Item = &'a Rc<Pod>> {
        let namespace = self
            .replicas
            .get_or_init(|| self.collect_replicas())
            .get(&service.meta.namespace);
        let groups = namespace.into_iter().flat_map(|it| {
            it.index
                .candidates(&service.selector)
                .map(|at| &it.groups[at])
        });
        let selected = groups
            .filter(|pods| pods[0].template.labels.satisfy(&service.selector))
            .flatten();
        selected.filter(|pod| pod.meta.from_cluster == service.meta.from_cluster)
    }

    /// The ready endpoints of `service` that the built-in controllers did not take from its
    /// selector, each address once. They get traffic whatever the state of its own pods. Liqo and
    /// Submariner list another cluster's pods so, and the API servers list themselves.
    pub(crate) fn outside_backends(&self, service: &Service) -> Vec<(&EndpointSet, &Endpoint)> {
        let sets = self.sets_of(service).iter();
        let outside = sets.filter(|set| !(service.has_selector() && set.writer.is_built_in()));
        let mut seen = FxHashSet::default();
        outside
            .flat_map(|set| set.all_endpoints().map(move |endpoint| (&**set, endpoint)))
            .filter(|(_, endpoint)| endpoint.ready && seen.insert(endpoint.address.to_string()))
            .collect()
    }

    /// A kind of backend of which one that `service` may select could not be decoded.
    pub(crate) fn undecodable_backend(&self, service: &Service) -> Option<Kind> {
        KINDS
            .workloads
            .iter()
            .copied()
            .chain([Kind::Pod])
            .find(|&kind| match service.meta.from_cluster {
                true => self.scope.has_undecodable(kind, &service.meta.namespace),
                false => self.scope.has_undecodable_anywhere(kind),
            })
    }

    /// Whether a webhook will add a container to the pods of `backend`. In a cluster's pods, the
    /// sidecars that their Namespace asks for are already there.
    pub(crate) fn gets_sidecar(&self, backend: &Backend) -> bool {
        let meta = backend.meta();
        let is_injected = |namespace: &Rc<Namespace>| {
            let is_beside = namespace.meta.unit.is_none() || namespace.meta.unit == meta.unit;
            match namespace.meta.name == meta.namespace {
                true => is_beside || !self.scope.is_closed(meta.unit),
                false => is_beside && meta.namespace_unset,
            }
        };
        let is_admitted = meta.from_cluster && meta.kind == Kind::Pod;
        let mut injecting = self.namespaces.iter().take_while(|it| it.injects_sidecar);
        backend.template().requests_sidecar || !is_admitted && injecting.any(is_injected)
    }

    fn collect_replicas(&self) -> FxHashMap<Rc<str>, PodGroups> {
        let mut namespaces: FxHashMap<&Rc<str>, FxHashMap<_, Vec<Rc<Pod>>>> = FxHashMap::default();
        for pod in &self.pods {
            namespaces
                .entry(&pod.meta.namespace)
                .or_default()
                .entry(Rc::as_ptr(&pod.template))
                .or_default()
                .push(pod.clone());
        }
        let indexed = |groups: Vec<Vec<Rc<Pod>>>| {
            let index = LabelIndex::new(&mut groups.iter().map(|pods| &pods[0].template.labels));
            PodGroups { groups, index }
        };
        namespaces
            .into_iter()
            .map(|(name, groups)| (name.clone(), indexed(groups.into_values().collect())))
            .collect()
    }

    /// The result is in no particular order.
    pub(crate) fn all_backends(&self) -> &[Backend] {
        self.all_backends.get_or_init(|| self.collect_backends())
    }

    fn collect_backends(&self) -> Vec<Backend> {
        let mut replicas: FxHashMap<_, &Rc<Pod>> = FxHashMap::default();
        for pod in &self.pods {
            let Meta {
                namespace,
                namespace_unset,
                from_cluster,
                unit,
                owner,
                ignore,
                ..
            } = &pod.meta;
            let likeness = (
                Rc::as_ptr(&pod.template),
                Lifetime::of(pod),
                namespace_unset,
                from_cluster,
                unit,
            );
            let owner = owner.as_ref().map(|owner| &owner.name);
            let first = replicas
                .entry((likeness, namespace, owner, ignore))
                .or_insert(pod);
            if pod.meta.name < first.meta.name {
                *first = pod;
            }
        }
        // A manifest says what will run in place of its workload's present pods.
        let is_manifest = |owner| {
            self.meta_of(&owner, None)
                .is_some_and(|owner| !owner.from_cluster)
        };
        let has_manifests = self.workloads.iter().any(|it| !it.meta.from_cluster);
        let is_superseded = |meta: &Meta| {
            has_manifests && meta.from_cluster && self.owners_of(meta).into_iter().any(is_manifest)
        };
        // An owned ReplicaSet may be a past revision. Its owner or its pods tell what runs.
        let is_revision = |meta: &Meta| {
            matches!(meta.kind, Kind::ReplicaSet | Kind::ReplicationController)
                && meta.owner.is_some()
        };
        // Only a Job's template may lack labels. Any other such is a patch, or a Rollout's that has
        // `workloadRef`.
        let whole = self
            .workloads
            .iter()
            .filter(|workload| workload.is_job() || !workload.template.labels.is_empty());
        let workloads = whole.flat_map(|workload| {
            let templates = [&workload.template].into_iter().chain(&workload.variants);
            templates.map(|template| Backend::Workload(workload.clone(), template.clone()))
        });
        let all = replicas
            .into_values()
            .cloned()
            .map(Backend::Pod)
            .chain(workloads);
        all.filter(|backend| !is_revision(backend.meta()) && !is_superseded(backend.meta()))
            .collect()
    }
}
