use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{EndpointSet, Meta, Port, SetWriter};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "mirror-out-of-date",
    topic: HEALTH,
    summary: "Hand-written Endpoints differ from their EndpointSlices",
    finds: "Hand-written Endpoints whose mirrored EndpointSlices are missing or differ from \
        them.",
    example: "The Endpoints of `db` got a new address, and its EndpointSlice still has the old \
        one.",
    hurts: "kube-proxy reads only EndpointSlices, so the change has no effect \
        (kubernetes/kubernetes#125354).",
    remedy: "Label the Endpoints, so that they are mirrored again. Better, write the EndpointSlice \
        yourself.",
    exempt: "Endpoints that Kubernetes does not mirror, such as those labelled \
        `endpointslice.kubernetes.io/skip-mirror`.",
    default_level: Some(Severity::Warning),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::AnyOf(&[Kind::Endpoints]),
        Prerequisite::SLICES,
        Prerequisite::SERVICES,
    ],
    also_reads: &[Kind::Pod, Kind::Node],
    checks: &[Check::Cluster(check)],
};

/// The mirroring controller copies at most this many addresses of a subset.
const MOST_MIRRORED: usize = 1000;

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for group in cluster.service_groups() {
        let Some(service) = &group.service else {
            continue;
        };
        let Some(original) = group.sets.first().filter(|set| !set.is_slice()) else {
            continue;
        };
        let Meta {
            namespace,
            source,
            from_cluster,
            ..
        } = &original.meta;
        let is_mirrored = !(service.has_selector()
            || service.is_external_name()
            || original.skips_mirroring
            || original.is_api_server());
        if !(is_mirrored && *from_cluster && service.meta.from_cluster)
            || original.meta.is_terminating()
            || original.endpoints.len() > MOST_MIRRORED
        {
            continue;
        }
        let mirrors: Vec<_> = group
            .slices()
            .filter(|slice| slice.writer == SetWriter::Mirror)
            .collect();
        let wanted = contents([original].into_iter());
        let found = contents(mirrors.iter().copied());
        if wanted == found {
            continue;
        }
        if cluster
            .scope
            .covers(Kind::EndpointSlice, namespace)
            .is_none()
            || cluster
                .scope
                .has_undecodable(Kind::EndpointSlice, namespace)
        {
            findings.unchecked(*source, Kind::EndpointSlice, namespace);
            continue;
        }
        let fault = if mirrors.is_empty() {
            "have no mirrored EndpointSlice"
        } else {
            "differ from their mirrored EndpointSlice"
        };
        let is_racing = mirrors
            .iter()
            .any(|mirror| context.is_newer_than_pods(mirror))
            || context.is_racing(original, service);
        let command = context.kubectl.resync(original.meta.reference());
        let message = format!("{} {fault}, which is what kube-proxy reads", original.meta);
        findings.report(
            original
                .finding(message)
                .all_related(
                    mirrors
                        .iter()
                        .map(|mirror| mirror.meta.related("set", "mirrored as", "")),
                    mirrors.len(),
                )
                .impact(true, "traffic does not follow the Endpoints")
                .onset(
                    Onset::after(context.last_write(original).max(service.meta.created))
                        .unconfirmed_if(is_racing),
                )
                .step(Step::command("have them mirrored again", command)),
        );
    }
}

/// Each address with its readiness, once alone and once for each of its ports.
fn contents<'a>(
    sets: impl Iterator<Item = &'a Rc<EndpointSet>>,
) -> FxHashSet<(IpAddr, bool, Option<&'a Port>)> {
    let mut contents = FxHashSet::default();
    for set in sets {
        for (endpoint, ip) in set
            .all_endpoints()
            .filter_map(|endpoint| Some((endpoint, endpoint.address.ip()?)))
        {
            let ports = set.ports_of(endpoint).iter().map(Some).chain([None]);
            contents.extend(ports.map(|port| (ip, endpoint.ready, port)));
        }
    }
    contents
}
