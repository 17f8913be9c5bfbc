//! The writes of a recording, as a policy is told of them.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use crate::object::Object;

/// Who made a write, according to the audit log.
#[derive(Debug, PartialEq, Eq)]
pub struct Author {
    pub user: Box<str>,
    /// The user who really signed in, if the request impersonated `user`.
    pub impersonator: Option<Box<str>>,
}

#[derive(Clone, Debug)]
pub struct RecordedChange {
    /// For a removal or an unseen write this is the last known state, which may be only a name.
    pub object: Arc<Object>,
    /// Seconds since the Unix epoch.
    pub time: i64,
    /// The recording does not tell when it was written, so the time is an estimate.
    pub is_approximate: bool,
    /// The recording has no earlier state of the object.
    pub is_first: bool,
    pub is_removal: bool,
    /// The recording does not show the object, so its state is unknown until its next change.
    pub is_unseen: bool,
    pub author: Option<Arc<Author>>,
}

impl RecordedChange {
    /// A later state of a known object, at an exact time.
    pub fn new(object: Arc<Object>, time: i64) -> Self {
        Self {
            object,
            time,
            is_approximate: false,
            is_first: false,
            is_removal: false,
            is_unseen: false,
            author: None,
        }
    }
}

pub type Changes = Box<dyn Iterator<Item = io::Result<RecordedChange>> + Send>;

pub trait History: Debug + Send + Sync {
    /// The writes whose JSON holds one of the texts, and each object's next write after such a
    /// one, in the order in which they happened. Every write holds the empty text.
    fn changes(&self, texts: &[String]) -> Changes;
}
