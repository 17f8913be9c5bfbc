use crate::cluster::context::Context;
use crate::model::{EndpointSet, Writer};
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-target-missing",
    topic: CORE,
    summary: "A Service publishes an address for a pod or node that is gone",
    finds: "An endpoint whose `targetRef` names a Pod or Node that does not exist, or that has another uid. It is a \
        warning if it rests only on the object's absence from an input that nobody vouched for; `--complete` \
        vouches. It is info in a set of a third-party controller, since Cilium ClusterMesh, Karmada and Submariner \
        list the pods of other clusters.",
    example: "`web-0` was deleted an hour ago. The Endpoints of `web` still list it.",
    hurts: "The set has stopped following the cluster. Connections to the address time out until some other pod gets \
        it.",
    remedy: "Label the Service so that the controllers write its endpoints again. If the endpoint stays, check that \
        kube-controller-manager is healthy and that no webhook refuses its writes.",
    exempt: "Targets in namespaces for which the input has no pods.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::SETS,
        Prerequisite::AnyOf(&[Kind::Pod, Kind::Node]),
    ],
    also_reads: &[Kind::Service],
    checks: &[Check::EndpointSet(check)],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    for endpoint in &set.endpoints {
        if let Some(target) = &endpoint.target
            && let Some(state @ (TargetState::Gone(_) | TargetState::Replaced(_))) =
                endpoint::target_state(set, endpoint, context, findings)
        {
            let is_foreign = set.writer == Writer::ThirdParty;
            let rest = match target.kind {
                _ if is_foreign => {
                    " for a target that is not in this cluster, and may be in another"
                }
                Kind::Node => " for a node that is gone",
                _ => " for a pod that is gone",
            };
            let mut finding =
                endpoint::stale_finding((set, endpoint), &state, (rest, "is gone"), context);
            if is_foreign {
                finding = Finding {
                    impact: None,
                    path: Vec::new(),
                    remedy: Vec::new(),
                    ..finding.at_most(Severity::Info)
                };
                for target in &mut finding.related {
                    target.detail = "not in this cluster".into();
                }
                finding = finding
                    .advice("if no other cluster has it, check the controller that lists it");
            }
            findings.report(finding.pointer(endpoint.pointer() + "/targetRef"));
        }
    }
}
