//! Why a pod is not Ready, in words that hold no free text from the cluster.

use crate::cluster::context::Context;
use crate::model::{Phase, Pod, STABLE_SECONDS, Termination};
use crate::report::remedy::{Step, quoted};
use crate::report::wording::counted;
use crate::{Kind, ObjectRef};

/// How long a pod may take to get its images, volumes and address.
const SETUP_SECONDS: u64 = 300;
/// The reasons for which a container waits while all goes well.
const ORDINARY_WAITS: &[&str] = &["ContainerCreating", "PodInitializing"];

/// What is wrong with a pod. The remedy follows from it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Problem {
    LostNode,
    OutOfMemory,
    Crash,
    Image,
    Unscheduled,
    Probe,
    Other,
}

/// Pods that are not Ready for the same reason.
pub(crate) struct Trouble<'a> {
    pub problem: Problem,
    /// There is at least one.
    pub pods: Vec<&'a Pod>,
    /// It follows "is" or "are", as in "killed for lack of memory".
    phrase: String,
    /// Kubernetes' own words for it, as in "OOMKilled".
    details: Vec<String>,
}

impl<'a> Trouble<'a> {
    /// Why an active pod is not Ready.
    pub(crate) fn of(pod: &'a Pod, context: &Context<'_>) -> Self {
        let (problem, phrase) = classify(pod, context);
        let mut details = Vec::new();
        match problem {
            Problem::OutOfMemory | Problem::Crash => {
                // The first container is the application, and needs no name.
                let other = pod
                    .termination()
                    .filter(|it| it.container != pod.template.first_container);
                details.extend(other.map(|it| format!("container {}", it.container)));
                details.extend(pod.termination().and_then(describe_exit));
                details.extend(pod.waiting().map(|it| it.reason.to_string()));
            }
            Problem::Unscheduled => {
                let condition = pod.extras().and_then(|it| it.unscheduled.as_ref());
                details.extend(condition.map(|it| it.reason.to_string()));
            }
            _ => {}
        }
        details.retain(|detail| !detail.is_empty());
        Self {
            problem,
            pods: vec![pod],
            phrase,
            details,
        }
    }

    /// The troubles of `pods`, with the one that most pods have first.
    pub(crate) fn of_all(pods: impl Iterator<Item = &'a Pod>, context: &Context<'_>) -> Vec<Self> {
        let mut troubles: Vec<_> = pods.map(|pod| Self::of(pod, context)).collect();
        troubles.sort_by(|a, b| (a.problem, &a.phrase).cmp(&(b.problem, &b.phrase)));
        troubles.dedup_by(|next, kept| {
            let is_same = next.phrase == kept.phrase;
            if is_same {
                kept.pods.append(&mut next.pods);
            }
            is_same
        });
        troubles.sort_by_key(|trouble| std::cmp::Reverse(trouble.pods.len()));
        troubles
    }

    /// As in "killed for lack of memory (OOMKilled, CrashLoopBackOff, 41 restarts)".
    pub(crate) fn describe(&self) -> String {
        let mut details = self.details.clone();
        let terminations = self.pods.iter().filter_map(|pod| pod.termination());
        let restarts = terminations.map(|it| it.restarts).max().unwrap_or(0);
        if restarts > 0 && self.problem != Problem::LostNode {
            details.push(counted(restarts, "restart"));
        }
        if details.is_empty() {
            return self.phrase.clone();
        }
        format!("{} ({})", self.phrase, details.join(", "))
    }

    /// What to do about it, with a command on the first pod.
    pub(crate) fn remedy(&self, context: &Context<'_>) -> Step {
        let pod = self.pods[0];
        let on_pod = |verb| context.kubectl.on(verb, &[pod.meta.reference()]);
        let logs =
            |container: &str| format!("{} --container={}", on_pod("logs"), quoted(container));
        let last_log = || {
            let container = pod.termination().map(|it| &*it.container);
            container.map_or_else(|| on_pod("logs"), logs) + " --previous"
        };
        match self.problem {
            Problem::LostNode => {
                let name = pod.node.clone().unwrap_or_default();
                let node = ObjectRef::new(Kind::Node, "".into(), name);
                Step::command(
                    "bring the node back, or delete the Node once you know that it is off",
                    context.kubectl.on("describe", &[node]),
                )
            }
            Problem::OutOfMemory => Step::command(
                "raise the container's memory limit, or find out why it needs more",
                last_log(),
            ),
            Problem::Crash => Step::command("read the log of the run that ended", last_log()),
            Problem::Image => Step::command(
                "check the image's name and tag, and the pull secret",
                on_pod("describe"),
            ),
            Problem::Unscheduled => Step::command(
                "add a node that fits, or change what the pod asks for",
                on_pod("describe"),
            ),
            Problem::Probe => {
                let container = pod.extras().and_then(|it| it.unready.first());
                Step::command(
                    "check the probe's port and path, and read why the program is not ready",
                    container.map_or_else(|| on_pod("logs"), |it| logs(&it.name)),
                )
            }
            Problem::Other => Step::command("read the pod's events", on_pod("describe")),
        }
    }
}

fn classify(pod: &Pod, context: &Context<'_>) -> (Problem, String) {
    let other = |phrase: &str| (Problem::Other, phrase.to_owned());
    let Some(node) = &pod.node else {
        return (Problem::Unscheduled, "not scheduled".into());
    };
    if context.view.node_of(pod).is_some_and(|node| node.lost) {
        return (Problem::LostNode, format!("on the lost node {node}"));
    }
    let waiting = pod.waiting().map(|it| &*it.reason);
    let termination = pod.termination().filter(|it| match waiting {
        Some("CrashLoopBackOff") => true,
        None | Some("PodInitializing") => !it.is_running || is_recent(it, context),
        Some(_) => false,
    });
    match (termination, waiting) {
        (Some(termination), _) if &*termination.reason == "OOMKilled" => {
            return (Problem::OutOfMemory, "killed for lack of memory".into());
        }
        (Some(_), _) | (_, Some("CrashLoopBackOff")) => return (Problem::Crash, "crashing".into()),
        (_, Some(reason)) if reason.contains("Image") => {
            return (Problem::Image, format!("waiting for an image ({reason})"));
        }
        (_, Some(reason)) if pod.awaits_address() => {
            return other(&format!("in {reason} with no address"));
        }
        (_, Some("PodInitializing")) => return other("waiting for an init container"),
        (_, Some(reason)) => return other(&format!("in {reason}")),
        (None, None) => {}
    }
    let extras = pod.extras();
    if extras.is_some_and(|it| !it.unready.is_empty()) {
        (
            Problem::Probe,
            "failing a readiness or startup probe".into(),
        )
    } else if let Some(gate) = extras.and_then(|it| it.closed_gate.as_ref()) {
        other(&format!("waiting for the readiness gate {gate}"))
    } else if extras.is_some_and(|it| it.only_containers_ready.is_some()) {
        other("marked as not Ready, although every container is ready")
    } else if pod.phase == Phase::Pending {
        other("Pending")
    } else {
        other("not Ready, and the status does not say why")
    }
}

fn is_recent(termination: &Termination, context: &Context<'_>) -> bool {
    let finished = termination.finished;
    finished.is_some_and(|time| !context.clock.has_lasted(time, STABLE_SECONDS))
}

/// As in "OOMKilled" or "exit code 1". The reasons "Error" and "Completed" say less than the code
/// does.
pub(crate) fn describe_exit(termination: &Termination) -> Option<String> {
    match &*termination.reason {
        "" | "Error" | "Completed" => Some(format!("exit code {}", termination.exit_code?)),
        reason => Some(reason.into()),
    }
}

/// Whether a pod starts for the first time, shows no error, and has not used up the time that it is
/// allowed.
pub(crate) fn is_starting(pod: &Pod, context: &Context<'_>) -> bool {
    let has_error = pod.termination().is_some()
        || pod
            .waiting()
            .is_some_and(|it| !ORDINARY_WAITS.contains(&&*it.reason))
        || pod
            .extras()
            .is_some_and(|it| it.was_ready || it.unscheduled.is_some());
    let is_within = |start, seconds| !context.clock.has_lasted(start, seconds);
    let running = pod.extras().map_or(&[][..], |it| &it.unready);
    let has_time = match running {
        [] => pod
            .sandbox_changed
            .is_some_and(|start| is_within(start, SETUP_SECONDS)),
        _ => running
            .iter()
            .all(|it| is_within(it.since, it.probe_budget)),
    };
    !has_error && has_time
}
