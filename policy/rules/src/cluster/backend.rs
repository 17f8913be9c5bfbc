//! What a Service may select: pod templates, and one pod for each group of like replicas.

use std::rc::Rc;

use super::label_index::Labelled;
use crate::model::{Labels, Meta, Pod, PodTemplate, Workload};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Lifetime {
    LongRunning,
    /// A Job or CronJob, or a Job's pod, that has yet to finish.
    Job,
    /// Any other pod that runs once, such as a chart's test.
    OneOff,
    Finished,
}

#[derive(Clone)]
pub(crate) enum Backend {
    Pod(Rc<Pod>),
    /// A workload with its pod template, or with a variant of it that has other labels.
    Workload(Rc<Workload>, Rc<PodTemplate>),
}

impl Lifetime {
    pub(crate) fn of(pod: &Pod) -> Self {
        match pod {
            _ if pod.is_terminal() => Self::Finished,
            _ if pod.meta.is_owned_by("Job") => Self::Job,
            _ if !pod.template.long_running => Self::OneOff,
            _ => Self::LongRunning,
        }
    }
}

impl Backend {
    pub(crate) fn template(&self) -> &PodTemplate {
        match self {
            Self::Pod(pod) => &pod.template,
            Self::Workload(_, template) => template,
        }
    }

    pub(crate) fn pod(&self) -> Option<&Rc<Pod>> {
        match self {
            Self::Pod(pod) => Some(pod),
            Self::Workload(..) => None,
        }
    }

    pub(crate) fn lifetime(&self) -> Lifetime {
        match self {
            Self::Pod(pod) => Lifetime::of(pod),
            Self::Workload(workload, _) if workload.finished => Lifetime::Finished,
            Self::Workload(workload, _) if workload.is_job() => Lifetime::Job,
            Self::Workload(..) => Lifetime::LongRunning,
        }
    }
}

impl Labelled for Backend {
    fn meta(&self) -> &Meta {
        match self {
            Self::Pod(pod) => &pod.meta,
            Self::Workload(workload, _) => &workload.meta,
        }
    }

    fn labels(&self) -> &Labels {
        &self.template().labels
    }
}
