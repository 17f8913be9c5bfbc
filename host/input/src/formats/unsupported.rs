//! Formats that people expect to work, and that get a hint instead.

use podsane_objects::text::sniff::{contains, first_content, resembles_objects};

use super::format::Format;

pub const FORMAT: Format = Format {
    recognises: |text| reason(text.head()).is_some(),
    read: |text, sink| sink.refuse(text.file, reason(text.head()).unwrap_or_default()),
};

/// Why a text cannot hold objects, if its look alone tells.
fn reason(head: &[u8]) -> Option<&'static str> {
    let first = first_content(head);
    let is_json = first.starts_with(b"{") || first.starts_with(b"[");
    let is_heading =
        |start: &[u8]| first.starts_with(start) && !first.iter().any(u8::is_ascii_lowercase);
    if matches!(
        head,
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', ..]
            | [b'7', b'z', 0xbc, ..]
            | [b'R', b'a', b'r', b'!', 0x1a, ..]
    ) {
        Some("an archive format that podsane does not read; extract it and pass the folder")
    } else if head[..head.len().min(512)].contains(&0) && !resembles_objects(first_lines(head)) {
        Some("binary data")
    } else if is_heading(b"NAME ") || is_heading(b"NAMESPACE ") || is_heading(b"LAST SEEN ") {
        Some("kubectl's table output; add `-o json` to the command")
    } else if first.starts_with(b"Name:  ") && contains(head, "\nLabels:  ") {
        Some("the output of `kubectl describe`; use `kubectl get -o json`")
    } else if is_json && contains(head, r#"\"auditID\":"#) && !resembles_objects(head) {
        Some(
            "audit events in a log store's strings; unwrap them with `jq -r '.. | strings | select(test(\"auditID\"))'`",
        )
    } else if is_json && contains(&head[..head.len().min(4096)], "\"protoPayload\"") {
        Some(
            "Google Cloud's audit log, which is not in Kubernetes' format; use `serve --log-addresses` or a watch",
        )
    } else {
        None
    }
}

fn first_lines(head: &[u8]) -> &[u8] {
    &head[..memchr::memchr(0, head).unwrap_or(head.len())]
}
