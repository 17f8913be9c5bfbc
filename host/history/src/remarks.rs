//! What the user must be told about a log or a recording.

use podsane_objects::object::Notice;

#[derive(Debug, Default)]
pub struct Remarks {
    pub notes: Vec<Notice>,
    /// Nothing is broken, but objects are missing.
    pub gaps: Vec<Notice>,
    /// Something is broken, and the run fails.
    pub problems: Vec<Notice>,
}

impl Remarks {
    pub(crate) fn note(&mut self, message: impl Into<String>) {
        self.notes.push(Notice::new(message));
    }
}
