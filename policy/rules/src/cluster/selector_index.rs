//! Finds the Services that select a pod or a pod template.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Cluster;
use crate::model::{Labels, Meta, Service};

/// A unit, a namespace, and the key and value of a label.
type Key = (Option<u32>, Option<Rc<str>>, (Rc<str>, Rc<str>));

/// Each Service, filed under the label of its selector that the fewest other selectors have.
pub(super) struct SelectorIndex(FxHashMap<Key, Vec<Rc<Service>>>);

/// A manifest may name no namespace and still be applied to any, so manifests are filed by unit
/// alone.
fn key(meta: &Meta, label: &(Rc<str>, Rc<str>)) -> Key {
    let namespace = meta.from_cluster.then(|| meta.namespace.clone());
    (meta.unit, namespace, label.clone())
}

impl SelectorIndex {
    fn new(services: &[Rc<Service>]) -> Self {
        let services = || services.iter().filter(|service| service.selects_pods());
        let mut uses: FxHashMap<_, usize> = FxHashMap::default();
        for label in services().flat_map(|service| service.selector.pairs()) {
            *uses.entry(label).or_default() += 1;
        }
        let mut index: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for service in services() {
            let labels = service.selector.pairs().iter();
            if let Some(rarest) = labels.min_by_key(|label| uses[label]) {
                index
                    .entry(key(&service.meta, rarest))
                    .or_default()
                    .push(service.clone());
            }
        }
        Self(index)
    }
}

impl Cluster {
    /// The Services of its own unit that select the pod or workload `meta`, whose pods have
    /// `labels`. In no order.
    pub(crate) fn services_selecting<'a>(
        &'a self,
        meta: &'a Meta,
        labels: &'a Labels,
    ) -> impl Iterator<Item = &'a Rc<Service>> {
        let index = self
            .selectors
            .get_or_init(|| SelectorIndex::new(&self.services));
        let candidates = labels
            .pairs()
            .iter()
            .filter_map(|label| index.0.get(&key(meta, label)));
        candidates.flatten().filter(|service| {
            let is_beside = service.meta.namespace == meta.namespace
                || service.meta.namespace_unset
                || meta.namespace_unset;
            is_beside && labels.satisfy(&service.selector)
        })
    }
}
