use std::net::IpAddr;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::{Fingerprint, Meta, Pod};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "cni-ip-mismatch",
    topic: HEALTH,
    summary: "A pod and its CNI plugin disagree on its address",
    finds: "A pod whose CiliumEndpoint or Calico annotation names another address.",
    example: "A pod reports 10.244.1.20, and its CiliumEndpoint has 10.244.1.93.",
    hurts: "Services use one address, and routes and network policies use the other. The pod's \
        traffic is lost.",
    remedy: "Recreate the pod.",
    exempt: "Pods that are ending, and an address on another of the pod's Multus networks.",
    default_level: Some(Severity::Warning),
    lag: true,
    in_review: false,
    prerequisites: &[
        Prerequisite::POD_ADDRESSES,
        Prerequisite::WherePresent(&[Kind::CiliumEndpoint]),
    ],
    also_reads: &[Kind::Node],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let is_checked = |pod: &Pod| {
        pod.is_active()
            && !pod.host_network
            && cluster.is_holder(pod)
            && pod.ips().count() == pod.addresses.len()
    };
    let mut report = |pod: &Pod, ip: IpAddr, record: &str, related: Option<&Meta>| {
        // The plugin may serve one of the pod's other Multus networks.
        if pod.secondary_addresses().iter().any(|other| other.ip == ip) {
            return;
        }
        // A plugin may know a family that the runtime does not report.
        let Some((index, own)) = pod
            .numbered_ips()
            .find(|(_, own)| own.is_ipv4() == ip.is_ipv4() && !pod.has(ip))
        else {
            return;
        };
        let since = context
            .addressed(pod)
            .max(related.and_then(|related| related.created));
        let is_newer = related.is_some_and(|related| {
            cluster.may_follow_pods(related, None, related.created, &context.clock)
        });
        let message = format!("{} reports {own}, but {record} says {ip}", pod.meta);
        findings.report(
            pod.meta
                .finding(message)
                .address(&own)
                .pointer(pod.address_pointer(index))
                .all_related(
                    related
                        .iter()
                        .map(|meta| meta.related("cni", "known as", ip.to_string())),
                    related.iter().len(),
                )
                .onset(Onset::at(since).unconfirmed_if(is_newer))
                .step(context.delete_pod("recreate the pod", pod)),
        );
    };
    for pod in &cluster.pods {
        for &ip in pod
            .extras()
            .iter()
            .flat_map(|extras| &extras.calico_addresses)
            .filter(|_| is_checked(pod))
        {
            report(pod, ip, "Calico's annotation", None);
        }
    }
    for endpoint in &cluster.cilium_endpoints {
        let owner = endpoint.meta.owner.as_ref().and_then(|owner| owner.uid);
        let pod = cluster
            .pod(&endpoint.meta.namespace, &endpoint.meta.name)
            .found();
        if let Some(pod) =
            pod.filter(|pod| is_checked(pod) && !Fingerprint::differ(owner, pod.meta.uid))
        {
            endpoint
                .ips
                .iter()
                .for_each(|&ip| report(&pod, ip, "its CiliumEndpoint", Some(&endpoint.meta)));
        }
    }
}
