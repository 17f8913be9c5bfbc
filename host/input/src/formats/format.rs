//! What a format provides, and what it is given.

use podsane_objects::text::buffer::{HEAD, PeekBuffer};
use podsane_objects::text::file::File;

use crate::item::Sink;
use crate::masks::Masks;
use crate::options::ReadOptions;

pub struct TextFormat {
    /// Tells whether the file is of this format, by its name and `Text::head`.
    pub recognises: fn(&Text) -> bool,
    /// Ends with `Item::FileRead`, `Item::Skipped` or a problem, so that every file is accounted for.
    pub read: fn(Text, &mut dyn Sink),
}

/// One file, in UTF-8. It is a stream, and may be far larger than memory.
pub struct Text<'t, 'r, 'm> {
    pub file: &'t File,
    pub buffer: &'t mut PeekBuffer<'r>,
    pub options: &'t ReadOptions<'t>,
    pub masks: &'t mut Masks<'m>,
}

impl Text<'_, '_, '_> {
    /// The start of the file, or all of it if that is shorter than `HEAD`.
    pub fn head(&self) -> &[u8] {
        let buffered = self.buffer.buffered();
        &buffered[..buffered.len().min(HEAD)]
    }
}
