//! Objects of one kind, under the keys that one policy gave them.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::object::{Object, ObjectKey};
use crate::store::Matches;

/// An object that sorts by its key, so that a set of them needs no second copy of each name.
#[derive(Clone)]
pub struct Named(pub Arc<Object>);

impl Borrow<ObjectKey> for Named {
    fn borrow(&self) -> &ObjectKey {
        &self.0.key
    }
}

impl Ord for Named {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key.cmp(&other.0.key)
    }
}

impl PartialOrd for Named {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for Named {}

/// Trees, since a hash table that grows would hold up reviews for a time that grows with the cluster.
#[derive(Default)]
pub struct Index {
    by_key: BTreeMap<Arc<str>, BTreeSet<Named>>,
    keys: BTreeMap<Named, Box<[Arc<str>]>>,
}

impl Index {
    pub fn put(&mut self, object: &Arc<Object>, keys: Vec<String>) {
        self.remove(&object.key);
        let keys: Box<[Arc<str>]> = keys.into_iter().map(Arc::from).collect();
        for key in &keys {
            self.by_key
                .entry(key.clone())
                .or_default()
                .insert(Named(object.clone()));
        }
        if !keys.is_empty() {
            self.keys.insert(Named(object.clone()), keys);
        }
    }

    pub fn remove(&mut self, object: &ObjectKey) {
        for key in self.keys.remove(object).unwrap_or_default() {
            let Some(filed) = self.by_key.get_mut(&key) else {
                continue;
            };
            filed.remove(object);
            if filed.is_empty() {
                self.by_key.remove(&key);
            }
        }
    }

    pub fn find(&self, key: &str, limit: usize) -> Matches {
        let filed = self.by_key.get(key);
        Matches {
            objects: filed
                .into_iter()
                .flatten()
                .take(limit)
                .map(|named| named.0.clone())
                .collect(),
            total: filed.map_or(0, BTreeSet::len),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::pod;
    use super::*;

    #[test]
    fn an_object_moves_with_its_keys_and_leaves_nothing_behind() {
        let mut index = Index::default();
        for name in ["c", "a", "b"] {
            index.put(&pod("shop", name), vec!["old".into(), "old".into()]);
        }
        index.put(&pod("shop", "a"), vec!["new".into()]);
        let old = index.find("old", 1);
        assert_eq!(
            (old.total, old.objects.len(), &*old.objects[0].key.name),
            (2, 1, "b")
        );
        assert_eq!(index.find("new", 10).total, 1);

        ["a", "b", "c"]
            .iter()
            .for_each(|name| index.remove(&pod("shop", name).key));
        assert!(index.by_key.is_empty() && index.keys.is_empty());
    }
}
