use std::rc::Rc;

use super::{Check, MANIFESTS, Rule};
use crate::cluster::Cluster;
use crate::fields::{self, Read};
use crate::finding::Findings;
use crate::model::Set;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::wording::listed;
use crate::{Finding, Kind, Party, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-port-name-mismatch",
    topic: MANIFESTS,
    summary: "A Service's port has no counterpart in its hand-written endpoints",
    finds: "A Service with no selector that has non-empty sets, and a port whose name is in none of them. Having \
        no name counts as a name.",
    hurts: "Ports are paired by name, not by number (kubernetes/kubernetes#79732). The Service shows its \
        endpoints, but that port refuses connections.",
    remedy: "Give the port the same name in the Service and in the Endpoints or slice.",
    exempt: "Headless and ExternalName Services, and sets with no ports.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    reads: &[
        fields::SERVICES,
        fields::SERVICE_PORTS,
        fields::SETS,
        Read::Of(Kind::Endpoints, &["subsets.ports.name", "subsets.ports.port"]),
        Read::Of(Kind::EndpointSlice, &["ports.name", "ports.port"]),
    ],
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::SETS],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings) {
    for service in
        cluster.services.iter().filter(|service| !(service.has_selector() || service.headless || service.external_name))
    {
        // A manifest's ports need not match sets that a controller will write again once it is applied.
        let will_change = |set: &Set| {
            let has_controller = set.meta.owner.is_some() || set.entries.iter().any(|entry| entry.target.is_some());
            set.meta.dumped && !service.meta.dumped && has_controller
        };
        let all = cluster.sets_of(service).iter();
        let sets: Vec<_> =
            all.filter(|set| !set.entries.is_empty() && !set.port_names.is_empty() && !will_change(set)).collect();
        let is_missing = |name: &Rc<str>| !sets.iter().any(|set| set.port_names.contains(name));
        let Some(index) = service.ports.iter().position(|port| !sets.is_empty() && is_missing(&port.name)) else {
            continue;
        };
        if let Some(&kind) = Kind::SETS.iter().find(|&&kind| cluster.scope.has_holes(kind, &service.meta.namespace)) {
            findings.unjudged(service.meta.source, kind, &service.meta.namespace);
            continue;
        }
        let missing = ports(&mut service.ports.iter().map(|port| &port.name).filter(|name| is_missing(name)));
        let parties = sets
            .iter()
            .map(|set| Party::new(&set.meta, "set", "routes to", format!("has {}", ports(&mut set.port_names.iter()))));
        findings.report(
            Finding::on(&service.meta, format!("{} has {missing}, which its endpoints lack", service.meta))
                .pointer(format!("/spec/ports/{index}"))
                .parties(parties, sets.len())
                .help("give the port the same name in the Service and in its endpoints"),
        );
    }
}

fn ports(names: &mut dyn Iterator<Item = &Rc<str>>) -> String {
    let describe = |name: &Rc<str>| if name.is_empty() { "an unnamed port".into() } else { format!("port \"{name}\"") };
    listed(&names.map(describe).collect::<Vec<_>>(), "and")
}
