//! Findings, and the collector that a rule's check writes to.

use std::cmp::Reverse;
use std::fmt;
use std::rc::Rc;

use crate::model::Meta;
use crate::time::{Clock, Timestamp};
use crate::{Kind, order};

/// Beyond this many, parties are only counted, so that 10,000 pods on one address stay linear.
pub(crate) const MAX_PARTIES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// An object as a reader knows it. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Kind,
    /// None for a cluster-scoped object.
    pub namespace: Option<Rc<str>>,
    pub name: Rc<str>,
}

impl ObjectRef {
    pub(crate) fn new(kind: Kind, namespace: Rc<str>, name: Rc<str>) -> Self {
        Self { kind, namespace: kind.is_namespaced().then_some(namespace), name }
    }

    pub(crate) fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }
}

/// As in "Pod shop/web-0".
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind.name(), self.name),
            None => write!(f, "{} {}", self.kind.name(), self.name),
        }
    }
}

/// An object's part in a finding or a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    pub object: ObjectRef,
    /// The id that came with the object's JSON.
    pub source: Option<u32>,
    /// For programs, as in "holder".
    pub role: &'static str,
    /// For people, as in "now held by".
    pub label: &'static str,
    /// As in "Running on node-a". May be empty.
    pub detail: String,
}

impl Party {
    pub(crate) fn new(meta: &Meta, role: &'static str, label: &'static str, detail: impl Into<String>) -> Self {
        Self { object: meta.reference(), source: meta.source, role, label, detail: detail.into() }
    }
}

/// Something to tell the user that is not a fault of the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub message: String,
    pub source: Option<u32>,
}

impl From<String> for Remark {
    fn from(message: String) -> Self {
        Self { message, source: None }
    }
}

/// One fault. Its message and help name nothing in another namespace than that of `object`; `related` may.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub message: String,
    pub help: String,
    pub object: ObjectRef,
    /// The id that came with the object's JSON.
    pub source: Option<u32>,
    /// The field at fault, as a JSON pointer.
    pub pointer: Option<String>,
    pub address: Option<String>,
    pub related: Vec<Party>,
    /// How many more parties there are than `related` lists.
    pub related_omitted: usize,
    /// Findings of one rule that share a group tell one story.
    pub group: Option<String>,
    /// The objects changed too lately for the fault to be certain.
    pub unconfirmed: bool,
    /// The user's reason for silencing the finding.
    pub suppressed: Option<String>,
}

impl Finding {
    pub(crate) fn on(meta: &Meta, message: String) -> Self {
        Self::about(meta.reference(), meta.source, message)
    }

    /// [`Findings::report`] fills in the rule, and lowers the severity to the rule's level.
    pub(crate) fn about(object: ObjectRef, source: Option<u32>, message: String) -> Self {
        Self {
            rule: "",
            severity: Severity::Error,
            message,
            help: String::new(),
            object,
            source,
            pointer: None,
            address: None,
            related: Vec::new(),
            related_omitted: 0,
            group: None,
            unconfirmed: false,
            suppressed: None,
        }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    pub(crate) fn pointer(self, pointer: impl Into<String>) -> Self {
        Self { pointer: Some(pointer.into()), ..self }
    }

    pub(crate) fn address(self, address: &dyn fmt::Display) -> Self {
        Self { address: Some(address.to_string()), ..self }
    }

    pub(crate) fn group(self, group: String) -> Self {
        Self { group: Some(group), ..self }
    }

    pub(crate) fn party(mut self, party: Party) -> Self {
        self.add_party(party);
        self
    }

    /// Adds as many of `total` parties as fit, and counts the rest without making them.
    pub(crate) fn parties(mut self, parties: impl Iterator<Item = Party>, total: usize) -> Self {
        let before = self.related.len();
        self.related.extend(parties.take(MAX_PARTIES.saturating_sub(before).min(total)));
        self.related_omitted += total - (self.related.len() - before);
        self
    }

    pub(crate) fn at_most(self, severity: Severity) -> Self {
        Self { severity: self.severity.min(severity), ..self }
    }

    /// Marks the finding as unconfirmed, and lowers it to `severity`, while the last change is recent.
    pub(crate) fn until_settled(self, severity: Severity, clock: &Clock, changed: Option<Timestamp>) -> Self {
        if clock.is_settled(changed) { self } else { Self { unconfirmed: true, ..self.at_most(severity) } }
    }

    fn add_party(&mut self, party: Party) {
        if self.related.len() < MAX_PARTIES {
            self.related.reserve_exact(1);
            self.related.push(party);
        } else {
            self.related_omitted += 1;
        }
    }

    fn subject(&self) -> (&str, &ObjectRef, Option<&str>) {
        (self.rule, &self.object, self.address.as_deref())
    }
}

/// Orders findings, and leaves one for each rule, object and address: the gravest, with the others' parties.
pub(crate) fn consolidate(findings: &mut Vec<Finding>) {
    fn rank(finding: &Finding) -> impl Ord {
        (finding.subject(), Reverse(finding.severity), &finding.group, &finding.message, &finding.pointer)
    }
    order::sort_by(findings, |a, b| rank(a).cmp(&rank(b)));
    findings.dedup_by(|repeat, kept| {
        let same = repeat.subject() == kept.subject();
        if same {
            for party in repeat.related.drain(..) {
                if !kept.related.contains(&party) {
                    kept.add_party(party);
                }
            }
        }
        same
    });
}

/// What a rule lacked to judge some objects.
#[derive(Default)]
pub(crate) struct Gaps {
    pub objects: usize,
    last_object: Option<u32>,
    /// Each kind that is lacking, with its namespace, or with none if that is more than one.
    pub kinds: Vec<(Kind, Option<Rc<str>>)>,
}

/// Collects what one rule finds, and what it could not judge.
pub(crate) struct Findings {
    rule: &'static str,
    level: Severity,
    pub found: Vec<Finding>,
    pub gaps: Gaps,
}

impl Findings {
    pub(crate) fn new(rule: &'static str, level: Severity) -> Self {
        Self { rule, level, found: Vec::new(), gaps: Gaps::default() }
    }

    pub(crate) fn report(&mut self, finding: Finding) {
        self.found.push(Finding { rule: self.rule, ..finding.at_most(self.level) });
    }

    /// Notes that the object with this `source` cannot be judged without the `lacking` objects of `namespace`.
    pub(crate) fn unjudged(&mut self, source: Option<u32>, lacking: Kind, namespace: &str) {
        let gaps = &mut self.gaps;
        gaps.objects += usize::from(std::mem::replace(&mut gaps.last_object, source) != source);
        match gaps.kinds.iter_mut().find(|(kind, _)| *kind == lacking) {
            Some((_, known)) => drop(known.take_if(|known| **known != *namespace)),
            None => {
                let place = (lacking.is_namespaced() && !namespace.is_empty()).then(|| namespace.into());
                gaps.kinds.insert(gaps.kinds.partition_point(|(kind, _)| *kind < lacking), (lacking, place));
            }
        }
    }
}
