//! One reading of `policies.yaml`, with the store that was filled for it.

use std::collections::BTreeMap;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, ensure};
use crossbeam_channel::Sender;
use k8s_openapi::jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio::time::sleep;
use tracing::{error, info};

use super::changes::Sources;
use super::journal::{self, Throttle};
use super::metrics::{Metrics, ReviewMetrics};
use super::{ServeArgs, Server};
use crate::admission::StateArgs;
use crate::cluster::{Api, Mirror};
use crate::contract::Clock;
use crate::policy::{Module, Policies, Policy, config};
use crate::sandbox::Sandbox;
use crate::store::{IndexedStore, Lookups};

/// Guest calls other than reviews: the scan, a reload, and one index call for each watched kind.
const BACKGROUND_CALLS: u32 = 32;

const SYNC_POLL: Duration = Duration::from_millis(50);

pub struct Generation {
    pub policies: BTreeMap<Arc<str>, Arc<Served>>,
    pub store: Arc<IndexedStore>,
    /// None when a dump stands in for the cluster.
    mirror: Option<Arc<Mirror>>,
    pub settle: Duration,
}

pub struct Served {
    pub policy: Arc<Policy>,
    /// The policy's part of the reviews that may run at once, so that one that loops starves no other.
    pub share: Arc<Semaphore>,
    pub metrics: ReviewMetrics,
    pub log: Throttle,
}

impl Generation {
    pub fn lookups(&self) -> Arc<dyn Lookups> {
        match &self.mirror {
            Some(mirror) => mirror.for_review(),
            None => self.store.clone(),
        }
    }

    pub fn clock(&self) -> Clock {
        Clock { now: self.mirror.as_ref().map(|_| Timestamp::now().as_second()), settle_seconds: self.settle.as_secs() }
    }

    async fn synced(&self) {
        while !self.store.is_settled() {
            sleep(SYNC_POLL).await;
        }
    }
}

pub struct Loader {
    sandbox: Sandbox,
    file: Option<PathBuf>,
    state: StateArgs,
    api: Option<Api>,
    settle: Duration,
    max_reviews: usize,
    metrics: Arc<Metrics>,
}

impl Loader {
    pub async fn new(args: &ServeArgs, metrics: Arc<Metrics>) -> Result<Self> {
        let api = if args.state.paths.is_empty() { Some(Api::new(&args.cluster).await?) } else { None };
        Ok(Self {
            sandbox: Sandbox::pooled(&args.policies.limits, u32::from(args.limits.max_reviews) + BACKGROUND_CALLS)?,
            file: args.policies.file.clone(),
            state: args.state.clone(),
            api,
            settle: args.settle,
            max_reviews: args.limits.max_reviews.into(),
            metrics,
        })
    }

    /// Blocks. Also returns the files whose change calls for another load, whether or not this one worked.
    pub fn load(&self, earlier: Option<&Generation>) -> (Result<Generation>, Sources) {
        let mut sources = Sources::default();
        sources.add(self.file.clone());
        let generation = config::read(self.file.as_deref()).and_then(|entries| {
            for (name, entry) in entries {
                let Module::File(module) = entry.module else { continue };
                sources.add([module]);
                // Kubewarden's default is protect and podsane's is monitor, so either guess could do harm.
                ensure!(entry.mode.is_some(), "policy `{name}` needs a `policyMode`: monitor or protect");
            }
            self.assemble(Policies::load(&self.sandbox, self.file.as_deref())?.all_or_error()?, earlier)
        });
        (generation, sources)
    }

    fn assemble(&self, policies: Policies, earlier: Option<&Generation>) -> Result<Generation> {
        let earlier = earlier.and_then(|earlier| earlier.mirror.as_deref());
        let mirror = self.api.as_ref().map(|api| Arc::new(Mirror::start(api, &policies, earlier, &Handle::current())));
        let store = match &mirror {
            Some(mirror) => mirror.store.clone(),
            None => Arc::new(self.state.read(&policies)?),
        };
        let share = (self.max_reviews / policies.loaded.len().max(1)).max(1);
        let serve = |policy: Arc<Policy>| {
            let served = Served {
                share: Arc::new(Semaphore::new(share)),
                metrics: self.metrics.for_reviews(&policy.name),
                log: Throttle::default(),
                policy,
            };
            (served.policy.name.clone(), Arc::new(served))
        };
        Ok(Generation {
            policies: policies.loaded.into_iter().map(serve).collect(),
            store,
            mirror,
            settle: self.settle,
        })
    }

    /// Makes the server ready once its store is, and swaps in each later generation once its own store is.
    pub async fn keep_current(self, server: Arc<Server>, mut sources: Sources, scan_now: Sender<()>) {
        let mut waiting = Some(server.generation());
        self.metrics.set_reload_failing("policies", false);
        loop {
            let synced = async {
                match &waiting {
                    Some(generation) => generation.synced().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = synced => {
                    let Some(generation) = waiting.take() else { continue };
                    let policies = generation.policies.keys().map(|name| &**name).collect::<Vec<_>>().join(",");
                    let old = mem::replace(&mut *server.generation.write(), generation);
                    block_in_place(|| drop(old));
                    let message = if server.synced.swap(true, Ordering::Relaxed) { "policies reloaded" } else { "ready" };
                    info!(policies, "{message}");
                    // A full channel already holds the same request.
                    let _ = scan_now.try_send(());
                }
                () = sources.changed() => {
                    let loaded;
                    (loaded, sources) = block_in_place(|| self.load(Some(&server.generation())));
                    self.metrics.set_reload_failing("policies", loaded.is_err());
                    match loaded {
                        Ok(generation) => {
                            info!("policies loaded");
                            waiting = Some(Arc::new(generation));
                        }
                        Err(error) => error!(reason = journal::text(&error), "policies were not reloaded"),
                    }
                }
            }
        }
    }
}
