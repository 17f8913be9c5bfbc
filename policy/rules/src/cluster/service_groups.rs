//! Each Service with its endpoint sets. The same name in another unit is another Service.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::scope::Scope;
use crate::model::{Endpoint, EndpointSet, Service, SetWriter};
use crate::value::address::Family;

#[derive(Default)]
pub(crate) struct ServiceGroup {
    /// None if the sets' Service is not in the input.
    pub service: Option<Rc<Service>>,
    /// The Endpoints first, and then the slices.
    pub sets: Vec<Rc<EndpointSet>>,
    /// How many addresses are ready, by whether they are in slices and whether they are IPv6.
    ready: OnceCell<[[usize; 2]; 2]>,
}

impl ServiceGroup {
    pub(crate) fn slices(&self) -> impl Iterator<Item = &Rc<EndpointSet>> {
        self.sets.iter().filter(|set| set.is_slice())
    }

    pub(crate) fn ready_addresses(&self, in_slices: bool, family: Family) -> usize {
        let count = || {
            let mut seen = FxHashSet::default();
            let mut counts = [[0; 2]; 2];
            for set in &self.sets {
                for ip in set
                    .all_endpoints()
                    .filter(|it| it.ready)
                    .filter_map(|it| it.address.ip())
                {
                    counts[usize::from(set.is_slice())][usize::from(ip.is_ipv6())] +=
                        usize::from(seen.insert((set.is_slice(), ip)));
                }
            }
            counts
        };
        self.ready.get_or_init(count)[usize::from(in_slices)][usize::from(family == Family::V6)]
    }

    /// vcluster copies the endpoints of another cluster's Service, with their `targetRef`, into a
    /// Service with no selector. A mirror of that copy stands for it where the input lacks the
    /// Endpoints.
    fn is_copied_by_vcluster(&self, set: &EndpointSet) -> bool {
        let has_selector = self.service.as_ref().is_some_and(|it| it.has_selector());
        let has_endpoints = self.sets.first().is_some_and(|first| !first.is_slice());
        set.has_vcluster_label
            && match set.writer {
                SetWriter::Controller => {
                    !(set.is_slice() || set.has_controller_label || has_selector)
                }
                SetWriter::Mirror => !has_endpoints,
                SetWriter::Person | SetWriter::ThirdParty => true,
            }
    }

    fn add(&mut self, set: &mut Rc<EndpointSet>) {
        if self.is_copied_by_vcluster(set)
            && let Some(copy) = Rc::get_mut(set)
        {
            copy.writer = SetWriter::ThirdParty;
        }
        if set.writer == SetWriter::Mirror
            && let Some(original) = self.sets.first().filter(|first| !first.is_slice())
            && let Some(mirror) = Rc::get_mut(set)
        {
            let identity = |it: &Endpoint| {
                (
                    it.address.ip(),
                    it.target.as_ref().map(|it| (it.name.clone(), it.uid)),
                )
            };
            let listed: FxHashSet<_> = original.endpoints.iter().map(identity).collect();
            mirror.repeated = mirror
                .endpoints
                .extract_if(.., |it| listed.contains(&identity(it)))
                .collect();
        }
        self.sets.push(set.clone());
    }
}

/// The groups of one name in one namespace, ordered by unit. Those with a Service come first.
#[derive(Default)]
struct Namesakes {
    services: Vec<(Option<u32>, ServiceGroup)>,
    without_service: FxHashMap<Option<u32>, ServiceGroup>,
}

impl Namesakes {
    /// The Service that a set of `unit` belongs to: its unit's, or else the only one that it may be
    /// deployed with.
    fn position(&self, unit: Option<u32>, scope: &Scope) -> Option<usize> {
        let own = self
            .services
            .binary_search_by_key(&unit, |(own, _)| *own)
            .ok();
        own.or(match self.services[..] {
            [(None, _), ..] => Some(0),
            [(other, _)] if unit.is_none() || !scope.is_closed(unit) && !scope.is_closed(other) => {
                Some(0)
            }
            _ => None,
        })
    }
}

#[derive(Default)]
pub(super) struct ServiceGroups(FxHashMap<Rc<str>, FxHashMap<Rc<str>, Namesakes>>);

impl ServiceGroups {
    /// Sorts both lists, and sets aside the endpoints that a mirror only repeats.
    pub(super) fn new(
        services: &mut [Rc<Service>],
        sets: &mut [Rc<EndpointSet>],
        scope: &Scope,
    ) -> Self {
        services.sort_by(|a, b| a.meta.sort_key().cmp(&b.meta.sort_key()));
        // Endpoints come first, so that each is known by the time that its mirrors are added.
        sets.sort_by(|a, b| {
            (a.meta.kind, a.meta.sort_key()).cmp(&(b.meta.kind, b.meta.sort_key()))
        });
        let mut groups = Self::default();
        for service in services {
            let group = ServiceGroup {
                service: Some(service.clone()),
                ..ServiceGroup::default()
            };
            let namesakes = groups.namesakes(&service.meta.namespace, &service.meta.name);
            // Most names have one Service, and a first push would make room for four.
            if namesakes.services.is_empty() {
                namesakes.services.reserve_exact(1);
            }
            namesakes.services.push((service.meta.unit, group));
        }
        for set in sets {
            let Some(name) = &set.service else { continue };
            let namesakes = groups.namesakes(&set.meta.namespace, name);
            match namesakes.position(set.meta.unit, scope) {
                Some(position) => namesakes.services[position].1.add(set),
                None => namesakes
                    .without_service
                    .entry(set.meta.unit)
                    .or_default()
                    .add(set),
            }
        }
        groups
    }

    pub(super) fn get(
        &self,
        namespace: &str,
        name: &str,
        unit: Option<u32>,
        scope: &Scope,
    ) -> Option<&ServiceGroup> {
        let namesakes = self.0.get(namespace)?.get(name)?;
        let with_service = namesakes
            .position(unit, scope)
            .map(|position| &namesakes.services[position].1);
        with_service.or_else(|| namesakes.without_service.get(&unit))
    }

    /// The result is in no particular order.
    pub(super) fn all(&self) -> impl Iterator<Item = &ServiceGroup> {
        let namesakes = self.0.values().flat_map(FxHashMap::values);
        namesakes.flat_map(|it| {
            it.services
                .iter()
                .map(|(_, group)| group)
                .chain(it.without_service.values())
        })
    }

    fn namesakes(&mut self, namespace: &Rc<str>, name: &Rc<str>) -> &mut Namesakes {
        self.0
            .entry(namespace.clone())
            .or_default()
            .entry(name.clone())
            .or_default()
    }
}
