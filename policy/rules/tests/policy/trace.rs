use podsane_rules::{Settings, Trace};
use serde_json::Value;

use crate::host::input;
use crate::objects::*;

fn trace(objects: impl IntoIterator<Item = Value>, address: &str) -> Result<Trace, String> {
    let (input, settings) = (input(objects), Settings::default());
    let trace = input.inventory(&settings, false).trace(Vec::new(), address);
    assert_eq!(input.inventory(&settings, true).trace(Vec::new(), address), trace);
    trace
}

fn lines(trace: &Trace) -> Vec<String> {
    trace.parties.iter().map(|party| format!("{} {} ({})", party.label, party.object, party.detail)).collect()
}

#[test]
fn tells_everyone_who_has_to_do_with_an_address() {
    let objects =
        [lease(IP, "a"), sandbox("a", IP), endpoints(), slice(), node(), web().evicted(), stranger(), service()];
    let trace = trace(objects, "010.244.1.10").unwrap();
    let expected = [
        "held by Pod billing/ledger-0 (Running on node-a)",
        "once held by Pod shop/web-0 (Failed: Evicted)",
        "in the range of Node node-a (10.244.1.0/24)",
        "published by Service shop/web (ready, for Pod shop/web-0, in EndpointSlice web-x)",
        "published by Service shop/web (ready, for Pod shop/web-0, in Endpoints web)",
        "set up in Sandbox shop/web-0 (a, ready, 10.244.1.10)",
        "leased as IPLease 10.244.1.10 (network bridge, for sandbox a)",
    ];
    assert_eq!(lines(&trace), expected);
    assert_eq!((&*trace.address, trace.notes.len()), (IP, 0));
}

#[test]
fn knows_nodes_and_services_and_says_what_it_could_not_see() {
    assert_eq!(lines(&trace([node()], "192.0.2.1").unwrap()), ["address of Node node-a ()"]);
    let trace = trace([service()], "10.96.0.5").unwrap();
    assert_eq!(lines(&trace), ["cluster IP of Service shop/web ()"]);
    assert!(trace.notes[0].message.ends_with("the input has no Pods; collect with: kubectl get pods -A -o json"));
}

#[test]
fn refuses_what_is_no_address() {
    assert_eq!(trace([web()], "web-0").unwrap_err(), r#""web-0" is not an IP address"#);
}
