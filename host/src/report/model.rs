//! What a check found and what it could see. These structs are the JSON report.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::{
    self, ArcStr, Hop, Impact, MissingInput, ObjectId, ObjectRef, Severity, Status, Step, UnixTime,
};
use podsane_objects::object::{Location, Notice, Object};
use podsane_objects::store::Snapshot;
use serde::Serialize;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub schema_version: u32,
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    /// The findings that `--only` leaves out but that explain one that it keeps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Finding>,
    pub rules: Vec<RuleRun>,
    pub missing: Vec<MissingInput>,
    pub problems: Vec<Notice>,
    pub notes: Vec<Notice>,
    pub summary: Summary,
    /// Why a cluster did not give some kinds.
    #[serde(skip)]
    pub unavailable: Vec<String>,
}

/// The order of the fields is the order of a report, after severity.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub policy: Arc<str>,
    pub rule: ArcStr,
    pub object: ObjectName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<ArcStr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    pub key: String,
    pub severity: Severity,
    pub message: ArcStr,
    pub help: String,
    pub remedy: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<ArcStr>,
    /// When the fault began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// The key of the finding that explains this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impact: Option<Impact>,
    /// The units in which the manifest has this fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<String>,
    pub related: Vec<RelatedObject>,
    #[serde(skip_serializing_if = "is_default")]
    pub related_omitted: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub unconfirmed: bool,
    /// Why the finding is suppressed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the severity is, or will be once the finding is confirmed.
    #[serde(skip)]
    pub confirmed_severity: Severity,
    #[serde(skip)]
    pub group: Option<ArcStr>,
    #[serde(skip)]
    pub path: Vec<Hop>,
    /// The message of the cause, for a report that leaves the cause out.
    #[serde(skip)]
    pub cause_message: Option<Arc<str>>,
    /// The key and the object that the same fault has in the other `units`.
    #[serde(skip)]
    pub aliases: Vec<(String, ObjectName)>,
    /// Where the related objects that are manifests are. The change that caused the fault may be in one of them.
    #[serde(skip)]
    pub related_manifests: Vec<Location>,
    /// `--only` leaves it out.
    #[serde(skip)]
    pub is_filtered: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ObjectName {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    pub kind: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RelatedObject {
    #[serde(flatten)]
    pub object: ObjectName,
    pub role: ArcStr,
    #[serde(skip_serializing_if = "is_default")]
    pub detail: ArcStr,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    #[serde(skip)]
    pub label: ArcStr,
}

/// How far one rule could run.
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
    /// What the rule lacks is already listed in the report's `missing`.
    #[serde(skip)]
    pub is_in_missing: bool,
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
    pub filtered: usize,
    #[serde(skip_serializing_if = "Unchecked::is_empty")]
    pub unchecked: Unchecked,
}

/// How many things in the input deploy objects that were not checked.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unchecked {
    pub helm_releases: usize,
    /// Argo CD's Applications and ApplicationSets.
    pub applications: usize,
    pub charts: usize,
    /// `--render` was not given, and would add objects.
    #[serde(skip)]
    pub needs_render: bool,
}

impl Unchecked {
    pub fn is_empty(&self) -> bool {
        self.helm_releases + self.applications + self.charts == 0
    }

    pub(super) fn add(&mut self, more: podsane_input::Unchecked) {
        self.helm_releases += more.helm_releases;
        self.applications += more.applications;
        self.charts += more.charts;
        self.needs_render |= more.needs_render;
    }
}

impl Report {
    pub fn add_failure(&mut self, error: &anyhow::Error) {
        self.problems.push(Notice::new(format!("{error:#}")));
    }

    /// Takes out the advice on how to collect a cluster's state, for a run that is about manifests alone.
    pub fn remove_commands_that_collect(&mut self) {
        for run in &mut self.rules {
            run.remedy = None;
        }
        for missing in &mut self.missing {
            missing.command = None;
        }
    }

    /// Takes out the findings that a baseline knows. `is_known` has an item for each finding.
    pub fn remove_baselined(&mut self, is_known: Vec<bool>) {
        let before = self.findings.len();
        let mut is_known = is_known.into_iter();
        self.findings
            .retain(|finding| is_known.next() != Some(true) || finding.is_filtered);
        self.summary.baselined += before - self.findings.len();
        self.count();
    }

    /// The findings, and their causes that `--only` leaves out.
    pub(super) fn with_causes(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.causes)
    }

    pub(super) fn count(&mut self) {
        let of = |severity| {
            self.findings
                .iter()
                .filter(|finding| finding.severity == severity)
                .count()
        };
        self.summary.errors = of(Severity::Error);
        self.summary.warnings = of(Severity::Warning);
        self.summary.infos = of(Severity::Info);
        self.summary.unconfirmed = self
            .findings
            .iter()
            .filter(|finding| finding.unconfirmed)
            .count();
        self.summary.suppressed = self.suppressed.len();
    }
}

impl Finding {
    /// Turns the ids in a policy's finding into files and lines.
    pub(super) fn new(policy: &Arc<str>, snapshot: &Snapshot, found: contract::Finding) -> Self {
        let unit = source_object(snapshot, found.source)
            .and_then(|object| snapshot.units.get(object.unit? as usize));
        let location = locate(snapshot, found.source, found.pointer.as_deref());
        let related = found.related.iter();
        let related_manifests: BTreeSet<_> = related
            .filter_map(|related| source_object(snapshot, related.source))
            .filter(|object| object.unit.is_some())
            .filter_map(|manifest| manifest.locate(None))
            .filter(|place| Some(place) != location.as_ref())
            .collect();
        Self {
            help: found.help(),
            related_manifests: related_manifests.into_iter().collect(),
            policy: policy.clone(),
            rule: found.rule,
            object: found.object.into(),
            address: found.address,
            location,
            key: found.key,
            severity: found.severity,
            message: found.message,
            remedy: found.remedy,
            pointer: found.pointer,
            since: found.since.and_then(rfc3339),
            cause: found.cause,
            impact: found.impact,
            units: unit.map(|unit| unit.name.clone()).into_iter().collect(),
            related: found
                .related
                .into_iter()
                .map(|related| RelatedObject::new(snapshot, related))
                .collect(),
            related_omitted: found.related_omitted,
            unconfirmed: found.unconfirmed.is_some(),
            reason: found.suppressed,
            confirmed_severity: found.unconfirmed.unwrap_or(found.severity),
            group: found.group,
            path: found.path,
            cause_message: None,
            aliases: Vec::new(),
            is_filtered: false,
        }
    }

    /// Its own key, and those of its aliases.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        [&self.key]
            .into_iter()
            .chain(self.aliases.iter().map(|(key, _)| key))
            .map(String::as_str)
    }

    pub fn rule_name(&self) -> String {
        qualified(&self.policy, &self.rule)
    }

    pub fn misroutes(&self) -> bool {
        self.impact.as_ref().is_some_and(|impact| impact.misroutes)
    }

    /// The units that have the fault, unless the file's path already shows its only unit. A base has its fault in
    /// overlays that are in other folders.
    pub(super) fn distant_units(&self) -> &[String] {
        let path = self.location.as_ref().map_or("", Location::repository_path);
        let holds_file = |unit: &str| unit == "." || std::path::Path::new(path).starts_with(unit);
        match &self.units[..] {
            [only] if holds_file(only.trim_start_matches("./")) => &[],
            units => units,
        }
    }

    /// The whole finding as prose, for formats that have one text field.
    pub(super) fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = vec![
            self.message.to_string(),
            format!("At fault: {}", self.object),
        ];
        let units = self.distant_units();
        paragraphs.extend((!units.is_empty()).then(|| format!("In: {}", units.join(", "))));
        paragraphs.extend(
            self.impact
                .iter()
                .map(|impact| format!("Impact: {}", impact.summary)),
        );
        paragraphs.extend(
            self.cause_message
                .iter()
                .map(|cause| format!("Cause: {cause}")),
        );
        paragraphs.extend(
            self.related
                .iter()
                .map(|related| format!("{} {related}", related.label)),
        );
        paragraphs.extend(
            (self.related_omitted > 0).then(|| format!("and {} more", self.related_omitted)),
        );
        paragraphs.extend((!self.help.is_empty()).then(|| format!("Help: {}", self.help)));
        paragraphs
    }
}

impl RelatedObject {
    pub(super) fn new(snapshot: &Snapshot, related: contract::RelatedObject) -> Self {
        let contract::RelatedObject {
            object,
            source,
            role,
            label,
            detail,
        } = related;
        Self {
            object: object.into(),
            role,
            detail,
            location: locate(snapshot, source, None),
            label,
        }
    }
}

impl RuleRun {
    pub fn name(&self) -> String {
        qualified(&self.policy, &self.rule)
    }

    /// The status, what kept the rule from seeing everything, and how to supply it.
    pub fn status_in_words(&self) -> String {
        let reason = self
            .reason
            .as_ref()
            .map(|reason| format!(", because {reason}"))
            .unwrap_or_default();
        let remedy = self
            .remedy
            .as_ref()
            .map(|remedy| format!(". Run: {remedy}"))
            .unwrap_or_default();
        format!("{}{reason}{remedy}", self.status.name())
    }
}

/// Names a rule among those of several policies.
pub fn qualified(policy: &str, rule: &str) -> String {
    if policy == "podsane" || policy == rule {
        rule.to_owned()
    } else {
        format!("{policy}/{rule}")
    }
}

pub(super) fn source_object(snapshot: &Snapshot, source: Option<ObjectId>) -> Option<&Object> {
    snapshot.objects.get(source? as usize).map(Arc::as_ref)
}

pub(super) fn locate(
    snapshot: &Snapshot,
    source: Option<ObjectId>,
    pointer: Option<&str>,
) -> Option<Location> {
    source_object(snapshot, source)?.locate(pointer)
}

pub(super) fn notice(snapshot: &Snapshot, note: contract::Note) -> Notice {
    Notice {
        message: note.message,
        location: locate(snapshot, note.source, None),
    }
}

pub(super) fn rfc3339(time: UnixTime) -> Option<String> {
    Timestamp::from_second(time)
        .ok()
        .map(|time| time.to_string())
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<ObjectRef> for ObjectName {
    fn from(object: ObjectRef) -> Self {
        Self {
            kind: object.kind.to_string(),
            namespace: object.namespace,
            name: object.name,
        }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

impl fmt::Display for RelatedObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.detail.is_empty() {
            self.object.fmt(f)
        } else {
            write!(f, "{} ({})", self.object, self.detail)
        }
    }
}
