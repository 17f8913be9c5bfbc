//! Cilium's service map, as `cilium-dbg service list -o json` prints it. Before 1.15 the program was named `cilium`.
//!
//! It is an array with one entry for each frontend. Older agents print no `protocol`, `state` or `flags`.

use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

use podsane_objects::text::buffer::{HEAD, PeekBuffer};
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use podsane_objects::text::sniff::{compact_start, contains, content_offset};
use serde::Deserialize;

use super::services::{Backend, ProxyServices, VirtualAddress, protocol};
use crate::format::{Format, Reading};
use crate::paste::starts_kubectl_output;

pub const FORMAT: Format = Format { recognises, read };

const COMMAND: &str = "cilium-dbg service list -o json";

/// Each entry also has `status.realized`, which the agent fills with the same value.
#[derive(Deserialize)]
struct Entry {
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Spec {
    frontend_address: Frontend,
    /// It is null where there is no backend.
    backend_addresses: Option<Vec<BackendAddress>>,
    flags: Option<Flags>,
}

#[derive(Deserialize)]
struct Frontend {
    ip: String,
    port: Option<u16>,
    protocol: Option<String>,
}

#[derive(Deserialize)]
struct BackendAddress {
    ip: String,
    #[serde(default)]
    port: u16,
    state: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Flags {
    name: String,
    namespace: String,
    r#type: String,
    /// It is set only if the Service is another cluster's.
    cluster: String,
}

/// A sysdump names the file after its command, but that has changed between versions. So only the content counts.
fn recognises(_: &File, head: &[u8]) -> bool {
    let start = compact_start(head);
    (start.starts_with(br#"[{"spec":{"#) || start.starts_with(br#"[{"status":{"realized""#))
        && (contains(head, "\"frontend-address\"") || contains(head, "\"backend-addresses\""))
}

fn read(file: &File, buffer: &mut PeekBuffer) -> Result<Reading, Failure> {
    let start = content_offset(buffer.peek(HEAD));
    buffer.advance(start);
    let lines_before = buffer.line() - 1;
    let mut reader = BufReader::new(buffer);
    let entries =
        Vec::<Entry>::deserialize(&mut serde_json::Deserializer::from_reader(&mut reader))
            .map_err(|error| Failure::from_json(error, lines_before, COMMAND))?;
    refuse_further_output(reader)?;

    let mut services = ProxyServices::default();
    for entry in entries {
        add_frontend(entry.spec, &mut services)?;
    }
    let mut reading = services.into_reading(file, "cilium");
    for record in &mut reading.records {
        record.is_one_file_per_node = true;
        // A file that the user names need not lie in a node's folder, and its own name may tell the node.
        if file.is_named() {
            record.folder = file.path.clone();
        }
    }
    Ok(reading)
}

/// A loop over the agents puts several maps in one file, and nothing then tells whose each one is.
fn refuse_further_output(rest: impl BufRead) -> Result<(), Failure> {
    for line in rest.take(HEAD as u64).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        if line.contains("\"spec\"")
            || line.starts_with("apiVersion:")
            || starts_kubectl_output(&line)
        {
            return Err(Failure::new(
                "more output follows Cilium's service map; save each node's map in a file of its own",
            ));
        }
    }
    Ok(())
}

/// One address may be listed in two scopes, for outside and for inside traffic. It then has the backends of both.
fn add_frontend(spec: Spec, services: &mut ProxyServices) -> Result<(), Failure> {
    let flags = spec.flags.unwrap_or_default();
    let frontend = spec.frontend_address;
    // Node ports and host ports have no address of their own, and are left out as they are for kube-proxy.
    if matches!(&*flags.r#type, "NodePort" | "HostPort") || !flags.cluster.is_empty() {
        return Ok(());
    }
    let Some(ip) = own_address(&frontend.ip)?.filter(|ip| !ip.is_unspecified()) else {
        return Ok(());
    };
    let address = VirtualAddress {
        ip,
        port: frontend.port,
        port_name: None,
        protocol: frontend.protocol.as_deref().and_then(protocol),
    };
    let service = services.0.entry(address).or_default();
    if !flags.namespace.is_empty() && !flags.name.is_empty() {
        service.service = Some(format!("{}/{}", flags.namespace, flags.name));
    }
    service.is_redirected |= flags.r#type == "LocalRedirect";
    for backend in spec.backend_addresses.unwrap_or_default() {
        let Some(ip) = own_address(&backend.ip)? else {
            continue;
        };
        // The agent lists its Envoy as a backend on the loopback address.
        service.is_redirected |= ip.is_loopback();
        let listed = Backend {
            state: backend.state.filter(|state| !state.is_empty()),
            ..Backend::default()
        };
        service
            .backends
            .insert(SocketAddr::new(ip, backend.port), listed);
    }
    Ok(())
}

/// Returns None for an address in another cluster of a mesh, which is written as `10.0.0.1@2`.
fn own_address(text: &str) -> Result<Option<IpAddr>, Failure> {
    if text.contains('@') {
        return Ok(None);
    }
    text.parse()
        .map(Some)
        .map_err(|_| Failure::new("an `ip` in Cilium's service map is not an IP address"))
}
