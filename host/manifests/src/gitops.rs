//! What Flux and Argo CD deploy besides the files that were read, or change in them.
//!
//! None of it is rendered here. It is only counted or named, so that a report does not pass it off as checked.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use podsane_objects::kind::GroupKind;
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use podsane_objects::object::Object;
use podsane_objects::text::file::{File, Reached};
use serde_json::Value;

use crate::files::{Files, folder_of};
use crate::kustomization::entries;
use crate::options::UnitOptions;
use crate::repository::real;

/// An API group and a kind.
type Kind = (&'static str, &'static str);

const HELM_RELEASE: Kind = ("helm.toolkit.fluxcd.io", "HelmRelease");
const FLUX_KUSTOMIZATION: Kind = ("kustomize.toolkit.fluxcd.io", "Kustomization");
const APPLICATION: Kind = ("argoproj.io", "Application");
const APPLICATION_SET: Kind = ("argoproj.io", "ApplicationSet");

const PATCH_FIELDS: &[&str] = &["patches", "patchesJson6902", "patchesStrategicMerge"];
/// With any of these, an Application deploys something else than the files of its path.
const TOOL_FIELDS: [&str; 4] = ["chart", "helm", "kustomize", "plugin"];

fn is_kind(object: &Object, (group, kind): Kind) -> bool {
    object.key.kind.group == group && object.key.kind.kind == kind
}

/// The Flux Kustomizations and Argo CD Applications among the files.
#[derive(Default)]
pub struct GitOps {
    pub patched: Vec<PatchedFolder>,
    /// For each name of an Application, the folders that it deploys as they are. None if it deploys anything else.
    applications: BTreeMap<Box<str>, Option<Vec<PathBuf>>>,
}

/// A folder that a Flux Kustomization changes before it applies it.
pub struct PatchedFolder {
    pub folder: PathBuf,
    /// As in "the patches of the Flux Kustomization shop".
    pub change: String,
}

impl GitOps {
    /// No policy asks for the fields of these kinds, so the files that have one are read again.
    pub fn read(files: &Files, options: &UnitOptions) -> Self {
        let kinds = [FLUX_KUSTOMIZATION, APPLICATION];
        let selection = Selection(kinds.map(with_spec).into());
        let mut read = options.parser.reader(&selection);
        let mut found = Self::default();
        for (path, source) in files {
            let has = |kind| source.manifests.iter().any(|it| is_kind(&it.object, kind));
            if !kinds.into_iter().any(has) || !path.is_file() {
                continue;
            }
            let Ok(mut opened) = fs::File::open(path) else {
                continue;
            };
            let file = File::new(path.to_string_lossy(), Reached::Found);
            for manifest in read(&file, &mut opened).manifests {
                found.add(&manifest.object, path, options);
            }
        }
        found
    }

    fn add(&mut self, object: &Object, file: &Path, options: &UnitOptions) {
        let whole: Value = serde_json::from_slice(&object.json.bytes()).unwrap_or_default();
        let spec = &whole["spec"];
        let name = &object.key.name;
        if is_kind(object, FLUX_KUSTOMIZATION) {
            self.patched.extend(patched(name, spec, file, options));
        } else if is_kind(object, APPLICATION) {
            let own = plain_folders(spec, file, options);
            let known = self.applications.entry(name.clone());
            let known = known.or_insert(Some(Vec::new()));
            *known = known.take().zip(own).map(|(a, b)| [a, b].concat());
        }
    }

    /// Counts the Applications that deploy anything but folders that were checked.
    pub fn unchecked_applications(
        &self,
        objects: &[Object],
        was_checked: impl Fn(&Path) -> bool,
    ) -> usize {
        let is_checked = |object: &Object| match self.applications.get(&object.key.name) {
            Some(Some(folders)) => folders.iter().all(|folder| was_checked(folder)),
            _ => false,
        };
        let is_unchecked = |object: &&Object| {
            is_kind(object, APPLICATION_SET) || is_kind(object, APPLICATION) && !is_checked(object)
        };
        count_definitions(objects.iter().filter(is_unchecked))
    }
}

pub fn helm_releases(objects: &[Object]) -> usize {
    count_definitions(objects.iter().filter(|it| is_kind(it, HELM_RELEASE)))
}

/// An object that several overlays share counts once.
fn count_definitions<'a>(objects: impl Iterator<Item = &'a Object>) -> usize {
    let definition = |object: &'a Object| (&object.location, &object.key.name);
    objects.map(definition).collect::<BTreeSet<_>>().len()
}

fn with_spec((group, kind): Kind) -> Selected {
    Selected {
        kinds: KindPattern::One(GroupKind::new(group, kind)),
        mask: Mask::of([&vec!["spec".to_owned()]]),
        live: false,
        optional: false,
    }
}

fn patched(name: &str, spec: &Value, file: &Path, options: &UnitOptions) -> Option<PatchedFolder> {
    let mut patches = entries(spec, PATCH_FIELDS);
    let what = if patches.any(|patch| may_matter(patch, options)) {
        "patches"
    } else {
        entries(spec, &["components"]).next()?;
        "components"
    };
    let path = spec["path"].as_str().unwrap_or_default();
    // Flux's own source is this repository. The root of another source is most likely the root of another project.
    let is_own_source = spec["sourceRef"]["name"] == "flux-system";
    let folder = match local_folder(path, file, options) {
        None if is_root(path) && is_own_source => options.repository.root()?.into(),
        folder => folder?,
    };
    let change = format!("the {what} of the Flux Kustomization {name}");
    Some(PatchedFolder { folder, change })
}

/// A patch of a kind that no policy reads changes no finding. The kind of a target may be a regular expression.
fn may_matter(patch: &Value, options: &UnitOptions) -> bool {
    let is_name = |kind: &&str| !kind.is_empty() && kind.chars().all(char::is_alphanumeric);
    let Some(target) = patch["target"]["kind"].as_str().filter(is_name) else {
        return true;
    };
    let mut selected = options.selection.0.iter();
    selected.any(|selected| match &selected.kinds {
        KindPattern::One(kind) => kind.kind == target,
        KindPattern::CustomResources | KindPattern::Resource { .. } => true,
    })
}

/// The folders of an Application's sources, if each is deployed as it is.
fn plain_folders(spec: &Value, file: &Path, options: &UnitOptions) -> Option<Vec<PathBuf>> {
    let sources = match spec["sources"].as_array() {
        Some(sources) if !sources.is_empty() => &sources[..],
        _ => std::slice::from_ref(&spec["source"]),
    };
    let plain_folder = |source: &Value| {
        if TOOL_FIELDS.iter().any(|field| !source[field].is_null()) {
            return None;
        }
        local_folder(source["path"].as_str()?, file, options)
    };
    sources.iter().map(plain_folder).collect()
}

/// Every repository has a root, so that path does not show that this repository is meant.
fn is_root(path: &str) -> bool {
    path.trim_matches(['.', '/']).is_empty()
}

/// The path starts at the root of the source. Without `.git`, that is one of the folders above the file.
fn local_folder(path: &str, file: &Path, options: &UnitOptions) -> Option<PathBuf> {
    if is_root(path) {
        return None;
    }
    let root = options.repository.root().into_iter();
    let mut folders = root
        .chain(folder_of(file).ancestors())
        .map(|root| root.join(path.trim_start_matches('/')));
    folders.find(|it| it.is_dir()).map(|it| real(&it))
}
