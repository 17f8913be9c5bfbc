//! One masked Kubernetes object, and where it came from.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::json::packed::Packed;
use crate::kind::GroupKind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub kind: Arc<GroupKind>,
    /// Empty for a cluster-scoped object. A manifest that names none has "default".
    pub namespace: Box<str>,
    pub name: Box<str>,
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub key: ObjectKey,
    pub uid: Option<Box<str>>,
    pub resource_version: Option<u64>,
    /// Masked, on one line, and always with `apiVersion` and `kind`.
    pub json: Packed,
    /// It is None for an object read from a live cluster.
    pub location: Option<Location>,
    /// The line of each kept field, in the order of the file. For manifests only.
    pub field_lines: Box<[FieldLine]>,
    /// A manifest has its unit's position in the snapshot's `units` here.
    pub unit: Option<u32>,
}

/// One node of an object's tree of fields. Whole pointers would repeat a long key for each field below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldLine {
    /// Zero at the top of the object. The field's parent is the last one before it that is less deep.
    pub depth: usize,
    /// The last step of the field's JSON pointer.
    pub step: Box<str>,
    pub line: u64,
}

impl Object {
    /// Where the field is, or else the nearest field above it, or else the object.
    pub fn locate(&self, pointer: Option<&str>) -> Option<Location> {
        let mut location = self.location.clone()?;
        let steps: Vec<&str> = pointer.unwrap_or_default().split('/').skip(1).collect();
        let mut matched = 0;
        let mut deepest = 0;
        for field in &self.field_lines {
            matched = matched.min(field.depth);
            if matched == field.depth && steps.get(matched) == Some(&&*field.step) {
                matched += 1;
                // Of two equal keys the last counts.
                if matched >= deepest {
                    deepest = matched;
                    location.line = Some(field.line);
                }
            }
        }
        Some(location)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Location {
    pub path: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

impl Location {
    /// Gives the path as CI systems name files, which is without a leading `./`.
    pub fn repository_path(&self) -> &str {
        self.path.trim_start_matches("./")
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.path),
            None => f.write_str(&self.path),
        }
    }
}

/// Something to tell the user that is not a finding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Notice {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

impl Notice {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            location: None,
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
