//! An AdmissionRequest, checked in one pass that leaves its objects as text.

use std::borrow::Cow;
use std::fmt;

use k8s_openapi::api::authentication::v1::UserInfo;
use kube::core::admission::{META_API_VERSION_V1, META_KIND, Operation};
use podsane_objects::kind::GroupKind;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::contract::Caller;

/// No supported server sends it, but policies' test data still has it, in the same shape.
const OLD_VERSION: &str = "admission.k8s.io/v1beta1";

#[derive(Debug)]
pub enum Malformed {
    NotJson(String),
    NotAReview(String),
}

impl From<serde_json::Error> for Malformed {
    fn from(error: serde_json::Error) -> Self {
        if error.is_data() {
            Self::NotAReview(error.to_string())
        } else {
            Self::NotJson(error.to_string())
        }
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotJson(cause) => write!(f, "not JSON: {cause}"),
            Self::NotAReview(cause) => write!(f, "not an AdmissionReview: {cause}"),
        }
    }
}

impl std::error::Error for Malformed {}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(borrow)]
    request: Request<'a>,
}

/// kube's own type would decode both objects, which only the policy reads.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    /// The reply must be in the review's version.
    #[serde(skip, default = "current_version")]
    pub(super) api_version: &'static str,
    /// The server sets this from the connection. The request cannot claim it.
    #[serde(skip)]
    pub caller: Caller,
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    kind: Kind<'a>,
    #[serde(borrow)]
    resource: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_resource: Option<String>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    request_kind: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    request_resource: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_sub_resource: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub operation: Operation,
    pub user_info: UserInfo,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    object: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    old_object: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<bool>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    options: Option<&'a RawValue>,
}

#[derive(Deserialize, Serialize)]
struct Kind<'a> {
    #[serde(borrow, default)]
    group: Cow<'a, str>,
    #[serde(borrow)]
    version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
}

fn current_version() -> &'static str {
    META_API_VERSION_V1
}

impl<'a> Request<'a> {
    pub fn from_review(json: &'a [u8]) -> Result<Self, Malformed> {
        let text = simdutf8::basic::from_utf8(json)
            .map_err(|error| Malformed::NotJson(error.to_string()))?;
        let Envelope {
            api_version,
            kind,
            mut request,
        } = serde_json::from_str(text)?;
        if kind.is_some_and(|kind| kind != META_KIND) {
            return Err(Malformed::NotAReview(format!(
                "its `kind` is not {META_KIND}"
            )));
        }
        request.api_version = match api_version.as_deref() {
            None | Some(META_API_VERSION_V1) => META_API_VERSION_V1,
            Some(OLD_VERSION) => OLD_VERSION,
            Some(_) => {
                return Err(Malformed::NotAReview(format!(
                    "its `apiVersion` is not {META_API_VERSION_V1}"
                )));
            }
        };
        request.checked()
    }

    /// Also takes a request without its review, as Kubewarden policies keep their test data.
    pub fn from_review_or_request(json: &'a str) -> Result<Self, Malformed> {
        #[derive(Deserialize)]
        struct Shape {
            operation: Option<IgnoredAny>,
        }
        match serde_json::from_str::<Shape>(json)?.operation {
            Some(_) => serde_json::from_str::<Self>(json)?.checked(),
            None => Self::from_review(json.as_bytes()),
        }
    }

    fn checked(self) -> Result<Self, Malformed> {
        for (name, member) in [
            ("resource", Some(self.resource)),
            ("object", self.object),
            ("oldObject", self.old_object),
        ] {
            if member.is_some_and(|member| !member.get().starts_with('{')) {
                return Err(Malformed::NotAReview(format!(
                    "the request's `{name}` is not an object"
                )));
            }
        }
        Ok(self)
    }

    pub fn kind(&self) -> GroupKind {
        GroupKind::new(&self.kind.group, &self.kind.kind)
    }

    /// What the policy is given. Null members are left out.
    pub fn to_json(&self) -> anyhow::Result<Vec<u8>> {
        const ROOM_FOR_THE_REST: usize = 2048;
        let objects: usize = self
            .object
            .iter()
            .chain(&self.old_object)
            .map(|object| object.get().len())
            .sum();
        let mut json = Vec::with_capacity(objects + ROOM_FOR_THE_REST);
        serde_json::to_writer(&mut json, self)?;
        Ok(json)
    }
}

#[cfg(test)]
pub mod tests {
    use serde_json::Value;

    use super::*;

    pub const REQUEST: &str = r#"{"uid": "1", "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"}, "subResource": "status", "name": "a",
        "namespace": "b", "operation": "UPDATE", "userInfo": {"username": "c\n", "groups": ["d"], "extra": {"e": ["f"]}},
        "object": {"g": [1.5, null]}, "oldObject": {}, "dryRun": false, "options": {"kind": "UpdateOptions"}}"#;

    #[test]
    fn the_policy_is_given_the_request_as_it_came() {
        let review = format!(r#"{{"request": {REQUEST}}}"#);
        let given = Request::from_review(review.as_bytes())
            .unwrap()
            .to_json()
            .unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&given).unwrap(),
            serde_json::from_str::<Value>(REQUEST).unwrap()
        );
    }
}
