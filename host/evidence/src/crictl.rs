//! Pod sandboxes, from `crictl pods` and `crictl inspectp`.
//!
//! They are JSON or YAML, and may share a stream with objects. So the reader of objects parses the text, and hands
//! each map without a `kind` to [`sandbox`].

use k8s_openapi::jiff::Timestamp;
use podsane_objects::object::Location;
use podsane_objects::text::file::File;
use podsane_objects::text::sniff::{compact_start, contains};
use serde_json::{Value, json};

use crate::format::{Format, Reading};

/// What `crictl pods` prints on a node without sandboxes.
pub(crate) const EMPTY_LIST: Format = Format {
    recognises: |_, head| head.len() < 64 && compact_start(head) == br#"{"items":[]}"#,
    read: |_, _| Ok(Reading::default()),
};

/// What one listing says of a pod sandbox.
pub struct SandboxListing {
    pub(crate) id: String,
    pub(crate) location: Location,
    pod: Value,
    attempt: u64,
    is_ready: bool,
    created_at: Timestamp,
    config_source: Option<String>,
    /// Only `crictl inspectp` tells this.
    inspection: Option<Inspection>,
}

struct Inspection {
    addresses: Vec<String>,
    uses_host_network: bool,
    /// CRI-O names itself, and containerd does not.
    runtime: Option<String>,
}

impl SandboxListing {
    /// Joins two listings of one sandbox.
    pub(crate) fn join(self, earlier: Self) -> Self {
        let (best, other) = if self.inspection.is_some() {
            (self, earlier)
        } else {
            (earlier, self)
        };
        Self {
            // A sandbox that has stopped never starts again.
            is_ready: best.is_ready && other.is_ready,
            config_source: best.config_source.or(other.config_source),
            ..best
        }
    }

    pub(crate) fn fields(&self) -> Value {
        let inspection = self.inspection.as_ref();
        json!({
            "id": self.id,
            "pod": self.pod,
            "attempt": self.attempt,
            "state": if self.is_ready { "SANDBOX_READY" } else { "SANDBOX_NOTREADY" },
            "createdAt": self.created_at.to_string(),
            "configSource": self.config_source,
            "inspected": inspection.is_some(),
            "addresses": inspection.map_or(&[][..], |inspection| &inspection.addresses),
            "hostNetwork": inspection.is_some_and(|inspection| inspection.uses_host_network),
            "runtime": inspection.and_then(|inspection| inspection.runtime.as_ref()),
        })
    }
}

/// Tells whether a text was meant to be the output of `crictl`, which may be cut before the first state.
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

/// Returns None unless the map is an item of `crictl pods` or the answer of `crictl inspectp`.
pub fn sandbox(
    file: &File,
    line: u64,
    json: &[u8],
) -> Result<Option<SandboxListing>, &'static str> {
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
    Ok(Some(SandboxListing {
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
        inspection: is_inspected.then(|| inspection(&whole)),
    }))
}

/// The list gives nanoseconds, and `inspectp` gives RFC 3339.
fn time(value: &Value) -> Option<Timestamp> {
    match value.as_i64().or_else(|| value.as_str()?.parse().ok()) {
        Some(nanoseconds) => Timestamp::from_nanosecond(nanoseconds.into()).ok(),
        None => value.as_str()?.parse().ok(),
    }
}

fn inspection(whole: &Value) -> Inspection {
    let status = &whole["status"];
    let additional = status["network"]["additionalIps"]
        .as_array()
        .into_iter()
        .flatten();
    let addresses = [&status["network"]]
        .into_iter()
        .chain(additional)
        .filter_map(|entry| entry["ip"].as_str());
    let annotations = &whole["info"]["runtimeSpec"]["annotations"];
    Inspection {
        addresses: addresses
            .filter(|address| !address.is_empty())
            .map(Into::into)
            .collect(),
        uses_host_network: status["linux"]["namespaces"]["options"]["network"] == "NODE",
        runtime: annotations["io.container.manager"].as_str().map(Into::into),
    }
}
