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
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use super::bodies::BodyRoom;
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

/// How long a reload waits for the watches that it takes over, so that look-ups have no gap as a rule.
const HANDOVER_TIME: Duration = Duration::from_secs(3);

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
    pub bodies: Arc<BodyRoom>,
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

    fn names(&self) -> String {
        self.policies.keys().map(|name| &**name).collect::<Vec<_>>().join(",")
    }

    fn kinds_to_list(&self, serving: &Self) -> Vec<String> {
        let mirrors = self.mirror.as_ref().zip(serving.mirror.as_ref());
        mirrors.map(|(ours, theirs)| ours.kinds_to_list(theirs)).unwrap_or_default()
    }
}

/// A generation that has loaded and does not serve yet.
struct Successor {
    generation: Arc<Generation>,
    loaded_at: Instant,
}

impl Successor {
    /// A failing watch must not hold back a change of mode, which is the operator's off switch.
    fn can_replace(&self, serving: &Generation) -> bool {
        let mirrors = self.generation.mirror.as_ref().zip(serving.mirror.as_ref());
        let trails = mirrors.is_some_and(|(ours, theirs)| ours.trails(theirs));
        self.generation.kinds_to_list(serving).is_empty() && (!trails || self.loaded_at.elapsed() >= HANDOVER_TIME)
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
        let count = policies.loaded.len().max(1);
        let share = (self.max_reviews / count).max(1);
        let serve = |policy: Arc<Policy>| {
            let served = Served {
                share: Arc::new(Semaphore::new(share)),
                bodies: Arc::new(BodyRoom::one_of(count)),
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

    /// Swaps in each later generation once it has listed the kinds of which it needs more.
    pub async fn keep_current(self, server: Arc<Server>, mut sources: Sources, scan_now: Sender<()>) {
        let mut waiting: Option<Successor> = None;
        let mut is_broken = false;
        self.metrics.set_reload_failing("policies", false);
        loop {
            let due = async {
                let Some(successor) = &waiting else { return std::future::pending().await };
                while !successor.can_replace(&server.generation()) {
                    sleep(SYNC_POLL).await;
                }
            };
            tokio::select! {
                () = due => {
                    let Some(Successor { generation, .. }) = waiting.take() else { continue };
                    let policies = generation.names();
                    let old = mem::replace(&mut *server.generation.write(), generation);
                    block_in_place(|| drop(old));
                    self.metrics.set_reload_failing("policies", is_broken);
                    info!(policies, "policies reloaded");
                    // A full channel already holds the same request.
                    let _ = scan_now.try_send(());
                }
                () = sources.changed() => {
                    let serving = server.generation();
                    let loaded;
                    (loaded, sources) = block_in_place(|| self.load(Some(&serving)));
                    is_broken = loaded.is_err();
                    match loaded {
                        Ok(generation) => {
                            let kinds = generation.kinds_to_list(&serving);
                            self.metrics.set_reload_failing("policies", !kinds.is_empty());
                            if !kinds.is_empty() {
                                warn!(kinds = kinds.join(","), "reload is pending");
                            }
                            waiting = Some(Successor { generation: Arc::new(generation), loaded_at: Instant::now() });
                        }
                        Err(error) => {
                            self.metrics.set_reload_failing("policies", true);
                            error!(reason = journal::text(&error), "policies were not reloaded");
                        }
                    }
                }
            }
        }
    }
}

/// Makes the server ready once every kind is listed, or known to be unavailable.
pub async fn become_ready(server: Arc<Server>, scan_now: Sender<()>) {
    while !server.generation().store.kinds_behind().is_empty() {
        sleep(SYNC_POLL).await;
    }
    server.synced.store(true, Ordering::Relaxed);
    info!(policies = server.generation().names(), "ready");
    let _ = scan_now.try_send(());
}
