//! An answer to a question about one address or object.

use std::net::IpAddr;

use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::diagnosis::Diagnosis;
use super::period::Period;
use super::reach::Reach;
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::Meta;
use crate::rules::prerequisite::{absence, collect_command};
use crate::run::scan;
use crate::{Finding, Kind, Note, ObjectRef, RelatedObject};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// What was asked about, in its canonical spelling.
    pub subject: String,
    /// The answer in one sentence. May be empty.
    pub summary: String,
    /// The verdict, its causes and the remedy. Only `why` gives one.
    pub diagnosis: Option<Diagnosis>,
    /// Whether the client of `--from` can reach the subject.
    pub reach: Option<Reach>,
    pub related: Vec<RelatedObject>,
    pub sections: Vec<Section>,
    /// From the earliest to the latest.
    pub history: Vec<Period>,
    /// The findings that concern the subject, and their causes.
    pub findings: Vec<Box<Finding>>,
    /// What the verdict does not cover, as whole sentences.
    pub unchecked: Vec<String>,
    /// Other things to tell the user, such as how to collect what is missing.
    pub notes: Vec<Note>,
    /// Objects that could not be decoded.
    pub problems: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// For programs, as in "pods".
    pub name: &'static str,
    pub title: &'static str,
    pub facts: Vec<Fact>,
}

/// One line of an answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fact {
    pub object: Option<ObjectRef>,
    pub text: String,
    pub source: Option<u32>,
    /// It keeps traffic from where it should go, or sends it where it should not.
    pub faulty: bool,
}

impl Fact {
    pub(super) fn new(text: String) -> Self {
        Self {
            object: None,
            text,
            source: None,
            faulty: false,
        }
    }

    pub(super) fn about(meta: &Meta, text: String) -> Self {
        Self {
            object: Some(meta.reference()),
            source: meta.source,
            ..Self::new(text)
        }
    }

    /// As in "10.244.1.10 is published by Service shop/web (ready)".
    pub(super) fn of_address(ip: IpAddr, related: RelatedObject) -> Self {
        let detail = if related.detail.is_empty() {
            String::new()
        } else {
            format!(" ({})", related.detail)
        };
        let text = format!("{ip}: {} {}{detail}", related.label, related.object);
        Self {
            object: Some(related.object),
            source: related.source,
            ..Self::new(text)
        }
    }

    pub(super) fn faulty_if(self, faulty: bool) -> Self {
        Self { faulty, ..self }
    }
}

impl Answer {
    /// The start of an answer of `why`. `findings` may repeat.
    pub(super) fn new(subject: &Meta, diagnosis: Diagnosis, findings: &[&Finding]) -> Self {
        let mut seen = FxHashSet::default();
        let distinct = findings
            .iter()
            .filter(|it| seen.insert((&it.key, &it.object)));
        Self {
            subject: subject.to_string(),
            summary: diagnosis.summary.clone(),
            diagnosis: Some(diagnosis),
            findings: distinct.map(|&finding| Box::new(finding.clone())).collect(),
            ..Self::default()
        }
    }

    /// The parts that the contract has no field for, by name, as JSON.
    pub fn extensions(&self) -> Vec<(String, Vec<u8>)> {
        let Some(diagnosis) = &self.diagnosis else {
            return Vec::new();
        };
        let causes = diagnosis.causes.iter();
        let causes =
            causes.map(|it| json!({"text": it.text, "quote": it.quote, "finding": it.finding}));
        let steps = diagnosis.remedy.iter();
        let steps = steps.map(|it| json!({"text": &*it.text, "command": it.command}));
        let verdict = json!({
            "state": diagnosis.state.name(),
            "summary": diagnosis.summary,
            "since": diagnosis.since,
            "causes": causes.collect::<Value>(),
            "effect": diagnosis.effect,
            "remedy": steps.collect::<Value>(),
        });
        let periods = self.history.iter().map(Period::details).collect();
        [
            ("verdict", verdict),
            ("unchecked", json!(self.unchecked)),
            ("periods", periods),
        ]
        .into_iter()
        .chain(self.reach.as_ref().map(|reach| ("reach", reach.to_json())))
        .map(|(name, value)| (name.into(), value.to_string().into_bytes()))
        .collect()
    }

    /// Adds a section, unless it has nothing to say.
    pub(super) fn add(
        &mut self,
        name: &'static str,
        title: &'static str,
        facts: impl IntoIterator<Item = Fact>,
    ) {
        let facts: Vec<_> = facts.into_iter().collect();
        if !facts.is_empty() {
            self.sections.push(Section { name, title, facts });
        }
    }

    /// Notes each of `questions` that the input lacks a kind for.
    pub(super) fn note_blind_spots(
        &mut self,
        questions: &[(&[Kind], &str)],
        cluster: &Cluster,
        context: &Context<'_>,
    ) {
        for (kinds, what) in questions {
            let lacking: Vec<_> = kinds
                .iter()
                .copied()
                .filter(|&kind| !cluster.scope.has(kind))
                .collect();
            if !lacking.is_empty() {
                let absence = absence(cluster, &lacking);
                let command = collect_command(&lacking, None, context.kubectl);
                self.notes.push(
                    format!("{what} may be missing, as {absence}; collect with: `{command}`")
                        .into(),
                );
            }
        }
        if cluster.scope.is_narrowed(Kind::Pod) {
            self.notes.push(
                String::from("not every namespace was read, so a pod in another one may be missing; with --live, -A reads them all")
                    .into(),
            );
        }
        self.notes.extend(scan::redaction_note(cluster));
    }
}
