//! The writes to the cluster, each of them opt-in: Events, reports and fixes.
//!
//! Each publisher is given the whole result of a scan, not its changes, so a replica that takes over the Lease goes on
//! where the last one stopped.

mod events;
mod reports;
mod resync;
mod scan_result;
mod writer;

use std::sync::Arc;

use podsane_cluster::Api;
pub use scan_result::ScanResult;
use tokio::sync::watch;
use tracing::{info, warn};
pub use writer::ClusterWriter;

use self::writer::Publisher;
use super::logging;
use super::metrics::Metrics;
use super::options::{PublishOptions, ServeOptions};

pub struct Publishing {
    /// Each scan's result goes here.
    pub scans: watch::Sender<Arc<ScanResult>>,
    pub writer: Arc<ClusterWriter>,
}

/// None when the options ask for no writes.
pub fn start(api: &Api, options: &ServeOptions, metrics: &Arc<Metrics>) -> Option<Publishing> {
    let PublishOptions {
        events,
        reports,
        resync,
        lease,
    } = &options.publish;
    if !events && reports.is_none() && resync.is_none() {
        return None;
    }
    let scans = watch::Sender::default();
    let writer = ClusterWriter::start(
        api,
        lease.as_ref(),
        metrics.clone(),
        scans.subscribe(),
        options.scan_interval,
    );
    if *events {
        tokio::spawn(run(
            events::Events::default(),
            writer.clone(),
            scans.subscribe(),
        ));
    }
    if let Some(name) = reports {
        tokio::spawn(run(
            reports::Reports::new(name),
            writer.clone(),
            scans.subscribe(),
        ));
    }
    if let Some(resync) = resync {
        let resync = resync::Resync::new(api, *resync, options.settle + options.scan_interval);
        tokio::spawn(run(resync, writer.clone(), scans.subscribe()));
    }
    Some(Publishing { scans, writer })
}

async fn run<P: Publisher>(
    mut publisher: P,
    writer: Arc<ClusterWriter>,
    mut scans: watch::Receiver<Arc<ScanResult>>,
) {
    writer.metrics.declare_writes(P::TYPE);
    let mut was_failing = false;
    while scans.changed().await.is_ok() {
        let scan = scans.borrow_and_update().clone();
        let result = if writer.is_leader() {
            publisher.publish(&scan, &writer).await
        } else {
            Ok(())
        };
        match (&result, was_failing) {
            (Err(failure), false) => warn!(
                r#type = P::TYPE,
                reason = logging::text(failure),
                "writes are failing"
            ),
            (Ok(()), true) => info!(r#type = P::TYPE, "writes are no longer failing"),
            _ => {}
        }
        was_failing = result.is_err();
        writer.metrics.set_write_failing(P::TYPE, was_failing);
    }
}
