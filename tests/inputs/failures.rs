//! When reading fails.

use serde_json::{Value, json};

use super::{EVICTED, argument, assert_finds_evicted_pod, input, text_of};
use crate::harness::{Run, check, check_stdin, set, write};

#[test]
fn a_broken_file_is_named_with_its_line_and_the_rest_is_judged() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n";
    for (name, content, place_and_cause) in [
        (
            "a.json",
            "{\n\"apiVersion\": \"v1\",\n\"skipped\": [tru]}".into(),
            "a.json:3: invalid JSON",
        ),
        (
            "a.txt",
            "{\n\"apiVersion\": \"v1\",\n\"items\": [{".into(),
            "a.txt:3: cut short",
        ),
        (
            "a.yaml",
            format!("{pod} labels: {{}}\n"),
            "a.yaml:5: invalid YAML",
        ),
        (
            "a.yaml",
            format!("{pod}spec: *missing\n"),
            "a.yaml:5: invalid YAML",
        ),
        (
            "a.yaml",
            pod.replace("name: a", "name: 7"),
            "a.yaml:1: a Pod has no `metadata.name`",
        ),
        (
            "a.yaml",
            pod.replace("kind: Pod\n", ""),
            "a.yaml:1: an object has no `kind`",
        ),
        (
            "a.json",
            r#"{"apiVersion": "v1", "kind": "Status", "code": 403}"#.into(),
            "a.json:1: the API server",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), name, content);
        write(folder.path(), "sound.json", text_of("kubectl/list.json"));
        let run = check([folder.path()]);
        run.assert_refused(&[place_and_cause]);
        assert_eq!(run.findings(), set([EVICTED]));
    }
}

#[test]
fn a_broken_document_hides_no_other() {
    for broken in ["a: [\n", "a: b\n c: d\ne: f\n", "some words\n"] {
        let run = check_stdin(
            ["-"],
            format!("{broken}---\n{}", text_of("kubectl/list.yaml")).as_bytes(),
        );
        assert_eq!((run.exit, run.findings()), (2, set([EVICTED])), "{run:#?}");
    }
}

#[test]
fn text_after_json_is_a_problem() {
    let dump = text_of("kubectl/list.json") + "error: the server has gone away\n";
    check_stdin(["-"], dump.as_bytes()).assert_refused(&["other text follows"]);
}

#[test]
fn a_field_of_the_wrong_type_hides_no_other_object() {
    let metadata = json!({"name": "odd", "namespace": "shop", "uid": "u"});
    let odd =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": {"podIPs": 7}});
    let run = check_stdin(
        ["-"],
        format!("{odd}{}", text_of("kubectl/list.json")).as_bytes(),
    );
    run.assert_refused(&["odd"]);
    assert_eq!(run.findings(), set([EVICTED]));
}

#[test]
fn no_object_at_all_fails_unless_allowed() {
    let folder = tempfile::tempdir().unwrap();
    for content in [
        "",
        "# a comment\n",
        "replicas: 3\n",
        r#"{"apiVersion": "v1", "items": [], "kind": "PodList"}"#,
    ] {
        let path = write(folder.path(), "nothing.yaml", content);
        check([&path]).assert_refused(&["nothing.yaml", "--allow-empty"]);
        assert_eq!(check(["--allow-empty", argument(&path)]).exit, 0);
    }
}

#[test]
fn what_cannot_hold_objects_gets_a_hint() {
    check_stdin(["-"], b"NAME    READY   STATUS\nweb-0   0/1     Evicted\n")
        .assert_refused(&["-o json"]);
    check([input("repository/chart/templates/service.yaml")])
        .assert_refused(&["service.yaml", "helm template"]);
    check(["no-such-file.json"]).assert_refused(&["no-such-file.json"]);
}

#[test]
fn skipped_files_are_listed_on_request() {
    let run = check(["-v", argument(&input("must-gather"))]);
    assert_finds_evicted_pod(&run);
    assert!(
        run.stderr.contains("current.log") && run.stderr.contains("timestamp"),
        "{run:#?}"
    );
    assert!(!check([input("must-gather")]).stderr.contains("current.log"));
}

#[test]
fn a_log_that_quotes_objects_is_not_a_broken_dump() {
    let folder = tempfile::tempdir().unwrap();
    let quote = r#"{"apiVersion":"v1","kind":"Pod"}"#;
    write(folder.path(), "sound.json", text_of("kubectl/list.json"));
    write(
        folder.path(),
        "lines.json",
        format!("{{\"level\":\"info\",\"object\":{quote}}}\npanic: oops\n"),
    );
    write(
        folder.path(),
        "kubelet",
        format!("I0302 12:00:00.1 sync: {quote}: done\n"),
    );
    write(
        folder.path(),
        "app.txt",
        format!("[12:00:00] applying {quote}\n"),
    );
    assert_finds_evicted_pod(&check([folder.path()]));
}

#[test]
fn no_error_quotes_a_value() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  password: ";
    for value in [
        "\"hunter2",
        "*hunter2",
        "@hunter2",
        "hunter2: x",
        "!hunter2!x y",
        "\"\\hunter2\"",
        "{[hunter2]: x}",
    ] {
        let run = check_stdin(["-v", "-"], format!("{secret}{value}\n").as_bytes());
        assert!(
            run.exit == 2 && !format!("{run:?}").contains("unter2"),
            "{run:#?}"
        );
    }
}

fn severity_of_missing_target(run: &Run) -> Value {
    let findings = run.json()["findings"].take();
    let finding = findings
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["rule"] == "endpoint-target-missing");
    finding.map_or(Value::Null, |finding| finding["severity"].clone())
}

#[test]
fn what_a_cut_or_a_page_may_have_lost_is_no_error() {
    let dump: Value = serde_json::from_str(&text_of("kubectl/list.json")).unwrap();
    let other_pod = dump["items"][0]
        .to_string()
        .replace("web-0", "web-9")
        .replace("1.10", "1.19");
    let start = format!(
        r#"{{"apiVersion": "v1", "kind": "List", "items": [{}, {other_pod}"#,
        dump["items"][1]
    );
    let severity = |end: &str| {
        severity_of_missing_target(&check_stdin(
            ["--complete", "-"],
            (start.clone() + end).as_bytes(),
        ))
    };
    assert_eq!(severity("]}"), "error");
    assert_eq!(severity(", {"), "warning");
    assert_eq!(
        severity(r#"], "metadata": {"continue": "token"}}"#),
        "warning"
    );
}

#[test]
fn an_empty_typed_list_vouches_for_its_kind() {
    let endpoints = text_of("typed-lists/b.json");
    let severity = |pods: &str| {
        severity_of_missing_target(&check_stdin(
            ["--complete", "-"],
            (endpoints.clone() + pods).as_bytes(),
        ))
    };
    assert_eq!(
        severity(r#"{"apiVersion": "v1", "kind": "PodList", "items": null}"#),
        "error"
    );
    assert_eq!(severity(""), Value::Null);
}
