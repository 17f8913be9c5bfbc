//! The changes that a recording tells of lead to its snapshot.
//! Seed it from tests/fixtures/history and tests/fixtures/stored.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| podsane_input::differential::recording(file));
