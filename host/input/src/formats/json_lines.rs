//! What the readers of logs share: JSON, one value on a line, among lines of other text.

use std::ops::{ControlFlow, Range};

use memchr::memmem;
use podsane_objects::json::token::{self, Fault};
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::{File, is_log_name};
use podsane_objects::text::limits::InputLimits;
use podsane_objects::text::sniff::{contains, first_content, lines, resembles_objects};

use super::format::Text;
use crate::item::{Item, Sink};
use crate::parallel::map_in_order;

/// A log with more broken lines than this is given up.
const MAX_FAILURES: usize = 10;
/// Fits the second-level cache.
const BATCH_BYTES: usize = 256 << 10;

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
    let may_be_log = text.file.is_named()
        || is_log_name(text.file.name())
        || contains(first, time_key)
        || contains(first, mark);
    if !may_be_log || first.trim_ascii_start().starts_with(b"[{") || !contains(head, mark) {
        return false;
    }
    let first_entry =
        lines(head).position(|line| contains(line, mark) && is_entry(json_part(line)));
    first_entry.is_some_and(|count| {
        !lines(head)
            .take(count)
            .any(|line| !contains(line, time_key) && resembles_objects(line))
    })
}

/// Gives `parse` the number and the JSON of each line that holds `mark`, on all cores. `take` gets the results in the
/// order of the lines.
pub fn for_each_entry<T: Send>(
    (file, buffer, limits): (&File, &mut PeekBuffer, &InputLimits),
    mark: &str,
    sink: &mut dyn Sink,
    parse: impl Fn(u64, &[u8], &mut Vec<T>) -> Result<(), LineFault> + Sync,
    mut take: impl FnMut(T, &mut dyn Sink),
) {
    let (mark, mut failures, mut has_objects) = (memmem::Finder::new(mark), 0, false);
    let batches = std::iter::from_fn(|| Batch::read(buffer, limits.object_bytes()));
    map_in_order(
        batches,
        &|batch: Batch| batch.parse(&mark, &parse),
        |lines| {
            for Parsed {
                number,
                entries,
                flaw,
            } in lines
            {
                entries.into_iter().for_each(|entry| take(entry, sink));
                let failure = match flaw {
                    None => continue,
                    Some(Flaw::Objects) => {
                        if !std::mem::replace(&mut has_objects, true) {
                            sink.put(Item::Gap(file.notice(
                                Some(number),
                                "not read: objects among the lines of a log",
                            )));
                        }
                        continue;
                    }
                    Some(Flaw::StillWritten) => {
                        let note = "the last line is cut short, as in a log that is still being written, and was not read";
                        sink.put(Item::Note(file.notice(Some(number), note)));
                        continue;
                    }
                    Some(Flaw::TooLong) => limits.object_too_large(),
                    Some(Flaw::Broken(fault)) => fault.into(),
                };
                sink.fail(file, failure.at(number));
                failures += 1;
                if failures == MAX_FAILURES {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        },
    );
    if let Err(failure) = buffer.check() {
        sink.fail(file, failure);
    }
}

/// Whole lines, as much work as is worth handing to another thread.
struct Batch {
    first_number: u64,
    text: Vec<u8>,
    /// None for a line that is too long.
    lines: Vec<Option<Range<usize>>>,
    /// Only white space follows.
    is_last: bool,
}

struct Parsed<T> {
    number: u64,
    entries: Vec<T>,
    flaw: Option<Flaw>,
}

enum Flaw {
    TooLong,
    Broken(LineFault),
    StillWritten,
    /// It is no entry, and looks like a part of a dump.
    Objects,
}

impl Batch {
    fn read(buffer: &mut PeekBuffer, longest: usize) -> Option<Self> {
        let mut batch = Self {
            first_number: buffer.line(),
            text: Vec::new(),
            lines: Vec::new(),
            is_last: false,
        };
        buffer.peek(1).first()?;
        batch.text.reserve(BATCH_BYTES + BATCH_BYTES / 4);
        while !batch.is_last
            && batch.text.len() + batch.lines.len() * size_of::<Parsed<()>>() < BATCH_BYTES
        {
            let (start, length) = (batch.text.len(), line_length(buffer, longest));
            batch.lines.push(length.map(|length| start..start + length));
            if let Some(length) = length {
                batch.text.extend_from_slice(&buffer.buffered()[..length]);
                buffer.advance_counted(length, Some(0));
            }
            buffer.skip_line();
            batch.is_last = is_at_end(buffer);
        }
        Some(batch)
    }

    fn parse<T>(
        &self,
        mark: &memmem::Finder,
        parse: &impl Fn(u64, &[u8], &mut Vec<T>) -> Result<(), LineFault>,
    ) -> Vec<Parsed<T>> {
        let last_number = self
            .is_last
            .then(|| self.first_number + self.lines.len() as u64 - 1);
        let parse_line = |(range, number): (&Option<Range<usize>>, u64)| {
            let mut entries = Vec::new();
            let Some(line) = range.clone().map(|range| &self.text[range]) else {
                return Parsed {
                    number,
                    entries,
                    flaw: Some(Flaw::TooLong),
                };
            };
            let (json, is_last) = (json_part(line), Some(number) == last_number);
            let is_unfinished = || {
                token::value(json, 0, usize::MAX, &mut Vec::new())
                    .is_err_and(|stop| stop.fault == Fault::Unfinished)
            };
            let flaw = match mark.find(json).map(|_| parse(number, json, &mut entries)) {
                Some(Ok(())) => None,
                Some(Err(LineFault::Json(Fault::Unfinished))) if is_last => {
                    Some(Flaw::StillWritten)
                }
                Some(Err(fault)) => Some(Flaw::Broken(fault)),
                None if number > 1 && resembles_objects(line) => Some(Flaw::Objects),
                // It may be an entry that ends before its mark.
                None => (is_last && line.starts_with(b"{") && is_unfinished())
                    .then_some(Flaw::StillWritten),
            };
            Parsed {
                number,
                entries,
                flaw,
            }
        };
        self.lines
            .iter()
            .zip(self.first_number..)
            .map(parse_line)
            .collect()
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
    buffer.peek(1024).trim_ascii_start().is_empty()
}
