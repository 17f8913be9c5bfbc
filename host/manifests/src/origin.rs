//! Locates rendered manifests at the files and lines that they were made from.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use podsane_objects::object::{FieldLine, Location, Object};
use podsane_objects::text::file::{File, KUSTOMIZATION_NAMES, Reached};
use serde_json::Value;

use crate::files::folder_of;
use crate::manifest::Origin;
use crate::options::{Reader, UnitOptions};
use crate::repository::real;

pub const CHART_FILE_NAME: &str = "Chart.yaml";

pub struct Locator<'a> {
    options: &'a UnitOptions<'a>,
    read: Reader<'a>,
    manifests: HashMap<PathBuf, Rc<[Object]>>,
    /// The files that an origin may stand for.
    candidates: HashMap<Origin, Rc<[PathBuf]>>,
    renderable: OnceCell<Renderable>,
}

/// All in the repository that piped input may have been rendered from.
#[derive(Default)]
struct Renderable {
    /// Each with its name.
    chart_folders: Vec<(Value, PathBuf)>,
    kustomization_folders: Vec<PathBuf>,
}

impl<'a> Locator<'a> {
    pub fn new(options: &'a UnitOptions<'a>) -> Self {
        Self {
            options,
            read: options.parser.reader(options.selection),
            manifests: Default::default(),
            candidates: Default::default(),
            renderable: Default::default(),
        }
    }

    pub fn at_file(&self, object: &mut Object, path: &Path) {
        object.location = Some(Location {
            path: self.options.repository.name(path).into(),
            line: None,
        });
        object.field_lines = Box::default();
    }

    /// Locates an object of Kustomize's output in its source file.
    pub fn at_manifest(&mut self, object: &mut Object, path: &Path) {
        self.at_file(object, path);
        let manifests = self.manifests_in(path);
        let Some(source) = source_of(object, &manifests) else {
            return;
        };
        object.field_lines = lines_that_still_hold(source, object);
        set_line(
            object,
            source.location.as_ref().and_then(|location| location.line),
        );
    }

    /// Locates an object of Helm's output. A template does not parse, so a key has a line only where it stands once.
    pub fn at_template(&self, object: &mut Object, path: &Path) {
        let rendered = std::mem::take(&mut object.field_lines);
        self.at_file(object, path);
        let template = fs::read_to_string(path).unwrap_or_default();
        let kind_line = format!("kind: {}", object.key.kind.kind);
        set_line(
            object,
            only(
                (1..)
                    .zip(template.lines())
                    .filter(|(_, line)| line.trim_end() == kind_line),
            )
            .map(|(at, _)| at),
        );

        let mut in_template: HashMap<&str, Vec<u64>> = HashMap::new();
        for (number, line) in (1..).zip(template.lines()) {
            let key = line
                .trim_start_matches([' ', '-'])
                .split_once(':')
                .map(|(key, _)| key);
            in_template
                .entry(key.unwrap_or_default())
                .or_default()
                .push(number);
        }
        let mut in_object: HashMap<&str, usize> = HashMap::new();
        rendered
            .iter()
            .for_each(|field| *in_object.entry(&field.step).or_default() += 1);
        // A field with no line of its own takes that of the field above it.
        let mut lines_above = vec![object.location.as_ref().and_then(|location| location.line)];
        let mut fields = Vec::new();
        for field in &rendered {
            lines_above.truncate(field.depth + 1);
            let own = in_template
                .get(&*field.step)
                .filter(|_| in_object[&*field.step] == 1)
                .and_then(only);
            let line = lines_above[field.depth].map(|above| own.copied().unwrap_or(above));
            lines_above.push(line);
            fields.extend(line.map(|line| FieldLine {
                line,
                ..field.clone()
            }));
        }
        object.field_lines = fields.into();
    }

    /// Locates output that the user rendered. Returns false unless exactly one file of the repository fits.
    pub fn search(&mut self, object: &mut Object, origin: &Origin) -> bool {
        let candidates = self.candidates(origin);
        if let Origin::Helm(_) = origin {
            return only(candidates.iter())
                .map(|template| self.at_template(object, template))
                .is_some();
        }
        let mut fit =
            |path: &PathBuf| Some(source_of(object, &self.manifests_in(path))?.key.name.len());
        let fits: Vec<_> = candidates
            .iter()
            .filter_map(|path| Some((fit(path)?, path)))
            .collect();
        let best = fits.iter().map(|(length, _)| *length).max();
        only(fits.iter().filter(|(length, _)| Some(*length) == best))
            .map(|(_, path)| self.at_manifest(object, path))
            .is_some()
    }

    fn candidates(&mut self, origin: &Origin) -> Rc<[PathBuf]> {
        let find = || {
            let renderable = self
                .renderable
                .get_or_init(|| Renderable::in_repository(self.options));
            let paths: BTreeSet<PathBuf> = match origin {
                Origin::Helm(stated) => {
                    let (name, below) = stated.split_once('/').unwrap_or_default();
                    let charts = renderable
                        .chart_folders
                        .iter()
                        .filter(|(own, _)| own == name);
                    charts.map(|(_, folder)| folder.join(below)).collect()
                }
                Origin::Kustomize(stated) => renderable
                    .kustomization_folders
                    .iter()
                    .map(|folder| real(&folder.join(&**stated)))
                    .collect(),
                Origin::Remote(_) => BTreeSet::new(),
            };
            // The origin is text from the input, and must not lead out of the repository.
            let is_inside = |path: &Path| {
                self.options
                    .repository
                    .root()
                    .is_some_and(|root| real(path).starts_with(root))
            };
            paths
                .into_iter()
                .filter(|path| path.is_file() && is_inside(path))
                .collect()
        };
        self.candidates
            .entry(origin.clone())
            .or_insert_with(find)
            .clone()
    }

    fn manifests_in(&mut self, path: &Path) -> Rc<[Object]> {
        let read = || {
            let Ok(mut opened) = fs::File::open(path) else {
                return Rc::default();
            };
            let file = File::new(path.to_string_lossy(), Reached::Named);
            let manifests = (self.read)(&file, &mut opened).manifests;
            manifests
                .into_iter()
                .map(|manifest| manifest.object)
                .collect()
        };
        self.manifests
            .entry(path.into())
            .or_insert_with(read)
            .clone()
    }
}

impl Renderable {
    fn in_repository(options: &UnitOptions) -> Self {
        let mut found = Self::default();
        let Some(root) = options.repository.root() else {
            return found;
        };
        let walk = ignore::WalkBuilder::new(root)
            .hidden(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .build();
        for entry in walk.flatten() {
            let name = entry.file_name().to_string_lossy();
            let folder = folder_of(entry.path()).to_owned();
            if name == CHART_FILE_NAME {
                let description = options
                    .parser
                    .document(&fs::read(entry.path()).unwrap_or_default());
                found
                    .chart_folders
                    .push((description["name"].clone(), folder));
            } else if KUSTOMIZATION_NAMES.contains(&&*name) {
                found.kustomization_folders.push(folder);
            }
        }
        found
    }
}

fn only<I: IntoIterator>(things: I) -> Option<I::Item> {
    let mut things = things.into_iter();
    things.next().filter(|_| things.next().is_none())
}

fn set_line(object: &mut Object, line: Option<u64>) {
    object
        .location
        .iter_mut()
        .for_each(|location| location.line = line);
}

/// A rendered name is its source's, perhaps with a prefix and a suffix.
fn source_of<'m>(rendered: &Object, manifests: &'m [Object]) -> Option<&'m Object> {
    let fitting = manifests.iter().filter(|source| {
        source.key.kind == rendered.key.kind && rendered.key.name.contains(&*source.key.name)
    });
    fitting.max_by_key(|source| {
        (
            source.key.name.len(),
            source.key.namespace == rendered.key.namespace,
        )
    })
}

/// A patch may add to a list or reorder it, and then a position no longer names the same element.
fn lines_that_still_hold(source: &Object, rendered: &Object) -> Box<[FieldLine]> {
    let [before, after] = [source, rendered]
        .map(|object| serde_json::from_slice::<Value>(&object.json.bytes()).unwrap_or_default());
    let mut above = vec![Some((&before, &after))];
    let holds = |field: &&FieldLine| {
        above.truncate(field.depth + 1);
        let pointer = format!("/{}", field.step);
        let both = above[field.depth].and_then(|(before, after)| {
            let own_before = before.pointer(&pointer)?;
            let own_after = after.pointer(&pointer)?;
            let may_have_moved = [before, after]
                .iter()
                .any(|list| list.as_array().is_some_and(|list| list.len() > 1));
            (!may_have_moved || own_before == own_after).then_some((own_before, own_after))
        });
        above.push(both);
        both.is_some()
    };
    source.field_lines.iter().filter(holds).cloned().collect()
}
