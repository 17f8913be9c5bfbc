use podsane_rules::{Coverage, Kind, Kubectl, Status};
use serde_json::{Value, json};

use crate::host::{Input, cases, input};
use crate::objects::*;

cases! { terminal_pod_in_endpoints:
    fires_on_both_kinds: input([web().evicted(), endpoints(), slice()])
        => ["Error Endpoints shop/web", "Error EndpointSlice shop/web-x"];
    fires_at_once_and_for_any_writer: input([web().evicted().fresh(), slice().managed_by("ovn")])
        => ["Error EndpointSlice shop/web-x"];
    fires_across_namespaces:
        input([web().with("/status/phase", "Succeeded"), slice().namespace("fn")]) => ["Error EndpointSlice fn/web-x"];
    checks_a_mirror_only_without_its_endpoints:
        input([web().evicted(), slice().mirror()]) => ["Error EndpointSlice shop/web-x"];
    spares_a_mirror_of_checked_endpoints:
        input([web().evicted(), endpoints(), slice().mirror()]) => ["Error Endpoints shop/web"];
    spares_a_terminating_pod: input([web().terminating(), slice()]) => [];
    spares_an_entry_that_only_shares_the_address: input([web(), stranger().evicted(), slice()]) => [];
    yields_to_a_missing_target: input([web().evicted().with("/metadata/uid", "new"), slice()]) => [];
    is_skipped_without_sets: input([web().evicted()]) => [];
    is_skipped_without_status: input([web().with("/status", ()), slice()]) => [];
    fires_for_what_only_a_mirror_lists: input([
        web().evicted(), pod("web-1", &[OTHER_IP]), selectorless(), endpoints_of(OTHER_IP, target("web-1")), slice().mirror(),
    ]) => ["Error EndpointSlice shop/web-x"];
    fires_for_a_static_pod:
        input([web().evicted().annotate("kubernetes.io/config.mirror", "x"), service(), slice()]) => ["Error EndpointSlice shop/web-x"];
    fires_for_a_deletion_that_has_settled:
        input([web().evicted().terminating(), service(), slice()]) => ["Error EndpointSlice shop/web-x"];
    waits_for_a_deletion: input([web().evicted().with("/metadata/deletionTimestamp", JUST_NOW), service(), slice()])
        => ["Info EndpointSlice shop/web-x"];
    waits_for_the_end_of_a_long_grace_period:
        input([web().evicted().terminating().turned(JUST_NOW), service(), unready_slice()]) => ["Info EndpointSlice shop/web-x"];
    waits_for_the_controller: input([web().evicted().turned(JUST_NOW), service(), slice()]) => ["Info EndpointSlice shop/web-x"];
    fires_at_once_when_the_controller_has_written:
        input([web().evicted().turned(JUST_NOW), service(), unready_slice()]) => ["Error EndpointSlice shop/web-x"];
    fires_at_once_when_readiness_is_ignored:
        input([web().evicted().turned(JUST_NOW), publishing(), slice()]) => ["Error EndpointSlice shop/web-x"];
    spares_a_namesake_in_another_cluster:
        input([web().evicted(), third_party(slice_of(OTHER_IP, target("web-0").with("/uid", ())))]) => [];
}

cases! { endpoint_ip_reused:
    fires_for_a_terminal_pod: input([web().evicted(), stranger(), slice()]) => ["Error EndpointSlice shop/web-x"];
    fires_for_a_moved_pod:
        input([pod("web-0", &[OTHER_IP]), stranger(), service(), slice()]) => ["Error EndpointSlice shop/web-x"];
    warns_as_its_cause_does: input([bystander(), stranger(), slice()]) => ["Warning EndpointSlice shop/web-x"];
    waits_as_its_cause_does: input([bystander(), stranger(), slice().fresh()]) => ["Info EndpointSlice shop/web-x"];
    spares_third_party_slices: input([web().evicted(), stranger(), slice().managed_by("ovn")]) => [];
    spares_an_address_that_nobody_holds: input([web().evicted(), stranger().terminating(), slice()]) => [];
    spares_a_current_entry: input([web(), stranger(), slice()]) => [];
    fires_however_new_the_holder:
        input([bystander(), stranger().fresh(), slice()]).complete() => ["Error EndpointSlice shop/web-x"];
    fires_for_what_only_a_mirror_lists:
        input([web().evicted(), stranger(), endpoints().with("/subsets", ()), slice().mirror()]) => ["Error EndpointSlice shop/web-x"];
}

fn node_target(uid: &str) -> Value {
    slice_of(
        "192.0.2.1",
        json!({"kind": "Node", "name": "node-a", "uid": uid}),
    )
}

cases! { endpoint_target_missing:
    fires_in_a_complete_input: input([stranger(), slice()]).complete() => ["Error EndpointSlice shop/web-x"];
    warns_in_an_inferred_scope: input([bystander(), slice()]) => ["Warning EndpointSlice shop/web-x"];
    fires_for_another_uid: input([web().with("/metadata/uid", "new"), slice()]) => ["Error EndpointSlice shop/web-x"];
    fires_for_a_node: input([node(), node_target("old")]) => ["Error EndpointSlice shop/web-x"];
    waits_to_settle:
        input([bystander(), slice().annotate("endpoints.kubernetes.io/last-change-trigger-time", JUST_NOW)])
        => ["Info EndpointSlice shop/web-x"];
    spares_a_present_node: input([node(), node_target("uid-node-a")]) => [];
    spares_targets_out_of_scope: input([stranger(), slice()]) => [];
    spares_a_pod_that_a_manifest_replaced: input([web().manifest(), bystander(), slice()]) => [];
    infers_no_scope_from_manifests: input([bystander().manifest(), slice()]) => [];
    informs_for_another_cluster: input([bystander(), third_party(slice())]).complete() => ["Info EndpointSlice shop/web-x"];
    informs_for_a_namesake_there:
        input([web().with("/metadata/uid", "own"), third_party(slice())]) => ["Info EndpointSlice shop/web-x"];
    informs_for_linkerd: input([bystander(), endpoints().label("mirror.linkerd.io/mirrored-service", "true")]).complete()
        => ["Info Endpoints shop/web"];
    informs_of_vclusters_copy: input([bystander(), selectorless(), endpoints().of_vcluster(), slice().mirror().of_vcluster()]).complete()
        => ["Info Endpoints shop/web"];
    informs_of_a_mirror_of_vclusters_copy:
        input([bystander(), selectorless(), slice().mirror().of_vcluster()]).complete() => ["Info EndpointSlice shop/web-x"];
    fires_for_a_service_that_vcluster_exports:
        input([bystander(), service(), endpoints().of_vcluster()]).complete() => ["Error Endpoints shop/web"];
}

cases! { endpoint_ip_mismatch:
    fires: input([pod("web-0", &[OTHER_IP]), service(), endpoints()]) => ["Error Endpoints shop/web"];
    waits_to_settle: input([pod("web-0", &[OTHER_IP]).fresh(), service(), endpoints()]) => ["Info Endpoints shop/web"];
    ignores_spelling: input([pod("web-0", &["::ffff:10.244.1.10"]), service(), endpoints()]) => [];
    spares_hand_written_sets: input([pod("web-0", &[OTHER_IP]), selectorless(), endpoints()]) => [];
    spares_third_party_slices: input([pod("web-0", &[OTHER_IP]), service(), slice().managed_by("multus")]) => [];
    spares_external_names:
        input([pod("web-0", &[OTHER_IP]), service().with("/spec/type", "ExternalName"), slice()]) => [];
    spares_a_redacted_pod: input([pod("web-0", &["***HIDDEN***"]), service(), slice()]) => [];
}

fn dual_stack() -> Value {
    service().with("/spec/ipFamilies", json!(["IPv4", "IPv6"]))
}

fn v6_slice() -> Value {
    slice_of(IP6, target("web-0")).with("/addressType", "IPv6")
}

cases! { endpoint_family_mismatch:
    fires_against_the_address_type: input([hand_written(IP6)]) => ["Error EndpointSlice shop/web-x"];
    fires_against_the_service: input([service(), v6_slice()]) => ["Error EndpointSlice shop/web-x"];
    fires_for_the_second_family_in_endpoints:
        input([dual_stack(), endpoints_of(IP6, target("web-0"))]) => ["Error Endpoints shop/web"];
    spares_the_second_family_in_slices: input([dual_stack(), v6_slice()]) => [];
    spares_fqdn_slices: input([service(), v6_slice().with("/addressType", "FQDN")]) => [];
    spares_sets_that_predate_a_manifest: input([service().manifest(), v6_slice()]) => [];
    fires_for_hand_written_sets_of_the_other_family:
        input([selectorless(), endpoints_of(IP6, Value::Null)]).covering(Kind::EndpointSlice, Coverage::Complete)
        => ["Error Service shop/web"];
    spares_hand_written_sets_with_one_right_address:
        input([selectorless(), endpoints_of(IP6, Value::Null), slice_of(IP, Value::Null).managed_by("staff")]) => [];
    spares_hand_written_sets_when_slices_are_unseen: input([selectorless(), endpoints_of(IP6, Value::Null)]) => [];
    spares_headless_services: input([selectorless().with("/spec/clusterIP", "None"), endpoints_of(IP6, Value::Null)])
        .covering(Kind::EndpointSlice, Coverage::Complete) => [];
}

fn launcher(name: &str, machine: &str) -> Value {
    pod(name, &[IP])
        .label("kubevirt.io", "virt-launcher")
        .label("vm.kubevirt.io/name", machine)
}

fn routed(pod: Value, router: &str) -> Value {
    pod.annotate("ovn.kubernetes.io/logical_router", router)
}

fn attached(name: &str, node: &str, network: &str) -> Value {
    let own = format!("10.244.1.{}", name.as_bytes()[0]);
    let networks = json!([{"name": "cbr0", "ips": [own], "default": true}, {"name": network, "ips": ["198.51.100.7"]}]);
    pod(name, &[&own])
        .with("/spec/nodeName", node)
        .annotate("k8s.v1.cni.cncf.io/network-status", &networks.to_string())
}

fn attachment(plugin: &str) -> Value {
    let config = json!({"plugins": [{"type": plugin}, {"type": "tuning"}]}).to_string();
    custom(
        "k8s.cni.cncf.io/v1",
        "NetworkAttachmentDefinition",
        "san",
        json!({"spec": {"config": config}}),
    )
}

fn row(name: &str, status: &str, node: &str) -> Value {
    let pod = object("podsane/v1", "PodRow", name)
        .manifest()
        .with("/spec/nodeName", node);
    pod.with("/status", json!({"reason": status, "podIP": IP}))
}

fn node_row(ip: &str) -> Value {
    node()
        .manifest()
        .with("/apiVersion", "podsane/v1")
        .with("/kind", "NodeRow")
        .with(
            "/status/addresses",
            json!([{"type": "InternalIP", "address": ip}]),
        )
}

#[test]
fn rules_that_need_more_than_a_table_shows_are_skipped() {
    let outcome = input([row("a", "Running", "node-a"), node_row(IP)]).scan();
    let ran = outcome
        .rules
        .iter()
        .filter(|rule| matches!(rule.status, Status::Evaluated | Status::Partial));
    assert_eq!(
        ran.map(|rule| rule.rule).collect::<Vec<_>>(),
        [
            "duplicate-pod-ip",
            "pod-ip-is-cluster-ip",
            "duplicate-node-ip"
        ]
    );
}

fn on_node(node: Value) -> [Value; 3] {
    [web(), stranger().with("/spec/nodeName", "node-b"), node]
}

cases! { duplicate_pod_ip:
    fires_across_namespaces_and_spellings:
        input([pod("web-0", &["010.244.001.010"]), stranger()]) => ["Error Pod billing/ledger-0", "Error Pod shop/web-0"];
    fires_on_the_second_family: input([pod("a", &[IP, IP6]), pod("b", &[OTHER_IP, "FD00:0010::000A"])])
        => ["Error Pod shop/a", "Error Pod shop/b"];
    fires_on_pod_ip_alone: input([web().with("/status/podIPs", ()), stranger()])
        => ["Error Pod billing/ledger-0", "Error Pod shop/web-0"];
    warns_until_settled: input([web().fresh(), stranger()]) => ["Warning Pod billing/ledger-0", "Warning Pod shop/web-0"];
    fires_for_two_machines: input([launcher("a", "x"), launcher("b", "y")]) => ["Error Pod shop/a", "Error Pod shop/b"];
    fires_for_ordinary_replicas: input([pod("a", &[IP]).owner("ReplicaSet", "r"), pod("b", &[IP]).owner("ReplicaSet", "r")])
        => ["Error Pod shop/a", "Error Pod shop/b"];
    spares_one_machine_by_label: input([launcher("a", "x"), launcher("b", "x")]) => [];
    spares_one_machine_by_owner: input([launcher("a", "x").owner("VM", "v"), launcher("b", "y").owner("VM", "v")]) => [];
    spares_other_networks:
        input([web().label("x.io/vpc", "a"), stranger().annotate("x.io/vpc", "b")]).set(json!({"networkKey": "x.io/vpc"})) => [];
    fires_within_a_network:
        input([web().label("x.io/vpc", "a"), stranger().annotate("x.io/vpc", "a")]).set(json!({"networkKey": "x.io/vpc"}))
        => ["Error Pod billing/ledger-0", "Error Pod shop/web-0"];
    spares_terminal_pods: input([web().evicted(), stranger()]) => [];
    spares_terminating_pods: input([web().terminating(), stranger()]) => [];
    spares_the_host_network: input([web().host_network(), stranger()]) => [];
    spares_a_pod_without_a_sandbox:
        input([web().unready().with("/status/conditions/0/type", "PodReadyToStartContainers"), stranger()]) => [];
    spares_lost_nodes: input(on_node(lost_node())) => [];
    spares_kwok: input(on_node(simulated_node())) => [];
    spares_virtual_kubelets_by_label: input(on_node(node().label("type", "virtual-kubelet"))) => [];
    spares_virtual_kubelets_by_taint:
        input(on_node(node().with("/spec/taints", json!([{"key": "virtual-kubelet.io/provider"}])))) => [];
    is_skipped_when_redacted: input([pod("a", &["***HIDDEN***"]), pod("b", &["***HIDDEN***"])]) => [];
    fires_while_one_flaps: input([web().unready().turned(JUST_NOW), stranger()]) => ["Error Pod billing/ledger-0", "Error Pod shop/web-0"];
    fires_while_its_status_is_written_whole: input([
        web().with("/status/startTime", LONG_AGO).with("/status/conditions/0/type", "PodScheduled").turned(JUST_NOW), stranger(),
    ]) => ["Error Pod billing/ledger-0", "Error Pod shop/web-0"];
    fires_at_once_with_two_ready_sandboxes: input([
        web().fresh(), pod("web-1", &[IP]), sandbox("a", IP), sandbox("b", IP).with("/pod", target("web-1")),
    ]) => ["Error Pod shop/web-0", "Error Pod shop/web-1"];
    warns_after_a_reboot:
        input([web(), stranger(), node().turned(JUST_NOW)]) => ["Warning Pod billing/ledger-0", "Warning Pod shop/web-0"];
    spares_other_routers: input([routed(web(), "blue"), routed(stranger(), "green")]) => [];
    fires_behind_the_default_router:
        input([routed(web(), "ovn-cluster"), stranger()]) => ["Error Pod billing/ledger-0", "Error Pod shop/web-0"];
    fires_on_a_secondary_network: input([attached("a", "node-a", "shop/san"), attached("b", "node-b", "shop/san"), attachment("macvlan")])
        => ["Error Pod shop/a", "Error Pod shop/b"];
    warns_on_a_secondary_network_of_unknown_reach:
        input([attached("a", "node-a", "shop/san"), attached("b", "node-b", "shop/san")]) => ["Warning Pod shop/a", "Warning Pod shop/b"];
    fires_on_one_nodes_bridge: input([attached("a", "node-a", "shop/san"), attached("b", "node-a", "shop/san"), attachment("bridge")])
        => ["Error Pod shop/a", "Error Pod shop/b"];
    spares_the_bridges_of_two_nodes:
        input([attached("a", "node-a", "shop/san"), attached("b", "node-b", "shop/san"), attachment("bridge")]) => [];
    spares_two_secondary_networks: input([attached("a", "node-a", "shop/san"), attached("b", "node-a", "shop/nas")]) => [];
    fires_for_rows_on_two_nodes: input([row("a", "Running", "node-a"), row("b", "Running", "node-b")]) => ["Error Pod shop/a", "Error Pod shop/b"];
    informs_for_rows_on_one_node: input([row("a", "Running", "node-a"), row("b", "Running", "node-a")]) => ["Info Pod shop/a", "Info Pod shop/b"];
    fires_for_rows_whose_node_has_another_address:
        input([row("a", "Running", "node-a"), row("b", "Running", "node-a"), node_row("192.0.2.1")]) => ["Error Pod shop/a", "Error Pod shop/b"];
    spares_rows_with_their_nodes_address: input([row("a", "Running", "node-a"), row("b", "Running", "node-a"), node_row(IP)]) => [];
    spares_a_row_that_has_finished: input([row("a", "Completed", "node-a"), row("b", "Running", "node-b")]) => [];
}

fn reversed() -> Value {
    pod("web-0", &[IP6, IP])
}

cases! { pod_ip_family_order:
    fires_by_host_ip: input([reversed()]) => ["Error Pod shop/web-0"];
    fires_by_the_node_address: input([reversed().with("/status/hostIP", ()), node()]) => ["Error Pod shop/web-0"];
    fires_for_a_family_that_the_node_lacks: input([pod("web-0", &[IP6]), node()]) => ["Error Pod shop/web-0"];
    follows_the_setting_first: input([reversed(), node()]).set(json!({"primaryFamily": "IPv6"})) => [];
    follows_the_annotation_before_host_ip:
        input([reversed(), node().annotate("alpha.kubernetes.io/provided-node-ip", "fd00::1,192.0.2.1")]) => [];
    spares_one_address_without_the_node: input([pod("web-0", &[IP6])]) => [];
    spares_a_redacted_node:
        input([pod("web-0", &[IP6]), node().with("/status/addresses/0/address", "xxx.xxx.xxx.xxx")]) => [];
    spares_the_host_network: input([reversed().host_network()]) => [];
    spares_terminal_pods: input([reversed().evicted()]) => [];
    spares_lost_nodes: input([reversed(), lost_node()]) => [];
    spares_simulated_nodes: input([reversed(), simulated_node()]) => [];
}

cases! { invalid_ip:
    fires_for_nonsense: input([pod("a", &["10.244.1"]), hand_written("db.example")])
        => ["Error Pod shop/a", "Error EndpointSlice shop/web-x"];
    fires_for_special_addresses: input([pod("a", &["0.0.0.0"]), pod("b", &["::1"]), pod("c", &["169.254.0.1", "fe80::1"])])
        => ["Error Pod shop/a", "Error Pod shop/b", "Error Pod shop/c", "Error Pod shop/c"];
    fires_for_two_of_a_family: input([pod("a", &[IP, OTHER_IP])]) => ["Error Pod shop/a"];
    fires_for_a_stray_pod_ip: input([web().with("/status/podIP", OTHER_IP)]) => ["Error Pod shop/web-0"];
    warns_of_ambiguous_spellings: input([pod("a", &["010.244.1.5"]), hand_written("::ffff:10.0.0.1")])
        => ["Warning Pod shop/a", "Warning EndpointSlice shop/web-x"];
    spares_long_ipv6_spellings: input([pod("a", &["FD00:0010::000A"])]) => [];
    spares_fqdn_slices: input([hand_written("db.example").with("/addressType", "FQDN")]) => [];
    spares_redacted_values: input([pod("a", &["x-ipv4-0000000001-x"]), web()]) => [];
    spares_simulated_nodes:
        input([pod("web-0", &["127.0.0.1"]), slice_of("127.0.0.1", target("web-0")), simulated_node()]) => [];
    spares_placeholders: input([hand_written("${DB_IP}")]) => [];
}

#[test]
fn a_reused_address_tells_one_story_for_both_sets() {
    let findings = input([web().evicted(), stranger(), service(), endpoints(), slice()])
        .findings("endpoint-ip-reused");
    assert!(
        !findings[0].message.contains("billing"),
        "Events and reports of a namespace show the message"
    );
    assert!(findings[0].group.is_some() && findings[0].group == findings[1].group);
    let related: Vec<_> = findings[0]
        .related
        .iter()
        .map(|it| format!("{} {} ({})", it.label, it.object, it.detail))
        .collect();
    assert_eq!(
        related,
        [
            "listed for Pod shop/web-0 (Failed: Evicted)",
            "now held by Pod billing/ledger-0 (Running on node-a)"
        ]
    );
}

#[test]
fn many_pods_on_one_address_are_counted_not_listed() {
    let findings = input((0..25).map(|number| pod(&format!("web-{number}"), &[IP])))
        .findings("duplicate-pod-ip");
    assert_eq!(findings.len(), 25);
    assert!(
        findings
            .iter()
            .all(|finding| finding.related.len() == 10 && finding.related_omitted == 14)
    );
}

#[test]
fn names_stay_text_in_suggested_commands() {
    let name = "-x'; $(reboot)";
    let objects = [
        web().evicted(),
        service().with("/metadata/name", name),
        endpoints().with("/metadata/name", name),
    ];
    let help = input(objects).findings("terminal-pod-in-endpoints")[0].remedy[0]
        .command
        .clone()
        .unwrap();
    assert!(
        help.contains(r"kubectl label --namespace=shop 'service/-x'\''; $(reboot)' --overwrite"),
        "{help}"
    );
}

#[test]
fn what_could_not_be_seen_is_said_with_the_command_that_collects_it() {
    let rule = "terminal-pod-in-endpoints";
    let skipped = input([web()]).status(rule);
    assert_eq!(
        skipped.reason.unwrap(),
        "the input has no Endpoints or EndpointSlices"
    );
    assert_eq!(
        skipped.remedy.unwrap(),
        "kubectl get ep,endpointslices -A -o json"
    );

    let partial = input([stranger(), endpoints(), slice()]).status(rule);
    assert_eq!(partial.status, Status::Partial);
    assert_eq!(
        partial.reason.unwrap(),
        "needs Pods in namespace shop to check 2 objects"
    );
    assert_eq!(
        partial.remedy.unwrap(),
        "kubectl get pods --namespace=shop -o json"
    );

    let forbidden = input([web(), slice()])
        .covering(Kind::Endpoints, Coverage::Unavailable("forbidden".into()));
    assert_eq!(
        forbidden.status(rule).reason.unwrap(),
        "Endpoints could not be read: forbidden"
    );
    assert_eq!(
        input([web()])
            .covering(Kind::Endpoints, Coverage::Complete)
            .status(rule)
            .status,
        Status::Evaluated
    );
}

#[test]
fn redacted_addresses_are_counted_once() {
    let notes = input([pod("a", &["***HIDDEN***"]), pod("b", &["xxx.xxx.xxx.xxx"])])
        .scan()
        .notes;
    assert_eq!(
        notes,
        [String::from("the input has 2 redacted addresses, which cannot be compared").into()]
    );
}

#[test]
fn rules_that_compare_namespaces_run_in_part_when_only_one_was_read() {
    let narrowed = input([web(), service(), slice()])
        .covering(Kind::Pod, Coverage::Namespaces(vec!["shop".into()]));
    for rule in ["duplicate-pod-ip", "endpoint-ip-reused", "ghost-pod-ip"] {
        let status = narrowed.status(rule);
        assert_eq!(
            (status.status, status.remedy.as_deref()),
            (Status::Partial, Some("kubectl get pods -A -o json"))
        );
    }
    assert_eq!(
        narrowed.status("terminal-pod-in-endpoints").status,
        Status::Evaluated
    );
}

#[test]
fn a_kind_that_was_read_in_part_is_not_called_missing() {
    let missing = |input: Input| input.scan().missing.remove(0).what;
    let narrowed = input([web(), service(), slice()])
        .covering(Kind::Pod, Coverage::Namespaces(vec!["shop".into()]));
    let redacted = input([pod("a", &["***HIDDEN***"])]);
    for what in [narrowed, redacted, input([row("a", "Running", "node-a")])].map(missing) {
        let (absent, partial) = what.split_once(" and a full dump of ").expect(&what);
        assert!(
            absent.contains("Nodes") && !absent.contains("Pods") && partial.starts_with("Pods"),
            "{what}"
        );
    }
    assert!(missing(input([service(), slice()])).starts_with("Pods"));
}

#[test]
fn every_command_goes_to_the_cluster_that_was_read() {
    let kubectl = Kubectl::new(&["--context=my prod".into(), "--kubeconfig=/etc/k".into()]);
    let outcome = Input {
        kubectl,
        ..input([
            web().evicted(),
            stranger(),
            pod("a", &[IP]),
            service(),
            slice(),
        ])
    }
    .scan();
    let steps = outcome
        .findings
        .iter()
        .flat_map(|finding| &finding.remedy)
        .map(|step| &step.command);
    let commands = steps
        .chain(outcome.rules.iter().map(|rule| &rule.remedy))
        .chain(outcome.missing.iter().map(|it| &it.command));
    let commands: Vec<_> = commands
        .flatten()
        .filter(|command| command.starts_with("kubectl"))
        .collect();
    assert!(
        commands.len() > 5
            && commands
                .iter()
                .all(|it| it.contains(" '--context=my prod' --kubeconfig=/etc/k ")),
        "{commands:#?}"
    );
}

#[test]
fn an_endpoint_keeps_its_key_when_it_moves_to_another_slice() {
    let key = |slice: Value| {
        input([web().evicted(), slice])
            .findings("terminal-pod-in-endpoints")
            .remove(0)
            .key
    };
    assert_eq!(key(slice()), key(slice().named("web-y")));
}

#[test]
fn only_a_managed_set_has_a_fix() {
    let fix = |service| {
        input([web().evicted(), service, endpoints()])
            .findings("terminal-pod-in-endpoints")
            .remove(0)
            .fix
    };
    let patch: Value = serde_json::from_str(&fix(service()).unwrap().patch).unwrap();
    assert_eq!(
        patch,
        json!({"metadata": {"labels": {"podsane/resync": NOW.to_string()}}})
    );
    assert_eq!(fix(selectorless()), None);
}
