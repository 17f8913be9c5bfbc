//! Keeps one cache in step with the cluster.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use parking_lot::Mutex;
use podsane_objects::json::masker::Masker;
use podsane_objects::mask::Mask;
use podsane_objects::store::{Change, Coverage, KindCache, SyncState};
use podsane_objects::terminal::escape_controls;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use super::api::{Api, Failure, escaped};
use super::discovery::{self, Resource};
use super::pages;

/// The server ends each watch after this long, so one that lasts longer has lost its connection.
const WATCH_TIME: Duration = Duration::from_secs(60);
const ANSWER_TIME: Duration = Duration::from_secs(10);

/// A server accepts a watch first, and only then sends what was missed, or says that it cannot.
const CATCH_UP_TIME: Duration = Duration::from_millis(500);

/// A server that is starting refuses everyone until it has read its own RBAC.
const REFUSAL_GRACE: Duration = Duration::from_secs(30);

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY_WHEN_REFUSED: Duration = Duration::from_secs(30);

pub struct Watch {
    pub api: Api,
    pub cache: Arc<KindCache>,
    pub mask: Mask,
    pub masker: Masker,
    /// None until discovery has answered.
    pub resource: Mutex<Option<Arc<Resource>>>,
}

#[derive(Default)]
struct Progress {
    /// Where to resume. None calls for a list.
    version: Option<String>,
    retry: Duration,
    ever_followed: bool,
    refused_since: Option<Instant>,
    /// So that a failure is logged once, and not at each retry.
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
        let ever_followed = version.is_some();
        let mut progress = Progress { version, retry: FIRST_RETRY, ever_followed, ..Progress::default() };
        loop {
            if let Err(failure) = self.follow(&mut progress).await {
                sleep(self.fall_behind(&failure, &mut progress)).await;
            }
        }
    }

    fn copy(&self, seed: &Self) -> Option<String> {
        let (mut objects, version) = seed.cache.checkpoint()?;
        let resource = seed.resource.lock().clone()?;
        if seed.mask != self.mask {
            // A policy must not see fields that it no longer asks for.
            for object in &mut objects {
                *object = pages::masked(&resource, &self.masker, &object.json).ok()?;
            }
        }
        *self.resource.lock() = Some(resource);
        self.cache.put(&objects);
        Some(version)
    }

    /// One watch from its start to its end, after a list if there is no version to resume from.
    async fn follow(&self, progress: &mut Progress) -> Result<(), Failure> {
        let known = self.resource.lock().clone().filter(|_| progress.version.is_some());
        let resource = match known {
            Some(resource) => resource,
            None => Arc::new(discovery::find(&self.api, &self.cache.kind).await?),
        };
        *self.resource.lock() = Some(resource.clone());
        let version = match progress.version.take() {
            Some(version) => version,
            None => self.list(&resource).await?,
        };
        self.cache.set_version(&version);
        let (path, from, seconds) = (resource.path(None), escaped(&version).to_string(), WATCH_TIME.as_secs());
        let path =
            format!("{path}?watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={from}");
        progress.version = Some(version);

        let mut body = self.api.stream(&path, ANSWER_TIME).await?;
        let started = Instant::now();
        let mut caught_up = false;
        let mut unread = Vec::new();
        loop {
            if !caught_up && started.elapsed() >= CATCH_UP_TIME {
                caught_up = true;
                self.catch_up(progress);
            }
            let patience = if caught_up { WATCH_TIME + ANSWER_TIME } else { CATCH_UP_TIME };
            let bytes = match timeout_at(started + patience, body.frame()).await {
                Ok(Some(frame)) => frame?.into_data().unwrap_or_default(),
                Ok(None) if caught_up => return Ok(()),
                Ok(None) => return Err(Failure::Other("the server ended the watch at once".into())),
                Err(_) if caught_up => return Err(Failure::silent(patience)),
                Err(_) => continue,
            };
            unread.extend_from_slice(&bytes);
            if let Some(end) = memchr::memrchr(b'\n', &bytes) {
                let rest = unread.split_off(unread.len() - bytes.len() + end + 1);
                let lines = mem::replace(&mut unread, rest);
                // An error here leaves a gap in the events, which only a list can fill.
                let reached = progress.version.take();
                progress.version = block_in_place(|| self.apply(&resource, &lines))?.or(reached);
            }
        }
    }

    async fn list(&self, resource: &Resource) -> Result<String, Failure> {
        let take = |page: pages::Page| {
            if page.first {
                self.cache.clear(format!("{} objects are being listed", self.cache.kind));
            }
            self.cache.put(&page.objects);
        };
        pages::list(&self.api, resource, None, &self.masker, take).await
    }

    /// Returns the version that the events reach.
    fn apply(&self, resource: &Resource, lines: &[u8]) -> Result<Option<String>, Failure> {
        let mut changes = Vec::new();
        let mut version = None;
        for event in serde_json::Deserializer::from_slice(lines).into_iter() {
            let Event { r#type, object } = event.map_err(Failure::malformed)?;
            let json = object.get().as_bytes();
            let masked = || pages::masked(resource, &self.masker, json);
            match r#type {
                "ADDED" | "MODIFIED" => changes.push(Change::Put(masked()?)),
                "DELETED" => changes.push(Change::Remove(masked()?.key.clone())),
                "BOOKMARK" => {}
                _ => return Err(serde_json::from_slice(json).map_or_else(Failure::malformed, Failure::of)),
            }
            version = Some(object);
        }
        let Some(last) = version else { return Ok(None) };
        let Bookmark { metadata } = serde_json::from_str(last.get()).map_err(Failure::malformed)?;
        self.cache.apply(changes);
        self.cache.set_version(&metadata.resource_version);
        Ok(Some(metadata.resource_version))
    }

    fn catch_up(&self, progress: &mut Progress) {
        let (kind, following) = (&self.cache.kind, SyncState::Synced(Coverage::Complete));
        if self.cache.sync_state() != following {
            self.cache.set_sync_state(following);
            info!(%kind, objects = self.cache.count(), "watch is up");
        }
        (progress.retry, progress.ever_followed) = (FIRST_RETRY, true);
        (progress.refused_since, progress.last_failure) = (None, None);

        let Some(reason) = self.cache.index_failure() else {
            progress.watches_unindexed = 0;
            return;
        };
        progress.watches_unindexed += 1;
        // Ever more rarely, since a policy that loops holds up this watch for as long as it may.
        if progress.watches_unindexed.is_power_of_two() {
            warn!(%kind, reason = %escape_controls(&reason), "index failed");
            block_in_place(|| self.cache.rebuild_failed_indexes());
        }
    }

    /// Returns how long to wait before the next try.
    fn fall_behind(&self, failure: &Failure, progress: &mut Progress) -> Duration {
        let kind = &self.cache.kind;
        let refused = matches!(failure, Failure::Forbidden(_) | Failure::NotFound(_));
        if matches!(failure, Failure::Expired | Failure::NotFound(_)) {
            progress.version = None;
        }
        progress.refused_since = refused.then(|| progress.refused_since.unwrap_or_else(Instant::now));
        let for_good =
            progress.refused_since.is_some_and(|since| !progress.ever_followed || since.elapsed() > REFUSAL_GRACE);

        let (sync_state, message, longest_retry) = if for_good {
            let unavailable = SyncState::Synced(Coverage::Unavailable(failure.to_string()));
            (unavailable, "kind is unavailable", LONGEST_RETRY_WHEN_REFUSED)
        } else {
            (
                SyncState::Stale(format!("the watch of {kind} objects is down: {failure}")),
                "watch is down",
                LONGEST_RETRY,
            )
        };
        self.cache.set_sync_state(sync_state);
        let said = Some(format!("{message}: {failure}"));
        if matches!(failure, Failure::Expired) {
            // Routine for a quiet kind that the server does not cache, as Events are.
            info!(%kind, "watch expired");
        } else if progress.last_failure != said {
            warn!(%kind, reason = %escape_controls(&failure.to_string()), "{message}");
            progress.last_failure = said;
        }
        let wait = progress.retry.min(longest_retry);
        progress.retry = wait * 2;
        wait
    }
}
