use std::net::IpAddr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Severity;
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{ExternalAddress, Service, socket};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::wording::counted;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};

pub(crate) const RULE: Rule = Rule {
    name: "duplicate-load-balancer-address",
    topic: HEALTH,
    summary: "Two Services have the same external address, port and protocol",
    finds: "Services that have the same port and protocol at one load balancer address or external IP.",
    example: "A load balancer controller gives 198.51.100.7 to two Services, and both have port 443/TCP.",
    hurts: "Each node sends the traffic to only one of them, so the clients of the other reach the wrong program. The \
        API server does not refuse this.",
    remedy: "Give one of the Services another address or another port.",
    exempt: "Services that share only the address, which is normal on k3s and MetalLB. Manifests that are not deployed \
        together.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

/// What one Service can have to itself.
#[derive(PartialEq, Eq, Hash)]
struct Frontend<'a> {
    unit: Option<u32>,
    ip: IpAddr,
    port: i64,
    protocol: &'a str,
}

fn frontends(service: &Service) -> impl Iterator<Item = (ExternalAddress, Frontend<'_>)> {
    let is_proxied =
        !(service.is_headless() || service.is_external_name() || service.meta.is_terminating());
    let addresses = service.external.addresses();
    let addresses = addresses.filter(move |it| is_proxied && !it.ip.is_unspecified());
    addresses.flat_map(move |address| {
        service.ports.iter().filter_map(move |port| {
            let frontend = Frontend {
                unit: service.meta.unit,
                ip: address.ip,
                port: port.number?,
                protocol: &port.protocol,
            };
            Some((address, frontend))
        })
    })
}

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    let mut owners: FxHashMap<Frontend<'_>, Vec<&Service>> = FxHashMap::default();
    for service in &cluster.services {
        for (_, frontend) in frontends(service) {
            let services = owners.entry(frontend).or_default();
            if !services
                .last()
                .is_some_and(|last| std::ptr::eq(*last, &**service))
            {
                services.push(service);
            }
        }
    }
    for service in &cluster.services {
        let mut reported = FxHashSet::default();
        for (address, frontend) in frontends(service) {
            let all = &owners[&frontend];
            if all.len() < 2 || !reported.insert(address.ip) {
                continue;
            }
            let name = format!(
                "{}/{}",
                socket(address.ip, Some(frontend.port)),
                frontend.protocol
            );
            let others = || {
                all.iter()
                    .filter(|other| !std::ptr::eq(**other, &**service))
            };
            let changed = |it: &Service| it.meta.created.max(it.written);
            let since = changed(service).max(others().next().and_then(|it| changed(it)));
            let message = format!(
                "{} shares {name} with {}",
                service.meta,
                counted(all.len() - 1, "other Service")
            );
            findings.report(
                service
                    .meta
                    .finding(message)
                    .address(&address.ip)
                    .pointer(address.pointer())
                    .group(format!("{} {name} {:?}", RULE.name, frontend.unit))
                    .all_related(
                        others().map(|it| it.meta.related("service", "also used by", "")),
                        all.len() - 1,
                    )
                    .onset(Onset::at(since))
                    .impact(true, "its clients may reach another Service")
                    .advice("give one of the Services another address or another port"),
            );
        }
    }
}
