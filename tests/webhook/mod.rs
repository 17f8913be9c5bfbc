//! `podsane admit`, `podsane serve` and the chart.

mod addresses;
mod admit;
mod chart;
mod chart_installed;
pub mod control_plane;
mod helm;
mod http;
mod limits;
mod monitoring;
mod outages;
mod publish;
mod reload;
pub mod server;
#[cfg(feature = "kubewarden")]
mod stock;
mod tls;
mod watch;

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::write;
use crate::lab::objects::{self, PodState};

const TERMINAL_POD: &str = "terminal-pod-in-endpoints";
const SLICE_CONTROLLER: &str = "system:serviceaccount:kube-system:endpointslice-controller";

/// The built-in policy's entry in policies.yaml, for "monitor", "protect" or "repair".
pub fn built_in(mode: &str) -> Value {
    let policy_mode = if mode == "repair" { "protect" } else { mode };
    json!({"module": "builtin://podsane", "policyMode": policy_mode, "allowedToMutate": mode == "repair"})
}

fn probe(mode: &str, behaviour: Option<&str>) -> Value {
    json!({"module": crate::guests::probe_component(), "policyMode": mode, "settings": {"behaviour": behaviour}})
}

fn evicted_pod() -> Value {
    objects::pod("web-0", "10.244.1.10", PodState::Evicted)
}

fn live_pod() -> Value {
    objects::pod("web-1", "10.244.1.11", PodState::Ready)
}

/// A user creates a slice that lists the evicted pod and the live one.
fn faulty_review() -> Value {
    objects::review(
        "alice",
        &objects::slice(
            "web-by-hand",
            &[(&evicted_pod(), true), (&live_pod(), true)],
        ),
        None,
    )
}

/// Writes a dump that holds both pods, and returns the flag that names it.
fn state_flag(folder: &Path) -> String {
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": [objects::node(), evicted_pod(), live_pod()]});
    format!(
        "--state={}",
        write(folder, "cluster.json", dump.to_string()).display()
    )
}

/// The addresses in the reviewed slice, once the response's patch is applied.
fn addresses_after(review: &Value, response: &Value) -> Vec<String> {
    let mut slice = review["request"]["object"].clone();
    if let Some(patch) = response["patch"].as_str() {
        assert_eq!(response["patchType"], "JSONPatch");
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut slice, &patch).unwrap();
    }
    let entries = slice["endpoints"].as_array().unwrap();
    entries
        .iter()
        .map(|entry| entry["addresses"][0].as_str().unwrap().to_owned())
        .collect()
}
