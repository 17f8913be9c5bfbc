//! Why pods are missing or not Ready, in Kubernetes' own words: statuses, conditions and Events.

use super::diagnosis::{Cause, Diagnosis};
use crate::Kind;
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::{Event, Explanation, Fingerprint, Meta, Pod, Termination, Workload};
use crate::report::remedy::{Step, quoted};
use crate::report::wording::counted;
use crate::rules::shared::replicas::Replicas;
use crate::rules::shared::trouble::{Problem, Trouble, describe_exit, is_starting};
use crate::value::timestamp::Timestamp;

/// The Events that lead up to a failure come a little before it.
const LEAD_UP_SECONDS: i64 = 300;
/// A Ready pod's restart is worth a line for this long.
const NOTABLE_SECONDS: u64 = 3600;
/// A container with this many restarts, the last of them this recent, is Ready only between crashes.
const FLAPPING_RESTARTS: usize = 10;
const FLAPPING_SECONDS: u64 = 900;

/// Whether `pod` can take requests: it is Ready, and its node still reports.
pub(super) fn can_serve(pod: &Pod, cluster: &Cluster) -> bool {
    pod.ready && !pod.is_terminal() && cluster.node_of(pod).is_none_or(|node| !node.lost)
}

/// The pods that can take requests and have not been told to stop.
pub(super) fn count_ready(replicas: &Replicas<'_>, cluster: &Cluster) -> usize {
    let pods = replicas.pods.iter();
    pods.filter(|pod| pod.is_active() && can_serve(pod, cluster))
        .count()
}

/// Adds all that keeps `replicas` from having as many Ready pods as are wanted.
pub(super) fn explain_replicas(
    diagnosis: &mut Diagnosis,
    replicas: &Replicas<'_>,
    cluster: &Cluster,
    context: &Context<'_>,
) {
    if replicas.active().count() < replicas.wanted() {
        for workload in replicas.wanting() {
            explain_missing_pods(diagnosis, workload, cluster, context);
        }
    }
    let unready = replicas.active().filter(|pod| !can_serve(pod, cluster));
    explain_unready(diagnosis, unready.collect(), cluster, context);
    if replicas.active().next().is_none() {
        explain_ended(diagnosis, &replicas.pods, context);
    }
    let ready = replicas.active().filter(|pod| can_serve(pod, cluster));
    explain_restarts(diagnosis, ready.collect(), context);
}

fn explain_missing_pods(
    diagnosis: &mut Diagnosis,
    workload: &Workload,
    cluster: &Cluster,
    context: &Context<'_>,
) {
    // A Deployment's ReplicaSet gets the Events, but the Deployment copies its failure into a condition.
    let warning = || {
        newest_warning(&workload.meta, None, cluster)?
            .warning
            .as_ref()
    };
    let Some(failure) = workload.failure.as_ref().or_else(warning) else {
        return;
    };
    let text = format!("{} lacks pods ({}).", workload.meta, failure.reason);
    diagnosis.add_cause(Cause::new(text).quoting(failure));
    diagnosis.add_step(Step::command(
        "read why the workload lacks pods",
        context.kubectl.on("describe", &[workload.meta.reference()]),
    ));
}

pub(super) fn explain_unready(
    diagnosis: &mut Diagnosis,
    pods: Vec<&Pod>,
    cluster: &Cluster,
    context: &Context<'_>,
) {
    // A pod that starts with no error but has a Warning, such as a failed mount, will not start by itself.
    let (starting, failing): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| {
        is_starting(pod, context) && newest_warning(&pod.meta, None, cluster).is_none()
    });
    for trouble in Trouble::of_all(failing.into_iter(), context) {
        let text = format!("{} {}", pods_are(&trouble.pods), trouble.describe());
        diagnosis.add_cause(with_details(text, &trouble, cluster));
        diagnosis.add_step(trouble.remedy(context));
    }
    if !starting.is_empty() {
        diagnosis.add_cause(Cause::new(format!(
            "{} still starting.",
            pods_are(&starting)
        )));
    }
}

/// Ends the sentence `text`, and quotes what the status or the newest Warning of one of the pods says.
fn with_details(text: String, trouble: &Trouble<'_>, cluster: &Cluster) -> Cause {
    let has_message = |explanation: &&Explanation| !explanation.message.is_empty();
    let pod = trouble.pods[0];
    let status = match trouble.problem {
        Problem::LostNode => return Cause::new(text + "."),
        Problem::Unscheduled => pod.extras().and_then(|it| it.unscheduled.as_ref()),
        // The message of CrashLoopBackOff only repeats the reason.
        Problem::Crash | Problem::OutOfMemory => None,
        _ => pod.waiting(),
    };
    let status = status.filter(has_message);
    let warnings = trouble.pods.iter().filter_map(|pod| {
        let event = newest_warning(&pod.meta, pod.ready_changed, cluster)?;
        let is_outdated =
            pod.node.is_some() && &*event.warning.as_ref()?.reason == "FailedScheduling";
        (!is_outdated).then_some(event)
    });
    let warning = warnings
        .max_by_key(|event| event.last)
        .and_then(|event| event.warning.as_ref());
    match (status, warning) {
        // The status of an image that cannot be pulled says less than the Event of the failed pull.
        (Some(status), warning) if warning.is_none() || trouble.problem != Problem::Image => {
            Cause::new(text + ".").quoting(status)
        }
        (_, Some(warning)) => Cause::new(format!(
            "{text}. The newest Warning has the reason {}.",
            warning.reason
        ))
        .quoting(warning),
        (_, None) => Cause::new(text + "."),
    }
}

/// The newest Warning about this very object, and not about an earlier one of its name. With `since`, one from
/// before the failure that began then does not count.
pub(super) fn newest_warning<'a>(
    meta: &Meta,
    since: Option<Timestamp>,
    cluster: &'a Cluster,
) -> Option<&'a Event> {
    let earliest = meta.created.max(since.map(|time| time - LEAD_UP_SECONDS));
    let is_about_it = |event: &Event| {
        // The kubelet gives a node's name as its uid.
        let is_same = meta.kind == Kind::Node || !Fingerprint::differ(meta.uid, event.object_uid);
        is_same && (event.last.is_none() || event.last >= earliest)
    };
    // Of a failure that repeats, the kubelet also reports that it waits. Those Events name no cause.
    let tells_cause = |warning: &Explanation| {
        &*warning.reason != "BackOff"
            && !matches!(
                &*warning.message,
                "Error: ImagePullBackOff" | "Error: ErrImagePull"
            )
    };
    let events = cluster
        .events_of(&meta.reference())
        .iter()
        .map(|event| &**event);
    events
        .filter(|event| event.warning.as_ref().is_some_and(tells_cause) && is_about_it(event))
        .max_by_key(|event| event.last)
}

/// Tells of the pods that have finished or are terminating.
fn explain_ended(diagnosis: &mut Diagnosis, pods: &[&Pod], context: &Context<'_>) {
    let finished: Vec<_> = pods
        .iter()
        .copied()
        .filter(|pod| pod.is_terminal())
        .collect();
    if let Some(last) = finished.iter().max_by_key(|pod| pod.finished()) {
        let exit = last
            .termination()
            .and_then(describe_exit)
            .map(|exit| format!(", {exit}"));
        let text = format!(
            "{} no longer running ({}{}).",
            pods_are(&finished),
            last.state(),
            exit.unwrap_or_default()
        );
        diagnosis.add_cause(Cause::new(text));
        let describe = context.kubectl.on("describe", &[last.meta.reference()]);
        if diagnosis.remedy.is_empty() {
            diagnosis.add_step(Step::command("read why the pod ended", describe));
        }
    }
    let terminating = pods
        .iter()
        .copied()
        .filter(|pod| !pod.is_terminal() && pod.meta.is_terminating());
    let terminating: Vec<_> = terminating.collect();
    if !terminating.is_empty() {
        diagnosis.add_cause(Cause::new(format!(
            "{} terminating.",
            pods_are(&terminating)
        )));
    }
}

/// Tells of Ready pods that were restarted lately, since they may fail again.
pub(super) fn explain_restarts(
    diagnosis: &mut Diagnosis,
    mut pods: Vec<&Pod>,
    context: &Context<'_>,
) {
    pods.retain(|pod| recent_restart(pod, NOTABLE_SECONDS, context).is_some());
    let terminations = pods
        .iter()
        .filter_map(|pod| Some((*pod, pod.termination()?)));
    let Some((pod, worst)) = terminations.max_by_key(|(_, termination)| termination.restarts)
    else {
        return;
    };
    let mut details: Vec<_> = describe_exit(worst).into_iter().collect();
    details.push(counted(worst.restarts, "restart"));
    let text = format!(
        "{} Ready now, after a restart in the last hour ({}).",
        pods_are(&pods),
        details.join(", ")
    );
    diagnosis.add_cause(Cause::new(text));
    let logs = context.kubectl.on("logs", &[pod.meta.reference()]);
    diagnosis.add_step(Step::command(
        "read the log of the run that ended",
        format!("{logs} --container={} --previous", quoted(&worst.container)),
    ));
}

/// Whether a Ready pod is Ready only between crashes.
pub(super) fn is_flapping(pod: &Pod, context: &Context<'_>) -> bool {
    recent_restart(pod, FLAPPING_SECONDS, context)
        .is_some_and(|it| it.restarts >= FLAPPING_RESTARTS && it.was_brief)
}

fn recent_restart<'a>(
    pod: &'a Pod,
    seconds: u64,
    context: &Context<'_>,
) -> Option<&'a Termination> {
    let termination = pod.termination().filter(|it| it.restarts > 0)?;
    (!context.clock.has_lasted(termination.finished?, seconds)).then_some(termination)
}

/// As in "Pod web-0 is" or "3 pods are".
fn pods_are(pods: &[&Pod]) -> String {
    match pods {
        [only] => format!("Pod {} is", only.meta.name),
        _ => format!("{} pods are", pods.len()),
    }
}
