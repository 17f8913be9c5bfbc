//! An object that has not been applied yet, and where it came from.

use std::sync::Arc;

use podsane_objects::object::Object;
use podsane_objects::text::file::File;

/// An object with no `uid` and no `resourceVersion`, which no cluster has had yet.
#[derive(Clone)]
pub struct Manifest {
    pub object: Object,
    pub file: File,
    pub origin: Option<Origin>,
    /// It has only a `generateName`, so no other object is the same one.
    pub is_generated: bool,
}

/// The file that a manifest was rendered from, as the renderer states it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The path starts with the chart's name, which need not be that of its folder.
    Helm(Arc<str>),
    /// The path is relative to the kustomization that was built.
    Kustomize(Arc<str>),
    /// A file in another repository.
    Remote(Arc<str>),
}
