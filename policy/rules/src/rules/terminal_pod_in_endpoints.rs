use super::{CORE, Check, Rule};
use crate::entry::{self, Standing};
use crate::finding::Findings;
use crate::model::Set;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "terminal-pod-in-endpoints",
    topic: CORE,
    summary: "A Service publishes the address of a pod that has finished",
    finds: "An entry of an Endpoints or EndpointSlice whose `targetRef` is a pod in phase Succeeded or Failed, \
        whether the entry is ready or not and whoever wrote it. A finished pod never comes back, so the \
        finding needs no time to settle.",
    hurts: "A finished pod's address is released, and the next pod on that node may get it. Clients that use \
        unready entries, such as those of a Service with `publishNotReadyAddresses`, then reach nothing or a \
        stranger. kube-controller-manager 1.22.0 to 1.22.10, 1.23.0 to 1.23.7 and 1.24.0 to 1.24.1 keep \
        evicted pods listed (kubernetes/kubernetes#109414). Later versions, 1.34 among them, still keep a \
        pod that was already unready when it finished.",
    remedy: "Annotate the Service, which makes the controllers write its entries again. Annotating the pod does \
        not. On the versions named above, delete the pod and upgrade, or let the webhook repair the writes.",
    exempt: "A pod that is only terminating, or that has no status.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    reads: &[fields::SETS, fields::PODS, fields::SERVICES],
    prerequisites: &[Prerequisite::SETS, Prerequisite::PodStatus],
    checks: &[Check::Set(check)],
};

fn check(set: &Set, context: &Context<'_>, findings: &mut Findings) {
    for entry in entry::of_pods(set) {
        if let Some(Standing::Terminal(pod)) = entry::standing(set, entry, context, findings) {
            let finding = entry::finding(set, entry, " for a pod that has finished");
            findings.report(finding.party(pod.party("target", "listed for")).help(entry::refresh_help(set, context)));
        }
    }
}
