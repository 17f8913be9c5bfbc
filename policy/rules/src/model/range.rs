//! Address ranges of the whole cluster: Kubernetes' ServiceCIDRs and Calico's IPPools.

use ipnet::IpNet;

use super::decoder::{Decode, Decoder};
use super::meta::{Meta, Object, PlainMetaJson};
use crate::Kind;
use crate::value::address::parse_range;
use crate::value::json::{List, Text, json_objects};

json_objects! {
    pub(crate) struct ServiceCidrJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: ServiceCidrSpecJson<'a>,
    }

    pub(crate) struct ServiceCidrSpecJson {
        "cidrs" => cidrs: List<Text<'a>>,
    }

    pub(crate) struct IpPoolJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: IpPoolSpecJson<'a>,
    }

    pub(crate) struct IpPoolSpecJson {
        "cidr" => cidr: Text<'a>,
        "disabled" => disabled: Option<bool>,
        "nodeSelector" => node_selector: Text<'a>,
        "allowedUses" => uses: List<Text<'a>>,
    }
}

/// The ranges from which Services get their cluster IPs.
pub(crate) struct ServiceCidr {
    pub meta: Meta,
    pub ranges: Vec<IpNet>,
}

impl Object for ServiceCidr {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for ServiceCidrJson<'a> {
    type Model = ServiceCidr;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<ServiceCidr> {
        Some(ServiceCidr {
            meta: self.metadata.meta(kind, decoder),
            ranges: self
                .spec
                .cidrs
                .iter()
                .filter_map(|text| parse_range(text))
                .collect(),
        })
    }
}

/// One of Calico's pools of addresses.
pub(crate) struct IpPool {
    pub meta: Meta,
    pub range: IpNet,
    /// Pods get addresses from it. Other pools serve load balancers, or only turn off NAT to a
    /// network.
    pub serves_pods: bool,
}

impl Object for IpPool {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for IpPoolJson<'a> {
    type Model = IpPool;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<IpPool> {
        let spec = &self.spec;
        let is_off = spec.disabled == Some(true) || spec.node_selector.trim() == "!all()";
        let allows_pods =
            spec.uses.is_empty() || spec.uses.iter().any(|name| &**name == "Workload");
        Some(IpPool {
            meta: self.metadata.meta(kind, decoder),
            range: parse_range(&spec.cidr)?,
            serves_pods: allows_pods && !is_off,
        })
    }
}
