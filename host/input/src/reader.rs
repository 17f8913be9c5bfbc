//! The state of one reading, and what is made of it at the end.

use std::path::PathBuf;
use std::sync::Arc;

use podsane_objects::object::{Location, Notice};

use super::collection::Collection;
use super::document::Kinds;
use super::evidence::Evidence;
use super::failure::Failure;
use super::kustomize::Kustomizations;
use super::packer::Packer;
use super::progress::Progress;
use super::template::{HINT, TEMPLATE};
use super::{Input, ReadOptions};

pub const STDIN: &str = "<stdin>";

/// A file, a member of an archive, or stdin.
#[derive(Clone)]
pub struct File {
    pub path: Arc<str>,
    /// The user asked for this very file, so it is never passed over in silence.
    pub is_named: bool,
}

impl File {
    pub fn notice(&self, line: Option<u64>, message: impl Into<String>) -> Notice {
        Notice { message: message.into(), location: Some(Location { path: self.path.clone(), line }) }
    }

    pub fn name(&self) -> &str {
        split_path(&self.path).1
    }

    pub fn folder(&self) -> &str {
        split_path(&self.path).0
    }
}

/// The folder, which is empty for the working one, and the name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once(['/', std::path::MAIN_SEPARATOR]).unwrap_or(("", path))
}

pub struct Reader<'a> {
    pub options: &'a ReadOptions<'a>,
    pub input: Input,
    pub collection: Collection<'a>,
    pub kinds: Kinds<'a>,
    pub packer: Packer,
    pub evidence: Evidence,
    pub kustomizations: Kustomizations,
    /// The argument that is being read.
    pub named: Arc<str>,
    pub progress: Progress,
    /// Objects are known to be missing, though nothing is broken.
    pub has_gaps: bool,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a ReadOptions<'a>, progress: Progress) -> Self {
        Self {
            options,
            input: Input::default(),
            collection: Collection::new(options.preview),
            kinds: Kinds::new(options.selection),
            packer: Packer::default(),
            evidence: Evidence::default(),
            kustomizations: Kustomizations::default(),
            named: Arc::default(),
            progress,
            has_gaps: false,
        }
    }

    pub fn fail(&mut self, file: &File, failure: Failure) {
        // A broken archive fails the member that was being read, and then itself.
        let is_echo = |last: &Notice| {
            let is_member =
                |place: &Location| place.path.strip_prefix(&*file.path).is_some_and(|rest| rest.starts_with("!/"));
            last.message == failure.message && last.location.as_ref().is_some_and(is_member)
        };
        if !self.input.problems.last().is_some_and(is_echo) {
            self.input.problems.push(file.notice(failure.line, failure.message));
        }
    }

    pub fn skip(&mut self, file: &File, reason: &str) {
        self.input.files_skipped.push(file.notice(None, reason));
    }

    /// For a file that cannot hold objects, which is a problem only if the user named it.
    pub fn refuse(&mut self, file: &File, reason: &str) {
        if file.is_named { self.fail(file, Failure::new(reason)) } else { self.skip(file, reason) }
    }

    pub fn finish(self, paths: &[PathBuf]) -> Input {
        let Self { options, mut input, mut collection, evidence, kustomizations, progress, has_gaps, .. } = self;
        drop(progress);
        evidence.into_objects().into_iter().for_each(|object| collection.add_unique(object));
        kustomizations.leave_out_patches(&mut collection, &mut input);
        kustomizations.build(&mut collection);
        let templates: Vec<_> = input.files_skipped.iter().filter(|skipped| skipped.message == TEMPLATE).collect();
        if collection.is_untouched() && input.problems.is_empty() && !options.allow_empty {
            let mut problem = nothing_found(paths, input.files_skipped.len());
            if !templates.is_empty() {
                problem.message += &format!("; for its unrendered templates, {HINT}");
            }
            input.problems.push(problem);
        } else if let [first, others @ ..] = &templates[..] {
            let others = if others.is_empty() { String::new() } else { format!(", as are {} more", others.len()) };
            let message = format!("skipped as an unrendered template{others}; {HINT}");
            input.notes.push(Notice { message, location: first.location.clone() });
        }
        let is_complete = options.complete && input.problems.is_empty() && !has_gaps;
        if options.complete && !is_complete && !collection.is_untouched() {
            input.notes.push(Notice::new("--complete is set aside, as part of the input was not read"));
        }
        input.snapshots = collection.into_snapshots(is_complete, &mut input.notes);
        input
    }
}

fn nothing_found(paths: &[PathBuf], skipped: usize) -> Notice {
    let name = |path: &PathBuf| if path.as_os_str() == "-" { STDIN.into() } else { path.display().to_string() };
    let names = paths.iter().map(name).collect::<Vec<_>>().join(", ");
    let hint = if skipped > 0 { "-v lists what was skipped, and " } else { "" };
    Notice::new(format!("no Kubernetes object in {names}; {hint}--allow-empty accepts that"))
}
