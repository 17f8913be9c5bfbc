//! Steps over JSON without building anything, and checks its grammar on the way.
//!
//! Each function takes the offset at which something starts, and gives the offset just past it.

use std::borrow::Cow;

use wide::u8x16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The bytes end before the value does.
    Unfinished,
    TooDeep,
    Value,
    Key,
    Colon,
    Comma,
    Escape,
    Control,
    Encoding,
}

impl Fault {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Unfinished => "the JSON ends in the middle of a value",
            Self::TooDeep => "nested too deep",
            Self::Value => "expected a value",
            Self::Key => "expected a key in double quotes",
            Self::Colon => "expected `:` after a key",
            Self::Comma => "expected `,` or a closing bracket",
            Self::Escape => "a string holds an unknown escape",
            Self::Control => "a string holds a line break or a control character",
            Self::Encoding => "the text is not UTF-8",
        }
    }

    pub fn at(self, offset: usize) -> Stop {
        Stop {
            fault: self,
            offset,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    pub fault: Fault,
    pub offset: usize,
}

pub type Scan<T = usize> = Result<T, Stop>;

#[inline(always)]
pub fn byte(json: &[u8], at: usize) -> Scan<u8> {
    json.get(at)
        .copied()
        .ok_or(Fault::Unfinished.at(json.len()))
}

#[inline(always)]
pub fn lanes(bytes: &[u8], at: usize) -> Option<u8x16> {
    let chunk: [u8; 16] = bytes.get(at..at + 16)?.try_into().ok()?;
    Some(u8x16::from_array(chunk))
}

#[inline(always)]
pub fn equal(lanes: u8x16, byte: u8) -> u8x16 {
    lanes.simd_eq(u8x16::splat(byte))
}

/// How many bytes both start with.
#[inline]
pub fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let mut length = 0;
    for (left, right) in left
        .as_chunks::<32>()
        .0
        .iter()
        .zip(right.as_chunks::<32>().0)
    {
        let half = |at| {
            lanes(left, at)
                .zip(lanes(right, at))
                .map_or(0, |(left, right)| left.simd_eq(right).to_bitmask())
        };
        let same = half(0) | half(16) << 16;
        if same != u32::MAX {
            return length + same.trailing_ones() as usize;
        }
        length += 32;
    }
    length
        + left[length..]
            .iter()
            .zip(&right[length..])
            .take_while(|(left, right)| left == right)
            .count()
}

/// Skips white space, and gives the next byte with its offset. Indentation is most of a dump.
#[inline(always)]
pub fn next(json: &[u8], mut at: usize) -> Scan<(usize, u8)> {
    loop {
        match byte(json, at)? {
            found if found > b' ' => return Ok((at, found)),
            b'\n' => {
                at += 1;
                while let (Some(low), Some(high)) = (lanes(json, at), lanes(json, at + 16)) {
                    let spaces =
                        equal(low, b' ').to_bitmask() | equal(high, b' ').to_bitmask() << 16;
                    at += spaces.trailing_ones() as usize;
                    if spaces != u32::MAX {
                        break;
                    }
                }
            }
            b' ' | b'\r' | b'\t' => at += 1,
            found => return Ok((at, found)),
        }
    }
}

/// Also tells whether the string holds an escape.
#[inline(always)]
pub fn string(json: &[u8], quote: usize) -> Scan<(usize, bool)> {
    let mut at = quote + 1;
    let mut escaped = false;
    loop {
        while let Some(chunk) = lanes(json, at) {
            let control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
            let special = (equal(chunk, b'"') | equal(chunk, b'\\') | control).to_bitmask();
            if special != 0 {
                at += special.trailing_zeros() as usize;
                break;
            }
            at += 16;
        }
        match byte(json, at)? {
            b'"' => return Ok((at + 1, escaped)),
            b'\\' => {
                at = escape(json, at)?;
                escaped = true;
            }
            0..0x20 => return Err(Fault::Control.at(at)),
            _ => at += 1,
        }
    }
}

fn escape(json: &[u8], backslash: usize) -> Scan {
    match byte(json, backslash + 1)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(backslash + 2),
        b'u' => {
            for at in backslash + 2..backslash + 6 {
                if !byte(json, at)?.is_ascii_hexdigit() {
                    return Err(Fault::Escape.at(backslash));
                }
            }
            Ok(backslash + 6)
        }
        _ => Err(Fault::Escape.at(backslash)),
    }
}

#[inline(always)]
pub fn scalar(json: &[u8], at: usize, first: u8) -> Scan {
    match first {
        b'"' => Ok(string(json, at)?.0),
        b't' => word(json, at, b"true"),
        b'f' => word(json, at, b"false"),
        b'n' => word(json, at, b"null"),
        _ => number(json, at),
    }
}

#[inline(always)]
fn word(json: &[u8], at: usize, word: &[u8]) -> Scan {
    match &json[at..] {
        rest if rest.starts_with(word) => Ok(at + word.len()),
        rest if word.starts_with(rest) => Err(Fault::Unfinished.at(json.len())),
        _ => Err(Fault::Value.at(at)),
    }
}

fn number(json: &[u8], mut at: usize) -> Scan {
    let digits = |from: usize| {
        let mut at = from;
        while byte(json, at)?.is_ascii_digit() {
            at += 1;
        }
        if at == from {
            Err(Fault::Value.at(at))
        } else {
            Ok(at)
        }
    };
    at += usize::from(byte(json, at)? == b'-');
    at = if byte(json, at)? == b'0' {
        at + 1
    } else {
        digits(at)?
    };
    if byte(json, at)? == b'.' {
        at = digits(at + 1)?;
    }
    if matches!(byte(json, at)?, b'e' | b'E') {
        at = digits(at + 1 + usize::from(matches!(byte(json, at + 1)?, b'+' | b'-')))?;
    }
    Ok(at)
}

/// From the end of a key to the start of its value, with the value's first byte.
#[inline(always)]
pub fn colon(json: &[u8], at: usize) -> Scan<(usize, u8)> {
    if let Some(&[b':', b' ', first @ b'!'..=0xff]) = json.get(at..at + 3) {
        return Ok((at + 2, first));
    }
    match next(json, at)? {
        (at, b':') => next(json, at + 1),
        (at, _) => Err(Fault::Colon.at(at)),
    }
}

#[inline(always)]
fn key(json: &[u8], (at, first): (usize, u8)) -> Scan<(usize, u8)> {
    if first != b'"' {
        return Err(Fault::Key.at(at));
    }
    colon(json, string(json, at)?.0)
}

/// In ASCII, each closing bracket comes two after its opening one.
pub const fn closer(opener: u8) -> u8 {
    opener + 2
}

/// Steps over one value that may hold `depth` levels. `closers` is scratch space.
pub fn value(json: &[u8], at: usize, depth: usize, closers: &mut Vec<u8>) -> Scan {
    value_with_scalars(json, at, depth, closers, |_, _| {})
}

/// Also gives `on_scalar` the start and the end of each scalar that is not a key.
pub(super) fn value_with_scalars(
    json: &[u8],
    at: usize,
    depth: usize,
    closers: &mut Vec<u8>,
    mut on_scalar: impl FnMut(usize, usize),
) -> Scan {
    closers.clear();
    let (mut at, mut first) = next(json, at)?;
    loop {
        if matches!(first, b'{' | b'[') {
            if closers.len() >= depth {
                return Err(Fault::TooDeep.at(at));
            }
            let inside = next(json, at + 1)?;
            if inside.1 != closer(first) {
                closers.push(closer(first));
                (at, first) = if first == b'{' {
                    key(json, inside)?
                } else {
                    inside
                };
                continue;
            }
            at = inside.0 + 1;
        } else {
            let start = at;
            at = scalar(json, at, first)?;
            on_scalar(start, at);
        }
        (at, first) = loop {
            let Some(&closer) = closers.last() else {
                return Ok(at);
            };
            match next(json, at)? {
                (comma, b',') if closer == b'}' => break key(json, next(json, comma + 1)?)?,
                (comma, b',') => break next(json, comma + 1)?,
                (end, found) if found == closer => at = end + 1,
                (at, _) => return Err(Fault::Comma.at(at)),
            }
            closers.pop();
        };
    }
}

pub fn check_encoding(json: &[u8]) -> Scan<()> {
    simdutf8::compat::from_utf8(json)
        .map(drop)
        .map_err(|error| Fault::Encoding.at(error.valid_up_to()))
}

/// The text of the value at `at`, if that is a string.
pub fn text(json: &[u8], at: usize) -> Option<Cow<'_, str>> {
    if json.get(at) != Some(&b'"') {
        return None;
    }
    match string(json, at).ok()? {
        (end, false) => str::from_utf8(&json[at + 1..end - 1])
            .ok()
            .map(Cow::Borrowed),
        (end, true) => serde_json::from_slice(&json[at..end]).ok().map(Cow::Owned),
    }
}
