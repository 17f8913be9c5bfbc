use std::net::IpAddr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Family;
use crate::clock::Onset;
use crate::cluster::Cluster;
use crate::collector::Findings;
use crate::context::{Context, Management};
use crate::finding::Hop;
use crate::kind::KINDS;
use crate::model::{AddressType, Endpoint, EndpointSet, Fingerprint, Meta, Pod, Service};
use crate::prerequisite::Prerequisite;
use crate::rule::{Check, HEALTH, Rule};
use crate::scope::Proof;
use crate::view::{Lookup, View};
use crate::wording::listed;
use crate::{Finding, Kind, Severity, endpoint};

pub(crate) const RULE: Rule = Rule {
    name: "ready-pod-not-in-endpoints",
    topic: HEALTH,
    summary: "A ready pod is missing from the Service that selects it",
    finds: "A selected, Ready pod that is not terminating and has an address of the Service's family, but is missing \
        from the Service's Endpoints or from all its slices: neither the pod nor its address is listed. It is a \
        warning if the set itself is absent from an input that nobody vouched for.",
    example: "A rollout replaced every pod of `web`, and its Endpoints list none of the new ones.",
    hurts: "The pod gets no traffic. After a rollout, the Service may have no working backend at all.",
    remedy: "Label the Service so that the controllers write its endpoints again. If nothing changes, check that \
        kube-controller-manager is healthy and that no webhook refuses its writes.",
    exempt: "ExternalName Services and pods whose Node is gone. In Endpoints: the second family, a list cut off at \
        1,000 addresses, and a pod for which no port resolves. A kind of set that the input lacks, or that this \
        cluster's controllers do not write.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[Prerequisite::SETS, Prerequisite::POD_ADDRESSES, Prerequisite::SERVICES],
    also_reads: &[Kind::Node],
    checks: &[Check::Cluster(check)],
};

/// What a Service's sets of one kind list in one family.
struct Listing<'a> {
    kind: Kind,
    sets: Vec<&'a EndpointSet>,
    ips: FxHashSet<IpAddr>,
    targets: FxHashMap<&'a str, Option<Fingerprint>>,
    has_ready: bool,
    /// How severe a pod's absence from it is.
    severity: Severity,
    /// There is no such set, nor any sign that the cluster's controllers write that kind.
    doubtful: bool,
}

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let is_managed = |set: &EndpointSet| matches!(context.management(set), Management::Managed(_));
    let is_written = |kind: &Kind| cluster.sets.iter().any(|set| set.meta.kind == *kind && is_managed(set));
    let written: Vec<_> = KINDS.sets.iter().copied().filter(is_written).collect();
    for service in cluster.services.iter().filter(|service| service.selects_pods() && !service.meta.is_terminating()) {
        let Meta { namespace, source, from_cluster, .. } = &service.meta;
        // The controllers leave out a pod whose Node is gone.
        let has_node =
            |pod: &Pod| !matches!(pod.node.as_deref().map(|name| cluster.node(name)), Some(Lookup::Absent(_)));
        let pods: Vec<_> =
            cluster.selected_pods(service).filter(|pod| pod.ready && pod.is_active() && has_node(pod)).collect();
        if pods.is_empty() {
            if *from_cluster && cluster.scope.covers(Kind::Pod, namespace).is_none() {
                findings.unjudged(*source, Kind::Pod, namespace);
            }
            continue;
        }
        // With no family known, each pod's first address serves.
        let families = service.families();
        for position in 0..families.len().max(1) {
            let family = families.get(position).copied();
            let kinds = if position == 0 { KINDS.sets } else { &[Kind::EndpointSlice] };
            let listing = |&kind| Listing::new(kind, family, service, cluster, written.contains(&kind), findings);
            let listings: Vec<_> = kinds.iter().filter_map(listing).collect();
            for pod in &pods {
                let ip = pod.ips().find(|&ip| family.is_none_or(|family| Family::of(ip) == family));
                if let Some(finding) = ip.and_then(|ip| check_pod(pod, ip, service, &listings, context)) {
                    findings.report(finding);
                }
            }
        }
    }
}

fn check_pod(
    pod: &Pod,
    ip: IpAddr,
    service: &Service,
    listings: &[Listing<'_>],
    context: &Context<'_>,
) -> Option<Finding> {
    let has_port =
        || service.ports.is_empty() || service.ports.iter().any(|port| port.resolve(&pod.template).is_some());
    let lacking: Vec<_> = (listings.iter())
        .filter(|listing| !listing.lists(pod, ip))
        .filter(|listing| !(listing.doubtful && listings.iter().any(|other| other.lists(pod, ip))))
        .filter(|listing| listing.kind != Kind::Endpoints || has_port())
        .collect();
    let severity = lacking.iter().map(|listing| listing.severity).max()?;
    let places = listed(&lacking.iter().map(|listing| listing.kind.plural()).collect::<Vec<_>>(), "and");
    let is_racing = |listing: &&Listing<'_>| match &listing.sets[..] {
        [] => context.has_just_changed(service, None),
        sets => sets.iter().any(|set| context.is_racing(set, service)),
    };
    let since = pod.ready_changed.max(service.meta.created);
    let finding =
        (service.meta.finding(format!("{} selects a Ready pod, but {ip} is not in its {places}", service.meta)))
            .address(&ip)
            .keyed(&pod.meta.name)
            .pointer("/spec/selector")
            .related(pod.related("selected", "missing"))
            .at_most(severity)
            .onset(Onset::at(since).doubted_if(lacking.iter().all(is_racing)))
            .path([
                Hop::to(&service.meta.reference()),
                Hop::named("Endpoint", &ip).broken("is missing"),
                Hop::to(&pod.meta.reference()),
            ])
            .hop_to_node(pod.node.as_ref());
    let finding = match lacking.iter().all(|listing| listing.has_ready) {
        true => finding.impact(false, "the pod gets no traffic"),
        false => finding.impact(true, "no ready backend is listed"),
    };
    Some(endpoint::resync(
        finding,
        service.meta.reference(),
        lacking.iter().map(|listing| listing.kind).collect(),
        context,
    ))
}

impl<'a> Listing<'a> {
    /// None if a pod's absence from it would prove nothing.
    fn new(
        kind: Kind,
        family: Option<Family>,
        service: &Service,
        cluster: &'a Cluster,
        is_written: bool,
        findings: &mut Findings<'_>,
    ) -> Option<Self> {
        let Meta { namespace, source, from_cluster, .. } = &service.meta;
        let fits = |set: &&EndpointSet| match (set.address_type, family) {
            _ if set.meta.kind != kind => false,
            (AddressType::Only(own), Some(wanted)) => own == wanted,
            _ => true,
        };
        let sets: Vec<_> = cluster.sets_of(service).iter().map(|set| &**set).filter(fits).collect();
        if !cluster.scope.has(kind) || sets.iter().any(|set| set.truncated || set.meta.from_cluster != *from_cluster) {
            return None;
        }
        let severity = match cluster.scope.covers(kind, namespace) {
            _ if cluster.scope.has_undecodable(kind, namespace) => None,
            // The pod may be in a slice that was last written before the log began.
            None if kind == Kind::EndpointSlice && cluster.scope.log_may_lack(kind, service.meta.created) => None,
            _ if !sets.is_empty() => Some(Severity::Error),
            proof => proof.filter(|_| *from_cluster).map(Proof::max_severity),
        };
        let Some(severity) = severity else {
            findings.unjudged(*source, kind, namespace);
            return None;
        };
        let endpoints = || sets.iter().flat_map(|&set| set.all_endpoints());
        let ips = endpoints().filter_map(|endpoint| endpoint.address.ip()).collect();
        let targets = endpoints().filter_map(Endpoint::target_pod).filter(|target| target.namespace == *namespace);
        let targets = targets.map(|target| (&*target.name, target.uid)).collect();
        let has_ready = endpoints().any(|endpoint| endpoint.ready);
        Some(Self { kind, ips, targets, has_ready, severity, doubtful: sets.is_empty() && !is_written, sets })
    }

    fn lists(&self, pod: &Pod, ip: IpAddr) -> bool {
        let is_pod = |&uid| !Fingerprint::differ(uid, pod.meta.uid);
        self.ips.contains(&ip) || self.targets.get(&*pod.meta.name).is_some_and(is_pod)
    }
}
