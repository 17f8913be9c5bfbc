//! Services.

use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::external::{External, ExternalSpecJson, LoadBalancer, ServiceStatusJson};
use super::labels::Labels;
use super::meta::{Meta, Object, WrittenMetaJson};
use super::proxy_service::CiliumAnnotationsJson;
use super::template::{PodTemplate, PortRef};
use crate::Kind;
use crate::report::wording::is_placeholder;
use crate::value::address::{Address, Family};
use crate::value::json::{IntOrString, List, LooseText, Pairs, Text, json_objects};
use crate::value::timestamp::Timestamp;

json_objects! {
    pub(crate) struct ServiceJson {
        "metadata" => metadata: WrittenMetaJson<'a, Pairs<'a>, ServiceAnnotationsJson<'a>>,
        "spec" => spec: ServiceSpecJson<'a>,
        "status" => status: ServiceStatusJson<'a>,
    }

    pub(crate) struct ServiceAnnotationsJson {
        "service.alpha.kubernetes.io/tolerate-unready-endpoints" => tolerate_unready: LooseText<'a>,
        ..cilium: CiliumAnnotationsJson<'a>,
    }

    pub(crate) struct ServiceSpecJson {
        "type" => exposure: Text<'a>,
        "externalName" => external_name: Text<'a>,
        "selector" => selector: Pairs<'a>,
        "clusterIP" => cluster_ip: Text<'a>,
        "clusterIPs" => cluster_ips: List<Text<'a>>,
        "ipFamilies" => ip_families: List<Text<'a>>,
        "ipFamilyPolicy" => ip_family_policy: Option<Text<'a>>,
        "publishNotReadyAddresses" => publish_not_ready: Option<bool>,
        "internalTrafficPolicy" => internal_traffic: Text<'a>,
        "ports" => ports: List<ServicePortJson<'a>>,
        ..external: ExternalSpecJson<'a>,
    }

    pub(crate) struct ServicePortJson {
        "name" => name: Text<'a>,
        "port" => port: IntOrString<'a>,
        "protocol" => protocol: Text<'a>,
        "targetPort" => target: IntOrString<'a>,
        "nodePort" => node_port: IntOrString<'a>,
    }
}

pub(crate) struct ServicePort {
    pub name: Rc<str>,
    pub number: Option<i64>,
    pub protocol: Rc<str>,
    /// `targetPort`, or else `port`. A quoted number is a name, as it is to the API server.
    pub target: PortRef,
    pub node_port: Option<i64>,
}

impl ServicePort {
    /// Whether a container of `template` declares the port that this one targets, by name or by
    /// number.
    pub(crate) fn is_declared_in(&self, template: &PodTemplate) -> bool {
        template.find_port(&self.target, &self.protocol).is_some()
    }

    /// The port that the endpoint controllers send this one to in a pod of `template`. A number
    /// needs no declaration.
    pub(crate) fn resolve(&self, template: &PodTemplate) -> Option<i64> {
        match self.target {
            PortRef::Number(number) => Some(number),
            PortRef::Name(_) => {
                template.ports[template.find_port(&self.target, &self.protocol)?].number
            }
        }
    }

    /// As in "http 80/TCP".
    pub(crate) fn describe(&self) -> String {
        let number = self
            .number
            .map(|number| number.to_string())
            .unwrap_or_default();
        format!(
            "{}/{}",
            format!("{} {number}", self.name).trim(),
            self.protocol
        )
    }
}

/// The fields that say which addresses a Service gets, as they are spelled.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct IpFields {
    /// Empty if it is absent.
    pub cluster_ip: Rc<str>,
    pub cluster_ips: Vec<Rc<str>>,
    pub families: Vec<Rc<str>>,
    pub policy: Option<Rc<str>>,
}

impl IpFields {
    /// `clusterIPs`, or else `clusterIP`.
    pub(crate) fn all(&self) -> &[Rc<str>] {
        if self.cluster_ips.is_empty() && !self.cluster_ip.is_empty() {
            return std::slice::from_ref(&self.cluster_ip);
        }
        &self.cluster_ips
    }
}

pub(crate) struct Service {
    pub meta: Meta,
    /// When it was last written, if it shows that.
    pub written: Option<Timestamp>,
    pub labels: Labels,
    pub selector: Labels,
    /// `spec.type`. Empty if it is absent.
    pub exposure: Rc<str>,
    /// The DNS name that an ExternalName Service stands for.
    pub external_name: Rc<str>,
    pub ip: IpFields,
    pub publishes_unready: bool,
    /// It has the annotation that came before `publishNotReadyAddresses`.
    pub tolerates_unready: bool,
    /// A node sends its cluster IP's traffic only to its own pods.
    pub node_local: bool,
    /// An annotation tells Cilium to add backends of other clusters, or to serve it only in some
    /// places.
    pub has_cilium_override: bool,
    pub ports: Vec<ServicePort>,
    pub external: External,
}

impl Object for Service {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for ServiceJson<'a> {
    type Model = Service;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Service> {
        let metadata = &self.metadata.rest;
        let spec = &self.spec;
        let ports = spec.ports.iter().map(|port| ServicePort {
            name: decoder.share(&port.name),
            number: port.port.number(),
            node_port: port.node_port.number().filter(|&number| number != 0),
            protocol: decoder.protocol(&port.protocol),
            target: match (&port.target, &port.port) {
                (IntOrString::String(name), _) if !name.is_empty() => {
                    PortRef::Name(decoder.share(name))
                }
                (&IntOrString::Int(number), _) if number != 0 => PortRef::Number(number),
                (_, own) => PortRef::Number(own.number().unwrap_or(0)),
            },
        });
        let has_load_balancer = &*spec.exposure == "LoadBalancer";
        let status = has_load_balancer.then_some(&self.status);
        Some(Service {
            ports: ports.collect(),
            meta: metadata.meta(kind, decoder),
            written: self.metadata.last_write(decoder),
            labels: decoder.labels(&metadata.labels),
            selector: decoder.labels(&spec.selector),
            exposure: decoder.share(&spec.exposure),
            external_name: decoder.share(&spec.external_name),
            ip: IpFields {
                cluster_ip: decoder.share(&spec.cluster_ip),
                cluster_ips: spec
                    .cluster_ips
                    .iter()
                    .map(|text| decoder.share(text))
                    .collect(),
                families: spec
                    .ip_families
                    .iter()
                    .map(|family| decoder.share(family))
                    .collect(),
                policy: spec
                    .ip_family_policy
                    .as_ref()
                    .map(|policy| decoder.share(policy)),
            },
            publishes_unready: spec.publish_not_ready == Some(true),
            tolerates_unready: metadata
                .annotations
                .own
                .tolerate_unready
                .present()
                .is_some(),
            has_cilium_override: metadata.annotations.own.cilium.changes_service_map(),
            node_local: &*spec.internal_traffic == "Local",
            external: External::new(&spec.external, status, decoder),
        })
    }
}

impl Service {
    pub(crate) fn has_selector(&self) -> bool {
        !self.selector.is_empty()
    }

    pub(crate) fn is_external_name(&self) -> bool {
        &*self.exposure == "ExternalName"
    }

    pub(crate) fn is_headless(&self) -> bool {
        self.ip.all().iter().any(|text| &**text == "None")
    }

    /// Its load balancer, if clients outside the cluster wait for that to get an address.
    pub(crate) fn pending_load_balancer(&self) -> Option<&LoadBalancer> {
        let is_awaited =
            self.meta.from_cluster && !self.meta.is_terminating() && self.external.ips.is_empty();
        let load_balancer = self.external.load_balancer.as_ref();
        load_balancer.filter(|it| is_awaited && it.is_pending())
    }

    /// Whether the built-in controllers write its endpoints.
    pub(crate) fn selects_pods(&self) -> bool {
        self.has_selector() && !self.is_external_name()
    }

    /// Whether a client can ask for `wanted`, as far as can be told. An ExternalName Service takes
    /// any port.
    pub(crate) fn has_port(&self, wanted: &PortRef) -> bool {
        self.is_external_name()
            || self.ports.iter().any(|port| match wanted {
                PortRef::Name(name) => port.name == *name || is_placeholder(&port.name),
                PortRef::Number(number) => port.number.is_none_or(|own| own == *number),
            })
    }

    /// Its cluster IPs.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = Address> {
        self.ip
            .all()
            .iter()
            .filter(|text| !matches!(&***text, "None" | ""))
            .map(|text| Address::parse(text))
    }

    /// Its families, the primary one first. Empty if nothing tells.
    pub(crate) fn families(&self) -> Vec<Family> {
        if self.ip.families.is_empty() {
            self.addresses()
                .filter_map(|address| address.family())
                .collect()
        } else {
            self.ip
                .families
                .iter()
                .filter_map(|name| Family::named(name))
                .collect()
        }
    }

    /// Makes the corrections that the API server makes to an update after mutating webhooks have
    /// seen it: what the client left as it was follows what the client changed.
    pub(crate) fn reconcile_with(&mut self, old: &Self) {
        let external_name = self.is_external_name();
        let new = &mut self.ip;
        let old = &old.ip;
        if external_name {
            if (&new.cluster_ip, &new.cluster_ips) == (&old.cluster_ip, &old.cluster_ips)
                || new.cluster_ip.is_empty()
            {
                new.cluster_ip = "".into();
                new.cluster_ips.clear();
            }
            if new.families == old.families {
                new.families.clear();
            }
            new.policy
                .take_if(|policy| Some(&*policy) == old.policy.as_ref());
            return;
        }
        if new.cluster_ip.is_empty() {
            new.cluster_ip = old.cluster_ip.clone();
        }
        new.policy = new.policy.take().or_else(|| old.policy.clone());
        let single_stack = new.policy.as_deref() == Some("SingleStack");
        if new.cluster_ips == old.cluster_ips {
            if new.cluster_ip != old.cluster_ip {
                new.cluster_ips = vec![new.cluster_ip.clone()];
            } else if single_stack {
                new.cluster_ips.truncate(1);
            }
        }
        if single_stack && new.families == old.families {
            new.families.truncate(1);
        }
    }
}
