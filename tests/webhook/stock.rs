//! Kubewarden policies in `serve`.

use tempfile::TempDir;

use super::server::Server;
use super::*;
use crate::guests::{policies_flag, sdk_module};
use crate::kubewarden::{annotated, pod_metadata};
use crate::lab::{MockApi, wait_until};

#[test]
fn stock_policies_look_into_the_store_and_mutate_and_are_not_scanned() {
    let folder = TempDir::new().unwrap();
    let module = write(
        folder.path(),
        "stock.wasm",
        annotated(sdk_module(), &pod_metadata()),
    );
    let policies = json!({
        "known-node": {
            "module": module, "policyMode": "protect", "settings": {"role": "known-node"}, "message": "no such node",
            "contextAwareResources": [{"apiVersion": "v1", "kind": "Node"}], "hostCapabilities": ["kubernetes/*"],
        },
        "add-team": {"module": module, "policyMode": "protect", "settings": {"role": "add-team"}, "allowedToMutate": true},
        "may-not": {"module": module, "policyMode": "protect", "settings": {"role": "add-team"}},
    });
    let api = MockApi::start(&[live_pod()]);
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let server = Server::plain(&[&policies_flag(folder.path(), policies), &kubeconfig]);
    let review = objects::review("alice", &live_pod(), None);

    let status = server.validate("known-node", &review)["status"].take();
    assert_eq!(
        json!([status["code"], status["message"]]),
        json!([422, "no such node"])
    );
    assert!(
        status["details"]["causes"][0]["message"]
            .as_str()
            .unwrap()
            .contains("Cannot find v1/Node"),
        "{status}"
    );
    api.state().put(&objects::node());
    wait_until("the node", || {
        server.validate("known-node", &review)["allowed"] == true
    });

    let patch = BASE64_STANDARD
        .decode(
            server.validate("add-team", &review)["patch"]
                .as_str()
                .unwrap(),
        )
        .unwrap();
    let expected = json!([{"op": "add", "path": "/metadata/labels/team", "value": "unowned"}]);
    assert_eq!(serde_json::from_slice::<Value>(&patch).unwrap(), expected);
    assert!(
        server.validate("may-not", &review)["status"]["message"]
            .as_str()
            .unwrap()
            .contains("allowedToMutate")
    );
    assert_eq!(
        (
            api.state().count_requests("/pods"),
            server.metric("scan_failures_total", &[])
        ),
        (0, None)
    );
}
