//! Steps through the members of a JSON map, so that a reader can stop early and parse only the values that it needs.

use crate::json::token::{self, Fault, Scan};

pub struct Members<'j> {
    json: &'j [u8],
    at: usize,
    is_at_value: bool,
    closers: Vec<u8>,
}

impl<'j> Members<'j> {
    /// The text starts with the map's brace.
    pub fn new(json: &'j [u8]) -> Self {
        Self {
            json,
            at: 0,
            is_at_value: false,
            closers: Vec::new(),
        }
    }

    /// Reads the next key, as it is written. Returns None at the end of the map.
    pub fn next_key(&mut self) -> Scan<Option<&'j [u8]>> {
        if self.is_at_value {
            self.value()?;
        }
        let (separator, found) = token::next(self.json, self.at)?;
        let (start, first) = match found {
            b'{' if self.at == 0 => token::next(self.json, separator + 1)?,
            b',' if self.at > 0 => token::next(self.json, separator + 1)?,
            b'}' if self.at > 0 => (separator, found),
            _ => return Err(Fault::Comma.at(separator)),
        };
        match first {
            b'}' if found != b',' => {
                self.at = start + 1;
                Ok(None)
            }
            b'"' => {
                let end = token::string(self.json, start)?.0;
                self.at = token::colon(self.json, end)?.0;
                self.is_at_value = true;
                Ok(Some(&self.json[start + 1..end - 1]))
            }
            _ => Err(Fault::Key.at(start)),
        }
    }

    /// Reads the value of the last key.
    pub fn value(&mut self) -> Scan<&'j [u8]> {
        let length = token::value(self.rest(), 0, usize::MAX, &mut self.closers)?;
        Ok(self.take(length))
    }

    /// Moves past a value that the caller has scanned in `rest`.
    pub fn take(&mut self, length: usize) -> &'j [u8] {
        let value = &self.rest()[..length];
        self.at += length;
        self.is_at_value = false;
        value
    }

    /// All that has not been read.
    pub fn rest(&self) -> &'j [u8] {
        &self.json[self.at..]
    }
}

/// Each key and its value, as far as the text is a sound map.
pub fn members(json: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut members = Members::new(json);
    std::iter::from_fn(move || Some((members.next_key().ok()??, members.value().ok()?)))
}

pub fn member<'j>(json: &'j [u8], key: &str) -> Option<&'j [u8]> {
    members(json)
        .find(|(own, _)| *own == key.as_bytes())
        .map(|(_, value)| value)
}

pub fn parse<'j, T: serde::Deserialize<'j>>(json: &'j [u8]) -> Option<T> {
    serde_json::from_slice(json).ok()
}
