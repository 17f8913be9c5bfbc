//! Kubeconfigs and servers with which kubectl works, and kinds that few clusters serve.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use podsane_cluster::{Api, ClusterCache, ClusterOptions, Live};
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use podsane_objects::store::{Coverage, Snapshot};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::*;
use crate::lab::pki::Authority;
use crate::lab::wait_until;

fn status(code: u16, headers: &str, message: &str) -> String {
    let body = json!({"kind": "Status", "status": "Failure", "code": code, "message": message});
    format!("HTTP/1.1 {code} Mock\r\n{headers}Connection: close\r\n\r\n{body}")
}

#[test]
fn a_list_goes_on_after_a_lost_connection_or_a_servers_error() {
    let (api, folder) = cluster();
    let cut_short = "HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n{\"items\": [".to_owned();
    api.state().scripted = vec![
        ("GET /api/v1 ", String::new()),
        ("/pods?limit=500&continue=2", String::new()),
        ("/pods?limit=500&continue=4", cut_short),
        (
            "/endpointslices?limit",
            status(500, "Retry-After: 1\r\n", "etcd is busy"),
        ),
    ];
    let run = live(&api.kubeconfig(folder.path()), &[]);
    assert_eq!(
        (run.findings(), &run.json()["summary"]["objects"]["Pod"]),
        (set([FAULT]), &json!(5))
    );
    assert_eq!(api.state().scripted, []);
}

#[test]
fn a_lasting_503_is_told_in_the_servers_words() {
    let (api, folder) = cluster();
    api.state().scripted = vec![("GET /api ", status(503, "", "down for maintenance")); 100];
    live(&api.kubeconfig(folder.path()), &[]).assert_refused(&["503: down for maintenance"]);
}

#[test]
fn a_token_file_may_end_in_a_newline() {
    let (api, folder) = cluster();
    write(folder.path(), "token", format!("{MOCK_TOKEN}\r\n"));
    let user = json!({"token": "", "tokenFile": "token"});
    assert_eq!(
        live(&api.kubeconfig_for(folder.path(), user), &[]).findings(),
        set([FAULT])
    );
}

#[test]
fn a_plugin_runs_once_and_also_beside_empty_fields() {
    let (api, folder) = cluster();
    let version = "client.authentication.k8s.io/v1";
    let user = |script: &str| {
        let runs = json!([{"name": "RUNS", "value": folder.path().join("runs")}]);
        let exec = json!({"apiVersion": version, "command": "sh", "args": ["-c", script], "env": runs, "interactiveMode": "Never"});
        api.kubeconfig_for(
            folder.path(),
            json!({"token": "", "tokenFile": "", "exec": exec}),
        )
    };
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": MOCK_TOKEN}});
    let script = format!(r#"echo "$KUBERNETES_EXEC_INFO" >>"$RUNS"; echo '{credential}'"#);
    assert_eq!(live(&user(&script), &[]).findings(), set([FAULT]));
    let asked: Value =
        serde_json::from_slice(&fs::read(folder.path().join("runs")).unwrap()).unwrap();
    assert_eq!(
        asked,
        json!({"apiVersion": version, "kind": "ExecCredential", "spec": {"interactive": false}})
    );

    live(&user("echo please log in >&2; exit 1"), &[])
        .assert_refused(&["please log in", "plugin `sh` failed"]);
    let garbled = live(&user("echo secret-word"), &[]);
    garbled.assert_refused(&["ExecCredential"]);
    assert!(!garbled.stderr.contains("secret-word"));
}

#[test]
fn loopback_is_reached_directly_unless_the_kubeconfig_names_a_proxy() {
    let (api, folder) = cluster();
    let proxy = MockApi::start(&[node()]);
    let through = |cluster: Value| {
        let file = write(
            folder.path(),
            "kubeconfig",
            kubeconfig(cluster, json!({"token": MOCK_TOKEN})),
        );
        let mut command = command();
        command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, proxy.address.to_string())));
        command
            .env("NO_PROXY", ",127.0.0.1:1,")
            .env("KUBECONFIG", file);
        Run::of(command.args(["check", "--live", "--format=json"]), b"").findings()
    };
    let server = format!("http://{}", api.address);
    assert_eq!(
        (
            through(json!({"server": server})),
            proxy.state().requests.len()
        ),
        (set([FAULT]), 0)
    );
    assert_eq!(
        through(json!({"server": server, "proxy-url": format!("http://{}", proxy.address)})),
        set([])
    );
    assert!(
        proxy
            .state()
            .count_requests(&format!("CONNECT {}", api.address))
            > 0
    );
}

#[test]
fn a_version_1_client_certificate_is_named_with_a_way_round() {
    let (api, folder) = cluster();
    let identity = Authority::new("lab").issue();
    let mut der = CertificateDer::from_pem_slice(identity.certificate.as_bytes())
        .unwrap()
        .to_vec();
    let version_3 = der
        .windows(5)
        .position(|bytes| bytes == [0xa0, 3, 2, 1, 2])
        .unwrap();
    der[version_3 + 4] = 0;
    let pem = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        BASE64_STANDARD.encode(der)
    );
    let [certificate, key] = [pem, identity.key].map(|pem| BASE64_STANDARD.encode(pem));
    let user = json!({"client-certificate-data": certificate, "client-key-data": key});
    live(&api.kubeconfig_for(folder.path(), user), &[])
        .assert_refused(&["X.509 version 1", "kubectl proxy"]);
}

/// Pods, and slices as if they were an add-on's.
fn with_optional_slices() -> (Selection, GroupKind) {
    let slices = GroupKind::new("discovery.k8s.io", "EndpointSlice");
    let need = |kind, optional| Selected {
        kinds: KindPattern::One(kind),
        mask: Mask::of([]),
        live: true,
        optional,
    };
    (
        Selection(vec![
            need(GroupKind::new("", "Pod"), false),
            need(slices.clone(), true),
        ]),
        slices,
    )
}

#[test]
fn an_optional_kind_is_empty_where_it_is_not_served_and_stops_nothing_where_it_fails() {
    let (selection, slices) = with_optional_slices();
    let coverage = |snapshot: Snapshot| {
        snapshot
            .scope
            .into_iter()
            .find(|scope| scope.kind == slices)
            .unwrap()
            .coverage
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for case in ["absent", "forbidden", "failing"] {
        let (api, folder) = cluster();
        match case {
            "absent" => api.state().serves_no_slices = true,
            "forbidden" => drop(api.state().forbidden.insert("endpointslices")),
            _ => drop(api.state().failing.insert("endpointslices")),
        }
        let options = ClusterOptions {
            kubeconfig: Some(api.kubeconfig(folder.path())),
            ..ClusterOptions::default()
        };
        let mut live = Live::connect(&options, &selection, None).unwrap();
        live.read_all(None);
        live.reread(&set(["shop"]));
        let read = live.snapshot();
        let client = runtime.block_on(Api::new(&options)).unwrap();
        let cache = ClusterCache::start(&client, &selection, &[], None, runtime.handle());
        wait_until("every kind to be synced", || {
            cache.store.stale_kinds().is_empty()
        });

        for coverage in [read, cache.store.snapshot().unwrap()].map(coverage) {
            assert_eq!(
                coverage == Coverage::Complete,
                case == "absent",
                "{case}: {coverage:?}"
            );
        }
        assert_eq!(cache.lacks(&slices), case == "absent");
        assert_eq!(
            api.state().count_requests("discovery.k8s.io") == 0,
            case == "absent"
        );
    }
}
