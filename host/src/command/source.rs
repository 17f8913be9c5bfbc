//! The flags that say which objects to look at, shared by `check` and `ip`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use podsane_cluster::Live;
use podsane_engine::contract::Run;
use podsane_input::{Excludes, Input, Preview, ReadOptions, Repository};
use podsane_objects::mask::Selection;
use podsane_objects::store::Snapshot;
use podsane_objects::terminal::print_error;

use super::flags::{ClusterArgs, InputLimitArgs};

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Files, folders or archives, or - for stdin
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Read the kubeconfig's cluster in place of files. It is only ever read
    #[arg(long, conflicts_with = "paths")]
    live: bool,

    #[command(flatten)]
    cluster: ClusterArgs,

    /// Vouch that the input holds every object of the kinds in it, as `kubectl get -A` does
    #[arg(long)]
    complete: bool,

    /// The namespace of manifests that name none. With --live, the only namespace to read
    #[arg(short, long)]
    pub namespace: Option<String>,

    /// Accept an input that holds no Kubernetes object
    #[arg(long)]
    allow_empty: bool,

    /// Judge what the real kustomize (or kubectl) and helm make of each kustomization and chart
    #[arg(long, conflicts_with = "live")]
    render: bool,

    /// Leave out the paths that match, in the syntax of .gitignore. May be repeated
    #[arg(long, value_name = "GLOB", conflicts_with = "live", value_parser = parse_exclude)]
    exclude: Vec<String>,

    /// The time to judge by [default: the newest time in the input, or the clock with --live]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,

    /// How old a change must be before a disagreement between objects counts as a fault
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    settle: Duration,

    /// List the files that were skipped
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    limits: InputLimitArgs,
}

pub enum Source {
    Files(Vec<PathBuf>),
    Cluster(Box<Live>),
}

impl SourceArgs {
    pub fn run(&self) -> Run {
        let now = self.now.or_else(|| self.live.then(Timestamp::now));
        Run {
            now: now.map(Timestamp::as_second),
            settle_seconds: self.settle.as_secs(),
            kubectl_flags: self.cluster.kubectl_flags(),
        }
    }

    pub fn open(&self) -> Result<Source> {
        if self.live {
            return Ok(Source::Cluster(Box::new(Live::connect(&self.cluster.resolve())?)));
        }
        ensure!(
            self.cluster.kubeconfig.is_none() && self.cluster.context.is_none(),
            "--kubeconfig and --context need --live"
        );
        if !self.paths.is_empty() {
            return Ok(Source::Files(self.paths.clone()));
        }
        ensure!(!io::stdin().is_terminal(), "nothing to read: name a file or folder, pipe objects in, or use --live");
        Ok(Source::Files(vec!["-".into()]))
    }

    /// A live cluster's name and objects, in the form that files give.
    pub fn cluster_input(&self, live: &Live, snapshot: Arc<Snapshot>) -> (Vec<String>, Input) {
        let part = self.namespace.as_ref().map(|namespace| format!("namespace {namespace} of ")).unwrap_or_default();
        (vec![format!("{part}cluster {}", live.name())], Input { snapshots: vec![snapshot], ..Input::default() })
    }

    pub fn read(&self, paths: &[PathBuf], selection: &Selection, preview: Option<Preview>) -> Input {
        let options = ReadOptions {
            selection,
            limits: &self.limits.resolve(),
            complete: self.complete,
            namespace: self.namespace.as_deref(),
            allow_empty: self.allow_empty,
            // Each pattern was checked when it was parsed.
            excludes: Excludes::new(&self.exclude).unwrap_or_default(),
            render: self.render,
            // Of all arguments, so that with --each a path still names one file.
            repository: Repository::holding(&self.paths),
            preview,
        };
        let input = podsane_input::read(paths, &options);
        if self.verbose {
            input.files_skipped.iter().for_each(|file| print_error("skipped", file));
        }
        input
    }
}

fn parse_exclude(pattern: &str) -> Result<String> {
    Excludes::new(&[pattern.into()])?;
    Ok(pattern.into())
}

pub fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| if path.as_os_str() == "-" { "stdin".into() } else { path.display().to_string() }).collect()
}
