use std::net::IpAddr;

use ipnet::IpNet;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::tables::Tables;
use crate::cluster::view::View;
use crate::model::{Meta, Pod};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "pod-ip-is-cluster-ip",
    topic: HEALTH,
    summary: "A pod has an address that belongs to the Services",
    finds: "A pod whose address is a Service's cluster IP. It is a warning if the address is only \
        inside a ServiceCIDR, or inside the `serviceCIDRs` of the settings.",
    example: "The pod range is 10.96.0.0/16, and a pod has 10.96.0.10, the address of cluster \
        DNS.",
    hurts: "Packets for the pod go to the Service, or are dropped.",
    remedy: "Move the pod range out of the Service range. Until then, recreate the pod.",
    exempt: "Pods on the host's network or on a separate one, and a Service's external \
        addresses.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[
        Prerequisite::PodAddressesOrTable,
        Prerequisite::WherePresent(&[Kind::Service, Kind::ServiceCidr]),
    ],
    also_reads: &[Kind::Node],
    checks: &[
        Check::Cluster(check),
        Check::Rows(&[Kind::ServiceRow], check_tables),
    ],
};

const MOVE_RANGE: &str = "give the pods a range that does not overlap the Service range";

/// A range of cluster IPs, with the ServiceCIDR that names it. A range from the settings has none.
type ServiceRange<'a> = (IpNet, Option<&'a Meta>);

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let mut ranges: Vec<ServiceRange<'_>> = Vec::new();
    for cidr in &cluster.service_cidrs {
        ranges.extend(cidr.ranges.iter().map(|&range| (range, Some(&cidr.meta))));
    }
    ranges.sort_by_key(|(range, meta)| (*range, meta.map(|meta| &meta.name)));
    ranges.extend(
        context
            .settings
            .service_ranges
            .iter()
            .map(|&range| (range, None)),
    );

    let pods = cluster
        .pods
        .iter()
        .filter(|pod| pod.claims_addresses() && pod.network().is_none());
    let rows = cluster.pod_rows.iter().filter(|row| row.is_running_row());
    let shows_services = cluster.has_cluster_ips()
        || !cluster.service_rows.is_empty()
        || cluster.scope.is_complete(Kind::Service);
    let is_blind = ranges.is_empty() && !shows_services;
    for pod in pods.chain(rows) {
        for (index, ip) in pod.numbered_ips() {
            if is_blind {
                findings.unchecked(pod.meta.source, Kind::Service, "");
            }
            let finding = match cluster.service_at(ip) {
                Some(service) => {
                    let since = context.addressed(pod).max(service.meta.created);
                    Some(has_cluster_ip(pod, ip, &service.meta).onset(Onset::at(since)))
                }
                None => is_in_range(pod, ip, &ranges, context),
            };
            if let Some(finding) = finding
                && cluster
                    .node_of(pod)
                    .is_none_or(|node| node.has_live_kubelet())
            {
                findings.report(finding.address(&ip).pointer(pod.address_pointer(index)));
            }
        }
    }
}

fn check_tables(tables: &Tables<'_>, findings: &mut Findings<'_>) {
    for service in tables.services.iter().filter_map(|service| service.row) {
        let Some(ip) = service.cluster_ip else {
            continue;
        };
        for row in tables
            .pods_at(ip)
            .iter()
            .filter(|row| row.pod.is_running_row())
        {
            findings.report(has_cluster_ip(&row.pod, ip, &service.meta).address(&ip));
        }
    }
}

fn has_cluster_ip(pod: &Pod, ip: IpAddr, service: &Meta) -> Finding {
    pod.meta
        .finding(format!(
            "{} has {ip}, which is a Service's cluster IP",
            pod.meta
        ))
        .related(service.related("service", "cluster IP of", ""))
        .advice(MOVE_RANGE)
        .advice("until then, recreate the pod so that it gets another address")
}

fn is_in_range(
    pod: &Pod,
    ip: IpAddr,
    ranges: &[ServiceRange<'_>],
    context: &Context<'_>,
) -> Option<Finding> {
    let (range, cidr) = ranges.iter().find(|(range, _)| range.contains(&ip))?;
    let related = cidr
        .iter()
        .map(|meta| meta.related("range", "in the range of", range.to_string()));
    let finding = pod
        .meta
        .finding(format!("pods have addresses in the Service range {range}"))
        .group(format!("{} {range}", RULE.name))
        .all_related(related, cidr.iter().len())
        .at_most(Severity::Warning)
        .onset(Onset::certain(context.addressed(pod)))
        .advice(MOVE_RANGE);
    Some(finding)
}
