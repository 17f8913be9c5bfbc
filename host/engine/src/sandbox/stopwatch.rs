//! The time that counts against a guest's limit.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::background;

/// To be read on the thread that started it.
pub enum Stopwatch {
    Wall {
        started: Instant,
        discounted: Duration,
    },
    /// A background scan gives way to reviews, so a busy server would run out its wall time.
    Processor { started: Duration },
}

impl Stopwatch {
    pub fn start() -> Self {
        if background::is_current_thread() {
            Self::Processor {
                started: processor_time(),
            }
        } else {
            Self::Wall {
                started: Instant::now(),
                discounted: Duration::ZERO,
            }
        }
    }

    pub fn discount(&mut self, waited: Duration) {
        if let Self::Wall { discounted, .. } = self {
            *discounted += waited;
        }
    }

    pub fn elapsed(&self) -> Duration {
        match self {
            Self::Wall {
                started,
                discounted,
            } => started.elapsed().saturating_sub(*discounted),
            Self::Processor { started } => processor_time().saturating_sub(*started),
        }
    }
}

fn processor_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAUSE: Duration = Duration::from_millis(100);

    fn counted_over_a_pause() -> Duration {
        let stopwatch = Stopwatch::start();
        std::thread::sleep(PAUSE);
        stopwatch.elapsed()
    }

    #[test]
    fn only_a_background_scan_is_not_charged_for_giving_way() {
        assert!(counted_over_a_pause() >= PAUSE);
        assert!(background::run(|| Ok(counted_over_a_pause())).unwrap() < PAUSE);
    }

    #[test]
    fn a_background_scan_is_charged_for_its_work() {
        let is_charged = background::run(|| {
            let stopwatch = Stopwatch::start();
            Ok((0..100_000_000).any(|_| stopwatch.elapsed() > Duration::from_millis(1)))
        });
        assert!(is_charged.unwrap());
    }
}
