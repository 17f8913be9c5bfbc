//! What every object has.

use std::fmt;
use std::hash::{DefaultHasher, Hasher};
use std::num::NonZeroU64;
use std::rc::Rc;

use crate::decode::{Decoder, List, Pairs, Scalar, Text, Time, json_objects};
use crate::time::Timestamp;
use crate::{Kind, ObjectRef};

json_objects! {
    pub(crate) struct MetadataOnlyJson {
        "metadata" => metadata: MetaJson<'a>,
    }

    pub(crate) struct MetaJson {
        "name" => name: Text<'a>,
        "generateName" => generate_name: Text<'a>,
        "namespace" => namespace: Text<'a>,
        "uid" => uid: Scalar<'a>,
        "resourceVersion" => resource_version: Scalar<'a>,
        "creationTimestamp" => created: Time,
        "deletionTimestamp" => deletion_deadline: Time,
        "deletionGracePeriodSeconds" => deletion_grace: Option<i64>,
        "labels" => labels: Pairs<'a>,
        "annotations" => annotations: Pairs<'a>,
        "ownerReferences" => owners: List<OwnerJson<'a>>,
    }

    pub(crate) struct OwnerJson {
        "kind" => kind: Text<'a>,
        "name" => name: Text<'a>,
        "uid" => uid: Scalar<'a>,
        "controller" => controller: Option<bool>,
    }

    pub(crate) struct ReferenceJson {
        "kind" => kind: Text<'a>,
        "namespace" => namespace: Text<'a>,
        "name" => name: Text<'a>,
        "uid" => uid: Scalar<'a>,
        "resourceVersion" => resource_version: Scalar<'a>,
    }

    pub(crate) struct ConditionJson {
        "type" => name: Text<'a>,
        "status" => status: Scalar<'a>,
        "lastTransitionTime" => changed: Time,
        "lastHeartbeatTime" => heartbeat: Time,
    }
}

impl ConditionJson<'_> {
    pub(crate) fn is(&self, name: &str, status: &str) -> bool {
        *self.name == *name && self.status.eq_ignore_ascii_case(status)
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

    /// Whether both are known and are not the same. A manifest has no uid, and so differs from none.
    pub(crate) fn differ(a: Option<Self>, b: Option<Self>) -> bool {
        matches!((a, b), (Some(a), Some(b)) if a != b)
    }
}

pub(crate) struct Owner {
    pub kind: Rc<str>,
    pub name: Rc<str>,
    pub uid: Option<Fingerprint>,
}

pub(crate) struct Meta {
    pub kind: Kind,
    /// Empty for a cluster-scoped kind.
    pub namespace: Rc<str>,
    /// The object names no namespace. It counts as in "default", but may be applied to any.
    pub unplaced: bool,
    pub name: Rc<str>,
    pub uid: Option<Fingerprint>,
    /// From a cluster, not from a manifest.
    pub dumped: bool,
    pub source: Option<u32>,
    /// The last change that the object shows.
    pub changed: Option<Timestamp>,
    pub deletion_deadline: Option<Timestamp>,
    /// The controller, or else the first owner.
    pub owner: Option<Owner>,
    /// The `podsane/ignore` annotation.
    pub ignore: Option<Rc<str>>,
}

impl Meta {
    pub(crate) const IGNORE: &str = "podsane/ignore";

    pub(crate) fn new(kind: Kind, json: &MetaJson<'_>, decoder: &mut Decoder) -> Self {
        let namespace = match json.namespace.present() {
            _ if !kind.is_namespaced() => Some(decoder.share("")),
            Some(namespace) => Some(decoder.share(namespace)),
            None => decoder.namespace.clone(),
        };
        let uid = Fingerprint::of(&json.uid);
        let deletion_deadline = json.deletion_deadline.0;
        let deletion_request = deletion_deadline.map(|time| time.saturating_sub(json.deletion_grace.unwrap_or(0)));
        let owner = json.owners.iter().find(|owner| owner.controller == Some(true)).or(json.owners.first());
        Self {
            kind,
            unplaced: namespace.is_none(),
            namespace: namespace.unwrap_or_else(|| decoder.share("default")),
            name: json.name.present().unwrap_or(&json.generate_name).into(),
            uid,
            dumped: uid.is_some() || !json.resource_version.is_empty(),
            source: decoder.source,
            changed: decoder.saw(json.created).max(deletion_request),
            deletion_deadline,
            owner: owner.map(|owner| Owner {
                kind: decoder.share(&owner.kind),
                name: decoder.share(&owner.name),
                uid: Fingerprint::of(&owner.uid),
            }),
            ignore: json.annotations.get(Self::IGNORE).map(|text| decoder.share(text)),
        }
    }

    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.kind, self.namespace.clone(), self.name.clone())
    }

    /// What objects are ordered by, so that the order of the input shows nowhere.
    pub(crate) fn key(&self) -> (&str, &str, Kind) {
        (&self.namespace, &self.name, self.kind)
    }

    pub(crate) fn is_terminating(&self) -> bool {
        self.deletion_deadline.is_some()
    }

    pub(crate) fn is_owned_by(&self, kind: &str) -> bool {
        self.owner.as_ref().is_some_and(|owner| *owner.kind == *kind)
    }
}

/// As in "Pod shop/web-0".
impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reference().fmt(f)
    }
}
