//! What the start of a text says about the whole of it.

use memchr::memmem;

use super::console::is_console_message;

pub fn contains(text: &[u8], needle: &str) -> bool {
    memmem::find(text, needle.as_bytes()).is_some()
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

fn has_content(line: &[u8]) -> bool {
    !matches!(line.trim_ascii(), [] | [b'#' | b'%', ..] | b"---")
        && !line.starts_with(b"--- #")
        && !is_console_message(line)
}

/// The first line that is no comment, separator or console message.
pub fn first_content(text: &[u8]) -> &[u8] {
    lines(text)
        .find(|line| has_content(line))
        .unwrap_or_default()
}

/// The first bytes of content, without white space.
pub fn compact_start(head: &[u8]) -> Vec<u8> {
    let content = &head[memmem::find(head, first_content(head)).unwrap_or(0)..];
    content
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .take(64)
        .collect()
}

/// Whether a text that does not parse was meant to hold objects.
pub fn resembles_objects(head: &[u8]) -> bool {
    let is_api_version = |at: usize| {
        let after_key = head[at..]
            .strip_prefix(b"\"")
            .unwrap_or(&head[at..])
            .trim_ascii_start();
        let value = after_key
            .strip_prefix(b":")
            .unwrap_or_default()
            .trim_ascii_start();
        let value = value
            .strip_prefix(b"\"")
            .or(value.strip_prefix(b"'"))
            .unwrap_or(value);
        let length = value
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"./-".contains(byte))
            .count();
        let version = value[..length]
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default();
        matches!(version, [b'v', b'1'..=b'9', ..]) && !value.starts_with(b"audit.k8s.io")
    };
    memmem::find_iter(head, "apiVersion").any(|at| is_api_version(at + "apiVersion".len()))
        || (contains(head, "\"metadata\"") && contains(head, "\"resourceVersion\""))
}
