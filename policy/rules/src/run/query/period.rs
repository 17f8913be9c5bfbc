//! One line of a history.

use serde_json::{Value, json};

use super::change::Moment;
use crate::RelatedObject;
use crate::value::timestamp::Timestamp;

/// A stretch of time in which an object played one part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Period {
    pub part: RelatedObject,
    /// None when it began before the recording did.
    pub from: Option<Timestamp>,
    /// None when it lasts to the recording's end, or to the time that is asked about.
    pub until: Option<Timestamp>,
    pub approximate: bool,
    /// Traffic failed or went astray, or two pods had one address.
    pub faulty: bool,
    /// In a Service's history, how many of its backends were ready.
    pub ready_backends: Option<usize>,
    /// For an edit, the user who made it.
    pub user: Option<String>,
}

impl Period {
    pub(super) fn new(part: RelatedObject, from: Moment, until: Moment) -> Self {
        Self {
            part,
            from: (from != Moment::BEFORE_RECORDING).then_some(from.time),
            until: (until != Moment::OPEN_END).then_some(until.time),
            approximate: from.approximate || until.approximate,
            faulty: false,
            ready_backends: None,
            user: None,
        }
    }

    /// The fields that the contract's `period` lacks, as a JSON map.
    pub(super) fn details(&self) -> Value {
        json!({"readyBackends": self.ready_backends, "user": self.user})
    }
}
