//! A row of kubectl's table gives only words of its own line. Seed it with such tables.

#![no_main]

use podsane_input::differential;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // These would change the text before it is read, or bring in whole objects.
    if text.contains(['\0', '\r']) || text.contains("kind") {
        return;
    }
    let input = differential::read(&mut text.as_bytes());
    let lines: Vec<_> = text.split('\n').collect();
    for object in &input.snapshot.objects {
        let row: Value = serde_json::from_slice(&object.json.bytes()).expect("an object is JSON");
        if row["metadata"]["annotations"]["podsane/table"] != "true" {
            continue;
        }
        let line = object
            .location
            .as_ref()
            .and_then(|location| location.line)
            .expect("a row has a line");
        let fields = [
            "/metadata/name",
            "/spec/nodeName",
            "/status/podIP",
            "/status/reason",
            "/status/phase",
        ];
        let mut words = fields
            .iter()
            .filter_map(|field| row.pointer(field)?.as_str())
            .flat_map(|text| text.split(' '));
        assert!(
            words.all(|word| lines[line as usize - 1].contains(word)),
            "{row}"
        );
    }
    differential::stream(text.as_bytes(), 1 + text.len() % 61);
});
