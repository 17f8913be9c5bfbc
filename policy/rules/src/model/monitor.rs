//! The Prometheus operator's ServiceMonitors, which find Services by label and their ports by name.

use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::labels::Labels;
use super::meta::{Meta, Object, PlainMetaJson};
use crate::Kind;
use crate::value::json::{List, LooseText, Pairs, Text, json_objects};

json_objects! {
    pub(crate) struct MonitorJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: MonitorSpecJson<'a>,
    }

    pub(crate) struct MonitorSpecJson {
        "selector" => selector: MonitorSelectorJson<'a>,
        "namespaceSelector" => namespaces: NamespaceSelectorJson<'a>,
        "endpoints" => endpoints: List<MonitorEndpointJson<'a>>,
    }

    pub(crate) struct MonitorSelectorJson {
        "matchLabels" => labels: Pairs<'a>,
    }

    pub(crate) struct NamespaceSelectorJson {
        "any" => any: Option<bool>,
        "matchNames" => names: List<Text<'a>>,
    }

    pub(crate) struct MonitorEndpointJson {
        "port" => port: LooseText<'a>,
    }
}

pub(crate) struct Monitor {
    pub meta: Meta,
    /// `matchLabels`. With `matchExpressions` it selects fewer Services than these match, and never
    /// more.
    pub selector: Labels,
    /// It looks in every namespace.
    pub any_namespace: bool,
    /// The namespaces in which it looks. It is empty if that is only its own.
    pub namespaces: Vec<Rc<str>>,
    /// The port name of each item of `endpoints`. Empty where it has none.
    pub ports: Vec<Rc<str>>,
}

impl Object for Monitor {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for MonitorJson<'a> {
    type Model = Monitor;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Monitor> {
        Some(Monitor {
            meta: self.metadata.meta(kind, decoder),
            selector: decoder.labels(&self.spec.selector.labels),
            any_namespace: self.spec.namespaces.any == Some(true),
            namespaces: self
                .spec
                .namespaces
                .names
                .iter()
                .map(|name| decoder.share(name))
                .collect(),
            ports: self
                .spec
                .endpoints
                .iter()
                .map(|endpoint| decoder.share(&endpoint.port))
                .collect(),
        })
    }
}
