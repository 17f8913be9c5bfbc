//! Turns a saved file that was read back into the input that was saved.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use podsane_engine::contract::UnixTime;
use podsane_input::Input;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::{Mask, Selection};
use podsane_objects::object::{Notice, Object};
use podsane_objects::store::{Coverage, KindScope, Snapshot};
use podsane_objects::terminal::counted;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::format::{CONTENT, Maskers, OBJECT, RUN, SavedKind, SavedObject, SavedRun, VERSION};

/// If the input holds a saved file, unwraps it and returns its time.
pub fn restore(
    input: &mut Input,
    selection: &Selection,
    is_declared_complete: bool,
) -> Option<UnixTime> {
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
            restore_scope(&run, is_declared_complete, &mut snapshot.scope);
            if run.problems > 0 {
                let problems = counted(run.problems, "problem");
                input.problems.push(notice(format!(
                    "the run that saved this file met {problems} with its input, so the file is incomplete"
                )));
            }
            // A saved file that was left in a folder would otherwise bring fixed faults back in silence.
            if input.files_read > 1 {
                let message = "this file was made by --save, and its objects are checked together with the other files";
                input.notes.push(notice(message.into()));
            }
            let lacking = lacking_fields(&run, selection);
            input.notes.extend(lacking.map(notice));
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
        _ => bail!("two saved files cannot be checked together; use --each"),
    };
    let version = content::<Value>(run)?["version"].take();
    ensure!(
        version == VERSION,
        "it was saved in format version {version}, and this podsane reads version {VERSION}"
    );
    let mut run: SavedRun = content(run)?;

    let mut maskers = Maskers::new(selection);
    let first_unit = u32::try_from(snapshot.units.len())?;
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
        migrate_kind_of_rows(&object.key.kind, &mut run);
        snapshot.objects.push(Arc::new(object));
    }
    snapshot.units.extend_from_slice(&run.units);
    Ok(run)
}

/// The first release listed the rows of a table under the kind that they show. It never saved whole objects of that
/// kind from a cluster beside them.
fn migrate_kind_of_rows(kind: &GroupKind, run: &mut SavedRun) {
    let is_listed = |saved: &SavedKind| kind.is(&saved.group, &saved.kind);
    let Some(shown) = kind.shown_by_row() else {
        return;
    };
    if !run.kinds.iter().any(is_listed) {
        run.kinds
            .retain(|saved| !(saved.group.is_empty() && saved.kind == shown));
        run.kinds.push(SavedKind {
            group: kind.group.clone(),
            kind: kind.kind.clone(),
            coverage: Coverage::Inferred,
            fields: true.into(),
        });
    }
}

fn content<T: DeserializeOwned>(wrapper: &Object) -> Result<T> {
    let mut whole: Value = serde_json::from_slice(&wrapper.json.bytes())?;
    // serde's own message would quote the value.
    serde_path_to_error::deserialize(whole[CONTENT].take()).map_err(|error| {
        anyhow!(
            "a {} is damaged: `{}` lacks a field or is of the wrong type",
            wrapper.key.kind,
            error.path()
        )
    })
}

fn restore_scope(run: &SavedRun, is_declared_complete: bool, scope: &mut Vec<KindScope>) {
    for saved in &run.kinds {
        let kind = GroupKind::new(&saved.group, &saved.kind);
        let coverage = match &saved.coverage {
            Coverage::Inferred if is_declared_complete && !run.was_declared_complete => {
                Coverage::Complete
            }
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

fn has_fields(tree: &Value, mask: &Mask) -> bool {
    *tree == true
        || matches!(mask, Mask::Fields(fields) if fields.iter().all(|(name, below)| has_fields(&tree[name], below)))
}
