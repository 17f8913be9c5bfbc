//! Whether a Service publishes a pod that it selects, and if not, why.

use std::net::IpAddr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::{Lookup, View};
use crate::model::{Endpoint, Fingerprint, Pod, Service};
use crate::report::wording::counted;
use crate::rules::shared::trouble::Trouble;
use crate::value::kind::KINDS;
use crate::{Kind, ObjectRef};

/// What a Service's sets list, by the name of the pod.
pub(super) struct Publications<'a> {
    service: &'a Service,
    /// The kinds of set that the input shows for the Service's namespace.
    kinds: Vec<Kind>,
    by_pod: FxHashMap<&'a str, Vec<(Kind, &'a Endpoint)>>,
    ready_ips: FxHashSet<IpAddr>,
    has_ready_endpoint: bool,
    has_terminating_endpoint: bool,
}

pub(super) struct Publication {
    pub text: String,
    pub gets_traffic: bool,
    pub faulty: bool,
}

impl Publication {
    fn without_traffic(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            gets_traffic: false,
            faulty: false,
        }
    }

    fn with_traffic(text: &str) -> Self {
        Self {
            gets_traffic: true,
            ..Self::without_traffic(text)
        }
    }

    fn faulty_if(self, faulty: bool) -> Self {
        Self { faulty, ..self }
    }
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
        let endpoints = || sets.iter().flat_map(|set| set.all_endpoints());
        let ready = || endpoints().filter(|endpoint| endpoint.ready);
        Self {
            service,
            kinds,
            by_pod,
            ready_ips: ready()
                .filter_map(|endpoint| endpoint.address.ip())
                .collect(),
            has_ready_endpoint: ready().next().is_some(),
            has_terminating_endpoint: endpoints().any(|endpoint| endpoint.terminating),
        }
    }

    /// Whether the input shows what the Service publishes.
    pub(super) fn is_shown(&self) -> bool {
        !self.kinds.is_empty()
    }

    /// Whether kube-proxy has somewhere to send its traffic.
    pub(super) fn has_usable_endpoint(&self) -> bool {
        self.has_ready_endpoint || self.has_terminating_endpoint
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
        if !self.is_shown() {
            return Publication::without_traffic("the input does not show whether it gets traffic");
        }
        // While no endpoint is ready, kube-proxy uses those that terminate and still serve. DNS does not.
        let is_draining = pod.ready && pod.meta.is_terminating() && !pod.is_terminal();
        if is_draining && !self.has_ready_endpoint && !self.service.is_headless() {
            return Publication::with_traffic(
                "gets traffic while it terminates, since no other pod is ready",
            );
        }
        match &self.own(pod)[..] {
            [] => self.of_unlisted(pod, cluster),
            own => self.of_listed(pod, own, cluster),
        }
    }

    fn should_be_ready(&self, pod: &Pod) -> bool {
        pod.is_active() && pod.ready || self.service.publishes_unready && !pod.is_terminal()
    }

    fn of_unlisted(&self, pod: &Pod, cluster: &Cluster) -> Publication {
        if cluster.is_holder(pod) && pod.ips().any(|ip| self.ready_ips.contains(&ip)) {
            let text = "gets traffic, since its address is listed under another name";
            return Publication::with_traffic(text).faulty_if(!self.should_be_ready(pod));
        }
        match self.obstacle(pod, cluster) {
            Some((obstacle, faulty)) => {
                Publication::without_traffic(format!("gets no traffic, since {obstacle}"))
                    .faulty_if(faulty)
            }
            None if self.should_be_ready(pod) => {
                Publication::without_traffic("gets no traffic, since the endpoints lack it")
                    .faulty_if(true)
            }
            None => Publication::without_traffic("gets no traffic").faulty_if(pod.is_active()),
        }
    }

    /// `own` are the endpoints that name the pod.
    fn of_listed(&self, pod: &Pod, own: &[&(Kind, &Endpoint)], cluster: &Cluster) -> Publication {
        let is_ready_in = |kind: &Kind| {
            own.iter()
                .any(|(own, endpoint)| own == kind && endpoint.ready)
        };
        let is_ready = self.kinds.iter().any(is_ready_in);
        let fault = |text: String| Publication::without_traffic(text).faulty_if(true);
        if pod.is_terminal() {
            let traffic = match (is_ready, next_holder(pod, cluster)) {
                (true, Some(holder)) => format!(", so its traffic goes to {holder}"),
                (true, None) => ", so its old address gets traffic".into(),
                (false, Some(holder)) => format!(", and {holder} now has its address"),
                (false, None) => String::new(),
            };
            return fault(format!("has finished, but is still listed{traffic}"));
        }
        let mut addresses = own.iter().map(|(_, endpoint)| &endpoint.address);
        if let Some(stray) = addresses.find(|it| it.ip().is_some_and(|ip| !pod.has(ip))) {
            return fault(format!("is listed with the wrong address {stray}"));
        }
        if let Some((obstacle, true)) = self.obstacle(pod, cluster) {
            return fault(format!("is listed but gets no traffic, since {obstacle}"));
        }
        let unready_kind = self.kinds.iter().find(|kind| !is_ready_in(kind));
        match (is_ready, self.should_be_ready(pod), unready_kind) {
            (true, false, _) => {
                Publication::with_traffic("gets traffic, although it is not Ready").faulty_if(true)
            }
            // kube-proxy follows the slices.
            (true, true, Some(kind)) => Publication {
                text: format!("is not listed as ready in the {}", kind.plural()),
                gets_traffic: *kind == Kind::Endpoints,
                faulty: true,
            },
            (true, true, None) => Publication::with_traffic("gets traffic")
                .faulty_if(cluster.node_of(pod).is_some_and(|node| node.lost)),
            (false, true, _) => fault("gets no traffic, although it is Ready".into()),
            (false, false, _) => {
                Publication::without_traffic("gets no traffic").faulty_if(pod.is_active())
            }
        }
    }

    /// Why the controllers have nothing to list for `pod`, and whether that is a fault.
    fn obstacle(&self, pod: &Pod, cluster: &Cluster) -> Option<(String, bool)> {
        let families = self.service.families();
        let ports = &self.service.ports;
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

/// The pod that has taken over an address of this finished one.
fn next_holder(finished: &Pod, cluster: &Cluster) -> Option<ObjectRef> {
    finished.ips().find_map(|ip| {
        let holders = cluster.holders(ip, None);
        let holder = holders
            .iter()
            .find(|it| it.network() == finished.network())?;
        Some(holder.meta.reference())
    })
}

/// As in "Pod web-0 (10.244.1.10, Running on node-a, Ready)".
pub(super) fn describe_pod(pod: &Pod, context: &Context<'_>) -> String {
    let is_on_lost_node = context.view.node_of(pod).is_some_and(|node| node.lost);
    let restarts = pod
        .termination()
        .map_or(0, |termination| termination.restarts);
    let readiness = if !pod.is_active() {
        String::new()
    } else if !pod.ready || is_on_lost_node {
        format!(", {}", Trouble::of(pod, context).describe())
    } else if restarts > 0 {
        format!(", Ready, {}", counted(restarts, "restart"))
    } else {
        ", Ready".into()
    };
    format!(
        "Pod {} ({}, {}{readiness})",
        pod.meta.name,
        pod.address_list(),
        pod.state()
    )
}
