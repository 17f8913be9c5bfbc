//! kube-proxy's rules and Cilium's service map give services with sound addresses, or else a problem and no service.
//! Seed it from tests/fixtures/kube-proxy/variants and tests/fixtures/cilium.

#![no_main]

use std::net::IpAddr;

use podsane_input::differential;
use serde_json::Value;

fn assert_is_socket(end: &Value) {
    let address = end["address"].as_str().unwrap_or_default();
    assert!(address.parse::<IpAddr>().is_ok(), "{end}");
    let has_sound_port = end["port"]
        .as_u64()
        .is_some_and(|port| port <= u16::MAX.into());
    assert!(has_sound_port || end["port"].is_null(), "{end}");
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let input = differential::read(&mut &*file);
    for object in &input.snapshot.objects {
        // A service is named after its file, which is "input" unless it is in an archive. One with a unit was
        // written as an object, and may hold anything.
        let is_from_rules = object.key.name.starts_with("input ") && object.unit.is_none();
        if object.key.kind.kind != "ProxyService" || !is_from_rules {
            continue;
        }
        let service: Value =
            serde_json::from_slice(&object.json.bytes()).expect("an object is JSON");
        assert!(input.problems.is_empty());
        assert!(matches!(
            service["protocol"].as_str(),
            None | Some("TCP" | "UDP" | "SCTP")
        ));
        assert_is_socket(&service);
        let backends = service["backends"]
            .as_array()
            .expect("a service has a list of backends");
        backends.iter().for_each(assert_is_socket);
    }
    differential::stream(file, 1 + file.len() % 61);
});
