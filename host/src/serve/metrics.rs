//! What `/metrics` shows. No label holds an object's name and those with a namespace are capped, so the number of
//! series is bounded.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::http::StatusCode;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use podsane_engine::admission::{Disposition, Route, Ruling};
use podsane_engine::contract::{Finding, Severity, Status};
use podsane_engine::policy::Policy;
use podsane_objects::store::{Coverage, KindCache, SyncState};
use podsane_objects::terminal::escape_controls;
use prometheus_client::encoding::{prometheus_text, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::tracker::FindingTracker;

const REVIEW_SECONDS: [f64; 12] = [
    0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0,
];
const OUTCOMES: [&str; 7] = [
    "allowed",
    "unchecked",
    "mutated",
    "denied",
    "would_deny",
    "unreadable",
    "failed",
];

const MOST_NAMESPACE_SERIES: usize = 1000;

// No namespace can have these names.
const NO_NAMESPACE: &str = "_cluster";
const OTHER_NAMESPACES: &str = "_other";

#[derive(Clone, Copy)]
pub enum MetricsFormat {
    OpenMetrics,
    Prometheus,
}

impl MetricsFormat {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
            Self::Prometheus => prometheus_text::CONTENT_TYPE,
        }
    }
}

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge>;
type Counters = Family<Labels, Counter>;

pub struct Metrics {
    /// Also held while a family is rewritten, so that no scrape sees it half done.
    registry: Mutex<Registry>,
    reviews: Counters,
    review_seconds: Family<Labels, Histogram>,
    review_findings: Counters,
    refusals: Counters,
    findings: Gauges,
    namespace_findings: Gauges,
    urgent_findings: Gauges,
    rule_status: Gauges,
    undecodable: Gauges,
    last_scan: Gauges,
    scan_seconds: Family<Labels, Gauge<f64, AtomicU64>>,
    scan_failures: Counters,
    watch_status: Gauges,
    objects: Gauges,
    reload_failing: Gauges,
    writes: Counters,
    write_failing: Gauges,
    leader: Gauge,
    pub dropped_log_lines: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("podsane");
        let review_seconds =
            Family::<_, _>::new_with_constructor(|| Histogram::new(REVIEW_SECONDS));
        registry.register(
            "review_duration_seconds",
            "Time to answer one review",
            review_seconds.clone(),
        );
        let all = &mut registry;
        Self {
            reviews: add(all, "reviews", "Reviews, by how they ended"),
            review_seconds,
            review_findings: add(all, "review_findings", "Findings in reviews"),
            refusals: add(all, "refused_requests", "Requests that reached no policy"),
            findings: add(
                all,
                "findings",
                "Findings of the scan that have outlasted the settle time",
            ),
            namespace_findings: add(
                all,
                "namespace_findings",
                "The same findings, by the namespace of their object",
            ),
            urgent_findings: add(
                all,
                "urgent_findings",
                "The errors among them, without those that are known to cost no traffic",
            ),
            rule_status: add(
                all,
                "rule_status",
                "1 for each enabled rule's status in the last scan",
            ),
            undecodable: add(
                all,
                "undecodable_objects",
                "Objects that the last scan could not decode",
            ),
            last_scan: add(
                all,
                "last_scan_timestamp_seconds",
                "When the last good scan ended",
            ),
            scan_seconds: add(
                all,
                "scan_duration_seconds",
                "How long the last good scan took",
            ),
            scan_failures: add(all, "scan_failures", "Scans in which the policy failed"),
            watch_status: add(
                all,
                "watch_status",
                "1 for each kind's status: up, down or unavailable",
            ),
            objects: add(all, "objects", "Objects in the store"),
            reload_failing: add(
                all,
                "reload_failing",
                "1 while changed files do not load or wait for a list, and the last good ones serve",
            ),
            writes: add(all, "writes", "Writes of Events, reports and fixes"),
            write_failing: add(
                all,
                "write_failing",
                "1 while something that should be in the cluster is not",
            ),
            leader: add(all, "leader", "1 on the replica that writes"),
            dropped_log_lines: add(
                all,
                "dropped_log_lines",
                "Log lines dropped because nothing read them",
            ),
            registry: Mutex::new(registry),
        }
    }

    pub fn encode<'a>(
        &self,
        caches: impl Iterator<Item = &'a Arc<KindCache>>,
        format: MetricsFormat,
    ) -> String {
        let registry = self.registry.lock();
        self.watch_status.clear();
        self.objects.clear();
        for cache in caches {
            let kind = cache.kind.to_string();
            let status = match cache.sync_state() {
                SyncState::Synced(Coverage::Unavailable(_)) => "unavailable",
                SyncState::Synced(_) => "up",
                SyncState::Stale(_) => "down",
            };
            self.watch_status
                .get_or_create(&labels([("kind", &kind), ("status", status)]))
                .set(1);
            self.objects
                .get_or_create(&labels([("kind", &kind)]))
                .set(cache.count() as i64);
        }
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = match format {
            MetricsFormat::OpenMetrics => text::encode(&mut page, &registry),
            MetricsFormat::Prometheus => prometheus_text::encode(&mut page, &registry),
        };
        page
    }

    /// Resolves the labels now, so that a review need not.
    pub fn for_reviews(&self, policy: &str) -> ReviewMetrics {
        let counters = |route: Route| {
            let labels = |outcome| {
                labels([
                    ("policy", policy),
                    ("route", route.name()),
                    ("outcome", outcome),
                ])
            };
            OUTCOMES.map(|outcome| self.reviews.get_or_create_owned(&labels(outcome)))
        };
        ReviewMetrics {
            validations: counters(Route::Validate),
            audits: counters(Route::Audit),
            seconds: self
                .review_seconds
                .get_or_create_owned(&labels([("policy", policy)])),
            findings: self.review_findings.clone(),
        }
    }

    pub fn count_refusal(&self, status: StatusCode) {
        self.refusals
            .get_or_create(&labels([("code", status.as_str())]))
            .inc();
    }

    pub fn set_reload_failing(&self, source: &str, failing: bool) {
        self.reload_failing
            .get_or_create(&labels([("source", source)]))
            .set(failing.into());
    }

    /// Starts the counters at 0, so that `increase` sees the first write.
    pub fn declare_writes(&self, r#type: &str) {
        for outcome in ["written", "failed"] {
            self.writes
                .get_or_create_owned(&labels([("type", r#type), ("outcome", outcome)]));
        }
    }

    pub fn count_write(&self, r#type: &str, outcome: &str) {
        self.writes
            .get_or_create(&labels([("type", r#type), ("outcome", outcome)]))
            .inc();
    }

    pub fn set_write_failing(&self, r#type: &str, failing: bool) {
        self.write_failing
            .get_or_create(&labels([("type", r#type)]))
            .set(failing.into());
    }

    pub fn set_leader(&self, is_leader: bool) {
        self.leader.set(is_leader.into());
    }

    /// A scan that failed has no duration.
    pub fn record_scan(&self, policy: &str, took: Option<Duration>) {
        let labels = labels([("policy", policy)]);
        self.scan_failures
            .get_or_create(&labels)
            .inc_by(took.is_none().into());
        if let Some(took) = took {
            self.scan_seconds
                .get_or_create(&labels)
                .set(took.as_secs_f64());
            self.last_scan
                .get_or_create(&labels)
                .set(Timestamp::now().as_second());
        }
    }

    pub fn forget_scans(&self, policy: &str) {
        let labels = labels([("policy", policy)]);
        self.scan_seconds.remove(&labels);
        self.last_scan.remove(&labels);
    }

    pub fn show<'a>(&self, trackers: impl Iterator<Item = (&'a Policy, &'a FindingTracker)>) {
        let _no_scrape = self.registry.lock();
        for family in [
            &self.findings,
            &self.namespace_findings,
            &self.urgent_findings,
            &self.rule_status,
            &self.undecodable,
        ] {
            family.clear();
        }
        let mut by_namespace = BTreeMap::new();
        let mut urgent = BTreeMap::new();
        for (policy, tracker) in trackers {
            self.undecodable
                .get_or_create(&labels([("policy", &policy.name)]))
                .set(tracker.undecodable as i64);
            let mut counts = BTreeMap::new();
            for rule in &policy.rules {
                let (Some(level), Some(status)) = (rule.level, tracker.status(&rule.name)) else {
                    continue;
                };
                let labels = labels([
                    ("policy", &policy.name),
                    ("rule", &rule.name),
                    ("status", status.name()),
                ]);
                self.rule_status.get_or_create(&labels).set(1);
                // A rule that could not look has no count, since 0 would say that all is well.
                if matches!(status, Status::Evaluated | Status::Partial) {
                    counts.insert((rule.name.as_str(), level), 0);
                }
            }
            for finding in tracker.announced().map(|announced| &*announced.finding) {
                let rule = declared_rule(policy, finding);
                let severity = finding.severity;
                *counts.entry((rule, severity)).or_default() += 1;
                let namespace = finding
                    .object
                    .namespace
                    .as_deref()
                    .filter(|name| !name.is_empty());
                let series = (
                    Reverse(severity),
                    namespace.unwrap_or(NO_NAMESPACE),
                    &*policy.name,
                    rule,
                );
                *by_namespace.entry(series).or_default() += 1;
                if is_urgent(finding) {
                    *urgent.entry(series).or_default() += 1;
                }
            }
            for ((rule, severity), count) in counts {
                let labels = labels([
                    ("policy", &policy.name),
                    ("rule", rule),
                    ("severity", severity.name()),
                ]);
                self.findings.get_or_create(&labels).set(count);
            }
        }
        show_by_namespace(&self.namespace_findings, by_namespace);
        show_by_namespace(&self.urgent_findings, urgent);
    }
}

/// Whether somebody should be paged. An error of which the policy does not know the impact counts too.
fn is_urgent(finding: &Finding) -> bool {
    finding.severity == Severity::Error
        && finding
            .impact
            .as_ref()
            .is_none_or(|impact| impact.misroutes)
}

/// Errors come first, so warnings are the first to lose their namespace.
fn show_by_namespace(
    gauges: &Gauges,
    counts: BTreeMap<(Reverse<Severity>, &str, &str, &str), i64>,
) {
    for (position, ((Reverse(severity), namespace, policy, rule), count)) in
        counts.into_iter().enumerate()
    {
        let namespace = if position < MOST_NAMESPACE_SERIES {
            namespace
        } else {
            OTHER_NAMESPACES
        };
        let labels = labels([
            ("policy", policy),
            ("rule", rule),
            ("severity", severity.name()),
            ("namespace", namespace),
        ]);
        gauges.get_or_create(&labels).inc_by(count);
    }
}

pub struct ReviewMetrics {
    validations: [Counter; OUTCOMES.len()],
    audits: [Counter; OUTCOMES.len()],
    seconds: Histogram,
    findings: Counters,
}

impl ReviewMetrics {
    pub fn record(&self, route: Route, ruling: &Ruling, took: Duration) {
        let [
            allowed,
            unchecked,
            mutated,
            denied,
            would_deny,
            unreadable,
            failed,
        ] = match route {
            Route::Validate => &self.validations,
            Route::Audit => &self.audits,
        };
        match ruling.disposition {
            Disposition::Allowed if ruling.unchecked.is_some() => unchecked.inc(),
            Disposition::Allowed => allowed.inc(),
            Disposition::Mutated => mutated.inc(),
            Disposition::Denied(_) => denied.inc(),
            Disposition::WouldDeny(_) => would_deny.inc(),
            Disposition::Unreadable(_) => unreadable.inc(),
            Disposition::Failed(_) => failed.inc(),
        };
        self.seconds.observe(took.as_secs_f64());
    }

    pub fn count_findings(&self, policy: &Policy, findings: &[Finding]) {
        for finding in findings
            .iter()
            .filter(|finding| finding.suppressed.is_none())
        {
            let rule = declared_rule(policy, finding);
            let severity = finding.severity.name();
            self.findings
                .get_or_create(&labels([
                    ("policy", &policy.name),
                    ("rule", rule),
                    ("severity", severity),
                ]))
                .inc();
        }
    }
}

/// A policy could otherwise make up a series for each finding.
fn declared_rule<'a>(policy: &Policy, finding: &'a Finding) -> &'a str {
    if policy.rules.iter().any(|rule| rule.name == finding.rule) {
        &finding.rule
    } else {
        "undeclared"
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs
        .iter()
        .map(|(name, value)| (*name, escape_controls(value).into_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_cap_warnings_lose_their_namespace_and_none_is_lost() {
        let names: Vec<_> = (0..2 * MOST_NAMESPACE_SERIES)
            .map(|n| format!("team-{n}"))
            .collect();
        let series = |severity, namespace| ((Reverse(severity), namespace, "podsane", "rule"), 1);
        let warnings = names
            .iter()
            .map(|name| series(Severity::Warning, name.as_str()));
        let metrics = Metrics::new();
        show_by_namespace(
            &metrics.namespace_findings,
            warnings.chain([series(Severity::Error, "zoo")]).collect(),
        );

        let page = metrics.encode([].into_iter(), MetricsFormat::OpenMetrics);
        assert_eq!(
            page.matches("\npodsane_namespace_findings{").count(),
            MOST_NAMESPACE_SERIES + 1
        );
        assert!(
            page.contains("namespace=\"zoo\"} 1\n")
                && page.contains("namespace=\"_other\"} 1001\n")
        );
    }
}
