//! Pods.

use std::net::IpAddr;
use std::rc::Rc;

use super::blueprint::PodSpecJson;
use super::meta::{ConditionJson, MetaJson};
use super::probe::UnreadyContainer;
use super::{Blueprint, Fingerprint, Meta};
use crate::address::{Address, Family};
use crate::decode::{Decoder, List, Text, Time, json_objects};
use crate::{Kind, Party};

json_objects! {
    pub(crate) struct PodJson {
        "metadata" => metadata: MetaJson<'a>,
        "spec" => spec: PodSpecJson<'a>,
        "status" => status: StatusJson<'a>,
    }

    pub(crate) struct StatusJson {
        "phase" => phase: Text<'a>,
        "reason" => reason: Text<'a>,
        "hostIP" => host_ip: Text<'a>,
        "podIP" => pod_ip: Text<'a>,
        "podIPs" => pod_ips: List<PodIpJson<'a>>,
        "startTime" => started: Time,
        "conditions" => conditions: List<ConditionJson<'a>>,
        "containerStatuses" => containers: List<ContainerStatusJson<'a>>,
        "initContainerStatuses" => init_containers: List<ContainerStatusJson<'a>>,
    }

    pub(crate) struct PodIpJson {
        "ip" => ip: Text<'a>,
    }

    pub(crate) struct ContainerStatusJson {
        "name" => name: Text<'a>,
        "ready" => ready: Option<bool>,
        "state" => state: StateJson<'a>,
        "lastState" => last_state: StateJson<'a>,
    }

    pub(crate) struct StateJson {
        "running" => running: PeriodJson<'a>,
        "terminated" => terminated: PeriodJson<'a>,
    }

    pub(crate) struct PeriodJson {
        "startedAt" => started: Time,
        "finishedAt" => finished: Time,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The pod has no status, as in a manifest or a backup. No rule judges its address, phase or readiness.
    Unreported,
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

pub(crate) struct Pod {
    pub meta: Meta,
    pub blueprint: Rc<Blueprint>,
    pub node: Option<Rc<str>>,
    pub host_network: bool,
    pub phase: Phase,
    pub ready: bool,
    /// `podIPs`, or else `podIP`.
    pub addresses: Box<[Address]>,
    /// The family of `hostIP`.
    pub host_family: Option<Family>,
    has_pod_ips: bool,
    sandbox_down: bool,
    rarities: Option<Box<Rarities>>,
}

/// What few pods have. Kept apart so that the others stay small.
struct Rarities {
    reason: Option<Rc<str>>,
    stray_pod_ip: Option<Address>,
    static_uid: Option<Fingerprint>,
    network: Option<Rc<str>>,
    launcher: bool,
    machine: Option<Fingerprint>,
    unready: Vec<UnreadyContainer>,
}

impl Pod {
    pub(crate) fn new(json: &PodJson<'_>, decoder: &mut Decoder) -> Self {
        let PodJson { metadata, spec, status, .. } = json;
        let mut meta = Meta::new(Kind::Pod, metadata, decoder);
        for condition in status.conditions.iter() {
            meta.changed = meta.changed.max(decoder.saw(condition.changed));
        }
        meta.changed = meta.changed.max(status.started.0);
        for container in status.containers.iter().chain(&*status.init_containers) {
            decoder.saw(container.state.running.started);
            decoder.saw(container.state.terminated.finished);
            decoder.saw(container.last_state.terminated.finished);
        }

        let listed = || status.pod_ips.iter().filter_map(|entry| entry.ip.present());
        let first_listed = listed().next();
        let addresses: Box<[Address]> = match first_listed {
            Some(_) => listed().map(Address::parse).collect(),
            None => status.pod_ip.present().map(Address::parse).into_iter().collect(),
        };
        let stray_pod_ip = status.pod_ip.present().filter(|&text| first_listed.is_some_and(|first| first != text));
        let has = |name, value| status.conditions.iter().any(|condition| condition.is(name, value));
        Self {
            blueprint: Blueprint::shared(metadata, spec, decoder),
            node: spec.node_name.present().map(|name| decoder.share(name)),
            host_network: spec.host_network == Some(true),
            phase: match &*status.phase {
                "Pending" => Phase::Pending,
                "Running" => Phase::Running,
                "Succeeded" => Phase::Succeeded,
                "Failed" => Phase::Failed,
                "" if addresses.is_empty() && status.conditions.is_empty() => Phase::Unreported,
                _ => Phase::Unknown,
            },
            ready: has("Ready", "True"),
            host_family: status.host_ip.present().and_then(|text| Address::parse(text).family()),
            has_pod_ips: first_listed.is_some(),
            // The condition had another name while it was in alpha.
            sandbox_down: has("PodReadyToStartContainers", "False") || has("PodHasNetwork", "False"),
            rarities: Rarities::new(json, &meta, stray_pod_ip, decoder),
            addresses,
            meta,
        }
    }

    pub(crate) fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().filter_map(Address::ip)
    }

    pub(crate) fn has(&self, ip: IpAddr) -> bool {
        self.ips().any(|own| own == ip)
    }

    /// Each real address with its place, for [`Self::address_pointer`].
    pub(crate) fn numbered_ips(&self) -> impl Iterator<Item = (usize, IpAddr)> {
        self.addresses.iter().enumerate().filter_map(|(index, address)| Some((index, address.ip()?)))
    }

    pub(crate) fn address_pointer(&self, index: usize) -> String {
        if self.has_pod_ips { format!("/status/podIPs/{index}/ip") } else { "/status/podIP".into() }
    }

    pub(crate) fn is_terminal(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Whether the pod's own status says that it owns its addresses. A holder also needs a sound node.
    pub(crate) fn claims_addresses(&self) -> bool {
        !(self.is_terminal() || self.meta.is_terminating() || self.host_network || self.sandbox_down)
    }

    /// Whether the node knows this pod by `uid`. It knows a static pod by another uid than the API does.
    pub(crate) fn runs_as(&self, uid: Option<Fingerprint>) -> bool {
        !Fingerprint::differ(self.meta.uid, uid) || self.static_uid() == uid
    }

    pub(crate) fn static_uid(&self) -> Option<Fingerprint> {
        self.rarities.as_ref()?.static_uid
    }

    /// `podIP`, where it is not spelled as `podIPs[0]` is.
    pub(crate) fn stray_pod_ip(&self) -> Option<&Address> {
        self.rarities.as_ref()?.stray_pod_ip.as_ref()
    }

    /// The value of the label or annotation that the `networkKey` setting names.
    pub(crate) fn network(&self) -> Option<&str> {
        self.rarities.as_ref()?.network.as_deref()
    }

    pub(crate) fn is_launcher(&self) -> bool {
        self.rarities.as_ref().is_some_and(|rarities| rarities.launcher)
    }

    /// Whether both are KubeVirt launchers of one virtual machine, which share its address during a migration.
    pub(crate) fn launches_same_machine(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (&self.rarities, &other.rarities) else { return false };
        let same_owner = || match (&self.meta.owner, &other.meta.owner) {
            (Some(a), Some(b)) => !Fingerprint::differ(a.uid, b.uid) && a.name == b.name && a.kind == b.kind,
            _ => false,
        };
        own.launcher
            && others.launcher
            && (own.machine.is_some() && own.machine == others.machine || same_owner())
            && self.meta.namespace == other.meta.namespace
    }

    pub(crate) fn unready_containers(&self) -> &[UnreadyContainer] {
        self.rarities.as_ref().map_or(&[], |rarities| &rarities.unready)
    }

    /// The pod's part in a finding, with its state: "Failed: Evicted" or "Running on node-a".
    pub(crate) fn party(&self, role: &'static str, label: &'static str) -> Party {
        let mut detail = String::from(match self.phase {
            Phase::Unreported => "no status",
            Phase::Succeeded => "Succeeded",
            Phase::Failed => "Failed",
            _ if self.meta.is_terminating() => "Terminating",
            Phase::Pending => "Pending",
            Phase::Running => "Running",
            Phase::Unknown => "Unknown",
        });
        let reason = self.rarities.as_ref().and_then(|rarities| rarities.reason.as_ref());
        match (reason.filter(|_| self.is_terminal()), &self.node) {
            (Some(reason), _) => detail.extend([": ", reason]),
            (None, Some(node)) => detail.extend([" on ", node]),
            (None, None) => {}
        }
        Party::new(&self.meta, role, label, detail)
    }
}

impl Rarities {
    fn new(json: &PodJson<'_>, meta: &Meta, stray_pod_ip: Option<&str>, decoder: &mut Decoder) -> Option<Box<Self>> {
        let MetaJson { labels, annotations, .. } = &json.metadata;
        let network = decoder.network_key.as_ref().and_then(|key| labels.get(key).or(annotations.get(key)));
        let rarities = Self {
            reason: json.status.reason.present().map(|reason| decoder.share(reason)),
            stray_pod_ip: stray_pod_ip.map(Address::parse),
            static_uid: annotations.get("kubernetes.io/config.mirror").and_then(Fingerprint::of),
            network: network.map(|network| decoder.share(network)),
            launcher: labels.get("kubevirt.io") == Some("virt-launcher")
                || meta.name.starts_with("virt-launcher-")
                || meta.is_owned_by("VirtualMachineInstance"),
            machine: labels.get("vm.kubevirt.io/name").and_then(Fingerprint::of),
            unready: unready_containers(json),
        };
        let Self { reason, stray_pod_ip, static_uid, network, launcher, unready, machine: _ } = &rarities;
        let any = reason.is_some() || stray_pod_ip.is_some() || static_uid.is_some() || network.is_some();
        (any || *launcher || !unready.is_empty()).then(|| Box::new(rarities))
    }
}

fn unready_containers(PodJson { spec, status, .. }: &PodJson<'_>) -> Vec<UnreadyContainer> {
    let condition = |name: &str| status.conditions.iter().find(|condition| *condition.name == *name);
    // The oldest clusters have only `Ready`.
    let readiness = condition("ContainersReady").or_else(|| condition("Ready"));
    let mut unready = Vec::new();
    if readiness.is_some_and(|condition| condition.status.eq_ignore_ascii_case("True")) {
        return unready;
    }
    let turned_unready = readiness.and_then(|condition| condition.changed.0);
    for (field, statuses) in
        [("containerStatuses", &status.containers), ("initContainerStatuses", &status.init_containers)]
    {
        for (index, container) in statuses.iter().enumerate() {
            if container.ready != Some(true)
                && let Some(started) = container.state.running.started.0
                && let Some(declared) = spec.lasting_containers().find(|declared| *declared.name == *container.name)
            {
                let since = turned_unready.map_or(started, |time| time.max(started));
                unready.push(UnreadyContainer::new(declared, since, format!("/status/{field}/{index}/ready")));
            }
        }
    }
    unready
}
