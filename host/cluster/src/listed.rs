//! What the lists of one kind have shown so far, and how much of the kind that is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use podsane_objects::list::ListRequest;
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::Coverage;

use crate::failure::Failure;

#[derive(Default)]
pub struct ListedKind {
    pub objects: BTreeMap<ObjectKey, Arc<Object>>,
    /// The lists that the server answered.
    pub answered: BTreeSet<ListRequest>,
    pub failed: BTreeMap<ListRequest, Failure>,
}

impl ListedKind {
    /// Whether the request would add nothing, because it was already sent or a wider one was answered.
    pub fn is_settled(&self, request: &ListRequest) -> bool {
        let has_all_of = |namespace| {
            self.answered
                .contains(&ListRequest::all(&request.kind, namespace))
        };
        self.failed.contains_key(request)
            || self.answered.contains(request)
            || has_all_of(None)
            || has_all_of(request.namespace.as_deref())
    }

    pub fn add(&mut self, request: ListRequest, objects: Vec<Arc<Object>>) {
        if !request.has_selector() {
            // An object that an earlier list showed and this one lacks has been deleted.
            let namespace = request.namespace.as_deref();
            self.objects
                .retain(|key, _| namespace.is_some_and(|listed| *key.namespace != *listed));
        }
        self.objects.extend(
            objects
                .into_iter()
                .map(|object| (object.key.clone(), object)),
        );
        self.answered.insert(request);
    }

    /// Drops the objects that only a selector found, and returns the requests that found them.
    pub fn take_selections(&mut self) -> Vec<ListRequest> {
        let selections = self
            .answered
            .extract_if(.., ListRequest::has_selector)
            .collect();
        if let Coverage::Namespaces(listed) = self.listed_in_full() {
            self.objects
                .retain(|key, _| listed.iter().any(|name| **name == *key.namespace));
        }
        selections
    }

    pub fn coverage(&self) -> Coverage {
        match self.failed.values().next() {
            Some(failure) if self.answered.is_empty() => Coverage::Unavailable(failure.to_string()),
            _ => self.listed_in_full(),
        }
    }

    fn listed_in_full(&self) -> Coverage {
        let whole_lists = self
            .answered
            .iter()
            .filter(|request| !request.has_selector());
        let namespaces: Option<Vec<_>> = whole_lists
            .map(|request| request.namespace.clone())
            .collect();
        namespaces.map_or(Coverage::Complete, Coverage::Namespaces)
    }
}
