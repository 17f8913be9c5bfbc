//! A whole input in the lean model, with the indexes that keep every rule near linear.

mod backend;
pub(crate) mod context;
mod holder_index;
mod label_index;
pub(crate) mod network_policy;
mod node_evidence;
mod objects;
mod owners;
mod references;
pub(crate) mod scope;
mod selection;
mod selector_index;
mod service_groups;
mod shared_selectors;
pub(crate) mod tables;
mod unit_index;
pub(crate) mod view;
mod write_order;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

pub(crate) use backend::{Backend, Lifetime};
use holder_index::HolderIndex;
pub(crate) use label_index::{LabelTable, Labelled};
use network_policy::PolicyIndex;
pub(crate) use node_evidence::NodeEvidence;
pub(crate) use objects::Objects;
use rustc_hash::FxHashMap;
use selection::PodGroups;
use selector_index::SelectorIndex;
pub(crate) use service_groups::ServiceGroup;
use service_groups::ServiceGroups;
use unit_index::UnitIndex;
pub(crate) use unit_index::{Placement, first_if_all};
use write_order::WriteOrder;

use crate::cluster::scope::Scope;
use crate::cluster::view::{Lookup, View};
use crate::model::{
    EndpointSet, Event, Meta, Node, Pod, Reason, Sandbox, Service, Target, Workload,
};
use crate::report::clock::Clock;
use crate::value::address::Family;
use crate::value::order;
use crate::value::timestamp::Timestamp;
use crate::{Kind, ObjectRef};

#[derive(Default)]
pub(crate) struct Cluster {
    /// Events are ordered by their object, and sandboxes by pod and then from the oldest to the
    /// newest. Endpoint sets are ordered by kind, namespace and name. The Namespaces that inject a
    /// sidecar come first.
    objects: Objects,
    pub scope: Scope,
    /// The pods of `pod_table`. They are not among `pods`, since most rules need more than a table
    /// shows.
    pub pod_rows: Vec<Rc<Pod>>,
    pods_by_name: FxHashMap<Rc<str>, FxHashMap<Rc<str>, Rc<Pod>>>,
    nodes_by_name: FxHashMap<Rc<str>, Rc<Node>>,
    /// The workloads of each name are ordered by unit.
    workloads_by_name: FxHashMap<ObjectRef, Vec<Rc<Workload>>>,
    groups: ServiceGroups,
    holders: HolderIndex,
    services_by_ip: FxHashMap<IpAddr, Rc<Service>>,
    write_order: WriteOrder,
    all_backends: OnceCell<Vec<Backend>>,
    backends: OnceCell<UnitIndex<Backend>>,
    samples: OnceCell<shared_selectors::Samples>,
    service_index: OnceCell<UnitIndex<Rc<Service>>>,
    replicas: OnceCell<FxHashMap<Rc<str>, PodGroups>>,
    selectors: OnceCell<SelectorIndex>,
    node_evidence: OnceCell<Vec<NodeEvidence>>,
    policy_index: OnceCell<PolicyIndex>,
    waiting: OnceCell<FxHashMap<Rc<str>, Vec<Rc<Pod>>>>,
}

impl Deref for Cluster {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}

impl Cluster {
    /// `newest` is the newest time that the objects show.
    pub(crate) fn new(mut objects: Objects, mut scope: Scope, newest: Option<Timestamp>) -> Self {
        let pod_rows = objects
            .pod_table
            .iter()
            .map(|row| row.pod.clone())
            .collect();
        scope.note_kinds_with_only_rows();
        sort(&mut objects);
        let groups = ServiceGroups::new(&mut objects.services, &mut objects.sets, &scope);
        let write_order = WriteOrder::new(&objects, newest);
        let mut cluster = Self {
            scope,
            pod_rows,
            groups,
            write_order,
            ..Self::default()
        };
        for pods in objects
            .pods
            .chunk_by(|a, b| a.meta.namespace == b.meta.namespace)
        {
            let namespace = cluster
                .pods_by_name
                .entry(pods[0].meta.namespace.clone())
                .or_default();
            namespace.extend(pods.iter().map(|pod| (pod.meta.name.clone(), pod.clone())));
        }
        for service in &objects.services {
            for ip in service.addresses().filter_map(|address| address.ip()) {
                cluster
                    .services_by_ip
                    .entry(ip)
                    .or_insert_with(|| service.clone());
            }
        }
        cluster.nodes_by_name.extend(
            objects
                .nodes
                .iter()
                .map(|node| (node.meta.name.clone(), node.clone())),
        );
        for workload in &objects.workloads {
            cluster
                .workloads_by_name
                .entry(workload.meta.reference())
                .or_default()
                .push(workload.clone());
        }
        cluster.objects = objects;
        cluster.holders = HolderIndex::new(&cluster.pods, |pod| cluster.is_holder(pod));
        cluster
    }

    fn group(&self, namespace: &str, name: &str, unit: Option<u32>) -> Option<&ServiceGroup> {
        self.groups.get(namespace, name, unit, &self.scope)
    }

    /// Each Service with its sets, and the sets of each Service that is not in the input. In no
    /// order.
    pub(crate) fn service_groups(&self) -> impl Iterator<Item = &ServiceGroup> {
        self.groups.all()
    }

    pub(crate) fn node_named(&self, name: &str) -> Option<&Node> {
        self.nodes_by_name.get(name).map(Rc::as_ref)
    }

    /// Whether any Service in the input shows a cluster IP.
    pub(crate) fn has_cluster_ips(&self) -> bool {
        !self.services_by_ip.is_empty()
    }

    /// A Service's Endpoints, and then its slices.
    pub(crate) fn sets_of(&self, service: &Service) -> &[Rc<EndpointSet>] {
        self.group(
            &service.meta.namespace,
            &service.meta.name,
            service.meta.unit,
        )
        .map_or(&[], |group| &group.sets)
    }

    /// Finds a cluster's Endpoints or EndpointSlice.
    pub(crate) fn set_named(&self, object: &ObjectRef) -> Option<&Rc<EndpointSet>> {
        let wanted = (object.kind, object.namespace(), &*object.name);
        let namesakes = order::equal_range(&self.sets, |set| {
            (set.meta.kind, &*set.meta.namespace, &*set.meta.name).cmp(&wanted)
        });
        namesakes.first()
    }

    pub(crate) fn events_of(&self, object: &ObjectRef) -> &[Rc<Event>] {
        order::equal_range(&self.events, |event| event.object.cmp(object))
    }

    /// Whether an Event shows that the kubelet has just been at work on the sandbox's pod. One that
    /// says that it failed to stop the pod shows the opposite.
    pub(crate) fn is_in_flux(&self, sandbox: &Sandbox, clock: &Clock) -> bool {
        self.events_of(&sandbox.pod)
            .iter()
            .any(|it| it.reason != Reason::FailedKillPod && clock.is_recent(it.last))
    }

    pub(crate) fn sandboxes_of(&self, pod: &ObjectRef) -> &[Rc<Sandbox>] {
        order::equal_range(&self.sandboxes, |sandbox| sandbox.pod.cmp(pod))
    }

    /// The sandboxes of each pod in turn, from the oldest to the newest.
    pub(crate) fn sandboxes_by_pod(&self) -> impl Iterator<Item = &[Rc<Sandbox>]> {
        self.sandboxes
            .chunk_by(|a, b| a.pod == b.pod && a.pod_uid == b.pod_uid)
    }

    /// The pod that a sandbox was made for, if it is still there.
    pub(crate) fn pod_of(&self, sandbox: &Sandbox) -> Option<Rc<Pod>> {
        self.pod(sandbox.pod.namespace(), &sandbox.pod.name)
            .found()
            .filter(|pod| pod.runs_as(sandbox.pod_uid))
    }

    /// For each node, the pods that wait for an address there, the longest wait first.
    pub(crate) fn waiting_pods(&self) -> &FxHashMap<Rc<str>, Vec<Rc<Pod>>> {
        self.waiting.get_or_init(|| {
            let mut pods: Vec<_> = self
                .pods
                .iter()
                .filter(|pod| pod.awaits_address())
                .collect();
            pods.sort_by(|a, b| {
                (a.sandbox_changed, a.meta.sort_key()).cmp(&(b.sandbox_changed, b.meta.sort_key()))
            });
            let mut by_node: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for pod in pods {
                by_node
                    .entry(pod.node.clone().unwrap_or_default())
                    .or_default()
                    .push(pod.clone());
            }
            by_node
        })
    }

    fn lookup<T>(
        &self,
        found: Option<&Rc<T>>,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Lookup<Rc<T>> {
        match found {
            Some(object) => Lookup::Found(object.clone()),
            None => self
                .scope
                .proof_of_absence(kind, namespace, name)
                .map_or(Lookup::Unknown, Lookup::Absent),
        }
    }
}

fn sort(
    Objects {
        events,
        sandboxes,
        workloads,
        namespaces,
        ..
    }: &mut Objects,
) {
    // Both Event APIs show the same event. The copy that was read later has the higher count.
    fn rank(event: &Event) -> impl Ord {
        (
            &event.object,
            event.object_uid,
            event.meta.sort_key(),
            std::cmp::Reverse(event.count),
            event.meta.source,
        )
    }
    events.sort_by(|a, b| rank(a).cmp(&rank(b)));
    events.dedup_by(|a, b| a.meta.sort_key() == b.meta.sort_key());
    namespaces.sort_by_key(|it| !it.injects_sidecar);
    sandboxes.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));
    workloads.sort_by_key(|it| it.meta.unit);
}

impl View for Cluster {
    fn pod(&self, namespace: &str, name: &str) -> Lookup<Rc<Pod>> {
        self.lookup(
            self.pods_by_name
                .get(namespace)
                .and_then(|pods| pods.get(name)),
            Kind::Pod,
            namespace,
            name,
        )
    }

    /// The pod is cached in the target, because many rules ask about each endpoint.
    fn pod_of_target(&self, target: &Target) -> Lookup<Rc<Pod>> {
        match target
            .pod
            .get()
            .cloned()
            .map_or_else(|| self.pod(&target.namespace, &target.name), Lookup::Found)
        {
            Lookup::Found(pod) => Lookup::Found(target.pod.get_or_init(|| pod).clone()),
            missing => missing,
        }
    }

    fn node(&self, name: &str) -> Lookup<Rc<Node>> {
        self.lookup(self.nodes_by_name.get(name), Kind::Node, "", name)
    }

    fn service(&self, namespace: &str, name: &str, unit: Option<u32>) -> Lookup<Rc<Service>> {
        let found = self
            .group(namespace, name, unit)
            .and_then(|group| group.service.as_ref());
        self.lookup(found, Kind::Service, namespace, name)
    }

    fn holders(&self, ip: IpAddr, _: Option<&Pod>) -> Cow<'_, [Rc<Pod>]> {
        Cow::Borrowed(self.holders.get(ip))
    }

    fn may_be_shared(&self, ip: IpAddr) -> bool {
        self.holders.is_shared(ip)
    }

    fn service_at(&self, ip: IpAddr) -> Option<Rc<Service>> {
        self.services_by_ip.get(&ip).cloned()
    }

    fn has_ready_sandbox(&self, pod: &Pod, ip: IpAddr) -> bool {
        self.sandboxes_of(&pod.meta.reference())
            .iter()
            .any(|it| it.ready && it.has(ip) && pod.runs_as(it.pod_uid))
    }

    fn ready_addresses(&self, set: &EndpointSet, family: Family) -> Option<usize> {
        let group = self.group(&set.meta.namespace, set.service.as_ref()?, set.meta.unit)?;
        Some(group.ready_addresses(set.is_slice(), family))
    }

    fn may_follow_pods(
        &self,
        meta: &Meta,
        written: Option<Timestamp>,
        after: Option<Timestamp>,
        clock: &Clock,
    ) -> bool {
        self.write_order
            .may_follow_pods(meta, written, after, clock)
    }

    fn earliest_write(&self, meta: &Meta) -> Option<Timestamp> {
        self.write_order.earliest(meta.version, &self.pods)
    }
}
