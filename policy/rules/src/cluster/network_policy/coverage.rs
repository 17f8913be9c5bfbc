//! What could overrule the NetworkPolicies of the input: those that it lacks, and policies of other kinds.

use super::matching::same_namespace;
use super::truth::Uncertainty;
use crate::Kind;
use crate::cluster::scope::Proof;
use crate::cluster::{Backend, Cluster, Labelled};
use crate::model::Meta;
use crate::value::kind::KINDS;
use crate::value::order;

/// A network plugin that has policy kinds of its own.
struct Plugin {
    name: &'static str,
    policy_kinds: [Kind; 2],
    /// Other kinds that only its clusters have.
    own_kinds: &'static [Kind],
    /// The key and the value of a label of its agents.
    agent_labels: &'static [(&'static str, &'static str)],
}

const PLUGINS: &[Plugin] = &[
    Plugin {
        name: "Cilium",
        policy_kinds: [Kind::CiliumPolicy, Kind::CiliumClusterPolicy],
        own_kinds: &[Kind::CiliumNode, Kind::CiliumEndpoint],
        agent_labels: &[("k8s-app", "cilium")],
    },
    Plugin {
        name: "Calico",
        policy_kinds: [Kind::CalicoPolicy, Kind::CalicoClusterPolicy],
        own_kinds: &[Kind::IpamBlock],
        agent_labels: &[("k8s-app", "calico-node"), ("k8s-app", "canal")],
    },
    Plugin {
        name: "Antrea",
        policy_kinds: [Kind::AntreaPolicy, Kind::AntreaClusterPolicy],
        own_kinds: &[],
        agent_labels: &[("component", "antrea-agent")],
    },
];

impl Cluster {
    /// Why a policy of another kind may allow or deny the traffic of `backend`, whatever NetworkPolicies say.
    pub(crate) fn overruling_policy<'a>(&'a self, backend: &'a Backend) -> Option<Uncertainty<'a>> {
        let meta = backend.meta();
        let policies = &self.policy_index().plugin_policies;
        let in_namespace =
            |name: &str| order::equal_range(policies, |policy| (*policy.meta.namespace).cmp(name));
        // A manifest that names no namespace is filed under "default".
        let elsewhere = match meta.namespace_unset {
            true => policies,
            false => in_namespace("default"),
        };
        let elsewhere = elsewhere
            .iter()
            .filter(|policy| !same_namespace(&policy.meta, meta).is_no());
        let mut may_apply = in_namespace(&meta.namespace)
            .iter()
            .chain(in_namespace(""))
            .chain(elsewhere);
        if let Some(policy) = may_apply.next() {
            return Some(Uncertainty::PluginPolicy(policy));
        }
        let mut kinds = KINDS.plugin_policies.iter();
        if let Some(failure) = kinds.find_map(|&kind| self.failure_to_read(kind, meta)) {
            return Some(failure);
        }
        let plugin = self.network_plugin().filter(|_| meta.from_cluster)?;
        let mut kinds = plugin.policy_kinds.into_iter();
        let lacking = kinds.find(|&kind| self.scope.covers(kind, &meta.namespace).is_none())?;
        Some(Uncertainty::PluginNotCollected(plugin.name, lacking))
    }

    /// Why the labels, the ports or the policies of `backend` may differ once it is deployed.
    pub(crate) fn unapplied_changes(&self, backend: &Backend) -> Option<Uncertainty<'_>> {
        let unit = self.scope.unit(backend.meta().unit)?;
        unit.unapplied.as_deref().map(Uncertainty::Unapplied)
    }

    /// Why more NetworkPolicies may select the pods of `backend` than the input shows.
    pub(crate) fn unread_policies<'a>(&'a self, backend: &'a Backend) -> Option<Uncertainty<'a>> {
        let meta = backend.meta();
        if let Some(failure) = self.failure_to_read(Kind::NetworkPolicy, meta) {
            return Some(failure);
        }
        if !self.scope.has(Kind::NetworkPolicy) {
            return Some(Uncertainty::NotCollected);
        }
        // Manifests that hold a policy are taken to hold all of theirs.
        if meta.from_cluster
            && self
                .scope
                .covers(Kind::NetworkPolicy, &meta.namespace)
                .is_none()
        {
            return Some(Uncertainty::NamespaceNotCollected(&meta.namespace));
        }
        let unit = self.scope.unit(meta.unit)?;
        unit.unread.as_deref().map(Uncertainty::Unread)
    }

    /// Like [`Self::unread_policies`], but one policy in a dump does not show that the others are there too. A
    /// verdict needs this certainty, and a warning does not.
    pub(crate) fn unconfirmed_policies<'a>(
        &'a self,
        backend: &'a Backend,
    ) -> Option<Uncertainty<'a>> {
        let meta = backend.meta();
        let proof = self.scope.covers(Kind::NetworkPolicy, &meta.namespace);
        let is_inferred = meta.from_cluster && proof == Some(Proof::Inferred);
        let unconfirmed =
            is_inferred.then_some(Uncertainty::NamespaceNotCollected(&meta.namespace));
        self.unread_policies(backend).or(unconfirmed)
    }

    fn failure_to_read(&self, kind: Kind, beside: &Meta) -> Option<Uncertainty<'_>> {
        if let Some(reason) = self.scope.unavailable(kind) {
            return Some(Uncertainty::Unavailable(kind, reason));
        }
        let has_undecodable = |namespace| self.scope.has_undecodable(kind, namespace);
        let may_apply = match beside {
            _ if !kind.is_namespaced() || beside.namespace_unset => {
                self.scope.has_undecodable_anywhere(kind)
            }
            _ => {
                has_undecodable(&beside.namespace)
                    || !beside.from_cluster && has_undecodable("default")
            }
        };
        may_apply.then_some(Uncertainty::Undecodable(kind))
    }

    fn network_plugin(&self) -> Option<&'static Plugin> {
        let is_running = |plugin: &Plugin| {
            let is_agent = |backend: &Backend| {
                let mut labels = plugin.agent_labels.iter();
                labels.any(|&(key, value)| backend.labels().get(key) == Some(value))
            };
            let mut kinds = plugin.own_kinds.iter().chain(&plugin.policy_kinds);
            // Only Calico's tunnel addresses are read from nodes.
            let has_tunnels = || self.nodes.iter().any(|node| !node.tunnel_ips.is_empty());
            kinds.any(|&kind| self.scope.has_objects(kind))
                || self.all_backends().iter().any(is_agent)
                || plugin.name == "Calico" && has_tunnels()
        };
        let position = &self.policy_index().plugin;
        let position = position.get_or_init(|| PLUGINS.iter().position(is_running));
        position.map(|position| &PLUGINS[position])
    }
}
