//! Recognises a log, and reads it.

use podsane_objects::json::members::{member, parse};
use podsane_objects::mask::Selection;
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::{File, is_log_name};
use podsane_objects::text::limits::InputLimits;
use podsane_objects::text::sniff::{contains, first_content, lines, resembles_objects};
use serde::de::IgnoredAny;

use super::address_log::{self, AddressParser};
use super::audit::{AuditParser, AuditReader};
use super::entries::{EntryParser, is_console_line, json_part};
use super::lines::{line_length, read_entries};
use super::summary::LogSummary;
use crate::write::{Write, WriteSource};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// The API server's audit log.
    Audit,
    /// The log of `podsane serve --log-addresses`.
    Addresses,
}

impl LogFormat {
    /// The format of a log that has an entry in `head`, which is the start of the file. Prose or a
    /// dump that quotes an entry is no log.
    pub fn recognise(file: &File, head: &[u8]) -> Option<Self> {
        let first = first_content(head);
        // The reader of objects takes a list as a stream, so it can be of any length.
        if first.trim_ascii_start().starts_with(b"[{") || contains(first, "\"EventList\"") {
            return None;
        }
        if has_entry::<AuditParser>(file, head, AuditReader::accepts) {
            return Some(Self::Audit);
        }
        let is_address_line = |json: &[u8]| member(json, address_log::VERSION_KEY).is_some();
        // A busy server's other lines may fill the whole head.
        let starts_as_serve = file.is_named() && address_log::is_line_of_serve(first);
        (starts_as_serve || has_entry::<AddressParser>(file, head, is_address_line))
            .then_some(Self::Addresses)
    }

    /// Whether the text starts as a program's log does, so that entries may come further down.
    pub fn may_follow(head: &[u8]) -> bool {
        let first = lines(head).next().unwrap_or_default();
        is_console_line(first) || address_log::is_line_of_serve(first)
    }

    /// Whether one of the text's lines is an audit event.
    pub fn has_audit_line(text: &[u8]) -> bool {
        lines(text).any(|line| AuditReader::accepts(json_part(line)))
    }

    /// Skips to the first line that looks like a part of an entry. None if the file has none.
    pub fn search(buffer: &mut PeekBuffer, limits: &InputLimits) -> Result<Option<Self>, Failure> {
        while !buffer.peek(1).is_empty() {
            let length = line_length(buffer, limits.object_bytes());
            let line = &buffer.buffered()[..length.unwrap_or(buffer.buffered().len())];
            if AuditParser::is_marked(line) {
                return Ok(Some(Self::Audit));
            }
            if AddressParser::is_marked(line) {
                return Ok(Some(Self::Addresses));
            }
            buffer.skip_line();
        }
        buffer.check().map(|()| None)
    }

    /// Hands each write to `put`, in the order of the lines.
    pub fn read(
        self,
        file: &File,
        buffer: &mut PeekBuffer,
        selection: &Selection,
        limits: &InputLimits,
        put: &mut dyn FnMut(Write),
    ) -> LogSummary {
        match self {
            Self::Audit => {
                let parser = AuditParser::new(file, selection, limits);
                let mut summary = LogSummary::new(file, WriteSource::Audit);
                summary.remarks = read_entries(&parser, file, buffer, limits, |entry| {
                    entry.record(&mut summary, put);
                });
                summary
            }
            Self::Addresses => {
                let parser = AddressParser::new(file);
                let mut summary = LogSummary::new(file, WriteSource::AddressLog);
                summary.remarks = read_entries(&parser, file, buffer, limits, |entry| {
                    entry.record(&mut summary, put);
                });
                summary
            }
        }
    }

    /// Why a file in which no entry was found is of no use.
    pub fn without_entries(self) -> &'static str {
        match self {
            Self::Audit => "a log with no whole audit event",
            Self::Addresses => {
                "a log with no line of the address log, which `podsane serve --log-addresses` writes"
            }
        }
    }
}

/// Whether a line of `head` is an entry, and no line before it looks like a part of a dump.
fn has_entry<P: EntryParser>(file: &File, head: &[u8], is_entry: fn(&[u8]) -> bool) -> bool {
    let first = first_content(head);
    let may_be_log = file.is_named()
        || is_log_name(file.name())
        || P::is_marked(first)
        || contains(first, P::TIME_KEY);
    if !may_be_log || !P::is_marked(head) {
        return false;
    }
    for line in lines(head) {
        if is_entry(json_part(line)) {
            return true;
        }
        // A line of compact JSON that does not parse is more likely a damaged entry.
        let is_damaged = || contains(line, "\":\"") && parse::<IgnoredAny>(line).is_none();
        if !contains(line, P::TIME_KEY) && resembles_objects(line) && !is_damaged() {
            return false;
        }
    }
    false
}
