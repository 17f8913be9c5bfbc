//! Routes, limits and the end of the process, with a dump for a cluster.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::server::Server;
use super::*;
use crate::guests::policies_flag;
use crate::harness::{fixture, podsane};
use crate::lab::{PATIENCE, wait_for, wait_until};

pub fn serve(policies: Value, args: &[&str]) -> (Server, TempDir) {
    let folder = TempDir::new().unwrap();
    let policies = policies_flag(folder.path(), policies);
    let state = state_flag(folder.path());
    (
        Server::plain(&[&[policies.as_str(), &state], args].concat()),
        folder,
    )
}

fn send(server: &Server, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(&server.reviews).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes.as_ref()).unwrap();
    stream
}

/// All that the server sends before it closes the connection.
fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

fn head(policy: &str, more: &str) -> String {
    let fixed =
        "Host: podsane\r\nConnection: close\r\nContent-Type: application/json; charset=utf-8";
    format!("POST /validate/{policy} HTTP/1.1\r\n{fixed}\r\n{more}\r\n\r\n")
}

fn request(policy: &str, body: &str) -> String {
    head(policy, &format!("Content-Length: {}", body.len())) + body
}

#[test]
fn every_request_of_a_real_server_is_allowed_and_admit_gives_the_same_verdict() {
    let modes = ["monitor", "protect", "repair"];
    let (server, folder) = serve(
        modes.iter().map(|mode| (*mode, built_in(mode))).collect(),
        &[],
    );
    let faulty = write(folder.path(), "faulty.json", faulty_review().to_string());
    let releases = fs::read_dir(fixture("reviews"))
        .unwrap()
        .map(|release| release.unwrap().path());
    let files: Vec<_> = releases
        .flat_map(|release| fs::read_dir(release).unwrap())
        .map(|file| file.unwrap().path())
        .collect();
    assert_eq!(files.len(), 24);

    for (file, mode) in files.iter().flat_map(|file| modes.map(|mode| (file, mode))) {
        let text = fs::read_to_string(file).unwrap();
        let (status, answer) = server.post(&format!("/validate/{mode}?timeout=5s"), &text);
        let uid = serde_json::from_str::<Value>(&text).unwrap()["request"]["uid"].take();
        let seen = json!([
            status,
            answer["apiVersion"],
            answer["kind"],
            answer["response"]["uid"],
            answer["response"]["allowed"]
        ]);
        assert_eq!(
            seen,
            json!([200, "admission.k8s.io/v1", "AdmissionReview", uid, true]),
            "{file:?} {mode}: {answer}"
        );
    }
    assert_eq!(server.metric("reviews_total", &["failed"]), Some(0.0));

    for (mode, route) in [
        ("monitor", "validate"),
        ("protect", "validate"),
        ("repair", "validate"),
        ("monitor", "audit"),
    ] {
        let policies = format!(
            "--policies={}",
            folder.path().join("policies.yaml").display()
        );
        let args = [
            "admit",
            faulty.to_str().unwrap(),
            "--policy",
            mode,
            &policies,
            &state_flag(folder.path()),
        ];
        let offline = podsane(
            args.into_iter()
                .chain((route == "audit").then_some("--audit")),
        )
        .json();
        let served = server
            .post(&format!("/{route}/{mode}"), &faulty_review().to_string())
            .1;
        // The wording differs, because only `admit` knows its caller.
        let verdict = |answer: &Value| {
            let response = &answer["response"];
            json!([
                response["allowed"],
                response["patch"],
                crate::lab::items(&response["warnings"]).len()
            ])
        };
        assert_eq!(verdict(&served), verdict(&offline));
    }
}

#[test]
fn monitor_logs_whom_protect_would_deny_and_never_the_object() {
    let (server, _folder) = serve(json!({"podsane": built_in("monitor")}), &[]);
    server.validate(
        "podsane",
        &objects::review("bob", &objects::service("web"), None),
    );
    let mut review = faulty_review();
    review["request"]["object"]["metadata"]["annotations"] = json!({"note": "confidential"});
    review["request"]["userInfo"]["username"] = "alice\u{1b}[2J\u{9b}\n".into();
    assert_eq!(server.validate("podsane", &review)["allowed"], true);

    let line = &server.await_logged("review would be denied", 1)[0];
    assert_eq!(
        json!([line["user"], line["name"]]),
        json!([r"alice\u{1b}[2J\u{9b}\n", "web-by-hand"])
    );
    assert!(
        !["confidential", "bob"]
            .iter()
            .any(|word| server.process.log().contains(word))
    );
    assert_eq!(
        server.metric("reviews_total", &["validate", "would_deny"]),
        Some(1.0)
    );
    assert_eq!(
        server.metric("reviews_total", &["validate", "allowed"]),
        Some(1.0)
    );
    assert_eq!(
        server.metric("review_findings_total", &[TERMINAL_POD, "error"]),
        Some(1.0)
    );
}

#[test]
fn malformed_requests_get_4xx() {
    let (server, _folder) = serve(json!({"podsane": built_in("protect")}), &[]);
    let changed = |pointer: &str, value: Value| {
        let mut review = faulty_review();
        *review.pointer_mut(pointer).unwrap() = value;
        review.to_string()
    };
    for (body, status) in [
        (String::new(), 400),
        ("{\"request\": {".into(), 400),
        (faulty_review().to_string() + "}", 400),
        ("{}".into(), 422),
        ("[]".into(), 422),
        (changed("/kind", json!("Pod")), 422),
        (changed("/apiVersion", json!("admission.k8s.io/v2")), 422),
        (changed("/request/uid", Value::Null), 422),
        (changed("/request/operation", json!("SMASH")), 422),
        (changed("/request/object", json!("text")), 422),
    ] {
        let (got, answer) = server.post("/validate/podsane", &body);
        assert_eq!(
            (got, &answer["status"]),
            (status, &json!(status)),
            "{body}: {answer}"
        );
    }
    let review = faulty_review().to_string();
    assert_eq!(server.post("/validate/other", &review).0, 404);
    assert_eq!(server.post("/metrics", &review).0, 404);
    let as_text = request("podsane", &review).replace("application/json", "text/plain");
    assert!(rest(send(&server, as_text)).starts_with("HTTP/1.1 415"));
    assert!(
        rest(send(&server, request("podsane", "").replace("POST", "GET")))
            .starts_with("HTTP/1.1 405")
    );
    assert_eq!(server.metric("refused_requests_total", &["422"]), Some(7.0));
    assert_eq!(server.probe("/healthz").0, 200);
}

#[test]
fn an_object_that_the_policy_cannot_read_is_422_except_in_monitor() {
    let (server, _folder) = serve(
        json!({"protect": built_in("protect"), "monitor": built_in("monitor")}),
        &[],
    );
    let mut review = faulty_review();
    review["request"]["object"]["endpoints"] = "x".into();
    for path in ["/validate/protect", "/audit/monitor"] {
        assert_eq!(server.post(path, &review.to_string()).0, 422, "{path}");
    }
    let response = server.validate("monitor", &review);
    assert!(
        response["allowed"] == true && response["warnings"].to_string().contains("not checked"),
        "{response}"
    );
    let count = |outcome| server.metric("reviews_total", &[outcome]);
    assert_eq!(
        (count("unreadable"), count("failed")),
        (Some(3.0), Some(0.0))
    );
    server.await_logged("review is unreadable", 3);
}

#[test]
fn small_bodies_fill_their_own_policys_room_and_no_other() {
    let (server, _folder) = serve(
        json!({"busy": built_in("monitor"), "idle": built_in("monitor")}),
        &["--read-timeout=2m"],
    );
    let begin = || {
        let mut stream = send(
            &server,
            head("busy", "Content-Length: 262144\r\nExpect: 100-continue"),
        );
        let mut status = [0; "HTTP/1.1 100".len()];
        stream.read_exact(&mut status).unwrap();
        (status.ends_with(b"100"), stream)
    };
    // Half of 32 MiB.
    let held: Vec<_> = (0..64).map(|_| begin()).collect();
    assert!(held.iter().all(|(is_read, _)| *is_read) && !begin().0);
    assert_eq!(server.metric("refused_requests_total", &["503"]), Some(1.0));
    assert_eq!(server.validate("idle", &faulty_review())["allowed"], true);
    drop(held);
    wait_until("room", || begin().0);
}

#[test]
fn the_largest_review_that_kubernetes_sends_is_answered() {
    let (server, _folder) = serve(
        json!({"podsane": built_in("protect")}),
        &["--review-timeout=2m"],
    );
    let mut pod = live_pod();
    pod["spec"]["containers"][0]["args"] = json!(["x".repeat(3 << 20)]);
    assert_eq!(
        server.validate("podsane", &objects::review("alice", &pod, Some(&pod)))["allowed"],
        true
    );
}

#[test]
fn a_body_is_taken_up_to_the_limit_however_it_is_framed() {
    let (server, _folder) = serve(
        json!({"podsane": built_in("monitor")}),
        &["--max-review-size=4096"],
    );
    let padded = |size: usize| format!("{:size$}", faulty_review().to_string());
    let chunked = |size| {
        head("podsane", "Transfer-Encoding: chunked")
            + &format!("{size:x}\r\n{}\r\n0\r\n\r\n", padded(size))
    };
    assert_eq!(server.post("/validate/podsane", &padded(4096)).0, 200);
    assert!(rest(send(&server, chunked(4096))).starts_with("HTTP/1.1 200"));
    for refused in [head("podsane", "Content-Length: 4097"), chunked(4097)] {
        let answer = rest(send(&server, refused));
        assert!(
            answer.starts_with("HTTP/1.1 413") && answer.contains("--max-review-size"),
            "{answer}"
        );
    }
}

#[test]
fn slow_clients_are_cut_off_and_make_room_for_others() {
    let (server, _folder) = serve(
        json!({"podsane": built_in("monitor")}),
        &["--read-timeout=2s", "--max-connections=3"],
    );
    let silent = send(&server, "");
    let slow_headers = send(&server, "POST /validate/podsane HTTP/1.1\r\nHost:");
    let slow_body = send(&server, head("podsane", "Content-Length: 100") + "{");
    assert_eq!(
        server.validate("podsane", &faulty_review())["allowed"],
        true
    );

    // That review had to wait for a place, so one of the three has ended.
    let has_ended = |stream: &TcpStream| {
        stream.set_nonblocking(true).unwrap();
        let ended = stream.peek(&mut [0]).is_ok();
        stream.set_nonblocking(false).unwrap();
        ended
    };
    assert!(
        [&silent, &slow_headers, &slow_body]
            .into_iter()
            .any(has_ended)
    );
    assert_eq!(
        (rest(silent), rest(slow_headers)),
        (String::new(), String::new())
    );
    assert!(rest(slow_body).starts_with("HTTP/1.1 408"));
}

#[test]
fn a_policy_that_loops_uses_up_its_own_share_and_no_other() {
    let mut looping = probe("protect", Some("loop"));
    looping["timeoutEvalSeconds"] = 3600.into();
    let policies = json!({"looping": looping, "podsane": built_in("protect")});
    let (server, _folder) = serve(policies, &["--max-reviews=2", "--scan-timeout=1s"]);
    let review = faulty_review().to_string();
    let _both = [(); 2].map(|()| send(&server, request("looping", &review)));

    server.await_metric("refused_requests_total", &["503"], 1.0);
    assert_eq!(
        server.validate("podsane", &faulty_review())["allowed"],
        false
    );
    assert_eq!(server.probe("/readiness").0, 200);
    assert_eq!(server.metric("reviews_total", &["looping"]), Some(0.0));
    server.await_metric("scan_failures_total", &["looping"], 1.0);
    server.await_metric("scan_failures_total", &["podsane"], 0.0);
}

#[test]
fn a_failed_policy_is_http_500_except_in_monitor() {
    let policies = json!({
        "loops": probe("protect", Some("loop")), "traps": probe("protect", Some("trap")), "watches": probe("monitor", Some("trap")),
    });
    let (server, _folder) = serve(policies, &["--scan-timeout=100ms"]);
    let review = faulty_review().to_string();
    for path in ["/validate/loops", "/validate/traps", "/audit/watches"] {
        assert_eq!(server.post(path, &review).0, 500, "{path}");
    }
    assert_eq!(
        server.validate("watches", &faulty_review())["allowed"],
        true
    );
    assert!(
        server.await_logged("review failed", 4)[0]["reason"]
            .as_str()
            .unwrap()
            .contains("--review-timeout")
    );
}

#[test]
fn sigterm_turns_unready_and_finishes_the_review_in_flight() {
    let (mut server, _folder) = serve(
        json!({"podsane": built_in("protect")}),
        &["--shutdown-delay=2s", "--read-timeout=2m"],
    );
    let review = faulty_review().to_string();
    let mut in_flight = send(
        &server,
        head(
            "podsane",
            &format!("Content-Length: {}\r\nExpect: 100-continue", review.len()),
        ),
    );
    in_flight
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();
    let _idle = send(&server, "");

    server.process.terminate();
    wait_until("podsane to be unready", || {
        server.probe("/readiness").0 == 503
    });
    wait_until("the port to close", || {
        TcpStream::connect(&server.reviews).is_err()
    });
    server.process.assert_running();
    in_flight.write_all(review.as_bytes()).unwrap();
    assert!(rest(in_flight).contains(r#""allowed":false"#));
    assert!(wait_for("podsane to end", || server.process.exit_status()).success());
    assert_eq!(server.logged("some reviews were cut off").len(), 0);
}

#[test]
fn many_reviews_at_once_all_get_their_own_answer() {
    let (server, _folder) = serve(
        json!({"podsane": built_in("protect")}),
        &["--review-timeout=2m"],
    );
    thread::scope(|scope| {
        for client in 0..16 {
            let server = &server;
            let mut review = faulty_review();
            review["request"]["uid"] = client.to_string().into();
            scope.spawn(move || {
                (0..10).for_each(|_| {
                    assert_eq!(
                        server.validate("podsane", &review)["uid"],
                        client.to_string()
                    )
                })
            });
        }
    });
    assert_eq!(server.metric("reviews_total", &["denied"]), Some(160.0));
}

#[test]
fn a_start_that_would_guess_is_refused() {
    let folder = TempDir::new().unwrap();
    let state = state_flag(folder.path());
    let start = |args: &[&str]| podsane([&["serve", "--port=0", "--probe-port=0"], args].concat());
    start(&[&state]).assert_refused(&["--cert-file", "--plain-http", "--scan-only"]);
    start(&["--plain-http"]).assert_refused(&["no kubeconfig"]);
    start(&["--plain-http", &state, "--context=prod"]).assert_refused(&["--context", "--state"]);
    start(&["--plain-http", &state, "--events"]).assert_refused(&["--events", "--state"]);
    start(&["--plain-http", "--lease=guard/podsane"]).assert_refused(&["--events"]);
    start(&["--plain-http", "--events", "--lease=podsane"]).assert_refused(&["NAMESPACE/NAME"]);
    start(&["--plain-http", "--reports=a/b"]).assert_refused(&["--reports", "lower-case"]);
    start(&["--scan-only"]).assert_refused(&["--scan-only", "--port"]);
    let no_mode = policies_flag(
        folder.path(),
        json!({"mine": {"module": crate::guests::probe_component()}}),
    );
    start(&["--plain-http", &state, &no_mode]).assert_refused(&["`mine`", "policyMode"]);
}
