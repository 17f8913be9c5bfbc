//! How many backends of one Service are ready, as the writes of a recording come in.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{AddressType, EndpointSet, Pod, PodTemplate, Service};
use crate::run::query::change::Change;
use crate::value::address::Family;

/// What a number of backends is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basis {
    /// The Service's Endpoints, or all of its EndpointSlices.
    Endpoints,
    /// The EndpointSlices that the recording shows. There may be more.
    SomeSlices,
    /// The selected pods that the recording shows. There may be more.
    Pods,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Count {
    pub ready: usize,
    /// No backend is ready, but kube-proxy still sends traffic to a pod that is terminating.
    pub is_draining: bool,
    pub basis: Basis,
}

struct Slice {
    /// None after a write that the log does not show.
    ready: Option<usize>,
    is_ipv6: bool,
    /// Its backends are in the Service's Endpoints too.
    is_built_in: bool,
}

struct PodState {
    template: Rc<PodTemplate>,
    readiness: Readiness,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Readiness {
    Ready,
    NotReady,
    /// It is terminating, and still passes its readiness probe.
    Draining,
    Unknown,
}

impl Readiness {
    /// None for a pod that no Service would list.
    fn of(pod: &Pod, change: &Change) -> Option<Self> {
        match pod {
            _ if change.removed || pod.is_terminal() => None,
            _ if change.unseen => Some(Self::Unknown),
            _ if pod.addresses.is_empty() => None,
            _ if !pod.ready => Some(Self::NotReady),
            _ if pod.meta.is_terminating() => Some(Self::Draining),
            _ => Some(Self::Ready),
        }
    }
}

#[derive(Default)]
pub(super) struct Backends {
    /// The number of ready addresses in the Service's Endpoints, if the recording shows them.
    endpoints: Option<usize>,
    slices: FxHashMap<Rc<str>, Slice>,
    /// A dump listed the EndpointSlices, or the Service was created during the recording.
    pub has_all_slices: bool,
    /// All pods of the namespace are kept, since the selector may change.
    pods: FxHashMap<Rc<str>, PodState>,
    /// How many of them the Service selects, by `Readiness`.
    selected: [usize; 4],
}

impl Backends {
    pub(super) fn add_endpoints(&mut self, set: &EndpointSet, change: &Change) {
        let ready = (!change.unseen && !change.removed).then(|| ready_backends(set));
        if !set.is_slice() {
            self.endpoints = ready;
        } else if change.removed {
            self.slices.remove(&set.meta.name);
        } else {
            self.has_all_slices |= change.is_initial_state();
            let slice = Slice {
                ready,
                is_ipv6: set.address_type == AddressType::Only(Family::V6),
                is_built_in: set.writer.is_built_in(),
            };
            self.slices.insert(set.meta.name.clone(), slice);
        }
    }

    /// Takes in an EndpointSlice of another Service, which may have been this one's before.
    pub(super) fn forget_slice(&mut self, name: &str) {
        self.slices.remove(name);
    }

    pub(super) fn add_pod(&mut self, pod: &Pod, change: &Change, service: Option<&Service>) {
        let is_selected = |state: &&PodState| service.is_some_and(|it| selects(it, state));
        let old = self.pods.remove(&pod.meta.name);
        if let Some(old) = old.as_ref().filter(is_selected) {
            self.selected[old.readiness as usize] -= 1;
        }
        let new = Readiness::of(pod, change).map(|readiness| PodState {
            template: pod.template.clone(),
            readiness,
        });
        if let Some(new) = new.as_ref().filter(is_selected) {
            self.selected[new.readiness as usize] += 1;
        }
        self.pods
            .extend(new.map(|new| (pod.meta.name.clone(), new)));
    }

    /// Counts the selected pods again, after the Service has changed.
    pub(super) fn select(&mut self, service: Option<&Service>) {
        self.selected = [0; 4];
        for state in self.pods.values() {
            if service.is_some_and(|service| selects(service, state)) {
                self.selected[state.readiness as usize] += 1;
            }
        }
    }

    /// None if the recording does not tell.
    pub(super) fn count(&self, service: Option<&Service>) -> Option<Count> {
        let (ready, basis) = self.listed().or_else(|| self.selected_pods(service?))?;
        let is_proxied = service.is_some_and(|service| !service.is_headless());
        Some(Count {
            ready,
            is_draining: ready == 0 && is_proxied && self.selected(Readiness::Draining) > 0,
            basis,
        })
    }

    pub(super) fn selects_some_pod(&self) -> bool {
        self.selected.iter().any(|&count| count > 0)
    }

    fn selected(&self, readiness: Readiness) -> usize {
        self.selected[readiness as usize]
    }

    /// kube-proxy reads the EndpointSlices, so they count if all of them are known.
    fn listed(&self) -> Option<(usize, Basis)> {
        let in_slices = self.ready_in_slices(|_| true);
        let are_known = self.slices.values().all(|slice| slice.ready.is_some());
        let has_built_in = self.slices.values().any(|slice| slice.is_built_in);
        if self.has_all_slices && are_known && has_built_in {
            return Some((in_slices, Basis::Endpoints));
        }
        if let Some(in_endpoints) = self.endpoints {
            let in_others = self.ready_in_slices(|slice| !slice.is_built_in);
            return Some((in_slices.max(in_endpoints + in_others), Basis::Endpoints));
        }
        let has_some = in_slices > 0 || are_known && !self.slices.is_empty();
        has_some.then_some((in_slices, Basis::SomeSlices))
    }

    /// A dual-stack Service lists each pod once for each family.
    fn ready_in_slices(&self, is_counted: fn(&Slice) -> bool) -> usize {
        let mut by_family = [0, 0];
        for slice in self.slices.values().filter(|slice| is_counted(slice)) {
            by_family[usize::from(slice.is_ipv6)] += slice.ready.unwrap_or(0);
        }
        by_family[0].max(by_family[1])
    }

    fn selected_pods(&self, service: &Service) -> Option<(usize, Basis)> {
        let mut ready = self.selected(Readiness::Ready);
        if service.publishes_unready {
            ready += self.selected(Readiness::NotReady) + self.selected(Readiness::Draining);
        }
        let is_known = ready > 0 || self.selected(Readiness::Unknown) == 0;
        (service.selects_pods() && is_known).then_some((ready, Basis::Pods))
    }
}

fn selects(service: &Service, pod: &PodState) -> bool {
    service.selects_pods() && pod.template.labels.satisfy(&service.selector)
}

/// Endpoints list an address once for each set of ports that it has.
fn ready_backends(set: &EndpointSet) -> usize {
    let ready = set.all_endpoints().filter(|endpoint| endpoint.ready);
    let addresses: FxHashSet<_> = ready.map(|endpoint| endpoint.address.ip()).collect();
    addresses.len()
}
