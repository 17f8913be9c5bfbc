//! The virtual addresses of one file of rules, whatever its mode.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use podsane_objects::object::Location;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use serde_json::{Value, json};

use crate::item::{Item, NodeRecord, Sink};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VirtualAddress {
    pub socket: SocketAddr,
    /// As Kubernetes spells it.
    pub protocol: &'static str,
}

/// From its name or its number.
pub fn protocol(word: &str) -> Option<&'static str> {
    match word.to_ascii_lowercase().as_str() {
        "tcp" | "6" => Some("TCP"),
        "udp" | "17" => Some("UDP"),
        "sctp" | "132" => Some("SCTP"),
        _ => None,
    }
}

#[derive(Default)]
pub struct ProxyService {
    /// As "namespace/name".
    pub service: Option<String>,
    pub line: Option<u64>,
    /// Each with its weight, which only IPVS has.
    pub backends: BTreeMap<SocketAddr, Option<u32>>,
}

/// The Service in a comment such as "shop/web:http cluster IP".
pub fn service_in_comment(comment: &str) -> Option<String> {
    comment
        .split([':', ' '])
        .next()
        .filter(|name| name.contains('/'))
        .map(Into::into)
}

#[derive(Default)]
pub struct ProxyServices(pub BTreeMap<VirtualAddress, ProxyService>);

impl ProxyServices {
    /// The first rule that leads to a backend counts. A Service with a local traffic policy may also have one that drops.
    pub fn add(&mut self, address: VirtualAddress, service: ProxyService) {
        if self
            .0
            .get(&address)
            .is_none_or(|earlier| earlier.backends.is_empty())
        {
            self.0.insert(address, service);
        }
    }
}

/// A broken file gives no object at all, since the Services that it lacks would look like kube-proxy's fault.
pub fn report(
    file: &File,
    mode: &str,
    services: Result<ProxyServices, Failure>,
    sink: &mut dyn Sink,
) {
    let services = match services {
        Ok(services) => services.0,
        Err(failure) => return sink.fail(file, failure),
    };
    if services.is_empty() && file.is_named() {
        sink.put(Item::Note(
            file.notice(None, "holds no Service of kube-proxy"),
        ));
    }
    for (
        VirtualAddress { socket, protocol },
        ProxyService {
            service,
            line,
            backends,
        },
    ) in services
    {
        let backends: Value = backends
            .into_iter()
            .map(|(socket, weight)| backend(socket, weight))
            .collect();
        let mut fields = json!({"mode": mode, "address": socket.ip(), "port": socket.port(), "protocol": protocol, "service": service});
        fields["backends"] = backends;
        sink.put(Item::NodeRecord(Box::new(NodeRecord {
            kind: "ProxyService",
            name: format!("{} {socket}/{protocol}", file.path),
            fields,
            location: Location {
                path: file.path.clone(),
                line,
            },
            folder: file.folder().into(),
            sandbox_id: None,
        })));
    }
    sink.put(Item::FileRead(file.clone()));
}

fn backend(socket: SocketAddr, weight: Option<u32>) -> Value {
    let mut backend = json!({"address": socket.ip(), "port": socket.port()});
    if let Some(weight) = weight {
        backend["weight"] = weight.into();
    }
    backend
}
