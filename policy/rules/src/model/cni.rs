//! What CNI plugins record in the API: the objects of Cilium and Calico, and Multus's networks.

use std::net::IpAddr;
use std::rc::Rc;

use ipnet::{IpAdd, IpNet};

use super::decoder::{Decode, Decoder};
use super::meta::{Meta, Object, PlainMetaJson};
use crate::value::address::{Address, parse_range};
use crate::value::json::{List, LooseText, Path, Shape, Text, from_json, json_objects};
use crate::value::timestamp::{self, Timestamp};
use crate::{Kind, ObjectRef};

json_objects! {
    pub(crate) struct CiliumEndpointJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "status" => status: CiliumStatusJson<'a>,
    }

    pub(crate) struct CiliumStatusJson {
        "networking" => networking: CiliumNetworkingJson<'a>,
    }

    pub(crate) struct CiliumNetworkingJson {
        "addressing" => addressing: List<AddressPairJson<'a>>,
    }

    pub(crate) struct AddressPairJson {
        "ipv4" => v4: Text<'a>,
        "ipv6" => v6: Text<'a>,
    }

    pub(crate) struct CiliumNodeJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: CiliumNodeSpecJson<'a>,
    }

    pub(crate) struct CiliumNodeSpecJson {
        "addresses" => addresses: List<CiliumAddressJson<'a>>,
        "health" => health: AddressPairJson<'a>,
        "ingress" => ingress: AddressPairJson<'a>,
        "ipam" => ipam: CiliumIpamJson<'a>,
    }

    pub(crate) struct CiliumAddressJson {
        "ip" => ip: Text<'a>,
    }

    pub(crate) struct CiliumIpamJson {
        "podCIDRs" => pod_cidrs: List<Text<'a>>,
        "pools" => pools: CiliumPoolsJson<'a>,
    }

    pub(crate) struct CiliumPoolsJson {
        "allocated" => allocated: List<CiliumPoolJson<'a>>,
    }

    pub(crate) struct CiliumPoolJson {
        "cidrs" => cidrs: List<Text<'a>>,
    }

    pub(crate) struct IpamBlockJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: IpamBlockSpecJson<'a>,
    }

    pub(crate) struct IpamBlockSpecJson {
        "cidr" => cidr: Text<'a>,
        "allocations" => allocations: List<Option<i64>>,
        "attributes" => attributes: List<AllocationJson<'a>>,
    }

    pub(crate) struct AllocationJson {
        "secondary" => owner: AllocationOwnerJson<'a>,
    }

    pub(crate) struct AllocationOwnerJson {
        "namespace" => namespace: LooseText<'a>,
        "pod" => pod: LooseText<'a>,
        "node" => node: LooseText<'a>,
        "type" => purpose: LooseText<'a>,
        "vmi-name" => machine: LooseText<'a>,
        "timestamp" => time: Text<'a>,
    }

    pub(crate) struct AttachmentJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: AttachmentSpecJson<'a>,
    }

    pub(crate) struct AttachmentSpecJson {
        "config" => config: Text<'a>,
    }

    /// A CNI configuration: one plugin, or a chain whose first makes the interface.
    struct CniConfigJson {
        "plugins" => plugins: List<CniPluginJson<'a>>,
        ..only: CniPluginJson<'a>,
    }

    struct CniPluginJson {
        "type" => name: Text<'a>,
    }

    /// An item of Multus's `network-status` annotation.
    struct NetworkStatusJson {
        "name" => name: Text<'a>,
        "ips" => ips: List<Text<'a>>,
        "default" => is_default: Option<bool>,
    }
}

/// The annotation in which Multus lists a pod's networks.
pub(crate) const NETWORK_STATUS: &str = "k8s.v1.cni.cncf.io/network-status";

/// The fields that are read of each item of [`NETWORK_STATUS`].
pub(crate) fn network_status_fields() -> Vec<Path> {
    let mut found = Vec::new();
    NetworkStatusJson::paths(&mut Vec::new(), &mut found);
    found
}

/// The fields that are read of a network's CNI configuration.
pub(crate) fn cni_config_fields() -> Vec<Path> {
    let mut found = Vec::new();
    CniConfigJson::paths(&mut Vec::new(), &mut found);
    found
}

fn ips<'a>(texts: impl IntoIterator<Item = &'a Text<'a>>) -> Vec<IpAddr> {
    texts
        .into_iter()
        .filter_map(|text| Address::parse(text.present()?).ip())
        .collect()
}

/// Cilium's record of a pod's addresses. It has the pod's name.
pub(crate) struct CiliumEndpoint {
    pub meta: Meta,
    pub ips: Vec<IpAddr>,
}

impl Object for CiliumEndpoint {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for CiliumEndpointJson<'a> {
    type Model = CiliumEndpoint;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<CiliumEndpoint> {
        let pairs = self.status.networking.addressing.iter();
        Some(CiliumEndpoint {
            meta: self.metadata.meta(kind, decoder),
            ips: ips(pairs.flat_map(|it| [&it.v4, &it.v6])),
        })
    }
}

/// Cilium's record of a node's addresses and ranges. It has the Node's name.
pub(crate) struct CiliumNode {
    pub meta: Meta,
    /// The node's own addresses, and those that Cilium takes from the pod range for itself.
    pub ips: Vec<IpAddr>,
    /// Its pod ranges, each with its JSON pointer.
    pub pod_ranges: Vec<(IpNet, String)>,
}

impl Object for CiliumNode {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for CiliumNodeJson<'a> {
    type Model = CiliumNode;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<CiliumNode> {
        let CiliumNodeSpecJson {
            addresses,
            health,
            ingress,
            ipam,
            ..
        } = &self.spec;
        let pools = ipam.pools.allocated.iter().enumerate();
        let pools = pools.map(|(index, pool)| {
            (
                format!("/spec/ipam/pools/allocated/{index}/cidrs"),
                &pool.cidrs,
            )
        });
        let mut pod_ranges = Vec::new();
        for (pointer, cidrs) in pools.chain([("/spec/ipam/podCIDRs".into(), &ipam.pod_cidrs)]) {
            let numbered = cidrs.iter().enumerate();
            pod_ranges.extend(numbered.filter_map(|(index, cidr)| {
                Some((parse_range(cidr)?, format!("{pointer}/{index}")))
            }));
        }
        let own = addresses.iter().map(|address| &address.ip).chain([
            &health.v4,
            &health.v6,
            &ingress.v4,
            &ingress.v6,
        ]);
        Some(CiliumNode {
            meta: self.metadata.meta(kind, decoder),
            ips: ips(own),
            pod_ranges,
        })
    }
}

/// An address that Calico has set aside for a pod.
pub(crate) struct Allocation {
    pub ip: IpAddr,
    /// Its place in `spec.allocations`.
    pub index: usize,
    pub pod: ObjectRef,
    pub node: Option<Rc<str>>,
    pub time: Option<Timestamp>,
    /// It is a KubeVirt machine's. Calico keeps it while the machine exists, with or without a pod.
    pub of_machine: bool,
}

/// A block of Calico's addresses.
pub(crate) struct IpamBlock {
    pub meta: Meta,
    pub allocations: Vec<Allocation>,
    /// The addresses of tunnel devices, each with the name of its node.
    pub tunnels: Vec<(IpAddr, Rc<str>)>,
}

impl Object for IpamBlock {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for IpamBlockJson<'a> {
    type Model = IpamBlock;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<IpamBlock> {
        let mut block = IpamBlock {
            meta: self.metadata.meta(kind, decoder),
            allocations: Vec::new(),
            tunnels: Vec::new(),
        };
        let range = parse_range(&self.spec.cidr)?;
        for index in 0..self.spec.allocations.len() {
            let Some(owner) = self.spec.owner(index) else {
                continue;
            };
            let ip = match range.network() {
                IpAddr::V4(first) => first.saturating_add(u32::try_from(index).ok()?).into(),
                IpAddr::V6(first) => first.saturating_add(index as u128).into(),
            };
            let node = owner.node.present().map(|node| decoder.share(node));
            if let Some(namespace) = owner.namespace.present()
                && let Some(pod) = owner.pod.present()
            {
                // The time has Go's own format, as in "2026-03-02 09:00:00.123 +0000 UTC".
                let time = owner.time.get(..19).map(|time| format!("{time}Z"));
                block.allocations.push(Allocation {
                    ip,
                    index,
                    pod: ObjectRef::new(Kind::Pod, decoder.share(namespace), pod.into()),
                    node,
                    time: time.and_then(|time| timestamp::parse(&time)),
                    of_machine: owner.machine.present().is_some(),
                });
            } else if owner.purpose.contains("TunnelAddress") {
                block.tunnels.extend(node.map(|node| (ip, node)));
            }
        }
        Some(block)
    }
}

impl<'a> IpamBlockSpecJson<'a> {
    /// Who has the block's address number `index`. Each item of `allocations` is a place in
    /// `attributes`.
    fn owner(&self, index: usize) -> Option<&AllocationOwnerJson<'a>> {
        let place = usize::try_from(self.allocations[index]?).ok()?;
        Some(&self.attributes.get(place)?.owner)
    }
}

/// The addresses in Calico's `podIPs` annotation, as in "10.244.1.5/32,fd00::5/128".
pub(super) fn calico_addresses(annotation: &str) -> impl Iterator<Item = IpAddr> {
    let ranges = annotation.split(',').filter(|range| !range.is_empty());
    ranges.filter_map(|range| Address::parse(range.split('/').next()?.trim()).ip())
}

/// One of Multus's networks.
pub(crate) struct Attachment {
    pub meta: Meta,
    /// Its plugin makes a network of its own on each node, unless the node's set-up joins them.
    pub node_local: bool,
}

impl Object for Attachment {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for AttachmentJson<'a> {
    type Model = Attachment;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Attachment> {
        let config: CniConfigJson<'_> = from_json(&self.spec.config).ok()?;
        let plugin = config.plugins.first().unwrap_or(&config.only);
        let node_local = matches!(
            &*plugin.name,
            "bridge" | "cnv-bridge" | "ptp" | "dummy" | "tap" | "loopback"
        );
        Some(Attachment {
            meta: self.metadata.meta(kind, decoder),
            node_local,
        })
    }
}

/// A pod's address on one of Multus's networks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SecondaryAddress {
    /// As in "shop/storage".
    pub network: Rc<str>,
    pub ip: IpAddr,
}

/// The addresses in Multus's `network-status` annotation. Anyone may write one, so a broken one is
/// no error.
pub(super) fn secondary_addresses(
    annotation: &str,
    decoder: &mut Decoder,
) -> Vec<SecondaryAddress> {
    // On OpenShift every pod has the annotation, and nearly all have only the default network.
    if annotation.is_empty()
        || annotation.contains("\"default\": true") && annotation.matches("\"name\"").count() < 2
    {
        return Vec::new();
    }
    let networks: List<NetworkStatusJson<'_>> = from_json(annotation).unwrap_or_default();
    let mut addresses = Vec::new();
    for network in networks
        .iter()
        .filter(|network| network.is_default != Some(true))
    {
        let name = decoder.share(&network.name);
        addresses.extend(ips(&*network.ips).into_iter().map(|ip| SecondaryAddress {
            network: name.clone(),
            ip,
        }));
    }
    addresses
}
