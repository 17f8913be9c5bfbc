use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Check, HEALTH, Rule};
use crate::address::Family;
use crate::cluster::{Cluster, LabelIndex};
use crate::fields::{self, Read};
use crate::finding::Findings;
use crate::model::{AddressType, Fingerprint, Meta, Pod, Service, Set};
use crate::prerequisite::Prerequisite;
use crate::view::{Context, Lookup, Management, View};
use crate::wording::{listed, resync};
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "ready-pod-not-in-endpoints",
    topic: HEALTH,
    summary: "A ready pod is missing from the Service that selects it",
    finds: "A selected, Ready pod that is not terminating and has an address of the Service's family, but is \
        missing from the Service's Endpoints or from all its slices: neither the pod nor its address is \
        listed. It is a warning if the set itself is absent from an input that nobody vouched for.",
    hurts: "The pod gets no traffic. After a rollout, the Service may have no working backend at all.",
    remedy: "Annotate the Service so that the controllers write its entries again. If nothing changes, check that \
        kube-controller-manager is healthy and that no webhook refuses its writes.",
    exempt: "ExternalName Services and pods whose Node is gone. In Endpoints: the second family, a list cut off \
        at 1,000 addresses, and a pod for which no port resolves. A kind of set that the input lacks, or \
        that this cluster's controllers do not write.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    reads: &[
        fields::SETS,
        fields::PODS,
        fields::NODES,
        fields::SERVICES,
        fields::SERVICE_PORTS,
        Read::Of(Kind::Pod, fields::BLUEPRINT),
        Read::Of(Kind::Endpoints, &["metadata.annotations.endpoints.kubernetes.io/over-capacity"]),
    ],
    prerequisites: &[Prerequisite::SETS, Prerequisite::POD_ADDRESSES, Prerequisite::SERVICES],
    checks: &[Check::Cluster(check)],
};

/// The ready pods of one namespace, with like replicas together.
struct ReadyPods<'a> {
    replicas: Vec<Vec<&'a Pod>>,
    index: LabelIndex,
}

/// What a Service's sets of one kind list in one family.
struct Listing<'a> {
    kind: Kind,
    sets: Vec<&'a Set>,
    ips: FxHashSet<IpAddr>,
    targets: FxHashMap<&'a str, Option<Fingerprint>>,
    /// How grave a pod's absence from it is.
    ceiling: Severity,
    /// There is no such set, nor any sign that the cluster's controllers write that kind.
    doubtful: bool,
}

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings) {
    let ready_pods = ready_pods(cluster);
    let is_written = |kind: &Kind| {
        cluster
            .sets
            .iter()
            .any(|set| set.meta.kind == *kind && matches!(context.management(set), Management::Managed(_)))
    };
    let written: Vec<_> = Kind::SETS.iter().copied().filter(is_written).collect();
    for service in cluster.services.iter().filter(|service| service.selects_pods() && !service.meta.is_terminating()) {
        let Meta { namespace, source, dumped, .. } = &service.meta;
        let Some(ReadyPods { replicas, index }) = ready_pods.get(&**namespace) else {
            if *dumped && cluster.scope.covers(Kind::Pod, namespace).is_none() {
                findings.unjudged(*source, Kind::Pod, namespace);
            }
            continue;
        };
        let candidates = index.candidates(&service.selector).map(|position| &replicas[position]);
        let selected = candidates.filter(|pods| pods[0].blueprint.labels.satisfy(&service.selector));
        let pods: Vec<_> = selected.flatten().copied().filter(|pod| pod.meta.dumped == *dumped).collect();
        if pods.is_empty() {
            continue;
        }
        // With no family known, each pod's first address serves.
        let families = service.families();
        for position in 0..families.len().max(1) {
            let family = families.get(position).copied();
            let kinds = if position == 0 { Kind::SETS } else { &[Kind::EndpointSlice] };
            let listing = |&kind| Listing::new(kind, family, service, cluster, written.contains(&kind), findings);
            let listings: Vec<_> = kinds.iter().filter_map(listing).collect();
            for pod in &pods {
                if let Some(ip) = pod.ips().find(|&ip| family.is_none_or(|family| Family::of(ip) == family)) {
                    check_pod(pod, ip, service, &listings, context, findings);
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
    findings: &mut Findings,
) {
    let has_port = || service.ports.is_empty() || service.ports.iter().any(|port| pod.blueprint.resolves(port));
    let listed_anywhere = listings.iter().any(|listing| listing.lists(pod, ip));
    let lacking: Vec<_> = (listings.iter())
        .filter(|listing| !(listing.lists(pod, ip) || listing.doubtful && listed_anywhere))
        .filter(|listing| listing.kind != Kind::Endpoints || has_port())
        .collect();
    let Some(ceiling) = lacking.iter().map(|listing| listing.ceiling).max() else { return };
    let places = listed(&lacking.iter().map(|listing| listing.kind.plural()).collect::<Vec<_>>(), "and");
    let sets = lacking.iter().flat_map(|listing| &listing.sets);
    let changed = sets.map(|set| set.meta.changed).max().flatten().max(pod.meta.changed).max(service.meta.changed);
    findings.report(
        Finding::on(&service.meta, format!("{} selects a Ready pod, but {ip} is not in its {places}", service.meta))
            .address(&ip)
            .pointer("/spec/selector")
            .party(pod.party("selected", "missing"))
            .help(format!(
                "make the controllers write the entries again: {}",
                resync(&service.meta.namespace, &service.meta.name)
            ))
            .at_most(ceiling)
            .until_settled(Severity::Info, &context.clock, changed),
    );
}

fn ready_pods<'a>(cluster: &'a Cluster) -> FxHashMap<&'a str, ReadyPods<'a>> {
    let mut namespaces: FxHashMap<&str, FxHashMap<_, Vec<&Pod>>> = FxHashMap::default();
    for pod in cluster.pods.iter().filter(|pod| pod.ready && !pod.is_terminal() && !pod.meta.is_terminating()) {
        // The controllers leave out a pod whose Node is gone.
        if !matches!(pod.node.as_deref().map(|name| cluster.node(name)), Some(Lookup::Absent(_))) {
            namespaces.entry(&pod.meta.namespace).or_default().entry(Rc::as_ptr(&pod.blueprint)).or_default().push(pod);
        }
    }
    let indexed = |replicas: Vec<Vec<&'a Pod>>| {
        let index = LabelIndex::new(&mut replicas.iter().map(|pods| &pods[0].blueprint.labels));
        ReadyPods { replicas, index }
    };
    namespaces.into_iter().map(|(name, replicas)| (name, indexed(replicas.into_values().collect()))).collect()
}

impl<'a> Listing<'a> {
    /// None if a pod's absence from it would prove nothing.
    fn new(
        kind: Kind,
        family: Option<Family>,
        service: &Service,
        cluster: &'a Cluster,
        is_written: bool,
        findings: &mut Findings,
    ) -> Option<Self> {
        let Meta { namespace, source, dumped, .. } = &service.meta;
        let fits = |set: &&Set| match (set.address_type, family) {
            _ if set.meta.kind != kind => false,
            (AddressType::Only(own), Some(wanted)) => own == wanted,
            _ => true,
        };
        let sets: Vec<_> = cluster.sets_of(service).iter().map(|set| &**set).filter(fits).collect();
        if !cluster.scope.has(kind) || sets.iter().any(|set| set.truncated || set.meta.dumped != *dumped) {
            return None;
        }
        let ceiling = match cluster.scope.covers(kind, namespace) {
            _ if cluster.scope.has_holes(kind, namespace) => None,
            _ if !sets.is_empty() => Some(Severity::Error),
            proof => proof.filter(|_| *dumped).map(|proof| proof.ceiling()),
        };
        let Some(ceiling) = ceiling else {
            findings.unjudged(*source, kind, namespace);
            return None;
        };
        let entries = || sets.iter().flat_map(|&set| &set.entries);
        let ips = entries().filter_map(|entry| entry.address.ip()).collect();
        let targets = entries().filter_map(|entry| entry.target_pod()).filter(|target| target.namespace == *namespace);
        let targets = targets.map(|target| (&*target.name, target.uid)).collect();
        Some(Self { kind, ips, targets, ceiling, doubtful: sets.is_empty() && !is_written, sets })
    }

    fn lists(&self, pod: &Pod, ip: IpAddr) -> bool {
        let is_pod = |&uid| !Fingerprint::differ(uid, pod.meta.uid);
        self.ips.contains(&ip) || self.targets.get(&*pod.meta.name).is_some_and(is_pod)
    }
}
