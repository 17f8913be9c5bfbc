//! The lines of `podsane serve --log-addresses`, among any others. Each holder becomes a `podsane/v1` HeldAddress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use k8s_openapi::jiff::Timestamp;
use podsane_objects::json::members::{member, parse};
use podsane_objects::json::token;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::object::{Location, ObjectKey};
use podsane_objects::text::sniff::{contains, first_content};
use serde::Deserialize;
use serde_json::json;

use super::format::{Format, Text};
use super::json_lines::{LineFault, for_each_entry, is_log_of};
use crate::item::{Item, Sink};
use crate::recording::{Action, Log, Source, Write, only_named};

const KIND: &str = "HeldAddress";
const VERSION_KEY: &str = "addressLog";
const MARK: &str = "\"addressLog\"";

pub const FORMAT: Format = Format { recognises, read };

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
struct Entry {
    time: Timestamp,
    write: Option<Write>,
    /// Its start, if the line tells that, and its reason.
    gap: Option<(Option<Timestamp>, String)>,
}

fn recognises(text: &Text) -> bool {
    // A busy server's other lines may fill the whole head.
    let first = first_content(text.head());
    let starts_as_serve = contains(first, "{\"timestamp\":")
        && contains(first, "\"level\":")
        && contains(first, "\"message\":");
    text.file.is_named() && starts_as_serve
        || is_log_of(text, MARK, "\"timestamp\"", |json| {
            member(json, VERSION_KEY).is_some()
        })
}

fn read(
    Text {
        file,
        buffer,
        options,
        ..
    }: Text,
    sink: &mut dyn Sink,
) {
    let (kind, mut log) = (
        Arc::new(GroupKind::new(EVIDENCE_GROUP, KIND)),
        Log::new(file, Source::AddressLog),
    );
    let has_lines = AtomicBool::new(false);
    let parse_line = |number, json: &[u8], entries: &mut Vec<Entry>| {
        let json = &json[..token::value(json, 0, usize::MAX, &mut Vec::new())?];
        let Some(version) = member(json, VERSION_KEY) else {
            return Ok(());
        };
        has_lines.store(true, Ordering::Relaxed);
        if version != b"1" {
            return Err(LineFault::Content(
                "this line of the address log is of a format that needs a newer podsane".into(),
            ));
        }
        let location = Location {
            path: file.path.clone(),
            line: Some(number),
        };
        let entry = parse(json)
            .and_then(|line| read_line(line, &kind, location))
            .ok_or_else(|| {
                LineFault::Content(
                    "a field of this line of the address log is missing or wrong".into(),
                )
            })?;
        entries.push(entry);
        Ok(())
    };
    for_each_entry(
        (file, buffer, options.limits),
        MARK,
        sink,
        parse_line,
        |Entry { time, write, gap }, sink| {
            log.gaps.extend(gap.map(|(since, reason)| {
                (since.or_else(|| log.spans.last_before(time)), time, reason)
            }));
            log.spans.add(time);
            write
                .into_iter()
                .for_each(|write| sink.put(Item::Write(write)));
        },
    );
    if !has_lines.into_inner() {
        return sink.refuse(
            file,
            "a log with no line of the address log, which `podsane serve --log-addresses` writes",
        );
    }
    sink.put(Item::Log(Box::new(log)));
    sink.put(Item::FileRead(file.clone()));
}

/// None if the line lacks a field that its message needs.
fn read_line(line: Line, kind: &Arc<GroupKind>, location: Location) -> Option<Entry> {
    let time: Timestamp = line.timestamp.parse().ok()?;
    let since = line.since.as_deref().map(str::parse).transpose().ok()?;
    let key = ObjectKey {
        kind: kind.clone(),
        namespace: Box::default(),
        name: Box::default(),
    };
    let mut object = only_named(key, location);
    let action = match &*line.message {
        "address taken" | "address held" => Some(Action::Put),
        "address released" => Some(Action::Remove),
        "addresses listed" => Some(Action::Listed {
            since: since?,
            count: line.count?,
        }),
        _ => None,
    };
    if let Some(Action::Put | Action::Remove) = action {
        let (address, namespace, pod) = (line.address?, line.namespace?, line.pod?);
        let name = format!(
            "{pod}/{}/{address}",
            line.uid.as_deref().unwrap_or_default()
        );
        let is_taken = line.message == "address taken";
        let fields = json!({
            "apiVersion": format!("{EVIDENCE_GROUP}/v1"),
            "kind": KIND,
            "metadata": {"namespace": namespace, "name": name, "creationTimestamp": is_taken.then(|| time.to_string())},
            "address": address,
            "pod": {"namespace": namespace, "name": pod, "uid": line.uid},
            "node": line.node,
            "justTaken": is_taken,
        });
        (object.key.namespace, object.key.name) = (namespace.into(), name.into());
        object.resource_version = line
            .resource_version
            .and_then(|version| version.parse().ok());
        object.json = fields.to_string().into();
    }
    let reason = || {
        line.reason
            .unwrap_or_else(|| "serve did not see every change".into())
    };
    let gap = (line.message == "address log gap").then(|| (since, reason()));
    Some(Entry {
        time,
        write: action.map(|action| Write {
            object,
            action,
            source: Source::AddressLog,
            time,
        }),
        gap,
    })
}
