//! Decides what a map is, and makes an object of it if it is one.

use std::rc::Rc;
use std::sync::Arc;

use memchr::memmem;
use podsane_history::{Write, WriteSource, own_time};
use podsane_manifests::{Manifest, Origin};
use podsane_objects::json::masker::{Identity, set_namespace, set_type};
use podsane_objects::json::project::{CompiledMask, IdentityField, Pass, Projection};
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{FieldLine, Location, ObjectKey};
use podsane_objects::text::buffer::count_lines;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::{KUSTOMIZATION_NAMES, is_json_or_yaml_name};
use serde_json::Value;

use super::documents::{Context, Documents, Lack, Raw, Untyped};
use super::kinds::{Type, usual_api_version};
use super::{rancher, unchecked};
use crate::item::Item;
use crate::masks::KindMask;
use crate::syntax::stray;

const ORIGIN_ANNOTATION: &str = "config.kubernetes.io/origin";

impl Raw<'_> {
    fn take_field_lines(&mut self, compiled: &CompiledMask) -> Box<[FieldLine]> {
        self.field_lines.take().unwrap_or_else(|| {
            let mut trace = Vec::new();
            let _ = compiled.project(
                self.json,
                &mut Vec::new(),
                Pass {
                    trace: Some(&mut trace),
                    ..Pass::whole(usize::MAX)
                },
            );
            let mut counted = 0;
            let mut line = self.line;
            let to_line = |(depth, step, offset)| {
                line += count_lines(&self.json[std::mem::replace(&mut counted, offset)..offset]);
                FieldLine { depth, step, line }
            };
            trace.into_iter().map(to_line).collect()
        })
    }
}

impl Documents<'_, '_> {
    pub fn read_map(
        &mut self,
        mut raw: Raw,
        projection: &Projection,
        context: Context,
    ) -> Result<(), Failure> {
        let identity = Identity::of(raw.json, projection);
        let has_name = identity.name.is_some() || identity.generate_name.is_some();
        let is_kustomization = match identity.api_version.as_deref() {
            Some(api_version) => api_version.starts_with("kustomize.config.k8s.io/"),
            None => KUSTOMIZATION_NAMES.contains(&self.file.name()),
        };
        if is_kustomization {
            self.is_relevant = true;
            self.sink.put(Item::Kustomization(
                self.file.clone(),
                serde_json::from_slice(raw.json).unwrap_or_default(),
            ));
            return Ok(());
        }
        if !has_name && self.read_audit_event(&raw)
            || identity.kind.is_none() && self.read_kindless(&raw, context)?
        {
            return Ok(());
        }
        let stands_alone = identity.kind.is_none() && has_name && context.wrappers == 0;
        let by_path = stands_alone
            .then(|| Type::from_insights_path(self.file))
            .flatten();
        let inherited = context.item_type.or(by_path.as_ref());
        let Some(kind) = identity
            .kind
            .as_deref()
            .or(inherited.map(|item| &*item.kind))
        else {
            if has_name && context.wrappers > 0 {
                let any = self.masks.for_any_kind.clone();
                self.mask_again(&raw, None);
                let field_lines = if identity.is_from_cluster() {
                    Box::default()
                } else {
                    raw.take_field_lines(&any)
                };
                self.untyped.push(Untyped {
                    json: self.masked.as_slice().into(),
                    line: raw.line,
                    field_lines,
                });
            } else if identity.api_version.is_some()
                && projection.offset(IdentityField::Metadata).is_some()
                && (self.file.is_named() || is_json_or_yaml_name(self.file.name()))
            {
                self.problem(raw.line, "an object has no `kind`");
            } else if has_name {
                self.leave_over(raw.line, Lack::Kind, context);
            } else if identity.api_version.is_some()
                || projection.offset(IdentityField::Metadata).is_some()
            {
                self.leave_over(raw.line, Lack::Name, context);
            } else {
                self.leave_over(raw.line, Lack::Everything, context);
            }
            return Ok(());
        };
        let inherited_version = inherited
            .filter(|item| item.kind == kind)
            .map(|item| &*item.api_version);
        // A chart's values often have a `kind`, but then no name.
        let usual_version = usual_api_version(kind).filter(|_| has_name);
        let Some(api_version) = identity
            .api_version
            .as_deref()
            .or(inherited_version)
            .or(usual_version)
        else {
            if has_name {
                let message = format!("a {kind} has no `apiVersion`, and was not checked");
                self.sink
                    .put(Item::Gap(self.file.notice(Some(raw.line), message)));
            } else {
                self.leave_over(raw.line, Lack::Name, context);
            }
            return Ok(());
        };
        // No API server accepts such a kind, and it would look like one that no policy asks for.
        if let Some(character) = kind
            .chars()
            .chain(api_version.chars())
            .find(|c| !c.is_ascii())
        {
            let cause = stray::describe(character).unwrap_or("a character that is not ASCII");
            self.problem(
                raw.line,
                format!("an object's `kind` or `apiVersion` holds {cause}"),
            );
            return Ok(());
        }
        if !has_name {
            return self.read_nameless(
                &raw,
                projection,
                &Type {
                    api_version: api_version.into(),
                    kind: kind.into(),
                },
                context,
            );
        }

        let kind = self.masks.get(api_version, kind);
        if !kind.is_wanted || kind.name.is_custom() {
            self.note_misspelt_kind(&raw, api_version, &kind.name);
            if !identity.is_from_cluster() {
                self.note_wrapped_objects(&raw, &kind.name);
            }
        }
        self.mask_again(&raw, Some(&kind));
        if identity.kind.is_none() || identity.api_version.is_none() {
            set_type(&mut self.masked, projection, api_version, &kind.name.kind);
        }
        self.hold(raw, identity, &kind, context);
        Ok(())
    }

    /// Masks the map anew, unless the guess at its kind was right.
    fn mask_again(&mut self, raw: &Raw, kind: Option<&Rc<KindMask>>) {
        if self.masked_as.as_ref().map(Rc::as_ptr) != kind.map(Rc::as_ptr) {
            self.masked.clear();
            let compiled = kind.map_or(&*self.masks.for_any_kind, |kind| &kind.compiled);
            let _ = compiled.project(raw.json, &mut self.masked, Pass::whole(usize::MAX));
        }
    }

    fn hold(&mut self, mut raw: Raw, identity: Identity, kind: &KindMask, context: Context) {
        let is_manifest = !identity.is_from_cluster();
        if !is_manifest && self.is_yaml && rancher::has_null_string(&self.masked) {
            self.is_from_rancher = self.is_from_rancher || rancher::is_bundle_object(raw.json);
            if let Some(cleaned) = self
                .is_from_rancher
                .then(|| rancher::without_null_strings(&self.masked))
                .flatten()
            {
                self.masked = cleaned;
            }
        }
        let namespace = self.resolve_namespace(&identity, &kind.name, context);
        let name = identity
            .name
            .as_deref()
            .or(identity.generate_name.as_deref())
            .unwrap_or_default();
        let key = ObjectKey {
            kind: kind.name.clone(),
            namespace,
            name: name.into(),
        };
        let mut object = identity.object(key, kind.pack(&self.masked));
        object.location = Some(Location {
            path: self.file.path.clone(),
            line: Some(raw.line),
        });
        if is_manifest && kind.is_wanted {
            object.field_lines = raw.take_field_lines(&kind.compiled);
        }

        let is_generated = identity.name.is_none();
        let item = match context.watched {
            Some(action) => {
                let time = own_time(&kind.name, raw.json);
                Item::Write(Write {
                    object,
                    action,
                    source: WriteSource::Watch,
                    time,
                    author: None,
                })
            }
            None if is_manifest || is_generated => {
                let origin = self
                    .template
                    .clone()
                    .map(Origin::Helm)
                    .or_else(|| kustomize_origin(raw.json));
                Item::Manifest(Box::new(Manifest {
                    object,
                    file: self.file.clone(),
                    origin,
                    is_generated,
                }))
            }
            None => Item::Object(object),
        };
        self.is_relevant = true;
        self.release();
        self.held = Some(item);
    }

    fn note_misspelt_kind(&mut self, raw: &Raw, api_version: &str, kind: &Arc<GroupKind>) {
        if self.spelling_checked.insert(kind.clone())
            && let Some(meant) = unchecked::nearly(kind, self.masks.checked_kinds())
        {
            let group = if meant.group.is_empty() {
                "the core group"
            } else {
                &meant.group
            };
            let message = format!(
                "`{}` of `{api_version}` was not checked; did you mean `{}` of {group}?",
                kind.kind, meant.kind
            );
            self.sink
                .put(Item::Gap(self.file.notice(Some(raw.line), message)));
        }
    }

    pub fn note_wrapped_objects(&mut self, raw: &Raw, kind: &GroupKind) {
        let is_checked =
            |inner: &GroupKind| self.masks.checked_kinds().any(|checked| checked == inner);
        if let Some(inner) = unchecked::wrapped(raw.json, &is_checked) {
            let message = format!(
                "this {kind} wraps a {inner}, which was not checked; pipe what it expands to into podsane"
            );
            self.sink
                .put(Item::Gap(self.file.notice(Some(raw.line), message)));
        }
    }

    /// Finds the namespace for the object's key. One that the reader supplies is also written into the object.
    fn resolve_namespace(
        &mut self,
        identity: &Identity,
        kind: &GroupKind,
        context: Context,
    ) -> Box<str> {
        let is_namespaced = kind.is_known_namespaced();
        let is_manifest = !identity.is_from_cluster();
        if !is_namespaced && !kind.is_custom() {
            return Box::default();
        }
        if let Some(stated) = identity
            .namespace
            .as_deref()
            .filter(|&stated| is_namespaced || !self.is_from_rancher || stated != "null")
        {
            return stated.into();
        }
        match context
            .namespace
            .or(self.options.namespace.filter(|_| is_manifest))
        {
            Some(supplied) => {
                set_namespace(&mut self.masked, supplied);
                supplied.into()
            }
            None if is_namespaced || is_manifest => "default".into(),
            None => Box::default(),
        }
    }
}

/// Reads what `kustomize build` says under `buildMetadata: [originAnnotations]`.
fn kustomize_origin(object: &[u8]) -> Option<Origin> {
    memmem::find(object, ORIGIN_ANNOTATION.as_bytes())?;
    let object: Value = serde_json::from_slice(object).ok()?;
    let annotation = object["metadata"]["annotations"][ORIGIN_ANNOTATION].as_str()?;
    let field = |key| {
        annotation
            .lines()
            .find_map(|line| line.strip_prefix(key))
            .map(|value| value.trim_matches(['"', '\'']))
    };
    let path = field("path: ").or_else(|| field("configuredIn: "))?;
    Some(match field("repo: ") {
        Some(repository) => Origin::Remote(format!("{repository}//{path}").into()),
        None => Origin::Kustomize(path.into()),
    })
}
