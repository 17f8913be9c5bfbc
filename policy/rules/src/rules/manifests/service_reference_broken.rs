use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::first_if_all;
use crate::cluster::scope::Proof;
use crate::model::{Meta, Monitor, PortRef, Referrer, Service, ServicePort, ServiceRef};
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
    finds: "An Ingress, a Gateway API route, a webhook, an APIService or a ServiceMonitor that \
        names a port which its Service lacks. A missing Service is a warning if the dump is \
        complete, or if a Service beside it has nearly that name. So is a ServiceMonitor that \
        selects nothing and misses a Service by one label.",
    example: "An HTTPRoute sends to port 8080 of Service `cart`, which has port 80 with the target \
        8080.",
    hurts: "Requests get a 503, metrics go missing, or a webhook fails every write that it \
        covers.",
    remedy: "Name one of the Service's own ports. Correct the Service's name or the monitor's \
        selector.",
    exempt: "ExternalName Services, port patterns, and a missing Service that may be deployed \
        separately. A Service of the same name in another unit is info.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::SERVICES,
        Prerequisite::WherePresent(KINDS.referrers),
        Prerequisite::WherePresent(KINDS.monitors),
    ],
    also_reads: &[],
    checks: &[
        Check::Cluster(check_referrers),
        Check::Cluster(check_monitors),
    ],
};

fn check_referrers(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    for referrer in &cluster.referrers {
        for reference in referrer
            .references
            .iter()
            .filter(|reference| !is_placeholder(&reference.name))
        {
            let finding = match &cluster.referred_services(&referrer.meta, reference)[..] {
                [] => missing_service(referrer, reference, cluster, findings),
                groups => first_if_all(groups, |services| {
                    missing_port(referrer, reference, services)
                }),
            };
            if let Some(finding) = finding {
                findings.report(finding.keyed(&reference.name).pointer(&reference.pointer));
            }
        }
    }
}

fn check_monitors(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    let mut idle = Vec::new();
    let mut scraped = FxHashSet::default();
    for monitor in &cluster.monitors {
        let groups = cluster.monitored_services(monitor);
        scraped.extend(groups.iter().flatten().map(|service| Rc::as_ptr(service)));
        if groups.is_empty() {
            idle.push(monitor);
        }
        for (index, pattern) in monitor.ports.iter().enumerate() {
            if let Some(finding) = first_if_all(&groups, |services| {
                unscraped_port(monitor, pattern, services)
            }) {
                findings.report(finding.pointer(format!("/spec/endpoints/{index}/port")));
            }
        }
    }
    for monitor in idle {
        // A Service that has a monitor of its own is not the one that was meant.
        let near = cluster.services_near(monitor).into_iter();
        let missed = near.filter(|service| !scraped.contains(&Rc::as_ptr(service)));
        if let Some(finding) = missed
            .filter_map(|service| missed_service(monitor, service))
            .next()
        {
            let is_sure = is_all_read(&monitor.meta, cluster)
                && !cluster.scope.has_undecodable_anywhere(Kind::Service);
            findings.report(finding.at_most(if is_sure {
                Severity::Warning
            } else {
                Severity::Info
            }));
        }
    }
}

/// Whether no file of the object's unit was left unread. Such a file may hold what seems to be
/// missing.
fn is_all_read(meta: &Meta, cluster: &Cluster) -> bool {
    cluster
        .scope
        .unit(meta.unit)
        .is_none_or(|unit| unit.unread.is_none())
}

fn unscraped_port(
    monitor: &Monitor,
    pattern: &Rc<str>,
    services: &[&Rc<Service>],
) -> Option<Finding> {
    let names = names_in(pattern).filter(|_| !pattern.is_empty() && !is_placeholder(pattern))?;
    if services
        .iter()
        .any(|service| names.iter().any(|name| service.has_port(name)))
    {
        return None;
    }
    let port = PortRef::Name(pattern.clone());
    let message = format!(
        "{} scrapes port {port}, which no Service that it selects has",
        monitor.meta
    );
    Some(with_ports(monitor.meta.finding(message), services).keyed(&port))
}

/// The finding for a monitor that selects nothing, if `service` has its port and differs in one
/// label.
fn missed_service(monitor: &Monitor, service: &Service) -> Option<Finding> {
    let mut differing = monitor
        .selector
        .iter()
        .filter(|(key, value)| service.labels.get(key) != Some(value));
    let (key, wanted) = differing.next()?;
    let found = service.labels.get(key);
    let mut ports = monitor.ports.iter().filter(|name| !name.is_empty());
    let has_port = ports.any(|name| service.ports.iter().any(|port| port.name == *name));
    // Every Service differs in one label from a selector that has only one, so more must link the
    // two.
    let is_linked = monitor.selector.pairs().len() > 1
        || service.meta.name == monitor.meta.name
        || found.is_some_and(|found| is_close(found, wanted) || differ_by_suffix(found, wanted));
    let is_unfilled = is_placeholder(wanted) || found.is_some_and(is_placeholder);
    if differing.next().is_some() || !has_port || !is_linked || is_unfilled {
        return None;
    }
    let detail = match found {
        Some(found) => format!("has {key}={found}, not {key}={wanted}"),
        None => format!("lacks {key}={wanted}"),
    };
    let finding = monitor
        .meta
        .finding(format!(
            "{} selects no Service, so nothing is scraped",
            monitor.meta
        ))
        .keyed(&"selector")
        .pointer("/spec/selector")
        .related(service.meta.related("nearest", "near miss", detail))
        .onset(Onset::after(monitor.meta.created))
        .advice("make the selector match the Service's own labels, and not those of its pods");
    Some(finding)
}

/// Whether one name is the other with one more word, as "mill-svc" is to "mill".
fn differ_by_suffix(a: &str, b: &str) -> bool {
    let extends = |long: &str, short| long.rsplit_once('-').is_some_and(|(stem, _)| stem == short);
    extends(a, b) || extends(b, a)
}

/// A monitor's port is a regular expression over the whole name. This gives the names that it
/// matches if it is a name or a choice of names, as in "http|metrics". Other patterns are not
/// checked.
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
    // A Service in another unit may only share the name, and the one that is meant may be
    // elsewhere.
    let unit = referrer.meta.unit;
    let is_foreign = |service: &&Rc<Service>| {
        unit.is_some() && service.meta.unit.is_some() && service.meta.unit != unit
    };
    // ingress-nginx also takes a Service's targetPort, which other controllers refuse.
    let mut ports = services.iter().flat_map(|service| &service.ports);
    let is_target = referrer.meta.kind == Kind::Ingress && ports.any(|own| own.target == *port);
    Some(if services.iter().all(is_foreign) {
        let text = "this Service is in another folder, so ignore this if another one is meant";
        finding.advice(text).at_most(Severity::Info)
    } else if is_target {
        finding.at_most(Severity::Warning)
    } else {
        finding
    })
}

fn missing_service(
    referrer: &Referrer,
    reference: &ServiceRef,
    cluster: &Cluster,
    findings: &mut Findings<'_>,
) -> Option<Finding> {
    let meta = &referrer.meta;
    let place = cluster.placement_of(meta, reference);
    let proof = cluster
        .scope
        .proof_of_absence(Kind::Service, place.namespace, &reference.name);
    if meta.from_cluster && proof.is_none() || cluster.scope.has_undecodable_anywhere(Kind::Service)
    {
        findings.unchecked(meta.source, Kind::Service, place.namespace);
        return None;
    }
    let tables = cluster.service_index().own(place);
    let close = tables
        .flat_map(|table| table.around(&reference.name))
        .filter(|service| may_be_meant(service, referrer, reference))
        .min_by_key(|service| service.meta.sort_key());
    let is_gone = meta.from_cluster && proof == Some(Proof::Complete);
    let message = format!(
        "{meta} sends traffic to Service {}, which is missing",
        reference.name
    );
    let finding = meta
        .finding(message)
        .at_most(if is_all_read(meta, cluster) {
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

/// Whether `reference` looks like a misspelling of the name of `service`, or like its former name.
fn may_be_meant(service: &Service, referrer: &Referrer, reference: &ServiceRef) -> bool {
    let name = &service.meta.name;
    let has_port = || {
        reference
            .port
            .as_ref()
            .is_some_and(|port| service.has_port(port))
    };
    let is_alike =
        is_close(name, &reference.name) || differ_by_suffix(name, &reference.name) && has_port();
    // Whoever also names this Service means two Services, such as `app` and `api`.
    is_alike && referrer.references.iter().all(|other| other.name != *name)
}
