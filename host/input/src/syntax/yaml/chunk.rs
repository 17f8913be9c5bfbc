//! Finds where a YAML document ends, and where it can be cut, by the starts of its lines.

use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::console::{DUMP_END, LOGS_START};
use podsane_objects::text::failure::Failure;

/// A document that goes this far without a cut is streamed instead.
const MAX_CHUNK: usize = 4 << 20;

/// Tells whether a line that starts with these bytes belongs to no document.
#[inline]
pub fn ends_document(line: &[u8]) -> bool {
    match line {
        [b'-', b'-', b'-', rest @ ..] | [b'.', b'.', b'.', rest @ ..] => {
            rest.first().is_none_or(u8::is_ascii_whitespace)
        }
        [b'=', ..] => line.starts_with(LOGS_START),
        [b'C', ..] => line.starts_with(DUMP_END),
        // A byte order mark is left where two files were joined.
        [0xef, 0xbb, 0xbf, b'-', b'-', b'-', ..] => true,
        _ => line.is_empty(),
    }
}

/// Moves on from a fault to where the next document can start.
pub fn skip_document(buffer: &mut PeekBuffer) {
    while !ends_document(buffer.peek(LOGS_START.len())) {
        buffer.skip_line();
    }
}

#[derive(Clone, Copy)]
pub struct Chunk {
    pub length: usize,
    pub is_last: bool,
}

#[derive(Clone, Copy, Default)]
pub enum Chunker {
    #[default]
    OutsideItems,
    BeforeFirstItem,
    InItems {
        indent: usize,
    },
}

impl Chunker {
    /// The text up to the next item of the top-level `items`, or to the end of the document. None if that
    /// is too far, or if the stream breaks first.
    pub fn next(&mut self, buffer: &mut PeekBuffer) -> Option<Chunk> {
        let mut start = 0;
        loop {
            let bytes = buffer.buffered();
            let from = start;
            for end in memchr::memchr_iter(b'\n', &bytes[from..]).map(|offset| from + offset + 1) {
                let line = &bytes[start..end];
                if start > 0 && ends_document(line) {
                    return Some(Chunk {
                        length: start,
                        is_last: true,
                    });
                }
                if self.starts_later_item(line) && start > 0 {
                    return Some(Chunk {
                        length: start,
                        is_last: false,
                    });
                }
                start = end;
            }
            if bytes.len() > MAX_CHUNK {
                return None;
            }
            if !buffer.extend() {
                buffer.check().ok()?;
                let bytes = buffer.buffered();
                let length = if start > 0 && ends_document(&bytes[start..]) {
                    start
                } else {
                    bytes.len()
                };
                return Some(Chunk {
                    length,
                    is_last: true,
                });
            }
        }
    }

    /// Tells whether the text starts with another item of the list that it is in.
    #[inline]
    fn is_at_item(self, text: &[u8]) -> bool {
        matches!(self, Self::InItems { indent } if has_dash_at(text, indent))
    }

    #[inline]
    fn starts_later_item(&mut self, line: &[u8]) -> bool {
        match (*self, line[0]) {
            _ if self.is_at_item(line) => return true,
            (Self::BeforeFirstItem, _) if !matches!(line.trim_ascii_start(), [] | [b'#', ..]) => {
                let indent = line.len() - line.trim_ascii_start().len();
                *self = if has_dash_at(line, indent) {
                    Self::InItems { indent }
                } else {
                    Self::OutsideItems
                };
            }
            (_, b' ' | b'\t' | b'#' | b'\r' | b'\n') => {}
            _ if line.trim_ascii_end() == b"items:" => *self = Self::BeforeFirstItem,
            _ => *self = Self::OutsideItems,
        }
        false
    }
}

#[inline]
fn has_dash_at(line: &[u8], indent: usize) -> bool {
    matches!(line.get(indent..), Some([b'-', b' ' | b'\r' | b'\n', ..]))
        && line[..indent].iter().all(|&byte| byte == b' ')
}

/// The characters up to the end of the document.
pub struct Characters<'a, 'r> {
    buffer: &'a mut PeekBuffer<'r>,
    at_line_start: bool,
}

impl<'a, 'r> Characters<'a, 'r> {
    pub fn new(buffer: &'a mut PeekBuffer<'r>) -> Self {
        Self {
            buffer,
            at_line_start: false,
        }
    }

    pub fn line(&self) -> u64 {
        self.buffer.line()
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<char>, Failure> {
        let bytes = self.buffer.peek(LOGS_START.len());
        let (character, length) = match bytes.first() {
            None => return self.buffer.check().map(|()| None),
            Some(_) if self.at_line_start && ends_document(bytes) => return Ok(None),
            Some(&byte) if byte.is_ascii() => (char::from(byte), 1),
            Some(_) => {
                let valid = bytes[..bytes.len().min(4)]
                    .utf8_chunks()
                    .next()
                    .and_then(|chunk| chunk.valid().chars().next());
                // kubectl too reads on past a letter that was saved as Latin-1.
                valid.map_or((char::REPLACEMENT_CHARACTER, 1), |character| {
                    (character, character.len_utf8())
                })
            }
        };
        self.buffer.advance(length);
        self.at_line_start = character == '\n';
        Ok(Some(character))
    }
}
