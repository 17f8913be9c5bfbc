//! Reads a log's lines in batches, and parses the batches on all cores.

use std::ops::Range;

use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::file::File;
use podsane_objects::text::limits::InputLimits;

use super::entries::{EntryParser, LineError, LineReader};
use super::parallel::map_in_order;
use super::unread::{Place, UnreadLines};
use crate::remarks::Remarks;

/// A batch of this size fits the second-level cache.
const BATCH_BYTES: usize = 256 << 10;
/// The longest time that a container runtime writes before a line, with its zone.
const MAX_TIME_BYTES: usize = "2026-03-02T02:13:00.123456789+01:00".len();

/// Hands each entry to `take`, in the order of the lines. The remarks name the lines that were not
/// read.
pub fn read_entries<P: EntryParser>(
    parser: &P,
    file: &File,
    buffer: &mut PeekBuffer,
    limits: &InputLimits,
    mut take: impl FnMut(P::Entry),
) -> Remarks {
    let mut unread = UnreadLines::new(file, P::NAME, limits);
    let batches = Batches {
        buffer,
        longest: limits.object_bytes(),
        partial: [None, None],
    };
    map_in_order(
        batches,
        &|batch: Batch| batch.parse(parser),
        |(entries, errors)| {
            entries.into_iter().for_each(&mut take);
            for (place, error) in errors {
                unread.add(place, error);
            }
        },
    );
    let mut remarks = unread.into_remarks();
    if let Err(failure) = buffer.check() {
        let problem = file.notice(failure.line, failure.message);
        remarks.problems.push(problem);
    }
    remarks
}

/// Buffers the next line whole, and returns its length. None if it is longer than `longest`.
pub fn line_length(buffer: &mut PeekBuffer, longest: usize) -> Option<usize> {
    let mut searched = 0;
    loop {
        let bytes = buffer.buffered();
        let length = memchr::memchr(b'\n', &bytes[searched..]).map(|offset| searched + offset);
        searched = bytes.len();
        if length.is_some() || searched > longest || !buffer.extend() {
            return Some(length.unwrap_or(searched)).filter(|&length| length <= longest);
        }
    }
}

/// Whole lines, as much work as is worth handing to another thread.
#[derive(Default)]
struct Batch {
    text: Vec<u8>,
    /// Each line's range in `text`, which is None for a line that is too long.
    lines: Vec<(Place, Option<Range<usize>>)>,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.text.len() + size_of_val(&self.lines[..]) >= BATCH_BYTES
    }

    fn push(&mut self, number: u64, line: Option<&[u8]>) {
        let start = self.text.len();
        self.text.extend_from_slice(line.unwrap_or_default());
        let place = Place {
            number,
            is_last: false,
        };
        self.lines
            .push((place, line.map(|_| start..self.text.len())));
    }

    fn parse<P: EntryParser>(self, parser: &P) -> (Vec<P::Entry>, Vec<(Place, LineError)>) {
        let mut entries = Vec::new();
        let mut errors = Vec::new();
        for (place, range) in self.lines {
            let mut reader = LineReader {
                parser,
                number: place.number,
                entries: &mut entries,
            };
            let result = match range {
                Some(range) => reader.read(&self.text[range]),
                None => Err(LineError::TooLong),
            };
            errors.extend(result.err().map(|error| (place, error)));
        }
        (entries, errors)
    }
}

struct Batches<'b, 'r> {
    buffer: &'b mut PeekBuffer<'r>,
    longest: usize,
    /// For stdout and stderr, the pieces so far of a line that a container runtime has split.
    partial: [Option<PartialLine>; 2],
}

struct PartialLine {
    number: u64,
    text: Vec<u8>,
}

impl Iterator for Batches<'_, '_> {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        let mut batch = Batch::default();
        self.buffer.peek(1).first()?;
        batch.text.reserve(BATCH_BYTES + BATCH_BYTES / 4);
        while !batch.is_full() {
            self.read_line(&mut batch);
            if self.buffer.peek(1024).trim_ascii_start().is_empty() {
                self.end(&mut batch);
                break;
            }
        }
        Some(batch)
    }
}

impl Batches<'_, '_> {
    fn read_line(&mut self, batch: &mut Batch) {
        let number = self.buffer.line();
        let length = line_length(self.buffer, self.longest);
        let line = length.map(|length| &self.buffer.buffered()[..length]);
        match line.and_then(RuntimeLine::parse) {
            None => batch.push(number, line),
            Some(piece) => {
                let partial = &mut self.partial[usize::from(piece.is_stderr)];
                let joined = partial.get_or_insert(PartialLine {
                    number,
                    text: Vec::new(),
                });
                if joined.text.len() <= self.longest {
                    joined.text.extend_from_slice(piece.text);
                }
                if let Some(whole) = partial.take_if(|_| piece.is_final) {
                    whole.add_to(batch, self.longest);
                }
            }
        }
        self.buffer.advance(length.unwrap_or(0));
        self.buffer.skip_line();
    }

    /// Only white space follows.
    fn end(&mut self, batch: &mut Batch) {
        for partial in self.partial.iter_mut().filter_map(Option::take) {
            partial.add_to(batch, self.longest);
        }
        if let Some((place, _)) = batch.lines.last_mut() {
            place.is_last = true;
        }
    }
}

impl PartialLine {
    fn add_to(self, batch: &mut Batch, longest: usize) {
        let line = Some(&self.text[..]).filter(|text| text.len() <= longest);
        batch.push(self.number, line);
    }
}

/// A line of a container's log file, as in `2026-03-02T02:13:00.1Z stdout P {"kind":`. A runtime
/// splits a long line into pieces, and marks the last with F and the others with P.
struct RuntimeLine<'t> {
    is_stderr: bool,
    is_final: bool,
    text: &'t [u8],
}

impl<'t> RuntimeLine<'t> {
    fn parse(line: &'t [u8]) -> Option<Self> {
        let mut start = line.iter().take(MAX_TIME_BYTES + 1);
        let time_length = start.position(|&byte| byte == b' ')?;
        let (stream, rest) = line[time_length..].split_at_checked(" stdout ".len())?;
        let is_stderr = match stream {
            b" stdout " => false,
            b" stderr " => true,
            _ => return None,
        };
        let [tag @ (b'P' | b'F'), b' ', text @ ..] = rest else {
            return None;
        };
        line[0].is_ascii_digit().then_some(Self {
            is_stderr,
            is_final: *tag == b'F',
            // A carriage return is not the program's, and must not end up inside a joined line.
            text: text.strip_suffix(b"\r").unwrap_or(text),
        })
    }
}
