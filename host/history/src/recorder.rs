//! Collects the writes of one input, replays them, and says how far the result can be trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::history::History;
use podsane_objects::identity::ClusterIdentity;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::Selection;
use podsane_objects::object::Object;
use podsane_objects::store::{Coverage, Logged};

use crate::extent::{Extent, WriteTimes};
use crate::logs::LogSummary;
use crate::remarks::Remarks;
use crate::replay::changes::RecordedHistory;
use crate::replay::order;
use crate::replay::player::{Player, Recording};
use crate::replay::spool::Spool;
use crate::replay::store::{Area, Contents, area};
use crate::replay::unlogged::{Unlogged, is_written_together};
use crate::write::{Action, Write, WriteSource};
use crate::{levels, lifecycle};

/// Namespaces beyond this number are counted in a note, and not named.
const MOST_NAMESPACES_NAMED: usize = 5;

pub struct ReplayOptions<'a> {
    pub selection: &'a Selection,
    /// The replay stops at this time. Without one it gives the last state.
    pub at: Option<Timestamp>,
    /// The user confirms that the input holds every object and every write of the kinds in it.
    pub complete: bool,
    /// The kinds that the dumps speak of, even if they have no object of them.
    pub dumped_kinds: &'a BTreeSet<Arc<GroupKind>>,
}

#[derive(Default)]
pub struct Recorder {
    dated: Spool,
    undated: Spool,
    /// The first error of a spool. No more writes are kept after it.
    failure: Option<io::Error>,
    logs: Vec<LogSummary>,
    times: WriteTimes,
    /// What the dumps and watches cover.
    listed: BTreeSet<Area>,
    /// The kinds of which the input shows an object.
    shown_kinds: BTreeSet<Arc<GroupKind>>,
    /// How many writes the logs have of each kind, with or without the object.
    logged_writes: BTreeMap<Arc<GroupKind>, usize>,
    identity: ClusterIdentity,
}

/// A recording at the time that is asked about.
pub struct Replayed {
    pub objects: Vec<Arc<Object>>,
    pub history: Arc<dyn History>,
    /// The end of the audit log, unless a dump is newer.
    pub now: Option<Timestamp>,
    pub remarks: Remarks,
    kinds: BTreeMap<Arc<GroupKind>, KindCoverage>,
    has_audit_log: bool,
}

struct KindCoverage {
    logged: Logged,
    /// The replay has kept the kind as whole as its dump was.
    is_whole: bool,
    /// Why all objects of the kind are left out.
    left_out: Option<String>,
}

impl Replayed {
    pub fn kinds(&self) -> impl Iterator<Item = &Arc<GroupKind>> {
        self.kinds.keys()
    }

    /// None if the kind's coverage is that of a dump.
    pub fn coverage(&self, kind: &GroupKind, is_complete: bool) -> Option<Coverage> {
        let own = self.kinds.get(kind)?;
        if let Some(reason) = &own.left_out {
            return Some(Coverage::Unavailable(reason.clone()));
        }
        // A log adds objects of namespaces that the dump may have left out. In those namespaces
        // an object's absence proves nothing.
        let is_partial = !own.is_whole || self.has_audit_log && !is_complete;
        is_partial.then(|| Coverage::Logged(own.logged.clone()))
    }
}

impl Recorder {
    pub fn add(&mut self, write: &Write) {
        let key = &write.object.key;
        if !matches!(write.action, Action::Unseen { .. }) && !self.shown_kinds.contains(&key.kind) {
            self.shown_kinds.insert(key.kind.clone());
        }
        let spool = if write.source.is_dated() {
            *self.logged_writes.entry(key.kind.clone()).or_default() += 1;
            &mut self.dated
        } else {
            self.listed.insert(area(key));
            &mut self.undated
        };
        if self.failure.is_none() {
            self.failure = spool.push(order::key(write), write).err();
        }
        self.identity.see(&write.object);
        self.times.add(write);
    }

    /// Takes what a log file tells besides its writes.
    pub fn add_log(&mut self, log: LogSummary) {
        self.logs.push(log);
    }

    /// Whether no write has shown an object, so that there is nothing to replay.
    pub fn is_empty(&self) -> bool {
        self.shown_kinds.is_empty()
    }

    /// Says which writes the audit logs do not show. This also matters if the recorder is empty.
    pub fn remarks_on_levels(&self) -> Remarks {
        let mut remarks = Remarks::default();
        levels::report(&self.logs, &mut remarks);
        remarks
    }

    /// `dumped` are the objects of the dumps. It fails if the temporary file does.
    pub fn replay(
        mut self,
        dumped: impl Iterator<Item = Arc<Object>>,
        options: &ReplayOptions,
    ) -> io::Result<Replayed> {
        let evidence = self.add_dumps(dumped);
        let extent = Extent::new(&self.logs, &self.times, options.at);
        // A dump from after the log's end has the last word on every kind.
        let may_lack_writes =
            extent.audit.is_some() && !options.complete && extent.last_dump().is_none();
        let recording = self.finish_recording(&extent, options, may_lack_writes)?;
        let contents = Player::new(recording.clone()).finish()?;

        let mut kinds = BTreeMap::new();
        for kind in self.shown_kinds.iter().chain(options.dumped_kinds) {
            if kind.group != EVIDENCE_GROUP || self.shown_kinds.contains(kind) {
                let mut coverage = self.coverage(kind, &contents, &extent, options);
                if may_lack_writes && self.shown_kinds.contains(kind) {
                    coverage.left_out = reason_to_leave_out(kind, &recording.unlogged, &contents);
                }
                kinds.insert(kind.clone(), coverage);
            }
        }

        let mut remarks = Remarks::default();
        extent.report(&mut remarks);
        self.report_left_out(&contents, &kinds, &mut remarks);
        if extent.audit.is_some() {
            self.report_sources(&kinds, options, &mut remarks);
        }
        remarks.notes.extend(self.identity.two_clusters);

        let is_kept = |kind| kinds.get(kind).is_none_or(|own| own.left_out.is_none());
        let objects = contents.objects.iter().filter(|it| is_kept(&it.key.kind));
        let objects = objects.cloned().chain(evidence).collect();
        Ok(Replayed {
            objects,
            history: Arc::new(RecordedHistory(recording)),
            now: extent.now(),
            remarks,
            kinds,
            has_audit_log: extent.audit.is_some(),
        })
    }

    /// Returns the node evidence among the objects. No API server has it, so no write replaces it.
    fn add_dumps(&mut self, dumped: impl Iterator<Item = Arc<Object>>) -> Vec<Arc<Object>> {
        let mut evidence = Vec::new();
        for object in dumped {
            if object.key.kind.group == EVIDENCE_GROUP {
                evidence.push(object);
                continue;
            }
            let time = lifecycle::own_time(&object.key.kind, &object.json.bytes());
            self.add(&Write {
                object: Arc::unwrap_or_clone(object),
                action: Action::Put,
                source: WriteSource::Dump,
                time,
                author: None,
            });
        }
        evidence
    }

    fn finish_recording(
        &mut self,
        extent: &Extent,
        options: &ReplayOptions,
        may_lack_writes: bool,
    ) -> io::Result<Arc<Recording>> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let unlogged = may_lack_writes.then(|| {
            let kinds = self.shown_kinds.iter().chain(self.logged_writes.keys());
            let writes = kinds.map(|kind| (kind.clone(), self.writes_of(kind)));
            Unlogged::new(&writes.collect(), &self.logs)
        });
        Ok(Arc::new(Recording {
            dated: std::mem::take(&mut self.dated).finish()?,
            undated: std::mem::take(&mut self.undated).finish()?,
            skips_audit_logs: levels::show_no_object(&self.logs),
            unlogged: unlogged.unwrap_or_default(),
            selection: options.selection.clone(),
            at: extent.at,
            unbroken_until: extent.unbroken_until(),
            last_dump: extent.last_dump().map(|time| (time, self.listed.clone())),
        }))
    }

    fn writes_of(&self, kind: &GroupKind) -> usize {
        self.logged_writes.get(kind).copied().unwrap_or(0)
    }

    fn is_listed(&self, kind: &Arc<GroupKind>, options: &ReplayOptions) -> bool {
        options.dumped_kinds.contains(kind) || self.listed.iter().any(|(own, _)| own == kind)
    }

    fn coverage(
        &self,
        kind: &Arc<GroupKind>,
        contents: &Contents,
        extent: &Extent,
        options: &ReplayOptions,
    ) -> KindCoverage {
        let is_incomplete = contents.incomplete.iter().any(|(own, _)| own == kind);
        let follows_dump = extent.follows_dump();
        let dumped = self.listed.difference(&contents.incomplete);
        let dumped = dumped.filter(|(own, _)| own == kind && follows_dump);
        let removed = contents.removed.iter().filter(|key| key.kind == *kind);
        let complete_since = extent.unbroken_since().filter(|_| !is_incomplete);
        KindCoverage {
            logged: Logged {
                dumped: dumped.map(|(_, namespace)| namespace.to_string()).collect(),
                complete_since: complete_since.map(Timestamp::as_second),
                removed: removed
                    .map(|key| (key.namespace.to_string(), key.name.to_string()))
                    .collect(),
            },
            is_whole: self.is_listed(kind, options) && follows_dump && !is_incomplete,
            left_out: None,
        }
    }

    /// Says which objects the replay leaves out, and why.
    fn report_left_out(
        &self,
        contents: &Contents,
        kinds: &BTreeMap<Arc<GroupKind>, KindCoverage>,
        remarks: &mut Remarks,
    ) {
        let mut count = |count: usize, what: &str| {
            if count > 0 {
                remarks.note(format!("{what}: {count}"));
            }
        };
        count(
            contents.outdated,
            "objects that are left out, as the log does not show their last write",
        );
        if !self.listed.is_empty() {
            count(
                contents.only_later,
                "objects that are left out, as only a state after that time is known",
            );
        }
        count(
            contents.short_listings,
            "listings in the address log that lack lines, so that a holder may be missing",
        );

        let mut kinds_by_reason = BTreeMap::<&str, Vec<String>>::new();
        for (kind, coverage) in kinds {
            if let Some(reason) = &coverage.left_out {
                let alike = kinds_by_reason.entry(reason).or_default();
                alike.push(kind.to_string());
            }
        }
        for (reason, kinds) in &kinds_by_reason {
            remarks.note(format!(
                "{} objects are left out: {reason}",
                kinds.join(", ")
            ));
        }
        if let Some(reason) = contents.missed.reason()
            && kinds_by_reason.is_empty()
        {
            remarks.note(reason);
        }

        let is_kept = |kind| kinds.get(kind).is_some_and(|own| own.left_out.is_none());
        let unlogged = contents.unlogged.iter().filter(|(kind, _)| is_kept(kind));
        let namespaces: Vec<_> = unlogged.map(|(_, namespace)| &**namespace).collect();
        if !namespaces.is_empty() {
            remarks.note(format!(
                "Endpoints in {} are not checked: the audit log has no update by their controller \
                 there, and many audit policies leave those out",
                name_some(&namespaces)
            ));
        }
    }

    /// Names the kinds that only the audit log has, and those that only the dump has.
    fn report_sources(
        &self,
        kinds: &BTreeMap<Arc<GroupKind>, KindCoverage>,
        options: &ReplayOptions,
        remarks: &mut Remarks,
    ) {
        let mut only_logged = Vec::new();
        let mut only_dumped = Vec::new();
        for kind in &self.shown_kinds {
            if kind.group == EVIDENCE_GROUP || kinds[kind].left_out.is_some() {
                continue;
            }
            if !self.is_listed(kind, options) {
                only_logged.push(kind.to_string());
            } else if self.writes_of(kind) == 0 && options.selection.wants(kind) {
                only_dumped.push(kind.to_string());
            }
        }
        if !only_logged.is_empty() {
            let set_aside = match options.complete {
                true => ", and --complete is set aside",
                false => "",
            };
            remarks.note(format!(
                "an audit log shows only the objects that were written, so absence proves \
                 nothing{set_aside} ({}); add a dump from the log's start",
                only_logged.join(", ")
            ));
        }
        if !only_dumped.is_empty() {
            remarks.note(format!(
                "the audit log has no write of these, so they are as dumped: {}",
                only_dumped.join(", ")
            ));
        }
    }
}

/// Why the objects of a kind cannot be compared with the others.
fn reason_to_leave_out(
    kind: &GroupKind,
    unlogged: &Unlogged,
    contents: &Contents,
) -> Option<String> {
    if let Some(resource) = unlogged.kinds.get(kind) {
        return Some(format!(
            "the audit log has no write of {resource}, so its policy may leave them out"
        ));
    }
    let reason = contents.missed.reason()?;
    (contents.missed.are_many() && is_written_together(kind))
        .then(|| format!("{reason}; pass the files of every API server"))
}

/// As in "kube-system, shop and 3 more namespaces".
fn name_some(namespaces: &[&str]) -> String {
    let (named, others) = namespaces.split_at(namespaces.len().min(MOST_NAMESPACES_NAMED));
    match others.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more namespaces", named.join(", ")),
    }
}
