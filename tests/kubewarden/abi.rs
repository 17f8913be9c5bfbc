//! Modules that break the waPC protocol or a limit.

use serde_json::json;

use super::{CHECK, annotated, pod, pod_metadata, run_module};
use crate::harness::Run;

/// A module that accepts any settings, and runs this code on `validate` before it accepts.
fn module(imports: &str, validate: &str) -> Vec<u8> {
    let text = format!(
        r#"(module
          (import "wapc" "__guest_request" (func $request (param i32 i32)))
          (import "wapc" "__guest_response" (func $respond (param i32 i32)))
          (import "wapc" "__guest_error" (func $fail (param i32 i32)))
          (import "wapc" "__console_log" (func $log (param i32 i32)))
          (import "wapc" "__host_call" (func $call (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
          (import "wapc" "__host_error" (func $host_error (param i32)))
          (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
          (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
          {imports}
          (memory (export "memory") 1)
          (data (i32.const 0) "{{\"valid\":true,\"accepted\":true}}")
          (func (export "_start") (call $exit (i32.const 0)))
          (func (export "__guest_call") (param $operation i32) (param i32) (result i32)
            (if (i32.eq (local.get $operation) (i32.const 8)) (then {validate}))
            (call $respond (i32.const 0) (i32.const 30))
            (i32.const 1)))"#
    );
    wat::parse_str(text).unwrap()
}

fn check_with(validate: &str, flags: &[&str]) -> Run {
    run_module(
        &annotated(module("", validate), &pod_metadata()),
        json!({}),
        &[CHECK, flags].concat(),
        &pod("a", json!({})),
    )
}

#[test]
fn a_bad_pointer_is_an_error_and_no_panic() {
    assert_eq!(
        check_with("(call $log (i32.const 65535) (i32.const 1))", &[]).rule("stock")["status"],
        "evaluated"
    );
    let zeros = "(i32.const 0) ".repeat(6);
    for code in [
        "(call $log (i32.const 65535) (i32.const 2))",
        "(call $request (i32.const 0) (i32.const 65530))",
        "(call $respond (i32.const -1) (i32.const -1))",
        "(call $fail (i32.const 1) (i32.const 2147483647))",
        "(drop (call $write (i32.const 1) (i32.const 8) (i32.const -1) (i32.const 0)))",
        &format!("(drop (call $call {zeros} (i32.const 70000) (i32.const 1)))"),
        &format!(
            "(drop (call $call {zeros} (i32.const 0) (i32.const 0))) (call $host_error (i32.const 65535))"
        ),
    ] {
        check_with(code, &[]).assert_refused(&["`stock`", "pointer outside its memory"]);
    }
}

#[test]
fn the_limits_hold_for_modules_too() {
    let grow = |pages| {
        check_with(
            &format!("(drop (memory.grow (i32.const {pages})))"),
            &["--review-memory=1MiB"],
        )
    };
    assert_eq!(grow(15).exit, 0);
    grow(16).assert_refused(&["`stock`", "--review-memory"]);

    assert_eq!(check_with("", &["--max-policy-output=30"]).exit, 0);
    check_with("", &["--max-policy-output=29"]).assert_refused(&["`stock`", "--max-policy-output"]);

    check_with("(loop (br 0))", &["--review-timeout=300ms"]).assert_refused(&[
        "`stock`",
        "Pod shop/a",
        "300ms",
    ]);
    let looping = annotated(module("", "(loop (br 0))"), &pod_metadata());
    run_module(
        &looping,
        json!({"timeoutEvalSeconds": 1}),
        CHECK,
        &pod("a", json!({})),
    )
    .assert_refused(&["1s (timeoutEvalSeconds)"]);
}

#[test]
fn an_error_a_malformed_answer_or_an_exit_is_no_verdict() {
    check_with(
        "(call $fail (i32.const 2) (i32.const 5)) (return (i32.const 0))",
        &[],
    )
    .assert_refused(&["error: valid"]);
    check_with(
        "(call $respond (i32.const 0) (i32.const 9)) (return (i32.const 1))",
        &[],
    )
    .assert_refused(&["malformed"]);
    check_with("(call $exit (i32.const 3))", &[]).assert_refused(&["exited with status 3"]);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let check = |wasm: Vec<u8>| run_module(&wasm, json!({}), CHECK, &pod("a", json!({})));
    for (key, value) in [
        ("executionMode", "opa"),
        ("executionMode", "wasi"),
        ("policyType", "raw"),
    ] {
        check(annotated(module("", ""), &json!({key: value})))
            .assert_refused(&[&format!("{key} `{value}` is not supported")]);
    }
    check(module(r#"(import "env" "system" (func))"#, "")).assert_refused(&["`env::system`"]);
    check(wat::parse_str("(module)").unwrap()).assert_refused(&["`__guest_call`"]);
    assert_eq!(
        check(module("", "")).rule("stock")["status"],
        "skipped",
        "a module without metadata matches nothing"
    );
}
