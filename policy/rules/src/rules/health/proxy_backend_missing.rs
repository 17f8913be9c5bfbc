use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;

use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::cluster::{Cluster, NodeEvidence};
use crate::model::{Position, Program, ProxyService, Service, ServicePort, Socket, socket};
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::proxy;
use crate::value::address::Family;
use crate::value::order;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "proxy-backend-missing",
    topic: HEALTH,
    summary: "A node's proxy rules lack a Service or a ready backend",
    finds: "kube-proxy's rules or Cilium's service map on a node that lack a ready backend of a Service, or the \
        whole Service. Also a kube-proxy that has made its chains and never filled them.",
    example: "`shop/new` was created while kube-proxy hung on `node-a`, and no pod there can reach it.",
    hurts: "Every API object is right, but clients on that node cannot reach the Service, or use only some of its pods.",
    remedy: "Read the log of kube-proxy or of the Cilium agent on that node, and restart it.",
    exempt: "Headless Services, and those with `internalTrafficPolicy: Local` or the label \
        `service.kubernetes.io/service-proxy-name`. Backends that topology hints keep from a node which has others. \
        Services that Cilium redirects, shares with other clusters or keeps to some nodes. A family whose rules were \
        not collected.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::AnyOf(&[Kind::ProxyService, Kind::EmptyProxy]),
        Prerequisite::SERVICES,
        Prerequisite::SLICES,
    ],
    also_reads: &[Kind::Pod, Kind::Node],
    checks: &[Check::Cluster(check)],
};

/// Cilium's Ingress and Gateway controllers publish this address for Envoy, and its agent leaves it out.
const CILIUM_PLACEHOLDER: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 192, 192, 192));

/// One port of one cluster IP, and the backends that a node should have for it.
struct Frontend<'a> {
    service: &'a Service,
    ip: IpAddr,
    port: &'a ServicePort,
    ready: Vec<Socket>,
    has_hints: bool,
}

/// The rules that one program has written on one node, for one family.
struct Proxy<'a> {
    evidence: &'a NodeEvidence,
    program: Program,
    family: Family,
    is_empty: bool,
}

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let frontends = frontends(cluster);
    for proxy in proxies(cluster) {
        let is_served = |frontend: &&Frontend<'_>| {
            Family::of(frontend.ip) == proxy.family
                && proxy::follows_slices(proxy.program, frontend.service)
        };
        for frontend in frontends.iter().filter(is_served) {
            for finding in proxy.check(frontend) {
                let finding = finding.onset(proxy::onset(frontend.service, cluster, context));
                findings.report(proxy::on_node(finding, proxy.program, proxy.evidence));
            }
        }
    }
}

/// Lists the frontends that have a ready backend. The others have a rule only in a table that need not be there.
fn frontends(cluster: &Cluster) -> Vec<Frontend<'_>> {
    let is_proxied = |service: &&Rc<Service>| {
        let other_proxy = service
            .labels
            .get("service.kubernetes.io/service-proxy-name");
        service.meta.from_cluster && !service.node_local && other_proxy.is_none()
    };
    let mut all = Vec::new();
    for service in cluster.services.iter().filter(is_proxied) {
        let has_hints = cluster.sets_of(service).iter().any(|set| set.has_hints);
        for ip in service.addresses().filter_map(|address| address.ip()) {
            all.extend(service.ports.iter().map(|port| Frontend {
                service,
                ip,
                port,
                ready: ready_backends(service, port, Family::of(ip), cluster),
                has_hints,
            }));
        }
    }
    all.retain(|frontend| !frontend.ready.is_empty());
    all
}

fn ready_backends(
    service: &Service,
    port: &ServicePort,
    family: Family,
    cluster: &Cluster,
) -> Vec<Socket> {
    let mut backends = Vec::new();
    for slice in cluster.sets_of(service).iter().filter(|set| set.is_slice()) {
        let own = slice.ports[0]
            .iter()
            .find(|own| own.name == port.name && own.protocol == port.protocol);
        let Some(number) = own.and_then(|own| own.number) else {
            continue;
        };
        // kube-proxy uses only the first of an endpoint's addresses.
        let used = slice
            .all_endpoints()
            .filter(|it| it.ready && matches!(it.position, Position::Slice { index: 0, .. }));
        let ips = used.filter_map(|endpoint| endpoint.address.ip());
        let ips = ips.filter(|&ip| Family::of(ip) == family && ip != CILIUM_PLACEHOLDER);
        backends.extend(ips.map(|ip| (ip, Some(number))));
    }
    backends
}

/// A family counts only if the node's files show that it was collected: `iptables-save` prints one family, and IPVS
/// may hold nothing but another program's balancer.
fn proxies(cluster: &Cluster) -> Vec<Proxy<'_>> {
    let is_of_service = |rules: &ProxyService| {
        rules.service.is_some()
            || rules.program() != Program::KubeProxy
            || cluster.service_at(rules.ip).is_some()
    };
    let mut all = Vec::new();
    for evidence in cluster.node_evidence() {
        for family in [Family::V4, Family::V6] {
            let has_rules = |program: &Program| {
                let mut rules = evidence.proxy_services.iter();
                rules.any(|it| {
                    Family::of(it.ip) == family && it.program() == *program && is_of_service(it)
                })
            };
            let mut programs: Vec<_> = Program::ALL.into_iter().filter(has_rules).collect();
            // Empty chains are only left over if another mode or program serves the family.
            let is_empty = programs.is_empty();
            if is_empty {
                let empty = evidence.empty_proxies.iter().find(|it| it.family == family);
                programs.extend(empty.map(|it| it.program));
            }
            all.extend(programs.into_iter().map(|program| Proxy {
                evidence,
                program,
                family,
                is_empty,
            }));
        }
    }
    all
}

impl Proxy<'_> {
    fn check(&self, frontend: &Frontend<'_>) -> Vec<Finding> {
        let port = frontend.port;
        let of_address =
            order::equal_range(&self.evidence.proxy_services, |it| it.ip.cmp(&frontend.ip));
        let is_own = |rules: &&Rc<ProxyService>| {
            rules.program() == self.program && rules.serves(port.number, &port.name, &port.protocol)
        };
        let Some(rules) = of_address.iter().find(is_own) else {
            return vec![self.no_rule(frontend)];
        };
        // Hints keep some backends from a node, and never all of them.
        let is_narrowed =
            frontend.has_hints && frontend.ready.iter().any(|&it| rules.has_backend(it));
        if rules.is_redirected || is_narrowed {
            return Vec::new();
        }
        let lacking = frontend
            .ready
            .iter()
            .filter(|&&backend| !rules.has_backend(backend));
        lacking
            .map(|&backend| self.no_backend(frontend.service, rules, backend))
            .collect()
    }

    fn no_rule(&self, Frontend { service, ip, .. }: &Frontend<'_>) -> Finding {
        let rest = if self.is_empty {
            ", nor for any other Service"
        } else {
            ""
        };
        let message = format!(
            "{} on {} has no rule for {} at {ip}{rest}",
            self.program,
            self.evidence.place(),
            service.meta
        );
        let proxy_hop = proxy::hop(self.program, self.evidence).broken("has no rule");
        let finding = (service.meta.finding(message))
            .address(ip)
            .impact(true, "no client on that node reaches it")
            .path([Hop::to(&service.meta.reference()), proxy_hop]);
        if self.is_empty {
            finding.group(format!("{} {}", RULE.name, self.evidence.folder))
        } else {
            finding
        }
    }

    fn no_backend(&self, service: &Service, rules: &ProxyService, (ip, port): Socket) -> Finding {
        let message = format!(
            "{} on {} does not send {} to its ready backend {}",
            self.program,
            self.evidence.place(),
            service.meta,
            socket(ip, port)
        );
        (service.meta.finding(message))
            .address(&ip)
            .related(rules.related("not in the rule for", rules.mode.to_string()))
            .impact(
                rules.backends.is_empty(),
                "it gets no traffic from that node",
            )
            .path([
                Hop::to(&service.meta.reference()),
                proxy::hop(self.program, self.evidence),
                Hop::named("Endpoint", &ip).broken("is missing"),
            ])
    }
}
