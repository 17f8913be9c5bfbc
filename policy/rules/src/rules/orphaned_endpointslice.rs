use super::{Check, HEALTH, Rule};
use crate::cluster::Cluster;
use crate::finding::Findings;
use crate::model::{Fingerprint, Meta, Writer};
use crate::prerequisite::Prerequisite;
use crate::view::{Context, Lookup, View};
use crate::wording::kubectl;
use crate::{Finding, Kind, Party, Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "orphaned-endpointslice",
    topic: HEALTH,
    summary: "A slice still routes traffic, but no controller updates it",
    finds: "A non-empty slice of the built-in controller whose Service has lost its selector or has another uid, \
        or a mirrored slice whose Service has a selector.",
    hurts: "kube-proxy uses every slice that names the Service, and nothing cleans these up \
        (kubernetes/kubernetes#118376). Their addresses go stale and keep getting traffic.",
    remedy: "Delete the slice.",
    exempt: "Slices that are being deleted.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    reads: &[fields::SLICES, fields::SERVICES],
    prerequisites: &[Prerequisite::AnyOf(&[Kind::EndpointSlice]), Prerequisite::SERVICES],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings) {
    for slice in cluster.sets.iter().filter(|set| set.is_slice() && set.writer != Writer::ThirdParty) {
        let Meta { namespace, name, owner, .. } = &slice.meta;
        let service = match slice.service.as_ref().map(|service| cluster.service(namespace, service)) {
            _ if slice.meta.is_terminating() => continue,
            Some(Lookup::Found(service)) if service.meta.dumped == slice.meta.dumped => service,
            Some(Lookup::Unknown) => {
                findings.unjudged(slice.meta.source, Kind::Service, namespace);
                continue;
            }
            _ => continue,
        };
        let owner_uid = owner.as_ref().filter(|owner| &*owner.kind == "Service").and_then(|owner| owner.uid);
        let fault = match slice.writer {
            Writer::Mirror if service.has_selector() => "mirrors Endpoints, though its Service has a selector",
            Writer::Mirror => continue,
            _ if slice.entries.is_empty() => continue,
            _ if !service.has_selector() => "still lists pods, though its Service has no selector",
            _ if Fingerprint::differ(owner_uid, service.meta.uid) => "belongs to an earlier Service of the same name",
            _ => continue,
        };
        findings.report(
            Finding::on(&slice.meta, format!("{} {fault}", slice.meta))
                .pointer("/metadata/labels/kubernetes.io~1service-name")
                .party(Party::new(&service.meta, "service", "routes for", ""))
                .help(format!("delete the slice: {}", kubectl("delete", Kind::EndpointSlice, namespace, name))),
        );
    }
}
