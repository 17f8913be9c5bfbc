//! `podsane check --live`.

mod client;
mod narrow;

use std::net::TcpListener;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Run, check, check_stdin, command, podsane, set, write};
use crate::lab::objects::{PodState, node, pod, slice};
use crate::lab::{Lab, MOCK_TOKEN, MockApi, Release, kubeconfig};

const FAULT: &str = "terminal-pod-in-endpoints EndpointSlice shop/by-hand";

fn live(kubeconfig: &Path, args: &[&str]) -> Run {
    check(
        [
            &["--live", "--kubeconfig", kubeconfig.to_str().unwrap()],
            args,
        ]
        .concat(),
    )
}

/// `ip` or `why`, with the answer in JSON.
fn ask(kubeconfig: &Path, args: &[&str]) -> Run {
    let flags = [
        "--format=json",
        "--live",
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
    ];
    podsane([args, &flags].concat())
}

/// Three pages of pods, of which the last holds the fault.
fn cluster() -> (MockApi, TempDir) {
    let evicted = pod("web-9", "10.244.1.9", PodState::Evicted);
    let mut objects = vec![node(), slice("by-hand", &[(&evicted, true)]), evicted];
    objects.extend((1..=4).map(|n| {
        pod(
            &format!("web-{n}"),
            &format!("10.244.1.{n}"),
            PodState::Ready,
        )
    }));
    (MockApi::start(&objects), TempDir::new().unwrap())
}

#[test]
fn a_list_whose_token_expires_starts_again_and_only_reads() {
    let (api, folder) = cluster();
    api.state().expired_tokens = 2;
    let run = live(&api.kubeconfig(folder.path()), &[]);
    assert_eq!(
        (run.exit, run.findings(), run.stderr.as_str()),
        (1, set([FAULT]), "")
    );
    assert_eq!(run.json()["summary"]["objects"]["Pod"], 5);
    assert_eq!(api.state().expired_tokens, 0);
    assert!(
        api.state()
            .requests
            .iter()
            .all(|request| request.starts_with("GET ") && !request.contains("podsane"))
    );

    api.state().expired_tokens = usize::MAX;
    live(&api.kubeconfig(folder.path()), &[]).assert_refused(&["cannot list Pod"]);
}

#[test]
fn only_the_kinds_that_enabled_rules_need_are_listed() {
    let (api, folder) = cluster();
    let rules = json!({
        "leaked-ipam-lease": "off", "leaked-sandbox": "off", "missing-ipam-lease": "off", "node-network-down": "off",
        "node-out-of-addresses": "off", "pod-stuck-not-ready": "off", "sandbox-churn": "off", "sandbox-ip-mismatch": "off",
        "load-balancer-pending": "off",
    });
    let policy = json!({"podsane": {"module": "builtin://podsane", "settings": {"rules": rules}}});
    live(
        &api.kubeconfig(folder.path()),
        &[&crate::guests::policies_flag(folder.path(), policy)],
    );
    assert_eq!(api.state().count_requests("/events"), 0);
    live(&api.kubeconfig(folder.path()), &[]);
    assert_eq!(api.state().count_requests("/events"), 1);
}

#[test]
fn a_kind_that_is_forbidden_or_not_served_skips_its_rules_with_the_reason() {
    let (api, folder) = cluster();
    api.state().forbidden.insert("endpoints");
    api.state().serves_no_slices = true;
    let run = live(&api.kubeconfig(folder.path()), &[]);
    let rule = run.rule("terminal-pod-in-endpoints");
    assert_eq!((run.exit, &rule["status"]), (0, &json!("skipped")));
    let reason = rule["reason"].as_str().unwrap();
    assert!(reason.contains("endpoints is forbidden"), "{reason}");
    api.state().forbidden.clear();
    let rules = live(&api.kubeconfig(folder.path()), &[]).json()["rules"].to_string();
    assert!(rules.contains("does not serve EndpointSlice"), "{rules}");

    api.state()
        .forbidden
        .extend(["endpoints", "nodes", "pods", "services", "events"]);
    live(&api.kubeconfig(folder.path()), &[]).assert_refused(&["nothing could be read"]);
}

#[test]
fn a_kind_that_answers_500_is_named_and_the_rest_is_answered() {
    let (api, folder) = cluster();
    api.state().failing.insert("nodes");
    let kubeconfig = api.kubeconfig(folder.path());
    let run = live(&kubeconfig, &[]);
    assert_eq!(run.findings(), set([FAULT]));
    run.assert_refused(&["cannot list Node", "storage is broken"]);

    for question in [["ip", "10.244.1.9"], ["why", "pod/web-9"]] {
        let run = ask(&kubeconfig, &question);
        assert_eq!(run.exit, 0, "{run:#?}");
        assert!(
            run.stdout.contains("by-hand") && run.stdout.contains("cannot list Node"),
            "{run:#?}"
        );
    }
}

#[test]
fn a_namespace_narrows_the_lists_and_a_misspelt_one_is_refused() {
    let (api, folder) = cluster();
    assert_eq!(
        live(&api.kubeconfig(folder.path()), &["-n", "shop"]).findings(),
        set([FAULT])
    );
    assert_eq!(api.state().count_requests("/api/v1/pods"), 0);
    live(&api.kubeconfig(folder.path()), &["-n", "shopp"])
        .assert_refused(&["no namespace `shopp`"]);
}

#[test]
fn a_lag_finding_is_read_again() {
    let (api, folder) = cluster();
    api.state().put(&slice(
        "lagging",
        &[(&pod("gone-0", "10.244.1.20", PodState::Ready), true)],
    ));
    let run = live(&api.kubeconfig(folder.path()), &[]);
    assert_eq!(
        run.findings(),
        set([FAULT, "endpoint-target-missing EndpointSlice shop/lagging"])
    );
    assert_eq!(run.json()["summary"]["objects"]["Pod"], 5);
    assert_eq!(
        api.state()
            .count_requests("/namespaces/shop/endpointslices"),
        1
    );
}

#[cfg(feature = "kubewarden")]
#[test]
fn a_kubewarden_policys_resources_are_found_by_discovery() {
    use crate::kubewarden::{annotated, pod_metadata};

    let (api, folder) = cluster();
    let mut metadata = pod_metadata();
    metadata["rules"][0]["apiGroups"] = json!(["*"]);
    let module = write(
        folder.path(),
        "stock.wasm",
        annotated(crate::guests::sdk_module(), &metadata),
    );
    let policy = json!({"stock": {"module": module, "settings": {"role": "require-team"}}});
    let run = live(
        &api.kubeconfig(folder.path()),
        &[&crate::guests::policies_flag(folder.path(), policy)],
    );
    assert_eq!(
        (run.findings().len(), &run.json()["summary"]["objects"]),
        (5, &json!({"Pod": 5}))
    );
}

#[test]
fn credentials_come_from_a_plugin_and_from_any_file_that_kubeconfig_lists() {
    let (api, folder) = cluster();
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": MOCK_TOKEN}});
    let plugin = write(folder.path(), "plugin", format!("echo '{credential}'\n"));
    let exec = json!({"apiVersion": version, "command": "sh", "args": [plugin], "interactiveMode": "Never"});
    let files = std::env::join_paths([
        folder.path().join("absent"),
        api.kubeconfig_for(folder.path(), json!({"exec": exec})),
    ]);
    let run = Run::of(
        command()
            .env("KUBECONFIG", files.unwrap())
            .args(["check", "--live", "--format=json"]),
        b"",
    );
    assert_eq!(run.findings(), set([FAULT]));
}

#[test]
fn a_cluster_that_cannot_be_read_is_exit_2_with_the_cause() {
    let (api, folder) = cluster();
    live(
        &api.kubeconfig_for(folder.path(), json!({"token": "wrong"})),
        &[],
    )
    .assert_refused(&["credentials"]);
    live(&api.kubeconfig(folder.path()), &["--context=lap"])
        .assert_refused(&["did you mean `lab`"]);
    live(&folder.path().join("absent"), &[]).assert_refused(&["absent"]);
    check(["--live"]).assert_refused(&["no kubeconfig"]);

    let broken = live(
        &write(
            folder.path(),
            "broken",
            "users:\n- user: {token: secret-word\n",
        ),
        &[],
    );
    broken.assert_refused(&["broken"]);
    assert!(!broken.stderr.contains("secret-word"), "{broken:?}");

    let closed = format!(
        "http://{}",
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    );
    live(
        &write(
            folder.path(),
            "closed",
            kubeconfig(json!({"server": closed}), json!({})),
        ),
        &[],
    )
    .assert_refused(&[&closed]);
}

fn unlocated(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(unlocated).collect(),
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| *name != "location")
            .map(|(name, value)| (name, unlocated(value)))
            .collect(),
        scalar => scalar.clone(),
    }
}

#[test]
fn a_real_cluster_gives_the_findings_of_its_dump() {
    let Some(lab) = Lab::start(Release::New) else {
        return;
    };
    lab.create(&crate::lab::objects::service("web"));
    lab.run_pod("web-0", "10.244.1.10");
    lab.report("web-0", "10.244.1.10", PodState::Unready);
    lab.await_published("web", &[("10.244.1.10", false)]);
    lab.report("web-0", "10.244.1.10", PodState::Evicted);
    for name in ["db-0", "db-1"] {
        lab.run_pod(name, "10.244.1.10");
    }
    // These sort first, and push the faults onto the second page.
    std::thread::scope(|scope| {
        let lab = &lab;
        for part in 0..5 {
            scope.spawn(move || {
                (0..100).for_each(|n| {
                    drop(lab.create(&pod(&format!("a-{part}-{n}"), "", PodState::Unready)))
                })
            });
        }
    });

    let now = format!(
        "--now={}",
        k8s_openapi::jiff::Timestamp::now() + std::time::Duration::from_secs(3600)
    );
    let dump = lab.kubectl(
        &[
            "get",
            "all,nodes,endpoints,endpointslices,events",
            "-A",
            "-o",
            "json",
        ],
        "",
    );
    let dumped = check_stdin(["--complete", &now, "-"], dump.stdout.as_bytes());
    let read = live(&lab.kubeconfig("admin"), &[&now]);
    // A live run's commands name the cluster.
    let flag = format!(" --kubeconfig={}", lab.kubeconfig("admin").display());
    let findings = |run: &Run| unlocated(&run.json()["findings"]).to_string();
    assert!(findings(&read).contains(&flag));
    assert_eq!(findings(&read).replace(&flag, ""), findings(&dumped));
    assert_eq!(
        (read.exit, &read.json()["summary"]["objects"]["Pod"]),
        (1, &json!(503))
    );
    let planted = set([
        "endpoint-ip-reused Endpoints shop/web",
        "duplicate-pod-ip Pod shop/db-1",
    ]);
    assert!(read.findings().is_superset(&planted), "{read:#?}");

    let readable = "--resource=pods,services,endpoints,endpointslices.discovery.k8s.io";
    assert_eq!(
        lab.kubectl(
            &["create", "clusterrole", "no-nodes", "--verb=list", readable],
            ""
        )
        .exit,
        0
    );
    assert_eq!(
        lab.kubectl(
            &[
                "create",
                "clusterrolebinding",
                "guest",
                "--clusterrole=no-nodes",
                "--user=guest"
            ],
            ""
        )
        .exit,
        0
    );
    crate::lab::wait_until("the role to apply", || {
        lab.request("guest", "GET", "/api/v1/services", &Value::Null)
            .is_ok()
    });
    let limited = live(&lab.kubeconfig("guest"), &[&now]);
    let rule = limited.rule("host-network-ip-mismatch");
    assert!(
        rule["status"] == "skipped" && rule["reason"].to_string().contains("nodes is forbidden"),
        "{rule}"
    );
    assert!(limited.findings().is_superset(&planted), "{limited:#?}");

    let impersonated = live(&lab.kubeconfig("admin"), &[&now, "--as=guest"]);
    let rule = impersonated.rule("host-network-ip-mismatch");
    assert_eq!(rule["status"], "skipped", "{rule}");
}
