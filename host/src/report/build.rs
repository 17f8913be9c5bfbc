//! Gathers the scans of every policy over every snapshot into one report.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use hashbrown::{HashMap, HashSet};
use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::{self, Note, ObjectRef, Outcome, RuleStatus, Status};
use podsane_engine::policy::Policy;
use podsane_input::Input;
use podsane_objects::object::{Location, Notice};
use podsane_objects::store::Snapshot;

use super::{Finding, RelatedObject, Report, RuleRun, SCHEMA_VERSION, Subject, Summary};
use crate::scan::Scan;

#[derive(Default)]
pub struct ReportBuilder {
    findings: Vec<Finding>,
    rules: Vec<RuleRun>,
    problems: Vec<Notice>,
    notes: Vec<Notice>,
    /// Whether any scan used the suppression.
    suppressions: BTreeMap<Notice, bool>,
    now: Option<i64>,
    summary: Summary,
}

impl ReportBuilder {
    pub fn add_failure(&mut self, error: &anyhow::Error) {
        self.problems.push(Notice::new(format!("{error:#}")));
    }

    pub fn add(&mut self, names: Vec<String>, input: &Input, scans: Vec<Scan>) {
        scans.into_iter().for_each(|scan| self.add_scan(&scan.policy, &scan.snapshot, scan.outcome));
        self.problems.extend_from_slice(&input.problems);
        self.notes.extend_from_slice(&input.notes);
        self.summary.inputs.extend(names);
        self.summary.files_read += input.files_read;
        self.summary.files_skipped += input.files_skipped.len();

        let has_overlays = input.snapshots.len() > 1;
        let mut counted = HashSet::new();
        let mut counts = HashMap::<_, usize>::new();
        for object in input.snapshots.iter().flat_map(|snapshot| &snapshot.objects) {
            if !has_overlays || counted.insert(Arc::as_ptr(object)) {
                *counts.entry(&object.key.kind).or_default() += 1;
            }
        }
        for (kind, count) in counts {
            *self.summary.objects.entry(kind.to_string()).or_default() += count;
        }
    }

    fn add_scan(&mut self, policy: &Policy, snapshot: &Snapshot, outcome: Result<Outcome>) {
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(error) => {
                self.add_failure(&error);
                return self.add_statuses(policy, &[], "the policy failed");
            }
        };
        if let Some(stray) =
            outcome.findings.iter().find(|found| !policy.rules.iter().any(|rule| rule.name == found.rule))
        {
            let error = anyhow!(
                "policy `{}` failed: it reported the rule `{}`, which it does not describe",
                policy.name,
                stray.rule
            );
            return self.add_scan(policy, snapshot, Err(error));
        }
        self.add_statuses(policy, &outcome.rules, "the policy did not say that it ran");
        self.findings.extend(outcome.findings.into_iter().map(|found| finding(policy, snapshot, found)));
        self.problems.extend(outcome.problems.into_iter().map(|remark| notice(snapshot, remark)));
        self.notes.extend(outcome.notes.into_iter().map(|remark| notice(snapshot, remark)));
        for suppression in outcome.suppressions {
            let message = format!("unused suppression: {}", suppression.description);
            let unused = notice(snapshot, Note { message, source: suppression.source });
            *self.suppressions.entry(unused).or_default() |= suppression.used;
        }
        self.now = self.now.max(outcome.now);
    }

    /// A rule that the policy describes and does not account for must not look like one that passed.
    fn add_statuses(&mut self, policy: &Policy, statuses: &[RuleStatus], why_missing: &str) {
        for rule in &policy.rules {
            let (status, reason, remedy) = match statuses.iter().find(|status| status.rule == rule.name) {
                Some(given) => (given.status, given.reason.clone(), given.remedy.clone()),
                None if rule.level.is_none() => (Status::Off, None, None),
                None => (Status::Skipped, Some(why_missing.to_owned()), None),
            };
            match self.rules.iter_mut().find(|run| run.policy == policy.name && run.rule == rule.name) {
                Some(run) if run.status == status => {}
                Some(run) => {
                    let reason = run.reason.take().or(reason).unwrap_or_default();
                    let reason = reason.strip_prefix(IN_SOME_INPUTS).unwrap_or(&reason);
                    run.reason = Some(format!("{IN_SOME_INPUTS}{reason}"));
                    run.remedy = run.remedy.take().or(remedy);
                    run.status = Status::Partial;
                }
                None => self.rules.push(RuleRun {
                    policy: policy.name.clone(),
                    rule: rule.name.clone(),
                    status,
                    reason,
                    remedy,
                    summary: rule.summary.clone(),
                    explanation: rule.explanation.clone(),
                }),
            }
        }
    }

    pub fn finish(mut self) -> Report {
        self.findings.sort_by(|a, b| (Reverse(a.severity), a).cmp(&(Reverse(b.severity), b)));
        // Overlays share objects, and so findings.
        self.findings.dedup();
        let suppressed = self.findings.extract_if(.., |finding| finding.reason.is_some()).collect();
        self.notes.extend(self.suppressions.into_iter().filter(|(_, used)| !used).map(|(unused, _)| unused));
        self.summary.now = self.now.and_then(rfc3339);
        let mut report = Report {
            schema_version: SCHEMA_VERSION,
            findings: self.findings,
            suppressed,
            rules: self.rules,
            problems: in_order(self.problems),
            notes: in_order(self.notes),
            summary: self.summary,
        };
        report.count();
        report
    }
}

const IN_SOME_INPUTS: &str = "for some overlays or arguments ";

fn rfc3339(time: contract::UnixTime) -> Option<String> {
    Timestamp::from_second(time).ok().map(|time| time.to_string())
}

fn in_order(mut notices: Vec<Notice>) -> Vec<Notice> {
    notices.sort_by(|a, b| (&a.location, &a.message).cmp(&(&b.location, &b.message)));
    notices.dedup();
    notices
}

/// The id comes from a guest, and may name nothing.
fn locate(snapshot: &Snapshot, source: Option<u32>, pointer: Option<&str>) -> Option<Location> {
    snapshot.objects.get(source? as usize)?.locate(pointer)
}

pub fn notice(snapshot: &Snapshot, remark: Note) -> Notice {
    Notice { message: remark.message, location: locate(snapshot, remark.source, None) }
}

fn finding(policy: &Policy, snapshot: &Snapshot, found: contract::Finding) -> Finding {
    Finding {
        help: found.help(),
        policy: policy.name.clone(),
        rule: found.rule,
        object: found.object.into(),
        address: found.address,
        location: locate(snapshot, found.source, found.pointer.as_deref()),
        severity: found.severity,
        message: found.message,
        remedy: found.remedy,
        key: found.key,
        since: found.since.and_then(rfc3339),
        cause: found.cause,
        impact: found.impact,
        pointer: found.pointer,
        related: found.related.into_iter().map(|party| RelatedObject::new(snapshot, party)).collect(),
        related_omitted: found.related_omitted,
        unconfirmed: found.unconfirmed.is_some(),
        reason: found.suppressed,
        group: found.group,
    }
}

impl RelatedObject {
    pub fn new(snapshot: &Snapshot, party: contract::RelatedObject) -> Self {
        let location = locate(snapshot, party.source, None);
        Self { object: party.object.into(), role: party.role, detail: party.detail, location, label: party.label }
    }
}

impl From<ObjectRef> for Subject {
    fn from(object: ObjectRef) -> Self {
        Self { kind: object.kind.to_string(), namespace: object.namespace, name: object.name }
    }
}
