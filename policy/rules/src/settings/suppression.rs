//! The `ignore` setting, which silences findings with a reason.

use crate::ObjectRef;

/// One item of the `ignore` setting, or one rule in an annotation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Suppression {
    /// Names the suppression, the same way in every scan.
    pub description: String,
    pub source: Option<u32>,
    pub used: bool,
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
