//! The webhook and the continuous scan.
//!
//! ```text
//! reload ─> server (policies and store) ─> reviews ─> listener
//!                                       ├> scanner ─> tracker ─> logging, metrics, publish
//!                                       └> addresses
//! ```

mod addresses;
mod bodies;
mod changes;
mod connections;
mod listener;
mod log_queue;
mod logging;
mod metrics;
mod options;
mod probes;
mod publish;
mod reload;
mod reviews;
mod scanner;
mod server;
mod tls;
mod tracker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
pub use options::{LeaseName, PublishOptions, ResyncOptions, ServeOptions, ServerLimits};
use parking_lot::RwLock;
use podsane_cluster::Api;
use podsane_engine::contract::Caller;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use self::addresses::AddressLog;
use self::listener::Listener;
use self::log_queue::LogQueue;
use self::metrics::Metrics;
use self::reload::Loader;
use self::server::Server;
use self::tls::Tls;

/// Longer than an API server waits by default, and shorter than a pod's grace period.
const DRAIN_TIME: Duration = Duration::from_secs(15);

/// The review connections that have a thread of their own. An API server keeps about as many open as it has reviews
/// in flight.
const CONNECTION_THREADS: usize = 16;

/// Returns after SIGTERM or SIGINT, once the reviews in flight are answered.
pub fn run(options: ServeOptions) -> Result<()> {
    disable_huge_pages();
    let metrics = Arc::new(Metrics::new());
    let log = logging::start(metrics.dropped_log_lines.clone())?;
    // No policy runs on these two threads.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let result = runtime.block_on(serve(options, metrics, log.clone()));
    // A policy that is indexing or compiling need not finish.
    runtime.shutdown_background();
    log.finish();
    result
}

/// With transparent huge pages, each thread that allocates takes megabytes, and the allocator seldom gives them back.
fn disable_huge_pages() {
    #[cfg(target_os = "linux")]
    {
        let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
        // SAFETY: this call takes no pointer. If it fails, the server only uses more memory.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
    }
}

async fn serve(options: ServeOptions, metrics: Arc<Metrics>, log: Arc<LogQueue>) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let tls = Tls::from_options(&options)?;
    let api = if options.state.paths.is_empty() {
        Some(Api::new(&options.cluster).await?)
    } else {
        None
    };
    let loader = Loader::new(&options, api.clone(), metrics.clone())?;
    let (first, watched) = block_in_place(|| loader.load(None));
    let server = Arc::new(Server {
        config: RwLock::new(Arc::new(first?)),
        metrics: metrics.clone(),
        synced: AtomicBool::new(false),
        stopping: AtomicBool::new(false),
    });
    let addresses = options
        .log_addresses
        .then(|| AddressLog::start(server.clone(), log))
        .transpose()?;

    let listen = |port, routes, tls, threads| {
        Listener::start(
            (options.addr, port).into(),
            routes,
            tls,
            options.limits,
            threads,
        )
    };
    let reviews = match options.port {
        Some(port) => {
            let caller = match options.client_ca_file {
                Some(_) => Caller::Verified,
                None => Caller::Unverified,
            };
            let routes = reviews::routes(server.clone(), options.limits, caller);
            Some(
                listen(port, routes, tls.clone(), CONNECTION_THREADS)
                    .await
                    .context("--port")?,
            )
        }
        None => None,
    };
    let probes = listen(options.probe_port, probes::routes(server.clone()), None, 0)
        .await
        .context("--probe-port")?;
    let review_address = reviews.as_ref().map(|reviews| reviews.address.to_string());
    info!(reviews = review_address, probes = %probes.address, tls = tls.is_some(), "listening");

    let publishing = api.and_then(|api| publish::start(&api, &options, &metrics));
    let results = publishing
        .as_ref()
        .map(|publishing| publishing.scans.clone());
    let scan_now = scanner::start(server.clone(), options.scan_interval, results)?;
    tokio::spawn(reload::become_ready(server.clone(), scan_now.clone()));
    tokio::spawn(loader.keep_current(server.clone(), watched, scan_now));
    if let Some(tls) = tls {
        tokio::spawn(tls.keep_current(metrics));
    }

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    server.stopping.store(true, Ordering::Relaxed);
    info!("draining");
    if let Some(publishing) = publishing {
        publishing.writer.resign().await;
    }
    sleep(options.shutdown_delay).await;
    if let Some(reviews) = reviews
        && timeout(DRAIN_TIME, reviews.drain()).await.is_err()
    {
        warn!("some reviews were cut off");
    }
    block_in_place(|| addresses.map(AddressLog::finish));
    info!("stopped");
    Ok(())
}
