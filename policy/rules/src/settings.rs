//! The policy's settings. docs/settings.md describes each.

use std::rc::Rc;

use ipnet::IpNet;

use crate::address::Family;
use crate::{ObjectRef, Severity};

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

/// An item of the `ignore` setting.
pub(crate) struct Ignore {
    pub rule: &'static str,
    pub kind: Option<&'static str>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub reason: String,
}

impl Ignore {
    /// A slice's name is generated, so it also goes by the name of its `service`.
    pub(crate) fn covers(&self, rule: &str, object: &ObjectRef, service: Option<&str>) -> bool {
        let fits = |pattern: &Option<String>, text: &str| {
            pattern
                .as_ref()
                .is_none_or(|pattern| matches(pattern, text))
        };
        self.rule == rule
            && self.kind.is_none_or(|kind| kind == object.kind.name())
            && fits(&self.namespace, object.namespace())
            && (fits(&self.name, &object.name)
                || service.is_some_and(|service| fits(&self.name, service)))
    }

    pub(crate) fn description(&self) -> String {
        let limits = [
            ("kind", self.kind),
            ("namespace", self.namespace.as_deref()),
            ("name", self.name.as_deref()),
        ];
        let limits: String = limits
            .iter()
            .filter_map(|(key, value)| Some(format!(", {key} {}", (*value)?)))
            .collect();
        format!("the ignore setting for {}{limits}", self.rule)
    }
}

/// Whether `text` fits `pattern`, in which `*` stands for any run of characters.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text
        .strip_prefix(start)
        .and_then(|text| text.strip_suffix(end));
    between
        .and_then(|text| {
            middle
                .split('*')
                .try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}
