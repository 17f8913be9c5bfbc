//! `--live` on the network plugins' own objects. The definitions here are minimal stand-ins for
//! theirs.

use serde_json::{Value, json};

use crate::harness::{Run, check, set};
use crate::lab::objects::{self, NODE};
use crate::lab::{Lab, Release, wait_until};

const KINDS: [&str; 3] = [
    "CiliumEndpoint.cilium.io",
    "CiliumNode.cilium.io",
    "IPAMBlock.crd.projectcalico.org",
];

fn definition(object: &Value) -> Value {
    let (group, version) = object["apiVersion"]
        .as_str()
        .unwrap()
        .split_once('/')
        .unwrap();
    let plural = objects::plural(object);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "names": {"kind": object["kind"], "plural": plural},
            "scope": if object["metadata"]["namespace"].is_string() { "Namespaced" } else { "Cluster" },
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}

pub(super) fn install(lab: &Lab, object: &Value) {
    let definition = definition(object);
    // A second object of a kind finds its definition there.
    drop(lab.request(
        "admin",
        "POST",
        &objects::collection_path(&definition),
        &definition,
    ));
    let discovery = format!("/apis/{}", object["apiVersion"].as_str().unwrap());
    wait_until("the kind to be served", || {
        let resources = lab
            .request("admin", "GET", &discovery, &Value::Null)
            .unwrap_or_default();
        resources.to_string().contains(&objects::plural(object))
            && lab
                .request("admin", "POST", &objects::collection_path(object), object)
                .is_ok()
    });
}

fn live(lab: &Lab) -> Run {
    check([
        "--live",
        "--settle=0s",
        "--kubeconfig",
        lab.kubeconfig("admin").to_str().unwrap(),
    ])
}

#[test]
fn live_reads_the_network_plugins_kinds_where_they_exist_and_is_silent_elsewhere() {
    let Some(lab) = Lab::start(Release::New) else {
        return;
    };
    let pod = lab.run_pod("web-0", "10.244.1.10");
    let without = live(&lab);
    assert_eq!(
        (without.exit, without.findings(), without.stderr.as_str()),
        (0, set([]), "")
    );
    assert_eq!(without.json()["notes"], json!([]));
    assert_eq!(without.rule("cni-ip-mismatch")["status"], "evaluated");

    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "web-0", "uid": pod["metadata"]["uid"], "controller": true});
    install(
        &lab,
        &json!({
            "apiVersion": "cilium.io/v2", "kind": "CiliumEndpoint",
            "metadata": {"namespace": "shop", "name": "web-0", "ownerReferences": [owner]},
            "status": {"state": "ready", "networking": {"addressing": [{"ipv4": "10.244.1.93"}]}},
        }),
    );
    lab.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-b"}}));
    for name in [NODE, "node-b"] {
        let spec = json!({"ipam": {"podCIDRs": ["10.244.1.0/24"]}});
        install(
            &lab,
            &json!({"apiVersion": "cilium.io/v2", "kind": "CiliumNode", "metadata": {"name": name}, "spec": spec}),
        );
    }
    let allocation = |pod| json!({"handle_id": pod, "secondary": {"namespace": "shop", "node": NODE, "pod": pod}});
    install(
        &lab,
        &json!({
            "apiVersion": "crd.projectcalico.org/v1", "kind": "IPAMBlock", "metadata": {"name": "10-244-1-8-30"},
            "spec": {
                "affinity": format!("host:{NODE}"), "cidr": "10.244.1.8/30", "unallocated": [0, 1],
                "allocations": [null, null, 0, 1], "attributes": [allocation("web-0"), allocation("gone-0")],
            },
        }),
    );

    let with = live(&lab);
    let counts = KINDS.map(|kind| with.json()["summary"]["objects"][kind].clone());
    assert_eq!(counts, [1, 2, 1], "{with:#?}");
    let rules: Vec<_> = with
        .findings()
        .iter()
        .map(|found| found.split(' ').next().unwrap().to_owned())
        .collect();
    let expected = [
        "cni-ip-mismatch",
        "leaked-ipam-lease",
        "overlapping-pod-cidrs",
    ];
    assert!(
        expected
            .iter()
            .all(|rule| rules.iter().any(|found| found == rule)),
        "{with:#?}"
    );
}
