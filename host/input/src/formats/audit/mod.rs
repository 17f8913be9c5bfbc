//! The API server's audit log: one `audit.k8s.io` event on each line.

mod event;
mod resources;
mod writes;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::mask::Selection;
use podsane_objects::object::Location;

pub use self::event::is_event;
use podsane_objects::text::file::File;
use podsane_objects::text::limits::InputLimits;
use podsane_objects::text::sniff::contains;

use self::event::{Event, Scanned};
use self::resources::Resources;
use super::format::{Format, Text};
use super::json_lines::{LineFault, for_each_entry, is_log_of};
use crate::item::{Item, Sink};
use crate::recording::{Action, Log, Source, Write};

pub const MARK: &str = "\"auditID\"";
const USUAL_MASKED_BYTES: usize = 4 << 10;

pub const FORMAT: Format = Format {
    recognises: |text| is_log_of(text, MARK, "\"stageTimestamp\"", is_event),
    read,
};

fn read(
    Text {
        file,
        buffer,
        options,
        ..
    }: Text,
    sink: &mut dyn Sink,
) {
    let (parser, mut log) = (
        Parser::new(file, options.selection, options.limits),
        Log::new(file, Source::Audit),
    );
    let parse = |line, mut json: &[u8], entries: &mut Vec<Entry>| {
        // Events that were joined without line breaks, or are the items of a list.
        while json.starts_with(b"{") {
            let rest = parser.parse(json, line, entries)?.trim_ascii_start();
            json = rest.strip_prefix(b",").unwrap_or(rest).trim_ascii_start();
        }
        Ok(())
    };
    for_each_entry(
        (file, buffer, options.limits),
        MARK,
        sink,
        parse,
        |entry, sink| entry.record(&mut log, sink),
    );
    sink.put(Item::Log(Box::new(log)));
    sink.put(Item::FileRead(file.clone()));
}

/// Parses the events of one file, on any thread.
pub struct Parser {
    resources: Resources,
    max_nesting: usize,
    path: Arc<str>,
}

/// What one event tells.
#[derive(Default)]
pub struct Entry {
    time: Timestamp,
    writes: Vec<Write>,
    is_at_full_level: bool,
    is_pod_status: bool,
    creates_pod_without_address: bool,
}

impl Parser {
    pub fn new(file: &File, selection: &Selection, limits: &InputLimits) -> Self {
        Self {
            resources: Resources::new(selection),
            max_nesting: limits.max_nesting,
            path: file.path.clone(),
        }
    }

    /// Adds the event that `json` starts with, and gives the text after it.
    pub fn parse<'j>(
        &self,
        json: &'j [u8],
        line: u64,
        entries: &mut Vec<Entry>,
    ) -> Result<&'j [u8], LineFault> {
        let mut masked = Vec::with_capacity(USUAL_MASKED_BYTES);
        let (event, rest) = match Event::scan(json, &self.resources, self.max_nesting, &mut masked)?
        {
            Scanned::Event(event, rest) => (event, rest),
            Scanned::Irrelevant(time) => {
                entries.push(Entry {
                    time,
                    ..Entry::default()
                });
                return Ok(b"");
            }
            Scanned::Other => return Ok(b""),
        };
        let time = event.time.ok_or_else(|| {
            LineFault::Content("an audit event has no `stageTimestamp` that is a time".into())
        })?;
        let is_pod = event
            .resource
            .is_some_and(|resource| resource.kind.is("", "Pod"));
        let creates_pod = is_pod && event.verb == "create" && event.target.subresource.is_empty();
        let mut entry = Entry {
            time,
            writes: Vec::with_capacity(1),
            is_at_full_level: event.is_at_full_level(),
            is_pod_status: is_pod && event.target.subresource == "status",
            creates_pod_without_address: creates_pod
                && event
                    .response
                    .is_some_and(|pod| !contains(pod, "\"podIP\"")),
        };
        let location = Location {
            path: self.path.clone(),
            line: Some(line),
        };
        writes::for_each(event, &mut masked, time, location, &mut |write| {
            entry.writes.push(write)
        })?;
        entries.push(entry);
        Ok(rest)
    }
}

impl Entry {
    pub fn record(self, log: &mut Log, sink: &mut dyn Sink) {
        log.spans.add(self.time);
        log.has_pod_status |= self.is_pod_status;
        log.pods_without_address += usize::from(self.creates_pod_without_address);
        for write in self.writes {
            match write.action {
                Action::Unseen { .. } if self.is_at_full_level => log.truncated += 1,
                Action::Unseen { .. } => log.below_level += 1,
                Action::Put | Action::PutStatus | Action::PutMetadata { .. } | Action::Remove => {
                    log.shown += 1
                }
                _ => {}
            }
            sink.put(Item::Write(write));
        }
    }
}
