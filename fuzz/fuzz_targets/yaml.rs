//! The YAML fast path agrees with the general parser.

#![no_main]

libfuzzer_sys::fuzz_target!(|document: &[u8]| {
    podsane::fuzzing::yaml(document, 1 + document.len() % 61);
});
