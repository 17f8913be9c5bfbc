//! Finds the writes that an audit policy leaves out.
//!
//! Their objects would stand still while the others move on, and look like a controller's fault.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use podsane_objects::kind::GroupKind;
use podsane_objects::object::ObjectKey;

use super::store::{Area, area};
use crate::lifecycle::lists_pods;
use crate::logs::LogSummary;
use crate::write::{Action, Write, WriteSource};

/// Fewer writes of one kind may well have caused no write of the others.
const MIN_WRITES: usize = 10;

/// A running cluster writes Pods, Endpoints and EndpointSlices together.
pub fn is_written_together(kind: &GroupKind) -> bool {
    kind.is("", "Pod") || lists_pods(kind)
}

/// What the audit logs seem to leave out. The default is that they leave out nothing.
#[derive(Default)]
pub struct Unlogged {
    /// Each kind that is left out, with the resource that the logs have no write of.
    pub kinds: BTreeMap<Arc<GroupKind>, String>,
    endpoints: Option<EndpointsUpdates>,
}

/// The Endpoints whose updates are known to be logged. The audit policies of EKS, GCE and
/// Kubespray drop the controller's updates in kube-system, and log those of other users.
#[derive(Default)]
struct EndpointsUpdates {
    namespaces: HashSet<Box<str>>,
    objects: HashSet<ObjectKey>,
}

impl Unlogged {
    /// `writes` has the number of logged writes for every kind in the input.
    pub fn new(writes: &BTreeMap<Arc<GroupKind>, usize>, logs: &[LogSummary]) -> Self {
        let audits = || logs.iter().map(|log| &log.audit);
        let together = || writes.iter().filter(|(kind, _)| is_written_together(kind));
        let is_busy = together().any(|(_, count)| *count >= MIN_WRITES);
        let new_pods: usize = audits().map(|audit| audit.pods_without_address).sum();
        let lacks_status = new_pods >= MIN_WRITES && audits().all(|audit| !audit.has_pod_status);
        let mut kinds = BTreeMap::new();
        for (kind, &count) in together() {
            if count == 0 && is_busy {
                kinds.insert(kind.clone(), kind.plural());
            } else if lacks_status && kind.is("", "Pod") {
                kinds.insert(kind.clone(), "pods/status".into());
            }
        }
        let mut updates = EndpointsUpdates::default();
        for audit in audits() {
            let namespaces = audit.controller_namespaces.iter().cloned();
            updates.namespaces.extend(namespaces);
            let objects = audit.updated_endpoints.iter().cloned();
            updates.objects.extend(objects);
        }
        Self {
            kinds,
            endpoints: Some(updates),
        }
    }

    fn includes(&self, key: &ObjectKey) -> bool {
        let lacks_updates = |updates: &EndpointsUpdates| {
            !updates.namespaces.contains(&key.namespace) && !updates.objects.contains(key)
        };
        self.kinds.contains_key(&key.kind)
            || key.kind.is("", "Endpoints") && self.endpoints.as_ref().is_some_and(lacks_updates)
    }
}

/// The objects whose writes are not logged, during a replay. Such an object's state is trusted
/// until a write beside it may have changed it.
#[derive(Default)]
pub struct UnloggedObjects {
    /// The Endpoints and EndpointSlices that are still trusted, by namespace.
    endpoints: HashMap<Box<str>, BTreeSet<ObjectKey>>,
    /// The pods that are still trusted, by namespace.
    pods: HashMap<Box<str>, BTreeSet<ObjectKey>>,
    /// Where objects have lost that trust.
    pub outdated_areas: BTreeSet<Area>,
}

impl UnloggedObjects {
    /// Returns the objects whose state is unknown after this write.
    pub fn outdated_by(&mut self, write: &Write, unlogged: &Unlogged) -> BTreeSet<ObjectKey> {
        let key = &write.object.key;
        let (own, others) = if lists_pods(&key.kind) {
            (&mut self.endpoints, &mut self.pods)
        } else if key.kind.is("", "Pod") || key.kind.is("", "Service") {
            (&mut self.pods, &mut self.endpoints)
        } else {
            return BTreeSet::new();
        };
        if unlogged.includes(key) {
            let trusted = own.entry(key.namespace.clone()).or_default();
            match write.action {
                Action::Remove => trusted.remove(key),
                _ => trusted.insert(key.clone()),
            };
        }
        if write.source != WriteSource::Audit {
            return BTreeSet::new();
        }
        let outdated = others.remove(&key.namespace).unwrap_or_default();
        self.outdated_areas.extend(outdated.iter().map(area));
        outdated
    }
}
