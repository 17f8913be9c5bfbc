//! Reads an AdmissionRequest in two steps. Nearly every review has no finding, and for those the text is read only
//! as far as the end of `object`, which is half of it.

use crate::model::{
    Decode, Decoder, EndpointSet, EndpointsJson, Meta, Pod, PodJson, Service, ServiceJson,
    SliceJson,
};
use crate::rules::rule::Checked;
use crate::value::json::{List, Raw, Read, Reader, Shape, Text, from_json, json_objects};
use crate::{Kind, Settings};

json_objects! {
    pub(super) struct Circumstances {
        "operation" => operation: Text<'a>,
        "subResource" => subresource: Text<'a>,
        "userInfo" => user: UserJson<'a>,
        "object" => object: FinalizedJson<'a>,
        "oldObject" => old_object: Option<Raw<'a>>,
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
    pub(super) fn is_beyond_denial(
        &self,
        kind: Kind,
        is_mutating: bool,
        settings: &Settings,
    ) -> bool {
        let mut identities = self.user.groups.iter().chain([&self.user.name]);
        // The API server drops a pod's status from any other write, but only after mutating webhooks have seen it.
        let is_dropped = is_mutating && kind == Kind::Pod && &*self.subresource != "status";
        identities.any(|identity| settings.never_denies(identity))
            || is_dropped
            || self.removes_finalizer()
    }

    fn removes_finalizer(&self) -> bool {
        let old = self
            .old_object
            .and_then(|old| from_json::<FinalizedJson<'_>>(old.0).ok())
            .unwrap_or_default();
        let kept = &self.object.metadata.finalizers;
        old.metadata
            .finalizers
            .iter()
            .any(|finalizer| !kept.iter().any(|kept| **kept == **finalizer))
    }
}

/// An object of a kind that reviews check.
pub(super) enum Subject {
    Pod(Pod),
    EndpointSet(EndpointSet),
    Service(Service),
}

impl Subject {
    /// None if the request has no object, or one of another kind.
    pub(super) fn of_request(json: &str, decoder: &mut Decoder) -> Result<Option<Self>, String> {
        let mut head = Head::default();
        let mut reader = Reader::new(json);
        head.read(&mut reader).map_err(|_| reader.error())?;
        let Some(kind) = head.kind.ok_or("it has no kind")? else {
            return Ok(None);
        };
        decoder.namespace = head
            .namespace
            .as_ref()
            .and_then(Text::present)
            .map(Into::into);
        Ok(match head.object {
            Some(ObjectJson::Pod(json)) => json.decode(kind, decoder).map(Self::Pod),
            Some(ObjectJson::Endpoints(json)) => json.decode(kind, decoder).map(Self::EndpointSet),
            Some(ObjectJson::Slice(json)) => json.decode(kind, decoder).map(Self::EndpointSet),
            Some(ObjectJson::Service(json)) => json.decode(kind, decoder).map(Self::Service),
            Some(ObjectJson::Unread(json)) => Self::decode(kind, json.0, decoder)?,
            None => None,
        })
    }

    pub(super) fn checked(&self) -> Checked<'_> {
        match self {
            Self::Pod(pod) => Checked::Pod(pod),
            Self::EndpointSet(set) => Checked::EndpointSet(set),
            Self::Service(service) => Checked::Service(service, None),
        }
    }

    pub(super) fn decode(
        kind: Kind,
        json: &str,
        decoder: &mut Decoder,
    ) -> Result<Option<Self>, String> {
        Ok(match kind {
            Kind::Pod => decoder.read::<PodJson<'_>>(kind, json)?.map(Self::Pod),
            Kind::Endpoints => decoder
                .read::<EndpointsJson<'_>>(kind, json)?
                .map(Self::EndpointSet),
            Kind::EndpointSlice => decoder
                .read::<SliceJson<'_>>(kind, json)?
                .map(Self::EndpointSet),
            Kind::Service => decoder
                .read::<ServiceJson<'_>>(kind, json)?
                .map(Self::Service),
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
    /// It came before the request's `kind`, or is of a kind that no rule checks.
    Unread(Raw<'a>),
}

#[derive(Default)]
struct Head<'a> {
    /// The inner none is a kind that the rules do not know.
    kind: Option<Option<Kind>>,
    namespace: Option<Text<'a>>,
    object: Option<ObjectJson<'a>>,
}

impl<'a> Head<'a> {
    /// Stops as soon as it has all its fields.
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        if reader.peek() != b'{' {
            return reader.null("an AdmissionRequest");
        }
        let mut is_first = true;
        while !(self.kind.is_some() && self.namespace.is_some() && self.object.is_some())
            && let Some(key) = reader.key(std::mem::take(&mut is_first))?
        {
            self.read_field(&key, reader)
                .map_err(|_| reader.failed_in_field(&key))?;
        }
        Ok(())
    }

    fn read_field(&mut self, key: &str, reader: &mut Reader<'a>) -> Read {
        fn next<'a, T: Shape<'a>>(reader: &mut Reader<'a>) -> Read<T> {
            let mut value = T::default();
            value.read(reader).map(|()| value)
        }

        match key {
            "kind" => {
                let KindJson { group, kind, .. } = next(reader)?;
                self.kind = Some(Kind::of(&group, &kind));
            }
            "namespace" => self.namespace = Some(next(reader)?),
            "object" => {
                self.object = match self.kind.flatten() {
                    Some(Kind::Pod) => next::<Option<_>>(reader)?.map(ObjectJson::Pod),
                    Some(Kind::Endpoints) => next::<Option<_>>(reader)?.map(ObjectJson::Endpoints),
                    Some(Kind::EndpointSlice) => next::<Option<_>>(reader)?.map(ObjectJson::Slice),
                    Some(Kind::Service) => next::<Option<_>>(reader)?.map(ObjectJson::Service),
                    _ => next::<Option<_>>(reader)?.map(ObjectJson::Unread),
                }
            }
            _ => reader.skip()?,
        }
        Ok(())
    }
}
