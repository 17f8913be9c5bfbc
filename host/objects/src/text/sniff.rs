//! What the start of a text says about the whole of it.

use memchr::memmem;

use super::console::is_console_message;
use crate::json::token;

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

/// Finds the first line that is no comment, separator or console message.
pub fn first_content(text: &[u8]) -> &[u8] {
    lines(text)
        .find(|line| has_content(line))
        .unwrap_or_default()
}

/// Finds the offset of that line. It is the end of the text if there is no such line.
pub fn content_offset(text: &[u8]) -> usize {
    let before = lines(text).take_while(|line| !has_content(line));
    before
        .map(|line| line.len() + 1)
        .sum::<usize>()
        .min(text.len())
}

/// Gives the first bytes of content, without white space.
pub fn compact_start(head: &[u8]) -> Vec<u8> {
    head[content_offset(head)..]
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .take(64)
        .collect()
}

/// Tells whether a text that does not parse was meant to hold objects.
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

/// Tells whether a text starts as JSON does. KYAML starts with a brace too, but does not quote its keys.
pub fn starts_as_json(text: &[u8]) -> bool {
    let mut at = 0;
    for _ in 0..2 {
        match token::next(text, at) {
            Ok((bracket, b'[')) => at = bracket + 1,
            Ok((brace, b'{')) => {
                return matches!(token::next(text, brace + 1), Ok((_, b'"' | b'}')) | Err(_));
            }
            Ok((_, first)) => return at > 0 && matches!(first, b'"' | b']'),
            Err(_) => return at > 0,
        }
    }
    true
}
