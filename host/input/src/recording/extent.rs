//! How far a recording reaches in time, and what the user must be told of that.

use std::sync::Arc;

use foldhash::HashSet;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsane_objects::object::Notice;
use podsane_objects::terminal::counted;
use podsane_objects::text::file::File;

use super::spans::{self, Gap, Span, Spans};
use super::write::{Source, Write};
use crate::item::{Item, Sink};

/// A dump shows when it was taken only by its newest time, which a Node's status renews every five minutes.
const DUMP_UNCERTAINTY: SignedDuration = SignedDuration::from_mins(10);
const MOST_GAPS_NAMED: usize = 3;

/// What one log file tells besides its writes.
pub struct Log {
    pub file: File,
    pub source: Source,
    pub spans: Spans,
    /// The gaps that the log itself admits: the start if it tells that, the end, and the reason.
    pub gaps: Vec<(Option<Timestamp>, Timestamp, String)>,
    /// How many writes show what was written.
    pub shown: usize,
    /// How many writes do not, because of the audit policy's level.
    pub below_level: usize,
    /// How many writes do not, because the API server cut the event.
    pub truncated: usize,
    /// How many pods were created that had yet to get an address.
    pub pods_without_address: usize,
    pub has_pod_status: bool,
}

impl Log {
    pub fn new(file: &File, source: Source) -> Self {
        let (spans, gaps, shown, below_level, truncated, pods_without_address, has_pod_status) =
            Default::default();
        let file = file.clone();
        Self {
            file,
            source,
            spans,
            gaps,
            shown,
            below_level,
            truncated,
            pods_without_address,
            has_pod_status,
        }
    }

    fn is_unusable(&self) -> bool {
        self.shown == 0 && self.below_level > 0
    }
}

#[derive(Default)]
pub struct Extent {
    pub logs: Vec<Log>,
    /// The newest time and the highest version in the dumps.
    dump: Option<(Timestamp, u64)>,
    lowest_audited_version: Option<u64>,
    watch: Option<Span>,
}

impl Extent {
    pub fn add_write(
        &mut self,
        Write {
            object,
            source,
            time,
            ..
        }: &Write,
    ) {
        let version = object.resource_version;
        match source {
            Source::Audit => {
                self.lowest_audited_version =
                    self.lowest_audited_version.into_iter().chain(version).min()
            }
            Source::Dump => {
                let (newest, highest) = self.dump.unwrap_or((Timestamp::MIN, 0));
                self.dump = Some((newest.max(*time), highest.max(version.unwrap_or(0))));
            }
            Source::Watch if *time > Timestamp::MIN => {
                self.watch = Some(self.watch.unwrap_or(Span::at(*time)).with(Span::at(*time)));
            }
            Source::Watch | Source::AddressLog => {}
        }
    }

    pub fn unusable(&self) -> HashSet<Arc<str>> {
        self.logs
            .iter()
            .filter(|log| log.is_unusable())
            .map(|log| log.file.path.clone())
            .collect()
    }

    /// Says which writes the audit logs do not show. A named log that shows none is a problem.
    pub fn tell_of_unseen_writes(&self, sink: &mut dyn Sink) {
        const LEVEL: &str = "podsane needs an audit policy with the level RequestResponse";
        let is_refused = |log: &&Log| log.is_unusable() && log.file.is_named();
        for log in self.logs.iter().filter(is_refused) {
            sink.put(Item::Problem(log.file.notice(
                None,
                format!("this audit log holds no objects; {LEVEL}"),
            )));
        }
        let mut note = |count: fn(&Log) -> usize, why: &str| {
            let logs = || {
                self.logs
                    .iter()
                    .filter(|log| !is_refused(log) && count(log) > 0)
            };
            let message = format!(
                "the audit log lacks the object of {}; {why}",
                counted(logs().map(count).sum(), "write")
            );
            logs()
                .take(1)
                .for_each(|log| sink.put(Item::Note(log.file.notice(None, &message))));
        };
        note(
            |log| log.below_level,
            &format!("{LEVEL}, also for subresources such as pods/status"),
        );
        note(
            |log| log.truncated,
            "the API server truncates events larger than its --audit-log-truncate-max-event-size",
        );
    }

    pub fn times(&self, at: Option<Timestamp>) -> Times {
        let usable = |source| {
            self.logs
                .iter()
                .filter(move |log| log.source == source && !log.is_unusable())
        };
        let has_audit_log = usable(Source::Audit).any(|log| log.shown > 0);
        let (audit, mut audit_gaps) = spans::join(
            usable(Source::Audit)
                .filter(|_| has_audit_log)
                .map(|log| &log.spans),
        );
        let (addresses, mut address_gaps) =
            spans::join(usable(Source::AddressLog).map(|log| &log.spans));
        for (since, until, reason) in usable(Source::AddressLog).flat_map(|log| &log.gaps) {
            let from = since.or_else(|| {
                usable(Source::AddressLog)
                    .filter_map(|log| log.spans.last_before(*until))
                    .max()
            });
            if let Some(span) = from.filter(|from| from < until).map(|from| Span {
                from,
                until: *until,
            }) {
                address_gaps.retain(|silence| silence.span != span);
                address_gaps.push(Gap {
                    span,
                    reason: reason.clone(),
                });
            }
        }
        let dump = self
            .dump
            .map(|(time, _)| time)
            .filter(|&time| time > Timestamp::MIN);
        if let (Some(dump), Some(audit)) = (dump, audit) {
            let overlaps = self
                .dump
                .zip(self.lowest_audited_version)
                .is_some_and(|((_, dumped), logged)| logged <= dumped + 1);
            let mut add = |from: Timestamp, until: Timestamp, reason: &str| {
                let gap = Gap {
                    span: Span { from, until },
                    reason: reason.into(),
                };
                audit_gaps.extend((until.duration_since(from) > DUMP_UNCERTAINTY).then_some(gap));
            };
            add(audit.until, dump, "the log ends before the dump was taken");
            if !overlaps {
                add(
                    dump,
                    audit.from,
                    "the dump seems older than the log's start",
                );
            }
        }
        let file = self
            .logs
            .iter()
            .find(|log| !log.is_unusable())
            .map(|log| log.file.clone());
        let (is_asked, at) = (at.is_some(), at.unwrap_or(Timestamp::MAX));
        Times {
            at,
            is_asked,
            file,
            audit,
            addresses,
            watch: self.watch,
            dump,
            audit_gaps,
            address_gaps,
        }
    }
}

pub struct Times {
    /// The time that is asked about, or else `Timestamp::MAX`.
    pub at: Timestamp,
    is_asked: bool,
    file: Option<File>,
    pub audit: Option<Span>,
    addresses: Option<Span>,
    watch: Option<Span>,
    dump: Option<Timestamp>,
    audit_gaps: Vec<Gap>,
    address_gaps: Vec<Gap>,
}

impl Times {
    pub fn now(&self) -> Option<Timestamp> {
        self.audit
            .map(|audit| audit.until)
            .filter(|&end| Some(end) >= self.dump)
    }

    /// The time of a dump that was taken after the audit log's end.
    pub fn last_dump(&self) -> Option<Timestamp> {
        self.dump
            .filter(|&dump| self.audit.is_some_and(|audit| audit.until < dump))
    }

    /// Whether no write can have been missed between the dump and the time that is asked about.
    pub fn follows_dump(&self) -> bool {
        let spoils = |gap: &Gap| gap.span.from < self.at && Some(gap.span.until) > self.dump;
        self.dump <= Some(self.at) && !self.audit_gaps.iter().any(spoils)
    }

    /// From when the audit log is without a gap, up to the time that is asked about.
    pub fn unbroken_since(&self) -> Option<Timestamp> {
        let ends = self
            .audit_gaps
            .iter()
            .filter(|gap| gap.span.from < self.at)
            .map(|gap| gap.span.until);
        Some(ends.fold(self.audit?.from, Timestamp::max))
    }

    /// Until when the logs are without a gap, from the time that is asked about.
    pub fn unbroken_until(&self) -> Timestamp {
        let first = self
            .audit
            .iter()
            .chain(&self.addresses)
            .map(|span| span.from)
            .min();
        let starts = self
            .gaps()
            .filter(|gap| gap.span.until > self.at)
            .map(|gap| gap.span.from);
        starts
            .min()
            .unwrap_or(Timestamp::MAX)
            .min(if first > Some(self.at) {
                self.at
            } else {
                Timestamp::MAX
            })
    }

    fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.audit_gaps.iter().chain(&self.address_gaps)
    }

    pub fn tell(&self, sink: &mut dyn Sink) {
        let mut notes = self.notes_on_gaps();
        let dump = self.dump.map(Span::at);
        let spans = || {
            [self.audit, self.addresses, self.watch, dump]
                .into_iter()
                .flatten()
        };
        let (start, end) = (
            spans().map(|span| span.from).min(),
            spans().map(|span| span.until).max(),
        );
        let asked = format!("{} is", self.at);
        let mut refuse = |message| {
            sink.put(Item::Problem(self.file.as_ref().map_or_else(
                || Notice::new(&message),
                |file| file.notice(None, &message),
            )));
        };
        match start.zip(end).filter(|_| self.is_asked) {
            Some((start, _)) if self.at < start => refuse(format!(
                "{asked} before the recording, which starts at {start}"
            )),
            Some((_, end)) if self.at > end => {
                notes.push(format!(
                    "{asked} after the recording, which ends at {end}; this is its last state, in which a change that \
                     was under way looks like a lasting fault"
                ));
            }
            None if self.is_asked => refuse("the recording's objects show no time to go by".into()),
            _ => {}
        }
        if self.is_asked && self.watch.is_some() {
            notes.push(
                "watch events carry no time, so they are dated by their objects' own, and this is approximate".into(),
            );
        }
        if let Some(dump) = self.dump.filter(|&dump| self.at < dump) {
            notes.push(format!(
                "{asked} before the dump, which is of {dump:.0} or later, so this is approximate"
            ));
        }
        notes
            .into_iter()
            .for_each(|note| sink.put(Item::Note(Notice::new(note))));
    }

    /// The latest gaps up to the time that is asked about.
    fn notes_on_gaps(&self) -> Vec<String> {
        let mut gaps: Vec<_> = self.gaps().filter(|gap| gap.span.from < self.at).collect();
        gaps.sort_by_key(|gap| (gap.span.until, gap.span.from));
        let named = gaps.split_off(gaps.len().saturating_sub(MOST_GAPS_NAMED));
        let note = |Gap {
                        span: Span { from, until },
                        reason,
                    }: &Gap| match self.at < *until {
            true => format!(
                "{} is in a gap of the recording, from {from:.0} to {until:.0}: {reason}",
                self.at
            ),
            false => {
                format!(
                    "the recording has a gap from {from:.0} to {until:.0}, so writes may be missing: {reason}"
                )
            }
        };
        let earlier = (!gaps.is_empty())
            .then(|| format!("the recording has {}", counted(gaps.len(), "earlier gap")));
        named.into_iter().rev().map(note).chain(earlier).collect()
    }
}
