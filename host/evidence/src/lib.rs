//! Turns what nodes and terminals print into `podsane/v1` objects. It only normalises, and judges nothing.
//!
//! ```text
//! a file of a known format -> Reading -> Evidence -> objects, each with the `source` of its node
//! crictl's JSON            -> Sandbox ---^
//! pasted terminal output   -> Paste   -> rows of tables, and notes on the output that is not read
//! ```
//!
//! docs/writing-a-format.md shows how to add a format.

mod collection;
pub mod crictl;
mod format;
mod lease;
mod nodes;
pub mod paste;
mod proxy;

use podsane_objects::text::file::File;

pub use self::collection::Evidence;
pub use self::format::{Format, Reading, Record};

/// The first format that recognises a file reads it.
const FORMATS: &[Format] = &[
    lease::FORMAT,
    crictl::EMPTY_LIST,
    proxy::iptables::FORMAT,
    proxy::nftables::FORMAT,
    proxy::ipvs::FORMAT,
    proxy::cilium::FORMAT,
];

/// Finds the format of a file by its name and its first bytes.
pub fn format_of(file: &File, head: &[u8]) -> Option<&'static Format> {
    FORMATS
        .iter()
        .find(|format| (format.recognises)(file, head))
}
