use std::rc::Rc;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{EndpointSet, Fingerprint, Service, SetWriter};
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
        let is_checked =
            |set: &&Rc<EndpointSet>| set.writer.is_built_in() && !set.meta.is_terminating();
        let Some(service) = &group.service else {
            for slice in group.slices().filter(is_checked) {
                if cluster
                    .scope
                    .covers(Kind::Service, &slice.meta.namespace)
                    .is_none()
                {
                    findings.unchecked(slice.meta.source, Kind::Service, &slice.meta.namespace);
                }
            }
            continue;
        };
        let sets = group
            .sets
            .iter()
            .filter(is_checked)
            .filter(|set| set.meta.from_cluster == service.meta.from_cluster);
        let sets: Vec<_> = sets.collect();
        let has_own_slice = sets
            .iter()
            .any(|set| set.is_slice() && set.writer == SetWriter::Controller);
        let orphans: Vec<_> = sets
            .iter()
            .filter_map(|set| Some((set, fault(set, service, has_own_slice)?)))
            .collect();
        let mut to_delete: Vec<_> = orphans
            .iter()
            .map(|(set, _)| set.meta.reference())
            .collect();
        if to_delete
            .first()
            .is_some_and(|first| first.kind == Kind::Endpoints)
        {
            to_delete.extend(
                sets.iter()
                    .filter(|set| set.writer == SetWriter::Mirror)
                    .map(|set| set.meta.reference()),
            );
        }
        for (set, fault) in &orphans {
            let command = context.kubectl.on("delete --ignore-not-found", &to_delete);
            let message = format!("{} {fault}", set.meta);
            findings.report(
                set.finding(message)
                    .related(service.meta.related("service", "routes for", ""))
                    .group(format!("{} {}", RULE.name, service.meta))
                    .onset(
                        Onset::after(service.meta.created)
                            .unconfirmed_if(context.has_just_changed(service, Some(set))),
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
    // The controller names a pod for each address. If one is missing, someone has edited the
    // Endpoints.
    let is_controllers = (set.has_controller_label || has_own_slice)
        && set.pod_endpoints().count() == set.endpoints.len();
    match set.writer {
        SetWriter::Mirror => service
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
