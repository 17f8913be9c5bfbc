//! A Service's history in a recording: when it had how many ready backends, and who changed it.

mod backends;
mod edits;
mod periods;
mod record;

use std::collections::BTreeMap;
use std::rc::Rc;

use self::edits::EditKind;
use self::periods::periods;
use self::record::ServiceRecord;
use super::answer::Answer;
use super::change::{Change, Changed, NextChanges, for_each_change};
use super::diagnosis::{Cause, Diagnosis, Health};
use super::subject::Subject;
use crate::cluster::Cluster;
use crate::model::Decoder;
use crate::report::wording::{counted, listed};
use crate::value::timestamp::Timestamp;
use crate::{Kind, ObjectRef, Settings};

/// An edit explains an outage that begins at most this long after it.
const MOST_DELAY_SECONDS: i64 = 10;

pub struct ServiceHistory {
    name: Rc<str>,
    /// None if the Service may be in any namespace.
    namespace: Option<String>,
    by_namespace: BTreeMap<Rc<str>, ServiceRecord>,
    undecodable: usize,
}

impl ServiceHistory {
    /// Reads the recording up to the time `at`. None if the subject is no Service.
    pub(super) fn read(
        subject: &Subject,
        at: Option<Timestamp>,
        next_changes: NextChanges<'_>,
        settings: &Settings,
    ) -> Option<Self> {
        if subject.kind != Kind::Service {
            return None;
        }
        let mut history = Self {
            name: subject.name.as_str().into(),
            namespace: subject.namespace.clone(),
            by_namespace: BTreeMap::new(),
            undecodable: 0,
        };
        // A namespace has one spelling, which the JSON of each of its objects holds.
        let text = subject.namespace.as_deref().unwrap_or_default();
        for_each_change(text, next_changes, settings, |change, decoder| {
            if at.is_none_or(|at| change.time <= at) {
                history.add(change, decoder);
            }
        });
        Some(history)
    }

    fn add(&mut self, change: &Change, decoder: &mut Decoder) {
        match change.decode(decoder) {
            Ok(Some(Changed::Service(service))) if service.meta.name == self.name => {
                if let Some(record) = self.record(&service.meta.namespace) {
                    record.add_service(service, change);
                }
            }
            Ok(Some(Changed::Endpoints(set))) => {
                let is_own = set.service.as_ref() == Some(&self.name);
                if let Some(record) = self.record(&set.meta.namespace) {
                    record.add_endpoints(&set, is_own, change);
                }
            }
            Ok(Some(Changed::Pod(pod))) => {
                if let Some(record) = self.record(&pod.meta.namespace) {
                    record.add_pod(&pod, change);
                }
            }
            Ok(_) => {}
            Err(_) => self.undecodable += 1,
        }
    }

    fn record(&mut self, namespace: &Rc<str>) -> Option<&mut ServiceRecord> {
        let is_wanted = self
            .namespace
            .as_deref()
            .is_none_or(|own| *own == **namespace);
        is_wanted.then(|| self.by_namespace.entry(namespace.clone()).or_default())
    }

    /// Adds the history to the answer about the present. If the Service is not there, and the
    /// recording knows it, the history is the answer.
    pub(super) fn complete(
        &self,
        present: Result<Answer, String>,
        cluster: &Cluster,
    ) -> Result<Answer, String> {
        let is_wanted =
            |namespace: &str| self.namespace.as_deref().is_none_or(|it| it == namespace);
        let mut services = cluster.services.iter().map(|service| &service.meta);
        let found = services.find(|meta| meta.name == self.name && is_wanted(&meta.namespace));
        let known = self.by_namespace.iter().filter(|(namespace, record)| {
            record.is_known() && found.is_none_or(|meta| meta.namespace == **namespace)
        });
        let (namespace, record) = match known.collect::<Vec<_>>()[..] {
            [] => return present,
            [only] => only,
            ref several => {
                let namespaces: Vec<_> = several.iter().map(|(it, _)| it.to_string()).collect();
                let namespaces = listed(&namespaces, "and");
                let name = &self.name;
                return Err(format!(
                    "there was a Service {name} in {namespaces}; choose one with -n"
                ));
            }
        };
        let service = ObjectRef::new(Kind::Service, namespace.clone(), self.name.clone());
        let mut answer = match found {
            Some(_) => present?,
            None => absent(record, &service),
        };
        answer.history = periods(record, &service);
        // The host leaves the pods out if the log seems to lack many writes.
        let has_all_writes = cluster.scope.unavailable(Kind::Pod).is_none();
        explain_outage(&mut answer, record, has_all_writes);
        if self.undecodable > 0 {
            let writes = counted(self.undecodable, "write");
            let note = format!("the history lacks {writes} that cannot be read");
            answer.notes.push(note.into());
        }
        Ok(answer)
    }
}

/// The answer for a Service that was deleted, or of which the recording has only the endpoints.
fn absent(record: &ServiceRecord, service: &ObjectRef) -> Answer {
    let mut edits = record.edits.iter();
    let deletion = edits.rfind(|edit| edit.kind == EditKind::Deleted);
    let diagnosis = match deletion.filter(|_| record.is_deleted) {
        Some(edit) => Diagnosis {
            since: Some(edit.moment.time),
            effect: Some("Its name does not resolve, and its address leads nowhere.".into()),
            ..Diagnosis::new(Health::Down, format!("It was {}.", edit.text))
        },
        None => Diagnosis::new(
            Health::Unknown,
            "The recording does not show the Service itself, only its history.",
        ),
    };
    Answer {
        subject: service.to_string(),
        summary: diagnosis.summary.clone(),
        diagnosis: Some(diagnosis),
        ..Answer::default()
    }
}

/// If the Service is still down, the history tells since when, and which edit came just before.
fn explain_outage(answer: &mut Answer, record: &ServiceRecord, has_all_writes: bool) {
    let current = answer.history.iter_mut().rfind(|it| it.until.is_none());
    let Some(outage) = current.filter(|period| period.faulty && !record.is_deleted) else {
        return;
    };
    let Some((began, diagnosis)) = outage.from.zip(answer.diagnosis.as_mut()) else {
        return;
    };
    let cause = record.edits.iter().rfind(|edit| {
        let is_just_before = (0..=MOST_DELAY_SECONDS).contains(&(began - edit.moment.time));
        is_just_before && edit.kind != EditKind::Created
    });
    // A log's objects are too few for the verdict to be sure, but the history can be. Without
    // endpoints, it takes a rule's finding and an edit that cost every known backend.
    let is_sure = match outage.approximate {
        false => has_all_writes,
        true => diagnosis.state == Health::Degraded && cause.is_some(),
    };
    match diagnosis.state {
        Health::NoFaultFound => return,
        Health::Idle => {
            outage.faulty = false;
            outage.part.role = "idle";
            outage.part.label = "idle";
            outage.part.detail = "no ready backend, as its workloads are scaled to zero".into();
            return;
        }
        Health::Down if is_sure || diagnosis.since.is_none() => diagnosis.since = Some(began),
        _ if is_sure => {
            let summary = "It has no ready backend that the recording shows.";
            diagnosis.worsen(Health::Down, summary, Some(began));
        }
        _ => {}
    }
    if let Some(edit) = cause {
        let text = format!("It lost its backends after this edit: {}.", edit.text);
        diagnosis.causes.insert(0, Cause::new(text));
    }
}
