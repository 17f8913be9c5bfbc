//! The flags that say which objects to look at, shared by `check`, `ip` and `why`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::Run;
use podsane_input::{Excludes, RenderOptions, Repository};

use super::cluster::ClusterArgs;
use super::input::InputLimitArgs;
use crate::source::Source;

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Files, folders or archives. With - or with none, stdin is read
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// What to read if there is no PATH. The pre-commit hooks need this, since a user's `args` replace the hook's own
    #[arg(long, hide = true, conflicts_with = "live")]
    default_path: Option<PathBuf>,

    /// Read the cluster that kubectl would use. Nothing is written to it. A PATH then gives only node evidence
    #[arg(long)]
    live: bool,

    #[command(flatten)]
    cluster: ClusterArgs,

    /// Confirm that the input has every object of its kinds, as the output of `kubectl get -A` does
    #[arg(long)]
    complete: bool,

    /// The namespace for manifests that have none. With --live, read only this namespace. For `why`, the namespace
    /// of the object
    #[arg(short, long)]
    namespace: Option<String>,

    /// With --live, read all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Accept an input that holds no Kubernetes object
    #[arg(long)]
    allow_empty: bool,

    /// Run kustomize (or kubectl) on each kustomization and helm on each chart, and check their output
    #[arg(long, conflicts_with = "live")]
    render: bool,

    /// With --render, pass this to helm, as in `--helm-arg=--values=prod.yaml`. Can be repeated
    #[arg(
        long = "helm-arg",
        value_name = "ARG",
        requires = "render",
        allow_hyphen_values = true
    )]
    helm_args: Vec<String>,

    /// With --render, pass this to kustomize, as in `--kustomize-arg=--enable-helm`. Can be repeated
    #[arg(
        long = "kustomize-arg",
        value_name = "ARG",
        requires = "render",
        allow_hyphen_values = true
    )]
    kustomize_args: Vec<String>,

    /// Leave out dumps, logs and node evidence, such as test fixtures
    #[arg(long, conflicts_with_all = ["live", "at"])]
    manifests_only: bool,

    /// Leave out the paths that match this pattern, as in .gitignore. Can be repeated
    #[arg(long, value_name = "GLOB", conflicts_with = "live")]
    exclude: Vec<String>,

    /// Use this as the current time [default: the newest time in the input, or the clock with --live]
    #[arg(long, value_name = "RFC3339", value_parser = parse_time)]
    pub now: Option<Timestamp>,

    /// Go back to this time in an audit log, a watch or an address log. Later changes are ignored
    #[arg(long, value_name = "RFC3339", conflicts_with = "now", value_parser = parse_time)]
    at: Option<Timestamp>,

    /// Give controllers this long to catch up with a change before it counts as a fault
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    settle: Duration,

    /// Show everything: every rule, symptom and skipped file
    #[arg(short, long)]
    pub verbose: bool,

    #[command(flatten)]
    limits: InputLimitArgs,
}

impl SourceArgs {
    pub fn resolve(&self) -> Result<Source> {
        let kubectl_flags = self.cluster.kubectl_flags();
        ensure!(
            self.live || kubectl_flags.is_empty(),
            "--kubeconfig, --context and --as need --live"
        );
        ensure!(
            !self.live || self.at.is_none(),
            "--at needs a recording, and a live cluster has no history"
        );
        let mut paths = self.paths.clone();
        if paths.is_empty() {
            paths.extend(self.default_path.clone());
        }
        if paths.is_empty() && !self.live {
            ensure!(
                !io::stdin().is_terminal(),
                "nothing to read: name a file or folder, pipe objects in, or use --live"
            );
            paths.push("-".into());
        }
        Ok(Source {
            repository: Repository::holding(&paths),
            paths,
            excludes: Excludes::new(&self.exclude).context("--exclude")?,
            manifests_only: self.manifests_only,
            render: self.render.then(|| RenderOptions {
                helm_args: self.helm_args.clone(),
                kustomize_args: self.kustomize_args.clone(),
            }),
            cluster: self.live.then(|| self.cluster.resolve()),
            namespace: self.namespace.clone(),
            all_namespaces: self.all_namespaces,
            complete: self.complete,
            allow_empty: self.allow_empty,
            at: self.at,
            needs_history: self.at.is_some(),
            replay_until: self.at.or(self.now),
            limits: self.limits.resolve(),
            list_skipped: self.verbose,
            run: Run {
                now: self.at.or(self.now).map(Timestamp::as_second),
                settle_seconds: self.settle.as_secs(),
                kubectl_flags,
            },
        })
    }
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    text.parse()
        .map_err(|_| "expected a date, a time and a zone, as in 2026-03-02T02:13:00Z or 2026-03-02T03:13:00+01:00")
}
