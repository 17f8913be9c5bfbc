//! `why --from`.

use std::fmt::Write;

use podsane_rules::Reachability::{self, Allowed, Denied, Partly, Unknown};
use podsane_rules::{Coverage, Kind, Unit};
use serde_json::{Value, json};

use crate::host::{Input, input};
use crate::objects::*;
use crate::reach_objects::*;
use crate::reach_rules::{cilium_agent, cilium_policy, deny_all, opening};

type Way = (&'static str, Input, Reachability, Reachability);

/// Checks the connection and the look-ups of each way, and pins what is said of them.
fn check_ways(snapshot: &str, from: &str, ways: Vec<Way>) {
    let mut told = String::new();
    for (name, input, connection, dns) in ways {
        let reach = input
            .ask_from("service/web", from, None)
            .unwrap()
            .reach
            .unwrap();
        assert_eq!(
            (reach.connection, reach.dns),
            (connection, dns),
            "{name}: {reach:#?}"
        );
        writeln!(told, "{name}: {}", reach.summary).unwrap();
        for step in reach
            .steps
            .iter()
            .filter(|step| step.result != Allowed || name == "nothing in the way")
        {
            writeln!(told, "    {}: {}", step.result.name(), step.text).unwrap();
        }
    }
    assert_snapshot(snapshot, &told);
}

#[test]
fn a_client_is_followed_through_the_policies() {
    let by_team = json!({"namespaceSelector": {"matchLabels": {"team": "blue"}}});
    let namespace = object("v1", "Namespace", "shop").namespace(());
    let refused = Coverage::Unavailable("forbidden".into());
    let on_host = |node: &str| {
        client()
            .host_network()
            .with("/spec/nodeName", node)
            .with("/spec/dnsPolicy", "ClusterFirstWithHostNet")
    };
    let not_read = |input: Input| input.covering(Kind::NetworkPolicy, Coverage::Inferred);
    let ambient = web().label("istio.io/dataplane-mode", "ambient");
    let to_cluster_ips =
        json!([{"to": [{"ipBlock": {"cidr": "10.96.0.0/12"}}], "ports": [{"port": 80}]}, to_dns()]);
    check_ways(
        "ways-through-policies",
        "pod/client",
        vec![
            ("nothing in the way", cluster([]), Allowed, Allowed),
            ("a default denial", cluster([deny_all()]), Denied, Allowed),
            (
                "one policy of a partial dump",
                not_read(cluster([deny_all()])),
                Unknown,
                Unknown,
            ),
            (
                "the Service's port",
                cluster([opening(json!([{"port": 80}]))]),
                Denied,
                Allowed,
            ),
            (
                "another client",
                cluster([admitting(
                    json!({"podSelector": {"matchLabels": {"app": "cart"}}}),
                )]),
                Denied,
                Allowed,
            ),
            ("one of two pods", one_of_two_isolated(), Partly, Allowed),
            (
                "egress to DNS only",
                cluster([egress(json!([to_dns()]))]),
                Denied,
                Allowed,
            ),
            (
                "a namespace's label",
                cluster([
                    admitting(by_team.clone()),
                    namespace.clone().label("team", "blue"),
                ]),
                Allowed,
                Allowed,
            ),
            (
                "a namespace without the label",
                cluster([admitting(by_team.clone()), namespace]),
                Denied,
                Allowed,
            ),
            (
                "a namespace that was not read",
                cluster([admitting(by_team)]),
                Unknown,
                Allowed,
            ),
            (
                "an ipBlock",
                cluster([admitting(json!({"ipBlock": {"cidr": "10.244.0.0/16"}}))]),
                Unknown,
                Allowed,
            ),
            (
                "an ipBlock of cluster IPs",
                cluster([egress(to_cluster_ips)]),
                Unknown,
                Allowed,
            ),
            (
                "a client on the pod's node",
                cluster([deny_all(), on_host("node-a")]),
                Unknown,
                Allowed,
            ),
            (
                "a client on another node",
                cluster([deny_all(), on_host("node-b")]),
                Denied,
                Allowed,
            ),
            (
                "an ambient mesh",
                cluster([ambient, opening(json!([{"port": 8080}]))]),
                Unknown,
                Allowed,
            ),
            (
                "a plugin's policy",
                cluster([deny_all(), cilium_policy()]),
                Unknown,
                Unknown,
            ),
            (
                "a plugin's policies not read",
                cluster([cilium_agent()]),
                Unknown,
                Unknown,
            ),
            (
                "a plugin's policies refused",
                cluster([]).covering(Kind::CalicoPolicy, refused.clone()),
                Unknown,
                Unknown,
            ),
            ("policies not read", not_read(cluster([])), Unknown, Unknown),
            (
                "policies of one namespace",
                cluster([deny_all()]).covering(
                    Kind::NetworkPolicy,
                    Coverage::Namespaces(vec!["shop".into()]),
                ),
                Denied,
                Unknown,
            ),
            (
                "policies refused",
                cluster([]).covering(Kind::NetworkPolicy, refused),
                Unknown,
                Unknown,
            ),
            (
                "a policy that is not valid",
                cluster([deny_all(), admitting(json!({}))]),
                Unknown,
                Unknown,
            ),
        ],
    );
}

#[test]
fn a_client_is_followed_through_the_service() {
    let outside = [
        selectorless(),
        slice_of("203.0.113.9", Value::Null).managed_by("staff"),
    ];
    let only_to_pods = egress(json!([{"to": [{"namespaceSelector": {}}]}]));
    let draining = slice().with(
        "/endpoints/0/conditions",
        json!({"ready": false, "serving": true, "terminating": true}),
    );
    let alias = service().with(
        "/spec",
        json!({"type": "ExternalName", "externalName": "db.example"}),
    );
    let ipv6 = service()
        .with("/spec/ipFamilies", json!(["IPv6"]))
        .with("/spec/clusterIP", "fd00:96::5");
    let dual_stack = service().with("/spec/ipFamilies", json!(["IPv4", "IPv6"]));
    let dual_client = pod("client", &["10.244.1.20", IP6]).label("app", "client");
    let on_own_node = slice_of("192.0.2.1", Value::Null).managed_by("staff");
    let without_sets =
        input([service(), web(), client()]).covering(Kind::NetworkPolicy, Coverage::Complete);
    check_ways(
        "ways-through-services",
        "pod/client",
        vec![
            (
                "no ready endpoint",
                cluster([web().unready(), unready_slice()]),
                Denied,
                Allowed,
            ),
            (
                "a last pod that terminates",
                cluster([web().terminating(), draining]),
                Allowed,
                Allowed,
            ),
            (
                "a stale endpoint",
                cluster([web().evicted(), stranger()]),
                Denied,
                Allowed,
            ),
            (
                "one stale endpoint of two",
                cluster(second_pod().into_iter().chain([web().evicted()])),
                Partly,
                Allowed,
            ),
            ("a lost node", cluster([lost_node()]), Unknown, Unknown),
            ("endpoints not read", without_sets, Unknown, Allowed),
            (
                "Local, on the same node",
                cluster([local()]),
                Allowed,
                Allowed,
            ),
            (
                "Local, on another node",
                cluster([local(), client().with("/spec/nodeName", "node-b")]),
                Denied,
                Allowed,
            ),
            (
                "headless, with the target port open",
                cluster([headless(), opening(json!([{"port": 8080}]))]),
                Denied,
                Allowed,
            ),
            (
                "headless, with no ready pod",
                cluster([headless(), web().unready(), unready_slice()]),
                Denied,
                Denied,
            ),
            (
                "an outside endpoint",
                cluster(outside.clone()),
                Allowed,
                Allowed,
            ),
            (
                "an outside endpoint, isolated",
                cluster(outside.into_iter().chain([only_to_pods])),
                Denied,
                Allowed,
            ),
            ("another family", cluster([ipv6]), Denied, Allowed),
            (
                "two families, one served",
                cluster([dual_stack.clone(), dual_client.clone()]),
                Partly,
                Allowed,
            ),
            (
                "two families, and a client of the first",
                cluster([dual_stack.clone()]),
                Allowed,
                Allowed,
            ),
            (
                "headless, with two families",
                cluster([dual_stack.with("/spec/clusterIP", "None"), dual_client]),
                Allowed,
                Allowed,
            ),
            (
                "the client's own node",
                cluster([selectorless(), on_own_node, egress(json!([to_dns()]))]),
                Unknown,
                Allowed,
            ),
            ("an ExternalName", cluster([alias]), Unknown, Allowed),
            // These nodes have no rule for cluster DNS either.
            (
                "the node's rules",
                cluster([proxy_rules(&[IP])]),
                Allowed,
                Denied,
            ),
            (
                "the node's stale rules",
                cluster([proxy_rules(&[OTHER_IP])]),
                Denied,
                Denied,
            ),
            (
                "the node's partly stale rules",
                cluster([proxy_rules(&[IP, OTHER_IP])]),
                Partly,
                Denied,
            ),
        ],
    );
}

#[test]
fn a_clients_look_ups_are_followed_to_its_resolver() {
    let to_web = json!({"ports": [{"port": 8080}]});
    let with = |rule: Value| egress(json!([to_web, rule]));
    let udp = json!([{"port": 53, "protocol": "UDP"}]);
    let cache = cilium_agent()
        .named("cache")
        .label("k8s-app", "node-local-dns");
    let to_cache = json!({"ports": udp, "to": [{"ipBlock": {"cidr": "169.254.20.10/32"}}]});
    let to_nobody = json!({"ports": udp, "to": [{"podSelector": {}}]});
    check_ways(
        "ways-to-dns",
        "pod/client",
        vec![
            (
                "TCP only",
                cluster([with(json!({"ports": [{"port": 53}]}))]),
                Allowed,
                Denied,
            ),
            (
                "UDP to anywhere",
                cluster([with(json!({"ports": udp}))]),
                Allowed,
                Allowed,
            ),
            (
                "UDP to other pods",
                cluster([with(to_nobody)]),
                Allowed,
                Denied,
            ),
            (
                "UDP to a host address",
                cluster([with(to_cache)]),
                Allowed,
                Unknown,
            ),
            (
                "a cache that no selector matches",
                cluster([with(to_dns()), cache.clone()]),
                Allowed,
                Unknown,
            ),
            ("a cache, and no policy", cluster([cache]), Allowed, Allowed),
            (
                "the DNS pods are isolated",
                cluster([deny_all().namespace("kube-system")]),
                Allowed,
                Denied,
            ),
            ("cluster DNS is down", cluster(dns_down()), Allowed, Denied),
            (
                "the host's network",
                cluster([client().host_network()]),
                Allowed,
                Unknown,
            ),
            (
                "name servers of its own",
                cluster([client().with("/spec/dnsPolicy", "None")]),
                Allowed,
                Unknown,
            ),
        ],
    );
}

#[test]
fn a_workload_is_followed_through_manifests() {
    let from_client = admitting(json!({"podSelector": {"matchLabels": {"app": "client"}}}));
    let by_hash = admitting(json!({"podSelector": {"matchLabels": {"pod-template-hash": "5d8f"}}}));
    let [service, web, client] = manifests();
    let denial = deny_all().manifest();
    let other_environment = [web.clone(), denial.clone()];
    let patched = Unit {
        unapplied: Some("a patch".into()),
        ..Unit::default()
    };
    let all = [service, web, client, from_client.clone().manifest()];
    check_ways(
        "ways-through-manifests",
        "deployment/client",
        vec![
            (
                "an admitted client",
                with_manifests([deny_all(), from_client]),
                Allowed,
                Allowed,
            ),
            (
                "a default denial",
                with_manifests([deny_all()]),
                Denied,
                Allowed,
            ),
            ("no policy at all", with_manifests([]), Unknown, Unknown),
            (
                "no egress",
                with_manifests([egress(json!([]))]),
                Denied,
                Denied,
            ),
            (
                "egress to DNS pods",
                with_manifests([egress(json!([to_dns()]))]),
                Denied,
                Unknown,
            ),
            (
                "an ipBlock",
                with_manifests([admitting(json!({"ipBlock": {"cidr": "198.51.100.0/24"}}))]),
                Unknown,
                Allowed,
            ),
            (
                "a controller's label",
                with_manifests([by_hash]),
                Unknown,
                Allowed,
            ),
            (
                "a policy without a namespace",
                with_manifests([deny_all().namespace(())]),
                Unknown,
                Allowed,
            ),
            (
                "a folder of policies",
                input([]).folder(manifests()).folder([denial.clone()]),
                Denied,
                Allowed,
            ),
            (
                "policies rendered apart",
                input([]).rendered(manifests()).rendered([denial]),
                Unknown,
                Allowed,
            ),
            (
                "another environment",
                input([]).folder(manifests()).folder(other_environment),
                Allowed,
                Allowed,
            ),
            (
                "a patch that was not applied",
                input([]).unit(patched, all),
                Unknown,
                Unknown,
            ),
        ],
    );
}

#[test]
fn a_port_is_the_subjects_own() {
    let input = cluster([opening(json!([{"port": 8080}]))]);
    let ask = |subject, port| {
        Ok::<_, String>(
            input
                .ask_from(subject, "pod/client", Some(port))?
                .reach
                .unwrap()
                .connection,
        )
    };
    for (subject, port, expected) in [
        ("service/web", "80", Allowed),
        ("service/web", "http", Allowed),
        ("service/web", "8080", Denied),
        ("service/web", "80/udp", Denied),
        ("pod/web-0", "8080", Allowed),
        ("pod/web-0", "http/TCP", Allowed),
        ("pod/web-0", "80", Denied),
    ] {
        assert_eq!(ask(subject, port), Ok(expected), "{subject} {port}");
    }
}

#[test]
fn a_cluster_workload_stands_for_its_pods() {
    let workload = object("apps/v1", "StatefulSet", "client").with("/spec/template", template());
    let replica = |name, ip, node| {
        pod(name, &[ip])
            .label("app", "client")
            .owner("StatefulSet", "client")
            .with("/spec/nodeName", node)
    };
    let input = cluster([
        local(),
        workload,
        replica("client-0", "10.244.1.30", "node-a"),
        replica("client-1", "10.244.2.30", "node-b"),
    ]);
    let reach = input
        .ask_from("service/web", "shop/sts/client", None)
        .unwrap()
        .reach
        .unwrap();
    assert_eq!(
        (&*reach.client, reach.connection),
        ("StatefulSet shop/client", Partly)
    );
    let denied = reach
        .steps
        .iter()
        .find(|step| step.result == Denied)
        .unwrap();
    assert!(
        denied.text.starts_with("(from client-1) "),
        "{}",
        denied.text
    );
}

#[test]
fn a_wrong_question_gets_an_error_that_says_what_to_pass() {
    let input = cluster([]);
    for (subject, from, port, words) in [
        ("service/web", "client", None, "write it as pod/cart-0"),
        (
            "service/web",
            "service/web",
            None,
            "names no pod or workload",
        ),
        (
            "service/web",
            "pod/clint",
            None,
            "did you mean Pod shop/client?",
        ),
        (
            "service/web",
            "pod/coredns",
            None,
            "did you mean Pod kube-system/coredns?",
        ),
        ("service/web", "pod/client", Some("0"), "write it as 80"),
        (
            "service/web",
            "pod/client",
            Some("80/ICMP"),
            "write it as 80",
        ),
        (
            "service/web",
            "pod/client",
            Some("grpc"),
            "has no port \"grpc\"",
        ),
        (
            "pod/coredns",
            "shop/pod/client",
            None,
            "choose one with --port",
        ),
        (
            "node/node-a",
            "pod/client",
            None,
            "a Service, a pod or a workload",
        ),
    ] {
        let error = input.ask_from(subject, from, port).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_suggested_policies_are_the_least() {
    let input = cluster([
        deny_all().with("/spec/policyTypes", json!(["Ingress", "Egress"])),
        web().label("pod-template-hash", "5d8f"),
    ]);
    let reach = input
        .ask_from("service/web", "pod/client", None)
        .unwrap()
        .reach
        .unwrap();
    assert_snapshot("suggested-policies", &reach.suggestion.unwrap());
}
