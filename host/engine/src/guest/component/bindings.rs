//! The Rust side of `wit/v2/policy.wit`, as wasmtime generates it.

wasmtime::component::bindgen!({
    path: "../../wit/v2",
    world: "full-policy",
    imports: { default: trappable },
});

pub use self::exports::podsane::policy::{admission, judge, query};
pub use self::podsane::policy::{cluster, output, types};
