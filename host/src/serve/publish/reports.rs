//! An openreports.io Report in each namespace that has findings, and a ClusterReport for cluster-scoped objects.

use std::collections::{BTreeMap, BTreeSet};

use podsane_cluster::{Failure, Write, escaped};
use podsane_engine::contract::Severity;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::scan_result::{ScanResult, ScannedFinding};
use super::writer::{ClusterWriter, MOST_WRITES_A_SCAN, Publisher};
use crate::serve::logging;

const API_VERSION: &str = "openreports.io/v1alpha1";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Keeps a report well below etcd's 1.5 MiB. Its summary counts the rest too.
const MOST_RESULTS: usize = 250;

const MOST_FAILURES_A_SCAN: usize = 10;

pub struct Reports {
    name: String,
    /// The first namespace that the last scan's writes did not reach, so that those that refuse cannot block the rest.
    resume_at: Option<String>,
}

impl Publisher for Reports {
    const TYPE: &str = "reports";

    async fn publish(&mut self, scan: &ScanResult, writer: &ClusterWriter) -> Result<(), Failure> {
        let stored = self.list(writer).await?;
        let mut found = BTreeMap::<_, Vec<_>>::new();
        scan.faults()
            .for_each(|scanned| found.entry(scanned.namespace()).or_default().push(scanned));

        let namespaces: BTreeSet<_> = stored
            .keys()
            .map(Option::as_deref)
            .chain(found.keys().copied())
            .collect();
        let mut writes = 0;
        let mut failures = Vec::new();
        let resume_at = self.resume_at.take();
        let (before, after): (Vec<_>, Vec<_>) = namespaces
            .into_iter()
            .partition(|name| *name < resume_at.as_deref());
        for namespace in after.into_iter().chain(before) {
            if writes == MOST_WRITES_A_SCAN
                || failures.len() == MOST_FAILURES_A_SCAN
                || !writer.is_leader()
            {
                self.resume_at = namespace.map(str::to_owned);
                break;
            }
            let old = stored
                .get(&namespace.map(str::to_owned))
                .unwrap_or(&Value::Null);
            let found = found.remove(&namespace).unwrap_or_default();
            let Some(content) = block_in_place(|| revise(old, &found, scan)) else {
                continue;
            };
            failures.extend(self.write(namespace, content, writer).await.err());
            writes += 1;
        }
        failures.into_iter().next().map_or(Ok(()), Err)
    }
}

impl Reports {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            resume_at: None,
        }
    }

    /// By namespace. The selector on the name lets RBAC grant this one name alone.
    async fn list(
        &self,
        writer: &ClusterWriter,
    ) -> Result<BTreeMap<Option<String>, Value>, Failure> {
        let name = format!("metadata.name={}", self.name);
        let label = format!("{MANAGED_BY}=podsane");
        let query = format!(
            "fieldSelector={}&labelSelector={}",
            escaped(&name),
            escaped(&label)
        );
        let mut stored = BTreeMap::new();
        for resource in ["reports", "clusterreports"] {
            let mut list: Value = match writer
                .api
                .get_json(&format!("/apis/{API_VERSION}/{resource}?{query}"))
                .await
            {
                Err(Failure::NotFound(_)) => {
                    let reason = format!(
                        "the cluster does not serve {resource} of {API_VERSION}; install its CRDs"
                    );
                    return Err(Failure::NotFound(reason));
                }
                list => list?,
            };
            for report in list
                .get_mut("items")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                stored.insert(
                    report["metadata"]["namespace"].as_str().map(str::to_owned),
                    report.take(),
                );
            }
        }
        Ok(stored)
    }

    async fn write(
        &self,
        namespace: Option<&str>,
        content: ReportContent,
        writer: &ClusterWriter,
    ) -> Result<(), Failure> {
        let (kind, collection) = match namespace {
            Some(namespace) => (
                "Report",
                format!("namespaces/{}/reports", escaped(namespace)),
            ),
            None => ("ClusterReport", "clusterreports".to_owned()),
        };
        let path = format!("/apis/{API_VERSION}/{collection}/{}", escaped(&self.name));
        if content.results.is_empty() {
            return match writer.write(Self::TYPE, &path, Write::Delete).await {
                Err(Failure::NotFound(_)) => Ok(()),
                result => result,
            };
        }
        let report = json!({
            "apiVersion": API_VERSION, "kind": kind, "metadata": {"name": self.name, "labels": {MANAGED_BY: "podsane"}},
            "source": "podsane", "summary": content.summary, "results": content.results,
        });
        writer.write(Self::TYPE, &path, Write::Apply(&report)).await
    }
}

struct ReportContent {
    summary: Value,
    results: Vec<Value>,
}

/// None when the stored report, which may be null, is right as it is. `found` has the errors first.
fn revise(stored: &Value, found: &[&ScannedFinding], scan: &ScanResult) -> Option<ReportContent> {
    let old = stored["results"].as_array().map_or(&[][..], Vec::as_slice);
    let text = |result: &Value, field: &str| result[field].as_str().unwrap_or_default().to_owned();
    // A replica that has just started, or a rule that is skipped, has not seen these faults end.
    let kept = old
        .iter()
        .filter(|result| !scan.is_settled(&text(result, "policy"), &text(result, "rule")));
    let mut results: Vec<_> = kept.cloned().collect();
    let has_kept = !results.is_empty();
    let settled = || {
        found
            .iter()
            .filter(|scanned| scan.is_settled(&scanned.policy, &scanned.finding().rule))
    };
    let count = |outcome: &str| {
        let kept = results
            .iter()
            .filter(|result| result["result"] == outcome)
            .count();
        kept + settled()
            .filter(|scanned| grade(scanned).0 == outcome)
            .count()
    };
    let summary =
        json!({"pass": 0, "fail": count("fail"), "warn": count("warn"), "error": 0, "skip": 0});
    results.extend(settled().take(MOST_RESULTS).map(|scanned| result(scanned)));

    // Replicas first see a fault at different times, which is no reason to write. "fail" sorts before "warn".
    let order = |result: &Value| {
        let fields = [
            "result",
            "policy",
            "rule",
            "resources",
            "message",
            "properties",
        ];
        fields.map(|field| result[field].to_string())
    };
    results.sort_by_cached_key(order);
    results.truncate(MOST_RESULTS);

    let is_same = results.iter().map(order).eq(old.iter().map(order));
    let is_counted = has_kept || results.is_empty() || stored["summary"] == summary;
    (!is_same || !is_counted).then_some(ReportContent { summary, results })
}

/// The result's `result` and `severity`.
fn grade(scanned: &ScannedFinding) -> (&'static str, &'static str) {
    if scanned.finding().severity == Severity::Error {
        ("fail", "high")
    } else {
        ("warn", "medium")
    }
}

fn result(scanned: &ScannedFinding) -> Value {
    let finding = scanned.finding();
    let (outcome, severity) = grade(scanned);
    let properties = [
        (
            "address",
            finding.address.as_deref().map(logging::shortened),
        ),
        ("remedy", scanned.remedy()),
    ];
    let properties: BTreeMap<_, _> = properties
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect();
    json!({
        "source": "podsane", "policy": scanned.policy, "rule": finding.rule, "result": outcome, "severity": severity,
        "message": scanned.message(), "resources": [scanned.reference()], "properties": properties,
        "timestamp": {"seconds": scanned.announced.first_seen.as_second(), "nanos": 0},
    })
}

#[cfg(test)]
mod tests {
    use podsane_engine::contract::Finding;

    use super::*;
    use crate::serve::publish::scan_result::tests::scanned;
    use crate::serve::tracker::tests::finding;

    fn stored(found: &[&ScannedFinding]) -> Value {
        let ReportContent { summary, results } =
            revise(&Value::Null, found, &ScanResult::default()).unwrap();
        json!({"summary": summary, "results": results})
    }

    #[test]
    fn a_report_changes_only_when_a_settled_rule_says_so() {
        let fault = scanned(finding("key", "web-0"));
        let mut report = stored(&[&fault]);
        report["results"][0]["timestamp"]["seconds"] = 1.into();
        let mut scan = ScanResult::default();
        assert!(
            revise(&report, &[&fault], &scan).is_none()
                && revise(&Value::Null, &[], &scan).is_none()
        );
        assert!(revise(&report, &[], &scan).unwrap().results.is_empty());

        for unsettled in [None, Some(["some-rule".to_owned()].into())] {
            scan.unsettled_rules.insert("podsane".into(), unsettled);
            assert!(
                revise(&report, &[], &scan).is_none()
                    && revise(&report, &[&fault], &scan).is_none()
            );
        }
    }

    #[test]
    fn a_full_report_keeps_the_errors_and_counts_everything() {
        let warning = |n| {
            scanned(Finding {
                severity: Severity::Warning,
                ..finding("key", &format!("a-{n}"))
            })
        };
        let found: Vec<_> = [scanned(finding("key", "z"))]
            .into_iter()
            .chain((0..MOST_RESULTS).map(warning))
            .collect();
        let report = stored(&found.iter().collect::<Vec<_>>());
        assert_eq!(report["results"].as_array().unwrap().len(), MOST_RESULTS);
        let seen = json!([
            report["results"][0]["result"],
            report["summary"]["fail"],
            report["summary"]["warn"]
        ]);
        assert_eq!(seen, json!(["fail", 1, MOST_RESULTS]));
    }
}
