//! The objects of a cluster, as one write after another leaves them.

use std::cmp::Ordering;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsane_objects::history::RecordedChange;
use podsane_objects::json::members::member;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Object, ObjectKey};
use serde_json::json;

use super::missed::{AddressWrite, MissedWrites};
use super::references::referred_to;
use super::slot::{Presence, Slot, compare_versions, is_same_uid};
use crate::lifecycle;
use crate::write::{Action, Write, WriteSource};

/// How long a removed object is remembered, so that an older write which was logged late does not
/// bring it back. An API server ends a request after a minute, and the rest is for clocks that
/// disagree.
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(5);
const FEWEST_REMOVALS_TO_PRUNE: usize = 1024;

/// A kind and a namespace.
pub type Area = (Arc<GroupKind>, Box<str>);

pub fn area(key: &ObjectKey) -> Area {
    (key.kind.clone(), key.namespace.clone())
}

/// What a store holds at one time.
#[derive(Default)]
pub struct Contents {
    pub objects: Vec<Arc<Object>>,
    /// The objects that were seen to go, and that some other object still names.
    pub removed: Vec<ObjectKey>,
    /// Where objects may be missing, because a write did not show them.
    pub incomplete: BTreeSet<Area>,
    /// Where objects are left out, because the audit policy seems to drop their writes.
    pub unlogged: BTreeSet<Area>,
    /// How many objects are left out, because their last write did not show them.
    pub outdated: usize,
    /// How many more were there, of which only a later write shows a state. The replay counts them.
    pub only_later: usize,
    /// How many listings had lost some of their lines.
    pub short_listings: usize,
    /// These are counted to the recording's end, since a write may be found missing only when its
    /// pod is deleted.
    pub missed: MissedWrites,
}

#[derive(Default)]
pub struct Store {
    slots: HashMap<ObjectKey, Slot>,
    incomplete: BTreeSet<Area>,
    short_listings: usize,
    removals_since_pruning: usize,
    missed: MissedWrites,
    /// What the writes did, for the caller to take.
    pub changes: VecDeque<RecordedChange>,
}

impl Store {
    pub fn apply(&mut self, write: Write) {
        let Write {
            object,
            action,
            source,
            time,
            author,
        } = write;
        let earlier_changes = self.changes.len();
        let is_service = source == WriteSource::Audit && object.key.kind.is("", "Service");
        let deleted_service = (is_service && action.may_remove()).then(|| object.key.clone());
        match action {
            Action::Put | Action::PutStatus | Action::Remove => {
                self.put(object, action, source, time);
            }
            Action::PutMetadata { is_gone } => self.put_metadata(object, is_gone, source, time),
            Action::SetSpec => self.set_spec(object, time),
            Action::Delete { grace_seconds } => self.delete(object, grace_seconds, time),
            Action::Unseen { is_delete: true } => self.delete_unseen(object, time),
            Action::Unseen { is_delete: false } => self.put_unseen(&object.key, time),
            Action::Listed { since, count } => {
                self.end_listing(&object.key.kind, since, count, time)
            }
        }
        if let Some(service) = deleted_service {
            self.delete_endpoints_of(service, time);
        }
        for change in self.changes.range_mut(earlier_changes..) {
            change.author = author.clone();
        }
        if self.removals_since_pruning > FEWEST_REMOVALS_TO_PRUNE.max(self.slots.len() / 2) {
            self.prune(time);
        }
    }

    /// From this time on, the object's state is unknown.
    pub fn outdate(&mut self, key: &ObjectKey, time: Timestamp) {
        if let Some(slot) = self.slots.get_mut(key)
            && slot.presence == Presence::Present
        {
            self.changes.push_back(slot.outdate(time));
        }
    }

    /// Applies a dump that is newer than the log. What it does not list went after the log's end.
    pub fn keep_only_dumped(&mut self, dumped: &BTreeSet<Area>, time: Timestamp) {
        self.incomplete.retain(|area| !dumped.contains(area));
        self.lose(time, |key, slot| {
            !slot.is_in_dump && dumped.contains(&area(key))
        });
    }

    pub fn contents(&self) -> Contents {
        let unexplained = self.listed_without_address();
        let named = self.still_named();
        let mut contents = Contents {
            incomplete: self.incomplete.clone(),
            short_listings: self.short_listings,
            ..Contents::default()
        };
        for (key, slot) in &self.slots {
            let uid = slot.object.uid.as_deref();
            let is_unexplained = uid.is_some_and(|uid| unexplained.contains(uid));
            if is_unexplained || slot.presence == Presence::Outdated {
                contents.outdated += 1;
                contents.incomplete.insert(area(key));
            } else if slot.presence == Presence::Present {
                contents.objects.push(slot.object.clone());
            } else if slot.presence == Presence::Removed && named.contains(&key.name) {
                contents.removed.push(key.clone());
            }
        }
        contents.objects.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        contents.removed.sort_unstable();
        contents
    }

    pub fn missed(&self) -> MissedWrites {
        self.missed.with_listed(self.listed_without_address().len())
    }

    /// The stored object that a write means, if its state is known.
    fn current(&self, written: &Object) -> Option<&Object> {
        let slot = self.slots.get(&written.key)?;
        let is_other = is_same_uid(&slot.object, written) == Some(false);
        (slot.presence == Presence::Present && !is_other).then_some(&slot.object)
    }

    fn put(&mut self, mut object: Object, action: Action, source: WriteSource, time: Timestamp) {
        let is_removal = action == Action::Remove;
        let is_audited = source == WriteSource::Audit;
        let is_uid_removed = is_removal && is_audited && object.resource_version.is_none();
        let mut is_first = true;
        let mut is_in_dump = source == WriteSource::Dump;
        let mut old = self.slots.get_mut(&object.key);
        if let Some(slot) = &mut old {
            slot.touched = time;
            slot.is_in_dump |= is_in_dump;
            let is_same = is_same_uid(&slot.object, &object);
            let is_late = !slot.is_superseded_by(&object, is_removal, source);
            if is_audited && is_same == Some(true) {
                let is_status = action == Action::PutStatus;
                let before = slot.address_write;
                slot.address_write = self.missed.see(before, &object, is_status, is_late);
            }
            if is_late {
                return;
            }
            let was_removed = slot.presence == Presence::Removed;
            is_first = slot.object.json.is_empty() || !is_same.unwrap_or(!was_removed);
            is_in_dump = slot.is_in_dump;
            if is_removal {
                object.resource_version = object.resource_version.max(slot.object.resource_version);
            }
            if object.json.is_empty() && !is_first {
                object.json = slot.object.json.clone();
            }
        }
        let object = Arc::new(object);
        self.changes.push_back(if object.json.is_empty() {
            removal_of_unknown(&object, time)
        } else {
            RecordedChange {
                is_approximate: !source.is_dated(),
                is_first,
                is_removal,
                ..RecordedChange::new(object.clone(), time.as_second())
            }
        });
        self.removals_since_pruning += usize::from(is_removal);
        let address_write = match &old {
            Some(old) if is_audited && !is_first => old.address_write,
            _ if is_audited && action == Action::Put => AddressWrite::at_first(&object),
            _ => AddressWrite::Explained,
        };
        let slot = Slot {
            object,
            presence: Presence::after(is_removal),
            touched: time,
            is_uid_removed,
            is_in_dump,
            address_write,
        };
        match old {
            Some(old) => *old = slot,
            None => drop(self.slots.insert(slot.object.key.clone(), slot)),
        }
    }

    fn put_metadata(
        &mut self,
        mut object: Object,
        is_gone: bool,
        source: WriteSource,
        time: Timestamp,
    ) {
        let written = object.json.bytes().into_owned();
        let metadata = member(&written, "metadata").unwrap_or(b"{}");
        let whole = self
            .current(&object)
            .map(|old| lifecycle::with_member(&old.json.bytes(), "metadata", metadata));
        object.json = whole.unwrap_or_default().into();
        if is_gone {
            self.put(object, Action::Remove, source, time);
        } else if !object.json.is_empty() {
            self.put(object, Action::Put, source, time);
        }
    }

    fn set_spec(&mut self, object: Object, time: Timestamp) {
        let is_newer = |old: &&Object| compare_versions(&object, old).is_none_or(Ordering::is_gt);
        if let Some(old) = self.current(&object).filter(is_newer) {
            let json = lifecycle::with_fields(&old.json.bytes(), "spec", &object.json.bytes());
            self.edit(object, Some(json), time);
        }
    }

    fn delete(&mut self, object: Object, grace_seconds: Option<i64>, time: Timestamp) {
        if let Some(old) = self.current(&object) {
            let json = lifecycle::deleted(&old.key.kind, &old.json.bytes(), grace_seconds, time);
            self.edit(object, json, time);
        } else if self.presence(&object.key) == Some(Presence::Outdated) {
            self.lose_one(&object.key, time);
        }
    }

    fn presence(&self, key: &ObjectKey) -> Option<Presence> {
        self.slots.get(key).map(|slot| slot.presence)
    }

    /// The API server deletes a Service's Endpoints with the Service, and logs no event for that.
    fn delete_endpoints_of(&mut self, service: ObjectKey, time: Timestamp) {
        let service_presence = self.presence(&service);
        let key = ObjectKey {
            kind: Arc::new(GroupKind::new("", "Endpoints")),
            ..service
        };
        match (service_presence, self.slots.get(&key)) {
            (Some(Presence::Removed), Some(endpoints)) => {
                self.delete(Object::clone(&endpoints.object), None, time);
                // The controller's last update may be logged after this.
                self.slots
                    .entry(key)
                    .and_modify(|slot| slot.is_uid_removed = slot.presence == Presence::Removed);
            }
            (None | Some(Presence::Lost), _) => self.lose_one(&key, time),
            _ => {}
        }
    }

    /// Stores the outcome of a write that was worked out here. Without JSON, the object is gone.
    fn edit(&mut self, write: Object, json: Option<Vec<u8>>, time: Timestamp) {
        let Some(slot) = self.slots.get_mut(&write.key) else {
            return;
        };
        let is_removal = json.is_none();
        let object = Arc::make_mut(&mut slot.object);
        if let Some(json) = json {
            object.json = json.into();
        }
        object.resource_version = object.resource_version.max(write.resource_version);
        slot.presence = Presence::after(is_removal);
        slot.touched = time;
        self.removals_since_pruning += usize::from(is_removal);
        self.changes.push_back(RecordedChange {
            is_removal,
            ..RecordedChange::new(slot.object.clone(), time.as_second())
        });
    }

    /// Applies a creation or an update whose object the log does not show.
    fn put_unseen(&mut self, key: &ObjectKey, time: Timestamp) {
        match self.slots.get_mut(key) {
            Some(slot) if slot.is_there() => return self.outdate(key, time),
            Some(slot) => slot.presence = Presence::Lost,
            None => {}
        }
        self.incomplete.insert(area(key));
    }

    /// Applies a deletion whose outcome the log does not show.
    fn delete_unseen(&mut self, object: Object, time: Timestamp) {
        let key = &object.key;
        if self.slots.contains_key(key) {
            self.lose_one(key, time);
        } else if key.name.is_empty() {
            // Any object of the kind in the namespace may have been deleted.
            let is_beside =
                |other: &&ObjectKey| other.kind == key.kind && other.namespace == key.namespace;
            let beside: BTreeSet<_> = self.slots.keys().filter(is_beside).cloned().collect();
            beside.iter().for_each(|key| self.outdate(key, time));
        } else {
            self.changes.push_back(removal_of_unknown(&object, time));
        }
    }

    /// If the address log has listed all holders, those that it did not list are gone.
    fn end_listing(&mut self, kind: &GroupKind, since: Timestamp, count: u64, time: Timestamp) {
        let of_kind = self.slots.iter().filter(|(key, _)| *key.kind == *kind);
        let listed = of_kind.filter(|(_, slot)| slot.touched >= since).count();
        if listed as u64 >= count {
            self.lose(time, |key, slot| *key.kind == *kind && slot.touched < since);
        } else {
            self.short_listings += 1;
        }
    }

    /// The object was deleted, and may or may not be gone yet.
    fn lose_one(&mut self, key: &ObjectKey, time: Timestamp) {
        if let Some(slot) = self.slots.get_mut(key).filter(|slot| slot.is_there()) {
            self.changes.push_back(slot.lose(time));
            self.removals_since_pruning += 1;
            self.incomplete.insert(area(key));
        }
    }

    /// Forgets the objects that went at an unknown time before this one.
    fn lose(&mut self, time: Timestamp, is_lost: impl Fn(&ObjectKey, &Slot) -> bool) {
        let mut lost: Vec<_> = self
            .slots
            .extract_if(|key, slot| slot.is_there() && is_lost(key, slot))
            .collect();
        lost.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.changes
            .extend(lost.into_iter().map(|(_, mut slot)| slot.lose(time)));
    }

    /// Keeps memory to the size of the cluster, however many objects have come and gone.
    fn prune(&mut self, now: Timestamp) {
        let named = self.still_named();
        let is_recent = |slot: &Slot| now.duration_since(slot.touched) < LONGEST_DELAY;
        self.slots
            .retain(|key, slot| slot.is_there() || is_recent(slot) || named.contains(&key.name));
        self.removals_since_pruning = 0;
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        let there = self.slots.values().filter(|slot| slot.is_there());
        there.map(|slot| &*slot.object)
    }

    /// The names of removed objects that another object refers to, as a stale endpoint does.
    fn still_named(&self) -> HashSet<Box<str>> {
        let removed = self
            .slots
            .iter()
            .filter(|(_, slot)| slot.presence == Presence::Removed);
        let named = referred_to(removed.map(|(key, _)| &*key.name), self.objects());
        named.into_iter().map(Into::into).collect()
    }

    /// The uids of the pods that have got an address by a write that the log lacks.
    fn listed_without_address(&self) -> HashSet<&str> {
        let new_pods = self.slots.values().filter(|slot| {
            slot.presence == Presence::Present && slot.address_write == AddressWrite::Awaited
        });
        let uids = new_pods.filter_map(|slot| slot.object.uid.as_deref());
        let endpoints = self
            .objects()
            .filter(|object| lifecycle::lists_pods(&object.key.kind));
        referred_to(uids, endpoints)
    }
}

/// The log shows no state of this object, but a policy may still ask who deleted it, and when.
fn removal_of_unknown(object: &Object, time: Timestamp) -> RecordedChange {
    let key = &object.key;
    let metadata = json!({"namespace": key.namespace, "name": key.name});
    let json = json!({"kind": key.kind.kind, "metadata": metadata});
    let named = Object {
        json: json.to_string().into(),
        ..object.clone()
    };
    RecordedChange {
        is_first: true,
        is_removal: true,
        is_unseen: true,
        ..RecordedChange::new(Arc::new(named), time.as_second())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_the_objects_that_came_and_went_only_those_still_named_are_kept() {
        let kind = Arc::new(GroupKind::new("", "Pod"));
        let write = |name: String, json: &'static str, action, second| Write {
            object: Object {
                key: ObjectKey {
                    kind: kind.clone(),
                    namespace: "shop".into(),
                    name: name.into(),
                },
                uid: None,
                resource_version: None,
                json: json.into(),
                location: None,
                field_lines: Box::default(),
                unit: None,
            },
            action,
            source: WriteSource::Audit,
            time: Timestamp::from_second(second).unwrap(),
            author: None,
        };
        let mut store = Store::default();
        store.apply(write("web".into(), r#"{"target":"web-7"}"#, Action::Put, 0));
        for second in 0..10_000 {
            store.apply(write(format!("web-{second}"), "", Action::Remove, second));
            assert!(store.slots.len() < 1500);
        }
        assert_eq!(
            store
                .contents()
                .removed
                .iter()
                .map(|key| &*key.name)
                .collect::<Vec<_>>(),
            ["web-7"]
        );
    }
}
