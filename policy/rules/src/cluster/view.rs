//! The narrow view of the cluster that a scan and a review each provide.

use std::borrow::Cow;
use std::net::IpAddr;
use std::rc::Rc;

use crate::cluster::scope::Proof;
use crate::model::{EndpointSet, Meta, Node, Pod, Service, Target};
use crate::report::clock::Clock;
use crate::value::address::Family;
use crate::value::timestamp::Timestamp;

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

/// The objects that a check can look up. The default methods serve a review, which cannot see the
/// whole input.
pub(crate) trait View {
    fn pod(&self, namespace: &str, name: &str) -> Lookup<Rc<Pod>>;

    fn node(&self, name: &str) -> Lookup<Rc<Node>>;

    /// Finds a Service. If several have that name, it takes the one that is deployed with `unit`.
    fn service(&self, namespace: &str, name: &str, unit: Option<u32>) -> Lookup<Rc<Service>>;

    /// The holders of `ip`, in the order of [`holder_order`]. Given a pod, it may leave out other
    /// networks'.
    fn holders(&self, ip: IpAddr, beside: Option<&Pod>) -> Cow<'_, [Rc<Pod>]>;

    /// The Service whose cluster IP this is.
    fn service_at(&self, ip: IpAddr) -> Option<Rc<Service>>;

    /// Returns false if `ip` has one holder at most. This is quicker than listing the holders.
    fn may_be_shared(&self, _ip: IpAddr) -> bool {
        true
    }

    /// The pod that has the name of `target`.
    fn pod_of_target(&self, target: &Target) -> Lookup<Rc<Pod>> {
        self.pod(&target.namespace, &target.name)
    }

    /// Whether node evidence shows that `pod` really has `ip`.
    fn has_ready_sandbox(&self, _pod: &Pod, _ip: IpAddr) -> bool {
        false
    }

    /// How many ready addresses of `family` the Service of `set` has in sets of that kind.
    fn ready_addresses(&self, _set: &EndpointSet, _family: Family) -> Option<usize> {
        None
    }

    /// Whether an object that was last written at `written`, and no earlier than `after`, may be
    /// newer than the pods.
    fn may_follow_pods(
        &self,
        _: &Meta,
        _written: Option<Timestamp>,
        _after: Option<Timestamp>,
        _: &Clock,
    ) -> bool {
        false
    }

    /// The earliest that the object's last write can be, by the objects that were written before
    /// it.
    fn earliest_write(&self, _: &Meta) -> Option<Timestamp> {
        None
    }

    /// The Node that `pod` is bound to.
    fn node_of(&self, pod: &Pod) -> Option<Rc<Node>> {
        self.node(pod.node.as_deref()?).found()
    }

    /// Whether `pod` owns its addresses now. A Node that cannot be seen is taken to be sound.
    fn is_holder(&self, pod: &Pod) -> bool {
        pod.claims_addresses() && self.node_of(pod).is_none_or(|node| node.has_live_kubelet())
    }
}

/// Keeps the holders of one network together, and within it those of one namespace.
pub(crate) fn holder_order(a: &Rc<Pod>, b: &Rc<Pod>) -> std::cmp::Ordering {
    (a.network(), a.meta.sort_key()).cmp(&(b.network(), b.meta.sort_key()))
}
