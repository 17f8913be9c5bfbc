//! Conversions between the rules' types and the contract's.

use podsane_rules as rules;

use crate::{admission, cluster, judge, query, types};

pub(crate) fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

impl From<rules::Kind> for types::GroupKind {
    fn from(kind: rules::Kind) -> Self {
        Self {
            group: kind.group().into(),
            kind: kind.name().into(),
        }
    }
}

impl From<rules::ObjectRef> for types::ObjectRef {
    fn from(object: rules::ObjectRef) -> Self {
        Self {
            kind: object.kind.into(),
            namespace: object.namespace.as_deref().map(Into::into),
            name: (*object.name).into(),
        }
    }
}

impl From<rules::Severity> for types::Severity {
    fn from(severity: rules::Severity) -> Self {
        match severity {
            rules::Severity::Info => Self::Info,
            rules::Severity::Warning => Self::Warning,
            rules::Severity::Error => Self::Error,
        }
    }
}

impl From<rules::RelatedObject> for types::RelatedObject {
    fn from(related: rules::RelatedObject) -> Self {
        Self {
            object: related.object.into(),
            source: related.source,
            role: related.role.into(),
            label: related.label.into(),
            detail: related.detail,
        }
    }
}

impl From<Box<rules::Finding>> for types::Finding {
    fn from(finding: Box<rules::Finding>) -> Self {
        Self {
            since: finding.since(),
            rule: finding.rule.into(),
            key: finding.key,
            severity: finding.severity.into(),
            message: finding.message,
            remedy: all(finding.remedy),
            object: finding.object.into(),
            source: finding.source,
            pointer: finding.pointer,
            address: finding.address,
            related: all(finding.related),
            related_omitted: finding.related_omitted.try_into().unwrap_or(u32::MAX),
            group: finding.group.as_deref().map(Into::into),
            unconfirmed: finding.unconfirmed.map(Into::into),
            nodes: finding.nodes.iter().map(|node| (**node).into()).collect(),
            cause: finding.cause,
            impact: finding.impact.map(|it| types::Impact {
                misroutes: it.misroutes,
                summary: it.summary,
            }),
            path: all(finding.path),
            fix: finding.fix.map(|fix| types::Fix {
                object: fix.object.into(),
                patch: fix.patch.into(),
            }),
            extensions: Vec::new(),
            suppressed: finding.suppressed,
        }
    }
}

impl From<rules::RuleDescription> for judge::Rule {
    fn from(rule: rules::RuleDescription) -> Self {
        Self {
            name: rule.name.into(),
            topic: rule.topic.into(),
            summary: rule.summary.into(),
            explanation: rule.explanation,
            default_level: rule.default_level.map(Into::into),
            level: rule.level.map(Into::into),
            lag: rule.lag,
            extensions: Vec::new(),
        }
    }
}

impl From<rules::Need> for judge::Need {
    fn from(need: rules::Need) -> Self {
        let rules::Need {
            kind,
            group,
            fields,
            indexed,
            files_only,
            optional,
        } = need;
        let kinds = judge::Kinds::One(types::GroupKind {
            group: group.into(),
            kind: kind.name().into(),
        });
        Self {
            kinds,
            fields,
            indexed,
            files_only,
            optional,
            extensions: Vec::new(),
        }
    }
}

impl From<rules::Status> for judge::Status {
    fn from(status: rules::Status) -> Self {
        match status {
            rules::Status::Evaluated => Self::Evaluated,
            rules::Status::Partial => Self::Partial,
            rules::Status::Skipped => Self::Skipped,
            rules::Status::Off => Self::Off,
        }
    }
}

impl From<rules::RuleStatus> for judge::RuleStatus {
    fn from(status: rules::RuleStatus) -> Self {
        Self {
            rule: status.rule.into(),
            status: status.status.into(),
            reason: status.reason,
            remedy: status.remedy,
            extensions: Vec::new(),
        }
    }
}

impl From<rules::Note> for types::Note {
    fn from(note: rules::Note) -> Self {
        Self {
            message: note.message,
            source: note.source,
        }
    }
}

impl From<rules::Suppression> for judge::Suppression {
    fn from(suppression: rules::Suppression) -> Self {
        Self {
            description: suppression.description,
            source: suppression.source,
            used: suppression.used,
        }
    }
}

impl From<rules::Outcome> for judge::Outcome {
    fn from(outcome: rules::Outcome) -> Self {
        Self {
            findings: all(outcome.findings),
            rules: all(outcome.rules),
            notes: all(outcome.notes),
            problems: all(outcome.problems),
            suppressions: all(outcome.suppressions),
            missing: all(outcome.missing),
            now: outcome.now,
            valid_until: Some(outcome.valid_until),
            extensions: Vec::new(),
        }
    }
}

impl From<cluster::KindScope> for rules::KindScope {
    fn from(scope: cluster::KindScope) -> Self {
        let coverage = match scope.coverage {
            cluster::Coverage::Inferred => rules::Coverage::Inferred,
            cluster::Coverage::Complete => rules::Coverage::Complete,
            cluster::Coverage::Namespaces(names) => rules::Coverage::Namespaces(names),
            cluster::Coverage::Unavailable(reason) => rules::Coverage::Unavailable(reason),
            cluster::Coverage::Logged(cluster::Logged {
                dumped,
                complete_since,
                removed,
            }) => rules::Coverage::Logged {
                dumped,
                complete_since,
                removed,
            },
        };
        Self {
            group: scope.kind.group,
            kind: scope.kind.kind,
            coverage,
        }
    }
}

impl From<cluster::Lookup> for rules::Reply {
    fn from(lookup: cluster::Lookup) -> Self {
        match lookup {
            cluster::Lookup::Found(json) => Self::Found(json),
            cluster::Lookup::Absent => Self::Absent,
            cluster::Lookup::Unknown(reason) => Self::Unknown(reason),
        }
    }
}

impl From<rules::Step> for types::Step {
    fn from(step: rules::Step) -> Self {
        Self {
            text: (*step.text).into(),
            command: step.command,
        }
    }
}

impl From<rules::Hop> for types::Hop {
    fn from(hop: rules::Hop) -> Self {
        Self {
            title: hop.title.into(),
            name: hop.name,
            fault: hop.fault.map(Into::into),
        }
    }
}

impl From<rules::MissingInput> for judge::MissingInput {
    fn from(missing: rules::MissingInput) -> Self {
        Self {
            what: missing.what,
            command: missing.command,
        }
    }
}

impl From<rules::Verdict> for admission::Verdict {
    fn from(verdict: rules::Verdict) -> Self {
        let rules::Verdict {
            denial,
            warnings,
            findings,
            patch,
            unchecked,
        } = verdict;
        Self {
            denial,
            warnings,
            findings: all(findings),
            patch,
            unchecked,
            extensions: Vec::new(),
        }
    }
}

impl From<rules::Answer> for query::Answer {
    fn from(answer: rules::Answer) -> Self {
        Self {
            extensions: answer.extensions(),
            subject: answer.subject,
            summary: answer.summary,
            related: all(answer.related),
            sections: all(answer.sections),
            history: all(answer.history),
            findings: all(answer.findings),
            notes: all(answer.notes),
            problems: all(answer.problems),
        }
    }
}

impl From<rules::Period> for query::Period {
    fn from(period: rules::Period) -> Self {
        let rules::Period {
            part,
            from,
            until,
            approximate,
            faulty,
            ..
        } = period;
        Self {
            part: part.into(),
            from,
            until,
            approximate,
            faulty,
        }
    }
}

impl From<cluster::Change> for rules::Change {
    fn from(change: cluster::Change) -> Self {
        let mut converted = Self {
            kind: rules::Kind::of(&change.kind.group, &change.kind.kind),
            object: change.object,
            time: change.time,
            approximate: change.approximate,
            first: change.first,
            removed: change.removed,
            unseen: false,
            user: None,
            impersonator: None,
        };
        for (name, json) in &change.extensions {
            converted.extend(name, json);
        }
        converted
    }
}

impl From<rules::Section> for query::Section {
    fn from(section: rules::Section) -> Self {
        Self {
            name: section.name.into(),
            title: section.title.into(),
            facts: all(section.facts),
        }
    }
}

impl From<rules::Fact> for query::Fact {
    fn from(fact: rules::Fact) -> Self {
        Self {
            text: fact.text,
            object: fact.object.map(Into::into),
            source: fact.source,
            faulty: fact.faulty,
        }
    }
}

impl From<&types::Run> for rules::Clock {
    fn from(run: &types::Run) -> Self {
        Self::new(run.now, run.settle_seconds)
    }
}

impl<'a> From<&'a types::Batch> for rules::Batch<'a> {
    fn from(batch: &'a types::Batch) -> Self {
        Self {
            group: &batch.kind.group,
            kind: &batch.kind.kind,
            unit: batch.unit,
            ids: &batch.ids,
            lines: &batch.lines,
        }
    }
}

impl From<cluster::InputScope> for rules::InputScope {
    fn from(scope: cluster::InputScope) -> Self {
        Self {
            kinds: all(scope.kinds),
            units: all(scope.units),
        }
    }
}

impl From<cluster::Unit> for rules::Unit {
    fn from(unit: cluster::Unit) -> Self {
        Self {
            name: unit.name,
            closed: unit.closed,
            unapplied: unit.unapplied,
            unread: unit.unread,
        }
    }
}
