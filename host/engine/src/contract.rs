//! The Rust form of `wit/`. Both kinds of guest speak these types to the rest of the host.

use std::fmt;
use std::sync::Arc;

use podsane_objects::kind::GroupKind;
use podsane_objects::object::ObjectKey;
use podsane_objects::store::{Coverage, KindScope};
use serde::{Serialize, Serializer};

use self::generated::podsane::policy::cluster;

pub(crate) mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "policy-with-query",
        imports: { default: trappable },
        additional_derives: [PartialEq, Eq, PartialOrd, Ord, Hash],
    });
}

pub use generated::exports::podsane::policy::judge::{
    Kinds, Need, Outcome, Remark as Note, Review, Rule, RuleStatus, Status, Verdict,
};
pub use generated::exports::podsane::policy::query::Answer;
pub use generated::podsane::policy::types::{
    Batch, Clock, Finding, GroupKind as KindRef, ObjectRef, Party as RelatedObject, Severity,
};

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Evaluated => "evaluated",
            Self::Partial => "partial",
            Self::Skipped => "skipped",
            Self::Off => "off",
        }
    }
}

impl Serialize for Severity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl From<&GroupKind> for KindRef {
    fn from(kind: &GroupKind) -> Self {
        Self { group: kind.group.clone(), kind: kind.kind.clone() }
    }
}

impl From<&KindRef> for GroupKind {
    fn from(kind: &KindRef) -> Self {
        Self::new(&kind.group, &kind.kind)
    }
}

impl fmt::Display for KindRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        GroupKind::from(self).fmt(f)
    }
}

impl From<&ObjectRef> for ObjectKey {
    fn from(reference: &ObjectRef) -> Self {
        Self {
            kind: Arc::new((&reference.kind).into()),
            namespace: reference.namespace.as_deref().unwrap_or_default().into(),
            name: reference.name.as_str().into(),
        }
    }
}

impl From<KindScope> for cluster::KindScope {
    fn from(KindScope { kind, coverage }: KindScope) -> Self {
        let coverage = match coverage {
            Coverage::Inferred => cluster::Coverage::Inferred,
            Coverage::Complete => cluster::Coverage::Complete,
            Coverage::Namespaces(namespaces) => cluster::Coverage::Namespaces(namespaces),
            Coverage::Unavailable(reason) => cluster::Coverage::Unavailable(reason),
        };
        Self { kind: (&kind).into(), coverage }
    }
}
