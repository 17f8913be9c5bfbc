use serde_json::{Value, json};

use crate::host::{Input, cases, input};
use crate::objects::*;

fn manifest() -> Value {
    service().manifest()
}

fn cron_job() -> Value {
    object("batch/v1", "CronJob", "nightly").manifest().with("/spec/jobTemplate/spec", job()["spec"].clone())
}

fn job_pod() -> Value {
    pod("migrate-x", &[OTHER_IP]).owner("Job", "migrate").with("/spec/containers/0/ports", ())
}

cases! { service_selects_job:
    fires_for_a_job: input([manifest(), deployment(), job()]) => ["Warning Service shop/web"];
    fires_for_a_cron_job: input([manifest(), deployment(), cron_job()]) => ["Warning Service shop/web"];
    fires_for_pods: input([service(), web(), job_pod()]) => ["Warning Service shop/web"];
    spares_a_service_for_jobs: input([manifest(), job(), web().with("/spec/restartPolicy", "Never")]) => [];
    spares_a_job_with_the_port: input([manifest(), deployment(), job().with("/spec/template", template())]) => [];
    spares_finished_pods: input([service(), web(), job_pod().evicted()]) => [];
    spares_finished_jobs:
        input([service(), web(), job().with("/status/conditions", json!([{"type": "Complete", "status": "True"}]))]) => [];
    spares_another_namespace: input([manifest(), deployment(), job().namespace("billing")]) => [];
}

fn misspelled() -> Value {
    manifest().with("/spec/selector/app", "wbe")
}

fn custom(kind: &str, name: &str) -> Value {
    object("example.com/v1", kind, name).manifest()
}

fn old_replica() -> Value {
    web().label("app", "wbe").label("pod-template-hash", "5d8f").owner("ReplicaSet", "web-5d8f")
}

cases! { service_selects_nothing:
    fires_in_manifests: input([misspelled(), deployment()]) => ["Warning Service shop/web"];
    fires_without_namespaces:
        input([misspelled().namespace(()), deployment().namespace(())]) => ["Warning Service default/web"];
    fires_for_pods_that_a_manifest_will_replace:
        input([misspelled(), deployment(), old_replica()]) => ["Warning Service shop/web"];
    informs_in_a_dump: input([service(), bystander()]) => ["Info Service shop/web"];
    informs_beside_a_namesake: input([misspelled(), deployment(), custom("Redis", "web")]) => ["Info Service shop/web"];
    informs_beside_its_labels: input([misspelled().label("a", "b"), deployment(), custom("Redis", "x").label("a", "b")])
        => ["Info Service shop/web"];
    fires_beside_a_monitor:
        input([misspelled(), deployment(), custom("ServiceMonitor", "web")]) => ["Warning Service shop/web"];
    fires_beside_a_route: input([misspelled(), deployment(), custom("HTTPRoute", "web")]) => ["Warning Service shop/web"];
    fires_when_a_manifest_relabels_the_pods_of_a_live_service:
        input([service(), old_replica().label("app", "web"), deployment().with("/spec/template/metadata/labels/app", "www")])
        => ["Warning Service shop/web"];
    spares_a_match: input([manifest(), deployment().with("/apiVersion", "extensions/v1beta1")]) => [];
    spares_a_namespace_without_workloads: input([manifest(), deployment().namespace("billing")]) => [];
    spares_a_workload_without_a_namespace: input([manifest(), deployment().namespace(()), bystander()]) => [];
    spares_a_service_without_a_namespace: input([manifest().namespace(()), deployment(), bystander().namespace(())]) => [];
    spares_a_service_meant_for_a_dumped_namespace:
        input([manifest().namespace(()), web(), bystander().namespace("default")]) => [];
    spares_external_names: input([misspelled().with("/spec/type", "ExternalName"), deployment()]) => [];
    spares_owned_services: input([misspelled().owner("Redis", "x"), deployment()]) => [];
    spares_keys_that_controllers_add:
        input([manifest().with("/spec/selector/statefulset.kubernetes.io~1pod-name", "web-0"), deployment()]) => [];
}

#[test]
fn the_nearest_miss_is_named_among_many() {
    let workload =
        |name: String| deployment().with("/metadata/name", &*name).with("/spec/template/metadata/labels/app", name);
    let workloads = (0..100).map(|number| format!("app-{number}")).chain(["checkout".into()]).map(workload);
    let findings =
        input(workloads.chain([manifest().with("/spec/selector/app", "chekout")])).findings("service-selects-nothing");
    let miss = &findings[0].related[0];
    assert_eq!((&*miss.object.name, &*miss.detail), ("checkout", "has app=checkout"));
}

fn targeting(port: impl Into<Value>) -> Value {
    manifest().with("/spec/ports/0/targetPort", port)
}

fn with_init_container(restart_policy: Value) -> Value {
    let containers = json!([{"restartPolicy": restart_policy, "ports": [{"name": "grpc", "containerPort": 9}]}]);
    deployment().with("/spec/template/spec/initContainers", containers)
}

cases! { target_port_missing:
    fires_by_name: input([targeting("grpc"), deployment()]) => ["Error Service shop/web"];
    fires_by_protocol: input([manifest().with("/spec/ports/0/protocol", "UDP"), web()]) => ["Error Service shop/web"];
    fires_for_a_plain_init_container:
        input([targeting("grpc"), with_init_container(Value::Null)]) => ["Error Service shop/web"];
    warns_when_a_template_asks_for_a_sidecar:
        input([targeting("grpc"), deployment().with("/spec/template", template().annotate("linkerd.io/inject", "enabled"))])
        => ["Warning Service shop/web"];
    warns_when_a_namespace_asks_for_a_sidecar:
        input([targeting("grpc"), deployment(), object("v1", "Namespace", "shop").label("istio-injection", "enabled")])
        => ["Warning Service shop/web"];
    spares_a_sidecars_port: input([targeting("grpc"), with_init_container("Always".into())]) => [];
    spares_a_port_that_one_workload_has: input([manifest(), deployment(), job()]) => [];
    spares_numbers: input([targeting(9999), deployment()]) => [];
    spares_a_selector_that_matches_nothing: input([targeting("grpc"), bystander()]) => [];
}

fn families(spec: Value) -> Input {
    input([manifest().with("/spec", spec)])
}

cases! { ip_families_invalid:
    fires_for_a_repeat: families(json!({"ipFamilies": ["IPv4", "IPv4"]})) => ["Error Service shop/web"];
    fires_for_an_unknown_family: families(json!({"ipFamilies": ["ipv4"]})) => ["Error Service shop/web"];
    fires_for_two_in_a_single_stack:
        families(json!({"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "SingleStack"})) => ["Error Service shop/web"];
    fires_against_the_families:
        families(json!({"ipFamilies": ["IPv4", "IPv6"], "clusterIPs": [IP6, IP]})) => ["Error Service shop/web"];
    fires_against_the_cluster_ip: families(json!({"clusterIP": IP, "clusterIPs": [OTHER_IP]})) => ["Error Service shop/web"];
    spares_none: families(json!({"clusterIP": "None", "clusterIPs": ["None"], "ipFamilies": ["IPv6"]})) => [];
    spares_one_required_family: families(json!({"ipFamilies": ["IPv6"], "ipFamilyPolicy": "RequireDualStack"})) => [];
}

fn unnamed_port() -> Value {
    hand_written(IP).with("/ports", json!([{"port": 8080}]))
}

cases! { endpoint_port_name_mismatch:
    fires_for_an_unnamed_port: input([selectorless(), unnamed_port()]) => ["Error Service shop/web"];
    fires_for_endpoints: input([selectorless().with("/spec/ports/0/name", ()), endpoints()]) => ["Error Service shop/web"];
    spares_a_name_in_any_set: input([selectorless(), unnamed_port(), endpoints()]) => [];
    spares_a_selector: input([service(), unnamed_port()]) => [];
    spares_headless_services: input([selectorless().with("/spec/clusterIP", "None"), unnamed_port()]) => [];
    spares_external_names: input([selectorless().with("/spec/type", "ExternalName"), unnamed_port()]) => [];
    spares_sets_with_no_ports: input([selectorless(), unnamed_port().with("/ports", ())]) => [];
    spares_empty_sets: input([selectorless(), unnamed_port().with("/endpoints", ())]) => [];
}

fn with_ranges(set: Value) -> Input {
    input([set]).set(json!({"podCIDRs": ["10.244.0.0/16"], "serviceCIDRs": ["10.96.0.0/12"]}))
}

cases! { manual_endpoint_in_cluster_range:
    fires_in_the_pod_range: with_ranges(hand_written(IP)) => ["Error EndpointSlice shop/web-x"];
    fires_in_the_service_range: with_ranges(endpoints_of("10.96.3.3", Value::Null)) => ["Error Endpoints shop/web"];
    warns_of_a_pods_address: input([hand_written(IP), stranger()]) => ["Warning EndpointSlice shop/web-x"];
    warns_of_a_cluster_ip: input([hand_written("10.96.0.5"), service()]) => ["Warning EndpointSlice shop/web-x"];
    guesses_no_range: input([hand_written(IP), node(), bystander()]) => [];
    spares_outside_addresses: with_ranges(hand_written("198.51.100.7")) => [];
    spares_entries_with_a_target: with_ranges(endpoints()) => [];
    spares_mirrors: with_ranges(hand_written(IP).mirror()) => [];
    spares_owned_sets: with_ranges(hand_written(IP).owner("Gateway", "x")) => [];
    spares_the_api_server:
        with_ranges(hand_written(IP).namespace("default").label("kubernetes.io/service-name", "kubernetes")) => [];
}
