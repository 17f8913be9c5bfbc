//! Pods.

use std::net::IpAddr;
use std::rc::Rc;

use super::cni::SecondaryAddress;
use super::container_status::Termination;
use super::explanation::Explanation;
use super::meta::{Fingerprint, Meta, Object};
use super::probe::UnreadyContainer;
use super::template::PodTemplate;
use crate::RelatedObject;
use crate::value::address::{Address, Family};
use crate::value::timestamp::Timestamp;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The pod has no status, as in a manifest or a backup. No rule checks its address, phase or readiness.
    Unreported,
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

pub(crate) struct Pod {
    pub meta: Meta,
    pub template: Rc<PodTemplate>,
    pub node: Option<Rc<str>>,
    pub host_network: bool,
    pub phase: Phase,
    pub ready: bool,
    /// When `ready` last changed, or else when the pod was created.
    pub ready_changed: Option<Timestamp>,
    /// When its sandbox was last made or lost, which is when its addresses changed. Before Kubernetes 1.29 pods do
    /// not tell, and this is when the pod started on its node.
    pub sandbox_changed: Option<Timestamp>,
    /// Whether the pod tells when its sandbox changed.
    pub dates_sandbox: bool,
    /// `podIPs`, or else `podIP`.
    pub addresses: Box<[Address]>,
    /// The family of `hostIP`.
    pub host_family: Option<Family>,
    pub(super) has_pod_ips: bool,
    pub(super) sandbox_down: bool,
    pub(super) extras: Option<Box<PodExtras>>,
}

impl Object for Pod {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

/// What few pods have. Kept apart so that the others stay small.
#[derive(Default)]
pub(crate) struct PodExtras {
    /// `status.reason`, or a table's STATUS column.
    pub reason: Option<Rc<str>>,
    /// `podIP`, where it is not spelled as `podIPs[0]` is.
    pub stray_pod_ip: Option<Address>,
    /// The uid by which the node knows a static pod, of which this is the mirror.
    pub static_uid: Option<Fingerprint>,
    /// Pods whose networks differ may have the same address.
    pub network: Option<Rc<str>>,
    /// It runs a KubeVirt machine.
    pub launcher: bool,
    pub machine: Option<Fingerprint>,
    /// For a terminal pod, the last sign of its ending.
    pub finished: Option<Timestamp>,
    pub unready: Vec<UnreadyContainer>,
    /// Why the first waiting container waits, as in "CrashLoopBackOff".
    pub waiting: Option<Explanation>,
    /// Why the scheduler has not given it a node.
    pub unscheduled: Option<Explanation>,
    pub termination: Option<Termination>,
    /// It is not Ready now, but it has been since its containers started.
    pub was_ready: bool,
    /// Since when its containers have been ready, if the pod is not.
    pub only_containers_ready: Option<Timestamp>,
    /// The first readiness gate that is not true.
    pub closed_gate: Option<Rc<str>>,
    /// The addresses in Calico's annotation, where they are not the pod's.
    pub calico_addresses: Vec<IpAddr>,
    pub secondary: Vec<SecondaryAddress>,
    /// It is a row of kubectl's table, which shows few fields.
    pub table_row: bool,
}

impl PodExtras {
    pub(super) fn is_empty(&self) -> bool {
        let texts = [&self.reason, &self.network, &self.closed_gate];
        texts.iter().all(|text| text.is_none())
            && self.waiting.is_none()
            && self.unscheduled.is_none()
            && self.termination.is_none()
            && !self.was_ready
            && self.stray_pod_ip.is_none()
            && self.static_uid.is_none()
            && self.finished.or(self.only_containers_ready).is_none()
            && self.unready.is_empty()
            && self.calico_addresses.is_empty()
            && self.secondary.is_empty()
            && !self.launcher
            && !self.table_row
    }
}

impl Pod {
    pub(crate) fn extras(&self) -> Option<&PodExtras> {
        self.extras.as_deref()
    }

    pub(crate) fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().filter_map(Address::ip)
    }

    pub(crate) fn has(&self, ip: IpAddr) -> bool {
        self.ips().any(|own| own == ip)
    }

    /// Each real address with its place, for [`Self::address_pointer`].
    pub(crate) fn numbered_ips(&self) -> impl Iterator<Item = (usize, IpAddr)> {
        self.addresses
            .iter()
            .enumerate()
            .filter_map(|(index, address)| Some((index, address.ip()?)))
    }

    pub(crate) fn address_pointer(&self, index: usize) -> String {
        if self.has_pod_ips {
            format!("/status/podIPs/{index}/ip")
        } else {
            "/status/podIP".into()
        }
    }

    /// As in "10.244.1.5 and fd00::5".
    pub(crate) fn address_list(&self) -> String {
        let all: Vec<_> = self.addresses.iter().map(Address::to_string).collect();
        if all.is_empty() {
            "no address".into()
        } else {
            all.join(" and ")
        }
    }

    pub(crate) fn is_terminal(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// It has a status, and has neither finished nor been told to.
    pub(crate) fn is_active(&self) -> bool {
        self.phase != Phase::Unreported && !self.is_terminal() && !self.meta.is_terminating()
    }

    /// Whether the pod's own status says that it owns its addresses. A holder also needs a sound node.
    pub(crate) fn claims_addresses(&self) -> bool {
        !(self.is_terminal()
            || self.meta.is_terminating()
            || self.host_network
            || self.sandbox_down)
    }

    pub(crate) fn has_lost_sandbox(&self) -> bool {
        self.sandbox_down
    }

    /// It is on a node, which has yet to give it an address.
    pub(crate) fn awaits_address(&self) -> bool {
        self.is_active() && self.node.is_some() && !self.host_network && self.addresses.is_empty()
    }

    /// Whether the node knows this pod by `uid`. It knows a static pod by another uid than the API does.
    pub(crate) fn runs_as(&self, uid: Option<Fingerprint>) -> bool {
        !Fingerprint::differ(self.meta.uid, uid) || self.static_uid() == uid
    }

    pub(crate) fn static_uid(&self) -> Option<Fingerprint> {
        self.extras()?.static_uid
    }

    pub(crate) fn finished(&self) -> Option<Timestamp> {
        self.extras()?.finished
    }

    /// The value of the label or annotation that the `networkKey` setting names, or else its Kube-OVN router.
    pub(crate) fn network(&self) -> Option<&str> {
        self.extras()?.network.as_deref()
    }

    pub(crate) fn secondary_addresses(&self) -> &[SecondaryAddress] {
        self.extras().map_or(&[], |extras| &extras.secondary)
    }

    pub(crate) fn is_launcher(&self) -> bool {
        self.extras().is_some_and(|extras| extras.launcher)
    }

    pub(crate) fn is_table_row(&self) -> bool {
        self.extras().is_some_and(|extras| extras.table_row)
    }

    /// Whether it is a table's row whose status shows that the pod has its address now.
    pub(crate) fn is_running_row(&self) -> bool {
        let status = self.extras().and_then(|extras| extras.reason.as_deref());
        matches!(status, Some("Running" | "CrashLoopBackOff"))
    }

    /// Whether both are KubeVirt launchers of one virtual machine, which share its address during a migration.
    pub(crate) fn launches_same_machine(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.extras(), other.extras()) else {
            return false;
        };
        let same_owner = || match (&self.meta.owner, &other.meta.owner) {
            (Some(a), Some(b)) => {
                !Fingerprint::differ(a.uid, b.uid) && a.name == b.name && a.kind == b.kind
            }
            _ => false,
        };
        own.launcher
            && others.launcher
            && (own.machine.is_some() && own.machine == others.machine || same_owner())
            && self.meta.namespace == other.meta.namespace
    }

    /// As in "Failed: Evicted" or "Running on node-a".
    pub(crate) fn state(&self) -> String {
        let reason = self.extras().and_then(|extras| extras.reason.as_deref());
        let phase = match self.phase {
            _ if self.is_table_row() => reason.unwrap_or("no status"),
            Phase::Unreported => "no status",
            Phase::Succeeded => "Succeeded",
            Phase::Failed => "Failed",
            _ if self.meta.is_terminating() => "Terminating",
            Phase::Pending => "Pending",
            Phase::Running => "Running",
            Phase::Unknown => "Unknown",
        };
        match (reason.filter(|_| self.is_terminal()), &self.node) {
            (Some(reason), _) => format!("{phase}: {reason}"),
            (None, Some(node)) => format!("{phase} on {node}"),
            (None, None) => phase.into(),
        }
    }

    pub(crate) fn waiting(&self) -> Option<&Explanation> {
        self.extras()?.waiting.as_ref()
    }

    pub(crate) fn termination(&self) -> Option<&Termination> {
        self.extras()?.termination.as_ref()
    }

    /// The pod's part in a finding, with its state.
    pub(crate) fn related(&self, role: &'static str, label: &'static str) -> RelatedObject {
        self.meta.related(role, label, self.state())
    }
}
