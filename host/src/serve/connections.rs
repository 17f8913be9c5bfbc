//! Bounds the open connections of one port. When it is full, the one that has been idle longest makes way, so that
//! idle clients cannot shut out the API server or a probe.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// A younger connection may still be shaking hands, or taking its answer.
const LEAST_IDLE_TIME: Duration = Duration::from_secs(1);

const POLL: Duration = Duration::from_millis(50);

pub struct Connections {
    permits: Arc<Semaphore>,
    open: Vec<Weak<Connection>>,
}

pub struct Connection {
    activity: Mutex<Activity>,
    evicted: Notify,
    _permit: OwnedSemaphorePermit,
}

struct Activity {
    in_flight: usize,
    was_used: bool,
    /// When it opened, or when its last request ended.
    last: Instant,
}

/// Keeps its connection from counting as idle.
pub struct InFlight(Arc<Connection>);

impl Connections {
    pub fn new(most: u16) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(most.into())),
            open: Vec::new(),
        }
    }

    /// Waits while the port is full of connections that are busy.
    pub async fn admit(&mut self) -> Arc<Connection> {
        self.open.retain(|connection| connection.strong_count() > 0);
        let permit = loop {
            if self.permits.available_permits() == 0 {
                self.evict();
            }
            if let Ok(Ok(permit)) = timeout(POLL, self.permits.clone().acquire_owned()).await {
                break permit;
            }
        };
        let activity = Mutex::new(Activity {
            in_flight: 0,
            was_used: false,
            last: Instant::now(),
        });
        let connection = Arc::new(Connection {
            activity,
            evicted: Notify::new(),
            _permit: permit,
        });
        self.open.push(Arc::downgrade(&connection));
        connection
    }

    fn evict(&self) {
        let open = self.open.iter().filter_map(Weak::upgrade);
        let longest_idle = open
            .map(|connection| (connection.idle_time(), connection))
            .max_by_key(|(idle, _)| *idle);
        if let Some((_, connection)) = longest_idle.filter(|(idle, _)| *idle >= LEAST_IDLE_TIME) {
            connection.evicted.notify_one();
        }
    }
}

impl Connection {
    pub fn start_request(self: &Arc<Self>) -> InFlight {
        let mut activity = self.activity.lock();
        activity.in_flight += 1;
        activity.was_used = true;
        InFlight(self.clone())
    }

    pub fn was_used(&self) -> bool {
        self.activity.lock().was_used
    }

    pub fn idle_time(&self) -> Duration {
        let activity = self.activity.lock();
        if activity.in_flight == 0 {
            activity.last.elapsed()
        } else {
            Duration::ZERO
        }
    }

    /// Returns when the connection must close to make way for another.
    pub async fn evicted(&self) {
        loop {
            self.evicted.notified().await;
            // A request may have come since it was chosen.
            if self.idle_time() >= LEAST_IDLE_TIME {
                return;
            }
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut activity = self.0.activity.lock();
        activity.in_flight -= 1;
        activity.last = Instant::now();
    }
}
