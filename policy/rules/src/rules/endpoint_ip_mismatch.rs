use super::{CORE, Check, Rule};
use crate::entry::{self, Standing};
use crate::finding::Findings;
use crate::model::Set;
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::wording::listed;
use crate::{Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-ip-mismatch",
    topic: CORE,
    summary: "A Service publishes an address that its pod does not have",
    finds: "An entry, in a set that the built-in controllers write, whose pod is live but lacks the entry's \
        address.",
    hurts: "The pod got a new address, as after a node restart, and the set did not follow. The pod gets no \
        traffic, and the old address gets all of its share.",
    remedy: "Annotate the Service so that the controllers write its entries again.",
    exempt: "Hand-written sets and those of third-party controllers, which may list a pod's other networks.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    reads: &[fields::SETS, fields::PODS, fields::SERVICES],
    prerequisites: &[Prerequisite::SET_ADDRESSES, Prerequisite::PodStatus, Prerequisite::SERVICES],
    checks: &[Check::Set(check)],
};

fn check(set: &Set, context: &Context<'_>, findings: &mut Findings) {
    if entry::managing_service(set, context, findings).is_none() {
        return;
    }
    for entry in entry::of_pods(set) {
        if let Some(Standing::Elsewhere(pod)) = entry::standing(set, entry, context, findings) {
            let own = listed(&pod.ips().map(|ip| ip.to_string()).collect::<Vec<_>>(), "and");
            let own = if own.is_empty() { "no address" } else { &own };
            findings.report(
                entry::finding(set, entry, &format!(" for a pod that has {own}"))
                    .party(pod.party("target", "listed for"))
                    .help(entry::refresh_help(set, context))
                    .until_settled(Severity::Info, &context.clock, pod.meta.changed.max(set.meta.changed)),
            );
        }
    }
}
