//! The workloads above a pod.

use super::Cluster;
use crate::cluster::view::View;
use crate::model::Meta;
use crate::value::kind::KINDS;
use crate::{Kind, ObjectRef};

impl Cluster {
    /// A pod, Service or workload. Of several with that name, the one in `unit`.
    pub(crate) fn meta_of(&self, object: &ObjectRef, unit: Option<u32>) -> Option<&Meta> {
        match object.kind {
            Kind::Pod => Some(
                &self
                    .pods_by_name
                    .get(object.namespace())?
                    .get(&object.name)?
                    .meta,
            ),
            Kind::Service => Some(
                &self
                    .group(object.namespace(), &object.name, unit)?
                    .service
                    .as_ref()?
                    .meta,
            ),
            _ => {
                let namesakes = self.workloads_by_name.get(object)?;
                Some(
                    &namesakes[namesakes
                        .binary_search_by_key(&unit, |it| it.meta.unit)
                        .unwrap_or(0)]
                    .meta,
                )
            }
        }
    }

    /// The workloads above a pod or a workload, the nearest first. They need not be in the input.
    pub(crate) fn owners_of(&self, meta: &Meta) -> Vec<ObjectRef> {
        let Some(parent) = self.owner_of(meta) else {
            return Vec::new();
        };
        let grandparent = match self.meta_of(&parent, meta.unit) {
            Some(parent) => self.owner_of(parent),
            None => self.owner_by_hash(meta, &parent),
        };
        [parent].into_iter().chain(grandparent).collect()
    }

    /// OpenKruise's kinds have the names of built-in ones, which come first unless only the other
    /// is in the input.
    fn owner_of(&self, meta: &Meta) -> Option<ObjectRef> {
        let owner = meta.owner.as_ref()?;
        let kinds = KINDS
            .workloads
            .iter()
            .filter(|kind| kind.name() == &*owner.kind);
        let candidates =
            kinds.map(|&kind| ObjectRef::new(kind, meta.namespace.clone(), owner.name.clone()));
        candidates.min_by_key(|object| !self.workloads_by_name.contains_key(object))
    }

    /// A Deployment or a Rollout names its ReplicaSets by adding the hash that it also labels their
    /// pods with.
    fn owner_by_hash(&self, pod: &Meta, parent: &ObjectRef) -> Option<ObjectRef> {
        let pod = self
            .pod(&pod.namespace, &pod.name)
            .found()
            .filter(|_| parent.kind == Kind::ReplicaSet)?;
        let labels = [
            ("pod-template-hash", Kind::Deployment),
            ("rollouts-pod-template-hash", Kind::Rollout),
        ];
        labels.into_iter().find_map(|(label, kind)| {
            let name = parent
                .name
                .strip_suffix(pod.template.labels.get(label)?)?
                .strip_suffix('-')?;
            Some(ObjectRef::new(
                kind,
                pod.meta.namespace.clone(),
                name.into(),
            ))
        })
    }
}
