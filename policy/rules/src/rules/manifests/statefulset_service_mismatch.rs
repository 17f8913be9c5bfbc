use crate::cluster::context::Context;
use crate::cluster::{Cluster, Placement};
use crate::model::{Service, Workload};
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::report::wording::is_placeholder;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "statefulset-service-mismatch",
    topic: MANIFESTS,
    summary: "A StatefulSet's serviceName is not the headless Service of its pods",
    finds: "A StatefulSet whose pods a headless Service selects, while its `serviceName` names no Service that selects \
        them.",
    example: "`serviceName` is `db`, and the headless Service is called `db-headless`.",
    hurts: "A pod gets a DNS name of its own only under the Service that `serviceName` names. Neither `db-0.db` nor \
        `db-0.db-headless` resolves, so the members cannot find each other.",
    remedy: "Set `serviceName` to the headless Service, or add a headless Service with that name. `serviceName` cannot \
        be changed in a running StatefulSet.",
    exempt: "A `serviceName` that is absent, or that names an ordinary Service of the pods. A StatefulSet that no \
        headless Service selects.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    for workload in &cluster.workloads {
        if let Some(name) = workload.service_name.as_deref()
            && !is_placeholder(name)
            && !workload.meta.is_terminating()
        {
            check_name(workload, name, cluster, findings);
        }
    }
}

fn check_name(workload: &Workload, name: &str, cluster: &Cluster, findings: &mut Findings<'_>) {
    let meta = &workload.meta;
    let named = cluster
        .service_index()
        .find(Placement::of(meta), &cluster.scope, |table| {
            table.named(name).iter()
        });
    // A selector may also have labels that the pods get only when they run.
    let may_select = |service: &Service| {
        let labels = &workload.template.labels;
        let mut selector = service.selector.iter();
        selector.all(|(key, value)| labels.get(key).is_none_or(|own| own == value))
    };
    if named.iter().flatten().any(|service| may_select(service)) {
        return;
    }
    let selecting = cluster.services_selecting(meta, &workload.template.labels);
    let headless = selecting.filter(|service| service.is_headless());
    let Some(headless) = headless.min_by_key(|service| &service.meta.name) else {
        return;
    };
    let has_unread = cluster
        .scope
        .unit(meta.unit)
        .is_some_and(|it| it.unread.is_some());
    if has_unread
        || cluster
            .scope
            .has_undecodable(Kind::Service, &meta.namespace)
    {
        return findings.unchecked(meta.source, Kind::Service, &meta.namespace);
    }
    let state = match named.is_empty() {
        true => "does not exist",
        false => "selects other pods",
    };
    let message = format!(
        "{meta} has the serviceName {name}, which {state}, so its pods get no DNS names of their own"
    );
    findings.report(
        meta.finding(message)
            .pointer("/spec/serviceName")
            .related(headless.meta.related("service", "selected by", "headless"))
            .impact(false, format!("{}-0.{name} does not resolve", meta.name))
            .step(Step::advice(format!(
                "set serviceName to {}, or add a headless Service called {name} for these pods",
                headless.meta.name
            ))),
    );
}
