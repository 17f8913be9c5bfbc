use serde_json::{Value, json};

use crate::host::{Input, input};
use crate::objects::*;

const KEY: &str = "podsane/ignore";

fn reasons(input: &Input, rule: &str) -> Vec<String> {
    input
        .findings(rule)
        .into_iter()
        .map(|finding| finding.suppressed.unwrap_or("-".into()))
        .collect()
}

fn suppressions(input: &Input) -> Vec<String> {
    input
        .scan()
        .suppressions
        .iter()
        .map(|it| format!("{}: {}", it.description, it.used))
        .collect()
}

#[test]
fn the_setting_silences_by_pattern_and_reports_what_is_unused() {
    let input = input([web(), stranger()]).set(json!({"ignore": [
        {"rule": "duplicate-pod-ip", "namespace": "sh*", "name": "w*b-*", "reason": "known"},
        {"rule": "duplicate-pod-ip", "kind": "Node", "reason": "stale"},
    ]}));
    assert_eq!(reasons(&input, "duplicate-pod-ip"), ["-", "known"]);
    let expected = [
        "the ignore setting for duplicate-pod-ip, kind Node: false",
        "the ignore setting for duplicate-pod-ip, namespace sh*, name w*b-*: true",
    ];
    assert_eq!(suppressions(&input), expected);
}

#[test]
fn a_service_speaks_for_its_sets() {
    let rule = "terminal-pod-in-endpoints";
    let by_setting = json!({"ignore": [{"rule": rule, "name": "web", "reason": "known"}]});
    assert_eq!(
        reasons(
            &input([web().evicted(), endpoints(), slice()]).set(by_setting),
            rule
        ),
        ["known"; 2]
    );
    let annotated = service().annotate(KEY, "invalid-ip, terminal-pod-in-endpoints: see: ticket");
    assert_eq!(
        reasons(&input([web().evicted(), annotated, slice()]), rule),
        ["see: ticket"]
    );
}

fn replica(name: &str) -> Value {
    pod(name, &[IP])
        .label("pod-template-hash", "5d8f")
        .owner("ReplicaSet", "web-5d8f")
}

#[test]
fn a_workload_speaks_for_its_pods_but_not_for_the_pods_that_they_harm() {
    let input = input([
        deployment().annotate(KEY, "duplicate-pod-ip: known"),
        replica("web-a"),
        stranger(),
    ]);
    assert_eq!(reasons(&input, "duplicate-pod-ip"), ["-", "known"]);
}

#[test]
fn copies_of_a_templates_annotation_are_one_suppression() {
    let text = "duplicate-pod-ip: known\ninvalid-ip: stale";
    let deployment = deployment().with("/spec/template", template().annotate(KEY, text));
    let input = input([
        deployment,
        replica("web-a").annotate(KEY, text),
        replica("web-b").annotate(KEY, text),
    ]);
    let expected = [
        "the podsane/ignore annotation for duplicate-pod-ip on Deployment shop/web: true",
        "the podsane/ignore annotation for invalid-ip on Deployment shop/web: false",
    ];
    assert_eq!(suppressions(&input), expected);
}

#[test]
fn one_job_does_not_speak_for_another() {
    let annotated = job().with(
        "/spec/template/metadata/annotations/podsane~1ignore",
        "service-selects-job: never ready",
    );
    let mut input = input([service().manifest(), deployment(), annotated]);
    assert_eq!(reasons(&input, "service-selects-job"), ["never ready"]);
    input.objects.push(job().with("/metadata/name", "seed"));
    assert_eq!(reasons(&input, "service-selects-job"), ["-"]);
}

#[test]
fn an_annotation_without_a_reason_or_a_known_rule_silences_nothing() {
    let input = input([
        web().annotate(KEY, "duplicate-pod-ip"),
        stranger().annotate(KEY, "duplicate-ip: x"),
    ]);
    assert_eq!(reasons(&input, "duplicate-pod-ip"), ["-", "-"]);
    let notes = input.scan().notes;
    assert!(
        notes[0]
            .message
            .ends_with(r#"did you mean "duplicate-pod-ip"?"#)
            && notes[1].message.contains("gives no reason")
    );
}
