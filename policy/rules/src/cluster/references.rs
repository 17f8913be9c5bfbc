//! The Services that Ingresses, routes, webhooks and monitors refer to.

use std::rc::Rc;

use super::Cluster;
use super::unit_index::{Placement, UnitIndex};
use crate::model::{Meta, Monitor, Service, ServiceRef};

impl Cluster {
    /// Every Service, by its name and its own labels.
    pub(crate) fn service_index(&self) -> &UnitIndex<Rc<Service>> {
        self.service_index
            .get_or_init(|| UnitIndex::new(self.services.clone(), &self.scope))
    }

    /// Where `reference` looks for its Service.
    pub(crate) fn placement_of<'a>(
        &self,
        referrer: &'a Meta,
        reference: &'a ServiceRef,
    ) -> Placement<'a> {
        let own = Placement::of(referrer);
        reference
            .namespace
            .as_deref()
            .map_or(own, |namespace| own.in_namespace(namespace))
    }

    /// In groups, of which any may be the one that is meant.
    pub(crate) fn referred_services<'a>(
        &'a self,
        referrer: &'a Meta,
        reference: &'a ServiceRef,
    ) -> Vec<Vec<&'a Rc<Service>>> {
        self.service_index()
            .find(self.placement_of(referrer, reference), &self.scope, |it| {
                it.named(&reference.name).iter()
            })
    }

    /// In groups, of which any may be the one that is meant.
    pub(crate) fn monitored_services<'a>(
        &'a self,
        monitor: &'a Monitor,
    ) -> Vec<Vec<&'a Rc<Service>>> {
        let (index, own) = (self.service_index(), Placement::of(&monitor.meta));
        let tables: Vec<_> = match &monitor.namespaces[..] {
            _ if monitor.any_namespace => index.own_anywhere(own.unit).collect(),
            [] => return index.find(own, &self.scope, |table| table.matching(&monitor.selector)),
            names => names
                .iter()
                .flat_map(|name| index.own(own.in_namespace(name)))
                .collect(),
        };
        let services: Vec<_> = tables
            .into_iter()
            .flat_map(|table| table.matching(&monitor.selector))
            .collect();
        if services.is_empty() {
            Vec::new()
        } else {
            vec![services]
        }
    }
}
