//! The objects of one kind, which one writer changes while reviews read them.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{RwLock, RwLockUpgradableReadGuard, RwLockWriteGuard};

use super::index::{Index, Named};
use crate::kind::GroupKind;
use crate::object::{Object, ObjectKey};
use crate::store::{Coverage, Matches};

/// Objects for one instance of a policy to index, and for one hold of the lock that reviews need.
const BATCH: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SyncState {
    /// The cache holds all that can be had of the kind, which may be nothing.
    Synced(Coverage),
    /// The cache is being filled, or has lost its watch. Holds the reason.
    Stale(String),
}

/// A policy, as far as a store needs one: it gives the keys under which `by_index` finds an object.
pub trait Indexer: Send + Sync {
    fn name(&self) -> &str;

    fn indexes(&self, kind: &GroupKind) -> bool;

    /// The index keys of each object. All are of one kind, and go to one instance: pass some thousands at most.
    fn index(&self, objects: &[Arc<Object>]) -> anyhow::Result<Vec<Vec<String>>>;
}

pub enum CacheChange {
    Put(Arc<Object>),
    Remove(ObjectKey),
}

pub struct Contents {
    pub objects: Vec<Arc<Object>>,
    pub coverage: Coverage,
}

pub struct KindCache {
    pub kind: Arc<GroupKind>,
    indexers: Vec<Arc<dyn Indexer>>,
    table: RwLock<Table>,
    generation: AtomicU64,
}

struct Table {
    sync_state: SyncState,
    version: Option<String>,
    objects: BTreeSet<Named>,
    /// One for each indexer, or why it failed.
    indexes: Vec<Result<Index, String>>,
}

impl KindCache {
    pub fn new(kind: Arc<GroupKind>, policies: &[Arc<dyn Indexer>]) -> Self {
        let indexers: Vec<_> = policies
            .iter()
            .filter(|policy| policy.indexes(&kind))
            .cloned()
            .collect();
        let table = RwLock::new(Table::empty(
            format!("{kind} objects have not been listed yet"),
            indexers.len(),
        ));
        Self {
            kind,
            indexers,
            table,
            generation: AtomicU64::new(0),
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Result<Option<Arc<Object>>, String> {
        let table = self.table.read();
        table.coverage()?;
        match table.objects.get(key) {
            Some(named) => Ok(Some(named.0.clone())),
            None => table
                .check_covers(&self.kind, Some(&key.namespace))
                .map(|()| None),
        }
    }

    pub fn by_index(&self, policy: &str, key: &str, limit: usize) -> Result<Matches, String> {
        let table = self.table.read();
        table.coverage()?;
        let own = self
            .indexers
            .iter()
            .zip(&table.indexes)
            .find(|(indexer, _)| indexer.name() == policy);
        let (_, index) = own.ok_or_else(|| format!("{} objects are not indexed", self.kind))?;
        Ok(index.as_ref()?.find(key, limit))
    }

    pub fn list(&self, namespace: Option<&str>) -> Result<Vec<Arc<Object>>, String> {
        let table = self.table.read();
        table.check_covers(&self.kind, namespace)?;
        let first = ObjectKey {
            kind: self.kind.clone(),
            namespace: namespace.unwrap_or("").into(),
            name: "".into(),
        };
        let objects = table.objects.range(first..).map(|named| &named.0);
        Ok(objects
            .take_while(|object| namespace.is_none_or(|only| *only == *object.key.namespace))
            .cloned()
            .collect())
    }

    /// Holds up the writer while it copies, and no review.
    pub fn contents(&self) -> Result<Contents, String> {
        let table = self.table.upgradable_read();
        match &table.sync_state {
            SyncState::Synced(coverage) => Ok(Contents {
                objects: table.all(),
                coverage: coverage.clone(),
            }),
            SyncState::Stale(reason) => Err(reason.clone()),
        }
    }

    /// The objects, however stale, and the version from which a watch misses no change to them.
    pub fn checkpoint(&self) -> Option<(Vec<Arc<Object>>, String)> {
        let table = self.table.upgradable_read();
        let is_unavailable = matches!(
            table.sync_state,
            SyncState::Synced(Coverage::Unavailable(_))
        );
        table
            .version
            .clone()
            .filter(|_| !is_unavailable)
            .map(|version| (table.all(), version))
    }

    pub fn is_synced(&self) -> bool {
        matches!(self.table.read().sync_state, SyncState::Synced(_))
    }

    /// Grows with every change to the objects or to the sync state, once that change can be seen.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn count(&self) -> usize {
        self.table.read().objects.len()
    }

    pub fn sync_state(&self) -> SyncState {
        self.table.read().sync_state.clone()
    }

    pub fn index_failure(&self) -> Option<String> {
        self.table
            .read()
            .indexes
            .iter()
            .find_map(|index| index.as_ref().err().cloned())
    }

    pub fn set_sync_state(&self, sync_state: SyncState) {
        let mut table = self.write();
        if table.sync_state != sync_state {
            table.sync_state = sync_state;
            self.generation.fetch_add(1, Ordering::Release);
        }
    }

    pub fn set_version(&self, version: &str) {
        self.write().version = Some(version.to_owned());
    }

    /// Emptying before a new list, and not after it, keeps one copy of the kind in memory.
    pub fn clear(&self, reason: String) {
        let old = mem::replace(
            &mut *self.write(),
            Table::empty(reason, self.indexers.len()),
        );
        self.generation.fetch_add(1, Ordering::Release);
        // Freeing takes long, so it must come after the lock is released.
        drop(old);
    }

    pub fn put(&self, objects: &[Arc<Object>]) {
        for batch in objects.chunks(BATCH) {
            self.apply(batch.iter().cloned().map(CacheChange::Put).collect());
        }
    }

    /// Blocks while the policies index. One that fails loses its index, and its look-ups say so.
    pub fn apply(&self, changes: Vec<CacheChange>) {
        let put = |change: &CacheChange| match change {
            CacheChange::Put(object) => Some(object.clone()),
            CacheChange::Remove(_) => None,
        };
        let objects: Vec<_> = changes.iter().filter_map(put).collect();
        let keys_from = |(position, policy): (usize, &Arc<dyn Indexer>)| {
            self.table.read().indexes[position]
                .as_ref()
                .map_err(String::clone)?;
            policy
                .index(&objects)
                .map(Vec::into_iter)
                .map_err(|error| format!("{error:#}"))
        };
        let keys: Vec<_> = self.indexers.iter().enumerate().map(keys_from).collect();

        let mut table = self.write();
        for (slot, keys) in table.indexes.iter_mut().zip(keys) {
            match (slot.as_mut(), keys) {
                (Ok(index), Ok(mut keys)) => changes.iter().for_each(|change| match change {
                    CacheChange::Put(object) => index.put(object, keys.next().unwrap_or_default()),
                    CacheChange::Remove(key) => index.remove(key),
                }),
                (_, Err(reason)) => *slot = Err(reason),
                (Err(_), Ok(_)) => {}
            }
        }
        // A reader that sees this waits for the lock before it sees the objects.
        self.generation
            .fetch_add(changes.len() as u64, Ordering::Release);
        for change in changes {
            match change {
                CacheChange::Put(object) => drop(table.objects.replace(Named(object))),
                CacheChange::Remove(key) => drop(table.objects.remove(&key)),
            }
        }
    }

    /// Gives each policy that lost its index another try.
    pub fn rebuild_failed_indexes(&self) {
        for (position, policy) in self.indexers.iter().enumerate() {
            if self.table.read().indexes[position].is_ok() {
                continue;
            }
            let objects = self.table.upgradable_read().all();
            let rebuilt = objects
                .chunks(BATCH)
                .try_fold(Index::default(), |mut index, batch| {
                    let keys = policy.index(batch).map_err(|error| format!("{error:#}"))?;
                    batch
                        .iter()
                        .zip(keys)
                        .for_each(|(object, keys)| index.put(object, keys));
                    Ok(index)
                });
            self.write().indexes[position] = rebuilt;
        }
    }

    /// A writer that waits for `contents` in the plain way would make every review wait behind it.
    fn write(&self) -> RwLockWriteGuard<'_, Table> {
        RwLockUpgradableReadGuard::upgrade(self.table.upgradable_read())
    }
}

impl Table {
    fn empty(reason: String, indexes: usize) -> Self {
        Self {
            sync_state: SyncState::Stale(reason),
            version: None,
            objects: BTreeSet::new(),
            indexes: (0..indexes).map(|_| Ok(Index::default())).collect(),
        }
    }

    fn all(&self) -> Vec<Arc<Object>> {
        self.objects.iter().map(|named| named.0.clone()).collect()
    }

    fn coverage(&self) -> Result<&Coverage, String> {
        match &self.sync_state {
            SyncState::Stale(reason) | SyncState::Synced(Coverage::Unavailable(reason)) => {
                Err(reason.clone())
            }
            SyncState::Synced(coverage) => Ok(coverage),
        }
    }

    /// None stands for every namespace.
    fn check_covers(&self, kind: &GroupKind, namespace: Option<&str>) -> Result<(), String> {
        match self.coverage()? {
            Coverage::Namespaces(read)
                if !read.iter().any(|read| Some(read.as_str()) == namespace) =>
            {
                Err(format!(
                    "{kind} objects were read only in {}",
                    read.join(", ")
                ))
            }
            Coverage::Logged(_) => Err(format!("a log shows only some {kind} objects")),
            _ => Ok(()),
        }
    }
}
