//! Plays a recording from its start. It gives each change, and then the state at the asked time.

use std::collections::BTreeSet;
use std::io::{self, Result};
use std::sync::Arc;

use foldhash::HashMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsane_objects::history::RecordedChange;
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Selection;
use podsane_objects::object::Object;

use super::order::Order;
use super::spool::Sorted;
use super::store::{Area, Contents, Store, area};
use super::unlogged::{Unlogged, UnloggedObjects};
use crate::lifecycle;
use crate::write::WriteSource;

pub struct Recording {
    pub dated: Arc<Sorted>,
    pub undated: Arc<Sorted>,
    /// The audit logs show no object at all, and would only cast doubt on the other inputs.
    pub skips_audit_logs: bool,
    pub unlogged: Unlogged,
    pub selection: Selection,
    /// The time that is asked about. Without one it is `Timestamp::MAX`.
    pub at: Timestamp,
    /// From `at` until this time, the recording would show an object's creation.
    pub unbroken_until: Timestamp,
    /// If a dump is newer than the audit log, this is its time and what it covers.
    pub last_dump: Option<(Timestamp, BTreeSet<Area>)>,
}

/// It runs on one thread, since handing a write to another costs as much as decoding it.
pub struct Player {
    recording: Arc<Recording>,
    writes: Order,
    store: Store,
    unlogged: UnloggedObjects,
    /// This is set once the time that is asked about has passed.
    at_the_time: Option<Contents>,
    has_ended: bool,
}

impl Player {
    pub fn new(recording: Arc<Recording>) -> Self {
        let writes = Order::new(recording.dated.read(), recording.undated.read());
        Self {
            recording,
            writes,
            store: Store::default(),
            unlogged: UnloggedObjects::default(),
            at_the_time: None,
            has_ended: false,
        }
    }

    /// After the time that is asked about, it gives only the first state of each object that was
    /// there by then.
    pub fn next(&mut self) -> Result<Option<RecordedChange>> {
        while self.store.changes.is_empty() && !self.has_ended {
            self.step()?;
        }
        Ok(self.store.changes.pop_front())
    }

    /// Plays to the end, and returns what there was at the time that is asked about.
    pub fn finish(mut self) -> Result<Contents> {
        while self.next()?.is_some() {}
        let mut contents = match self.at_the_time.take() {
            Some(contents) => contents,
            None => self.contents(),
        };
        contents.missed = self.store.missed();
        let mut maskers = Maskers::new(self.recording);
        for object in &mut contents.objects {
            maskers.apply(object)?;
        }
        Ok(contents)
    }

    fn contents(&self) -> Contents {
        Contents {
            unlogged: self.unlogged.outdated_areas.clone(),
            ..self.store.contents()
        }
    }

    /// Applies the next write, and leaves what it did in the store's `changes`.
    fn step(&mut self) -> Result<()> {
        let Some(write) = self.writes.next()? else {
            if let Some((time, dumped)) = &self.recording.last_dump
                && self.at_the_time.is_none()
            {
                self.store.keep_only_dumped(dumped, *time);
            }
            self.has_ended = true;
            return Ok(());
        };
        let time = write.time;
        let is_later = time > self.recording.at;
        // An Event's time is its own alone, so earlier writes may follow it.
        let is_later_event = is_later && write.object.key.kind.kind == "Event";
        let is_skipped = write.source == WriteSource::Audit && self.recording.skips_audit_logs;
        if is_later_event || is_skipped {
            return Ok(());
        }
        if is_later && self.at_the_time.is_none() {
            self.at_the_time = Some(self.contents());
        }
        for key in self.unlogged.outdated_by(&write, &self.recording.unlogged) {
            self.store.outdate(&key, time);
        }
        self.store.apply(write);
        self.drop_later_changes(time);
        Ok(())
    }

    /// Past the asked time, a change only matters if it shows that its object was there by then.
    fn drop_later_changes(&mut self, time: Timestamp) {
        let Some(contents) = &mut self.at_the_time else {
            return;
        };
        let recording = &self.recording;
        let was_there = |object: &Object| match lifecycle::created(&object.json.bytes()) {
            // The API server drops the fraction of a second.
            Some(created) => recording.at.duration_since(created) >= SignedDuration::from_secs(1),
            None => time < recording.unbroken_until,
        };
        let changes = &mut self.store.changes;
        changes.retain(|change| change.is_first && !change.is_unseen && was_there(&change.object));
        let areas = changes.iter().map(|change| area(&change.object.key));
        contents.incomplete.extend(areas);
        contents.only_later += changes.len();
    }
}

/// These drop the fields that only the replay needed.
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
