//! Searching in sorted lists.

use std::cmp::Ordering;

/// The part of `sorted` for which `compare` says equal.
pub(crate) fn equal_range<T>(sorted: &[T], compare: impl Fn(&T) -> Ordering) -> &[T] {
    let start = sorted.partition_point(|item| compare(item).is_lt());
    let end = sorted.partition_point(|item| compare(item).is_le());
    &sorted[start..end]
}
