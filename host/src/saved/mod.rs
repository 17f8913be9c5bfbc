//! The file of `--save`: an input that gives the same findings as what was read, and is safe to attach to a ticket.
//!
//! `format` describes the file, `write` makes it, `redact` takes secrets and free text out of each object, and
//! `restore` turns it back into the input that was saved.

mod format;
mod redact;
mod restore;
mod write;

pub use self::format::{MARKER, with_saved_kinds};
pub use self::restore::restore;
pub use self::write::Saving;
