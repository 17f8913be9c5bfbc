//! The store and the scan, against a server that lags, forgets and refuses.

use k8s_openapi::jiff::Timestamp;
use tempfile::TempDir;

use super::server::Server;
use super::*;
use crate::guests::policies_flag;
use crate::lab::objects::{node, pod, review, service, slice};
use crate::lab::{MockApi, wait_for, wait_until};

/// Not yet ready.
fn serve(api: &MockApi, mode: &str, settle: &str) -> (Server, TempDir) {
    serve_policies(api, json!({"podsane": built_in(mode)}), settle)
}

fn serve_policies(api: &MockApi, policies: Value, settle: &str) -> (Server, TempDir) {
    let folder = TempDir::new().unwrap();
    let args = [
        &policies_flag(folder.path(), policies),
        &format!("--kubeconfig={}", api.kubeconfig(folder.path()).display()),
        &format!("--settle={settle}"),
        "--scan-interval=200ms",
        "--plain-http",
    ];
    (Server::start(args), folder)
}

fn denies(server: &Server) -> bool {
    server.validate("podsane", &faulty_review())["allowed"] == false
}

fn announcements(server: &Server) -> [usize; 2] {
    let count = |message| {
        server
            .logged(message)
            .iter()
            .filter(|line| line["rule"] == TERMINAL_POD)
            .count()
    };
    [count("finding appeared"), count("finding cleared")]
}

#[test]
fn until_the_cluster_is_listed_the_server_is_unready_and_denies_nothing() {
    let api = MockApi::start(&[
        node(),
        evicted_pod(),
        live_pod(),
        pod("web-2", "10.244.1.12", PodState::Ready),
    ]);
    api.state().down = true;
    api.state().expired_tokens = 1;
    let (server, _folder) = serve(&api, "protect", "0s");
    server.await_logged("watch is down", 1);
    assert_eq!(
        (
            server.probe("/readiness").0,
            server.probe("/healthz").0,
            denies(&server)
        ),
        (503, 200, false)
    );

    api.state().down = false;
    let server = server.ready();
    assert_eq!(
        (denies(&server), server.metric("objects", &["Pod"])),
        (true, Some(3.0))
    );
    assert!(
        api.state()
            .requests
            .iter()
            .all(|request| request.starts_with("GET "))
    );
}

#[test]
fn a_review_that_beats_the_watch_is_repaired_and_a_live_pod_is_never_stripped() {
    let dying = pod("web-0", "10.244.1.10", PodState::Ready);
    let unready = live_pod();
    let api = MockApi::start(&[node(), dying.clone(), unready.clone()]);
    let (server, _folder) = serve(&api, "repair", "0s");
    let server = server.ready();
    let listing = |ready| slice("web-abcde", &[(&dying, ready), (&unready, ready)]);
    let write = review(SLICE_CONTROLLER, &listing(false), Some(&listing(true)));
    let kept = || addresses_after(&write, &server.validate("podsane", &write));
    assert_eq!(kept(), ["10.244.1.10", "10.244.1.11"]);

    api.state().put_unannounced(&evicted_pod());
    wait_until(
        "a repair, which gives up if the machine stalls for a second",
        || kept() == ["10.244.1.11"],
    );

    let mut successor = evicted_pod();
    successor["metadata"]["uid"] = "another".into();
    api.state().put_unannounced(&successor);
    assert_eq!(kept(), ["10.244.1.10", "10.244.1.11"]);
}

#[test]
fn fresh_reads_are_capped_and_stay_on_their_own_path() {
    let api = MockApi::start(&[node()]);
    let (server, _folder) = serve(&api, "repair", "0s");
    let server = server.ready();
    let names = ["../../../secrets".to_owned(), "a?watch=1".to_owned()]
        .into_iter()
        .chain((0..300).map(|n| format!("web-{n}")));
    let pods: Vec<_> = names
        .zip(2..)
        .map(|(name, n)| {
            pod(
                &name,
                &format!("10.244.{}.{}", n / 200, n % 200),
                PodState::Ready,
            )
        })
        .collect();
    let listing = |ready| {
        slice(
            "web-abcde",
            &pods.iter().map(|pod| (pod, ready)).collect::<Vec<_>>(),
        )
    };
    let response = server.validate(
        "podsane",
        &review(SLICE_CONTROLLER, &listing(false), Some(&listing(true))),
    );
    assert_eq!(
        (&response["allowed"], &response["patch"]),
        (&json!(true), &Value::Null)
    );

    let state = api.state();
    assert!((1..=100).contains(&state.count_requests("/namespaces/shop/pods/")));
    assert_eq!(
        (
            state.count_requests("secrets"),
            state.count_requests("a?watch")
        ),
        (0, 0)
    );
}

#[test]
fn a_scan_stands_until_something_changes_or_comes_due() {
    let api = MockApi::start(&[node(), live_pod()]);
    let (server, _folder) = serve(&api, "monitor", "0s");
    // No two scans take the same time to the nanosecond.
    let last_scan = || server.metric("scan_duration_seconds", &[]);
    server.await_scan();
    let first = last_scan();
    server.await_scan();
    assert_eq!(last_scan(), first);

    // A pod may wait ten minutes for its address, and this one has a few seconds left.
    let mut waiting = pod("late", "", PodState::Unready);
    let started = Timestamp::now().as_second() - 595;
    waiting["status"] = json!({"phase": "Pending", "startTime": Timestamp::from_second(started).unwrap().to_string()});
    api.state().put(&waiting);
    wait_until("a scan of the change", || last_scan() != first);
    server.await_metric("findings", &["pod-without-ip"], 1.0);
    assert!(Timestamp::now().as_second() >= started + 600);
}

#[test]
fn an_outage_makes_look_ups_unknown_and_neither_clears_nor_announces() {
    let faulty = slice("web-by-hand", &[(&evicted_pod(), true)]);
    let api = MockApi::start(&[node(), evicted_pod(), live_pod(), faulty.clone()]);
    let (server, _folder) = serve(&api, "protect", "0s");
    server.await_metric("findings", &[TERMINAL_POD, "error"], 1.0);
    assert!(denies(&server));

    api.state().down = true;
    server.await_metric("watch_status", &["Pod", "down"], 1.0);
    assert_eq!(
        (denies(&server), server.probe("/readiness").0),
        (false, 200)
    );
    assert_eq!(server.metric("findings", &[TERMINAL_POD]), Some(1.0));
    assert_eq!(
        ["unchecked", "allowed"].map(|outcome| server.metric("reviews_total", &[outcome])),
        [Some(1.0), Some(0.0)]
    );
    assert!(
        server.await_logged("review allowed unchecked", 1)[0]["unchecked"]
            .as_str()
            .unwrap()
            .contains("Pod")
    );

    // The deletion is forgotten before any watch could tell of it.
    api.state().delete(&live_pod());
    api.state().compact();
    api.state().down = false;
    server.await_scan();
    assert_eq!(
        (
            denies(&server),
            server.metric("objects", &["Pod"]),
            announcements(&server)
        ),
        (true, Some(1.0), [1, 0])
    );

    api.state().delete(&faulty);
    server.await_metric("findings", &[TERMINAL_POD], 0.0);
    wait_until("the line", || announcements(&server) == [1, 1]);
}

#[test]
fn a_finding_younger_than_the_settle_time_is_not_announced() {
    let api = MockApi::start(&[
        node(),
        evicted_pod(),
        slice("web-by-hand", &[(&evicted_pod(), true)]),
    ]);
    let (server, _folder) = serve(&api, "monitor", "1h");
    server.await_scan();
    assert_eq!(
        (
            server.metric("findings", &[TERMINAL_POD]),
            announcements(&server)
        ),
        (Some(0.0), [0, 0])
    );
}

#[test]
fn the_index_follows_a_pod_to_its_new_address() {
    let api = MockApi::start(&[node(), live_pod()]);
    let (server, _folder) = serve(&api, "monitor", "0s");
    let server = server.ready();
    let is_taken = |address| {
        let mut pending = pod("db-0", address, PodState::Ready);
        pending["status"] = json!({"phase": "Pending"});
        let mut write = review(
            "alice",
            &pod("db-0", address, PodState::Ready),
            Some(&pending),
        );
        write["request"]["subResource"] = "status".into();
        server.validate("podsane", &write)["warnings"]
            .to_string()
            .contains(address)
    };
    assert!(is_taken("10.244.1.11") && !is_taken("10.244.1.12"));
    api.state()
        .put(&pod("web-1", "10.244.1.12", PodState::Ready));
    wait_until("the new address", || is_taken("10.244.1.12"));
    assert!(!is_taken("10.244.1.11"));
    api.state().delete(&live_pod());
    wait_until("the deletion", || !is_taken("10.244.1.12"));
}

#[test]
fn a_forbidden_kind_skips_its_rules_visibly_until_it_is_granted() {
    const RULE: &str = "host-network-ip-mismatch";
    let api = MockApi::start(&[node(), evicted_pod(), live_pod()]);
    api.state().forbidden.insert("nodes");
    let (server, _folder) = serve(&api, "protect", "0s");
    let server = server.ready();
    server.await_metric("rule_status", &[RULE, "skipped"], 1.0);
    assert_eq!(
        server.metric("watch_status", &["Node", "unavailable"]),
        Some(1.0)
    );
    assert_eq!(
        (server.metric("findings", &[RULE]), denies(&server)),
        (None, true)
    );
    let skipped = wait_for("the line", || {
        server
            .logged("rule is skipped")
            .into_iter()
            .find(|line| line["rule"] == RULE)
    });
    assert!(
        skipped["reason"]
            .as_str()
            .unwrap()
            .contains("nodes is forbidden"),
        "{skipped}"
    );

    api.state().forbidden.clear();
    server.await_metric("rule_status", &[RULE, "evaluated"], 1.0);
}

#[test]
fn a_kind_that_answers_500_is_named_and_the_scan_goes_on_without_it() {
    let api = MockApi::start(&[
        node(),
        evicted_pod(),
        slice("web-by-hand", &[(&evicted_pod(), true)]),
    ]);
    api.state().failing.insert("events");
    let (server, _folder) = serve(&api, "protect", "0s");
    let server = server.ready();
    server.await_metric("findings", &[TERMINAL_POD, "error"], 1.0);
    server.await_metric("watch_status", &["Event", "unavailable"], 1.0);
    let is_named = |line: &Value| {
        line["kind"] == "Event" && line["reason"].to_string().contains("storage is broken")
    };
    wait_until("the line", || {
        server.logged("kind is unavailable").iter().any(is_named)
    });

    api.state().failing.clear();
    server.await_metric("watch_status", &["Event", "up"], 1.0);
}

#[test]
fn a_lasting_fault_is_announced_although_its_endpoints_change_all_the_time() {
    const RULE: &str = "endpoint-target-missing";
    let gone = pod("web-0", "10.244.1.10", PodState::Ready);
    let api = MockApi::start(&[node(), service("web"), live_pod()]);
    let (server, _folder) = serve(&api, "monitor", "5s");
    let mut is_ready = false;
    let line = wait_for("the announcement", || {
        is_ready = !is_ready;
        let mut written = slice("web-abcde", &[(&gone, true), (&live_pod(), is_ready)]);
        written["metadata"]["labels"] = json!({
            "kubernetes.io/service-name": "web", "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
        });
        let now = Timestamp::now().to_string();
        written["metadata"]["annotations"] =
            json!({"endpoints.kubernetes.io/last-change-trigger-time": now});
        api.state().put(&written);
        server
            .logged("finding appeared")
            .into_iter()
            .find(|line| line["rule"] == RULE)
    });
    assert_eq!(
        json!([line["severity"], line["address"]]),
        json!(["error", "10.244.1.10"])
    );
    assert!(line["key"].as_str().unwrap().contains(RULE), "{line}");
    server.await_metric("namespace_findings", &[RULE, "error", "shop"], 1.0);
}

#[test]
fn an_error_in_a_watch_loses_no_event_and_causes_no_list() {
    let api = MockApi::start(&[node(), live_pod()]);
    let mut added = evicted_pod();
    added["metadata"]["resourceVersion"] = "2".into();
    let error = json!({"kind": "Status", "status": "Failure", "code": 500, "message": "etcd has no leader"});
    let events = format!(
        "{}\n{}\n",
        json!({"type": "ADDED", "object": added}),
        json!({"type": "ERROR", "object": error})
    );
    api.state().scripted.push((
        "/pods?watch",
        format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{events}"),
    ));
    let (server, _folder) = serve(&api, "protect", "0s");
    let server = server.ready();
    assert!(
        server.await_logged("watch is down", 1)[0]["reason"]
            .as_str()
            .unwrap()
            .contains("etcd has no leader")
    );
    assert_eq!(
        (
            denies(&server),
            api.state().count_requests("/pods?limit=500")
        ),
        (true, 1)
    );
}

#[test]
fn a_plugin_runs_again_once_its_token_is_refused() {
    let api = MockApi::start(&[node()]);
    let folder = TempDir::new().unwrap();
    let version = "client.authentication.k8s.io/v1";
    let issue = |token: &str| {
        let credential =
            json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
        write(folder.path(), "credential", credential.to_string())
    };
    let exec = json!({"apiVersion": version, "command": "cat", "args": [issue("revoked")], "interactiveMode": "Never"});
    let kubeconfig = api.kubeconfig_for(folder.path(), json!({"exec": exec}));
    let server = Server::start([
        "--plain-http",
        &format!("--kubeconfig={}", kubeconfig.display()),
    ]);
    assert!(
        server.await_logged("watch is down", 1)[0]["reason"]
            .as_str()
            .unwrap()
            .contains("401")
    );
    issue(crate::lab::MOCK_TOKEN);
    server.ready();
}

#[test]
fn a_policy_whose_index_misbehaves_loses_it_and_holds_up_no_other() {
    let api = MockApi::start(&[node(), evicted_pod(), live_pod()]);
    for (behaviour, limit) in [("indexloop", "--review-timeout"), ("indexflood", "keys")] {
        let mut policies =
            json!({"podsane": built_in("protect"), "probe": probe("monitor", Some(behaviour))});
        policies["probe"]["contextAwareResources"] = json!([{"apiVersion": "v1", "kind": "Pod"}]);
        let (server, _folder) = serve_policies(&api, policies, "0s");
        let line = &server.await_logged("index failed", 1)[0];
        assert!(line["reason"].as_str().unwrap().contains(limit), "{line}");
        assert!(denies(&server.ready()));
    }
}
