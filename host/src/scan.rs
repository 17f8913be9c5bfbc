//! Runs every policy over an input.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use podsane_cluster::Live;
use podsane_engine::contract::{Finding, Outcome, Run, Severity};
use podsane_engine::guest::Arrival;
use podsane_engine::policy::{Policies, Policy};
use podsane_input::{Input, Preview};
use podsane_objects::object::Object;
use podsane_objects::store::Snapshot;

/// Long enough for a controller that is merely behind, which takes tens of milliseconds.
const PAUSE_BEFORE_SECOND_READ: Duration = Duration::from_secs(1);

pub struct Scan {
    pub policy: Arc<Policy>,
    pub snapshot: Arc<Snapshot>,
    pub outcome: Result<Outcome>,
}

fn snapshot(policies: &[Arc<Policy>], snapshot: &Arc<Snapshot>, run: &Run) -> Vec<Scan> {
    let scan = |policy: &Arc<Policy>| Scan {
        policy: policy.clone(),
        snapshot: snapshot.clone(),
        outcome: policy.scan(snapshot, run),
    };
    policies.iter().map(scan).collect()
}

/// Lets the policies decode objects while `read` is still finding more. That is a bet that none of them is
/// replaced or removed later and that there are no overlays. When it is lost, the scans start again.
pub fn while_reading(policies: &[Arc<Policy>], run: &Run, read: impl FnOnce(Preview) -> Input) -> (Input, Vec<Scan>) {
    let (input, early_scans) = thread::scope(|scope| {
        let start = |policy| {
            let (sender, arrivals) = crossbeam_channel::unbounded();
            (sender, scope.spawn(move || Policy::scan_arriving(policy, arrivals, run)))
        };
        let (senders, running): (Vec<_>, Vec<_>) = policies.iter().map(Arc::as_ref).map(start).unzip();
        // A policy that has failed no longer listens, and says why when it is joined.
        let broadcast = |arrival: &dyn Fn() -> Arrival| senders.iter().for_each(|sender| drop(sender.send(arrival())));

        let previewed = Mutex::new(Vec::new());
        let input = read(&|objects| {
            let mut previewed = previewed.lock();
            previewed.extend_from_slice(objects);
            broadcast(&|| Arrival::Objects(objects.to_vec()));
        });
        let won = match &input.snapshots[..] {
            [only] if starts_with(&only.objects, &previewed.lock()) => only.clone(),
            _ => return (input, None),
        };
        broadcast(&|| Arrival::Snapshot(won.clone()));
        let finish = |(policy, running): (&Arc<Policy>, thread::ScopedJoinHandle<_>)| Scan {
            policy: policy.clone(),
            snapshot: won.clone(),
            outcome: running
                .join()
                .unwrap_or_else(|_| Err(anyhow!("the host failed while running policy `{}`", policy.name))),
        };
        (input, Some(policies.iter().zip(running).map(finish).collect()))
    });
    let scans =
        early_scans.unwrap_or_else(|| input.snapshots.iter().flat_map(|each| snapshot(policies, each, run)).collect());
    (input, scans)
}

fn starts_with(objects: &[Arc<Object>], first: &[Arc<Object>]) -> bool {
    first.len() <= objects.len() && first.iter().zip(objects).all(|(a, b)| Arc::ptr_eq(a, b))
}

/// Lists are read one after another, so two of them can disagree although the cluster never did. A lag finding
/// therefore counts only when a second read shows it too.
pub fn live(
    cluster: &Live,
    namespace: Option<&str>,
    policies: &Policies,
    run: impl Fn() -> Run,
) -> Result<(Arc<Snapshot>, Vec<Scan>)> {
    let first = Arc::new(cluster.read(&policies.selection, namespace)?);
    let mut scans = snapshot(&policies.loaded, &first, &run());
    let (mut suspected, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
    for (policy, finding) in scans.iter_mut().flat_map(lag_findings) {
        let involved = finding.related.iter().map(|related| &related.object).chain([&finding.object]);
        namespaces.extend(involved.filter_map(|object| object.namespace.clone()));
        suspected.insert(identity(policy, finding));
    }
    if suspected.is_empty() {
        return Ok((first, scans));
    }

    thread::sleep(PAUSE_BEFORE_SECOND_READ);
    namespaces.retain(|involved| namespace.is_none_or(|only| only == involved));
    let second = Arc::new(cluster.reread(&first, &policies.selection, &namespaces)?);
    let mut scans = snapshot(&policies.loaded, &second, &run());
    for (policy, finding) in scans.iter_mut().flat_map(lag_findings) {
        if !suspected.contains(&identity(policy, finding)) {
            finding.unconfirmed = finding.unconfirmed.or(Some(finding.severity));
            finding.severity = Severity::Info;
        }
    }
    Ok((second, scans))
}

fn lag_findings(scan: &mut Scan) -> impl Iterator<Item = (&Policy, &mut Finding)> {
    let policy = &*scan.policy;
    let is_lag = |finding: &&mut Finding| policy.rules.iter().any(|rule| rule.lag && rule.name == finding.rule);
    scan.outcome
        .iter_mut()
        .flat_map(|outcome| &mut outcome.findings)
        .filter(is_lag)
        .map(move |finding| (policy, finding))
}

fn identity(policy: &Policy, finding: &Finding) -> (Arc<str>, String) {
    (policy.name.clone(), finding.key.clone())
}
