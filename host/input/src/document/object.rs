//! Decides what a map is, and makes an object of it if it is one.

use std::rc::Rc;

use podsane_objects::json::masker::{Identity, set_namespace, set_type, without_null_strings};
use podsane_objects::json::project::{CompiledMask, IdentityField, Pass, Projection};
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Location, ObjectKey};

use super::kinds::{Kind, Type, usual_api_version};
use super::{Context, Documents, Untyped};
use crate::collection::Change;
use crate::failure::Failure;
use crate::kustomize;
use crate::window::count_lines;

type FieldLines = Box<[(Box<str>, u64)]>;

/// A sound JSON map.
pub struct Raw<'j> {
    pub json: &'j [u8],
    pub line: u64,
    /// Given when `json` no longer has the file's line breaks.
    pub field_lines: Option<FieldLines>,
}

impl Raw<'_> {
    fn take_field_lines(&mut self, compiled: &CompiledMask) -> FieldLines {
        self.field_lines.take().unwrap_or_else(|| {
            let mut trace = Vec::new();
            let _ = compiled.project(
                self.json,
                &mut Vec::new(),
                Pass { trace: Some(&mut trace), ..Pass::whole(usize::MAX) },
            );
            let (mut counted, mut line) = (0, self.line);
            let to_line = |(pointer, offset)| {
                line += count_lines(&self.json[std::mem::replace(&mut counted, offset)..offset]);
                (pointer, line)
            };
            trace.into_iter().map(to_line).collect()
        })
    }
}

impl Documents<'_, '_> {
    pub(super) fn read_map(&mut self, mut raw: Raw, projection: &Projection, context: Context) -> Result<(), Failure> {
        let identity = Identity::of(raw.json, projection);
        let has_name = identity.name.is_some() || identity.generate_name.is_some();
        if kustomize::is_kustomization(self.file, identity.api_version.as_deref()) {
            self.reader.kustomizations.read(self.file, raw.json);
            return Ok(());
        }
        if identity.kind.is_none() && self.read_unkinded(&raw, context)? {
            return Ok(());
        }
        let inherited = context.item_type;
        let Some(kind) = identity.kind.as_deref().or(inherited.map(|item| &*item.kind)) else {
            if has_name && context.wrappers > 0 {
                let any = self.reader.kinds.any.clone();
                self.mask_again(&raw, None);
                let field_lines = if identity.is_from_cluster() { Box::default() } else { raw.take_field_lines(&any) };
                self.untyped.push(Untyped { json: self.masked.as_slice().into(), line: raw.line, field_lines });
            } else if identity.api_version.is_some() && projection.offset(IdentityField::Metadata).is_some() {
                self.problem(raw.line, "an object has no `kind`");
            }
            return Ok(());
        };
        let inherited_version = inherited.filter(|item| item.kind == kind).map(|item| &*item.api_version);
        // A chart's values often have a `kind`, but then no name.
        let usual_version = usual_api_version(kind).filter(|_| has_name);
        let Some(api_version) = identity.api_version.as_deref().or(inherited_version).or(usual_version) else {
            return Ok(());
        };
        if !has_name {
            return self.read_nameless(
                &raw,
                projection,
                &Type { api_version: api_version.into(), kind: kind.into() },
                context,
            );
        }

        let kind = self.reader.kinds.get(api_version, kind);
        self.mask_again(&raw, Some(&kind));
        if identity.kind.is_none() || identity.api_version.is_none() {
            set_type(&mut self.masked, projection, api_version, &kind.name.kind);
        }
        self.hold(raw, identity, &kind, context);
        Ok(())
    }

    /// Masks the map anew, unless the guess at its kind was right.
    fn mask_again(&mut self, raw: &Raw, kind: Option<&Rc<Kind>>) {
        if self.masked_as.as_ref().map(Rc::as_ptr) != kind.map(Rc::as_ptr) {
            self.masked.clear();
            let compiled = kind.map_or(&*self.reader.kinds.any, |kind| &kind.compiled);
            let _ = compiled.project(raw.json, &mut self.masked, Pass::whole(usize::MAX));
        }
    }

    fn hold(&mut self, mut raw: Raw, identity: Identity, kind: &Kind, context: Context) {
        let is_manifest = !identity.is_from_cluster();
        if !is_manifest && let Some(cleaned) = without_null_strings(&self.masked) {
            self.masked = cleaned;
        }
        let namespace = self.settle_namespace(&identity, &kind.name, context);
        let name = identity.name.as_deref().or(identity.generate_name.as_deref()).unwrap_or_default();
        let key = ObjectKey { kind: kind.name.clone(), namespace, name: name.into() };
        let mut object = identity.object(key, self.reader.packer.pack(&self.masked));

        // The lines here are not those of the file that the object was made from.
        let origin = self.template.clone().or_else(|| is_manifest.then(|| kustomize::origin(raw.json)).flatten());
        if origin.is_none() && is_manifest && kind.is_wanted {
            object.field_lines = raw.take_field_lines(&kind.compiled);
        }
        let line = origin.is_none().then_some(raw.line);
        object.location = Some(Location { path: origin.unwrap_or_else(|| self.file.path.clone()), line });

        let change = match context.change {
            Some(change) => change,
            None if identity.name.is_none() => Change::Generate,
            None if is_manifest => Change::Define,
            None => Change::Observe,
        };
        self.is_relevant = true;
        self.release();
        self.held = Some((object, change));
    }

    /// The namespace for the object's key. One that the reader supplies is also written into the object.
    fn settle_namespace(&mut self, identity: &Identity, kind: &GroupKind, context: Context) -> Box<str> {
        let (is_namespaced, is_manifest) = (kind.is_known_namespaced(), !identity.is_from_cluster());
        if !is_namespaced && !kind.is_custom() {
            return Box::default();
        }
        if let Some(stated) = identity.namespace.as_deref().filter(|&stated| is_namespaced || stated != "null") {
            return stated.into();
        }
        match context.namespace.or(self.reader.options.namespace.filter(|_| is_manifest)) {
            Some(supplied) => {
                set_namespace(&mut self.masked, supplied);
                supplied.into()
            }
            None if is_namespaced || is_manifest => "default".into(),
            None => Box::default(),
        }
    }
}
