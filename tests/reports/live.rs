//! What `--live` adds to a run: the second read, node evidence from files, and kubectl's flags.

use serde_json::{Value, json};
use tempfile::tempdir;

use super::scripted_flag;
use crate::harness::{Run, check, podsane};
use crate::lab::MockApi;
use crate::lab::objects::{PodState, node, pod, slice};

const NODE_EVIDENCE: &str = "tests/fixtures/node-evidence";

fn live(api: &MockApi, args: &[&str]) -> Run {
    let folder = tempdir().unwrap();
    podsane(
        [
            args,
            &[
                "--live",
                "--kubeconfig",
                api.kubeconfig(folder.path()).to_str().unwrap(),
            ],
        ]
        .concat(),
    )
}

/// A slice of pods that do not exist, each with its number as the end of its address.
fn slice_of_missing(numbers: [u8; 2]) -> Value {
    let pods = numbers.map(|number| {
        pod(
            &format!("gone-{number}"),
            &format!("10.244.1.{number}"),
            PodState::Ready,
        )
    });
    slice("lagging", &[(&pods[0], true), (&pods[1], true)])
}

fn cluster() -> MockApi {
    MockApi::start(&[
        node(),
        pod("web-0", "10.244.1.10", PodState::Ready),
        slice_of_missing([1, 2]),
    ])
}

#[test]
fn a_lag_finding_counts_only_if_both_reads_show_it() {
    let api = cluster();
    // Only the second read is by namespace.
    api.state().puts_before = Some(("/namespaces/shop/", vec![slice_of_missing([2, 3])]));
    let report = live(
        &api,
        &[
            "check",
            "--format=json",
            "--settle=0s",
            "--only=rule=endpoint-target-missing",
        ],
    )
    .json();
    let seen = report["findings"].as_array().unwrap().iter();
    let seen: Value = seen
        .map(|found| json!([found["address"], found["severity"], found["unconfirmed"]]))
        .collect();
    assert_eq!(
        seen,
        json!([["10.244.1.2", "error", null], ["10.244.1.3", "info", true]])
    );
}

#[test]
fn files_beside_a_cluster_give_node_evidence_and_nothing_else() {
    let api = cluster();
    let run = live(&api, &["check", "--format=json", NODE_EVIDENCE]);
    let alone = check([NODE_EVIDENCE]).json();
    let objects = &run.json()["summary"]["objects"];
    let in_files = &alone["summary"]["objects"];
    assert!(
        objects["Sandbox"].as_u64() > Some(0) && objects["Sandbox"] == in_files["Sandbox"],
        "{run:#?}"
    );
    assert_eq!(objects["Pod"], 1);
    assert_ne!(run.rule("leaked-sandbox")["status"], "skipped");
    live(&api, &["check", super::EXAMPLE]).assert_refused(&["only node evidence", super::EXAMPLE]);
    live(&api, &["check", "missing-folder"]).assert_refused(&["missing-folder"]);
}

#[test]
fn a_policy_is_told_the_flags_that_reach_the_cluster() {
    let folder = tempdir().unwrap();
    let flag = scripted_flag(folder.path(), json!({"tell": true}));
    let report = live(
        &cluster(),
        &["check", "--format=json", "--context=lab", &flag],
    )
    .json();
    let told = report["notes"][0]["message"].as_str().unwrap();
    assert!(
        told.starts_with("kubectl --kubeconfig=/") && told.ends_with("/kubeconfig --context=lab"),
        "{told}"
    );
}

#[test]
fn sarif_gives_github_a_path_for_an_object_that_has_no_file() {
    let sarif = live(&cluster(), &["check", "--format=sarif", "--settle=0s"]).json();
    crate::formats::assert_github_accepts(&sarif);
    assert!(
        sarif
            .to_string()
            .contains(r#""uri":"cluster/shop/EndpointSlice/lagging""#),
        "{sarif:#}"
    );
}
