//! A Helm chart's `Chart.yaml`.

use podsane_objects::text::limits::InputLimits;
use serde_json::Value;

use super::format::{Format, Text};
use crate::item::{Item, Sink, Skip};
use crate::syntax::separator::head_as_json;

pub const FILE_NAME: &str = "Chart.yaml";
pub const FORMAT: Format = Format { recognises, read };

fn recognises(text: &Text) -> bool {
    text.file.name() == FILE_NAME && parse(text.head(), text.options.limits)["kind"].is_null()
}

fn read(text: Text, sink: &mut dyn Sink) {
    let is_library = parse(text.head(), text.options.limits)["type"] == "library";
    sink.put(Item::Chart {
        file: text.file.clone(),
        is_library,
    });
    sink.skip(
        text.file,
        Skip::Unrelated("the description of a Helm chart"),
    );
}

/// Null if it is broken, which is for Helm to report.
pub fn parse(yaml: &[u8], limits: &InputLimits) -> Value {
    serde_json::from_slice(&head_as_json(yaml, limits).0).unwrap_or_default()
}
