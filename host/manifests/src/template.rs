//! Tells an unrendered template from a manifest that only has a script or a template inside a string.

use memchr::memmem;
use podsane_objects::kind::{GroupKind, split_api_version};
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use podsane_objects::text::sniff::{contains, lines, starts_as_json};
use serde_json::Value;

/// Says how to have a template checked. `is_rendering` tells that `--render` was already given.
pub fn hint(is_rendering: bool) -> &'static str {
    if is_rendering {
        "pipe the output of its renderer into podsane"
    } else {
        "pass a chart's folder with --render, or pipe `helm template` or another renderer into podsane"
    }
}

const EXTENSIONS: &[&str] = &["gotmpl", "j2", "jinja", "jinja2", "tmpl", "tpl"];
/// Fields that hold a number, a flag, an address or one of a few words.
const TYPED_FIELDS: &[&str] = &[
    "addressType",
    "addresses",
    "clusterIP",
    "clusterIPs",
    "containerPort",
    "hostNetwork",
    "hostPort",
    "ip",
    "ipFamilies",
    "ipFamilyPolicy",
    "nodePort",
    "port",
    "protocol",
    "publishNotReadyAddresses",
    "targetPort",
];
const NAMING_FIELDS: &[&str] = &["labels", "matchLabels", "name", "namespace", "selector"];
const FREE_TEXT_FIELDS: &[&str] = &["annotations", "data", "env", "httpHeaders", "stringData"];

/// `as_json` turns the YAML of `head` into JSON, up to its first fault. It is called only if the text alone does not tell.
pub fn is_template(
    file: &File,
    head: &[u8],
    as_json: impl FnOnce() -> (Vec<u8>, Option<Failure>),
) -> bool {
    let has_actions = has_action(head);
    if !(has_actions || head.contains(&b'$') || contains(head, "#@")) || is_rendered(head) {
        return false;
    }
    if has_actions
        && file
            .name()
            .split('.')
            .skip(1)
            .any(|part| EXTENSIONS.contains(&part))
    {
        return true;
    }
    let reads_chart = [".Values", ".Release.", ".Chart.", "include \""]
        .iter()
        .any(|name| contains(head, name));
    let is_in_chart = has_actions
        && reads_chart
        && file
            .path
            .split(['/', '\\'])
            .any(|folder| folder == "templates");
    let (json, failure) = as_json();
    if let Some(failure) = failure {
        // A fault far from any action is a fault.
        let line = failure.line.unwrap_or(1) as usize;
        let may_be_actions = reads_chart || lines(head).any(starts_action);
        let is_by_action = may_be_actions
            && lines(head)
                .skip(line.saturating_sub(2))
                .take(3)
                .any(has_action);
        let is_at_variable = lines(head)
            .nth(line.saturating_sub(1))
            .is_some_and(|line| contains(line, "${"));
        if is_in_chart || is_by_action || (is_at_variable && !file.is_named()) {
            return true;
        }
    }
    // The directives of ytt are comments, so those that reach the JSON were inside strings.
    if lines(head).filter(|line| is_ytt(line)).count() > memmem::find_iter(&json, "#@").count() {
        return true;
    }
    // What the user names may be about to be applied as it is, and then a placeholder is a fault.
    let mut documents = serde_json::Deserializer::from_slice(&json)
        .into_iter::<Value>()
        .map_while(Result::ok);
    (is_in_chart || !file.is_named()) && documents.any(|document| is_unfilled(&document))
}

fn has_action(text: &[u8]) -> bool {
    contains(text, "{{") || contains(text, "{%")
}

fn starts_action(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    [&b"{{"[..], b"{%", b"- {{"]
        .iter()
        .any(|start| line.starts_with(start))
        || contains(line, ": {{")
}

fn is_ytt(line: &[u8]) -> bool {
    let starts = [
        "#@ load(",
        "#@ if",
        "#@ for",
        "#@ def ",
        "#@overlay/",
        "- #@ ",
    ];
    starts
        .iter()
        .any(|start| line.trim_ascii_start().starts_with(start.as_bytes()))
        || contains(line, ": #@ ")
}

/// Tells whether the text came from a cluster or from Helm.
fn is_rendered(head: &[u8]) -> bool {
    let has_key = |key: &[u8]| lines(head).any(|line| line.trim_ascii_start().starts_with(key));
    if starts_as_json(head) {
        return contains(head, "\"uid\"") || contains(head, "\"resourceVersion\"");
    }
    has_key(b"resourceVersion: ") && has_key(b"uid: ") || head.starts_with(b"---\n# Source: ")
}

/// Of a custom resource only the metadata counts, as many have placeholders that their controller fills.
pub(crate) fn is_unfilled(object: &Value) -> bool {
    if let Some(items) = object["items"].as_array() {
        return items.iter().any(is_unfilled);
    }
    let (Some(api_version), Some(kind)) = (object["apiVersion"].as_str(), object["kind"].as_str())
    else {
        return false;
    };
    let is_built_in = kind != "CustomResourceDefinition"
        && !GroupKind::new(split_api_version(api_version).0, kind).is_custom();
    has_placeholder(&object["metadata"], "metadata")
        || (is_built_in
            && ["spec", "subsets", "endpoints", "ports"]
                .iter()
                .any(|key| has_placeholder(&object[key], key)))
}

/// The recursion is safe, since the parser has limited the depth.
fn has_placeholder(value: &Value, field: &str) -> bool {
    match value {
        Value::String(text) if TYPED_FIELDS.contains(&field) => {
            text.contains('$') || has_action(text.as_bytes())
        }
        Value::String(text) => NAMING_FIELDS.contains(&field) && has_action(text.as_bytes()),
        Value::Array(items) => items.iter().any(|item| has_placeholder(item, field)),
        Value::Object(members) if !FREE_TEXT_FIELDS.contains(&field) => {
            let holds_labels = NAMING_FIELDS.contains(&field);
            members.iter().any(|(key, member)| {
                has_placeholder(member, if holds_labels { field } else { key })
            })
        }
        _ => false,
    }
}
