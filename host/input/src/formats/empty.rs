//! A file with nothing in it, as a failed `kubectl get > file` leaves.

use podsane_objects::text::buffer::HEAD;

use super::format::{Text, TextFormat};
use crate::item::{Sink, Skip};

pub const FORMAT: TextFormat = TextFormat { recognises, read };

fn recognises(text: &Text) -> bool {
    text.head().len() < HEAD && text.head().trim_ascii().is_empty()
}

fn read(Text { file, options, .. }: Text, sink: &mut dyn Sink) {
    if options.allow_empty {
        return sink.skip(file, Skip::Unrelated("empty"));
    }
    sink.refuse(
        file,
        if file.is_named() {
            "empty; --allow-empty accepts that"
        } else {
            "empty"
        },
    );
}
