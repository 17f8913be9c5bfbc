//! Replaces the standard library's `memcmp`, which in WASM goes byte by byte.
//!
//! Without this, a whole check of the benchmark's 150,000 varied pods takes about 5% longer.

/// # Safety
/// Both pointers must be valid for `length` bytes, as C's `memcmp` requires.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // Replicas share their texts, so many comparisons are of a text with itself.
    if left == right {
        return 0;
    }
    // SAFETY: the caller guarantees `length` bytes at each, and no read below passes them.
    let words = |at: usize| unsafe {
        (
            left.add(at).cast::<u64>().read_unaligned(),
            right.add(at).cast::<u64>().read_unaligned(),
        )
    };
    // SAFETY: as above.
    let bytes = |at: usize| unsafe { (left.add(at).read(), right.add(at).read()) };
    let Some(last) = length.checked_sub(8) else {
        return (0..length)
            .map(bytes)
            .find(|(a, b)| a != b)
            .map_or(0, |(a, b)| i32::from(a) - i32::from(b));
    };
    let mut at = 0;
    // The engine checks for a deadline on each turn of a loop.
    while at + 32 <= last
        && [0, 8, 16, 24]
            .map(|ahead| words(at + ahead))
            .iter()
            .fold(0, |bits, (a, b)| bits | a ^ b)
            == 0
    {
        at += 32;
    }
    loop {
        // The last word overlaps the one before it.
        let (a, b) = words(at.min(last));
        if a != b {
            return if a.to_be() < b.to_be() { -1 } else { 1 };
        }
        if at >= last {
            return 0;
        }
        at += 8;
    }
}
