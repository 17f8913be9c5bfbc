//! Scans the store again and again, since some faults reach no webhook.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{RecvTimeoutError, Sender};
use tracing::{error, info, warn};

use super::generation::Generation;
use super::ledger::{Ledger, News};
use super::metrics::Metrics;
use super::{Server, journal};
use crate::background;
use crate::contract::{Outcome, Status};
use crate::policy::Policy;
use crate::store::Snapshot;

/// How soon to look again when a watch is down.
const RETRY: Duration = Duration::from_secs(1);

/// A message on the returned channel starts the next scan early.
pub fn start(server: Arc<Server>, interval: Duration) -> Result<Sender<()>> {
    let (scan_now, told) = crossbeam_channel::bounded(1);
    thread::Builder::new().name("scanner".into()).spawn(move || {
        let mut scanner = Scanner::default();
        let mut pause = interval;
        while told.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected) {
            let scanned = scanner.scan(&server.generation(), &server.metrics);
            pause = if scanned { interval } else { RETRY.min(interval) };
        }
    })?;
    Ok(scan_now)
}

#[derive(Default)]
struct Scanner {
    ledgers: BTreeMap<Arc<str>, Ledger>,
    is_paused: bool,
}

impl Scanner {
    /// Does nothing while any kind is behind: rules compare kinds, and a stale one would make faults up.
    fn scan(&mut self, generation: &Generation, metrics: &Metrics) -> bool {
        let (seen_at, clock) = (Instant::now(), generation.clock());
        let behind = generation.store.kinds_behind();
        match (mem::replace(&mut self.is_paused, !behind.is_empty()), self.is_paused) {
            (false, true) => warn!(kinds = behind.join(","), "scan is paused"),
            (true, false) => info!("scan resumed"),
            _ => {}
        }
        let snapshot = behind.is_empty().then(|| generation.store.snapshot());
        let Some(snapshot) = snapshot.and_then(Result::ok).map(Arc::new) else {
            self.ledgers.values_mut().for_each(Ledger::interrupt);
            return false;
        };
        // A Kubewarden policy scans whole objects, which the store does not keep.
        let policies = generation.policies.values().map(|served| &*served.policy);
        let policies: Vec<&Policy> = policies.filter(|policy| policy.subjects.0.is_empty()).collect();

        self.ledgers.retain(|name, ledger| {
            let is_kept = policies.iter().any(|policy| policy.name == *name);
            if !is_kept {
                ledger.announced().for_each(|finding| journal::finding(name, finding, false));
                metrics.forget_scans(name);
            }
            is_kept
        });
        let mut times = Vec::new();
        for policy in &policies {
            let ledger = self.ledgers.entry(policy.name.clone()).or_default();
            let started = Instant::now();
            let outcome = background::run(|| policy.scan(&snapshot, clock));
            times.push(outcome.is_ok().then(|| started.elapsed()));
            match outcome {
                Ok(outcome) => {
                    report_problems(policy, &outcome, ledger, &snapshot);
                    ledger
                        .update(outcome, &snapshot.scope, seen_at, generation.settle)
                        .iter()
                        .for_each(|news| report(&policy.name, news));
                }
                Err(error) => {
                    ledger.interrupt();
                    error!(policy = &*policy.name, reason = journal::text(&error), "scan failed");
                }
            }
        }
        metrics.show(policies.iter().filter_map(|policy| Some((*policy, self.ledgers.get(&policy.name)?))));
        policies.iter().zip(times).for_each(|(policy, took)| metrics.record_scan(&policy.name, took));
        true
    }
}

fn report_problems(policy: &Policy, outcome: &Outcome, ledger: &Ledger, snapshot: &Snapshot) {
    let count = outcome.problems.len();
    let Some(first) = outcome.problems.first().filter(|_| count != ledger.undecodable) else { return };
    let object = first.source.and_then(|id| snapshot.objects.get(id as usize)).map(|object| journal::text(&object.key));
    warn!(
        policy = &*policy.name,
        count,
        object,
        reason = journal::text(&first.message),
        "objects could not be decoded"
    );
}

fn report(policy: &str, news: &News) {
    match news {
        News::Appeared(finding) => journal::finding(policy, finding, true),
        News::Cleared(finding) => journal::finding(policy, finding, false),
        News::Rule(run) => {
            let (rule, reason) = (journal::text(&run.rule), run.reason.as_ref().map(journal::text));
            match run.status {
                Status::Skipped | Status::Partial => warn!(policy, rule, reason, "rule is {}", run.status.name()),
                Status::Evaluated | Status::Off => info!(policy, rule, "rule is {}", run.status.name()),
            }
        }
    }
}
