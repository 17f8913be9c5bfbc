//! JSON, read in place. YAML is turned into JSON first, so every object passes through here.

use podsane_objects::json::token::{self, Fault, Scan};
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::limits::InputLimits;

use super::stray;

/// More than most objects take, so that few scans run out of bytes and start over.
const LOOKAHEAD: usize = 32 << 10;

/// Runs a scan at the buffer's start, with more bytes each time that it runs out. Moves nothing.
pub fn scan<T>(
    buffer: &mut PeekBuffer,
    limits: &InputLimits,
    mut scan: impl FnMut(&[u8]) -> Scan<T>,
) -> Result<T, Failure> {
    loop {
        let bytes = buffer.peek(LOOKAHEAD);
        let allowed = &bytes[..bytes.len().min(limits.object_bytes())];
        let at_limit = allowed.len() < bytes.len();
        let stop = match scan(allowed) {
            Ok(found) => return Ok(found),
            Err(stop) => stop,
        };
        let failure = match stop.fault {
            Fault::Unfinished if at_limit => {
                return Err(limits.object_too_large().at(buffer.line()));
            }
            Fault::Unfinished if buffer.extend() => continue,
            Fault::Unfinished => buffer.cut_short(stop.fault.cause()),
            Fault::TooDeep => limits.nested_too_deep(),
            Fault::Key if buffer.buffered().get(stop.offset) == Some(&b'}') => {
                invalid("a comma follows the last member", b"")
            }
            fault => invalid(fault.cause(), &buffer.buffered()[stop.offset..]),
        };
        return Err(failure.at(buffer.line_at(stop.offset)));
    }
}

/// `rest` is the text from the fault on.
pub fn invalid(cause: &str, rest: &[u8]) -> Failure {
    Failure::new(format!(
        "invalid JSON: {}",
        stray::describe_first(rest).unwrap_or(cause)
    ))
}

/// Moves past white space, and gives the next byte.
pub fn skip_space(buffer: &mut PeekBuffer) -> Option<u8> {
    loop {
        let bytes = buffer.peek(1);
        let length = bytes.len();
        match token::next(bytes, 0) {
            Ok((at, found)) => {
                buffer.advance(at);
                return Some(found);
            }
            Err(_) if length == 0 => return None,
            Err(_) => buffer.advance(length),
        }
    }
}

/// Moves to the next entry of the map or list that `closer` ends, and gives its first byte. At the end,
/// moves past `closer`.
pub fn next_entry(
    buffer: &mut PeekBuffer,
    closer: u8,
    is_first: bool,
) -> Result<Option<u8>, Failure> {
    let next = |buffer: &mut PeekBuffer| {
        skip_space(buffer).ok_or_else(|| {
            buffer
                .cut_short(Fault::Unfinished.cause())
                .at(buffer.line())
        })
    };
    match next(buffer)? {
        found if found == closer => {
            buffer.advance(1);
            Ok(None)
        }
        found if is_first => Ok(Some(found)),
        b',' => {
            buffer.advance(1);
            next(buffer).map(Some)
        }
        _ => Err(invalid(Fault::Comma.cause(), buffer.peek(4)).at(buffer.line())),
    }
}

/// Tells whether the first value is sound as far as the text goes.
pub fn is_json_so_far(text: &[u8]) -> bool {
    token::value(text, 0, usize::MAX, &mut Vec::new())
        .err()
        .is_none_or(|stop| stop.fault == Fault::Unfinished)
}
