//! Turns files, folders, archives and streams into one snapshot of masked objects.
//!
//! ```text
//! paths -> walk -> files -> unpack -> decode -> formats -> items -> merge -> snapshot
//!                           '------- stream --------'                 '-> units, recording
//! ```
//!
//! Each stage hands its bytes to the next, and everything else to a `Sink`, as `Item`s.

mod decode;
#[cfg(any(test, feature = "fuzzing"))]
pub mod differential;
mod exclude;
mod formats;
mod item;
mod masks;
mod merge;
mod options;
mod progress;
#[cfg(test)]
mod properties;
mod repository;
mod stream;
mod syntax;
mod units;
mod unpack;
mod walk;

use std::path::PathBuf;

pub use podsane_objects::text::limits::InputLimits;

pub use self::exclude::Excludes;
use self::masks::Masks;
pub use self::merge::Input;
use self::merge::Merger;
pub use self::options::{Preview, ReadOptions};
use self::progress::Progress;
pub use self::repository::Repository;

/// Reads the paths, where `-` is stdin, as one input.
pub fn read(paths: &[PathBuf], options: &ReadOptions) -> Input {
    let (mut merger, mut masks) = (Merger::new(options), Masks::new(options.selection));
    let progress = Progress::new(paths);
    for path in paths {
        walk::walk(path, options, &mut merger, &mut |file, bytes, sink| {
            stream::read(file, &mut progress.track(bytes), options, &mut masks, sink);
        });
    }
    drop(progress);
    merger.finish(paths)
}
