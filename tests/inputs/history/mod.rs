//! Audit logs, watches and the address log, as recordings: their state at a time, and an address's history.

mod address_log;
mod audit;
mod coverage;
mod damage;
mod policies;
mod service;
mod timeline;

use std::collections::BTreeMap;
use std::path::Path;

use podsane_input::{Input, InputLimits, ReadOptions};
use podsane_objects::mask::Selection;
use podsane_objects::store::Coverage;
use serde_json::{Value, json};
use tempfile::tempdir;

use super::packing::{gzip, tar, zstd};
use super::{argument, folder_with, mentions};
use crate::harness::{Run, check, check_stdin, command, fixture, set, write};

const ADDRESS: &str = "10.244.1.10";
const REUSE: &str = "1.23.6-reuse.log";
const ADDRESS_LOG: &str = "../stored/address-log-1.log";
const DELETIONS: &str = "1.34.3-deletions.log";

fn recorded(name: &str) -> String {
    std::fs::read_to_string(fixture("history").join(name)).unwrap()
}

fn read_at(paths: &[&Path], at: Option<&str>) -> Input {
    let selection = Selection::everything();
    let limits = InputLimits::default();
    let paths = paths.iter().map(Into::into).collect::<Vec<_>>();
    let at = at.map(|at| at.parse().unwrap());
    podsane_input::read(
        &paths,
        &ReadOptions {
            at,
            ..ReadOptions::new(&selection, &limits)
        },
    )
}

fn read_text(text: &str, at: Option<&str>) -> Input {
    read_at(&[&write(tempdir().unwrap().path(), "log", text)], at)
}

/// By "Kind name".
fn objects(input: &Input) -> BTreeMap<String, Value> {
    let objects = input.snapshot.objects.iter();
    objects
        .map(|it| {
            (
                format!("{} {}", it.key.kind, it.key.name),
                serde_json::from_slice(&it.json.bytes()).unwrap(),
            )
        })
        .collect()
}

#[track_caller]
fn sound_objects(input: &Input) -> BTreeMap<String, Value> {
    assert_eq!(input.problems, []);
    objects(input)
}

#[track_caller]
fn assert_noted(input: &Input, words: &str) {
    assert!(
        input
            .notes
            .iter()
            .any(|note| note.to_string().contains(words)),
        "{words}: {:#?}",
        input.notes
    );
}

fn ip(text: &str, args: &[&str]) -> Run {
    Run::of(
        command()
            .args(["ip", ADDRESS, "--format=json", "-"])
            .args(args),
        text.as_bytes(),
    )
}

/// Each as "from-until role name", in minutes and seconds, with `~` if it is approximate and `!` if it is faulty.
#[track_caller]
fn history(run: &Run) -> Vec<String> {
    assert_eq!(run.exit, 0, "{run:#?}");
    let period = |period: &Value| {
        let [from, until] =
            ["from", "until"].map(|end| period[end].as_str().map_or("", |time| &time[14..19]));
        let [role, name] = ["role", "name"].map(|field| period[field].as_str().unwrap());
        let mark = |field: &str, mark| if period[field] == true { mark } else { "" };
        format!(
            "{}{from}-{until} {role} {name}{}",
            mark("approximate", "~"),
            mark("faulty", "!")
        )
    };
    run.json()["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(period)
        .collect()
}

fn holders(run: &Run) -> Vec<Value> {
    let related = run.json()["related"].as_array().unwrap().clone();
    related
        .iter()
        .filter(|part| part["role"] == "holder")
        .map(|part| part["name"].clone())
        .collect()
}

/// For "12:34", that minute and second of one hour.
fn time(clock: &str) -> String {
    format!("2026-03-02T02:{clock}Z")
}

fn meta(name: &str, version: u64, created: &str) -> Value {
    let uid = format!("uid-{name}");
    let version = version.to_string();
    json!({"namespace": "shop", "name": name, "uid": uid, "resourceVersion": version, "creationTimestamp": time(created)})
}

fn pod(name: &str, version: u64, created: &str, address: &str) -> Value {
    let mut metadata = meta(name, version, created);
    metadata["labels"] = json!({"app": name.split('-').next()});
    let status = json!({"phase": "Running", "podIP": address, "conditions": [{"type": "Ready", "status": "True"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "node-a"}, "status": status})
}

fn endpoints(version: u64, pod: &str, address: &str) -> Value {
    let target =
        json!({"kind": "Pod", "namespace": "shop", "name": pod, "uid": format!("uid-{pod}")});
    let subsets = json!([{"addresses": [{"ip": address, "targetRef": target}]}]);
    json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": meta("web", version, "00:00"), "subsets": subsets})
}

fn event(clock: &str, verb: &str, object: &Value) -> Value {
    let resource = object["kind"]
        .as_str()
        .unwrap()
        .to_lowercase()
        .trim_end_matches('s')
        .to_owned()
        + "s";
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "RequestResponse", "auditID": clock,
        "stage": "ResponseComplete", "verb": verb, "responseStatus": {"code": 200}, "stageTimestamp": time(clock),
        "objectRef": {"resource": resource, "namespace": "shop", "name": object["metadata"]["name"], "apiVersion": "v1"},
        "responseObject": object,
    })
}

fn with(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

fn status_write(clock: &str, pod: &Value) -> Value {
    with(
        event(clock, "patch", pod),
        json!({"objectRef": {"subresource": "status"}}),
    )
}

fn by(user: &str, event: Value) -> Value {
    with(event, json!({"user": {"username": user}}))
}

fn at_level(level: &str, event: Value) -> Value {
    with(event, json!({"level": level, "responseObject": null}))
}

fn removal(clock: &str, pod: &Value) -> Value {
    let deleted =
        json!({"metadata": {"deletionTimestamp": time(clock), "deletionGracePeriodSeconds": 0}});
    event(clock, "delete", &with(pod.clone(), deleted))
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}
