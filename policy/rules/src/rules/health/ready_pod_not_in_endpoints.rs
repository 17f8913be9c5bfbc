use std::cell::OnceCell;
use std::cmp::Reverse;
use std::net::IpAddr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::Cluster;
use crate::cluster::context::{Context, Management};
use crate::cluster::scope::Proof;
use crate::cluster::view::Lookup;
use crate::model::{AddressType, Endpoint, EndpointSet, Fingerprint, Meta, Pod, Service};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::wording::listed;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::endpoint;
use crate::value::address::Family;
use crate::value::kind::KINDS;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "ready-pod-not-in-endpoints",
    topic: HEALTH,
    summary: "A ready pod is missing from the Service that selects it",
    finds: "A Ready pod that a Service selects, but that its Endpoints or EndpointSlices do not \
        list. Up to 20 pods of a Service are listed, and the rest are counted.",
    example: "A rollout replaced every pod of `web`, and its Endpoints list none of the new \
        ones.",
    hurts: "The pod gets no traffic. After a rollout, the Service may have no working backend.",
    remedy: "Label the Service, so that the controllers write its endpoints again. If nothing \
        changes, check kube-controller-manager and the webhooks that see its writes.",
    exempt: "Pods that the controllers leave out on purpose, such as those whose Node is gone.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::SETS,
        Prerequisite::POD_ADDRESSES,
        Prerequisite::SERVICES,
    ],
    also_reads: &[Kind::Node],
    checks: &[Check::Cluster(check)],
};

/// Any number of Services may select the same pods, so findings on each would grow as their
/// product.
const MOST_LISTED: usize = 20;

/// What a Service's sets of one kind list in one family.
struct Listing<'a> {
    kind: Kind,
    sets: Vec<&'a EndpointSet>,
    ips: FxHashSet<IpAddr>,
    /// The pods by name. Few sets lack an address, and only then is it needed.
    targets: OnceCell<FxHashMap<&'a str, Option<Fingerprint>>>,
    has_ready: bool,
    /// How severe a pod's absence from it is.
    severity: Severity,
    /// There is no such set, nor any sign that the cluster's controllers write that kind.
    may_be_unwritten: bool,
    is_racing: OnceCell<bool>,
}

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let is_managed = |set: &EndpointSet| matches!(context.management(set), Management::Managed(_));
    let is_written = |kind: &Kind| {
        cluster
            .sets
            .iter()
            .any(|set| set.meta.kind == *kind && is_managed(set))
    };
    let written: Vec<_> = KINDS.sets.iter().copied().filter(is_written).collect();
    for service in cluster
        .services
        .iter()
        .filter(|service| service.selects_pods() && !service.meta.is_terminating())
    {
        let Meta {
            namespace,
            source,
            from_cluster,
            ..
        } = &service.meta;
        let pods: Vec<_> = cluster
            .selected_pods(service)
            .filter(|pod| pod.ready && pod.is_active())
            .collect();
        if pods.is_empty() {
            if *from_cluster && cluster.scope.covers(Kind::Pod, namespace).is_none() {
                findings.unchecked(*source, Kind::Pod, namespace);
            }
            continue;
        }
        // If the Service's family is not known, each pod's first address is used.
        let families = service.families();
        for position in 0..families.len().max(1) {
            let family = families.get(position).copied();
            let kinds = if position == 0 {
                KINDS.sets
            } else {
                &[Kind::EndpointSlice]
            };
            let listing = |&kind| {
                Listing::new(
                    kind,
                    family,
                    service,
                    cluster,
                    written.contains(&kind),
                    findings,
                )
            };
            let listings: Vec<_> = kinds.iter().filter_map(listing).collect();
            let ip = |pod: &Pod| {
                pod.ips()
                    .find(|&ip| family.is_none_or(|family| Family::of(ip) == family))
            };
            let gap = Gap {
                service,
                family,
                listings: &listings,
                context,
            };
            gap.report(
                pods.iter()
                    .filter_map(|pod| gap.absence(pod, ip(pod)?))
                    .collect(),
                findings,
            );
        }
    }
}

/// What one Service lacks in one family.
struct Gap<'a> {
    service: &'a Service,
    family: Option<Family>,
    listings: &'a [Listing<'a>],
    context: &'a Context<'a>,
}

struct Absence<'a> {
    pod: &'a Pod,
    ip: IpAddr,
    severity: Severity,
    onset: Onset,
}

impl<'a> Gap<'a> {
    fn lacking(&self, pod: &Pod, ip: IpAddr) -> impl Iterator<Item = &Listing<'a>> {
        let ports = &self.service.ports;
        let has_port = || {
            ports.is_empty()
                || ports
                    .iter()
                    .any(|port| port.resolve(&pod.template).is_some())
        };
        self.listings
            .iter()
            .filter(move |listing| !listing.lists(pod, ip))
            .filter(move |listing| {
                !(listing.may_be_unwritten
                    && self.listings.iter().any(|other| other.lists(pod, ip)))
            })
            .filter(move |listing| listing.kind != Kind::Endpoints || has_port())
    }

    fn absence(&self, pod: &'a Pod, ip: IpAddr) -> Option<Absence<'a>> {
        let both = |(severity, racing): (Severity, bool), (other, also)| {
            (severity.max(other), racing && also)
        };
        let (severity, is_racing) = self
            .lacking(pod, ip)
            .map(|listing| (listing.severity, self.is_racing(listing)))
            .reduce(both)?;
        // The controllers leave out a pod whose Node is gone.
        if let Some(Lookup::Absent(_)) =
            pod.node.as_deref().map(|name| self.context.view.node(name))
        {
            return None;
        }
        let onset =
            Onset::at(pod.ready_changed.max(self.service.meta.created)).unconfirmed_if(is_racing);
        Some(Absence {
            pod,
            ip,
            severity,
            onset,
        })
    }

    fn is_racing(&self, listing: &Listing<'_>) -> bool {
        *listing.is_racing.get_or_init(|| match &listing.sets[..] {
            [] => self.context.has_just_changed(self.service, None),
            sets => sets
                .iter()
                .any(|set| self.context.is_racing(set, self.service)),
        })
    }

    /// Reports the most certain and severe absences one by one. One more finding counts the rest.
    fn report(&self, mut absences: Vec<Absence<'_>>, findings: &mut Findings<'_>) {
        if absences.len() > MOST_LISTED + 1 {
            let rank =
                |it: &Absence<'_>| Reverse((self.context.clock.confirms(it.onset), it.severity));
            let by_rank = |a: &Absence<'_>, b: &Absence<'_>| {
                rank(a)
                    .cmp(&rank(b))
                    .then_with(|| a.pod.meta.name.cmp(&b.pod.meta.name))
            };
            let (_, next, rest) = absences.select_nth_unstable_by(MOST_LISTED, by_rank);
            let of_family = self
                .family
                .map(|family| format!(" {family}"))
                .unwrap_or_default();
            let count = rest.len() + 1;
            let lack = format!("{count} more Ready pods whose{of_family} addresses are");
            let finding = self
                .finding(next, &lack, "the pods get no traffic")
                .keyed(&format_args!("more{of_family}"));
            findings.report(Finding {
                related_omitted: rest.len(),
                omitted_pods: rest.iter().map(|it| it.pod.meta.reference()).collect(),
                ..finding
            });
            absences.truncate(MOST_LISTED);
        }
        for absence @ &Absence { pod, ip, .. } in &absences {
            let hops = [
                Hop::to(&self.service.meta.reference()),
                Hop::named("Endpoint", &ip).broken("is missing"),
                Hop::to(&pod.meta.reference()),
            ];
            let finding = self.finding(
                absence,
                &format!("a Ready pod, but {ip} is"),
                "the pod gets no traffic",
            );
            findings.report(
                finding
                    .address(&ip)
                    .keyed(&pod.meta.name)
                    .path(hops)
                    .hop_to_node(pod.node.as_ref()),
            );
        }
    }

    fn finding(&self, absence: &Absence<'_>, lack: &str, impact: &str) -> Finding {
        let meta = &self.service.meta;
        let lacking = || self.lacking(absence.pod, absence.ip);
        let places = listed(
            &lacking()
                .map(|listing| listing.kind.plural())
                .collect::<Vec<_>>(),
            "and",
        );
        let message = format!("{meta} selects {lack} not in its {places}");
        let finding = meta
            .finding(message)
            .pointer("/spec/selector")
            .related(absence.pod.related("selected", "missing"))
            .at_most(absence.severity)
            .onset(absence.onset);
        let finding = match lacking().all(|listing| listing.has_ready) {
            true => finding.impact(false, impact),
            false => finding.impact(true, "no ready backend is listed"),
        };
        endpoint::resync(
            finding,
            meta.reference(),
            lacking().map(|listing| listing.kind).collect(),
            self.context,
        )
    }
}

impl<'a> Listing<'a> {
    /// Returns None if a pod's absence from these endpoints would prove nothing.
    fn new(
        kind: Kind,
        family: Option<Family>,
        service: &Service,
        cluster: &'a Cluster,
        is_written: bool,
        findings: &mut Findings<'_>,
    ) -> Option<Self> {
        let Meta {
            namespace,
            source,
            from_cluster,
            ..
        } = &service.meta;
        let fits = |set: &&EndpointSet| match (set.address_type, family) {
            _ if set.meta.kind != kind => false,
            (AddressType::Only(own), Some(wanted)) => own == wanted,
            _ => true,
        };
        let sets: Vec<_> = cluster
            .sets_of(service)
            .iter()
            .map(|set| &**set)
            .filter(fits)
            .collect();
        if !cluster.scope.has(kind)
            || sets
                .iter()
                .any(|set| set.truncated || set.meta.from_cluster != *from_cluster)
        {
            return None;
        }
        let severity = match cluster.scope.covers(kind, namespace) {
            _ if cluster.scope.has_undecodable(kind, namespace) => None,
            // The pod may be in a slice that was last written before the log began.
            None if kind == Kind::EndpointSlice
                && cluster.scope.log_may_lack(kind, service.meta.created) =>
            {
                None
            }
            _ if !sets.is_empty() => Some(Severity::Error),
            proof => proof.filter(|_| *from_cluster).map(Proof::max_severity),
        };
        let Some(severity) = severity else {
            findings.unchecked(*source, kind, namespace);
            return None;
        };
        let endpoints = || sets.iter().flat_map(|&set| set.all_endpoints());
        let mut ips = FxHashSet::default();
        ips.reserve(endpoints().count());
        ips.extend(endpoints().filter_map(|endpoint| endpoint.address.ip()));
        let has_ready = endpoints().any(|endpoint| endpoint.ready);
        let may_be_unwritten = sets.is_empty() && !is_written;
        Some(Self {
            kind,
            sets,
            ips,
            targets: OnceCell::new(),
            has_ready,
            severity,
            may_be_unwritten,
            is_racing: OnceCell::new(),
        })
    }

    fn lists(&self, pod: &Pod, ip: IpAddr) -> bool {
        let is_pod = |&uid| !Fingerprint::differ(uid, pod.meta.uid);
        let by_name = || {
            let targets = self
                .sets
                .iter()
                .flat_map(|&set| set.all_endpoints())
                .filter_map(Endpoint::target_pod);
            targets
                .filter(|it| it.namespace == pod.meta.namespace)
                .map(|it| (&*it.name, it.uid))
                .collect()
        };
        self.ips.contains(&ip)
            || self
                .targets
                .get_or_init(by_name)
                .get(&*pod.meta.name)
                .is_some_and(is_pod)
    }
}
