use std::net::IpAddr;
use std::rc::Rc;

use crate::cluster::context::Context;
use crate::cluster::{Cluster, NodeEvidence};
use crate::model::{Service, ServicePort, socket};
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::proxy;
use crate::value::order;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "proxy-backend-missing",
    topic: HEALTH,
    summary: "A node's kube-proxy rules lack a Service or a ready backend",
    finds: "kube-proxy's rules on a node, in any of its three modes, that lack a ready backend of a Service, or the \
        whole Service.",
    example: "`shop/new` was created while kube-proxy hung on `node-a`, and no pod there can reach it.",
    hurts: "Clients on that node cannot reach the Service, or load only some of its pods, while every API object is \
        right.",
    remedy: "Read kube-proxy's log on that node, and restart it.",
    exempt: "Services with `internalTrafficPolicy: Local`, topology hints or the label \
        `service.kubernetes.io/service-proxy-name`, headless Services, and a family whose rules were not \
        collected.",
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
    let is_proxied = |service: &&Rc<Service>| {
        service.meta.from_cluster
            && !service.node_local
            && service
                .labels
                .get("service.kubernetes.io/service-proxy-name")
                .is_none()
    };
    for evidence in cluster
        .node_evidence()
        .iter()
        .filter(|evidence| !evidence.proxy_services.is_empty())
    {
        // iptables-save prints one family, and the other may not have been collected.
        let has_family = [true, false].map(|v4| {
            evidence
                .proxy_services
                .iter()
                .any(|rules| rules.ip.is_ipv4() == v4)
        });
        for service in cluster.services.iter().filter(is_proxied) {
            for ip in service
                .addresses()
                .filter_map(|it| it.ip())
                .filter(|ip| has_family[usize::from(ip.is_ipv6())])
            {
                for port in &service.ports {
                    for finding in check_port(service, ip, port, evidence, cluster) {
                        findings.report(proxy::on_node(
                            finding.onset(proxy::onset(service, cluster, context)),
                            evidence,
                        ));
                    }
                }
            }
        }
    }
}

fn check_port(
    service: &Service,
    ip: IpAddr,
    port: &ServicePort,
    evidence: &NodeEvidence,
    cluster: &Cluster,
) -> Vec<Finding> {
    let slices = || cluster.sets_of(service).iter().filter(|set| set.is_slice());
    let mut ready = slices().flat_map(|slice| {
        let own = slice.ports[0]
            .iter()
            .find(|own| own.name == port.name && own.protocol == port.protocol);
        let ips = slice
            .all_endpoints()
            .filter(|it| it.ready)
            .filter_map(|it| it.address.ip());
        ips.filter(|own| own.is_ipv4() == ip.is_ipv4())
            .filter_map(move |ip| Some((ip, Some(own?.number?))))
    });
    let (place, start) = (
        evidence.place(),
        [
            Hop::to(&service.meta.reference()),
            Hop::named("kube-proxy", &evidence.name()),
        ],
    );
    let [rules, ..] = order::equal_range(&evidence.proxy_services, |it| {
        (it.ip, it.port, &it.protocol).cmp(&(ip, port.number, &port.protocol))
    }) else {
        let [service_hop, proxy_hop] = start;
        let finding = (service.meta.finding(format!(
            "kube-proxy on {place} has no rule for {} at {ip}",
            service.meta
        )))
        .address(&ip)
        .impact(true, "no client on that node reaches it")
        .path([service_hop, proxy_hop.broken("has no rule")]);
        // A Service with no ready backend has a rule only in a table that need not be there.
        return ready.next().map(|_| finding).into_iter().collect();
    };
    let lacking = ready.filter(|backend| {
        rules.backends.binary_search(backend).is_err() && !slices().any(|it| it.has_hints)
    });
    let finding = |(backend, port): (IpAddr, _)| {
        let target = socket(backend, port);
        (service.meta.finding(format!(
            "kube-proxy on {place} does not send {} to its ready backend {target}",
            service.meta
        )))
        .address(&backend)
        .related(rules.related("not in the rule for", rules.mode.to_string()))
        .impact(
            rules.backends.is_empty(),
            "it gets no traffic from that node",
        )
        .path(
            start
                .clone()
                .into_iter()
                .chain([Hop::named("Endpoint", &backend).broken("is missing")]),
        )
    };
    lacking.map(finding).collect()
}
