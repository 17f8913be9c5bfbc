//! Tells the user which writes the audit logs do not show, because of their level or their size.

use std::collections::BTreeMap;

use podsane_objects::terminal::counted;

use crate::logs::LogSummary;
use crate::remarks::Remarks;

const NEEDED: &str = "podsane needs the level RequestResponse in the audit policy";

/// Whether the audit logs have writes, and show the object of none of them.
pub fn show_no_object(logs: &[LogSummary]) -> bool {
    logs.iter().all(|log| log.audit.shown == 0)
        && logs.iter().any(|log| !log.audit.below_level.is_empty())
}

/// It is a problem if the user named a log that is of no use, and otherwise a note.
pub fn report(logs: &[LogSummary], remarks: &mut Remarks) {
    let below_level = || logs.iter().filter(|log| !log.audit.below_level.is_empty());
    let named = below_level().find(|log| log.file.is_named());
    let (count, levels) = describe_levels(logs);
    if let Some(log) = named.filter(|_| show_no_object(logs)) {
        let message = format!("this audit log holds no objects: it has {levels}; {NEEDED}");
        remarks.problems.push(log.file.notice(None, message));
    } else if let Some(log) = below_level().next() {
        let writes = counted(count, "write");
        let message =
            format!("the audit log lacks the object of {writes}: it has {levels}; {NEEDED}");
        remarks.notes.push(log.file.notice(None, message));
    }

    if let Some(log) = logs.iter().find(|log| log.audit.truncated > 0) {
        let writes = counted(logs.iter().map(|log| log.audit.truncated).sum(), "write");
        let message = format!(
            "the audit log lacks the object of {writes}, first on this line; the API server \
             truncates events larger than its --audit-log-truncate-max-event-size"
        );
        let line = log.audit.first_truncated;
        remarks.notes.push(log.file.notice(line, message));
    }
}

/// How many writes are below the level, and a text such as "pods/status at the level Request".
fn describe_levels(logs: &[LogSummary]) -> (usize, String) {
    let mut count = 0;
    let mut resources_by_level = BTreeMap::<&str, Vec<&str>>::new();
    for ((resource, level), writes) in logs.iter().flat_map(|log| &log.audit.below_level) {
        count += writes;
        // Only these levels exist, and no message quotes other text from the input.
        let level = match &**level {
            level @ ("Metadata" | "Request") => level,
            _ => "unknown",
        };
        let resources = resources_by_level.entry(level).or_default();
        if !resources.contains(&&**resource) {
            resources.push(resource);
        }
    }
    let parts: Vec<_> = resources_by_level
        .iter()
        .map(|(level, resources)| format!("{} at the level {level}", resources.join(", ")))
        .collect();
    (count, parts.join(", and "))
}
