//! Keeps the cache of one kind in step with the cluster.
//!
//! It is not kube's `watcher`, which parses each object whole before it can be masked, and does not tell a watch
//! that has caught up from one that is down.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use http_body_util::BodyExt;
use kube::core::Status;
use parking_lot::Mutex;
use podsane_objects::json::masker::Masker;
use podsane_objects::list::ListRequest;
use podsane_objects::mask::Mask;
use podsane_objects::store::{CacheChange, Coverage, KindCache, SyncState};
use podsane_objects::terminal::escape_controls;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use crate::api::{Api, escaped};
use crate::backoff::backoff;
use crate::discovery::{Discovery, ServedKind, not_served};
use crate::failure::Failure;
use crate::pages;
use crate::subscription::{Subscriber, Update};

/// The server ends each watch after this many seconds. A quiet kind has no other sign of life, so they are few.
const WATCH_SECONDS: Range<u64> = 10..15;

/// A server that is silent for this long after the watch should have ended has frozen, or its connection is lost.
const OVERTIME: Duration = Duration::from_secs(5);
const ANSWER_TIME: Duration = Duration::from_secs(10);

/// A server accepts a watch first, and only then sends what was missed, or says that it cannot.
const CATCH_UP_TIME: Duration = Duration::from_millis(500);

/// A server that is starting refuses everyone until it has read its own RBAC.
const REFUSAL_GRACE: Duration = Duration::from_secs(30);

/// How long one kind may answer with errors before the scan goes on without it.
const SERVER_ERROR_GRACE: Duration = Duration::from_secs(5);

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY_WHEN_UNAVAILABLE: Duration = Duration::from_secs(30);

/// How often to ask whether an optional kind has been installed. It is the same for all, so they share one request.
const ABSENT_POLL: Duration = Duration::from_secs(60);

const SYNCED: SyncState = SyncState::Synced(Coverage::Complete);

pub struct Watch {
    pub api: Api,
    pub discovery: Arc<Discovery>,
    pub cache: Arc<KindCache>,
    pub mask: Mask,
    pub masker: Masker,
    pub is_optional: bool,
    /// How often the watches have seen the cluster go back in time. Every kind is then listed again, since new writes
    /// may have carried the cluster past the version of another watch before that one looked.
    pub restores: Arc<AtomicUsize>,
    /// None unless discovery has found the kind.
    pub resource: Mutex<Option<Arc<ServedKind>>>,
    pub subscriber: Subscriber,
}

#[derive(Default)]
struct Progress {
    /// Where to resume. None calls for a list.
    version: Option<String>,
    /// The last watch ran to its end, so the server was never away.
    is_unbroken: bool,
    /// `Watch::restores` at the last list.
    restores: usize,
    failures: u32,
    ever_synced: bool,
    failing_since: Option<Instant>,
    /// The failure that was logged last, so that it is not logged again at each retry.
    last_failure: Option<String>,
    /// How many watches in a row have found that some policy's index had failed.
    watches_unindexed: u32,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Bookmark {
    metadata: Versioned,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versioned {
    resource_version: String,
}

impl Watch {
    /// Never ends. It starts from the contents of `seed`, if there are any, and otherwise with a list.
    pub async fn run(self: Arc<Self>, seed: Option<Arc<Self>>) {
        let version = seed.and_then(|seed| block_in_place(|| self.copy(&seed)));
        let mut progress = Progress {
            ever_synced: version.is_some(),
            version,
            ..Progress::default()
        };
        loop {
            match self.follow(&mut progress).await {
                // An absent kind waits after a failure too, since a failure is no sign that it has been installed.
                _ if self.is_absent() => sleep(ABSENT_POLL).await,
                Ok(()) => {}
                Err(failure) => sleep(self.mark_failed(&failure, &mut progress)).await,
            }
        }
    }

    /// An optional kind that the cluster does not serve.
    pub fn is_absent(&self) -> bool {
        self.resource.lock().is_none() && self.cache.sync_state() == SYNCED
    }

    fn copy(&self, seed: &Self) -> Option<String> {
        let (mut objects, version) = seed.cache.checkpoint()?;
        let resource = seed.resource.lock().clone()?;
        if seed.mask != self.mask {
            // A policy must not see fields that it no longer asks for.
            for object in &mut objects {
                *object = pages::masked(&resource, &self.masker, &object.json.bytes()).ok()?;
            }
        }
        *self.resource.lock() = Some(resource);
        self.cache.put(&objects);
        Some(version)
    }

    /// One watch from its start to its end, after a list if there is no version to resume from.
    async fn follow(&self, progress: &mut Progress) -> Result<(), Failure> {
        let was_unbroken = mem::take(&mut progress.is_unbroken);
        let Some(resource) = self.locate(progress).await? else {
            return Ok(());
        };
        if let Some(version) = progress.version.as_ref().filter(|_| !was_unbroken) {
            self.check_for_restore(&resource, version, progress.restores)
                .await?;
        }
        let restores = self.restores.load(Ordering::Relaxed);
        let version = match progress
            .version
            .take()
            .filter(|_| progress.restores == restores)
        {
            Some(version) => version,
            None => self.list(&resource).await?,
        };
        self.cache.set_version(&version);
        let seconds = fastrand::u64(WATCH_SECONDS);
        let path = format!(
            "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            resource.path(None),
            escaped(&version)
        );
        progress.version = Some(version);
        progress.restores = restores;

        let end = Instant::now() + Duration::from_secs(seconds);
        let mut body = self.api.stream(&path, ANSWER_TIME).await?;
        let catch_up_end = Instant::now() + CATCH_UP_TIME;
        let mut caught_up = false;
        let mut unread = Vec::new();
        loop {
            if !caught_up && Instant::now() >= catch_up_end {
                caught_up = true;
                self.mark_synced(progress);
            }
            let deadline = if caught_up {
                end.max(Instant::now()) + OVERTIME
            } else {
                catch_up_end
            };
            let bytes = match timeout_at(deadline, body.frame()).await {
                Ok(Some(frame)) => frame?.into_data().unwrap_or_default(),
                Ok(None) if caught_up => {
                    progress.is_unbroken = Instant::now() >= end;
                    return Ok(());
                }
                Ok(None) => {
                    return Err(Failure::Other("the server ended the watch at once".into()));
                }
                Err(_) if caught_up => {
                    return Err(Failure::Unreachable("the server has gone silent".into()));
                }
                Err(_) => continue,
            };
            unread.extend_from_slice(&bytes);
            if let Some(end) = memchr::memrchr(b'\n', &bytes) {
                let rest = unread.split_off(unread.len() - bytes.len() + end + 1);
                let lines = mem::replace(&mut unread, rest);
                // An event that cannot be read leaves a gap, which only a list can fill.
                let reached = progress.version.take();
                let (version, error) = block_in_place(|| self.apply(&resource, &lines))?;
                progress.version = version.or(reached);
                error.map_or(Ok(()), |status| Err(Failure::of(status)))?;
            }
        }
    }

    /// None for an optional kind that the cluster does not serve, whose cache is then complete and empty.
    async fn locate(&self, progress: &mut Progress) -> Result<Option<Arc<ServedKind>>, Failure> {
        let known = self.resource.lock().clone();
        if known.is_some() {
            return Ok(known);
        }
        let kind = &self.cache.kind;
        let Some(resource) = self.discovery.find(kind).await?.map(Arc::new) else {
            if !self.is_optional || progress.failing_for() < progress.refusal_grace() {
                return Err(Failure::NotFound(not_served(kind)));
            }
            if !self.is_absent() {
                block_in_place(|| self.cache.clear(not_served(kind)));
                self.cache.set_sync_state(SYNCED);
                *progress = Progress::default();
            }
            return Ok(None);
        };
        *self.resource.lock() = Some(resource.clone());
        Ok(Some(resource))
    }

    /// After etcd is restored from a backup, a server accepts a watch from a version that it has not reached, and
    /// never tells of the objects that the restore took away or brought back.
    async fn check_for_restore(
        &self,
        resource: &ServedKind,
        version: &str,
        known_restores: usize,
    ) -> Result<(), Failure> {
        let current = pages::current_version(&self.api, resource).await?;
        if let (Ok(ours), Ok(current)) = (version.parse::<u64>(), current.parse::<u64>())
            && current < ours
        {
            warn!(kind = %self.cache.kind, from = ours, to = current, "resource version went back");
            self.restores
                .fetch_max(known_restores + 1, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn list(&self, resource: &ServedKind) -> Result<String, Failure> {
        let take = |page: pages::Page| {
            if page.first {
                self.cache
                    .clear(format!("{} objects are being listed", self.cache.kind));
                self.subscriber.end();
            }
            self.cache.put(&page.objects);
        };
        pages::list(
            &self.api,
            resource,
            &ListRequest::all(&resource.kind, None),
            &self.masker,
            take,
        )
        .await
    }

    /// Returns the version that the events reach, and the error that ends them if there is one.
    fn apply(
        &self,
        resource: &ServedKind,
        lines: &[u8],
    ) -> Result<(Option<String>, Option<Status>), Failure> {
        let mut changes = Vec::new();
        let mut last = None;
        let mut error = None;
        for event in serde_json::Deserializer::from_slice(lines).into_iter() {
            let Event { r#type, object } = event.map_err(Failure::malformed)?;
            let json = object.get().as_bytes();
            let masked = || pages::masked(resource, &self.masker, json);
            match r#type {
                "ADDED" | "MODIFIED" => changes.push(CacheChange::Put(masked()?)),
                "DELETED" => changes.push(CacheChange::Remove(masked()?.key.clone())),
                "BOOKMARK" => {}
                "ERROR" => {
                    error = Some(serde_json::from_slice(json).map_err(Failure::malformed)?);
                    break;
                }
                _ => return Err(Failure::malformed("a watch event has an unknown type")),
            }
            last = Some(object);
        }
        let Some(last) = last else {
            return Ok((None, error));
        };
        let Bookmark { metadata } = serde_json::from_str(last.get()).map_err(Failure::malformed)?;
        self.subscriber.apply(&self.cache, changes);
        self.cache.set_version(&metadata.resource_version);
        Ok((Some(metadata.resource_version), error))
    }

    fn mark_synced(&self, progress: &mut Progress) {
        let kind = &self.cache.kind;
        if self.cache.sync_state() != SYNCED {
            self.cache.set_sync_state(SYNCED);
            info!(%kind, objects = self.cache.count(), "watch is up");
        }
        self.subscriber.tell(Update::Up);
        progress.failures = 0;
        progress.ever_synced = true;
        progress.failing_since = None;
        progress.last_failure = None;

        let Some(reason) = self.cache.index_failure() else {
            progress.watches_unindexed = 0;
            return;
        };
        progress.watches_unindexed += 1;
        // The index is rebuilt less and less often, since a policy that loops holds up this watch until its time limit.
        if progress.watches_unindexed.is_power_of_two() {
            warn!(%kind, reason = %escape_controls(&reason), "index failed");
            block_in_place(|| self.cache.rebuild_failed_indexes());
        }
    }

    /// Returns how long to wait before the next try.
    fn mark_failed(&self, failure: &Failure, progress: &mut Progress) -> Duration {
        let kind = &self.cache.kind;
        if matches!(failure, Failure::Expired | Failure::NotFound(_)) {
            progress.version = None;
        }
        // A stale kind pauses the whole scan, so a kind that keeps failing is given up after a while. The grace is
        // None for a failure that says nothing of this kind in particular.
        let grace = match failure {
            Failure::Expired => None,
            Failure::Forbidden(_) | Failure::NotFound(_) => Some(progress.refusal_grace()),
            Failure::Server(_) => Some(SERVER_ERROR_GRACE),
            Failure::Unreachable(_) => self.is_optional.then_some(REFUSAL_GRACE),
            Failure::Conflict(_) | Failure::Other(_) => {
                self.is_optional.then(|| progress.refusal_grace())
            }
        };
        progress.failing_since = grace.map(|_| progress.failing_since.unwrap_or_else(Instant::now));
        let is_unavailable = grace.is_some_and(|grace| progress.failing_for() >= grace);

        let (sync_state, message, longest_retry) = if is_unavailable {
            let unavailable = SyncState::Synced(Coverage::Unavailable(failure.to_string()));
            (
                unavailable,
                "kind is unavailable",
                LONGEST_RETRY_WHEN_UNAVAILABLE,
            )
        } else {
            let stale = SyncState::Stale(format!("the watch of {kind} objects is down: {failure}"));
            (stale, "watch is down", LONGEST_RETRY)
        };
        self.cache.set_sync_state(sync_state);
        self.subscriber
            .tell(Update::Down(format!("{message}: {failure}")));
        if matches!(failure, Failure::NotFound(_)) {
            *self.resource.lock() = None;
        }
        let line = Some(format!("{message}: {failure}"));
        if matches!(failure, Failure::Expired) {
            // Routine for a quiet kind that the server does not cache, as Events are.
            info!(%kind, "watch expired");
        } else if progress.last_failure != line {
            warn!(%kind, reason = %escape_controls(&failure.to_string()), "{message}");
            progress.last_failure = line;
        }
        progress.failures = progress.failures.saturating_add(1);
        backoff(progress.failures - 1, FIRST_RETRY, longest_retry)
    }
}

impl Progress {
    /// If the kind was readable before, a refusal may come from a server that is starting.
    fn refusal_grace(&self) -> Duration {
        if self.ever_synced {
            REFUSAL_GRACE
        } else {
            Duration::ZERO
        }
    }

    fn failing_for(&self) -> Duration {
        self.failing_since
            .map_or(Duration::ZERO, |since| since.elapsed())
    }
}
