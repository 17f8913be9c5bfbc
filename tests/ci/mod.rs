//! podsane in a platform team's pipeline: Helm, Kustomize, annotations and suppressions.

mod baselines;
mod hook_and_action;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::guests::policies_flag;
use crate::harness::{Run, check, check_stdin, command, fixture, program, repository, set, write};

const BROKEN_PORT: &str = "target-port-missing Service default/web";

fn base(name: &str) -> String {
    fs::read_to_string(fixture("manifests/kustomize/base").join(name)).unwrap()
}

fn broken_service() -> String {
    base("service.yaml").replace("targetPort: http", "targetPort: htp")
}

fn manifests_with(service: &str) -> TempDir {
    let folder = tempdir().unwrap();
    write(folder.path(), "deployment.yaml", base("deployment.yaml"));
    write(folder.path(), "service.yaml", service);
    folder
}

/// Each overlay puts the base, whose Service has a wrong port, into a namespace of the overlay's name.
pub fn overlays_of_broken_base(overlays: &[&str]) -> TempDir {
    let folder = tempdir().unwrap();
    write(
        folder.path(),
        "base/deployment.yaml",
        base("deployment.yaml"),
    );
    write(folder.path(), "base/service.yaml", broken_service());
    write(
        folder.path(),
        "base/kustomization.yaml",
        "resources: [deployment.yaml, service.yaml]",
    );
    overlays
        .iter()
        .for_each(|name| add_overlay(folder.path(), name));
    folder
}

fn add_overlay(folder: &Path, name: &str) {
    write(
        folder,
        &format!("{name}/kustomization.yaml"),
        format!("namespace: {name}\nresources: [../base]"),
    );
}

fn check_in(folder: &Path, args: &[&str]) -> Run {
    Run::of(
        command()
            .current_dir(folder)
            .args(["check", "--format=json", "."])
            .args(args),
        b"",
    )
}

pub fn succeed(command: &mut Command) -> String {
    let run = Run::of(command, b"");
    assert_eq!(run.exit, 0, "{run:#?}");
    run.stdout
}

#[test]
fn helm_output_is_checked_and_located_in_its_templates() {
    let Some(helm) = program("helm") else { return };
    let lint = |values: &[&str]| {
        check_stdin(
            ["-"],
            succeed(
                Command::new(&helm)
                    .arg("template")
                    .arg(fixture("manifests/chart"))
                    .args(values),
            )
            .as_bytes(),
        )
    };
    assert_eq!((lint(&[]).exit, lint(&[]).findings()), (0, set([])));
    assert_eq!(
        lint(&["--set=selector=wbe"]).findings(),
        set(["service-selects-nothing Service default/web"])
    );
    let run = lint(&["--set=portName=web"]);
    assert_eq!((run.exit, run.findings()), (1, set([BROKEN_PORT])));
    assert_eq!(
        run.json()["findings"][0]["location"]["path"],
        "shop/templates/service.yaml"
    );
}

#[test]
fn kustomize_output_is_checked_and_located_at_its_origin() {
    let Some(kustomize) = program("kustomize") else {
        return;
    };
    let lint = |overlay| {
        let built = succeed(
            Command::new(&kustomize)
                .arg("build")
                .arg(fixture("manifests/kustomize/overlays").join(overlay)),
        );
        check_stdin(["-"], built.as_bytes())
    };
    assert_eq!(
        (lint("staging").exit, lint("staging").findings()),
        (0, set([]))
    );
    let run = lint("production");
    assert_eq!(
        run.findings(),
        set(["target-port-missing Service production/web"])
    );
    assert_eq!(
        run.json()["findings"][0]["location"]["path"],
        "tests/fixtures/manifests/kustomize/base/service.yaml"
    );
}

#[test]
fn a_finding_in_a_manifest_names_the_line_of_the_field() {
    let run = check_in(manifests_with(&broken_service()).path(), &[]);
    let location = &run.json()["findings"][0]["location"];
    assert!(location["path"].as_str().unwrap().ends_with("service.yaml"));
    assert_eq!(location["line"], 10);
}

fn report_on(folder: &Path, format: &str) -> Run {
    let args = ["check", ".", "--format", format];
    Run::of(command().current_dir(folder).args(args), b"")
}

#[test]
fn annotations_and_sarif_point_at_the_workload_too() {
    let folder = manifests_with(&broken_service());
    let annotations = report_on(folder.path(), "github").stdout;
    let places: Vec<_> = annotations
        .lines()
        .filter_map(|line| line.strip_prefix("::error file=")?.split(",title").next())
        .collect();
    assert_eq!(places, ["service.yaml,line=10", "deployment.yaml,line=1"]);

    let sarif = report_on(folder.path(), "sarif").json();
    crate::formats::assert_github_accepts(&sarif);
    let result = &sarif["runs"][0]["results"][0];
    let related = &result["relatedLocations"][0];
    let file = &related["physicalLocation"]["artifactLocation"]["uri"];
    assert_eq!(file, "deployment.yaml");
    let link = format!("]({})", related["id"]);
    assert!(result["message"]["text"].to_string().contains(&link));
}

#[test]
fn an_info_finding_is_no_annotation_and_no_gitlab_issue() {
    let elsewhere = base("service.yaml").replace("app: web", "team: another");
    let folder = manifests_with(&elsewhere);
    let report = report_on(folder.path(), "json").json();
    assert_eq!(report["summary"]["infos"], 1);
    let annotations = report_on(folder.path(), "github").stdout;
    assert!(!annotations.contains("::") && annotations.contains("1 info"));
    assert_eq!(report_on(folder.path(), "gitlab").json(), json!([]));
}

#[test]
fn githubs_limit_of_annotations_is_told_when_it_is_passed() {
    let annotations = |services: usize| {
        let named = |number| broken_service().replace("name: web", &format!("name: web-{number}"));
        let services: Vec<_> = (0..services).map(named).collect();
        let folder = manifests_with(&services.join("---\n"));
        report_on(folder.path(), "github").stdout
    };
    assert!(!annotations(5).contains("::notice"));
    assert!(
        annotations(6).contains("::notice title=podsane::GitHub shows only 10 of the 12 error")
    );
}

#[test]
fn a_manifest_is_checked_against_a_dump_and_replaces_its_namesake() {
    let dump = fixture("reports/named-target-port-unresolved.yaml");
    assert_eq!(
        check([&dump]).findings(),
        set(["target-port-missing Service docs/wiki"])
    );
    let fixed = "{apiVersion: v1, kind: Service, metadata: {name: wiki}, spec: {selector: {app: wiki}, ports: [{port: 80, targetPort: web}]}}";
    let run = check_stdin(
        ["--namespace=docs".as_ref(), "-".as_ref(), dump.as_os_str()],
        fixed.as_bytes(),
    );
    assert_eq!(
        (run.findings(), &run.json()["summary"]["objects"]["Service"]),
        (set([]), &json!(1))
    );
}

#[test]
fn suppressed_findings_are_counted_and_unused_suppressions_reported() {
    let annotated = broken_service().replace(
        "  name: web\n",
        "  name: web\n  annotations: {podsane/ignore: 'target-port-missing: a webhook adds it'}\n",
    );
    let folder = manifests_with(&annotated);
    let elsewhere = tempdir().unwrap();
    let ignore = json!([{"rule": "invalid-ip", "name": "legacy-*", "reason": "being retired"}]);
    let flag = policies_flag(
        elsewhere.path(),
        json!({"podsane": {"module": "builtin://podsane", "settings": {"ignore": ignore}}}),
    );
    let run = check_in(folder.path(), &[&flag]);
    let report = run.json();
    assert_eq!(
        (run.exit, run.findings(), &report["summary"]["suppressed"]),
        (0, set([]), &json!(1)),
        "{run:#?}"
    );
    assert_eq!(report["suppressed"][0]["reason"], "a webhook adds it");
    let notes = report["notes"]
        .as_array()
        .unwrap()
        .iter()
        .map(Value::to_string);
    let unused: Vec<_> = notes
        .filter(|note| note.contains("unused suppression"))
        .collect();
    assert!(
        matches!(&unused[..], [only] if only.contains("legacy-*")),
        "{unused:?}"
    );
}
