//! What a Service sees in a pod or a pod template: its labels and its ports.

use std::fmt;
use std::rc::Rc;

use super::meta::MetaJson;
use super::probe::ProbeJson;
use super::{ServicePort, TargetPort};
use crate::decode::{Decoder, List, Pairs, Text, json_objects};
use crate::order;

/// Labels and annotations, of a pod or of its Namespace, that ask a well-known injector for a sidecar.
pub(crate) const SIDECAR_KEYS: &[&str] = &[
    "sidecar.istio.io/inject",
    "istio-injection",
    "istio.io/rev",
    "linkerd.io/inject",
    "kuma.io/sidecar-injection",
    "consul.hashicorp.com/connect-inject",
    "vault.hashicorp.com/agent-inject",
    "dapr.io/enabled",
    "sidecar.opentelemetry.io/inject",
];

json_objects! {
    pub(crate) struct PodSpecJson {
        "nodeName" => node_name: Text<'a>,
        "hostNetwork" => host_network: Option<bool>,
        "restartPolicy" => restart_policy: Text<'a>,
        "containers" => containers: List<ContainerJson<'a>>,
        "initContainers" => init_containers: List<ContainerJson<'a>>,
    }

    pub(crate) struct ContainerJson {
        "name" => name: Text<'a>,
        "restartPolicy" => restart_policy: Text<'a>,
        "ports" => ports: List<PortJson<'a>>,
        "startupProbe" => startup: Option<Box<ProbeJson<'a>>>,
        "livenessProbe" => liveness: Option<Box<ProbeJson<'a>>>,
        "readinessProbe" => readiness: Option<Box<ProbeJson<'a>>>,
    }

    pub(crate) struct PortJson {
        "name" => name: Text<'a>,
        "containerPort" => number: Option<i64>,
        "protocol" => protocol: Text<'a>,
    }
}

impl<'a> PodSpecJson<'a> {
    /// The containers that run for as long as the pod does: the ordinary ones, and sidecars.
    pub(super) fn lasting_containers(&self) -> impl Iterator<Item = &ContainerJson<'a>> {
        let sidecars = self.init_containers.iter().filter(|container| &*container.restart_policy == "Always");
        self.containers.iter().chain(sidecars)
    }
}

/// Labels or a selector, sorted by key.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Labels(Box<[(Rc<str>, Rc<str>)]>);

impl Labels {
    pub(crate) fn new(json: &Pairs<'_>, decoder: &mut Decoder) -> Self {
        // Reversed, so that the last of two equal keys is the one that stays.
        let mut pairs: Vec<_> =
            json.iter().rev().map(|(key, value)| (decoder.share(key), decoder.share(value))).collect();
        order::sort_by(&mut pairs, |a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
        Self(pairs.into())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.binary_search_by(|(candidate, _)| (**candidate).cmp(key)).ok().map(|index| &*self.0[index].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(crate) fn pairs(&self) -> &[(Rc<str>, Rc<str>)] {
        &self.0
    }

    pub(crate) fn satisfy(&self, selector: &Self) -> bool {
        selector.iter().all(|(key, value)| self.get(key) == Some(value))
    }
}

/// As kubectl's `--selector` takes it.
impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub name: Rc<str>,
    pub number: Option<i64>,
    pub protocol: Rc<str>,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Blueprint {
    pub labels: Labels,
    pub ports: Box<[Port]>,
    /// A webhook is asked to add a container, whose ports no manifest shows.
    pub requests_sidecar: bool,
    /// Its containers are restarted even when they succeed.
    pub long_running: bool,
}

impl Blueprint {
    pub(super) fn shared(metadata: &MetaJson<'_>, spec: &PodSpecJson<'_>, decoder: &mut Decoder) -> Rc<Self> {
        let ports = spec.lasting_containers().flat_map(|container| container.ports.iter()).map(|port| Port {
            name: decoder.share(&port.name),
            number: port.number,
            protocol: decoder.share(port.protocol.present().unwrap_or("TCP")),
        });
        let blueprint = Self {
            ports: ports.collect(),
            labels: Labels::new(&metadata.labels, decoder),
            requests_sidecar: requests_sidecar(metadata),
            long_running: !matches!(&*spec.restart_policy, "Never" | "OnFailure"),
        };
        decoder.share_blueprint(blueprint)
    }

    /// Whether a container declares the port that `wanted` targets, by name or by number.
    pub(crate) fn declares(&self, wanted: &ServicePort) -> bool {
        self.ports.iter().filter(|port| port.protocol == wanted.protocol).any(|port| match &wanted.target {
            TargetPort::Named(name) => port.name == *name,
            TargetPort::Number(number) => port.number == Some(*number),
        })
    }

    /// Whether the endpoint controllers find a port to send `wanted` to. A number needs no declaration.
    pub(crate) fn resolves(&self, wanted: &ServicePort) -> bool {
        matches!(wanted.target, TargetPort::Number(_)) || self.declares(wanted)
    }
}

pub(crate) fn requests_sidecar(metadata: &MetaJson<'_>) -> bool {
    let mut pairs = metadata.labels.iter().chain(metadata.annotations.iter());
    pairs.any(|(key, value)| SIDECAR_KEYS.contains(&key) && !matches!(value, "false" | "disabled"))
}
