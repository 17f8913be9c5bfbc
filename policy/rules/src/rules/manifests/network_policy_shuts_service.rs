use crate::cluster::context::Context;
use crate::cluster::network_policy::Uncertainty;
use crate::cluster::{Backend, Cluster, Labelled, Lifetime, Placement, first_if_all};
use crate::model::{Direction, NetworkPolicy, PolicyPort, PortSet, Service, ServicePort};
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::remedy::Step;
use crate::rules::manifests::target_port_undeclared::undeclared_ports;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::value::kind::KINDS;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "network-policy-shuts-service",
    topic: MANIFESTS,
    summary: "NetworkPolicies open ports of a Service's pods, but not the one that it targets",
    finds: "A Service whose pods are isolated by NetworkPolicies that open some ports, but none of the ports that the \
        Service targets. If only some of its ports are closed, it is reported when a policy has one of the usual \
        mistakes: the Service's port in place of the pod's, a port name that the pods lack, or the wrong protocol.",
    example: "A Service sends port 80 to 8080, and the policy for its pods opens port 80.",
    hurts: "The pods are Ready, because probes come from their own node. Every client's connection times out.",
    remedy: "Open the pod's port in the policy. Policies see a connection after the Service has changed its port.",
    exempt: "A default denial that opens no port. Pods on the host's network. Pods to which a network plugin's own \
        policy may apply. Manifests whose policies are all in another folder.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::SERVICES,
        Prerequisite::Backends,
        Prerequisite::AnyOf(&[Kind::NetworkPolicy]),
        Prerequisite::WherePresent(KINDS.plugin_policies),
    ],
    also_reads: &[
        Kind::Namespace,
        Kind::CiliumNode,
        Kind::IpamBlock,
        Kind::Node,
    ],
    checks: &[Check::ServiceInCluster(check)],
};

fn check(service: &Service, cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    if cluster.network_policies.is_empty() || !service.selects_pods() {
        return;
    }
    // One backend with every port open settles it, however many more the Service selects.
    let tables = cluster.backends().own(Placement::of(&service.meta));
    let mut selected = tables.flat_map(|table| table.matching(&service.selector));
    let is_open = |backend: &Backend| {
        service.ports.iter().all(|port| {
            port.resolve(backend.template()).is_some()
                && !is_closed(service, port, &[backend], cluster)
        })
    };
    if selected
        .find(|it| it.lifetime() == Lifetime::LongRunning)
        .is_some_and(is_open)
    {
        return;
    }
    let groups = cluster.lasting_backends(service);
    let Some(finding) = first_if_all(&groups, |backends| fault(service, backends, cluster)) else {
        return;
    };
    let gap = groups.iter().flatten().find_map(|backend| {
        let overruling = cluster.overruling_policy(backend);
        overruling.or_else(|| cluster.unread_policies(backend))
    });
    let lacking = match gap {
        None => cluster.undecodable_backend(service),
        Some(Uncertainty::PluginPolicy(_)) => return,
        Some(
            Uncertainty::Unavailable(kind, _)
            | Uncertainty::Undecodable(kind)
            | Uncertainty::PluginNotCollected(_, kind),
        ) => Some(kind),
        Some(_) => Some(Kind::NetworkPolicy),
    };
    match lacking {
        Some(kind) => findings.unchecked(service.meta.source, kind, &service.meta.namespace),
        None => findings.report(finding),
    }
}

/// A port that a policy opens, and where it says so.
struct Opening<'a> {
    policy: &'a NetworkPolicy,
    port: &'a PolicyPort,
    pointer: String,
}

fn fault(service: &Service, backends: &[&Backend], cluster: &Cluster) -> Option<Finding> {
    let is_closed = |port: &&ServicePort| is_closed(service, port, backends, cluster);
    let closed: Vec<_> = service.ports.iter().filter(is_closed).collect();
    let first_closed = *closed.first()?;
    let backend = *backends
        .iter()
        .find(|it| first_closed.resolve(it.template()).is_some())?;
    let openings = openings(backend, cluster);
    let mistake = closed.iter().find_map(|&port| {
        openings.iter().find_map(|opening| {
            let cause = mistake(opening, port, service, backends)?;
            Some((port, opening, cause))
        })
    });
    let targets_wrong_number = || {
        let undeclared = undeclared_ports(service, backends, cluster);
        undeclared.iter().any(|it| it.evidence.is_some())
    };
    let (port, opening, cause) = match mistake {
        Some(mistake) => mistake,
        // The clients of a headless Service choose a port themselves, so the ones that it lists prove nothing.
        None if closed.len() < service.ports.len() || service.is_headless() => return None,
        // Where the Service targets the wrong number, the policy is right to keep that one closed.
        None if targets_wrong_number() => return None,
        None => (first_closed, openings.first()?, "which is another port"),
    };
    let number = backends.iter().find_map(|it| port.resolve(it.template()))?;
    let target = format!("{number}/{}", port.protocol);
    let policy = &opening.policy.meta;
    let message = format!(
        "{} sends traffic to {target}, which no NetworkPolicy opens: {} opens {}, {cause}",
        service.meta, policy.name, opening.port
    );
    let finding = (service.meta.finding(message))
        .related(policy.related("policy", "isolated by", opening.pointer.clone()))
        .related(
            backend
                .meta()
                .related("workload", "selects", backend.template().describe_ports()),
        )
        .impact(
            true,
            format!("connections to port {} time out", port.describe()),
        )
        .path([
            Hop::to(&service.meta.reference()),
            Hop::named("Port", &target),
            Hop::to(&backend.meta().reference()).broken("is closed by NetworkPolicy"),
        ])
        .step(Step::advice(format!(
            "open {target} in NetworkPolicy {}, since policies match the pod's port",
            policy.name
        )));
    Some(finding)
}

/// Whether it is certain that no backend takes connections to `port` from anyone.
fn is_closed(
    service: &Service,
    port: &ServicePort,
    backends: &[&Backend],
    cluster: &Cluster,
) -> bool {
    let mut targets = backends
        .iter()
        .filter_map(|backend| Some((backend, port.resolve(backend.template())?)))
        .peekable();
    targets.peek().is_some()
        && targets.all(|(backend, target)| {
            // A headless Service changes no port.
            let dialled = port.number.filter(|_| service.is_headless());
            let mut numbers = [target].into_iter().chain(dialled);
            numbers.all(|number| is_closed_in(backend, number, &port.protocol, cluster))
        })
}

fn is_closed_in(backend: &Backend, number: i64, protocol: &str, cluster: &Cluster) -> bool {
    let may_open = |policy: &NetworkPolicy| {
        let mut rules = policy.rules(Direction::Ingress).into_iter().flatten();
        rules.any(|rule| {
            !cluster
                .opens_port(rule, number, protocol, Some(backend))
                .is_no()
        })
    };
    let mut is_isolated = false;
    for (policy, applies) in cluster.isolating_from_own_unit(backend, Direction::Ingress) {
        if may_open(policy) {
            return false;
        }
        is_isolated |= applies.is_yes();
    }
    // Searching all other units for each manifest would cost the square of their number.
    if !is_isolated && backend.meta().unit.is_some() {
        return false;
    }
    for (policy, applies) in cluster.isolating_from_other_units(backend, Direction::Ingress) {
        if may_open(policy) {
            return false;
        }
        is_isolated |= applies.is_yes();
    }
    is_isolated && number != 0 && !backend.template().host_network
}

fn openings<'a>(backend: &'a Backend, cluster: &'a Cluster) -> Vec<Opening<'a>> {
    let mut openings = Vec::new();
    let isolating = cluster.isolating(backend, Direction::Ingress);
    for (policy, _) in isolating
        .into_iter()
        .filter(|(_, applies)| applies.is_yes())
    {
        let rules = policy.rules(Direction::Ingress).unwrap_or_default();
        for (rule_index, rule) in rules.iter().enumerate() {
            openings.extend(rule.ports.iter().enumerate().map(|(index, port)| Opening {
                policy,
                port,
                pointer: format!("spec.ingress[{rule_index}].ports[{index}]"),
            }));
        }
    }
    openings
}

/// Why `opening` looks as if it was meant for the `closed` port. It then opens nothing that the pods use.
fn mistake(
    opening: &Opening<'_>,
    closed: &ServicePort,
    service: &Service,
    backends: &[&Backend],
) -> Option<&'static str> {
    let protocol = &opening.port.protocol;
    let templates = || backends.iter().map(|backend| backend.template());
    let declared = || templates().flat_map(|template| &template.ports);
    let is_target =
        |port: &ServicePort, number| templates().any(|it| port.resolve(it) == Some(number));
    match &opening.port.ports {
        PortSet::Range(range) if range.start() == range.end() => {
            let number = *range.start();
            let is_used = declared()
                .any(|it| it.number == Some(number) && it.protocol == *protocol)
                || (service.ports.iter())
                    .any(|it| it.protocol == *protocol && is_target(it, number));
            match closed.protocol == *protocol {
                _ if is_used => None,
                true => (closed.number == Some(number))
                    .then_some("which is the Service's port and not the pods'"),
                false => is_target(closed, number).then_some("which is the wrong protocol"),
            }
        }
        PortSet::Name(name) => {
            let is_used = declared().any(|it| it.name == *name && it.protocol == *protocol);
            // A policy for a whole namespace may name a port that only other pods have.
            let is_meant = *name == closed.name || !opening.policy.pods.0.is_empty();
            (!is_used && is_meant).then_some("a name that no port of the pods has")
        }
        _ => None,
    }
}
