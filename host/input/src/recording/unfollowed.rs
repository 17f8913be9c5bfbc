//! The kinds that an audit policy seems to leave out. Their objects would stand still while the others move on.

use std::collections::BTreeMap;
use std::sync::Arc;

use podsane_objects::kind::GroupKind;

use super::extent::Log;

/// A running cluster writes these together.
const WRITTEN_TOGETHER: [(&str, &str); 3] = [("", "Pod"), ("", "Endpoints"), ("discovery.k8s.io", "EndpointSlice")];
/// Fewer writes may well have been followed by none.
const TELLING_WRITES: usize = 10;

/// Each such kind with the reason, given how many writes the logs show of every kind in the input.
pub fn unfollowed(writes: &BTreeMap<Arc<GroupKind>, usize>, logs: &[Log]) -> BTreeMap<Arc<GroupKind>, String> {
    let together = || writes.iter().filter(|(own, _)| WRITTEN_TOGETHER.iter().any(|(group, kind)| own.is(group, kind)));
    let is_busy = together().any(|(_, count)| *count >= TELLING_WRITES);
    let lacks_status = logs.iter().all(|log| !log.has_pod_status)
        && logs.iter().map(|log| log.pods_without_address).sum::<usize>() >= TELLING_WRITES;
    let lacking = |(kind, count): (&Arc<GroupKind>, &usize)| {
        let resource = match count {
            0 if is_busy => kind.plural(),
            _ if lacks_status && kind.is("", "Pod") => "pods/status".into(),
            _ => return None,
        };
        let reason = format!(
            "the audit log has no write of {resource}, so its policy may leave them out; if it does not, pass --complete"
        );
        Some((kind.clone(), reason))
    };
    together().filter_map(lacking).collect()
}
