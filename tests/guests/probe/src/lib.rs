//! A tiny policy that wants a `team` label on every pod, and misbehaves when its settings say so.
//! It is built on the released copy of the contract, so that a change which breaks old policies fails a test.

use std::hint::black_box;

use exports::podsane::policy::admission::{self, Review, Verdict};
use exports::podsane::policy::judge::{
    self, Description, Kinds, Need, Outcome, Rule, RuleStatus, Status,
};
use exports::podsane::policy::query::{self, Answer};
use podsane::policy::cluster::{self, Coverage};
use podsane::policy::types::{Batch, Finding, GroupKind, Note, ObjectRef, Run, Severity, Step};
use serde::Deserialize;
use serde_json::Value;

wit_bindgen::generate!({ path: "../released-wit/2.0.0", world: "full-policy" });
export!(Probe);

const RULE: &str = "team-label";
const MEBIBYTE: usize = 1 << 20;

struct Probe;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    behaviour: Option<Behaviour>,
    #[serde(default)]
    mebibytes: usize,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Behaviour {
    Loop,
    Trap,
    Recurse,
    Hoard,
    Flood,
    /// Returns all that it was shown, as notes.
    Tell,
    /// Gives no status for its rule.
    Silent,
    IndexLoop,
    /// Files each pod under a long key.
    IndexFlood,
}

impl Settings {
    fn parse(json: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(json).map_err(|error| error.to_string())
    }

    fn misbehave(&self) {
        match self.behaviour {
            Some(Behaviour::Loop) => while black_box(true) {},
            Some(Behaviour::Trap) => panic!(),
            Some(Behaviour::Recurse) => drop(black_box(descend())),
            Some(Behaviour::Hoard) => drop(black_box(Vec::<u8>::with_capacity(
                self.mebibytes * MEBIBYTE,
            ))),
            _ => {}
        }
    }
}

fn descend() -> String {
    if black_box(true) {
        descend() + "."
    } else {
        String::new()
    }
}

fn core(kind: &str) -> GroupKind {
    GroupKind {
        group: String::new(),
        kind: kind.into(),
    }
}

fn check(pod: &Value, source: Option<u32>) -> Option<Finding> {
    let text = |field: &str| pod["metadata"][field].as_str().map(String::from);
    pod["metadata"]["labels"]["team"]
        .is_null()
        .then(|| Finding {
            rule: RULE.into(),
            severity: Severity::Error,
            message: "the pod has no team label".into(),
            key: format!("{RULE} {:?} {:?}", text("namespace"), text("name")),
            remedy: vec![Step {
                text: "Add one.".into(),
                command: None,
            }],
            object: ObjectRef {
                kind: core("Pod"),
                namespace: text("namespace"),
                name: text("name").unwrap_or_default(),
            },
            source,
            pointer: Some("/metadata/labels".into()),
            address: None,
            related: Vec::new(),
            related_omitted: 0,
            group: None,
            unconfirmed: None,
            since: None,
            nodes: Vec::new(),
            cause: None,
            impact: None,
            path: Vec::new(),
            fix: None,
            extensions: Vec::new(),
            suppressed: None,
        })
}

fn pod_status() -> RuleStatus {
    let reason = match cluster::scope()
        .kinds
        .into_iter()
        .find(|scope| scope.kind.kind == "Pod")
        .map(|scope| scope.coverage)
    {
        Some(Coverage::Unavailable(reason)) => Some(reason),
        None => Some("the input has no Pod".into()),
        Some(_) => None,
    };
    let status = if reason.is_some() {
        Status::Skipped
    } else {
        Status::Evaluated
    };
    RuleStatus {
        rule: RULE.into(),
        status,
        reason,
        remedy: None,
        extensions: Vec::new(),
    }
}

impl judge::Guest for Probe {
    fn describe(settings: Vec<u8>) -> Result<Description, String> {
        let indexes = matches!(
            Settings::parse(&settings)?.behaviour,
            Some(Behaviour::IndexLoop | Behaviour::IndexFlood)
        );
        let need = |kinds, path: &[&str]| Need {
            kinds,
            fields: vec![path.iter().map(ToString::to_string).collect()],
            indexed: indexes,
            files_only: !indexes,
            optional: false,
            extensions: Vec::new(),
        };
        let rule = Rule {
            name: RULE.into(),
            topic: "Ownership".into(),
            summary: "A pod has no team label.".into(),
            explanation: "Nobody can be paged for it.".into(),
            default_level: Some(Severity::Error),
            level: Some(Severity::Error),
            lag: false,
            extensions: Vec::new(),
        };
        let needs = vec![
            need(Kinds::One(core("Pod")), &["metadata", "labels", "team"]),
            need(Kinds::One(core("Secret")), &["data"]),
            need(Kinds::CustomResources, &["spec"]),
        ];
        Ok(Description {
            rules: vec![rule],
            needs,
            extensions: Vec::new(),
        })
    }

    fn scan(settings: Vec<u8>, _run: Run) -> Result<Outcome, String> {
        let settings = Settings::parse(&settings)?;
        settings.misbehave();
        let mut findings = Vec::new();
        let mut notes = Vec::new();
        while let Some(batch) = cluster::next_batch() {
            for (id, line) in batch
                .ids
                .into_iter()
                .zip(String::from_utf8_lossy(&batch.lines).lines())
            {
                if settings.behaviour == Some(Behaviour::Tell) {
                    notes.push(Note {
                        message: line.into(),
                        source: Some(id),
                    });
                }
                if batch.kind.kind == "Pod" {
                    let pod: Value =
                        serde_json::from_str(line).map_err(|error| error.to_string())?;
                    findings.extend(check(&pod, Some(id)));
                }
            }
        }
        if settings.behaviour == Some(Behaviour::Flood) {
            notes.push(Note {
                message: "x".repeat(settings.mebibytes * MEBIBYTE),
                source: Some(u32::MAX),
            });
        }
        let rules = if settings.behaviour == Some(Behaviour::Silent) {
            Vec::new()
        } else {
            vec![pod_status()]
        };
        Ok(Outcome {
            findings,
            rules,
            notes,
            problems: Vec::new(),
            suppressions: Vec::new(),
            missing: Vec::new(),
            now: None,
            valid_until: None,
            extensions: Vec::new(),
        })
    }
}

impl admission::Guest for Probe {
    fn admit(settings: Vec<u8>, review: Review) -> Result<Verdict, String> {
        Settings::parse(&settings)?.misbehave();
        let request: Value =
            serde_json::from_slice(&review.request).map_err(|error| error.to_string())?;
        let finding = Some(&request["object"])
            .filter(|object| object["kind"] == "Pod")
            .and_then(|pod| check(pod, None));
        let denial = finding.as_ref().map(|finding| finding.message.clone());
        Ok(Verdict {
            denial,
            warnings: Vec::new(),
            findings: finding.into_iter().collect(),
            patch: None,
            unchecked: None,
            extensions: Vec::new(),
        })
    }

    fn index(settings: Vec<u8>, objects: Batch) -> Result<Vec<Vec<String>>, String> {
        while black_box(Settings::parse(&settings)?.behaviour == Some(Behaviour::IndexLoop)) {}
        Ok(vec![vec!["x".repeat(MEBIBYTE)]; objects.ids.len()])
    }
}

impl query::Guest for Probe {
    fn ask(
        _settings: Vec<u8>,
        _topic: String,
        _subject: String,
        _namespace: Option<String>,
        _at: Option<i64>,
        _run: Run,
    ) -> Result<Option<Answer>, String> {
        Ok(None)
    }
}
