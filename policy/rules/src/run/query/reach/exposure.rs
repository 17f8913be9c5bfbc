//! How clients get to a Service: its traffic policies, its node ports and its external addresses.

use rustc_hash::FxHashSet;

use super::wording::some_of;
use crate::Kind;
use crate::model::Service;
use crate::rules::health::load_balancer_pending;
use crate::run::query::answer::Fact;
use crate::run::query::diagnosis::{Cause, Diagnosis, Health};
use crate::run::query::inquiry::Inquiry;
use crate::run::query::service_verdict::ServicePath;

pub(super) fn check_load_balancer(
    diagnosis: &mut Diagnosis,
    service: &Service,
    inquiry: &Inquiry<'_>,
) {
    let cluster = inquiry.cluster;
    let Some(load_balancer) = service.pending_load_balancer() else {
        return;
    };
    // A log may lack the controller's write of the status.
    if cluster.scope.log_may_lack(Kind::Service, None) {
        return;
    }
    let since = service.meta.created.max(service.written);
    diagnosis.worsen(
        Health::Degraded,
        "Its load balancer has no address, so clients outside the cluster cannot reach it.",
        since,
    );
    let explanation = load_balancer_pending::explanation(service, load_balancer, cluster);
    let cause = match explanation {
        Some(it) => {
            Cause::new(format!("The load balancer is pending ({}).", it.reason)).quoting(it)
        }
        None if cluster.scope.has(Kind::Event) => {
            Cause::new("The load balancer is pending, and no controller reports an error.".into())
        }
        None => Cause::new("The load balancer is pending.".into()),
    };
    let findings = inquiry.findings(|it| {
        it.rule == load_balancer_pending::RULE.name && it.object == service.meta.reference()
    });
    let finding = findings.first().map(|it| it.key.clone());
    // This tells more than the finding does, since it may quote the controller.
    diagnosis
        .causes
        .retain(|it| finding.is_none() || it.finding != finding);
    diagnosis.add_cause(Cause { finding, ..cause });
    let step = load_balancer_pending::remedy(
        service,
        load_balancer,
        explanation.is_some(),
        inquiry.context,
    );
    diagnosis.add_step(step);
}

pub(super) fn facts(path: &ServicePath<'_>, inquiry: &Inquiry<'_>) -> Vec<Fact> {
    let service = path.service;
    let external = &service.external;
    let mut facts = Vec::new();
    if let Some(load_balancer) = &external.load_balancer {
        let ips = load_balancer
            .ips
            .iter()
            .map(|(_, address)| address.to_string());
        let addresses = some_of(ips.chain(load_balancer.hostnames.iter().map(|it| it.to_string())));
        facts.push(match load_balancer.is_pending() {
            true => Fact::new("its load balancer has no address".into())
                .faulty_if(service.pending_load_balancer().is_some()),
            false => Fact::new(format!("its load balancer is at {addresses}")),
        });
    }
    if !external.ips.is_empty() {
        let ips = some_of(external.ips.iter().map(|it| it.to_string()));
        facts.push(Fact::new(format!("it has the external IP {ips}")));
    }
    facts.extend(service.ports.iter().filter_map(|port| {
        Some(Fact::new(format!(
            "node port {} leads to {}",
            port.node_port?,
            port.describe()
        )))
    }));
    if service.node_local && !service.is_headless() {
        let (rest, has_gap) = local_nodes(path, inquiry, "pods on", "reach no backend");
        facts.push(Fact::new(format!("internalTrafficPolicy is Local: {rest}")).faulty_if(has_gap));
    }
    if external.node_local {
        // A load balancer's health check avoids the other nodes, so they are no fault.
        let (rest, _) = local_nodes(
            path,
            inquiry,
            "outside clients that connect to",
            "get no answer",
        );
        facts.push(Fact::new(format!("externalTrafficPolicy is Local: {rest}")));
    }
    facts
}

/// Tells on which nodes a Local policy finds a pod, and whether some node has none.
fn local_nodes(
    path: &ServicePath<'_>,
    inquiry: &Inquiry<'_>,
    clients: &str,
    effect: &str,
) -> (String, bool) {
    let serving: FxHashSet<_> = path
        .serving_pods()
        .filter_map(|pod| pod.node.as_deref())
        .collect();
    if serving.is_empty() {
        return (
            format!("{clients} a node without one of its pods {effect}"),
            false,
        );
    }
    let with = some_of(serving.iter().map(|&name| name.to_owned()));
    let nodes = inquiry.cluster.nodes.iter().map(|node| &*node.meta.name);
    let others: Vec<_> = nodes
        .filter(|name| !serving.contains(name))
        .map(String::from)
        .collect();
    if !others.is_empty() {
        let without = some_of(others.into_iter());
        (
            format!("{clients} {without} {effect}, since its pods run only on {with}"),
            true,
        )
    } else if inquiry.cluster.scope.has(Kind::Node) {
        ("every node has one of its pods".into(), false)
    } else {
        (format!("{clients} other nodes than {with} {effect}"), false)
    }
}
