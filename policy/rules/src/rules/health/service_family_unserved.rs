use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::Service;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-family-unserved",
    topic: HEALTH,
    summary: "No ready pod has an address of its Service's family",
    finds: "A Service that selects ready pods, none of which has an address of one of the Service's families.",
    example: "An IPv6 Service selects host-network pods on nodes that have only IPv4.",
    hurts: "The pods are Ready, yet the Service has no endpoints in that family, so the clients that use it fail \
        (kubernetes/kubernetes#87099).",
    remedy: "Create the Service again with the family of its pods, or give the pods an address of its family.",
    exempt: "A family that some ready pod has. `PreferDualStack` in a cluster with one family. Redacted addresses.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::POD_ADDRESSES],
    also_reads: &[Kind::Node],
    checks: &[Check::ServiceInCluster(check)],
};

fn check(service: &Service, cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    if !service.selects_pods() {
        return;
    }
    let ready = || {
        cluster
            .selected_pods(service)
            .filter(|pod| pod.ready && pod.is_active() && !pod.addresses.is_empty())
    };
    let is_served = |family| {
        let mut addresses = ready().flat_map(|pod| &pod.addresses);
        addresses.any(|address| address.family().is_none_or(|own| own == family))
    };
    let families = service.families();
    let Some(position) = families.iter().position(|&family| !is_served(family)) else {
        return;
    };
    let family = families[position];
    let mut pods: Vec<_> = ready().collect();
    pods.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
    let Some(first) = pods.first() else { return };
    let since = pods
        .iter()
        .map(|pod| context.addressed(pod))
        .min()
        .flatten()
        .max(service.meta.created);
    let is_primary = position == 0;
    let advice = match (is_primary, first.host_network) {
        (_, true) => {
            "give the Service the family of its pods, or give their nodes an address of its own with --node-ip"
        }
        (true, false) => {
            "create the Service again with the family of its pods, or give them an address of its own"
        }
        (false, false) => {
            "restart the pods if the network now has both families, or else make the Service SingleStack"
        }
    };
    let finding = if is_primary {
        service.meta.finding(format!(
            "{} is {family} first, but none of its ready pods has such an address",
            service.meta
        ))
    } else {
        let message = format!(
            "{} is also {family}, but none of its ready pods has such an address",
            service.meta
        );
        service.meta.finding(message).keyed(&family)
    };
    let related = pods
        .iter()
        .map(|pod| pod.meta.related("selected", "selects", pod.address_list()));
    findings.report(
        finding
            .all_related(related, pods.len())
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
