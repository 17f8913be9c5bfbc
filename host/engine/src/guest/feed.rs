//! Hands a snapshot to a guest in batches, if need be while the snapshot is still being read.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;
use podsane_objects::history::RecordedChange;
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
/// How many batches are filled side by side, where kinds take turns.
const MOST_OPEN: usize = 8;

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
    batches: VecDeque<Batch>,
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
            batches: VecDeque::new(),
            waited: Duration::ZERO,
            changes: ChangeFeed::default(),
        }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        background::give_way();
        loop {
            if self.batches.is_empty() {
                self.make_batches()?;
            }
            if let Some(batch) = self.batches.pop_front() {
                return Ok(Some(batch));
            }
            if self.snapshot.is_some() {
                return Ok(None);
            }
            self.receive()?;
        }
    }

    /// Each comes with the JSON that the policy may see.
    pub fn next_changes(&mut self, texts: Vec<String>) -> Result<Vec<(RecordedChange, Vec<u8>)>> {
        let snapshot = self.snapshot()?;
        let since = Instant::now();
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
            Arrival::Snapshot(snapshot) => {
                self.snapshot = Some(snapshot);
                self.early = Vec::new();
            }
        }
        Ok(())
    }

    /// Sorts the next of the objects that are here into batches, one for each wanted kind and unit.
    fn make_batches(&mut self) -> Result<()> {
        let objects = self
            .snapshot
            .as_ref()
            .map_or(&self.early, |snapshot| &snapshot.objects);
        let most_bytes = if background::is_current_thread() {
            BACKGROUND_BATCH_BYTES
        } else {
            BATCH_BYTES
        };
        let mut open = Vec::<(Batch, _)>::new();
        let mut bytes = 0;
        while let Some(object) = objects
            .get(self.next)
            .filter(|_| bytes < most_bytes && open.len() < MOST_OPEN)
        {
            let id = u32::try_from(self.next)?;
            let kind = &*object.key.kind;
            let unit = object.unit;
            self.next += 1;
            let position = match open
                .iter()
                .position(|(batch, _)| batch.kind == *kind && batch.unit == unit)
            {
                Some(position) => position,
                None if self.grants.context.wants(kind) => {
                    let batch = Batch {
                        kind: kind.clone(),
                        unit,
                        ids: Vec::new(),
                        lines: Vec::new(),
                    };
                    open.push((batch, self.grants.writer(kind)));
                    open.len() - 1
                }
                None => continue,
            };
            let (batch, write) = &mut open[position];
            let before = batch.lines.len();
            write(object, &mut batch.lines)?;
            batch.lines.push(b'\n');
            batch.ids.push(id);
            bytes += batch.lines.len() - before;
        }
        self.batches
            .extend(open.into_iter().map(|(batch, _)| batch));
        Ok(())
    }
}
