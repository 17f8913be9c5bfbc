//! Whom NetworkPolicies admit to a Service's pods, when the question names no client.

use super::wording::{policy_name, some_of};
use crate::Kind;
use crate::cluster::network_policy::{Truth, Uncertainty};
use crate::cluster::scope::Proof;
use crate::cluster::{Backend, Cluster, Labelled};
use crate::model::{Direction, Meta, NetworkPolicy, Peer, PolicyRule, Selector, Service};
use crate::report::remedy::Step;
use crate::rules::manifests::network_policy_shuts_service;
use crate::run::query::answer::{Answer, Fact};
use crate::run::query::diagnosis::{Cause, Diagnosis, Health};

const ENFORCEMENT: &str = "podsane cannot see whether the network plugin enforces NetworkPolicies, or what a mesh or a firewall refuses.";

/// A rule that opens a port, or may do so.
struct Opening<'a> {
    policy: &'a NetworkPolicy,
    rule: &'a PolicyRule,
    /// It is known that its peers match no pod now.
    admits_nobody: bool,
}

/// One port of one backend, with the rules that open it.
struct PortAccess<'a> {
    /// As in "8080/TCP".
    name: String,
    openings: Vec<Opening<'a>>,
}

/// What the policies do to one backend of a Service.
struct Access<'a> {
    backend: &'a Backend,
    isolating: Vec<(&'a NetworkPolicy, Truth<'a>)>,
    ports: Vec<PortAccess<'a>>,
    /// Why something else than `isolating` may decide.
    gap: Option<Uncertainty<'a>>,
}

impl PortAccess<'_> {
    fn is_closed(&self) -> bool {
        self.openings.iter().all(|it| it.admits_nobody)
    }
}

fn gap<'a>(backend: &'a Backend, cluster: &'a Cluster) -> Option<Uncertainty<'a>> {
    let overruling = cluster.overruling_policy(backend);
    overruling
        .or(cluster.unconfirmed_policies(backend))
        .or(cluster.unapplied_changes(backend))
}

impl<'a> Access<'a> {
    fn new(service: &Service, backend: &'a Backend, cluster: &'a Cluster) -> Self {
        let isolating = cluster.isolating(backend, Direction::Ingress);
        let openings = |opens: &dyn Fn(&'a PolicyRule) -> bool| {
            let mut openings = Vec::new();
            for &(policy, _) in &isolating {
                let rules = policy.rules(Direction::Ingress).unwrap_or_default();
                openings.extend(rules.iter().filter(|rule| opens(rule)).map(|rule| {
                    Opening {
                        policy,
                        rule,
                        admits_nobody: !rule.peers.is_empty()
                            && rule
                                .peers
                                .iter()
                                .all(|it| matches_nobody(policy, it, cluster)),
                    }
                }));
            }
            openings
        };
        let ports = if service.is_headless() {
            // Its clients choose a port themselves.
            vec![PortAccess {
                name: "its pods".into(),
                openings: openings(&|_| true),
            }]
        } else {
            let targets = service
                .ports
                .iter()
                .filter_map(|port| Some((port.resolve(backend.template())?, &port.protocol)));
            let access = targets.map(|(number, protocol)| PortAccess {
                name: format!("{number}/{protocol}"),
                openings: openings(&|rule| {
                    !cluster
                        .opens_port(rule, number, protocol, Some(backend))
                        .is_no()
                }),
            });
            access.collect()
        };
        Self {
            backend,
            isolating,
            ports,
            gap: gap(backend, cluster),
        }
    }

    /// Whether nothing but the rules that were read can admit a client.
    fn is_decided(&self) -> bool {
        self.gap.is_none()
            && !self.backend.template().host_network
            && self.isolating.iter().any(|(_, applies)| applies.is_yes())
    }

    fn is_closed(&self) -> bool {
        self.is_decided() && self.looks_closed()
    }

    fn looks_closed(&self) -> bool {
        !self.isolating.is_empty()
            && !self.ports.is_empty()
            && self.ports.iter().all(PortAccess::is_closed)
    }

    fn policy_names(&self) -> impl Iterator<Item = String> {
        self.isolating.iter().map(|(policy, _)| policy_name(policy))
    }
}

/// Whether the input shows all the pods that `peer` could match, and it matches none of them and no template.
fn matches_nobody(policy: &NetworkPolicy, peer: &Peer, cluster: &Cluster) -> bool {
    let shows_all = match peer {
        Peer::Pods {
            namespaces: Some(_),
            ..
        } => cluster.scope.is_complete(Kind::Pod),
        _ => cluster.scope.covers(Kind::Pod, &policy.meta.namespace) == Some(Proof::Complete),
    };
    shows_all
        && policy.meta.from_cluster
        && !cluster.scope.has_undecodable_anywhere(Kind::Pod)
        && matches_nothing_read(policy, peer, cluster)
}

/// Whether `peer` stands for pods, and matches no pod or template of the input.
fn matches_nothing_read(policy: &NetworkPolicy, peer: &Peer, cluster: &Cluster) -> bool {
    let Peer::Pods { namespaces, pods } = peer else {
        return false;
    };
    let mut backends = cluster.all_backends().iter();
    !namespaces
        .as_ref()
        .is_some_and(|selector| selector.stands_for_hosts())
        && backends.all(|backend| {
            cluster
                .selects_peer(policy, namespaces.as_ref(), pods, backend)
                .is_no()
        })
}

/// If the policies admit nobody of the input to some of the Service's pods, the selectors of the namespaces in which a
/// pod that was not read could be admitted.
pub(crate) fn namespaces_of_unseen_peers<'a>(
    service: &'a Service,
    cluster: &'a Cluster,
) -> Vec<&'a Selector> {
    let mut selectors = Vec::new();
    for access in accesses(service, cluster) {
        let openings = || access.ports.iter().flat_map(|port| &port.openings);
        let admits_nothing_read = |Opening { policy, rule, .. }: &Opening<'_>| {
            !rule.peers.is_empty()
                && rule
                    .peers
                    .iter()
                    .all(|peer| matches_nothing_read(policy, peer, cluster))
        };
        if !openings().all(admits_nothing_read) {
            continue;
        }
        for peer in openings().flat_map(|opening| &opening.rule.peers) {
            if let Peer::Pods {
                namespaces: Some(selector),
                ..
            } = peer
            {
                selectors.push(selector);
            }
        }
    }
    selectors
}

/// One for each group of like pods. Empty if the input does not tell which workloads are meant.
fn accesses<'a>(service: &'a Service, cluster: &'a Cluster) -> Vec<Access<'a>> {
    let groups = cluster.lasting_backends(service);
    let backends = groups
        .first()
        .filter(|_| groups.len() == 1 && service.selects_pods());
    backends
        .into_iter()
        .flatten()
        .map(|backend| Access::new(service, backend, cluster))
        .collect()
}

fn explain_closed(closed: &[&Access<'_>]) -> Cause {
    let policies = some_of(closed.iter().flat_map(|it| it.policy_names()));
    let ports = || closed.iter().flat_map(|it| &it.ports);
    let rest = match ports().flat_map(|port| &port.openings).next() {
        Some(opening) => format!(
            "admits {}, but there is no such pod",
            opening.rule.describe_peers()
        ),
        None => format!(
            "opens nothing for {}",
            some_of(ports().map(|port| port.name.clone()))
        ),
    };
    Cause::new(format!(
        "NetworkPolicy isolates the pods ({policies}) and {rest}."
    ))
}

pub(super) fn remedy() -> Step {
    Step::advice("ask again with --from pod/NAME, to get a policy that admits that client")
}

pub(super) fn check_service(diagnosis: &mut Diagnosis, service: &Service, cluster: &Cluster) {
    let accesses = accesses(service, cluster);
    let closed: Vec<_> = accesses.iter().filter(|it| it.is_closed()).collect();
    if closed.is_empty() {
        let looks_closed = !accesses.is_empty() && accesses.iter().all(Access::looks_closed);
        if let Some(gap) = accesses
            .iter()
            .find_map(|it| it.gap)
            .filter(|_| looks_closed)
        {
            let summary = format!("The NetworkPolicies that were read allow no client, but {gap}.");
            diagnosis.worsen(Health::Unknown, summary, None);
        }
        if service.meta.from_cluster {
            check_first_port(diagnosis, &accesses);
        }
        return;
    }
    let is_all = closed.len() == accesses.len() && cluster.outside_backends(service).is_empty();
    if service.meta.from_cluster && diagnosis.state < Health::Down {
        if is_all {
            diagnosis.worsen(
                Health::Down,
                "NetworkPolicy does not allow any client.",
                None,
            );
            diagnosis.effect =
                Some("If the network plugin enforces this, connections time out.".into());
        } else {
            diagnosis.worsen(
                Health::Degraded,
                "NetworkPolicy does not allow any client to reach some of its pods.",
                None,
            );
        }
    }
    // A finding tells more, such as which port the policy opens by mistake.
    let mut keys = diagnosis
        .causes
        .iter()
        .filter_map(|cause| cause.finding.as_ref());
    if !keys.any(|key| key.starts_with(network_policy_shuts_service::RULE.name)) {
        diagnosis.add_cause(explain_closed(&closed));
        diagnosis.add_step(remedy());
    }
}

/// A port for metrics or administration is often closed on purpose. A Service's first port is what clients use.
fn check_first_port(diagnosis: &mut Diagnosis, accesses: &[Access<'_>]) {
    let is_closed = |access: &&Access<'_>| {
        access.is_decided()
            && access
                .ports
                .first()
                .is_some_and(|port| port.openings.is_empty())
    };
    if let Some(access) = accesses.iter().find(is_closed) {
        let port = &access.ports[0].name;
        diagnosis.worsen(
            Health::Degraded,
            format!("NetworkPolicy does not allow any client on {port}."),
            None,
        );
        let policies = some_of(access.policy_names());
        diagnosis.add_cause(Cause::new(format!(
            "NetworkPolicy isolates the pods ({policies}) and opens only other ports."
        )));
        diagnosis.add_step(remedy());
    }
}

pub(super) fn check_pod(answer: &mut Answer, backend: &Backend, cluster: &Cluster) {
    let services = cluster.services_selecting(backend.meta(), backend.labels());
    let accesses: Vec<_> = services
        .map(|service| Access::new(service, backend, cluster))
        .collect();
    let closed: Vec<_> = accesses.iter().filter(|it| it.is_closed()).collect();
    let is_closed = !closed.is_empty()
        && closed.len() == accesses.len()
        && backend.pod().is_some_and(|pod| pod.is_active());
    if let Some(diagnosis) = answer.diagnosis.as_mut().filter(|_| is_closed) {
        diagnosis.worsen(
            Health::Down,
            "It is Ready, but NetworkPolicy does not allow any client.",
            None,
        );
        diagnosis.add_cause(explain_closed(&closed));
        diagnosis.add_step(remedy());
        answer.summary = diagnosis.summary.clone();
    }
}

pub(super) fn add_service_facts(answer: &mut Answer, service: &Service, cluster: &Cluster) {
    let accesses = accesses(service, cluster);
    let mut lines: Vec<(Fact, Vec<String>)> = Vec::new();
    for access in &accesses {
        for fact in access_facts(access) {
            let name = access.backend.meta().name.to_string();
            match lines.iter_mut().find(|(own, _)| *own == fact) {
                Some((_, names)) => names.push(name),
                None => lines.push((fact, vec![name])),
            }
        }
    }
    let facts = lines.into_iter().map(|(mut fact, mut names)| {
        names.dedup();
        if names.len() < accesses.len() {
            fact.text = format!(
                "{} (for pods like {})",
                fact.text,
                some_of(names.into_iter())
            );
        }
        fact
    });
    answer.add("policies", "Who may connect", facts);
    note_gaps(answer, accesses.iter().filter_map(|it| it.gap));
    if accesses.iter().any(|it| !it.isolating.is_empty()) {
        note_unchecked(answer, &service.meta);
    }
}

fn access_facts(access: &Access<'_>) -> Vec<Fact> {
    if access.isolating.is_empty() {
        let fact = Fact::new("anyone, since no NetworkPolicy isolates its pods".into());
        return Vec::from_iter(access.gap.is_none().then_some(fact));
    }
    let mut facts = Vec::new();
    for port in &access.ports {
        let is_fault = access.is_decided() && port.is_closed();
        if port.openings.is_empty() {
            let text = format!(
                "no rule of {} opens {}",
                some_of(access.policy_names()),
                port.name
            );
            facts.push(Fact::about(&access.isolating[0].0.meta, text).faulty_if(is_fault));
        }
        facts.extend(port.openings.iter().map(
            |Opening {
                 policy,
                 rule,
                 admits_nobody,
             }| {
                let rest = if *admits_nobody {
                    ", but there is no such pod"
                } else {
                    ""
                };
                let text = format!(
                    "{} opens {} to {}{rest}",
                    policy.meta,
                    rule.describe_ports(),
                    rule.describe_peers()
                );
                Fact::about(&policy.meta, text).faulty_if(is_fault)
            },
        ));
    }
    if access.backend.template().host_network {
        facts.push(Fact::new(
            "most network plugins apply no policy to these pods, which use the host's network"
                .into(),
        ));
    }
    facts
}

/// The policies that isolate a pod in each direction, with what they allow.
pub(super) fn pod_facts(answer: &mut Answer, backend: &Backend, cluster: &Cluster) -> Vec<Fact> {
    let gap = gap(backend, cluster);
    let mut facts = Vec::new();
    for direction in [Direction::Ingress, Direction::Egress] {
        let isolating = cluster.isolating(backend, direction);
        if isolating.is_empty() && gap.is_none() {
            facts.push(Fact::new(format!(
                "no NetworkPolicy isolates its {direction}"
            )));
        }
        for (policy, applies) in isolating {
            let rules = policy.rules(direction).unwrap_or_default().iter();
            let rules = rules.map(|it| {
                format!(
                    "{} {} {}",
                    it.describe_ports(),
                    direction.peers_field(),
                    it.describe_peers()
                )
            });
            let allowed = Some(some_of(rules)).filter(|text| !text.is_empty());
            let verb = if applies.is_yes() {
                "isolates"
            } else {
                "may isolate"
            };
            let text = format!(
                "{} {verb} its {direction}, and allows {}",
                policy.meta,
                allowed.as_deref().unwrap_or("nothing")
            );
            facts.push(Fact::about(&policy.meta, text));
            note_unchecked(answer, backend.meta());
        }
    }
    note_gaps(answer, gap.into_iter());
    facts
}

fn note_gaps<'a>(answer: &mut Answer, gaps: impl Iterator<Item = Uncertainty<'a>>) {
    let mut sentences: Vec<_> = gaps
        .map(|gap| format!("podsane cannot see who may connect, since {gap}."))
        .collect();
    sentences.sort();
    sentences.dedup();
    answer.unchecked.extend(sentences);
}

/// Tells the limits of anything that an answer says of policies, once.
pub(super) fn note_unchecked(answer: &mut Answer, subject: &Meta) {
    if answer
        .unchecked
        .iter()
        .all(|sentence| sentence != ENFORCEMENT)
    {
        answer.unchecked.push(ENFORCEMENT.into());
        if !subject.from_cluster {
            answer
                .unchecked
                .push("The cluster may have more NetworkPolicies than these manifests.".into());
        }
    }
}
