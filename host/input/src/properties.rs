//! Seeded property tests of the readers, on sound input and on damaged input.

use podsane_objects::store::Coverage;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::differential::{self, Trickle};

const KEYS: &[&str] = &[
    "a",
    "b",
    "items",
    "kind",
    "metadata",
    "name",
    "on",
    "80",
    "a/b~",
    "é\"",
    "",
    "a key of over sixteen bytes",
];

/// These are written as in YAML, where `\t` stands for the indentation of a further line.
const YAML_SCALARS: &[&str] = &[
    "word",
    "two words",
    "yes",
    "0644",
    "1e3",
    "-1",
    "~",
    "",
    "fd00::1",
    "a#b",
    "a # note",
    "x\"y\\z",
    "é",
    "-x",
    "{}",
    "[]",
    "'it''s'",
    "'a\\'",
    "\"a\\n\\\"b\"",
    "\"\\u00e9\\x41\"",
    "\"\"",
    "'a: b'",
    "folded\n\tplain",
    "one\n\n\ttwo",
    "'folded \n\tquote'",
    "\"folded\n\tquote\"",
    "\"a\\\n\t\\ b\"",
    "|\n\tline\n\n\t  # more\n",
    "|-\n\tline",
    "|+\n\tline\n",
    ">\n\tfolded\n\ttext",
    "[1, {a: b}]",
    "\"x\n- y\"",
    "\"x\nitems:\n- y\n- z\"",
    "&shared {a: 1}",
    "*shared",
    "!!str 1",
    "a rather long value that spans more than one vector of bytes",
];

const SPLINTERS: &[&[u8]] = &[
    b"",
    b" ",
    b"  ",
    b"\n",
    b"\r",
    b"\r\n",
    b"\t",
    b"\"",
    b"'",
    b"\\",
    b",",
    b":",
    b": ",
    b"- ",
    b"#",
    b" #",
    b"{",
    b"}",
    b"[",
    b"]",
    b"|",
    b"0",
    b".",
    b"e",
    b"-",
    b"\\u",
    b"\x01",
    b"\xff",
    b"\nitems:\n",
    b"\n- ",
    b"\n<<: *shared\n",
];

pub fn config() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES")
        .ok()
        .and_then(|cases| cases.parse().ok())
        .unwrap_or(1000);
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn tree(leaf: impl Strategy<Value = Value> + 'static) -> impl Strategy<Value = Value> {
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..4).prop_map(Value::from),
            prop::collection::vec((select(KEYS), inner), 1..5).prop_map(Value::from_iter),
        ]
    })
}

fn json_tree() -> impl Strategy<Value = Value> {
    tree(prop_oneof![
        select(vec![
            json!(null),
            json!(true),
            json!(false),
            json!(-0.5),
            json!(1e30),
            json!({}),
            json!([])
        ]),
        any::<i32>().prop_map(Value::from),
        prop::collection::vec(
            select(vec!['a', ' ', '"', '\\', '\n', 'é', '😀', '}']),
            0..40
        )
        .prop_map(|text| String::from_iter(text).into()),
    ])
}

fn write_block(value: &Value, indent: usize, step: usize, yaml: &mut String) {
    let margin = " ".repeat(indent);
    match value {
        Value::Object(members) => members.iter().for_each(|(key, value)| {
            *yaml += &format!("\n{margin}{}:", if key.is_empty() { "''" } else { key });
            // kubectl does not indent a list under its key.
            write_block(
                value,
                indent + if value.is_array() { step - 2 } else { step },
                step,
                yaml,
            );
        }),
        Value::Array(items) => items.iter().for_each(|item| {
            let mut inner = String::new();
            write_block(item, indent + 2, step, &mut inner);
            *yaml += &format!("\n{margin}- {}", inner.trim_start());
        }),
        scalar => *yaml += &format!(" {}", scalar.as_str().unwrap().replace('\t', &margin)),
    }
}

fn yaml_list() -> impl Strategy<Value = String> {
    let item = || tree(select(YAML_SCALARS).prop_map(Value::from));
    (prop::collection::vec(item(), 1..4), item(), 2..5usize).prop_map(|(items, last, step)| {
        let mut yaml = String::from("first: &shared {b: 2}");
        write_block(&json!({"items": items, "last": last}), 0, step, &mut yaml);
        yaml + "\n"
    })
}

type Damage = Vec<(Index, usize, &'static [u8])>;

fn damage() -> impl Strategy<Value = Damage> {
    prop::collection::vec((any::<Index>(), 0..3usize, select(SPLINTERS)), 0..3)
}

fn damaged(text: impl Into<Vec<u8>>, damage: Damage) -> Vec<u8> {
    let mut text = text.into();
    for (place, removed, splinter) in damage {
        let start = place.index(text.len() + 1);
        text.splice(
            start..text.len().min(start + removed),
            splinter.iter().copied(),
        );
    }
    text
}

fn list_of(specs: Vec<Value>) -> (Vec<Value>, String) {
    let object = |(index, spec)| {
        let metadata = json!({"name": format!("n{index}"), "namespace": "shop", "uid": "u"});
        json!({"apiVersion": "v1", "kind": (["Pod", "Service"][index % 2]), "metadata": metadata, "spec": spec})
    };
    let items: Vec<_> = specs.into_iter().enumerate().map(object).collect();
    let text =
        serde_json::to_string_pretty(&json!({"apiVersion": "v1", "items": items, "kind": "List"}))
            .unwrap();
    (items, text)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_mask_agrees_with_serde_json(
        tree in json_tree(),
        paths in prop::collection::vec(prop::collection::vec(select(KEYS), 1..4), 0..6),
        is_pretty: bool,
        damage in damage(),
    ) {
        let text = if is_pretty { format!("{tree:#}") } else { tree.to_string() };
        // The second spelling of "a" makes some maps hold that key twice.
        let text = text.replace("\"b\":", "\"\\u0061\":");
        let paths: Vec<_> = paths.iter().map(|path| path.join(".")).collect();
        differential::mask(&paths.join("\n"), &damaged(text, damage));
    }

    #[test]
    fn an_object_is_masked_and_stored_the_same_after_any_other(
        tree in json_tree(),
        paths in prop::collection::vec(prop::collection::vec(select(KEYS), 1..4), 0..6),
        (from, to) in select(vec![("1", "12"), ("a\"", "é\""), ("null", "\"\""), ("true", "[]"), ("\"n\"", "7")]),
        damage in damage(),
    ) {
        let earlier = format!("{:#}", json!({"a": tree, "kind": "n", "metadata": {"name": "n", "uid": 1}}));
        // The second spelling of "a" makes some maps hold that key twice.
        let earlier = earlier.replace("\"b\":", "\"\\u0061\":");
        let paths: Vec<_> = paths.iter().map(|path| path.join(".")).collect();
        differential::neighbours(&paths.join("\n"), earlier.as_bytes(), &damaged(earlier.replace(from, to), damage));
    }

    #[test]
    fn the_yaml_fast_path_agrees_with_the_general_parser(yaml in yaml_list(), damage in damage(), read_size in 1..99usize) {
        differential::yaml(&damaged(yaml, damage), read_size);
    }

    #[test]
    fn a_list_gives_its_items_however_it_arrives(specs in prop::collection::vec(json_tree(), 1..4), read_size in 1..9usize) {
        let (items, text) = list_of(specs);
        let input = differential::read(&mut Trickle(text.as_bytes(), read_size));
        let objects = input.snapshot.objects.iter().map(|object| serde_json::from_slice(&object.json.bytes()).unwrap());
        prop_assert_eq!(objects.collect::<Vec<Value>>(), items);
        prop_assert_eq!(input.problems, []);
    }

    #[test]
    fn a_list_that_serde_json_refuses_is_a_problem(specs in prop::collection::vec(json_tree(), 1..3), damage in damage()) {
        // Damage at the very start could make it sound YAML.
        let text = list_of(specs).1;
        let text = [&text.as_bytes()[..8], &damaged(&text[8..], damage)].concat();
        differential::stream(&text, 7);
        let is_sound = str::from_utf8(&text).is_ok_and(|text| {
            serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>().all(|value| value.is_ok())
        });
        // A comment may follow a value.
        prop_assert!(is_sound || text.contains(&b'#') || !differential::read(&mut &text[..]).problems.is_empty());
    }
}

#[test]
fn every_scalar_style_is_read_alike_in_every_place() {
    for scalar in YAML_SCALARS {
        let item = json!({"a": scalar, "b": [scalar, {"a": scalar}]});
        let mut yaml = String::from("first: &shared {b: 2}");
        write_block(
            &json!({"items": [item, scalar, item], "last": scalar}),
            0,
            2,
            &mut yaml,
        );
        assert!(
            differential::yaml(format!("{yaml}\n").as_bytes(), 3),
            "{yaml}"
        );
    }
}

#[test]
fn an_item_is_read_alike_by_both_paths_whatever_its_scalars() {
    let item = |scalar: &str| json!({"a": scalar, "b": [scalar, {"a": "same"}], "c": scalar});
    let odd = [
        "a: b", "- a", "a #b", "#b", " a", "a ", "'a' b", "\"a", "a\u{a0}", "a\r", "", "*shared",
        "---",
    ];
    for first in &YAML_SCALARS[..2] {
        for second in YAML_SCALARS.iter().chain(&odd) {
            let mut yaml = String::from("first: &shared {b: 2}");
            write_block(
                &json!({"items": [item(first), item(first), item(second), item(first)]}),
                0,
                2,
                &mut yaml,
            );
            differential::yaml(format!("{yaml}\n").as_bytes(), 50);
        }
    }
}

#[test]
fn a_lone_carriage_return_is_read_and_counted_alike() {
    assert!(differential::yaml(
        b"items:\n- a: [one\r two]\n- b: 1\n- c: 2\n",
        3
    ));
    assert!(differential::yaml(
        b"a: one\r\r\n  two\r\r\nb: |\r\r\n  three\r\r\n  four\r\r\n",
        3
    ));
}

#[test]
fn yaml_is_read_as_kubectl_reads_it() {
    let input = differential::read(
        &mut &include_bytes!("../../../tests/fixtures/inputs/yaml-1.1/input.yaml")[..],
    );
    let kubectl = include_str!("../../../tests/fixtures/inputs/yaml-1.1/kubectl-reads-t-as.json");
    let object: Value = serde_json::from_slice(&input.snapshot.objects[0].json.bytes()).unwrap();
    assert_eq!(object["t"], serde_json::from_str::<Value>(kubectl).unwrap());
}

#[test]
fn a_list_cut_anywhere_is_a_problem_and_gives_only_whole_objects() {
    let item = "- apiVersion: v1\n  kind: Pod\n  metadata:\n    name: NAME\n    uid: u\n  status:\n    podIP: 10.0.0.12\n";
    let yaml = format!(
        "apiVersion: v1\nitems:\n{}{}kind: List",
        item.replace("NAME", "a"),
        item.replace("NAME", "b")
    );
    for text in [yaml, list_of(vec![json!({"podIP": "10.0.0.12"}); 2]).1] {
        let whole = differential::read(&mut text.as_bytes());
        assert_eq!(
            (whole.snapshot.objects.len(), &whole.problems[..]),
            (2, &[][..])
        );
        for length in 0..text.len() {
            let input = differential::read(&mut &text.as_bytes()[..length]);
            let snapshot = &input.snapshot;
            assert!(!input.problems.is_empty(), "{}", &text[..length]);
            assert!(
                snapshot
                    .scope
                    .iter()
                    .all(|scope| scope.coverage == Coverage::Inferred)
            );
            for (object, original) in snapshot.objects.iter().zip(&whole.snapshot.objects) {
                assert_eq!(object.json, original.json, "{}", &text[..length]);
            }
        }
    }
}

#[test]
fn objects_keep_their_lines_across_many_refills() {
    let item = |index: usize| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("n{index}"), "uid": "u"}, "pad": "x".repeat(index * 37 % 900)});
    let list = json!({"apiVersion": "v1", "items": (0..2000).map(item).collect::<Vec<_>>(), "kind": "List"});
    let mut yaml = String::new();
    write_block(&list, 0, 2, &mut yaml);
    for (text, start) in [(format!("{list:#}"), "    {"), (yaml, "- apiVersion: v1")] {
        let expected: Vec<_> = (1..)
            .zip(text.lines())
            .filter(|(_, line)| *line == start)
            .map(|(at, _)| at)
            .collect();
        let input = differential::read(&mut Trickle(text.as_bytes(), 4093));
        let lines = input
            .snapshot
            .objects
            .iter()
            .map(|object| object.location.as_ref().unwrap().line.unwrap());
        assert_eq!(
            (expected.len(), lines.collect::<Vec<_>>()),
            (2000, expected)
        );
    }
}

#[test]
fn the_changes_of_a_recording_lead_to_its_snapshot() {
    differential::recording(include_bytes!(
        "../../../tests/fixtures/history/1.34.3-deletions.log"
    ));
    differential::recording(include_bytes!(
        "../../../tests/fixtures/stored/address-log-1.log"
    ));
    differential::recording(include_bytes!(
        "../../../tests/fixtures/history/watch-reuse.json"
    ));
}
