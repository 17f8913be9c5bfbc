//! Tells apart the manifests that define one name differently.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::reader::split_path;
use crate::object::{Notice, Object};

/// One manifest. Those of one kind, namespace and name share a slot.
pub struct Definition {
    pub slot: usize,
    pub object: Arc<Object>,
    pub file: Arc<str>,
    /// With sorted keys, as their order means nothing. Made only when a name is defined twice.
    canonical: OnceCell<Option<String>>,
}

impl Definition {
    pub fn new(slot: usize, object: Arc<Object>, file: Arc<str>) -> Self {
        Self { slot, object, file, canonical: OnceCell::new() }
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

/// Definitions that are applied together, and do not contradict each other.
type Unit<'d> = Vec<&'d Definition>;

/// At least one set. Each holds a folder whole or not at all, and each folder is in one or more.
pub fn separate<'d>(definitions: &'d [Definition], notes: &mut Vec<Notice>) -> Vec<Unit<'d>> {
    let mut folders: BTreeMap<&str, Vec<Unit>> = BTreeMap::new();
    for file in definitions.chunk_by(|left, right| left.file == right.file) {
        folders.entry(split_path(&file[0].file).0).or_default().push(last_of_each(file, notes));
    }
    // Files of one folder can be alternatives too, as `install.yaml` and `ha-install.yaml` are.
    let overlays = cover(folders.into_values().flat_map(cover).collect());
    if overlays.len() > 1
        && let Some((first, second)) = first_collision(&overlays)
    {
        let (key, count) = (&first.object.key, overlays.len());
        notes.push(Notice::new(format!(
            "{} and {} define {key} differently, so the manifests are judged as {count} overlays, each on its own",
            first.file, second.file
        )));
    }
    overlays
}

/// Within one file the last definition wins, as it does when kubectl applies the file.
fn last_of_each<'d>(file: &'d [Definition], notes: &mut Vec<Notice>) -> Unit<'d> {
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

/// Joins units into sets until each is in one. A set takes every unit that fits, so that a Service is not
/// judged without a workload from a folder that has no quarrel with it.
fn cover(units: Vec<Unit>) -> Vec<Unit> {
    let mut is_covered = vec![false; units.len()];
    let mut sets = Vec::new();
    loop {
        let mut order: Vec<_> = (0..units.len()).collect();
        order.sort_by_key(|&unit| is_covered[unit]);
        let mut chosen: HashMap<usize, &Definition> = HashMap::default();
        for unit in order {
            if !units[unit].iter().any(|new| chosen.get(&new.slot).is_some_and(|old| differ(old, new))) {
                is_covered[unit] = true;
                for definition in &units[unit] {
                    chosen.entry(definition.slot).or_insert(definition);
                }
            }
        }
        let mut set: Unit = chosen.into_values().collect();
        set.sort_unstable_by_key(|definition| definition.slot);
        sets.push(set);
        if !is_covered.contains(&false) {
            return sets;
        }
    }
}

fn first_collision<'d>(overlays: &[Unit<'d>]) -> Option<(&'d Definition, &'d Definition)> {
    let mut seen = HashMap::default();
    overlays.iter().flatten().find_map(|&new| {
        let old = *seen.entry(new.slot).or_insert(new);
        differ(old, new).then_some((old, new))
    })
}
