//! Finds the end of a map or list by its brackets and quotes alone, 64 bytes at a time.
//!
//! It is several times quicker than `token::value`, and is for text that a program wrote and nobody will read. What goes
//! wrong with such text is that it is cut short, and then its brackets do not close.

use wide::u8x16;

use super::token::{self, Scan, equal};

const BLOCK: usize = u64::BITS as usize;

/// As [`token::value`], but the grammar within a map or list is checked only if its brackets do not close.
pub fn value(json: &[u8], at: usize, depth: usize, closers: &mut Vec<u8>) -> Scan {
    let length = json
        .get(at..)
        .filter(|rest| matches!(rest, [b'{' | b'[', ..]))
        .and_then(|rest| length(rest, depth));
    length.map_or_else(
        || token::value(json, at, depth, closers),
        |length| Ok(at + length),
    )
}

/// The text starts with a bracket. None if that does not close, or holds more than `deepest` levels.
fn length(json: &[u8], deepest: usize) -> Option<usize> {
    // In each of these numbers, a bit stands for one byte of the block.
    let (mut depth, mut starts_in_string, mut starts_escaped) = (0_usize, 0_u64, 0_u64);
    for (number, block) in json.chunks(BLOCK).enumerate() {
        let [quotes, backslashes, openers, closers] = match block.try_into() {
            Ok(whole) => classify(whole),
            Err(_) => classify(&padded(block)),
        };
        let in_string =
            odd_so_far(quotes & !escaped(backslashes, &mut starts_escaped)) ^ starts_in_string;
        starts_in_string = (in_string.cast_signed() >> (BLOCK - 1)).cast_unsigned();

        let mut brackets = (openers | closers) & !in_string;
        while brackets != 0 {
            let offset = brackets.trailing_zeros() as usize;
            depth = depth + 2 * (openers >> offset & 1) as usize - 1;
            if depth == 0 {
                return Some(number * BLOCK + offset + 1);
            }
            if depth > deepest {
                return None;
            }
            brackets &= brackets - 1;
        }
    }
    None
}

fn padded(end: &[u8]) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    block[..end.len()].copy_from_slice(end);
    block
}

/// The quotes, the backslashes, the opening brackets and the closing ones.
#[inline(always)]
fn classify(block: &[u8; BLOCK]) -> [u64; 4] {
    let (mut found, parts) = ([0; 4], block.as_chunks::<16>().0);
    for (number, part) in parts.iter().enumerate() {
        let lanes = u8x16::from_array(*part);
        // In ASCII, this bit turns a square bracket into a brace.
        let folded = lanes | u8x16::splat(0x20);
        let bits = |lanes, byte| u64::from(equal(lanes, byte).to_bitmask()) << (number * 16);
        found[0] |= bits(lanes, b'"');
        found[1] |= bits(lanes, b'\\');
        found[2] |= bits(folded, b'{');
        found[3] |= bits(folded, b'}');
    }
    found
}

/// The bytes that a backslash escapes. `first` says so of the block's first byte, and is set for the next block.
#[inline(always)]
fn escaped(backslashes: u64, first: &mut u64) -> u64 {
    let mut escaped = std::mem::take(first);
    let mut left = backslashes & !escaped;
    while left != 0 {
        let lowest = left & left.wrapping_neg();
        (escaped, *first) = (escaped | lowest << 1, lowest >> (BLOCK - 1));
        left &= !(lowest | lowest << 1);
    }
    escaped
}

/// Each bit tells whether an odd number of those up to it are set.
#[inline(always)]
fn odd_so_far(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}
