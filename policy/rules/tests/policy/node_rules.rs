use podsane_rules::{Coverage, Kind};
use serde_json::{Value, json};

use crate::host::{cases, input};
use crate::objects::*;

fn new_api_event(count: u32) -> Value {
    let event = object("events.k8s.io/v1", "Event", "web-0.1").with("/reason", "SandboxChanged");
    event
        .with("/regarding", target("web-0"))
        .with("/series/count", count)
}

fn stopped(id: &str) -> Value {
    sandbox(id, IP)
        .with("/state", "SANDBOX_NOTREADY")
        .with("/addresses", ())
}

cases! { sandbox_churn:
    fires_for_rebuilds: input([web().unready(), event("SandboxChanged", 3)]) => ["Warning Pod shop/web-0"];
    fires_for_failures: input([web().unready(), event("FailedCreatePodSandBox", 10)]) => ["Warning Pod shop/web-0"];
    fires_for_sandboxes:
        input(["a", "b", "c", "d", "e"].map(stopped).into_iter().chain([web().unready()])) => ["Warning Pod shop/web-0"];
    reads_the_new_event_api: input([web().unready(), new_api_event(3)]) => ["Warning Pod shop/web-0"];
    counts_an_event_of_both_apis_once: input([web().unready(), event("SandboxChanged", 2), new_api_event(2)]) => [];
    informs_when_ready: input([web(), event("SandboxChanged", 3)]) => ["Info Pod shop/web-0"];
    informs_when_gone: input([bystander(), event("SandboxChanged", 3)]) => ["Info Pod shop/web-0"];
    informs_when_replaced:
        input([web().unready().with("/metadata/uid", "new"), event("SandboxChanged", 3)]) => ["Info Pod shop/web-0"];
    spares_few_failures: input([web().unready(), event("FailedCreatePodSandBox", 9)]) => [];
    spares_other_events: input([web().unready(), event("BackOff", 99)]) => [];
}

fn stopped_with_address() -> Value {
    sandbox("a", IP).with("/state", "SANDBOX_NOTREADY")
}

cases! { leaked_sandbox:
    fires_without_a_pod: input([bystander(), sandbox("a", IP)]).complete() => ["Error Sandbox shop/web-0"];
    warns_in_an_inferred_scope: input([bystander(), sandbox("a", IP)]) => ["Warning Sandbox shop/web-0"];
    fires_for_another_uid: input([web().with("/metadata/uid", "new"), sandbox("a", IP)]) => ["Error Sandbox shop/web-0"];
    fires_for_a_terminal_pod: input([web().evicted(), sandbox("a", IP)]) => ["Error Sandbox shop/web-0"];
    fires_for_an_older_one:
        input([web(), sandbox("b", OTHER_IP), sandbox("a", IP).with("/attempt", 1)]) => ["Error Sandbox shop/web-0"];
    waits_to_settle: input([bystander(), sandbox("a", IP).with("/createdAt", JUST_NOW)]) => ["Info Sandbox shop/web-0"];
    spares_the_current_one: input([web(), stopped("a"), sandbox("b", IP).with("/attempt", 1)]) => [];
    spares_stopped_sandboxes: input([bystander(), stopped("a")]) => [];
    spares_static_pods: input([bystander(), sandbox("a", IP).with("/configSource", "file")]) => [];
    spares_a_mirror_pods_sandbox: input([
        web().with("/metadata/uid", "api").annotate("kubernetes.io/config.mirror", "uid-web-0"),
        sandbox("a", IP).with("/configSource", ()),
    ]) => [];
    spares_namespaces_out_of_scope: input([stranger(), sandbox("a", IP)]) => [];
    is_skipped_without_evidence: input([web()]) => [];
    fires_for_each_sandbox: input([bystander(), sandbox("a", IP), sandbox("b", IP), sandbox("c", IP)]).complete()
        => ["Error Sandbox shop/web-0", "Error Sandbox shop/web-0", "Error Sandbox shop/web-0"];
    fires_for_a_stopped_one_with_its_address:
        input([bystander(), sandbox("a", IP).with("/state", "SANDBOX_NOTREADY")]).complete() => ["Error Sandbox shop/web-0"];
    waits_while_an_event_names_its_pod:
        input([bystander(), sandbox("a", IP), event("Killing", 1).fresh()]).complete() => ["Info Sandbox shop/web-0"];
    fires_while_the_kubelet_fails_to_stop_it:
        input([bystander(), sandbox("a", IP), event("FailedKillPod", 1).fresh()]).complete() => ["Error Sandbox shop/web-0"];
    spares_a_sandbox_that_is_newer_than_the_pod_of_its_name:
        input([web().with("/metadata/uid", "old"), sandbox("a", IP).with("/createdAt", AN_HOUR_AGO)]) => [];
    spares_a_stopped_one_of_cri_o: input([web().evicted(), stopped_with_address().with("/runtime", "cri-o")]) => [];
    spares_a_stopped_one_on_a_node_with_cri_o:
        input([web().evicted(), node().with("/status/nodeInfo/containerRuntimeVersion", "cri-o://1.33.1"), stopped_with_address()]) => [];
    fires_for_a_ready_one_of_cri_o: input([web().evicted(), sandbox("a", IP).with("/runtime", "cri-o")]) => ["Error Sandbox shop/web-0"];
    fires_for_a_stopped_one_of_cri_o_with_its_lease:
        input([web().evicted(), stopped_with_address().with("/runtime", "cri-o"), lease(IP, "a")]) => ["Error Sandbox shop/web-0"];
}

cases! { sandbox_ip_mismatch:
    fires: input([web(), sandbox("a", OTHER_IP)]) => ["Error Pod shop/web-0"];
    waits_to_settle: input([web(), sandbox("a", OTHER_IP).with("/createdAt", JUST_NOW)]) => ["Info Pod shop/web-0"];
    spares_the_host_network: input([web().host_network(), sandbox("a", OTHER_IP)]) => [];
    spares_extra_addresses: input([web(), sandbox("a", IP).with("/addresses", json!([IP6, IP]))]) => [];
    spares_another_pods_sandbox: input([web().with("/metadata/uid", "new"), sandbox("a", OTHER_IP)]) => [];
    is_skipped_without_inspection:
        input([web(), sandbox("a", IP).with("/inspected", false).with("/addresses", json!([]))]) => [];
}

fn block(owner: Value) -> Value {
    let spec = json!({"cidr": "10.244.1.8/30", "allocations": [null, null, 0, null], "attributes": [{"secondary": owner}]});
    custom(
        "crd.projectcalico.org/v1",
        "IPAMBlock",
        "b",
        json!({"spec": spec}),
    )
}

cases! { leaked_ipam_lease:
    fires_for_a_sandbox_that_is_gone:
        input([web(), sandbox("a", IP), lease(IP, "a"), lease(OTHER_IP, "gone")]) => ["Warning IPLease 10.244.1.11"];
    fires_for_an_empty_lease:
        input([web(), node(), sandbox("a", IP), lease(OTHER_IP, "")]) => ["Warning IPLease 10.244.1.11"];
    fires_by_pods_without_sandboxes:
        input([web(), lease(IP, "a"), lease(OTHER_IP, "b")]) => ["Warning IPLease 10.244.1.11"];
    fires_by_range_alone: input([web().evicted(), node(), lease(IP, "a")]) => ["Warning IPLease 10.244.1.10"];
    spares_a_stopped_sandbox: input([web(), stopped("a"), lease(IP, "a")]) => [];
    spares_another_network:
        input([web(), node(), sandbox("a", IP), lease("10.88.0.2", "x").with("/network", "podman")]) => [];
    spares_a_live_pod_that_the_evidence_leaves_out:
        input([web(), pod("web-1", &[OTHER_IP]), sandbox("a", IP), lease(IP, "a"), lease(OTHER_IP, "b")]) => [];
    spares_what_other_namespaces_may_use:
        input([web(), lease(IP, "a"), lease(OTHER_IP, "b")]).covering(Kind::Pod, Coverage::Namespaces(vec!["shop".into()])) => [];
    fires_for_each_node: input([
        node(), node().named("node-b"), sandbox("a", OTHER_IP), lease(IP, "x"),
        sandbox("b", OTHER_IP).with("/source", "node-b"), lease(IP, "y").with("/source", "node-b"),
    ]) => ["Warning IPLease 10.244.1.10", "Warning IPLease 10.244.1.10"];
    waits_while_a_pod_is_starting: input([web(), pod("new", &[]).waiting().fresh(), sandbox("a", IP), lease(IP, "a"), lease(OTHER_IP, "b")])
        => ["Info IPLease 10.244.1.11"];
    fires_beside_a_pod_that_has_long_waited: input([web(), pod("new", &[]).waiting(), sandbox("a", IP), lease(IP, "a"), lease(OTHER_IP, "b")])
        => ["Warning IPLease 10.244.1.11"];
    fires_for_calico: input([bystander(), block(json!({"namespace": "shop", "pod": "web-0", "node": "node-a"}))]) => ["Warning IPAMBlock b"];
    waits_for_a_new_allocation:
        input([bystander(), block(json!({"namespace": "shop", "pod": "web-0", "timestamp": "2026-03-02 11:59:55.1 +0000 UTC"}))])
        => ["Info IPAMBlock b"];
    spares_calicos_live_pods: input([web(), block(json!({"namespace": "shop", "pod": "web-0"}))]) => [];
    spares_calicos_tunnels: input([web(), block(json!({"node": "node-a", "type": "ipipTunnelAddress"}))]) => [];
    never_frees_what_a_pod_has: input([web(), sandbox("a", IP), lease(IP, "")]) => ["Warning IPLease 10.244.1.10"];
    fires_for_an_earlier_life_of_a_pod:
        input([pod("web-0", &[OTHER_IP]), stranger(), block(json!({"namespace": "shop", "pod": "web-0"}))]) => ["Warning IPAMBlock b"];
    spares_calicos_virtual_machines: input([bystander(), block(json!({"namespace": "shop", "pod": "web-0", "vmi-name": "web"}))]) => [];
}

#[test]
fn a_lease_is_called_unused_without_doubt_only_when_all_pods_are_there() {
    let partial = input([web(), lease(IP, "a"), lease(OTHER_IP, "b")]);
    assert!(
        partial.findings("leaked-ipam-lease")[0]
            .message
            .ends_with("unless the input leaves that pod out")
    );
    assert!(
        partial.complete().findings("leaked-ipam-lease")[0]
            .message
            .ends_with("no live pod there has it")
    );
}

cases! { missing_ipam_lease:
    fires: input([web(), node(), sandbox("a", IP), lease(OTHER_IP, "b")]) => ["Warning Sandbox shop/web-0"];
    waits_for_a_new_sandbox:
        input([web(), node(), sandbox("a", IP).with("/createdAt", JUST_NOW), lease(OTHER_IP, "b")]) => ["Info Sandbox shop/web-0"];
    spares_a_leased_address: input([web(), sandbox("a", IP), lease(IP, "a")]) => [];
    spares_the_host_network: input([web(), node(), sandbox("a", IP).with("/hostNetwork", true), lease(OTHER_IP, "b")]) => [];
    spares_a_node_without_leases: input([web(), node(), sandbox("a", IP), lease(OTHER_IP, "b").with("/source", "node-b")]) => [];
    spares_a_node_with_only_another_programs_leases:
        input([web(), node(), sandbox("a", IP), lease("10.88.0.2", "x").with("/network", "podman")]) => [];
    spares_a_node_where_only_a_secondary_network_has_leases:
        input([web(), node(), sandbox("a", IP), lease("198.51.100.7", "a").with("/network", "san")]) => [];
}

fn rules_of(address: &str, backends: &[&str]) -> Value {
    let backends: Vec<_> = backends
        .iter()
        .map(|ip| json!({"address": ip, "port": 8080}))
        .collect();
    json!({
        "apiVersion": "podsane/v1", "kind": "ProxyService", "metadata": {"name": address}, "source": "node-a", "mode": "iptables",
        "service": "shop/web", "address": address, "port": 80, "protocol": "TCP", "backends": backends,
    })
}

fn rules(backends: &[&str]) -> Value {
    rules_of("10.96.0.5", backends)
}

fn ipvs(address: &str) -> Value {
    rules_of(address, &[IP])
        .with("/mode", "ipvs")
        .with("/service", ())
}

fn cilium(backends: &[&str]) -> Value {
    rules(backends).with("/mode", "cilium")
}

fn without_port(name: &str, backends: &[&str]) -> Value {
    rules(backends).with("/port", ()).with("/portName", name)
}

fn empty_proxy(family: &str) -> Value {
    json!({
        "apiVersion": "podsane/v1", "kind": "EmptyProxy", "metadata": {"name": family}, "source": "node-a",
        "mode": "iptables", "family": family,
    })
}

fn hinted_slice() -> Value {
    let endpoint = |ip, zone| json!({"addresses": [ip], "hints": {"forZones": [{"name": zone}]}});
    slice().with(
        "/endpoints",
        json!([endpoint(IP, "a"), endpoint(OTHER_IP, "b")]),
    )
}

fn api_server() -> [Value; 2] {
    let slice = slice().label("kubernetes.io/service-name", "kubernetes");
    [service().named("kubernetes"), slice]
        .map(|object| object.with("/metadata/namespace", "default"))
}

fn agent(plugin: &str) -> Value {
    pod("cilium-x7k2p", &["192.0.2.11"])
        .label("k8s-app", plugin)
        .with("/spec/hostNetwork", true)
}

#[test]
fn a_sysdumps_folder_tells_the_node_by_its_agent() {
    let folder = "dump.zip!/cilium-bugtool-cilium-x7k2p-20260302-120000/cmd";
    let map = cilium(&[IP, OTHER_IP]).with("/source", folder);
    let findings = input([service(), slice(), agent("cilium"), map])
        .scan()
        .findings;
    let stale = findings
        .iter()
        .find(|it| it.rule == "proxy-backend-stale")
        .unwrap();
    assert!(
        stale.message.starts_with("Cilium on node node-a sends"),
        "{}",
        stale.message
    );
    assert!(stale.remedy[0].text.contains("the Cilium agent"));
}

#[test]
fn the_advice_on_what_to_collect_fits_the_network_plugin() {
    let advice = |plugin: &str, rule: &str| {
        let outcome = input([service(), slice(), node(), agent(plugin)]).scan();
        let status = outcome
            .rules
            .into_iter()
            .find(|it| it.rule == rule)
            .unwrap();
        status.remedy.unwrap_or_default()
    };
    assert!(advice("cilium", "proxy-backend-stale").starts_with("cilium sysdump"));
    assert!(advice("aws-node", "proxy-backend-stale").contains("node-script"));
    assert_eq!(advice("aws-node", "missing-ipam-lease"), "");
    assert!(advice("flannel", "missing-ipam-lease").contains("node-script"));
}

fn second_service() -> Value {
    service().named("db").with("/spec/clusterIP", "10.96.200.1")
}

cases! { proxy_backend_stale:
    fires: input([web(), pod("b", &[OTHER_IP]), node(), service(), slice(), rules(&[IP, OTHER_IP])]) => ["Error Service shop/web"];
    fires_for_a_service_that_is_gone:
        input([service(), slice(), rules_of("10.96.0.9", &[]).with("/service", "shop/old")]).complete() => ["Error Service shop/old"];
    fires_for_ipvs_among_the_cluster_ips:
        input([service(), second_service(), slice(), ipvs("10.96.7.7")]).complete() => ["Error ProxyService 10.96.7.7"];
    waits_for_a_slice_that_has_just_changed: input([service(), slice().fresh(), rules(&[OTHER_IP])]) => ["Info Service shop/web"];
    spares_ipvs_node_ports: input([service(), second_service(), slice(), ipvs("192.0.2.1")]).complete() => [];
    spares_external_addresses: input([service(), slice(), rules_of("203.0.113.9", &[IP])]).complete() => [];
    spares_terminating_endpoints:
        input([service(), unready_slice().with("/endpoints/0/conditions/terminating", true), rules(&[IP])]) => [];
    spares_drained_backends: input([service(), slice(), rules(&[IP, OTHER_IP]).with("/backends/1/weight", 0)]) => [];
    fires_for_an_unready_endpoint: input([service(), unready_slice(), rules(&[IP])]) => ["Error Service shop/web"];
    fires_for_a_rule_without_a_port: input([service(), slice(), without_port("http", &[IP, OTHER_IP])]) => ["Error Service shop/web"];
    spares_a_balancer_of_the_api_servers:
        input(api_server().into_iter().chain([second_service(), ipvs("10.96.7.7")])).complete() => [];
    fires_for_cilium: input([service(), slice(), cilium(&[IP, OTHER_IP])]) => ["Error Service shop/web"];
    spares_what_cilium_gives_no_traffic: input([service(), slice(), cilium(&[IP, OTHER_IP]).with("/backends/1/state", "maintenance")]) => [];
    spares_what_cilium_redirects: input([service(), slice(), cilium(&["127.0.0.1"]).with("/redirected", true)]) => [];
    spares_a_global_service: input([service().annotate("service.cilium.io/global", "true"), slice(), cilium(&[IP, OTHER_IP])]) => [];
    fires_for_a_global_service_in_kube_proxy:
        input([service().annotate("service.cilium.io/global", "true"), slice(), rules(&[IP, OTHER_IP])]) => ["Error Service shop/web"];
}

cases! { proxy_backend_missing:
    fires_for_a_backend: input([node(), service(), slice(), rules(&[])]) => ["Error Service shop/web"];
    fires_for_a_backends_port: input([service(), slice(), rules(&[IP]).with("/backends/0/port", 80)]) => ["Error Service shop/web"];
    fires_for_the_whole_service: input([service(), slice(), rules_of("10.96.0.1", &[])]) => ["Error Service shop/web"];
    spares_what_is_there: input([service(), slice(), rules(&[IP])]) => [];
    spares_unready_backends: input([service(), unready_slice(), rules_of("10.96.0.1", &[])]) => [];
    spares_local_traffic: input([service().with("/spec/internalTrafficPolicy", "Local"), slice(), rules(&[])]) => [];
    spares_what_hints_keep_from_a_node: input([service(), hinted_slice(), rules(&[OTHER_IP])]) => [];
    fires_if_hints_would_leave_no_backend: input([service(), hinted_slice(), rules(&[])]) => ["Error Service shop/web", "Error Service shop/web"];
    expects_only_an_endpoints_first_address:
        input([service(), slice().with("/endpoints/0/addresses", json!([IP, OTHER_IP])), rules(&[IP])]) => [];
    fires_for_chains_that_were_never_filled: input([service(), slice(), empty_proxy("IPv4")]) => ["Error Service shop/web"];
    spares_empty_chains_of_an_unused_family: input([service(), slice(), empty_proxy("IPv6")]) => [];
    spares_empty_chains_beside_another_proxy: input([service(), slice(), empty_proxy("IPv4"), cilium(&[IP])]) => [];
    spares_ipvs_that_serves_no_service: input([service(), slice(), ipvs("10.103.97.2")]) => [];
    matches_a_rule_without_a_port_by_its_name: input([service(), slice(), without_port("http", &[IP])]) => [];
    fires_for_a_rule_without_a_port_of_another_name:
        input([service(), slice(), without_port("metrics", &[IP])]) => ["Error Service shop/web"];
    fires_for_cilium_beside_a_sound_kube_proxy: input([service(), slice(), rules(&[IP]), cilium(&[])]) => ["Error Service shop/web"];
    spares_an_old_cilium_without_protocols: input([service(), slice(), cilium(&[IP]).with("/protocol", ())]) => [];
    spares_a_backend_that_cilium_has_quarantined:
        input([service(), slice(), cilium(&[IP]).with("/backends/0/state", "quarantined")]) => [];
    spares_what_cilium_redirects: input([service(), slice(), cilium(&[]).with("/redirected", true)]) => [];
    spares_what_cilium_keeps_to_some_nodes: input([service().annotate("service.cilium.io/node", "edge"), slice(), cilium(&[])]) => [];
    spares_the_placeholder_of_ciliums_ingress:
        input([service(), slice().with("/endpoints/0/addresses", json!(["192.192.192.192"])), cilium(&[])]) => [];
    spares_headless_services: input([service().with("/spec/clusterIP", "None"), slice(), rules_of("10.96.0.1", &[])]) => [];
    spares_other_proxies: input([service().label("service.kubernetes.io/service-proxy-name", "x"), slice(), rules(&[])]) => [];
    spares_a_family_that_was_not_collected: input([service(), slice(), rules_of("fd00:96::1", &[])]) => [];
}
