//! Turns files, folders, archives and streams into snapshots of masked objects.
//!
//! Bytes pass through `folder`, `layer` (compression and archives), `text` (JSON and YAML) and `document`
//! (lists and envelopes). `collection` settles repeats and makes the snapshots.

mod collection;
#[cfg(any(test, feature = "fuzzing"))]
pub mod differential;
mod document;
mod evidence;
mod failure;
mod folder;
mod json;
mod kustomize;
mod layer;
mod limits;
mod overlay;
mod packer;
mod progress;
#[cfg(test)]
mod properties;
mod reader;
mod sniff;
mod template;
mod text;
mod window;
mod workload;
mod yaml;
mod zip;

use std::path::PathBuf;
use std::sync::Arc;

use podsane_objects::mask::Selection;
use podsane_objects::object::{Notice, Object};
use podsane_objects::store::Snapshot;

pub use self::limits::InputLimits;
use self::reader::Reader;

pub type Preview<'a> = &'a (dyn Fn(&[Arc<Object>]) + Sync);

pub struct ReadOptions<'a> {
    pub selection: &'a Selection,
    pub limits: &'a InputLimits,
    /// The user vouches that the input holds every object of the kinds in it.
    pub complete: bool,
    /// The namespace of manifests that name none.
    pub namespace: Option<&'a str>,
    pub allow_empty: bool,
    /// Is given the objects in the order in which they are first stored, while the reading goes on. When no
    /// object is replaced or removed later and there are no overlays, that is exactly the one snapshot.
    pub preview: Option<Preview<'a>>,
}

#[derive(Debug, Default)]
pub struct Input {
    /// One, or one for each overlay. Overlays share the objects that they have in common.
    pub snapshots: Vec<Arc<Snapshot>>,
    /// What could not be read. Any of these makes the run fail.
    pub problems: Vec<Notice>,
    pub notes: Vec<Notice>,
    pub files_read: usize,
    /// Logs, templates and unrelated files, each with the reason.
    pub files_skipped: Vec<Notice>,
}

/// Reads the paths, where `-` is stdin, as one cluster.
pub fn read(paths: &[PathBuf], options: &ReadOptions) -> Input {
    let mut reader = Reader::new(options, progress::Progress::new(paths));
    paths.iter().for_each(|path| reader.read_path(path));
    reader.finish(paths)
}
