//! The address parser agrees with `std::net` wherever that has an opinion, and reads its own spelling back.

#![no_main]

use std::net::IpAddr;

use podsane_rules::Address;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let address = Address::parse(text);
    match text.parse::<IpAddr>() {
        Ok(strict) => assert_eq!(address.ip(), Some(strict.to_canonical())),
        Err(_) => assert!(!matches!(address, Address::Plain(_))),
    }
    match address.ip() {
        Some(ip) => assert_eq!(Address::parse(&address.to_string()), Address::Plain(ip)),
        None => assert_eq!(address.to_string(), text),
    }
});
