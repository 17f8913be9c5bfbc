//! What the rules, `why` and `ip` make of the rows of kubectl's tables.

use podsane_rules::{Health, Status};
use serde_json::{Value, json};

use crate::host::{cases, input};
use crate::objects::*;

fn row(kind: &str, name: &str, shown: Value) -> Value {
    let row = object("podsane/v1", kind, name).manifest();
    row.with("/row", shown).with("/row/ageSeconds", 3600)
}

fn pod_row(name: &str, ip: &str) -> Value {
    row(
        "PodRow",
        name,
        json!({"ready": "1/1", "listsAll": true, "showsLabels": true}),
    )
    .label("app", "web")
    .with("/status", json!({"podIP": ip, "reason": "Running"}))
}

fn web_row() -> Value {
    pod_row("web-0", IP)
}

fn filtered(pod: Value) -> Value {
    pod.with("/row/listsAll", false)
}

fn crashing() -> Value {
    web_row()
        .with("/row/ready", "0/1")
        .with("/status/reason", "CrashLoopBackOff")
}

fn service_row(selector: Value) -> Value {
    let spec = json!({"type": "ClusterIP", "clusterIP": "10.96.0.5", "selector": selector});
    row("ServiceRow", "web", json!({"showsSelector": true})).with("/spec", spec)
}

fn web_service() -> Value {
    service_row(json!({"app": "web"}))
}

fn without_selector_column() -> Value {
    service_row(Value::Null).with("/row/showsSelector", false)
}

fn listing(ips: &[&str]) -> Value {
    row("EndpointsRow", "web", json!({"addresses": ips}))
}

fn slice_row(name: &str, ips: &[&str]) -> Value {
    row("EndpointSliceRow", name, json!({"addresses": ips}))
}

cases! { endpoint_target_missing in tables:
    warns_of_an_address_of_no_pod: input([web_row(), listing(&[IP, OTHER_IP])]) => ["Warning Endpoints shop/web"];
    warns_for_a_slice: input([web_row(), web_service(), slice_row("web-x7k2p", &[OTHER_IP])]) => ["Warning EndpointSlice shop/web-x7k2p"];
    informs_if_the_pods_may_be_filtered: input([filtered(web_row()), listing(&[IP, OTHER_IP])]) => ["Info Endpoints shop/web"];
    informs_if_it_may_be_hand_written: input([web_row(), listing(&[OTHER_IP])]) => ["Info Endpoints shop/web"];
    spares_a_service_without_a_selector: input([web_row(), service_row(Value::Null), listing(&[OTHER_IP])]) => [];
    spares_the_other_family: input([web_row(), web_service(), slice_row("web-x7k2p", &["fd00::7"])]) => [];
    spares_another_namespace: input([web_row().namespace("other"), listing(&[OTHER_IP])]) => [];
}

cases! { endpoint_ip_reused in tables:
    warns_of_a_pod_that_is_not_selected:
        input([web_row(), pod_row("db-0", OTHER_IP).label("app", "db"), web_service(), listing(&[OTHER_IP])]) => ["Warning Endpoints shop/web"];
    informs_if_the_namespace_is_not_shown:
        input([web_row(), pod_row("dns", OTHER_IP).namespace("default"), web_service().namespace(()), listing(&[IP]).namespace(())])
        => ["Info Endpoints default/web"];
    spares_pods_that_share_their_nodes_address:
        input([web_row(), pod_row("db-0", IP).label("app", "db"), web_service(), listing(&[IP])]) => [];
}

cases! { terminal_pod_in_endpoints in tables:
    warns: input([web_row().with("/status/reason", "Evicted"), web_service(), listing(&[IP])]) => ["Warning Endpoints shop/web"];
    spares_an_address_that_a_running_pod_has_too:
        input([web_row().with("/status/reason", "Completed"), pod_row("web-1", IP), web_service(), listing(&[IP])]) => [];
}

cases! { service_without_ready_backend in tables:
    warns_of_empty_endpoints: input([without_selector_column(), listing(&[])]) => ["Warning Service shop/web"];
    warns_of_blank_endpoints:
        input([listing(&[]).with("/row/onlyUnready", true), slice_row("web-x7k2p", &[IP])]) => ["Warning Service shop/web"];
    warns_of_unready_pods: input([web_service(), crashing()]) => ["Warning Service shop/web"];
    informs_while_pods_start:
        input([web_service(), web_row().with("/row/ready", "0/1").with("/row/ageSeconds", 20)]) => ["Info Service shop/web"];
    informs_if_nothing_like_it_runs:
        input([web_service(), listing(&[]), pod_row("db-0", IP).label("app", "postgres")]) => ["Info Service shop/web"];
    informs_of_a_leader_election: input([listing(&[]).namespace("kube-system")]) => ["Info Service kube-system/web"];
    spares_unready_pods_of_a_filtered_table: input([web_service(), filtered(crashing())]) => [];
    spares_unready_peers: input([web_service().with("/spec/clusterIP", "None"), crashing()]) => [];
    spares_published_unready_pods: input([web_service(), crashing(), listing(&[IP])]) => [];
    spares_an_empty_slice_beside_a_full_one: input([web_service(), slice_row("web-aaaaa", &[]), slice_row("web-bbbbb", &[IP])]) => [];
    leaves_a_near_miss_to_its_own_rule: input([service_row(json!({"app": "wbe"})), web_row(), listing(&[])]) => [];
}

cases! { service_selects_nothing in tables:
    warns_of_a_key_too_many: input([service_row(json!({"app": "web", "tier": "front"})), web_row()]) => ["Warning Service shop/web"];
    warns_of_a_whole_service: input([service().with("/spec/selector/tier", "front"), web_row()]) => ["Warning Service shop/web"];
    warns_of_another_key: input([service_row(json!({"name": "web"})), web_row()]) => ["Warning Service shop/web"];
    warns_of_a_slip: input([service_row(json!({"app": "wbe"})), filtered(web_row()), listing(&[])]) => ["Warning Service shop/web"];
    spares_a_filtered_table: input([service_row(json!({"app": "wbe"})), filtered(web_row())]) => [];
    spares_an_idle_canary: input([service_row(json!({"app": "web", "track": "canary"})), web_row()]) => [];
    spares_pods_with_a_service_of_their_own:
        input([service_row(json!({"app": "web", "tier": "front"})), web_service().named("main"), web_row()]) => [];
    spares_a_table_without_labels: input([web_service(), web_row().with("/row/showsLabels", false).label("app", "db")]) => [];
}

cases! { load_balancer_pending in tables:
    warns: input([web_service().with("/row/pending", true)]) => ["Warning Service shop/web"];
    spares_a_new_service: input([web_service().with("/row/pending", true).with("/row/ageSeconds", 90)]) => [];
    spares_one_with_an_address: input([web_service()]) => [];
}

#[test]
fn a_rule_that_ran_on_rows_is_partial() {
    let rules = input([web_row(), listing(&[IP])]).scan().rules;
    let status = |name: &str| rules.iter().find(|it| it.rule == name).unwrap().status;
    assert_eq!(status("endpoint-target-missing"), Status::Partial);
    assert_eq!(status("endpoint-ip-mismatch"), Status::Skipped);
}

#[test]
fn why_gives_the_verdict_that_the_tables_support() {
    let second = pod_row("web-1", OTHER_IP).with("/row/ready", "0/1");
    for (rows, state) in [
        (
            vec![web_service(), web_row(), listing(&[IP])],
            Health::NoFaultFound,
        ),
        (
            vec![web_service(), web_row(), slice_row("web-x7k2p", &[IP])],
            Health::NoFaultFound,
        ),
        (vec![web_service(), web_row()], Health::Unknown),
        (vec![listing(&[IP])], Health::Unknown),
        (
            vec![filtered(web_row()), listing(&[IP, OTHER_IP])],
            Health::Unknown,
        ),
        (vec![web_row(), listing(&[IP, OTHER_IP])], Health::Degraded),
        (
            vec![web_service(), web_row(), second, listing(&[IP])],
            Health::Degraded,
        ),
        (
            vec![web_service(), crashing(), slice_row("web-x7k2p", &[IP])],
            Health::Down,
        ),
        (vec![listing(&[])], Health::Down),
        (vec![service(), listing(&[])], Health::Down),
        (
            vec![service(), web_row(), listing(&[IP])],
            Health::NoFaultFound,
        ),
        (
            vec![service_row(json!({"app": "wbe"})), web_row()],
            Health::Down,
        ),
    ] {
        let answer = input(rows.clone()).ask("why", "service/web").unwrap();
        assert_eq!(answer.subject, "Service shop/web");
        assert_eq!(answer.diagnosis.unwrap().state, state, "{rows:#?}");
    }
    let state = |pod| {
        input([pod])
            .ask("why", "pod/web-0")
            .unwrap()
            .diagnosis
            .unwrap()
            .state
    };
    assert_eq!(state(web_row()), Health::NoFaultFound);
    assert_eq!(state(crashing()), Health::Down);
    let error = input([web_service()]).ask("why", "service/db").unwrap_err();
    assert!(error.ends_with("they show Service shop/web"), "{error}");
}

#[test]
fn a_shortened_list_is_not_taken_for_the_whole() {
    let rows = input([
        web_row(),
        pod_row("web-1", OTHER_IP),
        web_service(),
        listing(&[IP]).with("/row/more", 3),
    ]);
    assert_eq!(rows.scan().findings, []);
    let unchecked = rows.ask("why", "service/web").unwrap().unchecked;
    assert!(
        unchecked.iter().any(|it| it.contains("only three")),
        "{unchecked:?}"
    );
    let notes = rows.ask("ip", OTHER_IP).unwrap().notes;
    assert!(
        notes.iter().any(|it| it.message.contains("shortened")),
        "{notes:?}"
    );
}

#[test]
fn ip_names_the_rows_that_have_the_address() {
    let rows = input([
        web_row(),
        web_service(),
        listing(&[IP]),
        slice_row("other", &[IP]),
    ]);
    let told = |ip| -> Vec<_> {
        let related = rows.ask("ip", ip).unwrap().related;
        related
            .iter()
            .map(|it| format!("{} {}", it.label, it.object))
            .collect()
    };
    assert_eq!(
        told(IP),
        [
            "shown for Pod shop/web-0",
            "published by Service shop/web",
            "published by EndpointSlice shop/other"
        ]
    );
    assert_eq!(told("10.96.0.5"), ["cluster IP of Service shop/web"]);
}

fn node_row(name: &str) -> Value {
    row("NodeRow", name, json!({})).with("/status", node()["status"].clone())
}

fn on_host_of(node: &str) -> Value {
    pod_row(&format!("proxy-{node}"), "192.0.2.1").with("/spec/nodeName", node)
}

#[test]
fn nodes_that_share_an_address_are_blamed_and_not_their_pods() {
    let rows = [
        node_row("a"),
        node_row("b"),
        on_host_of("a"),
        on_host_of("b"),
    ];
    let findings = input(rows).scan().findings;
    let rules: Vec<_> = findings.iter().map(|finding| finding.rule).collect();
    assert_eq!(rules, ["duplicate-node-ip"; 2]);
}

cases! { pod_ip_is_cluster_ip in tables:
    fires: input([pod_row("web-0", "10.96.0.5"), web_service()]) => ["Error Pod shop/web-0"];
    spares_a_finished_pod: input([pod_row("web-0", "10.96.0.5").with("/status/reason", "Completed"), web_service()]) => [];
}
