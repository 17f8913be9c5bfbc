//! Recognises a text's format, and reads it. A new format of node evidence goes into `podsane_evidence`.

mod chart;
mod empty;
mod evidence;
mod format;
pub mod kubernetes;
pub mod log;
mod paste;
mod template;
mod unrelated;
mod unsupported;

use podsane_objects::text::buffer::HEAD;
use podsane_objects::text::sniff;

pub use self::format::Text;
use self::format::TextFormat;
use crate::item::Sink;

/// The first that recognises a file reads it. What none recognises is read as Kubernetes objects.
const FORMATS: &[TextFormat] = &[
    evidence::FORMAT,
    chart::FORMAT,
    log::FORMAT,
    empty::FORMAT,
    unsupported::FORMAT,
    paste::FORMAT,
    log::SEARCHED,
    unrelated::FORMAT,
    template::FORMAT,
];

pub fn read(text: Text, sink: &mut dyn Sink) {
    text.buffer.peek(HEAD);
    // With this little to go by, a broken stream may have been anything.
    if let Err(failure) = text.buffer.check()
        && (text.file.is_named() || text.head().len() < 512)
        && !sniff::resembles_objects(text.head())
    {
        return sink.fail(text.file, failure);
    }
    match FORMATS.iter().find(|format| (format.recognises)(&text)) {
        Some(format) => (format.read)(text, sink),
        None => kubernetes::read(text, sink),
    }
}
