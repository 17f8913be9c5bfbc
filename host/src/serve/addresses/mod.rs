//! `--log-addresses`: a line when a pod takes or releases an address, which `podsane ip` reads back as a recording.
//!
//! No line is dropped. Wherever a change may have been missed or seen late, a line tells of the gap, and the log is
//! brought up to date.

mod holders;
mod lines;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, select_biased};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsane_cluster::{Subscription, Update};
use podsane_engine::policy::{Module, Policy};
use podsane_objects::kind::GroupKind;
use podsane_objects::store::{CacheChange, Indexer};
use tracing::warn;

use self::holders::{BATCH, Holders};
use self::lines::Lines;
use super::log_queue::LogQueue;
use super::logging;
use super::server::{LoadedConfig, Server};

/// A reader can then tell a quiet cluster from a server that was not running.
const SIGN_OF_LIFE: SignedDuration = SignedDuration::from_mins(1);

/// A log store forgets old lines, and must still know the pods that are older.
const LISTING_INTERVAL: SignedDuration = SignedDuration::from_hours(6);

const RETRY: Duration = Duration::from_millis(250);
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(10);
const STOP_TIME: Duration = Duration::from_secs(2);

const UPDATES_ENDED: &str =
    "the pods were listed again, the policies were reloaded, or the log was not read in time";

pub struct AddressLog {
    stop: Sender<()>,
    stopped: Receiver<()>,
}

impl AddressLog {
    pub fn start(server: Arc<Server>, queue: Arc<LogQueue>) -> Result<Self> {
        built_in_policy(&server.config())?;
        let (stop, stopping) = crossbeam_channel::bounded(0);
        let (running, stopped) = crossbeam_channel::bounded(0);
        thread::Builder::new()
            .name("addresses".into())
            .spawn(move || {
                Recorder::new(queue, stopping).run(&server);
                drop::<Sender<()>>(running);
            })?;
        Ok(Self { stop, stopped })
    }

    /// Waits a moment for the last line.
    pub fn finish(self) {
        drop(self.stop);
        let _ = self.stopped.recv_timeout(STOP_TIME);
    }
}

fn pods() -> GroupKind {
    GroupKind::new("", "Pod")
}

/// Its index says which addresses a pod holds.
fn built_in_policy(config: &LoadedConfig) -> Result<Arc<Policy>> {
    let mut policies = config.policies.values().map(|served| &served.policy);
    let policy =
        policies.find(|policy| policy.entry.module == Module::BuiltIn && policy.indexes(&pods()));
    policy.cloned().context(
        "--log-addresses needs the built-in policy in policies.yaml, with its grant of Pods",
    )
}

struct Recorder {
    lines: Lines,
    holders: Holders,
    stopping: Receiver<()>,
    /// Every change up to this time is logged. None before the first listing.
    complete_until: Option<Timestamp>,
    /// Why the changes since then may be late or missing.
    gap: Option<String>,
    next_listing: Timestamp,
}

impl Recorder {
    fn new(queue: Arc<LogQueue>, stopping: Receiver<()>) -> Self {
        Self {
            lines: Lines::new(queue),
            holders: Holders::default(),
            stopping,
            complete_until: None,
            gap: Some("podsane has started".into()),
            next_listing: Timestamp::MIN,
        }
    }

    fn run(mut self, server: &Server) {
        let mut pause = Duration::ZERO;
        while self.stopping.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            pause = match self.follow(server) {
                Ok(()) => RETRY,
                Err(error) => {
                    warn!(reason = logging::text(&error), "address log is paused");
                    self.gap.get_or_insert_with(|| logging::text(&error));
                    RETRY_AFTER_FAILURE
                }
            };
        }
        match &self.gap {
            Some(reason) => self
                .lines
                .gap(Timestamp::now(), self.complete_until, reason),
            None => self.lines.alive(Timestamp::now()),
        }
    }

    /// One subscription from its start to its end. Does nothing while the pods are not listed.
    fn follow(&mut self, server: &Server) -> Result<()> {
        let config = server.config();
        let policy = built_in_policy(&config)?;
        if config
            .store
            .caches()
            .any(|cache| *cache.kind == pods() && !cache.is_synced())
        {
            return Ok(());
        }
        let cache = config.cache.as_ref().context("no cluster is watched")?;
        let Subscription {
            objects,
            start,
            updates,
        } = cache.subscribe(&pods()).map_err(|reason| anyhow!(reason))?;
        // A reload ends the subscription by dropping its cache.
        drop(config);

        let current = Holders::of(&policy, &objects)?;
        drop(objects);
        if self.complete_until.is_some() {
            self.holders
                .log_changes_to(&current, start, &mut self.lines);
        }
        self.holders = current;
        self.caught_up(start);

        loop {
            let first = select_biased! {
                recv(updates) -> update => update,
                recv(self.stopping) -> _ => return Ok(()),
            };
            let Ok(first) = first else {
                self.gap.get_or_insert_with(|| UPDATES_ENDED.into());
                return Ok(());
            };
            self.record(
                &policy,
                [first]
                    .into_iter()
                    .chain(updates.try_iter())
                    .take(BATCH)
                    .collect(),
            )?;
        }
    }

    fn record(&mut self, policy: &Policy, updates: Vec<(Timestamp, Update)>) -> Result<()> {
        let written = updates.iter().filter_map(|(_, update)| match update {
            Update::Changed(CacheChange::Put(pod)) => Some(pod.clone()),
            _ => None,
        });
        let mut holders = holders::ask(policy, &written.collect::<Vec<_>>())?.into_iter();
        for (seen, update) in updates {
            match update {
                Update::Changed(CacheChange::Put(pod)) => {
                    self.holders
                        .set(&pod.key, holders.next(), seen, &mut self.lines)
                }
                Update::Changed(CacheChange::Remove(key)) => {
                    self.holders.set(&key, None, seen, &mut self.lines)
                }
                Update::Up => self.caught_up(seen),
                Update::Down(reason) => {
                    self.gap.get_or_insert_with(|| logging::text(reason));
                }
            }
            if self.gap.is_none() {
                self.complete_until = Some(seen);
            }
        }
        Ok(())
    }

    /// Every change up to `now` has been seen. Writes the lines that are due.
    fn caught_up(&mut self, now: Timestamp) {
        if let Some(reason) = self.gap.take() {
            self.lines.gap(now, self.complete_until, &reason);
        }
        self.complete_until = Some(now);
        if let Some(since) = self.lines.take_loss(now) {
            self.lines
                .gap(now, Some(since), "the log could not be written");
            self.next_listing = now;
        }
        if now >= self.next_listing {
            self.holders.log_all(now, &mut self.lines);
            self.next_listing = now + LISTING_INTERVAL;
        }
        if now.duration_since(self.lines.last_time()) >= SIGN_OF_LIFE {
            self.lines.alive(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, Write};
    use std::sync::atomic::{AtomicBool, Ordering};

    use parking_lot::Mutex;
    use serde_json::Value;

    use super::*;

    #[derive(Clone, Default)]
    struct Disk {
        lines: Arc<Mutex<Vec<Value>>>,
        is_full: Arc<AtomicBool>,
    }

    impl Write for Disk {
        fn write(&mut self, line: &[u8]) -> io::Result<usize> {
            if self.is_full.load(Ordering::Relaxed) {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.lines.lock().push(serde_json::from_slice(line)?);
            Ok(line.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_quiet_cluster_gets_signs_of_life_and_listings_and_a_full_disk_leaves_a_gap() {
        let disk = Disk::default();
        let queue = Arc::new(LogQueue::start(disk.clone(), Default::default()).unwrap());
        let mut recorder = Recorder::new(queue.clone(), crossbeam_channel::never());
        let mut messages_at = |time: &str| {
            recorder.caught_up(format!("2026-03-02T{time}Z").parse().unwrap());
            while !queue.is_empty() {
                thread::yield_now();
            }
            let tell =
                |line: Value| match (line["message"].as_str().unwrap(), line["since"].as_str()) {
                    ("address log gap", Some(since)) => format!("gap since {}", &since[11..19]),
                    (message, _) => message.to_owned(),
                };
            disk.lines
                .lock()
                .drain(..)
                .map(tell)
                .collect::<Vec<_>>()
                .join(", ")
        };
        assert_eq!(messages_at("00:00:00"), "address log gap, addresses listed");
        assert_eq!(messages_at("00:00:50"), "");
        assert_eq!(messages_at("00:01:05"), "address log alive");
        assert_eq!(messages_at("06:00:05"), "addresses listed");

        disk.is_full.store(true, Ordering::Relaxed);
        assert_eq!(
            ["06:02:00", "06:04:00", "06:06:00"].map(&mut messages_at),
            ["", "", ""]
        );
        disk.is_full.store(false, Ordering::Relaxed);
        assert_eq!(
            messages_at("06:08:00"),
            "gap since 06:00:05, addresses listed"
        );
        assert_eq!(messages_at("06:10:00"), "address log alive");
    }
}
