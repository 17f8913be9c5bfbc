//! Loads `policies.yaml`, and again whenever it or a module changes.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, ensure};
use crossbeam_channel::Sender;
use podsane_cluster::{Api, ClusterCache};
use podsane_engine::policy::{Module, Policies, Policy, config};
use podsane_engine::sandbox::Sandbox;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use super::bodies::BodyBudget;
use super::changes::WatchedFiles;
use super::logging::{self, Throttle};
use super::metrics::Metrics;
use super::options::ServeOptions;
use super::server::{LoadedConfig, ServedPolicy, Server};
use crate::state::StateDump;

/// Guest calls other than reviews: the scan, a reload, and one index call for each watched kind.
const BACKGROUND_CALLS: u32 = 32;

const SYNC_POLL: Duration = Duration::from_millis(50);

/// How long a reload waits for the watches that it takes over, so that look-ups have no gap as a rule.
const HANDOVER_TIME: Duration = Duration::from_secs(3);

/// A configuration that has loaded and does not serve yet.
struct PendingConfig {
    config: Arc<LoadedConfig>,
    loaded_at: Instant,
}

impl PendingConfig {
    fn kinds_to_list(&self, serving: &LoadedConfig) -> Vec<String> {
        let caches = self.config.cache.as_ref().zip(serving.cache.as_ref());
        caches
            .map(|(ours, theirs)| ours.kinds_to_list(theirs))
            .unwrap_or_default()
    }

    /// A failing watch must not hold back a change of mode, which is the operator's off switch.
    fn can_replace(&self, serving: &LoadedConfig) -> bool {
        let caches = self.config.cache.as_ref().zip(serving.cache.as_ref());
        let trails = caches.is_some_and(|(ours, theirs)| ours.trails(theirs));
        self.kinds_to_list(serving).is_empty()
            && (!trails || self.loaded_at.elapsed() >= HANDOVER_TIME)
    }
}

pub struct Loader {
    sandbox: Sandbox,
    file: Option<PathBuf>,
    state: StateDump,
    api: Option<Api>,
    settle: Duration,
    kubectl_flags: Vec<String>,
    max_reviews: usize,
    metrics: Arc<Metrics>,
}

impl Loader {
    /// Without `api`, a dump stands in for the cluster.
    pub fn new(options: &ServeOptions, api: Option<Api>, metrics: Arc<Metrics>) -> Result<Self> {
        let limits = &options.sandbox_limits;
        let calls = u32::from(options.limits.max_reviews) + BACKGROUND_CALLS;
        let sandbox = Sandbox::pooled(limits, calls).or_else(|error| {
            warn!(
                reason = logging::text(&error),
                "no instance pool, so reviews will be slower"
            );
            Sandbox::new(limits)
        });
        Ok(Self {
            sandbox: sandbox?,
            kubectl_flags: options.kubectl_flags.clone(),
            file: options.policies_file.clone(),
            state: options.state.clone(),
            api,
            settle: options.settle,
            max_reviews: options.limits.max_reviews.into(),
            metrics,
        })
    }

    /// Blocks. Also returns the files whose change calls for another load, whether or not this one worked.
    pub fn load(&self, earlier: Option<&LoadedConfig>) -> (Result<LoadedConfig>, WatchedFiles) {
        let mut watched = WatchedFiles::default();
        watched.add(self.file.clone());
        let config = config::read(self.file.as_deref()).and_then(|entries| {
            for (name, entry) in &entries {
                let Module::File(module) = &entry.module else {
                    continue;
                };
                watched.add([module.clone()]);
                // Kubewarden's default is protect and podsane's is monitor, so either guess could do harm.
                ensure!(
                    entry.mode.is_some(),
                    "policy `{name}` needs a `policyMode`: monitor or protect"
                );
            }
            self.assemble(
                Policies::from_entries(&self.sandbox, entries).all_or_error()?,
                earlier,
            )
        });
        (config, watched)
    }

    fn assemble(&self, policies: Policies, earlier: Option<&LoadedConfig>) -> Result<LoadedConfig> {
        let earlier = earlier.and_then(|earlier| earlier.cache.as_deref());
        let cache = self.api.as_ref().map(|api| {
            Arc::new(ClusterCache::start(
                api,
                &policies.context,
                &policies.indexers(),
                earlier,
                &Handle::current(),
            ))
        });
        let store = match &cache {
            Some(cache) => cache.store.clone(),
            None => Arc::new(self.state.read(&policies)?),
        };
        let count = policies.loaded.len().max(1);
        let share = (self.max_reviews / count).max(1);
        let serve = |policy: Arc<Policy>| {
            let served = ServedPolicy {
                share: Arc::new(Semaphore::new(share)),
                bodies: Arc::new(BodyBudget::one_of(count)),
                metrics: self.metrics.for_reviews(&policy.name),
                log: Throttle::default(),
                policy,
            };
            (served.policy.name.clone(), Arc::new(served))
        };
        Ok(LoadedConfig {
            policies: policies.loaded.into_iter().map(serve).collect(),
            store,
            cache,
            settle: self.settle,
            kubectl_flags: self.kubectl_flags.clone(),
        })
    }

    /// Swaps in each later configuration once it has listed the kinds of which it needs more.
    pub async fn keep_current(
        self,
        server: Arc<Server>,
        mut watched: WatchedFiles,
        scan_now: Sender<()>,
    ) {
        let mut waiting: Option<PendingConfig> = None;
        let mut is_broken = false;
        self.metrics.set_reload_failing("policies", false);
        loop {
            let due = async {
                let Some(pending) = &waiting else {
                    return std::future::pending().await;
                };
                while !pending.can_replace(&server.config()) {
                    sleep(SYNC_POLL).await;
                }
            };
            tokio::select! {
                () = due => {
                    let Some(PendingConfig { config, .. }) = waiting.take() else { continue };
                    let policies = config.policy_names();
                    let old = mem::replace(&mut *server.config.write(), config);
                    block_in_place(|| drop(old));
                    self.metrics.set_reload_failing("policies", is_broken);
                    info!(policies, "policies reloaded");
                    // A full channel already holds the same request.
                    let _ = scan_now.try_send(());
                }
                () = watched.changed() => {
                    let serving = server.config();
                    let loaded;
                    (loaded, watched) = block_in_place(|| self.load(Some(&serving)));
                    is_broken = loaded.is_err();
                    match loaded {
                        Ok(config) => {
                            let pending = PendingConfig { config: Arc::new(config), loaded_at: Instant::now() };
                            let kinds = pending.kinds_to_list(&serving);
                            self.metrics.set_reload_failing("policies", !kinds.is_empty());
                            if !kinds.is_empty() {
                                warn!(kinds = kinds.join(","), "reload is pending");
                            }
                            waiting = Some(pending);
                        }
                        Err(error) => {
                            self.metrics.set_reload_failing("policies", true);
                            error!(reason = logging::text(&error), "policies were not reloaded");
                        }
                    }
                }
            }
        }
    }
}

/// Makes the server ready once every kind is listed, or known to be unavailable.
pub async fn become_ready(server: Arc<Server>, scan_now: Sender<()>) {
    while !server.config().store.stale_kinds().is_empty() {
        sleep(SYNC_POLL).await;
    }
    server.synced.store(true, Ordering::Relaxed);
    info!(policies = server.config().policy_names(), "ready");
    let _ = scan_now.try_send(());
}
