//! The virtual addresses of one file, whichever program wrote it.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};

use podsane_objects::text::file::File;
use serde_json::{Value, json};

use crate::format::{Reading, Record};

/// A part that the file does not show is None.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct VirtualAddress {
    pub ip: IpAddr,
    pub port: Option<u16>,
    /// The name of the Service's port. It is kept only where the number is not shown.
    pub port_name: Option<Box<str>>,
    /// It is spelt as in Kubernetes.
    pub protocol: Option<&'static str>,
}

impl VirtualAddress {
    pub fn new(socket: SocketAddr, protocol: &'static str) -> Self {
        Self {
            ip: socket.ip(),
            port: Some(socket.port()),
            port_name: None,
            protocol: Some(protocol),
        }
    }
}

impl fmt::Display for VirtualAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}", SocketAddr::new(self.ip, port))?,
            None => write!(
                f,
                "{} {}",
                self.ip,
                self.port_name.as_deref().unwrap_or_default()
            )?,
        }
        self.protocol
            .map_or(Ok(()), |protocol| write!(f, "/{protocol}"))
    }
}

/// Finds a protocol by its name or its number.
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
    /// The Service that the file names, as "namespace/name".
    pub service: Option<String>,
    /// The node sends the traffic to a proxy or a pod of its own choice, and not to the Service's backends.
    pub is_redirected: bool,
    pub line: Option<u64>,
    pub backends: BTreeMap<SocketAddr, Backend>,
}

#[derive(Default)]
pub struct Backend {
    /// Only IPVS has weights.
    pub weight: Option<u32>,
    /// Only Cilium has states.
    pub state: Option<String>,
}

/// Finds the Service in a comment such as "shop/web:http cluster IP".
pub fn service_in_comment(comment: &str) -> Option<String> {
    comment
        .split(|c: char| c == ':' || c.is_whitespace())
        .next()
        .filter(|name| name.contains('/'))
        .map(Into::into)
}

#[derive(Default)]
pub struct ProxyServices(pub BTreeMap<VirtualAddress, ProxyService>);

impl ProxyServices {
    /// The first rule that leads to a backend counts. A Service with a local traffic policy may also have one that drops.
    pub fn add(&mut self, address: VirtualAddress, service: ProxyService) {
        let earlier = self.0.get(&address);
        if earlier.is_none_or(|earlier| earlier.backends.is_empty()) {
            self.0.insert(address, service);
        }
    }

    /// Makes a `ProxyService` record of each address. `mode` names the data plane.
    pub fn into_reading(self, file: &File, mode: &str) -> Reading {
        self.into_reading_with_empty(file, mode, &[])
    }

    /// Also makes an `EmptyProxy` record for each family that the proxy was set up for and has no address of.
    pub fn into_reading_with_empty(self, file: &File, mode: &str, families: &[&str]) -> Reading {
        let mut reading = Reading::default();
        for (address, service) in self.0 {
            reading.records.push(record(file, mode, &address, service));
        }
        for family in families {
            let name = format!("{} {family}", file.path);
            let fields = json!({"mode": mode, "family": family});
            reading
                .records
                .push(Record::new(file, "EmptyProxy", name, fields));
        }
        if reading.records.is_empty() && file.is_named() {
            reading.notes.push(file.notice(None, "holds no Service"));
        }
        reading
    }
}

fn record(file: &File, mode: &str, address: &VirtualAddress, service: ProxyService) -> Record {
    let backend = |(socket, backend): (SocketAddr, Backend)| json!({"address": socket.ip(), "port": socket.port(), "weight": backend.weight, "state": backend.state});
    let mut fields = json!({
        "mode": mode,
        "address": address.ip,
        "port": address.port,
        "portName": address.port_name,
        "protocol": address.protocol,
        "service": service.service,
        "redirected": service.is_redirected.then_some(true),
    });
    fields["backends"] = service.backends.into_iter().map(backend).collect::<Value>();
    let name = format!("{} {address}", file.path);
    Record::new(file, "ProxyService", name, fields).at_line(service.line)
}
