//! Takes secrets and free text out of the objects of a saved file.

use hashbrown::HashMap;
use podsane_engine::free_text::{FreeText, Keep};
use podsane_objects::kind::GroupKind;
use serde_json::Value;

/// These are left out even if a policy asks for them, since they hold environment values and credentials.
const SECRET_KINDS: [&str; 2] = ["Secret", "ConfigMap"];
/// These are left out wherever they are, unless a policy has said how little it needs of them.
const SECRET_FIELDS: [&str; 7] = [
    "env",
    "envFrom",
    "args",
    "command",
    "httpHeaders",
    "message",
    "note",
];
/// This annotation is a copy of the whole object, as kubectl applied it.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The keys of these maps are chosen by users, so `env` there is only a label.
const LABEL_MAPS: [&str; 5] = [
    "labels",
    "annotations",
    "matchLabels",
    "nodeSelector",
    "selector",
];

pub fn is_secret_kind(kind: &GroupKind) -> bool {
    kind.group.is_empty() && SECRET_KINDS.contains(&kind.kind.as_str())
}

pub struct Redactor<'a> {
    free_text: &'a [FreeText],
    /// The number that stands for each text of which only equality is kept. A hash would let a reader try guesses.
    numbers: HashMap<String, usize>,
}

impl<'a> Redactor<'a> {
    pub fn new(free_text: &'a [FreeText]) -> Self {
        Self {
            free_text,
            numbers: HashMap::new(),
        }
    }

    pub fn redact(&mut self, kind: &GroupKind, object: &mut Value) {
        let is_of_kind = |field: &&FreeText| field.group == kind.group && field.kind == kind.kind;
        let marked: Vec<_> = self.free_text.iter().filter(is_of_kind).collect();
        self.redact_below(object, &mut Vec::new(), &marked);
    }

    /// `path` leads to `value`. The parser has limited the depth of this recursion.
    fn redact_below(&mut self, value: &mut Value, path: &mut Vec<String>, marked: &[&FreeText]) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.redact_below(item, path, marked);
                }
            }
            Value::Object(members) => members.retain(|key, member| {
                path.push(key.clone());
                let is_kept = self.redact_field(member, path, marked);
                path.pop();
                is_kept
            }),
            _ => {}
        }
    }

    /// Returns whether anything of the field is kept.
    fn redact_field(
        &mut self,
        value: &mut Value,
        path: &mut Vec<String>,
        marked: &[&FreeText],
    ) -> bool {
        if let Some(field) = marked.iter().find(|field| field.path == *path) {
            let kept = value.as_str().and_then(|text| self.cut(text, &field.keep));
            *value = kept.into();
            return !value.is_null();
        }
        let is_secret = match &path[..] {
            [.., map, key] if LABEL_MAPS.contains(&map.as_str()) => key == LAST_APPLIED,
            [.., key] => SECRET_FIELDS.contains(&key.as_str()),
            [] => false,
        };
        self.redact_below(value, path, marked);
        !is_secret
    }

    /// What stands for the text in the saved file.
    fn cut(&mut self, text: &str, keep: &Keep) -> Option<String> {
        if text.is_empty() {
            return Some(String::new());
        }
        match keep {
            Keep::Nothing => None,
            Keep::Phrases(phrases) => phrases_in(text, phrases),
            Keep::Equality => {
                let next = self.numbers.len() + 1;
                let number = self.numbers.entry_ref(text).or_insert(next);
                Some(format!("[redacted {number}]"))
            }
            Keep::JsonFields(paths) => {
                let mut json = serde_json::from_str(text).ok()?;
                let paths: Vec<_> = paths.iter().map(Vec::as_slice).collect();
                keep_fields(&mut json, &paths);
                Some(json.to_string())
            }
        }
    }
}

/// The phrases that the text holds, spelt as it spells them.
fn phrases_in(text: &str, phrases: &[String]) -> Option<String> {
    let lower_case = text.to_ascii_lowercase();
    let find = |phrase: &String| {
        let start = lower_case.find(&phrase.to_ascii_lowercase())?;
        text.get(start..start + phrase.len())
    };
    let found: Vec<&str> = phrases.iter().filter_map(find).collect();
    (!found.is_empty()).then(|| format!("[redacted] {}", found.join(" [redacted] ")))
}

/// Keeps what lies at the end of the paths, which pass through arrays.
fn keep_fields(value: &mut Value, paths: &[&[String]]) {
    if paths.iter().any(|path| path.is_empty()) {
        return;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| keep_fields(item, paths)),
        Value::Object(members) => members.retain(|key, member| {
            let below = paths.iter().filter(|path| path[0] == *key);
            let below: Vec<_> = below.map(|path| &path[1..]).collect();
            keep_fields(member, &below);
            !below.is_empty()
        }),
        other => *other = Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The values of `spec.items[].text` after redaction, with null for one that is left out.
    fn redacted(keep: Value, texts: Value) -> Value {
        let field =
            json!({"group": "", "kind": "Pod", "path": ["spec", "items", "text"], "keep": keep});
        let free_text = [serde_json::from_value(field).unwrap()];
        let texts = texts.as_array().unwrap().iter();
        let items: Value = texts.map(|text| json!({"text": text})).collect();
        let mut object = json!({"spec": {"items": items}});
        Redactor::new(&free_text).redact(&GroupKind::new("", "Pod"), &mut object);
        let items = object["spec"]["items"].as_array().unwrap();
        items.iter().map(|item| item["text"].clone()).collect()
    }

    #[test]
    fn only_the_listed_phrases_are_kept() {
        let texts = json!(["é secret: Range Is Full!", "secret", {"a": "secret"}]);
        assert_eq!(
            redacted(json!({"phrases": ["range is full"]}), texts),
            json!(["[redacted] Range Is Full", null, null])
        );
    }

    #[test]
    fn equal_texts_stay_equal_and_others_stay_different() {
        assert_eq!(
            redacted(json!("equality"), json!(["/a", "/b", "/a", ""])),
            json!(["[redacted 1]", "[redacted 2]", "[redacted 1]", ""])
        );
    }

    #[test]
    fn json_in_a_text_keeps_only_the_listed_fields() {
        let texts = json!([
            r#"{"plugins": [{"type": "bridge", "key": "secret"}, "secret"], "key": "secret"}"#,
            "secret",
        ]);
        assert_eq!(
            redacted(json!({"json-fields": [["plugins", "type"]]}), texts),
            json!([r#"{"plugins":[{"type":"bridge"},null]}"#, null])
        );
    }

    #[test]
    fn a_message_that_no_policy_has_marked_is_left_out() {
        let mut object = json!({"status": {"message": "secret"}, "labels": {"message": "kept"}});
        Redactor::new(&[]).redact(&GroupKind::new("", "Pod"), &mut object);
        assert_eq!(object, json!({"status": {}, "labels": {"message": "kept"}}));
    }
}
