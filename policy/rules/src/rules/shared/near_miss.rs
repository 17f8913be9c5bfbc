//! Evidence that a selector which matches nothing is a slip: something that it was very likely meant for.

use crate::cluster::LabelTable;
use crate::cluster::view::View;
use crate::cluster::{Backend, Cluster, Labelled, Lifetime, Placement};
use crate::model::Service;
use crate::report::finding::MAX_RELATED;
use crate::report::wording::{distance, is_close, is_placeholder};

pub(crate) struct NearMiss<'a> {
    pub backend: &'a Backend,
    /// As in "has app=cart".
    pub difference: String,
    pub advice: &'static str,
    signs: Signs,
}

/// Why one differing label looks like a slip. The order is that of their weight.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Signs {
    close_spelling: bool,
    has_service_name: bool,
    matches_another_key: bool,
}

impl<'a> NearMiss<'a> {
    /// Without `sees_all_workloads`, the workload that was meant may be unseen, so a sibling of it is no evidence.
    pub(crate) fn find(
        service: &'a Service,
        cluster: &'a Cluster,
        sees_all_workloads: bool,
    ) -> Option<Self> {
        let (place, backends) = (Placement::of(&service.meta), cluster.backends());
        let near =
            |table: &'a LabelTable<Backend>| table.near(&service.selector, &service.meta.name);
        let own = backends
            .own(place)
            .flat_map(near)
            .filter_map(|backend| Self::by_labels(service, backend));
        let own = own.filter(|Self { signs, .. }| {
            signs.close_spelling
                || signs.has_service_name
                || signs.matches_another_key && sees_all_workloads
        });
        let foreign = || {
            let is_alone = backends.own(place).next().is_none();
            let misses = backends
                .foreign(place, &cluster.scope)
                .flat_map(near)
                .filter_map(|it| Self::by_labels(service, it));
            Self::best(misses.filter(|Self { signs, backend, .. }| {
                let is_twice_signed = signs.has_service_name
                    && (signs.close_spelling || is_alone && signs.matches_another_key);
                !cluster.scope.is_closed(backend.meta().unit)
                    && (is_twice_signed || is_alone && signs.close_spelling)
            }))
        };
        Self::best(own)
            .or_else(|| Self::in_other_namespace(service, cluster))
            .or_else(foreign)
    }

    /// The one with the weightiest signs, and a workload before its pods.
    fn best(misses: impl Iterator<Item = Self>) -> Option<Self> {
        misses.min_by_key(|it| {
            (
                std::cmp::Reverse(it.signs),
                matches!(it.backend, Backend::Pod(_)),
                it.backend.meta().sort_key(),
            )
        })
    }

    /// None unless exactly one label of the selector is wrong: its value, or the spelling of its key.
    fn by_labels(service: &Service, backend: &'a Backend) -> Option<Self> {
        let (selector, labels) = (&service.selector, backend.labels());
        let mut wrong = selector
            .iter()
            .filter(|&(key, value)| labels.get(key) != Some(value));
        let ((key, wanted), None) = (wrong.next()?, wrong.next()) else {
            return None;
        };
        let (own_key, own) = match labels.get(key) {
            Some(own) => (key, own),
            None => labels.iter().find(|&(own, value)| {
                value == wanted
                    && (is_close(own, key) || distance(own, key) == 1)
                    && selector.get(own).is_none()
            })?,
        };
        // Pods that have finished serve nothing, and the Service of a Job's pods would select them already.
        if backend.lifetime() != Lifetime::LongRunning || is_placeholder(own) {
            return None;
        }
        let name = &*service.meta.name;
        let signs = Signs {
            close_spelling: own_key != key || is_close(own, wanted),
            has_service_name: *backend.meta().name == *name || own == name,
            matches_another_key: selector.pairs().len() > 1,
        };
        let advice = "make the selector and the pod template's labels agree";
        Some(Self {
            backend,
            difference: format!("has {own_key}={own}"),
            advice,
            signs,
        })
    }

    /// In a cluster, the same app often runs in several namespaces, so only manifests count.
    fn in_other_namespace(service: &'a Service, cluster: &'a Cluster) -> Option<Self> {
        let meta = Some(&service.meta).filter(|meta| !meta.from_cluster)?;
        let has_own_service = |backend: &Backend| {
            let found = cluster
                .service(&backend.meta().namespace, &meta.name, meta.unit)
                .found();
            found.is_some_and(|other| other.meta.unit == meta.unit)
        };
        let namesakes = cluster
            .backends()
            .own_anywhere(meta.unit)
            .flat_map(|table| table.named(&meta.name));
        let mut matches = namesakes
            .take(MAX_RELATED)
            .filter(|it| !it.meta().from_cluster && it.labels().satisfy(&service.selector));
        matches
            .find(|backend| !has_own_service(backend))
            .map(|backend| Self {
                backend,
                difference: "matches, but is in another namespace".into(),
                advice: "put the Service and its workload in one namespace",
                signs: Signs::default(),
            })
    }
}
