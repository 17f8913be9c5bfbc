//! Shows a repository to a policy that knows no units, and so expects each name once.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::Snapshot;

/// Splits the snapshot into as few as keep repeated names apart, without splitting a unit. What shares no name with
/// another unit is in each of them.
pub fn without_repeats(snapshot: &Arc<Snapshot>) -> Vec<Arc<Snapshot>> {
    let mut units = BTreeMap::<u32, Vec<&Arc<Object>>>::new();
    let mut uses = HashMap::<&ObjectKey, usize>::new();
    for object in &snapshot.objects {
        let Some(unit) = object.unit else { continue };
        units.entry(unit).or_default().push(object);
        *uses.entry(&object.key).or_default() += 1;
    }
    units.retain(|_, objects| objects.iter().any(|object| uses[&object.key] > 1));

    let mut views: Vec<Vec<Arc<Object>>> = Vec::new();
    let mut first_free_view = HashMap::<&ObjectKey, usize>::new();
    for objects in units.values() {
        let view = objects
            .iter()
            .filter_map(|object| first_free_view.get(&object.key))
            .max()
            .map_or(0, |view| *view);
        first_free_view.extend(objects.iter().map(|object| (&object.key, view + 1)));
        views.resize_with(views.len().max(view + 1), Vec::new);
        views[view].extend(objects.iter().copied().cloned());
    }
    if views.len() < 2 {
        return vec![snapshot.clone()];
    }
    let is_shared =
        |object: &&Arc<Object>| object.unit.is_none_or(|unit| !units.contains_key(&unit));
    let shared: Vec<_> = snapshot.objects.iter().filter(is_shared).cloned().collect();
    let view = |own: Vec<_>| Snapshot {
        objects: [shared.clone(), own].concat(),
        scope: snapshot.scope.clone(),
        history: snapshot.history.clone(),
        ..Snapshot::default()
    };
    views.into_iter().map(view).map(Arc::new).collect()
}
