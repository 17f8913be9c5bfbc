//! Spreads work over the cores, and keeps its order.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::{iter, panic, thread};

/// Bounds the memory. One thread makes the items and takes the results, and cannot keep more cores than this busy.
const MOST_AHEAD: usize = 16;
/// Waking another thread costs as much as making a few items.
const ITEMS_AT_ONCE: usize = 64;

/// `items` and `take` stay on this thread, which rayon's own iterators do not allow.
pub fn map_in_order<T: Send, U: Send>(
    items: impl Iterator<Item = T>,
    map: &(impl Fn(T) -> U + Sync),
    mut take: impl FnMut(U) -> ControlFlow<()>,
) {
    rayon::in_place_scope_fifo(|scope| {
        let mut started = items.fuse().map(|item| {
            let (sender, result) = mpsc::channel();
            scope.spawn_fifo(move |_| drop(sender.send(map(item))));
            result
        });
        let mut pending: VecDeque<_> = started.by_ref().take(MOST_AHEAD).collect();
        // A job that panics sends nothing, and the scope passes its panic on.
        while let Some(Ok(result)) = pending.pop_front().map(|result| result.recv())
            && take(result).is_continue()
        {
            pending.extend(started.next());
        }
    });
}

/// Makes the items on a thread of their own, which ends with them or when the iterator is dropped.
pub fn made_ahead<T: Send + 'static>(
    items: impl Iterator<Item = T> + Send + 'static,
) -> Box<dyn Iterator<Item = T> + Send> {
    let ((sender, batches), mut items) = (mpsc::sync_channel(MOST_AHEAD), items.fuse());
    let maker = thread::spawn(move || {
        let batches = iter::repeat_with(|| items.by_ref().take(ITEMS_AT_ONCE).collect::<Vec<_>>());
        batches.take_while(|batch| !batch.is_empty()).all(|batch| sender.send(batch).is_ok())
    });
    // A panic there must not look like the end of the items.
    let end = iter::once_with(|| maker.join().err().map(|panic| panic::resume_unwind(panic))).flatten();
    Box::new(batches.into_iter().flatten().chain(end))
}
