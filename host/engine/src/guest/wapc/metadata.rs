//! The metadata that `kwctl annotate` embeds in a module.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use serde::Deserialize;
use wasmparser::{Parser, Payload};

use crate::contract::{Rule, Severity};

const SECTION: &str = "io.kubewarden.metadata";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    rules: Vec<WebhookRule>,
    execution_mode: Option<String>,
    policy_type: Option<String>,
    protocol_version: Option<String>,
    pub background_audit: Option<bool>,
    context_aware_resources: Vec<Resource>,
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WebhookRule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    resources: Vec<String>,
    operations: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    api_version: String,
    kind: String,
}

impl Metadata {
    /// A module without any is still run, as kwctl does, but has no rules to scan by.
    pub fn read(wasm: &[u8]) -> Result<Self> {
        for payload in Parser::new(0).parse_all(wasm) {
            if let Payload::CustomSection(section) = payload.context("it is not a valid module")?
                && section.name() == SECTION
            {
                let metadata: Self = serde_json::from_slice(section.data())
                    .context("its Kubewarden metadata is malformed")?;
                return metadata.if_supported();
            }
        }
        Ok(Self::default())
    }

    fn if_supported(self) -> Result<Self> {
        for (key, value, supported) in [
            ("executionMode", &self.execution_mode, "kubewarden-wapc"),
            ("policyType", &self.policy_type, "kubernetes"),
            ("protocolVersion", &self.protocol_version, "v1"),
        ] {
            if let Some(value) = value.as_ref().filter(|value| *value != supported) {
                bail!("its {key} `{value}` is not supported; only `{supported}` is");
            }
        }
        Ok(self)
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations
            .as_ref()?
            .get(&format!("io.kubewarden.policy.{name}"))
            .map(|text| text.trim())
    }

    pub fn rule(&self, name: &str) -> Rule {
        let summary = self
            .annotation("description")
            .unwrap_or("A Kubewarden policy");
        Rule {
            name: name.to_owned(),
            topic: "Kubewarden policies".into(),
            summary: summary.to_owned(),
            explanation: self.annotation("usage").unwrap_or(summary).to_owned(),
            default_level: Some(Severity::Error),
            level: Some(Severity::Error),
            lag: false,
        }
    }

    /// Whatever it is granted, since metadata neither grants nor binds.
    pub fn context(&self) -> Selection {
        let named = self
            .context_aware_resources
            .iter()
            .map(|named| KindPattern::One(GroupKind::of(&named.api_version, &named.kind)));
        whole(named.chain([KindPattern::Resource {
            group: "*".into(),
            plural: "*".into(),
        }]))
    }

    pub fn audited(&self) -> Selection {
        whole(self.creation_rules().flat_map(WebhookRule::kinds))
    }

    pub fn matches(&self, kind: &GroupKind, version: &str) -> bool {
        let matches = |rule: &WebhookRule| {
            lists(&rule.api_versions, version) && rule.kinds().any(|kinds| kinds.matches(kind))
        };
        kind.group != EVIDENCE_GROUP && self.creation_rules().any(matches)
    }

    pub fn resources(&self) -> Vec<&str> {
        let mut resources: Vec<_> = self
            .creation_rules()
            .flat_map(WebhookRule::plurals)
            .collect();
        resources.sort_unstable();
        resources.dedup();
        resources
    }

    /// A scan shows each object as if it were being created, as Kubewarden's audit scanner does.
    fn creation_rules(&self) -> impl Iterator<Item = &WebhookRule> {
        self.rules
            .iter()
            .filter(|rule| lists(&rule.operations, "CREATE"))
    }
}

impl WebhookRule {
    /// `pods/*` covers pods themselves, and `pods/status` does not.
    fn plurals(&self) -> impl Iterator<Item = &str> {
        self.resources
            .iter()
            .map(|resource| resource.trim_end_matches("/*"))
            .filter(|plural| !plural.contains('/'))
    }

    fn kinds(&self) -> impl Iterator<Item = KindPattern> {
        self.api_groups.iter().flat_map(|group| {
            self.plurals().map(|plural| KindPattern::Resource {
                group: group.clone(),
                plural: plural.to_owned(),
            })
        })
    }
}

fn lists(patterns: &[String], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern == "*" || pattern == name)
}

fn whole(patterns: impl Iterator<Item = KindPattern>) -> Selection {
    Selection(
        patterns
            .map(|kinds| Selected {
                kinds,
                mask: Mask::Whole,
                live: true,
                optional: false,
            })
            .collect(),
    )
}
