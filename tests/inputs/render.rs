//! `--render`, and piped output, with the real programs.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{WRONG_PORT, check_in, deployment, location, mentions, repository_with, service};
use crate::harness::{Run, command, program, set};

const CHART: &str = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
const RENAMES_PORT: &str = "resources: [../base]\nnamePrefix: p-\npatches:\n- target: {kind: Deployment}\n  \
    patch: '- {op: replace, path: /spec/template/spec/containers/0/ports/0/name, value: web}'\n";
const PATCHED_PORT: &str = "target-port-missing Service default/p-web";

fn kustomized(more: &[(&str, &str)]) -> tempfile::TempDir {
    let files = [
        (
            "app/base/kustomization.yaml",
            "resources: [service.yaml, deployment.yaml]\n",
        ),
        ("app/base/service.yaml", &service("web", "http")),
        ("app/base/deployment.yaml", &deployment("web", "http")),
        ("app/prod/kustomization.yaml", RENAMES_PORT),
    ];
    repository_with(&[&files, more].concat())
}

fn charted(more: &[(&str, &str)]) -> tempfile::TempDir {
    let files = [
        ("charts/folder/Chart.yaml", CHART),
        ("charts/folder/values.yaml", "port: htp\n"),
        (
            "charts/folder/templates/service.yaml",
            &format!(
                "{{{{/* Two lines\nof comment. */}}}}\n{}",
                service("web", "{{ .Values.port }}")
            ),
        ),
        (
            "charts/folder/templates/deployment.yaml",
            &deployment("web", "http"),
        ),
    ];
    repository_with(&[&files, more].concat())
}

fn render_with_path(root: &Path, path: &Path) -> Run {
    Run::of(
        command().current_dir(root).env("PATH", path).args([
            "check",
            "--format=json",
            "--render",
            ".",
        ]),
        b"",
    )
}

#[test]
fn a_fault_that_a_patch_makes_is_found_at_its_source_line() {
    let Some(kustomize) = program("kustomize") else {
        return;
    };
    let root = kustomized(&[]);
    assert_eq!(check_in(root.path(), &["."], b"").findings(), set([]));
    let rendered = check_in(&root.path().join("app"), &["--render", "prod"], b"");

    let with_origins = format!("{RENAMES_PORT}buildMetadata: [originAnnotations]\n");
    let other = [
        ("db/base/service.yaml", &*service("db", "sql")),
        ("db/prod/kustomization.yaml", ""),
    ];
    let root = kustomized(
        &[
            &other[..],
            &[("app/prod/kustomization.yaml", &with_origins)],
        ]
        .concat(),
    );
    let output = Command::new(kustomize)
        .arg("build")
        .arg(root.path().join("app/prod"))
        .output()
        .unwrap();
    for run in [rendered, check_in(root.path(), &["-"], &output.stdout)] {
        assert_eq!(
            (run.exit, run.findings()),
            (1, set([PATCHED_PORT])),
            "{run:#?}"
        );
        assert_eq!(
            location(&run),
            json!({"path": "app/base/service.yaml", "line": 9})
        );
    }
}

#[test]
fn kubectl_stands_in_for_kustomize() {
    let Some(tools) = std::env::var_os("PODSANE_TEST_KUBERNETES_NEW")
        .or_else(|| crate::harness::left_out("kubernetes"))
    else {
        return;
    };
    let run = render_with_path(kustomized(&[]).path(), tools.as_ref());
    assert_eq!(
        (run.exit, run.findings()),
        (1, set([PATCHED_PORT])),
        "{run:#?}"
    );
}

#[test]
fn a_chart_is_located_in_its_folder_at_the_line_of_the_template() {
    let Some(helm) = program("helm") else { return };
    let library = format!("{CHART}type: library\n").replace("shop", "common");
    let root = charted(&[
        ("charts/common/Chart.yaml", &library),
        (
            "charts/common/templates/_a.tpl",
            "{{ define \"a\" }}{{ end }}",
        ),
    ]);
    let output = Command::new(helm)
        .arg("template")
        .arg(root.path().join("charts/folder"))
        .output()
        .unwrap();
    for run in [
        check_in(root.path(), &["--render", "."], b""),
        check_in(root.path(), &["-"], &output.stdout),
    ] {
        assert_eq!(
            (run.exit, run.findings(), &run.json()["notes"]),
            (1, set([WRONG_PORT]), &json!([])),
            "{run:#?}"
        );
        assert_eq!(
            location(&run),
            json!({"path": "charts/folder/templates/service.yaml", "line": 11})
        );
        assert_eq!(
            run.json()["summary"]["objects"],
            json!({"Deployment": 1, "Service": 1})
        );
    }
}

#[test]
fn a_unit_that_fails_is_named_with_the_programs_message_and_hides_no_other() {
    let Some(_) = program("helm").and(program("kustomize")) else {
        return;
    };
    let root = charted(&[
        ("a/kustomization.yaml", "resources: [gone.yaml]\n"),
        ("b/Chart.yaml", CHART),
        ("b/templates/x.yaml", "{{ fail \"set a password\" }}"),
    ]);
    let run = check_in(root.path(), &["--render", "."], b"");
    run.assert_refused(&[
        "a/kustomization.yaml: cannot be rendered",
        "gone.yaml",
        "b/Chart.yaml: cannot be rendered",
        "set a password",
    ]);
    assert_eq!(run.findings(), set([WRONG_PORT]));
}

#[test]
fn a_missing_program_is_said_once() {
    let root = charted(&[
        ("a/kustomization.yaml", "resources: []\n"),
        ("b/kustomization.yaml", "resources: []\n"),
    ]);
    let run = render_with_path(root.path(), root.path());
    run.assert_refused(&[
        "--render needs `helm`",
        "--render needs `kustomize` or `kubectl`",
    ]);
    assert_eq!(
        run.json()["problems"].as_array().unwrap().len(),
        2,
        "{run:#?}"
    );
}

#[test]
fn a_variable_that_is_filled_in_later_is_no_fault() {
    let Some(_) = program("kustomize") else {
        return;
    };
    let root = kustomized(&[("app/base/service.yaml", &service("web", "${PORT}"))]);
    let run = check_in(root.path(), &["--render", "."], b"");
    assert!(
        run.exit == 0 && mentions(&run, "still has a placeholder"),
        "{run:#?}"
    );
}

#[test]
fn a_fault_is_reported_once_with_the_values_that_show_it() {
    let Some(_) = program("helm") else { return };
    let root = charted(&[
        ("charts/folder/values.yaml", "port: http\n"),
        ("charts/folder/ci/a,b-values.yaml", "port: htp\n"),
        ("charts/folder/ci/also-values.yaml", "port: htp\n"),
        ("charts/folder/ci/right-values.yaml", "other: 1\n"),
        ("charts/folder/ci/lint.yaml", "port: unused\n"),
    ]);
    let report = check_in(root.path(), &["--render", "."], b"").json();
    let units = [
        "charts/folder (ci/a,b-values.yaml)",
        "charts/folder (ci/also-values.yaml)",
    ];
    assert_eq!(report["summary"]["errors"], 1, "{report:#}");
    assert_eq!(report["findings"][0]["units"], json!(units));

    // The user's arguments win over the chart's files.
    let args = ["--render", "--helm-arg", "--set=port=http", "."];
    assert_eq!(check_in(root.path(), &args, b"").exit, 0);
    check_in(root.path(), &args[1..], b"").assert_refused(&["--render"]);
}

#[test]
fn a_chart_with_a_required_value_is_fine_if_its_own_values_render() {
    let Some(_) = program("helm") else { return };
    let required = "# {{ required \"name the mode\" .Values.mode }}\n";
    let mut files = vec![
        ("charts/folder/values.yaml", "port: http\n"),
        ("charts/folder/templates/mode.yaml", required),
    ];
    let render = |files: &[(&str, &str)]| check_in(charted(files).path(), &["--render", "."], b"");
    let run = render(&files);
    run.assert_refused(&["name the mode", "--helm-arg"]);
    assert_eq!(run.json()["summary"]["unchecked"]["charts"], 1);

    files.push(("charts/folder/ci/one-values.yaml", "mode: one\n"));
    let run = render(&files);
    assert!(
        run.exit == 0 && mentions(&run, "only with those in ci/"),
        "{run:#?}"
    );
    assert_eq!(run.json()["summary"]["objects"]["Service"], 1);
    assert!(run.json()["summary"]["unchecked"].is_null());

    files.push(("charts/folder/ci/two-values.yaml", "port: http\n"));
    render(&files).assert_refused(&["cannot be rendered with ci/two-values.yaml"]);
}

#[test]
fn a_missing_dependency_is_one_problem_for_all_values() {
    let Some(_) = program("helm") else { return };
    let chart = format!(
        "{CHART}dependencies: [{{name: db, version: 1.0.0, repository: 'file://../db'}}]\n"
    );
    let root = charted(&[
        ("charts/folder/Chart.yaml", &chart),
        ("charts/folder/ci/one-values.yaml", "port: http\n"),
        ("charts/db/Chart.yaml", &CHART.replace("shop", "db")),
    ]);
    let run = check_in(root.path(), &["--render", "."], b"");
    run.assert_refused(&["--helm-arg=--dependency-update"]);
    assert_eq!(run.json()["problems"].as_array().unwrap().len(), 1);
}

#[test]
fn an_object_that_is_rendered_only_where_its_api_is_served_is_checked() {
    let Some(_) = program("helm") else { return };
    for api in [
        "monitoring.coreos.com/v1",
        "monitoring.coreos.com/v1/ServiceMonitor",
    ] {
        let monitor = format!(
            "{{{{ if .Capabilities.APIVersions.Has \"{api}\" }}}}\n\
             apiVersion: monitoring.coreos.com/v1\nkind: ServiceMonitor\nmetadata: {{name: web}}\n\
             spec: {{selector: {{}}, endpoints: [{{port: metrics}}]}}\n{{{{ end }}}}\n"
        );
        let root = charted(&[("charts/folder/templates/monitor.yaml", &monitor)]);
        let report = check_in(root.path(), &["--render", "."], b"").json();
        let kinds = report["summary"]["objects"].to_string();
        assert!(kinds.contains("ServiceMonitor"), "{api}: {kinds}");
    }
}

#[test]
fn a_failure_of_kustomize_names_the_flag_that_fixes_it() {
    let Some(_) = program("helm").and(program("kustomize")) else {
        return;
    };
    let outside = "resources: [../base/service.yaml, ../base/deployment.yaml]\n";
    // The chart is checked with the kustomization's values, and not with its own, in which the port is wrong.
    let with_chart = "helmGlobals: {chartHome: charts}\n\
        helmCharts: [{name: folder, releaseName: shop, valuesInline: {port: http}}]\n";
    for (root, flag) in [
        (
            kustomized(&[("app/prod/kustomization.yaml", outside)]),
            "--kustomize-arg=--load-restrictor=LoadRestrictionsNone",
        ),
        (
            charted(&[("kustomization.yaml", with_chart)]),
            "--kustomize-arg=--enable-helm",
        ),
    ] {
        check_in(root.path(), &["--render", "."], b"").assert_refused(&[flag]);
        let run = check_in(root.path(), &["--render", flag, "."], b"");
        assert_eq!(
            (run.exit, &run.json()["notes"]),
            (0, &json!([])),
            "{run:#?}"
        );
        assert!(run.json()["summary"]["objects"]["Service"].as_u64() > Some(0));
    }
}
