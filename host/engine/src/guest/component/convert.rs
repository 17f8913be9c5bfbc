//! Converts between the generated records of the contract and the host's own types.

use podsane_objects::history::RecordedChange;
use podsane_objects::kind::GroupKind;
use podsane_objects::list::ListRequest;
use podsane_objects::mask::{KindPattern, Mask, Selected};
use podsane_objects::store::{Coverage, KindScope, Logged, Unit};
use serde::Deserialize;

use super::bindings::{admission, cluster, judge, query, types};
use crate::contract::{
    self, Answer, Batch, Caller, Fact, Finding, Fix, Hop, Impact, MissingInput, Outcome, Period,
    Review, Run, Section, Step, Verdict,
};
use crate::extension::extension;

pub fn convert<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

/// The extension "lists" of an answer. None if it is missing or malformed.
pub fn list_requests(extensions: &types::Extensions) -> Option<Vec<Vec<ListRequest>>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct ListJson {
        group: String,
        kind: String,
        namespace: Option<String>,
        field_selector: Option<String>,
        label_selector: Option<String>,
    }
    let (_, json) = extensions.iter().find(|(name, _)| name == "lists")?;
    let stages: Vec<Vec<ListJson>> = serde_json::from_slice(json).ok()?;
    let request = |list: ListJson| ListRequest {
        kind: GroupKind::new(&list.group, &list.kind),
        namespace: list.namespace,
        field_selector: list.field_selector,
        label_selector: list.label_selector,
    };
    let stage = |lists: Vec<ListJson>| lists.into_iter().map(request).collect();
    Some(stages.into_iter().map(stage).collect())
}

impl From<types::GroupKind> for GroupKind {
    fn from(kind: types::GroupKind) -> Self {
        Self {
            group: kind.group,
            kind: kind.kind,
        }
    }
}

impl From<GroupKind> for types::GroupKind {
    fn from(kind: GroupKind) -> Self {
        Self {
            group: kind.group,
            kind: kind.kind,
        }
    }
}

impl From<types::ObjectRef> for contract::ObjectRef {
    fn from(object: types::ObjectRef) -> Self {
        Self {
            kind: object.kind.into(),
            namespace: object.namespace,
            name: object.name,
        }
    }
}

impl From<types::Severity> for contract::Severity {
    fn from(severity: types::Severity) -> Self {
        match severity {
            types::Severity::Info => Self::Info,
            types::Severity::Warning => Self::Warning,
            types::Severity::Error => Self::Error,
        }
    }
}

impl From<types::RelatedObject> for contract::RelatedObject {
    fn from(related: types::RelatedObject) -> Self {
        Self {
            object: related.object.into(),
            source: related.source,
            role: related.role.into(),
            label: related.label.into(),
            detail: related.detail.into(),
        }
    }
}

impl From<types::Note> for contract::Note {
    fn from(note: types::Note) -> Self {
        Self {
            message: note.message,
            source: note.source,
        }
    }
}

impl From<judge::Rule> for contract::Rule {
    fn from(rule: judge::Rule) -> Self {
        Self {
            name: rule.name,
            topic: rule.topic,
            summary: rule.summary,
            explanation: rule.explanation,
            default_level: rule.default_level.map(Into::into),
            level: rule.level.map(Into::into),
            lag: rule.lag,
        }
    }
}

impl From<judge::RuleStatus> for contract::RuleStatus {
    fn from(given: judge::RuleStatus) -> Self {
        let status = match given.status {
            judge::Status::Evaluated => contract::Status::Evaluated,
            judge::Status::Partial => contract::Status::Partial,
            judge::Status::Skipped => contract::Status::Skipped,
            judge::Status::Off => contract::Status::Off,
        };
        Self {
            rule: given.rule,
            status,
            reason: given.reason,
            remedy: given.remedy,
        }
    }
}

impl From<judge::Suppression> for contract::Suppression {
    fn from(suppression: judge::Suppression) -> Self {
        Self {
            description: suppression.description,
            source: suppression.source,
            used: suppression.used,
        }
    }
}

impl From<Run> for types::Run {
    fn from(run: Run) -> Self {
        let Run {
            now,
            settle_seconds,
            kubectl_flags,
        } = run;
        Self {
            now,
            settle_seconds,
            kubectl_flags,
            extensions: Vec::new(),
        }
    }
}

impl From<Batch> for types::Batch {
    fn from(batch: Batch) -> Self {
        let Batch {
            kind,
            unit,
            ids,
            lines,
        } = batch;
        Self {
            kind: kind.into(),
            unit,
            ids,
            lines,
            extensions: Vec::new(),
        }
    }
}

impl From<KindScope> for cluster::KindScope {
    fn from(scope: KindScope) -> Self {
        let coverage = match scope.coverage {
            Coverage::Inferred => cluster::Coverage::Inferred,
            Coverage::Complete => cluster::Coverage::Complete,
            Coverage::Namespaces(namespaces) => cluster::Coverage::Namespaces(namespaces),
            Coverage::Unavailable(reason) => cluster::Coverage::Unavailable(reason),
            Coverage::Logged(Logged {
                dumped,
                complete_since,
                removed,
            }) => cluster::Coverage::Logged(cluster::Logged {
                dumped,
                complete_since,
                removed,
            }),
        };
        Self {
            kind: scope.kind.into(),
            coverage,
        }
    }
}

impl From<(RecordedChange, Vec<u8>)> for cluster::Change {
    fn from((change, object): (RecordedChange, Vec<u8>)) -> Self {
        Self {
            kind: change.object.key.kind.as_ref().clone().into(),
            object,
            time: change.time,
            approximate: change.is_approximate,
            first: change.is_first,
            removed: change.is_removal,
            extensions: crate::guest::changes::extensions(&change),
        }
    }
}

impl From<Unit> for cluster::Unit {
    fn from(unit: Unit) -> Self {
        Self {
            name: unit.name,
            closed: unit.closed,
            unapplied: unit.unapplied,
            unread: unit.unread,
            extensions: Vec::new(),
        }
    }
}

impl From<&judge::Need> for Selected {
    fn from(need: &judge::Need) -> Self {
        match &need.kinds {
            judge::Kinds::One(kind) => Self {
                kinds: KindPattern::One(kind.clone().into()),
                mask: Mask::of(&need.fields),
                live: !need.files_only,
                optional: need.optional,
            },
            judge::Kinds::CustomResources => {
                let is_metadata =
                    |path: &&Vec<String>| path.first().is_some_and(|root| root == "metadata");
                Self {
                    kinds: KindPattern::CustomResources,
                    mask: Mask::of(need.fields.iter().filter(is_metadata)),
                    live: false,
                    optional: need.optional,
                }
            }
        }
    }
}

impl From<Review> for admission::Review {
    fn from(review: Review) -> Self {
        let mut run = types::Run::from(review.run);
        if review.caller == Caller::Verified {
            run.extensions
                .push(("caller-verified".into(), b"true".into()));
        }
        Self {
            request: review.request,
            audit: review.audit,
            may_mutate: review.may_mutate,
            run,
        }
    }
}

impl From<admission::Verdict> for Verdict {
    fn from(verdict: admission::Verdict) -> Self {
        Self {
            denial: verdict.denial,
            warnings: verdict.warnings,
            findings: convert(verdict.findings),
            patch: verdict.patch,
            unchecked: verdict.unchecked,
        }
    }
}

impl From<types::Finding> for Finding {
    fn from(finding: types::Finding) -> Self {
        let step = |types::Step { text, command }| Step {
            text: text.into(),
            command: command.map(Into::into),
        };
        let hop = |types::Hop { title, name, fault }| Hop {
            title: title.into(),
            name: name.into(),
            fault: fault.map(Into::into),
        };
        Self {
            rule: finding.rule.into(),
            key: finding.key,
            severity: finding.severity.into(),
            unconfirmed: finding.unconfirmed.map(Into::into),
            since: finding.since,
            message: finding.message.into(),
            remedy: finding.remedy.into_iter().map(step).collect(),
            object: finding.object.into(),
            source: finding.source,
            pointer: finding.pointer.map(Into::into),
            address: finding.address.map(Into::into),
            related: convert(finding.related),
            related_omitted: finding.related_omitted,
            nodes: convert(finding.nodes),
            group: finding.group.map(Into::into),
            cause: finding.cause,
            impact: finding
                .impact
                .map(|types::Impact { misroutes, summary }| Impact {
                    misroutes,
                    summary: summary.into(),
                }),
            path: finding.path.into_iter().map(hop).collect(),
            fix: finding.fix.map(|types::Fix { object, patch }| {
                Box::new(Fix {
                    object: object.into(),
                    patch,
                })
            }),
            suppressed: finding.suppressed,
        }
    }
}

impl From<judge::Outcome> for Outcome {
    fn from(outcome: judge::Outcome) -> Self {
        let missing = |judge::MissingInput { what, command }| MissingInput { what, command };
        Self {
            findings: convert(outcome.findings),
            rules: convert(outcome.rules),
            missing: outcome.missing.into_iter().map(missing).collect(),
            notes: convert(outcome.notes),
            problems: convert(outcome.problems),
            suppressions: convert(outcome.suppressions),
            now: outcome.now,
            valid_until: outcome.valid_until,
        }
    }
}

impl TryFrom<query::Answer> for Answer {
    type Error = anyhow::Error;

    fn try_from(answer: query::Answer) -> anyhow::Result<Self> {
        let section = |query::Section { name, title, facts }| Section {
            name,
            title,
            facts: convert(facts),
        };
        let mut history: Vec<Period> = convert(answer.history);
        let details: Option<Vec<_>> = extension(&answer.extensions, "periods")?;
        for (period, details) in history.iter_mut().zip(details.unwrap_or_default()) {
            period.details = details;
        }
        Ok(Self {
            diagnosis: extension(&answer.extensions, "verdict")?,
            reach: extension(&answer.extensions, "reach")?,
            unchecked: extension(&answer.extensions, "unchecked")?.unwrap_or_default(),
            subject: answer.subject,
            summary: answer.summary,
            related: convert(answer.related),
            sections: answer.sections.into_iter().map(section).collect(),
            history,
            findings: convert(answer.findings),
            notes: convert(answer.notes),
            problems: convert(answer.problems),
        })
    }
}

impl From<query::Fact> for Fact {
    fn from(fact: query::Fact) -> Self {
        Self {
            text: fact.text,
            object: fact.object.map(Into::into),
            source: fact.source,
            faulty: fact.faulty,
        }
    }
}

impl From<query::Period> for Period {
    fn from(period: query::Period) -> Self {
        let query::Period {
            part,
            from,
            until,
            approximate,
            faulty,
        } = period;
        Self {
            part: part.into(),
            from,
            until,
            approximate,
            faulty,
            details: contract::PeriodDetails::default(),
        }
    }
}
