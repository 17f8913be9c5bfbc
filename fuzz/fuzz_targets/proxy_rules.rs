//! kube-proxy's rules give services with sound addresses, or else a problem and no service. Seed it with such rules.

#![no_main]

use std::net::IpAddr;

use podsane_input::differential;
use serde_json::Value;

fn assert_is_socket(end: &Value) {
    assert!(
        end["address"]
            .as_str()
            .is_some_and(|address| address.parse::<IpAddr>().is_ok()),
        "{end}"
    );
    assert!(
        end["port"]
            .as_u64()
            .is_some_and(|port| port <= u16::MAX.into()),
        "{end}"
    );
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let input = differential::read(&mut &*file);
    // A service is named after its file, which is "input" unless it is in an archive.
    for object in input
        .snapshot
        .objects
        .iter()
        .filter(|object| object.key.name.starts_with("input "))
    {
        let service: Value =
            serde_json::from_slice(&object.json.bytes()).expect("an object is JSON");
        assert!(
            input.problems.is_empty()
                && matches!(service["protocol"].as_str(), Some("TCP" | "UDP" | "SCTP"))
        );
        assert_is_socket(&service);
        service["backends"]
            .as_array()
            .expect("a service has a list of backends")
            .iter()
            .for_each(assert_is_socket);
    }
    differential::stream(file, 1 + file.len() % 61);
});
