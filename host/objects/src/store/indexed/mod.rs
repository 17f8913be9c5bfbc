//! Objects by kind, name and index key, for reviews.

mod index;
mod kind_cache;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
pub use kind_cache::{CacheChange, Indexer, KindCache, SyncState};

use super::{Coverage, KindScope, Lookup, Lookups, Matches, Snapshot};
use crate::kind::GroupKind;
use crate::object::{Object, ObjectKey};

pub struct IndexedStore {
    caches: BTreeMap<GroupKind, Arc<KindCache>>,
}

impl IndexedStore {
    pub fn new(caches: impl IntoIterator<Item = Arc<KindCache>>) -> Self {
        Self {
            caches: caches
                .into_iter()
                .map(|cache| (cache.kind.as_ref().clone(), cache))
                .collect(),
        }
    }

    /// Files the objects under the keys that these indexers give them.
    pub fn from_snapshot(snapshot: &Snapshot, indexers: &[Arc<dyn Indexer>]) -> Result<Self> {
        let mut by_kind = BTreeMap::<&GroupKind, Vec<Arc<Object>>>::new();
        for object in &snapshot.objects {
            by_kind
                .entry(&object.key.kind)
                .or_default()
                .push(object.clone());
        }
        let fill = |KindScope { kind, coverage }: &KindScope| {
            let cache = KindCache::new(Arc::new(kind.clone()), indexers);
            cache.put(&by_kind.remove(kind).unwrap_or_default());
            cache.set_sync_state(SyncState::Synced(coverage.clone()));
            cache
                .index_failure()
                .map_or(Ok(Arc::new(cache)), |reason| Err(anyhow!(reason)))
        };
        snapshot
            .scope
            .iter()
            .map(fill)
            .collect::<Result<Vec<_>>>()
            .map(Self::new)
    }

    pub fn caches(&self) -> impl Iterator<Item = &Arc<KindCache>> {
        self.caches.values()
    }

    pub fn stale_kinds(&self) -> Vec<String> {
        self.caches()
            .filter(|cache| !cache.is_synced())
            .map(|cache| cache.kind.to_string())
            .collect()
    }

    /// While this stays the same, so does the snapshot.
    pub fn generation(&self) -> u64 {
        self.caches().map(|cache| cache.generation()).sum()
    }

    /// All that the store holds, unless some kind is behind.
    pub fn snapshot(&self) -> Result<Snapshot, String> {
        let mut snapshot = Snapshot::default();
        for (kind, cache) in &self.caches {
            let contents = cache.contents()?;
            if !matches!(contents.coverage, Coverage::Unavailable(_)) {
                snapshot.objects.extend(contents.objects);
            }
            snapshot.scope.push(KindScope {
                kind: kind.clone(),
                coverage: contents.coverage,
            });
        }
        Ok(snapshot)
    }

    fn cache(&self, kind: &GroupKind) -> Result<&Arc<KindCache>, String> {
        self.caches
            .get(kind)
            .ok_or_else(|| format!("no {kind} objects were read"))
    }
}

impl Lookups for IndexedStore {
    /// There is no server behind this store, so no read is fresher than another.
    fn get(&self, keys: &[ObjectKey], _fresh: bool) -> Vec<Lookup> {
        let get = |key: &ObjectKey| match self.cache(&key.kind).and_then(|cache| cache.get(key)) {
            Ok(Some(object)) => Lookup::Found(object),
            Ok(None) => Lookup::Absent,
            Err(reason) => Lookup::Unknown(reason),
        };
        keys.iter().map(get).collect()
    }

    fn by_index(
        &self,
        policy: &str,
        kind: &GroupKind,
        key: &str,
        limit: usize,
    ) -> Result<Matches, String> {
        self.cache(kind)?.by_index(policy, key, limit)
    }

    fn list(&self, kind: &GroupKind, namespace: Option<&str>) -> Result<Vec<Arc<Object>>, String> {
        self.cache(kind)?.list(namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn pod(namespace: &str, name: &str) -> Arc<Object> {
        let key = ObjectKey {
            kind: Arc::new(GroupKind::new("", "Pod")),
            namespace: namespace.into(),
            name: name.into(),
        };
        Arc::new(Object {
            key,
            uid: None,
            resource_version: None,
            json: Default::default(),
            location: None,
            field_lines: Default::default(),
            unit: None,
        })
    }

    fn store(coverage: Coverage) -> IndexedStore {
        let objects = vec![
            pod("shop", "b"),
            pod("shop-eu", "a"),
            pod("shop", "a"),
            pod("bank", "z"),
        ];
        let scope = vec![KindScope {
            kind: GroupKind::new("", "Pod"),
            coverage,
        }];
        IndexedStore::from_snapshot(
            &Snapshot {
                objects,
                scope,
                ..Snapshot::default()
            },
            &[],
        )
        .unwrap()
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
        let node = ObjectKey {
            kind: Arc::new(GroupKind::new("", "Node")),
            namespace: "".into(),
            name: "a".into(),
        };
        assert_eq!(answer(&store, &pod("shop", "a").key), "found");
        assert_eq!(answer(&store, &pod("shop", "c").key), "absent");
        assert_eq!(answer(&store, &pod("other", "a").key), "unknown");
        assert_eq!(answer(&store, &node), "unknown");
        assert!(store.list(&GroupKind::new("", "Pod"), None).is_err());
    }

    #[test]
    fn a_namespace_is_listed_alone_and_in_order() {
        let listed = store(Coverage::Complete)
            .list(&GroupKind::new("", "Pod"), Some("shop"))
            .unwrap();
        assert_eq!(
            listed
                .iter()
                .map(|pod| pod.key.to_string())
                .collect::<Vec<_>>(),
            ["Pod shop/a", "Pod shop/b"]
        );
    }

    #[test]
    fn a_kind_that_is_behind_answers_nothing() {
        let store = store(Coverage::Complete);
        store
            .caches()
            .for_each(|cache| cache.set_sync_state(SyncState::Stale("the watch is down".into())));
        assert_eq!(answer(&store, &pod("shop", "a").key), "unknown");
        assert_eq!(store.snapshot().unwrap_err(), "the watch is down");
    }
}
