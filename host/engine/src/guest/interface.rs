//! What every kind of guest offers, and what it is given when it loads.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use podsane_objects::list::ListRequest;
use podsane_objects::mask::{KindPattern, Selection};

use super::feed::Feed;
use super::grants::{Capabilities, ClusterView};
use crate::contract::{Answer, Batch, Outcome, Question, Review, Rule, Run, Verdict};
use crate::free_text::FreeText;
use crate::sandbox::Budget;

/// Every call runs in a fresh instance.
pub trait Guest: Send + Sync {
    fn scan(&self, feed: Feed, run: &Run) -> Result<Outcome>;

    fn admit(&self, review: Review, cluster: ClusterView) -> Result<Decision>;

    fn index(&self, objects: Batch) -> Result<Vec<Vec<String>>>;

    /// None when the guest does not know the topic.
    fn ask(&self, feed: Feed, question: Question, run: &Run) -> Result<Option<Answer>>;

    /// What to read of a cluster for the question, in stages, given what is read so far. None asks for everything.
    fn lists_for(&self, feed: Feed, question: Question, run: &Run)
    -> Option<Vec<Vec<ListRequest>>>;
}

/// A verdict, with the extras that a Kubewarden policy may give.
pub struct Decision {
    pub verdict: Verdict,
    pub code: Option<u16>,
    pub audit_annotations: BTreeMap<String, String>,
}

impl From<Verdict> for Decision {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            code: None,
            audit_annotations: BTreeMap::new(),
        }
    }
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
    #[cfg_attr(
        not(feature = "kubewarden"),
        allow(dead_code, reason = "only waPC policies use it")
    )]
    pub name: Arc<str>,
    /// JSON.
    pub settings: Vec<u8>,
    pub scan: Budget,
    pub review: Budget,
}

/// What a guest was built against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    Component,
    /// It reads whole objects. It knows no units, so it expects each name once.
    Kubewarden,
}

pub struct Loaded {
    pub abi: Abi,
    pub guest: Box<dyn Guest>,
    pub rules: Vec<Rule>,
    /// What the guest reads of the cluster, if it is granted that.
    pub context: Selection,
    /// The objects that a scan hands over one at a time, as an API server would. These need no grant.
    pub audited: Selection,
    pub indexed: Vec<KindPattern>,
    pub free_text: Vec<FreeText>,
    /// What the guest may ask of the host when its configuration does not say.
    pub capabilities: Capabilities,
}
