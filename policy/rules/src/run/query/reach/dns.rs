//! Whether a client may look names up, whether the Service's name resolves, and whether cluster DNS is down.

use super::destinations::Target;
use super::outcome::Reachability::{self, Allowed, Denied, Partly, Unknown};
use super::outcome::{ReachStep, Stage};
use super::request::WantedPort;
use super::suggestion::Suggestion;
use super::walk::Walk;
use super::wording::policy_step;
use crate::cluster::network_policy::{Connection, Destination};
use crate::cluster::{Backend, Cluster, Labelled};
use crate::model::{Direction, Meta, PortRef, PortSet, Resolver, Service};
use crate::rules::shared::cluster_dns::is_cluster_dns;
use crate::run::query::answer::Fact;
use crate::run::query::diagnosis::{Cause, Diagnosis, Health};
use crate::run::query::inquiry::Inquiry;
use crate::run::query::service_verdict::ServicePath;

const DNS_PORT: i64 = 53;
/// OpenShift's DNS pods listen here.
const UNPRIVILEGED_DNS_PORT: i64 = 5353;

/// The Service through which the cluster's pods look names up. A node's cache may have a second one to the same pods.
pub(super) fn cluster_dns(cluster: &Cluster) -> Option<&Service> {
    let services = cluster
        .services
        .iter()
        .filter(|it| it.meta.from_cluster && is_cluster_dns(it));
    services
        .min_by_key(|it| &*it.meta.name != "kube-dns")
        .map(|it| &**it)
}

/// Whether all of `clients` may ask their resolver.
pub(super) fn look_up(
    clients: &[Backend],
    inquiry: &Inquiry<'_>,
    suggestion: &mut Suggestion,
) -> ReachStep {
    let cluster = inquiry.cluster;
    let mut missing = Suggestion::default();
    let mut step = match (
        cluster_dns(cluster),
        clients
            .iter()
            .map(|it| it.template().resolver)
            .find(|it| *it != Resolver::Cluster),
    ) {
        (_, Some(resolver)) => other_resolver(resolver, clients, cluster, &mut missing),
        (Some(service), None) => through_service(service, clients, inquiry, &mut missing),
        (None, None) => {
            let step = any_resolver(clients, cluster, &mut missing);
            match step.result {
                Unknown if !step.policies.is_empty() => ReachStep {
                    text: "The client is isolated, and the input does not show the DNS pods that its rules would have to match.".into(),
                    ..step
                },
                _ => step,
            }
        }
    };
    step.stage = Stage::Dns;
    if matches!(step.result, Denied | Partly) {
        missing.add_tcp();
        suggestion.absorb(missing);
    }
    step
}

/// The client's egress to a resolver at an address that is not known.
fn egress(
    clients: &[Backend],
    port: i64,
    is_outside: bool,
    cluster: &Cluster,
    missing: &mut Suggestion,
) -> ReachStep {
    let mut steps = Vec::new();
    for client in clients {
        let destination = Destination::Address {
            ip: None,
            is_outside,
        };
        let connection = Connection {
            client,
            destination,
            port,
            protocol: "UDP",
            through: None,
        };
        let decision = cluster.decide(&connection, Direction::Egress);
        if decision.allows.is_no() {
            missing.allow(&connection, Direction::Egress, &decision.isolating);
        }
        steps.push(policy_step(&connection, Direction::Egress, &decision));
    }
    let results: Vec<_> = steps.iter().map(|step| step.result).collect();
    deciding_step(Reachability::across(&results), &steps)
}

/// The first of `steps` that explains `result`, with that result.
fn deciding_step(result: Reachability, steps: &[ReachStep]) -> ReachStep {
    let explains =
        |step: &&ReachStep| step.result == result || result == Partly && step.result == Denied;
    match steps.iter().find(explains) {
        Some(step) => ReachStep {
            result,
            ..step.clone()
        },
        None => Stage::Dns.step(result, "The input does not decide this."),
    }
}

/// What holds wherever the resolver is. It is denied only if no rule opens a DNS port to anything.
fn any_resolver(clients: &[Backend], cluster: &Cluster, missing: &mut Suggestion) -> ReachStep {
    let step = egress(clients, DNS_PORT, false, cluster, missing);
    let names_udp_port = |client: &Backend| {
        let policies = cluster.isolating(client, Direction::Egress);
        let rules = policies
            .iter()
            .filter_map(|(policy, _)| policy.rules(Direction::Egress));
        let mut ports = rules.flatten().flat_map(|rule| &rule.ports);
        ports.any(|port| &*port.protocol == "UDP" && matches!(port.ports, PortSet::Name(_)))
    };
    let unprivileged = egress(
        clients,
        UNPRIVILEGED_DNS_PORT,
        false,
        cluster,
        &mut Suggestion::default(),
    );
    if step.result != Allowed
        && (unprivileged.result != step.result || clients.iter().any(names_udp_port))
    {
        return ReachStep {
            result: Unknown,
            ..step
        };
    }
    step
}

fn other_resolver(
    resolver: Resolver,
    clients: &[Backend],
    cluster: &Cluster,
    missing: &mut Suggestion,
) -> ReachStep {
    let step = any_resolver(clients, cluster, missing);
    let text = match resolver {
        _ if step.result == Denied => return step,
        Resolver::Custom => {
            "The client's dnsPolicy is None, and podsane does not check the name servers of its dnsConfig."
        }
        _ if clients[0].template().host_network => {
            "The client asks its node's resolver, which usually knows no Service. \
             On the host's network, cluster DNS needs dnsPolicy ClusterFirstWithHostNet."
        }
        _ => {
            "The client's dnsPolicy is Default, so it asks its node's resolver, which usually knows no Service."
        }
    };
    Stage::Dns.step(Unknown, text)
}

fn through_service(
    service: &Service,
    clients: &[Backend],
    inquiry: &Inquiry<'_>,
    missing: &mut Suggestion,
) -> ReachStep {
    let cluster = inquiry.cluster;
    let diagnosis = ServicePath::new(service, inquiry).diagnose();
    let is_cache = |backend: &Backend| backend.labels().get("k8s-app") == Some("node-local-dns");
    // A cache on each node, or a cloud's DNS, answers at a host address that no selector matches.
    let has_host_resolver =
        diagnosis.state == Health::Idle || cluster.all_backends().iter().any(is_cache);
    let port = WantedPort {
        port: PortRef::Number(DNS_PORT),
        protocol: Some("UDP"),
    };
    let walked = Target::of_service(service, Some(&port), &clients[0], cluster)
        .and_then(|target| Ok(Walk::new(clients, &target, inquiry)?.run(missing)));
    let Ok(walked) = walked else {
        return Stage::Dns.step(
            Unknown,
            "The client has too many pods to follow to cluster DNS.",
        );
    };
    let step = deciding_step(walked.result, &walked.steps);
    let to_host = egress(clients, DNS_PORT, true, cluster, &mut Suggestion::default());
    let is_of_policy = matches!(step.stage, Stage::Egress | Stage::Ingress);
    let dns = &service.meta;
    let (result, text) = match step.result {
        _ if diagnosis.state == Health::Idle => (Unknown, format!("{dns} is scaled to zero, so something else may answer look-ups.")),
        Allowed if !has_host_resolver || to_host.result == Allowed => {
            (Allowed, format!("Nothing that was read stops look-ups at {dns}."))
        }
        Allowed => (Unknown, "The nodes run a DNS cache. No selector matches its address, and the client's rules may not allow it.".into()),
        Denied | Partly if is_of_policy && to_host.result != Denied && (has_host_resolver || step.stage == Stage::Egress) => {
            (Unknown, format!("NetworkPolicy does not allow look-ups at {dns}, but may allow them at a cache on the node."))
        }
        result => (result, format!("Look-ups go to {dns}. {}", step.text)),
    };
    ReachStep {
        result,
        text,
        ..step
    }
}

/// What there is to say of the Service's own name.
pub(super) fn name_step(
    service: &Service,
    target: &Target<'_>,
    client: &Meta,
) -> Option<ReachStep> {
    let Meta {
        name, namespace, ..
    } = &service.meta;
    let mut steps = target.ports.iter().flat_map(|port| &port.steps);
    if service.is_headless()
        && steps.any(|step| step.stage == Stage::Endpoints && step.result == Denied)
    {
        return Some(Stage::Dns.step(
            Denied,
            format!(
                "The name {name} does not resolve, since a headless Service needs a ready endpoint."
            ),
        ));
    }
    let text = format!(
        "From namespace {}, the name is {name}.{namespace}, and not just {name}.",
        client.namespace
    );
    let is_elsewhere =
        client.namespace != *namespace && !client.namespace_unset && !service.meta.namespace_unset;
    is_elsewhere.then(|| Stage::Dns.step(Allowed, text))
}

/// Cluster DNS and its verdict, if it is down and is not `subject` itself.
fn outage<'a>(subject: &Service, inquiry: &'a Inquiry<'a>) -> Option<(&'a Service, Diagnosis)> {
    let dns = cluster_dns(inquiry.cluster)
        .filter(|_| subject.meta.from_cluster && !is_cluster_dns(subject))?;
    let diagnosis = ServicePath::new(dns, inquiry).diagnose();
    (diagnosis.state == Health::Down).then_some((dns, diagnosis))
}

pub(super) fn outage_fact(subject: &Service, inquiry: &Inquiry<'_>) -> Option<Fact> {
    let (dns, _) = outage(subject, inquiry)?;
    let text = format!(
        "its name does not resolve, since cluster DNS ({}) is down",
        dns.meta
    );
    Some(Fact::about(&dns.meta, text).faulty_if(true))
}

pub(super) fn check_cluster_dns(
    diagnosis: &mut Diagnosis,
    subject: &Service,
    inquiry: &Inquiry<'_>,
) {
    let Some((dns, outage)) = outage(subject, inquiry) else {
        return;
    };
    let meta = &dns.meta;
    diagnosis.worsen(
        Health::Degraded,
        "Clients cannot look its name up, since cluster DNS is down.",
        outage.since,
    );
    diagnosis.add_cause(Cause::new(format!(
        "Cluster DNS, {meta}, is down. {}",
        outage.summary
    )));
    diagnosis.adopt(outage);
}
