//! Recognises a text's format, and reads it. A new format is one file here and one line in `FORMATS`.

pub mod chart;
mod crictl;
mod empty;
mod format;
mod kube_proxy;
pub mod kubernetes;
mod lease;
pub mod log;
mod table;
pub mod template;
mod unrelated;
mod unsupported;

use podsane_objects::text::buffer::HEAD;
use podsane_objects::text::sniff;

use self::format::Format;
pub use self::format::Text;
use crate::item::Sink;

/// The first that recognises a file reads it. What none recognises is read as Kubernetes objects.
const FORMATS: &[Format] = &[
    lease::FORMAT,
    crictl::EMPTY_LIST,
    chart::FORMAT,
    log::FORMAT,
    kube_proxy::iptables::FORMAT,
    kube_proxy::nftables::FORMAT,
    kube_proxy::ipvs::FORMAT,
    table::FORMAT,
    // These only say why a file is not read, so a new format goes above them.
    empty::FORMAT,
    unsupported::FORMAT,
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
