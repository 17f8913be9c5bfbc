use super::{Check, MANIFESTS, Rule};
use crate::address::Family;
use crate::fields::{self, Read};
use crate::finding::Findings;
use crate::model::Service;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "ip-families-invalid",
    topic: MANIFESTS,
    summary: "A Service's families and cluster IPs contradict each other",
    finds: "A repeated or unknown family in `ipFamilies`, two families with `ipFamilyPolicy: SingleStack`, and \
        `clusterIPs` that disagree with `ipFamilies` or `clusterIP`.",
    hurts: "The API server refuses the Service, so the fault shows only halfway through a deployment.",
    remedy: "List each of `IPv4` and `IPv6` at most once, in the order of `clusterIPs`, and use `PreferDualStack` \
        or `RequireDualStack` for two.",
    exempt: "The cluster IP `None`, and `RequireDualStack` with one family, to which the API server adds the \
        other.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    reads: &[fields::SERVICES, Read::Of(Kind::Service, &["spec.ipFamilyPolicy"])],
    prerequisites: &[Prerequisite::SERVICES],
    checks: &[Check::Service(check)],
};

fn check(service: &Service, _: &Context<'_>, findings: &mut Findings) {
    if let Some((pointer, fault)) = family_fault(service).or_else(|| address_fault(service)) {
        findings.report(
            Finding::on(&service.meta, format!("{} {fault}", service.meta))
                .pointer(pointer)
                .help("list IPv4 and IPv6 at most once each, in the order of clusterIPs; two need a dual-stack policy"),
        );
    }
}

fn family_fault(service: &Service) -> Option<(String, String)> {
    for (index, name) in service.ip_families.iter().enumerate() {
        let fault = match Family::named(name) {
            None => format!("has the unknown family \"{name}\""),
            Some(_) if service.ip_families[..index].contains(name) => format!("lists {name} twice"),
            Some(_) => continue,
        };
        return Some((format!("/spec/ipFamilies/{index}"), fault));
    }
    // A headless Service with no selector has no address of its own, and clusters have stored it with both.
    let has_two = service.ip_families.len().max(service.cluster_ips.len()) > 1;
    (service.single_stack && has_two && (!service.headless || service.has_selector()))
        .then(|| ("/spec/ipFamilyPolicy".into(), "is SingleStack, but has two families".into()))
}

fn address_fault(service: &Service) -> Option<(String, String)> {
    if let (Some(main), Some(first)) = (&service.cluster_ip, service.cluster_ips.first())
        && main.ip().zip(first.ip()).is_some_and(|(main, first)| main != first)
    {
        return Some((
            "/spec/clusterIPs/0".into(),
            format!("has the clusterIP {main}, but {first} first in clusterIPs"),
        ));
    }
    let addresses = service.addresses();
    addresses.iter().enumerate().find_map(|(index, address)| {
        let family = address.family()?;
        let fault = match service.ip_families.get(index) {
            Some(name) if Family::named(name) != Some(family) => {
                format!("has the cluster IP {address} where ipFamilies says {name}")
            }
            _ if index > 0 && addresses[0].family() == Some(family) => format!("has two {family} cluster IPs"),
            _ => return None,
        };
        let pointer =
            if service.cluster_ips.is_empty() { "/spec/clusterIP".into() } else { format!("/spec/clusterIPs/{index}") };
        Some((pointer, fault))
    })
}
