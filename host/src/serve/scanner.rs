//! Scans the store again and again, since some faults reach no webhook.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::Result;
use crossbeam_channel::{RecvTimeoutError, Sender};
use podsane_engine::background;
use podsane_engine::contract::{Outcome, Status, UnixTime};
use podsane_engine::policy::Policy;
use podsane_objects::store::Snapshot;
use tokio::sync::watch;
use tracing::{error, info, warn};

use super::logging;
use super::metrics::Metrics;
use super::publish::ScanResult;
use super::server::{LoadedConfig, Server};
use super::tracker::{FindingTracker, Transition};

/// How soon to look again when a watch is down.
const RETRY: Duration = Duration::from_secs(1);

/// A message on the returned channel starts the next scan early.
pub fn start(
    server: Arc<Server>,
    interval: Duration,
    results: Option<watch::Sender<Arc<ScanResult>>>,
) -> Result<Sender<()>> {
    let (scan_now, told) = crossbeam_channel::bounded(1);
    thread::Builder::new()
        .name("scanner".into())
        .spawn(move || {
            let mut scanner = Scanner {
                trackers: BTreeMap::new(),
                last_scans: BTreeMap::new(),
                is_paused: false,
                results,
            };
            let mut pause = interval;
            while told.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected) {
                let scanned = scanner.scan(&server.config(), &server.metrics);
                pause = if scanned {
                    interval
                } else {
                    RETRY.min(interval)
                };
            }
        })?;
    Ok(scan_now)
}

/// What a policy's last scan saw. Another scan would find the same until one of these changes.
struct LastScan {
    config: Weak<LoadedConfig>,
    generation: u64,
    valid_until: Option<UnixTime>,
    took: Duration,
}

struct Scanner {
    trackers: BTreeMap<Arc<str>, FindingTracker>,
    last_scans: BTreeMap<Arc<str>, LastScan>,
    is_paused: bool,
    /// None when nothing is written to the cluster.
    results: Option<watch::Sender<Arc<ScanResult>>>,
}

impl Scanner {
    /// Does nothing while any kind is stale: rules compare kinds, and a stale one would make faults up.
    fn scan(&mut self, config: &Arc<LoadedConfig>, metrics: &Metrics) -> bool {
        let seen_at = Instant::now();
        let run = config.run();
        let generation = config.store.generation();
        let stale = config.store.stale_kinds();
        let was_paused = mem::replace(&mut self.is_paused, !stale.is_empty());
        match (was_paused, self.is_paused) {
            (false, true) => warn!(kinds = stale.join(","), "scan is paused"),
            (true, false) => info!("scan resumed"),
            _ => {}
        }
        // A Kubewarden policy scans whole objects, which the store does not keep.
        let policies = config.policies.values().map(|served| &*served.policy);
        let policies: Vec<&Policy> = policies
            .filter(|policy| policy.audited.0.is_empty())
            .collect();
        let is_valid = |last: &LastScan| {
            last.valid_until
                .is_some_and(|until| run.now.is_none_or(|now| now < until))
        };
        self.last_scans.retain(|name, last| {
            last.config.as_ptr() == Arc::as_ptr(config)
                && last.generation == generation
                && is_valid(last)
                && self
                    .trackers
                    .get(name)
                    .is_some_and(FindingTracker::is_at_rest)
        });
        let snapshot = stale
            .is_empty()
            .then(|| match self.last_scans.len() == policies.len() {
                true => Ok(Snapshot::default()),
                false => config.store.snapshot(),
            });
        let Some(snapshot) = snapshot.and_then(Result::ok).map(Arc::new) else {
            self.trackers
                .values_mut()
                .for_each(FindingTracker::interrupt);
            self.last_scans.clear();
            return false;
        };

        self.trackers.retain(|name, tracker| {
            let is_kept = policies.iter().any(|policy| policy.name == *name);
            if !is_kept {
                tracker
                    .announced()
                    .for_each(|announced| logging::finding(name, &announced.finding, false));
                metrics.forget_scans(name);
            }
            is_kept
        });
        for policy in &policies {
            if self.last_scans.contains_key(&policy.name) {
                continue;
            }
            let tracker = self.trackers.entry(policy.name.clone()).or_default();
            let started = Instant::now();
            match background::run(|| policy.scan(&snapshot, &run)) {
                Ok(outcome) => {
                    let valid_until = outcome.valid_until;
                    let took = started.elapsed();
                    let last = LastScan {
                        config: Arc::downgrade(config),
                        generation,
                        valid_until,
                        took,
                    };
                    self.last_scans.insert(policy.name.clone(), last);
                    report_problems(policy, &outcome, tracker, &snapshot);
                    tracker
                        .update(outcome, &snapshot.scope, seen_at, config.settle)
                        .iter()
                        .for_each(|transition| report(&policy.name, transition));
                }
                Err(error) => {
                    tracker.interrupt();
                    error!(
                        policy = &*policy.name,
                        reason = logging::text(&error),
                        "scan failed"
                    );
                }
            }
        }
        let trackers = || {
            policies
                .iter()
                .filter_map(|policy| Some((*policy, self.trackers.get(&policy.name)?)))
        };
        metrics.show(trackers());
        if let Some(results) = &self.results {
            results.send_replace(Arc::new(ScanResult::new(trackers(), &config.store)));
        }
        for Policy { name, .. } in policies {
            metrics.record_scan(name, self.last_scans.get(name).map(|last| last.took));
        }
        true
    }
}

fn report_problems(
    policy: &Policy,
    outcome: &Outcome,
    tracker: &FindingTracker,
    snapshot: &Snapshot,
) {
    let count = outcome.problems.len();
    let Some(first) = outcome
        .problems
        .first()
        .filter(|_| count != tracker.undecodable)
    else {
        return;
    };
    let object = first
        .source
        .and_then(|id| snapshot.objects.get(id as usize))
        .map(|object| logging::text(&object.key));
    warn!(
        policy = &*policy.name,
        count,
        object,
        reason = logging::text(&first.message),
        "objects could not be decoded"
    );
}

fn report(policy: &str, transition: &Transition) {
    match transition {
        Transition::Appeared(finding) => logging::finding(policy, finding, true),
        Transition::Cleared(finding) => logging::finding(policy, finding, false),
        Transition::Rule(run) => {
            let rule = logging::text(&run.rule);
            let reason = run.reason.as_ref().map(logging::text);
            match run.status {
                Status::Skipped | Status::Partial => {
                    warn!(policy, rule, reason, "rule is {}", run.status.name())
                }
                Status::Evaluated | Status::Off => {
                    info!(policy, rule, "rule is {}", run.status.name())
                }
            }
        }
    }
}
