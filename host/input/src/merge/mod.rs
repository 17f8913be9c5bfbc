//! Takes the items of every file, and makes one snapshot of them.

mod account;
mod cluster;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use podsane_evidence::Evidence;
use podsane_evidence::paste::TableRow;
use podsane_history::{Recorder, ReplayOptions, Replayed};
use podsane_manifests::{Sources, Unchecked};
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Notice, Object};
use podsane_objects::store::{Coverage, KindScope, Snapshot};

use self::account::Account;
use self::cluster::ClusterObjects;
use crate::formats::log::put_remarks;
use crate::item::{Item, Sink};
use crate::manifests;
use crate::options::ReadOptions;
use crate::walk::ListedFiles;

#[derive(Debug, Default)]
pub struct Input {
    /// A cluster's objects and node evidence, and then the manifests, unit by unit.
    pub snapshot: Arc<Snapshot>,
    /// What could not be read. Any of these makes the run fail.
    pub problems: Vec<Notice>,
    pub notes: Vec<Notice>,
    pub files_read: usize,
    /// Logs, templates and unrelated files, each with the reason.
    pub files_skipped: Vec<Notice>,
    pub unchecked: Unchecked,
    /// The Unix time at which an audit log ends, which stands for now.
    pub now: Option<i64>,
}

pub struct Merger<'a> {
    options: &'a ReadOptions<'a>,
    cluster: ClusterObjects<'a>,
    recorder: Recorder,
    table_rows: Vec<TableRow>,
    evidence: Evidence,
    sources: Sources,
    kinds: BTreeSet<Arc<GroupKind>>,
    account: Account,
}

impl Sink for Merger<'_> {
    fn put(&mut self, item: Item) {
        match item {
            Item::Object(object) => self.add_object(object),
            Item::Write(write) => self.recorder.add(&write),
            Item::Log(log) => self.recorder.add_log(*log),
            Item::Manifest(manifest) => self.sources.manifests.push(*manifest),
            Item::TableRow(row) => self.table_rows.push(*row),
            Item::Kind(kind) => self.add_kind(&kind),
            Item::Sandbox(sandbox) => self.evidence.add_sandbox(*sandbox),
            Item::NodeRecords(records) => self.evidence.add_records(records),
            Item::Kustomization(file, fields) => self.sources.kustomizations.push((file, fields)),
            Item::Chart { file, is_library } => self.sources.charts.push((file, is_library)),
            Item::FileRead(file) => self.account.read.push(file),
            Item::Skipped(file, why) => self.account.skipped.push((file, why)),
            Item::Note(note) => self.account.notes.push(note),
            Item::Gap(gap) => self.account.gaps.push(gap),
            Item::Unsupported(notice) => self.account.unsupported.push(notice),
            Item::Problem(problem) => self.account.add_problem(problem),
        }
    }
}

impl<'a> Merger<'a> {
    pub fn new(options: &'a ReadOptions<'a>) -> Self {
        Self {
            options,
            cluster: ClusterObjects::new(options.preview),
            recorder: Default::default(),
            table_rows: Default::default(),
            evidence: Default::default(),
            sources: Default::default(),
            kinds: Default::default(),
            account: Default::default(),
        }
    }

    /// The files that are still to be read because a kustomization lists them.
    pub fn listed_files(&mut self, listed: &mut ListedFiles) -> Vec<PathBuf> {
        let next = listed.next(&self.sources, &self.account.skipped);
        if next.is_empty() {
            listed.revise(&mut self.account.skipped);
        }
        next
    }

    fn add_object(&mut self, object: Object) {
        self.add_kind(&object.key.kind);
        self.cluster.apply(Arc::new(object));
    }

    fn add_kind(&mut self, kind: &Arc<GroupKind>) {
        if !self.kinds.contains(kind) {
            self.kinds.insert(kind.clone());
        }
    }

    /// Beside a dump of its kind, a row would show an object of another time. So it is left out there.
    fn add_table_rows(&mut self) {
        let mut noted = BTreeSet::new();
        for TableRow { object, shows } in std::mem::take(&mut self.table_rows) {
            if !self.kinds.contains(&shows) {
                self.add_object(object);
            } else if noted.insert(shows.clone()) {
                self.account.notes.push(Notice {
                    message: format!(
                        "not read: a table of {}, since the input also has whole ones",
                        shows.plural()
                    ),
                    location: object.location,
                });
            }
        }
    }

    /// If the input is a recording, the dumps are its start, and its state takes their place.
    fn replay(&mut self) -> Option<Replayed> {
        let recorder = std::mem::take(&mut self.recorder);
        put_remarks(recorder.remarks_on_levels(), self);
        if recorder.is_empty() {
            return None;
        }
        let mut dumps = std::mem::replace(&mut self.cluster, ClusterObjects::new(None));
        self.account
            .notes
            .extend(dumps.identity.two_clusters.take());
        let options = ReplayOptions {
            selection: self.options.selection,
            at: self.options.at,
            complete: self.options.complete,
            dumped_kinds: &self.kinds,
        };
        let replayed = recorder.replay(dumps.into_objects(), &options);
        let mut replayed = replayed
            .inspect_err(|error| {
                self.account.add_problem(Notice::new(format!(
                    "a long recording is sorted in a temporary file in TMPDIR, and that failed: {error}"
                )))
            })
            .ok()?;
        put_remarks(std::mem::take(&mut replayed.remarks), self);
        replayed.kinds().for_each(|kind| self.add_kind(kind));
        replayed
            .objects
            .drain(..)
            .for_each(|object| self.cluster.apply(object));
        Some(replayed)
    }

    pub fn finish(mut self, arguments: &[PathBuf]) -> Input {
        let replayed = self.replay();
        self.add_table_rows();
        for object in std::mem::take(&mut self.evidence).into_objects() {
            self.add_object(object);
        }
        self.cluster.flush_preview();
        let grouped = podsane_manifests::group(
            std::mem::take(&mut self.sources),
            self.account.unread(),
            &manifests::options(self.options),
        );
        self.account.revise(|path| grouped.roles.of(path));
        for manifest in &grouped.objects {
            self.add_kind(&manifest.key.kind);
            // A manifest beside a dump shows what applying it would do.
            self.cluster.remove(&manifest.key);
        }

        let Self {
            options,
            mut cluster,
            kinds,
            mut account,
            ..
        } = self;
        let has_objects = !cluster.is_empty() || !grouped.objects.is_empty() || replayed.is_some();
        account.place_unsupported(has_objects);
        let is_complete = options.complete && !account.has_gaps() && grouped.problems.is_empty();
        let from_root = |mut notice: Notice| {
            if let Some(location) = &mut notice.location {
                location.path = options.repository.locate(&location.path);
            }
            notice
        };
        let mut problems: Vec<_> = account
            .problems
            .iter()
            .cloned()
            .map(from_root)
            .chain(grouped.problems)
            .collect();
        if !has_objects && problems.is_empty() && !options.allow_empty {
            problems.push(account.nothing_found(arguments, options.render.is_some()));
        }
        let on_skipped = account.notes_on_skipped(options.render.is_some());
        let files_skipped = account.skipped_with_reasons();
        let notes = account
            .notes
            .into_iter()
            .chain(account.gaps)
            .chain(cluster.identity.two_clusters.take())
            .chain(on_skipped);
        let mut notes: Vec<_> = notes.map(from_root).chain(grouped.notes).collect();
        if options.complete && !is_complete && has_objects {
            notes.push(Notice::new(
                "--complete is set aside, as part of the input was not read",
            ));
        }

        let scope = |kind: &Arc<GroupKind>| KindScope {
            kind: (**kind).clone(),
            coverage: match replayed
                .as_ref()
                .and_then(|replayed| replayed.coverage(kind, is_complete))
            {
                Some(logged) => logged,
                None if is_complete => Coverage::Complete,
                None => Coverage::Inferred,
            },
        };
        let snapshot = Snapshot {
            objects: cluster
                .into_objects()
                .chain(grouped.objects.into_iter().map(Arc::new))
                .collect(),
            scope: kinds.iter().map(scope).collect(),
            units: grouped.units,
            history: replayed.as_ref().map(|replayed| replayed.history.clone()),
        };
        let now = replayed
            .and_then(|replayed| replayed.now)
            .map(|time| time.as_second());
        Input {
            snapshot: Arc::new(snapshot),
            problems,
            notes,
            files_read: account.read.len(),
            files_skipped,
            unchecked: grouped.unchecked,
            now,
        }
    }
}
