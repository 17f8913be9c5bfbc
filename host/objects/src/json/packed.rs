//! Stores an object's masked JSON as the edits that make it from an earlier object's. Replicas differ in little but
//! their names, times and addresses, so a large cluster takes a quarter of the memory.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::token::{common_prefix, equal, lanes};

#[derive(Clone, Default)]
pub struct Packed {
    base: Arc<[u8]>,
    /// Each edit is three bytes, which say how much of the base to keep, how much to drop and how much to insert, and
    /// then what to insert. The rest of the base follows the last.
    edits: Box<[u8]>,
}

impl Packed {
    /// Gives the length of the JSON, without unpacking it.
    pub fn len(&self) -> usize {
        let mut length = self.base.len();
        let mut edits = &*self.edits;
        while let [_, dropped, inserted, rest @ ..] = edits {
            length = length + usize::from(*inserted) - usize::from(*dropped);
            edits = &rest[usize::from(*inserted)..];
        }
        length
    }

    pub fn is_empty(&self) -> bool {
        self.base.is_empty() && self.edits.is_empty()
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        if self.edits.is_empty() {
            return Cow::Borrowed(&self.base);
        }
        let mut json = Vec::with_capacity(self.base.len());
        self.append_to(&mut json);
        Cow::Owned(json)
    }

    pub fn append_to(&self, json: &mut Vec<u8>) {
        let mut base = &*self.base;
        let mut edits = &*self.edits;
        while let [kept, dropped, inserted, rest @ ..] = edits {
            let kept = usize::from(*kept);
            let inserted = usize::from(*inserted);
            json.extend_from_slice(&base[..kept]);
            json.extend_from_slice(&rest[..inserted]);
            base = &base[kept + usize::from(*dropped)..];
            edits = &rest[inserted..];
        }
        json.extend_from_slice(base);
    }
}

impl<T: AsRef<[u8]>> From<T> for Packed {
    fn from(json: T) -> Self {
        Self {
            base: json.as_ref().into(),
            edits: Box::default(),
        }
    }
}

impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.bytes()).fmt(f)
    }
}

#[derive(Default)]
pub struct Packer {
    base: Arc<[u8]>,
    edits: Vec<u8>,
}

impl Packer {
    /// JSON that is too unlike the base becomes the next base.
    pub fn pack(&mut self, json: &[u8]) -> Packed {
        if self.find_edits(json).is_none() {
            self.base = json.into();
            self.edits.clear();
        }
        Packed {
            base: self.base.clone(),
            edits: self.edits.as_slice().into(),
        }
    }

    /// After each difference, both texts go on from their next quote. Returns None if the edits would save less than a third.
    fn find_edits(&mut self, mut json: &[u8]) -> Option<()> {
        let mut base = &*self.base;
        let most = json.len() / 3 * 2;
        self.edits.clear();
        loop {
            let mut kept = common_prefix(base, json);
            base = &base[kept..];
            json = &json[kept..];
            let (mut dropped, mut inserted) = match (base, json) {
                ([], []) => return Some(()),
                ([], _) | (_, []) => (base.len(), json.len()),
                _ => (up_to_quote(base), up_to_quote(json)),
            };
            base = &base[dropped..];
            while dropped + inserted > 0 {
                let keep = take_byte(&mut kept);
                let [drop, insert] = if kept > 0 {
                    [0, 0]
                } else {
                    [&mut dropped, &mut inserted].map(take_byte)
                };
                self.edits.extend([keep, drop, insert]);
                self.edits
                    .extend_from_slice(json.split_off(..usize::from(insert))?);
                if self.edits.len() > most {
                    return None;
                }
            }
        }
    }
}

/// The quote is seldom far, so this is quicker than a call of `memchr`.
#[inline(always)]
fn up_to_quote(text: &[u8]) -> usize {
    let mut at = 0;
    while let Some(chunk) = lanes(text, at) {
        match equal(chunk, b'"').to_bitmask() {
            0 => at += 16,
            quotes => return at + quotes.trailing_zeros() as usize,
        }
    }
    at + text[at..].iter().take_while(|&&byte| byte != b'"').count()
}

/// Takes as much off `count` as a byte holds.
fn take_byte(count: &mut usize) -> u8 {
    let taken = u8::try_from(*count).unwrap_or(u8::MAX);
    *count -= usize::from(taken);
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_takes_little_room_and_comes_back_whole() {
        let padding = "x".repeat(700);
        let pod = |name: &str, rest: &str| {
            format!(r#"{{"a":"{padding}","name":"{name}","b":"{padding}"{rest}}}"#)
        };
        let mut packer = Packer::default();
        packer.pack(pod("web-1", r#","c":1"#).as_bytes());
        let long = "y".repeat(600);
        for (json, most) in [
            (pod("web-22", r#","c":1"#), 12),
            (pod("", ""), 30),
            (pod(&long, r#","c":1,"d":"""#), 650),
        ] {
            let packed = packer.pack(json.as_bytes());
            assert_eq!(packed.bytes(), json.as_bytes());
            assert_eq!(packed.len(), json.len());
            assert!(
                (1..=most).contains(&packed.edits.len()),
                "{}",
                packed.edits.len()
            );
        }
        let other = packer.pack(b"{}");
        assert_eq!((&*other.bytes(), other.edits.len()), (&b"{}"[..], 0));
    }
}
