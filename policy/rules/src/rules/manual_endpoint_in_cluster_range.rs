use std::net::IpAddr;

use ipnet::IpNet;

use super::{Check, MANIFESTS, Rule};
use crate::cluster::Cluster;
use crate::finding::Findings;
use crate::model::{Entry, Set, Writer};
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Kind, Party, Severity, entry, fields};

pub(crate) const RULE: Rule = Rule {
    name: "manual-endpoint-in-cluster-range",
    topic: MANIFESTS,
    summary: "A hand-written endpoint points into the cluster",
    finds: "A hand-written entry with no `targetRef` whose address is in the `podCIDRs` or `serviceCIDRs` of the \
        settings. Without those it is a warning if the address is a live pod's or a cluster IP. Ranges are \
        never guessed.",
    hurts: "Pod addresses move, so the entry will reach a stranger, and kube-proxy does not forward to a cluster \
        IP. Such an entry can also lead a load balancer into another namespace, past its network policies \
        (CVE-2021-25740).",
    remedy: "Use a selector for pods, and an ExternalName Service for another Service.",
    exempt: "Mirrored slices, sets with an owner, and `default/kubernetes`.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    reads: &[fields::SETS, fields::HOLDERS, fields::SERVICES],
    prerequisites: &[Prerequisite::SET_ADDRESSES],
    checks: &[Check::Set(check), Check::Cluster(note_blindness)],
};

fn check(set: &Set, context: &Context<'_>, findings: &mut Findings) {
    for (entry, ip) in hand_written(set) {
        let within = |ranges: &[IpNet], what| {
            Some(format!(", which is in the {what} range {}", ranges.iter().find(|range| range.contains(&ip))?))
        };
        let range =
            within(&context.settings.pod_ranges, "pod").or_else(|| within(&context.settings.service_ranges, "Service"));
        let (holders, service) = (context.rivals(ip, None), context.view.service_at(ip));
        let (fault, severity) = match &range {
            Some(range) => (&**range, Severity::Error),
            None if holders.total > 0 => (", which is a pod's address", Severity::Warning),
            None if service.is_some() => (", which is a cluster IP", Severity::Warning),
            None => continue,
        };
        let mut finding =
            entry::finding(set, entry, &format!(" by hand{fault}")).parties(holders.parties("held by"), holders.total);
        if let Some(service) = service {
            finding = finding.party(Party::new(&service.meta, "holder", "cluster IP of", ""));
        }
        findings.report(
            finding.at_most(severity).help("use a selector for pods, or an ExternalName Service for a Service"),
        );
    }
}

/// With neither ranges nor pods, an address could be anyone's.
fn note_blindness(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings) {
    if context.settings.pod_ranges.is_empty() && Prerequisite::POD_ADDRESSES.unmet(cluster).is_some() {
        for set in cluster.judged_sets().filter(|set| hand_written(set).next().is_some()) {
            findings.unjudged(set.meta.source, Kind::Pod, "");
        }
    }
}

fn hand_written(set: &Set) -> impl Iterator<Item = (&Entry, IpAddr)> {
    let is_api_server = &*set.meta.namespace == "default" && set.service.as_deref() == Some("kubernetes");
    let is_generated = set.meta.owner.is_some() || set.is_slice() && set.writer != Writer::ThirdParty;
    let entries = if is_api_server || is_generated { &[] } else { set.ip_entries() };
    entries.iter().filter(|entry| entry.target.is_none()).filter_map(|entry| Some((entry, entry.address.ip()?)))
}
