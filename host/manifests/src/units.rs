//! Sorts manifests into units, which are deployed together: a rendered chart, a kustomization with what it lists, a
//! stream, or else a folder. It only labels them. How units bear on each other is for the policy to decide.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use podsane_objects::object::{Location, Notice, Object, ObjectKey};
use podsane_objects::store::Unit;
use podsane_objects::text::file::{File, Reached};
use serde_json::Value;

use crate::files::{self, Files, SourceFile, Unread, first_and_count, folder_of, identity};
use crate::imitation::{Imitation, MAX_RESOURCES};
use crate::kustomization::{Kustomization, Kustomizations};
use crate::manifest::{Manifest, Origin};
use crate::options::UnitOptions;
use crate::origin::Locator;
use crate::render::{self, Job, Renderer};
use crate::roles::Roles;

/// A kustomization may be read after the files that it lists, so units are made once everything is read.
#[derive(Default)]
pub struct Sources {
    pub manifests: Vec<Manifest>,
    pub kustomizations: Vec<(File, Value)>,
    /// Each `Chart.yaml`, and whether its chart is a library.
    pub charts: Vec<(File, bool)>,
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
    let kustomizations = Kustomizations::new(sources.kustomizations);
    let charts: Vec<_> = sources
        .charts
        .iter()
        .map(|(file, is_library)| (identity(&file.path), *is_library))
        .collect();
    grouped.roles.used_by_kustomize = kustomizations.configuration_files();
    grouped.roles.chart_folders = charts
        .iter()
        .map(|(path, _)| folder_of(path).into())
        .collect();

    let mut unrendered = kustomizations.top_level();
    if options.render {
        unrendered = grouped.add_rendered(&kustomizations, unrendered, &charts, options);
    }
    let listed = grouped.add_imitated(&kustomizations, unrendered, &files, options);
    files.retain(|path, _| !listed.contains(path) && grouped.roles.of_real(path).is_none());
    grouped.add_folders(files, options);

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

impl Grouped {
    /// Gives back the kustomizations that could not be rendered.
    fn add_rendered<'k>(
        &mut self,
        kustomizations: &'k Kustomizations,
        top_level: Vec<&'k Kustomization>,
        charts: &[(PathBuf, bool)],
        options: &UnitOptions,
    ) -> Vec<&'k Kustomization> {
        let is_subchart = |path: &Path| {
            path.ancestors().any(|above| {
                above.ends_with("charts") && self.roles.chart_folders.contains(folder_of(above))
            })
        };
        let charts: Vec<_> = charts
            .iter()
            .filter(|(path, _)| !is_subchart(path))
            .collect();
        let built = top_level.iter().map(|top| Job {
            renderer: Renderer::Kustomize,
            path: &top.path,
        });
        let templated = charts
            .iter()
            .filter(|(_, is_library)| !is_library)
            .map(|(path, _)| Job {
                renderer: Renderer::Helm,
                path,
            });
        // No program can reach into an archive.
        let jobs: Vec<_> = built
            .chain(templated)
            .filter(|job| job.path.is_file())
            .collect();

        let mut done = BTreeSet::new();
        for (job, result) in jobs.iter().zip(render::all(&jobs, options)) {
            let Ok(rendered) = result.map_err(|problem| self.problems.push(problem)) else {
                continue;
            };
            let folder = folder_of(job.path);
            // A chart may share its folder with a kustomization.
            let is_shared = job.renderer == Renderer::Helm && kustomizations.get(folder).is_some();
            let name = options
                .repository
                .name(if is_shared { job.path } else { folder });
            self.add(
                Unit {
                    name,
                    closed: true,
                    unapplied: None,
                    unread: first_and_count(rendered.unread),
                },
                rendered.manifests,
            );
            self.notes.extend(rendered.notes);
            self.problems.extend(rendered.problems);
            done.insert(job.path);
        }
        for (path, _) in charts
            .iter()
            .filter(|(path, is_library)| *is_library || done.contains(&**path))
        {
            self.roles
                .rendered
                .extend(["templates", "charts"].map(|inner| folder_of(path).join(inner)));
        }
        let (rendered, left) = top_level
            .into_iter()
            .partition(|top| done.contains(&*top.path));
        let listed = kustomizations
            .reachable(rendered)
            .into_iter()
            .filter(|path| path.is_file());
        self.roles.rendered.extend(listed.map(PathBuf::from));
        left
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
            let unapplied = first_and_count(build.unapplied);
            let unread = first_and_count(build.unread);
            self.add(
                Unit {
                    name,
                    closed: false,
                    unapplied,
                    unread,
                },
                build.manifests,
            );
        }
        if let Some(left_out) = first_and_count(left_out).filter(|_| !options.render) {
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
                    self.add(unit(options.repository.name(&path)), file.manifests);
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
                    together,
                );
            }
        }
    }

    /// Of two manifests with one name the last counts, as it does when kubectl applies them.
    fn add(&mut self, unit: Unit, manifests: Vec<Manifest>) {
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
