//! Why an Ingress, a route, a webhook or an APIService does or does not reach its Services.

use rustc_hash::FxHashSet;

use super::answer::{Answer, Fact};
use super::diagnosis::{Cause, Diagnosis, Health};
use super::inquiry::{Inquiry, Source};
use super::service::{self, describe_verdict};
use super::service_verdict::ServicePath;
use crate::cluster::view::{Lookup, View};
use crate::model::{Referrer, ServiceRef};
use crate::report::remedy::Step;
use crate::report::wording::counted;
use crate::{Finding, Kind};

/// One Service and port that a referrer sends requests to.
struct RouteBackend<'a> {
    fact: Fact,
    diagnosis: Diagnosis,
    findings: Vec<&'a Finding>,
}

pub(super) fn answer(referrer: &Referrer, inquiry: &Inquiry<'_>) -> Answer {
    let meta = &referrer.meta;
    let mut seen = FxHashSet::default();
    let references = referrer
        .references
        .iter()
        .filter(|it| seen.insert((&it.namespace, &it.name, &it.port)));
    let backends: Vec<_> = references
        .map(|reference| backend(referrer, reference, inquiry))
        .collect();
    let mut findings = inquiry.findings(|it| it.object == meta.reference() && it.unit == meta.unit);
    findings.extend(backends.iter().flat_map(|backend| &backend.findings));

    let mut answer = Answer::new(meta, diagnose(&backends), &findings);
    answer.add(
        "services",
        "Its Services",
        backends.into_iter().map(|backend| backend.fact),
    );
    inquiry.note_unchecked(
        &mut answer,
        &[Source {
            kinds: &[Kind::Service],
            shows: "its Services",
        }],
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

fn diagnose(backends: &[RouteBackend<'_>]) -> Diagnosis {
    let count = |state: Health| {
        backends
            .iter()
            .filter(|it| it.diagnosis.state == state)
            .count()
    };
    let total = backends.len();
    let of_all = |count: usize, rest: &str| match count {
        _ if total == 1 => format!("Its backend is {rest}."),
        1 => format!("1 of its {total} backends is {rest}."),
        _ => format!("{count} of its {total} backends are {rest}."),
    };
    let down = count(Health::Down);
    let idle = count(Health::Idle);
    let (state, summary) = match () {
        () if total == 0 => (Health::Unknown, "It names no Service.".into()),
        () if idle == total => (Health::Idle, of_all(idle, "scaled to zero")),
        () if down + idle == total => (Health::Down, of_all(down, "down")),
        () if down > 0 => (Health::Degraded, of_all(down, "down")),
        () if count(Health::Degraded) > 0 => (
            Health::Degraded,
            of_all(count(Health::Degraded), "degraded"),
        ),
        () if count(Health::Unknown) > 0 => (
            Health::Unknown,
            of_all(count(Health::Unknown), "not fully shown by the input"),
        ),
        // The idle side of a canary or of a blue-green pair gets no requests.
        () => (
            Health::NoFaultFound,
            format!(
                "It sends requests to {} with ready pods.",
                counted(total - idle, "backend")
            ),
        ),
    };
    let mut diagnosis = Diagnosis::new(state, summary);
    let failing = || backends.iter().filter(|it| it.diagnosis.state.is_failing());
    diagnosis.since = failing().map(|it| it.diagnosis.since).max().flatten();
    for backend in failing() {
        diagnosis.add_cause(Cause::new(backend.fact.text.clone()));
        diagnosis.adopt(backend.diagnosis.clone());
    }
    diagnosis
}
