//! Events, reports and resync: two replicas on a real control plane, with the chart's flags and RBAC.

use std::thread::sleep;
use std::time::Instant;

use tempfile::TempDir;

use super::control_plane::QUIET;
use super::helm::{Rendered, apply};
use super::server::Server;
use super::*;
use crate::guests::policies_flag;
use crate::harness::program;
use crate::lab::objects::{pod, service};
use crate::lab::{Lab, MockApi, Release, items, wait_for, wait_until};

const DUPLICATE: &str = "duplicate-pod-ip";
const REPORTS: &str = "/apis/openreports.io/v1alpha1/reports";

/// Our own statement of the fields that podsane writes. PODSANE_TEST_OPENREPORTS may name a file with the real
/// definitions, to be used in its place.
fn install_report_definitions(lab: &Lab) {
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let all = |kind: &str, names: &[&str]| -> Value {
        names
            .iter()
            .map(|name| (*name, json!({"type": kind})))
            .collect()
    };
    let mut result = all("string", &["source", "policy", "rule", "message"]);
    result["result"] = json!({"type": "string", "enum": ["pass", "fail", "warn", "error", "skip"]});
    result["severity"] =
        json!({"type": "string", "enum": ["critical", "high", "medium", "low", "info"]});
    result["properties"] = json!({"type": "object", "additionalProperties": {"type": "string"}});
    result["timestamp"] = object(all("integer", &["seconds", "nanos"]));
    let reference = object(all(
        "string",
        &["apiVersion", "kind", "namespace", "name", "uid"],
    ));
    result["resources"] = json!({"type": "array", "items": reference});
    let schema = object(json!({
        "source": {"type": "string"}, "summary": object(all("integer", &["pass", "fail", "warn", "error", "skip"])),
        "results": {"type": "array", "items": object(result)},
    }));
    let definition = |(kind, scope): (&str, &str)| {
        let plural = format!("{}s", kind.to_lowercase());
        let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.openreports.io")},
            "spec": {"group": "openreports.io", "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
        })
    };
    match std::env::var("PODSANE_TEST_OPENREPORTS") {
        Ok(file) => assert_eq!(lab.kubectl(&["create", "-f", &file], "").exit, 0),
        Err(_) => apply(
            lab,
            &[],
            &[("Report", "Namespaced"), ("ClusterReport", "Cluster")].map(definition),
        ),
    }
    wait_until("the definitions", || {
        lab.request("admin", "GET", REPORTS, &Value::Null).is_ok()
    });
}

fn events(lab: &Lab, reason: &str) -> Vec<Value> {
    items(
        &lab.get(&format!(
            "/api/v1/events?fieldSelector=source%3Dpodsane,reason%3D{reason}"
        ))["items"],
    )
}

fn await_count(what: &str, count: usize, list: impl Fn() -> Vec<Value>) -> Vec<Value> {
    wait_for(&format!("{count} {what}"), || {
        Some(list()).filter(|found| found.len() == count)
    })
}

/// The pod goes unready and then fails, which causes no write to its endpoints and so no review.
fn fail_while_unready(
    lab: &mut Lab,
    service_name: &str,
    address: &str,
    first: impl FnOnce(&mut Lab),
) {
    let name = format!("{service_name}-0");
    lab.create(&service(service_name));
    lab.run_pod(&name, address);
    lab.await_published(service_name, &[(address, true)]);
    lab.report(&name, address, PodState::Unready);
    lab.await_published(service_name, &[(address, false)]);
    first(lab);
    lab.report(&name, address, PodState::Evicted);
}

#[test]
fn two_replicas_publish_each_finding_once_and_finish_the_repair() {
    let Some(helm) = program("helm") else { return };
    let Some(mut lab) = Lab::start(Release::New) else {
        return;
    };
    for name in ["guard", "bank"] {
        lab.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }
    install_report_definitions(&lab);
    let chart = Rendered::with(
        &helm,
        &[
            "webhook.enabled=false",
            "events.enabled=true",
            "reports.enabled=true",
            "resync.enabled=true",
        ],
    );
    let mut args = chart.args(lab.folder(), &chart.install(&lab));
    // No kubelet runs the chart's pods, so its own Service would be reported as down.
    let deleted = lab.kubectl(&["delete", "service", "podsane", "-n", "guard"], "");
    assert_eq!(deleted.exit, 0, "{deleted:#?}");
    args.extend(["--settle=2s", "--scan-interval=500ms"].map(String::from));
    let mut replicas: Vec<_> = (0..2).map(|_| Server::start(&args).ready()).collect();
    let leader = wait_for("a leader", || {
        replicas
            .iter()
            .position(|replica| replica.metric("leader", &[]) == Some(1.0))
    });
    let leader = replicas.remove(leader);
    let follower = replicas.remove(0);
    let writes = |replica: &Server| {
        ["events", "reports"].map(|kind| replica.metric("writes_total", &[kind]).unwrap())
    };

    // Two namespaces share an address, and neither learns of the other.
    lab.run_pod("twin-0", "10.244.1.50");
    let mut stranger = pod("vault-0", "10.244.1.50", PodState::Ready);
    stranger["metadata"]["namespace"] = "bank".into();
    lab.create(&stranger);
    let stranger_path = "/api/v1/namespaces/bank/pods/vault-0";
    lab.request(
        "admin",
        "PATCH",
        &format!("{stranger_path}/status"),
        &json!({"status": stranger["status"]}),
    )
    .unwrap();
    let published = |lab: &Lab| {
        [
            events(lab, "DuplicatePodIp"),
            items(&lab.get(REPORTS)["items"]),
        ]
        .concat()
    };
    let first = await_count("Events and reports", 4, || published(&lab));
    for object in &first {
        let (own, other) = if object["metadata"]["namespace"] == "shop" {
            ("twin-0", ["vault", "bank"])
        } else {
            ("vault-0", ["twin", "shop"])
        };
        let text = object.to_string();
        assert!(
            text.contains(own) && !other.iter().any(|word| text.contains(word)),
            "{object}"
        );
    }
    let result = &first[3]["results"][0];
    assert_eq!(
        json!([
            result["rule"],
            result["result"],
            first[3]["summary"]["fail"]
        ]),
        json!([DUPLICATE, "fail", 1])
    );
    assert!(
        lab.kubectl(&["describe", "pod", "-n", "shop", "twin-0"], "")
            .stdout
            .contains("DuplicatePodIp")
    );
    follower.await_metric("findings", &[DUPLICATE], 2.0);
    follower.await_scan();
    assert_eq!(
        (
            writes(&leader),
            writes(&follower),
            follower.metric("leader", &[])
        ),
        ([2.0; 2], [0.0; 2], Some(0.0))
    );

    // The leader is killed. Its successor finds everything written, and clears it when the fault ends.
    drop(leader);
    let leader = follower;
    leader.await_metric("leader", &[], 1.0);
    leader.await_scan();
    assert_eq!((published(&lab), writes(&leader)), (first, [0.0; 2]));
    lab.request(
        "admin",
        "DELETE",
        &format!("{stranger_path}?gracePeriodSeconds=0"),
        &Value::Null,
    )
    .unwrap();
    await_count("reports", 0, || items(&lab.get(REPORTS)["items"]));

    // A fault of cluster-scoped objects has a report too.
    let mut node = objects::node();
    node["metadata"]["name"] = "node-b".into();
    node["status"]["addresses"][0]["address"] = "192.0.2.12".into();
    lab.create(&node);
    await_count("cluster reports", 1, || {
        items(&lab.get(&REPORTS.replace("1/reports", "1/clusterreports"))["items"])
    });
    wait_until("an Event on a Node", || {
        !events(&lab, "OverlappingPodCidrs").is_empty()
    });
    lab.request("admin", "DELETE", "/api/v1/nodes/node-b", &Value::Null)
        .unwrap();

    // The slice controller syncs once more a second after its own write, and would drop the pod by luck.
    fail_while_unready(&mut lab, "web", "10.244.1.10", |_| sleep(QUIET));
    lab.await_published("web", &[]);
    let fixes = |name: &str| {
        leader
            .logged("fix applied")
            .into_iter()
            .filter(|line| line["name"] == name)
            .collect::<Vec<_>>()
    };
    let fix = &await_count("fixes", 1, || fixes("web"))[0];
    assert_eq!(
        json!([fix["rule"], fix["kind"], fix["attempt"]]),
        json!([TERMINAL_POD, "Service", 1])
    );
    leader.await_metric("findings", &[TERMINAL_POD], 0.0);
    assert!(!events(&lab, "TerminalPodInEndpoints").is_empty());
    assert!(
        leader
            .await_logged("finding cleared", 1)
            .iter()
            .any(|line| line["rule"] == DUPLICATE)
    );
    lab.get("/api/v1/namespaces/shop/pods/web-0");

    // With no controller to act on it, a fix is tried again after at least 3.75 s, and then 7.5 s.
    let started = Instant::now();
    fail_while_unready(&mut lab, "db", "10.244.1.20", Lab::stop_controllers);
    let attempts = wait_for("a third try", || {
        Some(fixes("db")).filter(|fixes| fixes.len() >= 3)
    });
    assert!(started.elapsed().as_secs() >= 11, "{attempts:?}");
    assert_eq!(leader.metric("writes_total", &["failed"]), Some(0.0));
    assert_eq!(leader.logged("writes are failing"), [] as [Value; 0]);

    leader.process.terminate();
    let lease = "/apis/coordination.k8s.io/v1/namespaces/guard/leases/podsane";
    wait_until("the Lease to be handed on", || {
        lab.get(lease)["spec"]["holderIdentity"].is_null()
    });
}

#[test]
fn nothing_is_patched_in_a_dry_run_or_without_a_grant() {
    let mut stale = objects::slice("web-abcde", &[(&evicted_pod(), false)]);
    stale["metadata"]["labels"] = json!({
        "kubernetes.io/service-name": "web", "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
    });
    let api = MockApi::start(&[objects::node(), service("web"), evicted_pod(), stale]);
    for (mode, granted, message) in [
        ("dry-run", "Service", "fix would be applied"),
        ("apply", "Pod", "fix is not granted"),
    ] {
        let folder = TempDir::new().unwrap();
        let mut policy = built_in("monitor");
        policy["allowedToFix"] = json!([{"apiVersion": "v1", "kind": granted}]);
        let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
        let policies = policies_flag(folder.path(), json!({"podsane": policy}));
        let timing = ["--settle=0s", "--scan-interval=200ms"];
        let server = Server::start(
            ["--scan-only", "--resync", mode, &kubeconfig, &policies]
                .into_iter()
                .chain(timing),
        );
        assert_eq!(server.await_logged(message, 1)[0]["kind"], "Service");
        server.await_scan();
        assert!(
            api.state()
                .requests
                .iter()
                .all(|request| request.starts_with("GET "))
        );
    }
}
