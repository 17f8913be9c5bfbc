//! Baselines: what they hide, what they do not, and that the released ones still open.

use super::*;
use crate::lab::objects::{PodState, pod, slice};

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
