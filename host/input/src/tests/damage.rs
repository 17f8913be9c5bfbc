//! Every part of a stream is either read or named, however the stream is damaged.

use std::ops::RangeInclusive;

use podsane_objects::object::Notice;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{notes, objects, problems, read_folder, read_named};
use crate::Input;
use crate::properties::config;

const SPLINTERS: &[&str] = &[
    "",
    " ",
    "  ",
    "\n",
    "\t",
    "\"",
    "'",
    ":",
    ": ",
    "- ",
    "#",
    "{",
    "}",
    "[",
    "|",
    "&a ",
    "*a",
    "x",
    "\u{a0}",
    "\u{1b}[0m",
    "\u{200b}",
    "\n---\n",
    "\n...\n",
];

fn name(index: usize) -> String {
    format!("object-{index:03}-name")
}

fn document(index: usize) -> String {
    let kind = ["Service", "Pod", "Endpoints"][index % 3];
    format!(
        "apiVersion: v1\nkind: {kind}\nmetadata:\n  name: {}\n  labels:\n    app: web\nspec:\n  a: b\n",
        name(index)
    )
}

/// The place, the number of characters to remove there, and what to put in their stead.
type Damage = (Index, usize, &'static str);

fn damage() -> impl Strategy<Value = Damage> {
    (
        any::<Index>(),
        prop_oneof![0..3usize, 0..60usize],
        select(SPLINTERS),
    )
}

fn damaged(text: &str, damages: &[Damage]) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    for (place, removed, splinter) in damages {
        let start = place.index(characters.len() + 1);
        characters.splice(
            start..characters.len().min(start + removed),
            splinter.chars(),
        );
    }
    String::from_iter(characters)
}

/// Finds the lines between the separators around the first line that has `needle`.
fn document_around(text: &str, needle: &str) -> Option<RangeInclusive<u64>> {
    let lines: Vec<_> = text.lines().collect();
    let is_separator = |line: &&str| matches!(line.trim_ascii_end(), "---" | "...");
    // A name that is commented out is meant not to be read.
    let own = lines.iter().position(|line| {
        line.split('#')
            .next()
            .is_some_and(|code| code.contains(needle))
    })?;
    let first = lines[..own].iter().rposition(is_separator).unwrap_or(0);
    let last = lines[own..]
        .iter()
        .position(is_separator)
        .map_or(lines.len(), |after| own + after);
    Some(first as u64 + 1..=last as u64 + 1)
}

/// A notice names a document by one of its lines, or says that all after an earlier line was not read.
fn is_named(input: &Input, lines: &RangeInclusive<u64>) -> bool {
    let names_it =
        |notice: &Notice| match notice.location.as_ref().and_then(|location| location.line) {
            Some(line) => {
                lines.contains(&line)
                    || (line < *lines.start() && notice.message.contains("the rest of the file"))
            }
            None => input.snapshot.objects.is_empty(),
        };
    input.notes.iter().chain(&input.problems).any(names_it)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn each_object_of_a_damaged_yaml_stream_is_read_or_named(
        damages in prop::collection::vec(prop::collection::vec(damage(), 0..4), 1..16),
        is_in_folder: bool,
    ) {
        // The first document stays whole, since a file with no sign of an object is rightly skipped.
        let mut text = document(0);
        for (index, damages) in (1..).zip(&damages) {
            text += "\n---\n";
            text += &damaged(&document(index), damages);
        }
        let files = [("stream.yaml", &*text)];
        let input = if is_in_folder { read_folder(&files) } else { read_named(&files) };
        let read = serde_json::to_string(&objects(&input)).unwrap();
        for name in (0..=damages.len()).map(name) {
            let is_accounted_for = read.contains(&name)
                || document_around(&text, &name).is_none_or(|lines| is_named(&input, &lines));
            prop_assert!(is_accounted_for, "{name} is lost:\n{text}\n{}{}", notes(&input), problems(&input));
        }
    }
}

/// A cut that takes a separator often leaves valid YAML, in which the last of two equal keys wins.
#[test]
fn an_object_that_the_next_one_overwrites_is_named() {
    let next = document(1);
    for from in ["apiVersion", "kind", "metadata"] {
        let text = document(0) + &next[next.find(from).unwrap()..];
        assert!(
            notes(&read_named(&[("a.yaml", &text)])).contains("a.yaml:1: objects are joined"),
            "{text}"
        );
    }
    let text = document(0).replace("  labels:", "  name: other\n  labels:");
    assert!(notes(&read_named(&[("a.yaml", &text)])).contains("objects are joined"));
}

#[test]
fn any_number_of_broken_documents_hides_no_other() {
    let text = format!(
        "{}---\n{}{}",
        document(0),
        "a: [\n---\n".repeat(25),
        document(1)
    );
    let input = read_folder(&[("stream.yaml", &text)]);
    assert_eq!(objects(&input).len(), 2);
    assert_eq!(input.problems.len(), 25);
}

#[test]
fn a_fault_that_ends_the_reading_says_so() {
    let pod = r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}"#;
    let json = read_named(&[("a.json", &format!("{pod}\n{{\"a\": tru}}\n{pod}\n"))]);
    assert!(
        problems(&json).contains("the rest of the file was not read"),
        "{json:?}"
    );
    let list = format!("apiVersion: v1\nitems:\n- {pod}\n- a: b: c\n- {pod}\nkind: List\n");
    let yaml = read_named(&[("a.yaml", &list)]);
    assert!(
        problems(&yaml).contains("the rest of this list was not read"),
        "{yaml:?}"
    );
}

#[test]
fn an_invisible_character_in_a_kind_or_a_key_is_a_problem() {
    for (from, to, cause) in [
        ("kind: Service", "kind: Service\u{a0}", "no-break space"),
        ("kind: Service", "kind: \"Service\u{200b}\"", "not ASCII"),
        ("apiVersion: v1", "apiVersion: v1\u{a0}", "no-break space"),
        ("spec:", "spec\u{a0}:", "no-break space"),
    ] {
        let input = read_folder(&[("a.yaml", &document(0).replace(from, to))]);
        assert!(problems(&input).contains(cause), "{to}: {input:?}");
    }
}

#[test]
fn merges_past_the_limit_name_the_flag() {
    let level = |level: usize| {
        format!(
            "a{}: &a{0} {{<<: [{}]}}\n",
            level + 1,
            format!("*a{level},").repeat(9)
        )
    };
    let text = format!(
        "{}a0: &a0 {{k: v}}\n{}",
        document(0),
        (0..9).map(level).collect::<String>()
    );
    let limits = crate::InputLimits {
        max_alias_expansion: bytesize::ByteSize::kib(64),
        ..Default::default()
    };
    let selection = Default::default();
    let options = crate::ReadOptions::new(&selection, &limits);
    let file = podsane_objects::text::file::File::new(
        "a.yaml",
        podsane_objects::text::file::Reached::Named,
    );
    let mut read = podsane_manifests::Parser::reader(&options, options.selection);
    let parsed = read(&file, &mut text.as_bytes());
    assert!(
        parsed.problems[0].message.contains("--max-alias-expansion"),
        "{:?}",
        parsed.problems
    );
}

#[test]
fn a_cloud_log_is_named_only_if_it_holds_no_object() {
    let pod = r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": "WORD"}"#;
    for (log, word, hint) in [
        (
            r#"{"protoPayload": {"methodName": "io.k8s.core.v1.pods.create"}}"#,
            "protoPayload",
            "Google Cloud",
        ),
        (
            r#"[{"Type": "AKSAudit", "AuditId": "1", "Verb": "update"}]"#,
            "AKSAudit",
            "Azure",
        ),
        (
            "TimeGenerated,AuditId,RequestUri\n2026-01-01,1,/api\n",
            "AuditId RequestUri",
            "Azure",
        ),
    ] {
        let refused = problems(&read_named(&[("export", log)]));
        assert!(refused.contains(hint), "{refused}");
        let dump = read_named(&[("dump.json", &pod.replace("WORD", word))]);
        assert_eq!(objects(&dump).len(), 1);
        assert_eq!(problems(&dump), "");
    }
}
