use k8s_openapi::api::{apps, batch, core, discovery};
use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::tz::Offset;
use podsane_rules::{Batch, Clock, InputScope, Inventory, Kubectl, Settings, describe};
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::addresses::seeded;
use crate::host::{Input, input, masked, settings};
use crate::objects::*;

#[test]
fn a_wrongly_typed_field_is_named_and_its_object_is_not_gone() {
    let broken = web().with("/status/podIPs/0/ip", 7);
    let input = input([
        broken,
        pod("a", &[OTHER_IP]),
        pod("b", &[OTHER_IP]),
        slice(),
    ])
    .complete();
    let problems = input.scan().problems;
    let message =
        "Pod shop/web-0 was not checked: status.podIPs[0].ip: expected a string, found a number";
    assert_eq!(
        (&*problems[0].message, problems[0].source, problems.len()),
        (message, Some(0), 1)
    );
    assert_eq!(input.findings("endpoint-target-missing"), []);
    assert_eq!(input.findings("duplicate-pod-ip").len(), 2);
}

#[test]
fn a_type_error_never_quotes_the_value() {
    let fields = [
        "/metadata/annotations",
        "/metadata/labels/app/inner",
        "/metadata/creationTimestamp",
        "/metadata/deletionGracePeriodSeconds",
        "/spec/hostNetwork",
        "/spec/containers",
    ];
    for pointer in fields {
        for value in [json!("secret-4242"), json!(4242.5), json!(["secret-4242"])] {
            let pod = web().with("/metadata/labels", ()).with(pointer, value);
            let problems = input([pod]).run(&json!({}), false).problems;
            let message = &problems[0].message;
            assert!(
                message.contains(": expected ") && !message.contains("4242"),
                "{message}"
            );
        }
    }
}

#[test]
fn a_broken_workload_or_set_raises_no_alarm_about_its_service() {
    let broken_template = deployment().with("/spec/template/spec/containers", json!({"a\"": 1}));
    let outcome = input([service().manifest(), broken_template, bystander()]).scan();
    assert!(
        outcome.problems[0]
            .message
            .contains(": spec.template.spec.containers: expected a list, found an object")
    );
    assert_eq!(outcome.findings, []);
    assert_eq!(
        input([web(), service(), slice().with("/endpoints", "none")])
            .complete()
            .scan()
            .findings,
        []
    );
}

#[test]
fn null_is_absent_wherever_it_stands() {
    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        let fields = value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, field)| (key.replace('/', "~1"), field));
        let items = value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item));
        for (key, field) in fields
            .chain(items)
            .filter(|(key, _)| !at.is_empty() || key != "kind" && key != "apiVersion")
        {
            all.push(format!("{at}/{key}"));
            pointers(field, format!("{at}/{key}"), all);
        }
    }
    for object in [
        web(),
        node(),
        service(),
        endpoints(),
        slice(),
        deployment(),
        event("SandboxChanged", 3),
        sandbox("a", IP),
    ] {
        let mut all = Vec::new();
        pointers(&object, String::new(), &mut all);
        let spoiled = input(all.iter().map(|pointer| object.clone().with(pointer, ())));
        assert_eq!(spoiled.run(&json!({}), false).problems, []);
    }
}

#[test]
fn spacing_and_escapes_change_nothing() {
    let scan = |write: fn(&Value) -> String| {
        let settings = Settings::default();
        let mut inventory = Inventory::new(&settings);
        let odd = json!({"a": [1.5e3, "\"", null, {}], "b": -1});
        let lines = [web(), stranger().with("/status/other", odd)]
            .map(|pod| write(&pod) + "\n")
            .concat();
        inventory.add(&Batch {
            group: "",
            kind: "Pod",
            unit: None,
            ids: &[0, 1],
            lines: lines.as_bytes(),
        });
        inventory.scan(
            InputScope::default(),
            Clock::new(Some(NOW), 0),
            &Kubectl::default(),
        )
    };
    let compact = scan(Value::to_string);
    assert!(
        compact.problems.is_empty()
            && compact
                .findings
                .iter()
                .any(|finding| finding.rule == "duplicate-pod-ip")
    );
    assert_eq!(
        scan(|pod| format!(" {pod:#} ")
            .replace('\n', "\r\t")
            .replace("\":", "\" :")),
        compact
    );
    assert_eq!(scan(|pod| pod.to_string().replace('o', "\\u006f")), compact);
    for broken in [
        |pod: &Value| format!("{pod}}}"),
        |pod: &Value| pod.to_string().replace("},", "}"),
    ] {
        assert_eq!(scan(broken).problems.len(), 2);
    }
}

#[test]
fn a_pod_that_differs_from_its_neighbour_has_a_template_of_its_own() {
    let broken = json!([{"name": "proxy", "restartPolicy": "Always", "readinessProbe": {"tcpSocket": {"port": "none"}}}]);
    for list in ["/spec/containers", "/spec/initContainers"] {
        let replica = |name| web().with("/metadata/name", name);
        let pods = [
            replica("web-0"),
            replica("web-1").with(list, broken.clone()),
            replica("web-2"),
        ];
        let findings = input(pods).findings("probe-port-missing");
        assert_eq!(
            findings
                .iter()
                .map(|finding| &*finding.object.name)
                .collect::<Vec<_>>(),
            ["web-1"],
            "{list}"
        );
    }
}

#[test]
fn a_number_in_a_label_matches_its_text() {
    let objects = [
        service().manifest().with("/spec/selector/app", 7),
        web().label("app", "7"),
    ];
    assert_eq!(input(objects).scan().findings, []);
}

#[test]
fn the_newest_time_in_a_recording_stands_for_now() {
    let now = |object: Value| {
        Input {
            now: None,
            ..input([node(), object])
        }
        .scan()
        .now
        .unwrap()
    };
    let finished = json!([{"state": {"terminated": {"finishedAt": JUST_NOW}}}]);
    assert_eq!(
        now(web().with("/status/containerStatuses", finished)),
        NOW - 5
    );
    assert_eq!(
        now(event("Pulled", 1).with("/eventTime", "2026-03-02T11:59:55.123456Z")),
        NOW - 5
    );
    assert_eq!(
        now(web().with("/metadata/deletionTimestamp", JUST_NOW)),
        NOW - 3 * 3600
    );
}

/// A path keeps all that lies below its end, so it must not end above such a field either.
#[test]
fn no_path_reaches_an_environment_an_argument_or_a_secret() {
    const SECRET: &str = "hunter2";
    let probe = json!({"exec": {"command": [SECRET]}, "httpGet": {"httpHeaders": [{"name": "key", "value": SECRET}]}});
    let containers = json!([{
        "env": [{"name": "KEY", "value": SECRET}], "args": [SECRET], "command": [SECRET],
        "readinessProbe": probe, "livenessProbe": probe, "startupProbe": probe,
    }]);
    let metadata = json!({
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET}, "managedFields": [{"fieldsV1": SECRET}],
    });
    let pod = json!({"metadata": metadata, "spec": {"containers": containers, "initContainers": containers}});
    let workload = pod.clone().with("/spec/template", pod);
    let everything = workload
        .clone()
        .with("/spec/jobTemplate", workload)
        .with("/data/key", SECRET)
        .with("/stringData/key", SECRET);
    let needs = describe(&settings(&json!({"networkKey": "vpc"}))).needs;
    for need in &needs {
        assert_ne!(need.kind.name(), "Secret");
        let object = everything
            .clone()
            .with("/apiVersion", format!("{}/v1", need.group))
            .with("/kind", need.kind.name());
        assert!(
            !masked(&object, &needs)
                .unwrap()
                .to_string()
                .contains(SECRET),
            "{:?}",
            need.kind
        );
    }
}

#[test]
fn every_rule_has_cases_and_a_snapshot_of_its_messages() {
    let snapshots = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/policy/snapshots");
    for rule in describe(&Settings::default()).rules {
        assert!(
            snapshots.join(format!("{}.snap", rule.name)).exists(),
            "{}",
            rule.name
        );
    }
}

/// What k8s-openapi keeps of an object: the fields that the API really has, with the types that it gives them.
fn typed<T: Serialize + DeserializeOwned>(object: Value) -> Value {
    serde_json::to_value(serde_json::from_value::<T>(object).unwrap()).unwrap()
}

#[test]
fn the_lean_model_reads_what_the_api_types_write() {
    let running =
        json!([{"name": "app", "ready": false, "state": {"running": {"startedAt": LONG_AGO}}}]);
    let probe = json!({"periodSeconds": 5, "tcpSocket": {"port": "http"}});
    let stuck = pod("stuck", &[IP6, OTHER_IP])
        .unready()
        .with("/status/containerStatuses", running);
    type Case = (Value, fn(Value) -> Value);
    let objects: [Case; 11] = [
        (web().evicted(), typed::<core::v1::Pod>),
        (stranger().owner("ReplicaSet", "r"), typed::<core::v1::Pod>),
        (
            stuck.with("/spec/containers/0/livenessProbe", probe),
            typed::<core::v1::Pod>,
        ),
        (
            pod("agent", &["192.0.2.9"]).host_network(),
            typed::<core::v1::Pod>,
        ),
        (node(), typed::<core::v1::Node>),
        (
            service().with("/spec/ports/0/targetPort", "grpc"),
            typed::<core::v1::Service>,
        ),
        (endpoints(), typed::<core::v1::Endpoints>),
        (slice(), typed::<discovery::v1::EndpointSlice>),
        (event("SandboxChanged", 3), typed::<core::v1::Event>),
        (deployment(), typed::<apps::v1::Deployment>),
        (job(), typed::<batch::v1::Job>),
    ];
    let outcome = input(objects.iter().map(|(object, _)| object.clone())).scan();
    let mut rules: Vec<_> = outcome
        .findings
        .iter()
        .map(|finding| finding.rule)
        .collect();
    rules.dedup();
    assert!(rules.len() >= 9, "{rules:?}");
    assert_eq!(
        input(objects.map(|(object, retype)| retype(object))).scan(),
        outcome
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn times_are_read_as_a_date_library_reads_them(seconds in 1..8_000_000_000_i64, quarters in -48..56, micros in 0..2) {
        let time = Timestamp::new(seconds, micros * 123_000).unwrap();
        let text = time.display_with_offset(Offset::from_seconds(quarters * 900).unwrap()).to_string();
        let event = json!({"apiVersion": "v1", "kind": "Event", "eventTime": text});
        prop_assert_eq!(Input { now: None, ..input([event]) }.run(&json!({}), false).now, Some(seconds));
    }
}
