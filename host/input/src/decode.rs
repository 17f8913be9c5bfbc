//! Makes UTF-8 with line feeds out of text as people save it.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytes;
use podsane_objects::text::buffer::{HEAD, PeekBuffer};

pub const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// UTF-8 goes on in the buffer that it came in, which saves a copy of every dump.
pub fn as_utf8(buffer: &mut PeekBuffer, next: &mut dyn FnMut(&mut PeekBuffer)) {
    let missing_bom: &[u8] = match buffer.peek(4) {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => &[],
        [1..0x80, 0, 1..0x80, 0, ..] => &[0xff, 0xfe],
        [0, 1..0x80, 0, 1..0x80, ..] => &[0xfe, 0xff],
        _ => return with_line_feeds(buffer, next),
    };
    with_line_feeds(
        &mut PeekBuffer::new(&mut DecodeReaderBytes::new(missing_bom.chain(buffer))),
        next,
    );
}

fn with_line_feeds(buffer: &mut PeekBuffer, next: &mut dyn FnMut(&mut PeekBuffer)) {
    if buffer.peek(UTF8_BOM.len()).starts_with(UTF8_BOM) {
        buffer.advance(UTF8_BOM.len());
    }
    let head = buffer.peek(HEAD);
    if memchr::memchr(b'\n', head).is_none() && memchr::memchr(b'\r', head).is_some() {
        return next(&mut PeekBuffer::new(&mut CarriageReturnsAsLineFeeds(
            buffer,
        )));
    }
    next(buffer);
}

/// Old Mac OS ended its lines with a carriage return alone.
struct CarriageReturnsAsLineFeeds<R>(R);

impl<R: Read> Read for CarriageReturnsAsLineFeeds<R> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(target)?;
        target[..length]
            .iter_mut()
            .filter(|byte| **byte == b'\r')
            .for_each(|byte| *byte = b'\n');
        Ok(length)
    }
}
