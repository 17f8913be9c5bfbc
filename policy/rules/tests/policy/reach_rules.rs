//! The rules on what stands between a client and a Service: NetworkPolicies, DNS names and load balancers.

use podsane_rules::{Coverage, Kind, Status};
use serde_json::{Value, json};

use crate::host::{cases, input};
use crate::objects::*;

/// A cluster's policy for the pods of [`web`].
pub fn policy(spec: Value) -> Value {
    object("networking.k8s.io/v1", "NetworkPolicy", "web-in")
        .with("/spec", spec)
        .with("/spec/podSelector/matchLabels/app", "web")
}

pub fn opening(ports: Value) -> Value {
    policy(json!({"ingress": [{"ports": ports}]}))
}

pub fn deny_all() -> Value {
    object("networking.k8s.io/v1", "NetworkPolicy", "deny-all").with("/spec/podSelector", json!({}))
}

pub fn cilium_policy() -> Value {
    object("cilium.io/v2", "CiliumNetworkPolicy", "extra")
}

pub fn cilium_agent() -> Value {
    pod("cilium-x", &["192.0.2.1"])
        .namespace("kube-system")
        .with("/metadata/labels", json!({"k8s-app": "cilium"}))
        .host_network()
}

fn service_port_opened() -> Value {
    opening(json!([{"port": 80}]))
}

fn with_metrics() -> Value {
    let ports = json!([
        {"name": "http", "port": 80, "targetPort": 8080},
        {"name": "metrics", "port": 90, "targetPort": 9090},
    ]);
    service().with("/spec/ports", ports)
}

fn headless() -> Value {
    service().with("/spec/clusterIP", "None")
}

fn closed_manifests() -> [Value; 3] {
    [
        service().manifest(),
        deployment(),
        service_port_opened().manifest(),
    ]
}

fn target_opened() -> Value {
    opening(json!([{"port": 8080}])).named("more")
}

cases! { network_policy_shuts_service:
    fires_for_the_services_port: input([service(), web(), service_port_opened()]) => ["Warning Service shop/web"];
    fires_in_manifests: input(closed_manifests()) => ["Warning Service shop/web"];
    fires_without_namespaces: input(closed_manifests().map(|it| it.namespace(()))) => ["Warning Service default/web"];
    spares_a_service_that_targets_the_wrong_number:
        input([service().with("/spec/ports/0/targetPort", 8081), web(), target_opened()]) => [];
    fires_for_a_name: input([service(), web(), opening(json!([{"port": "web"}]))]) => ["Warning Service shop/web"];
    fires_for_a_protocol:
        input([service(), web(), opening(json!([{"port": 8080, "protocol": "UDP"}]))]) => ["Warning Service shop/web"];
    fires_for_another_port: input([service(), web(), opening(json!([{"port": 7000}]))]) => ["Warning Service shop/web"];
    fires_for_a_mistake_in_one_port:
        input([with_metrics(), web(), opening(json!([{"port": 8080}, {"port": 90}]))]) => ["Warning Service shop/web"];
    fires_beside_a_plugins_policy_for_another_namespace:
        input([service(), web(), service_port_opened(), cilium_policy().namespace("billing")])
            .covering(Kind::CiliumPolicy, Coverage::Complete)
            .covering(Kind::CiliumClusterPolicy, Coverage::Complete) => ["Warning Service shop/web"];
    fires_in_one_of_two_environments:
        input([]).folder(closed_manifests()).folder([service().manifest(), deployment(), target_opened().manifest()])
        => ["Warning Service shop/web"];
    spares_a_default_denial: input([service(), web(), deny_all()]) => [];
    spares_a_port_that_another_policy_opens: input([service(), web(), service_port_opened(), target_opened()]) => [];
    spares_a_port_that_another_folder_opens: input([]).folder(closed_manifests()).folder([target_opened().manifest()]) => [];
    spares_a_name: input([service(), web(), opening(json!([{"port": "http"}]))]) => [];
    spares_a_range: input([service(), web(), opening(json!([{"port": 8000, "endPort": 8080}]))]) => [];
    spares_a_port_that_is_left_closed: input([with_metrics(), web(), target_opened()]) => [];
    spares_one_open_pod: input([
        service(), web().label("tier", "new"), pod("web-1", &[OTHER_IP]),
        service_port_opened().with("/spec/podSelector/matchLabels/tier", "new"),
    ]) => [];
    spares_rules_that_are_not_in_force:
        input([service(), web(), service_port_opened().with("/spec/policyTypes", json!(["Egress"]))]) => [];
    spares_a_headless_service: input([headless(), web(), opening(json!([{"port": 7000}]))]) => [];
    spares_the_hosts_network: input([service(), web().host_network(), service_port_opened()]) => [];
    spares_a_meshs_tunnel: input([service(), web(), opening(json!([{"port": 15008}]))]) => [];
    spares_a_placeholder: input([service().manifest(), deployment(), opening(json!([{"port": "${PORT}"}])).manifest()]) => [];
    spares_a_port_that_a_sidecar_may_bring: input([
        service().manifest(), deployment().with("/spec/template/metadata/labels/sidecar.istio.io~1inject", "true"),
        opening(json!([{"port": "proxy"}])).manifest(),
    ]) => [];
    spares_a_plugins_policy: input([service(), web(), service_port_opened(), cilium_policy()]) => [];
    spares_a_policy_of_the_whole_cluster: input([
        service(), web(), service_port_opened(), object("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy", "all"),
    ]) => [];
    is_skipped_without_policies: input([service(), web()]) => [];
}

#[test]
fn a_closed_port_is_not_reported_where_a_plugins_policies_were_not_read() {
    const RULE: &str = "network-policy-shuts-service";
    let objects = [service(), web(), service_port_opened()];
    let refused = Coverage::Unavailable("forbidden".into());
    for input in [
        input(objects.clone().into_iter().chain([cilium_agent()])),
        input(objects).covering(Kind::CalicoPolicy, refused),
    ] {
        assert_eq!(input.findings(RULE), []);
        assert_eq!(input.status(RULE).status, Status::Partial);
    }
}

#[test]
fn a_policy_that_the_api_server_would_refuse_is_a_problem_that_names_the_field() {
    let from = |peer: Value| json!({"ingress": [{}, {"from": [peer]}]});
    let port = |port: Value| json!({"egress": [{"ports": [port]}]});
    let expression = |it: Value| from(json!({"podSelector": {"matchExpressions": [it]}}));
    let block = json!({"cidr": "10.0.0.0/8"});
    for (spec, field) in [
        (from(json!({})), "ingress[1].from[0]: "),
        (
            from(json!({"ipBlock": block, "podSelector": {}})),
            "ingress[1].from[0]: ",
        ),
        (
            from(json!({"ipBlock": {"cidr": "10.0.0.1"}})),
            "ingress[1].from[0].ipBlock.cidr: ",
        ),
        (
            from(json!({"ipBlock": block.with("/except", json!(["10.0.0.0/8"]))})),
            "ingress[1].from[0].ipBlock.except[0]: ",
        ),
        (
            expression(json!({"key": "a", "operator": "In"})),
            "ingress[1].from[0].podSelector.matchExpressions[0].values: ",
        ),
        (port(json!({"port": "8080"})), "egress[0].ports[0].port: "),
        (
            port(json!({"port": "http", "endPort": 90})),
            "egress[0].ports[0].endPort: ",
        ),
        (
            port(json!({"protocol": "udp"})),
            "egress[0].ports[0].protocol: ",
        ),
        (json!({"policyTypes": ["ingress"]}), "policyTypes[0]: "),
    ] {
        let refused = policy(spec).named("bad").manifest();
        let outcome = input(closed_manifests().into_iter().chain([refused])).scan();
        let [problem] = &outcome.problems[..] else {
            panic!("{field}{:?}", outcome.problems);
        };
        let expected = format!("the API server would refuse spec.{field}");
        assert!(problem.message.contains(&expected), "{}", problem.message);
        assert_eq!(problem.source, Some(3));
        assert_eq!(
            outcome.findings,
            [],
            "it may have been meant to open the port"
        );
    }
}

fn stateful_set(service_name: &str) -> Value {
    deployment()
        .with("/kind", "StatefulSet")
        .with("/spec/serviceName", service_name)
}

fn peers() -> Value {
    headless().named("web-peers").manifest()
}

cases! { statefulset_service_mismatch:
    fires: input([stateful_set("web"), peers()]) => ["Warning StatefulSet shop/web"];
    fires_for_a_service_of_other_pods:
        input([stateful_set("web"), peers(), headless().manifest().with("/spec/selector/app", "db")]) => ["Warning StatefulSet shop/web"];
    fires_once_for_two_services: input([stateful_set("web"), peers(), peers().named("more")]) => ["Warning StatefulSet shop/web"];
    spares_the_right_name: input([stateful_set("web-peers"), peers(), peers().named("more")]) => [];
    spares_an_ordinary_service: input([stateful_set("web"), peers(), service().manifest()]) => [];
    spares_a_name_without_a_headless_service: input([stateful_set("none"), service().manifest()]) => [];
    spares_no_name: input([stateful_set(""), peers()]) => [];
    spares_a_placeholder: input([stateful_set("${NAME}"), peers()]) => [];
    spares_a_service_in_another_folder: input([]).folder([stateful_set("web"), peers()]).folder([headless().manifest()]) => [];
}

pub fn pending() -> Value {
    service()
        .with("/spec/type", "LoadBalancer")
        .with("/status/loadBalancer", json!({}))
}

pub fn balanced(name: &str) -> Value {
    pending().named(name).with(
        "/status/loadBalancer/ingress",
        json!([{"ip": "198.51.100.7"}]),
    )
}

fn unsatisfied() -> Value {
    let condition =
        json!({"type": "cilium.io/IPAMRequestSatisfied", "status": "False", "reason": "no_pool"});
    pending().with("/status/conditions", json!([condition]))
}

pub fn warning(reason: &str) -> Value {
    event(reason, 3)
        .with(
            "/involvedObject",
            json!({"kind": "Service", "namespace": "shop", "name": "web"}),
        )
        .with("/type", "Warning")
        .with("/message", "the pool is exhausted")
}

cases! { load_balancer_pending:
    fires: input([pending()]) => ["Warning Service shop/web"];
    fires_with_a_class: input([pending().with("/spec/loadBalancerClass", "example.com/lb")]) => ["Warning Service shop/web"];
    fires_with_a_condition: input([unsatisfied()]) => ["Warning Service shop/web"];
    fires_with_a_warning: input([unsatisfied(), warning("AllocationFailed")]) => ["Warning Service shop/web"];
    spares_an_address: input([balanced("web")]) => [];
    spares_a_host_name: input([pending().with("/status/loadBalancer/ingress", json!([{"hostname": "lb.example"}]))]) => [];
    spares_external_ips: input([pending().with("/spec/externalIPs", json!(["198.51.100.7"]))]) => [];
    spares_a_new_service: input([pending().fresh()]) => [];
    spares_a_service_that_just_changed: input([pending().with("/metadata/managedFields", json!([{"time": JUST_NOW}]))]) => [];
    spares_a_manifest: input([pending().with("/metadata/uid", ())]) => [];
    spares_a_service_saved_without_its_status: input([pending().with("/status", ())]) => [];
    spares_other_types: input([pending().with("/spec/type", "NodePort")]) => [];
}

fn external(name: &str) -> Value {
    service()
        .named(name)
        .with("/spec/externalIPs", json!(["198.51.100.7"]))
}

cases! { duplicate_load_balancer_address:
    fires: input([balanced("web"), balanced("cart").namespace("billing")])
        => ["Error Service billing/cart", "Error Service shop/web"];
    fires_for_an_external_ip: input([balanced("web"), external("cart")]) => ["Error Service shop/cart", "Error Service shop/web"];
    spares_another_port: input([balanced("web"), balanced("cart").with("/spec/ports/0/port", 81)]) => [];
    spares_another_protocol: input([balanced("web"), balanced("cart").with("/spec/ports/0/protocol", "UDP")]) => [];
    spares_one_service_with_it_twice: input([balanced("web").with("/spec/externalIPs", json!(["198.51.100.7"]))]) => [];
    spares_a_service_that_is_going: input([balanced("web"), balanced("cart").terminating()]) => [];
    spares_two_environments: input([]).folder([external("web").manifest()]).folder([external("web").manifest()]) => [];
}
