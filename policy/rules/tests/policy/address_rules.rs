//! Addresses that collide outside the pod range.

use serde_json::{Value, json};

use crate::host::{cases, input};
use crate::objects::*;

const NODE_IP: &str = "192.0.2.1";
const CLUSTER_IP: &str = "10.96.0.5";

fn twin() -> Value {
    node().named("node-b")
}

fn neighbour() -> Value {
    twin().with("/status/addresses/0/address", "192.0.2.2")
}

fn with_flannel(node: Value, ip: &str) -> Value {
    node.annotate("flannel.alpha.coreos.com/public-ip", ip)
}

fn also_at(node: Value, role: &str) -> Value {
    node.with(
        "/status/addresses/1",
        json!({"type": role, "address": "203.0.113.8"}),
    )
}

cases! { duplicate_node_ip:
    fires: input([node(), twin()]) => ["Error Node node-a", "Error Node node-b"];
    fires_for_flannel:
        input([with_flannel(node(), "10.0.2.15"), with_flannel(neighbour(), "10.0.2.15")]) => ["Error Node node-a", "Error Node node-b"];
    fires_once_for_both:
        input([with_flannel(node(), NODE_IP), with_flannel(twin(), NODE_IP)]) => ["Error Node node-a", "Error Node node-b"];
    waits_for_a_new_successor: input([node(), twin().fresh()]) => ["Info Node node-a", "Info Node node-b"];
    stays_certain_beside_a_newcomer:
        input([node(), twin(), node().named("node-c").fresh()]) => ["Error Node node-a", "Error Node node-b", "Info Node node-c"];
    spares_a_lost_node: input([lost_node(), twin()]) => [];
    spares_simulated_nodes: input([simulated_node(), simulated_node().named("node-b")]) => [];
    spares_an_external_address: input([also_at(node(), "ExternalIP"), also_at(neighbour(), "ExternalIP")]) => [];
    spares_a_later_internal_address: input([also_at(node(), "InternalIP"), also_at(neighbour(), "InternalIP")]) => [];
    spares_flannels_own_addresses: input([with_flannel(node(), "198.51.100.1"), with_flannel(neighbour(), "198.51.100.2")]) => [];
}

fn service_cidr(range: &str) -> Value {
    custom(
        "networking.k8s.io/v1",
        "ServiceCIDR",
        "kubernetes",
        json!({"spec": {"cidrs": [range]}}),
    )
    .namespace(())
}

fn at_cluster_ip() -> Value {
    pod("web-0", &[CLUSTER_IP])
}

cases! { pod_ip_is_cluster_ip:
    fires: input([at_cluster_ip(), service(), service_cidr("10.96.0.0/16")]) => ["Error Pod shop/web-0"];
    warns_inside_the_range: input([at_cluster_ip(), service_cidr("10.96.0.0/16")]) => ["Warning Pod shop/web-0"];
    warns_inside_the_setting: input([at_cluster_ip()]).set(json!({"serviceCIDRs": ["10.96.0.0/12"]})) => ["Warning Pod shop/web-0"];
    waits_for_a_new_service: input([at_cluster_ip(), service().fresh()]) => ["Info Pod shop/web-0"];
    spares_a_neighbouring_range: input([pod("web-0", &["10.97.0.0"]), service(), service_cidr("10.96.0.0/16")]) => [];
    spares_a_finished_pod: input([at_cluster_ip().evicted(), service()]) => [];
    spares_simulated_nodes: input([at_cluster_ip(), service(), simulated_node()]) => [];
    spares_another_network: input([at_cluster_ip().annotate("ovn.kubernetes.io/logical_router", "blue"), service()]) => [];
    spares_the_host_network_on_an_external_address:
        input([pod("web-0", &[NODE_IP]).host_network(), service().with("/spec/externalIPs", json!([NODE_IP]))]) => [];
}

#[test]
fn without_services_no_pod_is_cleared() {
    let status = input([web()]).status("pod-ip-is-cluster-ip");
    assert_eq!(status.status, podsane_rules::Status::Partial);
}

#[test]
fn ip_knows_every_owner_that_the_rules_know() {
    let status = json!({"loadBalancer": {"ingress": [{"ip": "203.0.113.7"}]}});
    let exposed = service()
        .with("/spec/type", "LoadBalancer")
        .with("/spec/externalIPs", json!(["203.0.113.9"]))
        .with("/status", status);
    let cluster = input([
        exposed,
        with_flannel(neighbour(), "10.0.2.15"),
        service_cidr("10.96.0.0/16"),
        ip_pool("10.245.0.0/16"),
        tunnel_block("10.246.0.0"),
    ]);
    for (address, expected) in [
        (
            "203.0.113.7",
            "load balancer of Service shop/web (http 80/TCP)",
        ),
        (
            "203.0.113.9",
            "external IP of Service shop/web (http 80/TCP)",
        ),
        (
            "10.0.2.15",
            "tunnel address of Node node-b (flannel's public-ip)",
        ),
        (
            "10.96.7.7",
            "in the range of ServiceCIDR kubernetes (10.96.0.0/16)",
        ),
        ("10.245.7.7", "in the range of IPPool pods (10.245.0.0/16)"),
        (
            "10.246.0.0",
            "allocated in IPAMBlock b (for a tunnel of Node node-a)",
        ),
    ] {
        let related = cluster.ask("ip", address).unwrap().related;
        let lines = related
            .iter()
            .map(|it| format!("{} {} ({})", it.label, it.object, it.detail));
        assert_eq!(lines.collect::<Vec<_>>(), [expected]);
    }
}

#[test]
fn ip_shows_the_findings_on_the_address_and_no_other() {
    let cluster = input([
        web(),
        stranger(),
        node(),
        twin().with("/spec", ()),
        ip_pool("192.0.0.0/16"),
    ]);
    let rules = |address| {
        let findings = cluster.ask("ip", address).unwrap().findings;
        findings.iter().map(|it| it.rule).collect::<Vec<_>>()
    };
    assert_eq!(rules(IP), ["duplicate-pod-ip"; 2]);
    assert_eq!(
        rules(NODE_IP),
        [
            "overlapping-pod-cidrs",
            "duplicate-node-ip",
            "duplicate-node-ip"
        ]
    );
    assert!(rules(OTHER_IP).is_empty());
}
