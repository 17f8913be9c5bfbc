//! Formats that people expect to work, and that get a hint instead.

use podsane_objects::text::sniff::{contains, resembles_objects, starts_as_json};

use super::format::TextFormat;

pub const FORMAT: TextFormat = TextFormat {
    recognises: |text| reason(text.head()).is_some(),
    read: |text, sink| sink.refuse(text.file, reason(text.head()).unwrap_or_default()),
};

/// Says why a file cannot be read as text, if its first bytes tell.
fn reason(head: &[u8]) -> Option<&'static str> {
    let first_nul = memchr::memchr(0, &head[..head.len().min(512)]);
    if matches!(
        head,
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', ..]
            | [b'7', b'z', 0xbc, ..]
            | [b'R', b'a', b'r', b'!', 0x1a, ..]
    ) {
        Some("an archive format that podsane does not read; extract it and pass the folder")
    } else if first_nul.is_some_and(|at| !resembles_objects(&head[..at])) {
        Some(
            "it holds NUL bytes, as binary data or UTF-16 without a byte order mark does; save it as UTF-8",
        )
    } else if !head.contains(&b'\n') && head.trim_ascii().contains(&b'\r') && !starts_as_json(head)
    {
        Some("its lines end in a carriage return alone; convert them with `tr '\\r' '\\n'`")
    } else {
        None
    }
}

/// Names the log that a text seems to be. A dump may quote these words too, so this counts only if it had no object.
pub fn unread_log(head: &[u8]) -> Option<&'static str> {
    if contains(head, "\"protoPayload\"") {
        Some(
            "Google Cloud's audit log, which is not in Kubernetes' format; use `serve --log-addresses` or a watch",
        )
    } else if contains(head, "auditID\\\":") || contains(head, "auditID\"\":") {
        Some(
            "audit events in a log store's strings; export them as JSON, and unwrap them with \
             `jq -r '.. | strings | select(test(\"auditID\"))'`",
        )
    } else if contains(head, "AKSAudit")
        || (contains(head, "AuditId") && contains(head, "RequestUri"))
    {
        Some(
            "Azure's AKSAudit table, which is not in Kubernetes' format; export the category kube-audit from \
             AzureDiagnostics or a storage account, or use `serve --log-addresses`",
        )
    } else {
        None
    }
}
