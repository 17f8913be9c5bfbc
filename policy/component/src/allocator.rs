//! The policy's allocator. A scan makes and frees millions of small lists, which the default one does slowly.

use std::alloc::Layout;
use std::arch::wasm32::{memory_grow, memory_size};
use std::ptr::NonNull;

use talc::base::Talc;
use talc::base::binning::Binning;
use talc::cell::TalcSyncCell;
use talc::source::Source;
use talc::wasm::WasmBinning;

const PAGE_BYTES: usize = 64 << 10;

/// The memory grows by at least this fraction of its size.
const GROWTH_DIVISOR: usize = 16;

#[global_allocator]
static ALLOCATOR: TalcSyncCell<GrowInSteps, WasmBinning> =
    TalcSyncCell::new_wasm(GrowInSteps { heap_end: None });

/// Before talc asks for more memory, it searches all its small gaps. Its own source grows by one page at a time, so
/// those searches take quadratic time in a large cluster.
#[derive(Debug)]
struct GrowInSteps {
    heap_end: Option<NonNull<u8>>,
}

// SAFETY: `acquire` allocates nothing, so it never enters the allocator again.
unsafe impl Source for GrowInSteps {
    fn acquire<B: Binning>(talc: &mut Talc<Self, B>, layout: Layout) -> Result<(), ()> {
        // One more page holds talc's own records.
        let needed = (layout.size() + layout.align()).div_ceil(PAGE_BYTES) + 1;
        let pages = needed.max(memory_size::<0>() / GROWTH_DIVISOR);
        let first_page = memory_grow::<0>(pages);
        let start = first_page.checked_mul(PAGE_BYTES).ok_or(())?;
        let end = start.saturating_add(pages * PAGE_BYTES);
        talc.source.heap_end = match talc.source.heap_end {
            // SAFETY: the new pages are unused, and follow the end that talc gave last.
            Some(old_end) if old_end.addr().get() == start => unsafe {
                Some(talc.extend(old_end, end as *mut u8))
            },
            // SAFETY: the new pages are unused, and nothing else will get them.
            _ => unsafe { talc.claim(start as *mut u8, end - start) },
        };
        talc.source.heap_end.map(drop).ok_or(())
    }
}
