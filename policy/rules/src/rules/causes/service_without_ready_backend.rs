use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::cluster::{Cluster, Lifetime};
use crate::model::{Pod, Service};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::remedy::Step;
use crate::report::wording::{counted, listed};
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CAUSES, Check, Rule};
use crate::value::order;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-without-ready-backend",
    topic: CAUSES,
    summary: "A Service selects pods, and none of them is Ready",
    finds: "A Service that selects running or pending pods, none of which is Ready. The finding says why: a crash \
        loop, an image, scheduling, a probe, a readiness gate or a lost node.",
    example: "Both pods of `cart` are in CrashLoopBackOff.",
    hurts: "The Service refuses every connection.",
    remedy: "Mend what the finding names. `podsane why service/NAME` shows each pod.",
    exempt: "Services that are scaled to zero, have `publishNotReadyAddresses` or select only Jobs. Services whose \
        pods all show no error and started in the last 5 minutes, or within what their probes allow.",
    default_level: Some(Severity::Warning),
    lag: true,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::PodStatus],
    also_reads: &[Kind::Node],
    checks: &[Check::Cluster(check)],
};

/// How long a pod that shows no error may take to turn Ready.
const STARTING_SECONDS: u64 = 300;

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let follows_readiness = |service: &Service| {
        service.selects_pods() && !service.publishes_unready && !service.tolerates_unready
    };
    for service in cluster
        .services
        .iter()
        .filter(|service| follows_readiness(service) && !service.meta.is_terminating())
    {
        // A terminating pod that is Ready still serves while there is no other.
        if cluster
            .selected_pods(service)
            .any(|pod| pod.ready && !pod.is_terminal())
        {
            continue;
        }
        let mut pods: Vec<_> = cluster
            .selected_pods(service)
            .filter(|pod| pod.is_active() && Lifetime::of(pod) == Lifetime::LongRunning)
            .collect();
        order::sort_by(&mut pods, |a, b| a.meta.name.cmp(&b.meta.name));
        let Some(first) = pods
            .first()
            .filter(|_| !pods.iter().all(|pod| is_starting(pod, context)))
        else {
            if service.meta.from_cluster
                && cluster
                    .scope
                    .covers(Kind::Pod, &service.meta.namespace)
                    .is_none()
            {
                findings.unjudged(service.meta.source, Kind::Pod, &service.meta.namespace);
            }
            continue;
        };
        let why = |pod: &Pod| match cluster.node_of(pod) {
            Some(node) if node.lost => "on a lost node".into(),
            _ => pod.why_unready(),
        };
        let mut reasons: Vec<_> = pods.iter().map(|pod| why(pod)).collect();
        order::sort(&mut reasons);
        reasons.dedup();
        let message = format!(
            "{} has no ready backend: its pods are {}",
            service.meta,
            listed(&reasons, "or")
        );
        let failing = pods.iter().filter(|pod| !is_starting(pod, context));
        let since = failing
            .map(|pod| pod.ready_changed)
            .max()
            .flatten()
            .max(service.meta.created);
        findings.report(
            (service.meta.finding(message))
                .all_related(
                    pods.iter()
                        .map(|pod| pod.meta.related("selected", "selects", why(pod))),
                    pods.len(),
                )
                .onset(Onset::at(since))
                .impact(
                    true,
                    format!(
                        "0 of {} ready, so it refuses every connection",
                        counted(pods.len(), "pod")
                    ),
                )
                .path([
                    Hop::to(&service.meta.reference()),
                    Hop::named("Endpoint", &first.address_list()),
                    Hop::to(&first.meta.reference()).broken("is not Ready"),
                ])
                .hop_to_node(first.node.as_ref())
                .step(Step::command(
                    "find out why",
                    context.kubectl.on("describe", &[first.meta.reference()]),
                )),
        );
    }
}

/// It is new, or within what its probes allow, and nothing says that it has failed.
fn is_starting(pod: &Pod, context: &Context<'_>) -> bool {
    let extras = pod.extras();
    let has_failed = extras
        .and_then(|it| it.waiting.as_deref())
        .is_some_and(|it| !matches!(it, "ContainerCreating" | "PodInitializing"));
    let patience = extras
        .iter()
        .flat_map(|it| &it.unready)
        .map(|it| it.probe_budget)
        .fold(STARTING_SECONDS, u64::max);
    !has_failed
        && pod
            .sandbox_changed
            .is_some_and(|started| !context.clock.has_lasted(started, patience))
}
