//! Puts the writes of logs, which have times, and those of dumps and watches, which have only
//! versions, in one order.

use std::io;

use k8s_openapi::jiff::Timestamp;

use super::spool::Reader;
use crate::write::{Write, WriteSource};

/// What a write is sorted by, among those that are dated or among those that are not.
pub fn key(write: &Write) -> i128 {
    match write.source {
        WriteSource::Audit | WriteSource::AddressLog => write.time.as_nanosecond(),
        WriteSource::Dump => i128::from(version(write)) * 2,
        WriteSource::Watch => i128::from(version(write)) * 2 + 1,
    }
}

fn version(write: &Write) -> u64 {
    write.object.resource_version.unwrap_or(0)
}

/// Sorted writes, of which the next can be looked at before it is taken.
struct Queue {
    reader: Reader,
    next: Option<Write>,
}

impl Queue {
    fn new(reader: Reader) -> Self {
        Self { reader, next: None }
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.next.is_none() {
            self.next = self.reader.next()?;
        }
        Ok(())
    }
}

pub struct Order {
    dated: Queue,
    undated: Queue,
    /// The highest version among the dated writes so far.
    version: u64,
    /// The time of the last write.
    time: Timestamp,
}

impl Order {
    pub fn new(dated: Reader, undated: Reader) -> Self {
        Self {
            dated: Queue::new(dated),
            undated: Queue::new(undated),
            version: 0,
            time: Timestamp::MIN,
        }
    }

    /// An undated write gets the earliest time that it can have. That is no earlier than its
    /// object's own time, or than any write with a lower version.
    pub fn next(&mut self) -> io::Result<Option<Write>> {
        self.dated.fill()?;
        self.undated.fill()?;
        let dated = self.dated.next.as_ref();
        let comes_first = |undated: &mut Write| {
            dated.is_none_or(|dated| match self.version.max(version(dated)) {
                0 => undated.time <= dated.time,
                _ => version(undated) <= self.version || version(undated) < version(dated),
            })
        };
        if let Some(mut write) = self.undated.next.take_if(comes_first) {
            // Large clusters keep Events in an etcd of their own, which has its own versions.
            if write.object.key.kind.kind != "Event" {
                let latest = dated.map_or(Timestamp::MAX, |dated| dated.time);
                self.time = write.time.max(self.time).min(latest);
                write.time = self.time;
            }
            return Ok(Some(write));
        }
        let write = self.dated.next.take();
        if let Some(write) = &write {
            self.version = self.version.max(version(write));
            self.time = write.time;
        }
        Ok(write)
    }
}
