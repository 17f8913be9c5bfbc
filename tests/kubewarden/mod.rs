//! Kubewarden policies in this host, and this project's policy in Kubewarden.

mod abi;
mod exported;
mod sdk;
mod upstream;

use serde_json::{Value, json};

use crate::guests::{policies_flag, with_section};
use crate::harness::{Run, command, write};

/// What `kwctl annotate` does.
pub fn annotated(wasm: Vec<u8>, metadata: &Value) -> Vec<u8> {
    const NAME: &[u8] = b"io.kubewarden.metadata";
    with_section(
        wasm,
        0,
        &[&[NAME.len() as u8], NAME, metadata.to_string().as_bytes()].concat(),
    )
}

pub fn pod_metadata() -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    json!({"protocolVersion": "v1", "mutating": false, "rules": [rule]})
}

fn pod(name: &str, labels: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "shop", "labels": labels});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": name, "containers": []}})
}

/// As an API server sends it, with the nulls that SDK guests cannot parse.
fn creation(object: &Value) -> Value {
    let mut review = crate::lab::objects::review("alice", object, None);
    review["request"]["options"] = Value::Null;
    review
}

/// Runs podsane with the module as its one policy, `stock`.
fn run_module(wasm: &[u8], mut entry: Value, args: &[&str], stdin: &Value) -> Run {
    let folder = tempfile::tempdir().unwrap();
    entry["module"] = json!(write(folder.path(), "stock.wasm", wasm));
    let flag = policies_flag(folder.path(), json!({"stock": entry}));
    Run::of(
        command().args(args).args([&flag, "-"]),
        stdin.to_string().as_bytes(),
    )
}

const CHECK: &[&str] = &["check", "--format=json"];
