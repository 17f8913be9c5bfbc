//! What a node does with the addresses of Services, from kube-proxy's rules or Cilium's service map.

use std::fmt;
use std::net::IpAddr;
use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::meta::Object;
use crate::value::address::{Address, Family};
use crate::value::json::{List, LooseText, Text, json_objects};
use crate::{Kind, ObjectRef, RelatedObject};

json_objects! {
    pub(crate) struct ProxyServiceJson {
        "source" => folder: Text<'a>,
        "mode" => mode: Text<'a>,
        "service" => service: Text<'a>,
        "protocol" => protocol: Text<'a>,
        "portName" => port_name: Option<Text<'a>>,
        "redirected" => redirected: Option<bool>,
        "backends" => backends: List<ProxyBackendJson<'a>>,
        ..frontend: SocketJson<'a>,
    }

    pub(crate) struct ProxyBackendJson {
        "weight" => weight: Option<i64>,
        "state" => state: Text<'a>,
        ..socket: SocketJson<'a>,
    }

    pub(crate) struct SocketJson {
        "address" => address: Text<'a>,
        "port" => port: Option<i64>,
    }

    pub(crate) struct EmptyProxyJson {
        "source" => folder: Text<'a>,
        "mode" => mode: Text<'a>,
        "family" => family: Text<'a>,
    }

    /// The annotations of a Service that change what Cilium puts into its service map.
    pub(crate) struct CiliumAnnotationsJson {
        "service.cilium.io/global" => global: LooseText<'a>,
        "io.cilium/global-service" => old_global: LooseText<'a>,
        "service.cilium.io/node" => node: LooseText<'a>,
        "service.cilium.io/node-selector" => node_selector: LooseText<'a>,
        "service.cilium.io/type" => only_type: LooseText<'a>,
        "service.cilium.io/proxy-delegation" => delegation: LooseText<'a>,
    }
}

impl CiliumAnnotationsJson<'_> {
    pub(super) fn changes_service_map(&self) -> bool {
        let all = [
            &self.global,
            &self.old_global,
            &self.node,
            &self.node_selector,
            &self.only_type,
            &self.delegation,
        ];
        all.iter()
            .any(|value| !matches!(value.present(), None | Some("false" | "none" | "ClusterIP")))
    }
}

/// The program that wrote a node's rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Program {
    KubeProxy,
    Cilium,
    /// Some other program wrote the `ProxyService` itself.
    Other,
}

impl Program {
    pub(crate) const ALL: [Self; 3] = [Self::KubeProxy, Self::Cilium, Self::Other];

    fn of(mode: &str) -> Self {
        match mode {
            "iptables" | "nftables" | "ipvs" => Self::KubeProxy,
            "cilium" => Self::Cilium,
            _ => Self::Other,
        }
    }

    /// Gives its name as a step of a request's path.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::KubeProxy => "kube-proxy",
            Self::Cilium => "Cilium",
            Self::Other => "Proxy",
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Other => "the proxy",
            _ => self.title(),
        })
    }
}

/// An address and its port.
pub(crate) type Socket = (IpAddr, Option<i64>);

/// What one node does with one address and port of a Service.
pub(crate) struct ProxyService {
    pub source: Option<u32>,
    pub folder: Rc<str>,
    /// The data plane, such as "iptables" or "cilium".
    pub mode: Rc<str>,
    /// The Service that the rules name. IPVS names none.
    pub service: Option<ObjectRef>,
    pub ip: IpAddr,
    pub port: Option<i64>,
    /// The name of the Service's port, where the rules do not show its number.
    port_name: Option<Rc<str>>,
    /// It is empty where the rule serves every protocol, as in older versions of Cilium.
    pub protocol: Rc<str>,
    /// The node sends the traffic to a proxy or a pod of its own choice, and not to the Service's backends.
    pub is_redirected: bool,
    /// The backends that get new connections, sorted.
    pub backends: Box<[Socket]>,
    /// The backends that the node knows to be in the Service, and holds back for a reason of its own. They are sorted.
    paused: Box<[Socket]>,
}

impl Object for ProxyService {}

impl<'a> Decode<'a> for ProxyServiceJson<'a> {
    type Model = ProxyService;

    fn decode(&self, _: Kind, decoder: &mut Decoder) -> Option<ProxyService> {
        let is_active = |backend: &ProxyBackendJson<'_>| {
            backend.weight != Some(0) && matches!(&*backend.state, "" | "active")
        };
        let is_paused = |backend: &ProxyBackendJson<'_>| {
            matches!(&*backend.state, "quarantined" | "maintenance")
        };
        let service = self.service.split_once('/').map(|(namespace, name)| {
            ObjectRef::new(Kind::Service, decoder.share(namespace), decoder.share(name))
        });
        Some(ProxyService {
            source: decoder.source,
            folder: decoder.share(&self.folder),
            mode: decoder.share(&self.mode),
            service,
            ip: Address::parse(&self.frontend.address).ip()?,
            port: self.frontend.port,
            port_name: self.port_name.as_ref().map(|name| decoder.share(name)),
            protocol: decoder.share(&self.protocol),
            is_redirected: self.redirected == Some(true),
            backends: self.sockets(is_active),
            paused: self.sockets(is_paused),
        })
    }
}

impl ProxyServiceJson<'_> {
    fn sockets(&self, is_wanted: fn(&ProxyBackendJson<'_>) -> bool) -> Box<[Socket]> {
        let wanted = self.backends.iter().filter(|backend| is_wanted(backend));
        let mut sockets: Vec<_> = wanted
            .filter_map(|it| Some((Address::parse(&it.socket.address).ip()?, it.socket.port)))
            .collect();
        sockets.sort();
        // Copied, since a list that shrinks in place leaves a hole that no later one fits.
        sockets.as_slice().into()
    }
}

impl ProxyService {
    pub(crate) fn program(&self) -> Program {
        Program::of(&self.mode)
    }

    /// Tells whether it is the rule for this port of its address, as far as it shows a port and a protocol.
    pub(crate) fn serves(&self, number: Option<i64>, name: &str, protocol: &str) -> bool {
        let is_same_port = match (self.port, &self.port_name) {
            (None, Some(own)) => **own == *name,
            (None, None) => true,
            (own, _) => own == number,
        };
        is_same_port && (self.protocol.is_empty() || *self.protocol == *protocol)
    }

    /// Tells whether the node has taken the backend in. One rule for all protocols keeps only one of their ports.
    pub(crate) fn has_backend(&self, wanted: Socket) -> bool {
        let compare = |own: &Socket| match self.protocol.is_empty() || own.1.is_none() {
            true => own.0.cmp(&wanted.0),
            false => own.cmp(&wanted),
        };
        [&self.backends, &self.paused]
            .iter()
            .any(|list| list.binary_search_by(compare).is_ok())
    }

    /// Spells it as in "10.96.0.5:80/TCP".
    pub(crate) fn frontend(&self) -> String {
        let mut text = socket(self.ip, self.port);
        if let Some(name) = self.port_name.as_ref().filter(|name| !name.is_empty()) {
            text += &format!(":{name}");
        }
        if !self.protocol.is_empty() {
            text += &format!("/{}", self.protocol);
        }
        text
    }

    pub(crate) fn related(&self, label: &'static str, detail: String) -> RelatedObject {
        let object = ObjectRef {
            kind: Kind::ProxyService,
            namespace: None,
            name: self.frontend().into(),
        };
        RelatedObject {
            source: self.source,
            ..RelatedObject::named(object, "proxy", label, detail)
        }
    }
}

/// A proxy that has set itself up for a family on a node, and has no Service of that family.
pub(crate) struct EmptyProxy {
    pub folder: Rc<str>,
    pub program: Program,
    pub family: Family,
}

impl Object for EmptyProxy {}

impl<'a> Decode<'a> for EmptyProxyJson<'a> {
    type Model = EmptyProxy;

    fn decode(&self, _: Kind, decoder: &mut Decoder) -> Option<EmptyProxy> {
        Some(EmptyProxy {
            folder: decoder.share(&self.folder),
            program: Program::of(&self.mode),
            family: Family::named(&self.family)?,
        })
    }
}

/// Spells an address as in "10.244.1.5:8080" or "[fd00::5]:8080".
pub(crate) fn socket(ip: IpAddr, port: Option<i64>) -> String {
    match port {
        Some(port) if ip.is_ipv6() => format!("[{ip}]:{port}"),
        Some(port) => format!("{ip}:{port}"),
        None => ip.to_string(),
    }
}
