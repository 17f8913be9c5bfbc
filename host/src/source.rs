//! Where the objects come from: files, or a live cluster with node evidence from files.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use podsane_cluster::ClusterOptions;
use podsane_engine::contract::Run;
use podsane_input::{
    Excludes, Input, InputLimits, Preview, ReadOptions, RenderOptions, Repository,
};
use podsane_objects::mask::Selection;
use podsane_objects::terminal::print_error;

use crate::saved;

#[derive(Clone)]
pub struct Source {
    /// `-` is stdin. Beside a cluster, they hold node evidence.
    pub paths: Vec<PathBuf>,
    pub excludes: Excludes,
    /// Leave out dumps, logs and node evidence.
    pub manifests_only: bool,
    /// Kustomize and Helm are run only if this is set.
    pub render: Option<RenderOptions>,
    /// That of all the user's arguments, so that after a `split` a path still names one file.
    pub repository: Repository,
    pub cluster: Option<ClusterOptions>,
    /// The namespace of manifests that name none, or the only one to read of a cluster.
    pub namespace: Option<String>,
    /// `-A` was given.
    pub all_namespaces: bool,
    /// The user says that the files hold every object of the kinds in them.
    pub complete: bool,
    pub allow_empty: bool,
    /// The time at which to take a recording's state.
    pub at: Option<Timestamp>,
    /// An input that is no recording is an error.
    pub needs_history: bool,
    /// A recording is replayed up to this time, which the user gave with `--at` or `--now`.
    pub replay_until: Option<Timestamp>,
    pub limits: InputLimits,
    /// Name each skipped file on stderr.
    pub list_skipped: bool,
    /// What the user chose. Its `now` is None unless they gave one.
    pub run: Run,
}

/// What was read from a source, and the run in which to check it.
pub struct Reading {
    /// What to call the inputs in a report.
    pub names: Vec<String>,
    pub input: Input,
    pub run: Run,
}

impl Source {
    /// One source for each path.
    pub fn split(&self) -> Vec<Self> {
        let rest = Self {
            paths: Vec::new(),
            ..self.clone()
        };
        self.paths
            .iter()
            .map(|path| Self {
                paths: vec![path.clone()],
                ..rest.clone()
            })
            .collect()
    }

    pub fn read_files(&self, selection: &Selection, preview: Option<Preview>) -> Reading {
        let options = ReadOptions {
            selection: &saved::with_saved_kinds(selection),
            limits: &self.limits,
            complete: self.complete,
            namespace: self.namespace.as_deref(),
            allow_empty: self.allow_empty,
            at: self.replay_until,
            excludes: self.excludes.clone(),
            manifests_only: self.manifests_only,
            render: self.render.as_ref(),
            repository: self.repository.clone(),
            preview,
        };
        let mut input = podsane_input::read(&self.paths, &options);
        let saved_now = saved::restore(&mut input, selection, self.complete);
        if self.list_skipped {
            input
                .files_skipped
                .iter()
                .for_each(|file| print_error("skipped", file));
        }
        let name = |path: &PathBuf| {
            if path.as_os_str() == "-" {
                "stdin".into()
            } else {
                path.display().to_string()
            }
        };
        Reading {
            names: self.paths.iter().map(name).collect(),
            run: Run {
                now: self.run.now.or(saved_now).or(input.now),
                ..self.run.clone()
            },
            input,
        }
    }

    pub fn check_history(&self, Reading { names, input, .. }: &Reading) -> Result<()> {
        // A problem may be why there is none, and says more.
        ensure!(
            !self.needs_history || input.snapshot.history.is_some() || !input.problems.is_empty(),
            "--at needs a recording, and there is no history in {}; give an audit log at the level RequestResponse, \
             the events of a watch or the log of `serve --log-addresses`, or use --now to check a dump at another time",
            names.join(", ")
        );
        Ok(())
    }
}
