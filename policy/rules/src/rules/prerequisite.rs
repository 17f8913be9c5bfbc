//! What a rule cannot run without, and the commands that collect it.

use crate::Kind;
use crate::cluster::Cluster;
use crate::model::Phase;
use crate::report::remedy::Kubectl;
use crate::report::wording::listed;
use crate::value::address::Address;
use crate::value::kind::{KINDS, OWN_GROUP};

const COLLECT_NODE_EVIDENCE: &str =
    "podsane export node-script > collect.sh  # then run it on the node, as root";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Prerequisite {
    /// At least one of these kinds.
    AnyOf(&'static [Kind]),
    /// Pods or workloads.
    Backends,
    /// Pods with a status.
    PodStatus,
    /// Pods with a status, or a cluster's Endpoints or EndpointSlices.
    PodStatusOrEndpoints,
    /// A real address on one of these kinds: pods or sets.
    Addresses(&'static [Kind]),
    /// Pods with addresses, or kubectl's table of them.
    PodAddressesOrTable,
    /// Nodes, or kubectl's table of them.
    NodesOrTable,
    /// Sandboxes with their addresses.
    InspectedSandboxes,
    /// The pods of every namespace. Where some are known to be left out, the rule runs in part.
    AllNamespaces,
    /// Kinds that few clusters have. Where a cluster has them and they cannot be read, the rule
    /// runs in part.
    WherePresent(&'static [Kind]),
}

impl Prerequisite {
    pub(crate) const NODES: Self = Self::AnyOf(&[Kind::Node]);
    pub(crate) const SERVICES: Self = Self::AnyOf(&[Kind::Service]);
    pub(crate) const SETS: Self = Self::AnyOf(KINDS.sets);
    pub(crate) const SLICES: Self = Self::AnyOf(&[Kind::EndpointSlice]);
    pub(crate) const POD_ADDRESSES: Self = Self::Addresses(&[Kind::Pod]);
    pub(crate) const SET_ADDRESSES: Self = Self::Addresses(KINDS.sets);

    pub(crate) fn kinds(self) -> Vec<Kind> {
        match self {
            Self::AnyOf(kinds) | Self::Addresses(kinds) | Self::WherePresent(kinds) => kinds.into(),
            Self::Backends => [&[Kind::Pod], KINDS.workloads].concat(),
            Self::PodStatus
            | Self::PodStatusOrEndpoints
            | Self::PodAddressesOrTable
            | Self::AllNamespaces => vec![Kind::Pod],
            Self::NodesOrTable => vec![Kind::Node],
            Self::InspectedSandboxes => vec![Kind::Sandbox],
        }
    }

    /// Why the input does not meet it.
    pub(crate) fn unmet(self, cluster: &Cluster) -> Option<String> {
        match self {
            Self::WherePresent(_) | Self::AllNamespaces => return None,
            Self::PodAddressesOrTable
                if cluster
                    .pod_rows
                    .iter()
                    .any(|row| row.ips().next().is_some()) =>
            {
                return None;
            }
            Self::NodesOrTable if !cluster.node_rows.is_empty() => return None,
            Self::PodAddressesOrTable => return Self::POD_ADDRESSES.unmet(cluster),
            Self::PodStatusOrEndpoints if cluster.sets.iter().any(|set| set.meta.from_cluster) => {
                return None;
            }
            Self::PodStatusOrEndpoints => return Self::PodStatus.unmet(cluster),
            _ => {}
        }
        let kinds = &self.kinds();
        if !kinds.iter().any(|&kind| cluster.scope.has(kind)) {
            return Some(absence(cluster, kinds));
        }
        // A complete input may rightly have none.
        if !kinds.iter().any(|&kind| cluster.scope.has_objects(kind)) {
            return None;
        }
        let has_sets = || {
            KINDS
                .sets
                .iter()
                .any(|kind| kinds.contains(kind) && cluster.scope.has(*kind))
        };
        let reason = match self {
            Self::PodStatus
                if cluster
                    .pods
                    .iter()
                    .all(|pod| pod.phase == Phase::Unreported) =>
            {
                "no pod has a status"
            }
            Self::InspectedSandboxes
                if !cluster.sandboxes.iter().any(|sandbox| sandbox.inspected) =>
            {
                "no sandbox was inspected"
            }
            Self::Addresses(_) if addresses(cluster, kinds).all(Address::is_redacted) => {
                match addresses(cluster, kinds).next() {
                    Some(_) => "the addresses are redacted",
                    // It is normal for a Service to have no endpoints, but not for all pods to lack
                    // addresses.
                    None if has_sets() => return None,
                    None => "no pod has an address",
                }
            }
            _ => return None,
        };
        Some(reason.into())
    }
}

/// The addresses of pods, of sets or of both.
pub(crate) fn addresses<'a>(
    cluster: &'a Cluster,
    kinds: &[Kind],
) -> impl Iterator<Item = &'a Address> + use<'a> {
    let pods = if kinds.contains(&Kind::Pod) {
        &cluster.pods[..]
    } else {
        &[]
    };
    let sets = if kinds.contains(&Kind::Endpoints) {
        &cluster.sets[..]
    } else {
        &[]
    };
    let endpoints = sets
        .iter()
        .flat_map(|set| set.ip_endpoints())
        .map(|endpoint| &endpoint.address);
    pods.iter().flat_map(|pod| &pod.addresses).chain(endpoints)
}

/// Says that the input has none of `kinds`, with the host's reason if it gave one.
pub(crate) fn absence(cluster: &Cluster, kinds: &[Kind]) -> String {
    let unavailable = kinds.iter().find_map(|&kind| unavailability(cluster, kind));
    unavailable.unwrap_or_else(|| format!("the input has no {}", listed(&plurals(kinds), "or")))
}

pub(crate) fn unavailability(cluster: &Cluster, kind: Kind) -> Option<String> {
    cluster
        .scope
        .unavailable(kind)
        .map(|reason| format!("{} could not be read: {reason}", kind.plural()))
}

/// The names of `kinds` for people, with like kinds as one.
pub(crate) fn plurals(kinds: &[Kind]) -> Vec<String> {
    let mut names = Vec::new();
    for &kind in Kind::ALL.iter().filter(|kind| kinds.contains(kind)) {
        let name = match kind {
            _ if KINDS.workloads.contains(&kind) => "workloads".into(),
            _ if KINDS.plugin_policies.contains(&kind) => "network plugins' policies".into(),
            Kind::ValidatingWebhook | Kind::MutatingWebhook => "webhooks".into(),
            Kind::ProxyService | Kind::EmptyProxy => "proxy rules".into(),
            _ if kind.name().ends_with("Route") => "routes".into(),
            _ => kind.plural(),
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

pub(crate) fn is_node_evidence(kind: Kind) -> bool {
    kind.group() == OWN_GROUP && kind.shown_by_row().is_none()
}

/// The shell command that collects `kinds`, from one namespace or from all. Where an API server has
/// some of them, those are the easier to get.
pub(crate) fn collect_command(
    kinds: &[Kind],
    namespace: Option<&str>,
    kubectl: &Kubectl,
) -> String {
    let served = || {
        Kind::ALL
            .iter()
            .filter(|kind| kinds.contains(kind) && !kind.resource().files_only)
    };
    // kubectl fails on a kind that the cluster lacks, so a custom one is named only where nothing
    // else will do.
    let is_custom_only = served().all(|kind| kind.resource().optional);
    let resource = |kind: &Kind| match kind.plural().to_ascii_lowercase() {
        // With kubectl's short names for these two, the usual command fits one line.
        _ if *kind == Kind::Endpoints => "ep".into(),
        _ if *kind == Kind::NetworkPolicy => "netpol".into(),
        name if kind.resource().optional => format!("{name}.{}", kind.group()),
        name => name,
    };
    let resources: Vec<_> = served()
        .filter(|kind| kind.resource().optional == is_custom_only)
        .map(resource)
        .collect();
    if kinds.iter().any(|&kind| is_node_evidence(kind)) && is_custom_only {
        return COLLECT_NODE_EVIDENCE.into();
    }
    kubectl.get(&resources.join(","), namespace)
}
