//! The flags that say which objects to look at, shared by `check`, `ip` and `why`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::Run;
use podsane_input::{Excludes, Repository};

use super::cluster::ClusterArgs;
use super::input::InputLimitArgs;
use crate::source::Source;

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Files, folders or archives, or - for stdin, which is the default
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Read the kubeconfig's cluster, which is never written to. Any PATH then gives only node evidence
    #[arg(long)]
    live: bool,

    #[command(flatten)]
    cluster: ClusterArgs,

    /// Vouch that the input holds every object of the kinds in it, as `kubectl get -A` does
    #[arg(long)]
    complete: bool,

    /// The namespace of manifests that name none. With `why`, that of the object. Else with --live, the only one to read
    #[arg(short, long)]
    namespace: Option<String>,

    /// Accept an input that holds no Kubernetes object
    #[arg(long)]
    allow_empty: bool,

    /// Judge what the real kustomize (or kubectl) and helm make of each kustomization and chart
    #[arg(long, conflicts_with = "live")]
    render: bool,

    /// Leave out the paths that match, in the syntax of .gitignore. May be repeated
    #[arg(long, value_name = "GLOB", conflicts_with = "live")]
    exclude: Vec<String>,

    /// The time to judge by [default: the newest time in the input, or the clock with --live]
    #[arg(long, value_name = "RFC3339", value_parser = parse_time)]
    pub now: Option<Timestamp>,

    /// Take the state that an audit log, a watch or an address log had at this time, with nothing later. It is also --now
    #[arg(long, value_name = "RFC3339", conflicts_with = "now", value_parser = parse_time)]
    at: Option<Timestamp>,

    /// How old a change must be before a disagreement between objects counts as a fault
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    settle: Duration,

    /// Cut no list short: name every rule, symptom and skipped file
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
            "--kubeconfig and --context need --live"
        );
        ensure!(
            !self.live || self.at.is_none(),
            "--at needs a recording, and a live cluster has no history"
        );
        let mut paths = self.paths.clone();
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
            render: self.render,
            cluster: self.live.then(|| self.cluster.resolve()),
            namespace: self.namespace.clone(),
            complete: self.complete,
            allow_empty: self.allow_empty,
            at: self.at,
            needs_history: self.at.is_some(),
            foreseen_texts: Vec::new(),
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
