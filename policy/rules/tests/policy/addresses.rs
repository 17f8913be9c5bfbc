use std::net::{IpAddr, Ipv4Addr};

use podsane_rules::Address;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[test]
fn text_is_told_apart() {
    for text in [
        "***HIDDEN***",
        "x-ipv4-0000000001-x",
        "xxx.xxx.xxx.xxx",
        "10.x.x.x",
        "[REDACTED]",
    ] {
        assert_eq!(Address::parse(text), Address::Redacted(text.into()));
    }
    for text in [
        "",
        "x",
        "1.2.3",
        "1.2.3.256",
        "0x0a.0.0.1",
        " 1.2.3.4",
        "1.2.3.4/32",
        "fe80::1%eth0",
        "x.example.com",
    ] {
        assert_eq!(Address::parse(text), Address::Invalid(text.into()));
    }
    assert_eq!(Address::parse("FD00:0010::000A").to_string(), "fd00:10::a");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_spelling_gives_the_same_address(bits: u32) {
        let ip = Ipv4Addr::from(bits);
        let padded = ip.octets().map(|octet| format!("{octet:04}")).join(".");
        prop_assert_eq!(Address::parse(&ip.to_string()), Address::Plain(IpAddr::V4(ip)));
        for text in [format!("::ffff:{ip}"), format!("::FFFF:{padded}"), padded] {
            prop_assert_eq!(Address::parse(&text), Address::Ambiguous(IpAddr::V4(ip), text.into()));
        }
    }

    #[test]
    fn only_what_the_standard_library_reads_is_plain(
        texts in prop::collection::vec("(([0-2]?[0-9]{1,2}\\.){2,4}[0-9]{0,4})|(:?([0-9a-gF]{1,5}::?){0,2}([0-9a]{1,4}:){0,7}[0-9a]{0,4})", 50),
    ) {
        for text in texts {
            let plain = Some(Address::parse(&text)).filter(|address| matches!(address, Address::Plain(_)));
            prop_assert_eq!(plain, text.parse().ok().map(Address::Plain), "{}", text);
        }
    }

    #[test]
    fn what_is_printed_reads_back_the_same(text in "[0-9a-fx:.é]{0,20}") {
        let address = Address::parse(&text);
        prop_assert_eq!(Address::parse(&address.to_string()).ip(), address.ip());
    }
}
