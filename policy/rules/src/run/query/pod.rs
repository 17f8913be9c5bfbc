//! Why a pod does or does not get traffic: its addresses, who else has or publishes them, and its Services.

use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::address;
use super::answer::{Answer, Fact};
use super::publication::{Publications, describe_pod};
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::{Endpoint, Pod, Service};
use crate::report::wording::counted;
use crate::value::kind::KINDS;
use crate::{Kind, ObjectRef, RelatedObject};

pub(super) fn answer(pod: &Pod, cluster: &Cluster, context: &Context<'_>) -> Answer {
    let own = pod.meta.reference();
    let mut answer = Answer {
        subject: own.to_string(),
        ..Answer::default()
    };
    let selects = |service: &&Rc<Service>| {
        service.meta.namespace == pod.meta.namespace
            && service.selects_pods()
            && pod.template.labels.satisfy(&service.selector)
    };
    let services = cluster.services.iter().filter(selects);
    let services: Vec<_> = services
        .map(|service| {
            (
                service,
                Publications::new(service, cluster).of(pod, cluster),
            )
        })
        .collect();
    let serving = services
        .iter()
        .filter(|(_, publication)| publication.gets_traffic)
        .count();
    answer.summary = match services.len() {
        _ if !cluster.scope.has(Kind::Service) => "The input does not show its Services.".into(),
        0 => "No Service selects it.".into(),
        count if KINDS.sets.iter().all(|&kind| !cluster.scope.has(kind)) => {
            format!("It is selected by {}.", counted(count, "Service"))
        }
        count => format!(
            "It is selected by {}, and gets traffic from {serving}.",
            counted(count, "Service")
        ),
    };
    answer.add(
        "pod",
        "Pod",
        [Fact::about(&pod.meta, describe_pod(pod, cluster))
            .faulty_if(pod.is_active() && !pod.ready)],
    );
    let service_facts = services.iter().map(|(service, publication)| {
        Fact::about(
            &service.meta,
            format!("{} selects it: {}", service.meta, publication.text),
        )
        .faulty_if(publication.faulty)
    });
    answer.add("services", "Its Services", service_facts);
    // The address of a pod on the host's network is the node's, and all such pods there share it.
    let ips = pod.ips().filter(|_| !pod.host_network).chain(
        pod.secondary_addresses()
            .iter()
            .map(|secondary| secondary.ip),
    );
    answer.add(
        "addresses",
        "Who else has or publishes its addresses",
        ips.flat_map(|ip| address_facts(ip, pod, cluster)),
    );

    answer.note_blind_spots(
        &[(&[Kind::Service], "Services"), (KINDS.sets, "publishers")],
        cluster,
        context,
    );
    answer.add_findings(cluster, context, |finding| {
        let is_own = |object: &ObjectRef| {
            ObjectRef {
                kind: Kind::Pod,
                ..object.clone()
            } == own
                && matches!(object.kind, Kind::Pod | Kind::Sandbox)
        };
        let is_on_address =
            !pod.host_network && pod.ips().any(|ip| finding.address == Some(ip.to_string()));
        is_on_address
            || is_own(&finding.object)
            || finding
                .related
                .iter()
                .any(|related| is_own(&related.object))
    });
    answer
}

fn address_facts(ip: IpAddr, pod: &Pod, cluster: &Cluster) -> Vec<Fact> {
    let own = pod.meta.reference();
    // The sets that list the address for some other pod, though this one holds it.
    let is_for_another = |endpoint: &Endpoint| {
        endpoint.address.ip() == Some(ip)
            && endpoint
                .target_pod()
                .is_some_and(|it| it.reference() != own)
    };
    let sets = cluster
        .sets
        .iter()
        .filter(|set| cluster.is_holder(pod) && set.all_endpoints().any(is_for_another));
    let misleading: FxHashSet<_> = sets.map(|set| set.meta.source).collect();
    let others = address::related(ip, cluster)
        .into_iter()
        .filter(|related| related.object != own);
    let fact = |related: RelatedObject| {
        let is_rival = related.role == "holder" && cluster.is_holder(pod);
        let faulty =
            is_rival || related.role == "publisher" && misleading.contains(&related.source);
        Fact::of_address(ip, related).faulty_if(faulty)
    };
    others.map(fact).collect()
}
