//! JSON, read in place. YAML is turned into JSON first, so every object passes through here.

use podsane_objects::json::token::{self, Fault, Scan};

use super::failure::Failure;
use super::limits::InputLimits;
use super::window::Window;

/// More than most objects take, so that few scans run out of bytes and start over.
const LOOKAHEAD: usize = 32 << 10;

/// Runs a scan at the window's start, with more bytes each time that it runs out. Moves nothing.
pub fn scan<T>(
    window: &mut Window,
    limits: &InputLimits,
    mut scan: impl FnMut(&[u8]) -> Scan<T>,
) -> Result<T, Failure> {
    loop {
        let bytes = window.peek(LOOKAHEAD);
        let allowed = &bytes[..bytes.len().min(limits.object_bytes())];
        let at_limit = allowed.len() < bytes.len();
        let stop = match scan(allowed) {
            Ok(found) => return Ok(found),
            Err(stop) => stop,
        };
        let failure = match stop.fault {
            Fault::Unfinished if at_limit => return Err(limits.object_too_large().at(window.line())),
            Fault::Unfinished if window.extend() => continue,
            Fault::Unfinished => window.cut_short(stop.fault.cause()),
            Fault::TooDeep => limits.nested_too_deep(),
            fault => Failure::new(format!("invalid JSON: {}", fault.cause())),
        };
        return Err(failure.at(window.line_at(stop.offset)));
    }
}

/// Moves past white space, and gives the next byte.
pub fn skip_space(window: &mut Window) -> Option<u8> {
    loop {
        let bytes = window.peek(1);
        let length = bytes.len();
        match token::next(bytes, 0) {
            Ok((at, found)) => {
                window.advance(at);
                return Some(found);
            }
            Err(_) if length == 0 => return None,
            Err(_) => window.advance(length),
        }
    }
}

/// Moves to the next entry of the map or list that `closer` ends, and gives its first byte. At the end,
/// moves past `closer`.
pub fn next_entry(window: &mut Window, closer: u8, is_first: bool) -> Result<Option<u8>, Failure> {
    let next = |window: &mut Window| {
        skip_space(window).ok_or_else(|| window.cut_short(Fault::Unfinished.cause()).at(window.line()))
    };
    match next(window)? {
        found if found == closer => {
            window.advance(1);
            Ok(None)
        }
        found if is_first => Ok(Some(found)),
        b',' => {
            window.advance(1);
            next(window).map(Some)
        }
        _ => Err(Failure::new(format!("invalid JSON: {}", Fault::Comma.cause())).at(window.line())),
    }
}
