//! Why a pod does or does not get traffic: its addresses, who else has or publishes them, and its Services.

use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::answer::{Answer, Fact};
use super::causes::{can_serve, explain_restarts, explain_unready, is_flapping};
use super::diagnosis::{Diagnosis, Health, is_fault, loses_requests};
use super::inquiry::{Inquiry, Source};
use super::ip;
use super::publication::{Publication, Publications, describe_pod};
use super::reach;
use crate::cluster::Cluster;
use crate::cluster::view::View;
use crate::model::{Endpoint, Phase, Pod, Service};
use crate::report::remedy::Step;
use crate::report::wording::counted;
use crate::rules::causes::service_without_ready_backend;
use crate::rules::shared::trouble::describe_exit;
use crate::value::kind::KINDS;
use crate::{Finding, Kind, ObjectRef, RelatedObject, Severity};

const SOURCES: &[Source] = &[
    Source {
        kinds: &[Kind::Service],
        shows: "its Services",
    },
    Source {
        kinds: KINDS.sets,
        shows: "whether it gets traffic",
    },
    Source {
        kinds: &[Kind::Node],
        shows: "a lost node",
    },
    Source {
        kinds: &[Kind::Event],
        shows: "its Warnings",
    },
];

pub(super) fn answer(pod: &Rc<Pod>, inquiry: &Inquiry<'_>) -> Answer {
    let Inquiry {
        cluster, context, ..
    } = inquiry;
    let mut services: Vec<_> = cluster
        .services_selecting(&pod.meta, &pod.template.labels)
        .map(|service| {
            (
                &**service,
                Publications::new(service, cluster).of(pod, cluster),
            )
        })
        .collect();
    services.sort_by(|a, b| a.0.meta.sort_key().cmp(&b.0.meta.sort_key()));
    let findings = inquiry.findings(|finding| concerns(finding, pod));

    // The address of a pod on the host's network is the node's, and all such pods there share it.
    let own_ips = pod.ips().filter(|_| !pod.host_network);
    let ips = own_ips.chain(
        pod.secondary_addresses()
            .iter()
            .map(|secondary| secondary.ip),
    );
    let address_facts: Vec<_> = ips.flat_map(|ip| address_facts(ip, pod, cluster)).collect();
    let mut diagnosis = diagnose(pod, &services, &findings, inquiry);
    // Where the other pod was not read, no finding tells of this.
    if address_facts.iter().any(|fact| fact.faulty) {
        diagnosis.worsen(
            Health::Degraded,
            "It is Ready, but its address is also used for another pod.",
            None,
        );
    }

    let mut answer = Answer::new(&pod.meta, diagnosis, &findings);
    let mut facts = vec![
        Fact::about(&pod.meta, describe_pod(pod, context))
            .faulty_if(pod.is_active() && !can_serve(pod, cluster)),
    ];
    let owner = cluster
        .owners_of(&pod.meta)
        .pop()
        .map(|owner| owner.to_string());
    let owner = owner.or_else(|| {
        pod.meta
            .owner
            .as_ref()
            .map(|it| format!("{} {}", it.kind, it.name))
    });
    facts.extend(owner.map(|owner| Fact::new(format!("belongs to {owner}"))));
    answer.add("pod", "Pod", facts);
    let service_facts = services.iter().map(|(service, publication)| {
        let text = format!("{} selects it: {}", service.meta, publication.text);
        Fact::about(&service.meta, text).faulty_if(publication.faulty)
    });
    answer.add("services", "Its Services", service_facts);
    reach::add_pod_facts(&mut answer, pod, inquiry);
    answer.add(
        "addresses",
        "Who else has or publishes its addresses",
        address_facts,
    );
    inquiry.note_unchecked(&mut answer, SOURCES);
    answer
        .unchecked
        .push("podsane sends no traffic, so it cannot see whether the program listens.".into());
    answer
}

/// Whether `finding` is about the pod, its sandbox or one of its addresses.
fn concerns(finding: &Finding, pod: &Pod) -> bool {
    let is_own = |object: &ObjectRef| {
        matches!(object.kind, Kind::Pod | Kind::Sandbox)
            && object.namespace() == &*pod.meta.namespace
            && object.name == pod.meta.name
    };
    let is_on_address =
        !pod.host_network && pod.ips().any(|ip| finding.address == Some(ip.to_string()));
    is_on_address
        || is_own(&finding.object)
        || finding
            .related
            .iter()
            .any(|related| is_own(&related.object))
}

fn diagnose(
    pod: &Pod,
    services: &[(&Service, Publication)],
    findings: &[&Finding],
    inquiry: &Inquiry<'_>,
) -> Diagnosis {
    let Inquiry {
        cluster, context, ..
    } = inquiry;
    let exit = pod
        .termination()
        .and_then(describe_exit)
        .map(|exit| format!(", {exit}"));
    let ended = format!(
        "It has finished ({}{}).",
        pod.state(),
        exit.unwrap_or_default()
    );
    let describe = Step::command(
        "read the pod's events",
        context.kubectl.on("describe", &[pod.meta.reference()]),
    );
    let mut diagnosis = match pod.phase {
        Phase::Unreported => Diagnosis::new(Health::Unknown, "It has no status, as in a manifest."),
        Phase::Succeeded => Diagnosis {
            since: pod.finished(),
            ..Diagnosis::new(Health::Idle, ended)
        },
        Phase::Failed => Diagnosis {
            since: pod.finished(),
            remedy: vec![describe],
            ..Diagnosis::new(Health::Down, ended)
        },
        _ if pod.meta.is_terminating() => Diagnosis {
            since: pod.meta.deletion_requested(),
            ..Diagnosis::new(Health::Idle, "It is terminating.")
        },
        _ if !pod.ready => Diagnosis {
            since: pod.ready_changed,
            ..Diagnosis::new(Health::Down, "It is not Ready.")
        },
        _ if !can_serve(pod, cluster) => Diagnosis::new(
            Health::Down,
            "It says that it is Ready, but its node is lost.",
        ),
        _ if is_flapping(pod, context) => {
            Diagnosis::new(Health::Degraded, "It is Ready, but only between crashes.")
        }
        _ => verdict_when_ready(services, cluster),
    };
    if pod.is_active() && !can_serve(pod, cluster) {
        explain_unready(&mut diagnosis, vec![pod], cluster, context);
    }
    // The pod's own trouble is told above.
    let mut faults = findings.to_vec();
    faults.retain(|it| {
        it.rule != service_without_ready_backend::RULE.name && it.object.kind != Kind::Service
            || loses_requests(it) && pod.ready
    });
    let is_grave = |it: &&&Finding| {
        loses_requests(it)
            || is_fault(it) && it.unconfirmed.unwrap_or(it.severity) == Severity::Error
    };
    if let Some(finding) = faults.iter().find(is_grave).filter(|_| pod.is_active()) {
        diagnosis.worsen(
            Health::Degraded,
            "It is Ready, but requests to it or to its address go wrong.",
            finding.since(),
        );
    }
    diagnosis.add_findings(&faults);
    if pod.is_active() && pod.ready {
        explain_restarts(&mut diagnosis, vec![pod], context);
    }
    diagnosis
}

fn verdict_when_ready(services: &[(&Service, Publication)], cluster: &Cluster) -> Diagnosis {
    let count = counted(services.len(), "Service");
    let (state, rest) = match services
        .iter()
        .find(|(_, publication)| !publication.gets_traffic)
    {
        _ if !cluster.scope.has(Kind::Service) => (
            Health::Unknown,
            "but the input does not show its Services".into(),
        ),
        None if services.is_empty() => (Health::NoFaultFound, "and no Service selects it".into()),
        None => (
            Health::NoFaultFound,
            format!("and gets traffic from {count}"),
        ),
        Some((service, publication)) if publication.faulty => (
            Health::Degraded,
            format!("but gets no traffic from {}", service.meta),
        ),
        Some((service, _)) => (
            Health::Unknown,
            format!(
                "but the input does not show the endpoints of {}",
                service.meta
            ),
        ),
    };
    Diagnosis::new(state, format!("It is Ready, {rest}."))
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
    let others = ip::related(ip, cluster)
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
