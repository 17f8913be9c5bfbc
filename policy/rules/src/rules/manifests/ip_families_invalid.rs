use crate::Severity;
use crate::cluster::context::Context;
use crate::model::{IpFields, Service};
use crate::report::collector::Findings;
use crate::report::wording::is_placeholder;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::value::address::{Address, Family};

pub(crate) const RULE: Rule = Rule {
    name: "ip-families-invalid",
    topic: MANIFESTS,
    summary: "A Service's families and cluster IPs contradict each other",
    finds: "Values of `ipFamilies`, `ipFamilyPolicy`, `clusterIP` and `clusterIPs` that the API \
        server refuses.",
    example: "A Service has `ipFamilies: [IPv4, IPv6]` and no `ipFamilyPolicy`.",
    hurts: "The deployment fails halfway, when it reaches the Service.",
    remedy: "List each family once, in the order of `clusterIPs`. For two families, use \
        `PreferDualStack` or `RequireDualStack`.",
    exempt: "Placeholders such as `${IP}`, and what depends on the cluster's own ranges.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    prerequisites: &[Prerequisite::SERVICES],
    also_reads: &[],
    checks: &[Check::Service(check)],
};

fn check(service: &Service, context: &Context<'_>, findings: &mut Findings<'_>) {
    // The API server has filled in what a stored Service lacks, by the rules of its own version.
    let is_stored = service.meta.from_cluster && !context.in_review;
    let fault = match service.is_external_name() {
        true => external_name_fault(&service.ip).filter(|_| !is_stored),
        false => family_fault(&service.ip)
            .or_else(|| policy_fault(service, is_stored))
            .or_else(|| cluster_ip_fault(service, is_stored))
            .or_else(|| address_fault(&service.ip)),
    };
    if let Some((pointer, fault)) = fault {
        let message = format!("{} {fault}", service.meta);
        findings.report(
            service.meta.finding(message).pointer(pointer).advice(
                "list IPv4 and IPv6 at most once each, in the order of clusterIPs; two need a dual-stack policy",
            ),
        );
    }
}

/// A fault is a JSON pointer and a text that says what is wrong there.
type Fault = Option<(String, String)>;

fn external_name_fault(ip: &IpFields) -> Fault {
    let fields = [
        ("clusterIP", !ip.cluster_ip.is_empty()),
        ("clusterIPs", !ip.cluster_ips.is_empty()),
        ("ipFamilies", !ip.families.is_empty()),
        ("ipFamilyPolicy", ip.policy.is_some()),
    ];
    let (field, _) = fields.into_iter().find(|(_, is_set)| *is_set)?;
    Some((
        format!("/spec/{field}"),
        format!("is an ExternalName Service, which may not set {field}"),
    ))
}

fn family_fault(ip: &IpFields) -> Fault {
    ip.families.iter().enumerate().find_map(|(index, name)| {
        let fault = match Family::named(name) {
            None if is_placeholder(name) => return None,
            None => format!("has the unknown family \"{name}\""),
            Some(_) if ip.families[..index].contains(name) => format!("lists {name} twice"),
            Some(_) => return None,
        };
        Some((format!("/spec/ipFamilies/{index}"), fault))
    })
}

fn policy_fault(service: &Service, is_stored: bool) -> Fault {
    let IpFields {
        cluster_ips,
        families,
        policy,
        ..
    } = &service.ip;
    let field = if families.len() > 1 {
        "/spec/ipFamilies"
    } else {
        "/spec/clusterIPs"
    };
    let has_two = families.len().max(cluster_ips.len()) > 1;
    // Such a Service has no address of its own, so it gets both families by default, and clusters
    // have stored both.
    let is_bare = service.is_headless() && !service.has_selector();
    let (pointer, fault) = match policy.as_deref() {
        Some("SingleStack") if has_two && !(is_bare && is_stored) => (
            "/spec/ipFamilyPolicy",
            "is SingleStack, but has two families".into(),
        ),
        None if has_two && !is_bare && !is_stored => (
            field,
            "has two families, but no ipFamilyPolicy, which means SingleStack".into(),
        ),
        None | Some("SingleStack" | "PreferDualStack" | "RequireDualStack") => return None,
        Some(other) if is_placeholder(other) => return None,
        Some(other) => (
            "/spec/ipFamilyPolicy",
            format!("has the unknown ipFamilyPolicy \"{other}\""),
        ),
    };
    Some((pointer.into(), fault))
}

fn cluster_ip_fault(service: &Service, is_stored: bool) -> Fault {
    let IpFields {
        cluster_ip,
        cluster_ips,
        ..
    } = &service.ip;
    // The API server compares the text. A bundle tool may have masked the two in different ways.
    let is_masked = |text: &str| Address::parse(text).is_redacted();
    match cluster_ips.first() {
        Some(_) if cluster_ip.is_empty() && !is_stored => {
            return Some((
                "/spec/clusterIPs".into(),
                "has clusterIPs, but no clusterIP".into(),
            ));
        }
        Some(first)
            if !cluster_ip.is_empty()
                && first != cluster_ip
                && !is_masked(first)
                && !is_masked(cluster_ip) =>
        {
            return Some((
                "/spec/clusterIPs/0".into(),
                format!("has the clusterIP {cluster_ip}, but {first} first in clusterIPs"),
            ));
        }
        _ => {}
    }
    let needs_address =
        matches!(&*service.exposure, "NodePort" | "LoadBalancer") && service.is_headless();
    needs_address.then(|| {
        (
            "/spec/type".into(),
            format!(
                "is headless, which a {} Service cannot be",
                service.exposure
            ),
        )
    })
}

fn address_fault(ip: &IpFields) -> Fault {
    let all = ip.all();
    all.iter().enumerate().find_map(|(index, text)| {
        let address = Address::parse(text);
        let fault = match (address.family(), ip.families.get(index)) {
            _ if &**text == "None" && all.len() == 1
                || address.is_redacted()
                || is_placeholder(text) =>
            {
                return None;
            }
            (None, _) if &**text == "None" => "has None among other cluster IPs".into(),
            (None, _) => format!("has the cluster IP \"{text}\", which is no IP address"),
            (family, Some(name))
                if Family::named(name).is_some_and(|named| Some(named) != family) =>
            {
                format!("has the cluster IP {address} where ipFamilies says {name}")
            }
            (Some(family), _)
                if all[..index]
                    .iter()
                    .any(|it| Address::parse(it).family() == Some(family)) =>
            {
                format!("has two {family} cluster IPs")
            }
            _ => return None,
        };
        Some((
            if ip.cluster_ips.is_empty() {
                "/spec/clusterIP".into()
            } else {
                format!("/spec/clusterIPs/{index}")
            },
            fault,
        ))
    })
}
