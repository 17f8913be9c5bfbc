//! Why a Service does or does not answer: from what refers to it, down to each pod and each node's rules.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::answer::{Answer, Fact};
use super::diagnosis::{Diagnosis, Health};
use super::inquiry::{Inquiry, Source};
use super::nearest::nearest_backends;
use super::ports::port_facts;
use super::publication::describe_pod;
use super::reach;
use super::service_verdict::ServicePath;
use crate::Kind;
use crate::cluster::context::{Context, Management};
use crate::cluster::view::{Lookup, View};
use crate::cluster::{Backend, Cluster, Labelled};
use crate::model::{Fingerprint, Meta, Pod, Service, socket};
use crate::rules::shared::proxy;
use crate::rules::shared::replicas::describe_wanted;
use crate::value::kind::KINDS;

/// All that a verdict on a Service rests on.
const SOURCES: &[Source] = &[
    Source {
        kinds: &[Kind::Service],
        shows: "its Services",
    },
    Source {
        kinds: &[Kind::Pod],
        shows: "why a pod fails",
    },
    Source {
        kinds: KINDS.sets,
        shows: "who gets traffic",
    },
    Source {
        kinds: &[Kind::Node],
        shows: "a lost node",
    },
    Source {
        kinds: &[Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet],
        shows: "how many pods are wanted",
    },
    Source {
        kinds: &[Kind::Event],
        shows: "what a probe or a mount says",
    },
    Source {
        kinds: &[Kind::ProxyService, Kind::EmptyProxy],
        shows: "a stale rule on a node",
    },
];

pub(super) fn answer(service: &Service, inquiry: &Inquiry<'_>) -> Answer {
    let Inquiry {
        cluster, context, ..
    } = inquiry;
    let path = ServicePath::new(service, inquiry);
    let pods = &path.replicas.pods;
    let mut answer = Answer::new(&service.meta, path.diagnose(), &path.findings);
    answer.add("service", "Service", [overview(service)]);
    answer.add(
        "referrers",
        "What refers to it",
        referrers(service, cluster),
    );
    if service.is_external_name() {
        let target = &service.external_name;
        answer.unchecked.push(format!(
            "podsane does not check whether {target} resolves or answers."
        ));
        return answer;
    }
    answer.add("ports", "Ports", port_facts(service, cluster));
    reach::add_service_facts(&mut answer, &path, inquiry);
    answer.add(
        "workloads",
        "Selected workloads",
        workloads(service, cluster),
    );
    let pod_facts = pods.iter().map(|pod| {
        let publication = path.publications.of(pod, cluster);
        let text = format!("{}: {}", describe_pod(pod, context), publication.text);
        Fact::about(&pod.meta, text).faulty_if(publication.faulty)
    });
    answer.add("pods", "Selected pods", pod_facts);
    if path.selects_nothing() {
        answer.add(
            "nearest",
            "Nearest to its selector",
            nearest_backends(service, cluster),
        );
    }
    answer.add(
        "endpoints",
        "Endpoints of no selected pod",
        other_endpoints(service, pods, cluster, context),
    );
    answer.add("proxy", "The nodes' rules", proxy_rules(service, cluster));
    note_unchecked(&mut answer, &service.meta, inquiry);
    answer
}

/// Tells what a verdict on the Services of `subject` does not cover.
pub(super) fn note_unchecked(answer: &mut Answer, subject: &Meta, inquiry: &Inquiry<'_>) {
    if subject.from_cluster {
        inquiry.note_unchecked(answer, SOURCES);
    }
    answer
        .unchecked
        .push("podsane sends no traffic, so it cannot see whether the program listens.".into());
}

/// A Service's verdict as one line in the answer about something else.
pub(super) fn describe_verdict(service: &Service, diagnosis: &Diagnosis) -> Fact {
    let state = match diagnosis.state {
        Health::NoFaultFound => ": no fault found.",
        Health::Idle => " is idle.",
        Health::Unknown => ": no verdict.",
        Health::Degraded => " is degraded.",
        Health::Down => " is down.",
    };
    let text = format!("{}{state} {}", service.meta, diagnosis.summary);
    Fact::about(&service.meta, text).faulty_if(diagnosis.state.is_failing())
}

fn workloads(service: &Service, cluster: &Cluster) -> Vec<Fact> {
    let fact = |backend: &Backend| {
        let ports = backend.template().describe_ports();
        let text = match backend {
            Backend::Pod(pod) if pod.meta.from_cluster => return None,
            Backend::Workload(workload, _) if workload.wanted.is_some() => {
                format!(
                    "{} {} and {ports}",
                    workload.meta,
                    describe_wanted(workload)
                )
            }
            _ => format!("{} {ports}", backend.meta()),
        };
        Some(Fact::about(backend.meta(), text))
    };
    cluster
        .selected_backends(service)
        .into_iter()
        .flatten()
        .filter_map(fact)
        .collect()
}

fn overview(service: &Service) -> Fact {
    let exposure = if service.exposure.is_empty() {
        "ClusterIP"
    } else {
        &service.exposure
    };
    let mut parts = vec![format!("type {exposure}")];
    parts.extend(
        service
            .is_external_name()
            .then(|| format!("points to {}", service.external_name)),
    );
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

fn referrers(service: &Service, cluster: &Cluster) -> Vec<Fact> {
    let includes = |groups: Vec<Vec<&Rc<Service>>>| {
        groups
            .iter()
            .flatten()
            .any(|own| std::ptr::eq(Rc::as_ptr(own), service))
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
    facts.sort();
    facts.dedup();
    facts
}

/// One fact for each address, however many sets list it.
fn other_endpoints(
    service: &Service,
    pods: &[&Pod],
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
                .map(|ip| context.other_holders(ip, None))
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
        .filter(|it| !it.proxy_services.is_empty() || !it.empty_proxies.is_empty())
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
            let follows_slices =
                !rules.is_redirected && proxy::follows_slices(rules.program(), service);
            let has_stranger = rules
                .backends
                .iter()
                .any(|(ip, _)| !listed_ips.contains(ip));
            facts.push(Fact {
                source: rules.source,
                ..fact.faulty_if(follows_slices && has_stranger)
            });
        }
    }
    facts
}
