//! What a rule cannot run without, and the commands that collect it.

use crate::Kind;
use crate::address::Address;
use crate::cluster::Cluster;
use crate::model::Phase;
use crate::wording::{listed, quoted};

const COLLECT_SANDBOXES: &str = "crictl pods -o json > crictl-pods.json && \
    crictl pods -q | xargs crictl inspectp -o json > crictl-inspectp.json";
const COLLECT_LEASES: &str = "cp -r /var/lib/cni/networks .";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Prerequisite {
    /// At least one of these kinds.
    AnyOf(&'static [Kind]),
    /// Pods with a status.
    PodStatus,
    /// A real address on one of these kinds: pods or sets.
    Addresses(&'static [Kind]),
    /// Sandboxes with their addresses.
    InspectedSandboxes,
    /// The pods of every namespace. Where some are known to be left out, the rule runs in part.
    AllNamespaces,
}

impl Prerequisite {
    pub(crate) const NODES: Self = Self::AnyOf(&[Kind::Node]);
    pub(crate) const SERVICES: Self = Self::AnyOf(&[Kind::Service]);
    pub(crate) const SETS: Self = Self::AnyOf(Kind::SETS);
    pub(crate) const POD_ADDRESSES: Self = Self::Addresses(&[Kind::Pod]);
    pub(crate) const SET_ADDRESSES: Self = Self::Addresses(Kind::SETS);
    pub(crate) const BACKENDS: Self = Self::AnyOf(&[
        Kind::Pod,
        Kind::Deployment,
        Kind::StatefulSet,
        Kind::DaemonSet,
        Kind::ReplicaSet,
        Kind::ReplicationController,
        Kind::Job,
        Kind::CronJob,
    ]);

    pub(crate) fn kinds(self) -> &'static [Kind] {
        match self {
            Self::AnyOf(kinds) | Self::Addresses(kinds) => kinds,
            Self::PodStatus | Self::AllNamespaces => &[Kind::Pod],
            Self::InspectedSandboxes => &[Kind::Sandbox],
        }
    }

    /// Why the input does not meet it.
    pub(crate) fn unmet(self, cluster: &Cluster) -> Option<String> {
        let kinds = self.kinds();
        if !kinds.iter().any(|&kind| cluster.scope.has(kind)) {
            return Some(absence(cluster, kinds));
        }
        // A complete input may rightly have none.
        if !kinds.iter().any(|&kind| cluster.scope.has_objects(kind)) {
            return None;
        }
        let has_sets = || Kind::SETS.iter().any(|kind| kinds.contains(kind) && cluster.scope.has(*kind));
        let reason = match self {
            Self::PodStatus if cluster.pods.iter().all(|pod| pod.phase == Phase::Unreported) => "no pod has a status",
            Self::InspectedSandboxes if !cluster.sandboxes.iter().any(|sandbox| sandbox.inspected) => {
                "no sandbox was inspected"
            }
            Self::Addresses(_) if addresses(cluster, kinds).all(Address::is_redacted) => {
                match addresses(cluster, kinds).next() {
                    Some(_) => "the addresses are redacted",
                    // Sets with no entries are a finished picture. Pods with no addresses are not.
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
pub(crate) fn addresses<'a>(cluster: &'a Cluster, kinds: &[Kind]) -> impl Iterator<Item = &'a Address> + use<'a> {
    let pods = if kinds.contains(&Kind::Pod) { &cluster.pods[..] } else { &[] };
    let sets = if kinds.contains(&Kind::Endpoints) { &cluster.sets[..] } else { &[] };
    let entries = sets.iter().flat_map(|set| set.ip_entries()).map(|entry| &entry.address);
    pods.iter().flat_map(|pod| &pod.addresses).chain(entries)
}

/// Says that the input has none of `kinds`, with the host's reason if it gave one.
pub(crate) fn absence(cluster: &Cluster, kinds: &[Kind]) -> String {
    if let Some(reason) = kinds.iter().find_map(|&kind| unavailability(cluster, kind)) {
        return reason;
    }
    let names = match kinds.contains(&Kind::Deployment) {
        true => vec!["Pods".into(), "workloads".into()],
        false => kinds.iter().map(|kind| kind.plural()).collect(),
    };
    format!("the input has no {}", listed(&names, "or"))
}

pub(crate) fn unavailability(cluster: &Cluster, kind: Kind) -> Option<String> {
    cluster.scope.unavailable(kind).map(|reason| format!("{} could not be read: {reason}", kind.plural()))
}

/// The shell command that collects `kinds`, from one namespace or from all.
pub(crate) fn collect_command(kinds: &[Kind], namespace: Option<&str>) -> String {
    let served = Kind::built_in().filter(|kind| kinds.contains(kind) && kind.is_fetched());
    let resources: Vec<_> = served.map(|kind| kind.plural().to_ascii_lowercase()).collect();
    let on_node = [(Kind::Sandbox, COLLECT_SANDBOXES), (Kind::IpLease, COLLECT_LEASES)];
    let on_node: Vec<_> =
        on_node.iter().filter(|(kind, _)| kinds.contains(kind)).map(|(_, command)| *command).collect();
    // Where either will do, Events are the easier to get.
    if !on_node.is_empty() && !kinds.contains(&Kind::Event) {
        return on_node.join(" && ") + "  # on the node, as root";
    }
    let place = namespace.map_or("-A".into(), |namespace| format!("--namespace={}", quoted(namespace)));
    format!("kubectl get {} {place} -o json", resources.join(","))
}
