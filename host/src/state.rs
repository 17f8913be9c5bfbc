//! A dump that stands in for the cluster.

use std::path::PathBuf;

use anyhow::{Result, bail};
use podsane_engine::policy::Policies;
use podsane_input::{InputLimits, ReadOptions};
use podsane_objects::store::IndexedStore;

#[derive(Clone)]
pub struct State {
    pub paths: Vec<PathBuf>,
    /// The user vouches that the dump holds every object of the kinds in it.
    pub complete: bool,
    pub limits: InputLimits,
}

impl State {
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
        let input = podsane_input::read(&self.paths, &options);
        match (input.problems.first(), &input.snapshots[..]) {
            (Some(problem), _) => bail!("--state: {problem}"),
            (None, [snapshot]) => IndexedStore::from_snapshot(snapshot, &policies.indexers()),
            (None, _) => bail!("--state defines some objects more than once, so it is not one cluster"),
        }
    }
}
