//! Field types for which null means absent, and which borrow from the JSON text where they can.

use std::borrow::Cow;
use std::ops::Deref;

use serde_json::Number;

use super::reader::{Read, Reader};
use super::shape::{Path, Shape};
use crate::value::timestamp::{self, Timestamp};

impl<'a> Shape<'a> for bool {
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        *self = reader.peek() == b't' && reader.eat("true");
        if *self || reader.eat("false") {
            Ok(())
        } else {
            reader.null("a boolean")
        }
    }
}

impl<'a> Shape<'a> for i64 {
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        const EXPECTED: &str = "a whole number";
        *self = match (reader.peek(), reader.small_integer()) {
            (_, Some(number)) => number,
            (b'-' | b'0'..=b'9', _) => {
                let number = reader.parse::<Number>()?.as_i64();
                number.ok_or_else(|| {
                    reader.fail(&format_args!("expected {EXPECTED}, found another number"))
                })?
            }
            _ => reader.null(EXPECTED).map(|()| 0)?,
        };
        Ok(())
    }
}

/// The text of any value, to be decoded later.
#[derive(Clone, Copy, Default)]
pub(crate) struct Raw<'a>(pub &'a str);

impl<'a> Shape<'a> for Raw<'a> {
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        let start = reader.position();
        reader.skip()?;
        self.0 = reader.text_from(start);
        Ok(())
    }
}

/// A string. Absent is empty, as in Go.
#[derive(Default)]
pub(crate) struct Text<'a>(Cow<'a, str>);

impl<'a> Shape<'a> for Text<'a> {
    #[inline(never)]
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        self.0 = if reader.peek() == b'"' {
            reader.string()?
        } else {
            reader.null("a string").map(|()| "".into())?
        };
        Ok(())
    }
}

impl Text<'_> {
    pub(crate) fn present(&self) -> Option<&str> {
        Some(&*self.0).filter(|text| !text.is_empty())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A string, or a number or boolean that YAML made of an unquoted one.
#[derive(Default)]
pub(crate) struct LooseText<'a>(Option<Cow<'a, str>>);

impl<'a> Shape<'a> for LooseText<'a> {
    #[inline(never)]
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        let first = reader.peek();
        let start = reader.position();
        self.0 = match first {
            b'"' => Some(reader.string()?),
            _ if reader.small_integer().is_some() || reader.eat("true") || reader.eat("false") => {
                Some(reader.text_from(start).into())
            }
            b'-' | b'0'..=b'9' => Some(reader.parse::<Number>()?.to_string().into()),
            _ => reader.null("a string or a number").map(|()| None)?,
        };
        Ok(())
    }
}

impl LooseText<'_> {
    /// None only if it is absent or null. The empty string is a value, as in a label.
    pub(crate) fn present(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl Deref for LooseText<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

/// A port as Kubernetes' IntOrString has it, where `8080` is a number and `"8080"` is a name.
#[derive(Default)]
pub(crate) enum IntOrString<'a> {
    #[default]
    Absent,
    Int(i64),
    String(Cow<'a, str>),
}

impl<'a> Shape<'a> for IntOrString<'a> {
    #[inline(never)]
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        *self = match (reader.peek(), reader.small_integer()) {
            (_, Some(number)) => Self::Int(number),
            (b'"', _) => Self::String(reader.string()?),
            (b'-' | b'0'..=b'9', _) => {
                // Tools that hold all numbers as floats write 8080.0.
                let number = reader.parse::<Number>()?;
                Self::Int(
                    number
                        .as_i64()
                        .unwrap_or(number.as_f64().unwrap_or_default() as i64),
                )
            }
            _ => reader
                .null("a port's name or number")
                .map(|()| Self::Absent)?,
        };
        Ok(())
    }
}

impl IntOrString<'_> {
    /// Its number, quoted or not.
    pub(crate) fn number(&self) -> Option<i64> {
        match self {
            Self::Absent => None,
            Self::Int(number) => Some(*number),
            Self::String(text) => text.parse().ok(),
        }
    }
}

/// An RFC 3339 time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Time(pub Option<Timestamp>);

impl<'a> Shape<'a> for Time {
    #[inline(never)]
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        const EXPECTED: &str = "an RFC 3339 time";
        let text = if reader.peek() == b'"' {
            reader.string()?
        } else {
            reader.null(EXPECTED).map(|()| "".into())?
        };
        self.0 = match timestamp::parse(&text) {
            None if !text.is_empty() => {
                return Err(reader.fail(&format_args!("expected {EXPECTED}, found another string")));
            }
            // Go writes a time that was never set as the year 1.
            time => time.filter(|&time| time > 0),
        };
        Ok(())
    }
}

/// An array.
#[derive(Default)]
pub(crate) struct List<T>(Vec<T>);

impl<'a, T: Shape<'a>> Shape<'a> for List<T> {
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        T::paths(prefix, found);
    }

    #[inline(never)]
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        if reader.peek() != b'[' {
            self.reset();
            return reader.null("a list");
        }
        let mut count = 0;
        while reader.has_entry(b']', count == 0)? {
            if count == self.0.len() {
                self.0.push(T::default());
            }
            self.0[count]
                .read(reader)
                .map_err(|_| reader.failed_in_item(count))?;
            count += 1;
        }
        self.0.truncate(count);
        Ok(())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// Labels, annotations or a selector.
#[derive(Default)]
pub(crate) struct Pairs<'a> {
    pairs: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// While a map is read, this many of the pairs are its own. The others are of the map before it.
    own: usize,
    /// This is the text that it was read from.
    text: &'a str,
}

impl<'a> Shape<'a> for Pairs<'a> {
    #[inline(never)]
    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        if reader.peek() != b'{' {
            self.reset();
            return reader.null("a map of strings");
        }
        if !reader.eat_again(self.text) {
            let start = reader.position();
            self.read_fields(reader)?;
            self.text = reader.text_from(start);
        }
        Ok(())
    }

    #[inline(never)]
    fn read_field(&mut self, key: &Cow<'a, str>, reader: &mut Reader<'a>) -> Read {
        let mut value = LooseText::default();
        value.read(reader)?;
        self.pairs.truncate(self.own);
        self.pairs.extend(value.0.map(|value| (key.clone(), value)));
        self.own = self.pairs.len();
        Ok(())
    }

    fn end_fields(&mut self) {
        self.pairs.truncate(self.own);
        self.own = 0;
    }
}

impl Pairs<'_> {
    /// These, with those of `other` on top.
    pub(crate) fn overridden_by(&self, other: &Self) -> Self {
        Self {
            pairs: [&self.pairs[..], &other.pairs].concat(),
            ..Self::default()
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.iter()
            .rfind(|(candidate, _)| *candidate == key)
            .map(|(_, value)| value)
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(key, value)| (&**key, &**value))
    }
}
