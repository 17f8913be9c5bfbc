//! The metrics, the chart's alerts and its dashboard, as the real promtool judges them.

use std::process::Command;

use tempfile::TempDir;

use super::helm::Rendered;
use super::server::Server;
use super::*;
use crate::harness::{Run, fixture, program};
use crate::lab::{MockApi, items};

#[track_caller]
fn promtool(program: &Path, folder: &Path, args: &[&str], stdin: &str) {
    let run = Run::of(
        Command::new(program).current_dir(folder).args(args),
        stdin.as_bytes(),
    );
    assert_eq!(run.exit, 0, "{run:#?}");
}

#[test]
fn the_alerts_fire_when_they_should() {
    let Some((helm, program)) = program("helm").zip(program("promtool")) else {
        return;
    };
    let chart = Rendered::with(&helm, &["alerts.enabled=true"]);
    let folder = TempDir::new().unwrap();
    write(
        folder.path(),
        "alerts.yaml",
        chart.at("PrometheusRule", "/spec").to_string(),
    );
    let tests = std::fs::read_to_string(fixture("alert-tests.yaml")).unwrap();
    write(folder.path(), "tests.yaml", &tests);
    promtool(
        &program,
        folder.path(),
        &["test", "rules", "tests.yaml"],
        "",
    );
    for rule in items(chart.at("PrometheusRule", "/spec/groups/0/rules")) {
        assert!(
            tests.contains(&format!("alertname: {}", rule["alert"].as_str().unwrap())),
            "{rule} has no test"
        );
    }
}

#[test]
fn a_finished_pod_is_urgent_only_while_it_gets_traffic() {
    let listing = |is_ready| {
        let mut slice = objects::slice(
            "web-abcde",
            &[(&evicted_pod(), is_ready), (&live_pod(), true)],
        );
        slice["metadata"]["labels"] = json!({"kubernetes.io/service-name": "web"});
        slice
    };
    let api = MockApi::start(&[
        objects::node(),
        objects::service("web"),
        evicted_pod(),
        live_pod(),
        listing(false),
    ]);
    let folder = TempDir::new().unwrap();
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let server = Server::plain(&[&kubeconfig, "--settle=0s", "--scan-interval=200ms"]);
    server.await_metric("namespace_findings", &[TERMINAL_POD, "error"], 1.0);
    assert_eq!(server.metric("urgent_findings", &[TERMINAL_POD]), None);

    api.state().put(&listing(true));
    server.await_metric("urgent_findings", &[TERMINAL_POD, "shop"], 1.0);
}

#[test]
fn the_metrics_are_well_formed_and_have_all_that_the_alerts_and_the_dashboard_ask_for() {
    let Some((helm, program)) = program("helm").zip(program("promtool")) else {
        return;
    };
    let settings = [
        "webhook.enabled=true",
        "alerts.enabled=true",
        "dashboard.enabled=true",
    ];
    let chart = Rendered::with(&helm, &settings);
    let folder = TempDir::new().unwrap();
    let api = MockApi::start(&[
        objects::node(),
        evicted_pod(),
        objects::slice("web", &[(&evicted_pod(), true)]),
    ]);
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let server = Server::plain(&[&kubeconfig, "--settle=0s", "--reports"]);
    server.validate("podsane", &faulty_review());
    server.await_metric("write_failing", &["reports"], 1.0);
    assert!(
        server.await_logged("writes are failing", 1)[0]["reason"]
            .as_str()
            .unwrap()
            .contains("install its CRDs")
    );
    promtool(
        &program,
        folder.path(),
        &["check", "metrics"],
        &server.classic_metrics(),
    );

    let dashboard: Value = serde_json::from_str(
        chart
            .at("ConfigMap", "/data/podsane.json")
            .as_str()
            .unwrap(),
    )
    .unwrap();
    let targets = items(&dashboard["panels"])
        .into_iter()
        .flat_map(|panel| items(&panel["targets"]));
    let queries: Vec<_> = targets
        .map(|target| {
            target["expr"]
                .as_str()
                .unwrap()
                .replace("$__rate_interval", "5m")
        })
        .collect();
    let rules: Vec<_> = (0..)
        .zip(&queries)
        .map(|(n, query)| json!({"record": format!("panel_{n}"), "expr": query}))
        .collect();
    write(
        folder.path(),
        "queries.yaml",
        json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string(),
    );
    promtool(
        &program,
        folder.path(),
        &["check", "rules", "queries.yaml"],
        "",
    );

    let metrics = server.probe("/metrics").1;
    let exists = |name: &str| {
        metrics
            .lines()
            .any(|line| line.split(['{', ' ']).next() == Some(name))
    };
    let alerts = items(chart.at("PrometheusRule", "/spec/groups/0/rules"))
        .into_iter()
        .map(|rule| rule["expr"].to_string());
    for query in queries
        .into_iter()
        .chain(alerts)
        .chain([dashboard["templating"]["list"][1]["query"].to_string()])
    {
        let words = query.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
        let named: Vec<_> = words.filter(|word| word.starts_with("podsane_")).collect();
        assert!(
            !named.is_empty() && named.into_iter().all(exists),
            "{query}\n{metrics}"
        );
    }
}
