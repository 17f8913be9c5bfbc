//! Stands in for a host: masks objects by the policy's needs, and feeds them to it.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use podsane_rules::{
    Answer, Batch, Clock, Coverage, Finding, InputScope, Inventory, Kind, KindScope, Kubectl, Need,
    Outcome, Question, RuleStatus, Settings, Status, Unit, describe,
};
use serde_json::{Map, Value, json};

use crate::objects::{Edit, NOW};

const EXPLAINING: &[&str] = &["endpoint-controller-stalled", "node-out-of-addresses"];

pub fn settings(json: &Value) -> Settings {
    Settings::parse(json.to_string().as_bytes()).unwrap()
}

/// The needs under these settings, less the kinds that they keep a live cluster from being asked for. Remembered,
/// since describing takes longer than most scans here.
pub fn live_needs(json: &Value) -> &'static [Need] {
    static KNOWN: Mutex<BTreeMap<String, &[Need]>> = Mutex::new(BTreeMap::new());
    static USUAL: LazyLock<Vec<Need>> = LazyLock::new(|| describe(&Settings::default()).needs);
    KNOWN
        .lock()
        .unwrap()
        .entry(json.to_string())
        .or_insert_with(|| {
            let own = describe(&settings(json)).needs.into_iter().zip(&*USUAL);
            own.filter(|(own, usual)| own.files_only == usual.files_only)
                .map(|(own, _)| own)
                .collect::<Vec<_>>()
                .leak()
        })
}

pub fn group_kind(object: &Value) -> (&str, &str) {
    let group = object["apiVersion"]
        .as_str()
        .unwrap()
        .split_once('/')
        .map_or("", |(group, _)| group);
    (group, object["kind"].as_str().unwrap())
}

/// None if the policy does not ask for the object's kind.
pub fn masked(object: &Value, needs: &[Need]) -> Option<Value> {
    let (group, name) = group_kind(object);
    let need = needs
        .iter()
        .find(|need| need.kind.name() == name && need.group == group)?;
    let identity = [
        "name",
        "generateName",
        "namespace",
        "uid",
        "resourceVersion",
    ];
    let identity = identity.map(|key| vec!["metadata".to_owned(), key.to_owned()]);
    Some(keep(
        object,
        &need
            .fields
            .iter()
            .chain(&identity)
            .map(Vec::as_slice)
            .collect::<Vec<_>>(),
    ))
}

fn keep(value: &Value, paths: &[&[String]]) -> Value {
    match value {
        _ if paths.iter().any(|path| path.is_empty()) => value.clone(),
        Value::Array(items) => items.iter().map(|item| keep(item, paths)).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(key, field)| {
                let below: Vec<_> = paths
                    .iter()
                    .filter(|path| path[0] == *key)
                    .map(|path| &path[1..])
                    .collect();
                (!below.is_empty()).then(|| (key.clone(), keep(field, &below)))
            });
            kept.collect::<Map<_, _>>().into()
        }
        _ => value.clone(),
    }
}

#[derive(Clone)]
pub struct Input {
    pub objects: Vec<Value>,
    pub settings: Value,
    pub scope: InputScope,
    pub now: Option<i64>,
    pub settle_seconds: u64,
    pub kubectl: Kubectl,
}

pub fn input(objects: impl IntoIterator<Item = Value>) -> Input {
    Input {
        objects: objects.into_iter().collect(),
        settings: json!({}),
        scope: InputScope::default(),
        now: Some(NOW),
        settle_seconds: 60,
        kubectl: Kubectl::default(),
    }
}

impl Input {
    pub fn set(self, settings: Value) -> Self {
        Self { settings, ..self }
    }

    pub fn covering(mut self, kind: Kind, coverage: Coverage) -> Self {
        self.scope.kinds.push(KindScope {
            group: kind.group().into(),
            kind: kind.name().into(),
            coverage,
        });
        self
    }

    pub fn complete(self) -> Self {
        let kinds: Vec<_> = self
            .objects
            .iter()
            .map(group_kind)
            .filter_map(|(group, kind)| Kind::of(group, kind))
            .collect();
        kinds
            .into_iter()
            .fold(self, |input, kind| input.covering(kind, Coverage::Complete))
    }

    /// Adds a unit with these manifests.
    pub fn unit(mut self, unit: Unit, manifests: impl IntoIterator<Item = Value>) -> Self {
        let position = self.scope.units.len();
        self.objects.extend(
            manifests
                .into_iter()
                .map(|manifest| manifest.with("/unit", position)),
        );
        self.scope.units.push(Unit {
            name: format!("unit-{position}"),
            ..unit
        });
        self
    }

    pub fn folder(self, manifests: impl IntoIterator<Item = Value>) -> Self {
        self.unit(Unit::default(), manifests)
    }

    pub fn rendered(self, manifests: impl IntoIterator<Item = Value>) -> Self {
        self.unit(
            Unit {
                closed: true,
                ..Unit::default()
            },
            manifests,
        )
    }

    /// Masked objects come as from a live cluster, which is asked only for what the enabled rules read. They come in reverse order, with the same ids.
    fn inventory<'a>(&self, json: &Value, settings: &'a Settings, mask: bool) -> Inventory<'a> {
        let needs = live_needs(json);
        let mut objects: Vec<_> = (0..).zip(&self.objects).collect();
        if mask {
            objects.reverse();
        }
        let mut inventory = Inventory::new(settings);
        // Masked objects also share batches, where each is decoded over the one before it.
        for run in objects.chunk_by(|(_, a), (_, b)| {
            mask && group_kind(a) == group_kind(b) && a["unit"] == b["unit"]
        }) {
            let ((group, kind), unit) = (
                group_kind(run[0].1),
                run[0].1["unit"].as_u64().map(|unit| unit as u32),
            );
            let json = |object: &Value| {
                if mask {
                    masked(object, needs)
                } else {
                    Some(object.clone())
                }
            };
            let (ids, lines): (Vec<u32>, String) = run
                .iter()
                .filter_map(|(id, object)| Some((*id, format!("{}\n", json(object)?))))
                .unzip();
            inventory.add(&Batch {
                group,
                kind,
                unit,
                ids: &ids,
                lines: lines.as_bytes(),
            });
        }
        inventory
    }

    pub fn run(&self, json: &Value, mask: bool) -> Outcome {
        self.inventory(json, &settings(json), mask).scan(
            self.scope.clone(),
            self.clock(),
            &self.kubectl,
        )
    }

    fn clock(&self) -> Clock {
        Clock::new(self.now, self.settle_seconds)
    }

    pub fn ask(&self, topic: &str, subject: &str) -> Result<Answer, String> {
        self.ask_with(topic, subject, &[])
    }

    pub fn ask_from(
        &self,
        subject: &str,
        client: &str,
        port: Option<&str>,
    ) -> Result<Answer, String> {
        let extensions = [("from", json!(client)), ("port", json!(port))];
        let extensions = extensions.map(|(name, json)| (name.into(), json.to_string().into()));
        self.ask_with("why", subject, &extensions)
    }

    fn ask_with(
        &self,
        topic: &str,
        subject: &str,
        extensions: &[(String, Vec<u8>)],
    ) -> Result<Answer, String> {
        let settings = settings(&self.settings);
        let ask = |mask| {
            let mut question = Question::parse(topic, subject, None)?.unwrap();
            question.read_extensions(extensions)?;
            self.inventory(&self.settings, &settings, mask).answer(
                question,
                self.scope.clone(),
                self.clock(),
                &self.kubectl,
            )
        };
        let answer = ask(false);
        assert_eq!(ask(true), answer, "masking or order changed the answer");
        answer
    }

    pub fn scan(&self) -> Outcome {
        let outcome = self.run(&self.settings, false);
        assert_eq!(
            self.run(&self.settings, true),
            outcome,
            "masking or order changed the outcome"
        );
        outcome
    }

    /// The findings of one rule, which must be the same when it is the only one on, and so decides what is fetched. A rule that explains other findings needs those.
    pub fn findings(&self, rule: &str) -> Vec<Finding> {
        self.findings_in(self.scan(), rule)
    }

    pub fn findings_in(&self, outcome: Outcome, rule: &str) -> Vec<Finding> {
        let status = outcome
            .rules
            .iter()
            .find(|status| status.rule == rule)
            .unwrap();
        assert_ne!(status.status, Status::Off);
        let others = outcome.rules.iter().filter(|other| other.rule != rule);
        let alone = others.fold(self.settings.clone(), |json, other| {
            json.with(&format!("/rules/{}", other.rule), "off")
        });
        let findings: Vec<_> = outcome
            .findings
            .into_iter()
            .filter(|finding| finding.rule == rule)
            .collect();
        if !EXPLAINING.contains(&rule) {
            // Other rules give the cause, and the workloads that they read may carry a suppression.
            let bare = |mut findings: Vec<Box<Finding>>| {
                findings
                    .iter_mut()
                    .for_each(|finding| (finding.cause, finding.suppressed) = (None, None));
                findings
            };
            let own = bare(self.run(&alone, true).findings);
            assert_eq!(
                own,
                bare(findings.clone()),
                "the rule reads a kind that it does not ask for"
            );
        }
        let findings: Vec<_> = findings.into_iter().map(|finding| *finding).collect();
        for Finding {
            source, pointer, ..
        } in &findings
        {
            let object = &self.objects[source.unwrap() as usize];
            assert!(
                pointer
                    .as_ref()
                    .is_none_or(|pointer| object.pointer(pointer).is_some()),
                "{pointer:?}"
            );
        }
        findings
    }

    pub fn status(&self, rule: &str) -> RuleStatus {
        self.scan()
            .rules
            .into_iter()
            .find(|status| status.rule == rule)
            .unwrap()
    }
}

/// All that a finding says to people, and the key that baselines store.
pub fn told(finding: &Finding) -> String {
    let mut lines = vec![
        format!("{:?}: {}", finding.severity, finding.message),
        format!("key: {}", finding.key),
    ];
    lines.extend(
        finding
            .related
            .iter()
            .map(|it| format!("{} {} ({})", it.label, it.object, it.detail)),
    );
    lines.extend(finding.impact.iter().map(|it| {
        format!(
            "{}: {}",
            if it.misroutes { "misroutes" } else { "impact" },
            it.summary
        )
    }));
    let hops = finding.path.iter().map(|hop| {
        format!(
            "{}{} {}",
            hop.fault.map(|it| format!("[{it}] ")).unwrap_or_default(),
            hop.title,
            hop.name
        )
    });
    lines.extend(Some(hops.collect::<Vec<_>>().join(" > ")).filter(|path| !path.is_empty()));
    lines.extend(finding.remedy.iter().map(|it| {
        format!(
            "{}{}",
            it.text,
            it.command
                .as_ref()
                .map(|it| format!(": {it}"))
                .unwrap_or_default()
        )
    }));
    lines.join("\n    ")
}

/// A module of tests for one rule: each case is an input and its findings, as "Severity Kind namespace/name". A
/// snapshot pins what the findings say.
macro_rules! cases {
    ($rule:ident $(in $place:ident)?: $($name:ident: $input:expr => [$($expected:literal),*];)*) => {
        mod $rule {
            use super::*;

            $(#[test]
            fn $name() {
                let input = $input;
                let rule = stringify!($rule).replace('_', "-");
                let outcome = input.scan();
                assert_eq!(outcome.problems, []);
                let was_skipped = outcome.rules.iter().any(|it| it.rule == rule && it.status == podsane_rules::Status::Skipped);
                let findings = input.findings_in(outcome, &rule);
                let found: Vec<_> = findings.iter().map(|found| format!("{:?} {}", found.severity, found.object)).collect();
                let expected: &[&str] = &[$($expected),*];
                assert_eq!(found, expected);
                assert_eq!(was_skipped, stringify!($name).starts_with("is_skipped"), "a skipped rule is always quiet");
            })*

            #[test]
            fn messages() {
                let rule = stringify!($rule).replace('_', "-");
                let mut all = Vec::new();
                for finding in [$($input),*].iter().flat_map(|input| input.run(&input.settings, false).findings).filter(|finding| finding.rule == rule) {
                    all.extend(Some(crate::host::told(&finding)).filter(|text| !all.contains(text)));
                }
                assert!(!all.is_empty(), "no case fires");
                insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
                    insta::assert_snapshot!(rule $(+ "-in-" + stringify!($place))?, all.join("\n"));
                });
            }
        }
    };
}

pub(crate) use cases;
