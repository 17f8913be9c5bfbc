//! The pods that hold an address, as far as the log has told.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use podsane_engine::policy::Policy;
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::Indexer;

use super::lines::{Holder, Lines};
use crate::report::node_of;

/// Pods for one instance of the policy.
pub const BATCH: usize = 500;

#[derive(Default)]
pub struct Holders(BTreeMap<ObjectKey, Holder>);

/// One for each pod. Its addresses are those under which the policy files it, and may be none.
pub fn ask(policy: &Policy, pods: &[Arc<Object>]) -> Result<Vec<Holder>> {
    let holder = |(pod, keys): (&Arc<Object>, Vec<String>)| Holder {
        uid: pod.uid.clone(),
        node: node_of(pod),
        version: pod.resource_version,
        addresses: keys.iter().filter_map(|key| key.parse().ok()).collect(),
    };
    Ok(pods.iter().zip(policy.index(pods)?).map(holder).collect())
}

impl Holders {
    pub fn of(policy: &Policy, pods: &[Arc<Object>]) -> Result<Self> {
        let mut all = BTreeMap::new();
        for batch in pods.chunks(BATCH) {
            let holders = batch
                .iter()
                .zip(ask(policy, batch)?)
                .filter(|(_, holder)| !holder.addresses.is_empty());
            all.extend(holders.map(|(pod, holder)| (pod.key.clone(), holder)));
        }
        Ok(Self(all))
    }

    /// Logs what one write changes. None says that the pod is removed.
    pub fn set(
        &mut self,
        pod: &ObjectKey,
        new: Option<Holder>,
        time: Timestamp,
        lines: &mut Lines,
    ) {
        let old = self.0.remove(pod);
        old.iter()
            .for_each(|old| log_releases(pod, old, new.as_ref(), time, lines));
        new.iter()
            .for_each(|new| log_takes(pod, old.as_ref(), new, time, lines));
        self.0.extend(
            new.filter(|new| !new.addresses.is_empty())
                .map(|new| (pod.clone(), new)),
        );
    }

    /// Releases come first, so that an address that changed hands never shows two holders.
    pub fn log_changes_to(&self, newer: &Self, time: Timestamp, lines: &mut Lines) {
        self.0
            .iter()
            .for_each(|(pod, old)| log_releases(pod, old, newer.0.get(pod), time, lines));
        newer
            .0
            .iter()
            .for_each(|(pod, new)| log_takes(pod, self.0.get(pod), new, time, lines));
    }

    pub fn log_all(&self, time: Timestamp, lines: &mut Lines) {
        lines.listing(time, self.0.iter());
    }
}

fn log_releases(
    pod: &ObjectKey,
    old: &Holder,
    new: Option<&Holder>,
    time: Timestamp,
    lines: &mut Lines,
) {
    let version = new
        .filter(|new| new.uid == old.uid)
        .and_then(|new| new.version);
    only_in(old, new).for_each(|address| lines.released(time, pod, old, address, version));
}

fn log_takes(
    pod: &ObjectKey,
    old: Option<&Holder>,
    new: &Holder,
    time: Timestamp,
    lines: &mut Lines,
) {
    only_in(new, old).for_each(|address| lines.taken(time, pod, new, address));
}

/// A pod with another uid is another pod, and shares nothing.
fn only_in(holder: &Holder, other: Option<&Holder>) -> impl Iterator<Item = IpAddr> {
    let shared = other
        .filter(|other| other.uid == holder.uid)
        .map_or(&[][..], |other| &other.addresses);
    holder
        .addresses
        .iter()
        .copied()
        .filter(move |address| !shared.contains(address))
}
