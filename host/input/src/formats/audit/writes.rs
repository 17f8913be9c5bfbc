//! What one request did to the objects of a cluster.

use k8s_openapi::jiff::Timestamp;
use podsane_objects::json::masker::{Identity, set_type};
use podsane_objects::json::members::{member, parse};
use podsane_objects::json::packed::Packed;
use podsane_objects::json::project::{Pass, Projection};
use podsane_objects::json::token::Scan;
use podsane_objects::object::{Location, Object, ObjectKey};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::event::Event;
use super::resources::Resource;
use crate::recording::{Action, Source, Write, lifecycle, only_named};

/// What a client gets that asks only for metadata.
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
    fn of(event: &Event) -> Self {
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

pub fn for_each(
    mut event: Event,
    masked: &mut Vec<u8>,
    time: Timestamp,
    location: Location,
    put: &mut dyn FnMut(Write),
) -> Scan<()> {
    let Some(resource) = event.resource else {
        return Ok(());
    };
    let DeleteOptions {
        grace_period_seconds: grace_seconds,
        dry_run,
    } = DeleteOptions::of(&event);
    if dry_run.is_some_and(|modes| !modes.is_empty()) {
        return Ok(());
    }
    let projection = event.projection.take();
    let request = Request {
        event: &event,
        resource,
        location,
    };
    let mut put = |object, action| {
        put(Write {
            object,
            action,
            source: Source::Audit,
            time,
        })
    };
    let (named, is_delete) = (
        || request.named(&event.target.name),
        event.verb.starts_with("delete"),
    );
    let with_spec = |object, spec: Value| Object {
        json: spec.to_string().into(),
        ..object
    };

    match (&*event.target.subresource, event.request, event.response) {
        ("eviction", Some(_), _) => put(named(), Action::Delete { grace_seconds }),
        ("binding", Some(binding), _) => {
            let binding: Value = parse(binding).unwrap_or_default();
            let pod = request.named(
                binding["metadata"]["name"]
                    .as_str()
                    .unwrap_or(&event.target.name),
            );
            put(
                with_spec(pod, json!({"nodeName": binding["target"]["name"]})),
                Action::SetSpec,
            );
        }
        ("scale", _, Some(scale)) => {
            let scale: Value = parse(scale).unwrap_or_default();
            let resource_version = scale["metadata"]["resourceVersion"]
                .as_str()
                .and_then(|text| text.parse().ok());
            let spec = json!({"replicas": scale["spec"]["replicas"].as_u64().unwrap_or(0)});
            put(
                with_spec(
                    Object {
                        resource_version,
                        ..named()
                    },
                    spec,
                ),
                Action::SetSpec,
            );
        }
        // The kubelet or a controller writes the whole object a moment later.
        ("binding" | "scale", ..) => {}
        ("eviction", ..) | (_, _, None) => put(named(), Action::Unseen { is_delete }),
        // It answers with the objects as they were before.
        (_, _, Some(list)) if event.verb == "deletecollection" => {
            let Some(items) = member(list, "items").and_then(parse::<Option<Vec<&RawValue>>>)
            else {
                put(named(), Action::Unseen { is_delete });
                return Ok(());
            };
            for item in items.into_iter().flatten() {
                let Some((object, action)) =
                    request.read(item.get().as_bytes(), None, masked, false)?
                else {
                    continue;
                };
                let deleted = Object {
                    json: Packed::default(),
                    resource_version: None,
                    ..object.clone()
                };
                put(object, action);
                put(deleted, Action::Delete { grace_seconds });
            }
        }
        (_, _, Some(response)) => match request.read(response, projection, masked, is_delete)? {
            Some((object, action)) => put(object, action),
            None => match parse::<Value>(response)
                .filter(|status| is_delete && status["kind"] == "Status")
            {
                Some(status) => put(
                    Object {
                        uid: status["details"]["uid"].as_str().map(Into::into),
                        ..named()
                    },
                    Action::Remove,
                ),
                None => put(named(), Action::Unseen { is_delete }),
            },
        },
    }
    Ok(())
}

struct Request<'a> {
    event: &'a Event<'a, 'a>,
    resource: &'a Resource,
    location: Location,
}

impl Request<'_> {
    fn key(&self, namespace: Option<&str>, name: &str) -> ObjectKey {
        let kind = self.resource.kind.clone();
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

    /// None if the JSON is neither the object nor its metadata. With a projection, `masked` holds it already.
    fn read(
        &self,
        json: &[u8],
        projection: Option<Projection>,
        masked: &mut Vec<u8>,
        is_delete: bool,
    ) -> Scan<Option<(Object, Action)>> {
        let Resource { kind, .. } = self.resource;
        let projection = match projection {
            Some(projection) => projection,
            None => {
                masked.clear();
                self.resource
                    .compiled()
                    .project(json, masked, Pass::whole(usize::MAX))?
            }
        };
        let identity = Identity::of(json, &projection);
        let Some(name) = identity.name.as_deref() else {
            return Ok(None);
        };
        let is_gone = lifecycle::is_gone(masked, is_delete);
        let put = match &*self.event.target.subresource {
            _ if is_gone => Action::Remove,
            "status" => Action::PutStatus,
            _ => Action::Put,
        };
        let action = match identity.kind.as_deref() {
            Some(METADATA_KIND) => Action::PutMetadata { is_gone },
            Some(other) if other != kind.kind => return Ok(None),
            Some(_) if identity.api_version.is_some() => put,
            _ => {
                let api_version = format!("{}/{}", kind.group, self.event.target.api_version);
                set_type(
                    masked,
                    &projection,
                    api_version.trim_start_matches('/'),
                    &kind.kind,
                );
                put
            }
        };
        let object = identity.object(
            self.key(identity.namespace.as_deref(), name),
            masked.as_slice().into(),
        );
        Ok(Some((
            Object {
                location: Some(self.location.clone()),
                ..object
            },
            action,
        )))
    }
}
