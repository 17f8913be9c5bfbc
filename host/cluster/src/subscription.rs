//! Passes each change of one kind's cache on to one reader, who cannot hold up the watch.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use podsane_objects::object::Object;
use podsane_objects::store::{CacheChange, Coverage, KindCache};

/// Each keeps one version of an object in memory.
const MOST_UPDATES: usize = 16_384;

pub enum Update {
    Changed(CacheChange),
    /// The watch has caught up. It says so every few seconds.
    Up,
    /// Until the next `Up`, changes come late. Holds the reason.
    Down(String),
}

/// No change is left out of `updates`. Where one would be, they end: when the kind is listed again, when the cache is
/// replaced, and when the reader is too far behind.
pub struct Subscription {
    /// Every object of the kind, before the first update.
    pub objects: Vec<Arc<Object>>,
    pub start: Timestamp,
    /// Each with the time at which it was seen.
    pub updates: Receiver<(Timestamp, Update)>,
}

#[derive(Default)]
pub struct Subscriber(Mutex<Option<Sender<(Timestamp, Update)>>>);

impl Subscriber {
    /// Ends any earlier subscription. The error says why the cache does not have all objects.
    pub fn subscribe(&self, cache: &KindCache) -> Result<Subscription, String> {
        let mut subscriber = self.0.lock();
        let contents = cache.contents()?;
        if let Coverage::Unavailable(reason) = contents.coverage {
            return Err(reason);
        }
        let (sender, updates) = crossbeam_channel::bounded(MOST_UPDATES);
        *subscriber = Some(sender);
        Ok(Subscription {
            objects: contents.objects,
            start: Timestamp::now(),
            updates,
        })
    }

    /// A new subscription has each change either in its objects or in its updates.
    pub fn apply(&self, cache: &KindCache, changes: Vec<CacheChange>) {
        let mut subscriber = self.0.lock();
        let copy = |change: &CacheChange| match change {
            CacheChange::Put(object) => CacheChange::Put(object.clone()),
            CacheChange::Remove(key) => CacheChange::Remove(key.clone()),
        };
        send(
            &mut subscriber,
            changes.iter().map(copy).map(Update::Changed),
        );
        cache.apply(changes);
    }

    pub fn tell(&self, update: Update) {
        send(&mut self.0.lock(), [update]);
    }

    pub fn end(&self) {
        *self.0.lock() = None;
    }
}

fn send(
    subscriber: &mut Option<Sender<(Timestamp, Update)>>,
    updates: impl IntoIterator<Item = Update>,
) {
    subscriber.take_if(|sender| {
        let seen = Timestamp::now();
        updates
            .into_iter()
            .any(|update| sender.try_send((seen, update)).is_err())
    });
}

#[cfg(test)]
mod tests {
    use podsane_objects::kind::GroupKind;
    use podsane_objects::object::ObjectKey;
    use podsane_objects::store::SyncState;

    use super::*;

    #[test]
    fn a_reader_who_falls_behind_gets_no_update_after_one_that_was_left_out() {
        let cache = KindCache::new(Arc::new(GroupKind::new("", "Pod")), &[]);
        let subscriber = Subscriber::default();
        assert!(
            subscriber.subscribe(&cache).is_err(),
            "nothing is listed yet"
        );
        cache.set_sync_state(SyncState::Synced(Coverage::Complete));
        let updates = subscriber.subscribe(&cache).unwrap().updates;

        let key = ObjectKey {
            kind: cache.kind.clone(),
            namespace: "shop".into(),
            name: "web".into(),
        };
        subscriber.apply(
            &cache,
            (0..=MOST_UPDATES)
                .map(|_| CacheChange::Remove(key.clone()))
                .collect(),
        );
        updates.recv().unwrap();
        subscriber.tell(Update::Up);
        assert_eq!(updates.iter().count(), MOST_UPDATES - 1);
    }
}
