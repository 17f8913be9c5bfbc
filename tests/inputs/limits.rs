//! Each limit, just inside and just beyond.

use super::packing::{gzip, tar, zip};
use super::{assert_finds_evicted_pod, text_of};
use crate::harness::check_stdin;

/// The input needs exactly this much.
#[track_caller]
fn assert_needs(flag: &str, needed: usize, input: &[u8]) {
    let run = check_stdin([flag, &needed.to_string(), "-"], input);
    assert!(run.exit < 2, "{run:#?}");
    check_stdin([flag, &(needed - 1).to_string(), "-"], input).assert_refused(&[flag]);
}

fn json_with(data: &str) -> String {
    format!(r#"{{"apiVersion":"v1","kind":"ConfigMap","metadata":{{"name":"a"}},"data":{data}}}"#)
}

fn yaml_with(data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata: {data}\n")
}

#[test]
fn the_size_of_an_object_is_limited_and_that_of_a_dump_is_not() {
    let data = format!("\"{}\"", "x".repeat(100_000));
    let object = json_with(&data);
    let list =
        format!(r#"{{"apiVersion":"v1","items":[{object},{object},{object}],"kind":"List"}}"#);
    assert_needs("--max-object-size", object.len(), list.as_bytes());
    // As JSON, it keeps the three line breaks between its keys.
    assert_needs(
        "--max-object-size",
        object.len() + 3,
        yaml_with(&data).as_bytes(),
    );
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

#[test]
fn nesting_is_limited() {
    assert_needs("--max-nesting", 41, json_with(&nested(40)).as_bytes());
    assert_needs("--max-nesting", 41, yaml_with(&nested(40)).as_bytes());
    for deep in [json_with(&nested(100_000)), yaml_with(&nested(100_000))] {
        check_stdin(["-"], deep.as_bytes()).assert_refused(&["--max-nesting"]);
    }
}

#[test]
fn no_setting_overflows_the_stack() {
    let kept = json_with("0").replace(r#""a""#, &format!(r#""a","uid":{}"#, nested(200_000)));
    for deep in [
        kept,
        json_with(&nested(200_000)),
        yaml_with(&format!("\n{}x", "- ".repeat(50_000))),
    ] {
        assert_eq!(
            check_stdin(["--max-nesting", "1000000", "-"], deep.as_bytes()).exit,
            0
        );
    }
    let lists = r#"{"items":["#.repeat(100_000);
    check_stdin(["--max-nesting", "1000000", "-"], lists.as_bytes())
        .assert_refused(&["lists are nested"]);

    let layers = (0..64).fold(text_of("kubectl/list.json").into_bytes(), |inner, _| {
        zip(&[("inner.json", &inner)])
    });
    assert_finds_evicted_pod(&check_stdin(["--max-archive-depth", "64", "-"], &layers));
    check_stdin(["--max-archive-depth", "65", "-"], &layers)
        .assert_refused(&["--max-archive-depth"]);
}

#[test]
fn alias_expansion_is_limited() {
    // The anchor and its two aliases each stand for 98 letters and two quotes.
    assert_needs(
        "--max-alias-expansion",
        300,
        yaml_with(&format!("[&a {}, *a, *a]", "x".repeat(98))).as_bytes(),
    );

    let level = |level: usize| {
        format!(
            "\n  - &a{} [{}]",
            level + 1,
            format!("*a{level},").repeat(9)
        )
    };
    let laughs = yaml_with(&format!(
        "\n  - &a0 laugh{}",
        (0..30).map(level).collect::<String>()
    ));
    check_stdin(["--max-alias-expansion", "1MiB", "-"], laughs.as_bytes())
        .assert_refused(&["--max-alias-expansion"]);
}

#[test]
fn the_expansion_of_compressed_input_is_limited() {
    let mut padded = text_of("kubectl/list.json").into_bytes();
    padded.resize(2 << 20, b' ');
    assert_needs("--max-compression-ratio", 2, &gzip(&padded));
    assert_needs("--max-compression-ratio", 2, &zip(&[("a.json", &padded)]));
    padded.push(b' ');
    assert_needs("--max-compression-ratio", 3, &gzip(&padded));
}

#[test]
fn nested_archives_are_limited() {
    let inner = zip(&[("cluster.json", text_of("kubectl/list.json").as_bytes())]);
    assert_needs(
        "--max-archive-depth",
        3,
        &gzip(&tar(&[("inner.zip", &inner)])),
    );
}
