//! `policies.yaml`: modules, grants, settings and mistakes.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::guests::{policies_flag, probe_component};
use crate::harness::{Run, check, check_stdin, command, fixture, podsane, set, write};

const EXAMPLE: &str = "examples/evicted-pod.yaml";

fn grants(kinds: &[(&str, &str)]) -> Value {
    kinds
        .iter()
        .map(|(api_version, kind)| json!({"apiVersion": api_version, "kind": kind}))
        .collect()
}

fn check_example(policies: Value) -> Run {
    check([&policies_flag(tempdir().unwrap().path(), policies), EXAMPLE])
}

#[test]
fn a_second_policy_runs_beside_the_built_in_one() {
    let folder = tempdir().unwrap();
    write(
        folder.path(),
        "modules/team policy.wasm",
        std::fs::read(probe_component()).unwrap(),
    );
    let url = format!(
        "file://{}/modules/team%20policy.wasm",
        folder.path().display()
    );
    for module in ["modules/team policy.wasm", &url] {
        let team = json!({"module": module, "contextAwareResources": grants(&[("v1", "Pod")])});
        let run = check([
            &policies_flag(
                folder.path(),
                json!({"podsane": {"module": "builtin://podsane"}, "team": team}),
            ),
            EXAMPLE,
        ]);
        assert!(run.findings().is_superset(&set([
            "team-label Pod shop/web-0",
            "endpoint-ip-reused Endpoints shop/web"
        ])));
        assert_eq!(
            (run.exit, run.rule("team-label")["policy"].as_str()),
            (1, Some("team"))
        );
    }
}

#[test]
fn a_policy_that_only_scans_allows_every_review_and_answers_no_question() {
    let folder = tempdir().unwrap();
    let flag = crate::reports::scripted_flag(
        folder.path(),
        json!({"findings": [{"rule": "stale", "name": "web"}]}),
    );
    assert_eq!(
        check([&flag, EXAMPLE]).findings(),
        set(["stale Service shop/web"])
    );

    let review = crate::lab::objects::review("someone", &crate::lab::objects::service("web"), None);
    let run = Run::of(
        command().args(["admit", &flag, "--state", EXAMPLE, "-"]),
        review.to_string().as_bytes(),
    );
    assert_eq!(
        (run.exit, &run.json()["response"]),
        (0, &json!({"uid": "review-1", "allowed": true}))
    );
    podsane(["ip", "10.244.1.10", &flag, EXAMPLE])
        .assert_refused(&["none of the configured policies"]);
}

#[test]
fn a_policy_is_told_each_manifests_unit() {
    let repository = crate::ci::overlays_of_broken_base(&["dev", "prod"]);
    let folder = tempdir().unwrap();
    let flag = crate::reports::scripted_flag(folder.path(), json!({"tell": true}));
    let run = Run::of(
        command()
            .current_dir(repository.path())
            .args(["check", "--format=json", &flag, "."]),
        b"",
    );
    let told: Value = run.json()["notes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|note| note["message"].clone())
        .collect();
    assert_eq!(told, json!(["kubectl ", "unit dev", "unit prod"]));
}

#[cfg(feature = "kubewarden")]
#[test]
fn a_kubewarden_policy_reviews_each_definition_of_a_repeated_name_once() {
    use crate::kubewarden::{annotated, pod_metadata};

    let folder = tempdir().unwrap();
    for (file, name, labels) in [
        ("tree/a/pod.json", "web", json!({"team": "a"})),
        ("tree/b/pod.json", "web", json!({})),
        ("tree/shared/pod.json", "db", json!({})),
    ] {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}});
        write(folder.path(), file, pod.to_string());
    }
    let module = annotated(crate::guests::sdk_module(), &pod_metadata());
    let stock = json!({"module": write(folder.path(), "stock.wasm", module), "settings": {"role": "require-team"}});
    let run = check([
        &policies_flag(folder.path(), json!({"stock": stock})),
        folder.path().join("tree").to_str().unwrap(),
    ]);
    assert_eq!(
        run.findings(),
        set(["stock Pod default/db", "stock Pod default/web"]),
        "{run:#?}"
    );
    assert_eq!(run.json()["summary"]["errors"], 2);
}

#[test]
fn a_loaded_policy_sees_only_granted_kinds_and_its_own_fields() {
    let input = r#"
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"team": "a"}}, "spec": {"nodeName": "kept-for-another"}}
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"password": "not-granted"}}
        {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": "not-metadata"}}"#;
    let folder = tempdir().unwrap();
    let granted = grants(&[("v1", "Pod"), ("example.com/v1", "Widget")]);
    let probe = json!({"module": probe_component(), "settings": {"behaviour": "tell"}, "contextAwareResources": granted});
    let flag = policies_flag(
        folder.path(),
        json!({"podsane": {"module": "builtin://podsane"}, "probe": probe}),
    );
    let told = check_stdin([&flag, "-"], input.as_bytes()).json()["notes"].to_string();
    assert!(told.contains("team") && told.contains("Widget"), "{told}");
    for hidden in ["kept-for-another", "Secret", "not-granted", "not-metadata"] {
        assert!(!told.contains(hidden), "{told}");
    }
}

#[test]
fn a_missing_grant_skips_the_rule_and_says_why() {
    let rule = check_example(json!({"probe": {"module": probe_component()}})).rule("team-label");
    assert_eq!(
        (&rule["status"], &rule["reason"]),
        (
            &json!("skipped"),
            &json!("Pod is not in the policy's contextAwareResources")
        )
    );
}

#[test]
fn grants_narrow_the_built_in_policy() {
    let run = check_example(
        json!({"podsane": {"module": "builtin://podsane", "contextAwareResources": grants(&[("v1", "Pod")])}}),
    );
    assert_eq!(run.rule("terminal-pod-in-endpoints")["status"], "skipped");
    assert_eq!(run.rule("duplicate-pod-ip")["status"], "evaluated");
}

#[test]
fn the_exported_component_judges_as_the_built_in_one() {
    let folder = tempdir().unwrap();
    let module = folder.path().join("podsane.wasm");
    assert_eq!(
        podsane(["export", "component", "--output", module.to_str().unwrap()]).exit,
        0
    );
    let kinds = grants(&[
        ("v1", "Pod"),
        ("v1", "Node"),
        ("v1", "Service"),
        ("v1", "Endpoints"),
        ("discovery.k8s.io/v1", "EndpointSlice"),
    ]);
    let run = check_example(json!({"podsane": {"module": module, "contextAwareResources": kinds}}));
    assert_eq!(
        (run.exit, &run.json()["findings"]),
        (1, &check([EXAMPLE]).json()["findings"])
    );
}

#[test]
fn rule_levels_apply_however_the_file_is_saved_and_named() {
    let text = "podsane:\r\n  module: builtin://podsane\r\n  settings:\r\n    rules: {terminal-pod-in-endpoints: warning, endpoint-ip-reused: off}\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        let folder = tempdir().unwrap();
        let path = write(folder.path(), "settings.txt", bytes);
        let run = Run::of(
            command()
                .env("PODSANE_POLICIES", path)
                .args(["check", "--format=json", EXAMPLE]),
            b"",
        );
        assert_eq!(
            (run.exit, &run.json()["summary"]["warnings"]),
            (0, &json!(2)),
            "{run:#?}"
        );
        assert_eq!(run.rule("endpoint-ip-reused")["status"], "off");
    }
}

#[test]
fn the_working_folder_s_policies_yaml_is_not_read() {
    let folder = tempdir().unwrap();
    write(folder.path(), "policies.yaml", "not: [a configuration");
    assert_eq!(
        Run::of(command().current_dir(folder.path()).arg("rules"), b"").exit,
        0
    );
}

#[test]
fn the_first_released_format_still_opens() {
    let run = check([
        &format!("--policies={}", fixture("stored/policies-1.yaml").display()),
        EXAMPLE,
    ]);
    assert_eq!(
        (run.exit, &run.json()["summary"]["suppressed"]),
        (1, &json!(1)),
        "{run:#?}"
    );
}

#[test]
fn an_entry_as_kubewardens_controller_writes_it_loads() {
    let entry = json!({
        "namespacedName": {"Namespace": "shop", "Name": "podsane"}, "module": "builtin://podsane",
        "policyMode": "protect", "allowedToMutate": false, "settings": null, "timeoutEvalSeconds": 2,
        "hostCapabilities": ["kubernetes/*", "oci/*", "net/v1/dns_lookup_host"],
    });
    let run = check_example(json!({"namespaced-shop-podsane": entry}));
    assert_eq!(run.findings(), check([EXAMPLE]).findings());
}

#[test]
fn mistakes_are_named_with_the_nearest_right_word() {
    for (text, words) in [
        ("p: {modul: x}", &["`modul`", "`module`"][..]),
        ("p: {module: builtin://podsan}", &["`builtin://podsane`"]),
        (
            "p: {module: builtin://podsane, policyMode: protec}",
            &["`protec`", "`protect`"],
        ),
        (
            "p: {module: builtin://podsane, allowedToMutate: 3}",
            &["allowedToMutate", "boolean"],
        ),
        (
            "p: {module: x, contextAwareResources: [{apiVersion: v1, kind: 3}]}",
            &["`contextAwareResources[0].kind`"],
        ),
        (
            "p: {module: builtin://podsane, timeoutEvalSeconds: 0}",
            &["timeoutEvalSeconds"],
        ),
        (
            "p: {module: builtin://podsane, settings: {rule: {}}}",
            &["rule", "rules"],
        ),
        (
            "p: {module: builtin://podsane, settings: {rules: {duplicate-ip: error}}}",
            &["duplicate-ip", "duplicate-pod-ip"],
        ),
        (
            "p: {module: builtin://podsane, settings: {rules: {invalid-ip: warn}}}",
            &["warn", "warning"],
        ),
        (
            "p: {module: x, hostCapabilities: [kubernetes/get]}",
            &["`kubernetes/get`", "did you mean"],
        ),
        (
            "p: {module: 'registry://example.com/p:1'}",
            &["`registry://` modules are not supported"],
        ),
        (
            "p: {expression: a(), policies: {}}",
            &["policy groups are not supported"],
        ),
        ("p: {policyMode: monitor}", &["`module` is missing"]),
        ("a/b: {module: x}", &["`a/b`"]),
        ("p: {module: x}\np: {module: y}", &["duplicate"]),
        (
            "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy",
            &["Kubernetes object"],
        ),
        ("p:\n  module: [", &["policies.yaml", "line 2"]),
        ("", &["names no policy"]),
    ] {
        let folder = tempdir().unwrap();
        check([
            &format!(
                "--policies={}",
                write(folder.path(), "policies.yaml", text).display()
            ),
            EXAMPLE,
        ])
        .assert_refused(words);
    }
}
