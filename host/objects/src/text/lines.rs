//! Reads a text line by line, in bounded memory.

use super::buffer::PeekBuffer;
use super::failure::Failure;

/// This is several times the longest line of any format that is read this way.
const MAX_LINE: usize = 8 << 10;

/// Hands over each line's number and its text, trimmed. Of a longer line than `MAX_LINE`, only the start is seen.
pub fn for_each_line(
    buffer: &mut PeekBuffer,
    mut read: impl FnMut(u64, &str) -> Result<(), Failure>,
) -> Result<(), Failure> {
    loop {
        let number = buffer.line();
        let Some(line) = peek_line(buffer) else {
            return buffer.check();
        };
        read(number, String::from_utf8_lossy(line).trim()).map_err(|failure| failure.at(number))?;
        buffer.skip_line();
    }
}

/// Gives the next line without its line feed, and does not move. Returns None at the end of the text.
pub fn peek_line<'b>(buffer: &'b mut PeekBuffer) -> Option<&'b [u8]> {
    let bytes = buffer.peek(MAX_LINE);
    let start = &bytes[..bytes.len().min(MAX_LINE)];
    let end = memchr::memchr(b'\n', start).unwrap_or(start.len());
    (!start.is_empty()).then(|| &start[..end])
}
