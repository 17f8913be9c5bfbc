use rustc_hash::FxHashSet;

use crate::cluster::context::Context;
use crate::cluster::first_if_all;
use crate::cluster::{Backend, Cluster, Labelled, Lifetime};
use crate::model::Service;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::{Finding, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-selects-job",
    topic: MANIFESTS,
    summary: "A Service also selects the pods of a Job",
    finds: "A selector that matches both a Job or CronJob and a long-running workload. A selector matches any \
        superset of its labels, so an extra label on the Job does not help.",
    example: "A Service selects `app=shop`, which the pods of its Deployment and of its migration Job both have.",
    hurts: "While the Job runs, its pods count as backends and get traffic that they cannot serve. When they finish, \
        they are the pods that the endpoint controllers are prone to leave listed.",
    remedy: "Add a label that only the long-running pods have to them and to the selector, or take one of the \
        selector's labels off the Job's template.",
    exempt: "A Service for Jobs only, a Job that declares the target port, and Jobs and pods that have finished.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    for service in cluster
        .services
        .iter()
        .filter(|service| service.selects_pods())
    {
        let groups = cluster.selected_backends(service);
        if let Some(finding) = first_if_all(&groups, |selected| fault(service, selected, cluster)) {
            findings.report(finding);
        }
    }
}

fn fault(service: &Service, selected: &[&Backend], cluster: &Cluster) -> Option<Finding> {
    let serves = |job: &Backend| {
        service
            .ports
            .iter()
            .any(|port| port.is_declared_in(job.template()))
    };
    let mut jobs: Vec<_> = selected
        .iter()
        .filter(|job| job.lifetime() == Lifetime::Job && !serves(job))
        .collect();
    // A Job speaks for its pods, and a CronJob for its Jobs.
    let all: FxHashSet<_> = jobs.iter().map(|job| job.meta().reference()).collect();
    jobs.retain(|job| {
        !cluster
            .owners_of(job.meta())
            .iter()
            .any(|owner| all.contains(owner))
    });
    let server = selected
        .iter()
        .find(|backend| !jobs.is_empty() && backend.lifetime() == Lifetime::LongRunning)?;
    let finding = (service.meta.finding(format!(
        "{} selects the pods of a Job along with long-running ones",
        service.meta
    )))
    .pointer("/spec/selector")
    .related(server.meta().related("workload", "selects", ""))
    .all_related(
        jobs.iter()
            .map(|job| job.meta().related("job", "also selects", "")),
        jobs.len(),
    )
    .advice("add a label that only the long-running pods have to the selector");
    Some(finding)
}
