//! Reads a text line by line, in bounded memory.

use super::buffer::PeekBuffer;
use super::failure::Failure;

/// Several times the longest line of any format that is read this way.
const MAX_LINE: usize = 4096;

/// Hands over each line's number and its text, trimmed. Of a longer line than `MAX_LINE`, only the start is seen.
pub fn for_each_line(
    buffer: &mut PeekBuffer,
    mut read: impl FnMut(u64, &str) -> Result<(), Failure>,
) -> Result<(), Failure> {
    loop {
        let number = buffer.line();
        let bytes = buffer.peek(MAX_LINE);
        if bytes.is_empty() {
            return buffer.check();
        }
        let start = &bytes[..bytes.len().min(MAX_LINE)];
        let line = &start[..memchr::memchr(b'\n', start).unwrap_or(start.len())];
        read(number, String::from_utf8_lossy(line).trim()).map_err(|failure| failure.at(number))?;
        buffer.skip_line();
    }
}
