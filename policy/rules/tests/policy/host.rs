//! Stands in for a host: masks objects by the policy's needs, and feeds them to it.

use podsane_rules::{
    Clock, Coverage, Finding, Inventory, Kind, KindScope, Need, Outcome, RuleStatus, Settings, Status, describe,
};
use serde_json::{Map, Value, json};

use crate::objects::{Edit, NOW};

pub fn settings(json: &Value) -> Settings {
    Settings::parse(json.to_string().as_bytes()).unwrap()
}

pub fn group_kind(object: &Value) -> (&str, &str) {
    let group = object["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group);
    (group, object["kind"].as_str().unwrap())
}

/// None if the policy does not ask for the object's kind.
pub fn masked(object: &Value, needs: &[Need]) -> Option<Value> {
    let (group, name) = group_kind(object);
    let kind = Kind::of(group, name);
    let need = needs.iter().find(|need| need.kind == kind && (need.group == group || kind == Kind::Custom))?;
    let identity = ["name", "generateName", "namespace", "uid", "resourceVersion"];
    let identity = identity.map(|key| vec!["metadata".to_owned(), key.to_owned()]);
    Some(keep(object, &need.fields.iter().chain(&identity).map(Vec::as_slice).collect::<Vec<_>>()))
}

fn keep(value: &Value, paths: &[&[String]]) -> Value {
    match value {
        _ if paths.iter().any(|path| path.is_empty()) => value.clone(),
        Value::Array(items) => items.iter().map(|item| keep(item, paths)).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(key, field)| {
                let below: Vec<_> = paths.iter().filter(|path| path[0] == *key).map(|path| &path[1..]).collect();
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
    pub scope: Vec<KindScope>,
    pub now: Option<i64>,
}

pub fn input(objects: impl IntoIterator<Item = Value>) -> Input {
    Input { objects: objects.into_iter().collect(), settings: json!({}), scope: Vec::new(), now: Some(NOW) }
}

impl Input {
    pub fn set(self, settings: Value) -> Self {
        Self { settings, ..self }
    }

    pub fn covering(mut self, kind: Kind, coverage: Coverage) -> Self {
        self.scope.push(KindScope { group: kind.group().into(), kind: kind.name().into(), coverage });
        self
    }

    pub fn complete(self) -> Self {
        let kinds: Vec<_> = self.objects.iter().map(group_kind).map(|(group, kind)| Kind::of(group, kind)).collect();
        kinds.into_iter().fold(self, |input, kind| input.covering(kind, Coverage::Complete))
    }

    /// Masked objects come in reverse order, with the same ids.
    pub fn inventory<'a>(&self, settings: &'a Settings, mask: bool) -> Inventory<'a> {
        let needs = describe(settings).needs;
        let mut objects: Vec<_> = (0..).zip(&self.objects).collect();
        if mask {
            objects.reverse();
        }
        let mut inventory = Inventory::new(settings);
        for (id, object) in objects {
            let (group, kind) = group_kind(object);
            if let Some(json) = if mask { masked(object, &needs) } else { Some(object.clone()) } {
                inventory.add(group, kind, &[id], format!("{json}\n").as_bytes());
            }
        }
        inventory
    }

    fn run(&self, json: &Value, mask: bool) -> Outcome {
        let clock = Clock { now: self.now, settle_seconds: 60 };
        self.inventory(&settings(json), mask).scan(self.scope.clone(), clock)
    }

    pub fn scan(&self) -> Outcome {
        let outcome = self.run(&self.settings, false);
        assert_eq!(self.run(&self.settings, true), outcome, "masking or order changed the outcome");
        outcome
    }

    /// The findings of one rule, which must be the same when it is the only one on, and so decides the mask.
    pub fn findings(&self, rule: &str) -> Vec<Finding> {
        let outcome = self.scan();
        let status = outcome.rules.iter().find(|status| status.rule == rule).unwrap();
        assert_ne!(status.status, Status::Off);
        let others = outcome.rules.iter().filter(|other| other.rule != rule);
        let alone =
            others.fold(self.settings.clone(), |json, other| json.with(&format!("/rules/{}", other.rule), "off"));
        let findings: Vec<_> = outcome.findings.into_iter().filter(|finding| finding.rule == rule).collect();
        assert_eq!(self.run(&alone, true).findings, findings, "the rule reads a field that it does not ask for");
        for Finding { source, pointer, .. } in &findings {
            let object = &self.objects[source.unwrap() as usize];
            assert!(pointer.as_ref().is_none_or(|pointer| object.pointer(pointer).is_some()), "{pointer:?}");
        }
        findings
    }

    pub fn status(&self, rule: &str) -> RuleStatus {
        self.scan().rules.into_iter().find(|status| status.rule == rule).unwrap()
    }
}

/// A module of tests for one rule: each case is an input and its findings, as "Severity Kind namespace/name".
macro_rules! cases {
    ($rule:ident: $($name:ident: $input:expr => [$($expected:literal),*];)*) => {
        mod $rule {
            use super::*;

            $(#[test]
            fn $name() {
                let (input, rule) = ($input, stringify!($rule).replace('_', "-"));
                assert_eq!(input.scan().problems, []);
                let findings = input.findings(&rule);
                let found: Vec<_> = findings.iter().map(|found| format!("{:?} {}", found.severity, found.object)).collect();
                let expected: &[&str] = &[$($expected),*];
                assert_eq!(found, expected);
                let was_skipped = input.status(&rule).status == podsane_rules::Status::Skipped;
                assert_eq!(was_skipped, stringify!($name).starts_with("is_skipped"), "a skipped rule is always quiet");
            })*
        }
    };
}

pub(crate) use cases;
