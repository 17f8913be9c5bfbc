//! `ip-families-invalid` against the API server's own validation, on generated Services.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::harness::check_stdin;
use crate::lab::{Lab, Release, items, objects};
use crate::webhook::control_plane::dry_run;

const SERVICES: usize = 800;
// In the lab's ranges, so that no refusal depends on the cluster.
const V4: &str = "10.96.5.5";
const OTHER_V4: &str = "10.96.5.6";
const V6: &str = "fd00:10:96::55";
const UPPER_CASE_V6: &str = "FD00:10:96::55";

/// Mostly one of the usual values, so that most refusals have a single cause. Null is an absent
/// field.
fn mostly(usual: Value, odd: Value) -> impl Strategy<Value = Value> {
    prop_oneof![7 => select(items(&usual)), 1 => select(items(&odd))]
}

fn spec() -> impl Strategy<Value = Value> {
    let kind = mostly(
        json!([null, "ClusterIP", null, "NodePort", "LoadBalancer"]),
        json!(["ExternalName"]),
    );
    let selector = select(items(&json!([null, {}, {"app": "web"}, {"app": "web"}])));
    let policy = mostly(
        json!([null, "SingleStack", "PreferDualStack", "RequireDualStack"]),
        json!(["DualStack", ""]),
    );
    let families = mostly(
        json!([
            null,
            null,
            [],
            ["IPv4"],
            ["IPv6"],
            ["IPv4", "IPv6"],
            ["IPv6", "IPv4"]
        ]),
        json!([
            ["IPv4", "IPv4"],
            ["ipv4"],
            ["IPv6", ""],
            ["IPv4", "IPv6", "IPv4"]
        ]),
    );
    // Each is a clusterIP and its clusterIPs.
    let addresses = mostly(
        json!([
            [null, null],
            [null, []],
            ["", null],
            ["None", null],
            ["None", ["None"]],
            [V4, null],
            [V6, null],
            [V4, []],
            [V4, [V4]],
            [V6, [V6]],
            [V4, [V4, V6]],
            [V6, [V6, V4]],
            [UPPER_CASE_V6, null],
        ]),
        json!([
            [null, [V4]],
            [null, ["None"]],
            ["", [""]],
            ["none", null],
            ["10.96.5", null],
            ["10.96.05.5", null],
            [V4, [V6]],
            [V4, [OTHER_V4]],
            [V6, [UPPER_CASE_V6]],
            [V4, ["None"]],
            ["None", [V4]],
            ["None", ["None", V4]],
            [V4, [V4, "None"]],
            [V4, [V4, ""]],
            [V4, [V4, OTHER_V4]],
            [V4, [V4, V6, OTHER_V4]],
        ]),
    );
    (kind, selector, policy, families, addresses).prop_map(|(kind, selector, policy, families, addresses)| {
        let mut spec = json!({
            "type": kind, "selector": selector, "ports": [{"port": 80}],
            "externalName": (kind == "ExternalName").then_some("db.example"),
            "ipFamilyPolicy": policy, "ipFamilies": families, "clusterIP": addresses[0], "clusterIPs": addresses[1],
        });
        spec.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        spec
    })
}

/// All different, by name.
fn services() -> BTreeMap<String, Value> {
    let strategy = spec();
    let mut random = TestRunner::deterministic();
    let mut specs = BTreeMap::new();
    while specs.len() < SERVICES {
        let spec = strategy.new_tree(&mut random).unwrap().current();
        specs.insert(spec.to_string(), spec);
    }
    let named = |(n, spec)| {
        let name = format!("s{n}");
        let mut service = objects::service(&name);
        service["spec"] = spec;
        (name, service)
    };
    specs.into_values().enumerate().map(named).collect()
}

#[test]
fn ip_families_invalid_reports_the_services_that_the_api_server_refuses() {
    let Some(lab) = Lab::start(Release::New) else {
        return;
    };
    let services = services();
    let manifests: Vec<_> = services.values().map(Value::to_string).collect();
    let report = check_stdin(["-"], manifests.join("\n").as_bytes()).json();
    let reported: BTreeMap<_, _> = items(&report["findings"])
        .into_iter()
        .filter(|finding| {
            finding["rule"] == "ip-families-invalid" && finding["severity"] == "error"
        })
        .map(|finding| {
            (
                finding["object"]["name"].as_str().unwrap().to_owned(),
                finding["message"].clone(),
            )
        })
        .collect();

    let mut refused = 0;
    let mut disagreements = Vec::new();
    for (name, service) in &services {
        let refusal = dry_run(&lab, service)
            .err()
            .map(|body| serde_json::from_str::<Value>(&body).unwrap());
        if let Some(status) = &refusal {
            let depends_on_ranges = status["message"].to_string().contains("failed to allocate");
            assert!(
                status["reason"] == "Invalid" && !depends_on_ranges,
                "{status}"
            );
            refused += 1;
        }
        let spec = &service["spec"];
        match (refusal, reported.get(name)) {
            (Some(status), None) => {
                disagreements.push(format!("missed {spec}: {}", status["message"]))
            }
            (None, Some(message)) => {
                disagreements.push(format!("false alarm on {spec}: {message}"))
            }
            _ => {}
        }
    }
    assert!(
        disagreements.is_empty(),
        "{} of {SERVICES}:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    assert!(
        (SERVICES / 4..SERVICES * 3 / 4).contains(&refused),
        "{refused} of {SERVICES} were refused"
    );
}
