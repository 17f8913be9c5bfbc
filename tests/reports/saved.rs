//! `--save`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::EXAMPLE;
use crate::guests::{policies_flag, probe_component};
use crate::harness::{Run, check, check_stdin, fixture, podsane, write};
use crate::lab::MockApi;
use crate::lab::objects::{PodState, node, pod, slice};

/// All that a report says of the objects, without the places in files.
fn verdicts(run: &Run) -> Value {
    fn without_locations(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(without_locations),
            Value::Object(members) => {
                members.remove("location");
                members.values_mut().for_each(without_locations);
            }
            _ => {}
        }
    }
    let report = run.json();
    let statuses: Value = report["rules"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rule| rule["status"].clone())
        .collect();
    let mut verdicts = json!([
        run.exit,
        report["findings"],
        statuses,
        report["summary"]["now"]
    ]);
    without_locations(&mut verdicts);
    verdicts
}

fn save_flag(file: &Path) -> String {
    format!("--save={}", file.display())
}

#[test]
fn a_saved_file_among_others_is_named() {
    let notes = |inputs: &[&Path]| check(inputs).json()["notes"].to_string();
    let saved = fixture("stored/saved-1.json");
    assert!(
        notes(&[&saved, Path::new(EXAMPLE)]).contains("made by --save")
            && !notes(&[&saved]).contains("--save")
    );
}

#[test]
fn a_file_that_a_release_saved_still_gives_its_findings() {
    let run = check([fixture("stored/saved-1.json")]);
    assert_eq!((run.exit, run.findings()), (1, check([EXAMPLE]).findings()));
    assert_eq!(run.rule("endpoint-target-missing")["status"], "evaluated");
}

#[test]
fn a_saved_file_gives_the_findings_of_its_source_without_its_flags() {
    let folder = tempdir().unwrap();
    let saved = folder.path().join("saved.json");
    for args in [
        &[EXAMPLE][..],
        &[
            "--complete",
            "--now=2030-01-01T00:00:00Z",
            "tests/fixtures/control-plane/1.34.3-stale.json",
        ],
        &["--complete", "tests/fixtures/node-evidence"],
    ] {
        let source = check([args, &[&save_flag(&saved)]].concat());
        assert!(!source.findings().is_empty(), "{source:#?}");
        assert_eq!(verdicts(&check([&saved])), verdicts(&source), "{args:?}");
    }
}

#[test]
fn manifests_keep_their_units_and_their_lines() {
    let folder = crate::ci::overlays_of_broken_base(&["dev", "prod"]);
    let elsewhere = tempdir().unwrap();
    let saved = elsewhere.path().join("saved.json");
    let source = check([&save_flag(&saved), folder.path().to_str().unwrap()]).json();
    assert_eq!(
        source["findings"][0]["units"].as_array().map(Vec::len),
        Some(2),
        "{source:#}"
    );
    assert_eq!(
        check_stdin(["-"], &fs::read(saved).unwrap()).json()["findings"],
        source["findings"]
    );
}

#[test]
fn a_live_cluster_keeps_its_time_and_what_it_refused() {
    let gone = pod("gone-0", "10.244.1.20", PodState::Ready);
    let folder = tempdir().unwrap();
    // No pod is left, which only a complete list can prove.
    let api = MockApi::start(&[node(), slice("lagging", &[(&gone, true)])]);
    api.state().forbidden.insert("nodes");
    let saved = folder.path().join("saved.json");
    let kubeconfig = api.kubeconfig(folder.path());
    let source = check([
        "--live",
        "--settle=0s",
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
        &save_flag(&saved),
    ]);
    let again = check(["--settle=0s", saved.to_str().unwrap()]);
    assert_eq!(
        (source.exit, again.exit, again.findings()),
        (1, 1, source.findings())
    );
    assert_eq!(
        again.json()["summary"]["now"],
        source.json()["summary"]["now"]
    );
    assert!(
        again.rule("overlapping-pod-cidrs")["reason"]
            .to_string()
            .contains("nodes is forbidden"),
        "{again:#?}"
    );
}

#[test]
fn it_holds_no_environment_value_argument_or_secret_whatever_the_policies_read() {
    let probe = json!({"exec": {"command": ["hidden-probe"]}, "httpGet": {"httpHeaders": [{"value": "hidden-header"}]}});
    let container = json!({"name": "app", "env": [{"name": "A", "value": "hidden-env"}], "args": ["hidden-arg"],
        "command": ["hidden-command"], "readinessProbe": probe, "livenessProbe": probe, "workingDir": "hidden-other"});
    let metadata = json!({"name": "web", "namespace": "shop", "labels": {"env": "kept-label"},
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hidden-copy"}});
    let mut objects = vec![
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hidden-name"}, "data": {"a": "hidden-data"}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
            "spec": {"template": {"metadata": metadata, "spec": {"containers": [container]}}}}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}),
    ];
    objects[2]["metadata"]["uid"] = "1".into();

    let folder = tempdir().unwrap();
    let grants =
        json!([{"apiVersion": "v1", "kind": "Secret"}, {"apiVersion": "v1", "kind": "Pod"}]);
    // The probe asks for the data of Secrets, and the scripted policy here for all that a container runs.
    let fields =
        ["env", "args", "command", "readinessProbe"].map(|field| ["spec", "containers", field]);
    #[cfg_attr(not(feature = "kubewarden"), allow(unused_mut))]
    let mut policies = json!({
        "podsane": {"module": "builtin://podsane"},
        "probe": {"module": probe_component(), "contextAwareResources": grants},
        "scripted": {"module": crate::guests::scripted_component(), "contextAwareResources": grants, "settings": {"podFields": fields}},
    });
    #[cfg(feature = "kubewarden")]
    {
        let module = crate::kubewarden::annotated(
            crate::guests::sdk_module(),
            &crate::kubewarden::pod_metadata(),
        );
        policies["stock"] = json!({"module": write(folder.path(), "stock.wasm", module), "settings": {"role": "require-team"}});
    }
    let saved = folder.path().join("saved.json");
    let run = check_stdin(
        [
            &policies_flag(folder.path(), policies),
            &save_flag(&saved),
            "-",
        ],
        json!(objects).to_string().as_bytes(),
    );
    assert_eq!(run.json()["problems"], json!([]));
    assert_eq!(
        run.stdout.contains("policy `stock` reads whole objects"),
        cfg!(feature = "kubewarden")
    );
    let text = fs::read_to_string(saved).unwrap();
    assert!(
        text.matches("kept-label").count() >= 2 && !text.contains("hidden"),
        "{text}"
    );
}

#[test]
fn what_a_saved_file_lacks_is_said() {
    let folder = tempdir().unwrap();
    let [first, second] = ["first.json", "second.json"].map(|name| folder.path().join(name));
    assert_eq!(check([&save_flag(&first), EXAMPLE, "missing.json"]).exit, 2);
    check([&first]).assert_refused(&["first.json", "met 1 problem"]);

    let narrow = super::scripted_flag(folder.path(), json!({}));
    assert_eq!(check([&save_flag(&second), &narrow, EXAMPLE]).exit, 0);
    assert!(
        check([&second])
            .stdout
            .contains("saved without some fields of Service")
    );
    check([&first, &second]).assert_refused(&["two saved files"]);

    let future = fs::read_to_string(&second)
        .unwrap()
        .replace("\"version\":1", "\"version\":2");
    check([write(folder.path(), "future.json", future)])
        .assert_refused(&["future.json", "version 2"]);
}

#[test]
fn no_other_file_is_lost_to_it() {
    let folder = tempdir().unwrap();
    let dump = write(folder.path(), "dump.json", "{}");
    check([&save_flag(&dump), EXAMPLE]).assert_refused(&["not made by --save"]);
    assert_eq!(fs::read_to_string(dump).unwrap(), "{}");
}

#[test]
fn it_holds_no_free_text_and_still_gives_the_same_findings() {
    let folder = tempdir().unwrap();
    let saved = folder.path().join("saved.json");
    let dump = "tests/fixtures/free-text/planted-values.json";
    let flags = ["--complete", "--now=2027-01-01T00:00:00Z", dump];
    let source = check([&flags[..], &[&save_flag(&saved)]].concat());
    // Each of these rules depends on a free text.
    for rule in [
        "node-out-of-addresses",
        "node-network-down",
        "pod-stuck-not-ready",
        "duplicate-pod-ip",
    ] {
        let findings = source.json()["findings"].to_string();
        assert!(findings.contains(rule), "{rule}: {source:#?}");
    }
    assert_eq!(verdicts(&check([&saved])), verdicts(&source));

    let text = fs::read_to_string(&saved).unwrap();
    assert!(!text.contains("PLANT_"), "{text}");
    for format in "text json markdown html sarif junit github gitlab".split(' ') {
        let run = podsane([&["check", "-v", "--format", format], &flags[..]].concat());
        assert_eq!(run.exit, 1, "{run:#?}");
        assert!(!format!("{run:?}").contains("PLANT_"), "{run:#?}");
    }
}

#[test]
fn only_its_owner_can_read_it_even_if_the_file_was_there() {
    let folder = tempdir().unwrap();
    let saved = write(folder.path(), "saved.json", "");
    fs::set_permissions(&saved, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(check([&save_flag(&saved), EXAMPLE]).exit, 1);
    assert_eq!(
        saved.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn with_only_it_says_that_it_holds_everything() {
    let folder = tempdir().unwrap();
    let flag = save_flag(&folder.path().join("saved.json"));
    let says_so = |args: &[&str]| check(args).stdout.contains("holds everything");
    assert!(says_so(&[&flag, "--only=namespace=shop", EXAMPLE]));
    assert!(!says_so(&[&flag, EXAMPLE]));
}
