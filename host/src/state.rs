//! A dump that stands in for the cluster.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use podsane_engine::policy::Policies;
use podsane_input::{InputLimits, ReadOptions};
use podsane_objects::store::IndexedStore;

#[derive(Clone)]
pub struct StateDump {
    pub paths: Vec<PathBuf>,
    /// The user says that the dump holds every object of the kinds in it.
    pub complete: bool,
    pub limits: InputLimits,
}

impl StateDump {
    /// With no path, every look-up is answered "unknown".
    pub fn read(&self, policies: &Policies) -> Result<IndexedStore> {
        if self.paths.is_empty() {
            return Ok(IndexedStore::new([]));
        }
        let options = ReadOptions {
            complete: self.complete,
            ..ReadOptions::new(&policies.context, &self.limits)
        };
        let input = podsane_input::read(&self.paths, &options);
        if let Some(problem) = input.problems.first() {
            bail!("--state: {problem}");
        }
        let mut first_definitions = HashMap::new();
        for object in input
            .snapshot
            .objects
            .iter()
            .filter(|object| object.unit.is_some())
        {
            let first = *first_definitions.entry(&object.key).or_insert(object);
            let agrees = first.unit == object.unit || first.json == object.json;
            ensure!(
                agrees,
                "--state defines {} more than once, so it is not one cluster",
                object.key
            );
        }
        IndexedStore::from_snapshot(&input.snapshot, &policies.indexers())
    }
}
