//! Changes to policies.yaml under a running server.

use tempfile::TempDir;

use super::server::Server;
use super::*;
use crate::guests::policies_flag;
use crate::lab::MockApi;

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
    assert!(server.await_logged("policies were not reloaded", 1)[0]["reason"].as_str().unwrap().contains("late.wasm"));
    assert_eq!(server.metric("reload_failing", &["policies"]), Some(1.0));
    assert!(!allows());

    std::fs::copy(crate::guests::probe_component(), folder.path().join("late.wasm")).unwrap();
    server.await_logged("policies reloaded", 2);
    assert_eq!(server.metric("reload_failing", &["policies"]), Some(0.0));
    assert!(allows());
}

#[test]
fn only_a_change_that_needs_more_fields_lists_again_and_it_waits_for_the_list() {
    let folder = TempDir::new().unwrap();
    let api = MockApi::start(&[objects::node(), evicted_pod(), live_pod()]);
    let configure = |mode: &str, stuck: &str| {
        let mut policy = built_in(mode);
        policy["settings"] = json!({"rules": {"pod-stuck-not-ready": stuck}});
        policies_flag(folder.path(), json!({"podsane": policy}))
    };
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let server = Server::plain(&[&configure("monitor", "off"), &kubeconfig]);
    let allows = || server.validate("podsane", &faulty_review())["allowed"] == true;
    let lists = || api.state().count_requests("/pods?limit");

    configure("protect", "off");
    server.await_logged("policies reloaded", 1);
    assert_eq!((allows(), lists()), (false, 1));

    api.state().down = true;
    configure("monitor", "warning");
    server.await_metric("watch_status", &["Pod", "down"], 1.0);
    server.await_logged("policies loaded", 2);
    assert_eq!(server.logged("policies reloaded").len(), 1);
    api.state().down = false;
    server.await_logged("policies reloaded", 2);
    assert_eq!((allows(), lists()), (true, 2));
}
