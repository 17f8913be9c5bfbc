use crate::cluster::context::Context;
use crate::model::EndpointSet;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-ip-mismatch",
    topic: CORE,
    summary: "A Service publishes an address that its pod does not have",
    finds: "An endpoint whose pod is running with another address.",
    example: "`web-0` has 10.244.1.11 since its node restarted. The EndpointSlice still lists \
        10.244.1.10.",
    hurts: "The pod gets no traffic. Its share goes to the old address.",
    remedy: "Label the Service, so that the controllers write its endpoints again.",
    exempt: "Endpoints that a person or another controller writes.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::SET_ADDRESSES,
        Prerequisite::PodStatus,
        Prerequisite::SERVICES,
    ],
    also_reads: &[Kind::Node],
    checks: &[Check::EndpointSet(check)],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    if endpoint::managing_service(set, context, findings).is_none() {
        return;
    }
    for endpoint in set.pod_endpoints() {
        if let Some(state) = endpoint::target_state(set, endpoint, context, findings)
            && let TargetState::Elsewhere(pod) = &state
        {
            let rest = format!(" for a pod that has {}", pod.address_list());
            findings.report(endpoint::stale_finding(
                (set, endpoint),
                &state,
                (&rest, "has another address"),
                context,
            ));
        }
    }
}
