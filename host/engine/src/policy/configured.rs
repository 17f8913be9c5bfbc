//! One policy, ready to run.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Receiver;
use podsane_objects::kind::GroupKind;
use podsane_objects::list::ListRequest;
use podsane_objects::mask::{KindPattern, Selection};
use podsane_objects::object::Object;
use podsane_objects::store::{Indexer, Lookups, Snapshot};

use super::config::Entry;
use super::views::without_repeats;
use crate::contract::{Answer, Batch, Outcome, Question, Review, Rule, Run};
use crate::free_text::FreeText;
use crate::guest::{Abi, Arrival, ClusterView, Decision, Feed, Grants, Guest};

/// What the host spends on a key beside its text.
const KEY_OVERHEAD: usize = 32;

/// Every method blocks while the guest runs, and every error names the policy.
pub struct Policy {
    pub name: Arc<str>,
    pub entry: Entry,
    pub abi: Abi,
    pub rules: Vec<Rule>,
    /// The objects that a scan reviews one by one. Only a Kubewarden policy has any.
    pub audited: Selection,
    /// The fields that it reads and that may hold a secret.
    pub free_text: Vec<FreeText>,
    pub(super) indexed: Vec<KindPattern>,
    pub(super) grants: Arc<Grants>,
    pub(super) guest: Box<dyn Guest>,
}

impl Policy {
    /// The kinds and fields that it reads and is granted.
    pub fn context(&self) -> &Selection {
        &self.grants.context
    }

    /// The snapshots to give it in place of this one. A policy that knows units takes the whole.
    pub fn views(&self, snapshot: &Arc<Snapshot>) -> Vec<Arc<Snapshot>> {
        if self.abi == Abi::Component {
            vec![snapshot.clone()]
        } else {
            without_repeats(snapshot)
        }
    }

    pub fn scan(&self, snapshot: &Arc<Snapshot>, run: &Run) -> Result<Outcome> {
        self.scan_arriving(arrived(snapshot), run)
    }

    pub fn scan_arriving(&self, arrivals: Receiver<Arrival>, run: &Run) -> Result<Outcome> {
        self.named(
            self.guest
                .scan(Feed::new(self.grants.clone(), arrivals), run),
        )
    }

    /// The decision as if the policy were enforced.
    pub fn admit(&self, review: Review, lookups: Arc<dyn Lookups>) -> Result<Decision> {
        self.named(self.guest.admit(
            review,
            ClusterView {
                grants: self.grants.clone(),
                lookups,
            },
        ))
    }

    pub fn ask(
        &self,
        snapshot: &Arc<Snapshot>,
        question: Question,
        run: &Run,
    ) -> Result<Option<Answer>> {
        self.named(self.guest.ask(
            Feed::new(self.grants.clone(), arrived(snapshot)),
            question,
            run,
        ))
    }

    /// What to read of a cluster for the question, in stages, given what is read so far. None asks for everything.
    pub fn lists_for(
        &self,
        snapshot: &Arc<Snapshot>,
        question: Question,
        run: &Run,
    ) -> Option<Vec<Vec<ListRequest>>> {
        let feed = Feed::new(self.grants.clone(), arrived(snapshot));
        let mut stages = self.guest.lists_for(feed, question, run)?;
        for requests in &mut stages {
            requests.retain(|request| self.grants.context.wants(&request.kind));
        }
        Some(stages)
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
        let Some(first) = objects.first() else {
            return Ok(Vec::new());
        };
        let write = self.grants.writer(&first.key.kind);
        let mut batch = Batch {
            kind: first.key.kind.as_ref().clone(),
            unit: None,
            ids: Vec::new(),
            lines: Vec::new(),
        };
        for (id, object) in (0..).zip(objects) {
            write(object, &mut batch.lines)?;
            batch.lines.push(b'\n');
            batch.ids.push(id);
        }
        self.named(self.guest.index(batch).and_then(|keys| {
            ensure!(
                keys.len() == objects.len(),
                "it indexed {} of {} objects",
                keys.len(),
                objects.len()
            );
            // The host keeps the keys after the guest has ended, outside its memory limit.
            for (object, keys) in objects.iter().zip(&keys) {
                let size = keys
                    .iter()
                    .map(|key| key.len() + KEY_OVERHEAD)
                    .sum::<usize>();
                let most = 1024 + 2 * object.json.len();
                ensure!(
                    size <= most,
                    "its index keys for {} take {size} bytes, and may take {most}",
                    object.key
                );
            }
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
