//! The CI formats, and that text from objects stays text in every one of them.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::harness::{Run, command, podsane, program, repository, write};

const EXAMPLE: &str = "./examples/evicted-pod.yaml";
const HOSTILE: &str = "a\x1b[31m\u{9b}\u{202e}\n::error::forged\r%0A,##[error]##teamcity[x]<b>&]]>'\"$(touch pwned);`touch pwned`";

/// With findings, skipped rules and an unreadable input.
fn report(format: &str) -> Run {
    podsane(["check", "--format", format, EXAMPLE, "missing.json"])
}

/// The example, with hostile text in its names and in its file's name.
fn hostile_report(format: &str) -> (Run, TempDir) {
    let mut dump = std::fs::read_to_string(repository().join(EXAMPLE)).unwrap();
    let quoted = json!(HOSTILE).to_string().replace('\u{9b}', "\\u009b");
    for name in [": shop", ": web", ": ledger-0", ": Evicted"] {
        for end in [",", "}", "\n"] {
            dump = dump.replace(&format!("{name}{end}"), &format!(": {quoted}{end}"));
        }
    }
    let folder = tempdir().unwrap();
    write(folder.path(), HOSTILE, dump);
    let run = Run::of(
        command().current_dir(folder.path()).args([
            "check",
            "--format",
            format,
            HOSTILE,
            &format!("{HOSTILE}2"),
        ]),
        b"",
    );
    (run, folder)
}

#[test]
fn output_writes_the_format_and_still_prints_the_text() {
    let folder = tempdir().unwrap();
    let path = write(folder.path(), "report.sarif", "an older report");
    let run = podsane([
        "check",
        "--format=sarif",
        "--output",
        path.to_str().unwrap(),
        EXAMPLE,
    ]);
    assert_eq!(
        (run.exit, run.stdout),
        (1, podsane(["check", EXAMPLE]).stdout)
    );
    assert_eq!(
        std::fs::read_to_string(path).unwrap(),
        podsane(["check", "--format=sarif", EXAMPLE]).stdout
    );
    let input = write(folder.path(), "input.yaml", "kind: List");
    podsane([
        "check".as_ref(),
        "--output".as_ref(),
        input.as_os_str(),
        input.as_os_str(),
    ])
    .assert_refused(&["also an input"]);
    assert_eq!(std::fs::read_to_string(input).unwrap(), "kind: List");
    podsane(["check", "--output=/nonexistent/report", EXAMPLE])
        .assert_refused(&["/nonexistent/report"]);
}

#[test]
fn sarif_has_results_rules_and_what_could_not_be_checked() {
    let sarif = report("sarif").json();
    let run = &sarif["runs"][0];
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        [&sarif["version"], &result["ruleId"], &result["level"]],
        ["2.1.0", "endpoint-ip-reused", "error"]
    );
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        place["artifactLocation"]["uri"],
        "examples/evicted-pod.yaml"
    );
    assert_eq!(place["region"]["startLine"], 47);
    assert!(
        run["tool"]["driver"]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .any(|rule| rule["id"] == result["ruleId"])
    );
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    let notifications = run["invocations"][0]["toolExecutionNotifications"].to_string();
    assert!(
        notifications.contains("missing.json") && notifications.contains("leaked-sandbox skipped")
    );
}

/// What GitHub's page "SARIF support for code scanning" requires, and the schema does not.
#[track_caller]
pub fn assert_github_accepts(sarif: &Value) {
    let assert_text = |value: &Value, pointer: &str, longest: usize| {
        let length = value
            .pointer(pointer)
            .and_then(Value::as_str)
            .map_or(0, |text| text.chars().count());
        assert!((1..=longest).contains(&length), "{pointer} in {value:#}");
    };
    assert_text(sarif, "/$schema", usize::MAX);
    let run = &sarif["runs"][0];
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    let results = run["results"].as_array().unwrap();
    assert!(!rules.is_empty() && !results.is_empty(), "{sarif:#}");
    for rule in rules {
        assert_text(rule, "/name", 255);
        assert_text(rule, "/shortDescription/text", 1024);
        assert_text(rule, "/fullDescription/text", 1024);
        assert_text(rule, "/help/text", usize::MAX);
    }
    for result in results {
        assert_text(result, "/message/text", usize::MAX);
        assert_text(result, "/partialFingerprints/podsane~1v1", usize::MAX);
        let place = &result["locations"][0]["physicalLocation"];
        assert_text(place, "/artifactLocation/uri", usize::MAX);
        for bound in ["startLine", "startColumn", "endLine", "endColumn"] {
            assert!(
                place["region"][bound].as_u64() >= Some(1),
                "{bound} in {result:#}"
            );
        }
    }
}

#[test]
fn sarif_meets_githubs_requirements_even_when_a_policy_describes_nothing() {
    assert_github_accepts(&report("sarif").json());
    let folder = tempdir().unwrap();
    let flag = crate::reports::scripted_flag(
        folder.path(),
        json!({"findings": [{"rule": "stale", "name": "web"}]}),
    );
    assert_github_accepts(&podsane(["check", "--format=sarif", &flag, EXAMPLE]).json());
}

#[test]
fn a_format_given_to_output_is_the_format() {
    let folder = tempdir().unwrap();
    let run = |args: &[&str]| {
        Run::of(
            command()
                .current_dir(folder.path())
                .arg("check")
                .arg(repository().join(EXAMPLE))
                .args(args),
            b"",
        )
    };
    let json = run(&["--format=json"]).stdout;
    assert_eq!(run(&["-o", "json"]).stdout, json);
    run(&["-o", "json", "--format=sarif"]).assert_refused(&["./json"]);
    run(&["-o", "yaml"]).assert_refused(&["-o json", "./yaml"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    run(&["-o", "./json", "--format=json"]);
    let written = std::fs::read_to_string(folder.path().join("json"));
    assert_eq!(written.unwrap(), json);
}

/// The copy of the OASIS schema that serde-sarif is generated from.
fn sarif_schema() -> PathBuf {
    let arguments = ["metadata", "--locked", "--format-version=1"];
    let output = Command::new(env!("CARGO"))
        .current_dir(repository())
        .args(arguments)
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package = metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"] == "serde-sarif")
        .unwrap();
    PathBuf::from(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json")
}

#[test]
fn sarif_validates_against_its_schema() {
    let Some(validator) = program("check-jsonschema") else {
        return;
    };
    let schema = sarif_schema();
    let validate = |sarif: &str| {
        Run::of(
            Command::new(&validator)
                .args(["--regex-variant=python", "--schemafile"])
                .arg(&schema)
                .arg("-"),
            sarif.as_bytes(),
        )
    };
    for sarif in [report("sarif").stdout, hostile_report("sarif").0.stdout] {
        let run = validate(&sarif);
        assert_eq!(run.exit, 0, "{run:#?}");
        assert_eq!(
            validate(&sarif.replace(r#""level": "error""#, r#""level": "fatal""#)).exit,
            1
        );
    }
}

#[test]
fn junit_tells_failed_passed_skipped_and_unreadable_apart() {
    let xml = report("junit").stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let outcomes = |class: &str| -> Vec<&str> {
        let cases = document
            .descendants()
            .filter(|node| node.attribute("classname") == Some(class));
        cases
            .map(|case| {
                case.first_element_child()
                    .map_or("passed", |outcome| outcome.tag_name().name())
            })
            .collect()
    };
    assert_eq!(outcomes("endpoint-ip-reused"), ["failure", "failure"]);
    assert_eq!(outcomes("duplicate-pod-ip"), ["passed"]);
    assert_eq!(outcomes("leaked-sandbox"), ["skipped"]);
    assert_eq!(outcomes("input"), ["error"]);
    assert_eq!(document.root_element().attribute("failures"), Some("4"));
}

#[test]
fn github_annotates_the_line() {
    let stdout = report("github").stdout;
    assert!(
        stdout.starts_with("::error file=examples/evicted-pod.yaml,line=47,title=endpoint-ip-reused::Service shop/web"),
        "{stdout}"
    );
    assert!(
        stdout.contains("::error file=missing.json,") && stdout.contains("\nSkipped"),
        "{stdout}"
    );
}

#[test]
fn gitlab_fingerprints_are_unique_and_outlive_moved_lines() {
    let example = std::fs::read_to_string(repository().join(EXAMPLE)).unwrap();
    let issues = |text: String| {
        Run::of(
            command().args(["check", "--format=gitlab", "-"]),
            text.as_bytes(),
        )
        .json()
    };
    let fingerprints = |issues: &Value| -> std::collections::BTreeSet<String> {
        issues
            .as_array()
            .unwrap()
            .iter()
            .map(|issue| issue["fingerprint"].to_string())
            .collect()
    };
    let before = issues(example.clone());
    let after = issues(format!("\n\n{example}"));
    assert_eq!(
        [
            &before[0]["location"]["lines"]["begin"],
            &after[0]["location"]["lines"]["begin"]
        ],
        [47, 49]
    );
    assert_eq!(
        [&before[0]["check_name"], &before[0]["severity"]],
        ["endpoint-ip-reused", "major"]
    );
    assert_eq!(
        (fingerprints(&before).len(), fingerprints(&before)),
        (4, fingerprints(&after))
    );
}

#[test]
fn hostile_text_neither_acts_on_a_terminal_nor_forges_a_ci_command() {
    for format in [
        "text", "json", "markdown", "html", "sarif", "junit", "github", "gitlab",
    ] {
        let (run, _folder) = hostile_report(format);
        assert!(
            run.stdout.contains("terminal-pod-in-endpoints") && run.stdout.contains("forged"),
            "{run:#?}"
        );
        for output in [&run.stdout, &run.stderr] {
            assert!(
                !output.contains(['\x1b', '\r', '\u{9b}', '\u{202e}'])
                    && !output.contains("##[")
                    && !output.contains("##teamcity["),
                "{format}: {output}"
            );
            assert!(
                output
                    .lines()
                    .all(|line| !line.trim_start().starts_with("::error::")),
                "{format}: {output}"
            );
        }
    }
}

#[test]
fn hostile_text_keeps_its_place_in_each_format() {
    let finding = hostile_report("json").0.json()["findings"][0].clone();
    assert_eq!(
        [
            &finding["object"]["namespace"],
            &finding["location"]["path"]
        ],
        [HOSTILE; 2]
    );

    let xml = hostile_report("junit").0.stdout;
    assert!(
        roxmltree::Document::parse(&xml)
            .unwrap()
            .descendants()
            .all(|node| !node.has_tag_name("b"))
    );

    let stdout = hostile_report("github").0.stdout;
    let (properties, message) = stdout
        .lines()
        .next()
        .unwrap()
        .trim_start_matches("::error ")
        .split_once("::")
        .unwrap();
    let names: Vec<_> = properties
        .split(',')
        .map(|property| property.split_once('=').unwrap().0)
        .collect();
    assert_eq!(names, ["file", "line", "title"]);
    assert!(message.contains("%250A"));
}

#[test]
fn a_suggested_command_passes_hostile_names_as_arguments() {
    let (run, folder) = hostile_report("json");
    let report = run.json();
    let steps = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|finding| finding["remedy"].as_array().unwrap());
    let commands: Vec<_> = steps.filter_map(|step| step["command"].as_str()).collect();
    assert!(!commands.is_empty());
    for suggested in commands {
        let script = format!("kubectl() {{ printf '%s\\n' \"$@\"; }}; {suggested}");
        let run = Run::of(
            Command::new("bash")
                .current_dir(folder.path())
                .args(["-c", &script]),
            b"",
        );
        assert!(
            run.exit == 0 && !folder.path().join("pwned").exists(),
            "{suggested}: {run:#?}"
        );
    }
}
