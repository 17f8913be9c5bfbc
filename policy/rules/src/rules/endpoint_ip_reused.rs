use super::{CORE, Check, Rule};
use crate::entry::{self, Standing};
use crate::finding::Findings;
use crate::model::{Set, Writer};
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-ip-reused",
    topic: CORE,
    summary: "A stale entry sends traffic to another pod that has the address now",
    finds: "An entry whose pod has finished, is gone or has another address, while a different pod holds the \
        entry's address. It comes on top of the finding for the stale entry, and is as grave as that one \
        unless you set its level.",
    hurts: "Traffic for one Service reaches an unrelated pod, often in another namespace. That gives wrong \
        answers and TLS errors, and may leak requests.",
    remedy: "Remove the stale entry: annotate the Service if the built-in controllers write it, or else edit the \
        set.",
    exempt: "Slices of third-party controllers, which may list addresses of other networks.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: true,
    reads: &[fields::SETS, fields::HOLDERS, fields::SERVICES],
    prerequisites: &[Prerequisite::SET_ADDRESSES, Prerequisite::POD_ADDRESSES, Prerequisite::AllNamespaces],
    checks: &[Check::Set(check)],
};

fn check(set: &Set, context: &Context<'_>, findings: &mut Findings) {
    if set.writer == Writer::ThirdParty {
        return;
    }
    for entry in entry::of_pods(set) {
        let (Some(ip), Some(target)) = (entry.address.ip(), &entry.target) else { continue };
        let (cause, old, proof, changed) = match entry::standing(set, entry, context, findings) {
            Some(Standing::Terminal(pod)) => (&super::terminal_pod_in_endpoints::RULE, Some(pod), None, None),
            _ if context.in_review => continue,
            Some(Standing::Missing { proof, changed }) => (&super::endpoint_target_missing::RULE, None, proof, changed),
            Some(Standing::Elsewhere(pod)) if entry::managing_service(set, context, findings).is_some() => {
                let changed = pod.meta.changed;
                (&super::endpoint_ip_mismatch::RULE, Some(pod), None, changed)
            }
            _ => continue,
        };
        let holders = context.rivals(ip, old.as_deref());
        if holders.total == 0 {
            continue;
        }
        let mut finding = entry::finding(set, entry, " for a pod that no longer has it")
            .party(old.map_or_else(|| entry::missing_party(target, proof), |pod| pod.party("target", "listed for")))
            .parties(holders.parties("now held by"), holders.total)
            .help(entry::refresh_help(set, context))
            .at_most(proof.map_or(Severity::Error, |proof| proof.ceiling()));
        // A requester reads a review's message, and may not learn of pods in other namespaces.
        if let (false, [old, new, ..]) = (context.in_review, &finding.related[..]) {
            finding.message += &format!(": it passed from {} to {}", old.object, new.object);
        }
        if cause.lag {
            let changed = changed.max(set.meta.changed).max(holders.changed());
            finding = finding.until_settled(Severity::Info, &context.clock, changed);
        }
        if let (None, Some(level)) = (context.settings.chosen_level(&RULE), context.settings.level(cause)) {
            finding = finding.at_most(level);
        }
        findings.report(finding);
    }
}
