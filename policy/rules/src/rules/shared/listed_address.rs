//! Compares the addresses in kubectl's table of Endpoints or EndpointSlices with its table of pods.
//!
//! A row names no pod for an address, and the two tables were printed at different moments. So no
//! finding here is more than a warning.

use std::net::IpAddr;

use crate::Severity;
use crate::cluster::tables::{ShownService, Tables};
use crate::model::{EndpointsRow, PodRow};
use crate::report::collector::Findings;
use crate::report::finding::MAX_RELATED;

/// Why a listed address is not that of one of the Service's pods.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Staleness {
    /// No pod in the table has it.
    Gone,
    /// Only a pod that has finished has it.
    Finished,
    /// A pod has it that the Service cannot select.
    Reused,
}

pub(crate) struct StaleAddress<'a> {
    pub row: &'a EndpointsRow,
    pub ip: IpAddr,
    pub staleness: Staleness,
    /// It is false where the pod may only be missing from the table.
    pub is_certain: bool,
}

/// Reports the addresses that are stale in this way.
pub(crate) fn report(wanted: Staleness, tables: &Tables<'_>, findings: &mut Findings<'_>) {
    for service in &tables.services {
        for stale in stale_addresses(service, tables) {
            if stale.staleness != wanted {
                continue;
            }
            let mut finding = stale.row.meta.finding(stale.describe()).address(&stale.ip);
            for holder in tables.pods_at(stale.ip).iter().take(MAX_RELATED) {
                finding = finding.related(holder.pod.related("holder", "shown for"));
            }
            let level = if stale.is_certain {
                Severity::Warning
            } else {
                Severity::Info
            };
            findings.report(finding.at_most(level).advice(
                "confirm it with `kubectl get services,endpoints,endpointslices,pods -o json`, which shows each \
                 address's pod",
            ));
        }
    }
}

impl StaleAddress<'_> {
    pub(crate) fn describe(&self) -> String {
        let rest = match self.staleness {
            Staleness::Gone => "which no pod in the table has",
            Staleness::Finished => "which is the address of a pod that has finished",
            Staleness::Reused => "which is the address of a pod that the Service does not select",
        };
        format!("{} lists {}, {rest}", self.row.meta, self.ip)
    }
}

pub(crate) fn stale_addresses<'a>(
    service: &ShownService<'a>,
    tables: &Tables<'a>,
) -> Vec<StaleAddress<'a>> {
    let is_api_server = (service.namespace, service.name) == ("default", "kubernetes");
    let is_hand_written =
        is_api_server || service.selector.is_some_and(|selector| selector.is_empty());
    if is_hand_written || !tables.shows_some_addresses(service.namespace) {
        return Vec::new();
    }
    let may_be_selected = |row: &&PodRow| {
        let labels = row.labels().zip(service.selector);
        *row.pod.meta.namespace == *service.namespace
            && labels.is_none_or(|(own, selector)| own.satisfy(selector))
    };
    let holders = || {
        let listed = service.endpoints.iter().flat_map(|row| &row.ips);
        listed.flat_map(|&ip| tables.pods_at(ip))
    };
    // A table without its namespace may be from the kubeconfig's, and not from "default".
    let may_be_elsewhere = service.meta.namespace_unset
        && holders().any(|row| *row.pod.meta.namespace != *service.namespace);
    // Where the selector is not shown, the endpoints may be hand-written ones outside the cluster.
    let lists_pods =
        holders().any(may_be_selected) || (service.selector.is_some() && !may_be_elsewhere);
    let is_certain = lists_pods && tables.shows_all_addresses(service.namespace);

    let mut all = Vec::new();
    for &row in &service.endpoints {
        for &ip in &row.ips {
            let holders = tables.pods_at(ip);
            let running = || holders.iter().filter(|holder| !holder.has_finished());
            let staleness = match holders {
                _ if running().any(may_be_selected) => continue,
                _ if running().next().is_some() => Staleness::Reused,
                [_, ..] => Staleness::Finished,
                // A table shows only a pod's first address, so it tells nothing of the other
                // family.
                [] if tables.shows_family_of(ip) => Staleness::Gone,
                [] => continue,
            };
            all.push(StaleAddress {
                row,
                ip,
                staleness,
                is_certain,
            });
        }
    }
    all
}
