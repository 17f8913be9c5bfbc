//! What a replay knows of one object, and which of two writes to it is the later.

use std::cmp::Ordering;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::history::RecordedChange;
use podsane_objects::object::Object;

use super::missed::AddressWrite;
use crate::write::WriteSource;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Present,
    /// It was written since, and the log does not tell how.
    Outdated,
    Removed,
    /// It may be gone, but nothing proves that.
    Lost,
}

impl Presence {
    pub fn after(is_removal: bool) -> Self {
        if is_removal {
            Self::Removed
        } else {
            Self::Present
        }
    }
}

pub struct Slot {
    /// Its JSON is empty if only its removal was seen.
    pub object: Arc<Object>,
    pub presence: Presence,
    /// When a write last named it.
    pub touched: Timestamp,
    /// Its removal came with a uid and no version, so only the uid tells an older write from a new
    /// object.
    pub is_uid_removed: bool,
    pub is_in_dump: bool,
    pub address_write: AddressWrite,
}

impl Slot {
    pub fn is_there(&self) -> bool {
        matches!(self.presence, Presence::Present | Presence::Outdated)
    }

    /// An event is logged when its request ends, so a write may come after one that it preceded.
    pub fn is_superseded_by(&self, new: &Object, is_removal: bool, source: WriteSource) -> bool {
        let is_same_file = || {
            new.location.as_ref().map(|at| &at.path)
                == self.object.location.as_ref().map(|at| &at.path)
        };
        let is_same_object = is_same_uid(&self.object, new);
        match (is_same_object, compare_versions(new, &self.object)) {
            (Some(true) | None, _) if is_removal && self.presence == Presence::Removed => false,
            (Some(true), _) if self.is_uid_removed => false,
            (Some(true), _) if is_removal && source == WriteSource::Audit => true,
            (Some(false), None) if is_removal => !self.is_there(),
            (_, Some(Ordering::Equal)) => {
                is_removal
                    || matches!(self.presence, Presence::Outdated | Presence::Lost)
                    || source == WriteSource::Watch && is_same_file()
            }
            (_, order) => order != Some(Ordering::Less),
        }
    }

    /// From now on the object's state is unknown.
    pub fn outdate(&mut self, time: Timestamp) -> RecordedChange {
        self.presence = Presence::Outdated;
        self.address_write = AddressWrite::Explained;
        RecordedChange {
            is_unseen: true,
            ..RecordedChange::new(self.object.clone(), time.as_second())
        }
    }

    /// The object went at some time around this one.
    pub fn lose(&mut self, time: Timestamp) -> RecordedChange {
        self.presence = Presence::Lost;
        self.touched = time;
        RecordedChange {
            is_approximate: true,
            is_removal: true,
            ..RecordedChange::new(self.object.clone(), time.as_second())
        }
    }
}

/// None if one of them has no uid.
pub fn is_same_uid(a: &Object, b: &Object) -> Option<bool> {
    Some(a.uid.as_ref()? == b.uid.as_ref()?)
}

/// None if one of them has no `resourceVersion`.
pub fn compare_versions(a: &Object, b: &Object) -> Option<Ordering> {
    Some(a.resource_version?.cmp(&b.resource_version?))
}
