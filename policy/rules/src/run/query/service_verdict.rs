//! The verdict on a Service: whether requests reach a sound backend, and if not, why.

use rustc_hash::FxHashSet;

use super::causes::{can_serve, count_ready, explain_replicas, is_flapping};
use super::diagnosis::{
    Cause, Diagnosis, Health, capitalized, is_fault, loses_requests, ready_count,
};
use super::inquiry::Inquiry;
use super::nearest::nearest_backends;
use super::ports::{broken_ports, targets_only_undeclared_ports};
use super::publication::Publications;
use super::reach;
use super::subject::split_dns_name;
use crate::cluster::Labelled;
use crate::cluster::view::{Lookup, View};
use crate::model::{Pod, PortRef, Service, ServicePort};
use crate::report::remedy::Step;
use crate::report::wording::{counted, listed};
use crate::rules::causes::service_without_ready_backend;
use crate::rules::shared::cluster_dns::is_cluster_dns;
use crate::rules::shared::replicas::{Replicas, describe_idle, effect_of_no_backend};
use crate::value::kind::KINDS;
use crate::{Finding, Kind, Severity};

/// A Service with all that stands behind it.
pub(super) struct ServicePath<'a> {
    pub service: &'a Service,
    pub replicas: Replicas<'a>,
    pub publications: Publications<'a>,
    /// The findings about it, its endpoints and what it selects, with their causes.
    pub findings: Vec<&'a Finding>,
    inquiry: &'a Inquiry<'a>,
}

impl<'a> ServicePath<'a> {
    pub(super) fn new(service: &'a Service, inquiry: &'a Inquiry<'a>) -> Self {
        let cluster = inquiry.cluster;
        let replicas = Replicas::of_service(service, cluster);
        let backends = cluster.selected_backends(service);
        let parts: FxHashSet<_> = std::iter::once(&service.meta)
            .chain(cluster.sets_of(service).iter().map(|set| &set.meta))
            .chain(replicas.pods.iter().map(|pod| &pod.meta))
            .chain(backends.iter().flatten().map(|backend| backend.meta()))
            .map(|meta| (meta.reference(), meta.unit))
            .collect();
        let own = service.meta.reference();
        let findings = inquiry.findings(|finding| {
            let mut related = finding.related.iter();
            parts.contains(&(finding.object.clone(), finding.unit))
                || related.any(|it| it.object == own && it.unit == service.meta.unit)
        });
        Self {
            service,
            replicas,
            publications: Publications::new(service, cluster),
            findings,
            inquiry,
        }
    }

    pub(super) fn diagnose(&self) -> Diagnosis {
        let Inquiry {
            cluster, context, ..
        } = self.inquiry;
        let service = self.service;
        let mut diagnosis = if service.is_external_name() {
            self.external_name()
        } else if !service.meta.from_cluster {
            self.manifest()
        } else if service.has_selector() {
            self.by_pods()
        } else {
            self.by_endpoints()
        };
        if diagnosis.state == Health::Idle {
            return diagnosis;
        }
        // What refers to the Service by a wrong port fails, but the Service does not.
        let is_on_the_way = |it: &&Finding| !KINDS.referrers.contains(&it.object.kind);
        let findings: Vec<_> = self
            .findings
            .iter()
            .copied()
            .filter(is_on_the_way)
            .collect();
        if service.meta.from_cluster {
            self.check_ports(&mut diagnosis);
            self.check_findings(&mut diagnosis, &findings);
        }

        // The pods tell more of that rule's finding than it does. A finding with no impact comes after them.
        let (told_by_pods, findings): (Vec<_>, Vec<_>) = findings
            .into_iter()
            .partition(|it| it.rule == service_without_ready_backend::RULE.name);
        let explains_others = |finding: &Finding| {
            self.findings
                .iter()
                .any(|it| it.cause.as_ref() == Some(&finding.key))
        };
        let (urgent, minor): (Vec<_>, Vec<_>) = findings.into_iter().partition(|it| {
            loses_requests(it)
                || it.object == service.meta.reference()
                || it.object.kind == Kind::Node && explains_others(it)
        });
        diagnosis.add_findings(&urgent);
        let first_of_pods = diagnosis.causes.len();
        explain_replicas(&mut diagnosis, &self.replicas, cluster, context);
        if let (Some(cause), [finding]) =
            (diagnosis.causes.get_mut(first_of_pods), &told_by_pods[..])
        {
            cause.finding = Some(finding.key.clone());
        }
        reach::check_service(&mut diagnosis, service, self.inquiry);
        if diagnosis.state.is_failing() && diagnosis.causes.is_empty() {
            diagnosis.add_findings(&minor);
            diagnosis.add_findings(&told_by_pods);
        }
        if diagnosis.causes.is_empty() {
            self.explain_ready_pods(&mut diagnosis);
        }
        // While a cluster's state is unknown, the pods that it selects may only be missing from the input.
        let is_certain = diagnosis.state == Health::Down || !service.meta.from_cluster;
        if is_certain && diagnosis.causes.is_empty() && self.selects_nothing() {
            self.explain_selector(&mut diagnosis);
        }
        diagnosis
    }

    /// Whether it has a selector that matches no pod and no workload.
    pub(super) fn selects_nothing(&self) -> bool {
        let cluster = self.inquiry.cluster;
        self.service.selects_pods()
            && !cluster.selects_any_backend(self.service)
            && cluster.outside_backends(self.service).is_empty()
    }

    /// If the name is that of another Service in the cluster, the verdict follows it.
    fn external_name(&self) -> Diagnosis {
        let target = self.service.external_name.trim_end_matches('.');
        let alias = format!("It is another DNS name for {target}");
        // Under any other domain, the name may be another cluster's.
        let is_in_cluster = target.ends_with(".svc.cluster.local");
        let (true, (Some(namespace), name)) = (is_in_cluster, split_dns_name(target)) else {
            return Diagnosis::new(
                Health::NoFaultFound,
                format!("{alias}, and has no pods of its own."),
            );
        };
        let cluster = self.inquiry.cluster;
        match cluster.service(namespace, name, self.service.meta.unit) {
            Lookup::Found(next) if !next.is_external_name() => {
                let next_diagnosis = ServicePath::new(&next, self.inquiry).diagnose();
                Diagnosis {
                    summary: format!(
                        "{alias}, which is {}. {}",
                        next.meta, next_diagnosis.summary
                    ),
                    ..next_diagnosis
                }
            }
            Lookup::Absent(_) => Diagnosis {
                effect: Some("Its name does not resolve in DNS.".into()),
                remedy: vec![Step::advice("correct externalName, or create that Service")],
                ..Diagnosis::new(
                    Health::Down,
                    format!("{alias}, and there is no Service {namespace}/{name}."),
                )
            },
            _ => Diagnosis::new(
                Health::Unknown,
                format!("{alias}. Ask about that name next."),
            ),
        }
    }

    fn manifest(&self) -> Diagnosis {
        let selected = self.inquiry.cluster.selected_backends(self.service);
        let selects = match selected.first() {
            _ if !self.service.has_selector() => "has no selector".into(),
            group => format!("selects {}", counted(group.map_or(0, Vec::len), "workload")),
        };
        Diagnosis::new(
            Health::Unknown,
            format!("It is a manifest, so it has no pods to look at. It {selects}."),
        )
    }

    fn by_endpoints(&self) -> Diagnosis {
        let ready = self.inquiry.cluster.outside_backends(self.service).len();
        match ready {
            _ if !self.publications.is_shown() => Diagnosis::new(
                Health::Unknown,
                "It has no selector, and the input does not show its endpoints.",
            ),
            0 => Diagnosis {
                remedy: vec![Step::advice(
                    "give it a selector, or check the program that should write its endpoints",
                )],
                ..self.down("It has no selector, and no ready endpoint.".into())
            },
            _ => Diagnosis::new(
                Health::NoFaultFound,
                format!(
                    "It has no selector, and {}.",
                    counted(ready, "ready endpoint")
                ),
            ),
        }
    }

    fn by_pods(&self) -> Diagnosis {
        let cluster = self.inquiry.cluster;
        let Self {
            service,
            replicas,
            publications,
            ..
        } = self;
        let namespace = &service.meta.namespace;
        let shows_pods = cluster.scope.covers(Kind::Pod, namespace).is_some()
            && !cluster.scope.has_undecodable(Kind::Pod, namespace);
        let outside = cluster.outside_backends(service);
        let own_ips: FxHashSet<_> = replicas.pods.iter().flat_map(|pod| pod.ips()).collect();
        let outside = outside
            .iter()
            .filter(|(_, it)| it.address.ip().is_none_or(|ip| !own_ips.contains(&ip)))
            .count();
        let serving = self.serving_pods().count();
        let ready = count_ready(replicas, cluster);
        let wanted = replicas.wanted();
        let count = ready_count(ready, wanted);

        if replicas.is_scaled_to_zero()
            && serving + outside == 0
            && !publications.has_usable_endpoint()
        {
            let workloads = replicas.workloads.iter();
            let idle: Vec<_> = workloads
                .map(|it| format!("{} {}", it.meta, describe_idle(it)))
                .collect();
            return Diagnosis {
                effect: Some(self.effect()),
                ..Diagnosis::new(Health::Idle, format!("{}.", listed(&idle, "and")))
            };
        }
        if !shows_pods && serving == 0 {
            return match (publications.is_shown(), publications.has_usable_endpoint()) {
                (true, false) if wanted > 0 => self.down(format!("{count}.")),
                (true, false) => {
                    self.down("It has no ready endpoint. The input does not show its pods.".into())
                }
                (true, true) => Diagnosis::new(
                    Health::Unknown,
                    "It has ready endpoints, but the input does not show its pods.",
                ),
                (false, _) => Diagnosis::new(
                    Health::Unknown,
                    "The input shows neither its pods nor its endpoints.",
                ),
            };
        }
        if serving + outside == 0 {
            return match (ready, wanted) {
                (0, 0) if replicas.pods.is_empty() => {
                    self.down("Its selector matches no pod.".into())
                }
                (0, 0) => self.down("None of its pods is running and ready.".into()),
                (0, _) => self.down(format!("{count}.")),
                _ => Diagnosis {
                    since: None,
                    ..self.down(format!("{count}, but no pod gets traffic."))
                },
            };
        }

        let elsewhere = format!(
            "{} that no pod here provides",
            counted(outside, "ready endpoint")
        );
        let (state, summary) = match (ready, outside) {
            (0, 0) if service.publishes_unready => (
                Health::Degraded,
                format!("{count}. It sends traffic to pods that are not ready too."),
            ),
            (0, 0) => (
                Health::Degraded,
                format!("{count}. Only terminating pods still get traffic."),
            ),
            (0, _) if wanted == 0 => (
                Health::NoFaultFound,
                format!("It sends traffic to {elsewhere}."),
            ),
            (_, 1..) if ready < wanted => (
                Health::Degraded,
                format!("{count}. It also sends traffic to {elsewhere}."),
            ),
            _ if ready < wanted => (Health::Degraded, format!("{count}.")),
            _ if !publications.is_shown() => (
                Health::Unknown,
                format!("{count}, but the input does not show its endpoints."),
            ),
            _ if serving < wanted.min(ready) => (
                Health::Degraded,
                format!("{count}, but traffic goes to only {serving}."),
            ),
            _ if !shows_pods => (
                Health::Unknown,
                format!("{count}, but the input may not show all its pods."),
            ),
            (_, 1..) => (
                Health::NoFaultFound,
                format!("{count}. It also sends traffic to {elsewhere}."),
            ),
            (1, _) => (Health::NoFaultFound, format!("{count} and gets traffic.")),
            _ => (Health::NoFaultFound, format!("{count} and get traffic.")),
        };
        let mut diagnosis = Diagnosis::new(state, summary);
        if state == Health::Degraded {
            let unready = replicas.active().filter(|pod| !pod.ready);
            diagnosis.since = unready.filter_map(|pod| pod.ready_changed).min();
        }
        if self
            .serving_pods()
            .any(|pod| is_flapping(pod, self.inquiry.context))
        {
            diagnosis.worsen(
                Health::Degraded,
                format!("{count}, but only between crashes."),
                None,
            );
        }
        diagnosis
    }

    /// The pods that get traffic and can answer it. Where the endpoints are not shown, those that should get it.
    pub(super) fn serving_pods(&self) -> impl Iterator<Item = &'a Pod> {
        let cluster = self.inquiry.cluster;
        let can_answer = move |pod: &Pod| {
            // Peers that must meet before they are ready do listen, as long as their containers run.
            let is_running =
                pod.is_active() && pod.extras().is_some_and(|it| !it.unready.is_empty());
            can_serve(pod, cluster) || self.service.publishes_unready && is_running
        };
        let gets_traffic = move |pod: &Pod| {
            !self.publications.is_shown() || self.publications.of(pod, cluster).gets_traffic
        };
        self.replicas
            .pods
            .iter()
            .copied()
            .filter(move |pod| can_answer(pod) && gets_traffic(pod))
    }

    fn down(&self, summary: String) -> Diagnosis {
        let sets = self.inquiry.cluster.sets_of(self.service);
        let last_write = sets.iter().filter_map(|set| set.written).max();
        let nodes = self
            .replicas
            .active()
            .filter_map(|pod| self.inquiry.cluster.node_of(pod));
        let node_loss = nodes
            .filter(|node| node.lost)
            .filter_map(|node| node.ready_changed)
            .max();
        Diagnosis {
            since: self.replicas.last_loss().max(node_loss).or(last_write),
            effect: Some(self.effect()),
            ..Diagnosis::new(Health::Down, summary)
        }
    }

    /// What a client sees while no sound backend gets traffic.
    fn effect(&self) -> String {
        if is_cluster_dns(self.service) {
            "Pods cannot look names up, so most connections in the cluster fail.".into()
        } else if self.publications.has_usable_endpoint() {
            "Requests still go to its endpoints, where they time out, are refused or reach another pod.".into()
        } else {
            format!("{}.", capitalized(effect_of_no_backend(self.service)))
        }
    }

    fn check_ports(&self, diagnosis: &mut Diagnosis) {
        let broken = broken_ports(self.service, self.inquiry.cluster);
        if broken.is_empty() {
            return;
        }
        let describe =
            |port: &&ServicePort| format!("{} (for its port {})", port.target, port.describe());
        let ports: Vec<_> = broken.iter().map(describe).collect();
        let summary = format!("Its backends have no port {}.", listed(&ports, "or"));
        // A port that leads nowhere also keeps pods out of the endpoints, and is the better summary of that.
        let has_backend =
            !self.service.has_selector() || count_ready(&self.replicas, self.inquiry.cluster) > 0;
        if broken.len() == self.service.ports.len() && has_backend {
            *diagnosis = Diagnosis::new(Health::Down, summary);
        } else {
            diagnosis.worsen(Health::Degraded, summary, None);
        }
        let has_only_names = broken
            .iter()
            .all(|port| matches!(port.target, PortRef::Name(_)));
        let unless = if has_only_names || !self.service.has_selector() {
            ""
        } else {
            ", unless the program listens on a port that it does not declare"
        };
        diagnosis
            .effect
            .get_or_insert(format!("Connections there are refused{unless}."));
    }

    fn check_findings(&self, diagnosis: &mut Diagnosis, findings: &[&Finding]) {
        // Two pods with one address get each other's requests, whatever the endpoints say.
        let is_on_served_address = |finding: &Finding| {
            let has_it = |pod: &Pod| pod.ips().any(|ip| finding.address == Some(ip.to_string()));
            is_fault(finding)
                && finding.related.iter().any(|it| it.role == "holder")
                && self.serving_pods().any(has_it)
        };
        let is_own_error = |finding: &Finding| {
            finding.severity == Severity::Error
                && finding.object == self.service.meta.reference()
                && is_fault(finding)
        };
        let mut harmful = findings
            .iter()
            .filter(|it| loses_requests(it) || is_on_served_address(it) || is_own_error(it));
        if let Some(finding) = harmful.next() {
            diagnosis.worsen(
                Health::Degraded,
                "Some requests fail or reach the wrong pod.",
                finding.since(),
            );
        }
    }

    /// Tells why a Ready pod gets no traffic, or may not answer it.
    fn explain_ready_pods(&self, diagnosis: &mut Diagnosis) {
        let cluster = self.inquiry.cluster;
        let ready = self.replicas.active().filter(|pod| pod.ready);
        let mut publications = ready.map(|pod| (pod, self.publications.of(pod, cluster)));
        if let Some((pod, publication)) = publications.find(|(_, it)| it.faulty) {
            diagnosis.add_cause(Cause::new(format!(
                "Pod {} {}.",
                pod.meta.name, publication.text
            )));
        } else if targets_only_undeclared_ports(self.service, cluster) {
            let target = &self.service.ports[0].target;
            diagnosis.add_cause(Cause::new(format!(
                "It sends traffic to port {target}, but its pods declare only other ports. If connections are refused, check targetPort."
            )));
        }
    }

    fn explain_selector(&self, diagnosis: &mut Diagnosis) {
        let selector = &self.service.selector;
        let text = match nearest_backends(self.service, self.inquiry.cluster).first() {
            Some(nearest) => format!(
                "It selects {selector}, and the nearest is {}.",
                nearest.text
            ),
            None => format!(
                "It selects {selector}, and the input has nothing like that in its namespace."
            ),
        };
        let mut own = self
            .findings
            .iter()
            .filter(|it| it.object == self.service.meta.reference());
        diagnosis.add_cause(Cause {
            finding: own.next().map(|finding| finding.key.clone()),
            ..Cause::new(text)
        });
        if self.service.meta.from_cluster && !self.inquiry.cluster.scope.has(Kind::Deployment) {
            let text = "The input has no Deployments, so its workload may only be scaled to zero.";
            diagnosis.add_cause(Cause::new(text.into()));
        }
        diagnosis.add_step(Step::advice(
            "correct the selector, or start the workload that it is meant for",
        ));
    }
}
