//! The Rust form of `wit/`. Both kinds of guest speak these types to the rest of the host.

pub mod generated {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "policy-with-query",
        imports: { default: trappable },
        additional_derives: [PartialEq, Eq, PartialOrd, Ord, Hash],
    });
}

pub use generated::exports::podsane::policy::judge::{
    Kinds, Need, Outcome, Remark, Review, Rule, RuleStatus, Status, Verdict,
};
pub use generated::exports::podsane::policy::query::Answer;
pub use generated::podsane::policy::cluster::{Coverage, KindScope};
pub use generated::podsane::policy::types::{Batch, Clock, Finding, GroupKind, ObjectRef, Party, Severity};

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
