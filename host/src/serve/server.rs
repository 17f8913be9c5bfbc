//! What the ports, the scan and the reloads share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use parking_lot::RwLock;
use podsane_cluster::ClusterCache;
use podsane_engine::contract::Run;
use podsane_engine::policy::Policy;
use podsane_objects::store::{IndexedStore, KindCache, Lookups};
use tokio::sync::Semaphore;

use super::bodies::BodyBudget;
use super::logging::Throttle;
use super::metrics::{Metrics, ReviewMetrics};

pub struct Server {
    pub config: RwLock<Arc<LoadedConfig>>,
    pub metrics: Arc<Metrics>,
    /// Stays true when a watch goes down, since reviews are still answered, with look-ups unknown.
    pub synced: AtomicBool,
    pub stopping: AtomicBool,
}

/// One reading of `policies.yaml`, with the store that was filled for it.
pub struct LoadedConfig {
    pub policies: BTreeMap<Arc<str>, Arc<ServedPolicy>>,
    pub store: Arc<IndexedStore>,
    /// None when a dump stands in for the cluster.
    pub cache: Option<Arc<ClusterCache>>,
    pub settle: Duration,
    pub kubectl_flags: Vec<String>,
}

pub struct ServedPolicy {
    pub policy: Arc<Policy>,
    /// The policy's part of the reviews that may run at once, so that one that loops starves no other.
    pub share: Arc<Semaphore>,
    pub bodies: Arc<BodyBudget>,
    pub metrics: ReviewMetrics,
    pub log: Throttle,
}

impl Server {
    pub fn config(&self) -> Arc<LoadedConfig> {
        self.config.read().clone()
    }
}

impl LoadedConfig {
    pub fn lookups(&self) -> Arc<dyn Lookups> {
        match &self.cache {
            Some(cache) => cache.for_review(),
            None => self.store.clone(),
        }
    }

    pub fn run(&self) -> Run {
        Run {
            now: self.cache.as_ref().map(|_| Timestamp::now().as_second()),
            settle_seconds: self.settle.as_secs(),
            kubectl_flags: self.kubectl_flags.clone(),
        }
    }

    /// Without the optional kinds that the cluster does not serve.
    pub fn kinds(&self) -> impl Iterator<Item = &Arc<KindCache>> {
        self.store.caches().filter(|kind| {
            self.cache
                .as_ref()
                .is_none_or(|cache| !cache.lacks(&kind.kind))
        })
    }

    pub fn policy_names(&self) -> String {
        self.policies
            .keys()
            .map(|name| &**name)
            .collect::<Vec<_>>()
            .join(",")
    }
}
