//! Tells that the logs lack writes although they have no gap, as they do without the files of one API server.
//!
//! A deletion gives no pod its address. If it is the first write to show one, the write that gave it is missing.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use podsane_objects::object::Object;

use super::lifecycle::mentions_deletion;

/// So many pods, and one in so many, are more than a restart or two requests that ended out of order explain.
const TELLING_PODS: usize = 10;

#[derive(Clone, Copy, Default)]
pub struct MissedWrites {
    /// The pods that had an address when their deletion was first seen.
    deleted: usize,
    /// Those of them that had none until then.
    unexplained: usize,
}

impl MissedWrites {
    /// Takes two states of one object that follow each other in the audit logs.
    pub fn see(&mut self, old: &Object, new: &Object) {
        static ADDRESS: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"podIP\":"));
        if !new.key.kind.is("", "Pod") {
            return;
        }
        let (old, new) = (old.json.bytes(), new.json.bytes());
        if mentions_deletion(&new) && !mentions_deletion(&old) && ADDRESS.find(&new).is_some() {
            self.deleted += 1;
            self.unexplained += usize::from(ADDRESS.find(&old).is_none());
        }
    }

    pub fn are_many(self) -> bool {
        self.unexplained >= TELLING_PODS && self.unexplained * TELLING_PODS >= self.deleted
    }

    pub fn reason(self) -> Option<String> {
        let Self { deleted, unexplained } = self;
        (unexplained > 0).then(|| {
            format!(
                "the audit log lacks the write that gave an address to {unexplained} of {deleted} deleted pods, so the \
                 files of an API server may be missing"
            )
        })
    }
}
