//! The mask agrees with serde_json. An input is JSON, and then perhaps a zero byte and the mask's paths.

#![no_main]

const USUAL_PATHS: &str = "items.metadata.labels\nitems.status.podIP\nspec.containers.name\nstatus";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match input.iter().rposition(|&byte| byte == 0) {
        Some(zero) => podsane_input::differential::mask(&String::from_utf8_lossy(&input[zero + 1..]), &input[..zero]),
        None => podsane_input::differential::mask(USUAL_PATHS, input),
    }
});
