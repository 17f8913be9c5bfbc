//! Pod sandboxes, from `crictl pods` and `crictl inspectp`.
//!
//! They are JSON or YAML, and may share a stream with objects. So `kubernetes` parses the text, and hands each map
//! without a `kind` to `sandbox`.

use k8s_openapi::jiff::Timestamp;
use podsane_objects::object::Location;
use podsane_objects::text::file::File;
use podsane_objects::text::sniff::{compact_start, contains};
use serde_json::{Value, json};

use super::format::Format;
use crate::item::{Item, Sandbox, SandboxNetwork};

/// What `crictl pods` prints on a node without sandboxes.
pub const EMPTY_LIST: Format = Format {
    recognises: |text| text.head().len() < 64 && compact_start(text.head()) == br#"{"items":[]}"#,
    read: |text, sink| sink.put(Item::FileRead(text.file.clone())),
};

/// Whether a text was meant to be the output of `crictl`, which may be cut before the first state.
pub fn resembles_sandboxes(head: &[u8]) -> bool {
    let start = compact_start(head);
    let start = start.strip_prefix(b"[").unwrap_or(&start);
    let has_id = |before: &str| {
        let id = start
            .strip_prefix(before.as_bytes())
            .and_then(|rest| rest.get(..32));
        id.is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit)) && !contains(head, "\"CONTAINER_")
    };
    has_id(r#"{"items":[{"id":""#)
        || has_id(r#"{"status":{"id":""#)
        || start.starts_with(br#"{"info":{"cniResult""#)
        || (start.starts_with(br#"{"items":[{"annotations":{"#)
            && contains(head, "kubernetes.io/config."))
        || ["\"SANDBOX_READY", "\"SANDBOX_NOTREADY", "state: SANDBOX_"]
            .iter()
            .any(|state| contains(head, state))
}

/// None unless the map is an item of `crictl pods` or the answer of `crictl inspectp`.
pub fn sandbox(file: &File, line: u64, json: &[u8]) -> Result<Option<Sandbox>, &'static str> {
    let is_likely = contains(json, "\"SANDBOX_");
    let Some(whole) = is_likely
        .then(|| serde_json::from_slice::<Value>(json).ok())
        .flatten()
    else {
        return Ok(None);
    };
    let is_inspected = whole["status"].is_object();
    let status = if is_inspected {
        &whole["status"]
    } else {
        &whole
    };
    let is_ready = match status["state"].as_str() {
        Some("SANDBOX_READY") => true,
        Some("SANDBOX_NOTREADY") => false,
        _ => return Ok(None),
    };
    let pod = |field: &str| {
        status["metadata"][field]
            .as_str()
            .ok_or("a sandbox does not name its pod")
    };
    Ok(Some(Sandbox {
        id: status["id"].as_str().ok_or("a sandbox has no `id`")?.into(),
        location: Location {
            path: file.path.clone(),
            line: Some(line),
        },
        pod: json!({"name": pod("name")?, "namespace": pod("namespace")?, "uid": pod("uid")?}),
        attempt: status["metadata"]["attempt"].as_u64().unwrap_or(0),
        is_ready,
        created_at: time(&status["createdAt"]).ok_or("a sandbox's `createdAt` is not a time")?,
        config_source: status["annotations"]["kubernetes.io/config.source"]
            .as_str()
            .map(Into::into),
        network: is_inspected.then(|| network(status)),
    }))
}

/// The list gives nanoseconds, and `inspectp` gives RFC 3339.
fn time(value: &Value) -> Option<Timestamp> {
    match value.as_i64().or_else(|| value.as_str()?.parse().ok()) {
        Some(nanoseconds) => Timestamp::from_nanosecond(nanoseconds.into()).ok(),
        None => value.as_str()?.parse().ok(),
    }
}

fn network(status: &Value) -> SandboxNetwork {
    let additional = status["network"]["additionalIps"]
        .as_array()
        .into_iter()
        .flatten();
    let addresses = [&status["network"]]
        .into_iter()
        .chain(additional)
        .filter_map(|entry| entry["ip"].as_str());
    SandboxNetwork {
        addresses: addresses
            .filter(|address| !address.is_empty())
            .map(Into::into)
            .collect(),
        is_hosts: status["linux"]["namespaces"]["options"]["network"] == "NODE",
    }
}
