//! Notices that the logs lack writes although they have no gap, as they do without the files of
//! one API server.
//!
//! Only a write of its status gives a pod an address. That write is missing if the log has the
//! pod's creation, and another request or an endpoint is the first to show its address.

use podsane_objects::object::Object;

use crate::lifecycle::{has_address, is_pending};

/// A restart of an API server explains fewer missing writes than this.
const MIN_PODS: usize = 10;
/// A restart also explains missing writes for less than this share of the new pods.
const MIN_PERCENT: usize = 10;

/// What the log has shown of how one pod got its address.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum AddressWrite {
    /// The log has the write, or cannot be expected to have it.
    #[default]
    Explained,
    /// The pod was created in the log, and has no address yet.
    Awaited,
    /// The pod has an address, and the log lacks the write that gave it.
    Missing,
}

impl AddressWrite {
    /// The state after an object's first write.
    pub fn at_first(object: &Object) -> Self {
        let json = object.json.bytes();
        if object.key.kind.is("", "Pod") && is_pending(&json) && !has_address(&json) {
            Self::Awaited
        } else {
            Self::Explained
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct MissedWrites {
    /// How many pods were created in the log, and are known to have got an address.
    addressed: usize,
    /// For how many of them the log lacks the write that gave it.
    missing: usize,
}

impl MissedWrites {
    /// Takes a later write of the same object, and returns the new state. The write that gives the
    /// address may be logged after one that shows it.
    pub fn see(
        &mut self,
        state: AddressWrite,
        object: &Object,
        is_status: bool,
        is_late: bool,
    ) -> AddressWrite {
        let has_address = || has_address(&object.json.bytes());
        match state {
            AddressWrite::Awaited if has_address() => {
                self.addressed += 1;
                if is_status {
                    return AddressWrite::Explained;
                }
                self.missing += 1;
                AddressWrite::Missing
            }
            AddressWrite::Missing if is_status && is_late && has_address() => {
                self.missing -= 1;
                AddressWrite::Explained
            }
            _ => state,
        }
    }

    /// Adds the pods that an endpoint lists while their address is still awaited.
    pub fn with_listed(self, pods: usize) -> Self {
        Self {
            addressed: self.addressed + pods,
            missing: self.missing + pods,
        }
    }

    pub fn are_many(self) -> bool {
        self.missing >= MIN_PODS && self.missing * 100 >= self.addressed * MIN_PERCENT
    }

    pub fn reason(self) -> Option<String> {
        let Self { addressed, missing } = self;
        (missing > 0).then(|| {
            format!(
                "the audit log lacks the write that gave an address to {missing} of {addressed} \
                 new pods, so the files of an API server may be missing"
            )
        })
    }
}
