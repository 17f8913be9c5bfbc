//! Runs a WIT component. `v2` speaks the current contract, `v1` adapts the first, and `common` serves both.

mod common;
mod reported;
mod v1;
mod v2;

use anyhow::{Context, Result, bail};
use wasmtime::component::Component;

use self::common::exports;
use crate::guest::interface::{Loaded, Setup};
use crate::sandbox::{Sandbox, explain_failure};

pub fn load(sandbox: &Sandbox, wasm: &[u8], setup: Setup) -> Result<Loaded> {
    let component: Component = sandbox
        .compile(wasm)
        .map_err(explain_failure)
        .context("it is not a valid component")?;
    for (import, _) in component.component_type().imports(&sandbox.engine) {
        if !import.starts_with("podsane:policy/") {
            bail!("it imports `{import}`, and a policy may import only from `podsane:policy`");
        }
    }
    if exports(&component, v1::JUDGE) {
        v1::load(&component, setup)
    } else {
        v2::load(&component, setup)
    }
}
