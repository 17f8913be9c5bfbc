//! Follows the connection from each pod of the client to each receiver, and joins the steps that read alike.

use std::net::IpAddr;

use rustc_hash::{FxHashMap, FxHashSet};

use super::destinations::{DialledPort, Receiver, Target};
use super::outcome::Reachability::{self, Allowed, Denied, Partly, Unknown};
use super::outcome::{ReachStep, Stage};
use super::suggestion::Suggestion;
use super::wording::{policy_step, some_of};
use crate::cluster::network_policy::Connection;
use crate::cluster::{Backend, Labelled};
use crate::model::{Direction, Service, socket};
use crate::rules::health::{proxy_backend_missing, proxy_backend_stale};
use crate::run::query::diagnosis::is_fault;
use crate::run::query::inquiry::Inquiry;
use crate::value::address::Family;

/// The most connections, from one pod to one port of another, that one question may cover.
const MOST_CONNECTIONS: usize = 100_000;

pub(super) struct Walked {
    pub result: Reachability,
    /// In the order in which a request passes them.
    pub steps: Vec<ReachStep>,
}

/// The names of the clients and of the receivers for which a step holds.
#[derive(Default)]
struct Ends<'a> {
    /// How many other steps were met before it.
    position: usize,
    clients: FxHashSet<&'a str>,
    receivers: FxHashSet<&'a str>,
}

pub(super) struct Walk<'a> {
    clients: &'a [Backend],
    target: &'a Target<'a>,
    inquiry: &'a Inquiry<'a>,
    steps: FxHashMap<ReachStep, Ends<'a>>,
    all: Ends<'a>,
}

impl<'a> Walk<'a> {
    /// The error says that there are too many connections.
    pub(super) fn new(
        clients: &'a [Backend],
        target: &'a Target<'a>,
        inquiry: &'a Inquiry<'a>,
    ) -> Result<Self, String> {
        let receivers: usize = target.ports.iter().map(|port| port.receivers.len()).sum();
        if clients.len().saturating_mul(receivers) > MOST_CONNECTIONS {
            return Err(format!(
                "that makes more than {MOST_CONNECTIONS} connections to follow; pass one pod with --from, or one port with --port"
            ));
        }
        Ok(Self {
            clients,
            target,
            inquiry,
            steps: FxHashMap::default(),
            all: Ends::default(),
        })
    }

    pub(super) fn run(mut self, suggestion: &mut Suggestion) -> Walked {
        let mut results = Vec::new();
        for port in &self.target.ports {
            for client in self.clients {
                results.push(self.follow_port(client, port, suggestion));
            }
        }
        let mut steps: Vec<_> = self.steps.into_iter().collect();
        steps.sort_by_key(|(step, ends)| (step.stage, ends.position));
        let steps = steps
            .into_iter()
            .map(|(step, ends)| with_ends(step, &ends, &self.all));
        Walked {
            result: Reachability::across(&results),
            steps: steps.collect(),
        }
    }

    fn pass(
        &mut self,
        step: ReachStep,
        client: &'a Backend,
        receiver: Option<&'a Receiver>,
    ) -> Reachability {
        let result = step.result;
        let position = self.steps.len();
        let ends = self.steps.entry(step).or_insert_with(|| Ends {
            position,
            ..Ends::default()
        });
        for ends in [ends, &mut self.all] {
            ends.clients.insert(&client.meta().name);
            ends.receivers.extend(receiver.map(|it| &*it.name));
        }
        result
    }

    /// The Service whose cluster IP the client dials.
    fn proxied_service(&self) -> Option<&'a Service> {
        self.target.service.filter(|service| !service.is_headless())
    }

    fn follow_port(
        &mut self,
        client: &'a Backend,
        port: &'a DialledPort,
        suggestion: &mut Suggestion,
    ) -> Reachability {
        let mut result = Allowed;
        for step in &port.steps {
            result = result.then(self.pass(step.clone(), client, None));
        }
        let mut receivers: Vec<_> = port.receivers.iter().collect();
        if receivers.is_empty() {
            return result;
        }
        if self
            .proxied_service()
            .is_some_and(|service| service.node_local)
        {
            let step = keep_local(&mut receivers, client);
            result = result.then(self.pass(step, client, None));
        }
        if receivers.iter().any(|it| !it.is_terminating) {
            receivers.retain(|it| !it.is_terminating);
        }
        if let Some(step) = self.node_step(client, port) {
            result = result.then(self.pass(step, client, None));
        }
        let mut results = Vec::new();
        for receiver in receivers {
            results.push(self.follow_receiver(client, port, receiver, suggestion));
        }
        result.then(Reachability::across(&results))
    }

    fn follow_receiver(
        &mut self,
        client: &'a Backend,
        port: &'a DialledPort,
        receiver: &'a Receiver,
        suggestion: &mut Suggestion,
    ) -> Reachability {
        let mut result = Allowed;
        if let Some(fault) = &receiver.fault {
            result = self.pass(fault.clone(), client, Some(receiver));
            if result == Denied {
                return result;
            }
        }
        let connection = Connection {
            client,
            destination: receiver.destination(),
            port: receiver.port,
            protocol: &port.protocol,
            through: self.proxied_service().map(|service| (service, port.number)),
        };
        for direction in [Direction::Egress, Direction::Ingress] {
            let decision = self.inquiry.cluster.decide(&connection, direction);
            if decision.allows.is_no() {
                suggestion.allow(&connection, direction, &decision.isolating);
            }
            result = result.then(self.pass(
                policy_step(&connection, direction, &decision),
                client,
                Some(receiver),
            ));
        }
        result
    }

    /// What the proxy on the client's node does with the port, if its rules are in the input.
    fn node_step(&self, client: &Backend, port: &DialledPort) -> Option<ReachStep> {
        let service = self.proxied_service()?;
        let node = client.pod()?.node.as_ref()?;
        let mut evidence = self.inquiry.cluster.node_evidence().iter();
        let evidence =
            evidence.find(|it| it.node.as_ref() == Some(node) && !it.proxy_services.is_empty())?;
        let mut ips = service.addresses().filter_map(|address| address.ip());
        let ip = ips.find(|&ip| port.families.contains(&Family::of(ip)))?;
        // iptables-save prints one family, and the other may not have been collected.
        let mut collected = evidence.proxy_services.iter();
        collected.find(|rules| Family::of(rules.ip) == Family::of(ip))?;
        let frontend = format!("{}/{}", socket(ip, Some(port.number)), port.protocol);
        let mut all_rules = evidence.proxy_services.iter();
        let rules = all_rules
            .find(|it| it.ip == ip && it.port == Some(port.number) && it.protocol == port.protocol);

        // The rules on proxies know which differences are harmless, so only a finding of theirs stops a connection.
        let own = service.meta.reference();
        let findings = self.inquiry.findings(|finding| {
            [
                proxy_backend_missing::RULE.name,
                proxy_backend_stale::RULE.name,
            ]
            .contains(&finding.rule)
                && finding.nodes.contains(node)
                && (finding.object == own || finding.related.iter().any(|it| it.object == own))
        });
        let has_finding = findings.into_iter().any(is_fault);
        let Some(rules) = rules else {
            let result = if has_finding { Denied } else { Unknown };
            return Some(Stage::Node.step(
                result,
                format!("The proxy on {node} has no rule for {frontend}."),
            ));
        };
        let is_listed = |ip: IpAddr| port.receivers.iter().any(|it| it.ip == Some(ip));
        let stale: Vec<_> = rules
            .backends
            .iter()
            .filter(|(ip, _)| !is_listed(*ip))
            .collect();
        let sockets = |backends: Vec<&(IpAddr, Option<i64>)>| {
            some_of(backends.into_iter().map(|&(ip, port)| socket(ip, port)))
        };
        let start = format!("The proxy on {node} sends {frontend} to");
        Some(if rules.backends.is_empty() {
            Stage::Node.step(
                if has_finding { Denied } else { Unknown },
                format!("{start} nothing."),
            )
        } else if has_finding && !stale.is_empty() {
            let result = if stale.len() == rules.backends.len() {
                Denied
            } else {
                Partly
            };
            Stage::Node.step(
                result,
                format!(
                    "{start} {}, which the endpoints do not list.",
                    sockets(stale)
                ),
            )
        } else {
            Stage::Node.step(
                Allowed,
                format!("{start} {}.", sockets(rules.backends.iter().collect())),
            )
        })
    }
}

/// Applies `internalTrafficPolicy: Local`.
fn keep_local(receivers: &mut Vec<&Receiver>, client: &Backend) -> ReachStep {
    const POLICY: &str = "Its internalTrafficPolicy is Local";
    let node = client.pod().and_then(|pod| pod.node.as_deref());
    let (Some(node), true) = (node, receivers.iter().all(|it| it.node().is_some())) else {
        return Stage::Service.step(
            Unknown,
            format!("{POLICY}, and the input does not show on which nodes the pods run."),
        );
    };
    receivers.retain(|it| it.node() == Some(node));
    if receivers.is_empty() {
        Stage::Service.step(
            Denied,
            format!("{POLICY}, and no endpoint is on the client's node, {node}."),
        )
    } else {
        Stage::Service.step(
            Allowed,
            format!("{POLICY}, and the client's node has an endpoint."),
        )
    }
}

/// Says for whom a step holds, unless it holds for all.
fn with_ends(mut step: ReachStep, ends: &Ends<'_>, all: &Ends<'_>) -> ReachStep {
    let part = |word: &str, own: &FxHashSet<&str>, all: &FxHashSet<&str>| {
        let names = own.iter().map(|&name| name.to_owned());
        (!own.is_empty() && own.len() < all.len()).then(|| format!("{word} {}", some_of(names)))
    };
    let parts = [
        part("from", &ends.clients, &all.clients),
        part("to", &ends.receivers, &all.receivers),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if !parts.is_empty() {
        step.text = format!("({}) {}", parts.join(" "), step.text);
    }
    step
}
