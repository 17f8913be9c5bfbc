//! How a Service is reached from outside the cluster: its external IPs and its load balancer.

use std::net::IpAddr;
use std::rc::Rc;

use super::decoder::Decoder;
use super::explanation::{ExplainedConditionJson, Explanation};
use crate::value::address::Address;
use crate::value::json::{List, Text, json_objects};

json_objects! {
    pub(crate) struct ExternalSpecJson {
        "externalIPs" => ips: List<Text<'a>>,
        "externalTrafficPolicy" => traffic: Text<'a>,
        "loadBalancerClass" => class: Text<'a>,
    }

    pub(crate) struct ServiceStatusJson {
        "loadBalancer" => load_balancer: Option<LoadBalancerJson<'a>>,
        "conditions" => conditions: List<ExplainedConditionJson<'a>>,
    }

    pub(crate) struct LoadBalancerJson {
        "ingress" => ingress: List<LoadBalancerIngressJson<'a>>,
    }

    pub(crate) struct LoadBalancerIngressJson {
        "ip" => ip: Text<'a>,
        "hostname" => hostname: Text<'a>,
    }
}

pub(crate) struct External {
    /// `spec.externalIPs`.
    pub ips: Vec<Address>,
    /// A node sends traffic from outside only to its own pods.
    pub node_local: bool,
    /// None for a Service of another type, and for one that shows no status, as a manifest does.
    pub load_balancer: Option<LoadBalancer>,
}

pub(crate) struct LoadBalancer {
    pub class: Option<Rc<str>>,
    /// Each address with its place in `status.loadBalancer.ingress`.
    pub ips: Vec<(usize, Address)>,
    pub hostnames: Vec<Rc<str>>,
    /// The Service's newest condition, if that is False.
    pub failed_condition: Option<Explanation>,
}

impl LoadBalancer {
    pub(crate) fn is_pending(&self) -> bool {
        self.ips.is_empty() && self.hostnames.is_empty()
    }
}

/// An address at which a Service takes traffic from outside.
#[derive(Clone, Copy)]
pub(crate) struct ExternalAddress {
    pub ip: IpAddr,
    /// It is the load balancer's, and not one of `externalIPs`.
    pub of_load_balancer: bool,
    index: usize,
}

impl ExternalAddress {
    pub(crate) fn pointer(&self) -> String {
        if self.of_load_balancer {
            format!("/status/loadBalancer/ingress/{}/ip", self.index)
        } else {
            format!("/spec/externalIPs/{}", self.index)
        }
    }
}

impl External {
    pub(super) fn new(
        spec: &ExternalSpecJson<'_>,
        status: Option<&ServiceStatusJson<'_>>,
        decoder: &mut Decoder,
    ) -> Self {
        Self {
            ips: spec.ips.iter().map(|text| Address::parse(text)).collect(),
            node_local: &*spec.traffic == "Local",
            load_balancer: status.and_then(|status| LoadBalancer::new(spec, status, decoder)),
        }
    }

    /// The load balancer's addresses, and then the external IPs. An address can be among both.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = ExternalAddress> {
        let of_load_balancer = self.load_balancer.iter().flat_map(|it| &it.ips);
        let of_load_balancer = of_load_balancer.map(|(index, address)| (true, *index, address));
        let of_spec = self.ips.iter().enumerate();
        let of_spec = of_spec.map(|(index, address)| (false, index, address));
        of_load_balancer
            .chain(of_spec)
            .filter_map(|(of_load_balancer, index, address)| {
                Some(ExternalAddress {
                    ip: address.ip()?,
                    of_load_balancer,
                    index,
                })
            })
    }
}

impl LoadBalancer {
    fn new(
        spec: &ExternalSpecJson<'_>,
        status: &ServiceStatusJson<'_>,
        decoder: &mut Decoder,
    ) -> Option<Self> {
        let ingress = &status.load_balancer.as_ref()?.ingress;
        let ips = ingress.iter().enumerate();
        let ips = ips.filter_map(|(index, it)| Some((index, Address::parse(it.ip.present()?))));
        let hostnames = ingress.iter().filter_map(|it| it.hostname.present());
        // Cilium renamed its condition, and leaves the old one False beside the new one.
        let newest = status.conditions.iter().max_by_key(|it| it.rest.changed.0);
        let failed = newest.filter(|it| it.rest.has_status("False") && !it.reason.is_empty());
        Some(Self {
            class: spec.class.present().map(|class| decoder.share(class)),
            ips: ips.collect(),
            hostnames: hostnames.map(Rc::from).collect(),
            failed_condition: failed.map(|it| it.explanation(decoder)),
        })
    }
}
