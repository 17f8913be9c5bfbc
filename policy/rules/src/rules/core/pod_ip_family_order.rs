use crate::cluster::context::Context;
use crate::cluster::view::Lookup;
use crate::model::{Node, Pod};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::value::address::{Address, Family};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "pod-ip-family-order",
    topic: CORE,
    summary: "A pod's first address is not of its node's primary family",
    finds: "A dual-stack pod whose first address is not of its node's primary family. Also a pod \
        whose only address is of a family that its node lacks.",
    example: "A node has an IPv4 address first, and its pod lists `fd00::a` before \
        `10.244.1.10`.",
    hurts: "Probes and single-stack clients use the first address, and may not reach the pod.",
    remedy: "Check the kubelet's `--node-ip` and the order of ranges in the CNI configuration. \
        Then recreate the pod. If podsane names the wrong primary family, set `primaryFamily`.",
    exempt: "Pods that have finished, use the host's network, or are on a lost or simulated \
        node.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    prerequisites: &[Prerequisite::POD_ADDRESSES],
    also_reads: &[Kind::Node],
    checks: &[Check::Pod(check)],
};

fn check(pod: &Pod, context: &Context<'_>, findings: &mut Findings<'_>) {
    let Some(first) = pod.addresses.first().and_then(Address::ip) else {
        return;
    };
    if pod.host_network || pod.is_terminal() {
        return;
    }
    let (node, out_of_scope) = match pod.node.as_deref().map(|name| context.view.node(name)) {
        Some(Lookup::Found(node)) if !node.has_live_kubelet() => return,
        Some(Lookup::Found(node)) => (Some(node), false),
        lookup => (None, matches!(lookup, Some(Lookup::Unknown))),
    };
    let family = Family::of(first);
    let fault = match (&*pod.addresses, node.as_deref()) {
        // `invalid-ip` reports two addresses of one family.
        ([_, second, ..], _) if second.family().is_none_or(|second| second == family) => return,
        ([_, _, ..], node) => match primary_family(pod, node, context) {
            Some((primary, _)) if primary == family => return,
            Some((primary, source)) => {
                format!(
                    "lists {first} first, but its node's primary family is {primary}, by {source}"
                )
            }
            None if out_of_scope => return findings.unchecked(pod.meta.source, Kind::Node, ""),
            None => return,
        },
        (_, Some(node))
            if node.shows_all_addresses() && node.ips().all(|ip| Family::of(ip) != family) =>
        {
            format!("has only {first}, but its node has no {family} address")
        }
        _ if out_of_scope && pod.host_family != Some(family) => {
            return findings.unchecked(pod.meta.source, Kind::Node, "");
        }
        _ => return,
    };
    let mut finding = pod
        .meta
        .finding(format!("{} {fault}", pod.meta))
        .address(&first)
        .pointer(pod.address_pointer(0))
        .onset(Onset::certain(pod.sandbox_changed))
        .advice("check the kubelet's --node-ip and the order of ranges in the CNI configuration")
        .step(context.delete_pod("then recreate the pod", pod));
    if let Some(node) = node {
        finding = finding.related(node.related("runs on"));
    }
    findings.report(finding);
}

fn primary_family(
    pod: &Pod,
    node: Option<&Node>,
    context: &Context<'_>,
) -> Option<(Family, &'static str)> {
    let first_address = match node {
        Some(node) if !node.has_internal_ip() => "the Node's first ExternalIP",
        _ => "the Node's first InternalIP",
    };
    let sources = [
        (context.settings.primary_family, "the primaryFamily setting"),
        (
            node.and_then(|node| node.provided_family),
            "the Node's provided-node-ip annotation",
        ),
        (pod.host_family, "the pod's hostIP"),
        (
            node.and_then(|node| node.addresses.first()?.family()),
            first_address,
        ),
    ];
    sources
        .into_iter()
        .find_map(|(family, source)| Some((family?, source)))
}
