//! Writes a saved file.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::UnixTime;
use podsane_engine::free_text::FreeText;
use podsane_input::Input;
use podsane_objects::files;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::{Mask, Selection};
use podsane_objects::store::KindScope;
use serde::Serialize;
use serde_json::{Value, json};

use super::format::{CONTENT, Maskers, OBJECT, RUN, SavedKind, SavedObject, SavedRun, VERSION};
use super::redact::{Redactor, is_secret_kind};

/// What to save of one reading.
pub struct Saving<'a> {
    pub input: &'a Input,
    /// The kinds and fields to keep.
    pub selection: &'a Selection,
    /// The fields among those that the policies have marked as free text.
    pub free_text: &'a [FreeText],
    pub now: Option<UnixTime>,
    /// `--complete` was given.
    pub was_declared_complete: bool,
}

impl Saving<'_> {
    pub fn write(&self, path: &Path) -> Result<()> {
        files::replace_private(path, |out| self.write_list(out))
    }

    fn keeps(&self, kind: &GroupKind) -> bool {
        self.selection.wants(kind) && !is_secret_kind(kind)
    }

    fn write_list(&self, out: &mut dyn Write) -> io::Result<()> {
        // Each run has a name of its own. Otherwise one would replace the other when two saved files are read
        // together, and that mistake would go unnoticed.
        let name = Timestamp::now().as_nanosecond().to_string();
        writeln!(out, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
        write!(out, "{}", wrap(RUN, &name, &self.run()))?;

        let mut maskers = Maskers::new(self.selection);
        let mut redactor = Redactor::new(self.free_text);
        for (position, object) in self.input.snapshot.objects.iter().enumerate() {
            let kind = &object.key.kind;
            if !self.keeps(kind) {
                continue;
            }
            let masked = maskers
                .apply(kind, &object.json.bytes())
                .map_err(io::Error::other)?;
            let mut item: Value = serde_json::from_slice(&masked)?;
            redactor.redact(kind, &mut item);
            let is_from_cluster = object.uid.is_some() || object.resource_version.is_some();
            if !is_from_cluster || object.unit.is_some() || kind.group == EVIDENCE_GROUP {
                let saved = SavedObject::new(object, item);
                item = wrap(OBJECT, &position.to_string(), &saved);
            }
            write!(out, ",\n{item}")?;
        }
        writeln!(out, "\n]}}")
    }

    fn run(&self) -> SavedRun {
        let snapshot = &self.input.snapshot;
        let saved_kind = |KindScope { kind, coverage }: &KindScope| SavedKind {
            group: kind.group.clone(),
            kind: kind.kind.clone(),
            coverage: coverage.clone(),
            fields: field_tree(&self.selection.mask_for(kind)),
        };
        let kept = snapshot.scope.iter().filter(|it| self.keeps(&it.kind));
        SavedRun {
            version: VERSION,
            now: self.now,
            kinds: kept.map(saved_kind).collect(),
            units: snapshot.units.clone(),
            problems: self.input.problems.len(),
            was_declared_complete: self.was_declared_complete,
        }
    }
}

/// The uid makes the reader take it for an object of a dump, which it passes on unchanged.
fn wrap(kind: &str, name: &str, content: &impl Serialize) -> Value {
    let api_version = format!("{EVIDENCE_GROUP}/v1");
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": name}, CONTENT: content})
}

fn field_tree(mask: &Mask) -> Value {
    match mask {
        Mask::Whole => true.into(),
        Mask::Fields(fields) => fields
            .iter()
            .map(|(name, below)| (name, field_tree(below)))
            .collect(),
    }
}
