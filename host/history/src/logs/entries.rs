//! Finds the entries in one line of a log.
//!
//! An entry is a JSON map. It may follow a prefix or another entry, and a log shipper may have put
//! it inside a record of its own. Whatever else the line holds is an error, so that no entry is
//! lost in silence.

use memchr::memmem;
use podsane_objects::json::members::{members, parse};
use podsane_objects::json::token::{self, Fault};
use podsane_objects::text::console::is_console_message;
use podsane_objects::text::sniff::{contains, resembles_objects};
use serde_json::value::RawValue;

/// Real log shippers wrap an entry in two or three levels. Each level is scanned again.
const MAX_WRAPPERS: usize = 8;
/// How many words a container runtime, journald or kubectl may put before a program's own text.
const MAX_PREFIX_WORDS: usize = 6;

/// The entries of one format of log.
pub trait EntryParser: Sync {
    type Entry: Send;

    /// What the user calls an entry, as in "audit event".
    const NAME: &'static str;
    /// How an entry starts, as its program writes it. Reading goes on from there after damage.
    const START: &'static str;
    /// The quoted key of an entry's time.
    const TIME_KEY: &'static str;

    /// Whether the text holds a word that few texts but an entry hold. It may be inside a string.
    fn is_marked(text: &[u8]) -> bool;

    /// Parses the map that `json` starts with, and also returns the text after it.
    fn parse<'j>(
        &self,
        json: &'j [u8],
        line: u64,
    ) -> Result<(Parsed<Self::Entry>, &'j [u8]), LineError>;
}

/// What a valid JSON map turns out to be.
pub enum Parsed<E> {
    Entry(E),
    /// It has some fields of an entry, but not this one.
    Incomplete(&'static str),
    /// Another message of the program that writes the log.
    Message,
    Unknown,
}

/// Why a line, or a part of it, was not read.
#[derive(Debug)]
pub enum LineError {
    Json(Fault),
    /// An entry is valid JSON, but is wrong in the way that the text says.
    Content(String),
    /// The text is the middle or the end of an entry.
    MissingStart,
    TooLong,
    /// The text looks like a part of a dump.
    Objects,
    /// The text is neither an entry nor a known kind of log message.
    Unknown,
}

impl From<token::Stop> for LineError {
    fn from(stop: token::Stop) -> Self {
        Self::Json(stop.fault)
    }
}

/// The line from its first brace on. Container runtimes and `kubectl logs` put a prefix before it.
pub fn json_part(line: &[u8]) -> &[u8] {
    let start = memchr::memchr(b'{', line).unwrap_or(line.len());
    line[start..].trim_ascii_end()
}

/// Whether the line is a message such as klog's, with or without a prefix.
pub fn is_console_line(line: &[u8]) -> bool {
    let prefix = &line[..memchr::memchr2(b'{', b'"', line).unwrap_or(line.len())];
    let later_words = memchr::memchr_iter(b' ', prefix).map(|space| space + 1);
    let mut starts = [0].into_iter().chain(later_words.take(MAX_PREFIX_WORDS));
    starts.any(|start| is_console_message(&line[start..]) || line[start..].starts_with(b"Trace["))
}

/// Whether text outside any map looks like a piece of one.
fn is_fragment(text: &[u8]) -> bool {
    text.ends_with(b"}")
        || text.ends_with(b"\":")
        || ["\":\"", "\":[", "\":{", "\",\""]
            .iter()
            .any(|sign| contains(text, sign))
}

/// Collects the entries of one line.
pub struct LineReader<'a, P: EntryParser> {
    pub parser: &'a P,
    pub number: u64,
    pub entries: &'a mut Vec<P::Entry>,
}

impl<P: EntryParser> LineReader<'_, P> {
    /// Whole entries are collected even if another part of the line is an error.
    pub fn read(&mut self, line: &[u8]) -> Result<(), LineError> {
        let is_indented = line.starts_with(b" ") || line.starts_with(b"\t");
        let result = match line.trim_ascii() {
            // These are lines of indented JSON, such as a dump after the log.
            b"{" | b"}" => Err(LineError::Unknown),
            text if is_indented && !text.is_empty() && !P::is_marked(text) => {
                Err(LineError::Unknown)
            }
            text => self.read_text(text, 0),
        };
        match result {
            Err(LineError::Unknown) if resembles_objects(line) => Err(LineError::Objects),
            other => other,
        }
    }

    fn read_text(&mut self, text: &[u8], wrappers: usize) -> Result<(), LineError> {
        let is_message = |text| is_console_line(text) && !P::is_marked(text);
        // The entries may be the items of a list, one on each line.
        if matches!(text, b"" | b"[" | b"]") || is_message(text) {
            return Ok(());
        }
        let mut rest = json_part(text);
        if is_fragment(&text[..text.len() - rest.len()]) {
            self.recover(rest);
            return Err(LineError::MissingStart);
        }
        if !rest.starts_with(b"{\"") && !P::is_marked(rest) {
            return Err(LineError::Unknown);
        }
        let mut result = Ok(());
        while rest.starts_with(b"{") {
            let (parsed, after) = self
                .parser
                .parse(rest, self.number)
                .inspect_err(|_| self.recover(&rest[1..]))?;
            let map = &rest[..rest.len() - after.len()];
            result = result.and(self.take(parsed, map, wrappers));
            let after = after.trim_ascii_start();
            rest = after.strip_prefix(b",").unwrap_or(after).trim_ascii_start();
        }
        if is_fragment(rest) && !is_message(rest) || P::is_marked(rest) {
            self.recover(rest);
            return Err(LineError::MissingStart);
        }
        result
    }

    /// Keeps an entry, or else looks for entries inside the map.
    fn take(
        &mut self,
        parsed: Parsed<P::Entry>,
        map: &[u8],
        wrappers: usize,
    ) -> Result<(), LineError> {
        let if_none_inside = match parsed {
            Parsed::Entry(entry) => {
                self.entries.push(entry);
                return Ok(());
            }
            Parsed::Incomplete(field) => Err(LineError::Content(format!(
                "this {} has no `{field}`",
                P::NAME
            ))),
            Parsed::Message => Ok(()),
            Parsed::Unknown => Err(LineError::Unknown),
        };
        let before = self.entries.len();
        self.read_wrapped(members(map).map(|(_, value)| value).collect(), wrappers)?;
        if self.entries.len() > before {
            return Ok(());
        }
        if_none_inside
    }

    /// Reads those of the JSON values that hold an entry, as a map or as text in a string.
    fn read_wrapped(&mut self, values: Vec<&[u8]>, wrappers: usize) -> Result<(), LineError> {
        let mut result = Ok(());
        for value in values.into_iter().filter(|value| P::is_marked(value)) {
            let inner = match value.first() {
                _ if wrappers == MAX_WRAPPERS => Err(LineError::Json(Fault::TooDeep)),
                Some(b'[') => {
                    let items: Vec<&RawValue> = parse(value).unwrap_or_default();
                    let items = items.into_iter().map(|item| item.get().as_bytes());
                    self.read_wrapped(items.collect(), wrappers + 1)
                }
                Some(b'"') => {
                    let text = token::text(value, 0).unwrap_or_default();
                    self.read_text(text.trim().as_bytes(), wrappers + 1)
                }
                _ => self.read_text(value, wrappers + 1),
            };
            result = result.and(inner);
        }
        result
    }

    /// Collects the whole entries in damaged text. The caller reports the damage.
    fn recover(&mut self, text: &[u8]) {
        let mut starts = memmem::find_iter(text, P::START).peekable();
        while let Some(start) = starts.next() {
            let end = starts.peek().copied().unwrap_or(text.len());
            if let Ok((Parsed::Entry(entry), _)) = self.parser.parse(&text[start..end], self.number)
            {
                self.entries.push(entry);
            }
        }
    }
}
