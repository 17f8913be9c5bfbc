//! One write in a recording.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::history::Author;
use podsane_objects::json::packed::Packed;
use podsane_objects::object::{Location, Object, ObjectKey};

pub struct Write {
    /// What its JSON holds depends on the action.
    pub object: Object,
    pub action: Action,
    pub source: WriteSource,
    /// If the source tells no time, this is the newest one that the object shows.
    pub time: Timestamp,
    /// Only an audit log tells who made a write.
    pub author: Option<Arc<Author>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteSource {
    Audit,
    AddressLog,
    Dump,
    Watch,
}

impl WriteSource {
    pub(crate) const ALL: [Self; 4] = [Self::Audit, Self::AddressLog, Self::Dump, Self::Watch];

    /// Whether it tells when a write happened.
    pub fn is_dated(self) -> bool {
        matches!(self, Self::Audit | Self::AddressLog)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The JSON is the object after the write.
    Put,
    /// As `Put`, through the subresource `status`.
    PutStatus,
    /// The JSON is only the object's metadata after the write, which is all that the garbage
    /// collector asks for.
    PutMetadata { is_gone: bool },
    /// The JSON is a map of fields that were set in the object's `spec`.
    SetSpec,
    /// The object is gone. The JSON is its last state, or is empty.
    Remove,
    /// The API server accepted a deletion, and does not tell what came of it. There is no JSON.
    Delete { grace_seconds: Option<i64> },
    /// The object was written, and the log does not tell how. Without a name, it may be any in the
    /// namespace.
    Unseen { is_delete: bool },
    /// All objects of the kind were put since then, and there are this many.
    Listed { since: Timestamp, count: u64 },
}

impl Action {
    pub fn may_remove(self) -> bool {
        match self {
            Self::Remove | Self::Delete { .. } => true,
            Self::PutMetadata { is_gone: may } | Self::Unseen { is_delete: may } => may,
            Self::Put | Self::PutStatus | Self::SetSpec | Self::Listed { .. } => false,
        }
    }
}

/// An object of which only the name is known.
pub fn only_named(key: ObjectKey, location: Location) -> Object {
    Object {
        key,
        uid: None,
        resource_version: None,
        json: Packed::default(),
        location: Some(location),
        field_lines: Box::default(),
        unit: None,
    }
}
