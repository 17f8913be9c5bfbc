//! What the host and a policy say to each other, as plain types.
//!
//! They follow `wit/v2/policy.wit`, which documents each field. Every kind of guest is converted to them, so the
//! rest of the host knows nothing of the ABI.

pub use arcstr::ArcStr;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::ObjectKey;
use serde::{Deserialize, Serialize};

use crate::reach::Reach;

/// A position in the snapshot that the guest was given. It comes from the guest, so it may name nothing.
pub type ObjectId = u32;

/// Seconds since the Unix epoch.
pub type UnixTime = i64;

/// What a call needs to know of the run that it is part of.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// None lets the newest time in the input stand for now.
    pub now: Option<UnixTime>,
    pub settle_seconds: u64,
    /// The words that point kubectl at the cluster that is read, as in `--context=prod`.
    pub kubectl_flags: Vec<String>,
}

/// Masked objects of one kind and one unit, one on each line.
pub struct Batch {
    pub kind: GroupKind,
    pub unit: Option<u32>,
    pub ids: Vec<ObjectId>,
    pub lines: Vec<u8>,
}

/// The name of an object. It need not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: GroupKind,
    /// None for a cluster-scoped object.
    pub namespace: Option<String>,
    pub name: String,
}

impl From<&ObjectRef> for ObjectKey {
    fn from(reference: &ObjectRef) -> Self {
        Self {
            kind: reference.kind.clone().into(),
            namespace: reference.namespace.as_deref().unwrap_or_default().into(),
            name: reference.name.as_str().into(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Info,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub rule: ArcStr,
    /// Names the fault for as long as it lasts. Findings that share a key are counted.
    pub key: String,
    pub severity: Severity,
    /// Set while the fault is too new to be certain. Holds the severity that it has once it is confirmed.
    pub unconfirmed: Option<Severity>,
    pub since: Option<UnixTime>,
    pub message: ArcStr,
    pub remedy: Vec<Step>,
    pub object: ObjectRef,
    pub source: Option<ObjectId>,
    /// The field at fault, as a JSON pointer.
    pub pointer: Option<ArcStr>,
    pub address: Option<ArcStr>,
    pub related: Vec<RelatedObject>,
    pub related_omitted: u32,
    /// The names of the nodes that the fault concerns.
    pub nodes: Vec<ArcStr>,
    /// Findings that share a group are one fault.
    pub group: Option<ArcStr>,
    /// The key of the finding that explains this one.
    pub cause: Option<String>,
    pub impact: Option<Impact>,
    pub path: Vec<Hop>,
    pub fix: Option<Box<Fix>>,
    /// The user's reason for silencing the finding.
    pub suppressed: Option<String>,
}

impl Finding {
    /// The remedy as one line.
    pub fn help(&self) -> String {
        let step = |step: &Step| match &step.command {
            Some(command) if step.text.is_empty() => command.to_string(),
            Some(command) => format!("{}: {command}", step.text),
            None => step.text.to_string(),
        };
        self.remedy.iter().map(step).collect::<Vec<_>>().join("; ")
    }
}

/// An object's part in a finding or an answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RelatedObject {
    pub object: ObjectRef,
    pub source: Option<ObjectId>,
    /// For programs, as in "holder".
    pub role: ArcStr,
    /// For people, as in "now held by".
    pub label: ArcStr,
    pub detail: ArcStr,
}

/// One step of a remedy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Step {
    pub text: ArcStr,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<ArcStr>,
}

/// What a fault does to traffic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Impact {
    pub misroutes: bool,
    pub summary: ArcStr,
}

/// One stop on the way that a request takes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hop {
    pub title: ArcStr,
    pub name: ArcStr,
    /// Why the link that leads here is broken.
    pub fault: Option<ArcStr>,
}

/// A write that should end the fault.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fix {
    pub object: ObjectRef,
    /// A JSON merge patch.
    pub patch: Vec<u8>,
}

/// Something that a policy tells the user, and that is not a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub message: String,
    pub source: Option<ObjectId>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub topic: String,
    pub summary: String,
    /// Markdown.
    pub explanation: String,
    /// None is "off".
    pub default_level: Option<Severity>,
    pub level: Option<Severity>,
    /// A controller that is merely behind looks the same, so a live finding is read again.
    pub lag: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Evaluated,
    Partial,
    Skipped,
    Off,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Evaluated => "evaluated",
            Self::Partial => "partial",
            Self::Skipped => "skipped",
            Self::Off => "off",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleStatus {
    pub rule: String,
    pub status: Status,
    pub reason: Option<String>,
    /// The shell command that collects what is missing.
    pub remedy: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Suppression {
    pub description: String,
    pub source: Option<ObjectId>,
    pub used: bool,
}

/// What the partial and skipped rules lack, all together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MissingInput {
    pub what: String,
    /// None when the input is of a sort that has no such thing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// The result of a scan.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub rules: Vec<RuleStatus>,
    pub missing: Vec<MissingInput>,
    pub notes: Vec<Note>,
    /// Objects that the policy could not decode.
    pub problems: Vec<Note>,
    pub suppressions: Vec<Suppression>,
    /// The time that stood for now.
    pub now: Option<UnixTime>,
    /// Before this time the same objects give the same findings.
    pub valid_until: Option<UnixTime>,
}

/// Who sent a review.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Caller {
    /// It may be anyone, so the namespace and the user in the request are only claims.
    #[default]
    Unverified,
    /// It showed a trusted client certificate, or it is the user of `podsane admit`.
    Verified,
}

pub struct Review {
    pub caller: Caller,
    /// A whole AdmissionRequest, as JSON.
    pub request: Vec<u8>,
    /// The request only shows a stored object.
    pub audit: bool,
    pub may_mutate: bool,
    pub run: Run,
}

/// The answer to a review, as if the policy were enforced. The default allows the request.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub denial: Option<String>,
    pub warnings: Vec<String>,
    /// For the operator only.
    pub findings: Vec<Finding>,
    /// A JSON patch to the request's object.
    pub patch: Option<Vec<u8>>,
    /// Why the policy could not look at all that it needed.
    pub unchecked: Option<String>,
}

/// What `podsane ip` and `podsane why` ask.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    pub topic: &'a str,
    pub subject: &'a str,
    pub namespace: Option<&'a str>,
    /// The time that the user asks about.
    pub at: Option<UnixTime>,
    /// The value of `--from`, which crosses the contract as the run's extension `from`.
    pub from: Option<&'a str>,
    /// The value of `--port`, as the extension `port`.
    pub port: Option<&'a str>,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// What was asked about, in its canonical spelling.
    pub subject: String,
    pub summary: String,
    /// The extension `verdict`.
    pub diagnosis: Option<Diagnosis>,
    /// The extension `reach`.
    pub reach: Option<Reach>,
    /// The extension `unchecked`: what the verdict does not cover, as sentences.
    pub unchecked: Vec<String>,
    pub related: Vec<RelatedObject>,
    pub sections: Vec<Section>,
    pub history: Vec<Period>,
    pub findings: Vec<Finding>,
    pub notes: Vec<Note>,
    pub problems: Vec<Note>,
}

/// A later one is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    NoFaultFound,
    Idle,
    Unknown,
    Degraded,
    Down,
}

/// How the subject is doing, why, and what to do.
#[derive(Clone, Debug, Deserialize)]
pub struct Diagnosis {
    pub state: Health,
    /// One sentence that backs the state.
    pub summary: String,
    pub since: Option<UnixTime>,
    #[serde(default)]
    pub causes: Vec<Cause>,
    /// What a client sees.
    pub effect: Option<String>,
    #[serde(default)]
    pub remedy: Vec<Step>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Cause {
    pub text: String,
    /// A message from the cluster. It can hold a secret, so no format for sharing may show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// The key of the finding that this tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    pub title: String,
    pub facts: Vec<Fact>,
}

/// One line of an answer.
#[derive(Clone, Debug)]
pub struct Fact {
    pub text: String,
    pub object: Option<ObjectRef>,
    pub source: Option<ObjectId>,
    pub faulty: bool,
}

/// A stretch of time in which an object played one part.
#[derive(Clone, Debug)]
pub struct Period {
    pub part: RelatedObject,
    /// None when it began before the recording did.
    pub from: Option<UnixTime>,
    /// None when it lasts to the recording's end.
    pub until: Option<UnixTime>,
    pub approximate: bool,
    pub faulty: bool,
    pub details: PeriodDetails,
}

/// One item of an answer's extension `periods`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PeriodDetails {
    pub ready_backends: Option<u64>,
    pub user: Option<String>,
}
