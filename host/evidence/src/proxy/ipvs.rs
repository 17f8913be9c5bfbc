//! The output of `ipvsadm -Sn`, and of `ipvsadm -Ln`.
//!
//! IPVS names no Service, and has a node port as one more virtual server on each of the node's addresses. So node
//! ports are among the objects of this mode.

use std::net::SocketAddr;

use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use podsane_objects::text::sniff::first_content;

use super::lines::for_each_rule;
use super::services::{Backend, ProxyService, ProxyServices, VirtualAddress, protocol};
use crate::format::{Format, Reading};

pub const FORMAT: Format = Format { recognises, read };

const STARTS: &[&str] = &[
    "-A -t ",
    "-A -u ",
    "-A -f ",
    "-A --sctp-service ",
    "IP Virtual Server version ",
];

fn recognises(_: &File, head: &[u8]) -> bool {
    let first = first_content(head).trim_ascii();
    STARTS
        .iter()
        .any(|start| first.starts_with(start.as_bytes()))
}

fn read(file: &File, buffer: &mut PeekBuffer) -> Result<Reading, Failure> {
    let mut servers = Servers::default();
    let other_output = for_each_rule(file, buffer, |number, line| servers.read_line(number, line))?;
    let mut reading = servers.services.into_reading(file, "ipvs");
    reading.notes.extend(other_output);
    Ok(reading)
}

#[derive(Default)]
struct Servers {
    services: ProxyServices,
    /// The virtual server that the real servers below it belong to. None if it is not kube-proxy's.
    latest: Option<VirtualAddress>,
}

impl Servers {
    fn read_line(&mut self, number: u64, line: &str) -> Result<(), Failure> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            // kube-proxy serves no firewall mark.
            ["-A", "-f", ..] | ["FWM", ..] => self.latest = None,
            ["-A", "-t", socket, "-s", ..] => self.add_virtual_server(number, "tcp", socket)?,
            ["-A", "-u", socket, "-s", ..] => self.add_virtual_server(number, "udp", socket)?,
            ["-A", "--sctp-service", socket, "-s", ..] => {
                self.add_virtual_server(number, "sctp", socket)?
            }
            [protocol @ ("TCP" | "UDP" | "SCTP"), socket, ..] => {
                self.add_virtual_server(number, protocol, socket)?
            }
            ["-a", _, _, "-r", socket, forwarding, "-w", weight, ..] => {
                self.add_real_server(socket, forwarding == "-m", weight)?
            }
            ["->", "RemoteAddress:Port", ref columns @ ..]
                if !columns.starts_with(&["Forward", "Weight"]) =>
            {
                return Err(Failure::new(
                    "IPVS statistics, which show no weights; use `ipvsadm -Sn`",
                ));
            }
            ["->", "RemoteAddress:Port", ..] => {}
            ["->", socket, forwarding, weight, ..] => {
                self.add_real_server(socket, forwarding == "Masq", weight)?
            }
            ["-A" | "-a" | "->", ..] => {
                return Err(Failure::new("cut short, or not a rule of ipvsadm"));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_virtual_server(
        &mut self,
        line: u64,
        protocol_name: &str,
        socket: &str,
    ) -> Result<(), Failure> {
        let socket = numeric(socket)?;
        self.latest = protocol(protocol_name).map(|protocol| VirtualAddress::new(socket, protocol));
        let service = ProxyService {
            line: Some(line),
            ..ProxyService::default()
        };
        if let Some(address) = &self.latest {
            self.services.0.insert(address.clone(), service);
        }
        Ok(())
    }

    fn add_real_server(
        &mut self,
        socket: &str,
        masquerades: bool,
        weight: &str,
    ) -> Result<(), Failure> {
        let Some(address) = &self.latest else {
            return Ok(());
        };
        // kube-proxy always masquerades, so this is another balancer's, such as keepalived's.
        if !masquerades {
            self.services.0.remove(address);
        }
        let weight = weight
            .parse()
            .map_err(|_| Failure::new("a real server's weight is not a number"))?;
        if let Some(service) = self.services.0.get_mut(address) {
            let backend = Backend {
                weight: Some(weight),
                ..Backend::default()
            };
            service.backends.insert(numeric(socket)?, backend);
        }
        Ok(())
    }
}

fn numeric(socket: &str) -> Result<SocketAddr, Failure> {
    socket.parse().map_err(|_| {
        Failure::new("a server is not given as an address and a port; use `ipvsadm -Sn`")
    })
}
