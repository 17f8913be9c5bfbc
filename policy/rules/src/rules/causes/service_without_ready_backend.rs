use rustc_hash::FxHashMap;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{Meta, Service};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::remedy::Step;
use crate::report::wording::{counted, listed};
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CAUSES, Check, Rule};
use crate::rules::shared::cluster_dns::is_cluster_dns;
use crate::rules::shared::replicas::{Replicas, describe_wanted, effect_of_no_backend};
use crate::rules::shared::shown_service;
use crate::rules::shared::trouble::{Trouble, is_starting};
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-without-ready-backend",
    topic: CAUSES,
    summary: "A Service should have pods, and none is Ready",
    finds: "A Service whose pods are all not Ready, or whose workload wants pods and has none running. The finding \
        says why. It is an error for cluster DNS, and for the backend of an APIService or of a webhook that fails \
        closed. It is info while the pods start for the first time, within the time that their probes allow.",
    example: "Both pods of `cart` are killed for lack of memory.",
    hurts: "The Service refuses every connection. If it is headless, its name does not resolve.",
    remedy: "Fix what the finding names. `podsane why service/NAME` also quotes the pods' events.",
    exempt: "Services that are scaled to zero, publish pods that are not ready, select only Jobs, or have ready \
        backends in another cluster. A last pod that is terminating still gets traffic while it is Ready.",
    default_level: Some(Severity::Warning),
    lag: true,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::PodStatusOrEndpoints],
    also_reads: &[
        Kind::Node,
        Kind::Endpoints,
        Kind::EndpointSlice,
        Kind::Deployment,
        Kind::StatefulSet,
        Kind::DaemonSet,
        Kind::Rollout,
        Kind::ValidatingWebhook,
        Kind::MutatingWebhook,
        Kind::ApiService,
    ],
    checks: &[
        Check::Cluster(check),
        Check::Rows(
            &[Kind::ServiceRow, Kind::EndpointsRow, Kind::EndpointSliceRow],
            shown_service::report_no_ready_backend,
        ),
    ],
};

/// A message names this many different troubles. The related pods show the others.
const MOST_TROUBLES: usize = 3;

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let callers = api_server_callers(cluster);
    let has_default_level = context.settings.chosen_level(RULE.name).is_none();
    for service in &cluster.services {
        let meta = &service.meta;
        if !service.selects_pods() || meta.is_terminating() || has_backend(service, cluster) {
            continue;
        }
        let replicas = Replicas::of_service(service, cluster);
        let lacks_wanted_pods =
            shows_no_endpoint(service, cluster) && replicas.wanting().next().is_some();
        let finding = if replicas.active().next().is_some() {
            with_unready_pods(service, &replicas, context)
        } else if !meta.from_cluster {
            continue;
        } else if !shows_pods(service, cluster) && !lacks_wanted_pods {
            findings.unchecked(meta.source, Kind::Pod, &meta.namespace);
            continue;
        } else if let Some(finding) = without_pods(service, &replicas, cluster, context) {
            finding
        } else {
            continue;
        };

        let caller = callers.get(&(&*meta.namespace, &*meta.name));
        let effect = match caller {
            _ if is_cluster_dns(service) => "pods cannot look names up",
            Some(_) => "requests to the API server that need it fail",
            None => effect_of_no_backend(service),
        };
        let wanted = counted(replicas.wanted(), "pod");
        let mut finding = finding.impact(true, format!("0 of {wanted} ready, so {effect}"));
        if let Some(caller) = caller {
            finding
                .related
                .insert(0, caller.related("referrer", "needed by", ""));
        }
        if has_default_level && (caller.is_some() || is_cluster_dns(service)) {
            findings.report_at_level(Severity::Error, finding);
        } else {
            findings.report(finding);
        }
    }
}

fn shows_pods(service: &Service, cluster: &Cluster) -> bool {
    let namespace = &service.meta.namespace;
    cluster.scope.covers(Kind::Pod, namespace).is_some()
        && !cluster.scope.has_undecodable(Kind::Pod, namespace)
}

/// A dump of a namespace with no pods cannot show that it has none. Empty endpoints show it.
fn shows_no_endpoint(service: &Service, cluster: &Cluster) -> bool {
    let sets = cluster.sets_of(service);
    !sets.is_empty() && sets.iter().all(|set| set.all_endpoints().next().is_none())
}

fn has_backend(service: &Service, cluster: &Cluster) -> bool {
    let takes_unready = service.publishes_unready || service.tolerates_unready;
    // A terminating pod that is Ready still serves while there is no other.
    let mut pods = cluster.selected_pods(service);
    pods.any(|pod| (pod.ready || takes_unready) && !pod.is_terminal())
        || !cluster.outside_backends(service).is_empty()
}

/// The APIServices and the webhooks that fail closed, by the namespace and name of their Service.
fn api_server_callers(cluster: &Cluster) -> FxHashMap<(&str, &str), &Meta> {
    let mut callers = FxHashMap::default();
    for referrer in &cluster.referrers {
        for reference in referrer.references.iter().filter(|it| it.fails_closed) {
            let namespace = reference.namespace.as_deref().unwrap_or_default();
            let caller = callers
                .entry((namespace, &*reference.name))
                .or_insert(&referrer.meta);
            if referrer.meta.sort_key() < caller.sort_key() {
                *caller = &referrer.meta;
            }
        }
    }
    callers
}

fn with_unready_pods(service: &Service, replicas: &Replicas<'_>, context: &Context<'_>) -> Finding {
    let failing = || replicas.active().filter(|pod| !is_starting(pod, context));
    let is_first_start = failing().next().is_none();
    let troubles = if is_first_start {
        Trouble::of_all(replicas.active(), context)
    } else {
        Trouble::of_all(failing(), context)
    };
    let reasons: Vec<_> = troubles
        .iter()
        .take(MOST_TROUBLES)
        .map(Trouble::describe)
        .collect();
    let reasons = if is_first_start {
        "still starting".into()
    } else {
        listed(&reasons, "or")
    };
    let message = format!(
        "{} has no ready backend: its pods are {reasons}",
        service.meta
    );
    let related = replicas.active().map(|pod| {
        pod.meta
            .related("selected", "selects", Trouble::of(pod, context).describe())
    });
    let since = failing().map(|pod| pod.ready_changed).max().flatten();
    let first = troubles[0].pods[0];
    let finding = service
        .meta
        .finding(message)
        .all_related(related, replicas.active().count())
        .onset(Onset::at(since.max(service.meta.created)))
        .path([
            Hop::to(&service.meta.reference()),
            Hop::named("Endpoint", &first.address_list()),
            Hop::to(&first.meta.reference()).broken("is not Ready"),
        ])
        .hop_to_node(first.node.as_ref());
    if is_first_start {
        let describe = context.kubectl.on("describe", &[first.meta.reference()]);
        let step = Step::command("wait for the pods, or read their events", describe);
        finding.at_most(Severity::Info).step(step)
    } else {
        finding.step(troubles[0].remedy(context))
    }
}

/// None unless a workload asks for pods.
fn without_pods(
    service: &Service,
    replicas: &Replicas<'_>,
    cluster: &Cluster,
    context: &Context<'_>,
) -> Option<Finding> {
    let workload = replicas.wanting().next()?;
    let message = format!(
        "{} has no ready backend: {} {}, and none is running",
        service.meta,
        workload.meta,
        describe_wanted(workload)
    );
    let sets = cluster.sets_of(service);
    let created = service.meta.created.max(workload.meta.created);
    let onset = match replicas.last_loss() {
        Some(since) => Onset::at(created.max(Some(since))),
        None => Onset::after(
            sets.iter()
                .map(|set| set.written_after)
                .fold(created, Ord::max),
        ),
    };
    // Without a condition that says so, the pods may only have been listed before the workload made
    // them.
    let is_racing = workload.unavailable_since.is_none()
        && (context
            .view
            .may_follow_pods(&workload.meta, None, created, &context.clock)
            || sets.iter().any(|set| context.is_newer_than_pods(set)));
    let related = replicas
        .wanting()
        .map(|it| it.meta.related("workload", "selects", describe_wanted(it)));
    let finding = service
        .meta
        .finding(message)
        .all_related(related, replicas.wanting().count())
        .onset(onset.unconfirmed_if(is_racing))
        .path([
            Hop::to(&service.meta.reference()),
            Hop::to(&workload.meta.reference()).broken("has no running pod"),
        ])
        .step(Step::command(
            "read why the workload has no pods",
            context.kubectl.on("describe", &[workload.meta.reference()]),
        ));
    Some(finding)
}
