//! The one place that configures wasmtime.

mod cache;
mod limits;
mod stopwatch;

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::Result;
pub use limits::{Budget, Meter, Metered, SandboxLimits, explain_failure};
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

/// How often a running guest looks at its deadline.
const EPOCH: Duration = Duration::from_millis(50);

/// Wiping this much by hand is cheaper than faulting it in again for the next review.
const KEEP_RESIDENT_BYTES: usize = 1 << 20;

/// Under a limit on address space, a guest's memory moves each time that it has grown by this much.
const ROOM_TO_GROW_BYTES: u64 = 128 << 20;

#[derive(Clone)]
pub struct Sandbox {
    pub engine: Engine,
    pub limits: SandboxLimits,
    /// Where compiled guests are kept.
    pub cache: Option<PathBuf>,
}

impl Sandbox {
    /// For a command that makes few instances.
    pub fn new(limits: &SandboxLimits) -> Result<Self> {
        Self::start(config(), limits)
    }

    /// For a server, with room for this many guest calls at once. A call beyond that fails.
    /// The pool reserves terabytes of address space, which some kernels and containers refuse.
    pub fn pooled(limits: &SandboxLimits, calls: u32) -> Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_component_instances(calls)
            .total_core_instances(calls.saturating_mul(limits::MOST_INSTANCES))
            .total_memories(calls.saturating_mul(limits::MOST_MEMORIES))
            .total_tables(calls.saturating_mul(limits::MOST_TABLES))
            .max_memories_per_module(limits::MOST_MEMORIES)
            .max_tables_per_module(limits::MOST_TABLES)
            .table_elements(limits::MOST_TABLE_ELEMENTS)
            .linear_memory_keep_resident(KEEP_RESIDENT_BYTES)
            .table_keep_resident(KEEP_RESIDENT_BYTES)
            .pagemap_scan(Enabled::Auto);
        let mut config = config();
        config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
        Self::start(config, limits)
    }

    /// Compiles a guest, or takes it from the cache.
    pub(crate) fn compile<T: cache::Compiled>(&self, wasm: &[u8]) -> wasmtime::Result<T> {
        T::load(&self.engine, self.cache.as_deref(), wasm)
    }

    fn start(config: Config, limits: &SandboxLimits) -> Result<Self> {
        let engine = Engine::new(&config)?;
        let ticking = engine.weak();
        thread::Builder::new().name("epoch".into()).spawn(move || {
            while let Some(engine) = ticking.upgrade() {
                engine.increment_epoch();
                drop(engine);
                thread::sleep(EPOCH);
            }
        })?;
        Ok(Self {
            engine,
            limits: limits.clone(),
            cache: cache::default_folder(),
        })
    }
}

fn config() -> Config {
    let mut config = Config::new();
    config
        // Cheaper than fuel, and a deadline in seconds is what users can reason about.
        .epoch_interruption(true)
        // Policies are stripped, so a backtrace would be a list of numbers.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        // Only native debuggers use it, and registering it slows every start.
        .native_unwind_info(cfg!(windows))
        // One policy gives one verdict on every processor.
        .relaxed_simd_deterministic(true)
        .wasm_memory64(false);
    // To spare bounds checks, wasmtime reserves 4 GiB of addresses for each memory, which `ulimit -v` may not allow.
    if limits::address_space().is_some() {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(ROOM_TO_GROW_BYTES)
            .memory_guard_size(0);
    }
    config
}
