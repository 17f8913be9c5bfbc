//! A validating, a mutating and a context-aware policy on Kubewarden's own SDK. The settings choose which.

use k8s_openapi::api::core::v1::{Node, Pod};
use kubewarden_policy_sdk::host_capabilities::kubernetes::{
    GetResourceRequest, ListResourcesByNamespaceRequest, get_resource, list_resources_by_namespace,
};
use kubewarden_policy_sdk::request::ValidationRequest;
use kubewarden_policy_sdk::settings::Validatable;
use kubewarden_policy_sdk::wapc_guest::{CallResult, host_call, register_function};
use kubewarden_policy_sdk::{
    accept_request, mutate_request, protocol_version_guest, reject_request, validate_settings,
};
use serde::Deserialize;

#[derive(Default, Deserialize)]
struct Settings {
    role: Option<Role>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Role {
    RequireTeam,
    AddTeam,
    KnownNode,
    OnlyOfItsApp,
    ResolveHost,
    /// Rejects with what it can see of the machine.
    Snoop,
}

impl Validatable for Settings {
    fn validate(&self) -> Result<(), String> {
        self.role
            .as_ref()
            .map(drop)
            .ok_or_else(|| "role is required".into())
    }
}

// SAFETY: waPC hosts call this symbol by name, and nothing else defines it.
#[unsafe(no_mangle)]
pub extern "C" fn wapc_init() {
    register_function("validate", validate);
    register_function("validate_settings", validate_settings::<Settings>);
    register_function("protocol_version", protocol_version_guest);
}

fn validate(payload: &[u8]) -> CallResult {
    let ValidationRequest { settings, request } = ValidationRequest::<Settings>::new(payload)?;
    let mut object = request.object;
    let pod: Pod = serde_json::from_value(object.clone())?;
    let has_team = object["metadata"]["labels"]["team"].is_string();
    let rejection = match settings.role.ok_or("no role")? {
        Role::RequireTeam => (!has_team).then(|| "no team label".to_owned()),
        Role::AddTeam => {
            if !has_team {
                object["metadata"]["labels"]["team"] = "unowned".into();
            }
            return mutate_request(object);
        }
        Role::KnownNode => unknown_node(pod),
        Role::OnlyOfItsApp => siblings(&pod, request.namespace),
        Role::ResolveHost => host_call("kubewarden", "net", "v1/dns_lookup_host", b"\"localhost\"")
            .err()
            .map(|error| error.to_string()),
        Role::Snoop => Some(snoop()),
    };
    match rejection {
        Some(message) => reject_request(Some(message), Some(422), None, None),
        None => accept_request(),
    }
}

fn unknown_node(pod: Pod) -> Option<String> {
    let request = GetResourceRequest {
        api_version: "v1".into(),
        kind: "Node".into(),
        name: pod.spec?.node_name?,
        namespace: None,
        disable_cache: false,
        field_masks: Some(["spec.podCIDR".to_owned()].into()),
    };
    match get_resource::<Node>(&request) {
        Ok(node) => node.status.map(|_| "the field mask was ignored".into()),
        Err(error) => Some(error.to_string()),
    }
}

fn siblings(pod: &Pod, namespace: String) -> Option<String> {
    let request = ListResourcesByNamespaceRequest {
        api_version: "v1".into(),
        kind: "Pod".into(),
        namespace,
        label_selector: Some(format!("app={}", pod.metadata.labels.as_ref()?.get("app")?)),
        field_selector: Some("spec.nodeName!=spare".into()),
        field_masks: None,
    };
    match list_resources_by_namespace::<Pod>(&request) {
        Ok(list) => list.items.first().map(|other| {
            format!(
                "same app as {}",
                other.metadata.name.as_deref().unwrap_or_default()
            )
        }),
        Err(error) => Some(error.to_string()),
    }
}

fn snoop() -> String {
    println!("guest stdout");
    eprintln!("guest stderr");
    let has_clock = std::time::SystemTime::UNIX_EPOCH
        .elapsed()
        .is_ok_and(|since| since.as_secs() > 0);
    let stdin = std::io::read_to_string(std::io::stdin()).unwrap_or_default();
    let variables = std::env::vars().count();
    let arguments = std::env::args().count();
    let has_files = std::fs::read_dir("/").is_ok();
    format!(
        "variables={variables} arguments={arguments} files={has_files} stdin={stdin:?} clock={has_clock}"
    )
}
