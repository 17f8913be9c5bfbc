//! Where built-in kinds keep their labels for pods.

use podsane_objects::kind::GroupKind;

/// The JSON pointer of the pod, or the pod's template, in an object of this kind.
pub fn pod_pointer(kind: &GroupKind) -> Option<&'static str> {
    match (kind.group.as_str(), kind.kind.as_str()) {
        ("", "Pod") => Some(""),
        ("", "ReplicationController") | ("batch", "Job") => Some("/spec/template"),
        ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet") => Some("/spec/template"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        _ => None,
    }
}

pub fn is_service(kind: &GroupKind) -> bool {
    kind.group.is_empty() && kind.kind == "Service"
}
