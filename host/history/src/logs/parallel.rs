//! Spreads work over the cores, and keeps its order.

use std::collections::VecDeque;
use std::sync::mpsc;

/// This bounds the memory. One thread makes the items and takes the results, and it cannot keep
/// more cores than this busy.
const MOST_AHEAD: usize = 16;

/// `items` and `take` stay on this thread, which rayon's own iterators do not allow.
pub fn map_in_order<T: Send, U: Send>(
    items: impl Iterator<Item = T>,
    map: &(impl Fn(T) -> U + Sync),
    mut take: impl FnMut(U),
) {
    rayon::in_place_scope_fifo(|scope| {
        let mut started = items.fuse().map(|item| {
            let (sender, result) = mpsc::channel();
            scope.spawn_fifo(move |_| drop(sender.send(map(item))));
            result
        });
        // Items that start any earlier would leave the cache before their turn.
        let ahead = MOST_AHEAD.min(2 * rayon::current_num_threads() + 1);
        let mut pending: VecDeque<_> = started.by_ref().take(ahead).collect();
        // A job that panics sends nothing, and the scope passes its panic on.
        while let Some(Ok(result)) = pending.pop_front().map(|result| result.recv()) {
            take(result);
            pending.extend(started.next());
        }
    });
}
