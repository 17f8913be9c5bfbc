//! Reads an AdmissionRequest in two steps. Nearly every review has no finding, and for those the text is read only
//! as far as the end of `object`, which is half of it.

use std::fmt;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::json::{Key, List, Text, explain, from_json, json_objects};
use crate::model::{Decode, Decoder, EndpointSet, EndpointsJson, Meta, Pod, PodJson, Service, ServiceJson, SliceJson};
use crate::rule::Checked;
use crate::{Kind, Settings};

json_objects! {
    pub(super) struct Circumstances {
        "operation" => operation: Text<'a>,
        "subResource" => subresource: Text<'a>,
        "userInfo" => user: UserJson<'a>,
        "object" => object: FinalizedJson<'a>,
        "oldObject" => old_object: Option<&'a RawValue>,
    }

    pub(super) struct UserJson {
        "username" => name: Text<'a>,
        "groups" => groups: List<Text<'a>>,
    }

    pub(super) struct FinalizedJson {
        "metadata" => metadata: FinalizersJson<'a>,
    }

    pub(super) struct FinalizersJson {
        "finalizers" => finalizers: List<Text<'a>>,
    }

    struct KindJson {
        "group" => group: Text<'a>,
        "kind" => kind: Text<'a>,
    }
}

impl Circumstances<'_> {
    /// Whether this write must pass whatever it holds.
    pub(super) fn is_beyond_denial(&self, kind: Kind, is_mutating: bool, settings: &Settings) -> bool {
        let mut identities = self.user.groups.iter().chain([&self.user.name]);
        // The API server drops a pod's status from any other write, but only after mutating webhooks have seen it.
        let is_dropped = is_mutating && kind == Kind::Pod && &*self.subresource != "status";
        identities.any(|identity| settings.never_denies(identity)) || is_dropped || self.removes_finalizer()
    }

    fn removes_finalizer(&self) -> bool {
        let old = self.old_object.and_then(|old| from_json::<FinalizedJson<'_>>(old.get()).ok()).unwrap_or_default();
        let kept = &self.object.metadata.finalizers;
        old.metadata.finalizers.iter().any(|finalizer| !kept.iter().any(|kept| **kept == **finalizer))
    }
}

/// An object of a kind that reviews judge.
pub(super) enum Subject {
    Pod(Pod),
    EndpointSet(EndpointSet),
    Service(Service),
}

impl Subject {
    /// None if the request has no object, or one of another kind.
    pub(super) fn of_request(json: &str, decoder: &mut Decoder) -> Result<Option<Self>, String> {
        let mut head = Head::default();
        // Leaving the request before its end is an error to the parser.
        if let Err(error) = serde_json::Deserializer::from_str(json).deserialize_map(&mut head)
            && !head.is_read
        {
            // Tracking the path is slow, so only a request that has failed is read that way.
            let (mut text, mut track) = (serde_json::Deserializer::from_str(json), serde_path_to_error::Track::new());
            let _ = serde_path_to_error::Deserializer::new(&mut text, &mut track).deserialize_map(&mut Head::default());
            return Err(explain(&track.path(), &error));
        }
        let Some(kind) = head.kind.ok_or("it has no kind")? else { return Ok(None) };
        decoder.namespace = head.namespace.as_ref().and_then(Text::present).map(Into::into);
        Ok(match head.object {
            Some(ObjectJson::Pod(json)) => json.decode(kind, decoder).map(Self::Pod),
            Some(ObjectJson::Endpoints(json)) => json.decode(kind, decoder).map(Self::EndpointSet),
            Some(ObjectJson::Slice(json)) => json.decode(kind, decoder).map(Self::EndpointSet),
            Some(ObjectJson::Service(json)) => json.decode(kind, decoder).map(Self::Service),
            Some(ObjectJson::Unread(json)) => Self::decode(kind, json.get(), decoder)?,
            None => None,
        })
    }

    pub(super) fn checked(&self) -> Checked<'_> {
        match self {
            Self::Pod(pod) => Checked::Pod(pod),
            Self::EndpointSet(set) => Checked::EndpointSet(set),
            Self::Service(service) => Checked::Service(service),
        }
    }

    pub(super) fn decode(kind: Kind, json: &str, decoder: &mut Decoder) -> Result<Option<Self>, String> {
        Ok(match kind {
            Kind::Pod => decoder.read::<PodJson<'_>>(kind, json)?.map(Self::Pod),
            Kind::Endpoints => decoder.read::<EndpointsJson<'_>>(kind, json)?.map(Self::EndpointSet),
            Kind::EndpointSlice => decoder.read::<SliceJson<'_>>(kind, json)?.map(Self::EndpointSet),
            Kind::Service => decoder.read::<ServiceJson<'_>>(kind, json)?.map(Self::Service),
            _ => None,
        })
    }

    pub(super) fn meta(&self) -> &Meta {
        match self {
            Self::Pod(pod) => &pod.meta,
            Self::EndpointSet(set) => &set.meta,
            Self::Service(service) => &service.meta,
        }
    }

    pub(super) fn as_set(&self) -> Option<&EndpointSet> {
        match self {
            Self::EndpointSet(set) => Some(set),
            _ => None,
        }
    }
}

enum ObjectJson<'a> {
    Pod(Box<PodJson<'a>>),
    Endpoints(Box<EndpointsJson<'a>>),
    Slice(Box<SliceJson<'a>>),
    Service(Box<ServiceJson<'a>>),
    /// It came before the request's `kind`, or is of a kind that no rule judges.
    Unread(&'a RawValue),
}

#[derive(Default)]
struct Head<'a> {
    /// The inner none is a kind that the rules do not know.
    kind: Option<Option<Kind>>,
    namespace: Option<Text<'a>>,
    object: Option<ObjectJson<'a>>,
    is_read: bool,
}

impl<'a> Visitor<'a> for &mut Head<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an AdmissionRequest")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while !self.is_read
            && let Some(key) = map.next_key::<Key<'a>>()?
        {
            match &*key.0 {
                "kind" => {
                    let KindJson { group, kind, .. } = map.next_value()?;
                    self.kind = Some(Kind::of(&group, &kind));
                }
                "namespace" => self.namespace = Some(map.next_value()?),
                "object" => {
                    self.object = match self.kind.flatten() {
                        Some(Kind::Pod) => map.next_value::<Option<_>>()?.map(ObjectJson::Pod),
                        Some(Kind::Endpoints) => map.next_value::<Option<_>>()?.map(ObjectJson::Endpoints),
                        Some(Kind::EndpointSlice) => map.next_value::<Option<_>>()?.map(ObjectJson::Slice),
                        Some(Kind::Service) => map.next_value::<Option<_>>()?.map(ObjectJson::Service),
                        _ => map.next_value::<Option<_>>()?.map(ObjectJson::Unread),
                    }
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
            self.is_read = self.kind.is_some() && self.namespace.is_some() && self.object.is_some();
        }
        Ok(())
    }
}
