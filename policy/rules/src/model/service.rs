//! Services.

use std::rc::Rc;

use super::meta::MetaJson;
use super::{Labels, Meta};
use crate::Kind;
use crate::address::{Address, Family};
use crate::decode::{Decoder, List, Pairs, Scalar, Text, json_objects};

json_objects! {
    pub(crate) struct ServiceJson {
        "metadata" => metadata: MetaJson<'a>,
        "spec" => spec: SpecJson<'a>,
    }

    pub(crate) struct SpecJson {
        "type" => exposure: Text<'a>,
        "selector" => selector: Pairs<'a>,
        "clusterIP" => cluster_ip: Text<'a>,
        "clusterIPs" => cluster_ips: List<Text<'a>>,
        "ipFamilies" => ip_families: List<Text<'a>>,
        "ipFamilyPolicy" => ip_family_policy: Text<'a>,
        "publishNotReadyAddresses" => publish_not_ready: Option<bool>,
        "ports" => ports: List<PortJson<'a>>,
    }

    pub(crate) struct PortJson {
        "name" => name: Text<'a>,
        "port" => port: Option<i64>,
        "protocol" => protocol: Text<'a>,
        "targetPort" => target: Scalar<'a>,
    }
}

pub(crate) enum TargetPort {
    Number(i64),
    Named(Rc<str>),
}

pub(crate) struct ServicePort {
    pub name: Rc<str>,
    pub protocol: Rc<str>,
    pub target: TargetPort,
}

pub(crate) struct Service {
    pub meta: Meta,
    pub labels: Labels,
    pub selector: Labels,
    pub external_name: bool,
    pub headless: bool,
    /// `clusterIP`, unless it is "None".
    pub cluster_ip: Option<Address>,
    /// `clusterIPs`, without "None".
    pub cluster_ips: Vec<Address>,
    /// `ipFamilies`, as spelled.
    pub ip_families: Vec<Rc<str>>,
    pub single_stack: bool,
    pub publishes_unready: bool,
    /// Has the annotation that came before `publishNotReadyAddresses`.
    pub tolerates_unready: bool,
    pub ports: Vec<ServicePort>,
}

impl Service {
    pub(crate) fn new(ServiceJson { metadata, spec, .. }: &ServiceJson<'_>, decoder: &mut Decoder) -> Self {
        let address = |text: &Text<'_>| text.present().filter(|&text| text != "None").map(Address::parse);
        let ports = spec.ports.iter().map(|port| ServicePort {
            name: decoder.share(&port.name),
            protocol: decoder.share(port.protocol.present().unwrap_or("TCP")),
            target: match port.target.parse() {
                Err(_) if !port.target.is_empty() => TargetPort::Named(decoder.share(&port.target)),
                Ok(0) | Err(_) => TargetPort::Number(port.port.unwrap_or(0)),
                Ok(number) => TargetPort::Number(number),
            },
        });
        let tolerance = metadata.annotations.get("service.alpha.kubernetes.io/tolerate-unready-endpoints");
        Self {
            ports: ports.collect(),
            meta: Meta::new(Kind::Service, metadata, decoder),
            labels: Labels::new(&metadata.labels, decoder),
            selector: Labels::new(&spec.selector, decoder),
            external_name: &*spec.exposure == "ExternalName",
            headless: spec.cluster_ips.iter().chain([&spec.cluster_ip]).any(|text| &**text == "None"),
            cluster_ip: address(&spec.cluster_ip),
            cluster_ips: spec.cluster_ips.iter().filter_map(address).collect(),
            ip_families: spec.ip_families.iter().map(|family| decoder.share(family)).collect(),
            single_stack: &*spec.ip_family_policy == "SingleStack",
            publishes_unready: spec.publish_not_ready == Some(true),
            tolerates_unready: tolerance.is_some(),
        }
    }

    pub(crate) fn has_selector(&self) -> bool {
        !self.selector.pairs().is_empty()
    }

    /// Whether the built-in controllers write its sets.
    pub(crate) fn selects_pods(&self) -> bool {
        self.has_selector() && !self.external_name
    }

    /// `clusterIPs`, or else `clusterIP`.
    pub(crate) fn addresses(&self) -> &[Address] {
        if self.cluster_ips.is_empty() { self.cluster_ip.as_slice() } else { &self.cluster_ips }
    }

    /// Its families, the primary one first. Empty if nothing tells.
    pub(crate) fn families(&self) -> Vec<Family> {
        if self.ip_families.is_empty() {
            self.addresses().iter().filter_map(Address::family).collect()
        } else {
            self.ip_families.iter().filter_map(|name| Family::named(name)).collect()
        }
    }

    /// Makes the corrections that the API server makes to an update after mutating webhooks have seen it: what the
    /// client left as it was follows what the client changed.
    pub(crate) fn reconcile_with(&mut self, old: &Self) {
        if self.cluster_ips == old.cluster_ips {
            if self.cluster_ip != old.cluster_ip {
                self.cluster_ips = self.cluster_ip.iter().cloned().collect();
            } else if self.single_stack {
                self.cluster_ips.truncate(1);
            }
        }
        if self.single_stack && self.ip_families == old.ip_families {
            self.ip_families.truncate(1);
        }
    }
}
