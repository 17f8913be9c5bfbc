//! Runs a scan so that reviews hardly wait for a processor.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

/// Any sleep hands the processor over. Merely yielding often gets it straight back.
const PAUSE: Duration = Duration::from_micros(50);

/// This lasts for about a second of a scan. Pauses add a fifteenth to its time, so there are none without reviews.
const PAUSES_AFTER_A_REVIEW: u32 = 4096;

static PAUSES_DUE: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static IS_BACKGROUND: Cell<bool> = const { Cell::new(false) };
}

/// Runs the scan at low priority on a new thread. A thread cannot raise its priority again, and the caller needs its
/// own, because it holds up the watches while it takes a snapshot.
pub fn run<T: Send>(scan: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let running = thread::Builder::new()
            .name("scan".into())
            .spawn_scoped(scope, || {
                IS_BACKGROUND.set(true);
                // Only on Linux does this affect one thread and not the whole process. It leaves a tenth of a busy
                // core, which ends a scan in time. The idle scheduling class would not.
                #[cfg(target_os = "linux")]
                let _ = rustix::process::nice(10);
                scan()
            })?;
        running
            .join()
            .unwrap_or_else(|_| Err(anyhow!("the host failed while running the policy")))
    })
}

pub fn is_current_thread() -> bool {
    IS_BACKGROUND.get()
}

pub(crate) fn expect_reviews() {
    PAUSES_DUE.store(PAUSES_AFTER_A_REVIEW, Ordering::Relaxed);
}

/// Even at low priority a thread keeps its processor until the kernel's next tick, which outlasts several reviews.
pub fn give_way() {
    let take_one = || {
        PAUSES_DUE
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |due| {
                due.checked_sub(1)
            })
            .is_ok()
    };
    if is_current_thread() && take_one() {
        thread::sleep(PAUSE);
    }
}
