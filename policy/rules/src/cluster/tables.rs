//! Joins the rows of kubectl's tables: a Service to its endpoints, and both to the pods.
//!
//! A table may have been filtered or shortened, so a row that is not there proves little.

use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Cluster;
use crate::model::{EndpointsRow, Labels, Meta, PodRow, Service, ServiceRow};
use crate::report::wording::is_close;
use crate::value::address::Family;
use crate::value::order;
use crate::{Finding, Kind, ObjectRef};

/// A namespace, and a name or a label's value in it.
type Key<'a> = (&'a str, &'a str);

/// The EndpointSlice controller names a slice after its Service, with a dash and this many random characters.
const SLICE_SUFFIX_LENGTH: usize = 5;
/// The search for the nearest pod looks at this many pods for each label of the selector.
const MAX_CANDIDATES: usize = 100;

pub(crate) struct Tables<'a> {
    /// Ordered by namespace and name.
    pub services: Vec<ShownService<'a>>,
    pods_by_ip: FxHashMap<IpAddr, Vec<&'a PodRow>>,
    pods_by_label_value: FxHashMap<Key<'a>, Vec<&'a PodRow>>,
    /// The namespaces of which some pod is shown with its address.
    with_addresses: FxHashSet<&'a str>,
    /// The pods that are shown with their labels, by namespace.
    with_labels: FxHashMap<&'a str, Vec<&'a PodRow>>,
    /// The namespaces whose pods are not known to be all there, with their addresses.
    lacking_addresses: FxHashSet<&'a str>,
    /// The namespaces whose pods are not known to be all there, with their labels.
    lacking_labels: FxHashSet<&'a str>,
    /// The families of the pods' addresses.
    families: Vec<Family>,
}

/// What the tables show of one Service. The Service itself may be a row, a whole object, or not shown.
pub(crate) struct ShownService<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub row: Option<&'a ServiceRow>,
    /// Its Endpoints come first, and then its slices.
    pub endpoints: Vec<&'a EndpointsRow>,
    /// It is None if nothing shows it, and empty if the Service has none.
    pub selector: Option<&'a Labels>,
    /// The Service's own metadata if it is shown, or else that of its first Endpoints or slice.
    pub meta: &'a Meta,
}

impl<'a> Tables<'a> {
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        let mut tables = Self {
            services: shown_services(cluster),
            pods_by_ip: FxHashMap::default(),
            pods_by_label_value: FxHashMap::default(),
            with_addresses: FxHashSet::default(),
            with_labels: FxHashMap::default(),
            lacking_addresses: FxHashSet::default(),
            lacking_labels: FxHashSet::default(),
            families: Vec::new(),
        };
        let mut rows: Vec<&PodRow> = cluster.pod_table.iter().map(|row| &**row).collect();
        rows.sort_by(|a, b| a.pod.meta.sort_key().cmp(&b.pod.meta.sort_key()));
        for row in rows {
            tables.add_pod(row);
        }
        tables
    }

    fn add_pod(&mut self, row: &'a PodRow) {
        let namespace = &*row.pod.meta.namespace;
        for ip in row.pod.ips() {
            self.pods_by_ip.entry(ip).or_default().push(row);
            if !self.shows_family_of(ip) {
                self.families.push(Family::of(ip));
            }
        }
        for (_, value) in row.labels().into_iter().flat_map(Labels::iter) {
            let pods = self
                .pods_by_label_value
                .entry((namespace, value))
                .or_default();
            // A pod may have one value under two keys.
            if !pods.last().is_some_and(|last| std::ptr::eq(*last, row)) {
                pods.push(row);
            }
        }
        if row.shows_address {
            self.with_addresses.insert(namespace);
        }
        if row.shows_labels {
            self.with_labels.entry(namespace).or_default().push(row);
        }
        if !(row.lists_all && row.shows_address) {
            self.lacking_addresses.insert(namespace);
        }
        if !(row.lists_all && row.shows_labels) {
            self.lacking_labels.insert(namespace);
        }
    }

    /// Tells whether there are rows of this kind to check. A whole Service that the tables speak of counts as a row.
    pub(crate) fn has(&self, kind: Kind, cluster: &Cluster) -> bool {
        match kind {
            Kind::ServiceRow => self.services.iter().any(|it| it.meta.kind == Kind::Service),
            _ => cluster.scope.has_objects(kind),
        }
    }

    pub(crate) fn services_in(&self, namespace: &str) -> &[ShownService<'a>] {
        order::equal_range(&self.services, |service| service.namespace.cmp(namespace))
    }

    pub(crate) fn pods_at(&self, ip: IpAddr) -> &[&'a PodRow] {
        self.pods_by_ip.get(&ip).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn shows_family_of(&self, ip: IpAddr) -> bool {
        self.families.contains(&Family::of(ip))
    }

    pub(crate) fn shows_some_addresses(&self, namespace: &str) -> bool {
        self.with_addresses.contains(namespace)
    }

    pub(crate) fn shows_all_addresses(&self, namespace: &str) -> bool {
        self.shows_some_addresses(namespace) && !self.lacking_addresses.contains(namespace)
    }

    fn shows_some_labels(&self, namespace: &str) -> bool {
        self.with_labels.contains_key(namespace)
    }

    pub(crate) fn shows_all_labels(&self, namespace: &str) -> bool {
        self.shows_some_labels(namespace) && !self.lacking_labels.contains(namespace)
    }

    fn pods_with_value(&self, namespace: &'a str, value: &'a str) -> &[&'a PodRow] {
        self.pods_by_label_value
            .get(&(namespace, value))
            .map_or(&[], Vec::as_slice)
    }

    /// Lists the pods whose shown labels match the Service's shown selector.
    pub(crate) fn selected_pods(&self, service: &ShownService<'a>) -> Vec<&'a PodRow> {
        let Some(selector) = service.selector else {
            return Vec::new();
        };
        let candidates = selector
            .iter()
            .map(|(_, value)| self.pods_with_value(service.namespace, value));
        let fewest = candidates.min_by_key(|pods| pods.len()).unwrap_or_default();
        let is_selected =
            |row: &&PodRow| row.labels().is_some_and(|labels| labels.satisfy(selector));
        fewest.iter().copied().filter(is_selected).collect()
    }

    /// Finds the running pod that differs least from the selector. It has one of the selector's values, or a slip for
    /// one, or it is named after the Service.
    pub(crate) fn nearest_pod(&self, service: &ShownService<'a>) -> Option<&'a PodRow> {
        let selector = service.selector?;
        let with_value = selector.iter().flat_map(|(_, value)| {
            self.pods_with_value(service.namespace, value)
                .iter()
                .take(MAX_CANDIDATES)
        });
        let is_alike = |row: &&&PodRow| {
            let has_slip = |(key, value)| {
                row.pod
                    .template
                    .labels
                    .get(key)
                    .is_some_and(|own| is_close(own, value))
            };
            row.pod.meta.name.starts_with(service.name) || selector.iter().any(has_slip)
        };
        let in_namespace = self
            .with_labels
            .get(service.namespace)?
            .iter()
            .take(MAX_CANDIDATES);
        let candidates = with_value.chain(in_namespace.filter(is_alike)).copied();
        let running = candidates.filter(|row| !row.has_finished());
        running.min_by_key(|row| unmatched(selector, row).len())
    }
}

/// Lists the labels of the selector that the pod lacks, or has another value for.
pub(crate) fn unmatched<'s>(selector: &'s Labels, row: &PodRow) -> Vec<(&'s str, &'s str)> {
    let differs = |(key, value): &(&str, &str)| row.pod.template.labels.get(key) != Some(value);
    selector.iter().filter(differs).collect()
}

impl ShownService<'_> {
    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef::new(Kind::Service, self.namespace.into(), self.name.into())
    }

    /// Starts a finding about the Service, which is located at its first row.
    pub(crate) fn finding(&self, message: String) -> Finding {
        Finding::about(self.reference(), self.meta.source, message)
    }

    pub(crate) fn is_external_name(&self) -> bool {
        self.row.is_some_and(|row| &*row.exposure == "ExternalName")
    }

    /// Tells whether it is shown to have a selector that the controllers follow.
    pub(crate) fn selects_pods(&self) -> bool {
        self.selector.is_some_and(|selector| !selector.is_empty()) && !self.is_external_name()
    }

    /// Only a row of Endpoints tells that an address is ready.
    pub(crate) fn has_ready_endpoint(&self) -> bool {
        self.endpoints
            .iter()
            .any(|row| row.meta.kind == Kind::Endpoints && row.has_entries)
    }

    /// Tells whether its endpoints are shown, and have no address that gets traffic.
    pub(crate) fn has_no_ready_endpoint(&self) -> bool {
        let is_slice = |row: &&EndpointsRow| row.meta.kind == Kind::EndpointSlice;
        // Blank Endpoints beside a slice with entries say that none of those is ready.
        let has_only_unready = self.endpoints.iter().any(|row| row.has_only_unready);
        let may_be_ready =
            |row: &&EndpointsRow| row.has_entries && !(is_slice(row) && has_only_unready);
        !self.endpoints.is_empty() && !self.endpoints.iter().any(may_be_ready)
    }
}

fn shown_services(cluster: &Cluster) -> Vec<ShownService<'_>> {
    let mut by_name: FxHashMap<Key<'_>, ShownService<'_>> = FxHashMap::default();
    for row in &cluster.service_rows {
        let service =
            ShownService::new(&row.meta, &row.meta.name, Some(row), row.selector.as_ref());
        by_name.insert((service.namespace, service.name), service);
    }
    // A paste often has a whole Service beside tables. Other whole objects would tell more of it than those do.
    let has_only_pod_rows =
        !cluster.pod_table.is_empty() && cluster.sets.is_empty() && cluster.workloads.is_empty();
    if has_only_pod_rows || !cluster.endpoints_rows.is_empty() {
        let is_plain = |it: &&Rc<Service>| {
            it.meta.from_cluster && !it.is_external_name() && !it.publishes_unready
        };
        for whole in cluster.services.iter().filter(is_plain) {
            let service =
                ShownService::new(&whole.meta, &whole.meta.name, None, Some(&whole.selector));
            by_name.insert((service.namespace, service.name), service);
        }
    }
    let mut rows: Vec<&EndpointsRow> = cluster.endpoints_rows.iter().map(|row| &**row).collect();
    rows.sort_by(|a, b| (a.meta.kind, &a.meta.name).cmp(&(b.meta.kind, &b.meta.name)));
    for row in rows {
        let namespace = &*row.meta.namespace;
        let generated_for =
            service_in_slice_name(row).filter(|name| by_name.contains_key(&(namespace, *name)));
        let name = row
            .service
            .as_deref()
            .or(generated_for)
            .unwrap_or(&row.meta.name);
        let service = by_name.entry((namespace, name));
        let service = service.or_insert_with(|| ShownService::new(&row.meta, name, None, None));
        service.endpoints.push(row);
    }
    let is_shown = |service: &ShownService<'_>| {
        has_only_pod_rows || service.row.is_some() || !service.endpoints.is_empty()
    };
    let mut services: Vec<_> = by_name.into_values().filter(is_shown).collect();
    services.sort_by(|a, b| (a.namespace, a.name).cmp(&(b.namespace, b.name)));
    services
}

fn service_in_slice_name(row: &EndpointsRow) -> Option<&str> {
    let (service, suffix) = row.meta.name.rsplit_once('-')?;
    (!row.shows_labels && suffix.len() == SLICE_SUFFIX_LENGTH).then_some(service)
}

impl<'a> ShownService<'a> {
    fn new(
        meta: &'a Meta,
        name: &'a str,
        row: Option<&'a ServiceRow>,
        selector: Option<&'a Labels>,
    ) -> Self {
        Self {
            namespace: &meta.namespace,
            name,
            row,
            endpoints: Vec::new(),
            selector,
            meta,
        }
    }
}
