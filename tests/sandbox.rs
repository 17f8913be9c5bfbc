//! Each limit of the sandbox, against a real component that breaks it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::guests::{policies_flag, probe_component, with_section};
use crate::harness::{Run, check, command, write};

const EXAMPLE: &str = "examples/evicted-pod.yaml";

/// The guest runs as `suspect`, beside the built-in policy.
fn run_beside_built_in(module: &Path, settings: Value, flags: &[&str]) -> Run {
    let folder = tempdir().unwrap();
    let pods = json!([{"apiVersion": "v1", "kind": "Pod"}]);
    let policies = json!({
        "podsane": {"module": "builtin://podsane"},
        "suspect": {"module": module, "settings": settings, "contextAwareResources": pods},
    });
    check(
        [&policies_flag(folder.path(), policies), EXAMPLE]
            .iter()
            .chain(flags),
    )
}

fn run_probe(settings: Value, flags: &[&str]) -> Run {
    run_beside_built_in(&probe_component(), settings, flags)
}

fn run_bytes(wasm: impl AsRef<[u8]>) -> Run {
    let folder = tempdir().unwrap();
    run_beside_built_in(&write(folder.path(), "suspect.wasm", wasm), json!({}), &[])
}

#[track_caller]
fn assert_stopped(run: Run, cause: &str) {
    run.assert_refused(&["`suspect`", cause]);
    assert!(
        run.findings()
            .contains("terminal-pod-in-endpoints Endpoints shop/web"),
        "the other policy still reports"
    );
    assert!(
        run.json()["problems"][0]["message"]
            .as_str()
            .unwrap()
            .contains(cause)
    );
}

#[track_caller]
fn assert_ran(run: Run) {
    assert_eq!(
        (run.exit, run.rule("team-label")["status"].as_str()),
        (1, Some("evaluated")),
        "{run:#?}"
    );
}

#[test]
fn a_loop_ends_at_the_time_limit_and_its_rule_does_not_pass() {
    let run = run_probe(json!({"behaviour": "loop"}), &["--scan-timeout=3s"]);
    assert_eq!(run.rule("team-label")["status"], "skipped");
    assert_stopped(run, "time limit of 3s (--scan-timeout)");
}

#[test]
fn waiting_for_input_is_not_charged_to_the_policy() {
    let mut shell = std::process::Command::new("sh");
    shell
        .args([
            "-c",
            r#"(sleep 4; cat "$1") | "$0" check --scan-timeout 2s -"#,
        ])
        .arg(command().get_program())
        .arg(EXAMPLE);
    let run = Run::of(
        shell
            .current_dir(crate::harness::repository())
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")),
        b"",
    );
    assert_eq!(run.exit, 1, "{run:#?}");
}

#[test]
fn a_trap_is_named() {
    assert_stopped(run_probe(json!({"behaviour": "trap"}), &[]), "unreachable");
}

#[test]
fn endless_recursion_is_a_trap_and_no_crash() {
    assert_stopped(run_probe(json!({"behaviour": "recurse"}), &[]), "trap");
}

#[test]
fn memory_is_limited() {
    let hoard = |mebibytes| {
        run_probe(
            json!({"behaviour": "hoard", "mebibytes": mebibytes}),
            &["--scan-memory=64MiB"],
        )
    };
    assert_ran(hoard(62));
    assert_stopped(hoard(64), "memory limit of 64.0 MiB (--scan-memory)");
}

#[cfg(target_os = "linux")]
#[test]
fn a_check_runs_under_a_limit_on_address_space() {
    let folder = tempdir().unwrap();
    let pods = json!([{"apiVersion": "v1", "kind": "Pod"}]);
    let hoard = |mebibytes: u32| {
        let settings = json!({"behaviour": "hoard", "mebibytes": mebibytes});
        let probe = json!({"module": probe_component(), "settings": settings, "contextAwareResources": pods});
        let mut shell = std::process::Command::new("sh");
        shell
            .args([
                "-c",
                r#"ulimit -v 2097152 && exec "$0" check --format=json "$@""#,
            ])
            .arg(command().get_program());
        shell.args([
            &policies_flag(folder.path(), json!({"probe": probe})),
            EXAMPLE,
        ]);
        Run::of(
            shell
                .current_dir(crate::harness::repository())
                .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")),
            b"",
        )
    };
    assert_ran(hoard(200));
    hoard(2000).assert_refused(&["2.0 GiB of address space (ulimit -v)"]);
}

#[test]
fn output_is_limited() {
    let flood = |mebibytes| {
        run_probe(
            json!({"behaviour": "flood", "mebibytes": mebibytes}),
            &["--max-policy-output=2MiB"],
        )
    };
    assert_ran(flood(1));
    assert_stopped(flood(2), "--max-policy-output");
}

/// The probe, which has three instances, one memory and two tables, and then instances of one more module.
fn probe_with(module: &str, instances: u8) -> Vec<u8> {
    const CORE_MODULE: u8 = 1;
    const CORE_INSTANCE: u8 = 2;
    const INSTANTIATE_FOURTH_MODULE: [u8; 3] = [0, 3, 0];
    let probe = with_section(
        fs::read(probe_component()).unwrap(),
        CORE_MODULE,
        &wat::parse_str(module).unwrap(),
    );
    with_section(
        probe,
        CORE_INSTANCE,
        &[
            vec![instances],
            INSTANTIATE_FOURTH_MODULE.repeat(instances.into()),
        ]
        .concat(),
    )
}

#[test]
fn instances_are_limited() {
    assert_ran(run_bytes(probe_with("(module)", 13)));
    assert_stopped(run_bytes(probe_with("(module)", 14)), "instance count");
}

#[test]
fn memories_are_limited() {
    assert_ran(run_bytes(probe_with("(module (memory 1))", 1)));
    assert_stopped(
        run_bytes(probe_with("(module (memory 1))", 2)),
        "memory count",
    );
}

#[test]
fn tables_are_limited() {
    assert_ran(run_bytes(probe_with("(module (table 100000 funcref))", 2)));
    assert_stopped(
        run_bytes(probe_with("(module (table 1 funcref))", 3)),
        "table count",
    );
    assert_stopped(
        run_bytes(probe_with("(module (table 100001 funcref))", 1)),
        "100000 elements",
    );
}

#[test]
fn any_other_import_is_refused_by_name() {
    let component = r#"(component (import "wasi:filesystem/preopens@0.2.0" (instance (export "list" (func)))))"#;
    assert_stopped(
        run_bytes(wat::parse_str(component).unwrap()),
        "imports `wasi:filesystem/preopens@0.2.0`",
    );
}

#[test]
fn a_component_of_the_removed_contract_is_told_to_rebuild() {
    let component =
        r#"(component (instance $judge) (export "podsane:policy/judge@1.0.0" (instance $judge)))"#;
    assert_stopped(
        run_bytes(wat::parse_str(component).unwrap()),
        "Rebuild it on podsane:policy@2.0.0",
    );
}

#[test]
fn what_is_no_policy_is_refused() {
    assert_stopped(run_bytes("package main"), "not WebAssembly");
    assert_stopped(
        run_bytes(wat::parse_str("(component)").unwrap()),
        "not a podsane policy",
    );
    assert_stopped(
        run_bytes(&fs::read(probe_component()).unwrap()[..1000]),
        "not a valid component",
    );
    assert_stopped(
        run_beside_built_in(Path::new("/nonexistent.wasm"), json!({}), &[]),
        "/nonexistent.wasm",
    );
}

#[test]
fn a_rule_that_the_policy_does_not_account_for_is_skipped() {
    assert_eq!(
        run_probe(json!({"behaviour": "silent"}), &[]).rule("team-label")["status"],
        "skipped"
    );
}

#[test]
fn the_compile_cache_is_private_checked_and_optional() {
    let home = tempdir().unwrap();
    let flag = policies_flag(home.path(), json!({"probe": {"module": probe_component()}}));
    let list_rules = |cache: &Path| {
        let run = Run::of(
            command()
                .env("XDG_CACHE_HOME", cache)
                .args(["rules", &flag]),
            b"",
        );
        assert_eq!(run.exit, 0, "{run:#?}");
        run.stderr
    };
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;

    list_rules(home.path());
    let folder = home.path().join("podsane");
    let entry = fs::read_dir(&folder)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert_eq!((mode(&folder), mode(&entry)), (0o700, 0o600));

    let native_code = fs::read(&entry).unwrap();
    assert_stopped(run_bytes(&native_code), "precompiled");

    let mut damaged = native_code.clone();
    damaged[native_code.len() / 3] ^= 0xff;
    fs::write(&entry, &damaged).unwrap();
    list_rules(home.path());
    assert_ne!(
        fs::read(&entry).unwrap(),
        damaged,
        "a damaged entry is replaced"
    );

    for (mode, is_used) in [(0o755, true), (0o775, false)] {
        fs::remove_file(&entry).unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();
        let warning = list_rules(home.path());
        assert_eq!(entry.exists(), is_used);
        assert_eq!(warning.contains("other users can write"), !is_used);
    }
    assert_eq!(list_rules(Path::new("/dev/null/nowhere")), "");
}
