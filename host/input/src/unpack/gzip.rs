//! Reads joined gzip streams as `gzip` does. The library's own reader refuses the zeros that `tar` pads a pipe with.

use std::cell::Cell;
use std::io::{self, Read};

use flate2::bufread::GzDecoder;
use podsane_objects::text::buffer::{PeekBuffer, skip_zeros};

pub struct Gzip<'g, 'r> {
    decoder: Option<GzDecoder<&'g mut PeekBuffer<'r>>>,
    /// Set once the last stream is read, so that what is left in the buffer is no part of any.
    has_ended: &'g Cell<bool>,
}

impl<'g, 'r> Gzip<'g, 'r> {
    pub fn new(buffer: &'g mut PeekBuffer<'r>, has_ended: &'g Cell<bool>) -> Self {
        Self {
            decoder: Some(GzDecoder::new(buffer)),
            has_ended,
        }
    }
}

impl Read for Gzip<'_, '_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let length = decoder.read(target)?;
            if length > 0 || target.is_empty() {
                return Ok(length);
            }
            skip_zeros(decoder.get_mut())?;
            let has_more = decoder.get_mut().peek(2).starts_with(&[0x1f, 0x8b]);
            self.has_ended.set(!has_more);
            self.decoder = self
                .decoder
                .take()
                .filter(|_| has_more)
                .map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}
