//! Plays a recording from its start, and tells each change and the state at the time that is asked about.

use std::collections::BTreeSet;
use std::io::{self, Result};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsane_objects::history::Change;
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Selection;
use podsane_objects::object::Object;

use super::lifecycle;
use super::order::Order;
use super::spool::Sorted;
use super::store::{Area, Contents, Store, area};
use super::write::{Source, Write};

pub struct Recording {
    pub dated: Arc<Sorted<Write>>,
    pub undated: Arc<Sorted<Write>>,
    /// Audit logs that show no object, and would only cast doubt on the other inputs.
    pub unusable: HashSet<Arc<str>>,
    pub selection: Selection,
    /// The time that is asked about. Without one it is `Timestamp::MAX`.
    pub at: Timestamp,
    /// From `at` until then, the recording would show an object's creation.
    pub unbroken_until: Timestamp,
    /// If a dump is newer than the audit log, its time and what it covers.
    pub last_dump: Option<(Timestamp, BTreeSet<Area>)>,
}

/// It runs on one thread, since handing a write to another costs as much as decoding it.
pub struct Replay {
    recording: Arc<Recording>,
    writes: Order,
    store: Store,
    /// Set once the time that is asked about has passed.
    at_the_time: Option<Contents>,
    has_ended: bool,
}

impl Replay {
    pub fn new(recording: Arc<Recording>) -> Self {
        let writes = Order::new(recording.dated.read(), recording.undated.read());
        Self {
            recording,
            writes,
            store: Store::default(),
            at_the_time: None,
            has_ended: false,
        }
    }

    /// After the time that is asked about, only the first state of each object that was there by then.
    pub fn next(&mut self) -> Result<Option<Change>> {
        while self.store.changes.is_empty() && !self.has_ended {
            self.step()?;
        }
        Ok(self.store.changes.pop_front())
    }

    /// What there was at the time that is asked about. All changes must have been taken.
    pub fn finish(self) -> Result<Contents> {
        let mut contents = self.at_the_time.unwrap_or_else(|| self.store.contents());
        contents.missed = self.store.missed();
        let mut maskers = Maskers::new(self.recording);
        contents
            .objects
            .iter_mut()
            .try_for_each(|object| maskers.apply(object))?;
        Ok(contents)
    }

    /// Applies the next write, and leaves what it did in the store's `changes`.
    fn step(&mut self) -> Result<()> {
        let Recording {
            at,
            unbroken_until,
            ref unusable,
            ref last_dump,
            ..
        } = *self.recording;
        let Some(write) = self.writes.next()? else {
            if let Some((time, dumped)) = last_dump.as_ref().filter(|_| self.at_the_time.is_none())
            {
                self.store.keep_only_dumped(dumped, *time);
            }
            self.has_ended = true;
            return Ok(());
        };
        let (time, path) = (
            write.time,
            write
                .object
                .location
                .as_ref()
                .map(|location| &location.path),
        );
        // An Event's time is its own alone, so earlier writes may follow it.
        let is_later_event = time > at && write.object.key.kind.kind == "Event";
        if is_later_event
            || write.source == Source::Audit && path.is_some_and(|path| unusable.contains(path))
        {
            return Ok(());
        }
        if time > at && self.at_the_time.is_none() {
            self.at_the_time = Some(self.store.contents());
        }
        self.store.apply(write);
        if let Some(contents) = &mut self.at_the_time {
            let was_there = |object: &Object| match lifecycle::created(&object.json.bytes()) {
                // The API server drops the fraction of a second.
                Some(created) => at.duration_since(created) >= SignedDuration::from_secs(1),
                None => time < unbroken_until,
            };
            self.store
                .changes
                .retain(|change| change.is_first && was_there(&change.object));
            contents.doubted.extend(
                self.store
                    .changes
                    .iter()
                    .map(|change| area(&change.object.key)),
            );
            contents.only_later += self.store.changes.len();
        }
        Ok(())
    }
}

/// Drop the fields that only the replay needed.
pub struct Maskers {
    recording: Arc<Recording>,
    by_kind: HashMap<Arc<GroupKind>, Masker>,
}

impl Maskers {
    pub fn new(recording: Arc<Recording>) -> Self {
        Self {
            recording,
            by_kind: HashMap::default(),
        }
    }

    pub fn apply(&mut self, object: &mut Arc<Object>) -> Result<()> {
        let new = |kind: &Arc<GroupKind>| Masker::new(&self.recording.selection.mask_for(kind));
        let masker = self
            .by_kind
            .entry(object.key.kind.clone())
            .or_insert_with_key(new);
        let mut json = Vec::new();
        masker
            .apply(&object.json.bytes(), &mut json)
            .map_err(io::Error::other)?;
        Arc::make_mut(object).json = json.into();
        Ok(())
    }
}
