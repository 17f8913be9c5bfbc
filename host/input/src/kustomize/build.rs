//! Gives manifests the namespace, name and labels that their kustomizations give them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use podsane_objects::object::{Object, ObjectKey};
use serde_json::{Map, Value};

use super::{Kustomizations, entries, normalise};
use crate::collection::Collection;
use crate::workload::{is_service, pod_pointer};

const CHANGES: &[&str] = &["commonLabels", "labels", "namePrefix", "nameSuffix", "namespace"];
/// Kustomizations may list each other in loops, or along ever more paths. Past these, none is applied.
const MAX_DEPTH: usize = 32;
const MAX_ENTRIES: usize = 1 << 20;

/// A listed file, with the kustomizations that change it, the innermost first.
type Resource<'k> = (PathBuf, Vec<&'k Value>);

fn listed<'k>(folder: &'k Path, kustomization: &'k Value, fields: &'k [&str]) -> impl Iterator<Item = PathBuf> {
    entries(kustomization, fields).filter_map(Value::as_str).map(move |path| normalise(&folder.join(path)))
}

impl Kustomizations {
    /// Each kustomization that no other lists gets its own copy of the manifests that it changes.
    pub fn build(&self, collection: &mut Collection) {
        let Some(builds) = self.builds().filter(|builds| !builds.is_empty()) else { return };
        let mut files: BTreeMap<PathBuf, Vec<_>> = BTreeMap::new();
        for definition in &collection.definitions {
            let manifests = files.entry(normalise(Path::new(&*definition.file))).or_default();
            manifests.push((definition.object.clone(), definition.file.clone()));
        }
        let mut is_used_as_written: BTreeMap<&Path, bool> = BTreeMap::new();
        for (path, changes) in builds.iter().flat_map(|(_, resources)| resources) {
            *is_used_as_written.entry(path).or_default() |= changes.is_empty();
        }
        collection.definitions.retain(|definition| {
            is_used_as_written.get(&*normalise(Path::new(&*definition.file))).is_none_or(|&is_used| is_used)
        });
        for (folder, resources) in &builds {
            for (path, changes) in resources.iter().filter(|(_, changes)| !changes.is_empty()) {
                for (object, file) in files.get(path).into_iter().flatten() {
                    collection.define_built(changed(object, changes), file, folder);
                }
            }
        }
    }

    fn builds(&self) -> Option<Vec<(Arc<str>, Vec<Resource<'_>>)>> {
        let inner: BTreeSet<_> = (self.by_folder.iter())
            .flat_map(|(folder, kustomization)| listed(folder, kustomization, &["resources", "bases", "components"]))
            .collect();
        let (mut builds, mut budget) = (Vec::new(), MAX_ENTRIES);
        for (folder, kustomization) in &self.by_folder {
            if !inner.contains(folder) && kustomization["kind"] != "Component" {
                builds.push((folder.to_string_lossy().into(), self.gather(folder, Vec::new(), 0, &mut budget)?));
            }
        }
        Some(builds)
    }

    /// A component also changes what was gathered before it.
    fn gather<'k>(
        &'k self,
        path: &Path,
        mut resources: Vec<Resource<'k>>,
        depth: usize,
        budget: &mut usize,
    ) -> Option<Vec<Resource<'k>>> {
        *budget = budget.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let Some(kustomization) = self.by_folder.get(path) else {
            resources.push((path.into(), Vec::new()));
            return Some(resources);
        };
        for inner in listed(path, kustomization, &["resources", "bases"]) {
            resources.extend(self.gather(&inner, Vec::new(), depth + 1, budget)?);
        }
        for component in listed(path, kustomization, &["components"]) {
            resources = self.gather(&component, resources, depth + 1, budget)?;
        }
        if CHANGES.iter().any(|&field| !kustomization[field].is_null()) {
            *budget = budget.checked_sub(resources.len())?;
            resources.iter_mut().for_each(|(_, changes)| changes.push(kustomization));
        }
        Some(resources)
    }
}

fn changed(object: &Object, kustomizations: &[&Value]) -> Object {
    let (mut key, mut json) = (object.key.clone(), object.json.clone());
    if !key.namespace.is_empty()
        && let Ok(mut value) = serde_json::from_slice::<Value>(&json)
    {
        kustomizations.iter().for_each(|kustomization| change(&mut key, &mut value, kustomization));
        json = value.to_string().into_bytes().into();
    }
    let (location, field_lines) = (object.location.clone(), object.field_lines.clone());
    Object { key, uid: None, resource_version: None, json, location, field_lines, unit: None }
}

fn change(key: &mut ObjectKey, object: &mut Value, kustomization: &Value) {
    let text = |field: &str| kustomization[field].as_str().unwrap_or_default();
    if let Some(metadata) = map_at(object, "/metadata") {
        key.name = [text("namePrefix"), &key.name, text("nameSuffix")].concat().into();
        metadata.insert("name".into(), (*key.name).into());
        if !text("namespace").is_empty() {
            key.namespace = text("namespace").into();
            metadata.insert("namespace".into(), text("namespace").into());
        }
    }
    let mut label = |pairs: &Value, in_templates: bool, in_selectors: bool| {
        let Some(pairs) = pairs.as_object().filter(|pairs| !pairs.is_empty()) else { return };
        let template = pod_pointer(&key.kind).filter(|_| in_templates || in_selectors);
        let places = [
            Some("/metadata/labels".to_owned()),
            template.map(|pod| format!("{pod}/metadata/labels")),
            (in_selectors && is_service(&key.kind)).then(|| "/spec/selector".to_owned()),
        ];
        for place in places.into_iter().flatten() {
            if let Some(labels) = map_at(object, &place) {
                labels.extend(pairs.clone());
            }
        }
    };
    for entry in entries(kustomization, &["labels"]) {
        label(&entry["pairs"], entry["includeTemplates"] == true, entry["includeSelectors"] == true);
    }
    label(&kustomization["commonLabels"], true, true);
}

/// Makes the maps that are missing. A value of another type stays, for the policy to name.
fn map_at<'v>(object: &'v mut Value, pointer: &str) -> Option<&'v mut Map<String, Value>> {
    pointer.split('/').skip(1).try_fold(object.as_object_mut()?, |map, key| {
        let member = map.entry(key).or_insert(Value::Null);
        if member.is_null() {
            *member = Map::new().into();
        }
        member.as_object_mut()
    })
}
