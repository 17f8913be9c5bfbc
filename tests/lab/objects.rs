//! Small, valid objects. All but the node are in the namespace `shop`.

use serde_json::{Value, json};

pub const NODE: &str = "node-a";
pub const NODE_ADDRESS: &str = "192.0.2.11";
const LONG_AGO: &str = "2024-01-01T00:00:00Z";

#[derive(Clone, Copy, PartialEq)]
pub enum PodState {
    Ready,
    Unready,
    Evicted,
    Succeeded,
}

pub fn node() -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE},
        "spec": {"podCIDR": "10.244.0.0/16", "podCIDRs": ["10.244.0.0/16"]},
        "status": {
            "addresses": [{"type": "InternalIP", "address": NODE_ADDRESS}],
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}],
        },
    })
}

/// It selects the pods whose names start with its own and a dash.
pub fn service(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "shop", "name": name},
        "spec": {"selector": {"app": name}, "ports": [{"name": "http", "port": 80}]},
    })
}

/// A real server replaces the uid and drops the status.
pub fn pod(name: &str, address: &str, state: PodState) -> Value {
    let ready = if state == PodState::Ready {
        "True"
    } else {
        "False"
    };
    let mut pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "uid": format!("uid-{name}"), "labels": {"app": name.split('-').next()}},
        "spec": {"nodeName": NODE, "containers": [{"name": "app", "image": "registry.example/app:1"}]},
        "status": {
            "phase": "Running", "hostIP": NODE_ADDRESS, "podIP": address, "podIPs": [{"ip": address}],
            "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": LONG_AGO}],
        },
    });
    match state {
        PodState::Ready | PodState::Unready => {}
        PodState::Evicted => {
            pod["status"]["phase"] = "Failed".into();
            pod["status"]["reason"] = "Evicted".into();
        }
        PodState::Succeeded => pod["status"]["phase"] = "Succeeded".into(),
    }
    pod
}

/// A hand-written slice that lists each pod, as ready or not.
pub fn slice(name: &str, pods: &[(&Value, bool)]) -> Value {
    let entry = |(pod, ready): &(&Value, bool)| {
        json!({
            "addresses": [pod["status"]["podIP"]], "conditions": {"ready": ready},
            "targetRef": {"kind": "Pod", "namespace": "shop", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]},
        })
    };
    json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": {"namespace": "shop", "name": name},
        "addressType": "IPv4", "ports": [{"name": "http", "port": 80}], "endpoints": pods.iter().map(entry).collect::<Vec<_>>(),
    })
}

/// The group and the version, from an object.
fn group_version(object: &Value) -> (&str, &str) {
    let api_version = object["apiVersion"].as_str().unwrap();
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub fn plural(object: &Value) -> String {
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    match kind.strip_suffix("cy") {
        Some(stem) => format!("{stem}cies"),
        None => format!("{}s", kind.trim_end_matches('s')),
    }
}

/// Where the object is created.
pub fn collection_path(object: &Value) -> String {
    let root = if group_version(object).0.is_empty() {
        "api"
    } else {
        "apis"
    };
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .map(|name| format!("/namespaces/{name}"));
    format!(
        "/{root}/{}{}/{}",
        object["apiVersion"].as_str().unwrap(),
        namespace.unwrap_or_default(),
        plural(object)
    )
}

/// The review of a user's write, which is an update if there is an old object.
pub fn review(user: &str, object: &Value, old: Option<&Value>) -> Value {
    let (group, version) = group_version(object);
    json!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "request": {
            "uid": "review-1", "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
            "kind": {"group": group, "version": version, "kind": object["kind"]},
            "resource": {"group": group, "version": version, "resource": plural(object)},
            "namespace": object["metadata"]["namespace"], "name": object["metadata"]["name"],
            "userInfo": {"username": user}, "object": object, "oldObject": old,
        },
    })
}
