//! What one log file tells besides its writes.

use std::collections::BTreeMap;

use foldhash::HashSet;
use k8s_openapi::jiff::Timestamp;
use podsane_objects::object::ObjectKey;
use podsane_objects::text::file::File;

use super::spans::Spans;
use crate::remarks::Remarks;
use crate::write::WriteSource;

pub struct LogSummary {
    pub remarks: Remarks,
    pub(crate) file: File,
    pub(crate) source: WriteSource,
    pub(crate) spans: Spans,
    pub(crate) logged_gaps: Vec<LoggedGap>,
    pub(crate) audit: AuditCounts,
}

/// A gap that the address log itself reports.
pub struct LoggedGap {
    /// None if the line does not tell when the gap began.
    pub since: Option<Timestamp>,
    pub until: Timestamp,
    pub reason: String,
}

/// What the writes of an audit log show of the audit policy.
#[derive(Default)]
pub struct AuditCounts {
    /// How many writes show what was written.
    pub shown: usize,
    /// How many writes do not because of their level, by resource and level.
    pub below_level: BTreeMap<(String, String), usize>,
    /// How many writes do not because the API server truncated the event.
    pub truncated: usize,
    /// The line of the first truncated event.
    pub first_truncated: Option<u64>,
    /// How many pods were created that had yet to get an address.
    pub pods_without_address: usize,
    pub has_pod_status: bool,
    /// The namespaces in which the endpoint controller updated Endpoints.
    pub controller_namespaces: HashSet<Box<str>>,
    /// The Endpoints that anyone else updated.
    pub updated_endpoints: HashSet<ObjectKey>,
}

impl LogSummary {
    pub(crate) fn new(file: &File, source: WriteSource) -> Self {
        Self {
            remarks: Remarks::default(),
            file: file.clone(),
            source,
            spans: Spans::default(),
            logged_gaps: Vec::new(),
            audit: AuditCounts::default(),
        }
    }

    pub fn has_entries(&self) -> bool {
        self.spans.extent().is_some()
    }
}
