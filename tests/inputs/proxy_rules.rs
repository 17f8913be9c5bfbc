//! kube-proxy's rules from a real node, in each mode, beside a dump of its cluster.

use crate::harness::{check, fixture, set};

#[test]
fn a_stopped_kube_proxy_shows_in_every_mode_and_a_running_one_in_none() {
    for mode in ["iptables", "nftables", "ipvs"] {
        let findings = |state: &str| {
            let folder = fixture(&format!("kube-proxy/{mode}-{state}"));
            let mut findings = check([
                "--complete",
                "--now=2026-12-25T18:40:00Z",
                folder.to_str().unwrap(),
            ])
            .findings();
            findings.retain(|finding| finding.starts_with("proxy-"));
            findings
        };
        assert_eq!(findings("healthy"), set([]), "{mode}");
        let stale = findings("stale");
        let expected = set([
            "proxy-backend-stale Service shop/web",
            "proxy-backend-missing Service shop/new",
        ]);
        assert!(stale.is_superset(&expected), "{mode}: {stale:?}");
    }
}
