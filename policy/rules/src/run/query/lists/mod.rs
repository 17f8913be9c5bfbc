//! What to read of a live cluster for one question, so that the answer costs the same in any cluster.
//!
//! The host asks again after each reading, with all that it has read. The plan starts at the subject's namespace and
//! follows what it finds there: to the nodes, to whoever has the same addresses, and to cluster DNS. Where that leaves
//! a doubt which could change the answer, it reads a whole kind.

mod request;

use std::net::IpAddr;
use std::rc::Rc;

pub use request::{List, Lists};
use rustc_hash::FxHashSet;

use super::Question;
use super::reach::{self, Client};
use super::subject::{Subject, split_dns_name};
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::cluster::{Cluster, Labelled};
use crate::model::{Labels, Meta, Pod, Requirement, Service};
use crate::rules::causes::endpoint_controller_stalled;
use crate::rules::shared::cluster_dns::{DNS_NAMESPACES, is_cluster_dns};
use crate::value::kind::KINDS;
use crate::{Finding, Kind, ObjectRef};

// Past these numbers, one list of everything is less work for the server than a list for each. The server cannot
// look a pod up by its address, and searches its cache for each one.
const MOST_ADDRESSES: usize = 200;
const MOST_NODES: usize = 50;
const MOST_NAMESPACES: usize = 20;

/// The cluster-scoped kinds that grow with the cluster. The others are small, and are always read in full.
const LARGE_KINDS: &[Kind] = &[
    Kind::Node,
    Kind::CiliumNode,
    Kind::IpamBlock,
    Kind::Namespace,
];

/// A namespace has one or more of these for each pod. In that of cluster DNS, these grow with the nodes.
const KINDS_OF_EACH_POD: &[Kind] = &[Kind::Pod, Kind::Event, Kind::CiliumEndpoint];

struct Plan<'a> {
    cluster: &'a Cluster,
    /// The namespaces to read in full.
    namespaces: Vec<String>,
    /// The addresses whose holders matter.
    addresses: Vec<IpAddr>,
    followed_services: FxHashSet<ObjectRef>,
    lists: Vec<List>,
    /// These are read only if they are still needed once `lists` are read.
    fallbacks: Vec<List>,
    /// These are read only if they are still needed once `fallbacks` are read.
    last_resorts: Vec<List>,
}

pub(crate) fn lists_for(question: &Question, cluster: &Cluster, context: &Context<'_>) -> Lists {
    let mut plan = Plan {
        cluster,
        namespaces: Vec::new(),
        addresses: Vec::new(),
        followed_services: FxHashSet::default(),
        lists: Vec::new(),
        fallbacks: Vec::new(),
        last_resorts: Vec::new(),
    };
    // A node's sandboxes, leases and rules may be of any pod and any Service.
    if !cluster.node_evidence().is_empty() {
        return Lists(vec![everything().collect()]);
    }
    match question {
        Question::Address(timeline) => plan.for_address(timeline.ip),
        Question::Why(subject, _, client) => plan.for_subject(subject, client.as_ref(), context),
    }
    plan.finish()
}

fn served_kinds() -> impl Iterator<Item = Kind> {
    Kind::ALL
        .iter()
        .copied()
        .filter(|kind| !kind.resource().files_only)
}

fn everything() -> impl Iterator<Item = List> {
    served_kinds().map(List::all)
}

fn namespace_lists(namespace: &str) -> impl Iterator<Item = List> {
    let kinds = served_kinds().filter(|kind| kind.is_namespaced());
    kinds.map(|kind| List::within(kind, namespace))
}

impl<'a> Plan<'a> {
    /// No selector finds the Endpoints, Services or nodes that have an address, so those are read in full.
    fn for_address(&mut self, ip: IpAddr) {
        let cluster = self.cluster;
        self.addresses.push(ip);
        self.follow_publishers();
        self.read_all(&[Kind::Service, Kind::Node, Kind::CiliumNode]);
        self.read_all(&[Kind::IpPool, Kind::ServiceCidr]);
        // An allocation has leaked if its pod is gone, which only that pod's namespace shows.
        let allocations = cluster
            .ipam_blocks
            .iter()
            .flat_map(|block| &block.allocations);
        for allocation in allocations.filter(|allocation| allocation.ip == ip) {
            self.namespaces.push(allocation.pod.namespace().into());
        }
        for pod in cluster.pods.iter().filter(|pod| pod.has(ip)) {
            self.lists
                .push(List::named(Kind::CiliumEndpoint, &pod.meta.name));
        }
        let is_of_node = cluster
            .nodes
            .iter()
            .any(|node| node.ips().any(|own| own == ip));
        if !is_of_node && cluster.service_at(ip).is_none() && cluster.holders(ip, None).is_empty() {
            self.fallbacks
                .extend([Kind::Pod, Kind::CiliumEndpoint].map(List::all));
        }
    }

    fn for_subject(&mut self, subject: &Subject, client: Option<&Client>, context: &Context<'_>) {
        let cluster = self.cluster;
        let is_small = |kind: &Kind| !kind.is_namespaced() && !LARGE_KINDS.contains(kind);
        self.lists
            .extend(served_kinds().filter(is_small).map(List::all));
        match &subject.namespace {
            Some(namespace) => self.namespaces.push(namespace.clone()),
            None => self.lists.push(List::named(subject.kind, &subject.name)),
        }
        self.namespaces
            .extend(client.and_then(Client::namespace).map(String::from));
        self.follow_cluster_dns();

        let Some(meta) = self.follow_subject(subject, context) else {
            // The error suggests the same name in another namespace, or a similar name.
            self.fallbacks
                .push(List::named(subject.kind, &subject.name));
            if subject.kind != Kind::Pod && subject.namespace.is_none() {
                self.last_resorts.push(List::all(subject.kind));
            }
            return;
        };
        if meta.kind.is_namespaced() {
            self.namespaces.push(meta.namespace.to_string());
        }
        // A policy may select its peers by the labels of any namespace.
        if !cluster.network_policies.is_empty() {
            self.read_all(&[Kind::Namespace]);
        }
        if client.is_some() {
            self.confirm_outside_addresses();
        }
        let answer = super::why(subject, None, cluster, context);
        for finding in answer.iter().flat_map(|answer| &answer.findings) {
            self.follow_finding(finding);
        }
    }

    /// None until exactly one object of that name is read.
    fn follow_subject(&mut self, subject: &Subject, context: &Context<'_>) -> Option<&'a Meta> {
        let cluster = self.cluster;
        Some(match subject.kind {
            Kind::Service => {
                let service = subject.find(&cluster.services, cluster, context).ok()?[0];
                self.follow_service(service);
                self.follow_external_name(service);
                &service.meta
            }
            Kind::Pod => {
                let pod = subject.find(&cluster.pods, cluster, context).ok()?[0];
                self.follow_pod(pod);
                self.follow_publishers();
                for service in cluster.services_selecting(&pod.meta, &pod.template.labels) {
                    self.follow_service(service);
                }
                &pod.meta
            }
            Kind::Node => {
                let node = subject.find(&cluster.nodes, cluster, context).ok()?[0];
                self.follow_node(&node.meta.name);
                &node.meta
            }
            kind if KINDS.workloads.contains(&kind) => {
                let workload = subject.find(&cluster.workloads, cluster, context).ok()?[0];
                for backend in reach::pods_of(workload, cluster) {
                    backend
                        .pod()
                        .into_iter()
                        .for_each(|pod| self.follow_pod(pod));
                    for service in cluster.services_selecting(backend.meta(), backend.labels()) {
                        self.follow_service(service);
                    }
                }
                &workload.meta
            }
            _ => {
                let referrer = subject.find(&cluster.referrers, cluster, context).ok()?[0];
                for reference in &referrer.references {
                    let namespace = cluster.placement_of(&referrer.meta, reference).namespace;
                    if let Some(service) = self.follow_service_named(namespace, &reference.name) {
                        self.follow_external_name(&service);
                    }
                }
                &referrer.meta
            }
        })
    }

    fn follow_service_named(&mut self, namespace: &str, name: &str) -> Option<Rc<Service>> {
        self.namespaces.push(namespace.into());
        let service = self.cluster.service(namespace, name, None).found()?;
        self.follow_service(&service);
        Some(service)
    }

    fn follow_external_name(&mut self, service: &Service) {
        if let (Some(namespace), name) = split_dns_name(&service.external_name)
            && service.external_name.split('.').any(|label| label == "svc")
        {
            self.follow_service_named(namespace, name);
        }
    }

    fn follow_service(&mut self, service: &Service) {
        let cluster = self.cluster;
        if !self.followed_services.insert(service.meta.reference()) {
            return;
        }
        if service.selects_pods() {
            cluster
                .selected_pods(service)
                .for_each(|pod| self.follow_pod(pod));
        }
        for endpoint in cluster
            .sets_of(service)
            .iter()
            .flat_map(|set| set.all_endpoints())
        {
            self.addresses.extend(endpoint.address.ip());
            match endpoint.target_pod() {
                Some(target) => self.namespaces.push(target.namespace.to_string()),
                // An address that names no pod may be that of any node or Service.
                None => self.read_all(&[Kind::Node, Kind::Service]),
            }
        }
        // Any other Service may have the same external address.
        if service.external.addresses().next().is_some() {
            self.read_all(&[Kind::Service]);
        }
        // The answer says on which nodes the Service has no pod.
        if service.node_local || service.external.node_local {
            self.read_all(&[Kind::Node]);
        }
        self.follow_peers(service);
    }

    /// Policies shut a Service if their peers match no pod. One pod that matches is enough to tell that they do not.
    fn follow_peers(&mut self, service: &Service) {
        let selectors = reach::namespaces_of_unseen_peers(service, self.cluster);
        if selectors.is_empty() {
            return;
        }
        let is_selected = |labels: &Labels| {
            let is_met =
                |requirement: &Requirement| requirement.is_met_by(labels.get(&requirement.key));
            selectors
                .iter()
                .any(|selector| selector.0.iter().all(is_met))
        };
        let namespaces: Vec<_> = self
            .cluster
            .namespaces
            .iter()
            .filter(|it| is_selected(&it.labels))
            .collect();
        if namespaces.len() <= MOST_NAMESPACES {
            let lists = namespaces
                .iter()
                .map(|namespace| List::within(Kind::Pod, &namespace.meta.name));
            self.fallbacks.extend(lists);
        }
        self.last_resorts.push(List::all(Kind::Pod));
        self.last_resorts
            .extend(KINDS.workloads.iter().copied().map(List::all));
    }

    fn follow_pod(&mut self, pod: &Pod) {
        self.addresses.extend(pod.ips());
        let Some(node) = &pod.node else { return };
        // The cause may be on its node, which other pods have filled or cannot start on either.
        if pod.awaits_address() {
            self.read_pods_on(node);
            self.read_all(&[Kind::IpamBlock]);
            for neighbour in self.cluster.waiting_pods().get(node).into_iter().flatten() {
                self.lists
                    .push(List::within(Kind::Event, &neighbour.meta.namespace));
            }
        }
    }

    /// A stale endpoint in any namespace may list one of the addresses so far, and no selector finds it.
    fn follow_publishers(&mut self) {
        self.read_all(KINDS.sets);
        self.read_all(&[Kind::IpamBlock]);
        let addresses: FxHashSet<_> = self.addresses.iter().collect();
        let publishers = self.cluster.sets.iter().filter(|set| {
            let mut listed = set
                .all_endpoints()
                .filter_map(|endpoint| endpoint.address.ip());
            listed.any(|ip| addresses.contains(&ip))
        });
        self.namespaces
            .extend(publishers.map(|set| set.meta.namespace.to_string()));
    }

    fn follow_node(&mut self, name: &str) {
        let cluster = self.cluster;
        self.read_pods_on(name);
        self.read_all(&[Kind::Node, Kind::CiliumNode]);
        let about_it = format!("involvedObject.kind=Node,involvedObject.name={name}");
        self.lists
            .push(List::within(Kind::Event, "default").with_fields(about_it));
        for pod in cluster
            .pods
            .iter()
            .filter(|pod| pod.node.as_deref() == Some(name))
        {
            self.namespaces.push(pod.meta.namespace.to_string());
            self.addresses.extend(pod.ips());
        }
        self.follow_publishers();
        // An allocation counts as leaked only if no pod anywhere has it.
        if !cluster.ipam_blocks.is_empty() {
            self.read_all(&[Kind::Pod]);
        }
    }

    /// Reads the DNS pods alone while they are sound, since their namespace has some pods for every node.
    fn follow_cluster_dns(&mut self) {
        let cluster = self.cluster;
        let services = DNS_NAMESPACES
            .iter()
            .map(|namespace| List::within(Kind::Service, namespace));
        self.lists.extend(services);
        for dns in cluster
            .services
            .iter()
            .filter(|service| is_cluster_dns(service))
        {
            let namespace = &dns.meta.namespace;
            let few =
                namespace_lists(namespace).filter(|list| !KINDS_OF_EACH_POD.contains(&list.kind));
            self.lists.extend(few);
            if dns.selects_pods() {
                self.lists
                    .push(List::within(Kind::Pod, namespace).with_labels(dns.selector.to_string()));
            }
            let mut endpoints = cluster
                .sets_of(dns)
                .iter()
                .flat_map(|set| set.all_endpoints());
            let has_sound_backend = endpoints.any(|endpoint| {
                let pod = endpoint
                    .target_pod()
                    .and_then(|target| cluster.pod_of_target(target).found());
                endpoint.ready && pod.is_some_and(|pod| pod.ready && cluster.is_holder(&pod))
            });
            if !has_sound_backend {
                self.fallbacks.extend(namespace_lists(namespace));
            }
        }
    }

    /// A client's policy treats an address differently if it is outside the cluster, which only all pods can show.
    fn confirm_outside_addresses(&mut self) {
        let cluster = self.cluster;
        let sets = cluster
            .sets
            .iter()
            .filter(|set| self.followed_services.contains(&set.publisher()));
        if sets
            .flat_map(|set| set.all_endpoints())
            .any(|endpoint| !endpoint.has_target)
        {
            self.fallbacks.push(List::all(Kind::Pod));
        }
    }

    fn follow_finding(&mut self, finding: &Finding) {
        let cluster = self.cluster;
        // Only all Services together show whether the controllers have stopped.
        let stalled = &endpoint_controller_stalled::RULE;
        if finding.rule == stalled.name
            || endpoint_controller_stalled::may_explain(finding, cluster)
        {
            self.fallbacks.extend(everything());
        }
        // The server finds a pod only by its first address, so a pod may have this one as its second.
        let ip = finding
            .address
            .as_ref()
            .and_then(|address| address.parse().ok());
        let is_of_endpoint = KINDS.sets.contains(&finding.object.kind);
        if is_of_endpoint && ip.is_some_and(|ip| cluster.holders(ip, None).is_empty()) {
            self.fallbacks.push(List::all(Kind::Pod));
        }
    }

    fn read_all(&mut self, kinds: &[Kind]) {
        self.lists.extend(kinds.iter().copied().map(List::all));
    }

    fn read_pods_on(&mut self, node: &str) {
        self.lists
            .push(List::all(Kind::Pod).with_fields(format!("spec.nodeName={node}")));
    }

    fn read_namespaces(&mut self) {
        let namespaces = distinct(std::mem::take(&mut self.namespaces));
        if namespaces.len() > MOST_NAMESPACES {
            return self.lists.extend(everything());
        }
        for namespace in &namespaces {
            self.lists.extend(namespace_lists(namespace));
            self.lists.push(List::named(Kind::Namespace, namespace));
        }
    }

    fn read_holders(&mut self) {
        let addresses = distinct(std::mem::take(&mut self.addresses));
        if addresses.len() > MOST_ADDRESSES {
            return self.read_all(&[Kind::Pod]);
        }
        let holders = |ip| List::all(Kind::Pod).with_fields(format!("status.podIP={ip}"));
        self.lists.extend(addresses.iter().map(holders));

        // Where pods take their addresses from their nodes' ranges, another address may be a node's or a Service's.
        let cluster = self.cluster;
        let is_in_range = |pod: &Pod, ip| {
            cluster
                .node_of(pod)
                .is_some_and(|node| node.range_of(ip).is_some())
        };
        let is_stray = |&ip: &IpAddr| {
            cluster
                .holders(ip, None)
                .iter()
                .any(|pod| !is_in_range(pod, ip))
        };
        let uses_ranges = || {
            cluster
                .pods
                .iter()
                .any(|pod| pod.ips().any(|ip| is_in_range(pod, ip)))
        };
        if addresses.iter().any(is_stray) && uses_ranges() {
            self.fallbacks
                .extend([Kind::Node, Kind::Service].map(List::all));
        }
    }

    /// Reads the node of every pod that was read, because a pod on a lost node holds no address.
    fn read_nodes(&mut self) {
        let cluster = self.cluster;
        let names = distinct(
            cluster
                .pods
                .iter()
                .filter_map(|pod| pod.node.as_deref())
                .collect(),
        );
        if names.len() > MOST_NODES {
            return self.read_all(&[Kind::Node, Kind::CiliumNode]);
        }
        for name in names {
            self.lists
                .extend([Kind::Node, Kind::CiliumNode].map(|kind| List::named(kind, name)));
            // Only a list of all nodes shows that this one is gone.
            if cluster.node(name).found().is_none() {
                self.fallbacks.push(List::all(Kind::Node));
            }
        }
    }

    fn finish(mut self) -> Lists {
        self.read_namespaces();
        self.read_holders();
        self.read_nodes();
        Lists(
            [self.lists, self.fallbacks, self.last_resorts]
                .map(distinct)
                .into(),
        )
    }
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}
