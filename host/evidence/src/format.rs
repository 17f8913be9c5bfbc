//! What a format of node evidence is given, and what it returns.

use std::sync::Arc;

use podsane_objects::json::packed::Packed;
use podsane_objects::kind::EVIDENCE_GROUP;
use podsane_objects::object::{Location, Notice};
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use serde_json::{Value, json};

pub struct Format {
    /// Tells whether the file is of this format. It is given the file's first 128 KiB, as UTF-8.
    pub recognises: fn(&File, &[u8]) -> bool,
    /// Reads the whole file. A broken file gives no record at all, since what it lacks would look like a fault.
    pub read: fn(&File, &mut PeekBuffer) -> Result<Reading, Failure>,
}

/// What one file holds.
#[derive(Default)]
pub struct Reading {
    pub records: Vec<Record>,
    /// These tell the user what was not read, and how to collect it.
    pub notes: Vec<Notice>,
    /// This is set if the file has nothing to do with Kubernetes after all, and says what it is.
    pub unrelated: Option<&'static str>,
}

/// One `podsane/v1` object, before its node is known.
pub struct Record {
    pub(crate) kind: &'static str,
    pub(crate) name: Box<str>,
    /// The object without its `source`. It is kept as text, since a tree takes ten times the memory.
    pub(crate) json: Packed,
    pub(crate) location: Location,
    /// The folder that the node's files were copied into. By default it is the file's own.
    pub(crate) folder: Arc<str>,
    /// A sandbox on the same node, which tells the node where the folder does not.
    pub(crate) sandbox_id: Option<Box<str>>,
    /// A node has only one file of this format, so two such files in a folder are from two nodes.
    pub(crate) is_one_file_per_node: bool,
}

impl Record {
    /// The name must be unique in its kind across all nodes, so it usually starts with the file's path.
    pub fn new(file: &File, kind: &'static str, name: String, fields: Value) -> Self {
        let json = object_json(kind, json!({"name": name}), fields);
        Self {
            kind,
            name: name.into(),
            json: json.into(),
            location: Location {
                path: file.path.clone(),
                line: None,
            },
            folder: file.folder().into(),
            sandbox_id: None,
            is_one_file_per_node: false,
        }
    }

    pub fn at_line(mut self, line: Option<u64>) -> Self {
        self.location.line = line;
        self
    }
}

/// Writes a `podsane/v1` object. A field that is null is left out.
pub(crate) fn object_json(kind: &str, metadata: Value, mut fields: Value) -> String {
    fields["apiVersion"] = format!("{EVIDENCE_GROUP}/v1").into();
    fields["kind"] = kind.into();
    fields["metadata"] = metadata;
    drop_nulls(&mut fields);
    fields.to_string()
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
