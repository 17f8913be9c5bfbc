//! Any file, be it text, compressed or an archive, gives sound objects or a problem.
//! Seed it from tests/fixtures/inputs.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| podsane_input::differential::stream(
    file,
    1 + file.len() % 61
));
