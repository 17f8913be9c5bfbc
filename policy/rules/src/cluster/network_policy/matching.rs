//! Compares the selectors and the ports of a policy with one pod or pod template.

use super::truth::{Truth, Uncertainty};
use crate::cluster::{Backend, Cluster, Labelled};
use crate::model::{
    Meta, NAMESPACE_NAME_LABEL, NetworkPolicy, PolicyPort, PolicyRule, PortSet, Requirement,
    Selector,
};
use crate::report::wording::is_placeholder;

/// The labels that controllers give to pods, and that no template shows.
pub(crate) const CONTROLLER_LABELS: &[&str] = &[
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
    "batch.kubernetes.io/job-name",
    "controller-revision-hash",
    "controller-uid",
    "job-name",
    "pod-template-generation",
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
];

/// Istio's ambient mode carries every TCP connection between its pods on this port.
const AMBIENT_TUNNEL_PORT: i64 = 15008;
/// Linkerd carries connections to opaque ports on this one.
const LINKERD_TUNNEL_PORT: i64 = 4143;

/// Whether two objects will be in one namespace. A manifest that names none may be applied to any.
pub(super) fn same_namespace(a: &Meta, b: &Meta) -> Truth<'static> {
    if a.namespace == b.namespace {
        return Truth::Yes;
    }
    let are_manifests = !a.from_cluster && !b.from_cluster;
    Truth::unknown_if(
        are_manifests && (a.namespace_unset || b.namespace_unset),
        Uncertainty::NamespaceUnset,
    )
}

/// Whether the label of `object` that has this `value` meets `requirement`.
fn meets<'a>(requirement: &'a Requirement, value: Option<&'a str>, object: &Meta) -> Truth<'a> {
    if let Some(value) = value
        && !object.from_cluster
        && !requirement.values.is_empty()
        && !requirement.values.iter().any(|own| **own == *value)
    {
        let mut texts = requirement.values.iter().map(|own| &**own).chain([value]);
        if let Some(text) = texts.find(|text| is_placeholder(text)) {
            return Truth::Unknown(Uncertainty::Placeholder(text));
        }
    }
    requirement.is_met_by(value).into()
}

impl Cluster {
    pub(super) fn selects_pods<'a>(
        &self,
        selector: &'a Selector,
        backend: &'a Backend,
    ) -> Truth<'a> {
        let is_template = matches!(backend, Backend::Workload(..));
        Truth::all(selector.0.iter().map(|requirement| {
            let key = &*requirement.key;
            match backend.labels().get(key) {
                None if is_template && CONTROLLER_LABELS.contains(&key) => {
                    Truth::Unknown(Uncertainty::ControllerLabel(key))
                }
                value => meets(requirement, value, backend.meta()),
            }
        }))
    }

    /// Whether `selector` matches the namespace that `object` is in.
    fn selects_namespace<'a>(&'a self, selector: &'a Selector, object: &'a Meta) -> Truth<'a> {
        Truth::all(selector.0.iter().map(|requirement| {
            if object.namespace_unset {
                return Truth::Unknown(Uncertainty::NamespaceUnset);
            }
            if &*requirement.key == NAMESPACE_NAME_LABEL {
                return meets(requirement, Some(&object.namespace), object);
            }
            match self.namespace_of(object) {
                Some(namespace) => meets(
                    requirement,
                    namespace.labels.get(&requirement.key),
                    &namespace.meta,
                ),
                None => Truth::Unknown(Uncertainty::NamespaceLabels(&object.namespace)),
            }
        }))
    }

    /// Whether the two selectors of one peer of `policy` match the pods of `backend`.
    pub(crate) fn selects_peer<'a>(
        &'a self,
        policy: &NetworkPolicy,
        namespaces: Option<&'a Selector>,
        pods: &'a Selector,
        backend: &'a Backend,
    ) -> Truth<'a> {
        let is_in_namespace = match namespaces {
            Some(selector) => self.selects_namespace(selector, backend.meta()),
            None => same_namespace(&policy.meta, backend.meta()),
        };
        is_in_namespace.and(self.selects_pods(pods, backend))
    }

    /// Whether `rule` opens this port of `destination`, which is none for an address that is not a pod's.
    pub(crate) fn opens_port<'a>(
        &self,
        rule: &'a PolicyRule,
        number: i64,
        protocol: &str,
        destination: Option<&Backend>,
    ) -> Truth<'a> {
        if rule.ports.is_empty() {
            return Truth::Yes;
        }
        let ports = || rule.ports.iter().filter(|port| *port.protocol == *protocol);
        let opens = |number| Truth::any(ports().map(|it| self.includes(it, number, destination)));
        let directly = opens(number);
        let Some(backend) = destination.filter(|_| protocol == "TCP") else {
            return directly;
        };
        if directly.is_yes() && self.is_ambient(backend) && !opens(AMBIENT_TUNNEL_PORT).is_yes() {
            return Truth::Unknown(Uncertainty::MeshTunnel);
        }
        let names_tunnel = ports().any(|port| {
            matches!(&port.ports, PortSet::Range(range)
                if [AMBIENT_TUNNEL_PORT, LINKERD_TUNNEL_PORT].contains(range.start()))
        });
        directly.or(Truth::unknown_if(names_tunnel, Uncertainty::MeshTunnel))
    }

    fn includes<'a>(
        &self,
        port: &'a PolicyPort,
        number: i64,
        destination: Option<&Backend>,
    ) -> Truth<'a> {
        match (&port.ports, destination) {
            (PortSet::All, _) => Truth::Yes,
            (PortSet::Range(range), _) => range.contains(&number).into(),
            (PortSet::Placeholder(text), _) => Truth::Unknown(Uncertainty::Placeholder(text)),
            (PortSet::Name(_), None) => Truth::No,
            (PortSet::Name(name), Some(backend)) => {
                self.names_port(name, &port.protocol, number, backend)
            }
        }
    }

    /// A name is looked up in the destination pod, with its protocol. It is never the name of a Service's port.
    fn names_port<'a>(
        &self,
        name: &'a str,
        protocol: &str,
        number: i64,
        backend: &Backend,
    ) -> Truth<'a> {
        let template = backend.template();
        let all = template.ports.iter().enumerate();
        let named: Vec<_> = all
            .filter(|(_, port)| *port.name == *name && *port.protocol == *protocol)
            .collect();
        match named.first() {
            Some(&(position, port))
                if port.number == Some(number) && position < template.container_ports =>
            {
                Truth::Yes
            }
            Some(_) => Truth::unknown_if(
                named
                    .iter()
                    .any(|(_, port)| port.number.is_none_or(|own| own == number)),
                Uncertainty::PortName(name),
            ),
            None => {
                let is_admitted = matches!(backend, Backend::Pod(pod) if pod.meta.from_cluster);
                Truth::unknown_if(
                    !is_admitted && self.gets_sidecar(backend),
                    Uncertainty::PortName(name),
                )
            }
        }
    }

    fn is_ambient(&self, backend: &Backend) -> bool {
        const LABEL: &str = "istio.io/dataplane-mode";
        let of_namespace = || self.namespace_of(backend.meta())?.labels.get(LABEL);
        backend.labels().get(LABEL).or_else(of_namespace) == Some("ambient")
    }
}
