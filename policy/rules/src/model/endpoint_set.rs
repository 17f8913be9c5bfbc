//! Endpoints and EndpointSlices in one shape. The code calls an object of either kind a set.

use std::cell::OnceCell;
use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::meta::{Fingerprint, Meta, Object, ReferenceJson, WrittenMetaJson};
use super::pod::Pod;
use super::template::Port;
use crate::value::address::{Address, Family};
use crate::value::json::{List, LooseText, Text, json_objects};
use crate::value::timestamp::{self, Timestamp};
use crate::{Finding, Kind, ObjectRef};

json_objects! {
    pub(crate) struct EndpointsJson {
        "metadata" => metadata: SetMetaJson<'a>,
        "subsets" => subsets: List<SubsetJson<'a>>,
    }

    pub(crate) struct SliceJson {
        "metadata" => metadata: SetMetaJson<'a>,
        "addressType" => address_type: Text<'a>,
        "endpoints" => endpoints: List<EndpointJson<'a>>,
        "ports" => ports: List<EndpointPortJson<'a>>,
    }

    pub(crate) struct SetLabelsJson {
        "kubernetes.io/service-name" => service: LooseText<'a>,
        "endpointslice.kubernetes.io/managed-by" => slice_writer: LooseText<'a>,
        "endpoints.kubernetes.io/managed-by" => endpoints_writer: LooseText<'a>,
        "endpointslice.kubernetes.io/skip-mirror" => skip_mirror: LooseText<'a>,
        "mirror.linkerd.io/mirrored-service" => linkerd_mirror: LooseText<'a>,
        "vcluster.loft.sh/controlled-by" => vcluster: LooseText<'a>,
    }

    pub(crate) struct SetAnnotationsJson {
        "endpoints.kubernetes.io/last-change-trigger-time" => triggered: LooseText<'a>,
        "endpoints.kubernetes.io/over-capacity" => over_capacity: LooseText<'a>,
        "control-plane.alpha.kubernetes.io/leader" => leader: LooseText<'a>,
    }

    pub(crate) struct SubsetJson {
        "addresses" => ready: List<SubsetAddressJson<'a>>,
        "notReadyAddresses" => unready: List<SubsetAddressJson<'a>>,
        "ports" => ports: List<EndpointPortJson<'a>>,
    }

    pub(crate) struct SubsetAddressJson {
        "ip" => ip: Text<'a>,
        "targetRef" => target: ReferenceJson<'a>,
    }

    pub(crate) struct EndpointJson {
        "addresses" => addresses: List<Text<'a>>,
        "conditions" => conditions: EndpointConditionsJson<'a>,
        "hints" => hints: Option<HintsJson<'a>>,
        "targetRef" => target: ReferenceJson<'a>,
    }

    pub(crate) struct EndpointConditionsJson {
        "ready" => ready: Option<bool>,
        "serving" => serving: Option<bool>,
        "terminating" => terminating: Option<bool>,
    }

    pub(crate) struct HintsJson {
        "forZones" => zones: List<HintJson<'a>>,
        "forNodes" => nodes: List<HintJson<'a>>,
    }

    pub(crate) struct HintJson {
        "name" => name: Text<'a>,
    }

    pub(crate) struct EndpointPortJson {
        "name" => name: Text<'a>,
        "port" => number: LooseText<'a>,
        "protocol" => protocol: Text<'a>,
    }
}

type SetMetaJson<'a> = WrittenMetaJson<'a, SetLabelsJson<'a>, SetAnnotationsJson<'a>>;

/// Who writes an Endpoints or EndpointSlice object, as far as its labels show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SetWriter {
    /// Endpoints, which the controller writes if their Service has a selector, or a slice that it
    /// manages.
    Controller,
    /// A slice that copies Endpoints.
    Mirror,
    /// Another controller, which may list the pods and cluster IPs of other networks and clusters.
    ThirdParty,
    /// A slice that names no writer, or one such as "staff" that is no controller's name.
    Person,
}

impl SetWriter {
    fn of_slice(name: &str) -> Self {
        match name {
            "endpointslice-controller.k8s.io" => Self::Controller,
            "endpointslicemirroring-controller.k8s.io" => Self::Mirror,
            _ if [".", "controller", "operator", "agent", "sync"]
                .iter()
                .any(|sign| name.contains(sign)) =>
            {
                Self::ThirdParty
            }
            _ => Self::Person,
        }
    }

    pub(crate) fn is_built_in(self) -> bool {
        matches!(self, Self::Controller | Self::Mirror)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AddressType {
    /// Endpoints, and the earliest slices, whose type was "IP".
    Any,
    Only(Family),
    Fqdn,
}

/// Where an endpoint is in its set.
#[derive(Clone, Copy)]
pub(crate) enum Position {
    Subset { subset: u32, index: u32 },
    Slice { endpoint: u32, index: u32 },
}

/// An endpoint's `targetRef`, if it names a Pod or a Node.
pub(crate) struct Target {
    pub kind: Kind,
    pub namespace: Rc<str>,
    pub name: Box<str>,
    pub uid: Option<Fingerprint>,
    /// The low bits of the pod's `resourceVersion`, which older controllers copy.
    pub revision: u32,
    /// The pod of that name, once a scan has found it.
    pub pod: OnceCell<Rc<Pod>>,
}

impl Target {
    fn new(json: &ReferenceJson<'_>, set: &Meta, decoder: &mut Decoder) -> Option<Self> {
        Some(Self {
            kind: [Kind::Pod, Kind::Node]
                .into_iter()
                .find(|kind| kind.name() == &*json.kind)?,
            name: json.name.present()?.into(),
            namespace: match json.namespace.present() {
                Some(namespace) if *namespace != *set.namespace => decoder.share(namespace),
                _ => set.namespace.clone(),
            },
            uid: Fingerprint::of(&json.uid),
            revision: json.resource_version.parse::<u64>().unwrap_or(0) as u32,
            pod: OnceCell::new(),
        })
    }

    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.kind, self.namespace.clone(), (*self.name).into())
    }
}

pub(crate) struct Endpoint {
    pub address: Address,
    pub ready: bool,
    /// Whether its pod is ready, which `ready` does not tell under `publishNotReadyAddresses`. For
    /// reviews only.
    pub serving: bool,
    pub terminating: bool,
    /// It has a `targetRef`, of whatever kind.
    pub has_target: bool,
    pub target: Option<Target>,
    pub position: Position,
}

impl Endpoint {
    pub(crate) fn target_pod(&self) -> Option<&Target> {
        self.target
            .as_ref()
            .filter(|target| target.kind == Kind::Pod)
    }

    /// The list item that holds the address and the `targetRef`.
    pub(crate) fn pointer(&self) -> String {
        match self.position {
            Position::Subset { subset, index } if self.ready => {
                format!("/subsets/{subset}/addresses/{index}")
            }
            Position::Subset { subset, index } => {
                format!("/subsets/{subset}/notReadyAddresses/{index}")
            }
            Position::Slice { endpoint, .. } => format!("/endpoints/{endpoint}"),
        }
    }

    pub(crate) fn address_pointer(&self) -> String {
        match self.position {
            Position::Subset { .. } => self.pointer() + "/ip",
            Position::Slice { index, .. } => format!("{}/addresses/{index}", self.pointer()),
        }
    }
}

pub(crate) struct EndpointSet {
    pub meta: Meta,
    /// When it was last written, if it shows that.
    pub written: Option<Timestamp>,
    /// The earliest that its last write can be. The controllers stamp no time when a deletion
    /// causes the write.
    pub written_after: Option<Timestamp>,
    /// The name of its Service. A slice may have none.
    pub service: Option<Rc<str>>,
    pub writer: SetWriter,
    pub address_type: AddressType,
    /// The endpoints to check.
    pub endpoints: Vec<Endpoint>,
    /// A mirror's endpoints that only repeat those of its Endpoints, and are checked there.
    pub repeated: Vec<Endpoint>,
    /// A slice's ports, or those of each subset.
    pub ports: Vec<Vec<Port>>,
    /// The controller cut these Endpoints off at 1,000 addresses.
    pub truncated: bool,
    /// The label by which, from Kubernetes 1.33, the controller marks the Endpoints that it wrote.
    pub has_controller_label: bool,
    /// Endpoints that are labelled `skip-mirror`, or are a leader election's record.
    pub skips_mirroring: bool,
    /// It has vcluster's label. The built-in controllers copy that from a Service with a selector,
    /// so only the Service tells who writes it.
    pub has_vcluster_label: bool,
    /// Topology hints keep some endpoints from some nodes.
    pub has_hints: bool,
}

impl Object for EndpointSet {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for EndpointsJson<'a> {
    type Model = EndpointSet;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<EndpointSet> {
        let mut set = EndpointSet::new(kind, &self.metadata, decoder);
        set.service = Some(set.meta.name.clone());
        if &*self.metadata.rest.labels.linkerd_mirror == "true" || is_knative_bucket(&set.meta.name)
        {
            set.writer = SetWriter::ThirdParty;
        }
        set.endpoints.reserve_exact(
            self.subsets
                .iter()
                .map(|subset| subset.ready.len() + subset.unready.len())
                .sum(),
        );
        set.ports.reserve_exact(self.subsets.len());
        for (subset, lists) in (0..).zip(self.subsets.iter()) {
            set.ports.push(ports(&lists.ports, decoder));
            for (ready, list) in [(true, &lists.ready), (false, &lists.unready)] {
                set.endpoints
                    .extend((0..).zip(list.iter()).map(|(index, item)| Endpoint {
                        address: Address::parse(&item.ip),
                        ready,
                        serving: ready,
                        terminating: false,
                        has_target: !item.target.name.is_empty(),
                        target: Target::new(&item.target, &set.meta, decoder),
                        position: Position::Subset { subset, index },
                    }));
            }
        }
        Some(set)
    }
}

impl<'a> Decode<'a> for SliceJson<'a> {
    type Model = EndpointSet;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<EndpointSet> {
        let labels = &self.metadata.rest.labels;
        let mut set = EndpointSet {
            service: labels.service.present().map(Rc::from),
            writer: SetWriter::of_slice(&labels.slice_writer),
            address_type: match &*self.address_type {
                "FQDN" => AddressType::Fqdn,
                name => Family::named(name).map_or(AddressType::Any, AddressType::Only),
            },
            endpoints: Vec::with_capacity(self.endpoints.len()),
            ports: vec![ports(&self.ports, decoder)],
            ..EndpointSet::new(kind, &self.metadata, decoder)
        };
        for (endpoint, item) in (0..).zip(self.endpoints.iter()) {
            let EndpointConditionsJson {
                ready,
                serving,
                terminating,
                ..
            } = item.conditions;
            let mut hints = item
                .hints
                .iter()
                .flat_map(|hints| hints.zones.iter().chain(&*hints.nodes));
            set.has_hints |= hints.any(|hint| !hint.name.is_empty());
            set.endpoints
                .extend(
                    (0..)
                        .zip(item.addresses.iter())
                        .map(|(index, address)| Endpoint {
                            address: Address::parse(address),
                            ready: ready != Some(false),
                            serving: ready != Some(false) && serving != Some(false),
                            terminating: terminating == Some(true),
                            has_target: !item.target.name.is_empty(),
                            target: Target::new(&item.target, &set.meta, decoder),
                            position: Position::Slice { endpoint, index },
                        }),
                );
        }
        Some(set)
    }
}

/// Knative's autoscaler publishes its own address in Endpoints that have no owner and no label.
/// Only their name tells, as in "autoscaler-bucket-00-of-01".
fn is_knative_bucket(name: &str) -> bool {
    let numbers = name
        .strip_prefix("autoscaler-bucket-")
        .and_then(|rest| rest.split_once("-of-"));
    numbers
        .is_some_and(|(index, count)| index.parse::<u32>().is_ok() && count.parse::<u32>().is_ok())
}

fn ports(json: &[EndpointPortJson<'_>], decoder: &mut Decoder) -> Vec<Port> {
    let port = |port: &EndpointPortJson<'_>| Port {
        name: decoder.share(&port.name),
        number: port.number.parse().ok(),
        protocol: decoder.protocol(&port.protocol),
    };
    json.iter().map(port).collect()
}

impl EndpointSet {
    fn new(kind: Kind, json: &SetMetaJson<'_>, decoder: &mut Decoder) -> Self {
        let labels = &json.rest.labels;
        let annotations = &json.rest.annotations.own;
        let meta = json.rest.meta(kind, decoder);
        let written = json.last_write(decoder);
        Self {
            written,
            written_after: written
                .max(meta.created)
                .max(timestamp::parse(&annotations.triggered)),
            service: None,
            writer: SetWriter::Controller,
            address_type: AddressType::Any,
            endpoints: Vec::new(),
            repeated: Vec::new(),
            ports: Vec::new(),
            truncated: &*annotations.over_capacity == "truncated",
            has_controller_label: &*labels.endpoints_writer == "endpoint-controller",
            skips_mirroring: &*labels.skip_mirror == "true"
                || annotations.leader.present().is_some(),
            has_vcluster_label: labels.vcluster.present().is_some(),
            has_hints: false,
            meta,
        }
    }

    pub(crate) fn is_slice(&self) -> bool {
        self.meta.kind == Kind::EndpointSlice
    }

    /// The endpoints to check whose addresses are meant to be IP addresses.
    pub(crate) fn ip_endpoints(&self) -> &[Endpoint] {
        if self.address_type == AddressType::Fqdn {
            &[]
        } else {
            &self.endpoints
        }
    }

    /// Every endpoint that it lists, also those that are checked elsewhere.
    pub(crate) fn all_endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().chain(&self.repeated)
    }

    /// The endpoints to check that name a pod.
    pub(crate) fn pod_endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints
            .iter()
            .filter(|endpoint| endpoint.target_pod().is_some())
    }

    pub(crate) fn ports_of(&self, endpoint: &Endpoint) -> &[Port] {
        match endpoint.position {
            Position::Subset { subset, .. } => &self.ports[subset as usize],
            Position::Slice { .. } => &self.ports[0],
        }
    }

    /// Whether it is of `default/kubernetes`, which the API servers write themselves.
    pub(crate) fn is_api_server(&self) -> bool {
        &*self.meta.namespace == "default" && self.service.as_deref() == Some("kubernetes")
    }

    /// Whether it shows no sign of a program that writes it. The built-in controller's Endpoints
    /// show none either, so ask this only where the Service has no selector or an endpoint has no
    /// target.
    pub(crate) fn is_hand_written(&self) -> bool {
        let names_no_writer = match self.writer {
            SetWriter::Controller => !self.is_slice(),
            SetWriter::Person => true,
            SetWriter::Mirror | SetWriter::ThirdParty => false,
        };
        names_no_writer
            && self.meta.owner.is_none()
            && !self.has_vcluster_label
            && !self.is_api_server()
    }

    /// Its Service, or else the set itself, so that a Service's Endpoints and slices get the same
    /// messages.
    pub(crate) fn publisher(&self) -> ObjectRef {
        match &self.service {
            Some(service) => {
                ObjectRef::new(Kind::Service, self.meta.namespace.clone(), service.clone())
            }
            None => self.meta.reference(),
        }
    }

    /// A slice's name is generated, and an endpoint may move to another slice, so the key has the
    /// Service's name.
    pub(crate) fn finding(&self, message: String) -> Finding {
        Finding {
            stable_name: self.service.clone(),
            ..self.meta.finding(message)
        }
    }
}
