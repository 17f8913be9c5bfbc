//! `check`, `ip`, `rules` and `explain` on dumps.

use std::collections::BTreeSet;
use std::process::Stdio;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{Run, check, check_stdin, command, fixture, podsane, repository, set};

const EXAMPLE: &str = "examples/evicted-pod.yaml";
const STALE: &str = "tests/fixtures/control-plane/1.34.3-stale.json";
const EVICTED: &str = "tests/fixtures/control-plane/1.23.6-evicted-ip-reuse.json";

fn listed_rules() -> Vec<Value> {
    podsane(["rules", "--format=json"]).json()["rules"]
        .as_array()
        .unwrap()
        .clone()
}

fn dump_without(path: &str, is_dropped: impl Fn(&Value) -> bool) -> Vec<u8> {
    let mut dump: Value =
        serde_json::from_slice(&std::fs::read(repository().join(path)).unwrap()).unwrap();
    dump["items"]
        .as_array_mut()
        .unwrap()
        .retain(|item| !is_dropped(item));
    dump.to_string().into_bytes()
}

#[test]
fn every_fixture_gives_exactly_its_findings() {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Case {
        path: String,
        args: Vec<String>,
        core_only: bool,
        findings: BTreeSet<String>,
    }
    let rules = listed_rules();
    let is_core = |label: &String| {
        rules
            .iter()
            .any(|rule| rule["topic"] == "Core" && rule["rule"] == label.split(' ').next().unwrap())
    };
    for case in
        serde_json::from_slice::<Vec<Case>>(&std::fs::read(fixture("expected.json")).unwrap())
            .unwrap()
    {
        let run = check(
            case.args
                .iter()
                .chain([&format!("tests/fixtures/{}", case.path)]),
        );
        let found: BTreeSet<_> = run
            .findings()
            .into_iter()
            .filter(|label| !case.core_only || is_core(label))
            .collect();
        assert_eq!(
            (found, run.stderr.as_str()),
            (case.findings, ""),
            "{}",
            case.path
        );
    }
}

#[test]
fn the_text_report_tells_the_whole_story() {
    insta::assert_snapshot!(podsane(["check", "--complete", EXAMPLE]).stdout);
}

#[test]
fn the_json_report_keeps_its_promised_fields() {
    let report = check([EXAMPLE]).json();
    let finding = &report["findings"][0];
    assert_eq!(report["schemaVersion"], 1);
    for (field, value) in [
        ("policy", json!("podsane")),
        ("rule", json!("endpoint-ip-reused")),
        ("severity", json!("error")),
        ("address", json!("10.244.1.10")),
        (
            "object",
            json!({"kind": "Endpoints", "namespace": "shop", "name": "web"}),
        ),
        ("location", json!({"path": EXAMPLE, "line": 47})),
    ] {
        assert_eq!(finding[field], value);
    }
    assert!(finding["message"].is_string() && finding["help"].is_string());
    let holder = finding["related"]
        .as_array()
        .unwrap()
        .iter()
        .find(|party| party["role"] == "holder")
        .unwrap();
    assert_eq!(
        [&holder["kind"], &holder["namespace"], &holder["name"]],
        ["Pod", "billing", "ledger-0"]
    );
    assert_eq!(report["problems"], json!([]));
    let summary = &report["summary"];
    assert_eq!(
        [
            &summary["errors"],
            &summary["warnings"],
            &summary["unconfirmed"],
            &summary["objects"]["Pod"]
        ],
        [4, 0, 0, 2]
    );
}

#[test]
fn the_exit_status_follows_fail_on_and_a_failure_outranks_findings() {
    let warning = "tests/fixtures/reports/service-selects-migration-job.yaml";
    for (args, exit) in [
        (&[EXAMPLE][..], 1),
        (&["--fail-on=never", EXAMPLE], 0),
        (&[warning], 0),
        (&["--fail-on=warning", warning], 1),
        (&["--fail-on=never", EXAMPLE, "missing.json"], 2),
    ] {
        assert_eq!(check(args).exit, exit, "{args:?}");
    }
    let run = check([EXAMPLE, "missing.json"]);
    run.assert_refused(&["missing.json"]);
    assert_eq!(run.findings().len(), 4);
}

#[test]
fn what_could_not_be_seen_never_reads_as_clean() {
    let pods = dump_without(EVICTED, |item| item["kind"] != "Pod");
    let run = Run::of(command().args(["check", "-"]), &pods);
    assert_eq!(run.exit, 0);
    for words in ["\nSkipped", "$ kubectl get", "in what could be checked"] {
        assert!(run.stdout.contains(words), "{words}: {}", run.stdout);
    }
    let unrelated = br#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}"#;
    assert!(
        Run::of(command().arg("check"), unrelated)
            .stdout
            .starts_with("Nothing was checked")
    );
}

#[test]
fn absence_is_an_error_only_when_the_input_is_complete_and_settled() {
    let severity = |args: &[&str]| {
        let report = check(args.iter().chain([&STALE])).json();
        let is_it =
            |f: &&Value| f["rule"] == "endpoint-target-missing" && f["object"]["name"] == "deleted";
        (
            report["findings"]
                .as_array()
                .unwrap()
                .iter()
                .find(is_it)
                .unwrap()["severity"]
                .clone(),
            report["summary"]["unconfirmed"] != 0,
        )
    };
    assert_eq!(
        severity(&["--settle=0s", "--complete"]),
        (json!("error"), false)
    );
    assert_eq!(severity(&["--settle=0s"]), (json!("warning"), false));
    assert_eq!(severity(&["--complete"]), (json!("info"), true));
}

#[test]
fn a_later_repeat_replaces_an_object_that_the_policy_has_already_been_shown() {
    let padding =
        (0..2000).map(|number| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("n{number}")}}));
    let pod = |name, version, phase| {
        let metadata =
            json!({"name": name, "namespace": "a", "uid": name, "resourceVersion": version});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": {"phase": phase, "podIP": "10.0.0.1"}})
    };
    let mut objects: Vec<_> = [pod("old", "1", "Running"), pod("new", "2", "Running")]
        .into_iter()
        .chain(padding)
        .collect();
    let findings =
        |objects: &[Value]| check_stdin(["-"], json!(objects).to_string().as_bytes()).findings();
    assert_eq!(
        findings(&objects),
        set(["duplicate-pod-ip Pod a/new", "duplicate-pod-ip Pod a/old"])
    );
    objects.push(pod("old", "3", "Succeeded"));
    assert_eq!(findings(&objects), set([]));
}

#[test]
fn each_checks_every_argument_on_its_own() {
    let pods = dump_without(EVICTED, |item| item["kind"] != "Pod");
    let sets = dump_without(EVICTED, |item| item["kind"] == "Pod");
    let folder = tempfile::tempdir().unwrap();
    let paths = [("pods.json", pods), ("sets.json", sets)]
        .map(|(name, dump)| crate::harness::write(folder.path(), name, dump));
    assert_eq!(check(&paths).findings(), check([EVICTED]).findings());
    let apart = check([
        "--each".as_ref(),
        paths[0].as_os_str(),
        paths[1].as_os_str(),
    ]);
    assert_eq!(
        (apart.findings(), &apart.rule("duplicate-pod-ip")["status"]),
        (set([]), &json!("partial"))
    );

    let text = podsane([
        "check".as_ref(),
        "--each".as_ref(),
        paths[0].as_os_str(),
        paths[1].as_os_str(),
    ])
    .stdout;
    let commands: Vec<&str> = text
        .lines()
        .filter(|line| line.contains("kubectl get"))
        .collect();
    assert!(
        !commands.is_empty() && commands.iter().collect::<BTreeSet<_>>().len() == commands.len(),
        "{text}"
    );
}

#[test]
fn colour_is_for_terminals_and_no_color_wins() {
    let is_coloured = |variables: &[(&str, &str)]| {
        Run::of(
            command()
                .envs(variables.iter().copied())
                .args(["check", EXAMPLE]),
            b"",
        )
        .stdout
        .contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_keeps_the_exit_status() {
    for format in ["text", "json", "html", "sarif", "junit", "github"] {
        let mut child = command()
            .args(["check", "--format", format, EVICTED])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(1), &b""[..]),
            "{format}"
        );
    }
}

#[test]
fn ip_tells_who_holds_held_covers_and_publishes_an_address() {
    insta::assert_snapshot!(podsane(["ip", "010.244.001.010", EXAMPLE]).stdout);
    let answer = podsane(["ip", "--format=json", "::ffff:10.244.1.10", EXAMPLE]).json();
    let holder = answer["related"]
        .as_array()
        .unwrap()
        .iter()
        .find(|party| party["role"] == "holder")
        .unwrap();
    assert_eq!(
        [
            &answer["address"],
            &holder["name"],
            &holder["location"]["path"]
        ],
        ["10.244.1.10", "ledger-0", EXAMPLE]
    );
    podsane(["ip", "10.244.1", EXAMPLE]).assert_refused(&["10.244.1"]);
}

#[test]
fn ip_shows_sandboxes_and_leases() {
    let answer = podsane([
        "ip",
        "--format=json",
        "10.244.7.31",
        "tests/fixtures/node-evidence",
    ])
    .json();
    let kinds: Vec<_> = answer["related"]
        .as_array()
        .unwrap()
        .iter()
        .map(|party| party["kind"].as_str().unwrap())
        .collect();
    assert!(
        kinds.contains(&"Sandbox") && kinds.contains(&"IPLease"),
        "{answer:#}"
    );
}

#[test]
fn explain_prints_a_rule_or_the_nearest_name() {
    assert!(
        podsane(["explain", "duplicate-pod-ip"])
            .stdout
            .starts_with("duplicate-pod-ip (error)\n")
    );
    podsane(["explain", "duplicate-pod"]).assert_refused(&["`duplicate-pod-ip`"]);
}

#[test]
fn the_rule_reference_is_current() {
    let text = |rule: &Value, field: &str| rule[field].as_str().unwrap().trim().to_owned();
    let rules = listed_rules();
    let mut page = String::from(
        "# Rules\n\n<!-- Generated from the rules' own text: PODSANE_UPDATE_DOCS=1 cargo test rule_reference -->\n\n\
         [Concepts](concepts.md) defines holder, scope and settling. A *lag* rule waits for the objects to settle.\n",
    );
    for topic in rules.chunk_by(|a, b| a["topic"] == b["topic"]) {
        page += &format!(
            "\n## {}\n\n| Rule | Default | Finds |\n|---|---|---|\n",
            text(&topic[0], "topic")
        );
        for rule in topic {
            let name = text(rule, "rule");
            let lag = if rule["lag"] == true { ", *lag*" } else { "" };
            page += &format!(
                "| [`{name}`](#{name}) | {}{lag} | {} |\n",
                text(rule, "defaultLevel"),
                text(rule, "summary")
            );
        }
        for rule in topic {
            page += &format!(
                "\n### {}\n\n{}\n",
                text(rule, "rule"),
                text(rule, "explanation").replace("\n## ", "\n#### ")
            );
        }
    }
    let path = repository().join("docs/rules.md");
    if std::env::var_os("PODSANE_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "stale; run PODSANE_UPDATE_DOCS=1 cargo test rule_reference"
    );
}

#[test]
fn as_a_kubectl_plugin_its_usage_is_what_the_user_types() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = folder.path().join("kubectl-podsane");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_podsane"), &plugin).unwrap();
    let help = Run::of(
        std::process::Command::new(plugin).args(["check", "--help"]),
        b"",
    );
    assert!(
        help.stdout.contains("Usage: kubectl podsane check"),
        "{help:#?}"
    );
}
