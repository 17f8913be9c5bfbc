//! Audit logs and address logs, which `podsane_history` reads.

use podsane_history::{LogFormat, LogSummary, Remarks};
use podsane_objects::text::buffer::{HEAD, PeekBuffer};
use podsane_objects::text::file::{File, is_log_name};
use podsane_objects::text::sniff::{first_content, resembles_objects};

use super::format::{Text, TextFormat};
use super::unrelated;
use crate::item::{Item, Sink, Skip};
use crate::options::ReadOptions;

/// A log that has an entry near its start.
pub const FORMAT: TextFormat = TextFormat {
    recognises: |text| LogFormat::recognise(text.file, text.head()).is_some(),
    read: |text, sink| {
        let format = LogFormat::recognise(text.file, text.head());
        read(format, text, sink);
    },
};

/// Any other log. It is searched to its end, since its first entry may come late.
pub const SEARCHED: TextFormat = TextFormat {
    recognises: is_other_log,
    read: |text, sink| match LogFormat::search(text.buffer, text.options.limits) {
        Ok(format) => read(format, text, sink),
        Err(failure) if text.file.is_named() => sink.fail(text.file, failure),
        Err(failure) => skip_with_note(&text, &failure.message, sink),
    },
};

fn is_other_log(text: &Text) -> bool {
    let head = text.head();
    if !text.file.is_named() {
        return (unrelated::FORMAT.recognises)(text)
            && (unrelated::is_log(text.file) || LogFormat::may_follow(head));
    }
    // The reader of objects skips kubectl's own messages, after which a dump may still come.
    let may_hold_objects = first_content(head).is_empty() || resembles_objects(head);
    head.len() == HEAD
        && !may_hold_objects
        && (is_log_name(text.file.name()) || LogFormat::may_follow(head))
}

fn read(format: Option<LogFormat>, text: Text, sink: &mut dyn Sink) {
    let file = text.file;
    let Some(format) = format else {
        if file.is_named() {
            return sink.refuse(file, LogFormat::Audit.without_entries());
        }
        return sink.skip(file, Skip::Unrelated("a log"));
    };
    let options = text.options;
    let put = &mut |write| sink.put(Item::Write(write));
    let summary = format.read(file, text.buffer, options.selection, options.limits, put);
    let is_damaged = !summary.remarks.problems.is_empty();
    if summary.has_entries() || is_damaged && file.is_named() {
        put_summary(summary, sink);
        sink.put(Item::FileRead(file.clone()));
    } else if file.is_named() {
        sink.refuse(file, format.without_entries());
    } else if is_damaged {
        skip_with_note(&text, format.without_entries(), sink);
    } else {
        sink.skip(file, Skip::Unrelated("a log"));
    }
}

/// A log in a bundle may be of any program, so damage to it does not fail the run.
fn skip_with_note(text: &Text, reason: &str, sink: &mut dyn Sink) {
    let note = text.file.notice(None, format!("not read: {reason}"));
    sink.put(Item::Note(note));
    sink.skip(text.file, Skip::Unrelated("a damaged log"));
}

/// Reads the rest of a stream as an audit log, if events come in it, each on a line of its own.
/// Tells whether it did. The reader of objects stops at a broken line, and that of logs goes on.
pub fn read_rest(
    file: &File,
    buffer: &mut PeekBuffer,
    options: &ReadOptions,
    sink: &mut dyn Sink,
) -> bool {
    if !LogFormat::has_audit_line(buffer.peek(HEAD)) {
        return false;
    }
    let put = &mut |write| sink.put(Item::Write(write));
    let summary = LogFormat::Audit.read(file, buffer, options.selection, options.limits, put);
    put_summary(summary, sink);
    true
}

pub fn put_summary(mut summary: LogSummary, sink: &mut dyn Sink) {
    put_remarks(std::mem::take(&mut summary.remarks), sink);
    sink.put(Item::Log(Box::new(summary)));
}

pub fn put_remarks(remarks: Remarks, sink: &mut dyn Sink) {
    let notes = remarks.notes.into_iter().map(Item::Note);
    let gaps = remarks.gaps.into_iter().map(Item::Gap);
    let problems = remarks.problems.into_iter().map(Item::Problem);
    notes
        .chain(gaps)
        .chain(problems)
        .for_each(|item| sink.put(item));
}
