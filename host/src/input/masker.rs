//! Makes a stored object out of an object's JSON.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use serde_json::Value;

use super::json::sieve::{Landmark, Pass, Sieve, Sifted};
use super::json::{token, write_string};
use crate::kind::GroupKind;
use crate::mask::Mask;
use crate::object::{Object, ObjectKey};

/// Masks objects that are already in memory as JSON. Making one is the slow part, so keep it.
pub struct Masker {
    sieve: Sieve,
}

impl Masker {
    pub fn new(mask: &Mask) -> Self {
        Self { sieve: Sieve::new(mask) }
    }

    /// Appends the masked JSON, on one line.
    pub fn apply(&self, json: &[u8], masked: &mut Vec<u8>) -> Result<()> {
        let length = masked.len();
        self.sift(json, masked).map(drop).inspect_err(|_| masked.truncate(length))
    }

    /// One object from an API server. The items of its lists name neither their version nor their kind.
    pub fn object(&self, json: &[u8], api_version: &str, kind: &Arc<GroupKind>) -> Result<Object> {
        let mut masked = Vec::with_capacity(json.len() / 4);
        let sifted = self.sift(json, &mut masked)?;
        let identity = Identity::of(json, &sifted);
        let name = identity.name.as_deref().ok_or_else(|| anyhow!("an object has no name"))?;
        let namespace = identity.namespace.as_deref().unwrap_or_default();
        let key = ObjectKey { kind: kind.clone(), namespace: namespace.into(), name: name.into() };
        if (identity.api_version.as_deref(), identity.kind.as_deref()) != (Some(api_version), Some(&kind.kind)) {
            set_type(&mut masked, &sifted, api_version, &kind.kind);
        }
        Ok(identity.object(key, Bytes::copy_from_slice(&masked)))
    }

    fn sift(&self, json: &[u8], masked: &mut Vec<u8>) -> Result<Sifted> {
        let sifted = (self.sieve.sift(json, masked, Pass::whole(usize::MAX)))
            .map_err(|stop| anyhow!("invalid JSON at byte {}: {}", stop.offset, stop.fault.cause()))?;
        ensure!(token::next(json, sifted.end).is_err(), "invalid JSON at byte {}: text follows the value", sifted.end);
        Ok(sifted)
    }
}

/// The fields that say which object this is. An empty one is as good as absent.
pub struct Identity<'j> {
    pub api_version: Option<Cow<'j, str>>,
    pub kind: Option<Cow<'j, str>>,
    pub name: Option<Cow<'j, str>>,
    pub generate_name: Option<Cow<'j, str>>,
    pub namespace: Option<Cow<'j, str>>,
    uid: Option<Cow<'j, str>>,
    resource_version: Option<Cow<'j, str>>,
}

impl<'j> Identity<'j> {
    pub fn of(json: &'j [u8], sifted: &Sifted) -> Self {
        let text = |landmark| sifted.text(json, landmark);
        Self {
            api_version: text(Landmark::ApiVersion),
            kind: text(Landmark::Kind),
            name: text(Landmark::Name),
            generate_name: text(Landmark::GenerateName),
            namespace: text(Landmark::Namespace),
            uid: text(Landmark::Uid),
            resource_version: text(Landmark::ResourceVersion),
        }
    }

    pub fn is_from_cluster(&self) -> bool {
        self.uid.is_some() || self.resource_version.is_some()
    }

    pub fn object(&self, key: ObjectKey, masked: Bytes) -> Object {
        Object {
            key,
            uid: self.uid.as_deref().map(Into::into),
            resource_version: self.resource_version.as_ref().and_then(|version| version.parse().ok()),
            json: masked,
            location: None,
            field_lines: Box::default(),
        }
    }
}

/// Writes `apiVersion` and `kind` into the masked JSON of a map that is not empty.
pub fn set_type(masked: &mut Vec<u8>, sifted: &Sifted, api_version: &str, kind: &str) {
    masked.pop();
    masked.extend_from_slice(b",\"apiVersion\":");
    write_string(masked, api_version);
    masked.extend_from_slice(b",\"kind\":");
    write_string(masked, kind);
    masked.push(b'}');
    if sifted.offset(Landmark::ApiVersion).or(sifted.offset(Landmark::Kind)).is_some() {
        let mut without_repeats = Vec::new();
        if Sieve::WHOLE.sift(masked, &mut without_repeats, Pass::whole(usize::MAX)).is_ok() {
            *masked = without_repeats;
        }
    }
}

/// Writes the namespace into the masked JSON of an object that has a name.
pub fn set_namespace(masked: &mut Vec<u8>, namespace: &str) {
    let mut sifted_again = Vec::new();
    let sieve = Sieve::new(&Mask::Whole);
    let Ok(sifted) = sieve.sift(masked, &mut sifted_again, Pass::whole(usize::MAX)) else { return };
    let Some(start) = sifted.offset(Landmark::Metadata) else { return };
    let Ok(end) = token::value(masked, start, usize::MAX, &mut Vec::new()) else { return };
    let mut member = b",\"namespace\":".to_vec();
    write_string(&mut member, namespace);
    masked.splice(end - 1..end - 1, member);
    sifted_again.clear();
    // An empty namespace may be there already.
    if sieve.sift(masked, &mut sifted_again, Pass::whole(usize::MAX)).is_ok() {
        *masked = sifted_again;
    }
}

/// Rancher's and Harvester's bundles write the string "null" for whatever is empty. None if there is none.
pub fn without_null_strings(masked: &[u8]) -> Option<Vec<u8>> {
    static NULL_STRING: std::sync::LazyLock<memchr::memmem::Finder> =
        std::sync::LazyLock::new(|| memchr::memmem::Finder::new(b":\"null\""));
    NULL_STRING.find(masked)?;
    let mut object: Value = serde_json::from_slice(masked).ok()?;
    drop_null_strings(&mut object, "");
    serde_json::to_vec(&object).ok()
}

/// The parser has bounded the depth.
fn drop_null_strings(value: &mut Value, parent: &str) {
    match value {
        // A label may truly be "null", and an empty one matters by its key.
        Value::Object(_) if matches!(parent, "labels" | "annotations" | "matchLabels" | "nodeSelector") => {}
        Value::Object(members) => {
            let may_be_null = |key: &str| match parent {
                "selector" => !matches!(key, "matchLabels" | "matchExpressions"),
                "metadata" | "targetRef" => key == "name",
                _ => false,
            };
            members.retain(|key, value| value != "null" || may_be_null(key));
            members.iter_mut().for_each(|(key, value)| drop_null_strings(value, key));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drop_null_strings(item, parent)),
        _ => {}
    }
}
