//! Where each port of a Service leads.

use super::answer::Fact;
use crate::cluster::{Cluster, Lifetime};
use crate::model::{PortRef, Service, ServicePort};
use crate::rules::manifests::target_port_undeclared::undeclared_ports;
use crate::rules::shared::selected_workloads::long_running;

/// What the workloads behind a Service say about the target of one of its ports.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TargetPort {
    /// Every workload declares it, or there is no workload.
    Declared,
    PartlyDeclared,
    /// It is a number that no workload declares, which a program may still listen on.
    Undeclared,
    /// It is a name that no workload has, or a number with signs that another was meant.
    Broken,
}

fn targets(service: &Service, cluster: &Cluster) -> Vec<TargetPort> {
    if !service.has_selector() {
        let ports = service.ports.iter();
        return ports
            .map(|port| target_in_endpoints(service, port, cluster))
            .collect();
    }
    let selected = cluster.selected_backends(service).concat();
    let undeclared = undeclared_ports(service, &selected, cluster);
    let workloads = long_running(&selected, cluster).len();
    let target = |(index, port): (usize, &ServicePort)| {
        let mut running = selected
            .iter()
            .filter(|it| it.lifetime() != Lifetime::Finished);
        let suspects = undeclared
            .iter()
            .filter(|it| it.index == index && it.evidence.is_some());
        if running.clone().all(|it| port.is_declared_in(it.template())) {
            TargetPort::Declared
        } else if running.any(|it| port.is_declared_in(it.template())) {
            TargetPort::PartlyDeclared
        } else if matches!(port.target, PortRef::Name(_))
            || workloads > 0 && suspects.count() == workloads
        {
            TargetPort::Broken
        } else {
            TargetPort::Undeclared
        }
    };
    service.ports.iter().enumerate().map(target).collect()
}

/// Without a selector, a port leads to the port of the same name in the endpoints.
fn target_in_endpoints(service: &Service, port: &ServicePort, cluster: &Cluster) -> TargetPort {
    let backends = cluster.outside_backends(service);
    let mut listed = backends
        .iter()
        .flat_map(|(set, endpoint)| set.ports_of(endpoint));
    if backends.is_empty() || service.is_headless() || listed.any(|own| own.name == port.name) {
        TargetPort::Declared
    } else {
        TargetPort::Broken
    }
}

/// Whether the pods declare ports, and none of them is a target. That is no proof, but it is the most common slip.
pub(super) fn targets_only_undeclared_ports(service: &Service, cluster: &Cluster) -> bool {
    let selected = cluster.selected_backends(service).concat();
    let targets = targets(service, cluster);
    !undeclared_ports(service, &selected, cluster).is_empty()
        && targets.iter().all(|it| *it == TargetPort::Undeclared)
}

/// The ports at which no selected pod answers.
pub(super) fn broken_ports<'a>(service: &'a Service, cluster: &Cluster) -> Vec<&'a ServicePort> {
    let ports = service.ports.iter().zip(targets(service, cluster));
    ports
        .filter(|(_, target)| *target == TargetPort::Broken)
        .map(|(port, _)| port)
        .collect()
}

pub(super) fn port_facts(service: &Service, cluster: &Cluster) -> Vec<Fact> {
    let fact = |(port, target): (&ServicePort, TargetPort)| {
        let remark = match target {
            TargetPort::Declared => "",
            TargetPort::PartlyDeclared => ", which only some of its pods declare",
            TargetPort::Undeclared => {
                ", which its pods do not declare, though they may listen there"
            }
            TargetPort::Broken => ", which its backends do not have",
        };
        Fact::new(format!(
            "{} goes to {}{remark}",
            port.describe(),
            port.target
        ))
        .faulty_if(target == TargetPort::Broken)
    };
    service
        .ports
        .iter()
        .zip(targets(service, cluster))
        .map(fact)
        .collect()
}
