//! Logs, source code and prose in a folder or an archive. What the user names is never one of these.

use memchr::memmem;
use podsane_evidence::crictl::resembles_sandboxes;
use podsane_objects::text::file::{
    File, is_json_or_yaml_name, is_log_name, split_name, split_path,
};
use podsane_objects::text::sniff::{contains, first_content, resembles_objects, starts_as_json};

use super::format::{Text, TextFormat};
use crate::item::{Sink, Skip};

/// Languages that spell an object much as JSON or YAML does.
const SOURCE_EXTENSIONS: &[&str] = &[
    "cue",
    "dhall",
    "hcl",
    "js",
    "jsonnet",
    "k",
    "libsonnet",
    "nix",
    "pkl",
    "py",
    "rego",
    "star",
    "ts",
];

pub const FORMAT: TextFormat = TextFormat { recognises, read };

fn recognises(text: &Text) -> bool {
    let file = text.file;
    !file.is_named()
        && !is_json_or_yaml_name(file.name())
        && (is_log(file) || is_source_code(file) || !starts_as_objects(text.head()))
}

fn read(Text { file, .. }: Text, sink: &mut dyn Sink) {
    let why = if is_source_code(file) {
        Skip::Unrelated("source code")
    } else {
        Skip::Unread("does not start as Kubernetes objects do".into())
    };
    sink.skip(file, why);
}

/// A program may log whole objects, so here the content tells nothing.
pub fn is_log(file: &File) -> bool {
    let folder = split_path(file.path_below_argument()).0;
    is_log_name(file.name())
        || folder
            .split(['/', '\\'])
            .any(|step| matches!(step, "logs" | "podlogs"))
}

fn is_source_code(file: &File) -> bool {
    SOURCE_EXTENSIONS.contains(&split_name(file.name()).1.as_str())
}

fn starts_as_objects(head: &[u8]) -> bool {
    let first = first_content(head).trim_ascii();
    let from_first = &head[memmem::find(head, first).unwrap_or(0)..];
    if first.starts_with(b"{") || first.starts_with(b"[{") || starts_as_json(from_first) {
        return resembles_objects(head) || resembles_sandboxes(head);
    }
    // Prose has its examples further down, after its front matter if it has any.
    let document = &from_first[..memmem::find(from_first, b"\n---").unwrap_or(from_first.len())];
    starts_with_field(first) && (resembles_objects(document) || contains(document, ": SANDBOX_"))
}

/// Tells whether a line starts with a key such as `apiVersion:`. A log's time or level is none.
fn starts_with_field(line: &[u8]) -> bool {
    let line = line.strip_prefix(b"- ").unwrap_or(line);
    let length = line
        .iter()
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count();
    line.first().is_some_and(u8::is_ascii_lowercase)
        && matches!(&line[length..], [b':'] | [b':', b' ', ..])
}
