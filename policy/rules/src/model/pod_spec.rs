//! The `spec` that pods and pod templates share, and the labels and annotations that ask for a sidecar.

use std::borrow::Cow;
use std::rc::Rc;

use super::decoder::Decoder;
use super::template::{BrokenProbe, PodTemplate, Port, Resolver};
use crate::report::wording::is_placeholder;
use crate::value::json::{IntOrString, List, Pairs, Path, Read, Reader, Shape, Text, json_objects};

/// Labels and annotations, of a pod or of its Namespace, that ask a well-known injector for a sidecar.
const SIDECAR_KEYS: &[&str] = &[
    "sidecar.istio.io/inject",
    "inject.istio.io/templates",
    "istio-injection",
    "istio.io/rev",
    "linkerd.io/inject",
    "kuma.io/sidecar-injection",
    "consul.hashicorp.com/connect-inject",
    "vault.hashicorp.com/agent-inject",
    "dapr.io/enabled",
    "sidecar.opentelemetry.io/inject",
];

/// Pairs of which the mask keeps only [`SIDECAR_KEYS`], and the key that the `networkKey` setting names.
#[derive(Default)]
pub(crate) struct SidecarPairs<'a>(pub Pairs<'a>);

impl<'a> Shape<'a> for SidecarPairs<'a> {
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        found.extend(
            SIDECAR_KEYS
                .iter()
                .map(|&key| [prefix.as_slice(), &[key]].concat()),
        );
    }

    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        self.0.read(reader)
    }

    fn read_field(&mut self, key: &Cow<'a, str>, reader: &mut Reader<'a>) -> Read {
        self.0.read_field(key, reader)
    }

    fn end_fields(&mut self) {
        self.0.end_fields();
    }
}

pub(super) fn requests_sidecar(labels: &Pairs<'_>, annotations: &SidecarPairs<'_>) -> bool {
    let mut pairs = labels.iter().chain(annotations.0.iter());
    pairs.any(|(key, value)| SIDECAR_KEYS.contains(&key) && !matches!(value, "false" | "disabled"))
}

json_objects! {
    pub(crate) struct PodSpecJson {
        "restartPolicy" => restart_policy: Text<'a>,
        "hostNetwork" => host_network: Option<bool>,
        "dnsPolicy" => dns_policy: Text<'a>,
        "containers" => containers: List<ContainerJson<'a>>,
        "initContainers" => init_containers: List<ContainerJson<'a>>,
    }

    pub(crate) struct ContainerJson {
        "name" => name: Text<'a>,
        "restartPolicy" => restart_policy: Text<'a>,
        "ports" => ports: List<ContainerPortJson<'a>>,
        "startupProbe" => startup: Option<Box<ProbeJson<'a>>>,
        "livenessProbe" => liveness: Option<Box<ProbeJson<'a>>>,
        "readinessProbe" => readiness: Option<Box<ProbeJson<'a>>>,
    }

    pub(crate) struct ContainerPortJson {
        "name" => name: Text<'a>,
        "containerPort" => number: IntOrString<'a>,
        "protocol" => protocol: Text<'a>,
    }

    /// Without a probe's command and HTTP headers, which may hold credentials.
    pub(crate) struct ProbeJson {
        "initialDelaySeconds" => delay: Option<i64>,
        "periodSeconds" => period: Option<i64>,
        "failureThreshold" => threshold: Option<i64>,
        "httpGet" => http: Option<HandlerJson<'a>>,
        "tcpSocket" => tcp: Option<HandlerJson<'a>>,
        "grpc" => grpc: Option<HandlerJson<'a>>,
    }

    pub(crate) struct HandlerJson {
        "port" => port: IntOrString<'a>,
        "path" => path: Text<'a>,
        "service" => service: Text<'a>,
    }
}

impl<'a> ProbeJson<'a> {
    /// Its field and its handler. None for a probe that runs a command.
    pub(super) fn handler(&self) -> Option<(&'static str, &HandlerJson<'a>)> {
        let handlers = [
            ("httpGet", &self.http),
            ("tcpSocket", &self.tcp),
            ("grpc", &self.grpc),
        ];
        handlers
            .into_iter()
            .find_map(|(field, handler)| Some((field, handler.as_ref()?)))
    }
}

impl<'a> ContainerJson<'a> {
    pub(super) fn probes(&self) -> impl Iterator<Item = (&'static str, &ProbeJson<'a>)> {
        let probes = [
            ("readinessProbe", &self.readiness),
            ("startupProbe", &self.startup),
            ("livenessProbe", &self.liveness),
        ];
        probes
            .into_iter()
            .filter_map(|(field, probe)| Some((field, probe.as_deref()?)))
    }

    pub(super) fn port_named(&self, name: &str) -> Option<&ContainerPortJson<'a>> {
        self.ports.iter().find(|port| *port.name == *name)
    }
}

impl<'a> PodSpecJson<'a> {
    /// The containers that run for as long as the pod does, the ordinary ones and sidecars, with where each is.
    pub(super) fn lasting_containers(
        &self,
    ) -> impl Iterator<Item = ((&'static str, usize), &ContainerJson<'a>)> {
        let ordinary = self
            .containers
            .iter()
            .enumerate()
            .map(|(index, container)| (("containers", index), container));
        let sidecars = self
            .init_containers
            .iter()
            .enumerate()
            .filter(|(_, it)| &*it.restart_policy == "Always");
        ordinary.chain(sidecars.map(|(index, container)| (("initContainers", index), container)))
    }

    pub(super) fn is_long_running(&self) -> bool {
        !matches!(&*self.restart_policy, "Never" | "OnFailure")
    }

    pub(super) fn is_on_host_network(&self) -> bool {
        self.host_network == Some(true)
    }

    pub(super) fn resolver(&self) -> Resolver {
        match &*self.dns_policy {
            "ClusterFirstWithHostNet" => Resolver::Cluster,
            "None" => Resolver::Custom,
            "Default" => Resolver::Node,
            _ if self.is_on_host_network() => Resolver::Node,
            _ => Resolver::Cluster,
        }
    }

    pub(super) fn template(
        &self,
        labels: &Pairs<'_>,
        annotations: &SidecarPairs<'_>,
        decoder: &mut Decoder,
    ) -> Rc<PodTemplate> {
        let mut ports = Vec::new();
        let mut probed_ports = Vec::new();
        let mut broken_probes = Vec::new();
        for ((list, index), container) in self.lasting_containers() {
            ports.extend(container.ports.iter().map(|port| Port {
                name: decoder.share(&port.name),
                number: port.number.number(),
                protocol: decoder.protocol(&port.protocol),
            }));
            for (field, probe) in container.probes() {
                let Some((handler_field, handler)) = probe.handler() else {
                    continue;
                };
                let mut number = handler.port.number();
                if let (None, IntOrString::String(name)) = (number, &handler.port) {
                    match container.port_named(name) {
                        Some(port) => number = port.number.number(),
                        None if is_placeholder(name) => {}
                        None => broken_probes.push(BrokenProbe {
                            container: (*container.name).into(),
                            field,
                            port: (**name).into(),
                            pointer: format!("/{list}/{index}/{field}/{handler_field}/port"),
                        }),
                    }
                }
                probed_ports.extend(number.filter(|number| !probed_ports.contains(number)));
            }
        }
        let first_container = self.containers.first().map_or("", |first| &first.name);
        let template = PodTemplate {
            labels: decoder.labels(labels),
            ports: ports.into(),
            container_ports: self
                .containers
                .iter()
                .map(|container| container.ports.len())
                .sum(),
            first_container: decoder.share(first_container),
            probed_ports: probed_ports.into(),
            broken_probes: broken_probes.into(),
            first_container_has_ports: self
                .containers
                .first()
                .is_some_and(|first| !first.ports.is_empty()),
            all_containers_have_ports: self
                .containers
                .iter()
                .all(|container| !container.ports.is_empty()),
            requests_sidecar: requests_sidecar(labels, annotations),
            long_running: self.is_long_running(),
            host_network: self.is_on_host_network(),
            resolver: self.resolver(),
        };
        decoder.share_template(template)
    }
}
