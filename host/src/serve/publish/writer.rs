//! Makes and counts the writes, while this replica holds the Lease.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use podsane_cluster::{Api, Failure, Lease, Write};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::scan_result::ScanResult;
use crate::serve::logging;
use crate::serve::metrics::Metrics;
use crate::serve::options::LeaseName;

/// Each publisher makes this many writes after a scan. The rest wait for the next scan.
pub const MOST_WRITES_A_SCAN: usize = 100;
const PAUSE_AFTER_WRITE: Duration = Duration::from_millis(100);

const LEASE_POLL: Duration = Duration::from_secs(2);
/// A replica whose scan is later than this lets the Lease expire.
const LONGEST_SCAN: Duration = Duration::from_secs(300);
const RELEASE_TIME: Duration = Duration::from_secs(2);

pub trait Publisher: Send + 'static {
    /// For logs and metrics.
    const TYPE: &str;

    /// Fails while something that should be in the cluster is not.
    fn publish(
        &mut self,
        scan: &ScanResult,
        writer: &ClusterWriter,
    ) -> impl Future<Output = Result<(), Failure>> + Send;
}

pub struct ClusterWriter {
    pub api: Api,
    pub metrics: Arc<Metrics>,
    /// None when this is the only replica.
    election: Option<Election>,
}

struct Election {
    /// None once it is released.
    lease: tokio::sync::Mutex<Option<Lease>>,
    held_until: Mutex<Instant>,
}

impl ClusterWriter {
    pub fn start(
        api: &Api,
        lease: Option<&LeaseName>,
        metrics: Arc<Metrics>,
        mut scans: watch::Receiver<Arc<ScanResult>>,
        scan_interval: Duration,
    ) -> Arc<Self> {
        let election = lease.map(|LeaseName { namespace, name }| Election {
            lease: Some(Lease::new(api, namespace, name)).into(),
            held_until: Mutex::new(Instant::now()),
        });
        metrics.set_leader(election.is_none());
        let writer = Arc::new(Self {
            api: api.clone(),
            metrics,
            election,
        });
        let candidate = writer.clone();
        tokio::spawn(async move {
            // A replica that cannot scan must not keep the Lease from one that can.
            if let (Some(election), Ok(())) = (&candidate.election, scans.changed().await) {
                election
                    .run(&candidate.metrics, scans, scan_interval + LONGEST_SCAN)
                    .await;
            }
        });
        writer
    }

    pub fn is_leader(&self) -> bool {
        self.election.as_ref().is_none_or(Election::is_held)
    }

    pub(super) async fn write(
        &self,
        r#type: &str,
        path: &str,
        write: Write<'_>,
    ) -> Result<(), Failure> {
        if !self.is_leader() {
            return Err(Failure::Other(
                "this replica no longer holds the Lease".into(),
            ));
        }
        let result = match self.api.write(path, write).await {
            // The finding will go with its namespace.
            Err(Failure::Forbidden(reason))
                if reason.ends_with("because it is being terminated") =>
            {
                Ok(())
            }
            result => {
                self.metrics
                    .count_write(r#type, if result.is_ok() { "written" } else { "failed" });
                result
            }
        };
        sleep(PAUSE_AFTER_WRITE).await;
        result
    }

    /// Stops writing, and hands the Lease on. If that fails, it expires.
    pub async fn resign(&self) {
        let Some(election) = &self.election else {
            return;
        };
        let release = async {
            let lease = election.lease.lock().await.take()?;
            *election.held_until.lock() = Instant::now();
            lease.release().await.ok()
        };
        let _ = timeout(RELEASE_TIME, release).await;
        self.metrics.set_leader(false);
    }
}

impl Election {
    fn is_held(&self) -> bool {
        Instant::now() < *self.held_until.lock()
    }

    async fn run(
        &self,
        metrics: &Metrics,
        mut scans: watch::Receiver<Arc<ScanResult>>,
        patience: Duration,
    ) {
        let mut was_held = false;
        let mut was_failing = false;
        let mut scanned = Instant::now();
        loop {
            if scans.borrow_and_update().has_changed() {
                scanned = Instant::now();
            }
            let mut guard = self.lease.lock().await;
            let Some(lease) = guard.as_mut() else { return };
            let started = Instant::now();
            let result = if scanned.elapsed() < patience {
                lease.acquire().await
            } else {
                Ok(false)
            };
            match &result {
                Ok(true) => *self.held_until.lock() = started + Lease::TERM,
                Ok(false) => *self.held_until.lock() = started,
                Err(failure) if !was_failing => {
                    warn!(
                        r#type = "lease",
                        reason = logging::text(failure),
                        "writes are failing"
                    )
                }
                Err(_) => {}
            }
            match (was_held, self.is_held()) {
                (false, true) => info!(holder = lease.holder, "became the leader"),
                (true, false) => warn!(holder = lease.holder, "no longer the leader"),
                _ => {}
            }
            drop(guard);
            was_held = self.is_held();
            was_failing = result.is_err();
            metrics.set_leader(was_held);
            metrics.set_write_failing("lease", was_failing);
            sleep(LEASE_POLL).await;
        }
    }
}
