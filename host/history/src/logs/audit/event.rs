//! Finds the parts of one audit event in one pass, and checks all of its JSON on the way.

use std::borrow::Cow;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::history::Author;
use podsane_objects::json::members::{Members, member, parse};
use podsane_objects::json::project::{Pass, Projection};
use podsane_objects::json::token::{self, Scan};
use podsane_objects::text::sniff::contains;
use serde::Deserialize;

use super::kinds::{LoggedKind, LoggedKinds};
use crate::logs::entries::LineError;

/// The subresources that change their object. Others, such as `exec` and `proxy`, only use it.
const SUBRESOURCES: &[&str] = &[
    "status",
    "binding",
    "eviction",
    "scale",
    "ephemeralcontainers",
    "resize",
    "finalize",
];
const WRITING_VERBS: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];

/// The keys that only an audit event has. Every event has the first `REQUIRED_KEYS` of them.
const KEYS: [&str; 10] = [
    "auditID",
    "stage",
    "stageTimestamp",
    "requestURI",
    "objectRef",
    "responseStatus",
    "requestObject",
    "responseObject",
    "requestReceivedTimestamp",
    "sourceIPs",
];
const REQUIRED_KEYS: usize = 3;
const USUAL_MASKED_BYTES: usize = 4 << 10;

/// An event's `objectRef`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target<'j> {
    #[serde(borrow)]
    api_group: Cow<'j, str>,
    #[serde(borrow)]
    resource: Cow<'j, str>,
    #[serde(borrow)]
    pub subresource: Cow<'j, str>,
    #[serde(borrow)]
    pub api_version: Cow<'j, str>,
    #[serde(borrow)]
    pub namespace: Cow<'j, str>,
    #[serde(borrow)]
    pub name: Cow<'j, str>,
}

impl Target<'_> {
    /// As an audit policy names it, such as "pods/status".
    pub fn path(&self) -> String {
        match &*self.subresource {
            "" => self.resource.to_string(),
            subresource => format!("{}/{subresource}", self.resource),
        }
    }

    fn answers_with_object(&self) -> bool {
        !matches!(&*self.subresource, "binding" | "eviction" | "scale")
    }
}

#[derive(Deserialize)]
struct ResponseStatus {
    code: u16,
}

/// A JSON map after its kind's mask.
pub struct Masked {
    pub projection: Projection,
    pub json: Vec<u8>,
}

impl Masked {
    /// Masks the map that `json` starts with.
    pub fn new(json: &[u8], kind: &LoggedKind, max_nesting: usize) -> Scan<Self> {
        let mut masked = Vec::with_capacity(USUAL_MASKED_BYTES);
        let pass = Pass::whole(max_nesting);
        Ok(Self {
            projection: kind.compiled().project(json, &mut masked, pass)?,
            json: masked,
        })
    }
}

#[derive(Default)]
pub struct AuditEvent<'j, 'k> {
    /// None unless the event is a completed, successful write of a kind that some policy reads.
    pub kind: Option<&'k LoggedKind>,
    pub target: Target<'j>,
    pub level: Cow<'j, str>,
    pub verb: Cow<'j, str>,
    pub uri: Cow<'j, str>,
    pub request: Option<&'j [u8]>,
    pub response: Option<&'j [u8]>,
    /// Set if the event told its kind before its response, as it does in the API server's order.
    pub masked_response: Option<Masked>,
    /// When the request ended.
    pub time: Option<Timestamp>,
    /// The map has the key `msg`, as the API server's other lines do when it logs in JSON.
    pub is_server_message: bool,
    /// The event is a completed, successful write of any kind.
    is_write: bool,
    user: &'j [u8],
    impersonated_user: &'j [u8],
    user_agent: &'j [u8],
    /// How often each of `KEYS` came.
    key_counts: [usize; KEYS.len()],
}

/// Whether the text starts as an audit event. It need not be whole.
pub fn is_event(json: &[u8]) -> bool {
    let mut members = Members::new(json);
    let mut has_id = false;
    let mut has_stage = false;
    while !(has_id && has_stage)
        && let Ok(Some(key)) = members.next_key()
    {
        has_id |= key == b"auditID";
        has_stage |= key == b"stage"
            || key == b"apiVersion" && members.rest().starts_with(b"\"audit.k8s.io/");
    }
    has_id && has_stage
}

impl<'j, 'k> AuditEvent<'j, 'k> {
    /// Scans the map that `json` starts with, and also returns the text after it.
    pub fn scan(
        json: &'j [u8],
        kinds: &'k LoggedKinds,
        max_nesting: usize,
    ) -> Scan<(Self, &'j [u8])> {
        let mut event = Self::default();
        let mut members = Members::new(json);
        let mut may_be_write = true;
        while let Some(key) = members.next_key()? {
            if let Some(position) = KEYS.iter().position(|known| known.as_bytes() == key) {
                event.key_counts[position] += 1;
            }
            if key == b"responseObject"
                && members.rest().starts_with(b"{")
                && may_be_write
                && event.target.answers_with_object()
                && let Some(kind) = event.kind
            {
                let masked = Masked::new(members.rest(), kind, max_nesting)?;
                event.response = Some(members.take(masked.projection.end));
                event.masked_response = Some(masked);
                continue;
            }
            let value = members.value()?;
            let text = || token::text(value, 0).unwrap_or_default();
            let map = Some(value).filter(|value| value.starts_with(b"{"));
            match key {
                b"level" => event.level = text(),
                b"requestURI" => event.uri = text(),
                b"stage" => may_be_write &= text() == "ResponseComplete",
                b"stageTimestamp" => event.time = text().parse().ok(),
                b"verb" => {
                    event.verb = text();
                    may_be_write &= WRITING_VERBS.contains(&&*event.verb);
                }
                b"objectRef" if may_be_write => {
                    event.set_target(parse(value).unwrap_or_default(), kinds);
                }
                b"responseStatus" if may_be_write => {
                    let status: Option<ResponseStatus> = parse(value);
                    may_be_write = status.is_none_or(|status| (200..300).contains(&status.code));
                }
                b"requestObject" => event.request = map,
                b"responseObject" => event.response = map,
                b"user" => event.user = value,
                b"impersonatedUser" => event.impersonated_user = value,
                b"userAgent" => event.user_agent = value,
                b"msg" => event.is_server_message = true,
                _ => {}
            }
        }
        event.is_write = may_be_write && !event.verb.is_empty();
        event.kind = event.kind.filter(|_| event.is_write);
        Ok((event, members.rest()))
    }

    fn set_target(&mut self, mut target: Target<'j>, kinds: &'k LoggedKinds) {
        // This is an older way to bind a pod.
        if target.api_group.is_empty() && target.resource == "bindings" {
            target.resource = "pods".into();
            target.subresource = "binding".into();
        }
        if target.subresource.is_empty() || SUBRESOURCES.contains(&&*target.subresource) {
            self.kind = kinds.find(&target.api_group, &target.resource);
        }
        self.target = target;
    }

    pub fn has_any_field(&self) -> bool {
        self.key_counts.iter().any(|&count| count > 0)
    }

    /// The first field that every audit event has, and this map has not.
    pub fn missing_field(&self) -> Option<&'static str> {
        let required = &self.key_counts[..REQUIRED_KEYS];
        match required.iter().position(|&count| count == 0) {
            Some(position) => Some(KEYS[position]),
            None if self.verb.is_empty() => Some("verb"),
            None => (self.is_write && self.target.resource.is_empty()).then_some("objectRef"),
        }
    }

    /// The start of one event and the end of another can make valid JSON together.
    pub fn check_consistency(&self) -> Result<(), LineError> {
        let has_more_than_level = match &*self.level {
            "Metadata" => self.request.or(self.response).is_some(),
            "Request" => self.response.is_some(),
            _ => false,
        };
        if has_more_than_level || self.key_counts.iter().any(|&count| count > 1) {
            return Err(spliced());
        }
        Ok(())
    }

    /// Who made the request.
    pub fn author(&self) -> Option<Arc<Author>> {
        let name = |user| Some(Box::from(token::text(member(user, "username")?, 0)?));
        let author = match name(self.impersonated_user) {
            Some(user) => Author {
                user,
                impersonator: name(self.user),
            },
            None => Author {
                user: name(self.user)?,
                impersonator: None,
            },
        };
        Some(Arc::new(author))
    }

    /// The controller uses a service account of its own name, or else the controller manager's
    /// user. Its user agent ends in its name either way.
    pub fn is_by_endpoint_controller(&self) -> bool {
        contains(self.user, "system:kube-controller-manager")
            || contains(self.user, ":endpoint-controller\"")
            || self.user_agent.ends_with(b"endpoint-controller\"")
    }
}

/// The error for an event whose parts do not belong together.
pub fn spliced() -> LineError {
    LineError::Content("this line is made of parts of two audit events".into())
}
