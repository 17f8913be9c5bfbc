//! The head of an answer of `why`: the verdict, its causes and the remedy.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::quote::quote;
use crate::model::Explanation;
use crate::report::wording::counted;
use crate::{Finding, RelatedObject, Severity, Step};

/// The causes and the steps beyond these are left to the findings and the details.
const MOST_CAUSES: usize = 4;
const MOST_STEPS: usize = 3;
/// A cause that is a finding names this many of its related objects.
const MOST_RELATED: usize = 2;

/// How the subject is doing. A later one is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    NoFaultFound,
    /// It is meant to have no pods.
    Idle,
    /// The input does not show enough.
    Unknown,
    /// Some requests fail or go astray, or fewer pods are ready than are wanted.
    Degraded,
    /// No request can reach a sound backend.
    Down,
}

impl Health {
    /// Its name for programs.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoFaultFound => "no-fault-found",
            Self::Idle => "idle",
            Self::Unknown => "unknown",
            Self::Degraded => "degraded",
            Self::Down => "down",
        }
    }

    pub(super) fn is_failing(self) -> bool {
        self >= Self::Degraded
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub state: Health,
    /// One sentence that backs the state, as in "0 of 2 pods are ready."
    pub summary: String,
    /// When the state began, where the objects tell.
    pub since: Option<i64>,
    /// The most likely cause comes first.
    pub causes: Vec<Cause>,
    /// What a client sees, as a sentence.
    pub effect: Option<String>,
    pub remedy: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    /// A whole sentence, with no free text from the cluster.
    pub text: String,
    /// A message from the cluster. It can hold a secret, so the formats for sharing leave it out.
    pub quote: Option<String>,
    /// The key of the finding that this tells.
    pub finding: Option<String>,
}

impl Cause {
    pub(super) fn new(text: String) -> Self {
        Self {
            text,
            quote: None,
            finding: None,
        }
    }

    pub(super) fn quoting(self, explanation: &Explanation) -> Self {
        Self {
            quote: quote(&explanation.message),
            ..self
        }
    }

    fn of_finding(finding: &Finding) -> Self {
        let mut text = capitalized(&finding.message);
        // The details list what a Service selects.
        let is_news = |it: &&RelatedObject| {
            it.label != "selects" && !finding.message.contains(&it.object.to_string())
        };
        for related in finding.related.iter().take(MOST_RELATED).filter(is_news) {
            let _ = write!(text, "; {} {}", related.label, related.object);
            if !related.detail.is_empty() {
                let _ = write!(text, " ({})", related.detail);
            }
        }
        Self {
            finding: Some(finding.key.clone()),
            ..Self::new(format!("{text} [{}].", finding.rule))
        }
    }
}

impl Diagnosis {
    pub(super) fn new(state: Health, summary: impl Into<String>) -> Self {
        Self {
            state,
            summary: summary.into(),
            since: None,
            causes: Vec::new(),
            effect: None,
            remedy: Vec::new(),
        }
    }

    /// Takes this verdict if it is worse than the present one.
    pub(super) fn worsen(&mut self, state: Health, summary: impl Into<String>, since: Option<i64>) {
        if state > self.state {
            self.state = state;
            self.summary = summary.into();
            self.since = since;
            self.effect = None;
        }
    }

    pub(super) fn add_cause(&mut self, cause: Cause) {
        if self.causes.len() < MOST_CAUSES && self.causes.iter().all(|it| it.text != cause.text) {
            self.causes.push(cause);
        }
    }

    pub(super) fn add_step(&mut self, step: Step) {
        if self.remedy.len() < MOST_STEPS && self.remedy.iter().all(|it| it.text != step.text) {
            self.remedy.push(step);
        }
    }

    /// Adds the faults among `findings` as causes: each fault once, and a cause in place of its symptoms.
    pub(super) fn add_findings(&mut self, findings: &[&Finding]) {
        let mut faults: Vec<_> = findings.iter().copied().filter(|it| is_fault(it)).collect();
        let keys: FxHashSet<_> = faults.iter().map(|it| &it.key).collect();
        faults.retain(|it| it.cause.as_ref().is_none_or(|cause| !keys.contains(cause)));
        // The findings of one group are one fault, and the one with more related objects tells most of it.
        faults.sort_by(|a, b| {
            let rank = |it: &Finding| (loses_requests(it), it.severity, it.related.len());
            rank(b).cmp(&rank(a))
        });
        let mut told = Vec::new();
        for finding in faults {
            let fault = finding.group.as_deref().unwrap_or(&finding.message);
            if told.len() < MOST_CAUSES && !told.contains(&fault) {
                told.push(fault);
                self.add_cause(Cause::of_finding(finding));
                finding
                    .remedy
                    .iter()
                    .for_each(|step| self.add_step(step.clone()));
            }
        }
    }

    /// Takes the causes and the remedy of something that the subject depends on.
    pub(super) fn adopt(&mut self, other: Self) {
        other
            .causes
            .into_iter()
            .for_each(|cause| self.add_cause(cause));
        other
            .remedy
            .into_iter()
            .for_each(|step| self.add_step(step));
    }
}

/// Whether it is at least a warning, or will be once it has lasted. A verdict tells what is so now.
pub(super) fn is_fault(finding: &Finding) -> bool {
    finding.unconfirmed.unwrap_or(finding.severity) > Severity::Info && finding.suppressed.is_none()
}

pub(super) fn loses_requests(finding: &Finding) -> bool {
    is_fault(finding)
        && finding
            .impact
            .as_ref()
            .is_some_and(|impact| impact.misroutes)
}

/// The text with a capital first letter.
pub(super) fn capitalized(text: &str) -> String {
    let mut text = text.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// As in "1 of 2 pods is ready".
pub(super) fn ready_count(ready: usize, wanted: usize) -> String {
    let verb = if ready == 1 || wanted == 1 {
        "is"
    } else {
        "are"
    };
    let pods = counted(wanted.max(ready), "pod");
    format!("{ready} of {pods} {verb} ready")
}
