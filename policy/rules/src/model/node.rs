//! Nodes.

use std::net::IpAddr;

use ipnet::IpNet;

use super::decoder::{Decode, Decoder};
use super::explanation::Explanation;
use super::meta::{ConditionJson, Meta, MetaJson, Object};
use crate::value::address::{Address, Family, parse_range};
use crate::value::json::{List, LooseText, Text, Time, json_objects};
use crate::value::timestamp::Timestamp;
use crate::{Kind, RelatedObject};

json_objects! {
    pub(crate) struct NodeJson {
        "metadata" => metadata: MetaJson<'a, NodeLabelsJson<'a>, NodeAnnotationsJson<'a>>,
        "spec" => spec: NodeSpecJson<'a>,
        "status" => status: NodeStatusJson<'a>,
    }

    pub(crate) struct NodeLabelsJson {
        "type" => sort: LooseText<'a>,
        "vcluster.loft.sh/fake-node" => stand_in: LooseText<'a>,
        "eks.amazonaws.com/compute-type" => compute_type: LooseText<'a>,
        "node-role.kubernetes.io/control-plane" => control_plane: LooseText<'a>,
        "node-role.kubernetes.io/master" => master: LooseText<'a>,
        "node-role.kubernetes.io/controlplane" => rke_control_plane: LooseText<'a>,
    }

    pub(crate) struct NodeAnnotationsJson {
        "alpha.kubernetes.io/provided-node-ip" => provided_ip: LooseText<'a>,
        "flannel.alpha.coreos.com/public-ip" => flannel: LooseText<'a>,
        "flannel.alpha.coreos.com/public-ipv6" => flannel_v6: LooseText<'a>,
        "kwok.x-k8s.io/node" => kwok: LooseText<'a>,
        "projectcalico.org/IPv4IPIPTunnelAddr" => ipip: LooseText<'a>,
        "projectcalico.org/IPv4VXLANTunnelAddr" => vxlan: LooseText<'a>,
        "projectcalico.org/IPv6VXLANTunnelAddr" => vxlan_v6: LooseText<'a>,
        "projectcalico.org/IPv4WireguardInterfaceAddr" => wireguard: LooseText<'a>,
        "projectcalico.org/IPv6WireguardInterfaceAddr" => wireguard_v6: LooseText<'a>,
    }

    pub(crate) struct NodeSpecJson {
        "podCIDR" => pod_cidr: Text<'a>,
        "podCIDRs" => pod_cidrs: List<Text<'a>>,
        "taints" => taints: List<TaintJson<'a>>,
    }

    pub(crate) struct TaintJson {
        "key" => key: Text<'a>,
    }

    pub(crate) struct NodeStatusJson {
        "addresses" => addresses: List<NodeAddressJson<'a>>,
        "conditions" => conditions: List<NodeConditionJson<'a>>,
        "nodeInfo" => info: NodeInfoJson<'a>,
    }

    pub(crate) struct NodeInfoJson {
        "containerRuntimeVersion" => runtime: Text<'a>,
    }

    pub(crate) struct NodeAddressJson {
        "type" => role: Text<'a>,
        "address" => address: Text<'a>,
    }

    pub(crate) struct NodeConditionJson {
        "lastHeartbeatTime" => heartbeat: Time,
        "reason" => reason: Text<'a>,
        "message" => message: Text<'a>,
        ..rest: ConditionJson<'a>,
    }
}

/// What the kubelet writes into the Ready condition while the node has no CNI configuration.
pub(crate) const NETWORK_NOT_READY: &str = "NetworkReady=false";

/// A condition that says that a node's network is not set up.
pub(crate) struct NetworkFault {
    pub since: Option<Timestamp>,
    /// Its place in `status.conditions`.
    pub index: usize,
}

pub(crate) struct Node {
    pub meta: Meta,
    /// Its InternalIPs, then its ExternalIPs.
    pub addresses: Vec<Address>,
    /// How many of `addresses` are InternalIPs.
    internal_count: usize,
    /// The addresses of Calico's tunnel devices, which come from the pod range.
    pub tunnel_ips: Vec<IpAddr>,
    /// The addresses to which flannel on other nodes sends the packets for this node's pods.
    pub flannel_ips: Vec<IpAddr>,
    /// The family of the first address that the kubelet was given by `--node-ip`.
    pub provided_family: Option<Family>,
    /// Each range with its place in `podCIDRs`, or with none if it is `podCIDR`.
    pub pod_ranges: Vec<(IpNet, Option<usize>)>,
    pub ready: bool,
    /// When its Ready condition last changed, as it does in a reboot, or else when it joined.
    pub ready_changed: Option<Timestamp>,
    /// The kubelet has stopped reporting, so the status of its pods is stale.
    pub lost: bool,
    /// What its kubelet says while its Ready condition is False.
    pub unready_reason: Option<Explanation>,
    pub network_fault: Option<NetworkFault>,
    /// No kubelet is behind it, and its pods' addresses are made up or come from elsewhere.
    pub simulated: bool,
    /// A vcluster's stand-in for a real node, with an address of its own.
    pub stand_in: bool,
    /// It is made for one pod, which has its address.
    pub fargate: bool,
    pub control_plane: bool,
    pub runs_cri_o: bool,
}

impl Object for Node {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for NodeJson<'a> {
    type Model = Node;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Node> {
        let Self {
            metadata,
            spec,
            status,
            ..
        } = self;
        let labels = &metadata.labels;
        let annotations = &metadata.annotations.own;
        let meta = metadata.meta(kind, decoder);
        for condition in status.conditions.iter() {
            decoder.saw(condition.heartbeat);
            decoder.saw(condition.rest.changed);
        }
        let with_role = |role: &'static str| {
            let addresses = status
                .addresses
                .iter()
                .filter(move |address| *address.role == *role);
            addresses
                .filter_map(|address| address.address.present())
                .map(Address::parse)
        };
        let listed_ranges = spec.pod_cidrs.iter().enumerate();
        let mut pod_ranges: Vec<_> = listed_ranges
            .filter_map(|(index, text)| Some((parse_range(text)?, Some(index))))
            .collect();
        if spec.pod_cidrs.is_empty() {
            pod_ranges.extend(parse_range(&spec.pod_cidr).map(|range| (range, None)));
        }
        let ready = status
            .conditions
            .iter()
            .map(|condition| &condition.rest)
            .find(|it| &*it.name == "Ready");
        let network_fault = status.conditions.iter().enumerate().find(|(_, condition)| {
            condition.rest.is("NetworkUnavailable", "True")
                || condition.rest.is("Ready", "False")
                    && condition.message.contains(NETWORK_NOT_READY)
        });
        let NodeAnnotationsJson {
            ipip,
            vxlan,
            vxlan_v6,
            wireguard,
            wireguard_v6,
            ..
        } = annotations;
        let tunnels = [ipip, vxlan, vxlan_v6, wireguard, wireguard_v6];
        let node = Node {
            addresses: with_role("InternalIP")
                .chain(with_role("ExternalIP"))
                .collect(),
            internal_count: with_role("InternalIP").count(),
            runs_cri_o: status.info.runtime.starts_with("cri-o:"),
            tunnel_ips: tunnels
                .iter()
                .filter_map(|text| Address::parse(text.present()?).ip())
                .collect(),
            flannel_ips: [&annotations.flannel, &annotations.flannel_v6]
                .iter()
                .filter_map(|text| Address::parse(text.present()?).ip())
                .collect(),
            provided_family: annotations
                .provided_ip
                .split(',')
                .next()
                .and_then(|it| Address::parse(it.trim()).family()),
            pod_ranges,
            ready: ready.is_some_and(|ready| ready.has_status("True")),
            ready_changed: meta.created.max(ready.and_then(|ready| ready.changed.0)),
            lost: ready.is_some_and(|ready| ready.has_status("Unknown")),
            unready_reason: status
                .conditions
                .iter()
                .find(|condition| condition.rest.is("Ready", "False"))
                .map(|it| Explanation::new(&it.reason, &it.message, decoder)),
            network_fault: network_fault.map(|(index, it)| NetworkFault {
                since: it.rest.changed.0,
                index,
            }),
            simulated: &*labels.sort == "virtual-kubelet"
                || spec
                    .taints
                    .iter()
                    .any(|taint| &*taint.key == "virtual-kubelet.io/provider")
                || annotations.kwok.present().is_some(),
            stand_in: labels.stand_in.present().is_some(),
            fargate: &*labels.compute_type == "fargate",
            control_plane: [
                &labels.control_plane,
                &labels.master,
                &labels.rke_control_plane,
            ]
            .iter()
            .any(|label| label.present().is_some_and(|value| value != "false")),
            meta,
        };
        if !node.addresses.is_empty() {
            decoder.cluster_namespace = Some(node.meta.namespace.clone());
        }
        Some(node)
    }
}

impl Node {
    /// Whether it has a real kubelet that still reports, so that its pods' addresses are current.
    pub(crate) fn has_live_kubelet(&self) -> bool {
        !self.lost && !self.simulated
    }

    pub(crate) fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().filter_map(Address::ip)
    }

    /// The JSON pointer to the annotation that holds `ip`, which is one of `flannel_ips`.
    pub(crate) fn flannel_pointer(ip: IpAddr) -> String {
        let family = if ip.is_ipv6() { "v6" } else { "" };
        format!("/metadata/annotations/flannel.alpha.coreos.com~1public-ip{family}")
    }

    pub(crate) fn has_internal_ip(&self) -> bool {
        self.internal_count > 0
    }

    fn internal_ips(&self) -> impl Iterator<Item = IpAddr> {
        let internal = &self.addresses[..self.internal_count];
        internal.iter().filter_map(Address::ip)
    }

    /// The first InternalIP of each family. The cluster reaches the node at these.
    pub(crate) fn primary_ips(&self) -> impl Iterator<Item = IpAddr> {
        let v4 = self.internal_ips().find(IpAddr::is_ipv4);
        let v6 = self.internal_ips().find(IpAddr::is_ipv6);
        v4.into_iter().chain(v6)
    }

    /// Whether `ip` is a later InternalIP. A cloud provider may list every address of every
    /// interface there, also those that it has set aside for the node's pods, as AWS's does.
    pub(crate) fn has_secondary_ip(&self, ip: IpAddr) -> bool {
        self.internal_ips().any(|own| own == ip) && self.primary_ips().all(|own| own != ip)
    }

    /// Whether it has addresses and none is masked, so that lacking one means something.
    pub(crate) fn shows_all_addresses(&self) -> bool {
        !self.addresses.is_empty() && self.addresses.iter().all(|address| address.ip().is_some())
    }

    pub(crate) fn range_of(&self, ip: IpAddr) -> Option<IpNet> {
        self.pod_ranges
            .iter()
            .map(|(range, _)| *range)
            .find(|range| range.contains(&ip))
    }

    pub(crate) fn address_list(&self) -> String {
        self.addresses
            .iter()
            .map(Address::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The node's part in a finding, with its addresses.
    pub(crate) fn related(&self, label: &'static str) -> RelatedObject {
        self.meta.related("node", label, self.address_list())
    }
}
