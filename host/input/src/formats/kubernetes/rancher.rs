//! Rancher's and Harvester's support bundles write the string "null" for whatever is empty.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use serde_json::Value;

/// Fields that the API types as a time or a map, so that only such a bundle can have "null" there.
const NEVER_TEXT: &[&str] = &[
    "annotations",
    "creationTimestamp",
    "deletionTimestamp",
    "labels",
    "lastProbeTime",
];

pub fn is_bundle_path(path: &str) -> bool {
    path.contains("yamls/namespaced/") || path.contains("yamls/cluster/")
}

/// Recognises an object from such a bundle in a file that was taken out of it. The JSON is the YAML reader's, which has no spaces.
pub fn is_bundle_object(json: &[u8]) -> bool {
    NEVER_TEXT
        .iter()
        .any(|field| memmem::find(json, format!("\"{field}\":\"null\"").as_bytes()).is_some())
}

pub fn has_null_string(json: &[u8]) -> bool {
    static NULL_STRING: LazyLock<Finder> = LazyLock::new(|| Finder::new(b":\"null\""));
    NULL_STRING.find(json).is_some()
}

pub fn without_null_strings(json: &[u8]) -> Option<Vec<u8>> {
    let mut object: Value = serde_json::from_slice(json).ok()?;
    drop_null_strings(&mut object, "");
    serde_json::to_vec(&object).ok()
}

/// The recursion is safe, since the parser has limited the depth.
fn drop_null_strings(value: &mut Value, parent: &str) {
    match value {
        // A label may truly be "null", and an empty one matters by its key.
        Value::Object(_)
            if matches!(
                parent,
                "labels" | "annotations" | "matchLabels" | "nodeSelector"
            ) => {}
        Value::Object(members) => {
            let may_be_null = |key: &str| match parent {
                "selector" => !matches!(key, "matchLabels" | "matchExpressions"),
                "metadata" | "targetRef" => key == "name",
                _ => false,
            };
            members.retain(|key, value| value != "null" || may_be_null(key));
            members
                .iter_mut()
                .for_each(|(key, value)| drop_null_strings(value, key));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| drop_null_strings(item, parent)),
        _ => {}
    }
}
