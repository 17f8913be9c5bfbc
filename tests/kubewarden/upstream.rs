//! The exported module in Kubewarden's own programs, against a real control plane.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::exported::{audit_of, deployed, entry, export};
use crate::guests::policies_flag;
use crate::harness::{Run, program};
use crate::lab::objects::{self, PodState};
use crate::lab::{Lab, Process, Release, pki, wait_until};

/// The missing file keeps both programs from contacting Sigstore.
const NO_SIGSTORE: &str = "--sigstore-trust-config=absent";

/// Stored objects, each with the rule that it breaks. The others are the healthy look-alikes.
fn plant(lab: &Lab) -> Vec<(Value, Option<&'static str>)> {
    let live = lab.run_pod("web-1", "10.244.1.11");
    lab.run_pod("web-0", "10.244.1.10");
    let evicted = lab.report("web-0", "10.244.1.10", PodState::Evicted);
    let heir = lab.run_pod("ledger-0", "10.244.1.10");
    lab.run_pod("twin-0", "10.244.1.20");
    let twin = lab.run_pod("twin-1", "10.244.1.20");
    let dual_stack = |name: &str, addresses: [&str; 2]| {
        lab.run_pod(name, addresses[0]);
        let status = json!({"status": {"podIP": addresses[0], "podIPs": addresses.map(|ip| json!({"ip": ip}))}});
        lab.request(
            "admin",
            "PATCH",
            &format!("/api/v1/namespaces/shop/pods/{name}/status"),
            &status,
        )
        .unwrap()
    };
    vec![
        (
            lab.create(&objects::slice("dead", &[(&evicted, true)])),
            Some("terminal-pod-in-endpoints"),
        ),
        (twin, Some("duplicate-pod-ip")),
        (
            dual_stack("backwards", ["fd00::31", "10.244.1.31"]),
            Some("pod-ip-family-order"),
        ),
        (lab.create(&objects::slice("alive", &[(&live, true)])), None),
        (evicted, None),
        (heir, None),
        (dual_stack("forwards", ["10.244.1.30", "fd00::30"]), None),
    ]
}

/// A user with exactly the role in deploy/kubewarden/rbac.yaml.
fn restricted_kubeconfig(lab: &Lab) -> PathBuf {
    let [role, mut binding] = deployed("rbac.yaml").try_into().unwrap();
    binding["subjects"]
        .as_array_mut()
        .unwrap()
        .push(json!({"kind": "User", "name": "guest"}));
    lab.create(&role);
    lab.create(&binding);
    wait_until("the role", || {
        lab.request("guest", "GET", "/api/v1/nodes/node-a", &Value::Null)
            .is_ok()
    });
    lab.kubeconfig("guest")
}

fn kubewarden(program: &Path, lab: &Lab, kubeconfig: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(lab.folder())
        .env("HOME", lab.folder())
        .env("KUBECONFIG", kubeconfig);
    command
}

#[track_caller]
fn assert_verdict(response: &Value, rule: Option<&str>) {
    assert_eq!(response["allowed"], rule.is_none(), "{response}");
    for text in [&response["status"]["message"], &response["warnings"]] {
        assert!(
            rule.map_or(text.is_null(), |rule| text.to_string().contains(rule)),
            "{response}"
        );
    }
}

#[test]
fn kwctl_flags_each_invariant_and_passes_the_look_alikes() {
    let Some(kwctl) = program("kwctl") else {
        return;
    };
    let Some(lab) = Lab::start(Release::New) else {
        return;
    };
    let module = export(lab.folder());
    let kubeconfig = restricted_kubeconfig(&lab);
    for (object, rule) in plant(&lab) {
        let mut command = kubewarden(&kwctl, &lab, &kubeconfig);
        command
            .args([
                "run",
                NO_SIGSTORE,
                "--allow-context-aware",
                "--request-path=-",
            ])
            .arg(&module);
        assert_verdict(
            &Run::of(&mut command, audit_of(&object).to_string().as_bytes()).json(),
            rule,
        );
    }
}

#[test]
fn policy_server_flags_each_invariant_and_passes_the_look_alikes() {
    let Some(policy_server) = program("policy-server") else {
        return;
    };
    let Some(lab) = Lab::start(Release::New) else {
        return;
    };
    let module = export(lab.folder());
    let kubeconfig = restricted_kubeconfig(&lab);
    let planted = plant(&lab);
    let policies = json!({
        "monitor": entry(&module, "monitor", json!({})),
        "protect": entry(&module, "protect", json!({"listInAdmission": true})),
    });
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [port, probe_port] = listeners.map(|listener| listener.local_addr().unwrap().port());
    let mut command = kubewarden(&policy_server, &lab, &kubeconfig);
    command.args([
        NO_SIGSTORE,
        "--addr=127.0.0.1",
        "--policy-timeout=60",
        &policies_flag(lab.folder(), policies),
    ]);
    command.args([
        format!("--port={port}"),
        format!("--readiness-probe-port={probe_port}"),
    ]);
    let mut server = Process::start(&mut command, &lab.folder().join("policy-server.log"));
    let client = pki::client(None, None);
    wait_until("policy-server", || {
        server.assert_running();
        client
            .get(format!("http://127.0.0.1:{probe_port}/readiness"))
            .call()
            .is_ok()
    });

    let post = |route: &str, review: &Value| {
        let request = client
            .post(format!("http://127.0.0.1:{port}/{route}"))
            .content_type("application/json");
        let reply = request
            .send(review.to_string())
            .unwrap()
            .body_mut()
            .read_to_string()
            .unwrap();
        serde_json::from_str::<Value>(&reply).expect(&reply)["response"].take()
    };
    for (object, rule) in planted {
        assert_verdict(&post("audit/monitor", &audit_of(&object)), rule);
        assert_verdict(
            &post("validate/protect", &objects::review("alice", &object, None)),
            rule,
        );
        let by_controller = post(
            "validate/protect",
            &objects::review("system:kube-controller-manager", &object, None),
        );
        assert_eq!(
            (
                &by_controller["allowed"],
                by_controller["warnings"].is_array()
            ),
            (&json!(true), rule.is_some())
        );
    }
}
