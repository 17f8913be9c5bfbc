//! Makes UTF-8 out of text as people save it.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

pub const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// A byte order mark tells UTF-16 from UTF-8, and is taken off. Text without one is UTF-8.
pub fn as_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(bytes)
}
