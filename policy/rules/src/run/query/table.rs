//! Answers `why` from the rows of kubectl's tables. They tell what is so, and seldom why.

use std::net::IpAddr;

use super::answer::{Answer, Fact};
use super::diagnosis::{Cause, Diagnosis, Health, is_fault, ready_count};
use super::inquiry::Inquiry;
use super::subject::{Subject, choices};
use crate::cluster::Cluster;
use crate::cluster::tables::{ShownService, Tables};
use crate::model::{EndpointsRow, Meta, Node, PodRow};
use crate::report::wording::counted;
use crate::rules::prerequisite::collect_command;
use crate::rules::shared::listed_address::stale_addresses;
use crate::rules::shared::shown_service::differences;
use crate::value::kind::KINDS;
use crate::{Finding, Kind, ObjectRef};

/// Tells whether only tables show the objects of this kind. Endpoints show their Service too.
pub(super) fn is_only_source(kind: Kind, cluster: &Cluster) -> bool {
    let has_endpoints = kind == Kind::Service && !cluster.endpoints_rows.is_empty();
    !cluster.scope.has_objects(kind) && (cluster.scope.has_rows(kind) || has_endpoints)
}

/// Tells whether the subject is a whole Service whose pods and endpoints only tables show.
pub(super) fn has_only_rows_behind(subject: &Subject, cluster: &Cluster) -> bool {
    let is_it = |service: &ShownService<'_>| is_subject(subject, &service.reference());
    let has_only_rows = cluster.pods.is_empty() && cluster.sets.is_empty();
    subject.kind == Kind::Service
        && has_only_rows
        && Tables::new(cluster).services.iter().any(is_it)
}

fn is_subject(subject: &Subject, object: &ObjectRef) -> bool {
    let namespace = subject.namespace.as_deref();
    *object.name == *subject.name && namespace.is_none_or(|it| it == object.namespace())
}

pub(super) fn answer(subject: &Subject, inquiry: &Inquiry<'_>) -> Result<Answer, String> {
    let cluster = inquiry.cluster;
    let tables = Tables::new(cluster);
    let mut answer = match subject.kind {
        Kind::Service => {
            let service = find(subject, &tables.services, ShownService::reference)?;
            service_answer(service, &tables, inquiry)
        }
        Kind::Pod => {
            let row = find(subject, &cluster.pod_table, |row| row.pod.meta.reference())?;
            pod_answer(row, inquiry)
        }
        _ => node_answer(
            find(subject, &cluster.node_rows, |node| node.meta.reference())?,
            inquiry,
        ),
    };
    let sentence =
        "A table shows few fields, so podsane cannot see the ports, the probes or the Warnings.";
    answer.unchecked.insert(0, sentence.into());
    let kinds = [
        &[
            Kind::Pod,
            Kind::Node,
            Kind::Service,
            Kind::Event,
            Kind::Deployment,
        ],
        KINDS.sets,
    ]
    .concat();
    let command = collect_command(&kinds, None, inquiry.context.kubectl);
    answer
        .notes
        .push(format!("to see more, pass the output of `{command}`").into());
    Ok(answer)
}

fn find<'r, T>(
    subject: &Subject,
    rows: &'r [T],
    name_of: impl Fn(&T) -> ObjectRef,
) -> Result<&'r T, String> {
    let is_it = |row: &&T| is_subject(subject, &name_of(row));
    let found: Vec<_> = rows.iter().filter(is_it).collect();
    let Subject { kind, name, .. } = subject;
    match found[..] {
        [row] => Ok(row),
        [] => {
            let mut shown: Vec<_> = rows.iter().map(|row| name_of(row).to_string()).collect();
            shown.sort();
            Err(format!(
                "the tables do not show that {}; they show {}",
                kind.name(),
                choices(shown)
            ))
        }
        _ => {
            let mut namespaces: Vec<_> = found
                .iter()
                .map(|row| name_of(row).namespace().to_owned())
                .collect();
            namespaces.sort();
            Err(format!(
                "there is a {} {name} in {}; choose one with -n",
                kind.name(),
                choices(namespaces)
            ))
        }
    }
}

fn service_answer<'a>(
    service: &ShownService<'a>,
    tables: &Tables<'a>,
    inquiry: &Inquiry<'_>,
) -> Answer {
    let pods = pods_of(service, tables);
    let own = service.reference();
    let metas = service
        .endpoints
        .iter()
        .map(|row| &row.meta)
        .chain(pods.iter().map(|row| &row.pod.meta));
    let mut parts: Vec<_> = metas.map(Meta::reference).chain([own.clone()]).collect();
    parts.sort();
    let findings = inquiry.findings(|finding| {
        parts.binary_search(&finding.object).is_ok()
            || finding.related.iter().any(|it| it.object == own)
    });

    let mut diagnosis = diagnose(service, &pods, tables);
    if findings.iter().any(|finding| is_fault(finding)) {
        diagnosis.worsen(Health::Degraded, "The tables show a fault.", None);
    }
    for row in pods.iter().filter(|row| !row.is_ready()) {
        diagnosis.add_cause(Cause::new(format!("{}.", describe_pod(row))));
    }
    diagnosis.add_findings(&findings);

    let mut answer = Answer::new(service.meta, diagnosis, &findings);
    answer.subject = own.to_string();
    answer.add("service", "Service", overview(service));
    let pod_fact =
        |row: &&PodRow| Fact::about(&row.pod.meta, describe_pod(row)).faulty_if(!row.is_ready());
    answer.add("pods", "Its pods", pods.iter().map(pod_fact));
    let nearest = tables
        .nearest_pod(service)
        .filter(|_| pods.is_empty())
        .map(|row| {
            Fact::about(
                &row.pod.meta,
                format!("{}, which {}", row.pod.meta, differences(service, row)),
            )
        });
    answer.add("nearest", "Nearest to its selector", nearest);
    answer.add(
        "endpoints",
        "Endpoints",
        service.endpoints.iter().map(|row| endpoints_fact(row)),
    );
    answer.unchecked = unchecked(service, tables);
    answer
}

/// Lists the running pods that the selector matches, or that have one of the listed addresses.
fn pods_of<'a>(service: &ShownService<'a>, tables: &Tables<'a>) -> Vec<&'a PodRow> {
    let stale: Vec<_> = stale_addresses(service, tables)
        .iter()
        .map(|it| it.ip)
        .collect();
    let listed = service
        .endpoints
        .iter()
        .flat_map(|row| &row.ips)
        .filter(|ip| !stale.contains(ip));
    let mut pods = tables.selected_pods(service);
    pods.extend(listed.flat_map(|&ip| tables.pods_at(ip)));
    pods.retain(|row| !row.has_finished() && *row.pod.meta.namespace == *service.namespace);
    pods.sort_by(|a, b| a.pod.meta.name.cmp(&b.pod.meta.name));
    pods.dedup_by(|a, b| std::ptr::eq(*a, *b));
    pods
}

fn diagnose<'a>(service: &ShownService<'a>, pods: &[&PodRow], tables: &Tables<'a>) -> Diagnosis {
    let ready = pods.iter().filter(|row| row.is_ready()).count();
    let count = format!("In the table, {}.", ready_count(ready, pods.len()));
    let shows_all_pods = service.selects_pods() && tables.shows_all_labels(service.namespace);
    let may_have_backend = service.has_ready_endpoint() || !shows_all_pods;
    if service.is_external_name() {
        Diagnosis::new(
            Health::Unknown,
            "It is an ExternalName Service: a DNS name, with no backends.",
        )
    } else if service.has_no_ready_endpoint() {
        Diagnosis::new(Health::Down, "It has no ready endpoint.")
    } else if !may_have_backend && pods.is_empty() {
        Diagnosis::new(Health::Down, "Its selector matches no pod.")
    } else if !may_have_backend && ready == 0 {
        Diagnosis::new(Health::Down, count)
    } else if ready < pods.len() {
        Diagnosis::new(Health::Degraded, count)
    } else if service.endpoints.is_empty() {
        Diagnosis::new(Health::Unknown, "The tables do not show its endpoints.")
    } else if pods.is_empty() {
        Diagnosis::new(
            Health::Unknown,
            "It has endpoints, and the tables do not show their pods.",
        )
    } else if !stale_addresses(service, tables).is_empty() {
        Diagnosis::new(
            Health::Unknown,
            "It lists an address that the tables show for none of its pods.",
        )
    } else {
        Diagnosis::new(Health::NoFaultFound, count)
    }
}

fn unchecked<'a>(service: &ShownService<'a>, tables: &Tables<'a>) -> Vec<String> {
    let sentences = [
        (
            service.selector.is_none(),
            "No table shows its selector. Add `kubectl get services -o wide`.",
        ),
        (
            service.endpoints.is_empty(),
            "No table shows its endpoints. Add `kubectl get endpoints`.",
        ),
        (
            !tables.shows_all_labels(service.namespace)
                || !tables.shows_all_addresses(service.namespace),
            "The tables may not show all its pods. Add `kubectl get pods -o wide --show-labels`, with that command.",
        ),
        (
            service.endpoints.iter().any(|row| row.is_shortened),
            "kubectl shows only three of its endpoints, so podsane cannot see the others.",
        ),
        (
            service.has_no_ready_endpoint(),
            "podsane cannot see whether it is scaled to zero.",
        ),
    ];
    let true_ones = sentences.into_iter().filter(|(is_true, _)| *is_true);
    true_ones.map(|(_, sentence)| sentence.into()).collect()
}

fn overview(service: &ShownService<'_>) -> Option<Fact> {
    let mut parts = Vec::new();
    if let Some(row) = service.row {
        parts.push(format!("type {}", row.exposure));
        let ips = row.cluster_ip.iter().chain(&row.external_ips);
        parts.extend(ips.map(|ip| format!("at {ip}")));
    }
    let selector = service.selector.filter(|selector| !selector.is_empty());
    parts.extend(selector.map(|selector| format!("selects {selector}")));
    let is_pending = service.row.is_some_and(|row| row.is_pending);
    parts.extend(is_pending.then(|| "its load balancer has no address".into()));
    (!parts.is_empty()).then(|| Fact::about(service.meta, parts.join(", ")).faulty_if(is_pending))
}

fn endpoints_fact(row: &EndpointsRow) -> Fact {
    let ips: Vec<_> = row.ips.iter().map(IpAddr::to_string).collect();
    let listed = match (&ips[..], row.is_shortened) {
        ([], _) if row.has_only_unready => "only addresses that are not ready".into(),
        ([], _) if row.has_entries => "names, and no addresses".into(),
        ([], _) => "nothing".into(),
        (_, true) => format!("{} and perhaps more", ips.join(", ")),
        (_, false) => ips.join(", "),
    };
    Fact::about(&row.meta, format!("{} lists {listed}", row.meta)).faulty_if(!row.has_entries)
}

fn describe_pod(row: &PodRow) -> String {
    format!("{} is {}", row.pod.meta, describe_state(row))
}

fn describe_state(row: &PodRow) -> String {
    let mut text = row.pod.state();
    text.extend(row.pod.ips().map(|ip| format!(" at {ip}")));
    if !row.containers_ready.is_empty() {
        text += &format!(", with {} containers ready", row.containers_ready);
    }
    text
}

fn pod_answer(row: &PodRow, inquiry: &Inquiry<'_>) -> Answer {
    let state = match row.status() {
        "Completed" | "Succeeded" => Health::Idle,
        _ if row.containers_ready.is_empty() => Health::Unknown,
        _ if row.is_ready() => Health::NoFaultFound,
        _ => Health::Down,
    };
    let diagnosis = Diagnosis::new(state, format!("It is {}.", describe_state(row)));
    with_findings(&row.pod.meta, diagnosis, row.pod.ips(), inquiry)
}

fn node_answer(node: &Node, inquiry: &Inquiry<'_>) -> Answer {
    let pods = inquiry
        .cluster
        .pod_rows
        .iter()
        .filter(|pod| pod.node.as_ref() == Some(&node.meta.name));
    let summary = format!(
        "The tables show {} on it, and not its conditions.",
        counted(pods.count(), "pod")
    );
    with_findings(
        &node.meta,
        Diagnosis::new(Health::Unknown, summary),
        node.ips(),
        inquiry,
    )
}

/// Adds the findings about a pod or a node, and all that has to do with its addresses.
fn with_findings(
    meta: &Meta,
    mut diagnosis: Diagnosis,
    ips: impl Iterator<Item = IpAddr>,
    inquiry: &Inquiry<'_>,
) -> Answer {
    let own = meta.reference();
    let concerns = |finding: &Finding| {
        finding.object == own || finding.related.iter().any(|it| it.object == own)
    };
    let findings = inquiry.findings(concerns);
    if findings
        .iter()
        .any(|finding| is_fault(finding) && finding.object == own)
    {
        diagnosis.worsen(Health::Degraded, "The tables show a fault.", None);
    }
    diagnosis.add_findings(&findings);
    let mut answer = Answer::new(meta, diagnosis, &findings);
    let mut facts = Vec::new();
    for ip in ips {
        let others = super::ip::related(ip, inquiry.cluster)
            .into_iter()
            .filter(|it| it.object != own);
        facts.extend(others.map(|related| Fact::of_address(ip, related)));
    }
    answer.add("addresses", "Its addresses", facts);
    answer
}
