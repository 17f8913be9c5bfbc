//! The values that the stages of a reading hand on.

use std::sync::Arc;

use podsane_evidence::Record;
use podsane_evidence::crictl::SandboxListing;
use podsane_evidence::paste::TableRow;
use podsane_history::{LogSummary, Write};
use podsane_manifests::Manifest;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Notice, Object};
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
    TableRow(Box<TableRow>),
    /// The input speaks of this kind, even if it has none of it.
    Kind(Arc<GroupKind>),
    Sandbox(Box<SandboxListing>),
    NodeRecords(Vec<Record>),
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
    /// Output that podsane does not read. It is a note if anything else was read, and otherwise a problem.
    Unsupported(Notice),
    /// Something is broken, and the run fails.
    Problem(Notice),
}

/// Why a file was skipped.
pub enum Skip {
    /// Nothing is missing without it.
    Unrelated(&'static str),
    /// What it holds is unknown. That is a gap if its name promises data.
    Unread(String),
    /// It is output that podsane does not read. The text names it, and the command to run instead.
    Unsupported(String),
    Template,
    /// `.gitignore` hides it, and it is a data file or a folder with one.
    Ignored,
    /// `--manifests-only` leaves it out.
    ClusterState,
}

pub trait Sink {
    fn put(&mut self, item: Item);

    fn fail(&mut self, file: &File, failure: Failure) {
        self.put(Item::Problem(file.notice(failure.line, failure.message)));
    }

    fn skip(&mut self, file: &File, why: Skip) {
        self.put(Item::Skipped(file.clone(), why));
    }

    /// Reports a file that cannot be read for objects. That is a problem only if the user named it.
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
