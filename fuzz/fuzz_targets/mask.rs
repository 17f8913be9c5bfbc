//! The mask agrees with serde_json, and an object is read the same after another. An input is JSON, and then perhaps a
//! zero byte and the mask's paths. The other object is the same JSON with one byte changed.
//! Seed it from tests/fixtures/inputs.

#![no_main]

use podsane_input::differential;

const USUAL_PATHS: &str = "items.metadata.labels\nitems.status.podIP\nspec.containers.name\nstatus";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (paths, json) = match input.iter().rposition(|&byte| byte == 0) {
        Some(zero) => (String::from_utf8_lossy(&input[zero + 1..]), &input[..zero]),
        None => (USUAL_PATHS.into(), input),
    };
    differential::mask(&paths, json);
    let place = json
        .iter()
        .map(|&byte| usize::from(byte))
        .sum::<usize>()
        .checked_rem(json.len());
    if let Some(place) = place {
        let other = [&json[..place], b"12", &json[place + 1..]].concat();
        differential::neighbours(&paths, &other, json);
        differential::neighbours(&paths, json, &other);
    }
});
