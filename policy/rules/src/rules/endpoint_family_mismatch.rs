use super::{CORE, Check, Rule};
use crate::finding::Findings;
use crate::model::{AddressType, Set};
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::{Severity, entry, fields};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-family-mismatch",
    topic: CORE,
    summary: "A Service publishes an address of the wrong family",
    finds: "An address that is not of its slice's `addressType`, or an address in a set of the built-in \
        controllers whose family the Service lacks. Endpoints may hold only the Service's first family.",
    hurts: "kube-proxy programs each family apart, so it drops the entry, and the Service has fewer backends \
        than it seems to.",
    remedy: "Put each family in a slice of its own. If the controllers write the set, annotate the Service, and \
        check that its `ipFamilies` are those of its pods.",
    exempt: "Slices of type FQDN.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    reads: &[fields::SETS, fields::SERVICES],
    prerequisites: &[Prerequisite::SET_ADDRESSES],
    checks: &[Check::Set(check)],
};

fn check(set: &Set, context: &Context<'_>, findings: &mut Findings) {
    let families =
        entry::managing_service(set, context, findings).map(|service| service.families()).unwrap_or_default();
    for entry in set.ip_entries() {
        let Some(family) = entry.address.family() else { continue };
        let (rest, help) = match (set.address_type, families.first()) {
            (AddressType::Only(declared), _) if declared != family => {
                (format!(" in a slice of type {declared}"), format!("move it to a slice of type {family}"))
            }
            (_, Some(_)) if !families.contains(&family) => {
                (format!(", but is not an {family} Service"), entry::refresh_help(set, context))
            }
            (_, Some(&first)) if !set.is_slice() && first != family => {
                (format!(" in Endpoints, which hold only its first family, {first}"), entry::refresh_help(set, context))
            }
            _ => continue,
        };
        findings.report(entry::finding(set, entry, &rest).help(help));
    }
}
