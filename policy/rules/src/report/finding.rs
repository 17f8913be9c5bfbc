//! A finding, and the parts that it is built from.

use std::cmp::Reverse;
use std::fmt;
use std::rc::Rc;

use crate::report::clock::Onset;
use crate::report::remedy::{Fix, Step};
use crate::value::kind::{Kind, ObjectRef};

/// Beyond this many, related objects are only counted, so that 10,000 pods on one address stay
/// linear.
pub(crate) const MAX_RELATED: usize = 10;
/// Of more related objects than this, any ten are as arbitrary as one, and so many findings may
/// each list them.
const CROWD: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// An object's part in a finding or an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelatedObject {
    pub object: ObjectRef,
    /// The id that came with the object's JSON.
    pub source: Option<u32>,
    pub(crate) unit: Option<u32>,
    /// For programs, as in "holder".
    pub role: &'static str,
    /// For people, as in "now held by".
    pub label: &'static str,
    /// As in "Running on node-a". May be empty.
    pub detail: String,
}

impl RelatedObject {
    /// For an object that is no manifest, and need not be in the input.
    pub(crate) fn named(
        object: ObjectRef,
        role: &'static str,
        label: &'static str,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            object,
            source: None,
            unit: None,
            role,
            label,
            detail: detail.into(),
        }
    }
}

/// Something to tell the user that is not a fault of the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    pub message: String,
    pub source: Option<u32>,
}

impl From<String> for Note {
    fn from(message: String) -> Self {
        Self {
            message,
            source: None,
        }
    }
}

/// What a fault does to traffic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Impact {
    /// Requests are lost or reach the wrong pod now.
    pub misroutes: bool,
    pub summary: String,
}

/// One stop on the way that a request takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hop {
    pub title: &'static str,
    pub name: String,
    /// Why the link that leads here is broken.
    pub fault: Option<&'static str>,
}

impl Hop {
    pub(crate) fn to(object: &ObjectRef) -> Self {
        let namespace = object
            .namespace
            .as_ref()
            .map(|namespace| format!("{namespace}/"))
            .unwrap_or_default();
        Self {
            title: object.kind.name(),
            name: namespace + &object.name,
            fault: None,
        }
    }

    pub(crate) fn named(title: &'static str, name: &dyn fmt::Display) -> Self {
        Self {
            title,
            name: name.to_string(),
            fault: None,
        }
    }

    pub(crate) fn broken(self, fault: &'static str) -> Self {
        Self {
            fault: Some(fault),
            ..self
        }
    }
}

/// One fault. In a review, its message and remedy name nothing in another namespace than that of
/// `object`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: &'static str,
    /// Names the fault for as long as it lasts. Until the finding is reported, this is only the
    /// part that tells it from the rule's other findings on the same object.
    pub key: String,
    pub severity: Severity,
    /// Set while the fault is too new to be certain. Holds the severity that it has once it is
    /// confirmed.
    pub unconfirmed: Option<Severity>,
    pub(crate) onset: Onset,
    pub message: String,
    pub remedy: Vec<Step>,
    pub object: ObjectRef,
    /// The name by which the object goes in the key, where its own is generated.
    pub(crate) stable_name: Option<Rc<str>>,
    /// The id that came with the object's JSON.
    pub source: Option<u32>,
    pub(crate) unit: Option<u32>,
    /// The field at fault, as a JSON pointer.
    pub pointer: Option<String>,
    pub address: Option<String>,
    pub related: Vec<RelatedObject>,
    /// How many more related objects there are than `related` lists.
    pub related_omitted: usize,
    /// The pods among those. They are kept only until their nodes are added to `nodes`.
    pub(crate) omitted_pods: Vec<ObjectRef>,
    /// The nodes that the fault concerns.
    pub nodes: Vec<Rc<str>>,
    /// Findings that share a group are one fault.
    pub group: Option<Rc<str>>,
    /// The key of the finding that explains this one.
    pub cause: Option<String>,
    pub impact: Option<Impact>,
    pub path: Vec<Hop>,
    pub fix: Option<Fix>,
    /// The kinds of set whose built-in controllers would end it by writing again.
    pub(crate) stale_kinds: Vec<Kind>,
    /// The user's reason for silencing the finding.
    pub suppressed: Option<String>,
}

impl Finding {
    /// `Findings::report` fills in the rule and the key, and settles the severity.
    pub(crate) fn about(object: ObjectRef, source: Option<u32>, message: String) -> Self {
        Self {
            rule: "",
            key: String::new(),
            severity: Severity::Error,
            unconfirmed: None,
            onset: Onset::default(),
            message,
            remedy: Vec::new(),
            object,
            stable_name: None,
            source,
            unit: None,
            pointer: None,
            address: None,
            related: Vec::new(),
            related_omitted: 0,
            omitted_pods: Vec::new(),
            nodes: Vec::new(),
            group: None,
            cause: None,
            impact: None,
            path: Vec::new(),
            fix: None,
            stale_kinds: Vec::new(),
            suppressed: None,
        }
    }

    /// When the fault began, in seconds since the Unix epoch, where the objects tell.
    pub fn since(&self) -> Option<i64> {
        self.onset.since
    }

    pub(crate) fn onset(self, onset: Onset) -> Self {
        Self { onset, ..self }
    }

    /// Adds to what tells this fault from others of its rule and object. Baselines store it, so it
    /// must not change.
    pub(crate) fn keyed(mut self, part: &dyn fmt::Display) -> Self {
        self.key += &format!(" {part}");
        self
    }

    /// The address at fault, which is also part of the key.
    pub(crate) fn address(self, address: &dyn fmt::Display) -> Self {
        Self {
            address: Some(address.to_string()),
            ..self.keyed(address)
        }
    }

    /// Formatting leaves up to as much room again behind a text. Shrinking in place would leave
    /// that as a useless gap.
    pub(crate) fn copy_texts_to_size(&mut self) {
        let commands = self.remedy.iter_mut().map(|step| &mut step.command);
        let optional = commands.chain([&mut self.pointer]).flatten();
        let details = self.related.iter_mut().map(|related| &mut related.detail);
        optional
            .chain(details)
            .chain([&mut self.key, &mut self.message])
            .for_each(|text| *text = text.clone());
    }

    /// The findings of one fault repeat their longest texts, which are then kept once.
    pub(crate) fn share_text_with(&mut self, other: &Self) {
        let steps = self
            .remedy
            .iter_mut()
            .zip(&other.remedy)
            .map(|(own, others)| (&mut own.text, &others.text));
        for (own, others) in steps.chain(self.group.as_mut().zip(other.group.as_ref())) {
            if own == others {
                own.clone_from(others);
            }
        }
    }

    pub(crate) fn step(mut self, step: Step) -> Self {
        self.remedy.reserve_exact(1);
        self.remedy.push(step);
        self
    }

    pub(crate) fn advice(self, text: &'static str) -> Self {
        self.step(Step::advice(text))
    }

    pub(crate) fn pointer(self, pointer: impl Into<String>) -> Self {
        Self {
            pointer: Some(pointer.into()),
            ..self
        }
    }

    pub(crate) fn group(self, group: String) -> Self {
        Self {
            group: Some(group.into()),
            ..self
        }
    }

    pub(crate) fn impact(self, misroutes: bool, summary: impl Into<String>) -> Self {
        Self {
            impact: Some(Impact {
                misroutes,
                summary: summary.into(),
            }),
            ..self
        }
    }

    pub(crate) fn path(self, hops: impl IntoIterator<Item = Hop>) -> Self {
        Self {
            path: hops.into_iter().collect(),
            ..self
        }
    }

    /// Ends the path at `node`, if there is one.
    pub(crate) fn hop_to_node(mut self, node: Option<&Rc<str>>) -> Self {
        self.path.extend(node.map(|node| Hop::named("Node", node)));
        self
    }

    pub(crate) fn on_node(mut self, node: Option<&Rc<str>>) -> Self {
        self.nodes.extend(node.cloned());
        self
    }

    pub(crate) fn related(mut self, related: RelatedObject) -> Self {
        self.add_related(related);
        self
    }

    /// Adds as many of `total` objects as fit, and counts the rest.
    pub(crate) fn all_related(
        mut self,
        mut related: impl Iterator<Item = RelatedObject>,
        total: usize,
    ) -> Self {
        let before = self.related.len();
        let room = MAX_RELATED
            .saturating_sub(before)
            .min(if total > CROWD { 1 } else { total });
        self.related.reserve_exact(room);
        self.related.extend(related.by_ref().take(room));
        related.for_each(|omitted| self.omit(omitted));
        self.related_omitted += total - (self.related.len() - before);
        self
    }

    pub(crate) fn at_most(self, severity: Severity) -> Self {
        Self {
            severity: self.severity.min(severity),
            ..self
        }
    }

    fn add_related(&mut self, related: RelatedObject) {
        if self.related.len() < MAX_RELATED {
            self.related.reserve_exact(1);
            self.related.push(related);
        } else {
            self.related_omitted += 1;
            self.omit(related);
        }
    }

    fn omit(&mut self, related: RelatedObject) {
        if related.object.kind == Kind::Pod {
            self.omitted_pods.push(related.object);
        }
    }

    fn identity(&self) -> impl Ord {
        (self.rule, &self.object, &self.key)
    }
}

/// Orders findings, and leaves one for each key and object: the most severe, with the others'
/// related objects.
pub(crate) fn consolidate(findings: &mut Vec<Box<Finding>>) {
    fn rank(finding: &Finding) -> impl Ord {
        (
            finding.identity(),
            Reverse(finding.severity),
            &finding.message,
            &finding.pointer,
        )
    }
    findings.sort_by(|a, b| rank(a).cmp(&rank(b)));
    findings.dedup_by(|repeat, kept| {
        let same = repeat.key == kept.key && repeat.object == kept.object;
        if same {
            kept.omitted_pods.append(&mut repeat.omitted_pods);
            for related in repeat.related.drain(..) {
                if !kept.related.contains(&related) {
                    kept.add_related(related);
                }
            }
        }
        same
    });
}
