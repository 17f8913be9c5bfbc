//! The narrow view of the cluster that a scan and a review each provide, and what rules derive from it.

use std::borrow::Cow;
use std::net::IpAddr;
use std::rc::Rc;

use crate::finding::MAX_PARTIES;
use crate::model::{Node, Pod, Service, Set, Writer};
use crate::time::{Clock, Timestamp};
use crate::{Party, Settings, Severity, order};

/// Why an object that is not there counts as gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Proof {
    /// The input has others of its kind from the same namespace.
    Inferred,
    /// The input is known to be complete.
    Vouched,
}

impl Proof {
    /// The gravest that a finding may be if it rests on this absence alone.
    pub(crate) fn ceiling(self) -> Severity {
        if self == Self::Vouched { Severity::Error } else { Severity::Warning }
    }
}

pub(crate) enum Lookup<T> {
    Found(T),
    Absent(Proof),
    Unknown,
}

impl<T> Lookup<T> {
    pub(crate) fn found(self) -> Option<T> {
        match self {
            Self::Found(object) => Some(object),
            _ => None,
        }
    }
}

pub(crate) trait View {
    fn pod(&self, namespace: &str, name: &str) -> Lookup<Rc<Pod>>;

    fn node(&self, name: &str) -> Lookup<Rc<Node>>;

    fn service(&self, namespace: &str, name: &str) -> Lookup<Rc<Service>>;

    /// The holders of `ip`, in the order of [`holder_order`]. Given a pod, it may leave out other networks'.
    fn holders(&self, ip: IpAddr, beside: Option<&Pod>) -> Cow<'_, [Rc<Pod>]>;

    /// The Service whose cluster IP this is.
    fn service_at(&self, ip: IpAddr) -> Option<Rc<Service>>;

    /// The Node that `pod` is bound to.
    fn node_of(&self, pod: &Pod) -> Option<Rc<Node>> {
        self.node(pod.node.as_deref()?).found()
    }

    /// Whether `pod` owns its addresses now. A Node that cannot be seen is taken to be sound.
    fn is_holder(&self, pod: &Pod) -> bool {
        pod.claims_addresses() && self.node_of(pod).is_none_or(|node| node.is_sound())
    }
}

/// Keeps the holders of one network together, and within it those of one namespace.
pub(crate) fn holder_order(a: &Rc<Pod>, b: &Rc<Pod>) -> std::cmp::Ordering {
    (a.network(), a.meta.key()).cmp(&(b.network(), b.meta.key()))
}

/// The holders that have an address which they should not share with some pod.
#[derive(Default)]
pub(crate) struct Rivals {
    first: Vec<Rc<Pod>>,
    pub total: usize,
}

impl Rivals {
    pub(crate) fn parties(&self, label: &'static str) -> impl Iterator<Item = Party> {
        self.first.iter().map(move |pod| pod.party("holder", label))
    }

    /// When the longest-standing of them last changed. A newcomer does not make an old clash uncertain.
    pub(crate) fn changed(&self) -> Option<Timestamp> {
        self.first.iter().map(|pod| pod.meta.changed).min().flatten()
    }
}

/// Whether the built-in controllers write a set.
pub(crate) enum Management {
    Managed(Rc<Service>),
    Unmanaged,
    /// Its Service is out of scope.
    Unknown,
}

/// All that a check may consult.
pub(crate) struct Context<'a> {
    pub view: &'a dyn View,
    pub settings: &'a Settings,
    pub clock: Clock,
    /// The view is a cache that may be behind the object in hand, so only what cannot change back counts.
    pub in_review: bool,
}

impl Context<'_> {
    /// The holders of `ip`, other than `pod` and those that may share it with `pod`. With no pod, all of them.
    pub(crate) fn rivals(&self, ip: IpAddr, pod: Option<&Pod>) -> Rivals {
        let holders = self.view.holders(ip, pod);
        let Some(pod) = pod else {
            return Rivals { first: holders.iter().take(MAX_PARTIES).cloned().collect(), total: holders.len() };
        };
        if matches!(&*holders, [only] if std::ptr::eq(&**only, pod)) {
            return Rivals::default();
        }
        let network = order::equal_range(&holders, |holder| holder.network().cmp(&pod.network()));
        let is_exempt = |holder: &Pod| holder.meta.key() == pod.meta.key() || pod.launches_same_machine(holder);
        let exempt = if pod.is_launcher() {
            let neighbours = order::equal_range(network, |holder| holder.meta.namespace.cmp(&pod.meta.namespace));
            neighbours.iter().filter(|holder| is_exempt(holder)).count()
        } else {
            order::equal_range(network, |holder| holder.meta.key().cmp(&pod.meta.key())).len()
        };
        let total = network.len() - exempt;
        let first = network.iter().filter(|holder| !is_exempt(holder)).take(total.min(MAX_PARTIES));
        Rivals { first: first.cloned().collect(), total }
    }

    pub(crate) fn management(&self, set: &Set) -> Management {
        let (Writer::Controller, Some(name)) = (set.writer, &set.service) else { return Management::Unmanaged };
        // A manifest says what a Service will be, which a cluster's sets cannot reflect yet.
        let is_comparable = |service: &Service| self.in_review || service.meta.dumped == set.meta.dumped;
        match self.view.service(&set.meta.namespace, name) {
            Lookup::Found(service) if service.selects_pods() && is_comparable(&service) => Management::Managed(service),
            Lookup::Unknown if set.entries.iter().any(|entry| entry.target_pod().is_some()) => Management::Unknown,
            _ => Management::Unmanaged,
        }
    }
}
