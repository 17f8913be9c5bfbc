//! The reports for people, on findings that a scripted policy is told to give.

mod html;
mod kubectl;
mod live;
mod markdown;
mod overwrite;
mod reach;
mod saved;
mod selection;
mod text;
mod why;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::guests::{policies_flag, scripted_component};
use crate::harness::{Run, command};

const EXAMPLE: &str = "examples/evicted-pod.yaml";
const LONG_COMMAND: &str =
    "kubectl --context=production label --namespace=shop service/web --overwrite podsane/resync=1";
const HOSTILE: &str = "<script>document.title='pwned'</script><img src=x onerror=alert(1)>\"'&amp; ::error::x\n# h\n\
    [a](https://example.com) ![b](x) www.example.com @team #1 `c` ``` **d** | $e$ ##teamcity[f]";

/// The flag for a policy `scripted` with these settings.
pub fn scripted_flag(folder: &std::path::Path, settings: Value) -> String {
    let services = json!([{"apiVersion": "v1", "kind": "Service"}]);
    let entry = json!({"module": scripted_component(), "settings": settings, "contextAwareResources": services});
    policies_flag(folder, json!({"scripted": entry}))
}

fn check_scripted(findings: &Value, columns: &str, args: &[&str]) -> Run {
    let folder = tempdir().unwrap();
    let flag = scripted_flag(folder.path(), json!({"findings": findings}));
    Run::of(
        command()
            .env("COLUMNS", columns)
            .args(["check", &flag, EXAMPLE])
            .args(args),
        b"",
    )
}

/// A cause with twelve symptoms, one fault that two rules find and that misroutes, and a plain warning.
fn incident() -> Value {
    let mut findings = vec![
        json!({"rule": "stalled", "name": "controller", "since": 1_772_452_504,
            "message": "the endpoint controller has written nothing for a long time, so 12 Services are out of date"}),
        json!({"rule": "stale", "name": "web", "group": "web", "message": "Service shop/web lists a finished pod",
            "command": LONG_COMMAND, "node": "node-a"}),
        json!({"rule": "reused", "name": "web", "group": "web", "cause": "stale/web", "misroutes": true,
            "message": "its address went to another pod", "command": LONG_COMMAND}),
        json!({"rule": "stale", "name": "batch", "warning": true, "message": "Service shop/batch lists a Job's pod"}),
    ];
    findings.extend((10..22).map(|number| {
        json!({"rule": "stale", "name": format!("app-{number}"), "cause": "stalled/controller", "node": "node-b",
            "message": format!("Service shop/app-{number} lists a pod that is gone")})
    }));
    findings.into()
}

fn hostile() -> Value {
    json!([
        {"rule": "stalled", "name": HOSTILE, "message": HOSTILE, "command": HOSTILE, "node": HOSTILE},
        {"rule": "stale", "name": "a", "message": HOSTILE, "cause": format!("stalled/{HOSTILE}")},
    ])
}

#[test]
fn json_keeps_every_finding_with_its_key_cause_impact_and_remedy() {
    let report = check_scripted(&incident(), "", &["--format=json"]).json();
    let findings = report["findings"].as_array().unwrap();
    let with_key = |key: &str| {
        findings
            .iter()
            .find(|finding| finding["key"] == key)
            .unwrap()
    };
    assert_eq!(
        (findings.len(), &report["summary"]["errors"]),
        (16, &json!(15))
    );
    assert_eq!(
        with_key("stalled/controller")["since"],
        "2026-03-02T11:55:04Z"
    );
    let reused = with_key("reused/web");
    assert_eq!(reused["cause"], "stale/web");
    assert_eq!(
        reused["impact"],
        json!({"misroutes": true, "summary": "1 of 6 ready backends"})
    );
    assert_eq!(
        reused["remedy"],
        json!([{"text": "look"}, {"text": "mend", "command": LONG_COMMAND}])
    );
    assert_eq!(reused["help"], format!("look; mend: {LONG_COMMAND}"));
    assert_eq!(
        report["missing"],
        json!([{"what": "Nodes", "command": "kubectl get nodes -o json"}])
    );
}
