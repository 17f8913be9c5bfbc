//! The webhook and the continuous scan.

mod bodies;
mod changes;
mod listener;
mod logging;
mod metrics;
mod options;
mod probes;
mod reload;
mod reviews;
mod scanner;
mod tls;
mod tracker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
pub use options::{ServeOptions, ServerLimits};
use parking_lot::RwLock;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use self::listener::Listener;
use self::metrics::Metrics;
use self::reload::{LoadedConfig, Loader};
use self::tls::Tls;

/// Longer than an API server waits by default, and shorter than a pod's grace period.
const DRAIN_TIME: Duration = Duration::from_secs(15);

/// What the two ports, the scan and the reloads share.
struct Server {
    config: RwLock<Arc<LoadedConfig>>,
    metrics: Arc<Metrics>,
    /// Stays true when a watch goes down, since reviews are still answered, with look-ups unknown.
    synced: AtomicBool,
    stopping: AtomicBool,
}

impl Server {
    fn config(&self) -> Arc<LoadedConfig> {
        self.config.read().clone()
    }
}

/// Returns after SIGTERM or SIGINT, once the reviews in flight are answered.
pub fn run(options: ServeOptions) -> Result<()> {
    logging::start();
    // This runtime only accepts connections and follows the cluster. Reviews run on their connections' threads.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(serve(options));
    // A policy that is indexing or compiling need not finish.
    runtime.shutdown_background();
    result
}

async fn serve(options: ServeOptions) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let metrics = Arc::new(Metrics::new());
    let tls = Tls::from_options(&options)?;
    let loader = Loader::new(&options, metrics.clone()).await?;
    let (first, sources) = block_in_place(|| loader.load(None));
    let server = Arc::new(Server {
        config: RwLock::new(Arc::new(first?)),
        metrics: metrics.clone(),
        synced: AtomicBool::new(false),
        stopping: AtomicBool::new(false),
    });

    let review_routes = reviews::routes(server.clone(), options.limits);
    let reviews =
        Listener::start((options.addr, options.port).into(), review_routes, tls.clone(), options.limits).await;
    let reviews = reviews.context("--port")?;
    let probes = Listener::start(
        (options.addr, options.probe_port).into(),
        probes::routes(server.clone()),
        None,
        options.limits,
    );
    let probes = probes.await.context("--probe-port")?;
    info!(reviews = %reviews.address, probes = %probes.address, tls = tls.is_some(), "listening");

    let scan_now = scanner::start(server.clone(), options.scan_interval)?;
    tokio::spawn(reload::become_ready(server.clone(), scan_now.clone()));
    tokio::spawn(loader.keep_current(server.clone(), sources, scan_now));
    if let Some(tls) = tls {
        tokio::spawn(tls.keep_current(metrics));
    }

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    server.stopping.store(true, Ordering::Relaxed);
    info!("draining");
    sleep(options.shutdown_delay).await;
    if timeout(DRAIN_TIME, reviews.drain()).await.is_err() {
        warn!("some reviews were cut off");
    }
    info!("stopped");
    Ok(())
}
