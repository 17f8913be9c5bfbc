//! The least policy on the current contract: it only scans. It reports the findings that its settings list, so that
//! tests of the reports depend on no real rule, and it can tell what the host showed it.

use exports::podsane::policy::judge::{
    Description, Guest, Kinds, MissingInput, Need, Outcome, Rule, RuleStatus, Status,
};
use podsane::policy::cluster;
use podsane::policy::types::{
    Finding, GroupKind, Hop, Impact, Note, ObjectRef, Run, Severity, Step,
};
use serde::Deserialize;

wit_bindgen::generate!({ path: "../released-wit/2.0.0", world: "policy" });
export!(Scripted);

/// The last one is always skipped.
const RULES: [&str; 4] = ["stalled", "stale", "reused", "needs-nodes"];

struct Scripted;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    findings: Vec<Script>,
    /// Return the units and the run as notes.
    tell: bool,
    /// Ask for these fields of pods.
    pod_fields: Vec<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Script {
    rule: String,
    /// Of the Service at fault. With the rule, it makes the key.
    name: String,
    message: String,
    warning: bool,
    since: Option<i64>,
    group: Option<String>,
    cause: Option<String>,
    misroutes: bool,
    command: Option<String>,
    node: Option<String>,
}

fn core_kind(kind: &str) -> GroupKind {
    GroupKind {
        group: String::new(),
        kind: kind.into(),
    }
}

fn finding(script: Script) -> Finding {
    let hop = |title: &str, name: &str, fault: Option<&str>| Hop {
        title: title.into(),
        name: name.into(),
        fault: fault.map(Into::into),
    };
    let path = script.node.iter().flat_map(|node| {
        [
            hop("Service", &script.name, None),
            hop("Pod", &script.name, Some(&script.message)),
            hop("Node", node, None),
        ]
    });
    Finding {
        key: format!("{}/{}", script.rule, script.name),
        path: path.collect(),
        rule: script.rule,
        severity: if script.warning {
            Severity::Warning
        } else {
            Severity::Error
        },
        unconfirmed: None,
        since: script.since,
        message: script.message,
        remedy: vec![
            Step {
                text: "look".into(),
                command: None,
            },
            Step {
                text: "mend".into(),
                command: script.command,
            },
        ],
        object: ObjectRef {
            kind: core_kind("Service"),
            namespace: Some("shop".into()),
            name: script.name,
        },
        source: None,
        pointer: None,
        address: None,
        related: Vec::new(),
        related_omitted: 0,
        nodes: script.node.into_iter().collect(),
        group: script.group,
        cause: script.cause,
        impact: script.misroutes.then(|| Impact {
            misroutes: true,
            summary: "1 of 6 ready backends".into(),
        }),
        fix: None,
        suppressed: None,
        extensions: vec![("unknown-to-the-host".into(), b"{}".into())],
    }
}

impl Guest for Scripted {
    fn describe(settings: Vec<u8>) -> Result<Description, String> {
        let settings: Settings =
            serde_json::from_slice(&settings).map_err(|error| error.to_string())?;
        let rule = |name: &str| Rule {
            name: name.into(),
            topic: "Scripted".into(),
            summary: String::new(),
            explanation: String::new(),
            default_level: Some(Severity::Error),
            level: Some(Severity::Error),
            lag: false,
            extensions: Vec::new(),
        };
        let services = Need {
            kinds: Kinds::One(core_kind("Service")),
            fields: vec![vec!["spec".into(), "selector".into()]],
            // There is no `index` to call, and the host must cope.
            indexed: true,
            files_only: false,
            optional: false,
            extensions: Vec::new(),
        };
        let pods = Need {
            kinds: Kinds::One(core_kind("Pod")),
            fields: settings.pod_fields,
            ..services.clone()
        };
        Ok(Description {
            rules: RULES.map(rule).into(),
            needs: vec![services, pods],
            extensions: Vec::new(),
        })
    }

    fn scan(settings: Vec<u8>, run: Run) -> Result<Outcome, String> {
        let settings: Settings =
            serde_json::from_slice(&settings).map_err(|error| error.to_string())?;
        let batches: Vec<_> = std::iter::from_fn(cluster::next_batch).collect();
        let units = cluster::scope().units;

        let mut notes = Vec::new();
        if settings.tell {
            notes.push(Note {
                message: format!("kubectl {}", run.kubectl_flags.join(" ")),
                source: None,
            });
            for batch in batches {
                let unit = batch.unit.map_or("none", |unit| &units[unit as usize].name);
                notes.extend(batch.ids.iter().map(|&id| Note {
                    message: format!("unit {unit}"),
                    source: Some(id),
                }));
            }
        }
        let status = |rule: &str| RuleStatus {
            rule: rule.into(),
            status: if rule == "needs-nodes" {
                Status::Skipped
            } else {
                Status::Evaluated
            },
            reason: (rule == "needs-nodes").then(|| "the input has no Nodes".into()),
            remedy: None,
            extensions: Vec::new(),
        };
        Ok(Outcome {
            findings: settings.findings.into_iter().map(finding).collect(),
            rules: RULES.map(status).into(),
            missing: vec![MissingInput {
                what: "Nodes".into(),
                command: Some("kubectl get nodes -o json".into()),
            }],
            notes,
            problems: Vec::new(),
            suppressions: Vec::new(),
            now: None,
            valid_until: None,
            extensions: Vec::new(),
        })
    }
}
