//! Turns files, folders, archives and streams into snapshots of masked objects.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::kind::GroupKind;
use crate::mask::{Mask, Selection};
use crate::object::{Notice, Object, ObjectKey};
use crate::store::Snapshot;

/// Limits on what one object or archive may ask of the reader.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct InputLimits {}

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
    pub preview: Option<&'a (dyn Fn(&[Arc<Object>]) + Sync)>,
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
pub fn read(_paths: &[PathBuf], _options: &ReadOptions) -> Input {
    Input::default()
}

/// Masks objects that are already in memory as JSON. Making one is the slow part, so keep it.
pub struct Masker {
    mask: Mask,
}

impl Masker {
    pub fn new(mask: &Mask) -> Self {
        Self { mask: mask.clone() }
    }

    /// Appends the masked JSON, on one line.
    pub fn apply(&self, json: &[u8], masked: &mut Vec<u8>) -> Result<()> {
        Ok(serde_json::to_writer(masked, &cut(serde_json::from_slice(json)?, &self.mask))?)
    }

    /// One object from an API server. The items of its lists name neither their version nor their kind.
    pub fn object(&self, json: &[u8], api_version: &str, kind: &Arc<GroupKind>) -> Result<Object> {
        let mut value = cut(serde_json::from_slice(json)?, &self.mask);
        let fields = value.as_object_mut().context("not an object")?;
        fields.insert("apiVersion".into(), api_version.into());
        fields.insert("kind".into(), kind.kind.as_str().into());
        let text = |name: &str| value["metadata"][name].as_str();
        Ok(Object {
            key: ObjectKey {
                kind: kind.clone(),
                namespace: text("namespace").unwrap_or_default().into(),
                name: text("name").context("no name")?.into(),
            },
            uid: text("uid").map(Into::into),
            resource_version: text("resourceVersion").and_then(|version| version.parse().ok()),
            json: serde_json::to_vec(&value)?.into(),
            location: None,
            field_lines: Box::default(),
        })
    }
}

fn cut(value: Value, mask: &Mask) -> Value {
    match (value, mask) {
        (Value::Array(items), Mask::Fields(_)) => items.into_iter().map(|item| cut(item, mask)).collect(),
        (Value::Object(map), Mask::Fields(fields)) => {
            map.into_iter().filter_map(|(name, value)| fields.get(&name).map(|mask| (name, cut(value, mask)))).collect()
        }
        (value, _) => value,
    }
}
