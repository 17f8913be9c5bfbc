//! The objects of a cluster, as one write after another leaves them.

use std::cmp::Ordering;
use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use memchr::memmem::Finder;
use podsane_objects::history::Change;
use podsane_objects::json::members::member;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Object, ObjectKey};

use super::lifecycle;
use super::missed::{self, Address, MissedWrites};
use super::slot::{Slot, State, compare_versions, is_same_uid};
use super::write::{Action, Source, Write};

/// How long a removed object is remembered, so that an older write which was logged late does not bring it back. An API
/// server ends a request after a minute, and the rest is for clocks that disagree.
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
    /// Those that were seen to go, and that some object still names.
    pub removed: Vec<ObjectKey>,
    /// Where objects may be missing, because a write did not show them.
    pub doubted: BTreeSet<Area>,
    /// How many objects are left out, because their last write did not show them.
    pub outdated: usize,
    /// How many more were there, of which only a later write shows a state. The replay counts them.
    pub only_later: usize,
    /// How many listings had lost some of their lines.
    pub short_listings: usize,
    /// Counted to the recording's end, since a write may be found missing only when its pod is deleted.
    pub missed: MissedWrites,
}

#[derive(Default)]
pub struct Store {
    slots: HashMap<ObjectKey, Slot>,
    doubted: BTreeSet<Area>,
    short_listings: usize,
    removals_since_pruning: usize,
    missed: MissedWrites,
    /// What the writes did, for the caller to take.
    pub changes: VecDeque<Change>,
}

impl Store {
    pub fn apply(
        &mut self,
        Write {
            mut object,
            action,
            source,
            time,
        }: Write,
    ) {
        let is_service = source == Source::Audit && object.key.kind.is("", "Service");
        let deleted_service = (is_service && action.may_remove()).then(|| object.key.clone());
        match action {
            Action::Put | Action::PutStatus | Action::Remove => {
                self.put(object, action, source, time)
            }
            Action::PutMetadata { is_gone } => {
                let metadata = member(&object.json.bytes(), "metadata")
                    .unwrap_or(b"{}")
                    .to_vec();
                let json = self
                    .current(&object)
                    .map(|old| lifecycle::with_member(&old.json.bytes(), "metadata", &metadata));
                object.json = json.unwrap_or_default().into();
                if is_gone || !object.json.is_empty() {
                    self.put(
                        object,
                        if is_gone { Action::Remove } else { Action::Put },
                        source,
                        time,
                    );
                }
            }
            Action::SetSpec => {
                let is_newer =
                    |old: &&Object| compare_versions(&object, old).is_none_or(Ordering::is_gt);
                if let Some(old) = self.current(&object).filter(is_newer) {
                    let json =
                        lifecycle::with_fields(&old.json.bytes(), "spec", &object.json.bytes());
                    self.edit(object, Some(json), time);
                }
            }
            Action::Delete { grace_seconds } => self.delete(object, grace_seconds, time),
            Action::Unseen { is_delete } => self.put_unseen(&object.key, is_delete, time),
            Action::Listed { since, count } => {
                let listed = self
                    .slots
                    .iter()
                    .filter(|(key, slot)| key.kind == object.key.kind && slot.touched >= since);
                if listed.count() as u64 >= count {
                    self.lose(time, |key, slot| {
                        key.kind == object.key.kind && slot.touched < since
                    });
                } else {
                    self.short_listings += 1;
                }
            }
        }
        if let Some(service) = deleted_service {
            self.delete_endpoints_of(service, time);
        }
        if self.removals_since_pruning > FEWEST_REMOVALS_TO_PRUNE.max(self.slots.len() / 2) {
            self.prune(time);
        }
    }

    /// For a dump that is newer than the log. What it does not list went at some time after the log's end.
    pub fn keep_only_dumped(&mut self, dumped: &BTreeSet<Area>, time: Timestamp) {
        self.doubted.retain(|area| !dumped.contains(area));
        self.lose(time, |key, slot| {
            !slot.is_in_dump && dumped.contains(&area(key))
        });
    }

    pub fn contents(&self) -> Contents {
        let unexplained = &self.published_without_address();
        let is_unexplained = |slot: &Slot| {
            slot.object
                .uid
                .as_deref()
                .is_some_and(|uid| unexplained.contains(uid))
        };
        let state_of = |slot: &Slot| {
            if is_unexplained(slot) {
                State::Outdated
            } else {
                slot.state
            }
        };
        let in_state = |state| {
            self.slots
                .values()
                .filter(move |slot| state_of(slot) == state)
                .map(|slot| &slot.object)
        };
        let (named, mut doubted) = (self.still_named(), self.doubted.clone());
        doubted.extend(in_state(State::Outdated).map(|object| area(&object.key)));
        let mut objects: Vec<_> = in_state(State::Present).cloned().collect();
        let removed = in_state(State::Removed).filter(|object| named.contains(&object.key.name));
        let mut removed: Vec<_> = removed.map(|object| object.key.clone()).collect();
        objects.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        removed.sort_unstable();
        let outdated = in_state(State::Outdated).count();
        Contents {
            objects,
            removed,
            doubted,
            outdated,
            short_listings: self.short_listings,
            ..Contents::default()
        }
    }

    pub fn missed(&self) -> MissedWrites {
        self.missed
            .with_published(self.published_without_address().len())
    }

    /// The stored object that a write means, if its state is known.
    fn current(&self, written: &Object) -> Option<&Object> {
        let slot = self.slots.get(&written.key)?;
        (slot.state == State::Present && is_same_uid(&slot.object, written) != Some(false))
            .then_some(&slot.object)
    }

    fn put(&mut self, mut object: Object, action: Action, source: Source, time: Timestamp) {
        let (is_removal, is_status) = (action == Action::Remove, action == Action::PutStatus);
        let is_uid_dead =
            is_removal && source == Source::Audit && object.resource_version.is_none();
        let (mut is_first, mut is_in_dump, mut old) = (true, source == Source::Dump, None);
        if let Some(slot) = self.slots.get_mut(&object.key) {
            let is_same = is_same_uid(&slot.object, &object);
            (slot.touched, slot.is_in_dump) = (time, slot.is_in_dump || is_in_dump);
            let is_late = !slot.is_superseded_by(&object, is_removal, source);
            if source == Source::Audit && is_same == Some(true) {
                slot.address = self.missed.see(slot.address, &object, is_status, is_late);
            }
            if is_late {
                return;
            }
            let was_removed = slot.state == State::Removed;
            is_first = slot.object.json.is_empty() || !is_same.unwrap_or(!was_removed);
            is_in_dump = slot.is_in_dump;
            if is_removal {
                object.resource_version = object.resource_version.max(slot.object.resource_version);
            }
            if object.json.is_empty() && !is_first {
                object.json = slot.object.json.clone();
            }
            old = Some(slot);
        }
        let (object, state) = (
            Arc::new(object),
            if is_removal {
                State::Removed
            } else {
                State::Present
            },
        );
        if !object.json.is_empty() {
            let (time, is_approximate) = (time.as_second(), !source.is_dated());
            self.changes.push_back(Change {
                object: object.clone(),
                time,
                is_approximate,
                is_first,
                is_removal,
            });
        }
        self.removals_since_pruning += usize::from(is_removal);
        let address = match &old {
            Some(old) if source == Source::Audit && !is_first => old.address,
            _ if source == Source::Audit && action == Action::Put => Address::at_first(&object),
            _ => Address::Settled,
        };
        let slot = Slot {
            object,
            state,
            touched: time,
            is_uid_dead,
            is_in_dump,
            address,
        };
        match old {
            Some(old) => *old = slot,
            None => drop(self.slots.insert(slot.object.key.clone(), slot)),
        }
    }

    fn delete(&mut self, object: Object, grace_seconds: Option<i64>, time: Timestamp) {
        if let Some(old) = self.current(&object) {
            let json = lifecycle::deleted(&old.key.kind, &old.json.bytes(), grace_seconds, time);
            self.edit(object, json, time);
        } else if self
            .slots
            .get(&object.key)
            .is_some_and(|slot| slot.state == State::Outdated)
        {
            self.put_unseen(&object.key, true, time);
        }
    }

    /// The API server deletes them once their Service is gone, and logs no event for that.
    fn delete_endpoints_of(&mut self, service: ObjectKey, time: Timestamp) {
        let state = self.slots.get(&service).map(|slot| slot.state);
        let key = ObjectKey {
            kind: Arc::new(GroupKind::new("", "Endpoints")),
            ..service
        };
        match (state, self.slots.get(&key)) {
            (Some(State::Removed), Some(endpoints)) => {
                self.delete(Object::clone(&endpoints.object), None, time);
                // The controller's last update may be logged after this.
                self.slots
                    .entry(key)
                    .and_modify(|slot| slot.is_uid_dead = slot.state == State::Removed);
            }
            (None | Some(State::Lost), _) => self.put_unseen(&key, true, time),
            _ => {}
        }
    }

    /// For a write whose outcome was worked out here. Without JSON, it removed the object.
    fn edit(&mut self, write: Object, json: Option<Vec<u8>>, time: Timestamp) {
        let Some(slot) = self.slots.get_mut(&write.key) else {
            return;
        };
        let is_removal = json.is_none();
        let object = Arc::make_mut(&mut slot.object);
        object.json = json.map_or_else(|| object.json.clone(), Into::into);
        object.resource_version = object.resource_version.max(write.resource_version);
        (slot.state, slot.touched) = (
            if is_removal {
                State::Removed
            } else {
                State::Present
            },
            time,
        );
        self.removals_since_pruning += usize::from(is_removal);
        let (object, time) = (slot.object.clone(), time.as_second());
        self.changes.push_back(Change {
            object,
            time,
            is_approximate: false,
            is_first: false,
            is_removal,
        });
    }

    fn put_unseen(&mut self, key: &ObjectKey, is_delete: bool, time: Timestamp) {
        match self.slots.get_mut(key) {
            Some(slot) if slot.is_there() && !is_delete => return slot.outdate(),
            Some(slot) if slot.is_there() => {
                self.changes.push_back(slot.lose(time));
                self.removals_since_pruning += 1;
            }
            Some(slot) if !is_delete => slot.state = State::Lost,
            None if is_delete && key.name.is_empty() => {
                let is_beside =
                    |other: &ObjectKey| other.kind == key.kind && other.namespace == key.namespace;
                let beside = self
                    .slots
                    .iter_mut()
                    .filter(|(other, slot)| is_beside(other) && slot.is_there());
                return beside.for_each(|(_, slot)| slot.outdate());
            }
            None if !is_delete => {}
            _ => return,
        }
        self.doubted.insert(area(key));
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

    /// The names of removed objects that some other object holds in a field, as a stale endpoint does.
    fn still_named(&self) -> HashSet<Box<str>> {
        let removed = self
            .slots
            .iter()
            .filter(|(_, slot)| slot.state == State::Removed);
        self.named_by(|_| true, removed.map(|(key, _)| &*key.name))
            .into_iter()
            .map(Into::into)
            .collect()
    }

    /// The uids of the pods that have got an address by a write that the log lacks.
    fn published_without_address(&self) -> HashSet<&str> {
        let new = self
            .slots
            .values()
            .filter(|slot| slot.state == State::Present && slot.address == Address::Awaited);
        self.named_by(
            missed::publishes,
            new.filter_map(|slot| slot.object.uid.as_deref()),
        )
    }

    /// Those of the texts that one of the chosen objects holds in a field.
    fn named_by<'t>(
        &self,
        is_chosen: fn(&Object) -> bool,
        texts: impl Iterator<Item = &'t str>,
    ) -> HashSet<&'t str> {
        // Keys are most of the strings, and hold no name.
        static VALUE: LazyLock<Finder> = LazyLock::new(|| Finder::new(":\""));
        let texts: HashMap<_, _> = texts.map(|text| (text.as_bytes(), text)).collect();
        let chosen = self
            .slots
            .values()
            .filter(|slot| !texts.is_empty() && slot.is_there() && is_chosen(&slot.object));
        let mut named = HashSet::default();
        for json in chosen.map(|slot| slot.object.json.bytes()) {
            let starts = VALUE
                .find_iter(&json)
                .map(|at| &json[at + VALUE.needle().len()..]);
            let values = starts.filter_map(|rest| Some(&rest[..memchr::memchr(b'"', rest)?]));
            named.extend(values.filter_map(|value| texts.get(value)));
        }
        named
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
            source: Source::Audit,
            time: Timestamp::from_second(second).unwrap(),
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
