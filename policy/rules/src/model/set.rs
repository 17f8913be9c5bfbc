//! Sets: Endpoints and EndpointSlices in one shape.

use std::rc::Rc;

use super::meta::{MetaJson, ReferenceJson};
use super::{Fingerprint, Meta};
use crate::address::{Address, Family};
use crate::decode::{Decoder, List, Text, json_objects};
use crate::{Kind, ObjectRef, time};

json_objects! {
    pub(crate) struct SetJson {
        "metadata" => metadata: MetaJson<'a>,
        "subsets" => subsets: List<SubsetJson<'a>>,
        "addressType" => address_type: Text<'a>,
        "endpoints" => endpoints: List<EndpointJson<'a>>,
        "ports" => ports: List<PortJson<'a>>,
    }

    pub(crate) struct SubsetJson {
        "addresses" => ready: List<SubsetAddressJson<'a>>,
        "notReadyAddresses" => unready: List<SubsetAddressJson<'a>>,
        "ports" => ports: List<PortJson<'a>>,
    }

    pub(crate) struct SubsetAddressJson {
        "ip" => ip: Text<'a>,
        "targetRef" => target: ReferenceJson<'a>,
    }

    pub(crate) struct EndpointJson {
        "addresses" => addresses: List<Text<'a>>,
        "conditions" => conditions: ConditionsJson<'a>,
        "targetRef" => target: ReferenceJson<'a>,
    }

    pub(crate) struct ConditionsJson {
        "ready" => ready: Option<bool>,
        "serving" => serving: Option<bool>,
    }

    pub(crate) struct PortJson {
        "name" => name: Text<'a>,
    }
}

/// Who writes a set, as far as the set itself tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Writer {
    /// Endpoints, which the controller writes if their Service has a selector, or a slice that it manages.
    Controller,
    /// A slice that copies Endpoints.
    Mirror,
    ThirdParty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AddressType {
    /// Endpoints, and the earliest slices, whose type was "IP".
    Any,
    Only(Family),
    Fqdn,
}

/// Where an entry is in its set.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Subset { subset: u32, index: u32 },
    Slice { endpoint: u32, index: u32 },
}

/// An entry's `targetRef`.
pub(crate) struct Target {
    /// Pod, Node, or `Custom` for anything else.
    pub kind: Kind,
    pub namespace: Rc<str>,
    pub name: Box<str>,
    pub uid: Option<Fingerprint>,
    /// The low bits of the pod's `resourceVersion`, which older controllers copy.
    pub revision: u32,
}

impl Target {
    fn new(json: &ReferenceJson<'_>, set: &Meta, decoder: &mut Decoder) -> Option<Self> {
        Some(Self {
            name: json.name.present()?.into(),
            kind: match &*json.kind {
                "Pod" => Kind::Pod,
                "Node" => Kind::Node,
                _ => Kind::Custom,
            },
            namespace: match json.namespace.present() {
                Some(namespace) if *namespace != *set.namespace => decoder.share(namespace),
                _ => set.namespace.clone(),
            },
            uid: Fingerprint::of(&json.uid),
            revision: json.resource_version.parse::<u64>().unwrap_or(0) as u32,
        })
    }

    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.kind, self.namespace.clone(), (*self.name).into())
    }
}

pub(crate) struct Entry {
    pub address: Address,
    pub ready: bool,
    /// Whether its pod is ready, which `ready` does not tell under `publishNotReadyAddresses`. For reviews only.
    pub serving: bool,
    pub target: Option<Target>,
    pub place: Place,
}

impl Entry {
    pub(crate) fn target_pod(&self) -> Option<&Target> {
        self.target.as_ref().filter(|target| target.kind == Kind::Pod)
    }

    /// The list item that holds the address and the `targetRef`.
    pub(crate) fn pointer(&self) -> String {
        match self.place {
            Place::Subset { subset, index } if self.ready => format!("/subsets/{subset}/addresses/{index}"),
            Place::Subset { subset, index } => format!("/subsets/{subset}/notReadyAddresses/{index}"),
            Place::Slice { endpoint, .. } => format!("/endpoints/{endpoint}"),
        }
    }

    pub(crate) fn address_pointer(&self) -> String {
        match self.place {
            Place::Subset { .. } => self.pointer() + "/ip",
            Place::Slice { index, .. } => format!("{}/addresses/{index}", self.pointer()),
        }
    }
}

pub(crate) struct Set {
    pub meta: Meta,
    /// The name of its Service. A slice may have none.
    pub service: Option<Rc<str>>,
    pub writer: Writer,
    pub address_type: AddressType,
    pub entries: Vec<Entry>,
    /// An unnamed port has the empty name.
    pub port_names: Vec<Rc<str>>,
    /// The controller cut these Endpoints off at 1,000 addresses.
    pub truncated: bool,
}

impl Set {
    pub(crate) fn new(kind: Kind, json: &SetJson<'_>, decoder: &mut Decoder) -> Self {
        let MetaJson { labels, annotations, .. } = &json.metadata;
        let mut meta = Meta::new(kind, &json.metadata, decoder);
        let triggered = annotations.get("endpoints.kubernetes.io/last-change-trigger-time").and_then(time::parse);
        meta.changed = meta.changed.max(triggered);
        let ports = json.subsets.iter().flat_map(|subset| subset.ports.iter()).chain(&*json.ports);
        let port_names = ports.map(|port| decoder.share(&port.name)).collect();
        if kind == Kind::Endpoints {
            return Self {
                service: Some(meta.name.clone()),
                writer: Writer::Controller,
                address_type: AddressType::Any,
                entries: subset_entries(json, &meta, decoder),
                port_names,
                truncated: annotations.get("endpoints.kubernetes.io/over-capacity") == Some("truncated"),
                meta,
            };
        }
        Self {
            service: labels.get("kubernetes.io/service-name").map(Rc::from),
            writer: match labels.get("endpointslice.kubernetes.io/managed-by") {
                Some("endpointslice-controller.k8s.io") => Writer::Controller,
                Some("endpointslicemirroring-controller.k8s.io") => Writer::Mirror,
                _ => Writer::ThirdParty,
            },
            address_type: match &*json.address_type {
                "FQDN" => AddressType::Fqdn,
                name => Family::named(name).map_or(AddressType::Any, AddressType::Only),
            },
            entries: slice_entries(json, &meta, decoder),
            port_names,
            truncated: false,
            meta,
        }
    }

    pub(crate) fn is_slice(&self) -> bool {
        self.meta.kind == Kind::EndpointSlice
    }

    /// The entries whose addresses are meant to be IP addresses.
    pub(crate) fn ip_entries(&self) -> &[Entry] {
        if self.address_type == AddressType::Fqdn { &[] } else { &self.entries }
    }

    /// "Service shop/web", so that a Service's Endpoints and slices get the same messages.
    pub(crate) fn publisher(&self) -> String {
        match &self.service {
            Some(service) => format!("Service {}/{service}", self.meta.namespace),
            None => self.meta.to_string(),
        }
    }
}

fn subset_entries(json: &SetJson<'_>, meta: &Meta, decoder: &mut Decoder) -> Vec<Entry> {
    let count = json.subsets.iter().map(|subset| subset.ready.len() + subset.unready.len()).sum();
    let mut entries = Vec::with_capacity(count);
    for (subset, lists) in (0..).zip(json.subsets.iter()) {
        for (ready, list) in [(true, &lists.ready), (false, &lists.unready)] {
            entries.extend((0..).zip(list.iter()).map(|(index, item)| Entry {
                address: Address::parse(&item.ip),
                ready,
                serving: ready,
                target: Target::new(&item.target, meta, decoder),
                place: Place::Subset { subset, index },
            }));
        }
    }
    entries
}

fn slice_entries(json: &SetJson<'_>, meta: &Meta, decoder: &mut Decoder) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(json.endpoints.len());
    for (endpoint, item) in (0..).zip(json.endpoints.iter()) {
        entries.extend((0..).zip(item.addresses.iter()).map(|(index, address)| Entry {
            address: Address::parse(address),
            ready: item.conditions.ready != Some(false),
            serving: item.conditions.ready != Some(false) && item.conditions.serving != Some(false),
            target: Target::new(&item.target, meta, decoder),
            place: Place::Slice { endpoint, index },
        }));
    }
    entries
}
