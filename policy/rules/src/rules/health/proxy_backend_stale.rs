use ipnet::IpNet;
use rustc_hash::FxHashSet;

use crate::cluster::context::Context;
use crate::cluster::scope::Proof;
use crate::cluster::view::{Lookup, View};
use crate::cluster::{Cluster, NodeEvidence};
use crate::model::{Meta, ProxyService, Service};
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::wording::counted;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::proxy;
use crate::value::address::Family;
use crate::{Finding, Kind, ObjectRef, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "proxy-backend-stale",
    topic: HEALTH,
    summary: "A node sends a Service's traffic to an address that is not its backend",
    finds: "kube-proxy's rules or Cilium's service map on a node that send to an address which the Service's \
        EndpointSlices do not list as ready, or that serve a Service which is gone. The finding names who holds the \
        address now. The rules carry no time, so save them just before the dump.",
    example: "kube-proxy hung on `node-a`, a pod of `web` was replaced, and the node still sends to the old address.",
    hurts: "Every API object is right, but some requests from that node fail or reach the address's next holder.",
    remedy: "Read the log of kube-proxy or of the Cilium agent on that node, and restart it.",
    exempt: "Terminating endpoints, and backends that the node gives no new connections. Services that Cilium \
        redirects or shares with other clusters. An IPVS address outside the cluster IPs and the `serviceCIDRs` \
        setting, or one that balances the API servers.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::AnyOf(&[Kind::ProxyService]),
        Prerequisite::SERVICES,
        Prerequisite::SLICES,
    ],
    also_reads: &[Kind::Pod, Kind::Node],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let range = service_range(cluster);
    for evidence in cluster.node_evidence() {
        for rules in evidence
            .proxy_services
            .iter()
            .filter(|rules| !rules.is_redirected)
        {
            match cluster.service_at(rules.ip) {
                Some(service) if !proxy::follows_slices(rules.program(), &service) => {}
                Some(service) => {
                    check_backends(rules, &service, evidence, cluster, context, findings)
                }
                None => check_service(rules, evidence, &range, cluster, context, findings),
            }
        }
    }
}

fn check_backends(
    rules: &ProxyService,
    service: &Service,
    evidence: &NodeEvidence,
    cluster: &Cluster,
    context: &Context<'_>,
    findings: &mut Findings<'_>,
) {
    let Meta {
        namespace,
        source,
        from_cluster,
        ..
    } = &service.meta;
    let scope = &cluster.scope;
    if !from_cluster
        || scope.covers(Kind::EndpointSlice, namespace).is_none()
        || scope.has_undecodable(Kind::EndpointSlice, namespace)
    {
        return findings.unchecked(*source, Kind::EndpointSlice, namespace);
    }
    let endpoints = cluster
        .sets_of(service)
        .iter()
        .filter(|set| set.is_slice())
        .flat_map(|slice| slice.all_endpoints());
    let used = endpoints.filter(|endpoint| endpoint.ready || endpoint.terminating);
    let Some(listed) = used
        .map(|endpoint| endpoint.address.ip())
        .collect::<Option<FxHashSet<_>>>()
    else {
        return;
    };
    for &(ip, _) in rules.backends.iter().filter(|(ip, _)| !listed.contains(ip)) {
        let holders = context.other_holders(ip, None);
        let message = format!(
            "{} on {} sends {} to {ip}, which its slices do not list as ready",
            rules.program(),
            evidence.place(),
            service.meta
        );
        let last = holders
            .first
            .first()
            .map(|holder| Hop::to(&holder.meta.reference()));
        let finding = (service.meta.finding(message))
            .address(&ip)
            .related(rules.related("in the rule for", rules.mode.to_string()))
            .all_related(holders.related("now held by"), holders.total)
            .onset(proxy::onset(service, cluster, context))
            .impact(
                true,
                format!(
                    "1 of {} on that node",
                    counted(rules.backends.len(), "backend")
                ),
            )
            .path(
                [
                    Hop::to(&service.meta.reference()),
                    proxy::hop(rules.program(), evidence),
                    Hop::named("Endpoint", &ip).broken("is stale"),
                ]
                .into_iter()
                .chain(last),
            );
        findings.report(proxy::on_node(finding, rules.program(), evidence));
    }
}

fn check_service(
    rules: &ProxyService,
    evidence: &NodeEvidence,
    range: &[IpNet],
    cluster: &Cluster,
    context: &Context<'_>,
    findings: &mut Findings<'_>,
) {
    let (object, proof) = match &rules.service {
        Some(named) => match cluster.service(named.namespace(), &named.name, None) {
            // The address is an external one, or a load balancer's.
            Lookup::Found(_) => return,
            Lookup::Absent(proof) => (named.clone(), proof),
            Lookup::Unknown => {
                return findings.unchecked(rules.source, Kind::Service, named.namespace());
            }
        },
        // IPVS names no Service, and also lists node ports and the virtual servers of other programs.
        None if !context
            .settings
            .service_ranges
            .iter()
            .chain(range)
            .any(|range| range.contains(&rules.ip)) =>
        {
            return;
        }
        None if balances_api_servers(rules, cluster) => return,
        None if cluster.scope.is_complete(Kind::Service) => (
            ObjectRef::new(Kind::ProxyService, "".into(), rules.ip.to_string().into()),
            Proof::Complete,
        ),
        None => return findings.unchecked(rules.source, Kind::Service, ""),
    };
    let what = rules
        .service
        .as_ref()
        .map_or(format!("the cluster IP {}", rules.ip), ObjectRef::to_string);
    let message = format!(
        "{} on {} still serves {what}, which is gone",
        rules.program(),
        evidence.place()
    );
    let finding = Finding::about(object, rules.source, message).at_most(proof.max_severity());
    findings.report(proxy::on_node(
        finding.impact(false, "only clients that kept the address go there"),
        rules.program(),
        evidence,
    ));
}

/// Installers such as sealos balance the API servers in IPVS, on an address that may lie among the cluster IPs.
fn balances_api_servers(rules: &ProxyService, cluster: &Cluster) -> bool {
    let Lookup::Found(kubernetes) = cluster.service("default", "kubernetes", None) else {
        return false;
    };
    let is_api_server = |ip| {
        let mut endpoints = cluster
            .sets_of(&kubernetes)
            .iter()
            .flat_map(|set| set.all_endpoints());
        endpoints.any(|endpoint| endpoint.address.ip() == Some(ip))
    };
    // One that is down has left the Service's endpoints, and may still be in the balancer.
    rules.backends.iter().any(|&(ip, _)| is_api_server(ip))
}

/// Finds, for each family, the smallest range that holds all cluster IPs, and so lies within the Service range. One that is
/// wider than a Service range is by default shows that the cluster has several, and tells nothing.
fn service_range(cluster: &Cluster) -> Vec<IpNet> {
    let services = cluster
        .services
        .iter()
        .filter(|_| !cluster.proxy_services.is_empty());
    let ips: Vec<_> = services
        .flat_map(|service| service.addresses())
        .filter_map(|address| address.ip())
        .collect();
    let of_family = |family| {
        let own = || ips.iter().copied().filter(|&ip| Family::of(ip) == family);
        let lowest = own().min()?;
        let highest = own().max()?;
        let range = std::iter::successors(Some(IpNet::from(lowest)), IpNet::supernet)
            .find(|it| it.contains(&highest))?;
        (range.max_prefix_len() - range.prefix_len() <= 20).then_some(range)
    };
    [Family::V4, Family::V6]
        .into_iter()
        .filter_map(of_family)
        .collect()
}
