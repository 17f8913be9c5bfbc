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
use crate::rules::shared::replicas::effect_of_no_backend;
use crate::rules::shared::shown_service;
use crate::value::kind::KINDS;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-selects-nothing",
    topic: MANIFESTS,
    summary: "A Service's selector matches no pod or workload",
    finds: "A selector that matches nothing. This alone is info, because operators and other repositories make \
        pods too. It is a warning when a workload or pod nearly matches: one label is misspelled or has another \
        value, the value stands under another key, or the workload is in another namespace. In a cluster it is also \
        a warning when the selector has one key too many, and no other Service selects those pods.",
    example: "Service `cart` selects `app=crat`, and Deployment `cart` has `app=cart`.",
    hurts: "The Service is accepted and looks healthy, but it refuses every connection. If it is headless, its \
        name does not resolve.",
    remedy: "Make the selector and the pod template's labels agree.",
    exempt: "ExternalName Services, Services with an owner, and selectors with a placeholder or with a key that \
        controllers add. An idle canary or standby, and a selector for a role that pods take at run time, are info.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: KINDS.sets,
    checks: &[
        Check::ServiceInCluster(check),
        Check::Rows(&[Kind::ServiceRow], shown_service::report_near_misses),
    ],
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

fn check(service: &Service, cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    if !service.selects_pods() || service.meta.owner.is_some() {
        return;
    }
    let scope = &cluster.scope;
    let Service { meta, selector, .. } = service;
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
        || !cluster.outside_backends(service).is_empty()
        || meta.namespace_unset && matches_in_any_namespace()
    {
        return;
    }
    let lacks_pods = meta.from_cluster && scope.covers(Kind::Pod, &meta.namespace).is_none();
    let has_neighbours = cluster.backends().own(Placement::of(meta)).next().is_some();
    if let Some(kind) = cluster
        .undecodable_backend(service)
        .or((lacks_pods && !has_neighbours).then_some(Kind::Pod))
    {
        findings.unchecked(meta.source, kind, &meta.namespace);
        return;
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
    let message = format!("{meta} selects {selector}, {rest}");
    let finding = meta.finding(message).pointer("/spec/selector");
    findings.report(
        match NearMiss::find(service, cluster, unread.is_none() && has_workloads) {
            Some(miss) => with_near_miss(finding, service, miss, context),
            None => finding
                .at_most(Severity::Info)
                .advice("check the selector, unless its pods come later or from elsewhere"),
        },
    );
}

fn with_near_miss(
    finding: Finding,
    service: &Service,
    miss: NearMiss<'_>,
    context: &Context<'_>,
) -> Finding {
    let meta = &service.meta;
    let nearest = miss.backend.meta();
    let onset = Onset::after(meta.created.filter(|_| meta.from_cluster))
        .unconfirmed_if(meta.from_cluster && context.has_just_changed(service, None));
    finding
        .related(nearest.related("nearest", "near miss", miss.difference))
        .onset(onset)
        .impact(
            meta.from_cluster,
            format!("no backend, so {}", effect_of_no_backend(service)),
        )
        .path([
            Hop::to(&meta.reference()),
            Hop::named("Selector", &service.selector),
            Hop::to(&nearest.reference()).broken("does not match"),
        ])
        .advice(miss.advice)
}
