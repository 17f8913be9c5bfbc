//! `podsane why --from`, as the host carries the question and shows the way.

use std::fs;

use serde_json::{Value, json};

use super::HOSTILE;
use crate::harness::{Run, command, podsane, repository};

const EXAMPLE: &str = "examples/network-policy.yaml";
const QUESTION: [&str; 6] = [
    "why",
    "service/web",
    "-n",
    "shop",
    "--from",
    "deployment/cart",
];

fn example() -> String {
    fs::read_to_string(repository().join(EXAMPLE)).unwrap()
}

fn ask(manifests: &str, flags: &[&str]) -> Run {
    Run::of(
        command().args(QUESTION).args(flags).arg("-"),
        manifests.as_bytes(),
    )
}

fn reach(manifests: &str) -> Value {
    ask(manifests, &["--format=json"]).json()["reach"].clone()
}

#[test]
fn the_incident_guide_shows_the_real_answer() {
    let guide = fs::read_to_string(repository().join("docs/incident.md")).unwrap();
    let answer = podsane(QUESTION.into_iter().chain([EXAMPLE]));
    let (way, _) = answer.stdout.split_once("\n\n").unwrap();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        answer.exit == 0 && words(&guide).contains(&words(way)),
        "{answer:#?}"
    );
}

#[test]
fn every_format_gives_the_results_the_steps_and_the_suggestion() {
    let reach = reach(&example());
    assert_eq!([&reach["connection"], &reach["dns"]], ["denied", "allowed"]);
    let steps = reach["steps"].as_array().unwrap();
    let names: Vec<_> = steps.iter().map(|step| &step["step"]).collect();
    assert_eq!(names, ["dns", "egress", "service", "endpoints", "ingress"]);
    assert_eq!(steps[4]["policies"], json!(["shop/web"]));
    for format in ["text", "markdown", "html"] {
        let shown = ask(&example(), &["--format", format]).stdout;
        for words in [
            "connection DENIED, DNS allowed",
            "NetworkPolicy isolates the client",
            "comes nearest",
            "\n  name: allow-web-from-cart\n",
        ] {
            assert!(shown.contains(words), "{words}\n{shown}");
        }
    }
}

#[test]
fn the_suggested_policies_allow_the_connection_and_the_look_ups() {
    let isolated = example().replace(
        "  ingress:\n",
        "  policyTypes: [Ingress, Egress]\n  ingress:\n",
    );
    let isolated = isolated.replace("  podSelector:\n    matchLabels: {app: web}\n", "");
    let before = reach(&isolated);
    assert_eq!(
        [&before["connection"], &before["dns"]],
        ["denied", "denied"]
    );
    let after = reach(&format!(
        "{isolated}---\n{}",
        before["suggestion"].as_str().unwrap()
    ));
    assert_eq!(
        [&after["connection"], &after["dns"]],
        ["allowed", "allowed"]
    );
    assert_eq!(after["suggestion"], Value::Null);
}

#[test]
fn reading_keeps_an_empty_selector_apart_from_an_absent_one() {
    let only_in_billing = |peer: &str| {
        let manifests = example()
            .replace("- port: 80\n", "- port: 8080\n")
            .replace("- podSelector: {}\n", peer);
        let manifests = manifests.replace(
            "{name: cart, namespace: shop}",
            "{name: cart, namespace: billing}",
        );
        let question = [
            "why",
            "svc/web",
            "--from",
            "billing/deploy/cart",
            "--format=json",
            "-",
        ];
        Run::of(command().args(question), manifests.as_bytes()).json()["reach"]["connection"]
            .clone()
    };
    assert_eq!(only_in_billing("- namespaceSelector: {}\n"), "allowed");
    assert_eq!(
        only_in_billing("- {podSelector: {}, namespaceSelector: {matchLabels: null}}\n"),
        "allowed"
    );
    assert_eq!(
        only_in_billing("- podSelector: {}\n      namespaceSelector:\n"),
        "denied"
    );
}

#[test]
fn a_label_stays_text_in_the_suggestion() {
    let manifests = example().replace(
        "labels: {app: cart}",
        &format!("labels: {}", json!({"app": "cart", "note": HOSTILE})),
    );
    let html = ask(&manifests, &["--format=html"]).stdout;
    assert!(
        html.contains("pwned") && !html.contains("<script>document") && !html.contains("<img"),
        "{html}"
    );
    let markdown = ask(&manifests, &["--format=markdown"]).stdout;
    assert!(
        markdown.contains("\n````yaml\n") && !markdown.contains("\n# h"),
        "{markdown}"
    );
    assert!(!ask(&manifests, &[]).stdout.contains("##teamcity["));
}

#[test]
fn a_wrong_flag_or_a_refused_policy_is_an_error_that_names_it() {
    ask(&example(), &["--port", "99999"]).assert_refused(&["--port", "53/UDP"]);
    podsane(["why", "service/web", "--port", "80", EXAMPLE]).assert_refused(&["--from"]);
    let refused = ask(&example().replace("- port: 80\n", "- port: '8080'\n"), &[]);
    assert!(
        refused.exit == 2 && refused.stderr.contains("spec.ingress[0].ports[0].port"),
        "{refused:#?}"
    );
    assert!(
        refused.stdout.contains("connection unknown"),
        "{refused:#?}"
    );
}
