//! Gathers the scans of every policy over every input into one report.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use hashbrown::HashMap;
use podsane_engine::contract::{MissingInput, Note, Outcome, Status, UnixTime};
use podsane_engine::policy::Policy;
use podsane_objects::object::Notice;
use podsane_objects::store::{Coverage, Snapshot};

use super::consolidate::consolidate;
use super::filter::{Filter, KnownNames};
use super::model::{Finding, Report, RuleRun, SCHEMA_VERSION, Summary, notice, rfc3339};
use crate::judge::PolicyResult;
use crate::source::Reading;

const IN_SOME_INPUTS: &str = "for a part of the input ";

#[derive(Default)]
pub struct ReportBuilder {
    filter: Filter,
    known_names: KnownNames,
    findings: Vec<Finding>,
    rules: Vec<RuleRun>,
    missing: Vec<MissingInput>,
    unavailable: Vec<String>,
    problems: Vec<Notice>,
    notes: Vec<Notice>,
    /// Whether any scan used the suppression.
    suppressions: BTreeMap<Notice, bool>,
    now: Option<UnixTime>,
    summary: Summary,
}

impl ReportBuilder {
    pub fn new(filter: Filter) -> Self {
        Self {
            filter,
            ..Self::default()
        }
    }

    pub fn add_failure(&mut self, error: &anyhow::Error) {
        self.problems.push(Notice::new(format!("{error:#}")));
    }

    pub fn add(&mut self, reading: &Reading, scans: Vec<PolicyResult<Outcome>>) {
        let input = &reading.input;
        scans
            .into_iter()
            .for_each(|scan| self.add_scan(&scan.policy, &scan.snapshot, scan.result));
        self.problems.extend_from_slice(&input.problems);
        self.notes.extend_from_slice(&input.notes);
        self.summary.inputs.extend_from_slice(&reading.names);
        self.summary.files_read += input.files_read;
        self.summary.unchecked.add(input.unchecked);
        self.summary.files_skipped += input.files_skipped.len();

        let mut counts = HashMap::<_, usize>::new();
        for object in &input.snapshot.objects {
            *counts.entry(&object.key.kind).or_default() += 1;
        }
        for (kind, count) in counts {
            let name = kind
                .shown_by_row()
                .map_or_else(|| kind.to_string(), Into::into);
            *self.summary.objects.entry(name).or_default() += count;
        }
        self.known_names.add(&self.filter, &input.snapshot);
        self.unavailable
            .extend(
                input
                    .snapshot
                    .scope
                    .iter()
                    .filter_map(|scope| match &scope.coverage {
                        Coverage::Unavailable(reason) => Some(reason.clone()),
                        _ => None,
                    }),
            );
    }

    fn add_scan(&mut self, policy: &Policy, snapshot: &Snapshot, outcome: Result<Outcome>) {
        let outcome = match outcome.and_then(|outcome| with_described_rules(policy, outcome)) {
            Ok(outcome) => outcome,
            Err(error) => {
                self.add_failure(&error);
                return self.add_statuses(policy, &Outcome::default(), "the policy failed");
            }
        };
        self.add_statuses(policy, &outcome, "the policy did not say that it ran");
        for found in outcome.findings {
            self.known_names.add_nodes(&found.nodes);
            let is_filtered = !self.filter.passes(&policy.name, snapshot, &found);
            self.findings.push(Finding {
                is_filtered,
                ..Finding::new(&policy.name, snapshot, found)
            });
        }
        for missing in outcome.missing {
            if !self.missing.contains(&missing) {
                self.missing.push(missing);
            }
        }
        self.problems.extend(
            outcome
                .problems
                .into_iter()
                .map(|note| notice(snapshot, note)),
        );
        self.notes
            .extend(outcome.notes.into_iter().map(|note| notice(snapshot, note)));
        for suppression in outcome.suppressions {
            let message = format!("unused suppression: {}", suppression.description);
            let unused = notice(
                snapshot,
                Note {
                    message,
                    source: suppression.source,
                },
            );
            *self.suppressions.entry(unused).or_default() |= suppression.used;
        }
        self.now = self.now.max(outcome.now);
    }

    /// A rule that the policy describes and does not account for must not look like one that passed.
    fn add_statuses(&mut self, policy: &Policy, outcome: &Outcome, why_absent: &str) {
        for rule in &policy.rules {
            let given = outcome.rules.iter().find(|status| status.rule == rule.name);
            let is_in_missing = given.is_some() && !outcome.missing.is_empty();
            let (status, reason, remedy) = match given {
                Some(given) => (given.status, given.reason.clone(), given.remedy.clone()),
                None if rule.level.is_none() => (Status::Off, None, None),
                None => (Status::Skipped, Some(why_absent.to_owned()), None),
            };
            match self
                .rules
                .iter_mut()
                .find(|run| run.policy == policy.name && run.rule == rule.name)
            {
                Some(run) if run.status == status => {}
                Some(run) => {
                    let reason = run.reason.take().or(reason).unwrap_or_default();
                    let reason = reason.strip_prefix(IN_SOME_INPUTS).unwrap_or(&reason);
                    run.reason = Some(format!("{IN_SOME_INPUTS}{reason}"));
                    run.remedy = run.remedy.take().or(remedy);
                    run.status = Status::Partial;
                    run.is_in_missing |= is_in_missing;
                }
                None => self.rules.push(RuleRun {
                    policy: policy.name.clone(),
                    rule: rule.name.clone(),
                    status,
                    reason,
                    remedy,
                    summary: rule.summary.clone(),
                    explanation: rule.explanation.clone(),
                    is_in_missing,
                }),
            }
        }
    }

    pub fn finish(mut self) -> Report {
        let mut findings = consolidate(self.findings);
        let suppressed = findings
            .extract_if(.., |finding| finding.reason.is_some())
            .collect();
        self.problems.extend(
            self.known_names
                .mistakes(&self.filter)
                .into_iter()
                .map(Notice::new),
        );
        self.notes.extend(
            self.suppressions
                .into_iter()
                .filter(|(_, used)| !used)
                .map(|(unused, _)| unused),
        );
        self.summary.now = self.now.and_then(rfc3339);
        let mut report = Report {
            schema_version: SCHEMA_VERSION,
            findings,
            suppressed,
            causes: Vec::new(),
            rules: self.rules,
            missing: self.missing,
            problems: in_order(self.problems),
            notes: in_order(self.notes),
            summary: self.summary,
            unavailable: self.unavailable,
        };
        report.count();
        report
    }
}

fn with_described_rules(policy: &Policy, outcome: Outcome) -> Result<Outcome> {
    match outcome
        .findings
        .iter()
        .find(|found| !policy.rules.iter().any(|rule| rule.name == found.rule))
    {
        Some(stray) => Err(anyhow!(
            "policy `{}` failed: it reported the rule `{}`, which it does not describe",
            policy.name,
            stray.rule
        )),
        None => Ok(outcome),
    }
}

fn in_order(mut notices: Vec<Notice>) -> Vec<Notice> {
    notices.sort_by(|a, b| (&a.location, &a.message).cmp(&(&b.location, &b.message)));
    notices.dedup();
    notices
}
