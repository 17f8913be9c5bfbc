//! What the caller tells this crate, and what it does for it.

use std::io::Read;

use podsane_objects::mask::Selection;
use podsane_objects::object::{Notice, Object};
use podsane_objects::text::file::File;
use serde_json::Value;

use crate::manifest::Manifest;
use crate::repository::Repository;

pub struct UnitOptions<'a> {
    /// The fields to keep of each kind.
    pub selection: &'a Selection,
    /// The namespace of manifests that name none.
    pub namespace: Option<&'a str>,
    /// Kustomize and Helm are run only if this is set.
    pub render: Option<&'a RenderOptions>,
    /// The paths of manifests and the names of units are relative to this.
    pub repository: &'a Repository,
    pub parser: &'a dyn Parser,
}

/// The arguments to add to each program's own. They come from the command line, and never from the repository.
#[derive(Clone, Default)]
pub struct RenderOptions {
    pub helm_args: Vec<String>,
    pub kustomize_args: Vec<String>,
}

/// Reads the output of a renderer, and the source files that it names, as any other input is read.
pub trait Parser: Sync {
    /// Making a reader compiles the masks, which takes longer than reading a small file. So one reader serves many.
    fn reader<'a>(&'a self, selection: &'a Selection) -> Reader<'a>;

    /// Gives the first document of a small YAML file, or null if it is broken.
    fn document(&self, yaml: &[u8]) -> Value;
}

/// Reads the objects of one file.
pub type Reader<'a> = Box<dyn FnMut(&File, &mut dyn Read) -> Parsed + 'a>;

#[derive(Default)]
pub struct Parsed {
    pub manifests: Vec<Manifest>,
    /// These have a `uid` or a `resourceVersion`, so they were copied from a cluster.
    pub copied: Vec<Object>,
    /// Each of these says that objects were not read, although nothing is broken.
    pub gaps: Vec<Notice>,
    pub problems: Vec<Notice>,
}
