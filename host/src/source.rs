//! Where the objects come from: files, or a live cluster with node evidence from files.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use podsane_cluster::{ClusterOptions, Live};
use podsane_engine::contract::Run;
use podsane_input::{Excludes, Input, InputLimits, Preview, ReadOptions, Repository};
use podsane_objects::kind::EVIDENCE_GROUP;
use podsane_objects::mask::Selection;
use podsane_objects::object::Notice;
use podsane_objects::store::{Coverage, Snapshot};
use podsane_objects::terminal::{counted, print_error};

use crate::saved;

#[derive(Clone)]
pub struct Source {
    /// `-` is stdin. Beside a cluster, they hold node evidence.
    pub paths: Vec<PathBuf>,
    pub excludes: Excludes,
    /// Run Kustomize and Helm.
    pub render: bool,
    /// That of all the user's arguments, so that after a `split` a path still names one file.
    pub repository: Repository,
    pub cluster: Option<ClusterOptions>,
    /// The namespace of manifests that name none, or the only one to read of a cluster.
    pub namespace: Option<String>,
    /// `-A` was given.
    pub all_namespaces: bool,
    /// The user says that the files hold every object of the kinds in them.
    pub complete: bool,
    pub allow_empty: bool,
    /// The time at which to take a recording's state.
    pub at: Option<Timestamp>,
    /// An input that is no recording is an error.
    pub needs_history: bool,
    /// The texts by which a policy is likely to ask for a recording's changes.
    pub foreseen_texts: Vec<String>,
    pub limits: InputLimits,
    /// Name each skipped file on stderr.
    pub list_skipped: bool,
    /// What the user chose. Its `now` is None unless they gave one.
    pub run: Run,
}

/// What was read from a source, and the run in which to check it.
pub struct Reading {
    /// What to call the inputs in a report.
    pub names: Vec<String>,
    pub input: Input,
    pub run: Run,
}

impl Source {
    /// One source for each path.
    pub fn split(&self) -> Vec<Self> {
        let rest = Self {
            paths: Vec::new(),
            ..self.clone()
        };
        self.paths
            .iter()
            .map(|path| Self {
                paths: vec![path.clone()],
                ..rest.clone()
            })
            .collect()
    }

    pub fn read_files(&self, selection: &Selection, preview: Option<Preview>) -> Reading {
        let options = ReadOptions {
            selection: &saved::with_saved_kinds(selection),
            limits: &self.limits,
            complete: self.complete,
            namespace: self.namespace.as_deref(),
            allow_empty: self.allow_empty,
            at: self.at,
            foreseen_texts: &self.foreseen_texts,
            excludes: self.excludes.clone(),
            render: self.render,
            repository: self.repository.clone(),
            preview,
        };
        let mut input = podsane_input::read(&self.paths, &options);
        let saved_now = saved::restore(&mut input, selection, self.complete);
        if self.list_skipped {
            input
                .files_skipped
                .iter()
                .for_each(|file| print_error("skipped", file));
        }
        let name = |path: &PathBuf| {
            if path.as_os_str() == "-" {
                "stdin".into()
            } else {
                path.display().to_string()
            }
        };
        Reading {
            names: self.paths.iter().map(name).collect(),
            run: Run {
                now: self.run.now.or(saved_now).or(input.now),
                ..self.run.clone()
            },
            input,
        }
    }

    pub fn check_history(&self, Reading { names, input, .. }: &Reading) -> Result<()> {
        // A problem may be why there is none, and says more.
        ensure!(
            !self.needs_history || input.snapshot.history.is_some() || !input.problems.is_empty(),
            "--at needs a recording, and there is no history in {}; give an audit log at the level RequestResponse, \
             the events of a watch or the log of `serve --log-addresses`, or use --now to check a dump at another time",
            names.join(", ")
        );
        Ok(())
    }
}

/// How much of a cluster to read when a namespace is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Namespace,
    /// The namespace only names an object, whose address may be held or published in any other.
    AllThatIsAllowed,
}

/// A cluster that has been read, and can be read again.
pub struct LiveReading<'a> {
    pub reading: Reading,
    source: &'a Source,
    selection: &'a Selection,
    live: Live,
    /// The one namespace that is read.
    namespace: Option<&'a str>,
    cluster: Snapshot,
    evidence: Snapshot,
}

impl<'a> LiveReading<'a> {
    pub fn start(
        source: &'a Source,
        options: &ClusterOptions,
        selection: &'a Selection,
        extent: Extent,
    ) -> Result<Self> {
        let live = Live::connect(options)?;
        let (mut reading, evidence) = read_evidence(source, selection);
        let (namespace, cluster) =
            read_cluster(&live, selection, source.namespace.as_deref(), extent)?;
        let part = namespace
            .map(|namespace| format!("namespace {namespace} of "))
            .unwrap_or_default();
        reading
            .names
            .insert(0, format!("{part}cluster {}", live.name()));
        let mut started = Self {
            reading,
            source,
            selection,
            live,
            namespace,
            cluster,
            evidence,
        };
        started.update_reading();
        Ok(started)
    }

    /// Reads these namespaces and the cluster-scoped kinds again.
    pub fn refresh(&mut self, mut namespaces: BTreeSet<String>) -> Result<()> {
        namespaces.retain(|name| self.namespace.is_none_or(|only| only == name));
        self.cluster = self
            .live
            .reread(&self.cluster, self.selection, &namespaces)?;
        self.update_reading();
        Ok(())
    }

    fn update_reading(&mut self) {
        let snapshot = Snapshot {
            objects: [&self.cluster.objects[..], &self.evidence.objects].concat(),
            scope: [&self.cluster.scope[..], &self.evidence.scope].concat(),
            ..Snapshot::default()
        };
        self.reading.input.snapshot = Arc::new(snapshot);
        self.reading.run.now = self
            .source
            .run
            .now
            .or_else(|| Some(Timestamp::now().as_second()));
    }
}

/// The objects, and the namespace if they are of only one.
fn read_cluster<'a>(
    live: &Live,
    selection: &Selection,
    namespace: Option<&'a str>,
    extent: Extent,
) -> Result<(Option<&'a str>, Snapshot)> {
    if namespace.is_none() || extent == Extent::Namespace {
        return Ok((namespace, live.read(selection, namespace)?));
    }
    let refusals = |snapshot: &Snapshot| {
        snapshot
            .scope
            .iter()
            .filter(|scope| matches!(scope.coverage, Coverage::Unavailable(_)))
            .count()
    };
    // Many users may list only in their own namespace.
    match live.read(selection, None) {
        Ok(whole) if refusals(&whole) == 0 => Ok((None, whole)),
        whole => {
            let part = live.read(selection, namespace)?;
            let whole = whole
                .ok()
                .filter(|whole| refusals(whole) <= refusals(&part));
            Ok(whole.map_or((namespace, part), |whole| (None, whole)))
        }
    }
}

/// The cluster has the last word on its own objects, so the files give only what no API server has.
fn read_evidence(source: &Source, selection: &Selection) -> (Reading, Snapshot) {
    let mut evidence = Snapshot::default();
    if source.paths.is_empty() {
        return (
            Reading {
                names: Vec::new(),
                input: Input::default(),
                run: source.run.clone(),
            },
            evidence,
        );
    }
    let mut reading = source.read_files(selection, None);
    let input = &mut reading.input;
    let read = input.snapshot.clone();
    evidence.objects.extend(
        read.objects
            .iter()
            .filter(|object| object.key.kind.group == EVIDENCE_GROUP)
            .cloned(),
    );
    evidence.scope.extend(
        read.scope
            .iter()
            .filter(|scope| scope.kind.group == EVIDENCE_GROUP)
            .cloned(),
    );

    let (names, others) = (
        reading.names.join(", "),
        read.objects.len() - evidence.objects.len(),
    );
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
