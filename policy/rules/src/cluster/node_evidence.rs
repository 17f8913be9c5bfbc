//! The evidence from each node's folder, and which node that is.

use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Cluster;
use crate::cluster::view::View;
use crate::model::{EmptyProxy, IpLease, Pod, ProxyService, Sandbox};

#[derive(Default)]
pub(crate) struct NodeEvidence {
    pub folder: Rc<str>,
    /// The node that most of the evidence points to.
    pub node: Option<Rc<str>>,
    pub sandboxes: Vec<Rc<Sandbox>>,
    /// The leases are ordered by network.
    pub leases: Vec<Rc<IpLease>>,
    /// Ordered by address and port.
    pub proxy_services: Vec<Rc<ProxyService>>,
    pub empty_proxies: Vec<Rc<EmptyProxy>>,
    sandbox_ids: FxHashSet<Box<str>>,
    /// The node's live pods that have a leased address.
    users: FxHashMap<IpAddr, Rc<Pod>>,
}

impl NodeEvidence {
    /// The node's name, or else that of its folder.
    pub(crate) fn name(&self) -> &str {
        self.node.as_deref().unwrap_or_else(|| self.folder_name())
    }

    /// As in "node node-a".
    pub(crate) fn place(&self) -> String {
        match &self.node {
            Some(node) => format!("node {node}"),
            None if self.folder.is_empty() => "its node".into(),
            None => format!("the node of {}", self.folder),
        }
    }

    pub(crate) fn has_sandbox(&self, id: &str) -> bool {
        self.sandbox_ids.contains(id)
    }

    /// The node's live pod that has the leased address.
    pub(crate) fn user(&self, lease: &IpLease) -> Option<&Rc<Pod>> {
        self.users.get(&lease.address.ip()?)
    }

    /// The leases of each network that pods use: one in which a lease matches a sandbox, a pod or
    /// the node's range. Other programs on the node, such as Podman, keep theirs beside it.
    pub(crate) fn pod_networks<'a>(
        &'a self,
        cluster: &Cluster,
    ) -> impl Iterator<Item = &'a [Rc<IpLease>]> + use<'a> {
        let node = self
            .node
            .as_deref()
            .and_then(|name| cluster.node(name).found());
        let belongs = move |lease: &Rc<IpLease>| {
            let is_in_range = node
                .as_ref()
                .zip(lease.address.ip())
                .is_some_and(|(node, ip)| node.range_of(ip).is_some());
            is_in_range || self.has_sandbox(&lease.sandbox_id) || self.user(lease).is_some()
        };
        self.leases
            .chunk_by(|a, b| a.network == b.network)
            .filter(move |network| network.iter().any(&belongs))
    }

    fn folder_name(&self) -> &str {
        self.folder
            .rsplit(['/', '!'])
            // Each agent's folder in a Cilium sysdump has its files in `cmd`.
            .find(|name| !matches!(*name, "" | "cmd"))
            .unwrap_or_default()
    }

    /// Finds the node that the folder or the file is named after, or the folder above it. `cilium
    /// sysdump` names each folder after an agent's pod, as in
    /// `cilium-bugtool-cilium-x7k2p-20260302-120000`.
    fn node_in_path(&self, cluster: &Cluster) -> Option<Rc<str>> {
        let steps = || {
            self.folder
                .rsplit(['/', '!'])
                .filter(|step| !step.is_empty())
        };
        let named = |name: &str| Some(cluster.node(name).found()?.meta.name.clone());
        let without_extension = |step: &str| named(step.rsplit_once('.')?.0);
        let of_agent = |step: &str| {
            let name = step
                .strip_prefix("cilium-bugtool-")?
                .rsplitn(3, '-')
                .nth(2)?;
            let is_agent = |pod: &&Rc<Pod>| pod.host_network && *pod.meta.name == *name;
            cluster.pods.iter().find(is_agent)?.node.clone()
        };
        let by_name = steps()
            .take(2)
            .find_map(|step| named(step).or_else(|| without_extension(step)));
        by_name.or_else(|| steps().find_map(of_agent))
    }

    /// Finds the node by the sandboxes' pods, else by the folder's name, else by who has the
    /// addresses, else by range.
    fn infer_node(
        &self,
        users: &FxHashMap<IpAddr, Vec<&Rc<Pod>>>,
        cluster: &Cluster,
    ) -> Option<Rc<str>> {
        let ips = || self.leases.iter().filter_map(|lease| lease.address.ip());
        let mut votes: Vec<_> = self
            .sandboxes
            .iter()
            .filter_map(|it| cluster.pod_of(it)?.node.clone())
            .collect();
        if votes.is_empty() {
            votes.extend(self.node_in_path(cluster));
        }
        if votes.is_empty() {
            votes.extend(
                ips()
                    .filter_map(|ip| users.get(&ip))
                    .flatten()
                    .filter_map(|pod| pod.node.clone()),
            );
        }
        if votes.is_empty() {
            let covering = ips().flat_map(|ip| {
                cluster
                    .nodes
                    .iter()
                    .filter(move |node| node.range_of(ip).is_some())
            });
            votes.extend(covering.map(|node| node.meta.name.clone()));
        }
        votes.sort();
        votes
            .chunk_by(|a, b| a == b)
            .max_by_key(|votes| votes.len())
            .map(|votes| votes[0].clone())
    }
}

impl Cluster {
    /// Lists each node's evidence, ordered by folder.
    pub(crate) fn node_evidence(&self) -> &[NodeEvidence] {
        self.node_evidence.get_or_init(|| self.collect_evidence())
    }

    fn collect_evidence(&self) -> Vec<NodeEvidence> {
        let mut folders: FxHashMap<&Rc<str>, NodeEvidence> = FxHashMap::default();
        for sandbox in &self.sandboxes {
            let evidence = folders.entry(&sandbox.folder).or_default();
            evidence.sandbox_ids.insert(sandbox.id.clone());
            evidence.sandboxes.push(sandbox.clone());
        }
        for lease in &self.leases {
            folders
                .entry(&lease.folder)
                .or_default()
                .leases
                .push(lease.clone());
        }
        for service in &self.proxy_services {
            folders
                .entry(&service.folder)
                .or_default()
                .proxy_services
                .push(service.clone());
        }
        for proxy in &self.empty_proxies {
            let evidence = folders.entry(&proxy.folder).or_default();
            evidence.empty_proxies.push(proxy.clone());
        }
        let mut users: FxHashMap<_, Vec<_>> = self
            .leases
            .iter()
            .filter_map(|lease| Some((lease.address.ip()?, Vec::new())))
            .collect();
        for pod in self
            .pods
            .iter()
            .filter(|pod| !self.leases.is_empty() && !pod.is_terminal() && !pod.host_network)
        {
            for ip in pod.ips() {
                users.entry(ip).and_modify(|pods| pods.push(pod));
            }
        }
        let mut all: Vec<_> = folders
            .into_iter()
            .map(|(folder, it)| NodeEvidence {
                folder: folder.clone(),
                ..it
            })
            .collect();
        for evidence in &mut all {
            evidence
                .leases
                .sort_by(|a, b| (&a.network, a.address.ip()).cmp(&(&b.network, b.address.ip())));
            evidence
                .proxy_services
                .sort_by(|a, b| (a.ip, a.port, &a.protocol).cmp(&(b.ip, b.port, &b.protocol)));
            evidence.node = evidence.infer_node(&users, self);
            let ips = evidence
                .leases
                .iter()
                .filter_map(|lease| lease.address.ip());
            let user = |ip| {
                Some((
                    ip,
                    (*users
                        .get(&ip)?
                        .iter()
                        .find(|pod| pod.node == evidence.node)?)
                    .clone(),
                ))
            };
            evidence.users = ips.filter_map(user).collect();
        }
        all.sort_by(|a, b| a.folder.cmp(&b.folder));
        all
    }
}
