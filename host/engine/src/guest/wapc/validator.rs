//! Puts one request to a Kubewarden policy's `validate`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::abi::WapcModule;
use super::host_calls::HostCalls;
use super::metadata::Metadata;
use crate::contract::{Finding, ObjectRef, Severity, Step};

pub struct Validator {
    pub name: Arc<str>,
    pub settings: Box<RawValue>,
    pub module: WapcModule,
    pub metadata: Metadata,
}

#[derive(Deserialize)]
pub struct Reply {
    pub accepted: bool,
    pub message: Option<String>,
    pub code: Option<u16>,
    pub mutated_object: Option<Value>,
    pub audit_annotations: Option<BTreeMap<String, String>>,
    pub warnings: Option<Vec<String>>,
}

impl Reply {
    pub fn rejection(&self) -> Option<String> {
        (!self.accepted).then(|| {
            self.message
                .clone()
                .unwrap_or_else(|| "rejected, with no message".into())
        })
    }
}

impl Validator {
    /// The outer error is a broken limit or a trap. The inner one is the guest's own word that it cannot judge.
    pub fn validate(
        &self,
        request: &impl Serialize,
        host_calls: &mut HostCalls,
    ) -> Result<Result<Reply>> {
        #[derive(Serialize)]
        struct Payload<'a, R> {
            request: R,
            settings: &'a RawValue,
        }
        let payload = serde_json::to_vec(&Payload {
            request,
            settings: &self.settings,
        })?;
        let reply = self.module.call("validate", &payload, host_calls)?;
        Ok(reply
            .and_then(|reply| serde_json::from_slice(&reply).context("its answer is malformed")))
    }

    /// The policy is its own one rule.
    pub fn finding(
        &self,
        severity: Severity,
        message: String,
        object: ObjectRef,
        source: Option<u32>,
    ) -> Finding {
        let advice = self
            .metadata
            .annotation("description")
            .filter(|text| !text.is_empty());
        let remedy = advice.map(|text| Step {
            text: text.into(),
            command: None,
        });
        Finding {
            rule: (*self.name).into(),
            // Baselines store the key, so its form must never change.
            key: format!(
                "{}/{}/{}/{}/{}",
                self.name,
                object.kind.group,
                object.kind.kind,
                object.namespace.as_deref().unwrap_or_default(),
                object.name
            ),
            severity,
            message: message.into(),
            remedy: remedy.into_iter().collect(),
            object,
            source,
            ..Finding::default()
        }
    }
}
