//! Finds the objects that will be beside a given one once it is deployed: in its unit, and in its
//! namespace.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::label_index::{LabelTable, Labelled};
use crate::cluster::scope::Scope;
use crate::model::Meta;

/// How many matches in other units are weighed, so that a name which thousands of units repeat
/// stays cheap.
const MAX_FOREIGN_MATCHES: usize = 256;

/// Where an object is, or where a reference points.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Placement<'a> {
    pub namespace: &'a str,
    pub namespace_unset: bool,
    pub from_cluster: bool,
    pub unit: Option<u32>,
}

impl<'a> Placement<'a> {
    pub(crate) fn of(meta: &'a Meta) -> Self {
        let &Meta {
            ref namespace,
            namespace_unset,
            from_cluster,
            unit,
            ..
        } = meta;
        Self {
            namespace,
            namespace_unset,
            from_cluster,
            unit,
        }
    }

    pub(crate) fn in_namespace(self, namespace: &'a str) -> Self {
        Self {
            namespace,
            namespace_unset: false,
            ..self
        }
    }
}

/// Objects by the namespace in which they will end up. `helm template -n prod` prints some with
/// that namespace and some with none, and all of them go to prod.
struct NamespaceIndex<T> {
    by_namespace: FxHashMap<Rc<str>, LabelTable<T>>,
    /// Manifests that name no namespace. They are also under "default".
    namespace_unset: LabelTable<T>,
    /// Manifests that name a namespace other than "default".
    namespace_set: LabelTable<T>,
    everything: OnceCell<LabelTable<T>>,
}

impl<T: Labelled> NamespaceIndex<T> {
    fn new(objects: Vec<T>) -> Self {
        let table = |wanted: fn(&Meta) -> bool| {
            LabelTable::new(
                objects
                    .iter()
                    .filter(|object| wanted(object.meta()))
                    .cloned()
                    .collect(),
            )
        };
        let namespace_unset = table(|meta| meta.namespace_unset && !meta.from_cluster);
        let namespace_set = table(|meta| !meta.from_cluster && &*meta.namespace != "default");
        let mut by_namespace: FxHashMap<_, Vec<T>> = FxHashMap::default();
        for object in objects {
            by_namespace
                .entry(object.meta().namespace.clone())
                .or_default()
                .push(object);
        }
        let by_namespace = by_namespace
            .into_iter()
            .map(|(name, objects)| (name, LabelTable::new(objects)))
            .collect();
        Self {
            by_namespace,
            namespace_unset,
            namespace_set,
            everything: OnceCell::new(),
        }
    }

    /// The non-empty tables that may share a namespace with `place` once all manifests are applied.
    fn beside<'a>(
        &'a self,
        place: Placement<'_>,
    ) -> impl Iterator<Item = &'a LabelTable<T>> + use<'a, T> {
        let other = match place.namespace {
            _ if place.from_cluster => None,
            _ if place.namespace_unset => Some(&self.namespace_set),
            "default" => None,
            _ => Some(&self.namespace_unset),
        };
        self.by_namespace
            .get(place.namespace)
            .into_iter()
            .chain(other)
            .filter(|table| !table.objects().is_empty())
    }

    fn anywhere(&self) -> &LabelTable<T> {
        let all = || {
            self.by_namespace
                .values()
                .flat_map(LabelTable::objects)
                .cloned()
                .collect()
        };
        self.everything.get_or_init(|| LabelTable::new(all()))
    }
}

pub(crate) struct UnitIndex<T> {
    all: NamespaceIndex<T>,
    /// A cluster's objects are under none. Empty if the input has no units.
    by_unit: FxHashMap<Option<u32>, NamespaceIndex<T>>,
}

impl<T: Labelled> UnitIndex<T> {
    pub(super) fn new(objects: Vec<T>, scope: &Scope) -> Self {
        let mut by_unit: FxHashMap<_, Vec<T>> = FxHashMap::default();
        for object in objects.iter().filter(|_| !scope.units.is_empty()) {
            by_unit
                .entry(object.meta().unit)
                .or_default()
                .push(object.clone());
        }
        let by_unit = by_unit
            .into_iter()
            .map(|(unit, objects)| (unit, NamespaceIndex::new(objects)))
            .collect();
        Self {
            all: NamespaceIndex::new(objects),
            by_unit,
        }
    }

    /// A manifest is deployed with its unit, into the cluster if the input has one. Every manifest
    /// is applied to the cluster.
    fn deployed_with(&self, unit: Option<u32>) -> impl Iterator<Item = &NamespaceIndex<T>> {
        let both = unit.map_or([Some(&self.all), None], |_| {
            [self.by_unit.get(&unit), self.by_unit.get(&None)]
        });
        both.into_iter().flatten()
    }

    /// The tables of its own unit and namespace.
    pub(crate) fn own<'a>(
        &'a self,
        place: Placement<'a>,
    ) -> impl Iterator<Item = &'a LabelTable<T>> {
        self.deployed_with(place.unit)
            .flat_map(move |index| index.beside(place))
    }

    /// The tables of its own unit, in all namespaces.
    pub(crate) fn own_anywhere(&self, unit: Option<u32>) -> impl Iterator<Item = &LabelTable<T>> {
        self.deployed_with(unit).map(NamespaceIndex::anywhere)
    }

    /// The tables of its namespace in all units, unless its own unit is closed or was not read
    /// whole.
    pub(crate) fn foreign<'a>(
        &'a self,
        place: Placement<'a>,
        scope: &Scope,
    ) -> impl Iterator<Item = &'a LabelTable<T>> + use<'a, T> {
        let looks_further = scope
            .unit(place.unit)
            .is_some_and(|unit| !unit.closed && unit.unread.is_none());
        self.all.beside(place).filter(move |_| looks_further)
    }

    /// What `pick` finds in the unit of `place`, as one group. If that is nothing, one group for
    /// each other unit in which it finds something. Any of those may be the one that is meant.
    pub(crate) fn find<'a, I: Iterator<Item = &'a T>>(
        &'a self,
        place: Placement<'a>,
        scope: &Scope,
        pick: impl Fn(&'a LabelTable<T>) -> I,
    ) -> Vec<Vec<&'a T>> {
        let own: Vec<_> = self.own(place).flat_map(&pick).collect();
        if !own.is_empty() {
            return vec![own];
        }
        let foreign = self
            .foreign(place, scope)
            .flat_map(&pick)
            .take(MAX_FOREIGN_MATCHES);
        let mut foreign: Vec<_> = foreign
            .filter(|object| !scope.is_closed(object.meta().unit))
            .collect();
        foreign.sort_by_key(|it| it.meta().unit);
        foreign
            .chunk_by(|a, b| a.meta().unit == b.meta().unit)
            .map(<[_]>::to_vec)
            .collect()
    }
}

/// The fault of the first group that [`UnitIndex::find`] gave, if every group has one.
pub(crate) fn first_if_all<T, F>(
    groups: &[Vec<T>],
    fault: impl Fn(&[T]) -> Option<F>,
) -> Option<F> {
    let (first, rest) = groups.split_first()?;
    fault(first).filter(|_| rest.iter().all(|group| fault(group).is_some()))
}
