//! Turns files, folders, archives and streams into one snapshot of masked objects.
//!
//! ```text
//! paths -> walk -> files -> unpack -> decode -> formats -> items -> merge -> snapshot
//!                           '------- stream --------'
//! ```
//!
//! Each stage hands its bytes to the next, and everything else to a `Sink`, as `Item`s. The crates `evidence`,
//! `history` and `manifests` do the part of `formats` and `merge` that is particular to their input.

mod decode;
#[cfg(any(test, feature = "fuzzing"))]
pub mod differential;
mod exclude;
mod formats;
mod item;
mod manifests;
mod manifests_only;
mod masks;
mod merge;
mod options;
mod progress;
#[cfg(test)]
mod properties;
mod stream;
mod syntax;
#[cfg(test)]
mod tests;
mod unpack;
mod walk;

use std::io::Read;
use std::path::PathBuf;

pub use podsane_manifests::{RenderOptions, Repository, Unchecked};
use podsane_objects::text::file::{File, Reached};
pub use podsane_objects::text::limits::InputLimits;

pub use self::exclude::Excludes;
use self::item::Sink;
use self::manifests_only::ManifestFilter;
use self::masks::Masks;
pub use self::merge::Input;
use self::merge::Merger;
pub use self::options::{Preview, ReadOptions};
use self::progress::Progress;
use self::walk::ListedFiles;

/// Reads the paths, where `-` is stdin, as one input.
pub fn read(paths: &[PathBuf], options: &ReadOptions) -> Input {
    let mut merger = Merger::new(options);
    let mut masks = Masks::new(options.selection);
    let progress = Progress::new(paths);
    let mut read_file = |file: &File, bytes: &mut dyn Read, sink: &mut dyn Sink| {
        let bytes = &mut progress.track(bytes);
        if options.manifests_only {
            let mut filter = ManifestFilter::default();
            stream::read(file, bytes, options, &mut masks, &mut filter);
            filter.finish(file, sink);
        } else {
            stream::read(file, bytes, options, &mut masks, sink);
        }
    };
    for path in paths {
        walk::walk(path, options, &mut merger, &mut read_file);
    }
    let mut listed = ListedFiles::default();
    while let next @ [_, ..] = &merger.listed_files(&mut listed)[..] {
        for path in next {
            walk::walk(path, options, &mut merger, &mut |file, bytes, sink| {
                read_file(&File::new(file.path.clone(), Reached::Found), bytes, sink);
            });
        }
    }
    drop(progress);
    merger.finish(paths)
}
