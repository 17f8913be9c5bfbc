//! The output of `iptables-save` and `ip6tables-save`.
//!
//! In the table `nat`, `KUBE-SERVICES` sends each virtual address through its Service's chains to the `KUBE-SEP-` chain
//! of each backend. A Service without endpoints has only a rule in the table `filter`, which rejects it.

use std::net::SocketAddr;

use podsane_objects::text::failure::Failure;
use podsane_objects::text::lines::for_each_line;
use podsane_objects::text::sniff::first_content;

use super::chains::{Action, Chains};
use super::services::{
    ProxyService, ProxyServices, VirtualAddress, protocol, report, service_in_comment,
};
use crate::formats::format::{Format, Text};
use crate::item::{Item, Sink, Skip};

pub const FORMAT: Format = Format { recognises, read };

/// The chains between `KUBE-SERVICES` and a backend. `KUBE-XLB-` became `KUBE-EXT-` and `KUBE-SVL-` in 1.24.
const SERVICE_CHAINS: &[&str] = &[
    "KUBE-SVC-",
    "KUBE-SVL-",
    "KUBE-EXT-",
    "KUBE-FW-",
    "KUBE-XLB-",
    "KUBE-SEP-",
];

fn recognises(text: &Text) -> bool {
    matches!(
        first_content(text.head()).trim_ascii(),
        b"*nat" | b"*filter" | b"*mangle" | b"*raw" | b"*security"
    )
}

fn read(Text { file, buffer, .. }: Text, sink: &mut dyn Sink) {
    let mut save = Save::default();
    let result = for_each_line(buffer, |number, line| save.read_line(number, line));
    if !save.names_kube_proxy && !file.is_named() {
        return sink.skip(
            file,
            Skip::Unrelated("iptables rules, but not kube-proxy's"),
        );
    }
    let result = result.and_then(|()| match save.table {
        Some(_) => Err(Failure::new("cut short: the last table has no COMMIT")),
        None => Ok(()),
    });
    if result.is_ok() && !save.has_nat && !save.services.0.is_empty() {
        sink.put(Item::Note(file.notice(
            None,
            "not read: it lacks the table nat; run iptables-save without -t",
        )));
        return sink.put(Item::FileRead(file.clone()));
    }
    report(file, "iptables", result.map(|()| save.services), sink);
}

#[derive(Default)]
struct Save {
    /// The one that is open.
    table: Option<String>,
    has_nat: bool,
    names_kube_proxy: bool,
    chains: Chains,
    services: ProxyServices,
}

impl Save {
    fn read_line(&mut self, number: u64, line: &str) -> Result<(), Failure> {
        self.names_kube_proxy = self.names_kube_proxy || line.contains("KUBE-");
        if let Some(table) = line.strip_prefix('*') {
            self.has_nat |= table == "nat";
            if self.table.replace(table.into()).is_some() {
                return Err(Failure::new(
                    "cut short: the table before this one has no COMMIT",
                ));
            }
        } else if line == "COMMIT" {
            self.table = None;
            self.chains.resolve(&mut self.services)?;
        } else if let Some(rule) = Rule::parse(line) {
            match self.table.as_deref() {
                Some("nat") => self.read_nat_rule(number, &rule),
                Some("filter") => self.read_filter_rule(number, &rule),
                _ => {}
            }
        }
        Ok(())
    }

    fn read_nat_rule(&mut self, line: u64, rule: &Rule) {
        let is_service_chain =
            |name: &str| SERVICE_CHAINS.iter().any(|start| name.starts_with(start));
        if rule.chain == "KUBE-SERVICES" && is_service_chain(rule.target) {
            if let Some(address) = rule.virtual_address() {
                self.chains.enter(address, rule.service(line), rule.target);
            }
        } else if is_service_chain(rule.chain) && is_service_chain(rule.target) {
            self.chains
                .append(rule.chain, Action::Jump(rule.target.into()));
        } else if is_service_chain(rule.chain) && rule.target == "DNAT" {
            // An iptables that is older than kube-proxy's prints `[unsupported revision]` or `:0` here.
            let action = rule
                .to_destination
                .parse()
                .map_or(Action::Unreadable(Some(line)), Action::Backend);
            self.chains.append(rule.chain, action);
        }
    }

    fn read_filter_rule(&mut self, line: u64, rule: &Rule) {
        if matches!(rule.chain, "KUBE-SERVICES" | "KUBE-EXTERNAL-SERVICES")
            && matches!(rule.target, "REJECT" | "DROP")
            && let Some(address) = rule.virtual_address()
        {
            self.services.add(address, rule.service(line));
        }
    }
}

/// A part that the rule lacks, or negates, is empty.
#[derive(Default)]
struct Rule<'a> {
    chain: &'a str,
    destination: &'a str,
    protocol: &'a str,
    port: &'a str,
    comment: &'a str,
    target: &'a str,
    to_destination: &'a str,
}

impl<'a> Rule<'a> {
    /// None unless the line appends to a chain of Kubernetes. With `-c`, counters come first.
    fn parse(line: &'a str) -> Option<Self> {
        let line = if line.starts_with('[') {
            line.split_once("] ")?.1
        } else {
            line
        };
        if !line.starts_with("-A KUBE-") {
            return None;
        }
        let (mut rule, mut words) = (Self::default(), words(line));
        while let Some(option) = words.next() {
            let part = match option {
                "!" => {
                    words.next();
                    continue;
                }
                "-A" => &mut rule.chain,
                "-d" => &mut rule.destination,
                "-p" => &mut rule.protocol,
                "--dport" => &mut rule.port,
                "--comment" => &mut rule.comment,
                "-j" => &mut rule.target,
                "--to-destination" => &mut rule.to_destination,
                _ => continue,
            };
            *part = words.next().unwrap_or_default();
        }
        Some(rule)
    }

    /// None for a node port, which has no address of its own.
    fn virtual_address(&self) -> Option<VirtualAddress> {
        let ip = self.destination.split('/').next()?.parse().ok()?;
        Some(VirtualAddress {
            socket: SocketAddr::new(ip, self.port.parse().ok()?),
            protocol: protocol(self.protocol)?,
        })
    }

    fn service(&self, line: u64) -> ProxyService {
        ProxyService {
            service: service_in_comment(self.comment),
            line: Some(line),
            ..ProxyService::default()
        }
    }
}

/// A quoted text is one word. kube-proxy's comments hold no quote themselves.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let pieces = line.split('"').zip([false, true].into_iter().cycle());
    pieces
        .flat_map(|(piece, is_quoted)| piece.split(move |c| c == ' ' && !is_quoted))
        .filter(|word| !word.is_empty())
}
