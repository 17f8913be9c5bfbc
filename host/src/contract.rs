//! The Rust form of `wit/`. Both kinds of guest speak these types to the rest of the host.

pub mod generated {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "policy-with-query",
        additional_derives: [PartialEq, Eq, PartialOrd, Ord, Hash],
    });
}

pub use generated::exports::podsane::policy::judge::{
    Description, Kinds, Need, Outcome, Remark, Review, Rule, RuleStatus, Status, Verdict,
};
pub use generated::exports::podsane::policy::query::Answer;
pub use generated::podsane::policy::cluster::{Coverage, KindScope};
pub use generated::podsane::policy::types::{Batch, Clock, Finding, GroupKind, ObjectRef, Party, Severity};
