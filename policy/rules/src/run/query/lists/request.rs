//! The lists that the policy asks a host to read from a cluster.

use serde_json::{Value, json};

use crate::Kind;

/// The objects of one kind, in one namespace or in all, that match the selector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct List {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub field_selector: Option<String>,
    pub label_selector: Option<String>,
}

impl List {
    pub(super) fn all(kind: Kind) -> Self {
        Self {
            kind,
            namespace: None,
            field_selector: None,
            label_selector: None,
        }
    }

    pub(super) fn within(kind: Kind, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..Self::all(kind)
        }
    }

    pub(super) fn named(kind: Kind, name: &str) -> Self {
        Self::all(kind).with_fields(format!("metadata.name={name}"))
    }

    pub(super) fn with_fields(self, selector: String) -> Self {
        Self {
            field_selector: Some(selector),
            ..self
        }
    }

    pub(super) fn with_labels(self, selector: String) -> Self {
        Self {
            label_selector: Some(selector),
            ..self
        }
    }
}

/// The lists that an answer needs, in stages. A host reads the first stage that has a new list, and then asks again.
/// So a later stage is read only for what the earlier ones could not find.
#[derive(Clone, Debug, Default)]
pub struct Lists(pub Vec<Vec<List>>);

impl Lists {
    /// The extension "lists" of the contract.
    pub fn to_json(&self) -> Vec<u8> {
        let list = |list: &List| {
            json!({
                "group": list.kind.group(),
                "kind": list.kind.name(),
                "namespace": list.namespace,
                "fieldSelector": list.field_selector,
                "labelSelector": list.label_selector,
            })
        };
        let stages = self
            .0
            .iter()
            .map(|stage| stage.iter().map(list).collect::<Value>());
        stages.collect::<Value>().to_string().into_bytes()
    }
}
