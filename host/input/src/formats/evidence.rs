//! Hands the files of a node to `podsane_evidence`, which has a format for each.

use podsane_evidence::format_of;

use super::format::{Text, TextFormat};
use crate::item::{Item, Sink, Skip};

pub const FORMAT: TextFormat = TextFormat {
    recognises: |text| format_of(text.file, text.head()).is_some(),
    read,
};

fn read(text: Text, sink: &mut dyn Sink) {
    let file = text.file;
    let Some(format) = format_of(file, text.head()) else {
        return;
    };
    let reading = match (format.read)(file, text.buffer) {
        Ok(reading) => reading,
        Err(failure) => return sink.fail(file, failure),
    };
    if let Some(what) = reading.unrelated {
        return sink.skip(file, Skip::Unrelated(what));
    }
    for note in reading.notes {
        sink.put(Item::Note(note));
    }
    sink.put(Item::NodeRecords(reading.records));
    sink.put(Item::FileRead(file.clone()));
}
