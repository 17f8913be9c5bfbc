//! What every object has.

use std::fmt;
use std::hash::{DefaultHasher, Hasher};
use std::num::NonZeroU64;
use std::rc::Rc;

use super::decoder::Decoder;
use crate::value::json::{List, LooseText, Text, Time, Unread, json_objects};
use crate::value::timestamp::Timestamp;
use crate::{Finding, Kind, ObjectRef, RelatedObject};

/// The annotation that silences rules on an object.
pub(crate) const IGNORE_ANNOTATION: &str = "podsane/ignore";

json_objects! {
    /// `metadata`, with the labels and annotations that a kind reads.
    pub(crate) struct MetaJson<Labels, Annotations> {
        "labels" => labels: Labels,
        "annotations" => annotations: AnnotationsJson<'a, Annotations>,
        ..identity: IdentityJson<'a>,
    }

    pub(crate) struct AnnotationsJson<Own> {
        "podsane/ignore" => ignore: LooseText<'a>,
        ..own: Own,
    }

    pub(crate) struct IdentityJson {
        "name" => name: Text<'a>,
        "generateName" => generate_name: Text<'a>,
        "namespace" => namespace: Text<'a>,
        "uid" => uid: LooseText<'a>,
        "resourceVersion" => resource_version: LooseText<'a>,
        "creationTimestamp" => created: Time,
        "deletionTimestamp" => deletion_deadline: Time,
        "deletionGracePeriodSeconds" => deletion_grace: Option<i64>,
        "ownerReferences" => owners: List<OwnerJson<'a>>,
    }

    /// `metadata` of a kind whose last write matters. kubectl leaves `managedFields` out, but the
    /// API has them.
    pub(crate) struct WrittenMetaJson<Labels, Annotations> {
        "managedFields" => writes: List<WriteJson<'a>>,
        ..rest: MetaJson<'a, Labels, Annotations>,
    }

    pub(crate) struct WriteJson {
        "time" => time: Time,
    }

    pub(crate) struct OwnerJson {
        "kind" => kind: Text<'a>,
        "name" => name: Text<'a>,
        "uid" => uid: LooseText<'a>,
        "controller" => controller: Option<bool>,
    }

    pub(crate) struct ReferenceJson {
        "kind" => kind: Text<'a>,
        "namespace" => namespace: Text<'a>,
        "name" => name: Text<'a>,
        "uid" => uid: LooseText<'a>,
        "resourceVersion" => resource_version: LooseText<'a>,
    }

    pub(crate) struct ConditionJson {
        "type" => name: Text<'a>,
        "status" => status: LooseText<'a>,
        "lastTransitionTime" => changed: Time,
    }
}

/// `metadata` of a kind whose labels and annotations no rule reads.
pub(crate) type PlainMetaJson<'a> = MetaJson<'a, Unread, Unread>;

impl<Labels, Annotations> MetaJson<'_, Labels, Annotations> {
    pub(super) fn meta(&self, kind: Kind, decoder: &mut Decoder) -> Meta {
        Meta::new(kind, &self.identity, &self.annotations.ignore, decoder)
    }
}

impl<Labels, Annotations> WrittenMetaJson<'_, Labels, Annotations> {
    pub(super) fn last_write(&self, decoder: &mut Decoder) -> Option<Timestamp> {
        self.writes
            .iter()
            .filter_map(|write| decoder.saw(write.time))
            .max()
    }
}

impl ConditionJson<'_> {
    pub(super) fn is(&self, name: &str, status: &str) -> bool {
        *self.name == *name && self.has_status(status)
    }

    pub(super) fn has_status(&self, status: &str) -> bool {
        self.status.eq_ignore_ascii_case(status)
    }
}

/// Stands for a text that is only ever compared, such as a uid, in 8 bytes and with no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Fingerprint(NonZeroU64);

impl Fingerprint {
    /// None for the empty text.
    pub(crate) fn of(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| {
            let mut hasher = DefaultHasher::new();
            hasher.write(text.as_bytes());
            Self(NonZeroU64::new(hasher.finish()).unwrap_or(NonZeroU64::MIN))
        })
    }

    /// Whether both are known and are not the same. A manifest has no uid, and so differs from
    /// none.
    pub(crate) fn differ(a: Option<Self>, b: Option<Self>) -> bool {
        matches!((a, b), (Some(a), Some(b)) if a != b)
    }
}

pub(crate) struct Owner {
    pub kind: Rc<str>,
    pub name: Rc<str>,
    pub uid: Option<Fingerprint>,
}

#[derive(Clone, Copy)]
pub(crate) struct Deletion {
    pub requested: Timestamp,
    pub deadline: Timestamp,
}

pub(crate) struct Meta {
    pub kind: Kind,
    /// Empty for a cluster-scoped kind.
    pub namespace: Rc<str>,
    /// The object names no namespace. It counts as in "default", but may be applied to any.
    pub namespace_unset: bool,
    pub name: Rc<str>,
    pub uid: Option<Fingerprint>,
    /// `resourceVersion`. With etcd, a later write of any kind has a higher one.
    pub version: Option<NonZeroU64>,
    /// It has a uid or a version, and so is no manifest.
    pub from_cluster: bool,
    /// A manifest's unit.
    pub unit: Option<u32>,
    pub source: Option<u32>,
    pub created: Option<Timestamp>,
    pub deletion: Option<Box<Deletion>>,
    /// The controller, or else the first owner.
    pub owner: Option<Owner>,
    /// The `podsane/ignore` annotation.
    pub ignore: Option<Rc<str>>,
}

impl Meta {
    fn new(
        kind: Kind,
        json: &IdentityJson<'_>,
        ignore: &LooseText<'_>,
        decoder: &mut Decoder,
    ) -> Self {
        let namespace = match json.namespace.present() {
            _ if !kind.is_namespaced() => Some(decoder.share("")),
            Some(namespace) => Some(decoder.share(namespace)),
            None => decoder.namespace.clone(),
        };
        let uid = Fingerprint::of(&json.uid);
        let grace = json.deletion_grace.unwrap_or(0);
        let owner = json
            .owners
            .iter()
            .find(|owner| owner.controller == Some(true))
            .or(json.owners.first());
        let meta = Self {
            kind,
            namespace_unset: namespace.is_none(),
            namespace: namespace.unwrap_or_else(|| decoder.share("default")),
            name: json.name.present().unwrap_or(&json.generate_name).into(),
            uid,
            version: json.resource_version.parse().ok(),
            from_cluster: uid.is_some() || !json.resource_version.is_empty(),
            unit: decoder.unit,
            source: decoder.source,
            created: decoder.saw(json.created),
            deletion: (json.deletion_deadline.0).map(|deadline| {
                Box::new(Deletion {
                    requested: deadline.saturating_sub(grace),
                    deadline,
                })
            }),
            owner: owner.map(|owner| Owner {
                kind: decoder.share(&owner.kind),
                name: decoder.share(&owner.name),
                uid: Fingerprint::of(&owner.uid),
            }),
            ignore: ignore.present().map(|text| decoder.share(text)),
        };
        decoder.cluster_namespace = meta.from_cluster.then(|| meta.namespace.clone());
        meta
    }

    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.kind, self.namespace.clone(), self.name.clone())
    }

    /// What objects are ordered by, so that the order of the input shows nowhere.
    pub(crate) fn sort_key(&self) -> (&str, &str, Kind, Option<u32>) {
        (&self.namespace, &self.name, self.kind, self.unit)
    }

    pub(crate) fn is_terminating(&self) -> bool {
        self.deletion.is_some()
    }

    pub(crate) fn deletion_requested(&self) -> Option<Timestamp> {
        self.deletion.as_ref().map(|deletion| deletion.requested)
    }

    pub(crate) fn is_owned_by(&self, kind: &str) -> bool {
        self.owner
            .as_ref()
            .is_some_and(|owner| *owner.kind == *kind)
    }

    pub(crate) fn finding(&self, message: String) -> Finding {
        Finding {
            unit: self.unit,
            ..Finding::about(self.reference(), self.source, message)
        }
    }

    pub(crate) fn related(
        &self,
        role: &'static str,
        label: &'static str,
        detail: impl Into<String>,
    ) -> RelatedObject {
        RelatedObject {
            source: self.source,
            unit: self.unit,
            ..RelatedObject::named(self.reference(), role, label, detail)
        }
    }
}

/// As in "Pod shop/web-0".
impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reference().fmt(f)
    }
}

/// The model of a whole object.
pub(crate) trait Object {
    /// None for node evidence, which has no metadata.
    fn meta(&self) -> Option<&Meta> {
        None
    }
}
