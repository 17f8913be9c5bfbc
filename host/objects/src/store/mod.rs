//! Masked objects, as a scan and as a review see them.

mod indexed;

use std::sync::Arc;

pub use indexed::{CacheChange, IndexedStore, Indexer, KindCache, SyncState};
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::kind::GroupKind;
use crate::object::{Object, ObjectKey};

/// All that one scan checks. An object's position is its id in the guest.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub objects: Vec<Arc<Object>>,
    /// Every kind that the input has, or that could not be read.
    pub scope: Vec<KindScope>,
    pub units: Vec<Unit>,
    /// The writes that led to it, if the input is a recording.
    pub history: Option<Arc<dyn History>>,
}

/// How much of a kind the host knows to be there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Coverage {
    /// The input holds this kind, but nobody promised that it holds all of it.
    Inferred,
    /// Every object of the kind is there, even if that is none.
    Complete,
    /// Every object of the kind in these namespaces is there.
    Namespaces(Vec<String>),
    /// The kind could not be read. Holds the reason.
    Unavailable(String),
    /// A log shows only the objects that were written, so that absence alone proves nothing.
    Logged(Logged),
}

/// What a log tells of the objects of a kind that are not there.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Logged {
    /// The namespaces that a dump gave the log's start for. In these the kind counts as `Inferred`.
    pub dumped: Vec<String>,
    /// Every object that was created from this Unix time on is there, unless it was removed.
    pub complete_since: Option<i64>,
    /// The namespace and name of each object that was seen to go, and that some other object still names.
    pub removed: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindScope {
    pub kind: GroupKind,
    pub coverage: Coverage,
}

/// Manifests that are deployed together. The same name in another unit is another object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    /// The same in every run, as in "apps/shop/overlays/prod".
    pub name: String,
    /// It is the output of Kustomize or Helm, so nothing in another unit belongs with it.
    pub closed: bool,
    /// What would change its objects and was not applied, as in "the patches of kustomization.yaml".
    pub unapplied: Option<String>,
    /// What may hold more of its objects and was not read, as in "2 templates".
    pub unread: Option<String>,
}

pub enum Lookup {
    Found(Arc<Object>),
    Absent,
    Unknown(String),
}

pub struct Matches {
    pub objects: Vec<Arc<Object>>,
    pub total: usize,
}

/// What a review may ask about the cluster. Calls may block, and an error is the reason for not knowing.
/// Grants are checked before a call gets here.
pub trait Lookups: Send + Sync {
    fn get(&self, keys: &[ObjectKey], fresh: bool) -> Vec<Lookup>;

    /// The first objects, by namespace and name, that the policy's `index` filed under the key.
    fn by_index(
        &self,
        policy: &str,
        kind: &GroupKind,
        key: &str,
        limit: usize,
    ) -> Result<Matches, String>;

    fn list(&self, kind: &GroupKind, namespace: Option<&str>) -> Result<Vec<Arc<Object>>, String>;
}
