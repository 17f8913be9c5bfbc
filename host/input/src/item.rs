//! The values that the stages of a reading hand on.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_history::{LogSummary, Write};
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Location, Notice, Object};
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use serde_json::Value;

pub enum Item {
    /// An object that a cluster had.
    Object(Object),
    /// What a log or a watch saw happen to an object.
    Write(Write),
    /// Follows the writes of a log file.
    Log(Box<LogSummary>),
    Manifest(Box<Manifest>),
    /// The little that a row of kubectl's table tells of an object.
    TableRow(Object),
    /// The input speaks of this kind, even if it has none of it.
    Kind(Arc<GroupKind>),
    Sandbox(Box<Sandbox>),
    NodeRecord(Box<NodeRecord>),
    Kustomization(File, Value),
    /// A `Chart.yaml`. A library chart cannot be rendered by itself.
    Chart {
        file: File,
        is_library: bool,
    },
    /// The file was about Kubernetes.
    FileRead(File),
    Skipped(File, Skip),
    Note(Notice),
    /// A note that objects are missing, though nothing is broken.
    Gap(Notice),
    /// Something is broken, and the run fails.
    Problem(Notice),
}

/// An object with no `uid` and no `resourceVersion`, which no cluster has had yet.
#[derive(Clone)]
pub struct Manifest {
    pub object: Object,
    pub file: File,
    pub origin: Option<Origin>,
    /// It has only a `generateName`, so no other object is the same one.
    pub is_generated: bool,
}

/// The file that a manifest was rendered from, as the renderer states it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Starts with the chart's name, which need not be that of its folder.
    Helm(Arc<str>),
    /// Relative to the kustomization that was built.
    Kustomize(Arc<str>),
    /// A file in another repository.
    Remote(Arc<str>),
}

/// Why a file was skipped.
pub enum Skip {
    /// Nothing is missing without it.
    Unrelated(&'static str),
    /// What it holds is unknown. That is a gap if its name promises data.
    Unread(String),
    Template,
    /// `.gitignore` hides it, and it is a data file or a folder with one.
    Ignored,
}

/// What `crictl` says of a pod sandbox. Two listings of one sandbox are joined.
pub struct Sandbox {
    pub id: String,
    pub location: Location,
    pub pod: Value,
    pub attempt: u64,
    pub is_ready: bool,
    pub created_at: Timestamp,
    pub config_source: Option<String>,
    /// What only `crictl inspectp` tells.
    pub network: Option<SandboxNetwork>,
}

pub struct SandboxNetwork {
    pub addresses: Vec<String>,
    pub is_hosts: bool,
}

/// Any other evidence from a node. It becomes a `podsane/v1` object, with the `source` of its node.
pub struct NodeRecord {
    pub kind: &'static str,
    /// Unique in its kind, across all nodes.
    pub name: String,
    pub fields: Value,
    pub location: Location,
    /// The folder that the node's files were copied into.
    pub folder: String,
    /// A sandbox on the same node, which tells the node where the folder does not.
    pub sandbox_id: Option<String>,
}

pub trait Sink {
    fn put(&mut self, item: Item);

    fn fail(&mut self, file: &File, failure: Failure) {
        self.put(Item::Problem(file.notice(failure.line, failure.message)));
    }

    fn skip(&mut self, file: &File, why: Skip) {
        self.put(Item::Skipped(file.clone(), why));
    }

    /// For a file that cannot be read for objects, which is a problem only if the user named it.
    fn refuse(&mut self, file: &File, reason: &str) {
        if file.is_named() {
            self.fail(file, Failure::new(reason))
        } else {
            self.skip(file, Skip::Unread(reason.into()))
        }
    }
}

impl Sink for Vec<Item> {
    fn put(&mut self, item: Item) {
        self.push(item);
    }
}
