//! Reads a live cluster for `check`, `ip` and `why`, with node evidence from files, and says what could not be read.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use k8s_openapi::jiff::Timestamp;
use podsane_cluster::{ClusterOptions, Failure, Live, UnreadKind};
use podsane_engine::contract::Question;
use podsane_engine::policy::Policies;
use podsane_input::Input;
use podsane_objects::kind::EVIDENCE_GROUP;
use podsane_objects::mask::Selection;
use podsane_objects::object::Notice;
use podsane_objects::store::Snapshot;
use podsane_objects::terminal::counted;

use crate::source::{Reading, Source};

// A policy that asks for more than this gets the whole cluster, which is then the smaller load on the server.
const MOST_ROUNDS: usize = 16;
const MOST_LISTS_IN_A_ROUND: usize = 2000;

/// A cluster that is being read.
pub struct LiveReading<'a> {
    pub reading: Reading,
    source: &'a Source,
    live: Live,
    evidence: Snapshot,
    /// Set when only one namespace was asked for.
    only_namespace: Option<&'a str>,
}

impl<'a> LiveReading<'a> {
    /// Reads the files, and no object of the cluster yet.
    pub fn connect(
        source: &'a Source,
        options: &ClusterOptions,
        selection: &Selection,
    ) -> Result<Self> {
        let live = Live::connect(options, selection, source.namespace.as_deref())?;
        let (reading, evidence) = read_evidence(source, selection);
        let mut connected = Self {
            reading,
            source,
            live,
            evidence,
            only_namespace: None,
        };
        connected.update_reading();
        Ok(connected)
    }

    /// The namespace that `-n` or else the context names.
    pub fn own_namespace(&self) -> String {
        self.live.own_namespace().to_owned()
    }

    /// Reads every kind. With a namespace, it reads that one and the cluster-scoped kinds.
    pub fn read_all(&mut self, namespace: Option<&'a str>) {
        self.only_namespace = namespace;
        self.live.read_all(namespace);
        self.update_reading();
    }

    /// Reads what the policies say that their answers need. Each round may show them that they need more.
    pub fn read_for(&mut self, policies: &Policies, question: Question) {
        for _ in 0..MOST_ROUNDS {
            let Reading { input, run, .. } = &self.reading;
            let stages: Option<Vec<_>> = policies
                .loaded
                .iter()
                .map(|policy| policy.lists_for(&input.snapshot, question, run))
                .collect();
            let stages = stages.map(|stages| stages.concat());
            let Some(stages) = stages.filter(|stages| {
                stages
                    .iter()
                    .all(|stage| stage.len() <= MOST_LISTS_IN_A_ROUND)
            }) else {
                break;
            };
            // Only the first stage that has something new is read, since that may make the later ones needless.
            if !stages.into_iter().any(|stage| self.live.read(stage)) {
                return;
            }
            self.update_reading();
        }
        self.read_all(None);
    }

    /// Reads these namespaces again, with the cluster-scoped kinds and what selectors found.
    pub fn refresh(&mut self, namespaces: &BTreeSet<String>) {
        self.live.reread(namespaces);
        self.update_reading();
    }

    /// Ends the reading for `check`. A built-in kind that the server failed to list is a problem, which makes the run
    /// fail. The rules' own statuses tell of the other kinds that are missing.
    pub fn finish_check(mut self) -> Result<Reading> {
        let input = &mut self.reading.input;
        for unread in self.live.unread_kinds() {
            let is_refusal = matches!(unread.failure, Failure::Forbidden(_) | Failure::NotFound(_));
            if !is_refusal && !unread.is_optional {
                input.problems.push(cannot_list(&unread));
            }
        }
        input.notes.extend(only_own_namespace(&self.live));
        self.finish()
    }

    /// Ends the reading for `ip` and `why`, which answer from what there is and name the rest.
    pub fn finish_question(mut self) -> Result<Reading> {
        let notes = &mut self.reading.input.notes;
        let mut forbidden = Vec::new();
        for unread in self.live.unread_kinds() {
            match unread.failure {
                Failure::Forbidden(_) if unread.is_partly_read => {}
                Failure::Forbidden(_) => forbidden.push(unread.kind.kind.as_str()),
                _ => notes.push(cannot_list(&unread)),
            }
        }
        if !forbidden.is_empty() {
            let kinds = forbidden.join(", ");
            notes.push(Notice::new(format!(
                "you may not list these kinds, so they were not checked: {kinds}"
            )));
        }
        notes.extend(only_own_namespace(&self.live));
        self.finish()
    }

    fn finish(mut self) -> Result<Reading> {
        if !self.live.has_read_anything()
            && let Some(unread) = self.live.unread_kinds().next()
        {
            bail!(
                "nothing could be read from the cluster at {}: {}",
                self.live.server(),
                unread.failure
            );
        }
        if let Some(namespace) = &self.source.namespace {
            ensure!(
                !self.live.lacks_namespace(namespace),
                "the cluster has no namespace `{namespace}`"
            );
        }
        let name = match self.only_namespace {
            Some(namespace) => format!("namespace {namespace} of cluster {}", self.live.name()),
            None => format!("cluster {}", self.live.name()),
        };
        self.reading.names.insert(0, name);
        Ok(self.reading)
    }

    fn update_reading(&mut self) {
        let mut snapshot = self.live.snapshot();
        snapshot.objects.extend_from_slice(&self.evidence.objects);
        snapshot.scope.extend_from_slice(&self.evidence.scope);
        self.reading.input.snapshot = Arc::new(snapshot);
        self.reading.run.now = self.source.run.now.or(Some(Timestamp::now().as_second()));
    }
}

fn cannot_list(unread: &UnreadKind) -> Notice {
    Notice::new(format!(
        "cannot list {} objects, so they were not checked: {}",
        unread.kind, unread.failure
    ))
}

/// The note for a user who may list some kinds in some namespaces only.
fn only_own_namespace(live: &Live) -> Option<Notice> {
    let is_limited = |unread: &UnreadKind| {
        unread.is_partly_read && matches!(unread.failure, Failure::Forbidden(_))
    };
    let limited = live.unread_kinds().filter(is_limited);
    let kinds: Vec<_> = limited.map(|unread| unread.kind.kind.as_str()).collect();
    (!kinds.is_empty()).then(|| {
        Notice::new(format!(
            "you may not list these kinds in other namespaces, so they were not checked there: {}",
            kinds.join(", ")
        ))
    })
}

/// The files give only what no API server has, because the cluster's own objects are newer.
fn read_evidence(source: &Source, selection: &Selection) -> (Reading, Snapshot) {
    if source.paths.is_empty() {
        let reading = Reading {
            names: Vec::new(),
            input: Input::default(),
            run: source.run.clone(),
        };
        return (reading, Snapshot::default());
    }
    let mut reading = source.read_files(selection, None);
    let input = &mut reading.input;
    let mut evidence = Snapshot {
        objects: input.snapshot.objects.clone(),
        scope: input.snapshot.scope.clone(),
        ..Snapshot::default()
    };
    evidence
        .objects
        .retain(|object| object.key.kind.group == EVIDENCE_GROUP);
    evidence
        .scope
        .retain(|scope| scope.kind.group == EVIDENCE_GROUP);

    let names = reading.names.join(", ");
    let others = input.snapshot.objects.len() - evidence.objects.len();
    if others > 0 && evidence.scope.is_empty() {
        let message =
            format!("with --live, files give only node evidence, and there is none in {names}");
        input.problems.push(Notice::new(message));
    } else if others > 0 {
        let others = counted(others, "other object");
        input.notes.push(Notice::new(format!(
            "with --live, files give only node evidence; left out {others} of {names}"
        )));
    }
    (reading, evidence)
}
