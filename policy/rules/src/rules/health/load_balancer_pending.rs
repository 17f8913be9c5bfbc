use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::tables::Tables;
use crate::model::{Explanation, Fingerprint, LoadBalancer, Service};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "load-balancer-pending",
    topic: HEALTH,
    summary: "A Service's load balancer has no address",
    finds: "A Service of type LoadBalancer that has had no address and no host name for 10 minutes. The finding gives \
        the reason of the Service's newest Warning or condition.",
    example: "MetalLB's pool has no address left, and kubectl shows `<pending>`.",
    hurts: "Clients outside the cluster have no address to connect to.",
    remedy: "Read the Service's Events, or run `podsane why service/NAME`. If it has none, check that the cluster runs \
        a load balancer controller for the Service's class.",
    exempt: "Manifests, Services with `externalIPs`, and Services that were written in the last 10 minutes.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES],
    also_reads: &[Kind::Event],
    checks: &[
        Check::ServiceInCluster(check),
        Check::Rows(&[Kind::ServiceRow], check_rows),
    ],
};

/// Clouds take a few minutes to make a load balancer.
const PROVISIONING_SECONDS: u64 = 600;

fn check(service: &Service, cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let Some(load_balancer) = service.pending_load_balancer() else {
        return;
    };
    // A log may lack the controller's write of the status.
    if cluster.scope.log_may_lack(Kind::Service, None) {
        findings.unchecked(service.meta.source, Kind::Service, &service.meta.namespace);
        return;
    }
    // Its last write may be the one that gave it this type.
    let since = service.meta.created.max(service.written);
    if !since.is_some_and(|since| context.clock.has_lasted(since, PROVISIONING_SECONDS)) {
        return;
    }
    // Only the reason is given, since an Event's message can hold a secret.
    let explanation = explanation(service, load_balancer, cluster);
    let cause = explanation
        .map(|it| format!(": {}", it.reason))
        .unwrap_or_default();
    let step = remedy(service, load_balancer, explanation.is_some(), context);
    let message = format!(
        "the load balancer of {} has no address{cause}",
        service.meta
    );
    findings.report(
        service
            .meta
            .finding(message)
            .pointer("/status/loadBalancer")
            .onset(Onset::certain(since))
            .impact(false, "clients outside the cluster have no address for it")
            .step(step),
    );
}

/// The Service's newest Warning, or else its failed condition.
pub(crate) fn explanation<'a>(
    service: &Service,
    load_balancer: &'a LoadBalancer,
    cluster: &'a Cluster,
) -> Option<&'a Explanation> {
    let events = cluster.events_of(&service.meta.reference()).iter();
    // The endpoint controllers also report on a Service, as in FailedToUpdateEndpointSlices.
    let is_of_load_balancer = |warning: &Explanation| {
        !warning.reason.contains("Endpoint") && !warning.reason.contains("Topology")
    };
    let warnings = events.filter(|event| {
        !Fingerprint::differ(service.meta.uid, event.object_uid)
            && event.warning.as_ref().is_some_and(is_of_load_balancer)
    });
    let newest = warnings
        .max_by_key(|event| event.last)
        .and_then(|event| event.warning.as_ref());
    newest.or(load_balancer.failed_condition.as_ref())
}

pub(crate) fn remedy(
    service: &Service,
    load_balancer: &LoadBalancer,
    is_explained: bool,
    context: &Context<'_>,
) -> Step {
    match &load_balancer.class {
        _ if is_explained => Step::command(
            "read what the load balancer's controller says",
            context.kubectl.on("describe", &[service.meta.reference()]),
        ),
        Some(class) => Step::advice(format!(
            "check that a load balancer controller runs for the class {class}"
        )),
        None => Step::advice("check that the cluster runs a load balancer controller"),
    }
}

/// kubectl prints `<pending>` only for a Service that has no `externalIPs` either.
fn check_rows(tables: &Tables<'_>, findings: &mut Findings<'_>) {
    for row in tables.services.iter().filter_map(|service| service.row) {
        let is_old = row
            .age
            .is_some_and(|age| age.unsigned_abs() >= PROVISIONING_SECONDS);
        if row.is_pending && is_old {
            let message = format!("the load balancer of {} has no address", row.meta);
            findings.report(
                (row.meta.finding(message))
                    .impact(false, "clients outside the cluster have no address for it")
                    .advice("read the Service's Events, and check that the cluster runs a load balancer controller"),
            );
        }
    }
}
