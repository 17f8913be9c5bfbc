//! Runs every policy over an input.

use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;

use crate::contract::{Clock, Outcome};
use crate::guest::Arrival;
use crate::input::Input;
use crate::object::Object;
use crate::policy::Policy;
use crate::store::Snapshot;

pub struct Scan {
    pub policy: Arc<Policy>,
    pub snapshot: Arc<Snapshot>,
    pub outcome: Result<Outcome>,
}

pub fn snapshot(policies: &[Arc<Policy>], snapshot: &Arc<Snapshot>, clock: Clock) -> Vec<Scan> {
    let scan = |policy: &Arc<Policy>| Scan {
        policy: policy.clone(),
        snapshot: snapshot.clone(),
        outcome: policy.scan(snapshot, clock),
    };
    policies.iter().map(scan).collect()
}

/// Lets the policies decode objects while `read` is still finding more. That is a bet that none of them is
/// replaced or removed later and that there are no overlays. When it is lost, the scans start again.
pub fn while_reading(
    policies: &[Arc<Policy>],
    clock: Clock,
    read: impl FnOnce(&(dyn Fn(&[Arc<Object>]) + Sync)) -> Input,
) -> (Input, Vec<Scan>) {
    let (input, early_scans) = thread::scope(|scope| {
        let start = |policy| {
            let (sender, arrivals) = crossbeam_channel::unbounded();
            (sender, scope.spawn(move || Policy::scan_arriving(policy, arrivals, clock)))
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
    let scans = early_scans
        .unwrap_or_else(|| input.snapshots.iter().flat_map(|each| snapshot(policies, each, clock)).collect());
    (input, scans)
}

fn starts_with(objects: &[Arc<Object>], first: &[Arc<Object>]) -> bool {
    first.len() <= objects.len() && first.iter().zip(objects).all(|(a, b)| Arc::ptr_eq(a, b))
}
