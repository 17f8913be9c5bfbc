use super::{Check, MANIFESTS, Rule};
use crate::cluster::{Backend, Cluster, Labelled, Role};
use crate::finding::Findings;
use crate::model::{Meta, TargetPort};
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::wording::listed;
use crate::{Finding, Party, Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "target-port-missing",
    topic: MANIFESTS,
    summary: "A Service targets a port name that none of its pods has",
    finds: "A named `targetPort` that resolves, by name and protocol, in nothing that the Service selects. Ports \
        of sidecar init containers count. It is a warning if a pod template or its Namespace asks for an \
        injected sidecar, which may bring the port.",
    hurts: "The pods are Ready and the Service looks fine, but the port has no backend and refuses connections.",
    remedy: "Give the container's port that name and protocol, or target the port by number.",
    exempt: "Numeric ports, which need no declaration, and selectors that match nothing.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    reads: &[fields::SERVICES, fields::SERVICE_PORTS, fields::BACKENDS],
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::BACKENDS],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings) {
    for service in cluster.services.iter().filter(|service| service.selects_pods()) {
        let selected = || cluster.selected_by(service).filter(|backend| backend.role() != Role::Finished);
        let (mut missing, mut first) = (Vec::new(), None);
        for (index, port) in service.ports.iter().enumerate() {
            if let TargetPort::Named(name) = &port.target
                && !selected().any(|backend| backend.blueprint().declares(port))
            {
                missing.push(format!("{} port \"{name}\"", port.protocol));
                first = first.or(Some(index));
            }
        }
        let Some(index) = first.filter(|_| selected().next().is_some()) else { continue };
        if let Some(kind) = cluster.undecodable_backend(service) {
            findings.unjudged(service.meta.source, kind, &service.meta.namespace);
            continue;
        }
        // In a cluster's pods, the sidecars that their Namespace asks for are already there.
        let is_injected = |meta: &Meta| {
            !meta.dumped
                && (cluster.injected_namespaces.contains(&meta.namespace)
                    || meta.unplaced && !cluster.injected_namespaces.is_empty())
        };
        let injected = selected().any(|backend| backend.blueprint().requests_sidecar || is_injected(backend.meta()));
        let unless = if injected { ", unless an injected sidecar does" } else { "" };
        let message = format!(
            "{} targets {}, which nothing that it selects declares{unless}",
            service.meta,
            listed(&missing, "and")
        );
        let parties = selected().map(|backend| Party::new(backend.meta(), "workload", "selects", port_names(backend)));
        findings.report(
            Finding::on(&service.meta, message)
                .pointer(format!("/spec/ports/{index}/targetPort"))
                .parties(parties, selected().count())
                .help("give the container's port that name and protocol, or target it by number")
                .at_most(if injected { Severity::Warning } else { Severity::Error }),
        );
    }
}

fn port_names(backend: &Backend) -> String {
    let named = backend.blueprint().ports.iter().filter(|port| !port.name.is_empty());
    let names: Vec<_> = named.map(|port| format!("{}/{}", port.name, port.protocol)).collect();
    if names.is_empty() { "names no port".into() } else { format!("names {}", listed(&names, "and")) }
}
