use crate::cluster::context::Context;
use crate::cluster::{Backend, Cluster, Labelled, first_if_all};
use crate::model::{PodTemplate, Port, PortRef, Service, ServicePort};
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::wording::listed;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::rules::shared::selected_workloads::long_running;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "target-port-undeclared",
    topic: MANIFESTS,
    summary: "A Service targets a port number that a workload behind it does not declare",
    finds: "A target port number that a selected workload does not declare, although it declares other ports. A \
        number needs no declaration, so this alone is info. It is a warning when something points to another port: \
        a container port with the same name, the same number under the other protocol, a probed port that no \
        Service targets, or another selected workload that declares the target.",
    example: "A Service has `targetPort: 8081`, and its Deployment declares and probes only 8080.",
    hurts: "If nothing listens there, the pods refuse the connections to that port.",
    remedy: "Correct the number, or narrow the selector if the workload was not meant. If the container does listen \
        there, declare the port.",
    exempt: "Headless Services, whose clients choose the port. TCP ports that a probe asks. Workloads that get an \
        injected sidecar, or whose first container declares no port.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: &[Kind::Namespace],
    checks: &[Check::ServiceInCluster(check)],
};

/// A port with one of these words in its name is there for probes or operators, so no Service needs
/// to target it.
const SIDE_PORTS: &[&str] = &[
    "health",
    "probe",
    "live",
    "read",
    "status",
    "admin",
    "manage",
    "mgmt",
    "metric",
    "monitor",
    "telemetry",
];

/// A port of a Service, and a workload that does not declare its target.
pub(crate) struct Undeclared<'a> {
    /// The place of the port in the Service.
    pub index: usize,
    pub backend: &'a Backend,
    /// What points to another port, as in "it names port 8080 http".
    pub evidence: Option<String>,
}

fn check(service: &Service, cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    if !service.selects_pods()
        || !service
            .ports
            .iter()
            .any(|port| number(service, port).is_some())
    {
        return;
    }
    let groups = cluster.selected_backends(service);
    if let Some(finding) = first_if_all(&groups, |selected| fault(service, selected, cluster)) {
        findings.report(finding);
    }
}

/// The number that connections to `port` are sent to.
fn number(service: &Service, port: &ServicePort) -> Option<i64> {
    match port.target {
        PortRef::Number(number @ 1..) if !service.is_headless() => Some(number),
        _ => None,
    }
}

fn fault(service: &Service, selected: &[&Backend], cluster: &Cluster) -> Option<Finding> {
    let mut undeclared = undeclared_ports(service, selected, cluster);
    if undeclared.iter().any(|it| it.evidence.is_some()) {
        undeclared.retain(|it| it.evidence.is_some());
    }
    let first = undeclared.first()?;
    let workload = first.backend.meta();
    let target = |it: &Undeclared<'_>| {
        let port = &service.ports[it.index];
        format!("{}/{}", port.target, port.protocol)
    };
    let of_first = undeclared
        .iter()
        .filter(|it| std::ptr::eq(it.backend, first.backend));
    let targets = listed(&of_first.map(target).collect::<Vec<_>>(), "and");
    let mut message = format!(
        "{} targets port {targets}, which {workload} does not declare",
        service.meta
    );
    message.extend(
        first
            .evidence
            .iter()
            .map(|evidence| format!("; {evidence}")),
    );

    let mut backends: Vec<_> = undeclared.iter().map(|it| it.backend).collect();
    backends.dedup_by_key(|backend| std::ptr::from_ref(*backend));
    let related = backends.iter().map(|it| {
        it.meta()
            .related("workload", "selects", it.template().describe_ports())
    });
    let finding = service
        .meta
        .finding(message)
        .pointer(format!("/spec/ports/{}", first.index))
        .all_related(related, backends.len())
        .path([
            Hop::to(&service.meta.reference()),
            Hop::named("Port", &targets),
            Hop::to(&workload.reference()).broken("declares other ports"),
        ])
        .advice("correct the targetPort or the selector; if the container does listen there, declare the port");
    Some(match first.evidence {
        Some(_) => finding.impact(
            service.meta.from_cluster,
            "those pods probably refuse the connections",
        ),
        None => finding.at_most(Severity::Info),
    })
}

/// Each port of `service` with each of `selected` that lists its ports and does not have that one.
pub(crate) fn undeclared_ports<'a>(
    service: &Service,
    selected: &[&'a Backend],
    cluster: &Cluster,
) -> Vec<Undeclared<'a>> {
    let listens = |backend: &Backend, port: &ServicePort| {
        let template = backend.template();
        let is_probed =
            |number| &*port.protocol == "TCP" && template.probed_ports.contains(&number);
        number(service, port).is_none_or(is_probed) || port.is_declared_in(template)
    };
    if selected
        .iter()
        .all(|backend| service.ports.iter().all(|port| listens(backend, port)))
    {
        return Vec::new();
    }
    let workloads = long_running(selected, cluster);
    let declaring = |port: &ServicePort| {
        workloads
            .iter()
            .find(|it| port.is_declared_in(it.template()))
    };
    let declaring: Vec<_> = service.ports.iter().map(declaring).collect();
    let mut undeclared = Vec::new();
    for &backend in workloads
        .iter()
        .filter(|backend| lists_ports(backend, cluster))
    {
        for (index, port) in service.ports.iter().enumerate() {
            if listens(backend, port) {
                continue;
            }
            let evidence = match declaring[index] {
                Some(other) => Some(format!("{} declares it", other.meta())),
                None => other_port(service, port, backend, cluster),
            };
            undeclared.push(Undeclared {
                index,
                backend,
                evidence,
            });
        }
    }
    undeclared
}

/// Whether `backend` says where its application listens.
fn lists_ports(backend: &Backend, cluster: &Cluster) -> bool {
    let template = backend.template();
    // A sidecar's ports say nothing of the application's, and in a cluster's pod an injected one
    // may come first.
    let declares_ports = match backend {
        Backend::Pod(pod) if pod.meta.from_cluster => template.all_containers_have_ports,
        _ => template.first_container_has_ports,
    };
    declares_ports
        && !template.ports.is_empty()
        && template.ports.iter().all(|port| port.number.is_some())
        && !cluster.gets_sidecar(backend)
}

/// Says which port of `backend` was probably meant in place of the target of `port`.
fn other_port(
    service: &Service,
    port: &ServicePort,
    backend: &Backend,
    cluster: &Cluster,
) -> Option<String> {
    let template = backend.template();
    let unused = || {
        template
            .ports
            .iter()
            .filter(|own| !targets(service, own, template))
    };
    if let Some(own) = unused().find(|own| own.number == number(service, port)) {
        return Some(format!("it declares that number for {}", own.protocol));
    }
    let namesake =
        |port: &ServicePort| unused().find(|own| !own.name.is_empty() && own.name == port.name);
    // Another target that the workload knows nothing about shows that its declarations are out of
    // date.
    let mut others = service
        .ports
        .iter()
        .filter(|other| other.target != port.target);
    if others.any(|other| !other.is_declared_in(template) && namesake(other).is_none()) {
        return None;
    }
    if let Some(own) = namesake(port) {
        return Some(format!("it declares {own}"));
    }
    if is_side_port(&port.name) {
        return None;
    }
    let is_probed = |own: &&Port| {
        own.number
            .is_some_and(|it| template.probed_ports.contains(&it))
    };
    let has_service = |own: &&Port| {
        let mut services = cluster.services_selecting(backend.meta(), backend.labels());
        services.any(|other| !other.is_headless() && targets(other, own, template))
    };
    // Where the Service reaches another port, a probed one with no name is probably there only for the probe.
    let reaches_another = service
        .ports
        .iter()
        .any(|other| other.is_declared_in(template));
    unused()
        .filter(|own| own.protocol == port.protocol && !is_side_port(&own.name))
        .filter(|own| !(reaches_another && own.name.is_empty()))
        .find(|own| is_probed(own) && !has_service(own))
        .map(|own| format!("its probe asks {own}, which no Service targets"))
}

fn is_side_port(name: &str) -> bool {
    SIDE_PORTS.iter().any(|word| name.contains(word))
}

fn targets(service: &Service, own: &Port, template: &PodTemplate) -> bool {
    let mut ports = service.ports.iter();
    ports.any(|port| port.protocol == own.protocol && port.resolve(template) == own.number)
}
