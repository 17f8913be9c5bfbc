use serde_json::{Value, json};

use crate::host::{Input, cases, input};
use crate::objects::*;

/// Services whose slices each list a pod that `spoil` has changed since.
fn services(count: u8, spoil: fn(Value) -> Value, slice: fn(Value) -> Value) -> Vec<Value> {
    let of = |number| {
        let namespace = format!("team-{number}");
        let ip = format!("10.244.1.{number}");
        let listed = slice(slice_of(&ip, target("web-0").with("/namespace", ())));
        [spoil(pod("web-0", &[&ip])), service(), listed].map(|object| object.namespace(&*namespace))
    };
    (1..=count).flat_map(of).collect()
}

fn turned_unready(pod: Value) -> Value {
    pod.unready().turned(AN_HOUR_AGO)
}

fn replaced(pod: Value) -> Value {
    pod.named("other").label("app", "other")
}

fn stalled() -> Vec<Value> {
    services(3, turned_unready, |slice| slice)
}

fn written_later() -> [Value; 2] {
    [
        service(),
        slice()
            .with("/endpoints", ())
            .with("/metadata/creationTimestamp", "2026-03-02T11:30:00Z"),
    ]
}

cases! { endpoint_controller_stalled:
    fires: input(stalled()) => ["Error Namespace kube-system"];
    warns_of_absence_from_a_dump_that_may_be_partial: input(services(3, replaced, |slice| slice)) => ["Warning Namespace kube-system"];
    fires_for_deletions_beside_a_change_that_is_still_new: input(
        services(3, replaced, |slice| slice).into_iter().chain(written_later()).chain([web().fresh()]),
    ).complete() => ["Error Namespace kube-system"];
    fires_for_deletions_alone: input(services(3, replaced, |slice| slice)).complete() => ["Error Namespace kube-system"];
    spares_two_services: input(services(2, turned_unready, |slice| slice)) => [];
    spares_a_controller_that_wrote_since: input(stalled().into_iter().chain(written_later())) => [];
    spares_deletions_that_may_be_older: input(services(3, replaced, |slice| slice).into_iter().chain(written_later())) => [];
    spares_changes_of_phase:
        input(services(3, |pod| pod.evicted().turned(AN_HOUR_AGO), |slice| slice.with("/endpoints/0/conditions/ready", false))) => [];
    spares_what_has_not_settled: input(services(3, |pod| pod.unready().turned(JUST_NOW), |slice| slice)) => [];
}

/// The rules of the findings that those of `rule` explain.
fn explained_by(rule: &str, input: &Input) -> Vec<&'static str> {
    let findings = input.scan().findings;
    let cause = findings
        .iter()
        .find(|finding| finding.rule == rule)
        .unwrap();
    findings
        .iter()
        .filter(|finding| finding.cause.as_ref() == Some(&cause.key))
        .map(|finding| finding.rule)
        .collect()
}

#[test]
fn a_cause_takes_its_symptoms_unless_it_is_silenced() {
    let rule = "endpoint-controller-stalled";
    assert_eq!(
        explained_by(rule, &input(stalled())),
        ["endpoint-readiness-mismatch"; 3]
    );
    assert!(
        explained_by(
            rule,
            &input(stalled()).set(json!({"ignore": [{"rule": rule, "reason": "known"}]}))
        )
        .is_empty()
    );
}

fn refused() -> Value {
    event("FailedCreatePodSandBox", 40).with(
        "/message",
        "failed to allocate for range 0: no IP addresses available in range set",
    )
}

/// A node with room for five pods, of which one runs.
fn small_node(leases: u8, other: Value) -> Input {
    let leases =
        (2..2 + leases).map(|number| lease(&format!("10.244.1.{number}"), &format!("s{number}")));
    let running = [
        pod("a", &["10.244.1.2"]).label("app", "a"),
        sandbox("s2", "10.244.1.2").with("/pod", target("a")),
    ];
    input(leases.chain(running).chain([
        node().with("/spec/podCIDRs", json!(["10.244.1.0/29"])),
        other,
    ]))
}

cases! { node_out_of_addresses:
    fires_by_events: input([web().waiting(), refused()]) => ["Error Node node-a"];
    fires_by_leases: small_node(5, web().waiting()) => ["Error Node node-a"];
    spares_a_range_with_room: small_node(4, web().waiting()) => [];
    spares_a_full_range_while_no_pod_waits: small_node(5, service()) => [];
    spares_other_failures: input([web().waiting(), refused().with("/message", "cgroup")]) => [];
    spares_a_pod_that_got_its_address: input([web(), refused()]) => [];
    spares_a_later_failure_of_another_sort:
        input([web().waiting(), refused(), refused().named("web-0.2").fresh().with("/message", "unauthorized")]) => [];
    fires_for_ciliums_pools: input([web().waiting(), refused().with("/message", "all CIDR ranges are exhausted")]) => ["Error Node node-a"];
    fires_for_ciliums_interfaces:
        input([web().waiting(), refused().with("/message", "no IPs currently available on the node, allocation will be retried")]) => ["Error Node node-a"];
}

#[test]
fn a_node_explains_its_leaks_and_its_waiting_pods_and_no_other() {
    let mut input = small_node(5, web().waiting());
    input.objects.extend([
        service(),
        pod("far", &[])
            .waiting()
            .label("app", "far")
            .with("/spec/nodeName", "node-b"),
    ]);
    let mut symptoms = explained_by("node-out-of-addresses", &input);
    assert_eq!(
        symptoms.split_off(4),
        ["pod-without-ip", "service-without-ready-backend"]
    );
    assert_eq!(symptoms, ["leaked-ipam-lease"; 4]);
}

fn without_plugin() -> Value {
    node().unready().with(
        "/status/conditions/0/message",
        "container runtime network not ready: NetworkReady=false",
    )
}

cases! { node_network_down:
    fires_by_its_ready_condition: input([without_plugin()]) => ["Warning Node node-a"];
    fires_by_its_network_condition: input([node().with("/status/conditions/0/type", "NetworkUnavailable")]) => ["Warning Node node-a"];
    fires_by_events: input([node(), web().waiting(), event("NetworkNotReady", 60)]) => ["Warning Node node-a"];
    spares_a_new_node: input([without_plugin().with("/metadata/creationTimestamp", "2026-03-02T11:57:00Z")]) => [];
    spares_old_events: input([node(), web(), event("NetworkNotReady", 60)]) => [];
    spares_a_plugin_that_has_come_up:
        input([node(), web().waiting(), event("NetworkNotReady", 60), refused().named("web-0.2").fresh()]) => [];
    spares_other_unreadiness: input([node().unready()]) => [];
    spares_a_node_that_has_just_restarted: input([without_plugin().turned("2026-03-02T11:58:00Z")]) => [];
}

fn waiting_for(reason: &str) -> Value {
    web().unready().with(
        "/status/containerStatuses",
        json!([{"name": "app", "state": {"waiting": {"reason": reason}}}]),
    )
}

fn failing_probe() -> Value {
    web().unready().with(
        "/status/containerStatuses",
        json!([{"name": "app", "state": {"running": {"startedAt": LONG_AGO}}}]),
    )
}

fn started_lately(pod: Value) -> Value {
    pod.with("/status/startTime", "2026-03-02T11:57:00Z")
}

/// Its container started three minutes ago, and its probe allows `seconds`.
fn probed_for(seconds: u32) -> Value {
    started_lately(failing_probe())
        .with(
            "/status/containerStatuses/0/state/running/startedAt",
            "2026-03-02T11:57:00Z",
        )
        .with(
            "/spec/containers/0/readinessProbe",
            json!({"initialDelaySeconds": seconds}),
        )
}

fn calling(api_version: &str, kind: &str, rest: Value) -> Input {
    input([
        service(),
        failing_probe(),
        custom(api_version, kind, "hook", rest).namespace(()),
    ])
}

fn webhook(failure_policy: &str) -> Input {
    let client = json!({"service": {"namespace": "shop", "name": "web"}});
    let webhooks = json!({"webhooks": [{"failurePolicy": failure_policy, "clientConfig": client}]});
    calling(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        webhooks,
    )
}

fn cluster_dns() -> Input {
    let service = service().with("/spec/ports", json!([{"port": 53, "protocol": "UDP"}]));
    input([service, failing_probe()].map(|object| object.namespace("kube-system")))
}

cases! { service_without_ready_backend:
    fires_for_a_crash_loop: input([service(), started_lately(waiting_for("CrashLoopBackOff"))]) => ["Warning Service shop/web"];
    fires_for_an_image: input([service(), waiting_for("ImagePullBackOff")]) => ["Warning Service shop/web"];
    fires_for_unscheduled_pods: input([service(), web().waiting().with("/spec/nodeName", ())]) => ["Warning Service shop/web"];
    fires_for_a_probe: input([service(), failing_probe()]) => ["Warning Service shop/web"];
    fires_for_a_gate:
        input([service(), web().unready().with("/spec/readinessGates", json!([{"conditionType": "lb"}]))]) => ["Warning Service shop/web"];
    waits_to_settle: input([service(), failing_probe().turned(JUST_NOW)]) => ["Info Service shop/web"];
    spares_one_ready_pod: input([service(), failing_probe(), pod("web-1", &[OTHER_IP])]) => [];
    spares_zero_replicas: input([service(), bystander(), web().evicted()]) => [];
    spares_publishing_services: input([publishing(), failing_probe()]) => [];
    spares_jobs: input([service(), failing_probe().owner("Job", "j")]) => [];
    informs_of_a_first_start: input([service(), probed_for(600)]) => ["Info Service shop/web"];
    informs_while_the_image_is_pulled: input([service(), started_lately(web().waiting())]) => ["Info Service shop/web"];
    fires_past_the_probes_allowance: input([service(), probed_for(5)]) => ["Warning Service shop/web"];
    fires_for_a_young_pod_that_was_ready:
        input([service(), probed_for(600).turned("2026-03-02T11:58:00Z")]) => ["Warning Service shop/web"];
    fires_for_lack_of_memory: input([service(), out_of_memory()]) => ["Warning Service shop/web"];
    fires_for_a_lost_node: input([service(), web().unready(), lost_node()]) => ["Warning Service shop/web"];
    fires_for_a_headless_service: input([service().with("/spec/clusterIP", "None"), failing_probe()]) => ["Warning Service shop/web"];
    fires_without_pods: input([service(), bystander(), over_quota()]) => ["Warning Service shop/web"];
    fires_when_all_have_finished: input([service(), web().evicted(), wanting(1)]) => ["Warning Service shop/web"];
    fires_by_its_empty_endpoints_where_a_dump_has_no_pods:
        input([service(), slice().with("/endpoints", ()), over_quota()]) => ["Warning Service shop/web"];
    waits_for_a_new_workload: input([service(), bystander(), wanting(1).fresh()]) => ["Info Service shop/web"];
    spares_a_workload_scaled_to_zero: input([service(), bystander(), wanting(0)]) => [];
    spares_a_workload_whose_pods_were_not_read: input([service(), stranger(), over_quota()]) => [];
    spares_the_idle_canary_of_a_rollout: input([
        service().with("/spec/selector/track", "canary"), web(),
        wanting(3).with("/apiVersion", "argoproj.io/v1alpha1").with("/kind", "Rollout")
            .with("/spec/strategy/canary/canaryMetadata/labels/track", "canary"),
    ]) => [];
    spares_a_last_pod_that_drains: input([service(), web().terminating(), wanting(1)]) => [];
    spares_backends_in_another_cluster:
        input([service(), failing_probe(), third_party(slice_of("10.71.0.4", Value::Null))]) => [];
    is_an_error_for_cluster_dns: cluster_dns() => ["Error Service kube-system/web"];
    keeps_a_chosen_level:
        cluster_dns().set(json!({"rules": {"service-without-ready-backend": "warning"}})) => ["Warning Service kube-system/web"];
    is_an_error_for_a_webhook_that_fails_closed: webhook("Fail") => ["Error Service shop/web"];
    is_a_warning_for_a_webhook_that_fails_open: webhook("Ignore") => ["Warning Service shop/web"];
    is_an_error_for_an_api_service:
        calling("apiregistration.k8s.io/v1", "APIService", json!({"spec": {"service": {"namespace": "shop", "name": "web"}}}))
        => ["Error Service shop/web"];
    fires_between_an_exit_and_its_back_off:
        input([service(), failing_probe().with("/status/containerStatuses/0/state", json!({"terminated": {"finishedAt": JUST_NOW}}))])
        => ["Warning Service shop/web"];
    fires_beside_a_new_pod:
        input([service(), waiting_for("CrashLoopBackOff"), probed_for(600).named("web-1")]) => ["Warning Service shop/web"];
}
