//! A Helm chart's `Chart.yaml`.

use podsane_manifests::CHART_FILE_NAME;

use super::format::{Text, TextFormat};
use crate::item::{Item, Sink, Skip};
use crate::syntax::separator::first_document;

pub const FORMAT: TextFormat = TextFormat { recognises, read };

fn recognises(text: &Text) -> bool {
    text.file.name() == CHART_FILE_NAME
        && first_document(text.head(), text.options.limits)["kind"].is_null()
}

fn read(text: Text, sink: &mut dyn Sink) {
    let is_library = first_document(text.head(), text.options.limits)["type"] == "library";
    sink.put(Item::Chart {
        file: text.file.clone(),
        is_library,
    });
    sink.skip(
        text.file,
        Skip::Unrelated("the description of a Helm chart"),
    );
}
