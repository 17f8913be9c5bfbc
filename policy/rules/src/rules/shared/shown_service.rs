//! Why a Service gets no traffic, as far as kubectl's tables show it.

use super::label_keys::names_variant;
use crate::cluster::tables::{ShownService, Tables, unmatched};
use crate::model::PodRow;
use crate::report::collector::Findings;
use crate::report::finding::MAX_RELATED;
use crate::report::wording::{is_close, listed};
use crate::{Kind, Severity};

/// A pod or a Service that is younger than this may only be starting.
const STARTING_SECONDS: i64 = 300;

/// Reports each Service whose selector matches no pod, while a pod nearly matches.
pub(crate) fn report_near_misses(tables: &Tables<'_>, findings: &mut Findings<'_>) {
    for service in &tables.services {
        let Some((row, selector)) = near_miss(service, tables).zip(service.selector) else {
            continue;
        };
        let message = format!(
            "{} selects {selector}, which no pod in the table has",
            service.reference()
        );
        let nearest =
            row.pod
                .meta
                .related("near-miss", "nearly matches", differences(service, row));
        findings.report(
            service
                .finding(message)
                .related(nearest)
                .impact(true, "it has no backend")
                .at_most(Severity::Warning)
                .advice("make the selector and the pod template's labels agree"),
        );
    }
}

/// Finds a pod that the selector was surely meant for, if the tables show that it matches none.
fn near_miss<'a>(service: &ShownService<'a>, tables: &Tables<'a>) -> Option<&'a PodRow> {
    let matches_none = match service.endpoints[..] {
        [] => tables.shows_all_labels(service.namespace),
        _ => service
            .endpoints
            .iter()
            .all(|row| !row.has_entries && !row.has_only_unready),
    };
    if !service.selects_pods() || !matches_none || !tables.selected_pods(service).is_empty() {
        return None;
    }
    let row = tables.nearest_pod(service)?;
    let selector = service.selector?;
    let labels = row.labels()?;
    let [(key, wanted)] = unmatched(selector, row)[..] else {
        return None;
    };
    let is_slip = match labels.get(key) {
        // Another value is a canary's or a standby's, unless it is a slip of the pen or the only
        // label.
        Some(own) => {
            !names_variant(wanted) && (is_close(own, wanted) || selector.iter().count() == 1)
        }
        None => !names_variant(wanted),
    };
    let has_own_service = tables.services_in(service.namespace).iter().any(|other| {
        other.selects_pods()
            && other
                .selector
                .is_some_and(|selector| labels.satisfy(selector))
    });
    (is_slip && !has_own_service).then_some(row)
}

/// Says how a pod's labels differ from the Service's selector, as in "has app=web-app and has no
/// label tier".
pub(crate) fn differences(service: &ShownService<'_>, row: &PodRow) -> String {
    let describe = |(key, _): (&str, &str)| match row.pod.template.labels.get(key) {
        Some(own) => format!("has {key}={own}"),
        None => format!("has no label {key}"),
    };
    let wrong = service
        .selector
        .into_iter()
        .flat_map(|selector| unmatched(selector, row));
    listed(&wrong.map(describe).collect::<Vec<_>>(), "and")
}

/// Reports each Service whose endpoints have no ready address, or whose pods are all not ready.
pub(crate) fn report_no_ready_backend(tables: &Tables<'_>, findings: &mut Findings<'_>) {
    for service in &tables.services {
        let mut pods = tables.selected_pods(service);
        pods.retain(|row| !row.has_finished());
        let is_hand_written = service.selector.is_some_and(|selector| selector.is_empty());
        if service.is_external_name() || is_hand_written || near_miss(service, tables).is_some() {
            continue;
        }
        let name = service.reference();
        // A headless Service often publishes pods that are not ready, and no table shows that.
        let is_headless = service.row.is_some_and(|row| row.cluster_ip.is_none());
        let has_no_ready_pod =
            !is_headless && !pods.is_empty() && !pods.iter().any(|row| row.is_ready());
        let message = if service.has_no_ready_endpoint() {
            format!("{name} has no ready endpoint")
        } else if has_no_ready_pod
            && tables.shows_all_labels(service.namespace)
            && !service.has_ready_endpoint()
        {
            format!("no pod of {name} is ready")
        } else {
            continue;
        };
        let level = if is_unexpected(service, &pods, tables) {
            Severity::Warning
        } else {
            Severity::Info
        };
        let mut finding = service
            .finding(message)
            .impact(true, "it has no backend")
            .at_most(level);
        for row in pods.iter().take(MAX_RELATED) {
            finding = finding.related(row.pod.related("backend", "selects"));
        }
        findings.report(finding.advice(
            "unless it is scaled to zero, find the cause with `podsane why` and the output of \
             `kubectl get services,endpointslices,pods,deployments,events -o json`",
        ));
    }
}

/// Tells whether the Service should have a backend by now, for all that the tables show.
fn is_unexpected<'a>(service: &ShownService<'a>, pods: &[&PodRow], tables: &Tables<'a>) -> bool {
    let is_young = |age: Option<i64>| age.is_some_and(|age| age < STARTING_SECONDS);
    let is_starting = |row: &&PodRow| {
        is_young(row.age)
            && matches!(
                row.status(),
                "Running" | "Pending" | "ContainerCreating" | "PodInitializing"
            )
    };
    if !pods.is_empty() {
        return !pods.iter().all(is_starting);
    }
    if service.endpoints.iter().any(|row| row.has_only_unready) {
        return !service.endpoints.iter().all(|row| is_young(row.age));
    }
    // Old control planes keep empty Endpoints with no Service there, as the locks of their leader
    // elections.
    let may_be_lock = service.meta.kind != Kind::Service && service.namespace == "kube-system";
    // Nothing runs that resembles its pods, or what does has a Service of its own.
    let is_idle = service.selects_pods() && tables.shows_all_labels(service.namespace);
    let is_new = is_young(service.row.and_then(|row| row.age))
        || service.endpoints.iter().all(|row| is_young(row.age));
    !may_be_lock && !is_idle && !is_new
}
