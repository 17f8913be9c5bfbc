//! A real control plane that freezes, is restored from a backup, and moves while podsane is down.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::control_plane::dry_run;
use super::helm::{Rendered, apply};
use super::server::Server;
use super::*;
use crate::harness::{check, program, set};
use crate::lab::objects::service;
use crate::lab::pki::Authority;
use crate::lab::{Lab, Release, wait_until};

#[test]
fn a_frozen_server_is_noticed_a_restore_is_followed_and_fail_does_not_lock_the_cluster() {
    let Some(helm) = program("helm") else { return };
    let Some(mut lab) = Lab::start(Release::New) else {
        return;
    };
    lab.stop_controllers();
    let kubeconfig = format!("--kubeconfig={}", lab.kubeconfig("admin").display());
    let server = Server::start([
        "--plain-http",
        "--settle=1s",
        "--scan-interval=500ms",
        &kubeconfig,
    ])
    .ready();
    follow_a_restore(&mut lab, &server, &kubeconfig);

    lab.signal_api_server(Signal::STOP);
    let frozen = Instant::now();
    server.await_metric("watch_status", &["Pod", "down"], 1.0);
    assert!(
        frozen.elapsed() < Duration::from_secs(40),
        "the timers allow 25 s"
    );
    lab.signal_api_server(Signal::CONT);
    server.await_metric("watch_status", &["Pod", "up"], 1.0);
    drop(server);

    move_the_api_server(
        &mut lab,
        &Rendered::with(&helm, &["webhook.failurePolicy=Fail", "mode=repair"]),
    );
}

/// The errors that the log has announced and not cleared, each as `check` labels them.
fn announced(server: &Server) -> BTreeSet<String> {
    let labels = |message| {
        let errors = server
            .logged(message)
            .into_iter()
            .filter(|line| line["severity"] == "error");
        let label = |line: Value| {
            let [rule, kind, namespace, name] =
                ["rule", "kind", "namespace", "name"].map(|field| line[field].as_str().unwrap());
            format!("{rule} {kind} {namespace}/{name}")
        };
        errors.map(label).collect::<Vec<_>>()
    };
    let mut open = labels("finding appeared");
    for cleared in labels("finding cleared") {
        if let Some(position) = open.iter().position(|label| *label == cleared) {
            open.remove(position);
        }
    }
    open.into_iter().collect()
}

fn follow_a_restore(lab: &mut Lab, server: &Server, kubeconfig: &str) {
    // The backup has one duplicate. Afterwards that one ends, and another begins.
    lab.run_pod("old-0", "10.244.1.10");
    lab.run_pod("old-1", "10.244.1.10");
    lab.back_up_etcd();
    lab.report("old-1", "10.244.1.11", PodState::Ready);
    lab.run_pod("new-0", "10.244.1.20");
    lab.run_pod("new-1", "10.244.1.20");
    for n in 0..400 {
        let patch = json!({"metadata": {"annotations": {"count": n.to_string()}}});
        lab.request(
            "admin",
            "PATCH",
            "/api/v1/namespaces/shop/pods/new-0",
            &patch,
        )
        .unwrap();
    }
    let duplicates = |prefix| {
        set([0, 1]
            .map(|n| format!("duplicate-pod-ip Pod shop/{prefix}-{n}"))
            .each_ref()
            .map(String::as_str))
    };
    wait_until("the new duplicate", || {
        announced(server) == duplicates("new")
    });

    lab.restore_etcd();
    let restored = Instant::now();
    wait_until("the old duplicate", || {
        announced(server) == duplicates("old")
    });
    assert!(restored.elapsed() < Duration::from_secs(60));
    assert_eq!(
        check(["--live", "--settle=0s", kubeconfig]).findings(),
        announced(server)
    );
    assert!(!server.logged("resource version went back").is_empty());
}

fn move_the_api_server(lab: &mut Lab, chart: &Rendered) {
    // Held and never answered, so that no other test's server takes the port.
    let down = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut registrations = chart.registrations_at(
        &down.local_addr().unwrap().to_string(),
        &Authority::new("webhook").pem(),
    );
    for webhook in registrations
        .iter_mut()
        .flat_map(|object| object["webhooks"].as_array_mut().unwrap())
    {
        webhook["timeoutSeconds"] = 1.into();
    }
    // The address is only written to the endpoints. The server still listens on loopback.
    let advertise = |lab: &mut Lab, address: &str| {
        lab.kill_api_server();
        lab.start_api_server_with(&[
            "--endpoint-reconciler-type=master-count",
            &format!("--advertise-address={address}"),
        ]);
        wait_until(&format!("default/kubernetes to list {address}"), || {
            let first = |path, pointer| {
                lab.request("admin", "GET", path, &Value::Null)
                    .ok()?
                    .pointer(pointer)
                    .cloned()
            };
            let listed = [
                first(
                    "/api/v1/namespaces/default/endpoints/kubernetes",
                    "/subsets/0/addresses/0/ip",
                ),
                first(
                    "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes",
                    "/endpoints/0/addresses/0",
                ),
            ];
            listed.iter().all(|listed| *listed == Some(json!(address)))
        });
    };
    advertise(lab, "192.0.2.1");
    apply(lab, &[], &registrations);
    advertise(lab, "192.0.2.2");

    // Every other write, in that namespace too, does wait for podsane.
    for namespace in ["shop", "default"] {
        let mut other = service("web");
        other["metadata"]["namespace"] = namespace.into();
        assert!(
            dry_run(lab, &other).is_err_and(|error| error.contains("failed calling webhook")),
            "{namespace}"
        );
    }
}
