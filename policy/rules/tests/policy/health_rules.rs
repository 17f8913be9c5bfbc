use serde_json::{Value, json};

use crate::host::{Input, cases, input};
use crate::objects::*;

cases! { endpoint_readiness_mismatch:
    fires_for_a_ready_pod: input([web(), service(), unready_slice()]) => ["Error EndpointSlice shop/web-x"];
    fires_for_an_unready_pod: input([web().unready(), service(), endpoints()]) => ["Error Endpoints shop/web"];
    fires_for_a_terminating_pod: input([web().terminating(), service(), slice()]) => ["Error EndpointSlice shop/web-x"];
    fires_for_endpoints_beside_a_correct_slice:
        input([web().unready(), service(), endpoints(), unready_slice()]) => ["Error Endpoints shop/web"];
    waits_to_settle: input([web().with("/status/conditions/0/lastTransitionTime", JUST_NOW), service(), unready_slice()])
        => ["Info EndpointSlice shop/web-x"];
    spares_publishing_services: input([web().unready(), publishing(), slice()]) => [];
    spares_a_correct_copy: input([web(), service(), unready_slice(), slice().with("/metadata/name", "web-y")]) => [];
    spares_the_old_annotation: input([
        web().unready(), service().annotate("service.alpha.kubernetes.io/tolerate-unready-endpoints", "true"), endpoints(),
    ]) => [];
    spares_unmanaged_sets: input([web(), selectorless(), unready_slice()]) => [];
    spares_sets_that_predate_a_manifest: input([web().unready(), publishing().manifest(), unready_slice()]) => [];
    yields_to_a_terminal_pod: input([web().evicted(), service(), slice()]) => [];
}

fn empty_endpoints() -> Value {
    endpoints().with("/subsets", ())
}

fn other_endpoints(name: &str) -> Value {
    empty_endpoints().with("/metadata/name", name)
}

cases! { ready_pod_not_in_endpoints:
    fires_for_endpoints: input([web(), service(), empty_endpoints(), slice()]) => ["Error Service shop/web"];
    fires_for_slices: input([web(), service(), endpoints(), slice().with("/endpoints", ())]) => ["Error Service shop/web"];
    takes_the_family_from_the_cluster_ip:
        input([pod("web-0", &[IP6]), service().with("/spec/ipFamilies", ()), empty_endpoints()]) => [];
    warns_of_an_absent_set: input([web(), service(), other_endpoints("db")]) => ["Warning Service shop/web"];
    waits_to_settle: input([web().fresh(), service(), empty_endpoints()]) => ["Info Service shop/web"];
    spares_a_listed_address: input([web(), service(), endpoints_of(IP, Value::Null)]) => [];
    spares_a_listed_pod: input([web(), service(), endpoints_of(OTHER_IP, target("web-0"))]) => [];
    spares_unready_pods: input([web().unready(), service(), empty_endpoints()]) => [];
    spares_terminating_pods: input([web().terminating(), service(), empty_endpoints()]) => [];
    spares_external_names: input([web(), service().with("/spec/type", "ExternalName"), empty_endpoints()]) => [];
    spares_truncated_endpoints:
        input([web(), service(), empty_endpoints().annotate("endpoints.kubernetes.io/over-capacity", "truncated")]) => [];
    spares_the_second_family_in_endpoints:
        input([pod("web-0", &[IP6]), service().with("/spec/ipFamilies", json!(["IPv4", "IPv6"])), empty_endpoints()]) => [];
    spares_a_pod_with_no_port: input([web(), service().with("/spec/ports/0/targetPort", "grpc"), empty_endpoints()]) => [];
    spares_a_pod_whose_node_is_gone:
        input([web(), node().with("/metadata/name", "node-b"), service(), empty_endpoints()]) => [];
    spares_a_kind_out_of_scope: input([web(), service(), empty_endpoints().namespace("billing")]) => [];
    spares_a_cluster_that_writes_no_endpoints:
        input([web(), service(), slice(), other_endpoints("kubernetes")]).complete() => [];
    spares_a_manifest: input([web(), service().manifest(), empty_endpoints()]) => [];
}

cases! { orphaned_endpointslice:
    fires_without_a_selector: input([selectorless(), slice()]) => ["Warning EndpointSlice shop/web-x"];
    fires_for_another_uid: input([service(), slice().owner("Service", "old")]) => ["Warning EndpointSlice shop/web-x"];
    fires_for_a_mirror: input([service(), endpoints(), slice().mirror()]) => ["Warning EndpointSlice shop/web-x"];
    spares_a_current_slice: input([service(), slice().owner("Service", "web")]) => [];
    spares_an_empty_slice: input([selectorless(), slice().with("/endpoints", ())]) => [];
    spares_a_slice_being_deleted: input([selectorless(), slice().terminating()]) => [];
    spares_third_party_slices: input([selectorless(), slice().managed_by("ovn")]) => [];
    spares_a_manifest: input([selectorless().manifest(), slice()]) => [];
    fires_for_endpoints_that_the_controller_left: input([
        selectorless(), endpoints().label("endpoints.kubernetes.io/managed-by", "endpoint-controller"), slice().mirror(),
    ]) => ["Warning Endpoints shop/web"];
    fires_for_unlabelled_endpoints_beside_the_controllers_slice:
        input([selectorless(), endpoints(), slice()]) => ["Warning Endpoints shop/web", "Warning EndpointSlice shop/web-x"];
    waits_for_a_new_service: input([service().fresh(), slice().owner("Service", "old")]) => ["Info EndpointSlice shop/web-x"];
    spares_endpoints_that_were_taken_over:
        input([selectorless(), endpoints_of(IP, Value::Null).label("endpoints.kubernetes.io/managed-by", "endpoint-controller")]) => [];
    spares_hand_written_endpoints: input([selectorless(), endpoints(), slice().mirror()]) => [];
}

cases! { ghost_pod_ip:
    fires_when_overdue: input([web().terminating(), stranger()]) => ["Warning Pod shop/web-0"];
    fires_on_a_lost_node:
        input([web(), stranger().with("/spec/nodeName", "node-b"), lost_node()]) => ["Warning Pod shop/web-0"];
    spares_a_recent_deadline: input([web().with("/metadata/deletionTimestamp", JUST_NOW), stranger()]) => [];
    spares_terminal_pods: input([web().terminating().evicted(), stranger()]) => [];
    spares_the_host_network: input([web().terminating().host_network(), stranger()]) => [];
    spares_one_machine: input([
        web().owner("VirtualMachineInstance", "vm").terminating(), pod("web-1", &[IP]).owner("VirtualMachineInstance", "vm"),
    ]) => [];
    spares_other_networks: input([web().terminating().label("vpc", "a"), stranger()]).set(json!({"networkKey": "vpc"})) => [];
}

cases! { host_network_ip_mismatch:
    fires: input([web().host_network(), node()]) => ["Warning Pod shop/web-0"];
    spares_the_node_address: input([pod("a", &["192.0.2.1"]).host_network(), node()]) => [];
    spares_terminal_pods: input([web().host_network().evicted(), node()]) => [];
    spares_lost_nodes: input([web().host_network(), lost_node()]) => [];
    spares_simulated_nodes: input([web().host_network(), simulated_node()]) => [];
    spares_nodes_without_addresses: input([web().host_network(), node().with("/status/addresses", ())]) => [];
    spares_vclusters: input([web().host_network(), node().label("vcluster.loft.sh/fake-node", "true")]) => [];
    fires_for_a_static_pod: input([web().host_network().annotate("kubernetes.io/config.mirror", "x"), node()]) => ["Warning Pod shop/web-0"];
    waits_for_a_node_that_has_just_come_back: input([web().host_network(), node().turned(JUST_NOW)]) => ["Info Pod shop/web-0"];
}

fn ranged(name: &str, range: &str) -> Value {
    node()
        .with("/metadata/name", name)
        .with("/spec", json!({"podCIDR": range}))
}

fn cilium_ranged(name: &str, range: &str) -> Value {
    custom(
        "cilium.io/v2",
        "CiliumNode",
        name,
        json!({"spec": {"ipam": {"podCIDRs": [range]}}}),
    )
}

fn node_in_range() -> Value {
    ranged("b", "10.244.2.0/24").with("/status/addresses/0/address", "10.244.1.200")
}

cases! { overlapping_pod_cidrs:
    fires_for_equal_ranges: input([node(), ranged("b", "10.244.1.0/24")]) => ["Warning Node b", "Warning Node node-a"];
    fires_for_nested_ranges:
        input([ranged("a", "10.0.0.0/22"), ranged("b", "10.0.0.0/24"), ranged("c", "10.0.3.0/24"), ranged("d", "10.0.4.0/24")])
        => ["Warning Node a", "Warning Node b", "Warning Node c"];
    spares_neighbours: input([node(), ranged("b", "10.244.2.0/24"), ranged("c", "fd00::/64")]) => [];
    spares_simulated_nodes: input([simulated_node(), ranged("b", "10.244.1.0/24")]) => [];
    fires_for_cilium_nodes: input([cilium_ranged("a", "10.20.4.0/25"), cilium_ranged("b", "10.20.4.0/24")])
        => ["Warning CiliumNode a", "Warning CiliumNode b"];
    reports_a_range_that_cilium_copies_once:
        input([node(), ranged("b", "10.244.1.0/24"), cilium_ranged("node-a", "10.244.1.0/24"), cilium_ranged("b", "10.244.1.0/24")])
        => ["Warning Node b", "Warning Node node-a"];
    fires_for_a_range_that_covers_a_node: input([node(), node_in_range(), web()]) => ["Warning Node node-a"];
    spares_a_range_that_a_vpc_plugin_ignores: input([node(), node_in_range(), pod("a", &["192.0.2.77"])]) => [];
    fires_when_only_one_cilium_range_is_a_copy: input([
        node(), ranged("b", "10.244.2.0/24"), cilium_ranged("node-a", "10.244.1.0/24"), cilium_ranged("b", "10.244.1.0/24"),
    ]) => ["Warning CiliumNode b", "Warning CiliumNode node-a"];
    spares_a_cilium_node_whose_node_is_gone: input([node(), cilium_ranged("node-a", "10.20.0.0/24"), cilium_ranged("b", "10.20.0.0/24")]) => [];
    spares_ranges_that_no_pod_uses: input([cilium_ranged("node-a", "10.57.0.0/16"), cilium_ranged("b", "10.57.0.0/16"), web()]) => [];
    spares_an_unused_range_of_a_node_without_pods:
        input([node(), ranged("b", "10.244.2.0/24"), cilium_ranged("node-a", "10.0.0.0/24"), cilium_ranged("b", "192.0.2.0/24"), web()]) => [];
    fires_for_ranges_in_use: input([cilium_ranged("node-a", "10.244.1.0/24"), cilium_ranged("b", "10.244.1.0/24"), web()])
        => ["Warning CiliumNode b", "Warning CiliumNode node-a"];
    fires_for_a_calico_pool_over_a_node: input([node(), ip_pool("192.0.0.0/16")]) => ["Warning IPPool pods"];
    spares_a_calico_pool_beside_the_nodes: input([node(), ip_pool("10.244.0.0/16")]) => [];
    spares_a_disabled_pool: input([node(), ip_pool("192.0.0.0/16").with("/spec/disabled", true)]) => [];
    spares_a_pool_for_no_node: input([node(), ip_pool("192.0.0.0/16").with("/spec/nodeSelector", "!all()")]) => [];
    spares_a_pool_for_load_balancers: input([node(), ip_pool("192.0.0.0/16").with("/spec/allowedUses", json!(["LoadBalancer"]))]) => [];
}

fn by_range(pod: Value) -> Input {
    input([pod, node()]).set(json!({"rules": {"pod-ip-outside-node-cidr": "warning"}}))
}

cases! { pod_ip_outside_node_cidr:
    fires: by_range(pod("a", &["10.9.0.1"])) => ["Warning Pod shop/a"];
    spares_the_range_and_a_family_without_one: by_range(pod("a", &[IP, IP6])) => [];
    spares_pods_that_hold_nothing: by_range(pod("a", &["192.0.2.1"]).host_network()) => [];
}

fn stuck() -> Value {
    let status =
        json!([{"name": "app", "ready": false, "state": {"running": {"startedAt": LONG_AGO}}}]);
    web()
        .unready()
        .with("/status/conditions/0/type", "ContainersReady")
        .with("/status/containerStatuses", status)
}

fn stuck_init_container(restart_policy: Value) -> Value {
    let status = stuck()["status"]["containerStatuses"]
        .clone()
        .with("/0/name", "proxy");
    (stuck()
        .with("/status/containerStatuses", ())
        .with("/status/initContainerStatuses", status))
    .with(
        "/spec/initContainers",
        json!([{"name": "proxy", "restartPolicy": restart_policy}]),
    )
}

cases! { pod_stuck_not_ready:
    fires: input([stuck()]) => ["Warning Pod shop/web-0"];
    fires_for_a_sidecar: input([stuck_init_container("Always".into())]) => ["Warning Pod shop/web-0"];
    spares_an_init_container: input([stuck_init_container(Value::Null)]) => [];
    spares_a_recent_start: input([stuck().with("/status/containerStatuses/0/state/running/startedAt", JUST_NOW)]) => [];
    spares_a_recent_turn: input([stuck().with("/status/conditions/0/lastTransitionTime", "2026-03-02T11:51:00Z")]) => [];
    spares_a_long_probe_budget:
        input([stuck().with("/spec/containers/0/startupProbe", json!({"periodSeconds": 60, "failureThreshold": 200}))]) => [];
    spares_terminating_pods: input([stuck().terminating()]) => [];
    spares_lost_nodes: input([stuck(), lost_node()]) => [];
    spares_a_false_readiness_gate: input([
        stuck().with("/status/conditions/0/type", "Ready").with("/status/containerStatuses/0/ready", true),
    ]) => [];
}

#[test]
fn a_stuck_pod_is_told_with_its_liveness_probe_and_its_rebuilt_sandbox() {
    let probe = |path: &str, port: Value| json!({"httpGet": {"path": path, "port": port}});
    let finding = |liveness: Value| {
        let pod = stuck().with(
            "/spec/containers/0/readinessProbe",
            probe("/ready", 8080.into()),
        );
        let objects = [
            pod.with("/spec/containers/0/livenessProbe", liveness),
            event("SandboxChanged", 1),
        ];
        input(objects).findings("pod-stuck-not-ready").remove(0)
    };
    assert!(
        finding(Value::Null)
            .message
            .ends_with("stays unready; it has no liveness probe")
    );
    assert!(
        finding(probe("/alive", 8080.into()))
            .message
            .ends_with("checks something else")
    );
    assert!(
        finding(probe("/ready", "http".into()))
            .message
            .contains("makes the same check")
    );
    assert_eq!(finding(Value::Null).related[0].detail, "SandboxChanged");
}

#[test]
fn a_note_tells_of_endpoints_that_a_manifest_keeps_from_being_checked() {
    let has_note = |service| {
        let notes = input([web(), service, empty_endpoints()]).scan().notes;
        notes.iter().any(|note| {
            note.message
                .starts_with("manifests replace 1 Service of the cluster")
        })
    };
    assert!(has_note(service().manifest()));
    assert!(!has_note(service()));
}

#[test]
fn past_twenty_missing_pods_one_finding_counts_the_rest_and_hides_no_error() {
    let missing = |settled: u8| {
        let replica = |number: u8| {
            let pod = pod(
                &format!("web-{number:02}"),
                &[&format!("10.244.1.{}", number + 100)],
            )
            .label("app", "web");
            if number >= 30 - settled {
                pod
            } else {
                pod.fresh()
            }
        };
        input((0..30).map(replica).chain([service(), empty_endpoints()]))
            .findings("ready-pod-not-in-endpoints")
    };
    let findings = missing(30);
    let rest = findings
        .iter()
        .find(|finding| finding.address.is_none())
        .unwrap();
    assert_eq!(
        (findings.len(), rest.related.len() + rest.related_omitted),
        (21, 10)
    );
    let message =
        "Service shop/web selects 10 more Ready pods whose IPv4 addresses are not in its Endpoints";
    assert_eq!(
        (&*rest.message, rest.severity),
        (message, podsane_rules::Severity::Error)
    );
    let confirmed: Vec<_> = missing(1)
        .into_iter()
        .filter(|finding| finding.unconfirmed.is_none())
        .collect();
    assert_eq!(
        confirmed
            .iter()
            .map(|finding| &*finding.related[0].object.name)
            .collect::<Vec<_>>(),
        ["web-29"]
    );
}

#[test]
fn every_pod_of_a_crowd_on_one_address_has_a_finding_that_names_one_other() {
    let findings = input((0..102).map(|number| pod(&format!("web-{number}"), &[IP])))
        .findings("duplicate-pod-ip");
    assert_eq!(findings.len(), 102);
    assert!(
        findings
            .iter()
            .all(|finding| finding.related.len() == 1 && finding.related_omitted == 100)
    );
}
