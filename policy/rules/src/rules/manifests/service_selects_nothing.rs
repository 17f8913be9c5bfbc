use crate::cluster::context::Context;
use crate::cluster::{Cluster, Labelled, Placement};
use crate::model::Service;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::wording::is_placeholder;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::rules::shared::near_miss::NearMiss;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-selects-nothing",
    topic: MANIFESTS,
    summary: "A Service's selector matches no pod or workload",
    finds: "A selector that matches nothing. Absence alone is info, since operators, charts and other repositories \
        make pods out of sight. It is a warning on a near miss: a workload or pod that has all the selector's keys \
        and one other value, if it also matches another key, has the Service's name or is close in spelling; one \
        with a key that is close in spelling; or a full match with the Service's name in another namespace of the \
        unit. Where workloads were not read, or the near miss is in another unit, matching another key is not \
        enough.",
    example: "Service `cart` selects `app=crat`, and Deployment `cart` has `app=cart`.",
    hurts: "The Service is accepted and looks healthy, but refuses every connection.",
    remedy: "Make the selector and the pod template's labels agree.",
    exempt: "ExternalName Services, Services with an owner, and selectors with a placeholder or with a key that \
        controllers add, such as `statefulset.kubernetes.io/pod-name`, `pod-template-hash` or `job-name`. A selector \
        that only adds keys to a workload's labels, as `vault-active` does, is info.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

/// Labels that pods have and their templates do not.
const ADDED_BY_CONTROLLERS: &[&str] = &[
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "deploymentconfig",
    "job-name",
    "controller-uid",
    "batch.kubernetes.io/job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
];

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let scope = &cluster.scope;
    for service in cluster
        .services
        .iter()
        .filter(|service| service.selects_pods() && service.meta.owner.is_none())
    {
        let Service { meta, selector, .. } = &**service;
        let matches_in_any_namespace = || {
            cluster
                .backends()
                .own_anywhere(meta.unit)
                .any(|table| table.matching(selector).next().is_some())
        };
        if selector
            .iter()
            .any(|(key, value)| ADDED_BY_CONTROLLERS.contains(&key) || is_placeholder(value))
            || cluster.selects_any_backend(service)
            || meta.namespace_unset && matches_in_any_namespace()
        {
            continue;
        }
        let lacks_pods = meta.from_cluster && scope.covers(Kind::Pod, &meta.namespace).is_none();
        let has_neighbours = cluster.backends().own(Placement::of(meta)).next().is_some();
        if let Some(kind) = cluster
            .undecodable_backend(service)
            .or((lacks_pods && !has_neighbours).then_some(Kind::Pod))
        {
            findings.unjudged(meta.source, kind, &meta.namespace);
            continue;
        }
        let unread = scope
            .unit(meta.unit)
            .and_then(|unit| unit.unread.as_deref());
        let has_workloads =
            !meta.from_cluster || scope.covers(Kind::Deployment, &meta.namespace).is_some();
        let rest = match unread {
            Some(unread) => {
                format!("which nothing that was read has; podsane did not read {unread}")
            }
            None if !meta.from_cluster => "which no pod or workload in the input has".into(),
            None if has_workloads => "which no pod or workload has".into(),
            None => "which no pod has now".into(),
        };
        let finding =
            (meta.finding(format!("{meta} selects {selector}, {rest}"))).pointer("/spec/selector");
        findings.report(match NearMiss::find(service, cluster, unread.is_none() && has_workloads) {
            Some(miss) => finding
                .related(miss.backend.meta().related("nearest", "near miss", miss.difference))
                .onset(
                    Onset::after(meta.created.filter(|_| meta.from_cluster))
                        .doubted_if(meta.from_cluster && context.has_just_changed(service, None)),
                )
                .impact(meta.from_cluster, "no backend, so it refuses every connection")
                .path([
                    Hop::to(&meta.reference()),
                    Hop::named("Selector", selector),
                    Hop::to(&miss.backend.meta().reference()).broken("does not match"),
                ])
                .advice(miss.advice),
            None => finding
                .at_most(Severity::Info)
                .advice("nothing, if its pods are scaled to zero, are labelled at run time or come from elsewhere"),
        });
    }
}
