//! A whole input in the lean model, with the indexes that keep every rule near linear.

mod backend;
mod inventory;
mod label_index;
mod scope;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

pub(crate) use backend::{Backend, Role};
pub use inventory::Inventory;
pub(crate) use label_index::{LabelIndex, Labelled, Placed};
use rustc_hash::{FxHashMap, FxHashSet};
pub use scope::{Coverage, KindScope};

use crate::address::Address;
use crate::model::{CustomResource, Lease, Meta, Node, Pod, Sandbox, SandboxEvent, Service, Set, Workload, Writer};
use crate::view::{Lookup, View, holder_order};
use crate::{Kind, ObjectRef, order};

#[derive(Default)]
pub(crate) struct Objects {
    pub pods: Vec<Rc<Pod>>,
    pub nodes: Vec<Rc<Node>>,
    pub services: Vec<Rc<Service>>,
    pub sets: Vec<Rc<Set>>,
    pub workloads: Vec<Rc<Workload>>,
    pub custom_resources: Vec<Rc<CustomResource>>,
    /// In a cluster, ordered by pod.
    pub events: Vec<SandboxEvent>,
    /// In a cluster, ordered by pod and then from the oldest to the newest.
    pub sandboxes: Vec<Sandbox>,
    /// In a cluster, ordered by folder and network.
    pub leases: Vec<Lease>,
    /// Namespaces whose pods all get a sidecar.
    pub injected_namespaces: FxHashSet<Rc<str>>,
    pub scope: scope::Scope,
}

#[derive(Default)]
struct Namespace {
    pods: FxHashMap<Rc<str>, Rc<Pod>>,
    services: FxHashMap<Rc<str>, Rc<Service>>,
    /// By the name of their Service.
    sets: FxHashMap<Rc<str>, Vec<Rc<Set>>>,
}

/// Nearly every address has one holder, which then costs no allocation.
enum Holders {
    One(Rc<Pod>),
    Many(Vec<Rc<Pod>>),
}

#[derive(Default)]
pub(crate) struct Cluster {
    objects: Objects,
    namespaces: FxHashMap<Rc<str>, Namespace>,
    nodes_by_name: FxHashMap<Rc<str>, Rc<Node>>,
    workloads_by_name: FxHashMap<ObjectRef, Rc<Workload>>,
    holders: FxHashMap<IpAddr, Holders>,
    services_by_ip: FxHashMap<IpAddr, Rc<Service>>,
    backends: OnceCell<Placed<Backend>>,
}

impl Deref for Cluster {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}

impl Cluster {
    fn new(mut objects: Objects) -> Self {
        order_evidence(&mut objects);
        // Endpoints come first, so that each is known by the time that its mirrors are filed.
        order::sort_by(&mut objects.sets, |a, b| (a.meta.kind, a.meta.key()).cmp(&(b.meta.kind, b.meta.key())));
        let mut cluster = Self::default();
        for pod in &objects.pods {
            cluster.namespace_mut(&pod.meta).pods.insert(pod.meta.name.clone(), pod.clone());
        }
        for service in &objects.services {
            cluster.namespace_mut(&service.meta).services.insert(service.meta.name.clone(), service.clone());
            for ip in service.addresses().iter().filter_map(Address::ip) {
                let known = cluster.services_by_ip.entry(ip).or_insert_with(|| service.clone());
                if service.meta.key() < known.meta.key() {
                    *known = service.clone();
                }
            }
        }
        for set in &objects.sets {
            let Some(service) = &set.service else { continue };
            let sets = cluster.namespace_mut(&set.meta).sets.entry(service.clone()).or_default();
            // A mirror only repeats its Endpoints, so it is set aside if they are there to be judged.
            if set.writer != Writer::Mirror || sets.first().is_none_or(|first| first.is_slice()) {
                sets.push(set.clone());
            }
        }
        cluster.nodes_by_name.extend(objects.nodes.iter().map(|node| (node.meta.name.clone(), node.clone())));
        for workload in &objects.workloads {
            cluster.workloads_by_name.insert(workload.meta.reference(), workload.clone());
        }
        cluster.objects = objects;
        cluster.holders = cluster.index_holders();
        cluster
    }

    fn namespace_mut(&mut self, meta: &Meta) -> &mut Namespace {
        self.namespaces.entry(meta.namespace.clone()).or_default()
    }

    fn index_holders(&self) -> FxHashMap<IpAddr, Holders> {
        let mut index = FxHashMap::default();
        index.reserve(self.pods.iter().map(|pod| pod.addresses.len()).sum());
        for pod in self.pods.iter().filter(|pod| self.is_holder(pod)) {
            for ip in pod.ips() {
                match index.entry(ip) {
                    Entry::Vacant(slot) => {
                        slot.insert(Holders::One(pod.clone()));
                    }
                    Entry::Occupied(slot) => slot.into_mut().push(pod.clone()),
                }
            }
        }
        for holders in index.values_mut() {
            if let Holders::Many(pods) = holders {
                order::sort_by(pods, holder_order);
                pods.dedup_by(|a, b| Rc::ptr_eq(a, b));
            }
        }
        index
    }

    /// A Service's Endpoints and slices, without the mirrors of Endpoints that are there.
    pub(crate) fn sets_of(&self, service: &Service) -> &[Rc<Set>] {
        let namespace = self.namespaces.get(&service.meta.namespace);
        namespace.and_then(|namespace| namespace.sets.get(&service.meta.name)).map_or(&[], Vec::as_slice)
    }

    /// The sets of each Service name in turn, whether or not the Service is there.
    pub(crate) fn sets_by_service(&self) -> impl Iterator<Item = &Vec<Rc<Set>>> {
        self.namespaces.values().flat_map(|namespace| namespace.sets.values())
    }

    /// Every set but the mirrors of Endpoints that are there.
    pub(crate) fn judged_sets(&self) -> impl Iterator<Item = &Rc<Set>> {
        self.sets_by_service().flatten().chain(self.sets.iter().filter(|set| set.service.is_none()))
    }

    /// The pods and pod templates that Services may select.
    pub(crate) fn backends(&self) -> &Placed<Backend> {
        self.backends.get_or_init(|| Placed::new(backend::collect(self)))
    }

    pub(crate) fn events_of(&self, pod: &ObjectRef) -> &[SandboxEvent] {
        order::equal_range(&self.events, |event| event.pod.cmp(pod))
    }

    /// The sandboxes of each pod in turn, from the oldest to the newest.
    pub(crate) fn sandboxes_by_pod(&self) -> impl Iterator<Item = &[Sandbox]> {
        self.sandboxes.chunk_by(|a, b| a.pod == b.pod && a.pod_uid == b.pod_uid)
    }

    /// The pod that a sandbox was made for, if it is still there.
    pub(crate) fn pod_of(&self, sandbox: &Sandbox) -> Option<Rc<Pod>> {
        self.pod(sandbox.pod.namespace(), &sandbox.pod.name).found().filter(|pod| pod.runs_as(sandbox.pod_uid))
    }

    /// A pod, Service or workload.
    pub(crate) fn meta_of(&self, object: &ObjectRef) -> Option<&Meta> {
        let namespace = self.namespaces.get(object.namespace());
        match object.kind {
            Kind::Pod => Some(&namespace?.pods.get(&object.name)?.meta),
            Kind::Service => Some(&namespace?.services.get(&object.name)?.meta),
            _ => Some(&self.workloads_by_name.get(object)?.meta),
        }
    }

    /// The workloads above a pod or a workload, the nearest first. They need not be in the input.
    pub(crate) fn owners_of(&self, meta: &Meta) -> Vec<ObjectRef> {
        let direct = |meta: &Meta| {
            let owner = meta.owner.as_ref()?;
            let kind = Kind::WORKLOADS.iter().find(|kind| kind.name() == &*owner.kind)?;
            Some(ObjectRef::new(*kind, meta.namespace.clone(), owner.name.clone()))
        };
        let Some(parent) = direct(meta) else { return Vec::new() };
        let grandparent = match self.meta_of(&parent) {
            Some(parent) => direct(parent),
            None => self.deployment_by_hash(meta, &parent),
        };
        [parent].into_iter().chain(grandparent).collect()
    }

    /// A Deployment names its ReplicaSets by adding the hash that it also labels their pods with.
    fn deployment_by_hash(&self, pod: &Meta, parent: &ObjectRef) -> Option<ObjectRef> {
        let pod = self.pod(&pod.namespace, &pod.name).found().filter(|_| parent.kind == Kind::ReplicaSet)?;
        let name = parent.name.strip_suffix(pod.blueprint.labels.get("pod-template-hash")?)?.strip_suffix('-')?;
        Some(ObjectRef::new(Kind::Deployment, pod.meta.namespace.clone(), name.into()))
    }

    fn lookup<T>(&self, found: Option<&Rc<T>>, kind: Kind, namespace: &str, name: &str) -> Lookup<Rc<T>> {
        match found {
            Some(object) => Lookup::Found(object.clone()),
            None => self.scope.proof_of_absence(kind, namespace, name).map_or(Lookup::Unknown, Lookup::Absent),
        }
    }
}

impl Holders {
    fn push(&mut self, pod: Rc<Pod>) {
        match self {
            Self::One(first) => *self = Self::Many(vec![first.clone(), pod]),
            Self::Many(pods) => pods.push(pod),
        }
    }

    fn pods(&self) -> &[Rc<Pod>] {
        match self {
            Self::One(pod) => std::slice::from_ref(pod),
            Self::Many(pods) => pods,
        }
    }
}

fn order_evidence(Objects { events, sandboxes, leases, .. }: &mut Objects) {
    // Both Event APIs show the same event. The copy that was read later has the higher count.
    fn rank(event: &SandboxEvent) -> impl Ord {
        (&event.pod, event.pod_uid, event.meta.key(), std::cmp::Reverse(event.count), event.meta.source)
    }
    order::sort_by(events, |a, b| rank(a).cmp(&rank(b)));
    events.dedup_by(|a, b| a.meta.key() == b.meta.key());
    order::sort_by(sandboxes, |a, b| a.rank().cmp(&b.rank()));
    order::sort_by(leases, |a, b| (&a.folder, &a.network).cmp(&(&b.folder, &b.network)));
}

impl View for Cluster {
    fn pod(&self, namespace: &str, name: &str) -> Lookup<Rc<Pod>> {
        let found = self.namespaces.get(namespace).and_then(|namespace| namespace.pods.get(name));
        self.lookup(found, Kind::Pod, namespace, name)
    }

    fn node(&self, name: &str) -> Lookup<Rc<Node>> {
        self.lookup(self.nodes_by_name.get(name), Kind::Node, "", name)
    }

    fn service(&self, namespace: &str, name: &str) -> Lookup<Rc<Service>> {
        let found = self.namespaces.get(namespace).and_then(|namespace| namespace.services.get(name));
        self.lookup(found, Kind::Service, namespace, name)
    }

    fn holders(&self, ip: IpAddr, _: Option<&Pod>) -> Cow<'_, [Rc<Pod>]> {
        Cow::Borrowed(self.holders.get(&ip).map_or(&[], Holders::pods))
    }

    fn service_at(&self, ip: IpAddr) -> Option<Rc<Service>> {
        self.services_by_ip.get(&ip).cloned()
    }
}
