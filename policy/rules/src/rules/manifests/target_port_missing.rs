use crate::cluster::context::Context;
use crate::cluster::first_if_all;
use crate::cluster::{Backend, Cluster, Labelled, Lifetime};
use crate::model::{PortRef, Service, ServicePort};
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::wording::{is_placeholder, listed};
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "target-port-missing",
    topic: MANIFESTS,
    summary: "A Service targets a port name that none of its pods has",
    finds: "A named `targetPort` that no selected pod declares with that protocol. It is a warning \
        if an injected sidecar may bring the port. Also a port number in quotes, which the API \
        server refuses.",
    example: "A Service has `targetPort: http`, and its Deployment names the port `web`.",
    hurts: "The pods are Ready, but the port refuses connections.",
    remedy: "Give the container's port that name and protocol, or target the port by number.",
    exempt: "Placeholders such as `${PORT}`, and selectors that match nothing.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: &[Kind::Namespace],
    checks: &[Check::ServiceInCluster(check)],
};

fn check(service: &Service, cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    if service.is_external_name() {
        return;
    }
    if let Some(finding) = quoted_number(service) {
        findings.report(finding);
    }
    let has_name = service.ports.iter().any(|port| name_of(port).is_some());
    let groups = if has_name {
        cluster.selected_backends(service)
    } else {
        Vec::new()
    };
    let Some(finding) = first_if_all(&groups, |selected| fault(service, selected, cluster)) else {
        return;
    };
    match cluster.undecodable_backend(service) {
        Some(kind) => findings.unchecked(service.meta.source, kind, &service.meta.namespace),
        None => findings.report(finding),
    }
}

/// The name that a port targets, if it is one that a container could have.
fn name_of(port: &ServicePort) -> Option<&str> {
    match &port.target {
        PortRef::Name(name) if name.parse::<i64>().is_err() && !is_placeholder(name) => Some(name),
        _ => None,
    }
}

fn quoted_number(service: &Service) -> Option<Finding> {
    let is_quoted = |port: &ServicePort| matches!(&port.target, PortRef::Name(name) if name.parse::<i64>().is_ok());
    let index = service
        .ports
        .iter()
        .position(|port| is_quoted(port) && !service.meta.from_cluster)?;
    let target = &service.ports[index].target;
    let message = format!(
        "{} targets {target}, which in quotes is a port's name",
        service.meta
    );
    let finding = service
        .meta
        .finding(message)
        .keyed(target)
        .pointer(format!("/spec/ports/{index}/targetPort"))
        .advice("remove the quotes, or the API server will refuse the Service");
    Some(finding)
}

fn fault(service: &Service, selected: &[&Backend], cluster: &Cluster) -> Option<Finding> {
    let selected: Vec<_> = selected
        .iter()
        .filter(|backend| backend.lifetime() != Lifetime::Finished)
        .collect();
    let is_missing = |port: &ServicePort| {
        name_of(port).is_some() && !selected.iter().any(|it| port.is_declared_in(it.template()))
    };
    let index = service
        .ports
        .iter()
        .position(is_missing)
        .filter(|_| !selected.is_empty())?;
    let missing = service.ports.iter().filter(|port| is_missing(port));
    let mut missing: Vec<_> = missing
        .map(|port| format!("{} port {}", port.protocol, port.target))
        .collect();
    missing.sort();
    missing.dedup();
    let injected = selected.iter().any(|backend| cluster.gets_sidecar(backend));
    let unless = if injected {
        ", unless an injected sidecar does"
    } else {
        ""
    };
    let message = format!(
        "{} targets {}, which nothing that it selects declares{unless}",
        service.meta,
        listed(&missing, "and")
    );
    let related = selected.iter().map(|it| {
        it.meta()
            .related("workload", "selects", it.template().describe_ports())
    });
    let port = Hop::named("Port", &service.ports[index].target);
    let finding = service
        .meta
        .finding(message)
        .keyed(&missing.join(" "))
        .pointer(format!("/spec/ports/{index}/targetPort"))
        .all_related(related, selected.len())
        .path([
            Hop::to(&service.meta.reference()),
            port,
            Hop::to(&selected[0].meta().reference()).broken("has no such port"),
        ])
        .advice("give the container's port that name and protocol, or target it by number")
        .at_most(if injected {
            Severity::Warning
        } else {
            Severity::Error
        });
    Some(finding)
}
