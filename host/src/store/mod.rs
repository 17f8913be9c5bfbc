//! Masked objects, as a scan and as a review see them.

mod indexed;

use std::sync::Arc;

pub use indexed::{Change, Condition, IndexedStore, Shelf};

use crate::contract::KindScope;
use crate::kind::GroupKind;
use crate::object::{Object, ObjectKey};

/// One cluster, or one overlay, to be judged as a whole. An object's position is its id in the guest.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub objects: Vec<Arc<Object>>,
    /// Every kind that the input has, or that could not be read.
    pub scope: Vec<KindScope>,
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
    fn by_index(&self, policy: &str, kind: &GroupKind, key: &str, limit: usize) -> Result<Matches, String>;

    #[cfg_attr(not(feature = "kubewarden"), allow(dead_code, reason = "only waPC policies use it"))]
    fn list(&self, kind: &GroupKind, namespace: Option<&str>) -> Result<Vec<Arc<Object>>, String>;
}
