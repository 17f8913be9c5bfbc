//! Follows one policy's findings from scan to scan, to tell when each appears and when it clears.

use std::collections::btree_map::{BTreeMap, Entry};
use std::time::{Duration, Instant};

use podsane_engine::contract::{Finding, ObjectRef, Outcome, RuleStatus, Status};
use podsane_objects::kind::GroupKind;
use podsane_objects::store::{Coverage, KindScope};

/// The rule, the object and the address.
type Identity = (String, ObjectRef, Option<String>);

#[derive(Debug, PartialEq, Eq)]
pub enum Transition {
    Appeared(Finding),
    Cleared(Finding),
    /// A rule has lost sight of some objects, or has them back.
    Rule(RuleStatus),
}

#[derive(Default)]
pub struct FindingTracker {
    announced: BTreeMap<Identity, Finding>,
    /// When each was first seen, in an unbroken run of scans.
    pending: BTreeMap<Identity, Instant>,
    rules: BTreeMap<String, Status>,
    pub undecodable: usize,
}

impl FindingTracker {
    pub fn announced(&self) -> impl Iterator<Item = &Finding> {
        self.announced.values()
    }

    pub fn status(&self, rule: &str) -> Option<Status> {
        self.rules.get(rule).copied()
    }

    /// Nothing is known of the time since the last scan, so it must not count towards the settle time.
    pub fn interrupt(&mut self) {
        self.pending.clear();
    }

    pub fn update(
        &mut self,
        outcome: Outcome,
        scope: &[KindScope],
        seen_at: Instant,
        settle: Duration,
    ) -> Vec<Transition> {
        let mut transition = Vec::new();
        let has_gap =
            |status: Option<Status>| status.filter(|status| matches!(status, Status::Partial | Status::Skipped));
        let rules = outcome.rules.iter().map(|rule| (rule.rule.clone(), rule.status)).collect();
        let changed = |rule: &RuleStatus| has_gap(Some(rule.status)) != has_gap(self.status(&rule.rule));
        transition.extend(outcome.rules.into_iter().filter(changed).map(Transition::Rule));
        self.rules = rules;
        self.undecodable = outcome.problems.len();

        let (mut announced, mut pending) = (BTreeMap::new(), BTreeMap::new());
        for finding in outcome.findings.into_iter().filter(|finding| finding.suppressed.is_none()) {
            let identity = (finding.rule.clone(), finding.object.clone(), finding.address.clone());
            let first_seen = self.pending.get(&identity).copied().unwrap_or(seen_at);
            let Entry::Vacant(place) = announced.entry(identity) else { continue };
            if let Some(known) = self.announced.remove(place.key()) {
                // A touch to the object makes the policy unsure again, of a fault that never went away.
                place.insert(if finding.unconfirmed.is_some() { known } else { finding });
            } else if finding.unconfirmed.is_none() && seen_at.duration_since(first_seen) >= settle {
                transition.push(Transition::Appeared(finding.clone()));
                place.insert(finding);
            } else {
                pending.insert(place.into_key(), first_seen);
            }
        }
        for (identity, finding) in std::mem::take(&mut self.announced) {
            // A rule that could not look has not seen the fault end.
            if self.status(&finding.rule) == Some(Status::Skipped) || is_out_of_sight(&finding, scope) {
                announced.insert(identity, finding);
            } else {
                transition.push(Transition::Cleared(finding));
            }
        }
        (self.announced, self.pending) = (announced, pending);
        transition
    }
}

fn is_out_of_sight(finding: &Finding, scope: &[KindScope]) -> bool {
    let involves = |kind: &GroupKind| {
        finding.related.iter().map(|party| &party.object).chain([&finding.object]).any(|object| object.kind == *kind)
    };
    scope.iter().any(|entry| matches!(entry.coverage, Coverage::Unavailable(_)) && involves(&entry.kind))
}

#[cfg(test)]
mod tests {
    use podsane_engine::contract::Severity;

    use super::*;

    fn finding() -> Finding {
        Finding {
            rule: "rule".into(),
            severity: Severity::Error,
            object: ObjectRef { kind: GroupKind::new("", "Pod"), namespace: None, name: "a".into() },
            ..Finding::default()
        }
    }

    /// Each character is a scan, 30 s after the last: `x` finds the fault, `?` finds it unconfirmed, `s` finds it
    /// suppressed, `.` does not find it, `-` skips its rule, `f` is forbidden its kind, and `!` does not take
    /// place. In the result, `+` is an announcement and `0` a clearing.
    fn transitions(scans: &str) -> String {
        let (mut tracker, start) = (FindingTracker::default(), Instant::now());
        let scan = |(step, scan): (u32, char)| {
            if scan == '!' {
                tracker.interrupt();
                return ' ';
            }
            let found = Finding {
                unconfirmed: (scan == '?').then_some(Severity::Error),
                suppressed: (scan == 's').then(String::new),
                ..finding()
            };
            let status = if scan == '-' { Status::Skipped } else { Status::Evaluated };
            let outcome = Outcome {
                findings: if "x?s".contains(scan) { vec![found] } else { Vec::new() },
                rules: vec![RuleStatus { rule: "rule".into(), status, reason: None, remedy: None }],
                ..Outcome::default()
            };
            let coverage = if scan == 'f' { Coverage::Unavailable(String::new()) } else { Coverage::Complete };
            let scope = [KindScope { kind: finding().object.kind, coverage }];
            match tracker
                .update(outcome, &scope, start + Duration::from_secs(30) * step, Duration::from_secs(60))
                .last()
            {
                Some(Transition::Appeared(_)) => '+',
                Some(Transition::Cleared(_)) => '0',
                _ => ' ',
            }
        };
        (0..).zip(scans.chars()).map(scan).collect()
    }

    #[test]
    fn a_finding_is_announced_once_after_it_has_outlasted_the_settle_time() {
        assert_eq!(transitions("xxxxx.."), "  +  0 ");
        assert_eq!(transitions("xx.xx.x"), "       ");
        assert_eq!(transitions("????x?x"), "    +  ");
        assert_eq!(transitions("sssxxxs"), "     +0");
    }

    #[test]
    fn what_could_not_be_seen_neither_announces_nor_clears() {
        assert_eq!(transitions("xx!xxx"), "     +");
        assert_eq!(transitions("xxx!-fx."), "  +    0");
    }
}
