//! Where each port of a Service leads.

use super::answer::Fact;
use crate::cluster::{Cluster, Lifetime};
use crate::model::{PortRef, Service, ServicePort};
use crate::rules::manifests::target_port_undeclared::undeclared_ports;
use crate::rules::shared::selected_workloads::long_running;

/// What the workloads behind a Service say about the target of one of its ports.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    /// Every workload declares it, or there is no workload.
    Declared,
    PartlyDeclared,
    /// It is a number that no workload declares, which a program may still listen on.
    Undeclared,
    /// It is a name that no workload has, or a number with signs that another was meant.
    Broken,
}

fn targets(service: &Service, cluster: &Cluster) -> Vec<Target> {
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
            Target::Declared
        } else if running.any(|it| port.is_declared_in(it.template())) {
            Target::PartlyDeclared
        } else if matches!(port.target, PortRef::Name(_))
            || workloads > 0 && suspects.count() == workloads
        {
            Target::Broken
        } else {
            Target::Undeclared
        }
    };
    service.ports.iter().enumerate().map(target).collect()
}

/// The ports at which no selected pod answers.
pub(super) fn broken_ports<'a>(service: &'a Service, cluster: &Cluster) -> Vec<&'a ServicePort> {
    let ports = service.ports.iter().zip(targets(service, cluster));
    ports
        .filter(|(_, target)| *target == Target::Broken)
        .map(|(port, _)| port)
        .collect()
}

pub(super) fn port_facts(service: &Service, cluster: &Cluster) -> Vec<Fact> {
    let fact = |(port, target): (&ServicePort, Target)| {
        let remark = match target {
            Target::Declared => "",
            Target::PartlyDeclared => ", which only some of its pods declare",
            Target::Undeclared => ", which its pods do not declare, though they may listen there",
            Target::Broken => ", which its pods do not have",
        };
        Fact::new(format!(
            "{} goes to {}{remark}",
            port.describe(),
            port.target
        ))
        .faulty_if(target == Target::Broken)
    };
    service
        .ports
        .iter()
        .zip(targets(service, cluster))
        .map(fact)
        .collect()
}
