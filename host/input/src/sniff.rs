//! What the start of a text says about the whole of it.

use memchr::memmem;
use podsane_objects::json::token::{self, Fault};

use super::reader::split_path;

/// How `kubectl cluster-info dump` brackets a container's output.
pub const LOGS_START: &[u8] = b"==== START logs for ";
pub const LOGS_END: &[u8] = b"==== END logs for ";

const COMPRESSED_EXTENSIONS: &[&str] = &["gz", "tar", "tgz", "txz", "xz", "zip", "zst"];

pub fn contains(text: &[u8], needle: &str) -> bool {
    memmem::find(text, needle.as_bytes()).is_some()
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

/// Lines that tools print before their output, on stdout or beside it.
pub fn is_chatter(line: &[u8]) -> bool {
    ["Warning: ", "Pulled: ", "Digest: "].iter().any(|start| line.starts_with(start.as_bytes()))
        || is_klog(line)
        || is_prompt(line)
}

/// As in `E0302 12:00:00.000001`.
fn is_klog(line: &[u8]) -> bool {
    matches!(line, [b'I' | b'W' | b'E' | b'F', _, _, _, _, b' ', _, _, b':', ..])
        && line[1..5].iter().all(u8::is_ascii_digit)
}

/// As in `$ kubectl get pods`, with or without a user and a folder before it.
fn is_prompt(line: &[u8]) -> bool {
    let start = &line[..line.len().min(160)];
    let Some(end) = start.iter().position(|byte| b"$#%>\n\"'{".contains(byte)) else { return false };
    let [b'$' | b'#' | b'%' | b'>', b' ', command @ ..] = &start[end..] else { return false };
    let programs = ["kubectl ", "k ", "oc ", "crictl ", "helm ", "kustomize ", "sudo ", "cat "];
    !contains(&start[..end], ": ") && programs.iter().any(|program| command.starts_with(program.as_bytes()))
}

fn has_content(line: &[u8]) -> bool {
    !matches!(line.trim_ascii(), [] | [b'#' | b'%', ..] | b"---") && !line.starts_with(b"--- #") && !is_chatter(line)
}

fn first_content(text: &[u8]) -> &[u8] {
    lines(text).find(|line| has_content(line)).unwrap_or_default()
}

/// The name up to its extension, and the extension, with those of compression set aside.
pub fn split_name(name: &str) -> (&str, String) {
    match name.rsplit_once('.') {
        Some((inner, "gz" | "xz" | "zst")) => inner.rsplit_once('.').map_or((inner, String::new()), lower_extension),
        split => split.map_or((name, String::new()), lower_extension),
    }
}

fn lower_extension<'a>((stem, extension): (&'a str, &str)) -> (&'a str, String) {
    (stem, extension.to_ascii_lowercase())
}

pub fn has_yaml_extension(name: &str) -> bool {
    matches!(split_name(name).1.as_str(), "yaml" | "yml")
}

fn has_text_extension(name: &str) -> bool {
    has_yaml_extension(name) || split_name(name).1 == "json" || name == "Kustomization"
}

pub fn has_data_extension(name: &str) -> bool {
    has_text_extension(name) || name.rsplit_once('.').is_some_and(|(_, last)| COMPRESSED_EXTENSIONS.contains(&last))
}

/// A program may log whole objects, so here the content tells nothing.
fn is_log(path: &str) -> bool {
    let (folder, name) = split_path(path);
    name.split('.').skip(1).any(|part| part == "log")
        || name == "logs.txt"
        || folder.split(['/', '\\']).any(|step| matches!(step, "logs" | "podlogs"))
}

/// Whether a file that nobody named deserves a parser. Its path starts below what was named.
pub fn may_hold_objects(path: &str, head: &[u8]) -> bool {
    if has_text_extension(split_path(path).1) {
        return true;
    }
    if is_log(path) {
        return false;
    }
    let first = first_content(head).trim_ascii();
    let from_first = &head[memmem::find(head, first).unwrap_or(0)..];
    if first.starts_with(b"{") || first.starts_with(b"[{") || starts_as_json(from_first) {
        return resembles_objects(head) || resembles_sandboxes(head);
    }
    // Prose has its examples further down, after its front matter if it has any.
    let document = &from_first[..memmem::find(from_first, b"\n---").unwrap_or(from_first.len())];
    starts_with_field(first) && (resembles_objects(document) || contains(document, ": SANDBOX_"))
}

/// As `apiVersion:` does, and a log's time or level does not.
fn starts_with_field(line: &[u8]) -> bool {
    let line = line.strip_prefix(b"- ").unwrap_or(line);
    let length = line.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    line.first().is_some_and(u8::is_ascii_lowercase) && matches!(&line[length..], [b':'] | [b':', b' ', ..])
}

/// Whether a text that does not parse was meant to hold objects.
pub fn resembles_objects(head: &[u8]) -> bool {
    let is_api_version = |at: usize| {
        let after_key = head[at..].strip_prefix(b"\"").unwrap_or(&head[at..]).trim_ascii_start();
        let value = after_key.strip_prefix(b":").unwrap_or_default().trim_ascii_start();
        let value = value.strip_prefix(b"\"").or(value.strip_prefix(b"'")).unwrap_or(value);
        let length = value.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"./-".contains(byte)).count();
        let version = value[..length].rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        matches!(version, [b'v', b'1'..=b'9', ..]) && !value.starts_with(b"audit.k8s.io")
    };
    memmem::find_iter(head, "apiVersion").any(|at| is_api_version(at + "apiVersion".len()))
        || (contains(head, "\"metadata\"") && contains(head, "\"resourceVersion\""))
}

/// Whether a text was meant to be the output of `crictl`, which may be cut before the first state.
pub fn resembles_sandboxes(head: &[u8]) -> bool {
    let start = compact_start(head);
    let start = start.strip_prefix(b"[").unwrap_or(&start);
    let has_id = |before: &str| {
        let id = start.strip_prefix(before.as_bytes()).and_then(|rest| rest.get(..32));
        id.is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit)) && !contains(head, "\"CONTAINER_")
    };
    has_id(r#"{"items":[{"id":""#)
        || has_id(r#"{"status":{"id":""#)
        || start.starts_with(br#"{"info":{"cniResult""#)
        || (start.starts_with(br#"{"items":[{"annotations":{"#) && contains(head, "kubernetes.io/config."))
        || ["\"SANDBOX_READY", "\"SANDBOX_NOTREADY", "state: SANDBOX_"].iter().any(|state| contains(head, state))
}

/// What `crictl pods` prints on a node without sandboxes.
pub fn is_empty_sandbox_list(head: &[u8]) -> bool {
    head.len() < 64 && compact_start(head) == br#"{"items":[]}"#
}

fn compact_start(head: &[u8]) -> Vec<u8> {
    let content = &head[memmem::find(head, first_content(head)).unwrap_or(0)..];
    content.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(64).collect()
}

/// Why a text cannot hold objects, if its look alone tells.
pub fn foreign_format(head: &[u8]) -> Option<&'static str> {
    let first = first_content(head);
    let is_heading = |start: &[u8]| first.starts_with(start) && !first.iter().any(u8::is_ascii_lowercase);
    if matches!(
        head,
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', ..] | [b'7', b'z', 0xbc, ..] | [b'R', b'a', b'r', b'!', 0x1a, ..]
    ) {
        Some("an archive format that podsane does not read; extract it and pass the folder")
    } else if head[..head.len().min(512)].contains(&0) && !resembles_objects(first_lines(head)) {
        Some("binary data")
    } else if is_heading(b"NAME ") || is_heading(b"NAMESPACE ") || is_heading(b"LAST SEEN ") {
        Some("kubectl's table output; add `-o json` to the command")
    } else if first.starts_with(b"Name:  ") && contains(head, "\nLabels:  ") {
        Some("the output of `kubectl describe`; use `kubectl get -o json`")
    } else {
        None
    }
}

fn first_lines(head: &[u8]) -> &[u8] {
    &head[..memchr::memchr(0, head).unwrap_or(head.len())]
}

/// Whether the first value is sound as far as the text goes.
pub fn is_json_so_far(text: &[u8]) -> bool {
    token::value(text, 0, usize::MAX, &mut Vec::new()).err().is_none_or(|stop| stop.fault == Fault::Unfinished)
}

/// KYAML starts with a brace too, but does not quote its keys.
pub fn starts_as_json(text: &[u8]) -> bool {
    let mut at = 0;
    for _ in 0..2 {
        match token::next(text, at) {
            Ok((bracket, b'[')) => at = bracket + 1,
            Ok((brace, b'{')) => return matches!(token::next(text, brace + 1), Ok((_, b'"' | b'}')) | Err(_)),
            Ok((_, first)) => return at > 0 && matches!(first, b'"' | b']'),
            Err(_) => return at > 0,
        }
    }
    true
}
