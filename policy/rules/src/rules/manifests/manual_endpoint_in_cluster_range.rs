use std::net::IpAddr;

use ipnet::IpNet;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{Endpoint, EndpointSet};
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::rules::shared::endpoint;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "manual-endpoint-in-cluster-range",
    topic: MANIFESTS,
    summary: "A hand-written endpoint points into the cluster",
    finds: "A hand-written endpoint with an address in the `podCIDRs` or `serviceCIDRs` of the \
        settings. Without those settings, a pod's address or a cluster IP is a warning.",
    example: "Hand-written Endpoints list 10.244.1.10, which a pod has today.",
    hurts: "Pod addresses change, and kube-proxy does not forward to a cluster IP. Such an \
        endpoint can also lead a load balancer past network policies (CVE-2021-25740).",
    remedy: "Use a selector for pods, and an ExternalName Service for another Service.",
    exempt: "Endpoints with a `targetRef` or an owner, and those of other controllers, such as \
        Linkerd, Knative, Submariner and vcluster.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    prerequisites: &[Prerequisite::SET_ADDRESSES],
    also_reads: &[Kind::Pod, Kind::Node, Kind::Service],
    checks: &[Check::EndpointSet(check), Check::Cluster(note_blindness)],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    for (endpoint, ip) in hand_written(set) {
        let within = |ranges: &[IpNet], what| {
            Some(format!(
                ", which is in the {what} range {}",
                ranges.iter().find(|range| range.contains(&ip))?
            ))
        };
        let range = within(&context.settings.pod_ranges, "pod")
            .or_else(|| within(&context.settings.service_ranges, "Service"));
        let holders = context.other_holders(ip, None);
        let service = context.view.service_at(ip);
        let (fault, severity) = match &range {
            Some(range) => (&**range, Severity::Error),
            None if holders.total > 0 => (", which is a pod's address", Severity::Warning),
            None if service.is_some() => (", which is a cluster IP", Severity::Warning),
            None => continue,
        };
        let mut finding = endpoint::finding(set, endpoint, &format!(" by hand{fault}"), context)
            .all_related(holders.related("held by"), holders.total);
        if let Some(service) = service {
            finding = finding.related(service.meta.related("holder", "cluster IP of", ""));
        }
        findings.report(
            finding
                .at_most(severity)
                .advice("use a selector for pods, or an ExternalName Service for a Service"),
        );
    }
}

/// With neither ranges nor pods, an address could be anyone's.
fn note_blindness(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    if context.settings.pod_ranges.is_empty()
        && Prerequisite::POD_ADDRESSES.unmet(cluster).is_some()
    {
        for set in cluster
            .sets
            .iter()
            .filter(|set| hand_written(set).next().is_some())
        {
            findings.unchecked(set.meta.source, Kind::Pod, "");
        }
    }
}

fn hand_written(set: &EndpointSet) -> impl Iterator<Item = (&Endpoint, IpAddr)> {
    let endpoints = if set.is_hand_written() {
        set.ip_endpoints()
    } else {
        &[]
    };
    endpoints
        .iter()
        .filter(|endpoint| !endpoint.has_target)
        .filter_map(|endpoint| Some((endpoint, endpoint.address.ip()?)))
}
