//! Whether a client can reach the subject of `why`, and what stands between any client and it.
//!
//! With `--from`, `request` finds the client, `destinations` finds where its connections go, and `walk` follows each
//! of them step by step. `dns` does the same for its look-ups, and `suggestion` writes the policy that is missing.
//! Every answer about a Service or a pod also gets the facts of `isolation` and `exposure`.

mod destinations;
mod dns;
mod exposure;
mod isolation;
mod outcome;
mod request;
mod suggestion;
mod walk;
mod wording;

use std::rc::Rc;

use destinations::Target;
pub(super) use isolation::namespaces_of_unseen_peers;
use outcome::Stage;
pub use outcome::{Reach, ReachStep, Reachability};
pub use request::Client;
pub(super) use request::pods_of;
use suggestion::Suggestion;
use walk::Walk;

use super::answer::{Answer, Fact};
use super::diagnosis::{Diagnosis, Health};
use super::inquiry::Inquiry;
use super::service_verdict::ServicePath;
use crate::cluster::{Backend, Labelled};
use crate::model::{Direction, Meta, Pod, Service, Workload};

/// What `--from` asks about.
#[derive(Clone, Copy)]
pub(super) enum Server<'a> {
    Service(&'a Service),
    Pod(&'a Rc<Pod>),
    Workload(&'a Rc<Workload>),
}

impl<'a> Server<'a> {
    fn meta(self) -> &'a Meta {
        match self {
            Self::Service(service) => &service.meta,
            Self::Pod(pod) => &pod.meta,
            Self::Workload(workload) => &workload.meta,
        }
    }
}

/// Adds the way from `client` to `server`. The error says what to pass instead.
pub(super) fn add_way(
    answer: &mut Answer,
    client: &Client,
    server: Server<'_>,
    inquiry: &Inquiry<'_>,
) -> Result<(), String> {
    let cluster = inquiry.cluster;
    let (name, clients) = client.find(server.meta(), inquiry)?;
    let port = client.port.as_ref();
    let target = match server {
        Server::Service(service) => Target::of_service(service, port, &clients[0], cluster)?,
        Server::Pod(pod) => Target::of_pods(vec![Backend::Pod(pod.clone())], port)?,
        Server::Workload(workload) => Target::of_pods(request::pods_of(workload, cluster), port)?,
    };
    let mut suggestion = Suggestion::default();
    let connection = Walk::new(&clients, &target, inquiry)?.run(&mut suggestion);
    let lookup = dns::look_up(&clients, inquiry, &mut suggestion);
    let mut steps = vec![lookup];
    if let Server::Service(service) = server {
        steps.extend(dns::name_step(service, &target, clients[0].meta()));
    }
    let dns = steps.iter().map(|step| step.result);
    let dns = dns.fold(Reachability::Allowed, Reachability::then);
    steps.extend(connection.steps);
    let mut summary = wording::summary(connection.result, dns, &steps);
    // An open way does not help if nothing answers at its end.
    let diagnosis = answer.diagnosis.as_ref();
    if let Some(diagnosis) = diagnosis.filter(|it| matches!(it.state, Health::Down | Health::Idle))
        && connection.result == Reachability::Allowed
    {
        summary += &format!(
            " But {} does not serve. {}",
            server.meta(),
            diagnosis.summary
        );
    }
    answer.reach = Some(Reach {
        client: name.to_string(),
        summary,
        connection: connection.result,
        dns,
        steps,
        suggestion: suggestion.yaml(),
    });

    if let Some(diagnosis) = &mut answer.diagnosis {
        diagnosis.remedy.retain(|step| *step != isolation::remedy());
    }
    isolation::note_unchecked(answer, server.meta());
    if clients
        .iter()
        .any(|it| !cluster.isolating(it, Direction::Egress).is_empty())
    {
        let sentence = "If the nodes cache DNS, a policy must allow the cache's address, and podsane cannot always see one.";
        answer.unchecked.push(sentence.into());
    }
    if target.has_hints {
        let sentence = "Topology hints may keep the client to some of the endpoints. podsane follows all of them.";
        answer.unchecked.push(sentence.into());
    }
    Ok(())
}

/// Worsens the verdict on a Service by what keeps clients from its pods.
pub(super) fn check_service(diagnosis: &mut Diagnosis, service: &Service, inquiry: &Inquiry<'_>) {
    isolation::check_service(diagnosis, service, inquiry.cluster);
    exposure::check_load_balancer(diagnosis, service, inquiry);
    dns::check_cluster_dns(diagnosis, service, inquiry);
}

pub(super) fn add_service_facts(
    answer: &mut Answer,
    path: &ServicePath<'_>,
    inquiry: &Inquiry<'_>,
) {
    let facts = exposure::facts(path, inquiry).into_iter();
    let facts = facts.chain(dns::outage_fact(path.service, inquiry));
    answer.add("exposure", "How clients get to it", facts);
    isolation::add_service_facts(answer, path.service, inquiry.cluster);
    if path.service.meta.from_cluster && dns::cluster_dns(inquiry.cluster).is_none() {
        let sentence =
            "The input does not show cluster DNS, so podsane cannot see whether names resolve.";
        answer.unchecked.push(sentence.into());
    }
}

/// Adds which policies isolate a pod and whether it may look names up, and worsens its verdict by them.
pub(super) fn add_pod_facts(answer: &mut Answer, pod: &Rc<Pod>, inquiry: &Inquiry<'_>) {
    if pod.is_terminal() {
        return;
    }
    let backend = Backend::Pod(pod.clone());
    let mut facts = isolation::pod_facts(answer, &backend, inquiry.cluster);
    let lookup = dns::look_up(
        std::slice::from_ref(&backend),
        inquiry,
        &mut Suggestion::default(),
    );
    // Without any policy to show, the answer has already said that it cannot see them.
    if !facts.is_empty() || lookup.result != Reachability::Unknown {
        let is_stopped = matches!(lookup.result, Reachability::Denied | Reachability::Partly);
        let text = format!(
            "{}: {}",
            Stage::Dns.title(),
            lookup.text.trim_end_matches('.')
        );
        facts.push(Fact::new(text).faulty_if(is_stopped));
    }
    answer.add("policies", "NetworkPolicies and DNS", facts);
    isolation::check_pod(answer, &backend, inquiry.cluster);
}
