//! The time model: how old a fault is, and whether it is old enough to be certain.
//!
//! A rule states an [`Onset`] from the facts that make the fault one. The [`Clock`] alone decides
//! what that means.

use std::cell::Cell;

use crate::value::timestamp::Timestamp;

/// What stands for the present.
#[derive(Debug)]
pub struct Clock {
    /// Seconds since the Unix epoch. With none, the input's own newest time serves.
    pub(crate) now: Option<i64>,
    /// How long a disagreement between objects must last before it counts as a fault.
    pub(crate) settle_seconds: u64,
    /// The first time at which it would answer one of the questions so far differently.
    due: Cell<Timestamp>,
}

impl Clock {
    pub fn new(now: Option<i64>, settle_seconds: u64) -> Self {
        Self {
            now,
            settle_seconds,
            due: Cell::new(Timestamp::MAX),
        }
    }

    /// Whether `then` is at least `seconds` ago. A time in the future has just happened.
    pub(crate) fn has_lasted(&self, then: Timestamp, seconds: u64) -> bool {
        let due = then.saturating_add_unsigned(seconds);
        let has_lasted = seconds == 0 || self.now.is_some_and(|now| now >= due);
        if !has_lasted {
            self.due.set(self.due.get().min(due));
        }
        has_lasted
    }

    pub(crate) fn due(&self) -> Timestamp {
        self.due.get()
    }

    /// Whether `time` is known, and less than the settle time ago.
    pub(crate) fn is_recent(&self, time: Option<Timestamp>) -> bool {
        time.is_some_and(|time| !self.has_lasted(time, self.settle_seconds))
    }

    /// A settle time of zero confirms everything.
    pub(crate) fn confirms(&self, onset: Onset) -> bool {
        self.settle_seconds == 0 || !(onset.unconfirmed || self.is_recent(onset.settles_from))
    }
}

/// When a fault began, and what it takes to be certain of it. The default is undated and certain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Onset {
    pub since: Option<Timestamp>,
    settles_from: Option<Timestamp>,
    unconfirmed: bool,
}

impl Onset {
    /// It began at `time`, and ordinary lag looks the same until it has lasted for the settle time.
    pub(crate) fn at(time: Option<Timestamp>) -> Self {
        Self {
            since: time,
            settles_from: time,
            unconfirmed: false,
        }
    }

    /// It left no date, as a deletion leaves none, but is no older than `time`.
    pub(crate) fn after(time: Option<Timestamp>) -> Self {
        Self {
            since: None,
            ..Self::at(time)
        }
    }

    /// It began at `time`, and no lag explains it.
    pub(crate) fn certain(time: Option<Timestamp>) -> Self {
        Self {
            since: time,
            ..Self::default()
        }
    }

    /// Leaves it unconfirmed if the objects may have been read at different instants.
    pub(crate) fn unconfirmed_if(self, is_racing: bool) -> Self {
        Self {
            unconfirmed: self.unconfirmed || is_racing,
            ..self
        }
    }

    /// Confirms it at once if other evidence shows the same fault.
    pub(crate) fn confirmed_if(self, has_evidence: bool) -> Self {
        if has_evidence {
            Self::certain(self.since)
        } else {
            self
        }
    }

    /// Dates it from `time` if that is later, and leaves it as certain as it was.
    pub(crate) fn not_before(self, time: Option<Timestamp>) -> Self {
        Self {
            since: self.since.max(time),
            ..self
        }
    }
}
