//! All that a check may consult, and what several rules derive from it.

use std::net::IpAddr;
use std::rc::Rc;

use crate::cluster::view::{Lookup, View};
use crate::model::{EndpointSet, Pod, Service, SetWriter};
use crate::report::clock::Clock;
use crate::report::finding::MAX_RELATED;
use crate::report::remedy::{Kubectl, Step};
use crate::value::order;
use crate::value::timestamp::Timestamp;
use crate::{RelatedObject, Settings};

/// The other pods that hold an address.
#[derive(Default)]
pub(crate) struct OtherHolders {
    /// The first of them, as many as a finding lists.
    pub first: Vec<Rc<Pod>>,
    pub total: usize,
}

impl OtherHolders {
    pub(crate) fn related(&self, label: &'static str) -> impl Iterator<Item = RelatedObject> {
        self.first
            .iter()
            .map(move |pod| pod.related("holder", label))
    }
}

/// Whether the built-in controllers write a set.
pub(crate) enum Management {
    Managed(Rc<Service>),
    Unmanaged,
    /// Its Service is out of scope.
    Unknown,
}

pub(crate) struct Context<'a> {
    pub view: &'a dyn View,
    pub settings: &'a Settings,
    pub clock: Clock,
    pub kubectl: &'a Kubectl,
    /// The view is a cache that may be behind the object in hand, so only what cannot change back
    /// counts.
    pub in_review: bool,
}

impl Context<'_> {
    /// The holders of `ip`, other than `pod` and those that may share it with `pod`. With no pod,
    /// all of them.
    pub(crate) fn other_holders(&self, ip: IpAddr, pod: Option<&Pod>) -> OtherHolders {
        let holders = self.view.holders(ip, pod);
        let Some(pod) = pod else {
            return OtherHolders {
                first: holders.iter().take(MAX_RELATED).cloned().collect(),
                total: holders.len(),
            };
        };
        let network = order::equal_range(&holders, |holder| holder.network().cmp(&pod.network()));
        let is_exempt = |holder: &Pod| {
            holder.meta.sort_key() == pod.meta.sort_key() || pod.launches_same_machine(holder)
        };
        let exempt = if pod.is_launcher() {
            let neighbours = order::equal_range(network, |holder| {
                holder.meta.namespace.cmp(&pod.meta.namespace)
            });
            neighbours.iter().filter(|holder| is_exempt(holder)).count()
        } else {
            order::equal_range(network, |holder| {
                holder.meta.sort_key().cmp(&pod.meta.sort_key())
            })
            .len()
        };
        let total = network.len() - exempt;
        let first = network
            .iter()
            .filter(|holder| !is_exempt(holder))
            .take(total.min(MAX_RELATED));
        OtherHolders {
            first: first.cloned().collect(),
            total,
        }
    }

    /// When `pod` got its addresses, however often it has flapped since. A pod that does not date
    /// its sandbox may have got new ones when its node came back.
    pub(crate) fn addressed(&self, pod: &Pod) -> Option<Timestamp> {
        let node = if pod.dates_sandbox {
            None
        } else {
            self.view.node_of(pod)
        };
        pod.sandbox_changed
            .max(node.and_then(|node| node.ready_changed))
    }

    /// When the longest-standing of `holders` got its addresses. A newcomer does not make an old
    /// clash uncertain.
    pub(crate) fn first_addressed(&self, holders: &OtherHolders) -> Option<Timestamp> {
        holders
            .first
            .iter()
            .map(|pod| self.addressed(pod))
            .min()
            .flatten()
    }

    pub(crate) fn management(&self, set: &EndpointSet) -> Management {
        let Some(name) = set
            .service
            .as_ref()
            .filter(|_| set.writer == SetWriter::Controller)
        else {
            return Management::Unmanaged;
        };
        // A manifest says what a Service will be, which a cluster's sets cannot reflect yet.
        let is_comparable = |service: &Service| {
            self.in_review || service.meta.from_cluster == set.meta.from_cluster
        };
        match self.view.service(&set.meta.namespace, name, set.meta.unit) {
            Lookup::Found(service) if service.selects_pods() && is_comparable(&service) => {
                Management::Managed(service)
            }
            Lookup::Unknown if set.pod_endpoints().next().is_some() => Management::Unknown,
            _ => Management::Unmanaged,
        }
    }

    /// The earliest that the last write of `set` can be.
    pub(crate) fn last_write(&self, set: &EndpointSet) -> Option<Timestamp> {
        set.written
            .or_else(|| set.written_after.max(self.view.earliest_write(&set.meta)))
    }

    /// Whether `set` may have been written after the pods were read, and so be right about newer
    /// ones.
    pub(crate) fn is_newer_than_pods(&self, set: &EndpointSet) -> bool {
        self.view
            .may_follow_pods(&set.meta, set.written, set.written_after, &self.clock)
    }

    /// Whether `service` may have changed so lately that the controllers have yet to write `set`.
    pub(crate) fn has_just_changed(&self, service: &Service, set: Option<&EndpointSet>) -> bool {
        let versions = service
            .meta
            .version
            .zip(set.and_then(|set| set.meta.version));
        let has_changed = || match service.written {
            Some(_) => self.clock.is_recent(service.written),
            None => {
                self.view
                    .may_follow_pods(&service.meta, None, service.meta.created, &self.clock)
            }
        };
        versions.is_none_or(|(service, set)| service >= set) && has_changed()
    }

    /// Whether `set` and what it is compared with may be from different instants.
    pub(crate) fn is_racing(&self, set: &EndpointSet, service: &Service) -> bool {
        self.is_newer_than_pods(set) || self.has_just_changed(service, Some(set))
    }

    /// The step that `text` describes, which deletes `pod`. Deleting a static pod's mirror does
    /// nothing to the pod.
    pub(crate) fn delete_pod(&self, text: &'static str, pod: &Pod) -> Step {
        let command = self.kubectl.on("delete", &[pod.meta.reference()]);
        match pod.static_uid() {
            None if pod.meta.owner.is_some() => Step::command(text, command),
            None => Step::command(
                format!("{text} (it has no owner to make it again)"),
                command,
            ),
            Some(_) => Step::advice(format!(
                "{text}. It is a static pod, so on its node move its manifest out of the kubelet's staticPodPath, \
                 wait until it stops, and move the file back"
            )),
        }
    }
}
