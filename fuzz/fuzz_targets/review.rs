//! Any request body is refused or answered, and never makes the built-in policy trap.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use podsane::fuzzing::Webhook;
use podsane_rules::{Kind, Lookups, ObjectRef, Reply, Review, Settings, admit};

static WEBHOOK: LazyLock<Webhook> = LazyLock::new(|| {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    let state = fixtures.join("control-plane/1.23.6-evicted-ip-reuse.json");
    Webhook::load(&fixtures.join("stored/policies-1.yaml"), state).expect("the fixtures load")
});

/// Every look-up finds the same evicted pod.
struct OnePod;

const POD: &[u8] =
    br#"{"metadata": {"name": "web-0", "namespace": "shop"}, "status": {"phase": "Failed", "podIP": "10.244.1.10"}}"#;

impl Lookups for OnePod {
    fn get(&self, keys: &[ObjectRef], _fresh: bool) -> Vec<Reply> {
        keys.iter().map(|_| Reply::Found(POD.into())).collect()
    }

    fn by_index(&self, _kind: Kind, _key: &str, _limit: u32) -> Result<Vec<Vec<u8>>, String> {
        Ok(vec![POD.into()])
    }
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&WEBHOOK); }, |body: &[u8]| {
    let Some(request) = WEBHOOK.review(body).expect("the request and its answer are JSON") else { return };
    // The fuzzer sees no coverage inside WASM, so the rules run natively too.
    let settings = Settings::parse(b"{}").expect("the defaults are valid");
    let _ = admit(&settings, &Review { request: &request, audit: false, caller_is_verified: true, may_mutate: true, now: None }, &OnePod);
});
