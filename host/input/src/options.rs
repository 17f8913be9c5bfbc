//! What to read, and how.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_manifests::{RenderOptions, Repository};
use podsane_objects::mask::Selection;
use podsane_objects::object::Object;
use podsane_objects::text::limits::InputLimits;

use crate::exclude::Excludes;

pub type Preview<'a> = &'a (dyn Fn(&[Arc<Object>]) + Sync);

pub struct ReadOptions<'a> {
    pub selection: &'a Selection,
    pub limits: &'a InputLimits,
    /// The user confirms that the input holds every object of the kinds in it.
    pub complete: bool,
    /// The namespace of manifests that name none.
    pub namespace: Option<&'a str>,
    pub allow_empty: bool,
    /// If the input is a recording, read its state at this time and not the last.
    pub at: Option<Timestamp>,
    pub excludes: Excludes,
    /// Leave out dumps, logs and node evidence.
    pub manifests_only: bool,
    /// Run Kustomize and Helm. Nothing else starts a program.
    pub render: Option<&'a RenderOptions>,
    /// What the paths of manifests and the names of units are relative to.
    pub repository: Repository,
    /// Is given a cluster's objects while the reading goes on. Unless one is replaced or removed later, the
    /// snapshot starts with exactly these.
    pub preview: Option<Preview<'a>>,
}

impl<'a> ReadOptions<'a> {
    pub fn new(selection: &'a Selection, limits: &'a InputLimits) -> Self {
        Self {
            selection,
            limits,
            complete: false,
            namespace: None,
            allow_empty: false,
            at: None,
            excludes: Excludes::default(),
            manifests_only: false,
            render: None,
            repository: Repository::holding(&[]),
            preview: None,
        }
    }
}
