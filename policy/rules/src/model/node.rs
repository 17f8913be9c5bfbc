//! Nodes.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Meta;
use super::meta::{ConditionJson, MetaJson};
use crate::Kind;
use crate::address::{Address, Family, parse_range};
use crate::decode::{Decoder, List, Text, from_json, json_objects};

json_objects! {
    struct NodeJson {
        "metadata" => metadata: MetaJson<'a>,
        "spec" => spec: SpecJson<'a>,
        "status" => status: StatusJson<'a>,
    }

    struct SpecJson {
        "podCIDR" => pod_cidr: Text<'a>,
        "podCIDRs" => pod_cidrs: List<Text<'a>>,
        "taints" => taints: List<TaintJson<'a>>,
    }

    struct TaintJson {
        "key" => key: Text<'a>,
    }

    struct StatusJson {
        "addresses" => addresses: List<AddressJson<'a>>,
        "conditions" => conditions: List<ConditionJson<'a>>,
    }

    struct AddressJson {
        "type" => role: Text<'a>,
        "address" => address: Text<'a>,
    }
}

pub(crate) struct Node {
    pub meta: Meta,
    /// Its InternalIPs, then its ExternalIPs.
    pub addresses: Vec<Address>,
    pub has_internal_ip: bool,
    /// The family of the first address that the kubelet was given by `--node-ip`.
    pub provided_family: Option<Family>,
    /// Each range with its place in `podCIDRs`, or with none if it is `podCIDR`.
    pub pod_ranges: Vec<(IpNet, Option<usize>)>,
    /// The kubelet has stopped reporting, so the status of its pods is stale.
    pub lost: bool,
    /// No kubelet is behind it, and its pods' addresses are made up or come from elsewhere.
    pub simulated: bool,
    /// A vcluster's stand-in for a real node, with an address of its own.
    pub stand_in: bool,
}

impl Node {
    pub(crate) fn decode(json: &str, decoder: &mut Decoder) -> Result<Self, String> {
        let NodeJson { metadata, spec, status, .. } = from_json(json)?;
        let mut meta = Meta::new(Kind::Node, &metadata, decoder);
        for condition in status.conditions.iter() {
            decoder.saw(condition.heartbeat);
            meta.changed = meta.changed.max(decoder.saw(condition.changed));
        }
        let with_role = |role: &'static str| {
            let addresses = status.addresses.iter().filter(move |address| *address.role == *role);
            addresses.filter_map(|address| address.address.present()).map(Address::parse)
        };
        let provided = metadata.annotations.get("alpha.kubernetes.io/provided-node-ip");
        let listed_ranges = spec.pod_cidrs.iter().enumerate();
        let mut pod_ranges: Vec<_> =
            listed_ranges.filter_map(|(index, text)| Some((parse_range(text)?, Some(index)))).collect();
        if spec.pod_cidrs.is_empty() {
            pod_ranges.extend(parse_range(&spec.pod_cidr).map(|range| (range, None)));
        }
        Ok(Self {
            meta,
            addresses: with_role("InternalIP").chain(with_role("ExternalIP")).collect(),
            has_internal_ip: with_role("InternalIP").next().is_some(),
            provided_family: provided.and_then(|list| Address::parse(list.split(',').next()?.trim()).family()),
            pod_ranges,
            lost: status.conditions.iter().any(|condition| condition.is("Ready", "Unknown")),
            simulated: metadata.labels.get("type") == Some("virtual-kubelet")
                || spec.taints.iter().any(|taint| &*taint.key == "virtual-kubelet.io/provider")
                || metadata.annotations.get("kwok.x-k8s.io/node").is_some(),
            stand_in: metadata.labels.get("vcluster.loft.sh/fake-node").is_some(),
        })
    }

    /// Whether what it and its pods report about addresses can be believed.
    pub(crate) fn is_sound(&self) -> bool {
        !self.lost && !self.simulated
    }

    pub(crate) fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().filter_map(Address::ip)
    }

    /// Whether it has addresses and none is masked, so that lacking one means something.
    pub(crate) fn shows_all_addresses(&self) -> bool {
        !self.addresses.is_empty() && self.addresses.iter().all(|address| address.ip().is_some())
    }

    pub(crate) fn range_of(&self, ip: IpAddr) -> Option<IpNet> {
        self.pod_ranges.iter().map(|(range, _)| *range).find(|range| range.contains(&ip))
    }

    pub(crate) fn address_list(&self) -> String {
        self.addresses.iter().map(Address::to_string).collect::<Vec<_>>().join(", ")
    }
}
