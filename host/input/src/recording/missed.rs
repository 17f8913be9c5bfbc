//! Tells that the logs lack writes although they have no gap, as they do without the files of one API server.
//!
//! Only a write of its status gives a pod an address. That write is missing if the log has a pod's creation, and
//! another request or an endpoint is the first to show that it has one.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use podsane_objects::object::Object;

/// So many pods, and one in so many, are more than a restart of an API server explains.
const TELLING_PODS: usize = 10;

/// What the log has shown of how one object got its address.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Address {
    /// There is nothing to explain.
    #[default]
    Settled,
    Awaited,
    Unexplained,
}

impl Address {
    /// For an object's first write.
    pub fn at_first(object: &Object) -> Self {
        static PENDING: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"phase\":\"Pending\""));
        let is_new = object.key.kind.is("", "Pod") && PENDING.find(&object.json.bytes()).is_some();
        if is_new && !has_address(object) {
            Self::Awaited
        } else {
            Self::Settled
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct MissedWrites {
    /// The pods that were created in the log, and are known to have got an address.
    addressed: usize,
    /// Those of them that no write gave it to.
    unexplained: usize,
}

impl MissedWrites {
    /// Takes a later write of the same object. The one that gives the address may be logged after one that shows it.
    pub fn see(
        &mut self,
        address: Address,
        object: &Object,
        is_status: bool,
        is_late: bool,
    ) -> Address {
        match address {
            Address::Awaited if has_address(object) => {
                self.addressed += 1;
                self.unexplained += usize::from(!is_status);
                if is_status {
                    Address::Settled
                } else {
                    Address::Unexplained
                }
            }
            Address::Unexplained if is_status && is_late && has_address(object) => {
                self.unexplained -= 1;
                Address::Settled
            }
            _ => address,
        }
    }

    /// With so many more pods, which are published while their address is awaited.
    pub fn with_published(self, pods: usize) -> Self {
        Self {
            addressed: self.addressed + pods,
            unexplained: self.unexplained + pods,
        }
    }

    pub fn are_many(self) -> bool {
        self.unexplained >= TELLING_PODS && self.unexplained * TELLING_PODS >= self.addressed
    }

    pub fn reason(self) -> Option<String> {
        let Self {
            addressed,
            unexplained,
        } = self;
        (unexplained > 0).then(|| {
            format!(
                "the audit log lacks the write that gave an address to {unexplained} of {addressed} new pods, so the \
                 files of an API server may be missing"
            )
        })
    }
}

/// Whether the controllers list a pod in such an object only once it has an address.
pub fn publishes(object: &Object) -> bool {
    object.key.kind.is("", "Endpoints") || object.key.kind.is("discovery.k8s.io", "EndpointSlice")
}

fn has_address(pod: &Object) -> bool {
    static ADDRESS: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"podIP\":"));
    ADDRESS.find(&pod.json.bytes()).is_some()
}
