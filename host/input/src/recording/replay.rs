//! Plays a recording from its start: once for the snapshot, and again for each policy that asks for its writes.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Result};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use memchr::memmem::Finder;
use podsane_objects::history::{Change, Changes, History};
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Selection;
use podsane_objects::object::{Object, ObjectKey};

use super::lifecycle;
use super::order::Order;
use super::spool::Sorted;
use super::store::{Area, Contents, Store, area};
use super::write::{Source, Write};
use crate::parallel::made_ahead;

pub struct Recording {
    pub dated: Arc<Sorted>,
    pub undated: Arc<Sorted>,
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

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Recording")
    }
}

impl Recording {
    /// What there was at the time that is asked about, and how many more objects were there that only a later write shows.
    pub fn contents(self: &Arc<Self>) -> Result<(Contents, usize)> {
        let (mut replay, mut later) = (Replay::new(self.clone()), (BTreeSet::new(), 0));
        while replay.step()? {
            for change in replay.store.changes.drain(..).filter(|_| replay.at_the_time.is_some()) {
                later.0.insert(area(&change.object.key));
                later.1 += 1;
            }
        }
        let mut contents = replay.at_the_time.take().unwrap_or_else(|| replay.store.contents());
        contents.doubted.extend(later.0);
        contents.objects.iter_mut().try_for_each(|object| replay.mask(object))?;
        Ok((contents, later.1))
    }
}

impl History for Recording {
    fn changes(self: Arc<Self>, texts: &[String]) -> Changes {
        let finders: Vec<_> = texts.iter().map(|text| Finder::new(text).into_owned()).collect();
        let (mut replay, mut followed) = (Replay::new(self), HashSet::<ObjectKey>::default());
        let mut step = move || -> Result<Option<Vec<Change>>> {
            if !replay.step()? {
                return Ok(None);
            }
            let mut wanted: Vec<_> = (replay.store.changes.drain(..))
                .filter(|Change { object, is_removal, .. }| {
                    let json = object.json.bytes();
                    let mentions = finders.iter().any(|finder| finder.find(&json).is_some());
                    let was_followed = followed.remove(&object.key);
                    followed.extend((mentions && !is_removal).then(|| object.key.clone()));
                    mentions || was_followed
                })
                .collect();
            wanted.iter_mut().try_for_each(|change| replay.mask(&mut change.object))?;
            Ok(Some(wanted))
        };
        Box::new(std::iter::from_fn(move || step().transpose()).flat_map(|wanted| match wanted {
            Ok(changes) => changes.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }))
    }
}

struct Replay {
    recording: Arc<Recording>,
    writes: Box<dyn Iterator<Item = Result<Write>> + Send>,
    store: Store,
    /// Set once the time that is asked about has passed.
    at_the_time: Option<Contents>,
    has_ended: bool,
    maskers: HashMap<Arc<GroupKind>, Masker>,
}

impl Replay {
    fn new(recording: Arc<Recording>) -> Self {
        let mut order = Order::new(recording.dated.read(), recording.undated.read());
        let writes = made_ahead(std::iter::from_fn(move || order.next().transpose()));
        let (store, maskers) = Default::default();
        Self { recording, writes, store, at_the_time: None, has_ended: false, maskers }
    }

    /// Applies the next write, and leaves what it did in the store's `changes`. False when there is none left.
    fn step(&mut self) -> Result<bool> {
        let Recording { at, unbroken_until, ref unusable, ref last_dump, .. } = *self.recording;
        let Some(write) = self.writes.next().transpose()? else {
            if let Some((time, dumped)) = last_dump.as_ref().filter(|_| !self.has_ended && self.at_the_time.is_none()) {
                self.store.keep_only_dumped(dumped, *time);
            }
            return Ok(!std::mem::replace(&mut self.has_ended, true));
        };
        let (time, path) = (write.time, write.object.location.as_ref().map(|location| &location.path));
        // An Event's time is its own alone, so earlier writes may follow it.
        let is_later_event = time > at && write.object.key.kind.kind == "Event";
        if is_later_event || write.source == Source::Audit && path.is_some_and(|path| unusable.contains(path)) {
            return Ok(true);
        }
        if time > at && self.at_the_time.is_none() {
            self.at_the_time = Some(self.store.contents());
        }
        self.store.apply(write);
        if self.at_the_time.is_some() {
            let was_there = |object: &Object| match lifecycle::created(&object.json.bytes()) {
                // The API server drops the fraction of a second.
                Some(created) => at.duration_since(created) >= SignedDuration::from_secs(1),
                None => time < unbroken_until,
            };
            self.store.changes.retain(|change| change.is_first && was_there(&change.object));
        }
        Ok(true)
    }

    /// Drops the fields that only the replay needed.
    fn mask(&mut self, object: &mut Arc<Object>) -> Result<()> {
        let selection = &self.recording.selection;
        let masker = self
            .maskers
            .entry(object.key.kind.clone())
            .or_insert_with_key(|kind| Masker::new(&selection.mask_for(kind)));
        let mut json = Vec::new();
        masker.apply(&object.json.bytes(), &mut json).map_err(io::Error::other)?;
        Arc::make_mut(object).json = json.into();
        Ok(())
    }
}
