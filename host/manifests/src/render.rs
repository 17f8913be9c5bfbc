//! Renders kustomizations and charts in parallel, and reads the output.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use podsane_objects::object::{Location, Notice};
use podsane_objects::text::file::{File, Reached};
use serde_json::Value;

use crate::files::folder_of;
use crate::manifest::{Manifest, Origin};
use crate::options::{Reader, RenderOptions, UnitOptions};
use crate::origin::Locator;
use crate::programs::{self, Output, RenderError};
use crate::repository::real;
use crate::template::is_unfilled;

pub enum Renderer {
    Kustomize,
    /// Without a file of values, the chart has its defaults.
    Helm {
        values: Option<PathBuf>,
    },
}

pub struct Job<'a> {
    pub renderer: Renderer,
    /// The kustomization, or the `Chart.yaml`.
    pub path: &'a Path,
}

#[derive(Default)]
pub struct Rendered {
    pub manifests: Vec<Manifest>,
    pub notes: Vec<Notice>,
    pub problems: Vec<Notice>,
    /// What the output holds and was not read.
    pub unread: Vec<String>,
}

impl Job<'_> {
    /// The file of values, from the chart's folder.
    pub fn values_name(&self) -> Option<String> {
        let Renderer::Helm { values } = &self.renderer else {
            return None;
        };
        let name = values.as_ref()?.strip_prefix(folder_of(self.path)).ok()?;
        Some(name.display().to_string())
    }

    pub fn notice(&self, message: String, options: &UnitOptions) -> Notice {
        let location = Location {
            path: options.repository.name(self.path).into(),
            line: None,
        };
        Notice {
            message,
            location: Some(location),
        }
    }

    pub fn problem(&self, error: RenderError, options: &UnitOptions) -> Notice {
        match error {
            RenderError::Missing(programs) => {
                Notice::new(format!("--render needs {programs} on the PATH"))
            }
            RenderError::Failed(message) => {
                let with = self.values_name().map(|name| format!(" with {name}"));
                let with = with.unwrap_or_default();
                self.notice(format!("cannot be rendered{with}: {message}"), options)
            }
        }
    }
}

/// Gives one result for each job, in their order. As many run at once as there are processors.
pub fn all(
    jobs: &[Job],
    render: &RenderOptions,
    options: &UnitOptions,
) -> Vec<Result<Rendered, RenderError>> {
    let bar = progress_bar(jobs.len());
    let next = AtomicUsize::new(0);
    let work = || {
        let mut reader = options.parser.reader(options.selection);
        let mut locator = Locator::new(options);
        let mut results = Vec::new();
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(position) else {
                return results;
            };
            let rendered = run(job, render, options).map(|output| {
                let mut rendered = read(job, &output.yaml, &mut reader, options);
                for manifest in &mut rendered.manifests {
                    locate(manifest, job, &output.origins_start, &mut locator);
                }
                rendered
            });
            results.push((position, rendered));
            bar.inc(1);
        }
    };
    let processors = thread::available_parallelism().map_or(1, NonZero::get);
    let mut results = Vec::new();
    thread::scope(|scope| {
        let workers = 0..processors.min(jobs.len());
        let running: Vec<_> = workers.map(|_| scope.spawn(work)).collect();
        for worker in running {
            match worker.join() {
                Ok(done) => results.extend(done),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
    });
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The bar draws only when stderr is a terminal, and clears itself.
fn progress_bar(count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("Rendering {wide_bar} {pos}/{len}");
    let bar = ProgressBar::new(count as u64).with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.tick();
    bar
}

fn run(job: &Job, render: &RenderOptions, options: &UnitOptions) -> Result<Output, RenderError> {
    let folder = folder_of(job.path);
    match &job.renderer {
        Renderer::Kustomize => programs::kustomize(folder, render),
        Renderer::Helm { values } => programs::helm(folder, values.as_deref(), render, options),
    }
}

fn read(job: &Job, mut yaml: &[u8], reader: &mut Reader, options: &UnitOptions) -> Rendered {
    let in_output = |message: &str| job.notice(format!("in its output: {message}"), options);
    let file = File::new("output", Reached::Piped);
    let parsed = reader(&file, &mut yaml);
    let mut rendered = Rendered {
        manifests: parsed.manifests,
        ..Rendered::default()
    };
    // An object that was copied from a cluster with its `uid` is deployed all the same.
    for object in parsed.copied {
        rendered.manifests.push(Manifest {
            object,
            file: file.clone(),
            origin: None,
            is_generated: false,
        });
    }
    for problem in parsed.problems {
        rendered.unread.push("a broken part of the output".into());
        rendered.problems.push(in_output(&problem.message));
    }
    for gap in parsed.gaps {
        rendered.unread.push("a part of the output".into());
        rendered.notes.push(in_output(&gap.message));
    }
    for Manifest { object, .. } in rendered.manifests.extract_if(.., |it| has_placeholder(it)) {
        let name = object.key.to_string();
        let message = format!("{name} still has a placeholder, and was not checked");
        rendered.notes.push(in_output(&message));
        rendered.unread.push(name);
    }
    rendered
}

/// Flux and others fill in `${VARIABLE}` after Kustomize has run.
fn has_placeholder(manifest: &Manifest) -> bool {
    let json = &manifest.object.json.bytes();
    memchr::memchr(b'$', json).is_some()
        && serde_json::from_slice(json).is_ok_and(|object: Value| is_unfilled(&object))
}

fn locate(manifest: &mut Manifest, job: &Job, origins_start: &Path, locator: &mut Locator) {
    let relative = match (&job.renderer, &manifest.origin) {
        (Renderer::Kustomize, Some(Origin::Kustomize(path))) => Some(&**path),
        (Renderer::Helm { .. }, Some(Origin::Helm(path))) => {
            path.split_once('/').map(|(_chart, below)| below)
        }
        _ => None,
    };
    let source = relative.map(|path| real(&origins_start.join(path)));
    let object = &mut manifest.object;
    match (&job.renderer, source.filter(|path| path.is_file())) {
        (Renderer::Kustomize, Some(path)) => locator.at_manifest(object, &path),
        (Renderer::Helm { .. }, Some(path)) => locator.at_template(object, &path),
        // A remote resource or a packed subchart has no file to show.
        (_, None) => locator.at_file(object, job.path),
    }
}
