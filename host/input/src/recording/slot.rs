//! What a replay knows of one object, and which of two writes to it is the later.

use std::cmp::Ordering;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::history::Change;
use podsane_objects::object::Object;

use super::missed::Address;
use super::write::Source;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Present,
    /// It was written since, and the log does not tell how.
    Outdated,
    Removed,
    /// It may be gone, but nothing proves that.
    Lost,
}

pub struct Slot {
    /// Its JSON is empty if only its removal was seen.
    pub object: Arc<Object>,
    pub state: State,
    /// When a write last named it.
    pub touched: Timestamp,
    /// Its removal came with a uid and no version, so only the uid tells an older write from a new object.
    pub is_uid_dead: bool,
    pub is_in_dump: bool,
    pub address: Address,
}

impl Slot {
    pub fn is_there(&self) -> bool {
        matches!(self.state, State::Present | State::Outdated)
    }

    /// An event is logged when its request ends, so a write may come after one that it preceded.
    pub fn is_superseded_by(&self, new: &Object, is_removal: bool, source: Source) -> bool {
        let is_same_file = || {
            new.location.as_ref().map(|at| &at.path)
                == self.object.location.as_ref().map(|at| &at.path)
        };
        match (
            is_same_uid(&self.object, new),
            compare_versions(new, &self.object),
        ) {
            (Some(true) | None, _) if is_removal && self.state == State::Removed => false,
            (Some(true), _) if self.is_uid_dead => false,
            (Some(true), _) if is_removal && source == Source::Audit => true,
            (Some(false), None) if is_removal => !self.is_there(),
            (_, Some(Ordering::Equal)) => {
                is_removal
                    || matches!(self.state, State::Outdated | State::Lost)
                    || source == Source::Watch && is_same_file()
            }
            (_, order) => order != Some(Ordering::Less),
        }
    }

    pub fn outdate(&mut self) {
        (self.state, self.address) = (State::Outdated, Address::Settled);
    }

    pub fn lose(&mut self, time: Timestamp) -> Change {
        (self.state, self.touched) = (State::Lost, time);
        let (object, time) = (self.object.clone(), time.as_second());
        Change {
            object,
            time,
            is_approximate: true,
            is_first: false,
            is_removal: true,
        }
    }
}

/// None if either has none.
pub fn is_same_uid(a: &Object, b: &Object) -> Option<bool> {
    Some(a.uid.as_ref()? == b.uid.as_ref()?)
}

pub fn compare_versions(a: &Object, b: &Object) -> Option<Ordering> {
    Some(a.resource_version?.cmp(&b.resource_version?))
}
