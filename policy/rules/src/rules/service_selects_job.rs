use rustc_hash::FxHashSet;

use super::{Check, MANIFESTS, Rule};
use crate::cluster::{Backend, Cluster, Labelled, Role};
use crate::finding::Findings;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Finding, Party, Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "service-selects-job",
    topic: MANIFESTS,
    summary: "A Service also selects the pods of a Job",
    finds: "A selector that matches both a Job or CronJob and a long-running workload. A selector matches any \
        superset of its labels, so an extra label on the Job does not help.",
    hurts: "While the Job runs, its pods count as backends and get traffic that they cannot serve. When they \
        finish, they are the pods that the endpoint controllers are prone to leave listed.",
    remedy: "Add a label that only the long-running pods have to them and to the selector, or take one of the \
        selector's labels off the Job's template.",
    exempt: "A Service for Jobs only, a Job that declares the target port, and Jobs and pods that have finished.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    reads: &[fields::SERVICES, fields::SERVICE_PORTS, fields::BACKENDS],
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::BACKENDS],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings) {
    for service in cluster.services.iter().filter(|service| service.selects_pods()) {
        let serves = |job: &Backend| service.ports.iter().any(|port| job.blueprint().declares(port));
        let mut jobs: Vec<_> =
            cluster.selected_by(service).filter(|job| job.role() == Role::Job && !serves(job)).collect();
        // A Job speaks for its pods, and a CronJob for its Jobs.
        let all: FxHashSet<_> = jobs.iter().map(|job| job.meta().reference()).collect();
        jobs.retain(|job| !cluster.owners_of(job.meta()).iter().any(|owner| all.contains(owner)));
        if jobs.is_empty() {
            continue;
        }
        let Some(server) = cluster.selected_by(service).find(|backend| backend.role() == Role::LongRunning) else {
            continue;
        };
        findings.report(
            Finding::on(
                &service.meta,
                format!("{} selects the pods of a Job along with long-running ones", service.meta),
            )
            .pointer("/spec/selector")
            .party(Party::new(server.meta(), "workload", "selects", ""))
            .parties(jobs.iter().map(|job| Party::new(job.meta(), "job", "also selects", "")), jobs.len())
            .help("add a label that only the long-running pods have to the selector"),
        );
    }
}
