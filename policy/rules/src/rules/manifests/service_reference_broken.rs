use std::rc::Rc;

use crate::cluster::context::Context;
use crate::cluster::first_if_all;
use crate::cluster::scope::Proof;
use crate::cluster::{Cluster, Placement};
use crate::model::{PortRef, Referrer, Service, ServicePort, ServiceRef};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::wording::{is_close, is_placeholder};
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::value::kind::KINDS;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-reference-broken",
    topic: MANIFESTS,
    summary: "An Ingress, route, webhook or monitor names a Service or a port that is not there",
    finds: "An Ingress, a Gateway API route, a webhook, an APIService or a ServiceMonitor that names a port which \
        its Service lacks. A missing Service is a warning if one beside it is close in spelling, or if the input is \
        a complete dump. An Ingress that names the Service's `targetPort` is a warning, since ingress-nginx takes \
        that.",
    example: "An HTTPRoute sends to port 8080 of Service `cart`, which has port 80 with the target 8080.",
    hurts: "Each object is valid by itself, so all are accepted. Requests get a 503, metrics go missing, or a \
        webhook fails every write that it covers.",
    remedy: "Name one of the Service's own ports, or correct the Service's name.",
    exempt: "ExternalName Services, backends of other kinds, the AWS load balancer controller's `use-annotation`, \
        and in manifests a missing Service with no look-alike, which may be deployed apart.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::SERVICES,
        Prerequisite::WherePresent(KINDS.referrers),
        Prerequisite::WherePresent(KINDS.monitors),
    ],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    for referrer in &cluster.referrers {
        for reference in referrer
            .references
            .iter()
            .filter(|reference| !is_placeholder(&reference.name))
        {
            let place = cluster.placement_of(&referrer.meta, reference);
            let finding = match &cluster.referred_services(&referrer.meta, reference)[..] {
                [] => missing_service(referrer, reference, place, cluster, findings),
                groups => first_if_all(groups, |services| {
                    missing_port(referrer, reference, services)
                }),
            };
            if let Some(finding) = finding {
                findings.report(finding.keyed(&reference.name).pointer(&reference.pointer));
            }
        }
    }
    for monitor in &cluster.monitors {
        let groups = cluster.monitored_services(monitor);
        for (index, name) in monitor
            .ports
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty() && !is_placeholder(name))
        {
            let Some(names) = names_in(name) else {
                continue;
            };
            let port = PortRef::Name(name.clone());
            let lacks = |services: &[&Rc<Service>]| {
                let message = format!(
                    "{} scrapes port {port}, which no Service that it selects has",
                    monitor.meta
                );
                services
                    .iter()
                    .all(|service| !names.iter().any(|name| service.has_port(name)))
                    .then(|| with_ports(monitor.meta.finding(message), services))
            };
            if let Some(finding) = first_if_all(&groups, lacks) {
                findings.report(
                    finding
                        .keyed(&port)
                        .pointer(format!("/spec/endpoints/{index}/port")),
                );
            }
        }
    }
}

/// A monitor's port is a regular expression over the whole name. This gives the names that it
/// matches if it is a name or a choice of names, as in "http|metrics". Other patterns are not checked.
fn names_in(pattern: &str) -> Option<Vec<PortRef>> {
    let is_literal = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'|');
    let names = pattern.split('|').map(|name| PortRef::Name(name.into()));
    pattern.bytes().all(is_literal).then(|| names.collect())
}

fn with_ports(finding: Finding, services: &[&Rc<Service>]) -> Finding {
    let related = services.iter().map(|service| {
        let ports: Vec<_> = service.ports.iter().map(ServicePort::describe).collect();
        service.meta.related(
            "service",
            "refers to",
            format!(
                "has {}",
                if ports.is_empty() {
                    "no port".into()
                } else {
                    ports.join(", ")
                }
            ),
        )
    });
    finding
        .all_related(related, services.len())
        .advice("name one of the Service's own ports, and not its targetPort")
}

fn missing_port(
    referrer: &Referrer,
    reference: &ServiceRef,
    services: &[&Rc<Service>],
) -> Option<Finding> {
    let port = reference
        .port
        .as_ref()
        .filter(|port| !matches!(port, PortRef::Name(name) if is_placeholder(name)))?;
    if services.iter().any(|service| service.has_port(port)) {
        return None;
    }
    let message = format!(
        "{} sends traffic to port {port} of Service {}, which has no such port",
        referrer.meta, reference.name
    );
    let finding = with_ports(referrer.meta.finding(message), services).keyed(port);
    // ingress-nginx also takes a Service's targetPort, which other controllers refuse.
    let is_target = services
        .iter()
        .flat_map(|service| &service.ports)
        .any(|own| own.target == *port);
    Some(
        finding.at_most(if is_target && referrer.meta.kind == Kind::Ingress {
            Severity::Warning
        } else {
            Severity::Error
        }),
    )
}

fn missing_service(
    referrer: &Referrer,
    reference: &ServiceRef,
    place: Placement<'_>,
    cluster: &Cluster,
    findings: &mut Findings<'_>,
) -> Option<Finding> {
    let (meta, scope) = (&referrer.meta, &cluster.scope);
    let proof = scope.proof_of_absence(Kind::Service, place.namespace, &reference.name);
    if meta.from_cluster && proof.is_none() || scope.has_undecodable_anywhere(Kind::Service) {
        findings.unjudged(meta.source, Kind::Service, place.namespace);
        return None;
    }
    let neighbours = cluster
        .service_index()
        .own(place)
        .flat_map(|table| table.around(&reference.name));
    // Whoever also spells the look-alike rightly means two Services, such as `app` and `api`.
    let is_named_too = |name| referrer.references.iter().any(|other| other.name == name);
    let close = neighbours
        .filter(|it| {
            is_close(&it.meta.name, &reference.name) && !is_named_too(it.meta.name.clone())
        })
        .min_by_key(|it| it.meta.sort_key());
    let is_all_read = scope
        .unit(meta.unit)
        .is_none_or(|unit| unit.unread.is_none());
    let is_gone = meta.from_cluster && proof == Some(Proof::Complete);
    let finding = (meta.finding(format!(
        "{meta} sends traffic to Service {}, which is missing",
        reference.name
    )))
    .at_most(if is_all_read {
        Severity::Warning
    } else {
        Severity::Info
    })
    .onset(Onset::after(meta.created.filter(|_| meta.from_cluster)))
    .advice("correct the name, or create the Service");
    match close {
        Some(service) => Some(finding.related(service.meta.related("nearest", "near miss", ""))),
        None => is_gone.then_some(finding),
    }
}
