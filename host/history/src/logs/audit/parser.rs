//! Makes an entry of one audit event: its writes, and what it shows of the audit policy.

use std::sync::{Arc, LazyLock};

use k8s_openapi::jiff::Timestamp;
use memchr::memmem::Finder;
use podsane_objects::mask::Selection;
use podsane_objects::object::Location;
use podsane_objects::text::file::File;
use podsane_objects::text::limits::InputLimits;

use super::event::AuditEvent;
use super::kinds::LoggedKinds;
use super::writes::writes_of;
use crate::lifecycle;
use crate::logs::entries::{EntryParser, LineError, Parsed};
use crate::logs::summary::LogSummary;
use crate::write::{Action, Write};

/// Parses the events of one file, on any thread.
pub struct AuditParser {
    kinds: LoggedKinds,
    max_nesting: usize,
    path: Arc<str>,
}

/// What one event tells.
pub struct AuditEntry {
    time: Timestamp,
    writes: Vec<Write>,
    request: RequestType,
    /// The resource and the level, for a write that is logged below `RequestResponse`.
    below_level: Option<(String, String)>,
}

/// The requests whose presence tells what the audit policy logs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RequestType {
    PodCreation,
    PodStatus,
    EndpointsUpdate { by_controller: bool },
    Other,
}

impl RequestType {
    fn of(event: &AuditEvent) -> Self {
        let is = |kind| event.kind.is_some_and(|logged| logged.kind.is("", kind));
        match (&*event.verb, &*event.target.subresource) {
            ("create", "") if is("Pod") => Self::PodCreation,
            (_, "status") if is("Pod") => Self::PodStatus,
            ("update", "") if is("Endpoints") => Self::EndpointsUpdate {
                by_controller: event.is_by_endpoint_controller(),
            },
            _ => Self::Other,
        }
    }
}

impl AuditParser {
    pub fn new(file: &File, selection: &Selection, limits: &InputLimits) -> Self {
        Self {
            kinds: LoggedKinds::new(selection),
            max_nesting: limits.max_nesting,
            path: file.path.clone(),
        }
    }

    fn entry(
        &self,
        event: AuditEvent,
        time: Timestamp,
        line: u64,
    ) -> Result<AuditEntry, LineError> {
        let is_below_level = event.kind.is_some() && event.level != "RequestResponse";
        let below_level = is_below_level.then(|| (event.target.path(), event.level.to_string()));
        let location = Location {
            path: self.path.clone(),
            line: Some(line),
        };
        Ok(AuditEntry {
            time,
            request: RequestType::of(&event),
            below_level,
            writes: writes_of(event, time, location)?,
        })
    }
}

impl EntryParser for AuditParser {
    type Entry = AuditEntry;

    const NAME: &'static str = "audit event";
    const START: &'static str = r#"{"kind":"Event","apiVersion":"audit.k8s.io/"#;
    const TIME_KEY: &'static str = "\"stageTimestamp\"";

    fn is_marked(text: &[u8]) -> bool {
        // A backslash follows the key where the event is inside a string.
        static MARKS: LazyLock<[Finder; 4]> = LazyLock::new(|| {
            [
                "auditID\"",
                "auditID\\",
                "stageTimestamp",
                AuditParser::START,
            ]
            .map(Finder::new)
        });
        MARKS.iter().any(|mark| mark.find(text).is_some())
    }

    fn parse<'j>(
        &self,
        json: &'j [u8],
        line: u64,
    ) -> Result<(Parsed<AuditEntry>, &'j [u8]), LineError> {
        let (event, rest) = AuditEvent::scan(json, &self.kinds, self.max_nesting)?;
        let parsed = match (event.missing_field(), event.time) {
            (Some(_), _) if event.is_server_message => Parsed::Message,
            (Some(_), _) if !event.has_any_field() => Parsed::Unknown,
            (Some(field), _) => Parsed::Incomplete(field),
            (None, None) => {
                let message = "this audit event's `stageTimestamp` is not a time";
                return Err(LineError::Content(message.into()));
            }
            (None, Some(time)) => {
                event.check_consistency()?;
                Parsed::Entry(self.entry(event, time, line)?)
            }
        };
        Ok((parsed, rest))
    }
}

impl AuditEntry {
    pub fn record(mut self, summary: &mut LogSummary, put: &mut dyn FnMut(Write)) {
        summary.spans.add(self.time);
        let counts = &mut summary.audit;
        for write in self.writes {
            let object = &write.object;
            match (write.action, self.below_level.take()) {
                (Action::Unseen { .. }, Some(resource_and_level)) => {
                    *counts.below_level.entry(resource_and_level).or_default() += 1;
                }
                (Action::Unseen { .. }, None) => {
                    counts.truncated += 1;
                    let line = object.location.as_ref().and_then(|location| location.line);
                    counts.first_truncated = counts.first_truncated.or(line);
                }
                (Action::SetSpec | Action::Delete { .. } | Action::Listed { .. }, _) => {}
                _ => counts.shown += 1,
            }
            match self.request {
                RequestType::PodCreation if write.action == Action::Put => {
                    let has_address = lifecycle::has_address(&object.json.bytes());
                    counts.pods_without_address += usize::from(!has_address);
                }
                RequestType::PodStatus => counts.has_pod_status = true,
                RequestType::EndpointsUpdate { by_controller } => {
                    if by_controller {
                        let namespace = object.key.namespace.clone();
                        counts.controller_namespaces.insert(namespace);
                    } else {
                        counts.updated_endpoints.insert(object.key.clone());
                    }
                }
                RequestType::PodCreation | RequestType::Other => {}
            }
            put(write);
        }
    }
}
