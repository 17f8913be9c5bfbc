//! What the readers of logs share: JSON, one value on a line, among lines of other text.

use memchr::memmem;
use podsane_objects::json::token::{self, Fault};

use super::format::Text;
use super::sniff::{contains, first_content, lines, resembles_objects};
use crate::buffer::PeekBuffer;
use crate::failure::Failure;
use crate::file::{File, is_log_name};
use crate::item::{Item, Sink};
use crate::limits::InputLimits;

/// A log with more broken lines than this is given up.
const MAX_FAILURES: usize = 10;

/// Why a line cannot be read.
pub enum LineFault {
    Json(Fault),
    Content(String),
}

impl From<token::Stop> for LineFault {
    fn from(stop: token::Stop) -> Self {
        Self::Json(stop.fault)
    }
}

impl From<LineFault> for Failure {
    fn from(fault: LineFault) -> Self {
        match fault {
            LineFault::Json(fault) => Self::new(format!("invalid JSON: {}", fault.cause())),
            LineFault::Content(message) => Self::new(message),
        }
    }
}

/// From the line's first brace on. `kubectl logs` and container runtimes put a pod's name or a time before it.
pub fn json_part(line: &[u8]) -> &[u8] {
    line[memchr::memchr(b'{', line).unwrap_or(line.len())..].trim_ascii_end()
}

/// Whether the file is a log with an entry near its start, and not prose or a dump that quotes one. Each entry holds
/// `mark`, and even the end of one holds `time_key`.
pub fn is_log_of(text: &Text, mark: &str, time_key: &str, is_entry: fn(&[u8]) -> bool) -> bool {
    let (head, first) = (text.head(), first_content(text.head()));
    let may_be_log =
        text.file.is_named() || is_log_name(text.file.name()) || contains(first, time_key) || contains(first, mark);
    if !may_be_log || first.trim_ascii_start().starts_with(b"[{") || !contains(head, mark) {
        return false;
    }
    let first_entry = lines(head).position(|line| contains(line, mark) && is_entry(json_part(line)));
    first_entry
        .is_some_and(|count| !lines(head).take(count).any(|line| !contains(line, time_key) && resembles_objects(line)))
}

/// Hands over the number and the JSON of each line that holds `mark`.
pub fn for_each_entry(
    (file, buffer, limits): (&File, &mut PeekBuffer, &InputLimits),
    mark: &str,
    sink: &mut dyn Sink,
    mut read: impl FnMut(u64, &[u8], &mut dyn Sink) -> Result<(), LineFault>,
) {
    let (mark, mut failures, mut has_objects) = (memmem::Finder::new(mark), 0, false);
    while failures < MAX_FAILURES && !buffer.peek(1).is_empty() {
        let number = buffer.line();
        let failure = match line_length(buffer, limits.object_bytes()) {
            Some(length) => {
                let (line, rest) = buffer.buffered().split_at(length);
                let json = json_part(line);
                let result = match mark.find(json) {
                    Some(_) => read(number, json, sink),
                    // It may be an entry that ends before its mark.
                    None if rest.is_empty() && line.starts_with(b"{") => {
                        let stop = token::value(json, 0, usize::MAX, &mut Vec::new()).err();
                        stop.filter(|stop| stop.fault == Fault::Unfinished).map_or(Ok(()), |stop| Err(stop.into()))
                    }
                    None => Ok(()),
                };
                if number > 1 && !has_objects && mark.find(json).is_none() && resembles_objects(line) {
                    has_objects = true;
                    sink.put(Item::Gap(file.notice(Some(number), "not read: objects among the lines of a log")));
                }
                buffer.advance(length + usize::from(!rest.is_empty()));
                match result {
                    Ok(()) => continue,
                    Err(LineFault::Json(Fault::Unfinished)) if is_at_end(buffer) => {
                        let note =
                            "the last line is cut short, as in a log that is still being written, and was not read";
                        sink.put(Item::Note(file.notice(Some(number), note)));
                        break;
                    }
                    Err(fault) => fault.into(),
                }
            }
            None => {
                buffer.skip_line();
                limits.object_too_large()
            }
        };
        sink.fail(file, failure.at(number));
        failures += 1;
    }
    if let Err(failure) = buffer.check() {
        sink.fail(file, failure);
    }
}

/// Buffers the next line whole. None if it is longer than `most`.
fn line_length(buffer: &mut PeekBuffer, most: usize) -> Option<usize> {
    let mut searched = 0;
    loop {
        let bytes = buffer.buffered();
        let length = memchr::memchr(b'\n', &bytes[searched..]).map(|offset| searched + offset);
        searched = bytes.len();
        if length.is_some() || searched > most || !buffer.extend() {
            return Some(length.unwrap_or(searched)).filter(|&length| length <= most);
        }
    }
}

fn is_at_end(buffer: &mut PeekBuffer) -> bool {
    buffer.peek(1024).trim_ascii().is_empty()
}
