//! The status of a pod's containers: why one waits, and how one last ended.

use std::rc::Rc;

use super::decoder::Decoder;
use super::explanation::Explanation;
use crate::value::json::{Text, Time, json_objects};
use crate::value::timestamp::Timestamp;

/// The kubelet forgets a container's crashes once it has run for this long.
pub(crate) const STABLE_SECONDS: u64 = 600;

json_objects! {
    pub(crate) struct ContainerStatusJson {
        "name" => name: Text<'a>,
        "ready" => ready: Option<bool>,
        "restartCount" => restarts: Option<i64>,
        "state" => state: ContainerStateJson<'a>,
        "lastState" => last_state: LastStateJson<'a>,
    }

    pub(crate) struct ContainerStateJson {
        "waiting" => waiting: WaitingJson<'a>,
        "running" => running: RunningJson<'a>,
        "terminated" => terminated: TerminatedJson<'a>,
    }

    pub(crate) struct LastStateJson {
        "terminated" => terminated: TerminatedJson<'a>,
    }

    pub(crate) struct WaitingJson {
        "reason" => reason: Text<'a>,
        "message" => message: Text<'a>,
    }

    pub(crate) struct RunningJson {
        "startedAt" => started: Time,
    }

    /// It leaves out the termination message, which is often the end of the program's log.
    pub(crate) struct TerminatedJson {
        "reason" => reason: Text<'a>,
        "exitCode" => code: Option<i64>,
        "startedAt" => started: Time,
        "finishedAt" => finished: Time,
    }
}

/// The last time that a container ended.
pub(crate) struct Termination {
    pub container: Rc<str>,
    /// As in "OOMKilled". It may be empty.
    pub reason: Rc<str>,
    pub exit_code: Option<i64>,
    pub finished: Option<Timestamp>,
    /// How often the container has been started again.
    pub restarts: usize,
    /// It ended before the kubelet would have called it stable.
    pub was_brief: bool,
    /// Whether the container is running again.
    pub is_running: bool,
}

impl TerminatedJson<'_> {
    fn is_present(&self) -> bool {
        self.code.is_some() || self.finished.0.is_some() || !self.reason.is_empty()
    }
}

/// The termination that best explains a pod: that of a container which is not ready, and among
/// those the latest.
pub(super) fn last_termination(
    containers: &[ContainerStatusJson<'_>],
    init_containers: &[ContainerStatusJson<'_>],
    decoder: &mut Decoder,
) -> Option<Termination> {
    // An init container is meant to end.
    let unfinished_init = init_containers
        .iter()
        .filter(|status| status.state.terminated.code != Some(0));
    let terminations = unfinished_init.chain(containers).filter_map(|status| {
        let states = [&status.state.terminated, &status.last_state.terminated];
        let terminated = states.into_iter().find(|state| state.is_present())?;
        Some((status, terminated))
    });
    let (status, terminated) = terminations
        .max_by_key(|(status, terminated)| (status.ready != Some(true), terminated.finished.0))?;
    let run = terminated.started.0.zip(terminated.finished.0);
    Some(Termination {
        container: decoder.share(&status.name),
        reason: decoder.share(&terminated.reason),
        exit_code: terminated.code,
        finished: terminated.finished.0,
        restarts: usize::try_from(status.restarts.unwrap_or(0)).unwrap_or(0),
        was_brief: run.is_some_and(|(started, finished)| {
            finished < started.saturating_add_unsigned(STABLE_SECONDS)
        }),
        is_running: status.state.running.started.0.is_some(),
    })
}

/// Why the first waiting container waits.
pub(super) fn waiting_reason<'a, 'json: 'a>(
    mut statuses: impl Iterator<Item = &'a ContainerStatusJson<'json>>,
    decoder: &mut Decoder,
) -> Option<Explanation> {
    statuses.find_map(|status| {
        let waiting = &status.state.waiting;
        let reason = waiting.reason.present()?;
        Some(Explanation::new(reason, &waiting.message, decoder))
    })
}
