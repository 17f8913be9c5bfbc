//! Makes a stored object out of an object's JSON.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::packed::Packed;
use super::project::{CompiledMask, IdentityField, Pass, Projection};
use super::{token, write_string};
use crate::kind::GroupKind;
use crate::mask::Mask;
use crate::object::{Object, ObjectKey};

/// Masks objects that are already in memory as JSON. Making one is the slow part, so keep it.
pub struct Masker {
    compiled: CompiledMask,
}

impl Masker {
    pub fn new(mask: &Mask) -> Self {
        Self {
            compiled: CompiledMask::new(mask),
        }
    }

    /// Appends the masked JSON, on one line.
    pub fn apply(&self, json: &[u8], masked: &mut Vec<u8>) -> Result<()> {
        let length = masked.len();
        self.project(json, masked)
            .map(drop)
            .inspect_err(|_| masked.truncate(length))
    }

    /// One object from an API server. The items of its lists name neither their version nor their kind.
    pub fn object(&self, json: &[u8], api_version: &str, kind: &Arc<GroupKind>) -> Result<Object> {
        let mut masked = Vec::with_capacity(json.len() / 4);
        let projection = self.project(json, &mut masked)?;
        let identity = Identity::of(json, &projection);
        let name = identity
            .name
            .as_deref()
            .ok_or_else(|| anyhow!("an object has no name"))?;
        let namespace = identity.namespace.as_deref().unwrap_or_default();
        let key = ObjectKey {
            kind: kind.clone(),
            namespace: namespace.into(),
            name: name.into(),
        };
        if (identity.api_version.as_deref(), identity.kind.as_deref())
            != (Some(api_version), Some(&kind.kind))
        {
            set_type(&mut masked, &projection, api_version, &kind.kind);
        }
        Ok(identity.object(key, masked.as_slice().into()))
    }

    fn project(&self, json: &[u8], masked: &mut Vec<u8>) -> Result<Projection> {
        let projection =
            (self.compiled.project(json, masked, Pass::whole(usize::MAX))).map_err(|stop| {
                anyhow!(
                    "invalid JSON at byte {}: {}",
                    stop.offset,
                    stop.fault.cause()
                )
            })?;
        ensure!(
            token::next(json, projection.end).is_err(),
            "invalid JSON at byte {}: text follows the value",
            projection.end
        );
        Ok(projection)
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
    pub fn of(json: &'j [u8], projection: &Projection) -> Self {
        let text = |identity_field| projection.text(json, identity_field);
        Self {
            api_version: text(IdentityField::ApiVersion),
            kind: text(IdentityField::Kind),
            name: text(IdentityField::Name),
            generate_name: text(IdentityField::GenerateName),
            namespace: text(IdentityField::Namespace),
            uid: text(IdentityField::Uid),
            resource_version: text(IdentityField::ResourceVersion),
        }
    }

    pub fn is_from_cluster(&self) -> bool {
        self.uid.is_some() || self.resource_version.is_some()
    }

    pub fn object(&self, key: ObjectKey, masked: Packed) -> Object {
        Object {
            key,
            uid: self.uid.as_deref().map(Into::into),
            resource_version: self
                .resource_version
                .as_ref()
                .and_then(|version| version.parse().ok()),
            json: masked,
            location: None,
            field_lines: Box::default(),
            unit: None,
        }
    }
}

/// Writes `apiVersion` and `kind` into the masked JSON of a map that is not empty.
pub fn set_type(masked: &mut Vec<u8>, projection: &Projection, api_version: &str, kind: &str) {
    masked.pop();
    masked.extend_from_slice(b",\"apiVersion\":");
    write_string(masked, api_version);
    masked.extend_from_slice(b",\"kind\":");
    write_string(masked, kind);
    masked.push(b'}');
    if projection
        .offset(IdentityField::ApiVersion)
        .or(projection.offset(IdentityField::Kind))
        .is_some()
    {
        let mut without_repeats = Vec::new();
        if CompiledMask::WHOLE
            .project(masked, &mut without_repeats, Pass::whole(usize::MAX))
            .is_ok()
        {
            *masked = without_repeats;
        }
    }
}

/// Writes the namespace into the masked JSON of an object that has a name.
pub fn set_namespace(masked: &mut Vec<u8>, namespace: &str) {
    let mut projected = Vec::new();
    let compiled = CompiledMask::new(&Mask::Whole);
    let Ok(projection) = compiled.project(masked, &mut projected, Pass::whole(usize::MAX)) else {
        return;
    };
    let Some(start) = projection.offset(IdentityField::Metadata) else {
        return;
    };
    let Ok(end) = token::value(masked, start, usize::MAX, &mut Vec::new()) else {
        return;
    };
    let mut member = b",\"namespace\":".to_vec();
    write_string(&mut member, namespace);
    masked.splice(end - 1..end - 1, member);
    projected.clear();
    // An empty namespace may be there already.
    if compiled
        .project(masked, &mut projected, Pass::whole(usize::MAX))
        .is_ok()
    {
        *masked = projected;
    }
}
