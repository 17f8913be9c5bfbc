//! Reads audit events that do not come one on each line: indented, in a list, or after a dump.

use podsane_objects::json::members::member;
use podsane_objects::mask::Selection;
use podsane_objects::text::file::File;
use podsane_objects::text::limits::InputLimits;
use podsane_objects::text::sniff::contains;

use super::event::is_event;
use super::parser::AuditParser;
use crate::logs::entries::{EntryParser, LineReader};
use crate::logs::summary::LogSummary;
use crate::logs::unread::{Place, UnreadLines};
use crate::write::{Write, WriteSource};

pub struct AuditReader<'a> {
    parser: AuditParser,
    summary: LogSummary,
    unread: UnreadLines<'a>,
}

impl<'a> AuditReader<'a> {
    /// Whether the text starts as an audit event, or as a log shipper's record that holds one.
    pub fn accepts(json: &[u8]) -> bool {
        let holds_event = || contains(json, "stageTimestamp") && contains(json, "verb");
        let is_map = || json.starts_with(b"{") && json[1..].trim_ascii_start().starts_with(b"\"");
        // An object or a watch event may quote an audit event.
        let is_kubernetes = || {
            member(json, "apiVersion")
                .or(member(json, "object"))
                .is_some()
        };
        contains(json, "auditID")
            && (is_event(json) || holds_event() && is_map() && !is_kubernetes())
    }

    pub fn new(file: &'a File, selection: &Selection, limits: &'a InputLimits) -> Self {
        Self {
            parser: AuditParser::new(file, selection, limits),
            summary: LogSummary::new(file, WriteSource::Audit),
            unread: UnreadLines::new(file, AuditParser::NAME, limits),
        }
    }

    /// Reads a JSON map that starts on the line `number`, and hands its writes to `put`.
    pub fn read(&mut self, json: &[u8], number: u64, put: &mut dyn FnMut(Write)) {
        let mut entries = Vec::new();
        let mut reader = LineReader {
            parser: &self.parser,
            number,
            entries: &mut entries,
        };
        if let Err(error) = reader.read(json) {
            let is_last = false;
            self.unread.add(Place { number, is_last }, error);
        }
        for entry in entries {
            entry.record(&mut self.summary, put);
        }
    }

    pub fn finish(self) -> LogSummary {
        LogSummary {
            remarks: self.unread.into_remarks(),
            ..self.summary
        }
    }
}
