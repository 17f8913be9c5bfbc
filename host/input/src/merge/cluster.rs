//! Keeps the newest version of each object that the dumps list.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use podsane_objects::identity::ClusterIdentity;
use podsane_objects::object::{Object, ObjectKey};

use crate::options::Preview;

const PREVIEW_BATCH: usize = 256;

struct Slot {
    object: Arc<Object>,
    /// False once a manifest has taken its place.
    is_present: bool,
}

pub struct ClusterObjects<'a> {
    slots: Vec<Slot>,
    /// Each slot's position, with the hash of its key, so that growing reads no object.
    by_key: HashTable<(u64, usize)>,
    hasher: foldhash::fast::RandomState,
    pub identity: ClusterIdentity,
    preview: Option<Preview<'a>>,
    unpreviewed: Vec<Arc<Object>>,
}

impl<'a> ClusterObjects<'a> {
    pub fn new(preview: Option<Preview<'a>>) -> Self {
        Self {
            slots: Default::default(),
            by_key: Default::default(),
            hasher: Default::default(),
            identity: Default::default(),
            preview,
            unpreviewed: Default::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn apply(&mut self, object: Arc<Object>) {
        self.identity.see(&object);
        let new = Slot {
            object,
            is_present: true,
        };
        let hash = self.hasher.hash_one(&new.object.key);
        if let Some(slot) = self.find(hash, &new.object.key) {
            return self.repeat(slot, new);
        }
        if self.preview.is_some() {
            self.unpreviewed.push(new.object.clone());
            if self.unpreviewed.len() >= PREVIEW_BATCH {
                self.flush_preview();
            }
        }
        self.slots.push(new);
        self.by_key
            .insert_unique(hash, (hash, self.slots.len() - 1), |&(hash, _)| hash);
    }

    pub fn remove(&mut self, key: &ObjectKey) {
        if let Some(slot) = self.find(self.hasher.hash_one(key), key) {
            self.slots[slot].is_present = false;
        }
    }

    pub fn flush_preview(&mut self) {
        if let Some(preview) = self.preview.filter(|_| !self.unpreviewed.is_empty()) {
            preview(&self.unpreviewed);
            self.unpreviewed.clear();
        }
    }

    /// In the order in which they first came.
    pub fn into_objects(self) -> impl Iterator<Item = Arc<Object>> {
        self.slots
            .into_iter()
            .filter(|slot| slot.is_present)
            .map(|slot| slot.object)
    }

    fn find(&self, hash: u64, key: &ObjectKey) -> Option<usize> {
        Some(
            self.by_key
                .find(hash, |&(own, slot)| {
                    own == hash && self.slots[slot].object.key == *key
                })?
                .1,
        )
    }

    fn repeat(&mut self, slot: usize, new: Slot) {
        let old = &mut self.slots[slot];
        let old_object = &old.object;
        let new_object = &new.object;
        let is_newer = match (old_object.resource_version, new_object.resource_version) {
            (Some(before), Some(after)) => after > before,
            _ => new_object.json != old_object.json,
        };
        if is_newer {
            *old = new;
        }
    }
}
