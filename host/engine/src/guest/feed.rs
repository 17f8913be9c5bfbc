//! Hands a snapshot to a guest in batches, if need be while the snapshot is still being read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;
use podsane_objects::history::Change;
use podsane_objects::object::Object;
use podsane_objects::store::{KindScope, Snapshot, Unit};

use super::changes::ChangeFeed;
use super::grants::Grants;
use crate::background;
use crate::contract::Batch;

/// Small enough to stay in the processor's cache between the copy and the guest's decoding.
const BATCH_BYTES: usize = 128 * 1024;
/// Decoded in less time than one review takes.
const BACKGROUND_BATCH_BYTES: usize = 32 * 1024;

pub enum Arrival {
    /// The next objects of the snapshot to come.
    Objects(Vec<Arc<Object>>),
    /// It starts with the objects that came before. A sender that hangs up instead abandons the scan.
    Snapshot(Arc<Snapshot>),
}

pub struct Feed {
    pub grants: Arc<Grants>,
    arrivals: Receiver<Arrival>,
    early: Vec<Arc<Object>>,
    snapshot: Option<Arc<Snapshot>>,
    next: usize,
    waited: Duration,
    changes: ChangeFeed,
}

impl Feed {
    pub fn new(grants: Arc<Grants>, arrivals: Receiver<Arrival>) -> Self {
        Self {
            grants,
            arrivals,
            early: Vec::new(),
            snapshot: None,
            next: 0,
            waited: Duration::ZERO,
            changes: ChangeFeed::default(),
        }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        background::give_way();
        loop {
            if let Some(batch) = self.take_batch()? {
                return Ok(Some(batch));
            }
            if self.snapshot.is_some() {
                return Ok(None);
            }
            self.receive()?;
        }
    }

    /// Each comes with the JSON that the policy may see.
    pub fn next_changes(&mut self, texts: Vec<String>) -> Result<Vec<(Change, Vec<u8>)>> {
        let (snapshot, since) = (self.snapshot()?, Instant::now());
        let changes = self.changes.next(&snapshot, texts, &self.grants);
        self.waited += since.elapsed();
        changes
    }

    /// Waits for the end of the input.
    pub fn snapshot(&mut self) -> Result<Arc<Snapshot>> {
        loop {
            match &self.snapshot {
                Some(snapshot) => return Ok(snapshot.clone()),
                None => self.receive()?,
            }
        }
    }

    pub fn scope(&mut self) -> Result<Vec<KindScope>> {
        let snapshot = self.snapshot()?;
        Ok(self.grants.scope(&snapshot.scope))
    }

    pub fn units(&mut self) -> Result<Vec<Unit>> {
        Ok(self.snapshot()?.units.clone())
    }

    /// How long the feed has waited for input since it was last asked.
    pub fn take_waited(&mut self) -> Duration {
        std::mem::take(&mut self.waited)
    }

    fn receive(&mut self) -> Result<()> {
        let since = Instant::now();
        let arrival = self.arrivals.recv().context("the scan was abandoned")?;
        self.waited += since.elapsed();
        match arrival {
            Arrival::Objects(objects) => self.early.extend(objects),
            Arrival::Snapshot(snapshot) => (self.snapshot, self.early) = (Some(snapshot), Vec::new()),
        }
        Ok(())
    }

    /// The next run of one wanted kind and one unit, among the objects that are here.
    fn take_batch(&mut self) -> Result<Option<Batch>> {
        let objects = self.snapshot.as_ref().map_or(&self.early, |snapshot| &snapshot.objects);
        let waiting = objects.get(self.next..).unwrap_or_default();
        let unwanted = waiting.iter().take_while(|object| !self.grants.context.wants(&object.key.kind)).count();
        self.next += unwanted;
        let Some(first) = waiting.get(unwanted) else { return Ok(None) };

        let most_bytes = if background::is_current_thread() { BACKGROUND_BATCH_BYTES } else { BATCH_BYTES };
        let write = self.grants.writer(&first.key.kind);
        let kind = first.key.kind.as_ref().clone();
        let mut batch = Batch { kind, unit: first.unit, ids: Vec::new(), lines: Vec::new() };
        let belongs = |object: &&Arc<Object>| object.key.kind == first.key.kind && object.unit == first.unit;
        for object in waiting[unwanted..].iter().take_while(belongs) {
            write(object, &mut batch.lines)?;
            batch.lines.push(b'\n');
            batch.ids.push(u32::try_from(self.next)?);
            self.next += 1;
            if batch.lines.len() >= most_bytes {
                break;
            }
        }
        Ok(Some(batch))
    }
}
