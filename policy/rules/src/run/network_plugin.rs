//! Fits the advice on what to collect to the network plugin that a cluster runs.

use crate::Kind;
use crate::cluster::Cluster;
use crate::report::remedy::Kubectl;
use crate::report::status::MissingInput;
use crate::rules::prerequisite::collect_command;

const COLLECT_SERVICE_MAPS: &str = "cilium sysdump  # then give podsane its zip file";

/// A plugin that gives out addresses itself, and so keeps none of host-local's lease files.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NetworkPlugin {
    /// Cilium serves the Services too, from its service map.
    Cilium,
    /// The plugin of a cloud gives pods addresses of its VPC.
    Vpc,
}

impl NetworkPlugin {
    /// Returns None if the input does not show such a plugin.
    pub(crate) fn of(cluster: &Cluster) -> Option<Self> {
        if !cluster.cilium_nodes.is_empty() || !cluster.cilium_endpoints.is_empty() {
            return Some(Self::Cilium);
        }
        let mut found = None;
        for pod in cluster.pods.iter().filter(|pod| pod.host_network) {
            match pod.template.labels.get("k8s-app") {
                Some("cilium") => return Some(Self::Cilium),
                Some("aws-node" | "azure-cns") => found = Some(Self::Vpc),
                _ => {}
            }
        }
        found
    }

    /// Tells whether the script for a node is the way to get this kind of evidence.
    pub(crate) fn is_collected_by_script(self, kind: Kind) -> bool {
        kind != Kind::IpLease && !self.has_in_service_map(kind)
    }

    fn has_in_service_map(self, kind: Kind) -> bool {
        self == Self::Cilium && matches!(kind, Kind::ProxyService | Kind::EmptyProxy)
    }

    /// Gives the command that collects `kinds`. Returns None if the nodes have no such evidence.
    pub(crate) fn collect_command(
        self,
        kinds: &[Kind],
        namespace: Option<&str>,
        kubectl: &Kubectl,
    ) -> Option<String> {
        if kinds.iter().any(|&kind| self.has_in_service_map(kind)) {
            return Some(COLLECT_SERVICE_MAPS.into());
        }
        let needs_leases = kinds.contains(&Kind::IpLease);
        (!needs_leases).then(|| collect_command(kinds, namespace, kubectl))
    }

    pub(crate) fn missing_service_maps(self, lacking: &[Kind]) -> Option<MissingInput> {
        let is_lacking = lacking.iter().any(|&kind| self.has_in_service_map(kind));
        is_lacking.then(|| MissingInput {
            what: "Cilium's service maps".into(),
            command: Some(COLLECT_SERVICE_MAPS.into()),
        })
    }
}
