//! Finds the parts of one audit event in one pass, and stops as soon as it is known to change nothing.

use std::borrow::Cow;

use k8s_openapi::jiff::Timestamp;
use memchr::memmem;
use podsane_objects::json::members::{Members, parse};
use podsane_objects::json::project::{Pass, Projection};
use podsane_objects::json::token::{self, Scan};
use serde::Deserialize;

use super::MARK;
use super::resources::{Resource, Resources};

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

#[derive(Deserialize)]
struct ResponseStatus {
    code: u16,
}

#[derive(Default)]
pub struct Event<'j, 'r> {
    /// None unless the event is a completed, successful write of a kind that some policy reads.
    pub resource: Option<&'r Resource>,
    pub target: Target<'j>,
    pub verb: Cow<'j, str>,
    pub uri: Cow<'j, str>,
    /// None where the response tells all.
    pub request: Option<&'j [u8]>,
    pub response: Option<&'j [u8]>,
    /// Set if the response has been masked already.
    pub projection: Option<Projection>,
    /// When the request ended.
    pub time: Option<Timestamp>,
    level: Cow<'j, str>,
}

#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum Scanned<'j, 'r> {
    /// With the text after it.
    Event(Event<'j, 'r>, &'j [u8]),
    /// An event that changes nothing, and fills the text to its end.
    Irrelevant(Timestamp),
    /// Some other JSON.
    Other,
}

/// Whether the text starts as an audit event. It need not be whole.
pub fn is_event(json: &[u8]) -> bool {
    let (mut members, mut has_id, mut has_stage) = (Members::new(json), false, false);
    while !(has_id && has_stage)
        && let Ok(Some(key)) = members.next_key()
    {
        has_id |= key == b"auditID";
        has_stage |= key == b"stage"
            || key == b"apiVersion" && members.rest().starts_with(b"\"audit.k8s.io/");
    }
    has_id && has_stage
}

impl<'j, 'r> Event<'j, 'r> {
    /// `masked` receives the response, if the event has told by then what kind that is.
    pub fn scan(
        json: &'j [u8],
        resources: &'r Resources,
        max_nesting: usize,
        masked: &mut Vec<u8>,
    ) -> Scan<Scanned<'j, 'r>> {
        let (mut event, mut members) = (Self::default(), Members::new(json));
        let (mut has_id, mut has_stage, mut matters) = (false, false, true);
        while let Some(key) = members.next_key()? {
            let mut text = || {
                members
                    .value()
                    .map(|value| token::text(value, 0).unwrap_or_default())
            };
            let mattered = matters;
            match key {
                b"auditID" => has_id = true,
                b"level" => event.level = text()?,
                b"requestURI" => event.uri = text()?,
                b"stage" => (has_stage, matters) = (true, matters && text()? == "ResponseComplete"),
                b"stageTimestamp" => event.time = text()?.parse().ok(),
                b"verb" => {
                    event.verb = text()?;
                    matters &= matches!(
                        &*event.verb,
                        "create" | "update" | "patch" | "delete" | "deletecollection"
                    );
                }
                b"objectRef" => {
                    event.aim(parse(members.value()?).unwrap_or_default(), resources);
                    matters &= event.resource.is_some();
                }
                b"responseStatus" => {
                    matters &= parse(members.value()?)
                        .is_none_or(|ResponseStatus { code }| (200..300).contains(&code));
                }
                b"requestObject" if event.is_told_by_response() => drop(members.skim()?),
                b"requestObject" => {
                    event.request = Some(members.value()?).filter(|json| json.starts_with(b"{"))
                }
                b"responseObject" if members.rest().starts_with(b"{") => {
                    let resource = event
                        .resource
                        .filter(|_| matters && event.target.is_whole_object());
                    masked.clear();
                    let pass = Pass {
                        skims: true,
                        ..Pass::whole(max_nesting)
                    };
                    event.projection = resource
                        .map(|it| it.compiled().project(members.rest(), masked, pass))
                        .transpose()?;
                    event.response = Some(match &event.projection {
                        Some(projection) => members.take(projection.end),
                        None => members.value()?,
                    });
                }
                _ => drop(members.skim()?),
            }
            if mattered
                && !matters
                && has_id
                && has_stage
                && let Some(time) = time_at_end(members.rest())
            {
                return Ok(Scanned::Irrelevant(time));
            }
        }
        event.resource = event.resource.filter(|_| matters && !event.verb.is_empty());
        Ok(if has_id && has_stage {
            Scanned::Event(event, members.rest())
        } else {
            Scanned::Other
        })
    }

    fn aim(&mut self, mut target: Target<'j>, resources: &'r Resources) {
        // An older way to bind a pod.
        if target.api_group.is_empty() && target.resource == "bindings" {
            (target.resource, target.subresource) = ("pods".into(), "binding".into());
        }
        let resource = resources.find(&target.api_group, &target.resource);
        self.resource = resource.filter(|_| {
            target.subresource.is_empty() || SUBRESOURCES.contains(&&*target.subresource)
        });
        self.target = target;
    }

    /// False until the verb and the target are known.
    fn is_told_by_response(&self) -> bool {
        self.resource.is_some()
            && self.target.is_whole_object()
            && matches!(&*self.verb, "create" | "update" | "patch")
    }

    pub fn is_at_full_level(&self) -> bool {
        self.level == "RequestResponse"
    }
}

impl Target<'_> {
    fn is_whole_object(&self) -> bool {
        !matches!(&*self.subresource, "binding" | "eviction" | "scale")
    }
}

/// The time in the rest of an event, found without parsing. None unless that rest looks like the end of one event.
fn time_at_end(rest: &[u8]) -> Option<Timestamp> {
    const KEY: &[u8] = b"\"stageTimestamp\":";
    if !rest.ends_with(b"}") || memmem::find(rest, MARK.as_bytes()).is_some() {
        return None;
    }
    token::text(rest, memmem::rfind(rest, KEY)? + KEY.len())?
        .parse()
        .ok()
}
