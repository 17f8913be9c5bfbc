//! `podsane why`, as the host carries the question and shows the answer.

use serde_json::{Value, json};
use tempfile::tempdir;

use super::EXAMPLE;
use crate::harness::{Run, command, fixture, podsane};
use crate::lab::MockApi;
use crate::lab::objects::{PodState, node, pod, service, slice};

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
        let text = podsane(["why", object, "-v", EXAMPLE]);
        let answer = podsane(["why", object, "--format=json", EXAMPLE]).json();
        assert!(text.exit == 0 && facts(&answer).count() > 0, "{text:#?}");
        for fact in facts(&answer) {
            let line = format!(
                "  {} {}",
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
fn only_text_and_json_quote_an_event() {
    let dump = fixture("free-text/planted-values.json");
    let why =
        |format| podsane(["why", "svc/web", "--format", format, dump.to_str().unwrap()]).stdout;
    for format in ["text", "json"] {
        assert!(
            why(format).contains("PLANT_event_unhealthy"),
            "{}",
            why(format)
        );
    }
    for format in ["markdown", "html"] {
        let answer = why(format);
        assert!(
            answer.contains("is DOWN") && !answer.contains("PLANT"),
            "{answer}"
        );
    }
}

#[test]
fn json_has_the_verdict_and_what_was_not_checked() {
    let answer = podsane(["why", "service/web", "--format=json", EXAMPLE]).json();
    let verdict = &answer["verdict"];
    assert_eq!(
        [&verdict["state"], &verdict["since"]],
        ["down", "2026-03-02T11:40:00Z"]
    );
    assert_eq!(verdict["summary"], answer["summary"]);
    assert!(
        answer["unchecked"]
            .to_string()
            .contains("whether the program listens")
    );
}

#[test]
fn a_service_of_500_pods_fits_one_screen() {
    let state = |number| {
        if number % 7 == 0 {
            PodState::Unready
        } else {
            PodState::Ready
        }
    };
    let address = |number| format!("10.244.{}.{}", number / 200, number % 200 + 2);
    let pods: Vec<_> = (0..500)
        .map(|n| pod(&format!("web-{n}"), &address(n), state(n)))
        .collect();
    let listed: Vec<_> = (0..)
        .zip(&pods)
        .map(|(n, pod)| (pod, state(n) == PodState::Ready))
        .collect();
    let mut objects = vec![service("web"), slice("web-x", &listed), node()];
    objects[1]["metadata"]["labels"] = json!({
        "kubernetes.io/service-name": "web", "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
    });
    for object in &mut objects {
        object["metadata"]["uid"] = "uid".into();
    }
    objects.extend(pods.iter().cloned());
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let why = |flags: &[&str]| {
        let mut command = command();
        command
            .env("COLUMNS", "100")
            .args(["why", "svc/web", "-"])
            .args(flags);
        Run::of(&mut command, dump.as_bytes()).stdout
    };
    let answer = why(&[]);
    assert!(
        answer.contains("428 of 500 pods are ready") && answer.lines().count() <= 30,
        "{answer}"
    );
    assert!(why(&["-v"]).contains("Pod web-499 "));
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
    let evicted = pod("web-0", "10.244.1.9", PodState::Evicted);
    let mut holder = pod("ledger-0", "10.244.1.9", PodState::Ready);
    holder["metadata"]["namespace"] = "billing".into();
    let api = MockApi::start(&[
        node(),
        slice("by-hand", &[(&evicted, true)]),
        evicted,
        holder,
    ]);
    let folder = tempdir().unwrap();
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
        run.exit == 0 && run.stdout.contains("did not read every namespace"),
        "{run:#?}"
    );
}
