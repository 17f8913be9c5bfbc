//! Conversions between the rules' types and the contract's.

use podsane_rules as rules;

use crate::{cluster, judge, types};

pub(crate) fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

impl From<rules::Kind> for types::GroupKind {
    fn from(kind: rules::Kind) -> Self {
        Self { group: kind.group().into(), kind: kind.name().into() }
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

impl From<rules::Party> for types::Party {
    fn from(party: rules::Party) -> Self {
        Self {
            object: party.object.into(),
            source: party.source,
            role: party.role.into(),
            label: party.label.into(),
            detail: party.detail,
        }
    }
}

impl From<rules::Finding> for types::Finding {
    fn from(finding: rules::Finding) -> Self {
        Self {
            rule: finding.rule.into(),
            severity: finding.severity.into(),
            message: finding.message,
            help: finding.help,
            object: finding.object.into(),
            source: finding.source,
            pointer: finding.pointer,
            address: finding.address,
            related: all(finding.related),
            related_omitted: finding.related_omitted.try_into().unwrap_or(u32::MAX),
            group: finding.group,
            unconfirmed: finding.unconfirmed,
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
        }
    }
}

impl From<rules::Need> for judge::Need {
    fn from(need: rules::Need) -> Self {
        let kinds = match need.kind {
            rules::Kind::Custom => judge::Kinds::CustomResources,
            kind => judge::Kinds::One(types::GroupKind { group: need.group.into(), kind: kind.name().into() }),
        };
        Self { kinds, fields: need.fields, indexed: need.indexed, files_only: need.files_only }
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
        Self { rule: status.rule.into(), status: status.status.into(), reason: status.reason, remedy: status.remedy }
    }
}

impl From<rules::Remark> for judge::Remark {
    fn from(remark: rules::Remark) -> Self {
        Self { message: remark.message, source: remark.source }
    }
}

impl From<rules::Suppression> for judge::Suppression {
    fn from(suppression: rules::Suppression) -> Self {
        Self { description: suppression.description, source: suppression.source, used: suppression.used }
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
            now: outcome.now,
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
        };
        Self { group: scope.kind.group, kind: scope.kind.kind, coverage }
    }
}

impl From<cluster::Lookup> for rules::Reply {
    fn from(lookup: cluster::Lookup) -> Self {
        match lookup {
            cluster::Lookup::Found(json) => Self::Found(json),
            cluster::Lookup::Absent => Self::Absent,
            cluster::Lookup::Unknown(_) => Self::Unknown,
        }
    }
}
