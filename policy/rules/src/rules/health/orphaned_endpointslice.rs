use std::rc::Rc;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{EndpointSet, Fingerprint, Service, Writer};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "orphaned-endpointslice",
    topic: HEALTH,
    summary: "Old endpoints still get traffic, and no controller updates them",
    finds: "An EndpointSlice or Endpoints object that the built-in controllers left behind. This \
        happens when a Service loses or gains its selector, or is created again.",
    example: "The selector of `web` was removed to point it at a database. Its old pods still get \
        traffic.",
    hurts: "kube-proxy still uses the addresses, and nothing updates them \
        (kubernetes/kubernetes#118376).",
    remedy: "Delete the objects that the finding names.",
    exempt: "Objects that are being deleted, and Endpoints that someone has since edited by \
        hand.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SETS, Prerequisite::SERVICES],
    also_reads: &[Kind::Pod, Kind::Node],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for group in cluster.service_groups() {
        let is_judged =
            |set: &&Rc<EndpointSet>| set.writer.is_built_in() && !set.meta.is_terminating();
        let Some(service) = &group.service else {
            for slice in group.slices().filter(is_judged) {
                if cluster
                    .scope
                    .covers(Kind::Service, &slice.meta.namespace)
                    .is_none()
                {
                    findings.unjudged(slice.meta.source, Kind::Service, &slice.meta.namespace);
                }
            }
            continue;
        };
        let sets = group
            .sets
            .iter()
            .filter(is_judged)
            .filter(|set| set.meta.from_cluster == service.meta.from_cluster);
        let sets: Vec<_> = sets.collect();
        let has_own_slice = sets
            .iter()
            .any(|set| set.is_slice() && set.writer == Writer::Controller);
        let orphans: Vec<_> = sets
            .iter()
            .filter_map(|set| Some((set, fault(set, service, has_own_slice)?)))
            .collect();
        let mut doomed: Vec<_> = orphans
            .iter()
            .map(|(set, _)| set.meta.reference())
            .collect();
        if doomed
            .first()
            .is_some_and(|first| first.kind == Kind::Endpoints)
        {
            doomed.extend(
                sets.iter()
                    .filter(|set| set.writer == Writer::Mirror)
                    .map(|set| set.meta.reference()),
            );
        }
        for (set, fault) in &orphans {
            let command = context.kubectl.on("delete --ignore-not-found", &doomed);
            findings.report(
                (set.finding(format!("{} {fault}", set.meta)))
                    .related(service.meta.related("service", "routes for", ""))
                    .group(format!("{} {}", RULE.name, service.meta))
                    .onset(
                        Onset::after(service.meta.created)
                            .doubted_if(context.has_just_changed(service, Some(set))),
                    )
                    .step(Step::command("delete what is left behind", command)),
            );
        }
    }
}

fn fault(set: &EndpointSet, service: &Service, has_own_slice: bool) -> Option<&'static str> {
    let owner_uid = set
        .meta
        .owner
        .as_ref()
        .filter(|owner| &*owner.kind == "Service")
        .and_then(|owner| owner.uid);
    // Someone may have taken the Endpoints over. The controller's own name a pod for each address.
    let is_controllers = (set.has_controller_label || has_own_slice)
        && set.pod_endpoints().count() == set.endpoints.len();
    match set.writer {
        Writer::Mirror => service
            .has_selector()
            .then_some("mirrors Endpoints, though its Service has a selector"),
        _ if set.endpoints.is_empty() || !set.is_slice() && !is_controllers => None,
        _ if !service.has_selector() => {
            Some("still lists pods, though its Service has no selector")
        }
        _ if Fingerprint::differ(owner_uid, service.meta.uid) => {
            Some("belongs to an earlier Service of the same name")
        }
        _ => None,
    }
}
