//! Any request body is refused or answered, and never makes the built-in policy trap.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use podsane::fuzzing::Webhook;

static WEBHOOK: LazyLock<Webhook> = LazyLock::new(|| {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    let state = fixtures.join("control-plane/1.23.6-evicted-ip-reuse.json");
    Webhook::load(&fixtures.join("stored/policies-1.yaml"), state).expect("the fixtures load")
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&WEBHOOK); }, |body: &[u8]| WEBHOOK.review(body).expect("the answer is JSON"));
