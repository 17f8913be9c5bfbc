//! Sorting and searching. The standard sort is compiled anew for each type and comparison, which would be an eighth
//! of the module, so everything is sorted through one copy of it.

use std::cmp::Ordering;

/// Equal items keep their order.
pub(crate) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    if items.is_sorted_by(|a, b| compare(a, b).is_le()) {
        return;
    }
    let mut sources = sorted_positions(items.len(), &|a, b| compare(&items[a], &items[b]));
    for start in 0..items.len() {
        let mut place = start;
        while let source = std::mem::replace(&mut sources[place], place)
            && source != start
            && source != place
        {
            items.swap(place, source);
            place = source;
        }
    }
}

pub(crate) fn sort<T: Ord>(items: &mut [T]) {
    sort_by(items, T::cmp);
}

#[inline(never)]
fn sorted_positions(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut positions: Vec<_> = (0..count).collect();
    positions.sort_by(|&a, &b| compare(a, b));
    positions
}

/// The part of `sorted` for which `compare` says equal.
pub(crate) fn equal_range<T>(sorted: &[T], compare: impl Fn(&T) -> Ordering) -> &[T] {
    &sorted[sorted.partition_point(|item| compare(item).is_lt())
        ..sorted.partition_point(|item| compare(item).is_le())]
}

#[cfg(test)]
mod tests {
    #[test]
    fn sorts_every_short_list_as_the_standard_sort_does() {
        for code in 0..5_u32.pow(5) {
            let mut items: Vec<_> = (0..5)
                .map(|place| (code / 5_u32.pow(place) % 5, place))
                .collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            super::sort_by(&mut items, |a, b| a.0.cmp(&b.0));
            assert_eq!(items, expected);
        }
    }
}
