//! A row of kubectl's table gives only words of the paste. Seed it from tests/fixtures/tables.

#![no_main]

use podsane_input::differential;
use serde_json::Value;

const TEXT_FIELDS: [&str; 7] = [
    "/spec/clusterIP",
    "/spec/nodeName",
    "/spec/type",
    "/status/phase",
    "/status/podIP",
    "/status/reason",
    "/row/ready",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let input = differential::read(&mut text.as_bytes());
    let lines: Vec<_> = text.split('\n').collect();
    // The paste may also hold whole objects, and those may claim any kind.
    let may_hold_rows_as_objects = text.contains("Row") || text.contains(['\\', '\0']);
    for object in &input.snapshot.objects {
        if object.key.kind.shown_by_row().is_none() || may_hold_rows_as_objects {
            continue;
        }
        let row: Value = serde_json::from_slice(&object.json.bytes()).expect("an object is JSON");
        let line = object.location.as_ref().and_then(|location| location.line);
        let line = lines[line.expect("a row has a line") as usize - 1];
        assert!(line.contains(&*object.key.name), "{row}");
        // A later table of the same objects may have added columns.
        let texts = TEXT_FIELDS
            .iter()
            .filter_map(|field| row.pointer(field)?.as_str());
        let mut words = texts.flat_map(|text| text.split(' '));
        assert!(words.all(|word| text.contains(word)), "{row}");
    }
    differential::stream(text.as_bytes(), 1 + text.len() % 61);
});
