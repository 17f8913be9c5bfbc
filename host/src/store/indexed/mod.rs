//! Objects by kind, name and index key, for reviews.

mod index;
mod shelf;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};

pub use shelf::{Change, Condition, Shelf};

use super::{Lookup, Lookups, Matches, Snapshot};
use crate::contract::{Coverage, KindScope};
use crate::kind::GroupKind;
use crate::object::{Object, ObjectKey};
use crate::policy::Policy;

pub struct IndexedStore {
    shelves: BTreeMap<GroupKind, Arc<Shelf>>,
}

impl IndexedStore {
    pub fn new(shelves: impl IntoIterator<Item = Arc<Shelf>>) -> Self {
        Self { shelves: shelves.into_iter().map(|shelf| (shelf.kind.as_ref().clone(), shelf)).collect() }
    }

    /// Files the objects under the keys that these policies give them.
    pub fn from_snapshot(snapshot: &Snapshot, policies: &[Arc<Policy>]) -> Result<Self> {
        let mut by_kind = BTreeMap::<&GroupKind, Vec<Arc<Object>>>::new();
        for object in &snapshot.objects {
            by_kind.entry(&object.key.kind).or_default().push(object.clone());
        }
        let fill = |KindScope { kind, coverage }: &KindScope| {
            let shelf = Shelf::new(Arc::new(kind.clone()), policies);
            shelf.put(&by_kind.remove(kind).unwrap_or_default());
            shelf.set_condition(Condition::Settled(coverage.clone()));
            shelf.index_failure().map_or(Ok(Arc::new(shelf)), |reason| Err(anyhow!(reason)))
        };
        snapshot.scope.iter().map(fill).collect::<Result<Vec<_>>>().map(Self::new)
    }

    pub fn shelves(&self) -> impl Iterator<Item = &Arc<Shelf>> {
        self.shelves.values()
    }

    pub fn kinds_behind(&self) -> Vec<String> {
        self.shelves().filter(|shelf| !shelf.is_settled()).map(|shelf| shelf.kind.to_string()).collect()
    }

    /// All that the store holds, unless some kind is behind.
    pub fn snapshot(&self) -> Result<Snapshot, String> {
        let mut snapshot = Snapshot::default();
        for (kind, shelf) in &self.shelves {
            let contents = shelf.contents()?;
            if !matches!(contents.coverage, Coverage::Unavailable(_)) {
                snapshot.objects.extend(contents.objects);
            }
            snapshot.scope.push(KindScope { kind: kind.clone(), coverage: contents.coverage });
        }
        Ok(snapshot)
    }

    fn shelf(&self, kind: &GroupKind) -> Result<&Arc<Shelf>, String> {
        self.shelves.get(kind).ok_or_else(|| format!("no {kind} objects were read"))
    }
}

impl Lookups for IndexedStore {
    /// There is no server behind this store, so no read is fresher than another.
    fn get(&self, keys: &[ObjectKey], _fresh: bool) -> Vec<Lookup> {
        let get = |key: &ObjectKey| match self.shelf(&key.kind).and_then(|shelf| shelf.get(key)) {
            Ok(Some(object)) => Lookup::Found(object),
            Ok(None) => Lookup::Absent,
            Err(reason) => Lookup::Unknown(reason),
        };
        keys.iter().map(get).collect()
    }

    fn by_index(&self, policy: &str, kind: &GroupKind, key: &str, limit: usize) -> Result<Matches, String> {
        self.shelf(kind)?.by_index(policy, key, limit)
    }

    fn list(&self, kind: &GroupKind, namespace: Option<&str>) -> Result<Vec<Arc<Object>>, String> {
        self.shelf(kind)?.list(namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn pod(namespace: &str, name: &str) -> Arc<Object> {
        let key =
            ObjectKey { kind: Arc::new(GroupKind::new("", "Pod")), namespace: namespace.into(), name: name.into() };
        let (json, field_lines) = Default::default();
        Arc::new(Object { key, uid: None, resource_version: None, json, location: None, field_lines })
    }

    fn store(coverage: Coverage) -> IndexedStore {
        let objects = vec![pod("shop", "b"), pod("shop-eu", "a"), pod("shop", "a"), pod("bank", "z")];
        let scope = vec![KindScope { kind: GroupKind::new("", "Pod"), coverage }];
        IndexedStore::from_snapshot(&Snapshot { objects, scope }, &[]).unwrap()
    }

    fn answer(store: &IndexedStore, key: &ObjectKey) -> &'static str {
        match store.get(std::slice::from_ref(key), false).remove(0) {
            Lookup::Found(_) => "found",
            Lookup::Absent => "absent",
            Lookup::Unknown(_) => "unknown",
        }
    }

    #[test]
    fn only_a_miss_within_the_coverage_is_absent() {
        let store = store(Coverage::Namespaces(vec!["shop".into()]));
        let node = ObjectKey { kind: Arc::new(GroupKind::new("", "Node")), namespace: "".into(), name: "a".into() };
        assert_eq!(answer(&store, &pod("shop", "a").key), "found");
        assert_eq!(answer(&store, &pod("shop", "c").key), "absent");
        assert_eq!(answer(&store, &pod("other", "a").key), "unknown");
        assert_eq!(answer(&store, &node), "unknown");
        assert!(store.list(&GroupKind::new("", "Pod"), None).is_err());
    }

    #[test]
    fn a_namespace_is_listed_alone_and_in_order() {
        let listed = store(Coverage::Complete).list(&GroupKind::new("", "Pod"), Some("shop")).unwrap();
        assert_eq!(listed.iter().map(|pod| pod.key.to_string()).collect::<Vec<_>>(), ["Pod shop/a", "Pod shop/b"]);
    }

    #[test]
    fn a_kind_that_is_behind_answers_nothing() {
        let store = store(Coverage::Complete);
        store.shelves().for_each(|shelf| shelf.set_condition(Condition::Behind("the watch is down".into())));
        assert_eq!(answer(&store, &pod("shop", "a").key), "unknown");
        assert_eq!(store.snapshot().unwrap_err(), "the watch is down");
    }
}
