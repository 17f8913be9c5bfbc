use std::net::IpAddr;

use crate::cluster::context::Context;
use crate::model::{EndpointSet, Pod};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::wording::is_placeholder;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::rules::shared::endpoint;
use crate::value::address::Address;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "invalid-ip",
    topic: CORE,
    summary: "A pod or a Service has an address that cannot work",
    finds: "An address of a pod or an endpoint that is malformed, unspecified, loopback or \
        link-local. Also a pod with two addresses of one family, or whose `podIP` is not \
        `podIPs[0]`. Leading zeros and IPv4-mapped forms are warnings.",
    example: "Hand-written Endpoints list `127.0.0.1`.",
    hurts: "The address reaches nothing, or the client's own node. Programs disagree on what \
        leading zeros mean.",
    remedy: "Write a reachable address in its plain form. For a pod, check the CNI plugin.",
    exempt: "Redacted addresses, placeholders such as `${DB_IP}`, EndpointSlices of type FQDN, and \
        pods on simulated nodes.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    prerequisites: &[Prerequisite::Addresses(&[
        Kind::Pod,
        Kind::Endpoints,
        Kind::EndpointSlice,
    ])],
    also_reads: &[Kind::Node],
    checks: &[Check::Pod(check_pod), Check::EndpointSet(check_set)],
};

fn check_pod(pod: &Pod, context: &Context<'_>, findings: &mut Findings<'_>) {
    let mut report = |address: &Address, pointer: String, severity, fault: &str| {
        if !is_simulated(pod, context) {
            let finding = pod
                .meta
                .finding(format!("{} has {address}{fault}", pod.meta))
                .address(address);
            findings.report(
                finding
                    .pointer(pointer)
                    .onset(Onset::certain(pod.sandbox_changed))
                    .at_most(severity)
                    .advice("check the CNI plugin on the pod's node"),
            );
        }
    };
    for (index, address) in pod.addresses.iter().enumerate() {
        if let Some((severity, fault)) = fault_of(address) {
            report(address, pod.address_pointer(index), severity, &fault);
        }
        if let Some(family) = address.family()
            && pod.addresses[..index]
                .iter()
                .any(|earlier| earlier.family() == Some(family))
        {
            report(
                address,
                pod.address_pointer(index),
                Severity::Error,
                &format!(" as a second {family} address"),
            );
        }
    }
    if let Some(stray) = pod.extras().and_then(|extras| extras.stray_pod_ip.as_ref())
        && let Some(first) = pod.addresses.first()
    {
        if stray.ip() != first.ip() && !stray.is_redacted() && !first.is_redacted() {
            report(
                stray,
                "/status/podIP".into(),
                Severity::Error,
                &format!(" as its podIP, but {first} first in podIPs"),
            );
        } else if let Some((severity, fault)) = fault_of(stray) {
            report(stray, "/status/podIP".into(), severity, &fault);
        }
    }
}

fn check_set(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    for endpoint in set.ip_endpoints() {
        if matches!(&endpoint.address, Address::Invalid(text) if is_placeholder(text) && !set.meta.from_cluster)
        {
            continue;
        }
        let Some((severity, fault)) = fault_of(&endpoint.address) else {
            continue;
        };
        let pod = endpoint
            .target_pod()
            .and_then(|target| context.view.pod(&target.namespace, &target.name).found());
        if !pod.is_some_and(|pod| is_simulated(&pod, context)) {
            let help = "list an address that other nodes can reach, in its plain form";
            findings.report(
                endpoint::finding(set, endpoint, &fault, context)
                    .at_most(severity)
                    .advice(help),
            );
        }
    }
}

fn is_simulated(pod: &Pod, context: &Context<'_>) -> bool {
    context.view.node_of(pod).is_some_and(|node| node.simulated)
}

fn fault_of(address: &Address) -> Option<(Severity, String)> {
    let kind = match (address, address.ip()) {
        (Address::Invalid(_), _) => "not an IP address",
        (_, Some(ip)) if ip.is_unspecified() => "the unspecified address",
        (_, Some(ip)) if ip.is_loopback() => "a loopback address",
        (_, Some(ip)) if is_link_local(ip) => "a link-local address",
        (Address::Ambiguous(_, text), _) => {
            return Some((
                Severity::Warning,
                format!(", spelled ambiguously as {text}"),
            ));
        }
        _ => return None,
    };
    Some((Severity::Error, format!(", which is {kind}")))
}

/// Like the API server, this counts both unicast and multicast link-local addresses.
fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local() || matches!(ip.octets(), [224, 0, 0, _]),
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip.segments()[0] & 0xff0f == 0xff02,
    }
}
