//! Follows one policy's findings from scan to scan, to tell when each appears and when it clears.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::{Finding, ObjectRef, Outcome, RuleStatus, Status};
use podsane_objects::kind::GroupKind;
use podsane_objects::store::{Coverage, KindScope};

/// The finding's key, its object, and how many findings before it in the scan have both.
type Identity = (String, ObjectRef, usize);

#[derive(Debug)]
pub enum Transition {
    Appeared(Arc<Finding>),
    Cleared(Arc<Finding>),
    /// A rule has become partial or skipped, or is so no longer.
    Rule(RuleStatus),
}

/// A finding that was in every scan for the settle time. That confirms it, even if its policy cannot date it.
#[derive(Clone)]
pub struct Announced {
    pub finding: Arc<Finding>,
    pub first_seen: Timestamp,
    /// False while it is kept only because no scan can tell whether it has ended.
    pub is_current: bool,
}

#[derive(Default)]
pub struct FindingTracker {
    announced: BTreeMap<Identity, Announced>,
    /// When each was first seen, in an unbroken run of scans.
    pending: BTreeMap<Identity, Instant>,
    /// None before the first scan.
    rules: Option<BTreeMap<String, RuleState>>,
    /// The kinds that some scan could read. No finding rests on an object of any other kind.
    kinds_ever_read: BTreeSet<GroupKind>,
    pub undecodable: usize,
}

#[derive(Clone, Copy)]
struct RuleState {
    status: Status,
    /// The start of the unbroken run of scans in which the rule was not skipped.
    running_since: Option<Instant>,
    /// It has run for the settle time, so each lasting fault that it finds is announced by now.
    is_settled: bool,
}

impl FindingTracker {
    pub fn announced(&self) -> impl Iterator<Item = &Announced> {
        self.announced.values()
    }

    pub fn status(&self, rule: &str) -> Option<Status> {
        self.rule(rule).map(|state| state.status)
    }

    /// The rules that have not run for the settle time, and so may not have announced a fault yet. None stands for all.
    pub fn unsettled_rules(&self) -> Option<impl Iterator<Item = &String>> {
        Some(
            self.rules
                .as_ref()?
                .iter()
                .filter(|(_, state)| !state.is_settled)
                .map(|(rule, _)| rule),
        )
    }

    /// Whether nothing waits for the settle time, so that the last outcome again would change nothing.
    pub fn is_at_rest(&self) -> bool {
        let is_at_rest = |state: &RuleState| {
            state.status == Status::Skipped || state.is_settled && state.running_since.is_some()
        };
        self.pending.is_empty()
            && self
                .rules
                .as_ref()
                .is_some_and(|rules| rules.values().all(is_at_rest))
    }

    /// Nothing is known of the time since the last scan, so it must not count towards the settle time.
    pub fn interrupt(&mut self) {
        self.pending.clear();
        self.announced
            .values_mut()
            .for_each(|announced| announced.is_current = false);
        self.rules
            .iter_mut()
            .flat_map(BTreeMap::values_mut)
            .for_each(|state| state.running_since = None);
    }

    pub fn update(
        &mut self,
        outcome: Outcome,
        scope: &[KindScope],
        now: Instant,
        settle: Duration,
    ) -> Vec<Transition> {
        let mut transitions = self.update_rules(outcome.rules, now, settle);
        self.undecodable = outcome.problems.len();
        let lost_kinds = self.lost_kinds(scope);

        let mut earlier = mem::take(&mut self.announced);
        let earlier_pending = mem::take(&mut self.pending);
        let mut repeats = BTreeMap::<_, usize>::new();
        for mut finding in outcome
            .findings
            .into_iter()
            .filter(|finding| finding.suppressed.is_none())
        {
            let repeat = repeats
                .entry((finding.key.clone(), finding.object.clone()))
                .or_default();
            let identity = (
                finding.key.clone(),
                finding.object.clone(),
                mem::replace(repeat, *repeat + 1),
            );
            finding.severity = finding.unconfirmed.take().unwrap_or(finding.severity);
            let finding = Arc::new(finding);

            let pending_since = earlier_pending.get(&identity).copied().unwrap_or(now);
            let first_seen = match earlier.remove(&identity) {
                Some(known) => known.first_seen,
                None if now - pending_since >= settle => {
                    transitions.push(Transition::Appeared(finding.clone()));
                    Timestamp::now() - pending_since.elapsed()
                }
                None => {
                    self.pending.insert(identity, pending_since);
                    continue;
                }
            };
            self.announced.insert(
                identity,
                Announced {
                    finding,
                    first_seen,
                    is_current: true,
                },
            );
        }
        for (identity, gone) in earlier {
            // A rule that could not look has not seen the fault end.
            if self.status(&gone.finding.rule) == Some(Status::Skipped)
                || lost_kinds.iter().any(|kind| involves(&gone.finding, kind))
            {
                self.announced.insert(
                    identity,
                    Announced {
                        is_current: false,
                        ..gone
                    },
                );
            } else {
                transitions.push(Transition::Cleared(gone.finding));
            }
        }
        transitions
    }

    /// The kinds that an earlier scan could read, and this one cannot.
    fn lost_kinds<'a>(&mut self, scope: &'a [KindScope]) -> Vec<&'a GroupKind> {
        let mut lost = Vec::new();
        for KindScope { kind, coverage } in scope {
            if !matches!(coverage, Coverage::Unavailable(_)) {
                self.kinds_ever_read.insert(kind.clone());
            } else if self.kinds_ever_read.contains(kind) {
                lost.push(kind);
            }
        }
        lost
    }

    fn update_rules(
        &mut self,
        rules: Vec<RuleStatus>,
        now: Instant,
        settle: Duration,
    ) -> Vec<Transition> {
        let state = |rule: &RuleStatus| {
            let earlier = self.rule(&rule.rule);
            let since = earlier.and_then(|state| state.running_since).unwrap_or(now);
            let is_running = rule.status != Status::Skipped;
            let is_settled = is_running
                && (earlier.is_some_and(|state| state.is_settled) || now - since >= settle);
            (
                rule.rule.clone(),
                RuleState {
                    status: rule.status,
                    running_since: is_running.then_some(since),
                    is_settled,
                },
            )
        };
        let states = rules.iter().map(state).collect();
        let gap = |status: Option<Status>| {
            status.filter(|status| matches!(status, Status::Partial | Status::Skipped))
        };
        let changed = rules
            .into_iter()
            .filter(|rule| gap(Some(rule.status)) != gap(self.status(&rule.rule)));
        let transitions = changed.map(Transition::Rule).collect();
        self.rules = Some(states);
        transitions
    }

    fn rule(&self, rule: &str) -> Option<&RuleState> {
        self.rules.as_ref()?.get(rule)
    }
}

fn involves(finding: &Finding, kind: &GroupKind) -> bool {
    finding.object.kind == *kind
        || finding
            .related
            .iter()
            .any(|related| related.object.kind == *kind)
}

#[cfg(test)]
pub mod tests {
    use podsane_engine::contract::Severity;

    use super::*;

    /// An error on the Pod `shop/{name}`.
    pub fn finding(key: &str, name: &str) -> Finding {
        Finding {
            rule: "some-rule".into(),
            key: key.into(),
            severity: Severity::Error,
            object: ObjectRef {
                kind: GroupKind::new("", "Pod"),
                namespace: Some("shop".into()),
                name: name.into(),
            },
            ..Finding::default()
        }
    }

    fn outcome(findings: Vec<Finding>, status: Status) -> Outcome {
        let rule = RuleStatus {
            rule: "some-rule".into(),
            status,
            reason: None,
            remedy: None,
        };
        Outcome {
            findings,
            rules: vec![rule],
            ..Outcome::default()
        }
    }

    /// Each character is a scan, 30 s after the last: `x` finds the fault, `?` finds it unconfirmed, `s` finds it
    /// suppressed, `.` does not find it, `-` skips its rule, `f` is forbidden its kind, and `!` does not take place.
    fn replay(scans: &str, show: impl Fn(&FindingTracker, Option<&Transition>) -> char) -> String {
        let mut tracker = FindingTracker::default();
        let start = Instant::now();
        let scan = |(step, scan): (u32, char)| {
            if scan == '!' {
                tracker.interrupt();
                return show(&tracker, None);
            }
            let mut found = Finding {
                suppressed: (scan == 's').then(String::new),
                ..finding("key", "a")
            };
            if scan == '?' {
                found.severity = Severity::Info;
                found.unconfirmed = Some(Severity::Error);
            }
            let findings = if "x?s".contains(scan) {
                vec![found]
            } else {
                Vec::new()
            };
            let outcome = outcome(
                findings,
                if scan == '-' {
                    Status::Skipped
                } else {
                    Status::Evaluated
                },
            );
            let coverage = if scan == 'f' {
                Coverage::Unavailable(String::new())
            } else {
                Coverage::Complete
            };
            let scope = [KindScope {
                kind: GroupKind::new("", "Pod"),
                coverage,
            }];
            let transitions = tracker.update(
                outcome,
                &scope,
                start + Duration::from_secs(30) * step,
                Duration::from_secs(60),
            );
            show(&tracker, transitions.last())
        };
        (0..).zip(scans.chars()).map(scan).collect()
    }

    /// `+` is the announcement of an error, and `0` a clearing.
    fn transitions(scans: &str) -> String {
        replay(scans, |_, transition| match transition {
            Some(Transition::Appeared(finding)) if finding.severity == Severity::Error => '+',
            Some(Transition::Cleared(_)) => '0',
            _ => ' ',
        })
    }

    #[test]
    fn a_finding_is_announced_once_after_it_has_outlasted_the_settle_time() {
        assert_eq!(transitions("xxxxx.."), "  +  0 ");
        assert_eq!(transitions("xx.xx.x"), "       ");
        assert_eq!(transitions("sssxxxs"), "     +0");
    }

    #[test]
    fn observation_confirms_what_the_policy_cannot_date() {
        assert_eq!(transitions("????x?."), "  +   0");
        assert_eq!(transitions("??.??.?"), "       ");
    }

    #[test]
    fn what_could_not_be_seen_neither_announces_nor_clears() {
        assert_eq!(transitions("xx!xxx"), "     +");
        assert_eq!(transitions("xxx!-fx."), "  +    0");
        let current =
            |tracker: &FindingTracker, _: Option<&Transition>| match tracker.announced().next() {
                Some(announced) if announced.is_current => 'c',
                Some(_) => 'k',
                None => ' ',
            };
        assert_eq!(replay("xxx!x-xfx.", current), "  ckckckc ");
    }

    #[test]
    fn a_finding_that_only_names_a_kind_which_was_never_read_clears() {
        let mut tracker = FindingTracker::default();
        let scope = [KindScope {
            kind: GroupKind::new("", "Pod"),
            coverage: Coverage::Unavailable(String::new()),
        }];
        for findings in [vec![finding("key", "a")], Vec::new()] {
            let count = findings.len();
            tracker.update(
                outcome(findings, Status::Evaluated),
                &scope,
                Instant::now(),
                Duration::ZERO,
            );
            assert_eq!(tracker.announced().count(), count);
        }
    }

    #[test]
    fn a_rule_settles_once_it_has_run_for_the_settle_time() {
        let settled = |tracker: &FindingTracker, _: Option<&Transition>| {
            if tracker
                .unsettled_rules()
                .is_some_and(|rules| rules.count() == 0)
            {
                'S'
            } else {
                ' '
            }
        };
        assert_eq!(replay("!..!...!.-...", settled), "      SSS   S");
    }

    #[test]
    fn it_is_at_rest_only_while_nothing_waits_for_the_settle_time() {
        let at_rest = |tracker: &FindingTracker, _: Option<&Transition>| {
            if tracker.is_at_rest() { 'R' } else { ' ' }
        };
        assert_eq!(replay("....xxxx!x.", at_rest), "  RR  RR RR");
    }

    #[test]
    fn findings_are_told_apart_by_key_and_object_and_counted_where_both_agree() {
        let mut tracker = FindingTracker::default();
        let mut scan = |findings: &[(&str, &str)]| {
            let findings = findings
                .iter()
                .map(|(key, name)| finding(key, name))
                .collect();
            let count = tracker
                .update(
                    outcome(findings, Status::Evaluated),
                    &[],
                    Instant::now(),
                    Duration::ZERO,
                )
                .len();
            (count, tracker.announced().count())
        };
        assert_eq!(
            scan(&[("1", "a"), ("2", "a"), ("1", "b"), ("1", "b")]),
            (4, 4)
        );
        assert_eq!(scan(&[("1", "b"), ("2", "a"), ("1", "a")]), (1, 3));
    }
}
