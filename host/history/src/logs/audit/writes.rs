//! What one request did to the objects of a cluster.

use k8s_openapi::jiff::Timestamp;
use podsane_objects::json::masker::{Identity, set_type};
use podsane_objects::json::members::{member, parse};
use podsane_objects::json::packed::Packed;
use podsane_objects::kind::well_known_kinds;
use podsane_objects::object::{Location, Object, ObjectKey};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::event::{AuditEvent, Masked, spliced};
use super::kinds::LoggedKind;
use crate::lifecycle;
use crate::logs::entries::LineError;
use crate::write::{Action, Write, WriteSource, only_named};

/// A client that asks only for metadata gets this kind.
const METADATA_KIND: &str = "PartialObjectMetadata";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    grace_period_seconds: Option<i64>,
    dry_run: Option<Vec<String>>,
}

impl DeleteOptions {
    fn in_query(uri: &str) -> Self {
        let query = uri.split_once('?').map_or("", |(_, query)| query);
        let value = |name| query.split('&').find_map(|pair| pair.strip_prefix(name));
        Self {
            grace_period_seconds: value("gracePeriodSeconds=")
                .and_then(|seconds| seconds.parse().ok()),
            dry_run: value("dryRun=").map(|mode| vec![mode.into()]),
        }
    }

    /// The options of any write, of which only a deletion has a grace period.
    fn of(event: &AuditEvent) -> Self {
        let in_query = Self::in_query(&event.uri);
        match event.request {
            // The API server reads the query of a deletion only if it has no body.
            Some(body) if event.verb.starts_with("delete") => parse(body).unwrap_or_default(),
            Some(body) if event.target.subresource == "eviction" => {
                let own: Self = member(body, "deleteOptions")
                    .and_then(parse)
                    .unwrap_or_default();
                Self {
                    dry_run: in_query.dry_run.or(own.dry_run),
                    ..own
                }
            }
            _ => in_query,
        }
    }
}

pub fn writes_of(
    mut event: AuditEvent,
    time: Timestamp,
    location: Location,
) -> Result<Vec<Write>, LineError> {
    let Some(kind) = event.kind else {
        return Ok(Vec::new());
    };
    let options = DeleteOptions::of(&event);
    if options.dry_run.is_some_and(|modes| !modes.is_empty()) {
        return Ok(Vec::new());
    }
    let masked = event.masked_response.take();
    let request = Request {
        event: &event,
        kind,
        location,
        grace_seconds: options.grace_period_seconds,
    };
    let effects = match (&*event.target.subresource, event.request, event.response) {
        ("eviction", Some(_), _) => vec![(request.target(), request.deletion())],
        ("binding", Some(binding), _) => vec![request.bind(binding)],
        ("scale", _, Some(scale)) => vec![request.scale(scale)],
        // The kubelet or a controller writes the whole object a moment later.
        ("binding" | "scale", ..) => Vec::new(),
        ("eviction", ..) | (_, _, None) => vec![request.unseen()],
        (_, _, Some(list)) if event.verb == "deletecollection" => request.delete_all(list)?,
        (_, _, Some(response)) => vec![request.write(response, masked)?],
    };
    let author = event.author();
    let write = |(object, action)| Write {
        object,
        action,
        source: WriteSource::Audit,
        time,
        author: author.clone(),
    };
    Ok(effects.into_iter().map(write).collect())
}

type Effect = (Object, Action);

struct Request<'a> {
    event: &'a AuditEvent<'a, 'a>,
    kind: &'a LoggedKind,
    location: Location,
    grace_seconds: Option<i64>,
}

impl Request<'_> {
    fn is_delete(&self) -> bool {
        self.event.verb.starts_with("delete")
    }

    fn key(&self, namespace: Option<&str>, name: &str) -> ObjectKey {
        let kind = self.kind.kind.clone();
        // A request for a Namespace names that as its namespace too.
        let is_namespaced = kind.is_known_namespaced() || kind.is_custom();
        let namespace = if is_namespaced {
            namespace.unwrap_or(&self.event.target.namespace)
        } else {
            ""
        };
        ObjectKey {
            namespace: namespace.into(),
            name: name.into(),
            kind,
        }
    }

    fn named(&self, name: &str) -> Object {
        only_named(self.key(None, name), self.location.clone())
    }

    fn target(&self) -> Object {
        self.named(&self.event.target.name)
    }

    fn deletion(&self) -> Action {
        let grace_seconds = self.grace_seconds;
        Action::Delete { grace_seconds }
    }

    fn unseen(&self) -> Effect {
        let is_delete = self.is_delete();
        (self.target(), Action::Unseen { is_delete })
    }

    fn bind(&self, binding: &[u8]) -> Effect {
        let binding: Value = parse(binding).unwrap_or_default();
        let name = binding["metadata"]["name"].as_str();
        let mut pod = self.named(name.unwrap_or(&self.event.target.name));
        let spec = json!({"nodeName": binding["target"]["name"]});
        pod.json = spec.to_string().into();
        (pod, Action::SetSpec)
    }

    fn scale(&self, scale: &[u8]) -> Effect {
        let scale: Value = parse(scale).unwrap_or_default();
        let version = scale["metadata"]["resourceVersion"].as_str();
        let spec = json!({"replicas": scale["spec"]["replicas"].as_u64().unwrap_or(0)});
        let workload = Object {
            resource_version: version.and_then(|text| text.parse().ok()),
            json: spec.to_string().into(),
            ..self.target()
        };
        (workload, Action::SetSpec)
    }

    /// The response lists the objects as they were before the deletion.
    fn delete_all(&self, list: &[u8]) -> Result<Vec<Effect>, LineError> {
        let Some(items) = member(list, "items").and_then(parse::<Option<Vec<&RawValue>>>) else {
            return Ok(vec![self.unseen()]);
        };
        let mut effects = Vec::new();
        for item in items.into_iter().flatten() {
            let json = item.get().as_bytes();
            let masked = Masked::new(json, self.kind, usize::MAX)?;
            if let Some((object, action)) = self.read(json, masked, false) {
                let deleted = Object {
                    json: Packed::default(),
                    resource_version: None,
                    ..object.clone()
                };
                effects.extend([(object, action), (deleted, self.deletion())]);
            }
        }
        Ok(effects)
    }

    /// A write of one object, which answers with that object or with a Status.
    fn write(&self, response: &[u8], masked: Option<Masked>) -> Result<Effect, LineError> {
        let masked = match masked {
            Some(masked) => masked,
            None => Masked::new(response, self.kind, usize::MAX)?,
        };
        if let Some((object, action)) = self.read(response, masked, self.is_delete()) {
            let name = &self.event.target.name;
            if !name.is_empty() && **name != *object.key.name {
                return Err(spliced());
            }
            return Ok((object, action));
        }
        let status: Value = parse(response).unwrap_or_default();
        let mut other_kinds = well_known_kinds().filter(|other| other.kind != self.kind.kind.kind);
        if other_kinds.any(|other| status["kind"] == other.kind) {
            return Err(spliced());
        }
        if !self.is_delete() || status["kind"] != "Status" {
            return Ok(self.unseen());
        }
        let removed = Object {
            uid: status["details"]["uid"].as_str().map(Into::into),
            ..self.target()
        };
        Ok((removed, Action::Remove))
    }

    /// None if the JSON is neither the object nor its metadata.
    fn read(&self, json: &[u8], mut masked: Masked, is_delete: bool) -> Option<Effect> {
        let kind = &self.kind.kind;
        let identity = Identity::of(json, &masked.projection);
        let name = identity.name.as_deref()?;
        let is_gone = lifecycle::is_gone(&masked.json, is_delete);
        let put = match &*self.event.target.subresource {
            _ if is_gone => Action::Remove,
            "status" => Action::PutStatus,
            _ => Action::Put,
        };
        let action = match identity.kind.as_deref() {
            Some(METADATA_KIND) => Action::PutMetadata { is_gone },
            Some(other) if other != kind.kind => return None,
            Some(_) if identity.api_version.is_some() => put,
            _ => {
                let api_version = format!("{}/{}", kind.group, self.event.target.api_version);
                let api_version = api_version.trim_start_matches('/');
                set_type(
                    &mut masked.json,
                    &masked.projection,
                    api_version,
                    &kind.kind,
                );
                put
            }
        };
        let key = self.key(identity.namespace.as_deref(), name);
        let mut object = identity.object(key, masked.json.as_slice().into());
        object.location = Some(self.location.clone());
        Some((object, action))
    }
}
