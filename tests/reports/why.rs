//! `podsane why`, as the host carries the question and shows the answer.

use serde_json::Value;
use tempfile::tempdir;

use super::EXAMPLE;
use crate::harness::{Run, command, podsane};
use crate::lab::MockApi;
use crate::lab::objects::{PodState, node, pod, slice};

fn facts(answer: &Value) -> impl Iterator<Item = &Value> {
    answer["sections"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|section| section["facts"].as_array().unwrap())
}

#[test]
fn text_and_json_give_the_same_facts_and_the_findings() {
    for object in ["service/web", "pod/web-0", "node/node-a"] {
        let (text, answer) = (
            podsane(["why", object, EXAMPLE]),
            podsane(["why", object, "--format=json", EXAMPLE]).json(),
        );
        assert!(text.exit == 0 && facts(&answer).count() > 0, "{text:#?}");
        for fact in facts(&answer) {
            let line = format!(
                "  {} {}\n",
                if fact["faulty"] == true { '!' } else { '-' },
                fact["text"].as_str().unwrap()
            );
            assert!(text.stdout.contains(&line), "{line}{}", text.stdout);
        }
        assert_eq!(
            text.stdout.contains("\nerror["),
            answer["findings"][0]["severity"] == "error",
            "{object}"
        );
    }
    let answer = podsane(["why", "service/web", "-n", "shop", "--format=json", EXAMPLE]).json();
    assert_eq!(
        [
            &answer["subject"],
            &answer["findings"][0]["location"]["path"]
        ],
        ["Service shop/web", EXAMPLE]
    );
}

#[test]
fn an_answer_fits_the_width() {
    let answer = Run::of(
        command()
            .env("COLUMNS", "60")
            .args(["why", "service/web", EXAMPLE]),
        b"",
    )
    .stdout;
    let is_command = |line: &str| line.trim_start().starts_with("$ ") || line.contains('`');
    assert!(
        answer.lines().count() > 10
            && answer
                .lines()
                .all(|line| line.len() <= 60 || is_command(line)),
        "{answer}"
    );
}

#[test]
fn a_mistake_gets_the_nearest_name_or_the_input_that_was_not_read() {
    podsane(["why", "service/wbe", "-n", "shop", EXAMPLE]).assert_refused(&["wbe", "web"]);
    podsane(["why", "web", EXAMPLE]).assert_refused(&["KIND/NAME"]);
    podsane(["why", "service/web", "missing.json"]).assert_refused(&["missing.json"]);
}

#[test]
fn live_it_looks_past_the_objects_namespace_where_it_may() {
    let (evicted, mut holder) = (
        pod("web-0", "10.244.1.9", PodState::Evicted),
        pod("ledger-0", "10.244.1.9", PodState::Ready),
    );
    holder["metadata"]["namespace"] = "billing".into();
    let (api, folder) = (
        MockApi::start(&[
            node(),
            slice("by-hand", &[(&evicted, true)]),
            evicted,
            holder,
        ]),
        tempdir().unwrap(),
    );
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let why = || {
        podsane([
            "why",
            "pod/ledger-0",
            "-n",
            "billing",
            "--live",
            &kubeconfig,
        ])
    };
    let run = why();
    assert!(
        run.exit == 0 && run.stdout.contains("shop/by-hand"),
        "{run:#?}"
    );

    let status =
        r#"{"kind": "Status", "status": "Failure", "code": 403, "message": "pods is forbidden"}"#;
    let refusal = format!("HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n{status}");
    api.state().scripted.push(("/api/v1/pods", refusal));
    let run = why();
    assert!(
        run.exit == 0 && run.stdout.contains("in namespace billing of cluster"),
        "{run:#?}"
    );
}
