use std::rc::Rc;

use super::{Check, MANIFESTS, Rule};
use crate::cluster::{Backend, Cluster, Labelled, Placed};
use crate::fields::{self, Read};
use crate::finding::Findings;
use crate::model::{Labels, Pod, Service};
use crate::prerequisite::Prerequisite;
use crate::view::Context;
use crate::wording::distance;
use crate::{Finding, Kind, Party, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "service-selects-nothing",
    topic: MANIFESTS,
    summary: "A Service's selector matches no pod or workload",
    finds: "A selector that matches nothing in a namespace that has workloads. The finding names the nearest \
        miss. It is info for a Service from a cluster whose pods no manifest relabels, and when a custom \
        resource there has the Service's name or all its labels, since that may create the pods.",
    hurts: "The Service is accepted and looks healthy, but refuses every connection.",
    remedy: "Make the selector and the pod template's labels agree.",
    exempt: "ExternalName Services, Services with an owner, and selectors with a key that controllers add, such \
        as `statefulset.kubernetes.io/pod-name`, `pod-template-hash` or `job-name`.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    reads: &[
        fields::SERVICES,
        fields::BACKENDS,
        Read::Of(Kind::Service, &["metadata.labels"]),
        Read::Of(Kind::Custom, &["metadata.labels"]),
    ],
    prerequisites: &[Prerequisite::SERVICES, Prerequisite::BACKENDS],
    checks: &[Check::Cluster(check)],
};

/// Labels that pods have and their templates do not.
const ADDED_BY_CONTROLLERS: &[&str] = &[
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "job-name",
    "controller-uid",
    "batch.kubernetes.io/job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
];

/// Custom resources that share a Service's name and labels because they watch it or route to it. They make no pods.
const COMPANIONS: &[&str] = &[
    "ServiceMonitor",
    "PodMonitor",
    "PrometheusRule",
    "VirtualService",
    "DestinationRule",
    "PeerAuthentication",
    "AuthorizationPolicy",
    "HTTPRoute",
    "GRPCRoute",
    "TCPRoute",
    "TLSRoute",
    "Route",
    "IngressRoute",
    "Certificate",
];

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings) {
    let backends = cluster.backends();
    let makers = cluster.custom_resources.iter().filter(|resource| !COMPANIONS.contains(&&*resource.kind));
    let makers = Placed::new(makers.cloned().collect());
    for service in cluster.services.iter().filter(|service| service.selects_pods() && service.meta.owner.is_none()) {
        let Service { meta, selector, labels, .. } = &**service;
        if selector.iter().any(|(key, _)| ADDED_BY_CONTROLLERS.contains(&key))
            || cluster.selected_by(service).next().is_some()
            || meta.unplaced && backends.anywhere().matching(selector).next().is_some()
        {
            continue;
        }
        let has_workloads = backends.beside(meta).next().is_some();
        let unseen =
            (!has_workloads && cluster.scope.covers(Kind::Pod, &meta.namespace).is_none()).then_some(Kind::Pod);
        if let Some(kind) = cluster.undecodable_backend(service).or(unseen) {
            findings.unjudged(meta.source, kind, &meta.namespace);
            continue;
        }
        if !has_workloads {
            continue;
        }
        let mut finding = Finding::on(meta, format!("{meta} selects {selector}, which no pod or workload has"))
            .pointer("/spec/selector")
            .help("make the selector and the pod template's labels agree");
        let near = backends.beside(meta).flat_map(|shelf| shelf.near(selector, &meta.name));
        let miss = near.min_by_key(|backend| remoteness(service, backend));
        // A cluster's Service may well be idle, unless a manifest is about to relabel the pods that it has.
        let is_selected =
            |pod: &Rc<Pod>| pod.meta.namespace == meta.namespace && pod.blueprint.labels.satisfy(selector);
        let loses_its_pods = || miss.is_some_and(|miss| !miss.meta().dumped) && cluster.pods.iter().any(is_selected);
        if meta.dumped && !loses_its_pods() {
            finding = finding.at_most(Severity::Info);
        }
        if let Some(miss) = miss {
            finding =
                finding.party(Party::new(miss.meta(), "nearest", "nearest miss", difference(selector, miss.labels())));
        }
        let maker = makers
            .beside(meta)
            .find_map(|shelf| shelf.named(&meta.name).first().or_else(|| shelf.matching(labels).next()));
        if let Some(maker) = maker {
            finding.message += &format!(", unless a {} creates them", maker.kind);
            finding = finding.at_most(Severity::Info);
        }
        findings.report(finding);
    }
}

/// Fewer wrong labels first, then the Service's namesake, then closer spellings, then a template before its pods.
fn remoteness(service: &Service, backend: &Backend) -> (usize, bool, usize, bool) {
    let found = service.selector.iter().map(|(key, wanted)| (wanted, backend.labels().get(key)));
    let wrong = found.filter(|(wanted, own)| Some(*wanted) != *own);
    let (count, spelling) =
        wrong.fold((0, 0), |(count, sum), (wanted, own)| (count + 1, sum + distance(wanted, own.unwrap_or_default())));
    (count, backend.meta().name != service.meta.name, spelling, matches!(backend, Backend::Pod(_)))
}

fn difference(selector: &Labels, labels: &Labels) -> String {
    let wrong = selector.iter().filter_map(|(key, wanted)| match labels.get(key) {
        None => Some(format!("lacks {key}")),
        Some(own) => (own != wanted).then(|| format!("has {key}={own}")),
    });
    wrong.collect::<Vec<_>>().join(", ")
}
