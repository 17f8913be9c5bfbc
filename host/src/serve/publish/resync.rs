//! Applies the fixes that policies offer for announced findings. It knows no rule: a fix is a merge patch.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use podsane_cluster::{Api, Discovery, Failure, Write, backoff};
use podsane_engine::contract::{Fix, ObjectRef};
use podsane_objects::kind::GroupKind;
use podsane_objects::object::ObjectKey;
use serde_json::{Map, Value};
use tracing::{info, warn};

use super::scan_result::{ScanResult, ScannedFinding};
use super::writer::{ClusterWriter, Publisher};
use crate::serve::logging;
use crate::serve::options::ResyncOptions;

const RATE_PERIOD: Duration = Duration::from_secs(60);

/// A controller needs a moment to act on a fix, however short the settle time is.
const SHORTEST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

pub struct Resync {
    discovery: Discovery,
    dry_run: bool,
    schedule: Schedule,
    /// The policies and kinds whose missing grant was logged, so that each is logged once.
    ungranted: BTreeSet<(Arc<str>, GroupKind)>,
}

/// Decides which fixes to apply, and when.
struct Schedule {
    most_per_period: usize,
    first_retry: Duration,
    /// When each fix of the last period was applied.
    recent: VecDeque<Instant>,
    /// By finding, so that a new fault need not wait for an old one on which the fix has no effect.
    tried: BTreeMap<FindingId, Tried>,
}

type FindingId = (Arc<str>, String, ObjectRef);

struct Tried {
    count: u32,
    due: Instant,
    failure: Option<Failure>,
}

/// One fix, for all the findings that offer it.
struct Planned<'a> {
    fix: &'a Fix,
    findings: Vec<&'a ScannedFinding>,
    /// The fewest earlier tries of any of the findings.
    tries: u32,
}

impl Resync {
    pub fn new(api: &Api, options: ResyncOptions, first_retry: Duration) -> Self {
        let schedule = Schedule::new(options.per_minute.into(), first_retry);
        Self {
            discovery: Discovery::new(api),
            dry_run: options.dry_run,
            schedule,
            ungranted: BTreeSet::new(),
        }
    }

    async fn apply(&self, fix: &Fix, writer: &ClusterWriter) -> Result<(), Failure> {
        let patch: Map<String, Value> = serde_json::from_slice(&fix.patch).map_err(|error| {
            Failure::Other(format!("the policy's patch is not a JSON object: {error}"))
        })?;
        let path = self
            .discovery
            .object_path(&ObjectKey::from(&fix.object))
            .await?;
        if self.dry_run {
            writer.metrics.count_write(Self::TYPE, "dry_run");
            return Ok(());
        }
        writer
            .write(Self::TYPE, &path, Write::MergePatch(&patch.into()))
            .await
    }

    fn log_ungranted(&mut self, scan: &ScanResult) {
        for scanned in scan.findings.iter().filter(|scanned| !scanned.may_fix) {
            let Some(fix) = &scanned.finding().fix else {
                continue;
            };
            if self
                .ungranted
                .insert((scanned.policy.clone(), fix.object.kind.clone()))
            {
                let policy = &*scanned.policy;
                let kind = logging::text(&fix.object.kind);
                warn!(
                    policy,
                    kind,
                    reason = "the kind is not in the policy's allowedToFix",
                    "fix is not granted"
                );
            }
        }
    }
}

impl Publisher for Resync {
    const TYPE: &str = "fixes";

    async fn publish(&mut self, scan: &ScanResult, writer: &ClusterWriter) -> Result<(), Failure> {
        self.log_ungranted(scan);
        for planned in self
            .schedule
            .plan(scan, Instant::now())
            .into_iter()
            .take_while(|_| writer.is_leader())
        {
            let result = self.apply(planned.fix, writer).await;
            let first = planned.findings[0];
            let object = &planned.fix.object;
            macro_rules! line {
                ($level:ident, $message:literal) => {
                    $level!(
                        policy = &*first.policy,
                        rule = logging::text(&first.finding().rule),
                        key = logging::text(&first.finding().key),
                        kind = logging::text(&object.kind),
                        namespace = object.namespace.as_ref().map(logging::text),
                        name = logging::text(&object.name),
                        patch = logging::text(String::from_utf8_lossy(&planned.fix.patch)),
                        attempt = planned.tries + 1,
                        reason = result.as_ref().err().map(logging::text),
                        $message
                    )
                };
            }
            match result {
                Ok(()) if self.dry_run => line!(info, "fix would be applied"),
                Ok(()) => line!(info, "fix applied"),
                Err(_) => line!(warn, "fix failed"),
            }
            self.schedule.record(&planned, Instant::now(), result.err());
        }
        let failure = |scanned| self.schedule.tried.get(&id(scanned))?.failure.clone();
        scan.findings.iter().find_map(failure).map_or(Ok(()), Err)
    }
}

impl Schedule {
    fn new(most_per_period: usize, first_retry: Duration) -> Self {
        let first_retry = first_retry.clamp(SHORTEST_RETRY, LONGEST_RETRY);
        Self {
            most_per_period,
            first_retry,
            recent: VecDeque::new(),
            tried: BTreeMap::new(),
        }
    }

    /// The fixes that are due and that the rate allows, those tried least often first.
    fn plan<'a>(&mut self, scan: &'a ScanResult, now: Instant) -> Vec<Planned<'a>> {
        // A finding that has cleared is remembered, in case the fix only hid it for a while.
        let announced: BTreeSet<_> = scan.findings.iter().map(id).collect();
        self.tried
            .retain(|id, tried| announced.contains(id) || now < tried.due + LONGEST_RETRY);
        self.recent
            .retain(|at| now.duration_since(*at) < RATE_PERIOD);

        let mut offers = BTreeMap::<_, Vec<_>>::new();
        for scanned in scan
            .findings
            .iter()
            .filter(|scanned| scanned.may_fix && scanned.announced.is_current)
        {
            if let Some(fix) = scanned.finding().fix.as_deref() {
                offers.entry(fix).or_default().push(scanned);
            }
        }
        let plan = |(fix, findings): (&'a Fix, Vec<&'a ScannedFinding>)| {
            let tries_if_due = |scanned: &&ScannedFinding| match self.tried.get(&id(scanned)) {
                Some(tried) => (tried.due <= now).then_some(tried.count),
                None => Some(0),
            };
            Some(Planned {
                tries: findings.iter().filter_map(tries_if_due).min()?,
                fix,
                findings,
            })
        };
        let mut planned: Vec<_> = offers.into_iter().filter_map(plan).collect();
        planned.sort_by_key(|planned| planned.tries);
        planned.truncate(self.most_per_period.saturating_sub(self.recent.len()));
        planned
    }

    fn record(&mut self, planned: &Planned, now: Instant, failure: Option<Failure>) {
        self.recent.push_back(now);
        // One wait for all, or the findings of one Service would each come due at a time of their own.
        let due = now + backoff(planned.tries, self.first_retry, LONGEST_RETRY);
        for scanned in &planned.findings {
            self.tried.insert(
                id(scanned),
                Tried {
                    count: planned.tries + 1,
                    due,
                    failure: failure.clone(),
                },
            );
        }
    }
}

fn id(scanned: &ScannedFinding) -> FindingId {
    (
        scanned.policy.clone(),
        scanned.finding().key.clone(),
        scanned.finding().object.clone(),
    )
}

#[cfg(test)]
mod tests {
    use podsane_engine::contract::Finding;

    use super::*;
    use crate::serve::publish::scan_result::tests::scanned;
    use crate::serve::tracker::tests::finding;

    fn fixable(key: &str, fixed: &str) -> ScannedFinding {
        let fix = Fix {
            object: finding("", fixed).object,
            patch: b"{}".to_vec(),
        };
        scanned(Finding {
            fix: Some(fix.into()),
            ..finding(key, "web-0")
        })
    }

    /// Scans each second, and returns when each object is patched.
    fn replay(
        per_minute: usize,
        seconds: u64,
        findings: impl Fn(u64) -> Vec<ScannedFinding>,
    ) -> Vec<(u64, String)> {
        let mut schedule = Schedule::new(per_minute, Duration::from_secs(100));
        let start = Instant::now();
        let mut patches = Vec::new();
        for second in 0..seconds {
            let scan = ScanResult {
                findings: findings(second),
                ..Default::default()
            };
            let now = start + Duration::from_secs(second);
            for planned in schedule.plan(&scan, now) {
                schedule.record(&planned, now, None);
                patches.push((second, planned.fix.object.name.clone()));
            }
        }
        patches
    }

    #[test]
    fn a_fix_that_does_not_help_is_tried_ever_more_rarely_and_once_for_all_its_findings() {
        let patches = replay(10, 4 * 3600, |_| {
            vec![fixable("1", "web"), fixable("2", "web")]
        });
        let waits: Vec<_> = patches
            .windows(2)
            .map(|pair| pair[1].0 - pair[0].0)
            .collect();
        assert!(waits.len() > 7);
        for (wait, most) in waits
            .iter()
            .zip([100, 200, 400, 800, 1600, 3200, 3600, 3600])
        {
            assert!((most * 3 / 4..=most).contains(wait), "{waits:?}");
        }
    }

    #[test]
    fn a_new_finding_does_not_wait_for_an_old_one_and_one_that_flaps_does_wait() {
        let with_newcomer = |second| {
            (0..=second / 50)
                .map(|key: u64| fixable(&key.to_string(), "web"))
                .collect()
        };
        assert_eq!(
            replay(10, 60, with_newcomer),
            [(0, "web".into()), (50, "web".into())]
        );
        assert_eq!(
            replay(10, 70, |second| (0..second % 2)
                .map(|_| fixable("1", "web"))
                .collect())
            .len(),
            1
        );
    }

    #[test]
    fn a_fix_that_only_hides_a_fault_for_a_while_is_also_tried_ever_more_rarely() {
        let every_four_minutes = |second| {
            (second % 240 == 0)
                .then(|| fixable("1", "web"))
                .into_iter()
                .collect()
        };
        let patches = replay(10, 3600, every_four_minutes);
        assert!(patches.len() <= 7, "{patches:?}");
    }

    #[test]
    fn the_rate_is_limited_and_every_object_gets_its_turn() {
        let patches = replay(2, 121, |_| {
            ["a", "b", "c", "d", "e"]
                .map(|name| fixable(name, name))
                .into()
        });
        let seen: Vec<_> = patches
            .iter()
            .map(|(second, name)| (*second, name.as_str()))
            .collect();
        assert_eq!(
            seen,
            [
                (0, "a"),
                (0, "b"),
                (60, "c"),
                (60, "d"),
                (120, "e"),
                (120, "a")
            ]
        );
    }

    #[test]
    fn only_a_granted_fix_of_a_finding_that_the_last_scan_saw_is_applied() {
        let findings = |_| {
            let mut kept = fixable("2", "kept");
            kept.announced.is_current = false;
            vec![
                ScannedFinding {
                    may_fix: false,
                    ..fixable("1", "ungranted")
                },
                kept,
            ]
        };
        assert_eq!(replay(10, 1, findings), []);
    }
}
