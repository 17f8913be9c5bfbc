//! What a Service sees in a pod or a pod template: its labels and its ports.

use std::fmt;
use std::rc::Rc;

use super::labels::Labels;

/// A port, by its number or by the name that a container or a Service gives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PortRef {
    Number(i64),
    Name(Rc<str>),
}

/// As in `8080` or `"http"`.
impl fmt::Display for PortRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => write!(f, "\"{name}\""),
        }
    }
}

/// A port that a container declares or an endpoint set lists. An unnamed one has the empty name.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub name: Rc<str>,
    pub number: Option<i64>,
    pub protocol: Rc<str>,
}

/// As in "http 8080/TCP".
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self
            .number
            .map(|number| number.to_string())
            .unwrap_or_default();
        write!(
            f,
            "{}/{}",
            format!("{} {number}", self.name).trim(),
            self.protocol
        )
    }
}

/// A probe that names a port which its container does not declare.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct BrokenProbe {
    pub container: Box<str>,
    /// As in "readinessProbe".
    pub field: &'static str,
    pub port: Box<str>,
    /// A JSON pointer into the pod's spec.
    pub pointer: String,
}

/// Whom a pod asks for names, as `dnsPolicy` and `hostNetwork` decide.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Resolver {
    Cluster,
    Node,
    /// The name servers of its `dnsConfig`.
    Custom,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct PodTemplate {
    pub labels: Labels,
    /// Those of the ordinary containers, and then those of the sidecar init containers.
    pub ports: Box<[Port]>,
    /// How many of `ports` are the ordinary containers'.
    pub container_ports: usize,
    /// The name of the first container, which is usually the application's.
    pub first_container: Rc<str>,
    /// The port numbers that probes ask, on which something must listen for TCP.
    pub probed_ports: Box<[i64]>,
    pub broken_probes: Box<[BrokenProbe]>,
    pub first_container_has_ports: bool,
    pub all_containers_have_ports: bool,
    /// A webhook is asked to add a container, whose ports no manifest shows.
    pub requests_sidecar: bool,
    /// Its containers are restarted even when they succeed.
    pub long_running: bool,
    pub host_network: bool,
    pub resolver: Resolver,
}

impl PodTemplate {
    /// The place in `ports` of the one that `target` names.
    pub(crate) fn find_port(&self, target: &PortRef, protocol: &str) -> Option<usize> {
        self.ports.iter().position(|port| {
            *port.protocol == *protocol
                && match target {
                    PortRef::Name(name) => port.name == *name,
                    PortRef::Number(number) => port.number == Some(*number),
                }
        })
    }

    /// As in "declares http 8080/TCP".
    pub(crate) fn describe_ports(&self) -> String {
        let ports: Vec<_> = self.ports.iter().map(Port::to_string).collect();
        format!(
            "declares {}",
            if ports.is_empty() {
                "no port".into()
            } else {
                ports.join(", ")
            }
        )
    }
}
