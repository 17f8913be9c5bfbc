//! The fast path: the block style that kubectl prints, and nothing else. On a dump, the general parser would take most
//! of a run.
//!
//! Every function gives None at the first thing that it does not fully understand, valid or not. The
//! general parser then reads the same text, and has the last word.

use std::borrow::Cow;

use podsane_objects::json::token::{equal, lanes};
use podsane_objects::json::write_string;
use podsane_objects::text::buffer::count_lines;

use super::scalar;

/// This bounds the recursion.
const MAX_DEPTH: usize = 64;
/// YAML allows no key of over 1,024 characters without a `?`.
const MAX_KEY: usize = 1000;

/// Appends the JSON of a map, with each key and list element on the line that it has in `text`.
pub fn transcode(text: &str, json: &mut Vec<u8>) -> Option<()> {
    if !text.ends_with('\n') || !is_ordinary(text) {
        return None;
    }
    let mut block = Block {
        text,
        bytes: text.as_bytes(),
        at: 0,
        column: None,
        pending_breaks: 0,
        json,
    };
    block.find_content();
    if block.column != Some(0) {
        return None;
    }
    let first = block.token()?;
    block.map(0, first, 0)?;
    block.column.is_none().then_some(())
}

/// An ordinary text has no tab or control character, and none that some parsers take for a line break or a mark.
/// It has no no-break space either, since only the general parser refuses one that stands for a space.
fn is_ordinary(text: &str) -> bool {
    let is_plain_ascii = text.bytes().fold(true, |plain, byte| {
        plain & (matches!(byte, b' '..=b'~') | (byte == b'\n'))
    });
    let is_special = |c: char| {
        matches!(
            c,
            '\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    is_plain_ascii
        || text
            .chars()
            .all(|c| c == '\n' || !(c.is_control() || is_special(c)))
}

/// The text ends with a line break, so a scan along a line never runs past its end.
struct Block<'a> {
    text: &'a str,
    bytes: &'a [u8],
    at: usize,
    /// The current line has its first content in this column. It is None at the end of the text.
    column: Option<usize>,
    /// This many line breaks have been passed, and not yet written to the JSON.
    pending_breaks: u64,
    json: &'a mut Vec<u8>,
}

/// A scalar that has been stepped over, with its colon if it is a key.
struct Token<'a> {
    text: Cow<'a, str>,
    is_plain: bool,
    needs_escapes: bool,
    is_key: bool,
}

impl<'a> Block<'a> {
    #[inline(always)]
    fn spaces(&self, from: usize) -> usize {
        let mut at = from;
        while let Some(chunk) = lanes(self.bytes, at) {
            let run = equal(chunk, b' ').to_bitmask().trailing_ones() as usize;
            at += run;
            if run < 16 {
                return at - from;
            }
        }
        at - from
            + self.bytes[at..]
                .iter()
                .take_while(|&&byte| byte == b' ')
                .count()
    }

    fn line_end(&self, from: usize) -> usize {
        memchr::memchr(b'\n', &self.bytes[from..]).map_or(self.bytes.len(), |offset| from + offset)
    }

    /// From the start of a line, moves past blank lines and comments.
    #[inline(always)]
    fn find_content(&mut self) {
        loop {
            let column = self.spaces(self.at);
            self.at += column;
            match self.bytes.get(self.at) {
                Some(b'\n' | b'#') => {
                    self.at = self.line_end(self.at) + 1;
                    self.pending_breaks += 1;
                }
                found => return self.column = found.map(|_| column),
            }
        }
    }

    /// Moves to the next line with content, if the rest of this one has none.
    #[inline(always)]
    fn finish_line(&mut self) -> Option<()> {
        if self.bytes[self.at] != b'\n' {
            self.at += self.spaces(self.at);
            match self.bytes[self.at] {
                b'\n' => {}
                b'#' if self.bytes[self.at - 1] == b' ' => self.at = self.line_end(self.at),
                _ => return None,
            }
        }
        self.at += 1;
        self.pending_breaks += 1;
        self.find_content();
        Some(())
    }

    #[inline(always)]
    fn write_breaks(&mut self) {
        for _ in 0..std::mem::take(&mut self.pending_breaks) {
            self.json.push(b'\n');
        }
    }

    #[inline(always)]
    fn is_blank(&self, at: usize) -> bool {
        matches!(self.bytes[at], b' ' | b'\n')
    }

    #[inline(always)]
    fn at_dash(&self) -> bool {
        self.bytes[self.at] == b'-' && self.is_blank(self.at + 1)
    }

    fn map(&mut self, column: usize, first: Token, depth: usize) -> Option<()> {
        self.write_breaks();
        self.json.push(b'{');
        let mut key = first;
        loop {
            self.write_key(&key)?;
            self.member_value(column, depth + 1)?;
            if self.column != Some(column) {
                self.json.push(b'}');
                return (self.column < Some(column)).then_some(());
            }
            self.json.push(b',');
            self.write_breaks();
            key = self.token()?;
        }
    }

    #[inline(always)]
    fn member_value(&mut self, column: usize, depth: usize) -> Option<()> {
        self.at += self.spaces(self.at);
        if !matches!(self.bytes[self.at], b'\n' | b'#') {
            return self.inline_value(column, None, depth);
        }
        self.finish_line()?;
        match self.column {
            _ if depth > MAX_DEPTH => None,
            Some(inner) if inner >= column && self.at_dash() => self.list(inner, depth),
            Some(inner) if inner > column => {
                let first = self.token()?;
                self.map(inner, first, depth)
            }
            _ => {
                self.json.extend_from_slice(b"null");
                Some(())
            }
        }
    }

    fn list(&mut self, column: usize, depth: usize) -> Option<()> {
        self.json.push(b'[');
        loop {
            self.write_breaks();
            let offset = 1 + self.spaces(self.at + 1);
            self.at += offset;
            self.inline_value(column, Some(column + offset), depth + 1)?;
            if self.column != Some(column) || !self.at_dash() {
                self.json.push(b']');
                return (self.column <= Some(column)).then_some(());
            }
            self.json.push(b',');
        }
    }

    /// Reads a value that starts on the line of its key or dash. After a dash, a map may start at `map_column`.
    #[inline(always)]
    fn inline_value(
        &mut self,
        parent: usize,
        map_column: Option<usize>,
        depth: usize,
    ) -> Option<()> {
        match &self.bytes[self.at..] {
            empty @ ([b'{', b'}', ..] | [b'[', b']', ..]) => {
                self.json.extend_from_slice(&empty[..2]);
                self.at += 2;
                return self.finish_line();
            }
            [b'|', ..] => return self.literal(parent),
            _ => {}
        }
        self.column = Some(parent);
        let mut token = self.token()?;
        if token.is_key {
            return self.map(map_column?, token, depth);
        }
        let mut end = self.at;
        self.finish_line()?;
        while token.is_plain && self.column > Some(parent) {
            // Only a bare line break folds into a space.
            if self.bytes[end] != b'\n' || self.at != end + 1 + self.column? {
                return None;
            }
            let more = self.plain().filter(|more| !more.is_key)?;
            token.text.to_mut().extend([" ", &more.text]);
            token.needs_escapes |= more.needs_escapes;
            end = self.at;
            self.finish_line()?;
        }
        self.write_value(&token);
        Some(())
    }

    #[inline(always)]
    fn write_value(&mut self, token: &Token) {
        match token
            .is_plain
            .then(|| scalar::resolve(&token.text))
            .flatten()
        {
            Some(literal) => self.json.extend_from_slice(literal.as_bytes()),
            None => self.write_text(token),
        }
    }

    #[inline(always)]
    fn write_key(&mut self, key: &Token) -> Option<()> {
        if !key.is_key || key.text == "<<" {
            return None;
        }
        match key.is_plain.then(|| scalar::resolve(&key.text)).flatten() {
            Some(literal) => write_string(self.json, &literal),
            None => self.write_text(key),
        }
        self.json.push(b':');
        Some(())
    }

    #[inline(always)]
    fn write_text(&mut self, token: &Token) {
        if token.needs_escapes {
            return write_string(self.json, &token.text);
        }
        self.json.push(b'"');
        self.json.extend_from_slice(token.text.as_bytes());
        self.json.push(b'"');
    }

    #[inline(always)]
    fn token(&mut self) -> Option<Token<'a>> {
        let start = self.at;
        let token = match self.bytes[start] {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' => self.plain(),
            b'"' | b'\'' => self.quoted(),
            b'-' if self.is_blank(start + 1) => None,
            b'-' | b'.'
                if matches!(
                    &self.bytes[start..],
                    [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..]
                ) =>
            {
                None
            }
            b'\n' | b'#' | b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' => None,
            b'&' | b'*' | b'!' | b'|' | b'>' | b'%' | b'@' | b'`' => None,
            _ => self.plain(),
        }?;
        (!token.is_key || self.at - start <= MAX_KEY).then_some(token)
    }

    /// Reads one line of an unquoted scalar.
    #[inline(always)]
    fn plain(&mut self) -> Option<Token<'a>> {
        let start = self.at;
        let mut at = self.at;
        let mut needs_escapes = false;
        let is_key = loop {
            while let Some(chunk) = lanes(self.bytes, at) {
                let ends = equal(chunk, b'\n') | equal(chunk, b':') | equal(chunk, b'#');
                let special = (ends | equal(chunk, b'"') | equal(chunk, b'\\')).to_bitmask();
                if special != 0 {
                    at += special.trailing_zeros() as usize;
                    break;
                }
                at += 16;
            }
            match self.bytes[at] {
                b'\n' => break false,
                b':' if self.is_blank(at + 1) => break true,
                b'#' if self.bytes[at - 1] == b' ' => break false,
                b'"' | b'\\' => needs_escapes = true,
                _ => {}
            }
            at += 1;
        };
        let text = self.text.get(start..at)?.trim_ascii_end();
        self.at = if is_key { at + 1 } else { start + text.len() };
        Some(Token {
            text: text.into(),
            is_plain: true,
            needs_escapes,
            is_key,
        })
    }

    fn quoted(&mut self) -> Option<Token<'a>> {
        let start = self.at;
        let quote = self.bytes[self.at];
        let mut at = start + 1;
        let mut is_verbatim = true;
        loop {
            at += memchr::memchr3(quote, b'\\', b'\n', &self.bytes[at..])?;
            match (self.bytes[at], *self.bytes.get(at + 1)?) {
                (b'\'', b'\'') => at += 2,
                (b'\\', b'"' | b'\\' | b'n' | b'r' | b't') if quote == b'"' => at += 2,
                (b'\\', _) if quote == b'\'' => at += 1,
                (b'\\', _) => return None,
                (b'\n', _) => {
                    let indent = self.spaces(at + 1);
                    at += 1 + indent;
                    if Some(indent) <= self.column || *self.bytes.get(at)? == b'\n' {
                        return None;
                    }
                }
                _ => break,
            }
            is_verbatim = false;
        }
        let is_key = self.bytes[at + 1] == b':' && self.is_blank(at + 2);
        self.at = at + 1 + usize::from(is_key);
        let mut text = Cow::Borrowed(&self.text[start + 1..at]);
        if !is_verbatim {
            let breaks = count_lines(text.as_bytes());
            if is_key && breaks > 0 {
                return None;
            }
            self.pending_breaks += breaks;
            let folded = fold(&self.text[start..=at]);
            text = match quote {
                b'"' => serde_json::from_str(&folded).ok()?,
                _ => folded[1..folded.len() - 1].replace("''", "'").into(),
            };
        }
        Some(Token {
            text,
            is_plain: false,
            needs_escapes: !is_verbatim || quote == b'\'',
            is_key,
        })
    }

    /// A `|` or `|-` scalar that starts with text and has no line of spaces alone.
    fn literal(&mut self, parent: usize) -> Option<()> {
        let strips = self.bytes[self.at + 1] == b'-';
        self.at += 1 + usize::from(strips);
        if self.bytes[self.at] != b'\n' {
            return None;
        }
        self.at += 1;
        let start = self.at;
        let indent = self.spaces(self.at);
        if indent <= parent {
            return None;
        }
        let mut text = String::new();
        while self.at < self.bytes.len() {
            let spaces = self.spaces(self.at);
            let end = self.line_end(self.at);
            match (spaces, self.at + spaces == end) {
                (0, true) => text.push('\n'),
                (_, true) => return None,
                _ if spaces >= indent => text.push_str(&self.text[self.at + indent..=end]),
                _ if spaces > parent => return None,
                _ => break,
            }
            self.at = end + 1;
        }
        text.truncate(text.trim_end_matches('\n').len() + usize::from(!strips));
        write_string(self.json, &text);
        self.pending_breaks += 1 + count_lines(&self.bytes[start..self.at]);
        self.find_content();
        Some(())
    }
}

/// Each line break, with the spaces around it, becomes one space.
fn fold(quoted: &str) -> Cow<'_, str> {
    if !quoted.contains('\n') {
        return quoted.into();
    }
    quoted
        .split('\n')
        .map(|line| line.trim_matches(' '))
        .collect::<Vec<_>>()
        .join(" ")
        .into()
}
