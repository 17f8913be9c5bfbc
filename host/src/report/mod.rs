//! What a check found and what it could see, in each output format. These structs are the JSON report.

mod build;
mod coverage;
mod github;
mod gitlab;
mod json;
mod junit;
mod sarif;
mod text;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

pub use build::{ReportBuilder, notice};
pub use coverage::write_coverage;
use hashbrown::HashMap;
pub use json::write_json;
use podsane_engine::contract::{Impact, Severity, Status, Step};
use podsane_objects::object::{Location, Notice};
use serde::Serialize;
use sha2::{Digest, Sha256};
pub use text::write_parties;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML
    Junit,
    /// GitHub Actions annotations
    Github,
    /// GitLab Code Quality
    Gitlab,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub schema_version: u32,
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    pub rules: Vec<RuleRun>,
    pub problems: Vec<Notice>,
    pub notes: Vec<Notice>,
    pub summary: Summary,
}

/// The order of the fields is the order of a report, after severity.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub policy: Arc<str>,
    pub rule: String,
    pub object: Subject,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    pub severity: Severity,
    pub message: String,
    pub help: String,
    pub remedy: Vec<Step>,
    pub key: String,
    /// When the fault began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// The key of the finding that explains this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impact: Option<Impact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
    pub related: Vec<RelatedObject>,
    #[serde(skip_serializing_if = "is_default")]
    pub related_omitted: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub unconfirmed: bool,
    /// Why the finding is suppressed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip)]
    pub group: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Subject {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    pub kind: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RelatedObject {
    #[serde(flatten)]
    pub object: Subject,
    pub role: String,
    #[serde(skip_serializing_if = "is_default")]
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    #[serde(skip)]
    pub label: String,
}

#[derive(Debug, Serialize)]
pub struct RuleRun {
    pub policy: Arc<str>,
    pub rule: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    #[serde(skip)]
    pub summary: String,
    #[serde(skip)]
    pub explanation: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub inputs: Vec<String>,
    pub files_read: usize,
    pub files_skipped: usize,
    pub objects: BTreeMap<String, usize>,
    /// The time that stood for now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<String>,
    pub errors: usize,
    pub warnings: usize,
    pub infos: usize,
    pub unconfirmed: usize,
    pub suppressed: usize,
    pub baselined: usize,
}

impl Report {
    pub fn write(&self, format: Format, out: &mut dyn Write, colour: bool) -> io::Result<()> {
        match format {
            Format::Text => text::write(self, out, colour),
            Format::Json => write_json(self, out),
            Format::Sarif => sarif::write(self, out),
            Format::Junit => junit::write(self, out),
            Format::Github => github::write(self, out),
            Format::Gitlab => gitlab::write(self, out),
        }
    }

    /// Takes out the findings that a baseline already knows.
    pub fn set_aside(&mut self, is_known: impl Fn(&Finding) -> bool) {
        let before = self.findings.len();
        self.findings.retain(|finding| !is_known(finding));
        self.summary.baselined += before - self.findings.len();
        self.count();
    }

    /// One for each finding, and unique. It stays the same when lines move, so that a CI system can follow a
    /// finding from commit to commit.
    fn fingerprints(&self) -> impl Iterator<Item = String> {
        let mut repeats = HashMap::<_, u32>::new();
        self.findings.iter().map(move |finding| {
            let path = finding.location.as_ref().map(Location::repository_path);
            let identity = (&finding.policy, &finding.rule, &finding.object, &finding.address, path);
            fingerprint(&(identity, repeats.entry(identity).and_modify(|count| *count += 1).or_default()))
        })
    }

    fn count(&mut self) {
        let of = |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        (self.summary.errors, self.summary.warnings) = (of(Severity::Error), of(Severity::Warning));
        self.summary.infos = of(Severity::Info);
        self.summary.unconfirmed = self.findings.iter().filter(|finding| finding.unconfirmed).count();
        self.summary.suppressed = self.suppressed.len();
    }
}

impl Finding {
    /// The whole finding as prose, for formats that have one text field.
    fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = vec![self.message.clone(), format!("At fault: {}", self.object)];
        paragraphs.extend(self.related.iter().map(|party| format!("{} {party}", party.label)));
        paragraphs.extend((self.related_omitted > 0).then(|| format!("and {} more", self.related_omitted)));
        paragraphs.extend((!self.help.is_empty()).then(|| format!("Help: {}", self.help)));
        paragraphs
    }
}

impl RuleRun {
    fn name(&self) -> String {
        qualified(&self.policy, &self.rule)
    }

    /// What kept the rule from seeing everything, and how to supply it.
    fn gap(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(", because {reason}")).unwrap_or_default();
        let remedy = self.remedy.as_ref().map(|remedy| format!(". Run: {remedy}")).unwrap_or_default();
        format!("{}{reason}{remedy}", self.status.name())
    }
}

/// Names a rule among those of several policies.
pub fn qualified(policy: &str, rule: &str) -> String {
    if policy == "podsane" || policy == rule { rule.to_owned() } else { format!("{policy}/{rule}") }
}

fn fingerprint(identity: &impl Serialize) -> String {
    format!("{:.32x}", Sha256::digest(serde_json::to_vec(identity).unwrap_or_default()))
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

impl fmt::Display for RelatedObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.detail.is_empty() { self.object.fmt(f) } else { write!(f, "{} ({})", self.object, self.detail) }
    }
}
