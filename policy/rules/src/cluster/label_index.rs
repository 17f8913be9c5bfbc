//! Selector matching by index, so that nothing costs Services times pods.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::model::{CustomResource, Labels, Meta};
use crate::order;

/// How many labels on each side of a wanted one are candidates for the nearest miss.
const NEIGHBOURS: usize = 16;

pub(crate) trait Labelled: Clone {
    fn meta(&self) -> &Meta;
    fn labels(&self) -> &Labels;
}

impl Labelled for Rc<CustomResource> {
    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }
}

/// Every label of some objects, sorted: equal labels are a posting list, and like ones are neighbours.
pub(crate) struct LabelIndex(Vec<(Rc<str>, Rc<str>, usize)>);

impl LabelIndex {
    pub(crate) fn new(objects: &mut dyn Iterator<Item = &Labels>) -> Self {
        let mut rows = Vec::new();
        for (position, labels) in objects.enumerate() {
            rows.extend(labels.pairs().iter().map(|(key, value)| (key.clone(), value.clone(), position)));
        }
        order::sort(&mut rows);
        Self(rows)
    }

    /// The positions of the objects that have the rarest label of `selector`. Every match is among them.
    pub(crate) fn candidates(&self, selector: &Labels) -> impl Iterator<Item = usize> + use<'_> {
        let postings = selector.iter().map(|label| order::equal_range(&self.0, |row| (&*row.0, &*row.1).cmp(&label)));
        postings.min_by_key(|rows| rows.len()).unwrap_or_default().iter().map(|row| row.2)
    }

    /// The positions of a bounded number of objects whose labels equal or resemble one of `selector`.
    fn neighbours(&self, selector: &Labels) -> Vec<usize> {
        let rows = selector.iter().flat_map(|label| {
            let middle = self.0.partition_point(|row| (&*row.0, &*row.1) < label);
            &self.0[middle.saturating_sub(NEIGHBOURS)..self.0.len().min(middle + NEIGHBOURS)]
        });
        rows.map(|row| row.2).collect()
    }
}

/// Objects ordered by name, with an index of their labels.
pub(crate) struct Shelf<T> {
    objects: Vec<T>,
    index: LabelIndex,
}

impl<T: Labelled> Shelf<T> {
    fn new(mut objects: Vec<T>) -> Self {
        fn rank(meta: &Meta) -> impl Ord {
            (&meta.name, meta.key(), meta.source)
        }
        order::sort_by(&mut objects, |a, b| rank(a.meta()).cmp(&rank(b.meta())));
        let index = LabelIndex::new(&mut objects.iter().map(T::labels));
        Self { objects, index }
    }

    /// An empty selector matches nothing, as a Service's does.
    pub(crate) fn matching<'a>(&'a self, selector: &'a Labels) -> impl Iterator<Item = &'a T> {
        let candidates = self.index.candidates(selector).map(|position| &self.objects[position]);
        candidates.filter(|object| object.labels().satisfy(selector))
    }

    pub(crate) fn named(&self, name: &str) -> &[T] {
        order::equal_range(&self.objects, |object| (*object.meta().name).cmp(name))
    }

    /// A bounded number of objects that `selector`, of a Service called `name`, may have been meant for.
    pub(crate) fn near(&self, selector: &Labels, name: &str) -> Vec<&T> {
        let mut positions = self.index.neighbours(selector);
        order::sort(&mut positions);
        positions.dedup();
        let neighbours = positions.into_iter().map(|position| &self.objects[position]);
        self.named(name).iter().take(NEIGHBOURS).chain(neighbours).collect()
    }
}

/// Objects shelved by where they will end up. `helm template -n prod` prints some with that namespace and some
/// with none, and all of them go to prod.
pub(crate) struct Placed<T> {
    by_namespace: FxHashMap<Rc<str>, Shelf<T>>,
    /// Manifests that name no namespace. They are also shelved under "default".
    unplaced: Shelf<T>,
    /// Manifests that name a namespace other than "default".
    placed_manifests: Shelf<T>,
    everything: OnceCell<Shelf<T>>,
}

impl<T: Labelled> Placed<T> {
    pub(crate) fn new(objects: Vec<T>) -> Self {
        let shelf = |wanted: fn(&Meta) -> bool| {
            Shelf::new(objects.iter().filter(|object| wanted(object.meta())).cloned().collect())
        };
        let unplaced = shelf(|meta| meta.unplaced && !meta.dumped);
        let placed_manifests = shelf(|meta| !meta.dumped && &*meta.namespace != "default");
        let mut by_namespace: FxHashMap<_, Vec<T>> = FxHashMap::default();
        for object in objects {
            by_namespace.entry(object.meta().namespace.clone()).or_default().push(object);
        }
        let by_namespace = by_namespace.into_iter().map(|(name, objects)| (name, Shelf::new(objects))).collect();
        Self { by_namespace, unplaced, placed_manifests, everything: OnceCell::new() }
    }

    /// The non-empty shelves that may share a namespace with `meta` once all manifests are applied.
    pub(crate) fn beside<'a>(&'a self, meta: &Meta) -> impl Iterator<Item = &'a Shelf<T>> + use<'a, T> {
        let other = match &*meta.namespace {
            _ if meta.dumped => None,
            _ if meta.unplaced => Some(&self.placed_manifests),
            "default" => None,
            _ => Some(&self.unplaced),
        };
        self.by_namespace.get(&meta.namespace).into_iter().chain(other).filter(|shelf| !shelf.objects.is_empty())
    }

    /// All namespaces at once.
    pub(crate) fn anywhere(&self) -> &Shelf<T> {
        let all = || self.by_namespace.values().flat_map(|shelf| &shelf.objects).cloned().collect();
        self.everything.get_or_init(|| Shelf::new(all()))
    }
}
