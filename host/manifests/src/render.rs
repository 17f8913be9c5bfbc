//! Runs the real Kustomize and Helm, and reads their output. No other part of `check` starts a program.

use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use podsane_objects::object::{Location, Notice};
use podsane_objects::text::file::{File, Reached};
use serde_json::{Value, json};

use crate::files::folder_of;
use crate::manifest::{Manifest, Origin};
use crate::options::UnitOptions;
use crate::origin::Locator;
use crate::repository::real;
use crate::template::is_unfilled;

/// Kustomize repeats its whole path through the bases in each message.
const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Renderer {
    Kustomize,
    Helm,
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

enum Error {
    /// Names the programs of which one is needed.
    Missing(&'static str),
    Failed(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// One result for each job, in their order. As many run at once as there are processors.
pub fn all(jobs: &[Job], options: &UnitOptions) -> Vec<Result<Rendered, Notice>> {
    let bar = progress_bar(jobs.len());
    let next = AtomicUsize::new(0);
    let work = || {
        let mut locator = Locator::new(options);
        let mut results = Vec::new();
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(position) else {
                return results;
            };
            results.push((position, render(job, options, &mut locator)));
            bar.inc(1);
        }
    };
    let workers = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(jobs.len());
    let mut results: Vec<_> = thread::scope(|scope| {
        let running: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        running
            .into_iter()
            .flat_map(|worker| {
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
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

fn render(job: &Job, options: &UnitOptions, locator: &mut Locator) -> Result<Rendered, Notice> {
    let name = options.repository.name(job.path);
    let notice = |message| Notice {
        message,
        location: Some(Location {
            path: name.as_str().into(),
            line: None,
        }),
    };
    let folder = folder_of(job.path);
    let output = match job.renderer {
        Renderer::Kustomize => kustomize_with_origins(folder),
        Renderer::Helm => helm(folder, options.namespace).map(|yaml| (yaml, folder.into())),
    };
    let (yaml, origins_start) = output.map_err(|error| match error {
        Error::Missing(programs) => Notice::new(format!("--render needs {programs} on the PATH")),
        Error::Failed(message) => notice(format!("cannot be rendered: {message}")),
    })?;

    let file = File::new("output", Reached::Piped);
    let parsed = options.parser.objects(&file, &mut &yaml[..]);
    let mut rendered = Rendered {
        manifests: parsed.manifests,
        ..Rendered::default()
    };
    // An object that was copied from a cluster with its `uid` is deployed all the same.
    rendered
        .manifests
        .extend(parsed.copied.into_iter().map(|object| Manifest {
            object,
            file: file.clone(),
            origin: None,
            is_generated: false,
        }));
    for problem in parsed.problems {
        rendered.unread.push("a broken part of the output".into());
        rendered
            .problems
            .push(notice(format!("in its output: {}", problem.message)));
    }
    for gap in parsed.gaps {
        rendered.unread.push("a part of the output".into());
        rendered
            .notes
            .push(notice(format!("in its output: {}", gap.message)));
    }
    // Flux and others fill in `${VARIABLE}` after Kustomize has run.
    let has_placeholder = |manifest: &mut Manifest| {
        let json = &manifest.object.json.bytes();
        memchr::memchr(b'$', json).is_some()
            && serde_json::from_slice(json).is_ok_and(|object: Value| is_unfilled(&object))
    };
    for Manifest { object, .. } in rendered.manifests.extract_if(.., has_placeholder) {
        rendered.unread.push(object.key.to_string());
        rendered.notes.push(notice(format!(
            "in its output, {} still has a placeholder, and was not checked",
            object.key
        )));
    }

    for Manifest { object, origin, .. } in &mut rendered.manifests {
        let source = match (job.renderer, &*origin) {
            (Renderer::Kustomize, Some(Origin::Kustomize(path))) => {
                Some(real(&origins_start.join(&**path)))
            }
            (Renderer::Helm, Some(Origin::Helm(path))) => path
                .split_once('/')
                .map(|(_, below)| real(&origins_start.join(below))),
            _ => None,
        };
        // A remote resource or a packed subchart has no file to show.
        match (job.renderer, source.filter(|path| path.is_file())) {
            (Renderer::Kustomize, Some(path)) => locator.at_manifest(object, &path),
            (Renderer::Helm, Some(path)) => locator.at_template(object, &path),
            (_, None) => locator.at_file(object, job.path),
        }
    }
    Ok(rendered)
}

/// The output, and the folder that its origins are relative to. Kustomize has no flag for origins, so a temporary
/// kustomization lists the user's and asks for them.
fn kustomize_with_origins(folder: &Path) -> Result<(Vec<u8>, PathBuf), Error> {
    let wrapped = || -> Result<_, Error> {
        let wrapper = tempfile::tempdir()?;
        let start = wrapper.path().canonicalize()?;
        // It refuses an absolute path to a base.
        let up = start.components().skip(1).map(|_| Component::ParentDir);
        let relative: PathBuf = up.chain(folder.components().skip(1)).collect();
        let fields = json!({"resources": [relative.to_string_lossy()], "buildMetadata": ["originAnnotations"]});
        fs::write(start.join("kustomization.yaml"), fields.to_string())?;
        Ok((kustomize(&start)?, start))
    };
    // Without the wrapper, the message names only the user's own files.
    wrapped().or_else(|_| Ok((kustomize(folder)?, folder.into())))
}

fn kustomize(folder: &Path) -> Result<Vec<u8>, Error> {
    match run(Command::new("kustomize").arg("build").arg(folder))? {
        Some(yaml) => Ok(yaml),
        None => run(Command::new("kubectl").arg("kustomize").arg(folder))?
            .ok_or(Error::Missing("`kustomize` or `kubectl`")),
    }
}

fn helm(folder: &Path, namespace: Option<&str>) -> Result<Vec<u8>, Error> {
    let mut helm = Command::new("helm");
    // Helm's default is the kubeconfig's namespace, which differs between machines. Tests are not installed.
    helm.arg("template")
        .arg(folder)
        .arg(format!("--namespace={}", namespace.unwrap_or("default")))
        .arg("--skip-tests");
    run(&mut helm)?.ok_or(Error::Missing("`helm`"))
}

/// Gives the program's stdout. Returns None if there is no such program.
fn run(command: &mut Command) -> Result<Option<Vec<u8>>, Error> {
    // Git would ask for a password on the terminal, under the progress bar.
    let output = match command
        .stdin(Stdio::null())
        .env("GIT_TERMINAL_PROMPT", "0")
        .output()
    {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        started => started?,
    };
    if output.status.success() {
        return Ok(Some(output.stdout));
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    // Warnings come first.
    let from_error = stderr
        .find("Error:")
        .or(stderr.find("error:"))
        .map_or(&*stderr, |at| &stderr[at..]);
    let words: Vec<_> = from_error.split_whitespace().collect();
    let message = if words.is_empty() {
        output.status.to_string()
    } else {
        words.join(" ").chars().take(LONGEST_MESSAGE).collect()
    };
    Err(Error::Failed(format!(
        "{} says: {message}",
        command.get_program().display()
    )))
}
