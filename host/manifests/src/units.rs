//! Sorts manifests into units, which are deployed together: a rendered chart, a kustomization with what it lists, a
//! stream, or else a folder. It only labels them. How units bear on each other is for the policy to decide.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use podsane_objects::object::{Location, Notice, Object, ObjectKey};
use podsane_objects::store::Unit;
use podsane_objects::text::file::{File, KUSTOMIZATION_NAMES, Reached};
use serde_json::Value;

use crate::charts::Charts;
use crate::files::{self, Files, SourceFile, Unread, first_and_count, folder_of};
use crate::gitops::{self, GitOps, PatchedFolder};
use crate::imitation::{Imitation, MAX_RESOURCES};
use crate::kustomization::{Kustomization, Kustomizations, entries};
use crate::manifest::{Manifest, Origin};
use crate::options::{RenderOptions, UnitOptions};
use crate::origin::{CHART_FILE_NAME, Locator};
use crate::render::{Job, Renderer};
use crate::rendered::render_all;
use crate::roles::Roles;

/// A kustomization may be read after the files that it lists, so units are made once everything is read.
#[derive(Default)]
pub struct Sources {
    pub manifests: Vec<Manifest>,
    pub kustomizations: Vec<(File, Value)>,
    /// Each `Chart.yaml`, and whether its chart is a library.
    pub charts: Vec<(File, bool)>,
}

impl Sources {
    /// The real paths of the files that the kustomizations list. For a folder, that is its own kustomization.
    pub fn listed_files(&self) -> Vec<PathBuf> {
        let kustomizations = Kustomizations::new(&self.kustomizations);
        let mut files = Vec::new();
        for path in kustomizations.all().flat_map(Kustomization::local) {
            files.push(path.to_owned());
            files.extend(KUSTOMIZATION_NAMES.iter().map(|name| path.join(name)));
        }
        files.retain(|path| path.is_file());
        files
    }
}

/// How many things deploy objects that are not in any unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unchecked {
    pub helm_releases: usize,
    /// Argo CD's Applications and ApplicationSets.
    pub applications: usize,
    pub charts: usize,
    /// `--render` was not given, and would add objects.
    pub needs_render: bool,
}

/// Its paths are as a report shows them.
#[derive(Default)]
pub struct Grouped {
    pub units: Vec<Unit>,
    /// Unit by unit.
    pub objects: Vec<Object>,
    pub notes: Vec<Notice>,
    pub problems: Vec<Notice>,
    pub roles: Roles,
    pub unchecked: Unchecked,
    /// The real path of the folder of each unit. For a stream it is empty.
    folders: Vec<PathBuf>,
}

pub fn group(sources: Sources, unread: Vec<(Arc<str>, Unread)>, options: &UnitOptions) -> Grouped {
    let mut grouped = Grouped::default();
    if sources.manifests.is_empty()
        && sources.kustomizations.is_empty()
        && sources.charts.is_empty()
    {
        return grouped;
    }
    let mut files = files::by_file(sources.manifests, unread);
    locate(&mut files, options);
    let kustomizations = Kustomizations::new(&sources.kustomizations);
    let charts = Charts::new(&sources.charts, &kustomizations);
    let gitops = GitOps::read(&files, options);
    grouped.roles.used_by_kustomize = kustomizations.configuration_files();
    grouped.roles.chart_folders = charts.folders.clone();

    let mut unrendered = kustomizations.top_level();
    let mut rendered = BTreeSet::new();
    if let Some(render) = options.render {
        rendered = grouped.add_rendered(&kustomizations, &charts, render, options);
        unrendered.retain(|top| !rendered.contains(&*top.path));
    }
    let left = kustomizations.with_listed(&unrendered).into_iter();
    let in_kustomizations = left.flat_map(|it| entries(&it.fields, &["helmCharts"]));
    let alone = charts.deployable.iter();
    let alone = alone.filter(|path| !rendered.contains(path.as_path()));
    grouped.unchecked.charts = alone.count() + in_kustomizations.count();
    grouped.unchecked.needs_render = options.render.is_none() && grouped.unchecked.charts > 0;

    let listed = grouped.add_imitated(&kustomizations, unrendered, &files, options);
    files.retain(|path, _| !listed.contains(path) && grouped.roles.of_real(path).is_none());
    grouped.add_folders(files, options);
    grouped.mark_patched(&gitops.patched, &kustomizations);
    grouped.count_unchecked(&gitops, &charts, &rendered);

    // Units share files, and so what there is to say of them.
    for notices in [&mut grouped.notes, &mut grouped.problems] {
        let mut seen = HashSet::default();
        notices.retain(|notice| seen.insert(notice.clone()));
    }
    grouped
}

fn locate(files: &mut Files, options: &UnitOptions) {
    let mut locator = Locator::new(options);
    for SourceFile { manifests, .. } in files.values_mut() {
        let Some(own_path) = manifests
            .first()
            .map(|first| options.repository.locate(&first.file.path))
        else {
            continue;
        };
        for Manifest {
            object,
            file,
            origin,
            ..
        } in manifests
        {
            // Output that is kept in a folder is a source itself.
            match origin.as_ref().filter(|_| file.is_named()) {
                Some(origin) if locator.search(object, origin) => {}
                Some(Origin::Helm(stated) | Origin::Kustomize(stated) | Origin::Remote(stated))
                    if file.reached == Reached::Piped =>
                {
                    object.location = Some(Location {
                        path: stated.clone(),
                        line: None,
                    });
                    object.field_lines = Box::default();
                }
                _ => object
                    .location
                    .iter_mut()
                    .for_each(|location| location.path = own_path.clone()),
            }
        }
    }
}

/// As in "charts/shop", or "charts/shop (ci/gateway-values.yaml)".
fn unit_name(job: &Job, kustomizations: &Kustomizations, options: &UnitOptions) -> String {
    let folder = folder_of(job.path);
    // A chart may share its folder with a kustomization.
    let is_chart = matches!(job.renderer, Renderer::Helm { .. });
    let is_shared = is_chart && kustomizations.get(folder).is_some();
    let name = options
        .repository
        .name(if is_shared { job.path } else { folder });
    match job.values_name() {
        Some(values) => format!("{name} ({values})"),
        None => name,
    }
}

impl Grouped {
    /// Returns the top-level kustomizations and the `Chart.yaml`s that were rendered.
    fn add_rendered<'a>(
        &mut self,
        kustomizations: &'a Kustomizations,
        charts: &'a Charts,
        render: &RenderOptions,
        options: &UnitOptions,
    ) -> BTreeSet<&'a Path> {
        let mut top_level = kustomizations.top_level();
        let renderings = render_all(
            top_level.iter().map(|&top| top.path.as_path()),
            charts.deployable.iter().map(PathBuf::as_path),
            render,
            options,
        );
        let done = renderings.paths();
        self.notes.extend(renderings.notes);
        self.problems.extend(renderings.problems);
        for (job, rendered) in renderings.outputs {
            let unit = Unit {
                name: unit_name(&job, kustomizations, options),
                closed: true,
                unapplied: None,
                unread: first_and_count(rendered.unread),
            };
            self.add(unit, folder_of(job.path), rendered.manifests);
            self.notes.extend(rendered.notes);
            self.problems.extend(rendered.problems);
        }

        // The files that the output was made of are not checked again as they are written.
        let sources = &mut self.roles.rendered;
        let rendered_charts = charts.deployable.iter();
        let rendered_charts = rendered_charts.filter(|path| done.contains(path.as_path()));
        for path in rendered_charts.chain(&charts.libraries) {
            sources.extend(["templates", "charts"].map(|inner| folder_of(path).join(inner)));
        }
        top_level.retain(|top| done.contains(&*top.path));
        for kustomization in kustomizations.with_listed(&top_level) {
            let files = kustomization.local().filter(|path| path.is_file());
            sources.extend(files.map(PathBuf::from));
            sources.extend(kustomization.chart_folders());
        }
        done
    }

    /// Flux builds the kustomization of a folder. Where there is none, it takes all that is below the folder.
    fn mark_patched(&mut self, patched: &[PatchedFolder], kustomizations: &Kustomizations) {
        let mut by_folder = BTreeMap::new();
        for PatchedFolder { folder, change } in patched {
            by_folder.entry(folder.as_path()).or_insert(change);
        }
        let mut changes = BTreeSet::new();
        for (unit, own) in self.units.iter_mut().zip(&self.folders) {
            let reaches = |above: &&Path| above == own || kustomizations.get(above).is_none();
            let mut reaching = own.ancestors().filter(reaches);
            if let Some(&change) = reaching.find_map(|above| by_folder.get(above)) {
                unit.unapplied.get_or_insert_with(|| change.clone());
                changes.insert(change.clone());
            }
        }
        if let Some(changes) = first_and_count(changes) {
            self.notes.push(Notice::new(format!(
                "manifests were checked without {changes}; pipe in the output of `flux build kustomization` to check the result"
            )));
        }
    }

    fn count_unchecked(&mut self, gitops: &GitOps, charts: &Charts, rendered: &BTreeSet<&Path>) {
        let checked: BTreeSet<&Path> = self.folders.iter().flat_map(|it| it.ancestors()).collect();
        let was_checked = |folder: &Path| {
            if charts.folders.contains(folder) {
                rendered.contains(&*folder.join(CHART_FILE_NAME))
            } else {
                checked.contains(folder)
            }
        };
        self.unchecked.applications = gitops.unchecked_applications(&self.objects, was_checked);
        self.unchecked.helm_releases = gitops::helm_releases(&self.objects);
    }

    /// Gives the files that are now in a unit.
    fn add_imitated(
        &mut self,
        kustomizations: &Kustomizations,
        top_level: Vec<&Kustomization>,
        files: &Files,
        options: &UnitOptions,
    ) -> BTreeSet<PathBuf> {
        let mut imitation = Imitation::new(kustomizations, files, options);
        let mut listed = BTreeSet::new();
        let mut left_out = BTreeSet::new();
        for top in top_level {
            let name = options.repository.name(top.folder());
            let Some(build) = imitation.build(top) else {
                self.notes.push(Notice::new(format!(
                    "the kustomization in {name} nests too deep or lists over {MAX_RESOURCES} resources, so its files are checked as they are written"
                )));
                continue;
            };
            listed.extend(build.files);
            left_out.extend(build.unapplied.iter().chain(&build.unread).cloned());
            self.unchecked.needs_render |= options.render.is_none() && !build.unread.is_empty();
            let unit = Unit {
                name,
                closed: false,
                unapplied: first_and_count(build.unapplied),
                unread: first_and_count(build.unread),
            };
            self.add(unit, top.folder(), build.manifests);
        }
        if let Some(left_out) = first_and_count(left_out).filter(|_| options.render.is_none()) {
            self.notes.push(Notice::new(format!(
                "kustomizations were checked without {left_out}; --render runs Kustomize itself"
            )));
        }
        listed.into_iter().map(PathBuf::from).collect()
    }

    fn add_folders(&mut self, files: Files, options: &UnitOptions) {
        let taken: HashSet<String> = self.units.iter().map(|unit| unit.name.clone()).collect();
        let mut folders: BTreeMap<PathBuf, Vec<(PathBuf, SourceFile)>> = BTreeMap::new();
        for (path, file) in files {
            if file
                .manifests
                .first()
                .is_some_and(|first| first.file.reached == Reached::Piped)
            {
                let closed = file
                    .manifests
                    .iter()
                    .all(|manifest| manifest.origin.is_some());
                let unread = file.unread.map(|_| "a part of the stream".into());
                self.add(
                    Unit {
                        name: options.repository.name(&path),
                        closed,
                        unapplied: None,
                        unread,
                    },
                    Path::new(""),
                    file.manifests,
                );
            } else {
                folders
                    .entry(folder_of(&path).into())
                    .or_default()
                    .push((path, file));
            }
        }
        for (folder, files) in folders {
            let unread_files = files.iter().filter(|(_, file)| file.unread.is_some());
            let unread =
                first_and_count(unread_files.map(|(path, _)| options.repository.name(path)));
            let has_templates = files
                .iter()
                .any(|(_, file)| file.unread == Some(Unread::Template));
            let unit = |name| Unit {
                name,
                closed: false,
                unapplied: None,
                unread: unread.clone(),
            };
            let alternatives = alternatives(&files);
            let mut together = Vec::new();
            for (position, (path, file)) in files.into_iter().enumerate() {
                if alternatives.contains(&position) {
                    self.add(
                        unit(options.repository.name(&path)),
                        &folder,
                        file.manifests,
                    );
                } else {
                    together.extend(file.manifests);
                }
            }
            if !together.is_empty() || has_templates {
                let name = options.repository.name(&folder);
                self.add(
                    unit(if taken.contains(&name) {
                        name + " (unlisted files)"
                    } else {
                        name
                    }),
                    &folder,
                    together,
                );
            }
        }
    }

    /// Of two manifests with one name the last counts, as it does when kubectl applies them.
    fn add(&mut self, unit: Unit, folder: &Path, manifests: Vec<Manifest>) {
        let position = u32::try_from(self.units.len()).ok();
        let mut places: HashMap<ObjectKey, usize> = HashMap::default();
        for Manifest {
            mut object,
            is_generated,
            ..
        } in manifests
        {
            object.unit = position;
            let end = self.objects.len();
            let place = if is_generated {
                end
            } else {
                *places.entry(object.key.clone()).or_insert(end)
            };
            match self.objects.get_mut(place) {
                None => self.objects.push(object),
                Some(earlier) if !differ(earlier, &object) => {}
                Some(earlier) => {
                    let message = format!(
                        "{} is defined again here, and only this definition is checked",
                        object.key
                    );
                    // A patch may have renamed or removed one of them.
                    self.notes.extend(unit.unapplied.is_none().then(|| Notice {
                        message,
                        location: object.location.clone(),
                    }));
                    *earlier = object;
                }
            }
        }
        self.units.push(unit);
        self.folders.push(folder.into());
    }
}

/// The positions of the files that define one name in different ways, as `install.yaml` and `ha-install.yaml` do.
/// They cannot be deployed together, so each is a unit.
fn alternatives(files: &[(PathBuf, SourceFile)]) -> HashSet<usize> {
    let mut definitions: HashMap<&ObjectKey, Vec<(usize, &Object)>> = HashMap::default();
    for (position, (_, file)) in files.iter().enumerate() {
        for Manifest { object, .. } in file
            .manifests
            .iter()
            .filter(|manifest| !manifest.is_generated)
        {
            definitions
                .entry(&object.key)
                .or_default()
                .push((position, object));
        }
    }
    let is_contested = |all: &Vec<(usize, &Object)>| {
        all.iter().any(|(file, _)| *file != all[0].0)
            && all.iter().any(|(_, object)| differ(object, all[0].1))
    };
    definitions
        .into_values()
        .filter(is_contested)
        .flatten()
        .map(|(position, _)| position)
        .collect()
}

/// The order of keys means nothing.
fn differ(left: &Object, right: &Object) -> bool {
    let tree = |object: &Object| serde_json::from_slice::<Value>(&object.json.bytes()).ok();
    left.json != right.json && tree(left).is_none_or(|left| Some(left) != tree(right))
}
