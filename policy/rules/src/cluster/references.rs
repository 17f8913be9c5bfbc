//! The Services that Ingresses, routes, webhooks and monitors refer to.

use std::rc::Rc;

use super::unit_index::{Placement, UnitIndex};
use super::{Cluster, LabelTable};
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

    /// Finds the Services, with one group for each unit that may hold the one that is meant.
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

    /// Finds the Services, with one group for each unit that may hold the one that is meant.
    pub(crate) fn monitored_services<'a>(
        &'a self,
        monitor: &'a Monitor,
    ) -> Vec<Vec<&'a Rc<Service>>> {
        let own = Placement::of(&monitor.meta);
        if monitor.namespaces.is_empty() && !monitor.any_namespace {
            return self
                .service_index()
                .find(own, &self.scope, |table| table.matching(&monitor.selector));
        }
        let tables = self.tables_of(monitor).into_iter();
        let services: Vec<_> = tables
            .flat_map(|table| table.matching(&monitor.selector))
            .collect();
        if services.is_empty() {
            Vec::new()
        } else {
            vec![services]
        }
    }

    /// A bounded number of Services in the monitor's own unit that its selector may have been meant
    /// for.
    pub(crate) fn services_near<'a>(&'a self, monitor: &'a Monitor) -> Vec<&'a Rc<Service>> {
        let tables = self.tables_of(monitor).into_iter();
        tables
            .flat_map(|table| table.near(&monitor.selector, &monitor.meta.name))
            .collect()
    }

    /// The Services of the monitor's own unit, in the namespaces in which it looks.
    fn tables_of<'a>(&'a self, monitor: &'a Monitor) -> Vec<&'a LabelTable<Rc<Service>>> {
        let index = self.service_index();
        let own = Placement::of(&monitor.meta);
        match &monitor.namespaces[..] {
            _ if monitor.any_namespace => index.own_anywhere(own.unit).collect(),
            [] => index.own(own).collect(),
            names => names
                .iter()
                .flat_map(|name| index.own(own.in_namespace(name)))
                .collect(),
        }
    }
}
