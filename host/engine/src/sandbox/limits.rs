//! What one call into a guest may spend.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::anyhow;
use bytesize::ByteSize;
use rustix::process::{Resource, getrlimit};
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline, bail};

use super::stopwatch::Stopwatch;

// A component from wit-bindgen has three instances, one memory and two tables.
pub const MOST_INSTANCES: u32 = 16;
pub const MOST_MEMORIES: u32 = 2;
pub const MOST_TABLES: u32 = 4;
pub const MOST_TABLE_ELEMENTS: usize = 100_000;

const TOO_MUCH_OUTPUT: &str =
    "it returned more than its output limit (--max-policy-output, or serve's --memory-limit)";

/// The memory of all running guests. It is static because the limit on it is that of the process.
static MEMORY_IN_USE: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Debug)]
pub struct SandboxLimits {
    pub scan_timeout: Duration,
    pub scan_memory: ByteSize,
    /// A policy's own `timeoutEvalSeconds` takes its place.
    pub review_timeout: Duration,
    pub review_memory: ByteSize,
    pub max_policy_output: ByteSize,
    /// Where the kernel would kill the process. Guests get two thirds of it in all, and one answer an eighth.
    pub process_memory: Option<ByteSize>,
}

impl Default for SandboxLimits {
    fn default() -> Self {
        Self {
            scan_timeout: Duration::from_secs(60),
            scan_memory: ByteSize::gib(2),
            review_timeout: Duration::from_secs(2),
            review_memory: ByteSize::mib(256),
            max_policy_output: ByteSize::gib(1),
            process_memory: None,
        }
    }
}

/// The limits of one call, each with the name under which a user raises it.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    time: (Duration, &'static str),
    memory: (ByteSize, &'static str),
    output: ByteSize,
    shared_memory: Option<ByteSize>,
}

impl SandboxLimits {
    pub fn scan_budget(&self) -> Budget {
        Budget {
            time: (self.scan_timeout, "--scan-timeout"),
            memory: (self.scan_memory, "--scan-memory"),
            output: self.output(),
            shared_memory: self.shared_memory(),
        }
    }

    pub fn review_budget(&self, own_timeout: Option<Duration>) -> Budget {
        Budget {
            time: own_timeout.map_or((self.review_timeout, "--review-timeout"), |time| {
                (time, "timeoutEvalSeconds")
            }),
            memory: (self.review_memory, "--review-memory"),
            // Many reviews run at once, and an honest answer is no larger than the memory that held it.
            output: self.output().min(self.review_memory),
            shared_memory: self.shared_memory(),
        }
    }

    fn output(&self) -> ByteSize {
        self.process_memory.map_or(self.max_policy_output, |all| {
            ByteSize(all.as_u64() / 8).min(self.max_policy_output)
        })
    }

    fn shared_memory(&self) -> Option<ByteSize> {
        self.process_memory
            .map(|all| ByteSize(all.as_u64() / 3 * 2))
    }
}

impl Budget {
    /// A store for one call, whose clock starts now.
    pub fn store<T: Metered>(self, engine: &Engine, state: impl FnOnce(Meter) -> T) -> Store<T> {
        let meter = Meter {
            budget: self,
            stopwatch: Stopwatch::start(),
            memory: 0,
        };
        let mut store = Store::new(engine, state(meter));
        store.limiter(|state| state.meter());
        store.set_hostcall_fuel(usize::try_from(self.output.as_u64()).unwrap_or(usize::MAX));
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            store.data_mut().meter().check_time()?;
            Ok(UpdateDeadline::Continue(1))
        });
        store
    }
}

pub trait Metered: 'static {
    fn meter(&mut self) -> &mut Meter;
}

/// What the running call has spent.
pub struct Meter {
    budget: Budget,
    stopwatch: Stopwatch,
    memory: usize,
}

impl Meter {
    /// Takes time that was spent waiting for input off the clock, since a slow pipe is not the policy's fault.
    pub fn discount(&mut self, waited: Duration) {
        self.stopwatch.discount(waited);
    }

    /// Whether the guest could hold this many bytes.
    pub fn check_room(&self, bytes: usize) -> wasmtime::Result<()> {
        let (limit, name) = self.budget.memory;
        if bytes as u64 > limit.as_u64() {
            bail!("it asked for more than its memory limit of {limit} ({name})");
        }
        Ok(())
    }

    /// For bytes that the host copies out itself, or gathers over many calls. wasmtime checks what a component returns.
    pub fn check_output(&self, bytes: usize) -> wasmtime::Result<()> {
        if bytes as u64 > self.budget.output.as_u64() {
            bail!("{TOO_MUCH_OUTPUT}");
        }
        Ok(())
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<()> {
        self.check_room(self.memory.saturating_add(bytes))?;
        let limit = self.budget.shared_memory.unwrap_or(ByteSize(u64::MAX));
        let add = |in_use: usize| {
            in_use
                .checked_add(bytes)
                .filter(|total| *total as u64 <= limit.as_u64())
        };
        if MEMORY_IN_USE
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add)
            .is_err()
        {
            bail!(
                "the running policies asked for more than {limit} together (two thirds of --memory-limit)"
            );
        }
        self.memory += bytes;
        Ok(())
    }

    fn check_time(&self) -> wasmtime::Result<()> {
        let (limit, name) = self.budget.time;
        if self.stopwatch.elapsed() > limit {
            bail!(
                "it ran past its time limit of {} ({name})",
                humantime::format_duration(limit)
            );
        }
        Ok(())
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        MEMORY_IN_USE.fetch_sub(self.memory, Ordering::Relaxed);
    }
}

/// Refusals trap, since a guest that is told "no" by `memory.grow` aborts with no word of why.
impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))?;
        Ok(true)
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        // With no limit on address space, the guest has only reached the maximum that it declares itself.
        if address_space().is_some() {
            Err(error)
        } else {
            Ok(())
        }
    }

    fn table_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > MOST_TABLE_ELEMENTS {
            bail!("it asked for a table past the limit of {MOST_TABLE_ELEMENTS} elements");
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        MOST_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MOST_TABLES as usize
    }

    fn memories(&self) -> usize {
        MOST_MEMORIES as usize
    }
}

/// Why a call into a guest ended early, in the user's terms.
pub fn explain_failure(error: wasmtime::Error) -> anyhow::Error {
    let cause = error.root_cause().to_string();
    // wasmtime has no type for this one.
    if cause.contains("fuel allocated for hostcalls") {
        return anyhow!(TOO_MUCH_OUTPUT);
    }
    match address_space() {
        Some(limit) if cause.contains("Cannot allocate memory") => {
            anyhow!("{cause}; this process may use only {limit} of address space (ulimit -v)")
        }
        _ => anyhow!(cause),
    }
}

/// The limit that `ulimit -v` sets, if there is one.
pub fn address_space() -> Option<ByteSize> {
    getrlimit(Resource::As).current.map(ByteSize)
}
