//! Why a Service does or does not answer: from what refers to it, down to each pod and each node's rules.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::answer::{Answer, Fact};
use super::publication::{Publications, describe_pod};
use crate::Kind;
use crate::cluster::context::{Context, Management};
use crate::cluster::view::{Lookup, View};
use crate::cluster::{Cluster, Labelled};
use crate::model::{Fingerprint, Phase, Pod, PodTemplate, PortRef, Service, ServicePort, socket};
use crate::report::wording::counted;
use crate::value::kind::KINDS;
use crate::value::order;

pub(super) fn answer(service: &Rc<Service>, cluster: &Cluster, context: &Context<'_>) -> Answer {
    let mut answer = Answer {
        subject: service.meta.to_string(),
        ..Answer::default()
    };
    let mut pods: Vec<_> = cluster
        .selected_pods(service)
        .filter(|pod| service.selects_pods() && pod.phase != Phase::Unreported)
        .collect();
    order::sort_by(&mut pods, |a, b| a.meta.name.cmp(&b.meta.name));
    let publications = Publications::new(service, cluster);
    let published: Vec<_> = pods
        .iter()
        .map(|pod| (pod, publications.of(pod, cluster)))
        .collect();
    let others = other_endpoints(service, &pods, cluster, context);
    let workloads: Vec<_> = cluster
        .selected_backends(service)
        .into_iter()
        .flatten()
        .filter(|it| !it.meta().from_cluster || it.meta().kind != Kind::Pod)
        .collect();

    let serving = published
        .iter()
        .filter(|(_, publication)| publication.gets_traffic)
        .count();
    let serving = match publications.stale_addresses(&pods, cluster) {
        0 => serving.to_string(),
        stale => format!(
            "{serving} of them and to {}",
            counted(stale, "stale address")
        ),
    };
    answer.summary = match others.len() {
        _ if service.is_external_name() => {
            "It is an ExternalName Service: a DNS name, with no backends.".into()
        }
        count if !service.has_selector() => {
            format!(
                "It has no selector, and {}.",
                counted(count, "hand-written endpoint")
            )
        }
        _ if !service.meta.from_cluster => {
            format!(
                "It is a manifest, and selects {}.",
                counted(workloads.len(), "workload")
            )
        }
        _ if cluster
            .scope
            .covers(Kind::Pod, &service.meta.namespace)
            .is_none() =>
        {
            match pods.len() {
                0 => "The input does not show its pods.".into(),
                count => format!(
                    "It selects {}, and perhaps more that the input does not show.",
                    counted(count, "pod")
                ),
            }
        }
        _ if !publications.is_shown() => {
            format!(
                "It selects {}. The input does not show its endpoints.",
                counted(pods.len(), "pod")
            )
        }
        0 => format!(
            "It selects {}, and sends traffic to {serving}.",
            counted(pods.len(), "pod")
        ),
        count => format!(
            "It selects {}, sends traffic to {serving}, and lists {}.",
            counted(pods.len(), "pod"),
            counted(count, "other address")
        ),
    };
    answer.add("service", "Service", [overview(service)]);
    answer.add(
        "referrers",
        "What refers to it",
        referrers(service, cluster),
    );
    let templates: Vec<_> = pods
        .iter()
        .filter(|pod| pod.is_active())
        .map(|pod| &*pod.template)
        .chain(workloads.iter().map(|it| it.template()))
        .collect();
    answer.add(
        "ports",
        "Ports",
        service.ports.iter().map(|port| port_fact(port, &templates)),
    );
    answer.add(
        "workloads",
        "Selected workloads",
        workloads.iter().map(|it| {
            Fact::about(
                it.meta(),
                format!("{} {}", it.meta(), it.template().describe_ports()),
            )
        }),
    );
    let pod_facts = published.iter().map(|(pod, publication)| {
        Fact::about(
            &pod.meta,
            format!("{}: {}", describe_pod(pod, cluster), publication.text),
        )
        .faulty_if(publication.faulty)
    });
    answer.add("pods", "Selected pods", pod_facts);
    answer.add("endpoints", "Endpoints of no selected pod", others);
    answer.add("proxy", "kube-proxy's rules", proxy_rules(service, cluster));

    if service.meta.from_cluster {
        answer.note_blind_spots(
            &[
                (&[Kind::Pod], "pods"),
                (KINDS.sets, "endpoints"),
                (&[Kind::Ingress], "referrers"),
            ],
            cluster,
            context,
        );
    }
    let (own, unit) = (service.meta.reference(), service.meta.unit);
    let parts: FxHashSet<_> = (cluster.sets_of(service).iter().map(|set| &set.meta))
        .chain(pods.iter().map(|pod| &pod.meta))
        .chain(workloads.iter().map(|it| it.meta()))
        .map(|meta| (meta.reference(), meta.unit))
        .chain([(own.clone(), unit)])
        .collect();
    answer.add_findings(cluster, context, |finding| {
        parts.contains(&(finding.object.clone(), finding.unit))
            || finding
                .related
                .iter()
                .any(|it| it.object == own && it.unit == unit)
    });
    answer
}

fn overview(service: &Service) -> Fact {
    let exposure = if service.exposure.is_empty() {
        "ClusterIP"
    } else {
        &service.exposure
    };
    let mut parts = vec![format!("type {exposure}")];
    parts.extend(service.is_headless().then(|| "headless".into()));
    parts.extend(service.addresses().map(|address| format!("at {address}")));
    parts.extend(
        service
            .has_selector()
            .then(|| format!("selects {}", service.selector)),
    );
    parts.extend(
        service
            .publishes_unready
            .then(|| "publishes pods that are not ready".into()),
    );
    Fact::about(&service.meta, parts.join(", "))
}

fn referrers(service: &Rc<Service>, cluster: &Cluster) -> Vec<Fact> {
    let includes = |groups: Vec<Vec<&Rc<Service>>>| {
        groups.iter().flatten().any(|own| Rc::ptr_eq(own, service))
    };
    let mut facts = Vec::new();
    for referrer in &cluster.referrers {
        for reference in referrer
            .references
            .iter()
            .filter(|it| it.name == service.meta.name)
        {
            if includes(cluster.referred_services(&referrer.meta, reference)) {
                let port = reference
                    .port
                    .as_ref()
                    .map(|port| format!(", to port {port}"))
                    .unwrap_or_default();
                let is_broken = reference
                    .port
                    .as_ref()
                    .is_some_and(|port| !service.has_port(port));
                let rest = if is_broken {
                    ", which the Service lacks"
                } else {
                    ""
                };
                facts.push(
                    Fact::about(&referrer.meta, format!("{}{port}{rest}", referrer.meta))
                        .faulty_if(is_broken),
                );
            }
        }
    }
    let monitors = cluster
        .monitors
        .iter()
        .filter(|monitor| includes(cluster.monitored_services(monitor)));
    facts.extend(monitors.map(|monitor| Fact::about(&monitor.meta, monitor.meta.to_string())));
    order::sort(&mut facts);
    facts.dedup();
    facts
}

fn port_fact(port: &ServicePort, templates: &[&PodTemplate]) -> Fact {
    let declaring = templates
        .iter()
        .filter(|template| port.is_declared_in(template))
        .count();
    let (rest, faulty) = match port.target {
        _ if declaring == templates.len() => ("", false),
        PortRef::Name(_) if declaring == 0 => (", which nothing that it selects declares", true),
        PortRef::Name(_) => (", which only some of what it selects declares", false),
        PortRef::Number(_) if declaring == 0 => (
            ", which nothing that it selects declares, though it may listen there",
            false,
        ),
        PortRef::Number(_) => (", which only some of what it selects declares", false),
    };
    Fact::new(format!("{} goes to {}{rest}", port.describe(), port.target)).faulty_if(faulty)
}

/// One fact for each address, however many sets list it.
fn other_endpoints(
    service: &Service,
    pods: &[&Rc<Pod>],
    cluster: &Cluster,
    context: &Context<'_>,
) -> Vec<Fact> {
    let selected: FxHashMap<_, _> = pods
        .iter()
        .map(|pod| (pod.meta.reference(), pod.meta.uid))
        .collect();
    let mut seen = FxHashSet::default();
    let mut facts = Vec::new();
    for set in cluster.sets_of(service) {
        let is_managed = matches!(context.management(set), Management::Managed(_));
        for endpoint in set.all_endpoints() {
            let target = endpoint.target.as_ref();
            let is_selected = target.is_some_and(|it| {
                selected
                    .get(&it.reference())
                    .is_some_and(|&uid| !Fingerprint::differ(uid, it.uid))
            });
            if is_selected || !seen.insert(endpoint.address.to_string()) {
                continue;
            }
            let mut text = format!(
                "{} ({}) in {}",
                endpoint.address,
                if endpoint.ready { "ready" } else { "not ready" },
                set.meta
            );
            let pod = endpoint
                .target_pod()
                .map(|it| (it.uid, cluster.pod(&it.namespace, &it.name)));
            let (state, is_known) = match &pod {
                Some((uid, Lookup::Found(pod))) if !Fingerprint::differ(*uid, pod.meta.uid) => {
                    (format!(" ({})", pod.state()), true)
                }
                Some((_, Lookup::Found(_) | Lookup::Absent(_))) => (", which is gone".into(), true),
                _ => (String::new(), false),
            };
            text.extend(target.map(|target| format!(", for {}{state}", target.reference())));
            let holders = endpoint
                .address
                .ip()
                .map(|ip| context.rivals(ip, None))
                .unwrap_or_default();
            let strangers = holders
                .first
                .iter()
                .filter(|holder| target.is_none_or(|it| it.reference() != holder.meta.reference()));
            text.extend(strangers.map(|holder| format!("; now held by {}", holder.meta)));
            facts.push(Fact::about(&set.meta, text).faulty_if(is_managed && is_known));
        }
    }
    facts
}

fn proxy_rules(service: &Service, cluster: &Cluster) -> Vec<Fact> {
    let endpoints = cluster
        .sets_of(service)
        .iter()
        .flat_map(|set| set.all_endpoints());
    let listed_ips: FxHashSet<_> = endpoints
        .filter_map(|endpoint| endpoint.address.ip())
        .collect();
    let mut facts = Vec::new();
    for evidence in cluster
        .node_evidence()
        .iter()
        .filter(|evidence| !evidence.proxy_services.is_empty())
    {
        let own: Vec<_> = evidence
            .proxy_services
            .iter()
            .filter(|it| service.addresses().any(|own| own.ip() == Some(it.ip)))
            .collect();
        facts.extend(
            own.is_empty()
                .then(|| Fact::new(format!("{} has no rule for it", evidence.place()))),
        );
        for rules in own {
            let backends: Vec<_> = rules
                .backends
                .iter()
                .map(|&(ip, port)| socket(ip, port))
                .collect();
            let backends = if backends.is_empty() {
                "nothing".into()
            } else {
                backends.join(", ")
            };
            let fact = Fact::new(format!(
                "{} sends {} to {backends}",
                evidence.place(),
                rules.frontend()
            ));
            facts.push(Fact {
                source: rules.source,
                ..fact.faulty_if(
                    rules
                        .backends
                        .iter()
                        .any(|(ip, _)| !listed_ips.contains(ip)),
                )
            });
        }
    }
    facts
}
