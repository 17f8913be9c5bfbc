//! Why an Ingress, a route, a webhook or an APIService does or does not reach its Services.

use rustc_hash::FxHashSet;

use super::answer::{Answer, Fact};
use super::diagnosis::{Cause, Diagnosis, Health};
use super::inquiry::Inquiry;
use super::service::{self, describe_verdict};
use super::service_verdict::ServicePath;
use crate::Finding;
use crate::cluster::view::{Lookup, View};
use crate::model::{Referrer, Refusal, ServiceRef};
use crate::report::remedy::Step;
use crate::report::wording::counted;

/// One Service and port that a referrer sends requests to.
struct RouteBackend<'a> {
    fact: Fact,
    diagnosis: Diagnosis,
    findings: Vec<&'a Finding>,
}

impl RouteBackend<'_> {
    /// A Service that is scaled to zero fails the requests that are sent to it.
    fn fails(&self) -> bool {
        self.diagnosis.state.is_failing() || self.diagnosis.state == Health::Idle
    }
}

pub(super) fn answer(referrer: &Referrer, inquiry: &Inquiry<'_>) -> Answer {
    let meta = &referrer.meta;
    let mut seen = FxHashSet::default();
    let references = referrer
        .references
        .iter()
        .filter(|it| !it.is_unused && seen.insert((&it.namespace, &it.name, &it.port)));
    let backends: Vec<_> = references
        .map(|reference| backend(referrer, reference, inquiry))
        .collect();
    let mut findings = inquiry.findings(|it| it.object == meta.reference() && it.unit == meta.unit);
    findings.extend(backends.iter().flat_map(|backend| &backend.findings));

    let mut answer = Answer::new(meta, diagnose(referrer, &backends), &findings);
    answer.add(
        "services",
        "Its Services",
        backends.into_iter().map(|backend| backend.fact),
    );
    service::note_unchecked(&mut answer, meta, inquiry);
    if meta.kind.is_namespaced() {
        answer.unchecked.push("podsane does not check the controller that serves it, its host names or its certificates.".into());
    }
    answer
}

fn backend<'a>(
    referrer: &'a Referrer,
    reference: &'a ServiceRef,
    inquiry: &'a Inquiry<'a>,
) -> RouteBackend<'a> {
    let cluster = inquiry.cluster;
    let without_service = |state: Health, text: String| RouteBackend {
        fact: Fact::new(text.clone()).faulty_if(state.is_failing()),
        diagnosis: Diagnosis {
            remedy: Vec::from_iter(
                state
                    .is_failing()
                    .then(|| Step::advice("correct the name or the port of the backend")),
            ),
            ..Diagnosis::new(state, text)
        },
        findings: Vec::new(),
    };
    let groups = cluster.referred_services(&referrer.meta, reference);
    let Some(service) = groups.iter().flatten().next().copied() else {
        let namespace = cluster.placement_of(&referrer.meta, reference).namespace;
        let name = format!("Service {namespace}/{}", reference.name);
        return match cluster.service(namespace, &reference.name, None) {
            Lookup::Absent(_) if referrer.meta.from_cluster => {
                without_service(Health::Down, format!("{name} does not exist."))
            }
            _ => without_service(Health::Unknown, format!("{name} is not in the input.")),
        };
    };
    if let Some(port) = reference
        .port
        .as_ref()
        .filter(|port| !service.has_port(port))
    {
        let own: Vec<_> = service.ports.iter().map(|port| port.describe()).collect();
        return without_service(
            Health::Down,
            format!(
                "{} has no port {port}. It has {}.",
                service.meta,
                own.join(", ")
            ),
        );
    }
    let path = ServicePath::new(service, inquiry);
    let diagnosis = path.diagnose();
    RouteBackend {
        fact: describe_verdict(service, &diagnosis),
        diagnosis,
        findings: path.findings,
    }
}

fn diagnose(referrer: &Referrer, backends: &[RouteBackend<'_>]) -> Diagnosis {
    let mut diagnosis = by_backends(backends);
    if let Some(Refusal {
        is_total,
        explanation,
    }) = &referrer.refusal
    {
        if *is_total {
            diagnosis.worsen(Health::Down, "No Gateway accepts it.", None);
        } else if backends.len() == 1 && &*explanation.reason == "RefNotPermitted" {
            diagnosis.worsen(Health::Down, "It may not use its backend.", None);
        } else {
            diagnosis.worsen(
                Health::Degraded,
                "A Gateway refuses it or one of its backends.",
                None,
            );
        }
        let text = format!("Its Gateway reports {}.", explanation.reason);
        diagnosis.add_cause(Cause::new(text).quoting(explanation));
    }
    for backend in backends.iter().filter(|it| it.fails()) {
        diagnosis.add_cause(Cause::new(backend.fact.text.clone()));
        diagnosis.adopt(backend.diagnosis.clone());
    }
    diagnosis
}

fn by_backends(backends: &[RouteBackend<'_>]) -> Diagnosis {
    let count = |state: Health| {
        backends
            .iter()
            .filter(|it| it.diagnosis.state == state)
            .count()
    };
    let total = backends.len();
    let share = |count: usize| match total {
        1 => "its backend".to_owned(),
        _ => format!("{count} of its {total} backends"),
    };
    let unreachable = count(Health::Down) + count(Health::Idle);
    let degraded = count(Health::Degraded);
    let unknown = count(Health::Unknown);
    let (state, summary) = if total == 0 {
        (Health::Unknown, "It sends requests to no Service.".into())
    } else if count(Health::Idle) == total {
        (
            Health::Idle,
            "All that it sends requests to is scaled to zero.".into(),
        )
    } else if unreachable > 0 {
        let state = if unreachable == total {
            Health::Down
        } else {
            Health::Degraded
        };
        (state, format!("Requests to {} fail.", share(unreachable)))
    } else if degraded > 0 {
        (
            Health::Degraded,
            format!("Some requests to {} may fail.", share(degraded)),
        )
    } else if unknown > 0 {
        (
            Health::Unknown,
            format!("The input shows too little of {}.", share(unknown)),
        )
    } else {
        (
            Health::NoFaultFound,
            format!("It names {}.", counted(total, "backend")),
        )
    };
    let failing = backends.iter().filter(|it| it.fails());
    Diagnosis {
        since: failing.map(|it| it.diagnosis.since).max().flatten(),
        ..Diagnosis::new(state, summary)
    }
}
