//! Changes to policies.yaml under a running server.

use tempfile::TempDir;

use super::server::{Server, then_serve};
use super::*;
use crate::guests::policies_flag;
use crate::lab::{MockApi, wait_until};

#[test]
fn a_change_takes_effect_and_a_bad_file_keeps_the_last_good_one() {
    let folder = TempDir::new().unwrap();
    let policies = policies_flag(folder.path(), json!({"podsane": built_in("monitor")}));
    let server = Server::plain(&[&policies, &state_flag(folder.path())]);
    let allows = || server.validate("podsane", &faulty_review())["allowed"] == true;
    assert!(allows());

    policies_flag(folder.path(), json!({"podsane": built_in("protect")}));
    server.await_logged("policies reloaded", 1);
    assert!(!allows());

    policies_flag(
        folder.path(),
        json!({"podsane": built_in("monitor"), "late": {"module": "late.wasm", "policyMode": "monitor"}}),
    );
    assert!(
        server.await_logged("policies were not reloaded", 1)[0]["reason"]
            .as_str()
            .unwrap()
            .contains("late.wasm")
    );
    assert_eq!(server.metric("reload_failing", &["policies"]), Some(1.0));
    assert!(!allows());

    std::fs::copy(
        crate::guests::probe_component(),
        folder.path().join("late.wasm"),
    )
    .unwrap();
    server.await_logged("policies reloaded", 2);
    assert_eq!(server.metric("reload_failing", &["policies"]), Some(0.0));
    assert!(allows());
}

#[test]
fn only_a_change_that_needs_more_fields_lists_again_and_it_waits_for_the_list() {
    let folder = TempDir::new().unwrap();
    let api = MockApi::start(&[objects::node(), evicted_pod(), live_pod()]);
    let configure = |mode: &str, needs_more: bool| {
        let mut policy = built_in(mode);
        // The key is one more annotation to keep of each pod.
        policy["settings"] = if needs_more {
            json!({"networkKey": "example.com/network"})
        } else {
            json!({})
        };
        policies_flag(folder.path(), json!({"podsane": policy}))
    };
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let server = Server::plain(&[&configure("monitor", false), &kubeconfig]);
    let allows = || server.validate("podsane", &faulty_review())["allowed"] == true;
    let lists = || api.state().count_requests("/pods?limit=500");

    configure("protect", false);
    server.await_logged("policies reloaded", 1);
    wait_until("a denial", || !allows());
    assert_eq!(lists(), 1);

    api.state().failing.extend(["pods", "events"]);
    configure("monitor", true);
    assert!(
        server.await_logged("reload is pending", 1)[0]["kinds"]
            .as_str()
            .unwrap()
            .contains("Pod")
    );
    server.await_metric("watch_status", &["Pod", "down"], 1.0);
    assert_eq!(
        (
            server.logged("policies reloaded").len(),
            server.metric("reload_failing", &[])
        ),
        (1, Some(1.0))
    );
    api.state().failing.remove("pods");
    server.await_logged("policies reloaded", 2);
    assert_eq!(
        (allows(), server.metric("reload_failing", &[])),
        (true, Some(0.0))
    );
    let listed = lists();
    assert!(listed > 1);

    configure("protect", false);
    server.await_logged("policies reloaded", 3);
    wait_until("a denial", || !allows());
    assert_eq!(
        (lists(), server.logged("reload is pending").len()),
        (listed, 1)
    );
}

#[test]
fn a_failing_watch_is_named_and_holds_back_no_change_of_mode() {
    let folder = TempDir::new().unwrap();
    let api = MockApi::start(&[objects::node(), evicted_pod(), live_pod()]);
    api.state().failing.insert("events");
    let configure = |mode| policies_flag(folder.path(), json!({"podsane": built_in(mode)}));
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let server = Server::start([
        "--plain-http",
        "--scan-interval=200ms",
        &configure("monitor"),
        &kubeconfig,
    ]);
    let allows = || server.validate("podsane", &faulty_review())["allowed"] == true;
    let unready = (503, "not listed and watched yet: Event\n".to_owned());
    wait_until("the other kinds", || server.probe("/readiness") == unready);

    configure("protect");
    server.await_logged("policies reloaded", 1);
    wait_until("a denial", || !allows());
    assert_eq!(server.probe("/readiness").0, 503);
    api.state().failing.clear();
    server.await_logged("ready", 1);
    server.await_logged("scan resumed", 1);

    api.state().failing.insert("events");
    assert_eq!(
        server.await_logged("scan is paused", 2)[1]["kinds"],
        "Event"
    );
    assert!(!allows());
    configure("monitor");
    server.await_logged("policies reloaded", 2);
    assert_eq!(
        (
            allows(),
            server.probe("/readiness").0,
            server.logged("reload is pending").len()
        ),
        (true, 200, 0)
    );
}

/// A pipe gives its text once, as a file that changes between two reads would give two texts.
#[test]
fn policies_yaml_is_read_once() {
    let folder = TempDir::new().unwrap();
    let mut command = std::process::Command::new("sh");
    command
        .args(["-c", r#"mkfifo "$0"; echo "$1" >"$0" & shift; exec "$@""#])
        .arg(folder.path().join("pipe"));
    command.arg(json!({"piped": built_in("protect")}).to_string());
    let policies = format!("--policies={}", folder.path().join("pipe").display());
    let server = Server::of(then_serve(
        &mut command,
        &[&policies, &state_flag(folder.path())],
    ))
    .ready();
    assert_eq!(server.validate("piped", &faulty_review())["allowed"], false);
}
