use rustc_hash::FxHashSet;

use crate::cluster::context::Context;
use crate::cluster::first_if_all;
use crate::cluster::{Backend, Cluster, Labelled, Lifetime};
use crate::model::{PortRef, Service};
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};
use crate::{Finding, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-selects-job",
    topic: MANIFESTS,
    summary: "A Service also selects the pods of a Job",
    finds: "A selector that matches both a long-running workload and a Job or CronJob. It is \
        info if the Service targets only port names that the Job lacks, so that it gets no requests.",
    example: "A Service selects `app=shop`. Both its Deployment and its migration Job have that \
        label.",
    hurts: "While the Job runs, its pods get requests that they cannot serve.",
    remedy: "Add a label to the selector that only the long-running pods have. An extra label on \
        the Job does not help.",
    exempt: "A Job that declares the target port, or has finished.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::Backends],
    also_reads: &[],
    checks: &[Check::ServiceInCluster(check)],
};

fn check(service: &Service, cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    if !service.selects_pods() {
        return;
    }
    let groups = cluster.selected_backends(service);
    if let Some(finding) = first_if_all(&groups, |selected| fault(service, selected, cluster)) {
        findings.report(finding);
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
    // A pod or a Job is left out if its owner is listed too.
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
    let message = format!(
        "{} selects the pods of a Job along with long-running ones",
        service.meta
    );
    let finding = service
        .meta
        .finding(message)
        .pointer("/spec/selector")
        .related(server.meta().related("workload", "selects", ""))
        .all_related(
            jobs.iter()
                .map(|job| job.meta().related("job", "also selects", "")),
            jobs.len(),
        )
        .advice("add a label that only the long-running pods have to the selector");
    // The controllers give a pod no port for a name that it lacks. A headless Service's DNS name
    // lists the pod all the same.
    let mut targets = service.ports.iter().map(|port| &port.target);
    let gets_requests =
        service.is_headless() || targets.any(|target| matches!(target, PortRef::Number(_)));
    Some(if gets_requests {
        finding
    } else {
        finding.at_most(Severity::Info)
    })
}
