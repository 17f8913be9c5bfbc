//! Whether a Service publishes a pod that it selects, and if not, why.

use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Kind;
use crate::cluster::Cluster;
use crate::cluster::view::{Lookup, View};
use crate::model::{Endpoint, Fingerprint, Pod, Service};
use crate::value::kind::KINDS;

/// What a Service's sets list, by the name of the pod.
pub(super) struct Publications<'a> {
    service: &'a Service,
    /// The kinds of set that the input shows for the Service's namespace.
    kinds: Vec<Kind>,
    by_pod: FxHashMap<&'a str, Vec<(Kind, &'a Endpoint)>>,
    ready_ips: FxHashSet<IpAddr>,
}

pub(super) struct Publication {
    pub text: String,
    pub gets_traffic: bool,
    pub faulty: bool,
}

impl<'a> Publications<'a> {
    pub(super) fn new(service: &'a Service, cluster: &'a Cluster) -> Self {
        let sets = cluster.sets_of(service);
        let mut by_pod: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for set in sets {
            for endpoint in set.all_endpoints() {
                if let Some(target) = endpoint
                    .target_pod()
                    .filter(|target| target.namespace == service.meta.namespace)
                {
                    by_pod
                        .entry(&*target.name)
                        .or_default()
                        .push((set.meta.kind, endpoint));
                }
            }
        }
        let mut kinds: Vec<_> = KINDS
            .sets
            .iter()
            .copied()
            .filter(|&kind| sets.iter().any(|set| set.meta.kind == kind))
            .collect();
        if kinds.is_empty() {
            kinds.extend(KINDS.sets.iter().filter(|&&kind| {
                cluster
                    .scope
                    .covers(kind, &service.meta.namespace)
                    .is_some()
            }));
        }
        let ready = sets
            .iter()
            .flat_map(|set| set.all_endpoints())
            .filter(|endpoint| endpoint.ready);
        Self {
            service,
            kinds,
            by_pod,
            ready_ips: ready.filter_map(|endpoint| endpoint.address.ip()).collect(),
        }
    }

    /// Whether the input shows what the Service publishes.
    pub(super) fn is_shown(&self) -> bool {
        !self.kinds.is_empty()
    }

    /// How many ready addresses are listed for one of `pods` that has finished or has another address.
    pub(super) fn stale_addresses(&self, pods: &[&Rc<Pod>], cluster: &Cluster) -> usize {
        let mut stale = FxHashSet::default();
        for pod in pods {
            let ready = self
                .own(pod)
                .into_iter()
                .filter(|(_, endpoint)| endpoint.ready);
            let ips = ready.filter_map(|(_, endpoint)| endpoint.address.ip());
            stale.extend(ips.filter(|&ip| pod.is_terminal() || !pod.has(ip)));
        }
        // Another of them may have the address now, and is then counted as getting traffic.
        for ip in pods
            .iter()
            .filter(|pod| cluster.is_holder(pod))
            .flat_map(|pod| pod.ips())
        {
            stale.remove(&ip);
        }
        stale.len()
    }

    fn own(&self, pod: &Pod) -> Vec<&(Kind, &'a Endpoint)> {
        let is_its = |endpoint: &Endpoint| {
            endpoint
                .target
                .as_ref()
                .is_some_and(|it| !Fingerprint::differ(it.uid, pod.meta.uid))
        };
        self.by_pod
            .get(&*pod.meta.name)
            .into_iter()
            .flatten()
            .filter(|(_, it)| is_its(it))
            .collect()
    }

    pub(super) fn of(&self, pod: &Pod, cluster: &Cluster) -> Publication {
        let told = |text: String, gets_traffic, faulty| Publication {
            text,
            gets_traffic,
            faulty,
        };
        if !self.is_shown() {
            return told(
                "the input does not show whether it is published".into(),
                false,
                false,
            );
        }
        let own = self.own(pod);
        let ready_in = |kind: &Kind| {
            own.iter()
                .any(|(own, endpoint)| own == kind && endpoint.ready)
        };
        let is_ready = self.kinds.iter().any(ready_in);
        let stray = own
            .iter()
            .find(|(_, endpoint)| endpoint.address.ip().is_some_and(|ip| !pod.has(ip)));
        let should_be_ready =
            pod.is_active() && pod.ready || self.service.publishes_unready && !pod.is_terminal();
        match (self.obstacle(pod, cluster), own.is_empty()) {
            (_, true)
                if cluster.is_holder(pod) && pod.ips().any(|ip| self.ready_ips.contains(&ip)) =>
            {
                told(
                    "not published by name, but its address is, so it gets traffic".into(),
                    true,
                    !should_be_ready,
                )
            }
            (Some((obstacle, faulty)), true) => {
                told(format!("not published, since {obstacle}"), false, faulty)
            }
            (None, true) if should_be_ready => {
                told("not published, though it should be".into(), false, true)
            }
            (None, true) => told("not published".into(), false, pod.is_active()),
            _ if pod.is_terminal() => told(
                format!(
                    "still published{}, though it has finished",
                    if is_ready { " as ready" } else { "" }
                ),
                false,
                true,
            ),
            _ if let Some((_, stray)) = stray => told(
                format!("published with the address {}", stray.address),
                false,
                true,
            ),
            (Some((obstacle, true)), false) => told(
                format!("published to no effect, since {obstacle}"),
                false,
                true,
            ),
            _ if is_ready && !should_be_ready => {
                told("published as ready, though it is not".into(), true, true)
            }
            _ if let Some(kind) = self.kinds.iter().find(|kind| is_ready && !ready_in(kind)) => {
                told(
                    format!("published, but not as ready in the {}", kind.plural()),
                    *kind == Kind::Endpoints,
                    true,
                )
            }
            _ if is_ready => told("published".into(), true, false),
            _ if should_be_ready => told(
                "published as not ready, though it is Ready".into(),
                false,
                true,
            ),
            _ => told("published as not ready".into(), false, pod.is_active()),
        }
    }

    /// Why the controllers have nothing to list for `pod`, and whether that is a fault.
    fn obstacle(&self, pod: &Pod, cluster: &Cluster) -> Option<(String, bool)> {
        let (families, ports) = (self.service.families(), &self.service.ports);
        let has_family = pod.addresses.iter().any(|it| {
            it.family()
                .is_none_or(|own| families.is_empty() || families.contains(&own))
        });
        Some(match pod {
            _ if pod.is_terminal() => ("it has finished".into(), false),
            _ if pod.meta.is_terminating() => ("it is terminating".into(), false),
            _ if pod.addresses.is_empty() => ("it has no address".into(), true),
            _ if !has_family => (format!("it has no {} address", families[0]), true),
            _ if !ports.is_empty()
                && ports
                    .iter()
                    .all(|port| port.resolve(&pod.template).is_none()) =>
            {
                (format!("it has no port named {}", ports[0].target), true)
            }
            _ if matches!(
                pod.node.as_deref().map(|name| cluster.node(name)),
                Some(Lookup::Absent(_))
            ) =>
            {
                ("its Node is gone".into(), true)
            }
            _ => return None,
        })
    }
}

/// As in "Pod shop/web-0 of Deployment web (10.244.1.10, Running on node-a, Ready)".
pub(super) fn describe_pod(pod: &Pod, cluster: &Cluster) -> String {
    let workload = cluster
        .owners_of(&pod.meta)
        .pop()
        .map(|owner| format!(" of {} {}", owner.kind.name(), owner.name));
    let owner = workload.or_else(|| {
        pod.meta
            .owner
            .as_ref()
            .map(|owner| format!(" of {} {}", owner.kind, owner.name))
    });
    let readiness = match pod.ready {
        _ if !pod.is_active() => String::new(),
        true => ", Ready".into(),
        false => format!(", not Ready: {}", pod.why_unready()),
    };
    format!(
        "{}{} ({}, {}{readiness})",
        pod.meta,
        owner.unwrap_or_default(),
        pod.address_list(),
        pod.state()
    )
}
