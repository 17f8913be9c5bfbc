//! A Kubernetes Event on the object of each finding.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use podsane_cluster::{Failure, Write, backoff, escaped};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::task::block_in_place;

use super::scan_result::{ScanResult, ScannedFinding};
use super::writer::{ClusterWriter, MOST_WRITES_A_SCAN, Publisher};

/// An API server drops an Event an hour after its last write.
const REFRESH: Duration = Duration::from_secs(30 * 60);

const FIRST_RETRY: Duration = Duration::from_secs(5);

/// The next write of each Event, by its name.
#[derive(Default)]
pub struct Events(BTreeMap<String, NextWrite>);

struct NextWrite {
    due: Instant,
    /// How many tries in a row have failed, and why the last one did.
    failed: Option<(u32, Failure)>,
}

impl Publisher for Events {
    const TYPE: &str = "events";

    async fn publish(&mut self, scan: &ScanResult, writer: &ClusterWriter) -> Result<(), Failure> {
        let current = scan.faults().filter(|scanned| scanned.announced.is_current);
        let wanted: BTreeMap<_, _> = block_in_place(|| {
            current
                .filter_map(|scanned| Some((name(scanned)?, scanned)))
                .collect()
        });
        self.0.retain(|name, _| wanted.contains_key(name));

        let due_at = |name: &String| self.0.get(name).map(|next| next.due);
        let mut due: Vec<_> = wanted
            .into_iter()
            .filter(|(name, _)| due_at(name) <= Some(Instant::now()))
            .collect();
        // New findings go first, and errors before warnings.
        due.sort_by_key(|(name, scanned)| {
            (due_at(name), std::cmp::Reverse(scanned.finding().severity))
        });
        for (name, scanned) in due
            .into_iter()
            .take(MOST_WRITES_A_SCAN)
            .take_while(|_| writer.is_leader())
        {
            let failures = self
                .0
                .remove(&name)
                .and_then(|next| next.failed)
                .map_or(0, |(count, _)| count);
            let (wait, failed) = match record(&name, scanned, writer).await {
                Ok(wait) => (wait, None),
                Err(failure) => (
                    backoff(failures, FIRST_RETRY, REFRESH),
                    Some((failures + 1, failure)),
                ),
            };
            self.0.insert(
                name,
                NextWrite {
                    due: Instant::now() + wait,
                    failed,
                },
            );
        }
        self.0
            .values()
            .find_map(|next| next.failed.clone())
            .map_or(Ok(()), |(_, failure)| Err(failure))
    }
}

/// The same in every replica, so that a new leader finds what the last one wrote. None if there is no object.
fn name(scanned: &ScannedFinding) -> Option<String> {
    let object = scanned.object.as_ref()?;
    let identity = json!([
        scanned.policy,
        scanned.finding().key,
        object.key.to_string(),
        object.uid
    ]);
    let digits: String = Sha256::digest(identity.to_string())
        .iter()
        .take(12)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    Some(format!("podsane.{digits}"))
}

/// Returns when to write the Event again.
async fn record(
    name: &str,
    scanned: &ScannedFinding,
    writer: &ClusterWriter,
) -> Result<Duration, Failure> {
    // Kubernetes keeps the Events of cluster-scoped objects in the namespace `default`.
    let collection = format!(
        "/api/v1/namespaces/{}/events",
        escaped(scanned.namespace().unwrap_or("default"))
    );
    let path = format!("{collection}/{name}");
    let now = Timestamp::now();
    let first_seen = scanned.announced.first_seen;
    match writer.api.get_json::<Event>(&path).await {
        Err(Failure::NotFound(_)) => {
            let event = json!({
                "apiVersion": "v1", "kind": "Event", "metadata": {"name": name},
                "involvedObject": scanned.reference(),
                "type": "Warning", "reason": reason(&scanned.finding().rule), "message": scanned.message(),
                "source": {"component": "podsane"}, "reportingComponent": "podsane",
                "firstTimestamp": Time(first_seen), "lastTimestamp": Time(now), "count": 1,
            });
            writer
                .write(Events::TYPE, &collection, Write::Create(&event))
                .await?;
        }
        Ok(stored) => {
            let written = stored.last_timestamp.map_or(0, |time| time.0.as_second());
            let age = Duration::from_secs(
                now.as_second()
                    .saturating_sub(written)
                    .try_into()
                    .unwrap_or(0),
            );
            // An Event from before `first_seen` is about an earlier occurrence of the fault, so it is counted up.
            if written >= first_seen.as_second() && age < REFRESH {
                return Ok(REFRESH - age);
            }
            let count = stored.count.unwrap_or(1).saturating_add(1);
            let patch =
                json!({"message": scanned.message(), "lastTimestamp": Time(now), "count": count});
            writer
                .write(Events::TYPE, &path, Write::MergePatch(&patch))
                .await?;
        }
        Err(failure) => return Err(failure),
    }
    Ok(REFRESH)
}

/// `duplicate-pod-ip` is `DuplicatePodIp`, as Kubernetes spells reasons.
fn reason(rule: &str) -> String {
    let words = rule
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .map(|word| word[..1].to_ascii_uppercase() + &word[1..])
        .collect()
}
