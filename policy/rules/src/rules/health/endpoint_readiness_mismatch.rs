use rustc_hash::FxHashSet;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::SetWriter;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-readiness-mismatch",
    topic: HEALTH,
    summary: "A Service's view of a pod's readiness is out of date",
    finds: "An endpoint that is ready while its pod is not, or the other way round.",
    example: "`web-0` has been unready for an hour, and its endpoint is still ready.",
    hurts: "A healthy pod gets no traffic, or a broken pod still gets it.",
    remedy: "Label the Service, so that the controllers write its endpoints again.",
    exempt: "Unready pods of a Service with `publishNotReadyAddresses`, and a pod that is moving \
        between two EndpointSlices.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::SETS,
        Prerequisite::PodStatus,
        Prerequisite::SERVICES,
    ],
    also_reads: &[Kind::Node],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for group in cluster.service_groups() {
        // This holds the endpoints of all the Service's slices. It is filled at the first mismatch.
        let mut copies: Option<FxHashSet<_>> = None;
        for set in &group.sets {
            let Some(service) = endpoint::managing_service(set, context, findings) else {
                continue;
            };
            if service.tolerates_unready && !set.is_slice() {
                continue;
            }
            for endpoint in set.pod_endpoints() {
                let Some(state) = endpoint::target_state(set, endpoint, context, findings) else {
                    continue;
                };
                let TargetState::Current(pod) = &state else {
                    continue;
                };
                let ready = service.publishes_unready || pod.ready && !pod.meta.is_terminating();
                if endpoint.ready == ready {
                    continue;
                }
                let copies = copies.get_or_insert_with(|| {
                    let endpoints = group
                        .slices()
                        .filter(|it| it.writer == SetWriter::Controller)
                        .flat_map(|it| &it.endpoints);
                    endpoints
                        .filter_map(|it| {
                            Some((it.target_pod()?.reference(), it.address.ip(), it.ready))
                        })
                        .collect()
                });
                if set.is_slice()
                    && copies.contains(&(pod.meta.reference(), endpoint.address.ip(), ready))
                {
                    continue;
                }
                let (words, since) = match ready {
                    true if !pod.ready || pod.meta.is_terminating() => (
                        (
                            " as not ready, despite publishNotReadyAddresses",
                            "gets no traffic",
                        ),
                        pod.meta.created,
                    ),
                    true => (
                        (
                            " as not ready, but its pod is Ready",
                            "is Ready, but gets no traffic",
                        ),
                        pod.ready_changed,
                    ),
                    false if pod.meta.is_terminating() => (
                        (" as ready, but its pod is terminating", "is terminating"),
                        pod.meta.deletion_requested(),
                    ),
                    false => (
                        (" as ready, but its pod is not", "is not Ready"),
                        pod.ready_changed,
                    ),
                };
                let onset = Onset::at(since.max(service.meta.created))
                    .unconfirmed_if(context.is_racing(set, &service));
                let finding =
                    endpoint::stale_finding((set, endpoint), &state, words, context).onset(onset);
                findings.report(if ready {
                    finding.impact(false, "the pod gets no traffic")
                } else {
                    finding
                });
            }
        }
    }
}
