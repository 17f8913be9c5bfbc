//! The kinds whose writes the audit logs seem to lack. Their objects would stand still while the others move on.

use std::collections::BTreeMap;
use std::sync::Arc;

use podsane_objects::kind::GroupKind;

use super::extent::Log;
use super::missed::MissedWrites;

/// A running cluster writes these together.
const WRITTEN_TOGETHER: [(&str, &str); 3] = [
    ("", "Pod"),
    ("", "Endpoints"),
    ("discovery.k8s.io", "EndpointSlice"),
];
/// Fewer writes may well have been followed by none.
const TELLING_WRITES: usize = 10;

/// Each such kind with the reason, given how many writes the logs show of every kind in the input.
pub fn unfollowed(
    writes: &BTreeMap<Arc<GroupKind>, usize>,
    logs: &[Log],
    missed: MissedWrites,
) -> BTreeMap<Arc<GroupKind>, String> {
    let together = || {
        writes.iter().filter(|(own, _)| {
            WRITTEN_TOGETHER
                .iter()
                .any(|(group, kind)| own.is(group, kind))
        })
    };
    let is_busy = together().any(|(_, count)| *count >= TELLING_WRITES);
    let lacks_status = logs.iter().all(|log| !log.has_pod_status)
        && logs
            .iter()
            .map(|log| log.pods_without_address)
            .sum::<usize>()
            >= TELLING_WRITES;
    let no_write_of = |resource: &str| {
        format!(
            "the audit log has no write of {resource}, so its policy may leave them out; if it does not, pass --complete"
        )
    };
    let lacking = |(kind, count): (&Arc<GroupKind>, &usize)| {
        let reason = match count {
            0 if is_busy => no_write_of(&kind.plural()),
            _ if lacks_status && kind.is("", "Pod") => no_write_of("pods/status"),
            _ if missed.are_many() => format!(
                "{}; add them or, if none is, pass --complete",
                missed.reason()?
            ),
            _ => return None,
        };
        Some((kind.clone(), reason))
    };
    together().filter_map(lacking).collect()
}

/// One for each reason.
pub fn notes(unfollowed: &BTreeMap<Arc<GroupKind>, String>) -> impl Iterator<Item = String> {
    let mut kinds_by_reason = BTreeMap::<_, Vec<_>>::new();
    for (kind, reason) in unfollowed {
        kinds_by_reason
            .entry(reason)
            .or_default()
            .push(kind.to_string());
    }
    kinds_by_reason
        .into_iter()
        .map(|(reason, kinds)| format!("{} objects are left out: {reason}", kinds.join(", ")))
}
