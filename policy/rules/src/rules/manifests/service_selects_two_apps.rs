use crate::cluster::context::Context;
use crate::cluster::{Backend, Cluster, Labelled, first_if_all};
use crate::model::{PortRef, Service, ServicePort};
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::wording::is_placeholder;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::rules::shared::label_keys::{APP_KEYS, RELEASE_KEYS, without_variant};
use crate::rules::shared::selected_workloads::long_running;
use crate::{Finding, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-selects-two-apps",
    topic: MANIFESTS,
    summary: "A Service selects workloads of different applications or releases",
    finds: "A Service that sends one port to two workloads whose labels name different applications or releases. \
        Also a workload that declares no port and runs another container, such as an exporter beside its database.",
    example: "A Service selects only `app.kubernetes.io/instance=shop`, which both `storefront` and `backoffice` have.",
    hurts: "Some requests reach the wrong program, so they fail or get a wrong answer at random.",
    remedy: "Add a label to the selector that only the right workload has.",
    exempt: "Versions and canaries of one application, headless Services, ports for metrics, and Services that an \
        operator owns.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: &[],
    checks: &[Check::ServiceInCluster(check)],
};

/// Prometheus asks each pod by itself, so a port for it may span applications.
const SCRAPING_WORDS: &[&str] = &["metric", "prom", "monitor", "scrape", "telemetry"];

fn check(service: &Service, cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    if !service.selects_pods() || service.is_headless() || service.meta.owner.is_some() {
        return;
    }
    let groups = cluster.selected_backends(service);
    if let Some(finding) = first_if_all(&groups, |selected| fault(service, selected, cluster)) {
        findings.report(finding);
    }
}

fn fault(service: &Service, selected: &[&Backend], cluster: &Cluster) -> Option<Finding> {
    if selected.len() < 2 {
        return None;
    }
    let mut workloads = long_running(selected, cluster);
    workloads
        .retain(|backend| !matches!(backend, Backend::Workload(it, _) if it.wanted == Some(0)));
    let mut ports = service
        .ports
        .iter()
        .filter(|port| !is_for_scraping(service, port));
    let (meant, stranger, difference) =
        ports.find_map(|port| two_apps(service, port, &workloads))?;
    let message = format!(
        "{} selects both {} and {}, {difference}",
        service.meta,
        meant.meta(),
        stranger.meta()
    );
    let related = |backend: &Backend| {
        backend
            .meta()
            .related("workload", "selects", backend.template().describe_ports())
    };
    let finding = service
        .meta
        .finding(message)
        .pointer("/spec/selector")
        .related(related(meant))
        .related(related(stranger))
        .impact(
            service.meta.from_cluster,
            "some requests reach the wrong program",
        )
        .path([
            Hop::to(&service.meta.reference()),
            Hop::named("Selector", &service.selector),
            Hop::to(&stranger.meta().reference()).broken("is another application"),
        ])
        .advice("add a label to the selector that only the right workload has");
    Some(finding)
}

fn is_for_scraping(service: &Service, port: &ServicePort) -> bool {
    let names = format!("{} {} {}", service.meta.name, port.name, port.target);
    SCRAPING_WORDS.iter().any(|word| names.contains(word))
}

/// The workload that `port` is probably meant for, another that gets its traffic too, and how they
/// differ.
fn two_apps<'a>(
    service: &Service,
    port: &ServicePort,
    workloads: &[&'a Backend],
) -> Option<(&'a Backend, &'a Backend, String)> {
    let declares = |backend: &Backend| port.is_declared_in(backend.template());
    // A workload that declares only other ports is a matter for `target-port-undeclared`.
    let is_receiver = |backend: &&Backend| {
        let is_number = matches!(port.target, PortRef::Number(_));
        declares(backend) || is_number && backend.template().ports.is_empty()
    };
    let receivers = || workloads.iter().copied().filter(is_receiver);
    let meant =
        receivers().min_by_key(|it| (!declares(it), it.meta().name != service.meta.name))?;
    receivers().find_map(|other| {
        let is_silent = declares(meant) && !declares(other);
        Some((meant, other, difference(meant, other, is_silent)?))
    })
}

/// None if they may be one application. `is_silent` says that only the first declares the port.
fn difference(first: &Backend, second: &Backend, is_silent: bool) -> Option<String> {
    // The same kind of pod can hold two versions or roles of one workload, as during a rollout.
    let owner = |backend: &Backend| {
        backend
            .meta()
            .owner
            .as_ref()
            .map(|owner| owner.name.clone())
    };
    if owner(first).is_some() && owner(first) == owner(second) {
        return None;
    }
    let differing = |keys: &[&'static str]| {
        let values =
            |&key: &&'static str| Some((key, first.labels().get(key)?, second.labels().get(key)?));
        let (key, a, b) = keys.iter().find_map(values)?;
        let differ =
            without_variant(a) != without_variant(b) && !is_placeholder(a) && !is_placeholder(b);
        differ.then_some((key, a, b))
    };
    let program = without_variant(&first.template().first_container);
    let is_same_program = program == without_variant(&second.template().first_container);
    // The roles of one system, such as `search-master` and `search-data`, all run the program that
    // they are named for.
    let are_roles =
        |a: &str, b: &str| is_same_program && a.contains(&program) && b.contains(&program);

    if let Some((key, a, b)) = differing(APP_KEYS).filter(|(_, a, b)| !are_roles(a, b)) {
        Some(format!(
            "which are different applications ({key} is {a} and {b})"
        ))
    } else if let Some((key, a, b)) = differing(RELEASE_KEYS) {
        Some(format!(
            "which are different releases ({key} is {a} and {b})"
        ))
    } else {
        (is_silent && !is_same_program)
            .then(|| "which runs another container and declares no port".into())
    }
}
