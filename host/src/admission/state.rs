//! A dump that stands in for the cluster.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::input::{self, InputLimits, ReadOptions};
use crate::policy::Policies;
use crate::store::IndexedStore;

#[derive(Clone, clap::Args)]
pub struct StateArgs {
    /// Files, folders or archives that stand in for the cluster. May be repeated
    #[arg(long = "state", value_name = "PATH", help_heading = None::<&str>)]
    pub paths: Vec<PathBuf>,

    /// Vouch that --state holds every object of the kinds in it, as `kubectl get -A` does
    #[arg(long, requires = "paths", help_heading = None::<&str>)]
    complete: bool,

    #[command(flatten)]
    limits: InputLimits,
}

impl StateArgs {
    /// With no path, every look-up is answered "unknown".
    pub fn read(&self, policies: &Policies) -> Result<IndexedStore> {
        if self.paths.is_empty() {
            return Ok(IndexedStore::new([]));
        }
        let options = ReadOptions {
            selection: &policies.context,
            limits: &self.limits,
            complete: self.complete,
            namespace: None,
            allow_empty: false,
            preview: None,
        };
        let input = input::read(&self.paths, &options);
        match (input.problems.first(), &input.snapshots[..]) {
            (Some(problem), _) => bail!("--state: {problem}"),
            (None, [snapshot]) => IndexedStore::from_snapshot(snapshot, &policies.loaded),
            (None, _) => bail!("--state defines some objects more than once, so it is not one cluster"),
        }
    }
}
