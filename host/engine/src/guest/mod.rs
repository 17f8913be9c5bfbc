//! One interface over the two ABIs: podsane's WIT component and Kubewarden's waPC module.

mod component;
mod feed;
mod grants;
#[cfg(feature = "kubewarden")]
mod wapc;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Result, bail};
pub use feed::{Arrival, Feed};
pub use grants::{Capabilities, Cluster, Grants};
use podsane_objects::mask::{KindPattern, Selection};

use crate::contract::{Answer, Batch, Clock, Outcome, Review, Rule, Verdict};
use crate::sandbox::{Budget, Sandbox};

/// Every call runs in a fresh instance.
pub trait Guest: Send + Sync {
    fn scan(&self, feed: Feed, clock: Clock) -> Result<Outcome>;

    fn admit(&self, review: &Review, cluster: Cluster) -> Result<Decision>;

    fn index(&self, objects: &Batch) -> Result<Vec<Vec<String>>>;

    /// None when the guest does not know the topic.
    fn ask(&self, feed: Feed, topic: &str, subject: &str, clock: Clock) -> Result<Option<Answer>>;
}

/// A verdict, with the extras that a Kubewarden policy may give.
pub struct Decision {
    pub verdict: Verdict,
    pub code: Option<u16>,
    pub audit_annotations: BTreeMap<String, String>,
}

/// The error of an `admit` that ran to its end, and said that it cannot read the request.
#[derive(Debug)]
pub struct Unreadable(pub String);

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unreadable {}

pub struct Setup {
    #[cfg_attr(not(feature = "kubewarden"), allow(dead_code, reason = "only waPC policies use it"))]
    pub name: Arc<str>,
    /// JSON.
    pub settings: Vec<u8>,
    pub scan: Budget,
    pub review: Budget,
}

pub struct Loaded {
    pub guest: Box<dyn Guest>,
    pub rules: Vec<Rule>,
    /// What the guest reads of the cluster, if it is granted that.
    pub context: Selection,
    /// The objects that a scan hands over one at a time, as an API server would. These need no grant.
    pub subjects: Selection,
    pub indexed: Vec<KindPattern>,
    /// What the guest may ask of the host when its configuration does not say.
    pub capabilities: Capabilities,
}

/// Tells the ABI by content, compiles the guest and has it validate its settings.
pub fn load(sandbox: &Sandbox, wasm: &[u8], setup: Setup) -> Result<Loaded> {
    match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => component::load(sandbox, wasm, setup),
        #[cfg(feature = "kubewarden")]
        [0, b'a', b's', b'm', ..] => wapc::load(sandbox, wasm, setup),
        #[cfg(not(feature = "kubewarden"))]
        [0, b'a', b's', b'm', ..] => bail!("it is not a component, and this build lacks the `kubewarden` feature"),
        [0x7f, b'E', b'L', b'F', ..] => bail!("it is native or precompiled code, which no sandbox can hold"),
        _ => bail!("it is not WebAssembly"),
    }
}
