//! Repositories for Flux and Argo CD: what is not checked, what Flux patches, and what is not a manifest.

use std::fs;

use serde_json::{Value, json};

use super::{WRONG_PORT, check_in, deployment, mentions, repository_with, service};
use crate::harness::{Run, command, fixture, set, write};

const CHART: &str = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";

fn custom(api_version: &str, kind: &str, name: &str, spec: Value) -> String {
    let object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    serde_saphyr::to_string(&object).unwrap() + "---\n"
}

fn helm_release(name: &str) -> String {
    custom(
        "helm.toolkit.fluxcd.io/v2",
        "HelmRelease",
        name,
        json!({"interval": "10m"}),
    )
}

fn application(name: &str, source: Value) -> String {
    custom(
        "argoproj.io/v1alpha1",
        "Application",
        name,
        json!({"source": source}),
    )
}

fn text_report(files: &[(&str, &str)]) -> String {
    let root = repository_with(files);
    Run::of(command().current_dir(root.path()).args(["check", "."]), b"").stdout
}

#[test]
fn the_summary_counts_the_releases_applications_and_charts_that_were_not_checked() {
    let applications = [
        application("checked", json!({"path": "web"})),
        application(
            "changed",
            json!({"path": "web", "kustomize": {"namePrefix": "a-"}}),
        ),
        application("unrendered", json!({"path": "chart"})),
        application("elsewhere", json!({"path": "absent"})),
        application("remote", json!({"chart": "redis"})),
    ];
    let files = [
        (
            "web/app.yaml",
            &*(service("web", "http") + &deployment("web", "http")),
        ),
        (
            "base/releases.yaml",
            &(helm_release("wiki") + &helm_release("photos")),
        ),
        (
            "base/kustomization.yaml",
            "resources: [releases.yaml]\nhelmCharts: [{name: db}]\n",
        ),
        (
            "dev/kustomization.yaml",
            "resources: [../base]\nnamespace: dev\n",
        ),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\nnamespace: prod\n",
        ),
        ("argo/applications.yaml", &applications.concat()),
        ("chart/Chart.yaml", CHART),
        ("chart/charts/inner/Chart.yaml", CHART),
    ];
    let run = check_in(repository_with(&files).path(), &["."], b"");
    assert_eq!(
        run.json()["summary"]["unchecked"],
        json!({"helmReleases": 2, "applications": 4, "charts": 2})
    );
    let text = text_report(&files);
    assert!(
        text.contains("Not checked: 2 HelmReleases, 4 Argo CD Applications, 2 charts. --render"),
        "{text}"
    );
    assert!(!text_report(&files[..1]).contains("Not checked"));
}

#[test]
fn a_run_in_which_no_rule_could_run_says_so_first_with_what_would_help() {
    for (file, advice) in [
        (("chart/Chart.yaml", CHART), "--render"),
        (("releases.yaml", &*helm_release("wiki")), "podsane check -"),
    ] {
        let text = text_report(&[file]);
        let first = text.lines().next().unwrap();
        assert!(
            first.starts_with("Nothing was checked") && first.contains(advice),
            "{text}"
        );
    }
}

#[test]
fn the_patches_of_a_flux_kustomization_make_a_finding_in_its_path_uncertain() {
    let broken = service("web", "htp") + &deployment("web", "http");
    let patch = |kind: &str| json!([{"target": {"kind": kind}, "patch": "[]"}]);
    for (spec, is_certain) in [
        (json!({"path": "./apps/web"}), true),
        (
            json!({"path": "./apps/web", "patches": patch("Deployment")}),
            false,
        ),
        (json!({"path": "apps", "patches": patch("Deploy.*")}), false),
        (
            json!({"path": "apps/web", "components": ["../metrics"]}),
            false,
        ),
        (
            json!({"path": "./apps/web", "patches": patch("HelmRelease")}),
            true,
        ),
        (
            json!({"path": "./clusters", "patches": patch("Deployment")}),
            true,
        ),
        (
            json!({"path": "./", "sourceRef": {"name": "other"}, "patches": patch("Deployment")}),
            true,
        ),
        (
            json!({"path": "./", "sourceRef": {"name": "flux-system"}, "patches": patch("Deployment")}),
            false,
        ),
    ] {
        let flux = custom(
            "kustomize.toolkit.fluxcd.io/v1",
            "Kustomization",
            "web",
            spec.clone(),
        );
        let root = repository_with(&[
            ("apps/web/app.yaml", &broken),
            ("apps/web/kustomization.yaml", "resources: [app.yaml]\n"),
            ("clusters/web.yaml", &flux),
        ]);
        let run = check_in(root.path(), &["."], b"");
        let severity = if is_certain { "error" } else { "info" };
        assert_eq!(run.json()["findings"][0]["severity"], severity, "{spec}");
        assert!(is_certain || mentions(&run, "flux build"), "{spec}");
    }
}

#[test]
fn a_file_that_a_kustomization_lists_is_read_although_gitignore_hides_it() {
    let root = repository_with(&[
        (".gitignore", "generated/\n*.gen\n"),
        (
            "kustomization.yaml",
            "resources: [generated/base, deployment.gen]\n",
        ),
        ("deployment.gen", &deployment("web", "http")),
        (
            "generated/base/kustomization.yaml",
            "resources: [service.yaml]\n",
        ),
        ("generated/base/service.yaml", &service("web", "htp")),
    ]);
    let run = check_in(root.path(), &["."], b"");
    assert_eq!(run.findings(), set([WRONG_PORT]), "{run:#?}");
    assert_eq!(run.json()["notes"], json!([]));

    write(root.path(), "generated/unlisted.yaml", service("db", "sql"));
    let run = check_in(root.path(), &["."], b"");
    assert!(mentions(&run, "left out by .gitignore"), "{run:#?}");
    assert_eq!(run.json()["summary"]["objects"]["Service"], 1);

    let run = check_in(root.path(), &[".", "--exclude=service.yaml"], b"");
    assert_eq!(run.findings(), set([]));
}

#[test]
fn with_manifests_only_no_fixture_fails_the_gate_or_brings_advice_to_run_kubectl() {
    let root = repository_with(&[(
        "app.yaml",
        &(service("web", "http") + &deployment("web", "http")),
    )]);
    let dump = fs::read(fixture("control-plane/1.23.6-evicted-ip-reuse.json")).unwrap();
    write(root.path(), "testdata/cut.json", &dump[..dump.len() / 2]);
    write(
        root.path(),
        "testdata/dump.json.zst",
        zstd::encode_all(&dump[..], 1).unwrap(),
    );
    for folder in ["history", "kube-proxy", "tables"] {
        std::os::unix::fs::symlink(fixture(folder), root.path().join(folder)).unwrap();
    }
    assert_eq!(check_in(root.path(), &["."], b"").exit, 2);

    for format in ["text", "json", "sarif", "junit"] {
        let args = ["check", ".", "--manifests-only", "-v", "--format", format];
        let run = Run::of(command().current_dir(root.path()).args(args), b"");
        assert_eq!(run.exit, 0, "{run:#?}");
        let report = run.stdout;
        assert!(
            report.contains("--manifests-only leaves that out"),
            "{report}"
        );
        // SARIF also has the text of each rule, which may name a command.
        assert!(
            !report.contains("Run: ") && (format == "sarif" || !report.contains("kubectl get")),
            "{report}"
        );
    }
    let run = check_in(root.path(), &["--manifests-only", "."], b"");
    assert_eq!(
        run.json()["summary"]["objects"],
        json!({"Deployment": 1, "Service": 1})
    );
}
