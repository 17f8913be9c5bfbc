//! What a rule reports, and when it is certain.

pub(crate) mod clock;
pub(crate) mod collector;
pub(crate) mod finding;
pub(crate) mod remedy;
pub(crate) mod status;
pub(crate) mod wording;
