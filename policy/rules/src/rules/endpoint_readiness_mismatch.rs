use rustc_hash::FxHashSet;

use super::{Check, HEALTH, Rule};
use crate::cluster::Cluster;
use crate::entry::{self, Standing};
use crate::fields::{self, Read};
use crate::finding::Findings;
use crate::model::Writer;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-readiness-mismatch",
    topic: HEALTH,
    summary: "A Service's view of a pod's readiness is out of date",
    finds: "An entry, in a set that the built-in controllers write, whose readiness is not its pod's. An entry \
        should be ready if the Service has `publishNotReadyAddresses`, or if the pod is Ready and not \
        terminating.",
    hurts: "A healthy pod gets no traffic, or one that cannot serve still gets it. Often only the Endpoints or \
        only the slices freeze, so some clients fail and others do not.",
    remedy: "Annotate the Service so that the controllers write its entries again.",
    exempt: "A pod that has a correct copy in another slice, as while it is being moved, and Endpoints under the \
        old `service.alpha.kubernetes.io/tolerate-unready-endpoints` annotation.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    reads: &[
        fields::SETS,
        fields::PODS,
        fields::SERVICES,
        Read::Of(
            Kind::Service,
            &[
                "spec.publishNotReadyAddresses",
                "metadata.annotations.service.alpha.kubernetes.io/tolerate-unready-endpoints",
            ],
        ),
    ],
    prerequisites: &[Prerequisite::SETS, Prerequisite::PodStatus, Prerequisite::SERVICES],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings) {
    for sets in cluster.sets_by_service() {
        // What the Service's slices say, gathered at the first mismatch.
        let mut copies: Option<FxHashSet<_>> = None;
        for set in sets {
            let Some(service) = entry::managing_service(set, context, findings) else { continue };
            if service.tolerates_unready && !set.is_slice() {
                continue;
            }
            for entry in entry::of_pods(set) {
                let Some(Standing::Current(pod)) = entry::standing(set, entry, context, findings) else { continue };
                let ready = service.publishes_unready || pod.ready && !pod.meta.is_terminating();
                if entry.ready == ready {
                    continue;
                }
                let copies = copies.get_or_insert_with(|| {
                    let slices = sets.iter().filter(|set| set.is_slice() && set.writer == Writer::Controller);
                    let entries = slices.flat_map(|slice| &slice.entries);
                    entries
                        .filter_map(|copy| Some((copy.target_pod()?.reference(), copy.address.ip(), copy.ready)))
                        .collect()
                });
                if set.is_slice() && copies.contains(&(pod.meta.reference(), entry.address.ip(), ready)) {
                    continue;
                }
                let rest = match ready {
                    true if !pod.ready || pod.meta.is_terminating() => {
                        " as not ready, despite publishNotReadyAddresses"
                    }
                    true => " as not ready, but its pod is Ready",
                    false if pod.meta.is_terminating() => " as ready, but its pod is terminating",
                    false => " as ready, but its pod is not",
                };
                let changed = pod.meta.changed.max(set.meta.changed).max(service.meta.changed);
                findings.report(
                    entry::finding(set, entry, rest)
                        .party(pod.party("target", "listed for"))
                        .help(entry::refresh_help(set, context))
                        .until_settled(Severity::Info, &context.clock, changed),
                );
            }
        }
    }
}
