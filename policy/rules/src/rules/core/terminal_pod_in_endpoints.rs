use crate::cluster::context::Context;
use crate::cluster::tables::Tables;
use crate::model::EndpointSet;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::rules::shared::listed_address::{self, Staleness};
use crate::value::kind::KINDS;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "terminal-pod-in-endpoints",
    topic: CORE,
    summary: "A Service publishes the address of a pod that has finished",
    finds: "An endpoint whose pod has the phase Succeeded or Failed, whether the endpoint is ready \
        or not.",
    example: "`web-0` has exited, and the EndpointSlice of `web` still lists its address.",
    hurts: "The next pod on that node may get the address, and then gets requests that were not \
        meant for it. This can happen on any version of Kubernetes. Versions 1.22.0 to 1.22.10, \
        1.23.0 to 1.23.7, 1.24.0 and 1.24.1 always list finished pods \
        (kubernetes/kubernetes#109414).",
    remedy: "Label the Service, so that the controllers write its endpoints again. On the versions \
        above, delete the finished pod. `podsane serve` can fix both cases by itself.",
    exempt: "A pod that is only terminating. A pod that is being deleted or has only just ended is \
        info, and passes a review.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    prerequisites: &[Prerequisite::SETS, Prerequisite::PodStatus],
    also_reads: &[Kind::Service, Kind::Node],
    checks: &[
        Check::EndpointSet(check),
        Check::Rows(KINDS.endpoints_rows, check_rows),
    ],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    for endpoint in set.pod_endpoints() {
        if let Some(state @ TargetState::Terminal(_)) =
            endpoint::target_state(set, endpoint, context, findings)
        {
            let words = (" for a pod that has finished", "has finished");
            findings.report(endpoint::stale_finding(
                (set, endpoint),
                &state,
                words,
                context,
            ));
        }
    }
}

fn check_rows(tables: &Tables<'_>, findings: &mut Findings<'_>) {
    listed_address::report(Staleness::Finished, tables, findings);
}
