//! Keeps one object for each kind, namespace and name.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Notice, Object, ObjectKey};
use podsane_objects::store::{Coverage, KindScope, Snapshot};

use super::Preview;
use super::overlay::{self, Definition};

const PREVIEW_CHUNK: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// A cluster had the object.
    Observe,
    /// A watch saw it come or change.
    Update,
    /// A watch saw it go.
    Delete,
    /// A manifest defines it.
    Define,
    /// It has only a `generateName`, so it is like no other.
    Generate,
}

struct Slot {
    /// The cluster's newest version, or else the first manifest.
    object: Arc<Object>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Present,
    /// Remembered, so that an older copy in a later file does not bring it back.
    Deleted,
    OnlyDefined,
}

pub struct Collection<'a> {
    slots: Vec<Slot>,
    by_key: HashTable<usize>,
    hasher: foldhash::fast::RandomState,
    pub definitions: Vec<Definition>,
    kinds: BTreeSet<Arc<GroupKind>>,
    has_two_clusters: bool,
    preview: Option<Preview<'a>>,
    unpreviewed: Vec<Arc<Object>>,
}

impl<'a> Collection<'a> {
    pub fn new(preview: Option<Preview<'a>>) -> Self {
        let (slots, by_key, hasher, definitions, kinds, unpreviewed) = Default::default();
        Self { slots, by_key, hasher, definitions, kinds, has_two_clusters: false, preview, unpreviewed }
    }

    pub fn is_untouched(&self) -> bool {
        self.definitions.is_empty() && self.slots.iter().all(|slot| slot.state == State::OnlyDefined)
    }

    /// The input speaks of this kind, even if it has none of it.
    pub fn note_kind(&mut self, kind: &Arc<GroupKind>) {
        if !self.kinds.contains(kind) {
            self.kinds.insert(kind.clone());
        }
    }

    pub fn add_unique(&mut self, object: Object) {
        self.push(Arc::new(object), State::Present);
    }

    fn push(&mut self, object: Arc<Object>, state: State) -> usize {
        if state != State::OnlyDefined {
            self.note_kind(&object.key.kind);
        }
        if self.preview.is_some() && state != State::Deleted {
            self.unpreviewed.push(object.clone());
            if self.unpreviewed.len() >= PREVIEW_CHUNK {
                self.flush_preview();
            }
        }
        self.slots.push(Slot { object, state });
        self.slots.len() - 1
    }

    fn flush_preview(&mut self) {
        if let Some(preview) = self.preview.filter(|_| !self.unpreviewed.is_empty()) {
            preview(&self.unpreviewed);
            self.unpreviewed.clear();
        }
    }

    pub fn apply(&mut self, object: Object, change: Change, file: &Arc<str>, notes: &mut Vec<Notice>) {
        let object = Arc::new(object);
        let state = match change {
            Change::Observe | Change::Update => State::Present,
            Change::Delete => State::Deleted,
            Change::Define | Change::Generate => State::OnlyDefined,
        };
        let hash = self.hasher.hash_one(&object.key);
        let known = self.by_key.find(hash, |&slot| self.slots[slot].object.key == object.key).copied();
        let slot = match known {
            _ if change == Change::Generate => self.push(object.clone(), state),
            None => {
                let slot = self.push(object.clone(), state);
                self.by_key.insert_unique(hash, slot, |&slot| self.hasher.hash_one(&self.slots[slot].object.key));
                slot
            }
            Some(slot) if state == State::OnlyDefined => slot,
            Some(slot) => return self.repeat(slot, Slot { object, state }, change, notes),
        };
        if state == State::OnlyDefined {
            self.definitions.push(Definition::new(slot, object, file.clone()));
        }
    }

    /// Stores what the kustomization in the folder makes of a manifest.
    pub fn define_built(&mut self, object: Object, file: &Arc<str>, folder: &Arc<str>) {
        self.apply(object, Change::Define, file, &mut Vec::new());
        if let Some(definition) = self.definitions.last_mut() {
            definition.built_in = Some(folder.clone());
        }
    }

    fn repeat(&mut self, slot: usize, new: Slot, change: Change, notes: &mut Vec<Notice>) {
        self.note_kind(&new.object.key.kind);
        let old = &mut self.slots[slot];
        let (old_object, new_object) = (&old.object, &new.object);
        let has_other_uid = old_object.uid.is_some() && new_object.uid.is_some() && old_object.uid != new_object.uid;
        if has_other_uid && lasts_as_long_as_its_cluster(&new_object.key) && !self.has_two_clusters {
            self.has_two_clusters = true;
            let message = format!(
                "the input looks like two clusters, as {} has two uids; --each judges each argument on its own",
                new_object.key
            );
            notes.push(Notice { message, location: new_object.location.clone() });
        }
        let is_newer = match (old_object.resource_version, new_object.resource_version) {
            _ if old.state == State::OnlyDefined => true,
            (Some(before), Some(after)) if before != after => after > before,
            (Some(_), Some(_)) => {
                let [old_file, new_file] = [old_object, new_object].map(|one| one.location.as_ref().map(|at| &at.path));
                change == Change::Delete || (change == Change::Update && old_file == new_file)
            }
            _ => new.state != old.state || new_object.json != old_object.json,
        };
        if is_newer {
            *old = new;
        }
    }

    pub fn into_snapshots(mut self, is_complete: bool, notes: &mut Vec<Notice>) -> Vec<Arc<Snapshot>> {
        self.flush_preview();
        let coverage = if is_complete { Coverage::Complete } else { Coverage::Inferred };
        let snapshot = |overlay: Vec<&Definition>| {
            let mut objects: Vec<_> =
                self.slots.iter().map(|slot| (slot.state == State::Present).then_some(&slot.object)).collect();
            let mut kinds: BTreeSet<_> = self.kinds.iter().collect();
            for definition in overlay {
                objects[definition.slot] = Some(&definition.object);
                kinds.insert(&definition.object.key.kind);
            }
            let scope = kinds.into_iter().map(|kind| KindScope { kind: (**kind).clone(), coverage: coverage.clone() });
            Arc::new(Snapshot {
                objects: objects.into_iter().flatten().cloned().collect(),
                scope: scope.collect(),
                units: Vec::new(),
            })
        };
        overlay::separate(&self.definitions, notes).into_iter().map(snapshot).collect()
    }
}

fn lasts_as_long_as_its_cluster(key: &ObjectKey) -> bool {
    matches!(
        (key.kind.group.as_str(), key.kind.kind.as_str(), &*key.namespace, &*key.name),
        ("", "Service", "default", "kubernetes") | ("", "Namespace", "", "kube-system")
    )
}
