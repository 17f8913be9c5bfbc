use crate::cluster::context::Context;
use crate::cluster::tables::Tables;
use crate::model::EndpointSet;
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::rules::shared::endpoint::{self, TargetState};
use crate::rules::shared::listed_address::{self, Staleness};
use crate::value::kind::KINDS;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-ip-reused",
    topic: CORE,
    summary: "A stale endpoint sends traffic to another pod that has the address now",
    finds: "An endpoint whose pod has finished, is gone or has another address, while a different \
        pod holds the address. It has the severity of the finding for the stale endpoint, unless \
        you set a level.",
    example: "`shop/web` lists 10.244.1.10 for an evicted pod. `billing/ledger-0` has that address \
        now.",
    hurts: "Requests reach an unrelated pod. Clients get wrong answers or TLS errors, and data may \
        leak.",
    remedy: "Label the Service, so that the controllers write its endpoints again. If you wrote \
        the endpoint by hand, remove it.",
    exempt: "EndpointSlices of other controllers, which may list other networks.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: true,
    prerequisites: &[
        Prerequisite::SET_ADDRESSES,
        Prerequisite::POD_ADDRESSES,
        Prerequisite::AllNamespaces,
    ],
    also_reads: &[Kind::Service, Kind::Node],
    checks: &[
        Check::EndpointSet(check),
        Check::Rows(KINDS.endpoints_rows, check_rows),
    ],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    if !set.writer.is_built_in() {
        return;
    }
    for endpoint in set.pod_endpoints() {
        let Some(state) = endpoint::target_state(set, endpoint, context, findings) else {
            continue;
        };
        let stale_rule = match state {
            TargetState::Terminal(_) => &super::terminal_pod_in_endpoints::RULE,
            _ if context.in_review => continue,
            TargetState::Gone(_) | TargetState::Replaced(_) => {
                &super::endpoint_target_missing::RULE
            }
            TargetState::Elsewhere(_)
                if endpoint::managing_service(set, context, findings).is_some() =>
            {
                &super::endpoint_ip_mismatch::RULE
            }
            _ => continue,
        };
        let holders = endpoint
            .address
            .ip()
            .map(|ip| context.other_holders(ip, state.pod()))
            .unwrap_or_default();
        let Some(holder) = holders.first.first() else {
            continue;
        };
        let words = (" for a pod that no longer has it", "");
        let mut finding = endpoint::stale_finding((set, endpoint), &state, words, context)
            .all_related(holders.related("now held by"), holders.total);
        finding.onset = finding.onset.not_before(context.first_addressed(&holders));
        finding.path.truncate(2);
        finding
            .path
            .push(Hop::to(&holder.meta.reference()).broken("is not the pod that was meant"));
        finding = finding.hop_to_node(holder.node.as_ref());
        if context.settings.chosen_level(RULE.name).is_none()
            && let Some(level) = stale_rule.level(context.settings)
        {
            finding = finding.at_most(level);
        }
        findings.report(finding);
    }
}

fn check_rows(tables: &Tables<'_>, findings: &mut Findings<'_>) {
    listed_address::report(Staleness::Reused, tables, findings);
}
