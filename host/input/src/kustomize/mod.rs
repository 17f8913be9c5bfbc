//! What Kustomize says of other files: which are patches, how it changes them, and where an object came from.

mod build;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use podsane_objects::object::{Location, Notice};
use serde_json::Value;

use super::Input;
use super::collection::Collection;
use super::reader::File;

const ORIGIN: &str = "config.kubernetes.io/origin";
const PATCH: &str = "a Kustomize patch, which is not a whole object";

pub fn is_kustomization(file: &File, api_version: Option<&str>) -> bool {
    match api_version {
        Some(api_version) => api_version.starts_with("kustomize.config.k8s.io/"),
        None => matches!(file.name(), "kustomization.yaml" | "kustomization.yml" | "Kustomization"),
    }
}

/// The file that `kustomize build` made an object from, under `buildMetadata: [originAnnotations]`.
pub fn origin(object: &[u8]) -> Option<Arc<str>> {
    memchr::memmem::find(object, ORIGIN.as_bytes())?;
    let object: Value = serde_json::from_slice(object).ok()?;
    let annotation = object["metadata"]["annotations"][ORIGIN].as_str()?;
    let field =
        |key| annotation.lines().find_map(|line| line.strip_prefix(key)).map(|value| value.trim_matches(['"', '\'']));
    let path = field("path: ").or_else(|| field("configuredIn: "))?;
    Some(field("repo: ").map_or_else(|| path.into(), |repository| format!("{repository}//{path}").into()))
}

/// A kustomization may be read after the files that it lists, so it takes effect at the end.
#[derive(Default)]
pub struct Kustomizations {
    by_folder: BTreeMap<PathBuf, Value>,
    patch_files: BTreeSet<PathBuf>,
    /// The first that has changes which are not applied.
    patching: Option<Arc<str>>,
}

impl Kustomizations {
    pub fn read(&mut self, file: &File, json: &[u8]) {
        let Ok(kustomization) = serde_json::from_slice::<Value>(json) else { return };
        let patches = || entries(&kustomization, &["patches", "patchesStrategicMerge", "patchesJson6902"]);
        let paths = patches().filter_map(|entry| entry.as_str().or(entry["path"].as_str()));
        self.patch_files.extend(paths.map(|path| normalise(&Path::new(file.folder()).join(path))));
        if patches().chain(entries(&kustomization, &["replacements", "transformers"])).next().is_some() {
            self.patching.get_or_insert_with(|| file.path.clone());
        }
        self.by_folder.insert(normalise(Path::new(file.folder())), kustomization);
    }

    pub fn leave_out_patches(&self, collection: &mut Collection, input: &mut Input) {
        let Some(patching) = &self.patching else { return };
        let is_patch = |path: &str| self.patch_files.contains(&normalise(Path::new(path)));
        let mut patches = BTreeSet::new();
        let mut keeps = |path: &Arc<str>| {
            patches.extend(is_patch(path).then(|| path.clone()));
            !patches.contains(path)
        };
        collection.definitions.retain(|definition| keeps(&definition.file));
        input.problems.retain(|problem| problem.location.as_ref().is_none_or(|place| keeps(&place.path)));
        input.files_read = input.files_read.saturating_sub(patches.len());
        input.files_skipped.retain(|skipped| {
            let path = skipped.location.as_ref().map(|place| &place.path).filter(|path| is_patch(path));
            patches.extend(path.cloned());
            path.is_none()
        });
        let notice = |path: &Arc<str>, message: &str| Notice {
            message: message.into(),
            location: Some(Location { path: path.clone(), line: None }),
        };
        input.files_skipped.extend(patches.iter().map(|path| notice(path, PATCH)));
        let hint = "Kustomize patches are not applied, so findings may differ from the result; \
            to judge that, pipe `kustomize build` into podsane";
        input.notes.push(notice(patching, hint));
    }
}

fn entries<'k>(kustomization: &'k Value, fields: &'k [&str]) -> impl Iterator<Item = &'k Value> {
    fields.iter().filter_map(|&field| kustomization[field].as_array()).flatten()
}

/// Without asking the disk, as the path may be inside an archive.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}
