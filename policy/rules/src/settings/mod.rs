//! The policy's settings. docs/settings.md describes each.

pub(crate) mod suppression;

use std::rc::Rc;

use ipnet::IpNet;

use self::suppression::Ignore;
use crate::Severity;
use crate::value::address::Family;

/// Denying these does more harm than any fault: a Service freezes, or a pod's status does.
const NEVER_DENIED: &[&str] = &[
    "system:nodes",
    "system:apiserver",
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:endpoint-controller",
    "system:serviceaccount:kube-system:endpointslice-controller",
    "system:serviceaccount:kube-system:endpointslicemirroring-controller",
];

#[derive(Default)]
pub struct Settings {
    pub(crate) levels: Vec<(&'static str, Option<Severity>)>,
    pub(crate) ignore: Vec<Ignore>,
    pub(crate) primary_family: Option<Family>,
    pub(crate) pod_ranges: Vec<IpNet>,
    pub(crate) service_ranges: Vec<IpNet>,
    pub(crate) network_key: Option<Rc<str>>,
    pub(crate) never_deny: Vec<String>,
    pub(crate) list_in_admission: bool,
}

impl Settings {
    /// Whether the Kubewarden module may list pods and Services outside audits.
    pub fn lists_in_admission(&self) -> bool {
        self.list_in_admission
    }

    /// The level that the user chose for `rule`, if any. The inner none is "off".
    pub(crate) fn chosen_level(&self, rule: &str) -> Option<Option<Severity>> {
        self.levels
            .iter()
            .find(|(name, _)| *name == rule)
            .map(|(_, level)| *level)
    }

    /// Whether writes by this user or group always pass.
    pub fn never_denies(&self, identity: &str) -> bool {
        NEVER_DENIED.contains(&identity) || self.never_deny.iter().any(|name| name == identity)
    }
}
