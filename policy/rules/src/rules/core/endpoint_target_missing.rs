use crate::cluster::context::Context;
use crate::cluster::tables::Tables;
use crate::model::{EndpointSet, SetWriter};
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::rules::shared::listed_address::{self, Staleness};
use crate::value::kind::KINDS;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-target-missing",
    topic: CORE,
    summary: "A Service publishes an address for a pod or node that is gone",
    finds: "An endpoint whose Pod or Node does not exist, or has another uid. If the object is \
        only absent from a dump, this is a warning unless you pass `--complete`.",
    example: "`web-0` was deleted an hour ago. The Endpoints of `web` still list it.",
    hurts: "Connections to the address time out, until another pod gets it.",
    remedy: "Label the Service, so that the controllers write its endpoints again. If the endpoint \
        stays, check kube-controller-manager and the webhooks that see its writes.",
    exempt: "Namespaces for which the input has no pods. Endpoints that another controller writes \
        are info, because their pods may be in another cluster.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::SETS,
        Prerequisite::AnyOf(&[Kind::Pod, Kind::Node]),
    ],
    also_reads: &[Kind::Service],
    checks: &[
        Check::EndpointSet(check),
        Check::Rows(KINDS.endpoints_rows, check_rows),
    ],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    for endpoint in &set.endpoints {
        if let Some(target) = &endpoint.target
            && let Some(state @ (TargetState::Gone(_) | TargetState::Replaced(_))) =
                endpoint::target_state(set, endpoint, context, findings)
        {
            let is_foreign = set.writer == SetWriter::ThirdParty;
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

fn check_rows(tables: &Tables<'_>, findings: &mut Findings<'_>) {
    listed_address::report(Staleness::Gone, tables, findings);
}
