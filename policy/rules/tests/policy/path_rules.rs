use podsane_rules::{Coverage, Kind};
use serde_json::{Value, json};

use crate::host::{Input, cases, input};
use crate::objects::*;

cases! { pod_without_ip:
    fires_for_a_running_pod: input([pod("web-0", &[])]) => ["Warning Pod shop/web-0"];
    fires_for_a_long_wait: input([web().waiting()]) => ["Warning Pod shop/web-0"];
    spares_a_short_wait: input([web().waiting().with("/status/startTime", "2026-03-02T11:52:00Z")]) => [];
    spares_an_unscheduled_pod: input([web().waiting().with("/spec/nodeName", ())]) => [];
    spares_redacted_dumps: input([pod("web-0", &[]).with("/status/hostIP", "***HIDDEN***")]) => [];
    spares_simulated_nodes: input([pod("web-0", &[]), simulated_node()]) => [];
    spares_lost_nodes: input([pod("web-0", &[]), lost_node()]) => [];
    fires_without_a_host_address: input([pod("web-0", &[]).with("/status/hostIP", ()), bystander()]) => ["Warning Pod shop/web-0"];
}

fn at_node_address() -> Value {
    pod("web-0", &["192.0.2.1"])
}

fn with_second_address(ip: &str) -> Value {
    node().with(
        "/status/addresses/1",
        json!({"type": "InternalIP", "address": ip}),
    )
}

cases! { pod_ip_is_node_ip:
    fires: input([at_node_address(), node()]) => ["Error Pod shop/web-0"];
    fires_for_a_tunnel: input([web(), node().annotate("projectcalico.org/IPv4VXLANTunnelAddr", IP)]) => ["Error Pod shop/web-0"];
    fires_for_ciliums_own: input([web(), node(), custom("cilium.io/v2", "CiliumNode", "node-a", json!({"spec": {"addresses": [{"ip": IP}]}}))])
        => ["Error Pod shop/web-0"];
    informs_on_a_node_with_one_pod: input([at_node_address(), node().with("/spec", ())]) => ["Info Pod shop/web-0"];
    spares_the_host_network: input([at_node_address().host_network(), node()]) => [];
    spares_fargate: input([at_node_address(), node().label("eks.amazonaws.com/compute-type", "fargate")]) => [];
    spares_simulated_nodes: input([at_node_address(), simulated_node()]) => [];
    spares_a_node_that_is_going_away: input([at_node_address().with("/spec/nodeName", "node-b"), lost_node()]) => [];
    spares_another_network: input([at_node_address().annotate("ovn.kubernetes.io/logical_router", "blue"), node()]) => [];
    spares_a_later_address_of_its_own_node: input([web(), with_second_address(IP)]) => [];
    fires_for_a_later_address_of_another_node:
        input([web().with("/spec/nodeName", "node-b"), with_second_address(IP)]) => ["Error Pod shop/web-0"];
    fires_for_the_first_address_of_the_second_family: input([pod("web-0", &[IP, IP6]), with_second_address(IP6)]) => ["Error Pod shop/web-0"];
    fires_for_a_tunnel_in_calicos_block: input([web(), node(), tunnel_block(IP)]) => ["Error Pod shop/web-0"];
}

fn only_containers_ready() -> Value {
    let condition =
        |name, status| json!({"type": name, "status": status, "lastTransitionTime": LONG_AGO});
    web().with(
        "/status/conditions",
        json!([
            condition("Ready", "False"),
            condition("ContainersReady", "True")
        ]),
    )
}

cases! { pod_ready_condition_stuck:
    fires: input([only_containers_ready(), node()]) => ["Warning Pod shop/web-0"];
    names_the_gate: input([only_containers_ready().with("/spec/readinessGates", json!([{"conditionType": "lb.example/ok"}])), node()])
        => ["Warning Pod shop/web-0"];
    spares_a_short_time: input([only_containers_ready().turned("2026-03-02T11:52:00Z"), node()]) => [];
    spares_terminating_pods: input([only_containers_ready().terminating(), node()]) => [];
    spares_unready_nodes: input([only_containers_ready(), node().unready()]) => [];
}

cases! { endpoint_on_lost_node:
    fires: input([web(), lost_node(), slice()]) => ["Warning EndpointSlice shop/web-x"];
    waits_to_settle: input([web(), lost_node().turned(JUST_NOW), slice()]) => ["Info EndpointSlice shop/web-x"];
    spares_unready_endpoints: input([web(), lost_node(), unready_slice()]) => [];
    spares_a_node_that_reports_unready: input([web(), node().unready(), slice()]) => [];
}

cases! { endpoint_not_selected:
    fires: input([web().label("app", "old"), service(), slice()]) => ["Error EndpointSlice shop/web-x"];
    waits_for_a_service_that_has_just_changed:
        input([web().label("app", "old").version(1).turned(JUST_NOW), service().version(3), slice().version(2).with("/endpoints/0/conditions/ready", true)])
        => ["Info EndpointSlice shop/web-x"];
    spares_selected_pods: input([web(), service(), slice()]) => [];
    spares_hand_written_sets: input([web().label("app", "old"), selectorless(), endpoints()]) => [];
}

fn with_sidecar_port() -> Value {
    let sidecar =
        json!([{"restartPolicy": "Always", "ports": [{"name": "http", "containerPort": 8080}]}]);
    web()
        .with("/spec/containers/0/ports", ())
        .with("/spec/initContainers", sidecar)
}

cases! { endpoint_port_mismatch:
    fires: input([web(), service().with("/spec/ports/0/targetPort", 9090), endpoints(), slice()])
        => ["Error Endpoints shop/web", "Error EndpointSlice shop/web-x"];
    fires_for_a_sidecars_port: input([with_sidecar_port(), service(), slice().with("/ports", ())]) => ["Error EndpointSlice shop/web-x"];
    spares_a_pod_in_two_subsets: input([
        web(),
        service().with("/spec/ports", json!([{"name": "http", "port": 8080}, {"name": "admin", "port": 9}])),
        endpoints().with("/subsets", json!([endpoints()["subsets"][0], endpoints()["subsets"][0].clone().with("/ports/0", json!({"name": "admin", "port": 9}))])),
    ]) => [];
    spares_a_resolved_name: input([web(), service(), endpoints(), slice()]) => [];
    spares_a_name_that_resolves_to_nothing:
        input([web(), service().with("/spec/ports/0/targetPort", "grpc"), slice().with("/ports", ())]) => [];
    spares_third_party_slices: input([web(), service().with("/spec/ports/0/targetPort", 9090), third_party(slice())]) => [];
}

fn unmirrored(endpoints: Value) -> Input {
    input([selectorless(), endpoints]).covering(Kind::EndpointSlice, Coverage::Complete)
}

cases! { mirror_out_of_date:
    fires_without_a_slice: unmirrored(endpoints()) => ["Warning Endpoints shop/web"];
    fires_for_another_address:
        input([selectorless(), endpoints_of(OTHER_IP, Value::Null), slice().mirror()]) => ["Warning Endpoints shop/web"];
    fires_for_another_port:
        input([selectorless(), endpoints(), slice().mirror().with("/ports/0/port", 1)]) => ["Warning Endpoints shop/web"];
    waits_to_settle: unmirrored(endpoints().fresh()) => ["Info Endpoints shop/web"];
    spares_a_true_mirror: input([selectorless(), endpoints(), slice().mirror()]) => [];
    spares_the_label: unmirrored(endpoints().label("endpointslice.kubernetes.io/skip-mirror", "true")) => [];
    spares_leader_records: unmirrored(endpoints().annotate("control-plane.alpha.kubernetes.io/leader", "{}")) => [];
    spares_slices_out_of_scope: input([selectorless(), endpoints(), slice().namespace("billing")]) => [];
}

fn api_servers(ips: [&str; 2]) -> Value {
    endpoints().named("kubernetes").namespace("default").with(
        "/subsets/0/addresses",
        json!(ips.map(|ip| json!({"ip": ip}))),
    )
}

fn control_plane() -> Value {
    node().label("node-role.kubernetes.io/control-plane", "")
}

cases! { apiserver_endpoint_stale:
    fires: input([control_plane(), api_servers(["192.0.2.1", "192.0.2.9"])]) => ["Warning Endpoints default/kubernetes"];
    spares_addresses_of_nodes: input([
        control_plane(), node().named("b").with("/status/addresses/0/address", "192.0.2.9"), api_servers(["192.0.2.1", "192.0.2.9"]),
    ]) => [];
    spares_managed_control_planes: input([node(), api_servers(["192.0.2.8", "192.0.2.9"])]) => [];
}

fn of_families(families: Value) -> Value {
    service().with("/spec/ipFamilies", families)
}

cases! { service_family_unserved:
    fires: input([web(), of_families(json!(["IPv6"]))]) => ["Warning Service shop/web"];
    spares_one_pod_of_the_family: input([web(), pod("web-1", &[IP6]), of_families(json!(["IPv6"]))]) => [];
    fires_for_the_second_family: input([web(), of_families(json!(["IPv4", "IPv6"]))]) => ["Warning Service shop/web"];
    spares_a_second_family_that_one_pod_has:
        input([web(), pod("web-1", &[OTHER_IP, IP6]), of_families(json!(["IPv4", "IPv6"]))]) => [];
    spares_unready_pods: input([web().unready(), of_families(json!(["IPv6"]))]) => [];
}

fn cilium_endpoint(ip: &str, owner: &str) -> Value {
    let status = json!({"networking": {"addressing": [{"ipv4": ip}]}});
    custom(
        "cilium.io/v2",
        "CiliumEndpoint",
        "web-0",
        json!({"status": status}),
    )
    .owner("Pod", owner)
}

fn with_second_network(ip: &str) -> Value {
    let status =
        json!([{"name": "pods", "ips": [IP], "default": true}, {"name": "shop/back", "ips": [ip]}]);
    web().annotate("k8s.v1.cni.cncf.io/network-status", &status.to_string())
}

cases! { cni_ip_mismatch:
    fires_for_cilium: input([web(), cilium_endpoint(OTHER_IP, "web-0")]) => ["Warning Pod shop/web-0"];
    fires_for_calico: input([web().annotate("cni.projectcalico.org/podIPs", "10.244.1.11/32")]) => ["Warning Pod shop/web-0"];
    waits_to_settle: input([web(), cilium_endpoint(OTHER_IP, "web-0").fresh()]) => ["Info Pod shop/web-0"];
    spares_agreement: input([web().annotate("cni.projectcalico.org/podIPs", "10.244.1.10/32,fd00::1/128"), cilium_endpoint(IP, "web-0")]) => [];
    spares_terminal_pods: input([web().evicted(), cilium_endpoint(OTHER_IP, "web-0")]) => [];
    spares_an_earlier_pods_endpoint: input([web(), cilium_endpoint(OTHER_IP, "earlier")]) => [];
    fires_for_calicos_older_annotation: input([web().annotate("cni.projectcalico.org/podIP", "10.244.1.11/32")]) => ["Warning Pod shop/web-0"];
    spares_a_second_network: input([
        with_second_network(OTHER_IP).annotate("cni.projectcalico.org/podIPs", "10.244.1.11/32"), cilium_endpoint(OTHER_IP, "web-0"),
    ]) => [];
    fires_for_an_address_on_neither_network:
        input([with_second_network("172.20.0.6"), cilium_endpoint(OTHER_IP, "web-0")]) => ["Warning Pod shop/web-0"];
}

#[test]
fn a_cluster_without_cni_objects_lacks_nothing_and_one_that_hides_them_does() {
    let status = |input: Input| input.status("cni-ip-mismatch").reason;
    assert_eq!(status(input([web()])), None);
    let forbidden = input([web()]).covering(
        Kind::CiliumEndpoint,
        Coverage::Unavailable("forbidden".into()),
    );
    assert_eq!(
        status(forbidden).unwrap(),
        "CiliumEndpoints could not be read: forbidden"
    );
}
