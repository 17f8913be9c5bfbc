//! Reads an AdmissionRequest in two steps. Nearly every review has no finding, and for those the text is read only
//! as far as the end of `object`, which is half of it.

use std::fmt;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::decode::{Decoder, List, Text, explain, from_json, json_objects};
use crate::model::{Meta, Pod, PodJson, Service, ServiceJson, Set, SetJson};
use crate::rules::Judged;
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
    Set(Set),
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
            return Err(explain(json, &error));
        }
        let kind = head.kind.ok_or("it has no kind")?;
        decoder.namespace = head.namespace.as_ref().and_then(Text::present).map(Into::into);
        Ok(match head.object {
            Some(ObjectJson::Pod(json)) => Some(Self::Pod(Pod::new(&json, decoder))),
            Some(ObjectJson::Set(json)) => Some(Self::Set(Set::new(kind, &json, decoder))),
            Some(ObjectJson::Service(json)) => Some(Self::Service(Service::new(&json, decoder))),
            Some(ObjectJson::Unread(json)) => Self::decode(kind, json.get(), decoder)?,
            None => None,
        })
    }

    pub(super) fn judged(&self) -> Judged<'_> {
        match self {
            Self::Pod(pod) => Judged::Pod(pod),
            Self::Set(set) => Judged::Set(set),
            Self::Service(service) => Judged::Service(service),
        }
    }

    pub(super) fn decode(kind: Kind, json: &str, decoder: &mut Decoder) -> Result<Option<Self>, String> {
        Ok(Some(match kind {
            Kind::Pod => Self::Pod(Pod::new(&from_json(json)?, decoder)),
            Kind::Endpoints | Kind::EndpointSlice => Self::Set(Set::new(kind, &from_json(json)?, decoder)),
            Kind::Service => Self::Service(Service::new(&from_json(json)?, decoder)),
            _ => return Ok(None),
        }))
    }

    pub(super) fn meta(&self) -> &Meta {
        match self {
            Self::Pod(pod) => &pod.meta,
            Self::Set(set) => &set.meta,
            Self::Service(service) => &service.meta,
        }
    }

    pub(super) fn as_set(&self) -> Option<&Set> {
        match self {
            Self::Set(set) => Some(set),
            _ => None,
        }
    }
}

enum ObjectJson<'a> {
    Pod(Box<PodJson<'a>>),
    Set(Box<SetJson<'a>>),
    Service(Box<ServiceJson<'a>>),
    /// It came before the request's `kind`, or is of a kind that no rule judges.
    Unread(&'a RawValue),
}

#[derive(Default)]
struct Head<'a> {
    kind: Option<Kind>,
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
            && let Some(key) = map.next_key::<Text<'a>>()?
        {
            match &*key {
                "kind" => {
                    let KindJson { group, kind, .. } = map.next_value()?;
                    self.kind = Some(Kind::of(&group, &kind));
                }
                "namespace" => self.namespace = Some(map.next_value()?),
                "object" => {
                    self.object = match self.kind {
                        Some(Kind::Pod) => map.next_value::<Option<_>>()?.map(ObjectJson::Pod),
                        Some(Kind::Endpoints | Kind::EndpointSlice) => {
                            map.next_value::<Option<_>>()?.map(ObjectJson::Set)
                        }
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
