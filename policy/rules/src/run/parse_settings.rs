//! Reads the policy's settings, with errors that say how to put them right.

use ipnet::IpNet;
use serde_json::{Map, Value};

use crate::report::wording::unknown;
use crate::settings::suppression::Ignore;
use crate::value::address::{Family, parse_range};
use crate::{Kind, Settings, Severity, rules};

const KEYS: &[&str] = &[
    "rules",
    "ignore",
    "primaryFamily",
    "podCIDRs",
    "serviceCIDRs",
    "networkKey",
    "neverDeny",
    "listInAdmission",
];

impl Settings {
    /// Reads settings from JSON. The error names the key at fault and, for a misspelling, the
    /// nearest right one.
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let mut settings = Self::default();
        if matches!(json, b"" | b"{}" | b"null") {
            return Ok(settings);
        }
        let json =
            str::from_utf8(json).map_err(|error| format!("the settings are not JSON: {error}"))?;
        let value: Value = serde_json::from_str(json)
            .map_err(|error| format!("the settings are not JSON: {error}"))?;
        for (key, value) in map(&value)? {
            if !KEYS.contains(&key.as_str()) {
                return Err(unknown("setting", key, KEYS));
            }
            if !value.is_null() {
                settings
                    .set(key, value)
                    .map_err(|error| format!("{key}: {error}"))?;
            }
        }
        Ok(settings)
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        match key {
            "rules" => {
                for (name, value) in map(value)? {
                    let rule = rules::named(name)?;
                    self.levels.push((
                        rule.name,
                        level(value).map_err(|error| format!("{name}: {error}"))?,
                    ));
                }
            }
            "ignore" => self.ignore = items(value, ignore)?,
            "primaryFamily" => {
                let name = text(value)?;
                let family = Family::named(name)
                    .ok_or_else(|| unknown("family", name, &["IPv4", "IPv6"]))?;
                self.primary_family = Some(family);
            }
            "podCIDRs" => self.pod_ranges = items(value, range)?,
            "serviceCIDRs" => self.service_ranges = items(value, range)?,
            "networkKey" => self.network_key = Some(text(value)?.into()),
            "neverDeny" => self.never_deny = items(value, |name| text(name).map(String::from))?,
            _ => {
                self.list_in_admission = value
                    .as_bool()
                    .ok_or_else(|| expected("true or false", value))?
            }
        }
        Ok(())
    }
}

fn level(value: &Value) -> Result<Option<Severity>, String> {
    match value.as_str() {
        Some("error") => Ok(Some(Severity::Error)),
        Some("warning") => Ok(Some(Severity::Warning)),
        Some("info") => Ok(Some(Severity::Info)),
        Some("off") => Ok(None),
        Some(other) => Err(unknown(
            "level",
            other,
            &["error", "warning", "info", "off"],
        )),
        // YAML reads an unquoted `off` as false.
        None if *value == Value::Bool(false) => Ok(None),
        None => Err(expected("error, warning, info or off", value)),
    }
}

fn ignore(value: &Value) -> Result<Ignore, String> {
    const KEYS: &[&str] = &["rule", "kind", "namespace", "name", "reason"];
    let fields = map(value)?;
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(unknown("key", key, KEYS));
    }
    let optional = |key: &str| {
        let value = fields.get(key).filter(|value| !value.is_null());
        value
            .map(|value| text(value).map_err(|error| format!("{key}: {error}")))
            .transpose()
    };
    let required = |key: &str| optional(key)?.ok_or_else(|| format!("{key:?} is required"));
    let kind = |name: &str| {
        let known = || Kind::ALL.iter().map(|kind| kind.name()).collect::<Vec<_>>();
        known()
            .into_iter()
            .find(|known| *known == name)
            .ok_or_else(|| unknown("kind", name, &known()))
    };
    Ok(Ignore {
        rule: rules::named(required("rule")?)?.name,
        kind: optional("kind")?.map(kind).transpose()?,
        namespace: optional("namespace")?.map(String::from),
        name: optional("name")?.map(String::from),
        reason: required("reason")?.into(),
    })
}

fn range(value: &Value) -> Result<IpNet, String> {
    parse_range(text(value)?).ok_or_else(|| expected("a range such as 10.244.0.0/16", value))
}

fn items<T>(value: &Value, read: fn(&Value) -> Result<T, String>) -> Result<Vec<T>, String> {
    let items = value.as_array().ok_or_else(|| expected("a list", value))?;
    (1..)
        .zip(items)
        .map(|(number, item)| read(item).map_err(|error| format!("item {number}: {error}")))
        .collect()
}

fn map(value: &Value) -> Result<&Map<String, Value>, String> {
    value.as_object().ok_or_else(|| expected("a map", value))
}

fn text(value: &Value) -> Result<&str, String> {
    value
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| expected("a non-empty string", value))
}

fn expected(what: &str, found: &Value) -> String {
    format!("expected {what}, found {found}")
}
