use std::rc::Rc;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{AddressType, EndpointSet, Meta, Service};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::remedy::Step;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{CORE, Check, Rule};
use crate::rules::shared::endpoint;
use crate::{Finding, Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "endpoint-family-mismatch",
    topic: CORE,
    summary: "A Service publishes an address of the wrong family",
    finds: "An endpoint whose IP family does not match its EndpointSlice or its Service. An \
        Endpoints object may hold only the Service's first family.",
    example: "An IPv4 Service has hand-written Endpoints that list only `2001:db8::5`.",
    hurts: "kube-proxy ignores the endpoint, so the Service has fewer backends than it shows.",
    remedy: "Put each family in its own EndpointSlice. If the Service has a selector, label it and \
        check its `ipFamilies`.",
    exempt: "EndpointSlices of type FQDN, and the hand-written endpoints of a headless Service.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: true,
    prerequisites: &[Prerequisite::SET_ADDRESSES],
    also_reads: &[Kind::Service],
    checks: &[
        Check::EndpointSet(check),
        Check::Cluster(check_hand_written),
    ],
};

fn check(set: &EndpointSet, context: &Context<'_>, findings: &mut Findings<'_>) {
    let service = endpoint::managing_service(set, context, findings);
    let families = service
        .as_ref()
        .map(|service| service.families())
        .unwrap_or_default();
    for endpoint in set.ip_endpoints() {
        let Some(family) = endpoint.address.family() else {
            continue;
        };
        let rest = match (set.address_type, families.first()) {
            (AddressType::Only(declared), _) if declared != family => {
                let finding = endpoint::finding(
                    set,
                    endpoint,
                    &format!(" in an EndpointSlice of type {declared}"),
                    context,
                );
                findings.report(ignored(finding).step(Step::advice(format!(
                    "move it to an EndpointSlice of type {family}"
                ))));
                continue;
            }
            (_, Some(_)) if !families.contains(&family) => {
                format!(", but is not an {family} Service")
            }
            (_, Some(&first)) if !set.is_slice() && first != family => {
                format!(" in Endpoints, which hold only its first family, {first}")
            }
            _ => continue,
        };
        // A Service that has just lost a family has slices of it for a moment.
        let is_changing = service
            .as_ref()
            .is_some_and(|service| context.has_just_changed(service, Some(set)));
        let finding = ignored(endpoint::finding(set, endpoint, &rest, context));
        findings.report(
            endpoint::refresh(finding, set, context)
                .onset(Onset::default().unconfirmed_if(is_changing)),
        );
    }
}

fn ignored(finding: Finding) -> Finding {
    finding.impact(
        false,
        "kube-proxy ignores it, so the Service has one backend less",
    )
}

/// Each address of a hand-written set may be right by itself, and yet none be of a family that the
/// Service has.
fn check_hand_written(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    let is_proxied = |service: &&Rc<Service>| {
        !(service.has_selector() || service.is_headless() || service.is_external_name())
    };
    for service in cluster.services.iter().filter(is_proxied) {
        let families = service.families();
        let sets = cluster.sets_of(service);
        let mut addresses = sets
            .iter()
            .flat_map(|set| set.ip_endpoints())
            .map(|endpoint| endpoint.address.family());
        let Some(Some(listed)) = addresses.next().filter(|_| families.len() == 1) else {
            continue;
        };
        if families.contains(&listed) || addresses.any(|family| family != Some(listed)) {
            continue;
        }
        let Meta {
            namespace,
            source,
            from_cluster,
            ..
        } = &service.meta;
        if *from_cluster
            && cluster
                .scope
                .covers(Kind::EndpointSlice, namespace)
                .is_none()
        {
            findings.unchecked(*source, Kind::EndpointSlice, namespace);
            continue;
        }
        let message = format!(
            "{} is an {} Service, but all its endpoints are {listed}",
            service.meta, families[0]
        );
        findings.report(
            service
                .meta
                .finding(message)
                .all_related(
                    sets.iter()
                        .map(|set| set.meta.related("set", "routes to", "")),
                    sets.len(),
                )
                .impact(true, "no backend, so it refuses every connection")
                .advice(
                    "list addresses of the Service's family, or create the Service again with \
                     that of its endpoints",
                ),
        );
    }
}
