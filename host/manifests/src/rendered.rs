//! What `--render` renders, and which of the failures count.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use podsane_objects::object::Notice;

use crate::files::folder_of;
use crate::options::{RenderOptions, UnitOptions};
use crate::programs::RenderError;
use crate::render::{self, Job, Rendered, Renderer};

#[derive(Default)]
pub struct Renderings<'a> {
    /// The jobs that succeeded. A chart has one for each set of values.
    pub outputs: Vec<(Job<'a>, Rendered)>,
    pub notes: Vec<Notice>,
    pub problems: Vec<Notice>,
}

/// Renders each kustomization, and each chart with its defaults and with each of its `ci/*-values.yaml`.
pub fn render_all<'a>(
    kustomizations: impl Iterator<Item = &'a Path>,
    charts: impl Iterator<Item = &'a Path>,
    render: &RenderOptions,
    options: &UnitOptions,
) -> Renderings<'a> {
    let built = kustomizations.map(|path| Job {
        renderer: Renderer::Kustomize,
        path,
    });
    let with_defaults = charts.map(|path| Job {
        renderer: Renderer::Helm { values: None },
        path,
    });
    // No program can reach into an archive.
    let first = built.chain(with_defaults).filter(|job| job.path.is_file());
    let first: Vec<_> = first.collect();
    let second: Vec<_> = first.iter().flat_map(with_ci_values).collect();

    // A chart's first rendering may download its dependencies, which the others must not do at the same time.
    let mut renderings = Renderings::default();
    let mut failures = Vec::new();
    for jobs in [first, second] {
        let results = render::all(&jobs, render, options);
        for (job, result) in jobs.into_iter().zip(results) {
            match result {
                Ok(rendered) => renderings.outputs.push((job, rendered)),
                Err(error) => failures.push((job, error)),
            }
        }
    }
    renderings.report(failures, options);
    renderings
}

/// Helm's chart-testing installs a chart once with each of these files.
fn with_ci_values<'a>(job: &Job<'a>) -> Vec<Job<'a>> {
    if matches!(job.renderer, Renderer::Kustomize) {
        return Vec::new();
    }
    let entries = fs::read_dir(folder_of(job.path).join("ci"));
    let paths = entries.into_iter().flatten().flatten().map(|it| it.path());
    let is_values = |path: &PathBuf| path.to_string_lossy().ends_with("-values.yaml");
    let files: BTreeSet<_> = paths.filter(is_values).collect();
    let with_values = |file| Job {
        renderer: Renderer::Helm { values: Some(file) },
        path: job.path,
    };
    files.into_iter().map(with_values).collect()
}

impl<'a> Renderings<'a> {
    /// The kustomizations and `Chart.yaml`s that were rendered at least once.
    pub fn paths(&self) -> BTreeSet<&'a Path> {
        self.outputs.iter().map(|(job, _)| job.path).collect()
    }

    fn report(&mut self, failures: Vec<(Job<'a>, RenderError)>, options: &UnitOptions) {
        let rendered = self.paths();
        let mut reported = BTreeSet::new();
        for (job, error) in failures {
            let has_defaults = matches!(job.renderer, Renderer::Helm { values: None });
            if has_defaults && rendered.contains(job.path) {
                // Many charts have a required value with no default.
                let message = "it does not render with its default values, so it was checked only with those in ci/";
                self.notes.push(job.notice(message.into(), options));
            } else if reported.insert((job.path, error.clone())) {
                // A missing dependency fails each set of values in the same way, and is reported once.
                self.problems.push(job.problem(error, options));
            }
        }
    }
}
