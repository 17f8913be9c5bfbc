//! The YAML fast path agrees with the general parser. Seed it from tests/fixtures/inputs.

#![no_main]

libfuzzer_sys::fuzz_target!(|document: &[u8]| {
    podsane_input::differential::yaml(document, 1 + document.len() % 61);
});
