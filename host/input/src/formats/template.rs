//! An unrendered template, which is not read.

use podsane_manifests::template::{hint, is_template};
use podsane_objects::text::failure::Failure;

use super::format::{Text, TextFormat};
use crate::item::{Sink, Skip};
use crate::syntax::separator::head_as_json;

pub const FORMAT: TextFormat = TextFormat { recognises, read };

fn recognises(text: &Text) -> bool {
    let head = text.head();
    is_template(text.file, head, || head_as_json(head, text.options.limits))
}

fn read(Text { file, .. }: Text, sink: &mut dyn Sink) {
    if file.is_named() {
        sink.fail(
            file,
            Failure::new(format!("an unrendered template; {}", hint(false))),
        );
    } else {
        sink.skip(file, Skip::Template);
    }
}
