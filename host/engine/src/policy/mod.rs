//! Configured policies: a guest, its mode, and what it is granted.

pub mod config;
mod load;
#[cfg(test)]
mod model_test;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
pub use config::{Entry, Mode, Module};
use crossbeam_channel::Receiver;
pub use load::{BUILT_IN_COMPONENT, BUILT_IN_KUBEWARDEN, Policies};
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::{KindPattern, Selection};
use podsane_objects::object::Object;
use podsane_objects::store::{Indexer, Lookups, Snapshot};

use crate::contract::{Answer, Batch, Clock, Outcome, Review, Rule};
use crate::guest::{Arrival, Cluster, Decision, Feed, Grants, Guest};

/// Every method blocks while the guest runs, and every error names the policy.
pub struct Policy {
    pub name: Arc<str>,
    pub entry: Entry,
    pub rules: Vec<Rule>,
    /// The objects that a scan reviews one by one. Only a Kubewarden policy has any.
    pub subjects: Selection,
    indexed: Vec<KindPattern>,
    grants: Arc<Grants>,
    guest: Box<dyn Guest>,
}

impl Policy {
    pub fn scan(&self, snapshot: &Arc<Snapshot>, clock: Clock) -> Result<Outcome> {
        self.scan_arriving(arrived(snapshot), clock)
    }

    pub fn scan_arriving(&self, arrivals: Receiver<Arrival>, clock: Clock) -> Result<Outcome> {
        self.named(self.guest.scan(Feed::new(self.grants.clone(), arrivals), clock))
    }

    /// The decision as if the policy were enforced.
    pub fn admit(&self, review: &Review, lookups: Arc<dyn Lookups>) -> Result<Decision> {
        self.named(self.guest.admit(review, Cluster { grants: self.grants.clone(), lookups }))
    }

    pub fn ask(&self, snapshot: &Arc<Snapshot>, topic: &str, subject: &str, clock: Clock) -> Result<Option<Answer>> {
        self.named(self.guest.ask(Feed::new(self.grants.clone(), arrived(snapshot)), topic, subject, clock))
    }

    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.with_context(|| format!("policy `{}` failed", self.name))
    }
}

impl Indexer for Policy {
    fn name(&self) -> &str {
        &self.name
    }

    fn indexes(&self, kind: &GroupKind) -> bool {
        self.grants.context.wants(kind) && self.indexed.iter().any(|kinds| kinds.matches(kind))
    }

    fn index(&self, objects: &[Arc<Object>]) -> Result<Vec<Vec<String>>> {
        let Some(first) = objects.first() else { return Ok(Vec::new()) };
        let write = self.grants.writer(&first.key.kind);
        let mut batch = Batch { kind: first.key.kind.as_ref().into(), ids: Vec::new(), lines: Vec::new() };
        for (id, object) in (0..).zip(objects) {
            write(object, &mut batch.lines)?;
            batch.lines.push(b'\n');
            batch.ids.push(id);
        }
        self.named(self.guest.index(&batch).and_then(|keys| {
            ensure!(keys.len() == objects.len(), "it indexed {} of {} objects", keys.len(), objects.len());
            Ok(keys)
        }))
    }
}

fn arrived(snapshot: &Arc<Snapshot>) -> Receiver<Arrival> {
    let (sender, arrivals) = crossbeam_channel::bounded(1);
    // The receiver is right here, so this cannot fail.
    let _ = sender.send(Arrival::Snapshot(snapshot.clone()));
    arrivals
}
