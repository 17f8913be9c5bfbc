//! `policies.yaml`, in the format of Kubewarden's policy-server.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use podsane_objects::files::read_text;
use podsane_objects::kind::GroupKind;
use podsane_objects::suggestion::unknown;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::guest::Capabilities;

const DEFAULT: &str = include_str!("../../../../policies.yaml");
const BUILT_IN: &str = "builtin://podsane";
const KEYS: &[&str] = &[
    "module",
    "policyMode",
    "allowedToMutate",
    "allowedToFix",
    "settings",
    "contextAwareResources",
    "hostCapabilities",
    "message",
    "timeoutEvalSeconds",
    // Kubewarden's controller writes this for its own use, and policy-server ignores it too.
    "namespacedName",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Monitor,
    Protect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Module {
    BuiltIn,
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub module: Module,
    pub mode: Option<Mode>,
    pub allowed_to_mutate: bool,
    /// The kinds to which `serve --resync` applies the policy's fixes.
    pub allowed_to_fix: Vec<GroupKind>,
    pub settings: Map<String, Value>,
    /// None leaves the built-in policy all that it asks for, and any other policy nothing.
    pub grants: Option<Vec<GroupKind>>,
    pub capabilities: Option<Capabilities>,
    pub message: Option<String>,
    pub timeout_seconds: Option<NonZeroU32>,
}

/// An entry as the file has it. A null is as good as an absent key.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    module: Option<String>,
    policy_mode: Option<String>,
    allowed_to_mutate: Option<bool>,
    allowed_to_fix: Option<Vec<Grant>>,
    settings: Option<Map<String, Value>>,
    context_aware_resources: Option<Vec<Grant>>,
    host_capabilities: Option<Vec<String>>,
    message: Option<String>,
    timeout_eval_seconds: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Grant {
    api_version: String,
    kind: String,
}

/// The policies by name, from the file or else the built-in default.
pub fn read(path: Option<&Path>) -> Result<BTreeMap<String, Entry>> {
    let Some(path) = path else {
        return parse(DEFAULT, Path::new(""));
    };
    let entries =
        read_text(path).and_then(|text| parse(&text, path.parent().unwrap_or(Path::new(""))));
    entries.with_context(|| path.display().to_string())
}

fn parse(text: &str, folder: &Path) -> Result<BTreeMap<String, Entry>> {
    // policy-server reads YAML 1.2, where `off` is a string.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let entries = match serde_saphyr::from_str_with_options(text, options)? {
        Value::Object(entries) if entries.contains_key("apiVersion") => {
            bail!(
                "this is a Kubernetes object, and not a map of policy names to their `module` and `settings`"
            )
        }
        Value::Object(entries) if !entries.is_empty() => entries,
        _ => bail!(
            "it names no policy; expected a map of policy names to their `module` and `settings`"
        ),
    };
    let parse_named = |(name, fields): (String, Value)| {
        ensure!(
            !name.is_empty() && !name.contains('/'),
            "the policy name `{name}` must not be empty or hold a `/`"
        );
        let entry = parse_entry(fields, folder).with_context(|| format!("policy `{name}`"))?;
        Ok((name, entry))
    };
    entries.into_iter().map(parse_named).collect()
}

fn parse_entry(fields: Value, folder: &Path) -> Result<Entry> {
    let Value::Object(fields) = fields else {
        bail!("expected a map with a `module`")
    };
    if fields.contains_key("policies") || fields.contains_key("expression") {
        bail!("policy groups are not supported; list the members as policies of their own");
    }
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
        bail!(unknown("key", key, KEYS));
    }
    let fields: Fields = serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| anyhow!("`{}`: {}", error.path(), error.inner()))?;
    let kind = |grant: Grant| GroupKind::of(&grant.api_version, &grant.kind);
    Ok(Entry {
        module: parse_module(&fields.module.context("`module` is missing")?, folder)?,
        mode: fields.policy_mode.as_deref().map(parse_mode).transpose()?,
        allowed_to_mutate: fields.allowed_to_mutate.unwrap_or(false),
        allowed_to_fix: fields
            .allowed_to_fix
            .into_iter()
            .flatten()
            .map(kind)
            .collect(),
        settings: fields.settings.unwrap_or_default(),
        grants: fields
            .context_aware_resources
            .map(|grants| grants.into_iter().map(kind).collect()),
        capabilities: fields
            .host_capabilities
            .map(parse_capabilities)
            .transpose()?,
        message: fields.message,
        timeout_seconds: fields.timeout_eval_seconds,
    })
}

fn parse_mode(mode: &str) -> Result<Mode> {
    match mode {
        "monitor" => Ok(Mode::Monitor),
        "protect" => Ok(Mode::Protect),
        other => Err(anyhow!(unknown(
            "policyMode",
            other,
            &["monitor", "protect"]
        ))),
    }
}

fn parse_module(module: &str, folder: &Path) -> Result<Module> {
    match module.split_once("://") {
        _ if module == BUILT_IN => Ok(Module::BuiltIn),
        None => Ok(Module::File(folder.join(module))),
        Some(("file", path)) => Ok(Module::File(
            folder.join(&*percent_encoding::percent_decode_str(path).decode_utf8()?),
        )),
        Some(("builtin", _)) => Err(anyhow!(unknown("module", module, &[BUILT_IN]))),
        Some((scheme, _)) => {
            bail!(
                "`{scheme}://` modules are not supported; fetch the module with `kwctl pull` and give its path"
            )
        }
    }
}

fn parse_capabilities(patterns: Vec<String>) -> Result<Capabilities> {
    const KNOWN: &[&str] = &[
        "*",
        "kubernetes/*",
        Capabilities::GET,
        Capabilities::LIST_ALL,
        Capabilities::LIST_BY_NAMESPACE,
    ];
    // These grant calls that podsane does not offer. A policy that makes such a call gets an error then.
    const UNSUPPORTED: &[&str] = &["kubernetes/can_i", "crypto/", "net/", "oci/", "tracing/"];
    for pattern in &patterns {
        let is_unsupported = UNSUPPORTED.iter().any(|start| pattern.starts_with(start));
        ensure!(
            is_unsupported || KNOWN.contains(&pattern.as_str()),
            unknown("host capability", pattern, KNOWN)
        );
    }
    Ok(Capabilities(patterns))
}
