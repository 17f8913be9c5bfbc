//! Reads a source, and has every policy scan it or answer a question about it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use podsane_engine::contract::{Answer, Finding, Outcome, Question, Run, Severity};
use podsane_engine::guest::Arrival;
use podsane_engine::policy::{Policies, Policy};
use podsane_objects::object::Object;
use podsane_objects::store::Snapshot;

use crate::live::LiveReading;
use crate::source::{Reading, Source};

/// Long enough for a controller that is merely behind, which takes tens of milliseconds.
const PAUSE_BEFORE_SECOND_READ: Duration = Duration::from_secs(1);

/// What one policy made of one snapshot, whose positions are the ids in the result.
pub struct PolicyResult<T> {
    pub policy: Arc<Policy>,
    pub snapshot: Arc<Snapshot>,
    pub result: Result<T>,
}

type Judged<T> = (Reading, Vec<PolicyResult<T>>);

pub fn scan(source: &Source, policies: &Policies) -> Result<Judged<Outcome>> {
    let Some(cluster) = &source.cluster else {
        let (reading, scans) = scan_while_reading(source, policies);
        return source.check_history(&reading).map(|()| (reading, scans));
    };
    let mut live = LiveReading::connect(source, cluster, &policies.selection)?;
    live.read_all(source.namespace.as_deref());
    let scan_each = |live: &mut LiveReading| call_each(policies, &live.reading, Policy::scan);
    let scans = scan_each(&mut live);
    let scans = confirm_lag(&mut live, scans, scan_each, |outcome| &mut outcome.findings);
    Ok((live.finish_check()?, scans))
}

/// A policy that does not know the topic gives None.
pub fn ask(
    source: &Source,
    policies: &Policies,
    question: Question,
) -> Result<Judged<Option<Answer>>> {
    let Some(cluster) = &source.cluster else {
        let reading = source.read_files(&policies.context, None);
        source.check_history(&reading)?;
        let answers = ask_each(policies, &reading, question);
        return Ok((reading, answers));
    };
    let mut live = LiveReading::connect(source, cluster, &policies.context)?;
    // A question that takes no namespace, as `ip` does, is limited to the one that the user gave.
    let only_namespace = source
        .namespace
        .as_deref()
        .filter(|_| question.namespace.is_none());
    let reads_all = source.all_namespaces || only_namespace.is_some();
    if reads_all {
        live.read_all(only_namespace);
    }
    let read_and_ask = |live: &mut LiveReading, question| {
        if !reads_all {
            live.read_for(policies, question);
        }
        ask_each(policies, &live.reading, question)
    };

    // As in kubectl, a name is looked up in the context's namespace. If it is not there, any namespace may have it.
    let own_namespace = live.own_namespace();
    let mut asked = Question {
        namespace: question
            .namespace
            .or((!reads_all).then_some(&own_namespace)),
        ..question
    };
    let mut answers = read_and_ask(&mut live, asked);
    if asked.namespace != question.namespace && answers.iter().any(|answer| answer.result.is_err())
    {
        asked = question;
        answers = read_and_ask(&mut live, asked);
    }
    let answers = confirm_lag(
        &mut live,
        answers,
        |live| read_and_ask(live, asked),
        |answer| {
            answer
                .as_mut()
                .map(|answer| &mut answer.findings[..])
                .unwrap_or_default()
        },
    );
    Ok((live.finish_question()?, answers))
}

fn ask_each(
    policies: &Policies,
    reading: &Reading,
    question: Question,
) -> Vec<PolicyResult<Option<Answer>>> {
    call_each(policies, reading, |policy, snapshot, run| {
        policy.ask(snapshot, question, run)
    })
}

fn call_each<T>(
    policies: &Policies,
    reading: &Reading,
    call: impl Fn(&Policy, &Arc<Snapshot>, &Run) -> Result<T>,
) -> Vec<PolicyResult<T>> {
    let mut results = Vec::new();
    for policy in &policies.loaded {
        for snapshot in policy.views(&reading.input.snapshot) {
            let result = call(policy, &snapshot, &reading.run);
            results.push(PolicyResult {
                policy: policy.clone(),
                snapshot,
                result,
            });
        }
    }
    results
}

/// Lets the policies decode objects while the reader is still finding more. If the finished snapshot is not what
/// they were shown, because an object was replaced or removed later, the scans start again.
fn scan_while_reading(source: &Source, policies: &Policies) -> Judged<Outcome> {
    let (reading, early_scans) = thread::scope(|scope| {
        let start = |policy| {
            let (sender, arrivals) = crossbeam_channel::unbounded();
            (
                sender,
                scope.spawn(move || Policy::scan_arriving(policy, arrivals, &source.run)),
            )
        };
        let (senders, running): (Vec<_>, Vec<_>) =
            policies.loaded.iter().map(Arc::as_ref).map(start).unzip();
        // A policy that has failed no longer listens, and says why when it is joined.
        let broadcast = |arrival: &dyn Fn() -> Arrival| {
            senders
                .iter()
                .for_each(|sender| drop(sender.send(arrival())))
        };

        let previewed = Mutex::new(Vec::new());
        let preview = |objects: &[Arc<Object>]| {
            let mut previewed = previewed.lock();
            previewed.extend_from_slice(objects);
            broadcast(&|| Arrival::Objects(objects.to_vec()));
        };
        let reading = source.read_files(&policies.selection, Some(&preview));
        let was_shown = |snapshot: &Arc<Snapshot>| {
            starts_with(&snapshot.objects, &previewed.lock())
                && reading.run.now == source.run.now
                && policies
                    .loaded
                    .iter()
                    .all(|policy| policy.views(snapshot).len() == 1)
        };
        let snapshot = reading.input.snapshot.clone();
        if !was_shown(&snapshot) {
            return (reading, None);
        }
        broadcast(&|| Arrival::Snapshot(snapshot.clone()));
        let finish =
            |(policy, running): (&Arc<Policy>, thread::ScopedJoinHandle<_>)| PolicyResult {
                policy: policy.clone(),
                snapshot: snapshot.clone(),
                result: running.join().unwrap_or_else(|_| {
                    Err(anyhow!(
                        "the host failed while running policy `{}`",
                        policy.name
                    ))
                }),
            };
        (
            reading,
            Some(policies.loaded.iter().zip(running).map(finish).collect()),
        )
    });
    let scans = early_scans.unwrap_or_else(|| call_each(policies, &reading, Policy::scan));
    (reading, scans)
}

fn starts_with(objects: &[Arc<Object>], first: &[Arc<Object>]) -> bool {
    first.len() <= objects.len() && first.iter().zip(objects).all(|(a, b)| Arc::ptr_eq(a, b))
}

/// Two lists are of different instants, so they can disagree although the cluster never did. A lag finding therefore
/// counts only when a second read shows it too. Without such a finding there is no second read.
fn confirm_lag<T>(
    live: &mut LiveReading,
    mut results: Vec<PolicyResult<T>>,
    check_again: impl FnOnce(&mut LiveReading) -> Vec<PolicyResult<T>>,
    findings: fn(&mut T) -> &mut [Finding],
) -> Vec<PolicyResult<T>> {
    let mut seen = BTreeSet::new();
    let mut namespaces = BTreeSet::new();
    for (policy, finding) in lag_findings(&mut results, findings) {
        let involved = finding
            .related
            .iter()
            .map(|related| &related.object)
            .chain([&finding.object]);
        namespaces.extend(involved.filter_map(|object| object.namespace.clone()));
        seen.insert((policy, finding.key.clone()));
    }
    if seen.is_empty() {
        return results;
    }

    thread::sleep(PAUSE_BEFORE_SECOND_READ);
    live.refresh(&namespaces);
    let mut results = check_again(live);
    for (policy, finding) in lag_findings(&mut results, findings) {
        if !seen.contains(&(policy, finding.key.clone())) {
            finding.unconfirmed = finding.unconfirmed.or(Some(finding.severity));
            finding.severity = Severity::Info;
        }
    }
    results
}

/// Each comes with its policy's name.
fn lag_findings<T>(
    results: &mut [PolicyResult<T>],
    findings: fn(&mut T) -> &mut [Finding],
) -> Vec<(Arc<str>, &mut Finding)> {
    let mut lagging = Vec::new();
    for PolicyResult { policy, result, .. } in results {
        let is_lag = |finding: &&mut Finding| {
            // A second read can change nothing about a finding that is silenced, or that is only ever info.
            let severity = finding.unconfirmed.unwrap_or(finding.severity);
            finding.suppressed.is_none()
                && severity > Severity::Info
                && policy
                    .rules
                    .iter()
                    .any(|rule| rule.lag && rule.name == finding.rule)
        };
        let found = result.iter_mut().flat_map(findings).filter(is_lag);
        lagging.extend(found.map(|finding| (policy.name.clone(), finding)));
    }
    lagging
}
