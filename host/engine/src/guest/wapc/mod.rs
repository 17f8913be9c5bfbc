//! Runs a stock Kubewarden policy, which is a waPC module.

mod abi;
mod audit;
mod host_calls;
mod metadata;
mod selector;
mod state;
mod validator;
mod wasi;

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use podsane_objects::kind::GroupKind;
use podsane_objects::list::ListRequest;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use self::abi::WapcModule;
use self::host_calls::HostCalls;
use self::metadata::Metadata;
use self::validator::Validator;
use super::feed::Feed;
use super::grants::{Capabilities, ClusterView};
use super::interface::{Abi, Decision, Guest, Loaded, Setup};
use crate::contract::{
    Answer, Batch, ObjectRef, Outcome, Question, Review, Run, Severity, Verdict,
};
use crate::sandbox::Sandbox;

/// SDK guests cannot parse a request that has null or unknown members.
const REQUEST_MEMBERS: &[&str] = &[
    "uid",
    "kind",
    "resource",
    "subResource",
    "requestKind",
    "requestResource",
    "requestSubResource",
    "name",
    "namespace",
    "operation",
    "userInfo",
    "object",
    "oldObject",
    "dryRun",
    "options",
];

pub fn load(sandbox: &Sandbox, wasm: &[u8], setup: Setup) -> Result<Loaded> {
    let metadata = Metadata::read(wasm)?;
    let module = WapcModule::link(sandbox, wasm, setup.review)?;

    #[derive(Deserialize)]
    struct SettingsVerdict {
        valid: bool,
        message: Option<String>,
    }
    let reply = module.call(
        "validate_settings",
        &setup.settings,
        &mut HostCalls::default(),
    )??;
    let verdict: SettingsVerdict =
        serde_json::from_slice(&reply).context("its answer to validate_settings is malformed")?;
    ensure!(
        verdict.valid,
        "its settings are not valid: {}",
        verdict.message.unwrap_or_default()
    );

    Ok(Loaded {
        abi: Abi::Kubewarden,
        rules: vec![metadata.rule(&setup.name)],
        context: metadata.context(),
        audited: metadata.audited(),
        indexed: Vec::new(),
        free_text: Vec::new(),
        capabilities: Capabilities::default(),
        guest: Box::new(Validator {
            name: setup.name,
            settings: serde_json::from_slice(&setup.settings)?,
            module,
            metadata,
        }),
    })
}

impl Guest for Validator {
    fn scan(&self, feed: Feed, _run: &Run) -> Result<Outcome> {
        audit::scan(self, feed)
    }

    fn admit(&self, review: Review, cluster: ClusterView) -> Result<Decision> {
        let mut request: BTreeMap<String, &RawValue> = serde_json::from_slice(&review.request)?;
        request.retain(|member, value| {
            REQUEST_MEMBERS.contains(&member.as_str()) && value.get() != "null"
        });
        let mut host_calls = HostCalls::on(cluster);
        let reply = self.validate(&request, &mut host_calls)??;

        let denial = reply.rejection();
        let patch = match (&reply.mutated_object, request.get("object")) {
            (Some(mutated), Some(object)) if reply.accepted => {
                let patch = json_patch::diff(&serde_json::from_str(object.get())?, mutated);
                (!patch.is_empty())
                    .then(|| serde_json::to_vec(&patch))
                    .transpose()?
            }
            (Some(_), None) if reply.accepted => {
                bail!("it changed the object of a request that has none")
            }
            _ => None,
        };
        let findings = denial.iter().map(|message| {
            self.finding(
                Severity::Error,
                message.clone(),
                reviewed_object(&request),
                None,
            )
        });
        Ok(Decision {
            verdict: Verdict {
                findings: findings.collect(),
                denial,
                warnings: reply.warnings.unwrap_or_default(),
                patch,
                unchecked: host_calls.unseen,
            },
            code: reply.code,
            audit_annotations: reply.audit_annotations.unwrap_or_default(),
        })
    }

    fn index(&self, _objects: Batch) -> Result<Vec<Vec<String>>> {
        Err(anyhow!("a Kubewarden policy has no index"))
    }

    fn ask(&self, _feed: Feed, _question: Question, _run: &Run) -> Result<Option<Answer>> {
        Ok(None)
    }

    fn lists_for(
        &self,
        _feed: Feed,
        _question: Question,
        _run: &Run,
    ) -> Option<Vec<Vec<ListRequest>>> {
        Some(Vec::new())
    }
}

fn reviewed_object(request: &BTreeMap<String, &RawValue>) -> ObjectRef {
    let member = |name| {
        request
            .get(name)
            .and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok())
            .unwrap_or_default()
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let kind = member("kind");
    ObjectRef {
        kind: GroupKind {
            group: text(&kind["group"]),
            kind: text(&kind["kind"]),
        },
        namespace: Some(text(&member("namespace"))).filter(|namespace| !namespace.is_empty()),
        name: text(&member("name")),
    }
}
