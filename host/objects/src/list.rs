//! One list to ask of a cluster.

use crate::kind::GroupKind;

/// The objects of one kind, in one namespace or in all, that match the selectors.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListRequest {
    pub kind: GroupKind,
    pub namespace: Option<String>,
    pub field_selector: Option<String>,
    pub label_selector: Option<String>,
}

impl ListRequest {
    /// Every object of the kind in the namespace, or in the cluster.
    pub fn all(kind: &GroupKind, namespace: Option<&str>) -> Self {
        Self {
            kind: kind.clone(),
            namespace: namespace.map(String::from),
            ..Self::default()
        }
    }

    /// With a selector, an object that is not in the list may still exist.
    pub fn has_selector(&self) -> bool {
        self.field_selector.is_some() || self.label_selector.is_some()
    }
}
