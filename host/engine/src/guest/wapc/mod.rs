//! Runs a stock Kubewarden policy, which is a waPC module.

mod abi;
mod audit;
mod host_calls;
mod metadata;
mod selector;
mod wasi;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use podsane_objects::kind::GroupKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use self::abi::Module;
use self::host_calls::HostCalls;
use self::metadata::Metadata;
use super::feed::Feed;
use super::grants::{Capabilities, ClusterView};
use super::interface::{Abi, Decision, Guest, Loaded, Setup};
use crate::contract::{Answer, Batch, Finding, ObjectRef, Outcome, Question, Review, Run, Severity, Step, Verdict};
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
    let module = Module::link(sandbox, wasm, setup.review)?;

    #[derive(Deserialize)]
    struct SettingsVerdict {
        valid: bool,
        message: Option<String>,
    }
    let reply = module.call("validate_settings", &setup.settings, &mut HostCalls::default())??;
    let verdict: SettingsVerdict =
        serde_json::from_slice(&reply).context("its answer to validate_settings is malformed")?;
    ensure!(verdict.valid, "its settings are not valid: {}", verdict.message.unwrap_or_default());

    Ok(Loaded {
        abi: Abi::Kubewarden,
        rules: vec![metadata.rule(&setup.name)],
        context: metadata.context(),
        audited: metadata.audited(),
        indexed: Vec::new(),
        capabilities: Capabilities::default(),
        guest: Box::new(WapcGuest {
            name: setup.name,
            settings: serde_json::from_slice(&setup.settings)?,
            module,
            metadata,
        }),
    })
}

struct WapcGuest {
    name: Arc<str>,
    settings: Box<RawValue>,
    module: Module,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Reply {
    accepted: bool,
    message: Option<String>,
    code: Option<u16>,
    mutated_object: Option<Value>,
    audit_annotations: Option<BTreeMap<String, String>>,
    warnings: Option<Vec<String>>,
}

impl Reply {
    fn rejection(&self) -> Option<String> {
        (!self.accepted).then(|| self.message.clone().unwrap_or_else(|| "rejected, with no message".into()))
    }
}

impl WapcGuest {
    /// The outer error is a broken limit or a trap. The inner one is the guest's own word that it cannot judge.
    fn validate(&self, request: &impl Serialize, host_calls: &mut HostCalls) -> Result<Result<Reply>> {
        #[derive(Serialize)]
        struct Payload<'a, R> {
            request: R,
            settings: &'a RawValue,
        }
        let payload = serde_json::to_vec(&Payload { request, settings: &self.settings })?;
        let reply = self.module.call("validate", &payload, host_calls)?;
        Ok(reply.and_then(|reply| serde_json::from_slice(&reply).context("its answer is malformed")))
    }

    /// The policy is its own one rule.
    fn finding(&self, severity: Severity, message: String, object: ObjectRef, source: Option<u32>) -> Finding {
        Finding {
            rule: self.name.to_string(),
            severity,
            message,
            remedy: Step::from_help(self.metadata.annotation("description").unwrap_or_default().to_owned()),
            object,
            source,
            ..Finding::default()
        }
        .with_derived_key()
    }
}

impl Guest for WapcGuest {
    fn scan(&self, feed: Feed, _run: &Run) -> Result<Outcome> {
        audit::scan(self, feed)
    }

    fn admit(&self, review: Review, cluster: ClusterView) -> Result<Decision> {
        let mut request: BTreeMap<String, &RawValue> = serde_json::from_slice(&review.request)?;
        request.retain(|member, value| REQUEST_MEMBERS.contains(&member.as_str()) && value.get() != "null");
        let mut host_calls = HostCalls::on(cluster);
        let reply = self.validate(&request, &mut host_calls)??;

        let denial = reply.rejection();
        let patch = match (&reply.mutated_object, request.get("object")) {
            (Some(mutated), Some(object)) if reply.accepted => {
                let patch = json_patch::diff(&serde_json::from_str(object.get())?, mutated);
                (!patch.is_empty()).then(|| serde_json::to_vec(&patch)).transpose()?
            }
            (Some(_), None) if reply.accepted => bail!("it changed the object of a request that has none"),
            _ => None,
        };
        let findings = denial
            .iter()
            .map(|message| self.finding(Severity::Error, message.clone(), reviewed_object(&request), None));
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
}

fn reviewed_object(request: &BTreeMap<String, &RawValue>) -> ObjectRef {
    let member =
        |name| request.get(name).and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok()).unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let kind = member("kind");
    ObjectRef {
        kind: GroupKind { group: text(&kind["group"]), kind: text(&kind["kind"]) },
        namespace: Some(text(&member("namespace"))).filter(|namespace| !namespace.is_empty()),
        name: text(&member("name")),
    }
}
