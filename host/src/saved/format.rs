//! The format of a saved file.
//!
//! It is a Kubernetes List, so every reader of dumps opens it. A cluster's objects are its items as they are. What a
//! dump cannot say travels in two kinds of the group `podsane`: one `SavedRun` holds the coverage, the units and the
//! time, and a `SavedObject` wraps each manifest and each piece of node evidence with its unit and its place.

use std::sync::Arc;

use anyhow::{Context, Result};
use hashbrown::HashMap;
use podsane_engine::contract::UnixTime;
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use podsane_objects::object::{FieldLine, Location, Object, ObjectKey};
use podsane_objects::store::{Coverage, Unit};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const VERSION: u64 = 1;
pub const RUN: &str = "SavedRun";
pub const OBJECT: &str = "SavedObject";
/// The field under which both kinds keep their content.
pub const CONTENT: &str = "saved";
/// Every saved file holds this text.
pub const MARKER: &str = "\"SavedRun\"";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedRun {
    pub version: u64,
    /// None leaves it to the newest time in the objects.
    pub now: Option<UnixTime>,
    pub kinds: Vec<SavedKind>,
    pub units: Vec<Unit>,
    /// How many inputs could not be read.
    pub problems: usize,
    /// `--complete` was given, so a kind that is still not complete is known to have gaps.
    #[serde(rename = "wasVouchedFor")]
    pub was_declared_complete: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SavedKind {
    pub group: String,
    pub kind: String,
    pub coverage: Coverage,
    /// The fields that were kept, as a tree in which `true` keeps all that lies below.
    pub fields: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedObject {
    namespace: Box<str>,
    name: Box<str>,
    unit: Option<u32>,
    location: Option<(Arc<str>, Option<u64>)>,
    field_lines: Vec<(usize, Box<str>, u64)>,
    object: Value,
}

/// The selection, and the two kinds of a saved file.
pub fn with_saved_kinds(selection: &Selection) -> Selection {
    let selected = |kind| Selected {
        kinds: KindPattern::One(GroupKind::new(EVIDENCE_GROUP, kind)),
        mask: Mask::of([&vec![CONTENT.to_owned()]]),
        live: false,
        optional: false,
    };
    Selection(
        selection
            .0
            .iter()
            .cloned()
            .chain([RUN, OBJECT].map(selected))
            .collect(),
    )
}

impl SavedObject {
    pub fn new(object: &Object, masked: Value) -> Self {
        Self {
            namespace: object.key.namespace.clone(),
            name: object.key.name.clone(),
            unit: object.unit,
            location: object
                .location
                .as_ref()
                .map(|at| (at.path.clone(), at.line)),
            field_lines: object
                .field_lines
                .iter()
                .map(|field| (field.depth, field.step.clone(), field.line))
                .collect(),
            object: masked,
        }
    }

    /// The first release saved a row of a table as a Pod or a Node with an annotation. A manifest may have that
    /// annotation too, but it also has a unit.
    fn migrate_table_row(&mut self) {
        let is_row = self.unit.is_none()
            && self.object["metadata"]["annotations"]["podsane/table"] == "true";
        if let Some(kind @ ("Pod" | "Node")) = self.object["kind"].as_str().filter(|_| is_row) {
            self.object["kind"] = format!("{kind}Row").into();
            self.object["apiVersion"] = format!("{EVIDENCE_GROUP}/v1").into();
        }
    }

    pub fn into_object(mut self, maskers: &mut Maskers) -> Result<Object> {
        self.migrate_table_row();
        let text = |field: &str| {
            self.object[field]
                .as_str()
                .with_context(|| format!("a saved object has no `{field}`"))
        };
        let kind = GroupKind::of(text("apiVersion")?, text("kind")?);
        Ok(Object {
            json: maskers
                .apply(&kind, self.object.to_string().as_bytes())?
                .as_slice()
                .into(),
            key: ObjectKey {
                kind: Arc::new(kind),
                namespace: self.namespace,
                name: self.name,
            },
            uid: None,
            resource_version: None,
            location: self.location.map(|(path, line)| Location { path, line }),
            field_lines: self
                .field_lines
                .into_iter()
                .map(|(depth, step, line)| FieldLine { depth, step, line })
                .collect(),
            unit: self.unit,
        })
    }
}

/// Makes each kind's masker once.
pub struct Maskers<'a> {
    selection: &'a Selection,
    by_kind: HashMap<GroupKind, Masker>,
}

impl<'a> Maskers<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        Self {
            selection,
            by_kind: HashMap::new(),
        }
    }

    pub fn apply(&mut self, kind: &GroupKind, json: &[u8]) -> Result<Vec<u8>> {
        let masker = self
            .by_kind
            .entry(kind.clone())
            .or_insert_with(|| Masker::new(&self.selection.mask_for(kind)));
        let mut masked = Vec::new();
        masker.apply(json, &mut masked)?;
        Ok(masked)
    }
}
