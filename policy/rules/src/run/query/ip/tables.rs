//! What the rows of kubectl's tables of Services, Endpoints and EndpointSlices tell of an address.

use std::net::IpAddr;

use crate::cluster::Cluster;
use crate::cluster::tables::Tables;
use crate::report::wording::counted;
use crate::{Kind, Note, RelatedObject};

/// Lists the rows of Services that have `ip`, and those of Endpoints and EndpointSlices that list it.
pub(super) fn related(ip: IpAddr, cluster: &Cluster) -> Vec<RelatedObject> {
    let mut all = Vec::new();
    for row in &cluster.service_rows {
        if row.cluster_ip == Some(ip) {
            all.push(row.meta.related("service", "cluster IP of", ""));
        }
        if row.external_ips.contains(&ip) {
            all.push(row.meta.related("service", "external address of", ""));
        }
    }
    for service in &Tables::new(cluster).services {
        for row in service.endpoints.iter().filter(|row| row.ips.contains(&ip)) {
            let readiness = if row.meta.kind == Kind::Endpoints {
                "ready, "
            } else {
                ""
            };
            let detail = format!("{readiness}in {} {}", row.meta.kind.name(), row.meta.name);
            let mut related = row.meta.related("publisher", "published by", detail);
            // A slice that nothing ties to a Service stands for itself.
            if row.service.is_some() || *row.meta.name != *service.name {
                related.object = service.reference();
            }
            all.push(related);
        }
    }
    all
}

pub(super) fn note_on_shortened_lists(cluster: &Cluster) -> Option<Note> {
    let count = cluster
        .endpoints_rows
        .iter()
        .filter(|row| row.is_shortened)
        .count();
    let note = format!(
        "kubectl has shortened the addresses of {}, and this one may be among the others",
        counted(count, "row")
    );
    (count > 0).then(|| note.into())
}
