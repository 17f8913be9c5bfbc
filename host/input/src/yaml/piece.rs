//! Finds where a YAML document ends, and where it can be cut, by the starts of its lines.

use crate::failure::Failure;
use crate::sniff::LOGS_START;
use crate::window::Window;

/// A document that goes this far without a cut is streamed instead.
const MAX_PIECE: usize = 4 << 20;

/// Whether a line that starts with these bytes belongs to no document.
#[inline]
pub fn ends_document(line: &[u8]) -> bool {
    match line {
        [b'-', b'-', b'-', rest @ ..] | [b'.', b'.', b'.', rest @ ..] => {
            rest.first().is_none_or(u8::is_ascii_whitespace)
        }
        [b'=', ..] => line.starts_with(LOGS_START),
        // A byte order mark is left where two files were joined.
        [0xef, 0xbb, 0xbf, b'-', b'-', b'-', ..] => true,
        _ => line.is_empty(),
    }
}

/// Moves on from a fault to where the next document can start.
pub fn skip_document(window: &mut Window) {
    while !ends_document(window.peek(LOGS_START.len())) {
        window.skip_line();
    }
}

#[derive(Clone, Copy)]
pub struct Piece {
    pub length: usize,
    pub is_last: bool,
}

#[derive(Clone, Copy, Default)]
pub enum Cutter {
    #[default]
    OutsideItems,
    BeforeFirstItem,
    InItems {
        indent: usize,
    },
}

impl Cutter {
    /// The text up to the next item of the top-level `items`, or to the end of the document. None if that
    /// is too far, or if the stream breaks first.
    pub fn next(&mut self, window: &mut Window) -> Option<Piece> {
        let mut start = 0;
        loop {
            let (bytes, from) = (window.at_hand(), start);
            for end in memchr::memchr_iter(b'\n', &bytes[from..]).map(|offset| from + offset + 1) {
                let line = &bytes[start..end];
                if start > 0 && ends_document(line) {
                    return Some(Piece { length: start, is_last: true });
                }
                if self.starts_later_item(line) && start > 0 {
                    return Some(Piece { length: start, is_last: false });
                }
                start = end;
            }
            if bytes.len() > MAX_PIECE {
                return None;
            }
            if !window.extend() {
                window.check().ok()?;
                let bytes = window.at_hand();
                let length = if start > 0 && ends_document(&bytes[start..]) { start } else { bytes.len() };
                return Some(Piece { length, is_last: true });
            }
        }
    }

    #[inline]
    fn starts_later_item(&mut self, line: &[u8]) -> bool {
        let has_dash_at = |indent: usize| {
            matches!(line.get(indent..), Some([b'-', b' ' | b'\r' | b'\n', ..]))
                && line[..indent].iter().all(|&byte| byte == b' ')
        };
        match (*self, line[0]) {
            (Self::InItems { indent }, _) if has_dash_at(indent) => return true,
            (Self::BeforeFirstItem, _) if !matches!(line.trim_ascii_start(), [] | [b'#', ..]) => {
                let indent = line.len() - line.trim_ascii_start().len();
                *self = if has_dash_at(indent) { Self::InItems { indent } } else { Self::OutsideItems };
            }
            (_, b' ' | b'\t' | b'#' | b'\r' | b'\n') => {}
            _ if line.trim_ascii_end() == b"items:" => *self = Self::BeforeFirstItem,
            _ => *self = Self::OutsideItems,
        }
        false
    }
}

/// The characters up to the end of the document.
pub struct Characters<'a, 'r> {
    window: &'a mut Window<'r>,
    at_line_start: bool,
}

impl<'a, 'r> Characters<'a, 'r> {
    pub fn new(window: &'a mut Window<'r>) -> Self {
        Self { window, at_line_start: false }
    }

    pub fn line(&self) -> u64 {
        self.window.line()
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<char>, Failure> {
        let bytes = self.window.peek(LOGS_START.len());
        let (character, length) = match bytes.first() {
            None => return self.window.check().map(|()| None),
            Some(_) if self.at_line_start && ends_document(bytes) => return Ok(None),
            Some(&byte) if byte.is_ascii() => (char::from(byte), 1),
            Some(_) => {
                let valid =
                    bytes[..bytes.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
                // kubectl too reads on past a letter that was saved as Latin-1.
                valid.map_or((char::REPLACEMENT_CHARACTER, 1), |character| (character, character.len_utf8()))
            }
        };
        self.window.advance(length);
        self.at_line_start = character == '\n';
        Ok(Some(character))
    }
}
