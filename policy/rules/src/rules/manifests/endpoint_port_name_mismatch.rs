use std::rc::Rc;

use crate::Severity;
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{EndpointSet, Service, ServicePort};
use crate::report::collector::Findings;
use crate::report::wording::listed;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::value::kind::KINDS;

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-port-name-mismatch",
    topic: MANIFESTS,
    summary: "A Service's port is missing from its hand-written endpoints",
    finds: "A Service with no selector, and a port whose name and protocol are not in its \
        Endpoints or EndpointSlices.",
    example: "A Service has the UDP port `dns`. Its Endpoints have `dns` with no protocol, which \
        means TCP.",
    hurts: "kube-proxy pairs ports by name and protocol, so the port refuses connections \
        (kubernetes/kubernetes#79732).",
    remedy: "Use the same name and protocol on both sides.",
    exempt: "Headless and ExternalName Services.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::SETS],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    let is_proxied = |service: &&Rc<Service>| {
        !(service.has_selector() || service.is_headless() || service.is_external_name())
    };
    for service in cluster.services.iter().filter(is_proxied) {
        // A manifest's ports need not match sets that a controller will write again once it is
        // applied.
        let will_change = |set: &EndpointSet| {
            let has_controller =
                set.meta.owner.is_some() || set.all_endpoints().any(|endpoint| endpoint.has_target);
            set.meta.from_cluster && !service.meta.from_cluster && has_controller
        };
        let has_ports = |set: &EndpointSet| {
            !set.endpoints.is_empty() && set.ports.iter().any(|ports| !ports.is_empty())
        };
        let sets: Vec<_> = cluster
            .sets_of(service)
            .iter()
            .filter(|set| has_ports(set) && !will_change(set))
            .collect();
        let is_missing = |wanted: &ServicePort| {
            let mut ports = sets.iter().flat_map(|set| set.ports.iter().flatten());
            !sets.is_empty()
                && !ports.any(|port| port.name == wanted.name && port.protocol == wanted.protocol)
        };
        let Some(index) = service.ports.iter().position(is_missing) else {
            continue;
        };
        if let Some(&kind) = KINDS
            .sets
            .iter()
            .find(|&&kind| cluster.scope.has_undecodable(kind, &service.meta.namespace))
        {
            findings.unchecked(service.meta.source, kind, &service.meta.namespace);
            continue;
        }
        let missing = describe(
            service
                .ports
                .iter()
                .filter(|port| is_missing(port))
                .map(|port| (&port.name, &port.protocol)),
        );
        let related = sets.iter().map(|set| {
            let ports = describe(
                set.ports
                    .iter()
                    .flatten()
                    .map(|port| (&port.name, &port.protocol)),
            );
            set.meta.related("set", "routes to", format!("has {ports}"))
        });
        let message = format!("{} has {missing}, which its endpoints lack", service.meta);
        findings.report(
            service
                .meta
                .finding(message)
                .keyed(
                    &service
                        .ports
                        .iter()
                        .filter(|port| is_missing(port))
                        .map(|port| &*port.name)
                        .collect::<Vec<_>>()
                        .join(" "),
                )
                .pointer(format!("/spec/ports/{index}"))
                .all_related(related, sets.len())
                .advice(
                    "give the port the same name and protocol in the Service and in its endpoints",
                ),
        );
    }
}

fn describe<'a>(ports: impl Iterator<Item = (&'a Rc<str>, &'a Rc<str>)>) -> String {
    let describe = |(name, protocol): (&Rc<str>, _)| match name.is_empty() {
        true => format!("an unnamed {protocol} port"),
        false => format!("{protocol} port \"{name}\""),
    };
    listed(&ports.map(describe).collect::<Vec<_>>(), "and")
}
