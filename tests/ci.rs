//! podsane in a platform team's pipeline: Helm, Kustomize, suppressions, baselines, the hook and the Action.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::guests::policies_flag;
use crate::harness::{Run, check, check_stdin, command, fixture, program, repository, set, write};
use crate::lab::objects::{PodState, pod, slice};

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

#[test]
fn with_a_baseline_only_new_findings_fail() {
    let folder = manifests_with(&broken_service());
    let folder = folder.path();
    assert_eq!(
        check_in(folder, &["--write-baseline=baseline.json"]).exit,
        0
    );
    let written: Value =
        serde_json::from_slice(&fs::read(folder.join("baseline.json")).unwrap()).unwrap();
    let entry = &written["findings"][0];
    let finding = &check_in(folder, &[]).json()["findings"][0];
    assert_eq!(
        [&written["podsaneBaseline"], &entry["key"], &entry["count"]],
        [&json!(2), &finding["key"], &json!(1)]
    );

    fs::remove_file(folder.join("service.yaml")).unwrap();
    write(
        folder,
        "moved.yaml",
        format!("# a new first line\n{}", broken_service()),
    );
    let run = check_in(folder, &["--baseline=baseline.json"]);
    assert_eq!(
        (run.exit, &run.json()["summary"]["baselined"]),
        (0, &json!(1))
    );

    write(
        folder,
        "new.yaml",
        broken_service().replace("name: web", "name: api"),
    );
    let run = check_in(folder, &["--baseline=baseline.json"]);
    assert_eq!(
        (run.exit, run.findings()),
        (1, set(["target-port-missing Service default/api"]))
    );

    write(folder, "moved.yaml", base("service.yaml"));
    assert!(
        check_in(folder, &["--baseline=baseline.json"])
            .stdout
            .contains("1 finding of the baseline did not occur")
    );
}

#[test]
fn the_first_released_baseline_still_opens_however_it_is_saved() {
    let text = fs::read_to_string(fixture("stored/baseline-1.json"))
        .unwrap()
        .replace('\n', "\r\n");
    let folder = manifests_with(&broken_service());
    write(
        folder.path(),
        "baseline",
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert_eq!(check_in(folder.path(), &["--baseline=baseline"]).exit, 0);
}

#[test]
fn each_released_baseline_of_a_dump_hides_what_it_hid() {
    for stored in ["stored/baseline-1-dump.json", "stored/baseline-2-dump.json"] {
        let baseline = format!("--baseline={}", fixture(stored).display());
        let run = check([&baseline, "--complete", "examples/evicted-pod.yaml"]);
        assert_eq!(
            (run.exit, &run.json()["summary"]["baselined"]),
            (0, &json!(4)),
            "{run:#?}"
        );
    }
}

#[test]
fn a_baseline_with_one_dead_pod_does_not_hide_the_next() {
    let folder = tempdir().unwrap();
    let dump = |dead: &[u8]| {
        let pods: Vec<_> = dead
            .iter()
            .map(|n| {
                pod(
                    &format!("web-{n}"),
                    &format!("10.244.1.{n}"),
                    PodState::Evicted,
                )
            })
            .collect();
        let slice = slice(
            "web",
            &pods.iter().map(|pod| (pod, true)).collect::<Vec<_>>(),
        );
        write(
            folder.path(),
            "dump.json",
            json!([pods, vec![slice]].concat()).to_string(),
        );
    };
    dump(&[1]);
    assert_eq!(
        check_in(folder.path(), &["--write-baseline=baseline"]).exit,
        0
    );
    dump(&[1, 2]);
    let report = check_in(
        folder.path(),
        &[
            "--baseline=baseline",
            "--only=rule=terminal-pod-in-endpoints",
        ],
    )
    .json();
    let addresses: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| &found["address"])
        .collect();
    assert_eq!(addresses, ["10.244.1.2"]);
}

#[test]
fn a_fault_that_was_unconfirmed_when_it_was_accepted_stays_accepted() {
    let folder = tempdir().unwrap();
    let dump = fixture("control-plane/1.34.3-stale.json");
    let baseline = folder.path().join("baseline");
    let run = |args: &[&str]| {
        check(
            [
                args,
                &[
                    baseline.to_str().unwrap(),
                    "--complete",
                    dump.to_str().unwrap(),
                ],
            ]
            .concat(),
        )
    };
    assert_eq!(run(&["--settle=100years", "--write-baseline"]).exit, 0);
    let confirmed = run(&[
        "--settle=0s",
        "--only=rule=endpoint-target-missing",
        "--baseline",
    ]);
    assert_eq!((confirmed.exit, confirmed.findings()), (0, set([])));
    assert_ne!(confirmed.json()["summary"]["baselined"], 0);
    assert_ne!(
        check(["--settle=100years", "--complete", dump.to_str().unwrap()]).json()["summary"]["unconfirmed"],
        0
    );
}

#[test]
fn a_base_is_reported_once_and_stays_accepted_as_overlays_come_and_go() {
    let folder = overlays_of_broken_base(&["dev", "prod"]);
    let folder = folder.path();
    let findings = check_in(folder, &[]).json()["findings"].take();
    assert_eq!(
        (findings.as_array().unwrap().len(), &findings[0]["units"]),
        (1, &json!(["dev", "prod"]))
    );
    assert!(
        findings[0]["location"]["path"]
            .as_str()
            .unwrap()
            .ends_with("base/service.yaml")
    );

    assert_eq!(check_in(folder, &["--write-baseline=baseline"]).exit, 0);
    add_overlay(folder, "canary");
    assert_eq!(check_in(folder, &["--baseline=baseline"]).exit, 0);
    fs::remove_dir_all(folder.join("dev")).unwrap();
    assert_eq!(check_in(folder, &["--baseline=baseline"]).exit, 0);
}

#[test]
fn a_bad_baseline_is_refused_and_no_file_is_lost_to_one() {
    let folder = manifests_with(&broken_service());
    let folder = folder.path();
    check_in(folder, &["--baseline=absent.json"]).assert_refused(&["absent.json"]);
    write(
        folder,
        "typo.json",
        r#"{"podsaneBaseline": 2, "findings": [{"policy": "p", "key": "k", "count": "1"}]}"#,
    );
    check_in(folder, &["--baseline=typo.json"]).assert_refused(&["typo.json", "findings[0].count"]);
    let future = r#"{"podsaneBaseline": 3}"#;
    let path = write(folder, "baseline.json", future);
    check_in(folder, &["--baseline=baseline.json"]).assert_refused(&["baseline.json", "version 3"]);

    check_in(folder, &["--write-baseline=baseline.json", "missing.yaml"])
        .assert_refused(&["not written"]);
    assert_eq!(fs::read_to_string(path).unwrap(), future);
    check_in(folder, &["--write-baseline=service.yaml"])
        .assert_refused(&["not made by --write-baseline"]);
    assert_eq!(
        fs::read_to_string(folder.join("service.yaml")).unwrap(),
        broken_service()
    );
}

/// A program that will find this build of podsane on its PATH.
fn with_podsane(program: impl AsRef<Path>, folder: &Path) -> Command {
    let binary = OsString::from(command().get_program());
    let path = std::env::var_os("PATH").unwrap();
    let folders = Path::new(&binary)
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(std::env::split_paths(&path));
    let mut command = Command::new(program.as_ref());
    command
        .current_dir(folder)
        .env("PATH", std::env::join_paths(folders).unwrap())
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Its Service targets the port of the value `port`. The default is right.
fn write_chart(folder: &Path) {
    write(
        folder,
        "chart/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 1.0.0",
    );
    write(
        folder,
        "chart/templates/deployment.yaml",
        base("deployment.yaml"),
    );
    write(
        folder,
        "chart/templates/service.yaml",
        broken_service().replace("htp", r#"{{ .Values.port | default "http" }}"#),
    );
}

fn commit_all(folder: &Path) -> String {
    let git = |args: &[&str]| {
        succeed(
            Command::new("git")
                .current_dir(folder)
                .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
                .args(args),
        )
    };
    git(&["init"]);
    git(&["add", "."]);
    git(&["commit", "--no-gpg-sign", "--message=test"]);
    git(&["rev-parse", "HEAD"]).trim().to_owned()
}

#[test]
fn the_hook_runs_under_pre_commit() {
    let Some(pre_commit) = program("pre-commit") else {
        return;
    };
    let hooks = tempdir().unwrap();
    let home = tempdir().unwrap();
    let project = manifests_with(&base("service.yaml"));
    fs::copy(
        repository().join(".pre-commit-hooks.yaml"),
        hooks.path().join(".pre-commit-hooks.yaml"),
    )
    .unwrap();
    let listed = json!([{"id": "podsane"}, {"id": "podsane-render", "args": ["--exclude=/deployment.yaml", "--helm-arg=--set=port=htp"]}]);
    let config = json!({"repos": [{"repo": hooks.path(), "rev": commit_all(hooks.path()), "hooks": listed}]});
    write(
        project.path(),
        ".pre-commit-config.yaml",
        config.to_string(),
    );
    commit_all(project.path());
    let hook = |id| {
        let mut command = with_podsane(&pre_commit, project.path());
        Run::of(
            command.env("PRE_COMMIT_HOME", home.path()).args([
                "run",
                id,
                "--files",
                "deployment.yaml",
            ]),
            b"",
        )
    };
    assert!(
        hook("podsane").stdout.contains("Passed"),
        "{:#?}",
        hook("podsane")
    );

    // The Service at fault is not among the changed files.
    write(
        project.path(),
        "deployment.yaml",
        base("deployment.yaml").replace("name: http", "name: web"),
    );
    let run = hook("podsane");
    assert!(
        run.exit == 1 && run.stdout.contains("error[target-port-missing]"),
        "{run:#?}"
    );
    assert_eq!(
        hook("podsane-render").exit,
        0,
        "it leaves the Deployment out"
    );

    if program("helm").is_some() {
        write_chart(project.path());
        let run = hook("podsane-render");
        assert!(
            run.exit == 1 && run.stdout.contains("chart/templates/service.yaml"),
            "{run:#?}"
        );
    }
}

#[test]
fn the_action_annotates_writes_sarif_and_fails() {
    let action: Value =
        serde_saphyr::from_str(&fs::read_to_string(repository().join("action.yml")).unwrap())
            .unwrap();
    let step = action["runs"]["steps"].as_array().unwrap().last().unwrap();
    let folder = tempdir().unwrap();
    write(
        folder.path(),
        "-my $(app)/deployment.yaml",
        base("deployment.yaml"),
    );
    write(folder.path(), "services/web.yaml", broken_service());
    let run_action = |inputs: Value| {
        let mut bash = with_podsane("bash", folder.path());
        for (variable, expression) in step["env"].as_object().unwrap() {
            let input = expression
                .as_str()
                .unwrap()
                .trim_start_matches("${{ inputs.")
                .trim_end_matches(" }}");
            bash.env(
                variable,
                inputs[input]
                    .as_str()
                    .or(action["inputs"][input]["default"].as_str())
                    .unwrap(),
            );
        }
        bash.env("RUNNER_TEMP", folder.path());
        Run::of(
            bash.env("GITHUB_ACTION_PATH", repository())
                .args(["-ec", step["run"].as_str().unwrap()]),
            b"",
        )
    };

    let run = run_action(json!({"paths": "-my $(app)\nservices\n", "sarif": "out.sarif"}));
    assert!(
        run.exit == 1
            && run
                .stdout
                .starts_with("::error file=services/web.yaml,line=10,title=target-port-missing::"),
        "{run:#?}"
    );
    assert!(
        fs::read_to_string(folder.path().join("out.sarif"))
            .unwrap()
            .contains(r#""ruleId": "target-port-missing""#)
    );
    assert_eq!(run_action(json!({})).exit, 1);
    assert_eq!(run_action(json!({"fail-on": "never"})).exit, 0);
    assert_eq!(
        run_action(json!({"baseline": fixture("stored/baseline-1.json")})).exit,
        0
    );
    assert_eq!(run_action(json!({"paths": "absent"})).exit, 2);
    assert_eq!(
        run_action(json!({"exclude": "*.sarif\n/services\n"})).exit,
        0
    );
    run_action(json!({"render": "yes"})).assert_refused(&["true or false"]);

    if program("helm").is_some() {
        write_chart(folder.path());
        let mut inputs = json!({"paths": "chart", "render": "true"});
        assert_eq!(run_action(inputs.clone()).exit, 0);
        inputs["helm-args"] = "--set\nport=htp\n".into();
        assert_eq!(run_action(inputs).exit, 1);
    }

    let dump = fs::read(fixture("control-plane/1.23.6-evicted-ip-reuse.json")).unwrap();
    write(folder.path(), "-my $(app)/testdata/dump.json", dump);
    let mut inputs = json!({"paths": "-my $(app)"});
    assert_eq!(run_action(inputs.clone()).exit, 0);
    inputs["manifests-only"] = "false".into();
    assert_eq!(run_action(inputs).exit, 1);
}
