//! What the host knows of Kubernetes' kinds: who defines them, their scope and their resource names.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

/// A kind in any version. The core group is "".
#[derive(Clone, Debug, Default, Eq)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

/// The group of node evidence, which no API server serves.
pub const EVIDENCE_GROUP: &str = "podsane";

const BUILT_IN_GROUPS: &[&str] = &[
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "extensions",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "metrics.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
    "storagemigration.k8s.io",
    EVIDENCE_GROUP,
];

const CLUSTER_SCOPED_KINDS: &[&str] = &[
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "ComponentStatus",
    "CustomResourceDefinition",
    "DeviceClass",
    "EmptyProxy",
    "FlowSchema",
    "IPAddress",
    "IPLease",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "NodeMetrics",
    "NodeRow",
    "PersistentVolume",
    "PodSecurityPolicy",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ProxyService",
    "ResourceSlice",
    "RuntimeClass",
    "Sandbox",
    "ServiceCIDR",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
    "VolumeAttributesClass",
];

/// The `apiVersion` and `kind` of the kinds that bundles and audit events name only by their plural.
pub const WELL_KNOWN: &[(&str, &str)] = &[
    ("v1", "Endpoints"),
    ("v1", "Event"),
    ("v1", "Namespace"),
    ("v1", "Node"),
    ("v1", "Pod"),
    ("v1", "ReplicationController"),
    ("v1", "Service"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("batch/v1", "CronJob"),
    ("batch/v1", "Job"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
];

pub fn well_known_kinds() -> impl Iterator<Item = GroupKind> {
    WELL_KNOWN
        .iter()
        .map(|(api_version, kind)| GroupKind::of(api_version, kind))
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self {
            group: group.to_owned(),
            kind: kind.to_owned(),
        }
    }

    pub fn of(api_version: &str, kind: &str) -> Self {
        Self::new(split_api_version(api_version).0, kind)
    }

    /// It compares the groups byte by byte. The usual one is empty, and on AVX-512 `memcmp` of an empty string, whose
    /// pointer dangles, is many times slower than that of any other.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group.bytes().eq(group.bytes())
    }

    /// For a row of kubectl's table, such as a `PodRow`, gives the name of the kind that it shows.
    pub fn shown_by_row(&self) -> Option<&str> {
        self.kind
            .strip_suffix("Row")
            .filter(|_| self.group == EVIDENCE_GROUP)
    }

    pub fn is_custom(&self) -> bool {
        !self.group.is_empty() && !BUILT_IN_GROUPS.contains(&self.group.as_str())
    }

    /// False for custom resources too, whose scope only their cluster knows.
    pub fn is_known_namespaced(&self) -> bool {
        !self.is_custom() && !CLUSTER_SCOPED_KINDS.contains(&self.kind.as_str())
    }

    /// The resource name by Kubernetes' own convention, which every built-in kind follows.
    pub fn plural(&self) -> String {
        let singular = self.kind.to_ascii_lowercase();
        if singular == "endpoints" {
            return singular;
        }
        if ["s", "x", "ch", "sh"]
            .iter()
            .any(|ending| singular.ends_with(ending))
        {
            return singular + "es";
        }
        match singular.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ => singular + "s",
        }
    }
}

impl PartialEq for GroupKind {
    fn eq(&self, other: &Self) -> bool {
        self.is(&other.group, &other.kind)
    }
}

impl Hash for GroupKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.group, &self.kind).hash(state);
    }
}

impl Ord for GroupKind {
    fn cmp(&self, other: &Self) -> Ordering {
        self.group
            .bytes()
            .cmp(other.group.bytes())
            .then_with(|| self.kind.cmp(&other.kind))
    }
}

impl PartialOrd for GroupKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Custom resources carry their group, since Knative's Service is not a Service.
impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_custom() {
            write!(f, "{}.{}", self.kind, self.group)
        } else {
            f.write_str(&self.kind)
        }
    }
}

/// Splits an `apiVersion` into its group and its version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plurals_follow_the_api() {
        for (kind, plural) in [
            ("Pod", "pods"),
            ("Endpoints", "endpoints"),
            ("Ingress", "ingresses"),
            ("NetworkPolicy", "networkpolicies"),
            ("Gateway", "gateways"),
        ] {
            assert_eq!(GroupKind::new("", kind).plural(), plural);
        }
    }

    #[test]
    fn a_custom_kind_is_told_from_its_built_in_namesake() {
        assert_eq!(GroupKind::of("v1", "Service").to_string(), "Service");
        assert_eq!(
            GroupKind::of("serving.knative.dev/v1", "Service").to_string(),
            "Service.serving.knative.dev"
        );
    }
}
