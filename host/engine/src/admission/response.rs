//! The AdmissionReview that goes back.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{StatusCause, StatusDetails};
use kube::core::admission::META_KIND;
use podsane_objects::terminal::escape_controls;
use serde::Serialize;

use super::request::Request;

// An API server may cut a warning at the first length, and drops all that come after the second.
const LONGEST_WARNING: usize = 256;
const ALL_WARNINGS: usize = 4096;

const FORBIDDEN: u16 = 403;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    api_version: &'static str,
    kind: &'static str,
    response: Members,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Members {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<String, String>,
}

#[derive(Debug, Serialize)]
struct Status {
    code: u16,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<StatusDetails>,
}

impl Response {
    pub(super) fn allowing(request: &Request) -> Self {
        let response = Members {
            uid: request.uid.to_string(),
            allowed: true,
            ..Members::default()
        };
        Self {
            api_version: request.api_version,
            kind: META_KIND,
            response,
        }
    }

    /// As in Kubewarden, the operator's own message moves the policy's reason into the causes.
    pub(super) fn deny(&mut self, reason: &str, message: Option<&str>, code: Option<u16>) {
        let cause = || StatusCause {
            message: Some(reason.to_owned()),
            ..StatusCause::default()
        };
        self.response.allowed = false;
        self.response.status = Some(Status {
            code: code.unwrap_or(FORBIDDEN),
            message: message.unwrap_or(reason).to_owned(),
            details: message.map(|_| StatusDetails {
                causes: Some(vec![cause()]),
                ..StatusDetails::default()
            }),
        });
    }

    pub(super) fn patch(&mut self, patch: &[u8]) {
        self.response.patch_type = Some("JSONPatch");
        self.response.patch = Some(BASE64_STANDARD.encode(patch));
    }

    pub(super) fn warn(&mut self, warnings: &[String]) {
        self.response.warnings = fitted(warnings);
    }

    pub(super) fn annotate(&mut self, annotations: BTreeMap<String, String>) {
        self.response.audit_annotations = annotations;
    }
}

/// Warnings that an API server passes on whole. It drops any that holds a control character.
fn fitted(warnings: &[String]) -> Vec<String> {
    const ROOM_FOR_THE_COUNT: usize = 40;
    let mut room = ALL_WARNINGS - ROOM_FOR_THE_COUNT;
    let mut kept = Vec::new();
    for (position, warning) in warnings
        .iter()
        .enumerate()
        .filter(|(_, warning)| !warning.is_empty())
    {
        let mut text = escape_controls(warning).into_owned();
        if text.chars().nth(LONGEST_WARNING).is_some() {
            text = text
                .chars()
                .take(LONGEST_WARNING - 1)
                .chain(['…'])
                .collect();
        }
        let Some(left) = room.checked_sub(text.chars().count()) else {
            kept.push(format!("and {} more", warnings.len() - position));
            break;
        };
        room = left;
        kept.push(text);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_one_line_of_at_most_256_characters() {
        let kept = fitted(&[
            "é".repeat(256),
            "é".repeat(257),
            "a\nb".into(),
            String::new(),
        ]);
        assert_eq!(
            kept,
            ["é".repeat(256), "é".repeat(255) + "…", r"a\nb".into()]
        );
    }

    #[test]
    fn warnings_past_the_total_are_counted() {
        let kept = fitted(&vec!["w".repeat(100); 100]);
        assert_eq!((kept.len(), kept[40].as_str()), (41, "and 60 more"));
        assert!(kept.concat().len() <= ALL_WARNINGS);
    }
}
