//! Policies written on Kubewarden's SDK.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{CHECK, annotated, creation, pod, pod_metadata, run_module};
use crate::guests::{sdk_module, sdk_module_for_wasi};
use crate::harness::{Run, set, write};

fn run(entry: Value, args: &[&str], stdin: &Value) -> Run {
    run_module(
        &annotated(sdk_module(), &pod_metadata()),
        entry,
        args,
        stdin,
    )
}

fn role(role: &str) -> Value {
    json!({"policyMode": "protect", "settings": {"role": role}})
}

fn context_aware(name: &str, kind: &str, capability: &str) -> Value {
    let mut entry = role(name);
    entry["contextAwareResources"] = json!([{"apiVersion": "v1", "kind": kind}]);
    entry["hostCapabilities"] = json!([capability]);
    entry
}

fn node(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"phase": "Running"}})
}

fn first_message(run: &Run) -> String {
    run.json()["findings"][0]["message"]
        .as_str()
        .unwrap_or_else(|| panic!("{run:#?}"))
        .to_owned()
}

#[test]
fn a_rejection_of_a_matching_object_is_a_finding() {
    let check = run(
        role("require-team"),
        CHECK,
        &json!([
            pod("a", json!({"team": "x"})),
            pod("b", json!({})),
            node("n")
        ]),
    );
    assert_eq!(
        (check.exit, check.findings()),
        (1, set(["stock Pod shop/b"]))
    );
    assert_eq!(first_message(&check), "no team label");
    assert_eq!(
        run(role("require-team"), CHECK, &node("n")).rule("stock")["remedy"],
        "kubectl get pods -A -o json"
    );
}

#[test]
fn a_review_gets_the_policy_s_verdict_and_code() {
    let response = |labels| {
        run(
            role("require-team"),
            &["admit"],
            &creation(&pod("a", labels)),
        )
        .json()["response"]
            .clone()
    };
    assert_eq!(response(json!({"team": "x"}))["allowed"], true);
    let denied = response(json!({}));
    assert_eq!(
        [
            &denied["allowed"],
            &denied["status"]["code"],
            &denied["status"]["message"]
        ],
        [&json!(false), &json!(422), &json!("no team label")]
    );
}

#[test]
fn a_mutation_becomes_a_patch_where_it_is_allowed() {
    let response = |may_mutate, labels| {
        let mut entry = role("add-team");
        entry["allowedToMutate"] = json!(may_mutate);
        run(entry, &["admit"], &creation(&pod("a", labels))).json()["response"].clone()
    };
    let patch = BASE64_STANDARD
        .decode(response(true, json!({}))["patch"].as_str().unwrap())
        .unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&patch).unwrap(),
        json!([{"op": "add", "path": "/metadata/labels/team", "value": "unowned"}])
    );
    assert_eq!(response(true, json!({"team": "x"}))["patch"], Value::Null);
    assert_eq!(response(false, json!({}))["allowed"], false);
}

#[test]
fn lists_obey_selectors_and_leave_out_the_object_in_hand() {
    let entry = context_aware(
        "only-of-its-app",
        "Pod",
        "kubernetes/list_resources_by_namespace",
    );
    let mut elsewhere = pod("d", json!({"app": "db"}));
    elsewhere["metadata"]["namespace"] = json!("other");
    let pods = json!([
        pod("a", json!({"app": "web"})),
        pod("b", json!({"app": "web"})),
        pod("c", json!({"app": "db"})),
        pod("spare", json!({"app": "db"})),
        elsewhere
    ]);
    assert_eq!(
        run(entry.clone(), CHECK, &pods).findings(),
        set([
            "stock Pod shop/a",
            "stock Pod shop/b",
            "stock Pod shop/spare"
        ])
    );

    let folder = tempfile::tempdir().unwrap();
    let state = format!(
        "--state={}",
        write(folder.path(), "state.json", pods.to_string()).display()
    );
    let review = run(
        entry,
        &["admit", &state],
        &creation(&pod("e", json!({"app": "db"}))),
    );
    assert_eq!(
        review.json()["response"]["status"]["message"],
        "same app as c"
    );
}

#[test]
fn a_get_is_found_missing_or_unseen() {
    let entry = || context_aware("known-node", "Node", "kubernetes/*");
    let check = run(
        entry(),
        CHECK,
        &json!([pod("a", json!({})), pod("b", json!({})), node("a")]),
    );
    assert_eq!(check.findings(), set(["stock Pod shop/b"]));
    assert!(
        first_message(&check).contains("Cannot find v1/Node named 'b' inside of namespace 'None'")
    );

    let without_nodes = run(entry(), CHECK, &pod("a", json!({})));
    assert_eq!(
        (
            without_nodes.findings(),
            &without_nodes.rule("stock")["status"]
        ),
        (set([]), &json!("partial"))
    );
}

#[test]
fn a_host_call_needs_its_kind_and_its_capability() {
    let mut no_capabilities = context_aware("known-node", "Node", "*");
    no_capabilities["hostCapabilities"] = Value::Null;
    for (entry, cause) in [
        (
            context_aware("known-node", "Pod", "*"),
            "not been granted access to Kubernetes Node",
        ),
        (
            context_aware("known-node", "Node", "kubernetes/list_resources_all"),
            "'kubernetes/get_resource' host capability",
        ),
        (no_capabilities, "'kubernetes/get_resource' host capability"),
        (
            context_aware("resolve-host", "Node", "*"),
            "does not support the host capability `net/v1/dns_lookup_host`",
        ),
    ] {
        let message = first_message(&run(entry, CHECK, &json!([pod("a", json!({})), node("a")])));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn bad_settings_stop_the_load() {
    run(json!({}), CHECK, &node("a")).assert_refused(&["`stock`", "role is required"]);
}

#[test]
fn a_wasi_policy_has_a_clock_and_nothing_else_of_the_machine() {
    let Some(module) = sdk_module_for_wasi() else {
        return;
    };
    let check = run_module(
        &annotated(module, &pod_metadata()),
        role("snoop"),
        CHECK,
        &pod("a", json!({})),
    );
    assert_eq!(
        first_message(&check),
        r#"variables=0 arguments=0 files=false stdin="" clock=true"#
    );
    assert_eq!(check.stderr, "");
}
