//! Finds where YAML or JSON starts and ends among other text, and streams it without its indentation.

use std::io::{self, Read};

use podsane_evidence::paste::is_ellipsis;
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::console::is_prompt;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::lines::peek_line;
use podsane_objects::text::sniff::resembles_objects;

/// An object, or a part of one, starts with one of these.
const FIRST_KEYS: &[&str] = &[
    "apiVersion:",
    "- apiVersion:",
    "kind:",
    "metadata:",
    "spec:",
    "items:",
];

#[derive(Clone, Copy)]
pub struct BlockStart {
    pub is_json: bool,
    /// The number of bytes before the content of the first line, which are spaces and the marks of a quotation.
    margin: usize,
    /// Where this key comes again, the next object starts.
    first_key: Option<&'static str>,
}

impl BlockStart {
    pub fn of(line: &[u8]) -> Option<Self> {
        let margin = margin_of(line);
        let content = line[margin..].trim_ascii_end();
        let first_key = FIRST_KEYS
            .iter()
            .find(|key| content.starts_with(key.as_bytes()));
        // `kubectl describe` prints an indented copy of the applied object on one line, and cuts it short.
        let is_one_line_object =
            margin == 0 && content.starts_with(b"{\"") && resembles_objects(content);
        let is_json = content == b"{" || is_one_line_object;
        (is_json || first_key.is_some()).then(|| Self {
            is_json,
            margin,
            first_key: first_key.copied().filter(|key| !key.starts_with('-')),
        })
    }

    /// Tells whether a later line, without its margin, still belongs to the block.
    fn continues(self, line: &[u8]) -> bool {
        match line.trim_ascii_end() {
            [] | [b' ' | b'\t', ..] => true,
            [first, ..] if self.is_json => b"\"}]".contains(first),
            [b'#', ..] => !is_prompt(line),
            [b'-'] | [b'-', b' ', ..] | [b'-', b'-', b'-'] => true,
            line => {
                starts_with_key(line)
                    && self
                        .first_key
                        .is_none_or(|key| !line.starts_with(key.as_bytes()))
            }
        }
    }
}

fn margin_of(line: &[u8]) -> usize {
    line.iter().take_while(|byte| b" >".contains(byte)).count()
}

/// The keys at the top of an object start with a small letter, and a sentence does not.
fn starts_with_key(line: &[u8]) -> bool {
    let length = line
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric())
        .count();
    line[0].is_ascii_lowercase() && matches!(&line[length..], [b':'] | [b':', b' ' | 0xc2, ..])
}

pub struct Block<'a, 'r> {
    buffer: &'a mut PeekBuffer<'r>,
    start: BlockStart,
    first_line: u64,
    is_at_line_start: bool,
}

impl<'a, 'r> Block<'a, 'r> {
    pub fn new(buffer: &'a mut PeekBuffer<'r>, start: BlockStart) -> Self {
        Self {
            first_line: buffer.line(),
            buffer,
            start,
            is_at_line_start: true,
        }
    }

    /// Moves past the lines that a reader has left, as it does after a fault.
    pub fn skip_rest(&mut self) {
        if !self.is_at_line_start {
            self.buffer.skip_line();
        }
        while !matches!(self.enter_line(), Ok(false)) {
            self.buffer.skip_line();
        }
    }

    /// Moves past the margin of the next line. Returns false if that line is not the block's.
    fn enter_line(&mut self) -> Result<bool, Failure> {
        let number = self.buffer.line();
        let Some(line) = peek_line(self.buffer) else {
            return Ok(false);
        };
        let own_margin = margin_of(line);
        let content = line[own_margin..].trim_ascii();
        // What is left would pass for a whole object, and the missing fields would look like faults.
        if content.len() < 16 && is_ellipsis(&String::from_utf8_lossy(content)) {
            return Err(
                Failure::new("lines of this object were left out; paste all of it").at(number),
            );
        }
        let margin = own_margin.min(self.start.margin);
        let is_inside = content.is_empty()
            || (margin == self.start.margin && self.start.continues(&line[margin..]));
        if number > self.first_line && !is_inside {
            return Ok(false);
        }
        self.buffer.advance(margin);
        Ok(true)
    }
}

impl Read for Block<'_, '_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if self.is_at_line_start && !self.enter_line()? {
            return Ok(0);
        }
        let bytes = self.buffer.peek(1);
        let bytes = &bytes[..bytes.len().min(target.len())];
        let line_end = memchr::memchr(b'\n', bytes);
        let length = line_end.map_or(bytes.len(), |at| at + 1);
        target[..length].copy_from_slice(&bytes[..length]);
        self.buffer.advance(length);
        self.is_at_line_start = line_end.is_some();
        Ok(length)
    }
}
