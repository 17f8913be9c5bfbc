use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::cluster::context::Context;
use crate::model::{EndpointSet, Port, PortRef, ServicePort};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::wording::listed;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-port-mismatch",
    topic: HEALTH,
    summary: "A Service's endpoints have the wrong ports",
    finds: "Endpoints or an EndpointSlice whose ports are not those that the Service targets.",
    example: "A Service was changed to `targetPort: 9090`, and its EndpointSlice still has 8080.",
    hurts: "Connections go to a port on which the pod does not listen.",
    remedy: "Label the Service, so that the controllers write its endpoints again. Before \
        Kubernetes 1.33, target a sidecar's port by number.",
    exempt: "Endpoints that a person or another controller writes.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::SETS,
        Prerequisite::PodStatus,
        Prerequisite::SERVICES,
    ],
    also_reads: &[Kind::Node],
    checks: &[Check::EndpointSet(check)],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    let Some(service) =
        endpoint::managing_service(set, context, findings).filter(|it| !it.ports.is_empty())
    else {
        return;
    };
    // Endpoints may list a pod in several subsets. Its ports are then those of all these subsets.
    let mut in_subsets: FxHashMap<_, Vec<&Port>> = FxHashMap::default();
    for endpoint in set.pod_endpoints().filter(|_| set.ports.len() > 1) {
        in_subsets
            .entry(endpoint.target_pod().map(|it| &it.name))
            .or_default()
            .extend(set.ports_of(endpoint));
    }
    let only_ports: Vec<_> = set.ports.first().into_iter().flatten().collect();
    // Neighbouring replicas have the same ports, so only the first of them is checked.
    let mut last = None;
    for endpoint in set.pod_endpoints() {
        let Some(TargetState::Current(pod)) =
            endpoint::target_state(set, endpoint, context, findings)
        else {
            continue;
        };
        let own = in_subsets
            .get(&endpoint.target_pod().map(|it| &it.name))
            .unwrap_or(&only_ports);
        let run = Some((Rc::as_ptr(&pod.template), own.as_ptr()));
        if std::mem::replace(&mut last, run) == run
            || !pod.template.labels.satisfy(&service.selector)
        {
            continue;
        }
        let resolve = |port: &ServicePort| {
            Some(Port {
                name: port.name.clone(),
                number: Some(port.resolve(&pod.template)?),
                protocol: port.protocol.clone(),
            })
        };
        let expected: Vec<_> = service.ports.iter().filter_map(resolve).collect();
        if own.iter().all(|port| expected.contains(port))
            && expected.iter().all(|port| own.contains(&port))
        {
            continue;
        }
        let is_sidecars = |port: &ServicePort| {
            let position = pod.template.find_port(&port.target, &port.protocol);
            matches!(port.target, PortRef::Name(_))
                && position.is_some_and(|position| position >= pod.template.container_ports)
        };
        let misses_sidecar = service
            .ports
            .iter()
            .any(|port| is_sidecars(port) && own.iter().all(|it| it.name != port.name));
        let message = format!(
            "{} resolves to {}, but its endpoints have {}",
            service.meta,
            describe(&expected.iter().collect::<Vec<_>>()),
            describe(own)
        );
        let finding = set
            .finding(message)
            .related(pod.related("target", "listed for"))
            .group(format!(
                "{} {} {:?}",
                RULE.name, service.meta, set.meta.unit
            ))
            .impact(endpoint.ready, "traffic goes to the wrong port, or to none")
            .onset(
                Onset::after(service.written.max(service.meta.created))
                    .unconfirmed_if(context.is_racing(set, &service)),
            );
        return findings.report(match misses_sidecar {
            true => finding.advice(
                "target the port by number, since before Kubernetes 1.33 the controllers miss a sidecar's named port",
            ),
            false => endpoint::refresh(finding, set, context),
        });
    }
}

fn describe(ports: &[&Port]) -> String {
    if ports.is_empty() {
        "no port".into()
    } else {
        listed(
            &ports.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "and",
        )
    }
}
