use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::value::order;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-family-unserved",
    topic: HEALTH,
    summary: "No ready pod has an address of its Service's family",
    finds: "A Service that selects ready pods, none of which has an address of the Service's primary family.",
    example: "An IPv6 Service selects host-network pods on nodes that have only IPv4.",
    hurts: "The pods are Ready, yet the Service has no endpoints in the family that its clients use first \
        (kubernetes/kubernetes#87099).",
    remedy: "Create the Service again with the family of its pods, or give the pods an address of its family.",
    exempt: "A second family with no backend, and redacted addresses.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::POD_ADDRESSES],
    also_reads: &[Kind::Node],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    for service in cluster
        .services
        .iter()
        .filter(|service| service.selects_pods())
    {
        let Some(&family) = service.families().first() else {
            continue;
        };
        let ready = || {
            cluster
                .selected_pods(service)
                .filter(|pod| pod.ready && pod.is_active() && !pod.addresses.is_empty())
        };
        if ready().any(|pod| {
            pod.addresses
                .iter()
                .any(|address| address.family().is_none_or(|own| own == family))
        }) {
            continue;
        }
        let mut pods: Vec<_> = ready().collect();
        order::sort_by(&mut pods, |a, b| a.meta.name.cmp(&b.meta.name));
        let Some(first) = pods.first() else { continue };
        let since = pods
            .iter()
            .map(|pod| context.addressed(pod))
            .min()
            .flatten()
            .max(service.meta.created);
        let advice = match first.host_network {
            true => {
                "give the Service the family of its pods, or give their nodes an address of its own with --node-ip"
            }
            false => {
                "create the Service again with the family of its pods, or give them an address of its own"
            }
        };
        findings.report(
            (service.meta.finding(format!(
                "{} is {family} first, but none of its ready pods has such an address",
                service.meta
            )))
            .all_related(
                pods.iter()
                    .map(|pod| pod.meta.related("selected", "selects", pod.address_list())),
                pods.len(),
            )
            .onset(Onset::certain(since))
            .impact(true, format!("no {family} backend"))
            .path([
                Hop::to(&service.meta.reference()),
                Hop::named("Endpoint", &family).broken("is missing"),
                Hop::to(&first.meta.reference()),
            ])
            .advice(advice),
        );
    }
}
