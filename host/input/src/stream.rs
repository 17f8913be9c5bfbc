//! The stages that one file passes through.

use std::io::Read;

use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::file::File;

use crate::formats::{self, Text};
use crate::item::Sink;
use crate::masks::Masks;
use crate::options::ReadOptions;
use crate::{decode, unpack};

pub fn read(
    file: &File,
    bytes: &mut dyn Read,
    options: &ReadOptions,
    masks: &mut Masks,
    sink: &mut dyn Sink,
) {
    unpack::unpack(file, bytes, options, sink, &mut |file, unpacked, sink| {
        let mut utf8 = decode::as_utf8(unpacked);
        let text = Text {
            file,
            buffer: &mut PeekBuffer::new(&mut utf8),
            options,
            masks,
        };
        formats::read(text, sink);
    });
}
