use crate::cluster::context::Context;
use crate::model::EndpointSet;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "terminal-pod-in-endpoints",
    topic: CORE,
    summary: "A Service publishes the address of a pod that has finished",
    finds: "An endpoint of an Endpoints or EndpointSlice whose `targetRef` is a pod in phase Succeeded or Failed, \
        whether the endpoint is ready or not and whoever wrote it. A finished pod never comes back, so the finding \
        is confirmed at once. It is unconfirmed only while an ordinary ending is under way: the pod is being \
        deleted, or turned unready in the last 10 seconds and the controller has yet to react.",
    example: "`web-0` exits and is `Succeeded`. The slice of Service `web` still lists its address.",
    hurts: "A finished pod's address is released, and the next pod on that node may get it. Clients that use unready \
        endpoints, such as those of a Service with `publishNotReadyAddresses`, then reach nothing or a stranger. On \
        current Kubernetes any pod that exits by itself, or is evicted while unready, can stay listed: the kubelet \
        reports it unready first and finished later, and the controllers ignore a change of phase alone. \
        kube-controller-manager 1.22.0 to 1.22.10, 1.23.0 to 1.23.7 and 1.24.0 to 1.24.1 list finished pods in every \
        write (kubernetes/kubernetes#109414).",
    remedy: "Label the Service, which makes the controllers write its endpoints again. On the versions named above \
        the endpoint stays, so then delete the finished pod. `podsane serve` can do the first by itself, and can \
        repair the writes of those versions.",
    exempt: "A pod that is only terminating, or that has no status. In a review, an ordinary ending.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    prerequisites: &[Prerequisite::SETS, Prerequisite::PodStatus],
    also_reads: &[Kind::Service, Kind::Node],
    checks: &[Check::EndpointSet(check)],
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
