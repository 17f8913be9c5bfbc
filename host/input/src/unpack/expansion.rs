//! Refuses a file that expands too far, as a decompression bomb does.

use std::cell::Cell;
use std::io::Read;

use podsane_objects::text::buffer::Observed;
use podsane_objects::text::limits::InputLimits;

/// The bytes of one file as it is stored, against all that its layers have made of them.
pub struct Expansion<'a> {
    limits: &'a InputLimits,
    stored: Cell<u64>,
    expanded: Cell<u64>,
}

impl<'a> Expansion<'a> {
    pub fn new(limits: &'a InputLimits) -> Self {
        Self {
            limits,
            stored: Cell::new(0),
            expanded: Cell::new(0),
        }
    }

    pub fn count_stored<R: Read>(&self, file: R) -> impl Read {
        Observed(file, |length| {
            self.stored.set(self.stored.get() + length as u64);
            Ok(())
        })
    }

    pub fn meter<R: Read>(&self, decoder: R) -> impl Read {
        Observed(decoder, |length| {
            self.expanded.set(self.expanded.get() + length as u64);
            if self.expanded.get() > self.limits.expanded_bytes(self.stored.get()) {
                return Err(self.limits.expands_too_far());
            }
            Ok(())
        })
    }
}
