//! Which kustomization lists which files and folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use podsane_objects::text::file::{File, KUSTOMIZATION_NAMES};
use serde_json::Value;

use crate::files::{folder_of, identity};
use crate::repository::{real, without_dots};

pub struct Kustomization {
    pub path: PathBuf,
    pub fields: Value,
    pub resources: Vec<ListedPath>,
    pub components: Vec<ListedPath>,
}

pub enum ListedPath {
    Local(PathBuf),
    Remote,
}

impl Kustomization {
    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// The folders in which Kustomize looks for the charts of `helmCharts`, and into which it downloads them.
    pub fn chart_folders(&self) -> Vec<PathBuf> {
        let home = self.fields["helmGlobals"]["chartHome"].as_str();
        let home = inside(self.folder(), home.unwrap_or("charts"));
        let mut folders = Vec::new();
        for chart in entries(&self.fields, &["helmCharts"]) {
            let Some(name) = chart["name"].as_str() else {
                continue;
            };
            folders.push(home.join(name));
            if let Some(version) = chart["version"].as_str() {
                folders.push(home.join(format!("{name}-{version}")));
            }
        }
        folders
    }

    pub fn local(&self) -> impl Iterator<Item = &Path> {
        self.resources
            .iter()
            .chain(&self.components)
            .filter_map(|listed| match listed {
                ListedPath::Local(path) => Some(path.as_path()),
                ListedPath::Remote => None,
            })
    }

    /// Patches, plugin settings and the data of generators. They may look like objects, and are none.
    fn configuration_files(&self) -> impl Iterator<Item = PathBuf> {
        const FIELDS: &[&str] = &[
            "configurations",
            "crds",
            "generators",
            "patches",
            "patchesJson6902",
            "patchesStrategicMerge",
            "replacements",
            "transformers",
            "validators",
        ];
        let named = entries(&self.fields, FIELDS)
            .filter_map(|entry| entry.as_str().or(entry["path"].as_str()));
        let generators = entries(&self.fields, &["configMapGenerator", "secretGenerator"]);
        let data = generators
            .flat_map(|generator| entries(generator, &["files"]))
            .filter_map(Value::as_str);
        // An entry of `files` may be `key=path`.
        let data = data.map(|entry| entry.split_once('=').map_or(entry, |(_, path)| path));
        named
            .chain(data)
            .chain(self.fields["openapi"]["path"].as_str())
            .map(|path| inside(self.folder(), path))
    }
}

/// The key is the folder of each kustomization.
pub struct Kustomizations(BTreeMap<PathBuf, Kustomization>);

impl Kustomizations {
    pub fn new(read: &[(File, Value)]) -> Self {
        let by_folder = |(file, fields): &(File, Value)| {
            let path = identity(&file.path);
            let folder = folder_of(&path).to_owned();
            let listed = |names| {
                let entries = entries(fields, names).filter_map(Value::as_str);
                entries
                    .map(|entry| {
                        if is_remote(entry) {
                            ListedPath::Remote
                        } else {
                            ListedPath::Local(inside(&folder, entry))
                        }
                    })
                    .collect()
            };
            let resources = listed(&["resources", "bases"]);
            let components = listed(&["components"]);
            (
                folder,
                Kustomization {
                    path,
                    fields: fields.clone(),
                    resources,
                    components,
                },
            )
        };
        Self(
            read.iter()
                .filter(|(file, _)| KUSTOMIZATION_NAMES.contains(&file.name()))
                .map(by_folder)
                .collect(),
        )
    }

    pub fn get(&self, folder: &Path) -> Option<&Kustomization> {
        self.0.get(folder)
    }

    pub fn all(&self) -> impl Iterator<Item = &Kustomization> {
        self.0.values()
    }

    /// Lists these kustomizations, and all that they list at any depth.
    pub fn with_listed<'k>(&'k self, tops: &[&'k Kustomization]) -> Vec<&'k Kustomization> {
        let listed = self.reachable(tops.to_vec());
        let listed = listed.into_iter().filter_map(|path| self.get(path));
        tops.iter().copied().chain(listed).collect()
    }

    /// Lists the kustomizations that no other lists. A component is never built by itself.
    pub fn top_level(&self) -> Vec<&Kustomization> {
        let plugins: BTreeSet<_> = self
            .0
            .values()
            .flat_map(Kustomization::configuration_files)
            .collect();
        let listed: BTreeSet<_> = self.0.values().flat_map(Kustomization::local).collect();
        let is_top = |each: &&Kustomization| {
            !listed.contains(each.folder())
                && !plugins.contains(each.folder())
                && each.fields["kind"] != "Component"
        };
        self.0.values().filter(is_top).collect()
    }

    /// Every path that these list, at any depth.
    pub fn reachable<'k>(&'k self, mut open: Vec<&'k Kustomization>) -> BTreeSet<&'k Path> {
        let mut reached = BTreeSet::new();
        while let Some(kustomization) = open.pop() {
            open.extend(
                kustomization
                    .local()
                    .filter(|path| reached.insert(*path))
                    .filter_map(|path| self.get(path)),
            );
        }
        reached
    }

    /// Lists the files that some kustomization uses, and that none lists as a resource.
    pub fn configuration_files(&self) -> BTreeSet<PathBuf> {
        let listed: BTreeSet<_> = self.0.values().flat_map(Kustomization::local).collect();
        self.0
            .values()
            .flat_map(Kustomization::configuration_files)
            .filter(|path| !listed.contains(&**path))
            .collect()
    }
}

pub fn entries<'k>(map: &'k Value, fields: &'k [&str]) -> impl Iterator<Item = &'k Value> {
    fields
        .iter()
        .filter_map(|&field| map[field].as_array())
        .flatten()
}

fn is_remote(entry: &str) -> bool {
    entry.contains("://") || entry.starts_with("git@") || entry.starts_with("github.com/")
}

/// The folder is relative only in an archive that came through stdin.
fn inside(folder: &Path, entry: &str) -> PathBuf {
    if folder.is_relative() {
        without_dots(&folder.join(entry))
    } else {
        real(&folder.join(entry))
    }
}
