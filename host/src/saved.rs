//! The file of `--save`: what was judged, as an input that gives the same findings and is safe to attach to a ticket.
//!
//! It is a Kubernetes List, so every reader of dumps opens it. A cluster's objects are its items as they are. What a
//! dump cannot say travels in two kinds of the group `podsane`: one `SavedRun` holds the coverage, the units and the
//! time, and a `SavedObject` wraps each manifest and each piece of node evidence with its unit and its place.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;
use podsane_engine::contract::UnixTime;
use podsane_input::Input;
use podsane_objects::files;
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use podsane_objects::object::{FieldLine, Location, Notice, Object, ObjectKey};
use podsane_objects::store::{Coverage, KindScope, Snapshot, Unit};
use podsane_objects::terminal::counted;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const VERSION: u64 = 1;
const RUN: &str = "SavedRun";
const OBJECT: &str = "SavedObject";
/// The field under which both kinds keep their content.
const CONTENT: &str = "saved";

/// These are left out even if a policy asks for them, since they hold environment values and credentials.
const SECRET_KINDS: [&str; 2] = ["Secret", "ConfigMap"];
const SECRET_FIELDS: [&str; 6] = [
    "env",
    "envFrom",
    "args",
    "command",
    "httpHeaders",
    "managedFields",
];
/// A copy of the whole object, as kubectl applied it.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The keys of these maps are chosen by users, so `env` there is only a label.
const LABEL_MAPS: [&str; 5] = [
    "labels",
    "annotations",
    "matchLabels",
    "nodeSelector",
    "selector",
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedRun {
    version: u64,
    /// None leaves it to the newest time in the objects.
    now: Option<UnixTime>,
    kinds: Vec<SavedKind>,
    units: Vec<Unit>,
    /// How many inputs could not be read.
    problems: usize,
    /// `--complete` was given, so a kind that is still not complete is known to have gaps.
    was_vouched_for: bool,
}

#[derive(Serialize, Deserialize)]
struct SavedKind {
    group: String,
    kind: String,
    coverage: Coverage,
    /// As a tree, in which `true` keeps all that lies below.
    fields: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedObject {
    namespace: Box<str>,
    name: Box<str>,
    unit: Option<u32>,
    location: Option<(Arc<str>, Option<u64>)>,
    field_lines: Vec<(usize, Box<str>, u64)>,
    object: Value,
}

/// What to save of one reading.
pub struct Saving<'a> {
    pub input: &'a Input,
    /// The kinds and fields to keep.
    pub selection: &'a Selection,
    pub now: Option<UnixTime>,
    pub was_vouched_for: bool,
}

impl Saving<'_> {
    pub fn write(&self, path: &Path) -> Result<()> {
        // A forgotten value makes the first input the name of the file to write.
        if path
            .metadata()
            .is_ok_and(|existing| existing.is_file() && existing.len() > 0)
        {
            let is_saved =
                files::read_text(path).is_ok_and(|text| text.contains(&format!("\"{RUN}\"")));
            ensure!(
                is_saved,
                "{} exists and was not made by --save, so it is left as it is",
                path.display()
            );
        }
        files::replace(path, |out| self.write_list(out))
    }

    fn write_list(&self, out: &mut dyn Write) -> io::Result<()> {
        let snapshot = &self.input.snapshot;
        let is_kept = |kind: &GroupKind| {
            self.selection.wants(kind)
                && !(kind.group.is_empty() && SECRET_KINDS.contains(&kind.kind.as_str()))
        };
        let saved_kind = |KindScope { kind, coverage }: &KindScope| SavedKind {
            group: kind.group.clone(),
            kind: kind.kind.clone(),
            coverage: coverage.clone(),
            fields: field_tree(&self.selection.mask_for(kind)),
        };
        let run = SavedRun {
            version: VERSION,
            now: self.now,
            kinds: snapshot
                .scope
                .iter()
                .filter(|scope| is_kept(&scope.kind))
                .map(saved_kind)
                .collect(),
            units: snapshot.units.clone(),
            problems: self.input.problems.len(),
            was_vouched_for: self.was_vouched_for,
        };
        // Two saved files must not replace each other's run, or reading both would go unnoticed.
        let name = k8s_openapi::jiff::Timestamp::now()
            .as_nanosecond()
            .to_string();
        write!(
            out,
            "{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}",
            wrap(RUN, &name, &run)
        )?;

        let mut maskers = Maskers::new(self.selection);
        for (position, object) in snapshot
            .objects
            .iter()
            .enumerate()
            .filter(|(_, object)| is_kept(&object.key.kind))
        {
            let masked = maskers
                .apply(&object.key.kind, &object.json.bytes())
                .map_err(io::Error::other)?;
            let mut item: Value = serde_json::from_slice(&masked)?;
            remove_secrets(&mut item);
            let is_from_cluster = object.uid.is_some() || object.resource_version.is_some();
            if !is_from_cluster || object.unit.is_some() || object.key.kind.group == EVIDENCE_GROUP
            {
                item = wrap(
                    OBJECT,
                    &position.to_string(),
                    &SavedObject::new(object, item),
                );
            }
            write!(out, ",\n{item}")?;
        }
        writeln!(out, "\n]}}")
    }
}

/// The uid makes the reader take it for an object of a dump, which it passes on unchanged.
fn wrap(kind: &str, name: &str, content: &impl Serialize) -> Value {
    let api_version = format!("{EVIDENCE_GROUP}/v1");
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": name}, CONTENT: content})
}

/// The parser has bounded the depth.
fn remove_secrets(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|key, _| !SECRET_FIELDS.contains(&key.as_str()));
            for (key, member) in members {
                match member {
                    Value::Object(labels) if LABEL_MAPS.contains(&key.as_str()) => {
                        drop(labels.remove(LAST_APPLIED))
                    }
                    other => remove_secrets(other),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(remove_secrets),
        _ => {}
    }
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

fn has_fields(tree: &Value, mask: &Mask) -> bool {
    *tree == true
        || matches!(mask, Mask::Fields(fields) if fields.iter().all(|(name, below)| has_fields(&tree[name], below)))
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

/// If the input holds a saved file, unwraps it and returns its time.
pub fn restore(input: &mut Input, selection: &Selection, is_vouched_for: bool) -> Option<UnixTime> {
    if !input
        .snapshot
        .scope
        .iter()
        .any(|scope| is_wrapper(&scope.kind))
    {
        return None;
    }
    let (wrappers, objects): (Vec<_>, Vec<_>) = input
        .snapshot
        .objects
        .iter()
        .cloned()
        .partition(|object| is_wrapper(&object.key.kind));
    let scope = input
        .snapshot
        .scope
        .iter()
        .filter(|scope| !is_wrapper(&scope.kind))
        .cloned()
        .collect();
    let mut snapshot = Snapshot {
        objects,
        scope,
        units: input.snapshot.units.clone(),
        history: input.snapshot.history.clone(),
    };
    let location = wrappers
        .first()
        .and_then(|wrapper| wrapper.location.clone());
    let notice = |message: String| Notice {
        message,
        location: location.clone(),
    };

    let mut now = None;
    match unwrap_objects(&wrappers, selection, &mut snapshot) {
        Ok(run) => {
            now = run.now;
            restore_scope(&run, is_vouched_for, &mut snapshot.scope);
            let problems = counted(run.problems, "problem");
            let incomplete = format!(
                "the run that saved this file met {problems} with its input, so it is incomplete"
            );
            input
                .problems
                .extend((run.problems > 0).then(|| notice(incomplete)));
            // One that was left in a folder would otherwise bring mended faults back without a word.
            let mixed = "this file was made by --save, and what it holds is judged together with the other files";
            input
                .notes
                .extend((input.files_read > 1).then(|| notice(mixed.into())));
            input
                .notes
                .extend(lacking_fields(&run, selection).map(notice));
        }
        Err(error) => input.problems.push(notice(format!("{error:#}"))),
    }
    input.snapshot = Arc::new(snapshot);
    now
}

fn is_wrapper(kind: &GroupKind) -> bool {
    kind.group == EVIDENCE_GROUP && [RUN, OBJECT].contains(&kind.kind.as_str())
}

/// Adds the wrapped objects and their units to the snapshot.
fn unwrap_objects(
    wrappers: &[Arc<Object>],
    selection: &Selection,
    snapshot: &mut Snapshot,
) -> Result<SavedRun> {
    let (runs, objects): (Vec<_>, Vec<_>) = wrappers
        .iter()
        .partition(|wrapper| wrapper.key.kind.kind == RUN);
    let run = match runs[..] {
        [run] => run,
        [] => bail!("this saved file has lost its {RUN}"),
        _ => bail!("two saved files cannot be judged together; use --each"),
    };
    let version = content::<Value>(run)?["version"].take();
    ensure!(
        version == VERSION,
        "it was saved in format version {version}, and this podsane reads version {VERSION}"
    );
    let run: SavedRun = content(run)?;

    let (mut maskers, first_unit) = (
        Maskers::new(selection),
        u32::try_from(snapshot.units.len())?,
    );
    for wrapper in objects {
        let mut object = content::<SavedObject>(wrapper)?.into_object(&mut maskers)?;
        ensure!(
            object
                .unit
                .is_none_or(|unit| (unit as usize) < run.units.len()),
            "{} is in no saved unit",
            object.key
        );
        object.unit = object.unit.map(|unit| first_unit + unit);
        snapshot.objects.push(Arc::new(object));
    }
    snapshot.units.extend_from_slice(&run.units);
    Ok(run)
}

fn content<T: DeserializeOwned>(wrapper: &Object) -> Result<T> {
    let mut whole: Value = serde_json::from_slice(&wrapper.json.bytes())?;
    serde_path_to_error::deserialize(whole[CONTENT].take())
        .with_context(|| format!("a {} is damaged", wrapper.key.kind))
}

fn restore_scope(run: &SavedRun, is_vouched_for: bool, scope: &mut Vec<KindScope>) {
    for saved in &run.kinds {
        let kind = GroupKind::new(&saved.group, &saved.kind);
        let coverage = match &saved.coverage {
            Coverage::Inferred if is_vouched_for && !run.was_vouched_for => Coverage::Complete,
            coverage => coverage.clone(),
        };
        match scope.iter_mut().find(|read| read.kind == kind) {
            // Another input has what the cluster refused.
            Some(_) if matches!(coverage, Coverage::Unavailable(_)) => {}
            Some(read) => read.coverage = coverage,
            None => scope.push(KindScope { kind, coverage }),
        }
    }
}

/// A field that was cut when the file was saved looks like one that the object never had.
fn lacking_fields(run: &SavedRun, selection: &Selection) -> Option<String> {
    let kinds = run
        .kinds
        .iter()
        .map(|saved| (GroupKind::new(&saved.group, &saved.kind), &saved.fields));
    let lacking = kinds.filter(|(kind, fields)| !has_fields(fields, &selection.mask_for(kind)));
    let lacking: Vec<_> = lacking.map(|(kind, _)| kind.to_string()).collect();
    (!lacking.is_empty()).then(|| {
        format!(
            "this file was saved without some fields of {} that are read now, so findings may be wrong",
            lacking.join(", ")
        )
    })
}

impl SavedObject {
    fn new(object: &Object, masked: Value) -> Self {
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

    fn into_object(self, maskers: &mut Maskers) -> Result<Object> {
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
struct Maskers<'a> {
    selection: &'a Selection,
    by_kind: HashMap<GroupKind, Masker>,
}

impl<'a> Maskers<'a> {
    fn new(selection: &'a Selection) -> Self {
        Self {
            selection,
            by_kind: HashMap::new(),
        }
    }

    fn apply(&mut self, kind: &GroupKind, json: &[u8]) -> Result<Vec<u8>> {
        let masker = self
            .by_kind
            .entry(kind.clone())
            .or_insert_with(|| Masker::new(&self.selection.mask_for(kind)));
        let mut masked = Vec::new();
        masker.apply(json, &mut masked)?;
        Ok(masked)
    }
}
