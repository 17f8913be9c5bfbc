//! One interface over the two ABIs: podsane's WIT component and Kubewarden's waPC module.

mod changes;
mod component;
mod feed;
mod grants;
mod interface;
#[cfg(feature = "kubewarden")]
mod wapc;

use anyhow::{Result, bail};

pub use self::feed::{Arrival, Feed};
pub use self::grants::{Capabilities, ClusterView, Grants};
pub use self::interface::{Abi, Decision, Guest, Loaded, Setup, Unreadable};
use crate::sandbox::Sandbox;

/// Tells the ABI by content, compiles the guest and has it validate its settings.
pub fn load(sandbox: &Sandbox, wasm: &[u8], setup: Setup) -> Result<Loaded> {
    match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => component::load(sandbox, wasm, setup),
        #[cfg(feature = "kubewarden")]
        [0, b'a', b's', b'm', ..] => wapc::load(sandbox, wasm, setup),
        #[cfg(not(feature = "kubewarden"))]
        [0, b'a', b's', b'm', ..] => {
            bail!("it is not a component, and this build lacks the `kubewarden` feature")
        }
        [0x7f, b'E', b'L', b'F', ..] => {
            bail!("it is native or precompiled code, which no sandbox can hold")
        }
        _ => bail!("it is not WebAssembly"),
    }
}
