//! A cursor in JSON text. It reads punctuation, plain strings and small integers itself, and leaves
//! escapes, other numbers and the values that nobody wants to serde_json.
//!
//! With serde_json's visitors in its place, the policy takes about 35% more processor time on the
//! benchmark's varied cluster. On a large dump, the policy's time is most of a run.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeOwned, IgnoredAny};

/// The reader holds the cause.
pub(crate) struct Failed;

pub(crate) type Read<T = ()> = Result<T, Failed>;

pub(crate) struct Reader<'a> {
    text: &'a str,
    at: usize,
    cause: String,
    /// The field at fault, which grows from its end as the failure travels outwards.
    path: String,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            cause: String::new(),
            path: String::new(),
        }
    }

    /// The field and the cause of the failure.
    pub(crate) fn error(self) -> String {
        if self.path.is_empty() {
            self.cause
        } else {
            format!("{}: {}", self.path.trim_start_matches('.'), self.cause)
        }
    }

    /// Moves past white space, and gives the next byte, or zero at the end.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        match self.text.as_bytes().get(self.at) {
            Some(&byte) if byte > b' ' => byte,
            _ => self.peek_past_space(),
        }
    }

    #[cold]
    fn peek_past_space(&mut self) -> u8 {
        self.at += self
            .rest()
            .iter()
            .take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
            .count();
        self.rest().first().copied().unwrap_or(0)
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// Moves past `word` if it comes next.
    #[inline(always)]
    pub(crate) fn eat(&mut self, word: &str) -> bool {
        let is_next = self.rest().starts_with(word.as_bytes());
        self.at += if is_next { word.len() } else { 0 };
        is_next
    }

    /// Moves past `earlier`, the text of a map, if the same text comes next.
    pub(crate) fn eat_again(&mut self, earlier: &str) -> bool {
        !earlier.is_empty() && self.eat(earlier)
    }

    pub(crate) fn position(&self) -> usize {
        self.at
    }

    pub(crate) fn text_from(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }

    pub(crate) fn end(&mut self) -> Read {
        self.peek();
        if self.rest().is_empty() {
            Ok(())
        } else {
            Err(self.fail(&"trailing characters"))
        }
    }

    /// Moves to the next entry of the map or list that `closer` ends, or else past `closer`.
    /// `is_first` says that the opening bracket comes next.
    #[inline(always)]
    pub(crate) fn has_entry(&mut self, closer: u8, is_first: bool) -> Read<bool> {
        self.at += usize::from(is_first);
        match self.peek() {
            next if next == closer => {
                self.at += 1;
                Ok(false)
            }
            _ if is_first => Ok(true),
            b',' => {
                self.at += 1;
                Ok(true)
            }
            _ => Err(self.fail(&"expected `,` or a closing bracket")),
        }
    }

    /// The next key of a map, with the cursor at its value. None at the map's end.
    #[inline(always)]
    pub(crate) fn key(&mut self, is_first: bool) -> Read<Option<Cow<'a, str>>> {
        let start = self.at + 2;
        let end = match self.rest() {
            [b'}', ..] => {
                self.at += 1;
                return Ok(None);
            }
            [before, b'"', ..] if is_first || *before == b',' => self.plain_end(start),
            _ => return self.unusual_key(is_first),
        };
        match (self.text.as_bytes().get(end..), self.text.get(start..end)) {
            (Some([b'"', b':', ..]), Some(key)) => {
                self.at = end + 2;
                Ok(Some(key.into()))
            }
            _ => self.unusual_key(is_first),
        }
    }

    /// For one with white space or escapes, or near the end of the text.
    #[inline(never)]
    fn unusual_key(&mut self, is_first: bool) -> Read<Option<Cow<'a, str>>> {
        if !self.has_entry(b'}', is_first)? {
            return Ok(None);
        }
        if self.peek() != b'"' {
            return Err(self.fail(&"expected a key"));
        }
        let key = self.string()?;
        if self.peek() != b':' {
            return Err(self.fail(&"expected `:`"));
        }
        self.at += 1;
        Ok(Some(key))
    }

    /// The first quote or backslash from `start` on, or else some place in the last 8 bytes.
    #[inline(always)]
    fn plain_end(&self, start: usize) -> usize {
        const ONES: u64 = u64::MAX / 0xff;
        // The top bit of the first byte that equals `byte`, and perhaps of later ones.
        let find = |word: u64, byte: u8| {
            let difference = word ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        let bytes = self.text.as_bytes();
        let mut end = start;
        while let Some(word) = bytes
            .get(end..)
            .and_then(<[u8]>::first_chunk)
            .copied()
            .map(u64::from_le_bytes)
        {
            let special = find(word, b'"') | find(word, b'\\');
            end += special.trailing_zeros() as usize / 8;
            if special != 0 {
                break;
            }
        }
        end
    }

    /// The string whose opening quote comes next.
    #[inline(always)]
    pub(crate) fn string(&mut self) -> Read<Cow<'a, str>> {
        let start = self.at + 1;
        let end = self.plain_end(self.at + 1);
        match self
            .text
            .get(start..end)
            .filter(|_| self.text.as_bytes().get(end) == Some(&b'"'))
        {
            Some(text) => {
                self.at = end + 1;
                Ok(Cow::Borrowed(text))
            }
            None => self.late_or_escaped_string(),
        }
    }

    #[inline(never)]
    fn late_or_escaped_string(&mut self) -> Read<Cow<'a, str>> {
        let start = self.at + 1;
        match self
            .rest()
            .iter()
            .skip(1)
            .position(|byte| matches!(byte, b'"' | b'\\'))
        {
            Some(length) if self.rest()[length + 1] == b'"' => {
                self.at = start + length + 1;
                Ok(Cow::Borrowed(&self.text[start..start + length]))
            }
            _ => self.parse().map(Cow::Owned),
        }
    }

    /// A whole number of up to 18 digits and no sign, if that is what comes next.
    pub(crate) fn small_integer(&mut self) -> Option<i64> {
        let rest = self.rest();
        let (digits, after) =
            rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        if matches!(digits, [] | [b'0', _, ..])
            || digits.len() > 18
            || matches!(after, [b'.' | b'e' | b'E', ..])
        {
            return None;
        }
        self.at += digits.len();
        Some(
            digits
                .iter()
                .fold(0, |value, digit| value * 10 + i64::from(digit - b'0')),
        )
    }

    /// Moves past the next value.
    pub(crate) fn skip(&mut self) -> Read {
        if self.peek() == b'"' {
            self.string().map(drop)
        } else {
            self.parse::<IgnoredAny>().map(drop)
        }
    }

    /// The next value, as serde_json reads it.
    #[inline(never)]
    pub(crate) fn parse<T: DeserializeOwned>(&mut self) -> Read<T> {
        let mut values = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter();
        let value = values
            .next()
            .ok_or_else(|| self.fail(&"the text ends too soon"))?;
        self.at += values.byte_offset();
        value.map_err(|error| self.fail_as(&error))
    }

    /// Moves past a null, and fails on any other value, which should have been what `expected`
    /// says. The error names the value's type and never the value, which may be a secret.
    #[inline(never)]
    pub(crate) fn null(&mut self, expected: &'static str) -> Read {
        if self.eat("null") {
            return Ok(());
        }
        let found = match self.peek() {
            b'"' => "a string",
            b'{' => "an object",
            b'[' => "a list",
            b't' | b'f' => "a boolean",
            _ => "a number",
        };
        self.skip()?;
        Err(self.fail(&format_args!("expected {expected}, found {found}")))
    }

    /// The line and column are left out, since they are those of the masked object.
    #[cold]
    fn fail_as(&mut self, error: &serde_json::Error) -> Failed {
        let message = error.to_string();
        self.fail(
            &message
                .rsplit_once(" at line ")
                .map_or(&*message, |(cause, _)| cause),
        )
    }

    #[cold]
    pub(crate) fn fail(&mut self, cause: &dyn fmt::Display) -> Failed {
        self.cause = cause.to_string();
        Failed
    }

    /// Notes that the failure lies under `key`.
    #[cold]
    pub(crate) fn failed_in_field(&mut self, key: &str) -> Failed {
        self.path = format!(".{key}{}", self.path);
        Failed
    }

    #[cold]
    pub(crate) fn failed_in_item(&mut self, index: usize) -> Failed {
        self.path = format!("[{index}]{}", self.path);
        Failed
    }
}
