//! Tells apart the manifests that are alternatives, as they define one name.

mod cover;
mod shared;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use podsane_objects::object::{Notice, Object};
use podsane_objects::store::Snapshot;

use self::cover::{Unit, cover};
use crate::file::split_path;

/// One manifest. Those of one kind, namespace and name share a slot.
pub struct Definition {
    pub slot: usize,
    pub object: Arc<Object>,
    pub file: Arc<str>,
    /// The folder of the kustomization that made this copy.
    pub built_in: Option<Arc<str>>,
    /// With sorted keys, as their order means nothing. Made only when a name is defined twice.
    canonical: OnceCell<Option<String>>,
}

impl Definition {
    pub fn new(slot: usize, object: Arc<Object>, file: Arc<str>) -> Self {
        Self { slot, object, file, built_in: None, canonical: OnceCell::new() }
    }

    fn folder(&self) -> &str {
        self.built_in.as_deref().unwrap_or(split_path(&self.file).0)
    }

    fn canonical(&self) -> Option<&str> {
        let sort = || {
            let mut value: serde_json::Value = serde_json::from_slice(&self.object.json).ok()?;
            value.sort_all_objects();
            Some(value.to_string())
        };
        self.canonical.get_or_init(sort).as_deref()
    }
}

/// One definition for each of its slots, in their order.
type Set<'d> = Vec<&'d Definition>;

/// The snapshot as one for each overlay, for a policy that does not judge by units.
pub fn snapshots(whole: &Arc<Snapshot>) -> Vec<Arc<Snapshot>> {
    let (mut slots, mut definitions) = (HashMap::default(), Vec::new());
    for (position, object) in whole.objects.iter().enumerate() {
        let Some(unit) = object.unit else { continue };
        let name: Arc<str> = whole.units[unit as usize].name.as_str().into();
        let slot =
            if object.key.name.ends_with('-') { position } else { *slots.entry(&object.key).or_insert(position) };
        definitions.push(Definition { built_in: Some(name.clone()), ..Definition::new(slot, object.clone(), name) });
    }
    if definitions.is_empty() {
        return vec![whole.clone()];
    }
    let snapshot = |set: Set| {
        let from_cluster = whole.objects.iter().filter(|object| object.unit.is_none());
        let objects = from_cluster.chain(set.into_iter().map(|definition| &definition.object)).cloned().collect();
        Arc::new(Snapshot { objects, scope: whole.scope.clone(), units: whole.units.clone() })
    };
    separate(&definitions, &mut Vec::new()).into_iter().map(snapshot).collect()
}

/// At least one set. Each folder is in one or more.
pub fn separate<'d>(definitions: &'d [Definition], notes: &mut Vec<Notice>) -> Vec<Set<'d>> {
    let unit = |folder: &'d str, definitions| Unit {
        folder: folder.split(['/', std::path::MAIN_SEPARATOR]).filter(|step| !matches!(*step, "" | ".")).collect(),
        definitions,
    };
    let mut folders: BTreeMap<&str, Vec<Unit>> = BTreeMap::new();
    for file in definitions.chunk_by(|left, right| left.file == right.file && left.built_in == right.built_in) {
        folders.entry(file[0].folder()).or_default().push(unit("", last_of_each(file, notes)));
    }
    // Files of one folder can be alternatives too, as `install.yaml` and `ha-install.yaml` are.
    let mut units = Vec::new();
    for (folder, files) in &folders {
        units.extend(cover(files).into_iter().map(|set| unit(folder, set)));
    }
    let mut overlays: Vec<Set> = Vec::new();
    for set in cover(&units) {
        if !overlays.iter().any(|earlier| are_alike(earlier, &set)) {
            overlays.push(set);
        }
    }
    if overlays.len() <= 1 {
        return vec![overlays.pop().unwrap_or_default()];
    }
    if let Some((first, second)) = first_collision(&overlays) {
        let [first_place, second_place] =
            [first, second].map(|one| one.built_in.as_ref().filter(|folder| !folder.is_empty()).unwrap_or(&one.file));
        let (key, count) = (&first.object.key, overlays.len());
        notes.push(Notice::new(format!(
            "{first_place} and {second_place} both define {key}, so the manifests are judged as {count} overlays, \
            each on its own"
        )));
    }
    shared::drop_stranded_services(definitions, &mut overlays);
    overlays
}

fn are_alike(left: &[&Definition], right: &[&Definition]) -> bool {
    left.len() == right.len()
        && left.iter().zip(right).all(|(ours, theirs)| ours.slot == theirs.slot && !differ(ours, theirs))
}

/// Within one file the last definition wins, as it does when kubectl applies the file.
fn last_of_each<'d>(file: &'d [Definition], notes: &mut Vec<Notice>) -> Set<'d> {
    let mut last = BTreeMap::new();
    for definition in file {
        if last.insert(definition.slot, definition).is_some_and(|earlier| differ(earlier, definition)) {
            let message =
                format!("{} is defined again here, and only this definition is judged", definition.object.key);
            notes.push(Notice { message, location: definition.object.location.clone() });
        }
    }
    last.into_values().collect()
}

fn differ(left: &Definition, right: &Definition) -> bool {
    left.object.json != right.object.json && (left.canonical().is_none() || left.canonical() != right.canonical())
}

fn first_collision<'d>(overlays: &[Set<'d>]) -> Option<(&'d Definition, &'d Definition)> {
    let mut seen = HashMap::default();
    overlays.iter().flatten().find_map(|&new| {
        let old = *seen.entry(new.slot).or_insert(new);
        (!std::ptr::eq(old, new)).then_some((old, new))
    })
}
