//! A store that follows a cluster, and the fresh reads that go past it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::StreamExt;
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::{Mask, Selection};
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::{IndexedStore, Indexer, KindCache, Lookup, Lookups, Matches};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::api::Api;
use crate::discovery::{self, Discovery};
use crate::failure::Failure;
use crate::pages;
use crate::subscription::Subscription;
use crate::watch::Watch;

// What one review may spend on fresh reads. The time is half of a review's default limit.
const MOST_FRESH_READS: usize = 100;
const FRESH_READ_TIME: Duration = Duration::from_secs(1);
const FRESH_READS_AT_ONCE: usize = 8;

/// The watches end when this is dropped.
pub struct ClusterCache {
    pub store: Arc<IndexedStore>,
    watches: BTreeMap<GroupKind, Arc<Watch>>,
    runtime: Handle,
    _running: JoinSet<()>,
}

impl ClusterCache {
    /// A kind of which the earlier cache kept every needed field is taken over without a list.
    pub fn start(
        api: &Api,
        selection: &Selection,
        indexers: &[Arc<dyn Indexer>],
        earlier: Option<&Self>,
        runtime: &Handle,
    ) -> Self {
        let mut watches = BTreeMap::new();
        let mut running = JoinSet::new();
        let discovery = Arc::new(Discovery::new(api));
        let restores = Arc::new(AtomicUsize::new(0));
        for kind in discovery::named_kinds(selection) {
            let mask = selection.mask_for(&kind);
            let seed = earlier
                .and_then(|earlier| earlier.holding(&kind, &mask))
                .cloned();
            let watch = Arc::new(Watch {
                api: api.clone(),
                cache: Arc::new(KindCache::new(Arc::new(kind.clone()), indexers)),
                masker: Masker::new(&mask),
                mask,
                is_optional: discovery::is_optional(selection, &kind),
                discovery: discovery.clone(),
                restores: restores.clone(),
                resource: Default::default(),
                subscriber: Default::default(),
            });
            running.spawn_on(watch.clone().run(seed), runtime);
            watches.insert(kind, watch);
        }
        let store = Arc::new(IndexedStore::new(
            watches.values().map(|watch| watch.cache.clone()),
        ));
        Self {
            store,
            watches,
            runtime: runtime.clone(),
            _running: running,
        }
    }

    fn holding(&self, kind: &GroupKind, mask: &Mask) -> Option<&Arc<Watch>> {
        self.watches
            .get(kind)
            .filter(|watch| covers(&watch.mask, mask))
    }

    /// The kinds that `earlier` could not supply, and that are not listed yet.
    pub fn kinds_to_list(&self, earlier: &Self) -> Vec<String> {
        let unlisted = self
            .stale()
            .filter(|(kind, watch)| earlier.holding(kind, &watch.mask).is_none());
        unlisted.map(|(kind, _)| kind.to_string()).collect()
    }

    /// Whether some kind is stale here and not in `earlier`.
    pub fn trails(&self, earlier: &Self) -> bool {
        self.stale().any(|(kind, _)| {
            earlier
                .watches
                .get(kind)
                .is_some_and(|watch| watch.cache.is_synced())
        })
    }

    fn stale(&self) -> impl Iterator<Item = (&GroupKind, &Arc<Watch>)> {
        self.watches
            .iter()
            .filter(|(_, watch)| !watch.cache.is_synced())
    }

    /// Whether the kind is an optional one that the cluster does not serve.
    pub fn lacks(&self, kind: &GroupKind) -> bool {
        self.watches
            .get(kind)
            .is_some_and(|watch| watch.is_absent())
    }

    /// Blocks. A kind has one subscriber at a time. The error says why its objects are not all known.
    pub fn subscribe(&self, kind: &GroupKind) -> Result<Subscription, String> {
        let watch = self
            .watches
            .get(kind)
            .ok_or_else(|| format!("no policy reads {kind} objects"))?;
        watch.subscriber.subscribe(&watch.cache)
    }

    /// The look-ups of one review, with its own allowance of fresh reads.
    pub fn for_review(self: &Arc<Self>) -> Arc<dyn Lookups> {
        Arc::new(ReviewLookups {
            cache: self.clone(),
            reads: AtomicUsize::new(0),
            deadline: OnceLock::new(),
        })
    }
}

fn covers(kept: &Mask, needed: &Mask) -> bool {
    match (kept, needed) {
        (Mask::Whole, _) => true,
        (Mask::Fields(_), Mask::Whole) => false,
        (Mask::Fields(kept), Mask::Fields(needed)) => needed
            .iter()
            .all(|(name, needed)| kept.get(name).is_some_and(|kept| covers(kept, needed))),
    }
}

struct ReviewLookups {
    cache: Arc<ClusterCache>,
    reads: AtomicUsize,
    deadline: OnceLock<Instant>,
}

impl Lookups for ReviewLookups {
    fn get(&self, keys: &[ObjectKey], fresh: bool) -> Vec<Lookup> {
        if !fresh || keys.is_empty() {
            return self.cache.store.get(keys, false);
        }
        let deadline = *self
            .deadline
            .get_or_init(|| Instant::now() + FRESH_READ_TIME);
        let allowed =
            MOST_FRESH_READS.saturating_sub(self.reads.fetch_add(keys.len(), Ordering::Relaxed));
        let read = |key: &ObjectKey| {
            read_afresh(
                self.cache.watches.get(&key.kind).cloned(),
                key.clone(),
                deadline,
            )
        };
        let reads: Vec<_> = keys.iter().take(allowed).map(read).collect();

        // The calling thread may have a runtime of its own, inside which it cannot block on another.
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.cache.runtime.spawn(async move {
            drop(
                sender.send(
                    futures::stream::iter(reads)
                        .buffered(FRESH_READS_AT_ONCE)
                        .collect::<Vec<_>>()
                        .await,
                ),
            );
        });
        let mut answers = receiver.recv().unwrap_or_default();
        answers.resize_with(keys.len(), || {
            Lookup::Unknown(format!(
                "a review may read {MOST_FRESH_READS} objects afresh"
            ))
        });
        answers
    }

    fn by_index(
        &self,
        policy: &str,
        kind: &GroupKind,
        key: &str,
        limit: usize,
    ) -> Result<Matches, String> {
        self.cache.store.by_index(policy, kind, key, limit)
    }

    fn list(&self, kind: &GroupKind, namespace: Option<&str>) -> Result<Vec<Arc<Object>>, String> {
        self.cache.store.list(kind, namespace)
    }
}

fn read_afresh(
    watch: Option<Arc<Watch>>,
    key: ObjectKey,
    deadline: Instant,
) -> futures::future::BoxFuture<'static, Lookup> {
    Box::pin(async move {
        let resource = watch
            .as_ref()
            .and_then(|watch| watch.resource.lock().clone());
        let Some((watch, resource)) = watch.zip(resource) else {
            return Lookup::Unknown(format!(
                "{} objects are not read from the cluster",
                key.kind
            ));
        };
        let Some(path) = resource.object_path(&key) else {
            return Lookup::Absent;
        };
        let Some(time_left) = deadline.checked_duration_since(Instant::now()) else {
            return Lookup::Unknown(Failure::silent(FRESH_READ_TIME).to_string());
        };
        match watch
            .api
            .get_once(&path, time_left)
            .await
            .and_then(|json| pages::masked(&resource, &watch.masker, &json))
        {
            Ok(object) => Lookup::Found(object),
            Err(Failure::NotFound(_)) => Lookup::Absent,
            Err(failure) => Lookup::Unknown(failure.to_string()),
        }
    })
}
