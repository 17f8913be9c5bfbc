//! The modes, offline.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::guests::policies_flag;
use crate::harness::{Run, command};

fn admit_bytes(policies: Value, args: &[&str], review: &[u8]) -> Run {
    let folder = TempDir::new().unwrap();
    let files = [
        policies_flag(folder.path(), policies),
        state_flag(folder.path()),
    ];
    Run::of(
        command().args(["admit", "-"]).args(files).args(args),
        review,
    )
}

/// The exit status and the `response`.
fn admit(policy: Value, args: &[&str], review: &Value) -> (i32, Value) {
    let run = admit_bytes(
        json!({"podsane": policy}),
        args,
        review.to_string().as_bytes(),
    );
    (run.exit, run.json()["response"].take())
}

#[test]
fn monitor_allows_and_warns() {
    let (exit, response) = admit(built_in("monitor"), &[], &faulty_review());
    assert_eq!(
        (exit, &response["allowed"], &response["status"]),
        (0, &json!(true), &Value::Null)
    );
    assert!(
        response["warnings"].to_string().contains("10.244.1.10"),
        "{response}"
    );
}

#[test]
fn protect_denies_a_user_and_never_a_controller() {
    let mut review = faulty_review();
    let (exit, response) = admit(built_in("protect"), &[], &review);
    assert_eq!(
        (exit, &response["allowed"], &response["uid"]),
        (1, &json!(false), &json!("review-1"))
    );
    assert!(
        response["status"]["message"]
            .as_str()
            .unwrap()
            .contains("web-0"),
        "{response}"
    );

    review["request"]["userInfo"]["username"] = SLICE_CONTROLLER.into();
    let (exit, response) = admit(built_in("protect"), &[], &review);
    assert_eq!(
        (exit, &response["allowed"], &response["patch"]),
        (0, &json!(true), &Value::Null)
    );
}

#[test]
fn repair_strips_the_dead_entry_alone() {
    let mut review = faulty_review();
    review["request"]["userInfo"]["username"] = SLICE_CONTROLLER.into();
    let (exit, response) = admit(built_in("repair"), &[], &review);
    assert_eq!(
        (exit, addresses_after(&review, &response)),
        (0, vec!["10.244.1.11".into()])
    );
}

#[test]
fn an_audit_gives_the_verdict_whatever_the_mode() {
    let (exit, response) = admit(built_in("monitor"), &["--audit"], &faulty_review());
    assert_eq!((exit, &response["allowed"]), (1, &json!(false)));
}

#[test]
fn without_state_nothing_is_known_and_nothing_denied() {
    let folder = TempDir::new().unwrap();
    let policies = policies_flag(folder.path(), json!({"podsane": built_in("protect")}));
    let run = Run::of(
        command().args(["admit", "-", &policies]),
        faulty_review().to_string().as_bytes(),
    );
    assert_eq!(
        (run.exit, &run.json()["response"]["allowed"]),
        (0, &json!(true))
    );
}

#[test]
fn a_bare_request_and_a_review_saved_as_utf16_get_the_same_answer() {
    let answer =
        |bytes: &[u8]| admit_bytes(json!({"podsane": built_in("protect")}), &[], bytes).json();
    let review = faulty_review();
    let utf16: Vec<u8> = format!("\u{feff}{review:#}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let expected = answer(review.to_string().as_bytes());
    assert_eq!(answer(review["request"].to_string().as_bytes()), expected);
    assert_eq!(answer(&utf16), expected);
}

#[test]
fn a_policy_that_traps_fails_the_command_and_is_answered_only_in_monitor() {
    let review = faulty_review().to_string();
    let run = |mode| {
        admit_bytes(
            json!({"broken": probe(mode, Some("trap"))}),
            &[],
            review.as_bytes(),
        )
    };
    let monitor = run("monitor");
    let protect = run("protect");
    monitor.assert_refused(&["policy `broken` failed"]);
    protect.assert_refused(&["policy `broken` failed"]);
    assert_eq!(
        (
            &monitor.json()["response"]["allowed"],
            protect.stdout.as_str()
        ),
        (&json!(true), "")
    );
}

#[test]
fn mistakes_are_named() {
    let review = faulty_review().to_string();
    let two = || json!({"first": built_in("monitor"), "second": built_in("protect")});
    admit_bytes(two(), &[], review.as_bytes()).assert_refused(&["--policy", "first, second"]);
    admit_bytes(two(), &["--policy=secnd"], review.as_bytes())
        .assert_refused(&["did you mean `second`"]);
    assert_eq!(
        admit_bytes(two(), &["--policy=second"], review.as_bytes()).exit,
        1
    );
    admit_bytes(two(), &[], b"{\"request\": ").assert_refused(&["stdin", "not JSON"]);
    admit_bytes(two(), &[], live_pod().to_string().as_bytes())
        .assert_refused(&["not an AdmissionReview", "`request`"]);
    let mut mistyped = faulty_review();
    mistyped["request"]["object"]["endpoints"] = "x".into();
    admit_bytes(two(), &["--policy=second"], mistyped.to_string().as_bytes())
        .assert_refused(&["stdin", "be read"]);
    admit_bytes(two(), &["--settle=1s"], b"").assert_refused(&["--settle"]);
    admit_bytes(
        two(),
        &["--policy=first", "--state=absent.json"],
        review.as_bytes(),
    )
    .assert_refused(&["absent.json"]);
}
