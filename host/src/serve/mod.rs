//! The webhook and the continuous scan.

mod args;
mod bodies;
mod changes;
mod generation;
mod journal;
mod ledger;
mod listener;
mod metrics;
mod probes;
mod reviews;
mod scanner;
mod tls;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::RwLock;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

pub use args::ServeArgs;

use self::generation::{Generation, Loader};
use self::listener::Listener;
use self::metrics::Metrics;
use self::tls::Tls;

/// Longer than an API server waits by default, and shorter than a pod's grace period.
const DRAIN_TIME: Duration = Duration::from_secs(15);

/// What the two ports, the scan and the reloads share.
struct Server {
    generation: RwLock<Arc<Generation>>,
    metrics: Arc<Metrics>,
    /// Stays true when a watch goes down, since reviews are still answered, with look-ups unknown.
    synced: AtomicBool,
    stopping: AtomicBool,
}

impl Server {
    fn generation(&self) -> Arc<Generation> {
        self.generation.read().clone()
    }
}

/// Returns after SIGTERM or SIGINT, once the reviews in flight are answered.
pub fn run(args: ServeArgs) -> Result<()> {
    journal::start();
    // This runtime only accepts connections and follows the cluster. Reviews run on their connections' threads.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(serve(args));
    // A policy that is indexing or compiling need not finish.
    runtime.shutdown_background();
    result
}

async fn serve(args: ServeArgs) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let metrics = Arc::new(Metrics::new());
    let tls = Tls::from_args(&args)?;
    let loader = Loader::new(&args, metrics.clone()).await?;
    let (first, sources) = block_in_place(|| loader.load(None));
    let server = Arc::new(Server {
        generation: RwLock::new(Arc::new(first?)),
        metrics: metrics.clone(),
        synced: AtomicBool::new(false),
        stopping: AtomicBool::new(false),
    });

    let review_routes = reviews::routes(server.clone(), args.limits);
    let reviews = Listener::start((args.addr, args.port).into(), review_routes, tls.clone(), args.limits).await;
    let reviews = reviews.context("--port")?;
    let probes =
        Listener::start((args.addr, args.probe_port).into(), probes::routes(server.clone()), None, args.limits);
    let probes = probes.await.context("--probe-port")?;
    info!(reviews = %reviews.address, probes = %probes.address, tls = tls.is_some(), "listening");

    let scan_now = scanner::start(server.clone(), args.scan_interval)?;
    tokio::spawn(generation::become_ready(server.clone(), scan_now.clone()));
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
    sleep(args.shutdown_delay).await;
    if timeout(DRAIN_TIME, reviews.drain()).await.is_err() {
        warn!("some reviews were cut off");
    }
    info!("stopped");
    Ok(())
}
