//! Who holds an address, who held it, and who publishes it, along its whole path.

mod listings;
mod periods;
mod tables;
mod timeline;

use std::net::IpAddr;

use rustc_hash::{FxHashMap, FxHashSet};

use self::periods::periods;
pub use self::timeline::Timeline;
use super::answer::Answer;
use super::inquiry::Inquiry;
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::{Pod, ServicePort};
use crate::report::wording::counted;
use crate::run::network_plugin::NetworkPlugin;
use crate::value::address::{Address, parse_range};
use crate::value::kind::KINDS;
use crate::value::timestamp::Timestamp;
use crate::{Finding, Kind, ObjectRef, RelatedObject};

/// The roles in an answer, in the order in which they are told.
const ROLES: &[&str] = &[
    "holder",
    "host-network",
    "former-holder",
    "node",
    "service",
    "range",
    "publisher",
    "sandbox",
    "lease",
    "cni",
    "proxy",
];

pub(super) fn answer(timeline: Timeline, cluster: &Cluster, context: &Context<'_>) -> Answer {
    let Timeline {
        ip,
        at,
        undecodable,
        ..
    } = timeline;
    let history = periods(timeline.finish(), at);
    let mut answer = Answer {
        subject: ip.to_string(),
        related: related(ip, cluster),
        history,
        ..Answer::default()
    };
    follow_history(&mut answer);
    let inquiry = Inquiry::new(cluster, context);
    let findings = inquiry.findings(|finding| concerns(finding, ip));
    answer.findings = findings.into_iter().cloned().map(Box::new).collect();
    if let Some(at) = at {
        leave_out_later_pods(&mut answer, at, cluster);
    }
    if undecodable > 0 {
        answer.notes.push(
            format!(
                "the history lacks {} that cannot be read",
                counted(undecodable, "write")
            )
            .into(),
        );
    }
    let holders: &[Kind] = if cluster.scope.has(Kind::HeldAddress) {
        &[]
    } else {
        &[Kind::Pod]
    };
    // A plugin that gives out addresses itself keeps no lease files.
    let evidence: &[Kind] = match NetworkPlugin::of(cluster) {
        Some(_) => &[Kind::Sandbox],
        None => &[Kind::Sandbox, Kind::IpLease],
    };
    let questions: [(&[Kind], &str); 5] = [
        (holders, "holders"),
        (&[Kind::Node], "node addresses and ranges"),
        (&[Kind::Service], "the addresses of Services"),
        (KINDS.sets, "publishers"),
        (evidence, "node evidence"),
    ];
    answer
        .notes
        .extend(tables::note_on_shortened_lists(cluster));
    answer.note_blind_spots(&questions, cluster, context);
    answer
}

/// Whether the finding is about `ip`, or about a range that holds it.
fn concerns(finding: &Finding, ip: IpAddr) -> bool {
    finding.address.as_deref().is_some_and(|text| {
        Address::parse(text).ip() == Some(ip)
            || parse_range(text).is_some_and(|range| range.contains(&ip))
    })
}

/// The history may know more than the objects: a holder from the address log or from a later write, and the end of one
/// that a dump still shows.
fn follow_history(
    Answer {
        related, history, ..
    }: &mut Answer,
) {
    let mut holds = FxHashMap::default();
    let periods = || history.iter().filter(|period| period.part.role == "holder");
    for period in periods() {
        *holds.entry(&period.part.object).or_insert(false) |= period.until.is_none();
    }
    related.retain(|part| part.role != "holder" || holds.get(&part.object) != Some(&false));
    let named: FxHashSet<_> = related.iter().map(|part| &part.object).collect();
    let unnamed =
        periods().filter(|period| period.until.is_none() && !named.contains(&period.part.object));
    let unnamed: Vec<_> = unnamed.map(|period| period.part.clone()).collect();
    related.splice(..0, unnamed);
    // Without a known holder, a pod whose last write is not shown is the best answer.
    if related.iter().all(|part| part.role != "holder") {
        let open = history.iter().filter(|period| period.until.is_none());
        let possible = open.filter(|period| period.part.role == "possible-holder");
        related.splice(..0, possible.map(|period| period.part.clone()));
    }
}

/// A dump that was taken after `at` has pods that were not there yet.
fn leave_out_later_pods(answer: &mut Answer, at: Timestamp, cluster: &Cluster) {
    let later = cluster
        .pods
        .iter()
        .filter(|pod| pod.meta.created > Some(at));
    let later: FxHashSet<_> = later
        .map(|pod| format!("{}/{}", pod.meta.namespace, pod.meta.name))
        .collect();
    let is_later_pod = |object: &ObjectRef| {
        let is_named_as_pod = matches!(
            object.kind,
            Kind::Pod | Kind::Sandbox | Kind::CiliumEndpoint
        );
        is_named_as_pod && later.contains(&format!("{}/{}", object.namespace(), object.name))
    };
    let names_later_pod = |part: &RelatedObject| {
        is_later_pod(&part.object)
            || part
                .detail
                .split([' ', ','])
                .any(|word| later.contains(word))
    };
    answer.findings.retain(|finding| {
        !is_later_pod(&finding.object) && !finding.related.iter().any(names_later_pod)
    });
    if answer
        .related
        .extract_if(.., |part| names_later_pod(part))
        .count()
        > 0
    {
        answer.notes.push(
            String::from("a pod that was created after that time has the address, and is left out")
                .into(),
        );
    }
}

/// Everything that has to do with `ip`.
pub(super) fn related(ip: IpAddr, cluster: &Cluster) -> Vec<RelatedObject> {
    let mut all = pods(ip, cluster);
    for node in cluster.nodes.iter().chain(&cluster.node_rows) {
        all.extend(
            node.ips()
                .any(|own| own == ip)
                .then(|| node.meta.related("node", "address of", "")),
        );
        all.extend(
            node.tunnel_ips
                .contains(&ip)
                .then(|| node.meta.related("node", "tunnel address of", "")),
        );
        if node.flannel_ips.contains(&ip) && node.ips().all(|own| own != ip) {
            all.push(
                node.meta
                    .related("node", "tunnel address of", "flannel's public-ip"),
            );
        }
        all.extend(node.range_of(ip).map(|range| {
            node.meta
                .related("range", "in the range of", range.to_string())
        }));
    }
    let services = cluster
        .services
        .iter()
        .filter(|service| service.addresses().any(|own| own.ip() == Some(ip)));
    all.extend(services.map(|service| service.meta.related("service", "cluster IP of", "")));
    all.extend(external_addresses(ip, cluster));
    all.extend(cluster_ranges(ip, cluster));
    all.extend(publishers(ip, cluster));
    all.extend(tables::related(ip, cluster));
    all.extend(in_plugins(ip, cluster));
    all.extend(on_nodes(ip, cluster));
    fn rank(related: &RelatedObject) -> impl Ord {
        (
            ROLES.iter().position(|role| *role == related.role),
            &related.object,
            &related.detail,
            related.source,
        )
    }
    all.sort_by(|a, b| rank(a).cmp(&rank(b)));
    all.dedup();
    all
}

fn pods(ip: IpAddr, cluster: &Cluster) -> Vec<RelatedObject> {
    let mut all = Vec::new();
    for pod in &cluster.pods {
        all.extend(pod.has(ip).then(|| pod_part(pod, cluster)));
        for secondary in pod
            .secondary_addresses()
            .iter()
            .filter(|secondary| secondary.ip == ip)
        {
            let mut related = pod_part(pod, cluster);
            related.detail += &format!(", on the network {}", secondary.network);
            all.push(related);
        }
    }
    all.extend(
        cluster
            .pod_rows
            .iter()
            .filter(|row| row.has(ip))
            .map(|row| row.related("holder", "shown for")),
    );
    all
}

fn pod_part(pod: &Pod, cluster: &Cluster) -> RelatedObject {
    if cluster.is_holder(pod) {
        return pod.related("holder", "held by");
    }
    if pod.is_terminal() {
        return pod.related("former-holder", "once held by");
    }
    if pod.host_network {
        return pod.related("host-network", "used on the host by");
    }
    let mut related = pod.related("former-holder", "last held by");
    related.detail += match cluster.node_of(pod) {
        Some(node) if node.lost => ", which is lost",
        Some(node) if node.simulated => ", which is simulated",
        _ if pod.meta.is_terminating() => "",
        _ => ", with no sandbox",
    };
    related
}

fn external_addresses(ip: IpAddr, cluster: &Cluster) -> Vec<RelatedObject> {
    let mut all = Vec::new();
    for service in &cluster.services {
        for address in service.external.addresses().filter(|own| own.ip == ip) {
            let label = if address.of_load_balancer {
                "load balancer of"
            } else {
                "external IP of"
            };
            let ports: Vec<_> = service.ports.iter().map(ServicePort::describe).collect();
            all.push(service.meta.related("service", label, ports.join(", ")));
        }
    }
    all
}

/// The ServiceCIDRs and Calico pools that cover `ip`.
fn cluster_ranges(ip: IpAddr, cluster: &Cluster) -> impl Iterator<Item = RelatedObject> {
    let of_pools = cluster
        .ip_pools
        .iter()
        .map(|pool| (&pool.range, &pool.meta));
    let cidrs = cluster.service_cidrs.iter();
    cidrs
        .flat_map(|cidr| cidr.ranges.iter().map(|range| (range, &cidr.meta)))
        .chain(of_pools)
        .filter(move |(range, _)| range.contains(&ip))
        .map(|(range, meta)| meta.related("range", "in the range of", range.to_string()))
}

/// One for each endpoint. It is named as the Service, and its source is the set.
fn publishers(ip: IpAddr, cluster: &Cluster) -> Vec<RelatedObject> {
    let mut all = Vec::new();
    for set in &cluster.sets {
        for endpoint in set
            .all_endpoints()
            .filter(|endpoint| endpoint.address.ip() == Some(ip))
        {
            let mut related = set.meta.related(
                "publisher",
                "published by",
                if endpoint.ready { "ready" } else { "not ready" },
            );
            if let Some(target) = &endpoint.target {
                related.detail += &format!(", for {}", target.reference());
            }
            if set.service.is_some() {
                related.detail += &format!(", in {} {}", set.meta.kind.name(), set.meta.name);
            }
            all.push(RelatedObject {
                object: set.publisher(),
                ..related
            });
        }
    }
    all
}

fn in_plugins(ip: IpAddr, cluster: &Cluster) -> Vec<RelatedObject> {
    let endpoints = cluster
        .cilium_endpoints
        .iter()
        .filter(|endpoint| endpoint.ips.contains(&ip));
    let mut all: Vec<_> = endpoints
        .map(|endpoint| endpoint.meta.related("cni", "known to Cilium as", ""))
        .collect();
    for node in &cluster.cilium_nodes {
        all.extend(
            node.ips
                .contains(&ip)
                .then(|| node.meta.related("node", "address of", "")),
        );
        let ranges = node
            .pod_ranges
            .iter()
            .filter(|(range, _)| range.contains(&ip));
        all.extend(ranges.map(|(range, _)| {
            node.meta
                .related("range", "in the range of", range.to_string())
        }));
    }
    for block in &cluster.ipam_blocks {
        for (_, node) in block.tunnels.iter().filter(|(own, _)| *own == ip) {
            let detail = format!("for a tunnel of Node {node}");
            all.push(block.meta.related("lease", "allocated in", detail));
        }
        let allocations = block
            .allocations
            .iter()
            .filter(|allocation| allocation.ip == ip);
        all.extend(allocations.map(|it| {
            block
                .meta
                .related("lease", "allocated in", format!("for {}", it.pod))
        }));
    }
    all
}

fn on_nodes(ip: IpAddr, cluster: &Cluster) -> Vec<RelatedObject> {
    let mut all = Vec::new();
    for evidence in cluster.node_evidence() {
        all.extend(
            evidence
                .sandboxes
                .iter()
                .filter(|it| it.has(ip))
                .map(|it| it.related("sandbox", "set up in")),
        );
        for lease in evidence
            .leases
            .iter()
            .filter(|lease| lease.address.ip() == Some(ip))
        {
            let detail = format!("network {}, for {}", lease.network, lease.holder());
            all.push(RelatedObject {
                source: lease.source,
                ..RelatedObject::named(lease.reference(), "lease", "leased as", detail)
            });
        }
        for rules in &evidence.proxy_services {
            let service = || {
                rules
                    .service
                    .clone()
                    .or_else(|| Some(cluster.service_at(rules.ip)?.meta.reference()))
            };
            let detail = || {
                format!(
                    "{} on {}{}",
                    rules.mode,
                    evidence.place(),
                    service()
                        .map(|it| format!(", for {it}"))
                        .unwrap_or_default()
                )
            };
            if rules.ip == ip {
                all.push(rules.related(
                    "served by",
                    format!(
                        "{}, with {}",
                        detail(),
                        counted(rules.backends.len(), "backend")
                    ),
                ));
            } else if rules.backends.iter().any(|(backend, _)| *backend == ip) {
                all.push(rules.related("a backend of", detail()));
            }
        }
    }
    all
}
