use serde_json::{Value, json};

use crate::host::{Input, cases, input};
use crate::objects::*;

fn manifest() -> Value {
    service().manifest()
}

fn cron_job() -> Value {
    object("batch/v1", "CronJob", "nightly")
        .manifest()
        .with("/spec/jobTemplate/spec", job()["spec"].clone())
}

fn job_pod() -> Value {
    pod("migrate-x", &[OTHER_IP])
        .owner("Job", "migrate")
        .with("/spec/containers/0/ports", ())
}

cases! { service_selects_job:
    fires_for_a_job: input([targeting(8080), deployment(), job()]) => ["Warning Service shop/web"];
    fires_for_a_cron_job: input([targeting(8080), deployment(), cron_job()]) => ["Warning Service shop/web"];
    fires_for_pods: input([service().with("/spec/ports/0/targetPort", 8080), web(), job_pod()]) => ["Warning Service shop/web"];
    spares_a_service_for_jobs: input([manifest(), job(), web().with("/spec/restartPolicy", "Never")]) => [];
    spares_a_job_with_the_port: input([manifest(), deployment(), job().with("/spec/template", template())]) => [];
    spares_finished_pods: input([service(), web(), job_pod().evicted()]) => [];
    spares_finished_jobs:
        input([service(), web(), job().with("/status/conditions", json!([{"type": "Complete", "status": "True"}]))]) => [];
    spares_another_namespace: input([manifest(), deployment(), job().namespace("billing")]) => [];
    informs_of_a_port_name_that_the_job_lacks: input([manifest(), deployment(), job()]) => ["Info Service shop/web"];
    fires_for_a_headless_service: input([manifest().with("/spec/clusterIP", "None"), deployment(), job()]) => ["Warning Service shop/web"];
}

fn misspelled() -> Value {
    manifest().with("/spec/selector/app", "wbe")
}

fn selecting(selector: Value) -> Value {
    manifest().named("front").with("/spec/selector", selector)
}

fn labelled(labels: Value) -> Value {
    deployment().with("/spec/template/metadata/labels", labels)
}

fn of_kind(api_version: &str, kind: &str) -> Value {
    deployment()
        .with("/apiVersion", api_version)
        .with("/kind", kind)
}

fn old_replica() -> Value {
    web()
        .label("app", "wbe")
        .label("pod-template-hash", "5d8f")
        .owner("ReplicaSet", "web-5d8f")
}

cases! { service_selects_nothing:
    fires_in_manifests: input([misspelled(), deployment()]) => ["Warning Service shop/web"];
    fires_without_namespaces:
        input([misspelled().namespace(()), deployment().namespace(())]) => ["Warning Service default/web"];
    fires_for_pods_that_a_manifest_will_replace:
        input([misspelled(), deployment(), old_replica()]) => ["Warning Service shop/web"];
    informs_in_a_dump: input([service(), bystander()]) => ["Info Service shop/web"];
    fires_in_a_dump: input([service().with("/spec/selector/app", "wbe"), web()]) => ["Warning Service shop/web"];
    fires_beside_a_custom_namesake:
        input([misspelled(), deployment(), object("example.com/v1", "Redis", "web")]) => ["Warning Service shop/web"];
    fires_by_spelling: input([selecting(json!({"app": "wbe"})), deployment()]) => ["Warning Service shop/front"];
    fires_by_name: input([manifest().with("/spec/selector/app", "site"), deployment()]) => ["Warning Service shop/web"];
    fires_by_another_key:
        input([selecting(json!({"app": "web", "tier": "api"})), labelled(json!({"app": "web", "tier": "ui"}))]) => ["Warning Service shop/front"];
    fires_for_a_misspelled_key: input([selecting(json!({"ap": "x", "teir": "ui"})), labelled(json!({"ap": "x", "tier": "ui"}))])
        => ["Warning Service shop/front"];
    fires_for_another_namespace: input([manifest(), deployment().namespace("billing")]) => ["Warning Service shop/web"];
    fires_for_a_rollout: input([misspelled(), of_kind("argoproj.io/v1alpha1", "Rollout")]) => ["Warning Service shop/web"];
    fires_for_a_value_under_a_synonym:
        input([selecting(json!({"app.kubernetes.io/name": "web"})), manifest(), deployment()]) => ["Warning Service shop/front"];
    fires_for_a_value_under_another_key: input([selecting(json!({"component": "web"})), deployment()]) => ["Warning Service shop/front"];
    informs_of_a_value_on_pods_with_a_service:
        input([selecting(json!({"component": "web"})), manifest(), deployment()]) => ["Info Service shop/front"];
    informs_of_a_value_that_names_the_whole_system:
        input([selecting(json!({"app": "shop"})), labelled(json!({"tier": "db", "part-of": "shop"}))]) => ["Info Service shop/front"];
    fires_for_one_key_too_many_in_a_cluster: input([service().with("/spec/selector/tier", "api"), web()]) => ["Warning Service shop/web"];
    informs_of_an_idle_canary:
        input([service(), service().named("web-canary").with("/spec/selector/track", "canary"), web()]) => ["Info Service shop/web-canary"];
    informs_of_an_idle_canary_beside_a_stable_track: input([
        service(), service().named("next").with("/spec/selector/track", "canary"), web().label("track", "stable"), wanting(1),
    ]) => ["Info Service shop/next"];
    informs_of_a_role_that_pods_take: input([service().with("/spec/selector/role", "master"), web()]) => ["Info Service shop/web"];
    spares_backends_in_another_cluster:
        input([service().with("/spec/selector/app", "wbe"), web(), third_party(slice_of("10.71.0.4", Value::Null))]) => [];
    informs_of_absence_alone: input([selecting(json!({"app": "redis"})), deployment()]) => ["Info Service shop/front"];
    informs_of_another_number: input([selecting(json!({"app": "web1"})), labelled(json!({"app": "web2"}))]) => ["Info Service shop/front"];
    informs_of_added_keys: input([manifest().with("/spec/selector/vault-active", "true"), deployment()]) => ["Info Service shop/web"];
    informs_of_a_sibling_in_a_dump_without_workloads:
        input([service().named("queue").with("/spec/selector/role", "queue"), web().label("role", "ui")]) => ["Info Service shop/queue"];
    informs_when_the_other_namespace_has_its_own_service:
        input([manifest(), manifest().namespace("billing"), deployment().namespace("billing")]) => ["Info Service shop/web"];
    spares_other_workloads: input([
        manifest(), of_kind("apps.openshift.io/v1", "DeploymentConfig"),
        manifest().namespace("a"), of_kind("apps.kruise.io/v1alpha1", "CloneSet").namespace("a"),
        manifest().namespace("b"), of_kind("apps.kruise.io/v1beta1", "StatefulSet").namespace("b"),
    ]) => [];
    spares_labels_that_a_rollout_adds: input([
        manifest().with("/spec/selector/app", "web-preview"),
        of_kind("argoproj.io/v1alpha1", "Rollout").with("/spec/strategy/blueGreen/previewMetadata/labels/app", "web-preview"),
    ]) => [];
    spares_a_rollouts_referenced_workload: input([
        manifest(), deployment(), of_kind("argoproj.io/v1alpha1", "Rollout").with("/spec", json!({"workloadRef": {"name": "web"}})),
    ]) => [];
    spares_placeholders: input([manifest().with("/spec/selector/app", "${APP}"), deployment()]) => [];
    fires_when_a_manifest_relabels_the_pods_of_a_live_service:
        input([service(), old_replica().label("app", "web"), deployment().with("/spec/template/metadata/labels/app", "www")])
        => ["Warning Service shop/web"];
    spares_a_match: input([manifest(), deployment().with("/apiVersion", "extensions/v1beta1")]) => [];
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
    let workload = |name: String| {
        deployment()
            .with("/metadata/name", &*name)
            .with("/spec/template/metadata/labels/app", name)
    };
    let workloads = (0..100)
        .map(|number| format!("app-{number}"))
        .chain(["checkout".into()])
        .map(workload);
    let findings = input(workloads.chain([manifest().with("/spec/selector/app", "chekout")]))
        .findings("service-selects-nothing");
    let miss = &findings[0].related[0];
    assert_eq!(
        (&*miss.object.name, &*miss.detail),
        ("checkout", "has app=checkout")
    );
}

fn targeting(port: impl Into<Value>) -> Value {
    manifest().with("/spec/ports/0/targetPort", port)
}

fn with_init_container(restart_policy: Value) -> Value {
    let containers =
        json!([{"restartPolicy": restart_policy, "ports": [{"name": "grpc", "containerPort": 9}]}]);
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
    fires_for_a_quoted_number: input([targeting("8080"), deployment()]) => ["Error Service shop/web"];
    fires_for_a_rollout: input([targeting("grpc"), of_kind("argoproj.io/v1alpha1", "Rollout")]) => ["Error Service shop/web"];
    spares_placeholders: input([targeting("${PORT}"), deployment()]) => [];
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
        families(json!({"ipFamilies": ["IPv4"], "clusterIP": IP6})) => ["Error Service shop/web"];
    fires_against_the_cluster_ip: families(json!({"clusterIP": IP, "clusterIPs": [OTHER_IP]})) => ["Error Service shop/web"];
    spares_none: families(json!({"clusterIP": "None", "clusterIPs": ["None"], "ipFamilies": ["IPv6"]})) => [];
    spares_one_required_family: families(json!({"ipFamilies": ["IPv6"], "ipFamilyPolicy": "RequireDualStack"})) => [];
    fires_for_two_without_a_policy: families(json!({"ipFamilies": ["IPv4", "IPv6"]})) => ["Error Service shop/web"];
    fires_for_an_unknown_policy: families(json!({"ipFamilyPolicy": "DualStack"})) => ["Error Service shop/web"];
    fires_for_none_beside_an_address: families(json!({"clusterIP": "None", "clusterIPs": [IP]})) => ["Error Service shop/web"];
    fires_for_cluster_ips_alone: families(json!({"clusterIPs": [IP]})) => ["Error Service shop/web"];
    fires_for_no_address: families(json!({"clusterIP": "none"})) => ["Error Service shop/web"];
    fires_for_a_headless_node_port: families(json!({"clusterIP": "None", "type": "NodePort"})) => ["Error Service shop/web"];
    fires_for_an_external_name: families(json!({"type": "ExternalName", "ipFamilies": ["IPv4"]})) => ["Error Service shop/web"];
    spares_two_for_a_headless_service_without_a_selector: families(json!({"clusterIP": "None", "ipFamilies": ["IPv4", "IPv6"]})) => [];
    spares_placeholders: families(json!({"clusterIP": "CLUSTER_DNS_IP"})) => [];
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
    fires_for_another_protocol: input([selectorless().with("/spec/ports/0/protocol", "UDP"), endpoints()]) => ["Error Service shop/web"];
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
    spares_multi_cluster_slices: with_ranges(hand_written("10.96.0.5").managed_by("lighthouse-agent.submariner.io")) => [];
    spares_linkerds_mirrors: with_ranges(endpoints_of(IP, Value::Null).label("mirror.linkerd.io/mirrored-service", "true")) => [];
    spares_knatives_buckets: with_ranges(endpoints_of(IP, Value::Null).named("autoscaler-bucket-00-of-01")) => [];
    spares_vclusters_copies: with_ranges(endpoints_of("10.96.3.3", Value::Null).of_vcluster()) => [];
}

fn with_container(field: &str, value: Value) -> Value {
    deployment().with(&format!("/spec/template/spec/containers/0/{field}"), value)
}

fn with_ports(ports: Value) -> Value {
    manifest().with("/spec/ports", ports)
}

fn probed() -> Value {
    with_container("readinessProbe", json!({"httpGet": {"port": "http"}}))
}

fn app(name: &str, labels: Value) -> Value {
    let workload = deployment()
        .named(name)
        .with("/spec/template/spec/containers/0/name", name);
    let labels = labels.as_object().unwrap().iter();
    labels.fold(workload, |workload, (key, value)| {
        workload.with(
            &format!("/spec/template/metadata/labels/{}", key.replace('/', "~1")),
            value.clone(),
        )
    })
}

fn beside_a_shop(service: Value, other: &str) -> Input {
    let named = |name: &str| app(name, json!({"app.kubernetes.io/name": name}));
    input([service, named("shop"), named(other)])
}

fn releases(first: &str, second: &str) -> Input {
    let release = |name: &str| app("web", json!({"app.kubernetes.io/instance": name})).named(name);
    input([manifest(), release(first), release(second)])
}

fn exporter() -> Value {
    app("exporter", json!({})).with("/spec/template/spec/containers/0/ports", ())
}

cases! { service_selects_two_apps:
    fires_for_two_applications: beside_a_shop(manifest(), "office") => ["Warning Service shop/web"];
    fires_for_two_releases: releases("east", "west") => ["Warning Service shop/web"];
    fires_for_an_exporter_without_ports: input([targeting(8080), deployment(), exporter()]) => ["Warning Service shop/web"];
    spares_an_exporter_that_a_named_port_leaves_out: input([manifest(), deployment(), exporter()]) => [];
    spares_versions: beside_a_shop(manifest(), "shop-v2") => [];
    spares_a_canary: releases("web", "web-canary") => [];
    spares_headless_services: beside_a_shop(manifest().with("/spec/clusterIP", "None"), "office") => [];
    spares_ports_for_metrics: beside_a_shop(manifest().with("/spec/ports/0/name", "metrics"), "office") => [];
    spares_a_workload_that_is_scaled_to_zero:
        input([targeting(8080), deployment(), exporter().with("/spec/replicas", 0)]) => [];
    spares_the_roles_of_one_system: input([
        manifest(), app("db", json!({"app.kubernetes.io/name": "db-hot"})),
        app("db", json!({"app.kubernetes.io/name": "db-cold"})).named("cold"),
    ]) => [];
}

cases! { target_port_undeclared:
    fires_for_a_port_of_the_same_name: input([targeting(8081), deployment()]) => ["Warning Service shop/web"];
    fires_for_the_default_target: input([targeting(()), deployment()]) => ["Warning Service shop/web"];
    fires_for_one_of_two_workloads:
        input([targeting(8080), deployment(), with_container("ports/0/containerPort", 9090.into()).named("manager")])
        => ["Warning Service shop/web"];
    fires_in_a_dump: input([service().with("/spec/ports/0/targetPort", 8081), web()]) => ["Warning Service shop/web"];
    fires_beside_a_right_port: input([
        with_ports(json!([{"name": "http", "port": 80}, {"name": "metrics", "port": 9090}])),
        with_container("ports", json!([{"name": "http", "containerPort": 8080}, {"containerPort": 9090}])),
    ]) => ["Warning Service shop/web"];
    fires_for_a_probed_port_that_nothing_targets: input([with_ports(json!([{"port": 80}])), probed()]) => ["Warning Service shop/web"];
    informs_of_a_telemetry_port_beside_a_probed_one:
        input([with_ports(json!([{"name": "telemetry", "port": 8081}])), probed()]) => ["Info Service shop/web"];
    informs_when_another_service_targets_the_probed_port:
        input([with_ports(json!([{"port": 80}])), manifest().named("main"), probed()]) => ["Info Service shop/web"];
    fires_for_the_other_protocol_although_it_is_probed:
        input([with_ports(json!([{"port": 8080, "protocol": "UDP"}])), probed()]) => ["Warning Service shop/web"];
    informs_when_it_targets_both_protocols:
        input([with_ports(json!([{"port": 8080, "protocol": "UDP"}, {"port": 8080}])), probed()]) => ["Info Service shop/web"];
    informs_of_a_number_alone: input([with_ports(json!([{"port": 9}, {"port": 8080}])), deployment()]) => ["Info Service shop/web"];
    informs_of_several_in_a_dump:
        input([service().with("/spec/ports", json!([{"port": 8}, {"port": 9}])), web()]) => ["Info Service shop/web"];
    informs_when_the_declarations_are_out_of_date:
        input([with_ports(json!([{"name": "http", "port": 8383}, {"name": "https", "port": 8081}])), deployment()])
        => ["Info Service shop/web"];
    informs_beside_a_port_that_only_a_probe_uses: input([
        with_ports(json!([{"port": 8081}, {"port": 9090}])),
        with_container("ports", json!([{"containerPort": 9090}, {"containerPort": 6060}]))
            .with("/spec/template/spec/containers/0/livenessProbe", json!({"httpGet": {"port": 6060}})),
    ]) => ["Info Service shop/web"];
    spares_headless_services: input([targeting(8081).with("/spec/clusterIP", "None"), deployment()]) => [];
    spares_a_workload_without_ports: input([targeting(8081), with_container("ports", Value::Null)]) => [];
    spares_a_probed_port: input([targeting(8081), with_container("readinessProbe", json!({"tcpSocket": {"port": 8081}}))]) => [];
    spares_requested_sidecars:
        input([targeting(8081), deployment().with("/spec/template", template().label("sidecar.istio.io/inject", "true"))]) => [];
    spares_a_pod_whose_only_ports_are_an_injected_sidecars: input([
        service().with("/spec/ports/0/targetPort", 8081),
        web().with("/spec/containers", json!([{"name": "proxy", "ports": [{"containerPort": 4143}]}, {"name": "app"}])),
    ]) => [];
    spares_names: input([targeting("grpc"), deployment()]) => [];
}

fn probing(port: impl Into<Value>) -> Value {
    with_container("readinessProbe", json!({"httpGet": {"port": port.into()}}))
}

cases! { probe_port_missing:
    fires: input([probing("web")]) => ["Error Deployment shop/web"];
    fires_for_another_containers_port:
        input([probing("grpc").with("/spec/template/spec/initContainers", json!([{"restartPolicy": "Always", "ports": [{"name": "grpc"}]}]))])
        => ["Error Deployment shop/web"];
    fires_for_a_cron_job:
        input([cron_job().with("/spec/jobTemplate/spec", probing("web")["spec"].clone())]) => ["Error CronJob shop/nightly"];
    fires_for_a_bare_pod: input([web().with("/spec/containers/0/livenessProbe", json!({"tcpSocket": {"port": "web"}}))]) => ["Error Pod shop/web-0"];
    spares_a_declared_name: input([probing("http")]) => [];
    spares_numbers: input([probing(9)]) => [];
    spares_a_patch: input([probing("web").with("/spec/template/metadata", ())]) => [];
}

fn ingress(name: &str, port: Value) -> Value {
    let paths = json!([{"backend": {"service": {"name": name, "port": port}}}]);
    custom(
        "networking.k8s.io/v1",
        "Ingress",
        "in",
        json!({"spec": {"rules": [{"http": {"paths": paths}}]}}),
    )
    .manifest()
}

fn route(backend: Value) -> Value {
    custom(
        "gateway.networking.k8s.io/v1",
        "HTTPRoute",
        "in",
        json!({"spec": {"rules": [{"backendRefs": [backend]}]}}),
    )
    .manifest()
}

fn monitor(port: &str) -> Value {
    let spec =
        json!({"selector": {"matchLabels": {"scrape": "yes"}}, "endpoints": [{"port": port}]});
    custom(
        "monitoring.coreos.com/v1",
        "ServiceMonitor",
        "in",
        json!({"spec": spec}),
    )
    .manifest()
}

fn called_by(api_version: &str, kind: &str, rest: Value) -> Input {
    input([
        manifest(),
        custom(api_version, kind, "in", rest)
            .namespace(())
            .manifest(),
    ])
}

fn monitor_of(labels: Value) -> Value {
    monitor("http").with("/spec/selector/matchLabels", labels)
}

fn metrics_monitor() -> Value {
    monitor_of(json!({"app": "web", "part": "metrics"}))
}

fn web_service() -> Value {
    manifest().label("app", "web")
}

fn routed_to(name: &str, port: u16) -> Value {
    route(json!({"name": name, "port": port}))
}

fn open_unit(name: &str) -> podsane_rules::Unit {
    podsane_rules::Unit {
        name: name.into(),
        ..Default::default()
    }
}

cases! { service_reference_broken:
    fires_for_an_ingress: input([manifest(), ingress("web", json!({"name": "https"}))]) => ["Error Ingress shop/in"];
    fires_for_an_old_ingress: input([
        manifest(),
        custom("extensions/v1beta1", "Ingress", "in", json!({"spec": {"backend": {"serviceName": "web", "servicePort": 81}}})).manifest(),
    ]) => ["Error Ingress shop/in"];
    warns_of_an_ingress_that_names_the_target:
        input([targeting(8080), ingress("web", json!({"number": 8080}))]) => ["Warning Ingress shop/in"];
    fires_for_a_route_across_namespaces:
        input([manifest(), route(json!({"name": "web", "namespace": "shop", "port": 81})).namespace("edge")]) => ["Error HTTPRoute edge/in"];
    fires_for_a_webhooks_default_port: called_by(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration",
        json!({"webhooks": [{"clientConfig": {"service": {"namespace": "shop", "name": "web"}}}]}),
    ) => ["Error ValidatingWebhookConfiguration in"];
    fires_for_an_api_service: called_by(
        "apiregistration.k8s.io/v1", "APIService", json!({"spec": {"service": {"namespace": "shop", "name": "web", "port": 6443}}}),
    ) => ["Error APIService in"];
    fires_for_a_monitor: input([manifest().label("scrape", "yes"), monitor("metrics")]) => ["Error ServiceMonitor shop/in"];
    warns_of_a_misspelled_service: input([manifest(), ingress("wbe", json!({"number": 80}))]) => ["Warning Ingress shop/in"];
    warns_of_any_missing_service_in_a_complete_dump:
        input([service(), ingress("db", json!({"number": 80})).with("/metadata/uid", "x")]).complete() => ["Warning Ingress shop/in"];
    spares_what_is_there: input([
        manifest().label("scrape", "yes"), ingress("web", json!({"number": 80})), route(json!({"name": "web", "port": 80})), monitor("http"),
    ]) => [];
    spares_a_service_that_is_deployed_apart: input([manifest(), ingress("db", json!({"number": 80}))]) => [];
    spares_external_names: input([manifest().with("/spec/type", "ExternalName"), ingress("web", json!({"number": 81}))]) => [];
    spares_other_kinds: input([manifest(), route(json!({"kind": "ServiceImport", "name": "web", "port": 81}))]) => [];
    spares_load_balancer_actions: input([manifest(), ingress("web", json!({"name": "use-annotation"}))]) => [];
    spares_a_monitors_choice_of_ports: input([manifest().label("scrape", "yes"), monitor("metrics|http")]) => [];
    spares_a_monitors_pattern: input([manifest().label("scrape", "yes"), monitor("h.*")]) => [];
    fires_for_parts_of_a_name: input([manifest().label("scrape", "yes"), monitor("ht|tp")]) => ["Error ServiceMonitor shop/in"];
    warns_of_a_monitor_with_a_label_too_many: input([web_service(), metrics_monitor()]) => ["Warning ServiceMonitor shop/in"];
    warns_of_a_monitor_with_a_longer_value: input([web_service(), monitor_of(json!({"app": "web-metrics"}))]) => ["Warning ServiceMonitor shop/in"];
    spares_a_monitor_of_another_application: input([web_service(), monitor_of(json!({"app": "kubelet"}))]) => [];
    spares_a_monitor_that_differs_in_two_labels: input([web_service(), monitor_of(json!({"app": "db", "part": "metrics"}))]) => [];
    spares_a_monitor_of_another_port: input([web_service(), metrics_monitor().with("/spec/endpoints/0/port", "metrics")]) => [];
    spares_a_monitor_of_another_namespace: input([web_service(), metrics_monitor().with("/spec/namespaceSelector/matchNames", json!(["kube-system"]))]) => [];
    spares_a_monitor_beside_the_services_own: input([web_service(), metrics_monitor(), monitor_of(json!({"app": "web"})).named("own")]) => [];
    spares_a_monitor_of_all_services: input([web_service().named("in"), monitor_of(json!({}))]) => [];
    warns_of_a_name_that_lost_its_suffix: input([manifest(), routed_to("web-svc", 80)]) => ["Warning HTTPRoute shop/in"];
    warns_of_a_name_that_gained_a_suffix: input([manifest().named("web-svc"), routed_to("web", 80)]) => ["Warning HTTPRoute shop/in"];
    spares_a_suffix_with_another_port: input([manifest(), routed_to("web-admin", 9000)]) => [];
    informs_of_a_service_in_another_unit:
        input([]).unit(open_unit("a"), [routed_to("web", 81)]).unit(open_unit("b"), [manifest()]) => ["Info HTTPRoute shop/in"];
    fires_in_its_own_unit: input([]).unit(open_unit("a"), [routed_to("web", 81), manifest()]) => ["Error HTTPRoute shop/in"];
}
