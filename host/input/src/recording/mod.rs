//! Makes one recording of audit logs, address logs, watches and the dumps beside them, and replays it.
//!
//! ```text
//! writes -> spool (sorted on disk) -> order -> store -> the objects at one time
//!                                                   '-> changes, for a policy's timeline
//! ```
//!
//! Files come in any order and may be pipes, so their masked writes are sorted first. Memory follows the size of the
//! cluster, and not that of the logs.

mod changes;
mod extent;
pub mod lifecycle;
mod missed;
mod order;
mod record;
mod replay;
mod slot;
mod spans;
mod spool;
mod store;
mod unfollowed;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::history::History;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::object::{Notice, Object};
use podsane_objects::store::{Coverage, Logged};

use self::extent::Extent;
pub use self::extent::Log;
use self::replay::Recording;
use self::spool::Spool;
use self::store::{Area, Contents, area};
use self::unfollowed::unfollowed;
pub use self::write::{Action, Source, Write, only_named};
use podsane_objects::identity::ClusterIdentity;

use crate::item::{Item, Sink};
use crate::options::ReadOptions;

#[derive(Default)]
pub struct Recorder {
    dated: Spool<Write>,
    undated: Spool<Write>,
    failure: Option<io::Error>,
    pub extent: Extent,
    /// What the dumps and watches cover.
    listed: BTreeSet<Area>,
    /// The kinds that have writes, and how many of those a log has.
    kinds: BTreeMap<Arc<GroupKind>, usize>,
    identity: ClusterIdentity,
}

/// A recording at the time that is asked about.
pub struct Replayed {
    pub objects: Vec<Arc<Object>>,
    pub history: Arc<dyn History>,
    /// The end of the audit log, unless a dump is newer.
    pub now: Option<Timestamp>,
    /// For each kind, what a log tells, and whether the replay has kept it as whole as its dump was.
    coverage: BTreeMap<Arc<GroupKind>, (Logged, bool)>,
    /// The kinds that are left out, and why.
    unfollowed: BTreeMap<Arc<GroupKind>, String>,
    has_audit_log: bool,
}

impl Replayed {
    pub fn kinds(&self) -> impl Iterator<Item = &Arc<GroupKind>> {
        self.coverage.keys()
    }

    /// None where it is as a dump's would be.
    pub fn coverage(&self, kind: &GroupKind, is_complete: bool) -> Option<Coverage> {
        if let Some(reason) = self.unfollowed.get(kind) {
            return Some(Coverage::Unavailable(reason.clone()));
        }
        let (logged, is_whole) = self.coverage.get(kind)?;
        // A log adds objects of namespaces that the dump may have left out, so there those cannot be inferred.
        (!is_whole || self.has_audit_log && !is_complete).then(|| Coverage::Logged(logged.clone()))
    }
}

impl Recorder {
    pub fn add(&mut self, write: &Write) {
        let Write { object, source, .. } = write;
        let is_shown = !matches!(write.action, Action::Unseen { .. });
        if is_shown {
            *self.kinds.entry(object.key.kind.clone()).or_default() +=
                usize::from(source.is_dated());
        }
        if !source.is_dated() {
            self.listed.insert(area(&object.key));
        }
        self.identity.see(object);
        self.extent.add_write(write);
        if self.failure.is_none() {
            let spool = if source.is_dated() {
                &mut self.dated
            } else {
                &mut self.undated
            };
            self.failure = spool.push(order::key(write), write).err();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// `dumped` are the objects of the dumps, and `listed_kinds` the kinds that those speak of.
    pub fn replay(
        mut self,
        dumped: impl Iterator<Item = Arc<Object>>,
        listed_kinds: &BTreeSet<Arc<GroupKind>>,
        options: &ReadOptions,
        sink: &mut dyn Sink,
    ) -> io::Result<Replayed> {
        // No API server has these, so no write replaces them.
        let mut evidence = Vec::new();
        for object in dumped {
            if object.key.kind.group == EVIDENCE_GROUP {
                evidence.push(object);
            } else {
                let time = lifecycle::own_time(&object.key.kind, &object.json.bytes());
                self.add(&Write {
                    object: Arc::unwrap_or_clone(object),
                    action: Action::Put,
                    source: Source::Dump,
                    time,
                });
            }
        }
        let Self {
            dated,
            undated,
            failure,
            extent,
            listed,
            kinds,
            identity,
        } = self;
        failure.map_or(Ok(()), Err)?;
        let (dated, undated) = (dated.finish()?, undated.finish()?);

        let (unusable, times) = (extent.unusable(), extent.times(options.at));
        let last_dump = times.last_dump().map(|time| (time, listed.clone()));
        let (selection, unbroken_until) = (options.selection.clone(), times.unbroken_until());
        let recording = Recording {
            dated,
            undated,
            unusable,
            selection,
            at: times.at,
            unbroken_until,
            last_dump,
        };
        let (contents, played) = changes::play(recording, options.foreseen_texts)?;

        let is_listed = |kind: &Arc<GroupKind>| {
            listed_kinds.contains(kind) || listed.iter().any(|(own, _)| own == kind)
        };
        let coverage_of = |kind: &Arc<GroupKind>| {
            let is_doubted = contents.doubted.iter().any(|(own, _)| own == kind);
            let dumped = listed.iter().filter(|area| {
                area.0 == *kind && times.follows_dump() && !contents.doubted.contains(area)
            });
            let removed = contents.removed.iter().filter(|key| key.kind == *kind);
            let logged = Logged {
                dumped: dumped.map(|(_, namespace)| namespace.to_string()).collect(),
                complete_since: times
                    .unbroken_since()
                    .filter(|_| !is_doubted)
                    .map(Timestamp::as_second),
                removed: removed
                    .map(|key| (key.namespace.to_string(), key.name.to_string()))
                    .collect(),
            };
            (
                kind.clone(),
                (
                    logged,
                    is_listed(kind) && times.follows_dump() && !is_doubted,
                ),
            )
        };
        let coverage = kinds
            .keys()
            .chain(listed_kinds)
            .filter(|kind| kind.group != EVIDENCE_GROUP || kinds.contains_key(*kind));
        let coverage = coverage.map(coverage_of).collect();

        times.tell(sink);
        let has_audit_log = times.audit.is_some();
        let mut notes = notes_on(
            &contents,
            if listed.is_empty() {
                0
            } else {
                contents.only_later
            },
        );
        // A dump from after the log's end is the last word on every kind.
        let is_in_doubt = has_audit_log && !options.complete && times.last_dump().is_none();
        let unfollowed = if is_in_doubt {
            unfollowed(&kinds, &extent.logs, contents.missed)
        } else {
            BTreeMap::new()
        };
        notes.extend(unfollowed::notes(&unfollowed));
        notes.extend(contents.missed.reason().filter(|_| unfollowed.is_empty()));
        if has_audit_log {
            let served = || {
                kinds.iter().filter(|(kind, _)| {
                    kind.group != EVIDENCE_GROUP && !unfollowed.contains_key(*kind)
                })
            };
            let only_logged = served()
                .filter(|(kind, _)| !is_listed(kind))
                .map(|(kind, _)| kind);
            let only_dumped =
                served().filter(|(kind, logged)| **logged == 0 && options.selection.wants(kind));
            notes.extend(notes_on_kinds(
                only_logged.collect(),
                only_dumped.map(|(kind, _)| kind).collect(),
                options.complete,
            ));
        }
        notes
            .into_iter()
            .for_each(|note| sink.put(Item::Note(Notice::new(note))));
        identity
            .two_clusters
            .into_iter()
            .for_each(|note| sink.put(Item::Note(note)));
        let followed = contents
            .objects
            .into_iter()
            .filter(|object| !unfollowed.contains_key(&object.key.kind));
        let objects = followed.chain(evidence).collect();
        Ok(Replayed {
            objects,
            history: Arc::new(played),
            now: times.now(),
            coverage,
            unfollowed,
            has_audit_log,
        })
    }
}

fn notes_on(contents: &Contents, only_later: usize) -> Vec<String> {
    let notes = [
        (
            contents.outdated,
            "objects that are left out, as the log does not show their last write",
        ),
        (
            only_later,
            "objects that were there at that time and are left out, as only a later state of them is known",
        ),
        (
            contents.short_listings,
            "listings in the address log that lack lines, so that a holder may have gone unseen",
        ),
    ];
    notes
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .collect()
}

fn notes_on_kinds(
    only_logged: Vec<&Arc<GroupKind>>,
    only_dumped: Vec<&Arc<GroupKind>>,
    complete: bool,
) -> Vec<String> {
    let listed = |kinds: Vec<&Arc<GroupKind>>| {
        (!kinds.is_empty()).then(|| {
            kinds
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        })
    };
    let logged = listed(only_logged).map(|kinds| {
        let set_aside = if complete { ", and --complete is set aside" } else { "" };
        format!(
            "an audit log shows only the objects that were written, so absence proves nothing{set_aside} ({kinds}); \
             add a dump from the log's start"
        )
    });
    let dumped = listed(only_dumped).map(|kinds| {
        format!("the audit log has no write of these, so they are as dumped: {kinds}")
    });
    logged.into_iter().chain(dumped).collect()
}
