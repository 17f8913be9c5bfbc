//! The fixtures are from kube-proxy 1.34.3 on a real node, but for `variants/`. Those are model-written after its
//! source, for the Services and versions that the node lacked, and were listed by the real `iptables-save` and `nft`.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{notes, objects, read_folder};
use crate::Input;

fn fixture(path: &str) -> String {
    super::fixture(&format!("kube-proxy/{path}"))
}

fn read(text: &str) -> Input {
    read_folder(&[("node-a/rules", text)])
}

/// Sorted, each as "service address:port/protocol backend...".
#[track_caller]
fn services(text: &str) -> Vec<String> {
    let input = read(text);
    assert_eq!(input.problems, []);
    let socket = |end: &Value| format!("{}:{}", end["address"].as_str().unwrap(), end["port"]);
    let line = |object: &Value| {
        let service = object["service"].as_str().unwrap_or("-");
        let protocol = object["protocol"].as_str().unwrap();
        let backends = object["backends"]
            .as_array()
            .unwrap()
            .iter()
            .map(|backend| format!(" {}", socket(backend)));
        format!(
            "{service} {}/{protocol}{}",
            socket(object),
            backends.collect::<String>()
        )
    };
    let mut lines: Vec<_> = objects(&input).iter().map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let input = read(text);
    assert!(
        input.problems.len() == 1 && input.problems[0].message.contains(cause),
        "{:?}",
        input.problems
    );
    assert_eq!(objects(&input), [] as [Value; 0]);
}

#[test]
fn iptables_of_both_families_in_one_file_keep_their_chains_apart() {
    let both = fixture("iptables-stale/node-a/iptables-save.txt")
        + &fixture("iptables-stale/node-a/ip6tables-save.txt");
    let expected = [
        "default/kubernetes 10.96.0.1:443/TCP 192.168.77.1:6443",
        "shop/front 10.96.0.80:53/UDP 10.244.0.60:5353 10.244.0.61:5353",
        "shop/front 10.96.0.80:80/TCP 10.244.0.60:8080 10.244.0.61:8080",
        "shop/old 10.96.161.2:80/TCP 10.244.0.60:8080 10.244.0.61:8080",
        "shop/web 10.96.95.5:80/TCP 10.244.0.60:8080 10.244.0.61:8080",
        "shop/web6 10.96.116.236:80/TCP 10.244.0.60:8080 10.244.0.61:8080",
        "shop/web6 fd00:10:96::34f8:80/TCP fd00:10:244::2:8080 fd00:10:244::3:8080",
    ];
    assert_eq!(services(&both), expected);
    assert_eq!(
        services(
            &format!("root@node-a:~# iptables-save\n{both}root@node-a:~# ").replace('\n', "\r\n")
        ),
        expected
    );
}

#[test]
fn nftables_of_both_families_keep_their_chains_apart() {
    let ruleset = fixture("nftables-stale/node-a/nft-ruleset.json");
    let expected = [
        "default/kubernetes 10.96.0.1:443/TCP 192.168.77.1:6443",
        "shop/front 10.96.0.80:53/UDP 10.244.0.61:5353 10.244.0.62:5353",
        "shop/front 10.96.0.80:80/TCP 10.244.0.61:8080 10.244.0.62:8080",
        "shop/old 10.96.130.46:80/TCP 10.244.0.61:8080 10.244.0.62:8080",
        "shop/web 10.96.95.5:80/TCP 10.244.0.61:8080 10.244.0.62:8080",
        "shop/web6 10.96.116.236:80/TCP 10.244.0.61:8080 10.244.0.62:8080",
        "shop/web6 fd00:10:96::34f8:80/TCP fd00:10:244::3:8080 fd00:10:244::4:8080",
    ];
    assert_eq!(services(&ruleset), expected);
    let indented = format!("{:#}", serde_json::from_str::<Value>(&ruleset).unwrap());
    assert_eq!(
        services(&format!("$ sudo nft -j list ruleset | jq\n{indented}")),
        expected
    );
}

#[test]
fn only_what_a_services_address_reaches_counts() {
    let expected = [
        "shop/edge 10.96.0.30:443/TCP 10.244.2.10:8443",
        "shop/edge 198.51.100.7:443/TCP 10.244.2.10:8443",
        "shop/empty 10.96.0.20:80/TCP",
        "shop/sticky 10.96.0.40:9000/SCTP 10.244.1.20:9000",
        "shop/web 10.96.0.10:80/TCP 10.244.1.10:8080 10.244.1.11:8080",
    ];
    let ruleset = fixture("variants/nft-ruleset.json");
    assert_eq!(services(&fixture("variants/iptables-save.txt")), expected);
    assert_eq!(services(&ruleset), expected);
    // Without /etc/protocols, nft prints numbers.
    assert_eq!(services(&ruleset.replace("\"sctp\"", "132")), expected);
}

const IPVS_SAVED: &str = "\
-A -t 10.96.0.10:80 -s rr -p 10800
-a -t 10.96.0.10:80 -r 10.244.1.10:8080 -m -w 1
-a -t 10.96.0.10:80 -r 10.244.1.11:8080 -m -w 0
-A -t 192.0.2.100:6443 -s rr
-a -t 192.0.2.100:6443 -r 192.0.2.11:6443 -g -w 1
-A -f 7 -s rr
-a -f 7 -r 192.0.2.11:0 -m -w 1
-A --sctp-service [fd00::20]:9000 -s rr
";

const IPVS_LISTED: &str = "\
IP Virtual Server version 1.2.1 (size=4096)
Prot LocalAddress:Port Scheduler Flags
  -> RemoteAddress:Port           Forward Weight ActiveConn InActConn
TCP  10.96.0.10:80 rr persistent 10800
  -> 10.244.1.10:8080             Masq    1      0          0
  -> 10.244.1.11:8080             Masq    0      2          0
TCP  192.0.2.100:6443 rr
  -> 192.0.2.11:6443              Route   1      0          0
FWM  7 rr
  -> 192.0.2.11:0                 Masq    1      0          0
SCTP [fd00::20]:9000 rr
";

#[test]
fn ipvs_gives_weights_and_leaves_out_other_balancers() {
    for text in [IPVS_SAVED, IPVS_LISTED] {
        assert_eq!(
            services(text),
            [
                "- 10.96.0.10:80/TCP 10.244.1.10:8080 10.244.1.11:8080",
                "- fd00::20:9000/SCTP"
            ]
        );
        let expected = json!({
            "apiVersion": "podsane/v1", "kind": "ProxyService", "metadata": {"name": "node-a/rules 10.96.0.10:80/TCP"},
            "source": "node-a", "mode": "ipvs", "address": "10.96.0.10", "port": 80, "protocol": "TCP",
            "backends": [
                {"address": "10.244.1.10", "port": 8080, "weight": 1},
                {"address": "10.244.1.11", "port": 8080, "weight": 0},
            ],
        });
        assert_eq!(objects(&read(text))[0], expected);
    }
    assert_eq!(
        services(&fixture("ipvs-stale/node-a/ipvsadm-Sn.txt")).len(),
        11
    );
}

#[test]
fn a_broken_file_gives_its_cause_and_no_object() {
    let iptables = fixture("variants/iptables-save.txt");
    let nftables = fixture("variants/nft-ruleset.json");
    assert_refused(&iptables[..iptables.rfind("COMMIT").unwrap()], "cut short");
    assert_refused(&iptables.replacen("COMMIT\n", "", 1), "cut short");
    assert_refused(
        &iptables.replace(
            "--to-destination 10.244.1.11:8080",
            "[unsupported revision]",
        ),
        "kube-proxy's image",
    );
    assert_refused(&nftables[..nftables.len() / 2], "cut short");
    assert_refused(
        &nftables.replace("\"table\": \"kube-proxy\"", "\"table\": 7"),
        "not the JSON",
    );
    assert_refused(
        &nftables.replace("\"10.96.0.10\"", "{\"prefix\": {}}"),
        "not laid out",
    );
    assert_refused(
        &nftables.replace("\"10.244.2.10\"", "{\"map\": {\"data\": \"@named\"}}"),
        "does not show its backend",
    );
    assert_refused(&IPVS_SAVED[..60], "cut short");
    assert_refused(
        &IPVS_SAVED.replace("10.96.0.10:80", "web.shop:http"),
        "ipvsadm -Sn",
    );
    assert_refused(
        &IPVS_LISTED.replace("Forward Weight ActiveConn InActConn", ""),
        "ipvsadm -Sn",
    );
}

#[test]
fn the_table_filter_alone_is_not_taken_for_all_the_rules() {
    let save = fixture("variants/iptables-save.txt");
    let input = read(&save[..save.find("*nat").unwrap()]);
    assert!(
        objects(&input).is_empty() && input.notes[0].message.contains("without -t"),
        "{:?}",
        input.notes
    );
}

#[test]
fn another_firewall_is_skipped_even_if_it_is_broken() {
    let input = read("*filter\n-A INPUT -p tcp --dport 22 -j ACCEPT\n");
    assert_eq!((input.files_read, input.files_skipped.len()), (0, 1));
}

/// Each address leads to one chain, which leads to itself and to all the backends.
fn shared_chain(addresses: u16, backends: u16) -> String {
    let mut save = "*nat\n-A KUBE-SVC-A -j KUBE-SVC-A\n".to_owned();
    (0..addresses).for_each(|port| {
        writeln!(
            save,
            "-A KUBE-SERVICES -d 10.96.0.1 -p tcp --dport {port} -j KUBE-SVC-A"
        )
        .unwrap()
    });
    (0..backends).for_each(|port| {
        writeln!(
            save,
            "-A KUBE-SVC-A -j DNAT --to-destination 10.244.0.1:{port}"
        )
        .unwrap()
    });
    save + "COMMIT\n"
}

#[test]
fn chains_that_loop_end_and_those_that_multiply_are_refused() {
    assert_eq!(services(&shared_chain(20, 1000)).len(), 20);
    assert_refused(&shared_chain(1000, 1000), "share so many rules");
}

#[test]
fn rules_without_their_ports_are_told_apart_by_their_comments() {
    let save = fixture("iptables-stale/node-a/iptables-save.txt");
    let without_ports = save
        .replace(" -m tcp --dport 80", "")
        .replace(" -m udp --dport 53", "");
    let read = objects(&read(&without_ports));
    let front: Value = (read.iter().filter(|it| it["address"] == "10.96.0.80"))
        .map(|it| {
            json!([
                it["port"],
                it["portName"],
                it["protocol"],
                it["backends"][0]["port"]
            ])
        })
        .collect();
    assert_eq!(
        front,
        json!([[null, "http", "TCP", 8080], [null, "udp", "UDP", 5353]])
    );
    assert_refused(
        "*nat\n-A KUBE-SERVICES -d 10.96.0.1/32 -p tcp -j KUBE-SVC-A\nCOMMIT\n",
        "neither its port",
    );
}

#[test]
fn a_chain_that_was_made_and_never_filled_is_an_empty_proxy() {
    let families = |text: &str| {
        objects(&read(text))
            .iter()
            .map(|it| it["family"].clone())
            .collect::<Value>()
    };
    let save = |program: &str, rule: &str| {
        format!("# Generated by {program} v1.8.9\n*nat\n:KUBE-SERVICES - [0:0]\n{rule}COMMIT\n")
    };
    assert_eq!(families(&save("iptables-save", "")), json!(["IPv4"]));
    assert_eq!(families(&save("ip6tables-nft-save", "")), json!(["IPv6"]));
    let of_ipvs = "-A KUBE-SERVICES -m set --match-set KUBE-CLUSTER-IP dst,dst -j ACCEPT\n";
    assert_eq!(families(&save("iptables-save", of_ipvs)), json!([]));
    assert!(notes(&read(&save("xtables-save", ""))).contains("IPv4 or IPv6"));

    let map = json!({"map": {"family": "ip6", "table": "kube-proxy", "name": "service-ips"}});
    assert_eq!(
        families(&json!({"nftables": [{"metainfo": {}}, map]}).to_string()),
        json!(["IPv6"])
    );
}

#[test]
fn a_table_after_the_rules_gets_a_note() {
    let input = read(&format!(
        "{IPVS_SAVED}$ kubectl get endpoints\nNAME ENDPOINTS AGE\n"
    ));
    assert!(
        notes(&input).contains("rules:10: not read: kubectl's output"),
        "{input:?}"
    );
}

#[test]
fn rules_as_a_terminal_shows_them_are_read_alike_or_refused() {
    let save = fixture("variants/iptables-save.txt");
    let with_no_break_spaces = |line: &str| match line.starts_with("-A") {
        true => line.replace(' ', "\u{a0}") + "\n",
        false => format!("{line}\n"),
    };
    assert_eq!(
        services(&save.lines().map(with_no_break_spaces).collect::<String>()),
        services(&save)
    );
    assert_refused(
        &save.replace("-j KUBE-SEP-", "-j \u{1b}[31mKUBE-SEP-"),
        "colour codes",
    );
    assert_refused(&save.replace(" -j KUBE-SEP-", " -\nj KUBE-SEP-"), "wrapped");
}
