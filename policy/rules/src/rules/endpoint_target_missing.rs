use super::{CORE, Check, Rule};
use crate::entry::{self, Standing};
use crate::finding::Findings;
use crate::model::Set;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Kind, Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-target-missing",
    topic: CORE,
    summary: "A Service publishes an address for a pod or node that is gone",
    finds: "An entry whose `targetRef` names a Pod or Node that does not exist, or that has another uid. It is a \
        warning if it rests only on the object's absence from an input that nobody vouched for; `--complete` \
        vouches.",
    hurts: "The set has stopped following the cluster. Connections to the address time out until some other pod \
        gets it.",
    remedy: "Annotate the Service so that the controllers write its entries again. If the entry stays, check that \
        kube-controller-manager is healthy and that no webhook refuses its writes.",
    exempt: "Targets in namespaces for which the input has no pods.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    reads: &[fields::SETS, fields::PODS, fields::NODES, fields::SERVICES],
    prerequisites: &[Prerequisite::SETS, Prerequisite::AnyOf(&[Kind::Pod, Kind::Node])],
    checks: &[Check::Set(check)],
};

fn check(set: &Set, context: &Context<'_>, findings: &mut Findings) {
    for entry in &set.entries {
        if let Some(target) = &entry.target
            && let Some(Standing::Missing { proof, changed }) = entry::standing(set, entry, context, findings)
        {
            let rest = if target.kind == Kind::Node { " for a node that is gone" } else { " for a pod that is gone" };
            findings.report(
                entry::finding(set, entry, rest)
                    .party(entry::missing_party(target, proof))
                    .pointer(entry.pointer() + "/targetRef")
                    .help(entry::refresh_help(set, context))
                    .at_most(proof.map_or(Severity::Error, |proof| proof.ceiling()))
                    .until_settled(Severity::Info, &context.clock, changed.max(set.meta.changed)),
            );
        }
    }
}
