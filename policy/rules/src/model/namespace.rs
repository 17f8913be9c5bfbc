//! Namespaces, whose labels NetworkPolicies select and sidecar injectors read.

use super::decoder::{Decode, Decoder};
use super::labels::Labels;
use super::meta::{Meta, MetaJson, Object};
use super::pod_spec::{SidecarPairs, requests_sidecar};
use crate::Kind;
use crate::value::json::{Pairs, json_objects};

/// The label in which the API server repeats each Namespace's name.
pub(crate) const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

json_objects! {
    pub(crate) struct NamespaceJson {
        "metadata" => metadata: MetaJson<'a, Pairs<'a>, SidecarPairs<'a>>,
    }
}

pub(crate) struct Namespace {
    pub meta: Meta,
    pub labels: Labels,
    /// All of its pods get a sidecar.
    pub injects_sidecar: bool,
}

impl Object for Namespace {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for NamespaceJson<'a> {
    type Model = Namespace;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Namespace> {
        let metadata = &self.metadata;
        Some(Namespace {
            meta: metadata.meta(kind, decoder),
            labels: decoder.labels(&metadata.labels),
            injects_sidecar: requests_sidecar(&metadata.labels, &metadata.annotations.own),
        })
    }
}
