//! When `--output`, `--save` and `--write-baseline` replace a file, and when they do not.

use std::fs;
use std::process::Stdio;

use tempfile::tempdir;

use super::EXAMPLE;
use crate::harness::{check, check_stdin, command, fixture, podsane, repository, write};

const FLAGS: [&str; 3] = ["--output", "--save", "--write-baseline"];

#[test]
fn a_run_that_fails_or_reads_nothing_replaces_no_file() {
    for flag in FLAGS {
        let folder = tempdir().unwrap();
        let file = folder.path().join("earlier");
        let flag = format!("{flag}={}", file.display());
        assert!(check([&flag, EXAMPLE]).exit < 2);
        let earlier = fs::read(&file).unwrap();
        for args in [
            &["-"][..],
            &["-", "--allow-empty"],
            &[EXAMPLE, "missing.json"],
            &[EXAMPLE, "--require=leaked-sandbox"],
        ] {
            check_stdin([args, &[&flag]].concat(), b"").assert_refused(&["earlier", "since"]);
            assert_eq!(fs::read(&file).unwrap(), earlier, "{flag} {args:?}");
        }

        let other = "tests/fixtures/control-plane/1.34.3-stale.json";
        assert!(check([&flag, other]).exit < 2);
        assert_ne!(fs::read(&file).unwrap(), earlier, "{flag}");
    }
}

#[test]
fn a_failed_run_still_writes_a_report_where_there_is_none_and_saves_nothing_empty() {
    let folder = tempdir().unwrap();
    let report = folder.path().join("report.json");
    let saved = folder.path().join("saved.json");
    let output_flag = format!("--output={}", report.display());
    let save_flag = format!("--save={}", saved.display());
    check([&output_flag, &save_flag, "missing.json"]).assert_refused(&["nothing was read"]);
    assert!(fs::read_to_string(report).unwrap().contains("missing.json"));
    assert!(!saved.exists());
}

#[test]
fn no_output_replaces_a_dump_a_log_or_other_input() {
    let dump = fs::read(fixture("control-plane/1.34.3-stale.json")).unwrap();
    let contents = [
        dump[..dump.len() / 2].to_vec(),
        zstd::encode_all(&dump[..], 1).unwrap(),
        dump,
        fs::read(repository().join(EXAMPLE)).unwrap(),
        fs::read(fixture("stored/address-log-1.log")).unwrap(),
        b"apiVersion: v1\nkind: Secret\nmetadata: {name: key}\n".to_vec(),
    ];
    let folder = tempdir().unwrap();
    for content in contents {
        let file = write(folder.path(), "evidence", &content);
        let file = file.to_str().unwrap();
        for flag in FLAGS {
            check([flag, file, EXAMPLE]).assert_refused(&["evidence", "left as it is"]);
        }
        podsane(["export", "node-script", "-o", file]).assert_refused(&["left as it is"]);
        assert_eq!(fs::read(file).unwrap(), content);
    }
}

#[test]
fn a_report_replaces_no_stored_file_of_podsane() {
    let folder = tempdir().unwrap();
    for name in ["saved-1.json", "baseline-1.json"] {
        let content = fs::read(fixture("stored").join(name)).unwrap();
        let file = write(folder.path(), name, content);
        check(["-o", file.to_str().unwrap(), EXAMPLE]).assert_refused(&[name, "left as it is"]);
    }
    let saved = folder.path().join("saved-1.json");
    let saved = saved.to_str().unwrap();
    check(["--save", saved, folder.path().to_str().unwrap()]).assert_refused(&["input folder"]);
    check(["--save", saved, "-o", saved, EXAMPLE]).assert_refused(&["the same file"]);
}

#[test]
fn a_report_replaces_an_earlier_report_of_any_format() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("report.json");
    let flag = format!("--output={}", file.display());
    for format in "text json markdown html sarif junit github gitlab text".split(' ') {
        let run = podsane(["check", "--format", format, &flag, EXAMPLE]);
        assert_eq!(run.exit, 1, "{format}: {run:#?}");
    }
}

#[test]
fn a_reader_that_stops_early_is_no_error_in_any_format() {
    // The report must be larger than the output buffer, so that the closed pipe is met while it is written.
    let folder = tempdir().unwrap();
    let pod = |number| {
        format!(
            "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p{number}, namespace: a, uid: u{number}}}, \
             status: {{phase: Running, podIP: 10.0.0.999}}}}\n"
        )
    };
    let pods: String = (0..400).map(pod).collect();
    let dump = write(folder.path(), "pods.yaml", pods);
    for format in "text json markdown html sarif junit github gitlab".split(' ') {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = command();
        command.args(["check", "-v", "--format", format]).arg(&dump);
        let status = command.stdout(writer).stderr(Stdio::null()).status();
        assert_eq!(status.unwrap().code(), Some(1), "{format}");
    }
}
