//! `--only` and `--require`.

use serde_json::json;
use tempfile::tempdir;

use super::{EXAMPLE, check_scripted, incident};
use crate::harness::{check, check_stdin, set};
use crate::lab::items;
use crate::lab::objects::{PodState, pod, service, slice};

#[test]
fn only_takes_any_value_of_a_key_and_needs_every_key() {
    let only =
        |args: &[&str]| check_scripted(&incident(), "", &[args, &["--format=json"]].concat());
    let run = only(&["--only=node=node-a"]);
    assert_eq!(
        (run.findings(), &run.json()["summary"]["filtered"]),
        (set(["stale Service shop/web"]), &json!(15))
    );
    assert_eq!(
        only(&["--only=rule=stalled", "--only=rule=scripted/reused"])
            .findings()
            .len(),
        2
    );
    assert_eq!(
        only(&[
            "--only=rule=stale",
            "--only=node=node-b",
            "--only=namespace=shop"
        ])
        .findings()
        .len(),
        12
    );
    let run = only(&["--only=namespace=billing"]);
    assert_eq!((run.exit, run.findings()), (0, set([])));
}

#[test]
fn a_cause_outside_the_filter_keeps_its_block_and_its_remedy() {
    for format in ["--format=text", "--format=markdown", "--format=html"] {
        let report = check_scripted(&incident(), "", &["--only=node=node-b", format]).stdout;
        assert!(
            report.contains("12 findings: 12 ") && report.contains("3 left out by --only"),
            "{report}"
        );
    }
    let report = check_scripted(
        &incident(),
        "",
        &["--only=node=node-b", "--only=rule=stale"],
    )
    .stdout;
    assert!(
        report.contains("cause: the endpoint controller has") && report.contains("4 left out"),
        "{report}"
    );
}

#[test]
fn a_cause_outside_the_filter_does_not_fail_the_run() {
    let findings = json!([
        {"rule": "stalled", "name": "root", "message": "the root"},
        {"rule": "reused", "name": "middle", "cause": "stalled/root", "message": "the middle"},
        {"rule": "stale", "name": "web", "cause": "reused/middle", "warning": true, "node": "node-a", "message": "web"},
    ]);
    let run = check_scripted(&findings, "", &["--only=node=node-a"]);
    assert!(
        run.exit == 0
            && run
                .stdout
                .starts_with("warning[scripted/stalled]: the root"),
        "{run:#?}"
    );
    let run = check_scripted(&findings, "", &["--only=node=node-a", "--format=json"]);
    let causes: Vec<_> = items(&run.json()["causes"])
        .iter()
        .map(|cause| cause["key"].clone())
        .collect();
    assert_eq!(
        (run.findings(), json!(causes)),
        (
            set(["stale Service shop/web"]),
            json!(["reused/middle", "stalled/root"])
        )
    );
}

#[test]
fn a_misspelt_filter_does_not_pass_for_a_clean_run() {
    for (only, nearest) in [
        ("namespace=shpo", "`shop`"),
        ("node=nod-a", "`node-a`"),
        ("rule=invalid", "`invalid-ip`"),
        ("nmespace=a", "`namespace`"),
    ] {
        check(["--only", only, EXAMPLE]).assert_refused(&[nearest]);
    }
}

#[test]
fn what_only_leaves_out_is_not_taken_for_fixed() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("baseline.json");
    let path = path.to_str().unwrap();
    assert_eq!(
        check_scripted(&incident(), "", &["--write-baseline", path]).exit,
        0
    );
    let report = check_scripted(
        &incident(),
        "",
        &["--baseline", path, "--only=node=node-a", "--format=json"],
    )
    .json();
    assert_eq!(
        [&report["notes"], &report["summary"]["baselined"]],
        [&json!([]), &json!(1)]
    );
    check(["--write-baseline", path, "--only=node=node-a", EXAMPLE]).assert_refused(&["--only"]);
}

#[test]
fn a_required_rule_must_be_evaluated_in_full() {
    assert_eq!(
        check(["--require=duplicate-pod-ip", "--fail-on=never", EXAMPLE]).exit,
        0
    );
    let run = check([
        "--require=duplicate-pod-ip",
        "--require=leaked-sandbox",
        "--fail-on=never",
        EXAMPLE,
    ]);
    run.assert_refused(&["--require leaked-sandbox: the rule is skipped, because"]);
    assert!(!run.findings().is_empty(), "the report is still given");
    check(["--require=duplicate-pods-ip", EXAMPLE]).assert_refused(&["`duplicate-pod-ip`"]);

    let manifests = "tests/fixtures/manifests/kustomize/base";
    check(["--require=duplicate-pod-ip", "--each", EXAMPLE, manifests])
        .assert_refused(&["the rule is partial"]);
    let folder = tempdir().unwrap();
    let off = json!({"podsane": {"module": "builtin://podsane", "settings": {"rules": {"invalid-ip": "off"}}}});
    check([
        "--require=invalid-ip",
        &crate::guests::policies_flag(folder.path(), off),
        EXAMPLE,
    ])
    .assert_refused(&["the rule is off"]);
}

#[test]
fn only_node_finds_the_pods_that_a_finding_counts_and_does_not_list() {
    for (state, rule) in [
        (PodState::Ready, "ready-pod-not-in-endpoints"),
        (PodState::Unready, "service-without-ready-backend"),
    ] {
        let mut objects = vec![service("web"), slice("web", &[])];
        for number in 10..50 {
            let mut pod = pod(
                &format!("web-{number}"),
                &format!("10.244.1.{number}"),
                state,
            );
            if number == 49 {
                pod["spec"]["nodeName"] = "node-z".into();
            }
            objects.push(pod);
        }
        for (number, object) in objects.iter_mut().enumerate() {
            object["metadata"]["resourceVersion"] = (100 - number).to_string().into();
            object["metadata"]["creationTimestamp"] = "2024-01-01T00:00:00Z".into();
        }
        let run = check_stdin(
            [
                "-",
                "--complete",
                "--now=2025-01-01T00:00:00Z",
                "--only=node=node-z",
            ],
            json!(objects).to_string().as_bytes(),
        );
        let expected = format!("{rule} Service shop/web");
        assert!(run.findings().contains(&expected), "{run:#?}");
    }
}
