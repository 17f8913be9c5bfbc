//! Selector matching by index, so that nothing costs Services times pods.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use crate::model::{Labels, Meta, Service};
use crate::value::order;

/// How many labels on each side of a wanted one are candidates for a near miss.
const NEIGHBOURS: usize = 128;

pub(crate) trait Labelled: Clone {
    fn meta(&self) -> &Meta;
    fn labels(&self) -> &Labels;
}

impl Labelled for Rc<Service> {
    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }
}

/// The hash of every label of some objects, with the object's position. Once sorted, the rows of
/// one label are a run. Hashes sort much faster than texts, and a collision only adds a candidate.
pub(crate) struct LabelIndex(Vec<(u32, u32)>);

fn hash(label: (&str, &str)) -> u32 {
    FxBuildHasher.hash_one(label) as u32
}

impl LabelIndex {
    pub(crate) fn new(objects: &mut dyn Iterator<Item = &Labels>) -> Self {
        let mut rows = Vec::new();
        for (labels, position) in objects.zip(0..) {
            rows.extend(labels.iter().map(|label| (hash(label), position)));
        }
        rows.sort_unstable();
        rows.dedup();
        Self(rows)
    }

    /// The positions of the objects that have the rarest label of `selector`. Every match is among
    /// them.
    pub(crate) fn candidates(&self, selector: &Labels) -> impl Iterator<Item = usize> + use<'_> {
        let runs = selector
            .iter()
            .map(hash)
            .map(|label| order::equal_range(&self.0, |row| row.0.cmp(&label)));
        runs.min_by_key(|rows| rows.len())
            .unwrap_or_default()
            .iter()
            .map(|row| row.1 as usize)
    }
}

/// Every label of some objects, in the order of its text, so that like labels are neighbours.
struct SortedLabels(Vec<(Rc<str>, Rc<str>, usize)>);

impl SortedLabels {
    fn new(objects: &mut dyn Iterator<Item = &Labels>) -> Self {
        let mut rows = Vec::new();
        for (position, labels) in objects.enumerate() {
            let pairs = labels.pairs().iter();
            rows.extend(pairs.map(|(key, value)| (key.clone(), value.clone(), position)));
        }
        rows.sort();
        Self(rows)
    }

    /// The positions of a bounded number of objects whose labels equal or resemble one of
    /// `selector`.
    fn neighbours(&self, selector: &Labels) -> Vec<usize> {
        let rows = selector.iter().flat_map(|label| {
            let middle = self.0.partition_point(|row| (&*row.0, &*row.1) < label);
            &self.0[middle.saturating_sub(NEIGHBOURS)..self.0.len().min(middle + NEIGHBOURS)]
        });
        rows.map(|row| row.2).collect()
    }
}

/// Objects ordered by name, with an index of their labels.
pub(crate) struct LabelTable<T> {
    objects: Vec<T>,
    index: LabelIndex,
    /// Only a selector that matches nothing needs this.
    sorted: OnceCell<SortedLabels>,
}

impl<T: Labelled> LabelTable<T> {
    pub(super) fn new(mut objects: Vec<T>) -> Self {
        fn rank(meta: &Meta) -> impl Ord {
            (&meta.name, meta.sort_key(), meta.source)
        }
        objects.sort_by(|a, b| rank(a.meta()).cmp(&rank(b.meta())));
        let index = LabelIndex::new(&mut objects.iter().map(T::labels));
        Self {
            objects,
            index,
            sorted: OnceCell::new(),
        }
    }

    pub(crate) fn objects(&self) -> &[T] {
        &self.objects
    }

    /// An empty selector matches nothing, as a Service's does.
    pub(crate) fn matching<'a>(&'a self, selector: &'a Labels) -> impl Iterator<Item = &'a T> {
        let candidates = self
            .index
            .candidates(selector)
            .map(|position| &self.objects[position]);
        candidates.filter(|object| object.labels().satisfy(selector))
    }

    pub(crate) fn named(&self, name: &str) -> &[T] {
        order::equal_range(&self.objects, |object| (*object.meta().name).cmp(name))
    }

    /// A bounded number of objects whose names come just before or after `name`, which is all in a
    /// small table.
    pub(crate) fn around(&self, name: &str) -> &[T] {
        let middle = self
            .objects
            .partition_point(|object| *object.meta().name < *name);
        &self.objects
            [middle.saturating_sub(NEIGHBOURS)..self.objects.len().min(middle + NEIGHBOURS)]
    }

    /// A bounded number of objects that `selector`, of a Service called `name`, may have been meant
    /// for.
    pub(crate) fn near(&self, selector: &Labels, name: &str) -> Vec<&T> {
        let sort = || SortedLabels::new(&mut self.objects.iter().map(T::labels));
        let mut positions = self.sorted.get_or_init(sort).neighbours(selector);
        positions.sort();
        positions.dedup();
        let neighbours = positions
            .into_iter()
            .map(|position| &self.objects[position]);
        self.named(name)
            .iter()
            .take(NEIGHBOURS)
            .chain(neighbours)
            .collect()
    }
}
