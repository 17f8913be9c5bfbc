//! The API server's audit log: one `audit.k8s.io` event on each line.

mod event;
mod resources;
mod writes;

use podsane_objects::mask::Selection;
use podsane_objects::object::Location;

pub use self::event::is_event;
use self::event::{Event, Scanned};
use self::resources::Resources;
use super::format::{Format, Text};
use super::json_lines::{LineFault, for_each_entry, is_log_of};
use super::sniff::contains;
use crate::file::File;
use crate::item::{Item, Sink};
use crate::limits::InputLimits;
use crate::recording::{Action, Log, Source};

pub const MARK: &str = "\"auditID\"";

pub const FORMAT: Format = Format { recognises: |text| is_log_of(text, MARK, "\"stageTimestamp\"", is_event), read };

fn read(Text { file, buffer, options, .. }: Text, sink: &mut dyn Sink) {
    let mut audit = AuditLog::new(file, options.selection, options.limits);
    for_each_entry((file, buffer, options.limits), MARK, sink, |line, mut json, sink| {
        // Events that were joined without line breaks, or are the items of a list.
        while json.starts_with(b"{") {
            let rest = audit.read_event(json, line, sink)?.trim_ascii_start();
            json = rest.strip_prefix(b",").unwrap_or(rest).trim_ascii_start();
        }
        Ok(())
    });
    audit.finish(sink);
    sink.put(Item::FileRead(file.clone()));
}

/// Reads the events of one file.
pub struct AuditLog<'a> {
    resources: Resources,
    limits: &'a InputLimits,
    log: Log,
    masked: Vec<u8>,
}

impl<'a> AuditLog<'a> {
    pub fn new(file: &File, selection: &Selection, limits: &'a InputLimits) -> Self {
        Self { resources: Resources::new(selection), limits, log: Log::new(file, Source::Audit), masked: Vec::new() }
    }

    /// Reads the event that `json` starts with, and gives the text after it.
    pub fn read_event<'j>(&mut self, json: &'j [u8], line: u64, sink: &mut dyn Sink) -> Result<&'j [u8], LineFault> {
        let (event, rest) = match Event::scan(json, &self.resources, self.limits.max_nesting, &mut self.masked)? {
            Scanned::Event(event, rest) => (event, rest),
            Scanned::Irrelevant(time) => {
                self.log.spans.add(time);
                return Ok(b"");
            }
            Scanned::Other => return Ok(b""),
        };
        let time = event
            .time
            .ok_or_else(|| LineFault::Content("an audit event has no `stageTimestamp` that is a time".into()))?;
        self.log.spans.add(time);
        let (is_truncated, log) = (event.is_at_full_level(), &mut self.log);
        if event.resource.is_some_and(|resource| resource.kind.is("", "Pod")) {
            let is_creation = event.verb == "create" && event.target.subresource.is_empty();
            log.has_pod_status |= event.target.subresource == "status";
            log.pods_without_address +=
                usize::from(is_creation && event.response.is_some_and(|pod| !contains(pod, "\"podIP\"")));
        }
        let location = Location { path: log.file.path.clone(), line: Some(line) };
        writes::for_each(event, &mut self.masked, time, location, &mut |write| {
            match write.action {
                Action::Unseen { .. } if is_truncated => log.truncated += 1,
                Action::Unseen { .. } => log.below_level += 1,
                Action::Put { .. } | Action::PutMetadata { .. } | Action::Remove => log.shown += 1,
                _ => {}
            }
            sink.put(Item::Write(write));
        })?;
        Ok(rest)
    }

    pub fn finish(self, sink: &mut dyn Sink) {
        sink.put(Item::Log(Box::new(self.log)));
    }
}
