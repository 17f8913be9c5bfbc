//! The history of one Service: its status over time, and the edits that were made to it.

use super::backends::{Backends, Basis, Count};
use super::edits::{Edit, edits};
use crate::model::{EndpointSet, Pod, Service};
use crate::run::query::change::{Change, Moment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Unknown,
    Deleted,
    /// It is a DNS name, and needs no backends.
    ExternalName,
    Backends(Count),
}

#[derive(Default)]
pub(super) struct ServiceRecord {
    /// The last known state. None before the first write, and after the removal.
    service: Option<Service>,
    pub is_deleted: bool,
    backends: Backends,
    /// Each status with the moment at which it began. Neighbours differ.
    pub statuses: Vec<(Moment, Status)>,
    pub edits: Vec<Edit>,
    /// A write has changed the status, so the initial state is complete.
    has_started: bool,
    has_had_backends: bool,
}

impl ServiceRecord {
    /// Whether the recording shows the Service or its endpoints.
    pub(super) fn is_known(&self) -> bool {
        !self.statuses.is_empty() || !self.edits.is_empty()
    }

    pub(super) fn add_service(&mut self, service: Service, change: &Change) {
        let old = self.service.take();
        self.edits.extend(edits(old.as_ref(), &service, change));
        self.backends.has_all_slices |= change.creates(&service.meta);
        self.is_deleted = change.removed;
        let is_same_selection = old.is_some_and(|old| {
            old.selector == service.selector && old.selects_pods() == service.selects_pods()
        });
        self.service = Some(service).filter(|_| !change.removed && !change.unseen);
        if !is_same_selection || self.service.is_none() {
            self.backends.select(self.service.as_ref());
        }
        self.update(change);
    }

    /// `is_own` is false for the Endpoints and EndpointSlices of other Services.
    pub(super) fn add_endpoints(&mut self, set: &EndpointSet, is_own: bool, change: &Change) {
        if is_own {
            self.backends.add_endpoints(set, change);
        } else if set.is_slice() {
            self.backends.forget_slice(&set.meta.name);
        }
        self.update(change);
    }

    pub(super) fn add_pod(&mut self, pod: &Pod, change: &Change) {
        self.backends.add_pod(pod, change, self.service.as_ref());
        self.update(change);
    }

    fn status(&self) -> Status {
        let service = self.service.as_ref();
        if self.is_deleted {
            return Status::Deleted;
        }
        if service.is_some_and(Service::is_external_name) {
            return Status::ExternalName;
        }
        // A log lacks the pods that nobody wrote. So if it has none of a Service's pods, and never
        // had any, that says nothing.
        let has_pods = self.has_had_backends || self.backends.selects_some_pod();
        match self.backends.count(service) {
            Some(count) if count.basis != Basis::Pods || has_pods => Status::Backends(count),
            _ => Status::Unknown,
        }
    }

    fn update(&mut self, change: &Change) {
        let status = self.status();
        if status == self.last_status() {
            return;
        }
        self.has_had_backends |= matches!(status, Status::Backends(count) if count.ready > 0);
        // The objects of a dump come one by one, and only all of them together are a real state.
        self.has_started |= !change.is_initial_state();
        if !self.has_started {
            self.statuses.clear();
        }
        // Times are whole seconds, so a status that lasted less than one is dropped.
        let moment = change.moment();
        self.statuses.pop_if(|(from, _)| from.time >= moment.time);
        if status != self.last_status() {
            self.statuses.push((moment, status));
        }
    }

    fn last_status(&self) -> Status {
        let last = self.statuses.last();
        last.map_or(Status::Unknown, |(_, status)| *status)
    }
}
