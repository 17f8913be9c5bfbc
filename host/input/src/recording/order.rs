//! Puts the writes of logs, which have times, and those of dumps and watches, which have only versions, in one order.

use std::io;

use k8s_openapi::jiff::Timestamp;

use super::spool::Reader;
use super::write::{Source, Write};

/// What a write is sorted by, among those that are dated or among those that are not.
pub fn key(write: &Write) -> i128 {
    match write.source {
        Source::Audit | Source::AddressLog => write.time.as_nanosecond(),
        Source::Dump => i128::from(version(write)) * 2,
        Source::Watch => i128::from(version(write)) * 2 + 1,
    }
}

fn version(write: &Write) -> u64 {
    write.object.resource_version.unwrap_or(0)
}

pub struct Order {
    dated: (Reader<Write>, Option<Write>),
    undated: (Reader<Write>, Option<Write>),
    /// The highest version among the dated writes so far.
    version: u64,
    time: Timestamp,
}

impl Order {
    pub fn new(dated: Reader<Write>, undated: Reader<Write>) -> Self {
        Self {
            dated: (dated, None),
            undated: (undated, None),
            version: 0,
            time: Timestamp::MIN,
        }
    }

    /// An undated write gets the earliest time that it can have: no earlier than its object's own, nor than that of
    /// any write with a lower version.
    pub fn next(&mut self) -> io::Result<Option<Write>> {
        for (reader, next) in [&mut self.dated, &mut self.undated] {
            if next.is_none() {
                *next = reader.next()?;
            }
        }
        let dated = self.dated.1.as_ref();
        let comes_first = |undated: &mut Write| {
            dated.is_none_or(|dated| match self.version.max(version(dated)) {
                0 => undated.time <= dated.time,
                _ => version(undated) <= self.version || version(undated) < version(dated),
            })
        };
        if let Some(mut write) = self.undated.1.take_if(comes_first) {
            // Large clusters keep Events in an etcd of their own, whose versions tell nothing of the others.
            if write.object.key.kind.kind != "Event" {
                self.time = write
                    .time
                    .max(self.time)
                    .min(dated.map_or(Timestamp::MAX, |dated| dated.time));
                write.time = self.time;
            }
            return Ok(Some(write));
        }
        Ok(self.dated.1.take().inspect(|write| {
            (self.version, self.time) = (self.version.max(version(write)), write.time);
        }))
    }
}
