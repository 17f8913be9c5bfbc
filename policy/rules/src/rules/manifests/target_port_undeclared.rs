use rustc_hash::FxHashSet;

use crate::cluster::context::Context;
use crate::cluster::first_if_all;
use crate::cluster::{Backend, Cluster, Labelled, Lifetime};
use crate::model::{PortRef, Service, ServicePort};
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::wording::listed;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::{Finding, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "target-port-undeclared",
    topic: MANIFESTS,
    summary: "A Service targets port numbers that a workload behind it does not declare",
    finds: "A Service whose targets are all numbers, or default to its ports, and a long-running workload that it \
        selects which declares ports, none of them a target. It is info for a cluster's Service with several \
        targets, where the declarations are more likely out of date.",
    example: "A Service has `targetPort: 8081`, and its Deployment declares only 8080.",
    hurts: "A number needs no declaration, so nothing complains. But a workload that declares its ports rarely \
        listens on another, and its share of the connections is refused.",
    remedy: "Correct the number, or narrow the selector if the workload was not meant. If the container does listen \
        there, declare the port.",
    exempt: "Workloads that ask for an injected sidecar, whose first container declares no port, or whose probes ask \
        a target port. In a cluster, pods with any container that declares no port.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    let has_only_numbers = |service: &Service| {
        let is_number = |port: &ServicePort| matches!(port.target, PortRef::Number(1..));
        !service.ports.is_empty() && service.ports.iter().all(is_number)
    };
    for service in cluster
        .services
        .iter()
        .filter(|service| service.selects_pods() && has_only_numbers(service))
    {
        let groups = cluster.selected_backends(service);
        if let Some(finding) = first_if_all(&groups, |selected| fault(service, selected, cluster)) {
            findings.report(finding);
        }
    }
}

fn fault(service: &Service, selected: &[&Backend], cluster: &Cluster) -> Option<Finding> {
    let mut deaf: Vec<_> = selected
        .iter()
        .filter(|backend| is_deaf(backend, service, cluster))
        .collect();
    // A workload speaks for its pods.
    let all: FxHashSet<_> = deaf
        .iter()
        .map(|backend| backend.meta().reference())
        .collect();
    deaf.retain(|backend| {
        !cluster
            .owners_of(backend.meta())
            .iter()
            .any(|owner| all.contains(owner))
    });
    let first = deaf.first()?.meta();
    let targets = listed(
        &service
            .ports
            .iter()
            .map(|port| format!("{}/{}", port.target, port.protocol))
            .collect::<Vec<_>>(),
        "and",
    );
    let related = deaf.iter().map(|it| {
        it.meta()
            .related("workload", "selects", it.template().describe_ports())
    });
    let finding =
        (service.meta.finding(format!("{} targets port {targets}, but {first} declares only others", service.meta)))
            .pointer("/spec/ports/0")
            .all_related(related, deaf.len())
            .path([
                Hop::to(&service.meta.reference()),
                Hop::named("Port", &targets),
                Hop::to(&first.reference()).broken("declares other ports"),
            ])
            .advice("correct the targetPort or the selector; if the container does listen there, declare the port");
    // A slip changes one number. In a running cluster, several undeclared ones rather show that the list is stale.
    let is_stale_list = service.meta.from_cluster
        && service
            .ports
            .iter()
            .any(|it| it.target != service.ports[0].target);
    Some(finding.at_most(if is_stale_list {
        Severity::Info
    } else {
        Severity::Error
    }))
}

/// Whether `backend` says where it listens, and none of the Service's targets is there.
fn is_deaf(backend: &Backend, service: &Service, cluster: &Cluster) -> bool {
    let template = backend.template();
    // A sidecar's ports say nothing of the application's, and in a cluster's pod an injected one may come first.
    let declares_ports = match backend {
        Backend::Pod(pod) if pod.meta.from_cluster => template.all_containers_have_ports,
        _ => template.first_container_has_ports,
    };
    let listens = |port: &ServicePort| {
        port.is_declared_in(template)
            || template
                .probed_ports
                .iter()
                .any(|&probed| port.target == PortRef::Number(probed))
    };
    backend.lifetime() == Lifetime::LongRunning
        && declares_ports
        && !template.ports.is_empty()
        && template.ports.iter().all(|port| port.number.is_some())
        && !service.ports.iter().any(listens)
        && !cluster.gets_sidecar(backend)
}
