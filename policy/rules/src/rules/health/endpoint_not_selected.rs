use crate::cluster::context::Context;
use crate::model::EndpointSet;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-not-selected",
    topic: HEALTH,
    summary: "A Service publishes a pod that it no longer selects",
    finds: "An endpoint whose pod no longer matches the Service's selector.",
    example: "A pod was relabelled to take it out of service, and the EndpointSlice still lists \
        it.",
    hurts: "A pod that you took out of service still gets traffic.",
    remedy: "Label the Service, so that the controllers write its endpoints again.",
    exempt: "Endpoints that a person or another controller writes.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::SETS,
        Prerequisite::PodStatus,
        Prerequisite::SERVICES,
    ],
    also_reads: &[Kind::Node],
    checks: &[Check::EndpointSet(check)],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    let Some(service) = endpoint::managing_service(set, context, findings) else {
        return;
    };
    for endpoint in set.pod_endpoints() {
        if let Some(state) = endpoint::target_state(set, endpoint, context, findings)
            && let TargetState::Current(pod) = &state
            && !pod.template.labels.satisfy(&service.selector)
        {
            // A change of labels leaves no date.
            let changed = context
                .view
                .earliest_write(&pod.meta)
                .max(service.written)
                .max(context.last_write(set));
            let words = (" for a pod that it no longer selects", "is not selected");
            let finding = endpoint::stale_finding((set, endpoint), &state, words, context);
            findings.report(
                finding
                    .onset(Onset::after(changed).unconfirmed_if(context.is_racing(set, &service))),
            );
        }
    }
}
