//! The lines of `podsane serve --log-addresses`. Each holder becomes a `podsane/v1` HeldAddress.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::json::members::{member, parse};
use podsane_objects::json::token;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::object::{Location, Object, ObjectKey};
use podsane_objects::text::file::File;
use podsane_objects::text::sniff::contains;
use serde::Deserialize;
use serde_json::json;

use super::entries::{EntryParser, LineError, Parsed};
use super::summary::{LogSummary, LoggedGap};
use crate::write::{Action, Write, WriteSource, only_named};

const KIND: &str = "HeldAddress";
pub const VERSION_KEY: &str = "addressLog";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    timestamp: String,
    message: String,
    address: Option<String>,
    namespace: Option<String>,
    pod: Option<String>,
    uid: Option<String>,
    node: Option<String>,
    resource_version: Option<String>,
    since: Option<String>,
    count: Option<u64>,
    reason: Option<String>,
}

/// What one line tells.
pub struct AddressEntry {
    time: Timestamp,
    write: Option<Write>,
    gap: Option<LoggedGap>,
}

impl AddressEntry {
    pub fn record(self, summary: &mut LogSummary, put: &mut dyn FnMut(Write)) {
        if let Some(mut gap) = self.gap {
            gap.since = gap.since.or_else(|| summary.spans.last_before(self.time));
            summary.logged_gaps.push(gap);
        }
        summary.spans.add(self.time);
        self.write.into_iter().for_each(put);
    }
}

/// Whether `podsane serve` wrote the line, whatever it is about.
pub fn is_line_of_serve(line: &[u8]) -> bool {
    [AddressParser::START, "\"level\":", "\"message\":"]
        .iter()
        .all(|key| contains(line, key))
}

pub struct AddressParser {
    kind: Arc<GroupKind>,
    path: Arc<str>,
}

impl EntryParser for AddressParser {
    type Entry = AddressEntry;

    const NAME: &'static str = "address log entry";
    const START: &'static str = "{\"timestamp\":";
    const TIME_KEY: &'static str = "\"timestamp\"";

    fn is_marked(text: &[u8]) -> bool {
        contains(text, "addressLog\"") || contains(text, "addressLog\\")
    }

    fn parse<'j>(
        &self,
        json: &'j [u8],
        line: u64,
    ) -> Result<(Parsed<AddressEntry>, &'j [u8]), LineError> {
        let (map, rest) = json.split_at(token::value(json, 0, usize::MAX, &mut Vec::new())?);
        let parsed = match member(map, VERSION_KEY) {
            Some(b"1") => {
                let entry = parse(map).and_then(|fields| self.entry(fields, line));
                let message = "a field of this line of the address log is missing or wrong";
                Parsed::Entry(entry.ok_or_else(|| LineError::Content(message.into()))?)
            }
            Some(_) => {
                let message =
                    "this line of the address log is of a format that needs a newer podsane";
                return Err(LineError::Content(message.into()));
            }
            None if member(map, "level").and(member(map, "message")).is_some() => Parsed::Message,
            None => Parsed::Unknown,
        };
        Ok((parsed, rest))
    }
}

impl AddressParser {
    pub fn new(file: &File) -> Self {
        Self {
            kind: Arc::new(GroupKind::new(EVIDENCE_GROUP, KIND)),
            path: file.path.clone(),
        }
    }

    /// None if the line lacks a field that its message needs.
    fn entry(&self, line: Line, number: u64) -> Option<AddressEntry> {
        let time: Timestamp = line.timestamp.parse().ok()?;
        let since = line.since.as_deref().map(str::parse).transpose().ok()?;
        let write = |object, action| Write {
            object,
            action,
            source: WriteSource::AddressLog,
            time,
            author: None,
        };
        let write = match &*line.message {
            "address taken" | "address held" => {
                Some(write(self.holder(&line, time, number)?, Action::Put))
            }
            "address released" => Some(write(self.holder(&line, time, number)?, Action::Remove)),
            "addresses listed" => {
                let listed = Action::Listed {
                    since: since?,
                    count: line.count?,
                };
                Some(write(self.named("", "", number), listed))
            }
            _ => None,
        };
        let gap = (line.message == "address log gap").then(|| LoggedGap {
            since,
            until: time,
            reason: line
                .reason
                .unwrap_or_else(|| "serve did not see every change".into()),
        });
        Some(AddressEntry { time, write, gap })
    }

    fn holder(&self, line: &Line, time: Timestamp, number: u64) -> Option<Object> {
        let address = line.address.as_deref()?;
        let namespace = line.namespace.as_deref()?;
        let pod = line.pod.as_deref()?;
        let uid = line.uid.as_deref().unwrap_or_default();
        let name = format!("{pod}/{uid}/{address}");
        let is_taken = line.message == "address taken";
        let created = is_taken.then(|| time.to_string());
        let fields = json!({
            "apiVersion": format!("{EVIDENCE_GROUP}/v1"),
            "kind": KIND,
            "metadata": {"namespace": namespace, "name": name, "creationTimestamp": created},
            "address": address,
            "pod": {"namespace": namespace, "name": pod, "uid": line.uid},
            "node": line.node,
            "justTaken": is_taken,
        });
        let version = line.resource_version.as_deref();
        Some(Object {
            resource_version: version.and_then(|version| version.parse().ok()),
            json: fields.to_string().into(),
            ..self.named(namespace, &name, number)
        })
    }

    fn named(&self, namespace: &str, name: &str, number: u64) -> Object {
        let key = ObjectKey {
            kind: self.kind.clone(),
            namespace: namespace.into(),
            name: name.into(),
        };
        let location = Location {
            path: self.path.clone(),
            line: Some(number),
        };
        only_named(key, location)
    }
}
