//! The module's Kubewarden metadata, embedded here so that no `kwctl annotate` step is needed.

/// The audit scanner takes only rules that list CREATE and name no subresource, so those are apart.
const METADATA: &str = concat!(
    r#"{
  "protocolVersion": "v1",
  "executionMode": "kubewarden-wapc",
  "policyType": "kubernetes",
  "mutating": false,
  "backgroundAudit": true,
  "rules": [
    {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods", "endpoints", "services"],
     "operations": ["CREATE"]},
    {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/status", "endpoints", "services"],
     "operations": ["UPDATE"]},
    {"apiGroups": ["discovery.k8s.io"], "apiVersions": ["v1"], "resources": ["endpointslices"],
     "operations": ["CREATE", "UPDATE"]}
  ],
  "contextAwareResources": [
    {"apiVersion": "v1", "kind": "Pod"},
    {"apiVersion": "v1", "kind": "Node"},
    {"apiVersion": "v1", "kind": "Service"}
  ],
  "hostCapabilities": ["kubernetes/get_resource", "kubernetes/list_resources_all"],
  "annotations": {
    "io.kubewarden.policy.title": "podsane",
    "io.kubewarden.policy.description": "Finds dead, duplicate and misordered pod addresses",
    "io.kubewarden.policy.category": "Networking",
    "io.kubewarden.policy.severity": "high",
    "io.kubewarden.policy.license": ""#,
    env!("CARGO_PKG_LICENSE"),
    r#"",
    "io.kubewarden.policy.version": ""#,
    env!("CARGO_PKG_VERSION"),
    r#""
  }
}"#
);

// SAFETY: in WebAssembly this makes a custom section, which is neither loaded nor run.
#[unsafe(link_section = "io.kubewarden.metadata")]
#[used]
static SECTION: [u8; METADATA.len()] = *METADATA
    .as_bytes()
    .first_chunk()
    .expect("the lengths are the same");
