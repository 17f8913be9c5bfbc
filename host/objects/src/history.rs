//! The writes of a recording, as a policy is told of them.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use crate::object::Object;

#[derive(Clone, Debug)]
pub struct Change {
    /// For a removal, the last known state.
    pub object: Arc<Object>,
    /// Seconds since the Unix epoch.
    pub time: i64,
    /// The recording does not tell when it was written, so the time is an estimate.
    pub is_approximate: bool,
    /// The recording has no earlier state of the object.
    pub is_first: bool,
    pub is_removal: bool,
}

pub type Changes = Box<dyn Iterator<Item = io::Result<Change>> + Send>;

pub trait History: Debug + Send + Sync {
    /// The writes whose JSON holds one of the texts, and each object's next write after such a one, in the order in
    /// which they happened.
    fn changes(&self, texts: &[String]) -> Changes;
}
