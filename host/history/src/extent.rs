//! How far a recording reaches in time, and what the user must be told of that.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsane_objects::object::Notice;
use podsane_objects::terminal::counted;
use podsane_objects::text::file::File;

use crate::logs::LogSummary;
use crate::logs::spans::{self, Gap, Span};
use crate::remarks::Remarks;
use crate::write::{Write, WriteSource};

/// Only its newest time tells when a dump was taken, and a Node renews that every five minutes.
const DUMP_UNCERTAINTY: SignedDuration = SignedDuration::from_mins(10);
const MOST_GAPS_NAMED: usize = 3;

/// The times and versions that a recording's writes have.
#[derive(Default)]
pub struct WriteTimes {
    newest_in_dump: Option<Timestamp>,
    highest_dumped_version: u64,
    lowest_audited_version: Option<u64>,
    watch: Option<Span>,
}

impl WriteTimes {
    pub fn add(&mut self, write: &Write) {
        let version = write.object.resource_version;
        let time = Some(write.time).filter(|&time| time > Timestamp::MIN);
        match write.source {
            WriteSource::Audit => {
                let versions = self.lowest_audited_version.into_iter().chain(version);
                self.lowest_audited_version = versions.min();
            }
            WriteSource::Dump => {
                self.newest_in_dump = self.newest_in_dump.max(time);
                self.highest_dumped_version = self.highest_dumped_version.max(version.unwrap_or(0));
            }
            WriteSource::Watch => {
                let spans = self.watch.into_iter().chain(time.map(Span::at));
                self.watch = spans.reduce(Span::with);
            }
            WriteSource::AddressLog => {}
        }
    }

    /// The gap between the dump and an audit log of this span, if there is one.
    fn gap_beside_dump(&self, audit: Span) -> Option<Gap> {
        let dump = self.newest_in_dump?;
        let gap = |from: Timestamp, until: Timestamp, reason: &str| {
            (until.duration_since(from) > DUMP_UNCERTAINTY).then(|| Gap {
                span: Span { from, until },
                reason: reason.into(),
            })
        };
        let versions_overlap = self
            .lowest_audited_version
            .is_some_and(|logged| logged <= self.highest_dumped_version.saturating_add(1));
        let before = gap(
            dump,
            audit.from,
            "the dump seems older than the log's start",
        );
        let after = gap(audit.until, dump, "the log ends before the dump was taken");
        after.or(before.filter(|_| !versions_overlap))
    }
}

pub struct Extent {
    /// The time that is asked about, or else `Timestamp::MAX`.
    pub at: Timestamp,
    is_asked: bool,
    /// The log that a problem with the asked time is reported in.
    file: Option<File>,
    pub audit: Option<Span>,
    addresses: Option<Span>,
    watch: Option<Span>,
    dump: Option<Timestamp>,
    audit_gaps: Vec<Gap>,
    address_gaps: Vec<Gap>,
}

impl Extent {
    pub fn new(logs: &[LogSummary], writes: &WriteTimes, at: Option<Timestamp>) -> Self {
        let has_audit_log = logs.iter().any(|log| log.audit.shown > 0);
        let audit_logs = logs
            .iter()
            .filter(|log| has_audit_log && log.source == WriteSource::Audit);
        let (audit, mut audit_gaps) = spans::join(audit_logs.map(|log| &log.spans));
        audit_gaps.extend(audit.and_then(|audit| writes.gap_beside_dump(audit)));

        let address_logs: Vec<_> = logs
            .iter()
            .filter(|log| log.source == WriteSource::AddressLog)
            .collect();
        let (addresses, mut address_gaps) = spans::join(address_logs.iter().map(|log| &log.spans));
        for gap in logged_gaps(&address_logs) {
            address_gaps.retain(|silence| silence.span != gap.span);
            address_gaps.push(gap);
        }
        Self {
            at: at.unwrap_or(Timestamp::MAX),
            is_asked: at.is_some(),
            file: logs.first().map(|log| log.file.clone()),
            audit,
            addresses,
            watch: writes.watch,
            dump: writes.newest_in_dump,
            audit_gaps,
            address_gaps,
        }
    }

    /// The end of the audit log, unless a dump is newer.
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
        let is_between = |gap: &Gap| gap.span.from < self.at && Some(gap.span.until) > self.dump;
        self.dump <= Some(self.at) && !self.audit_gaps.iter().any(is_between)
    }

    /// From when the audit log is without a gap, up to the time that is asked about.
    pub fn unbroken_since(&self) -> Option<Timestamp> {
        let earlier_gaps = self.audit_gaps.iter().filter(|gap| gap.span.from < self.at);
        let ends = earlier_gaps.map(|gap| gap.span.until);
        Some(ends.fold(self.audit?.from, Timestamp::max))
    }

    /// Until when the logs are without a gap, from the time that is asked about.
    pub fn unbroken_until(&self) -> Timestamp {
        let logs = self.audit.iter().chain(&self.addresses);
        let start = logs.map(|span| span.from).min();
        let before_logs = (start > Some(self.at)).then_some(self.at);
        let later_gaps = self.gaps().filter(|gap| gap.span.until > self.at);
        let breaks = later_gaps.map(|gap| gap.span.from).chain(before_logs);
        breaks.min().unwrap_or(Timestamp::MAX)
    }

    fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.audit_gaps.iter().chain(&self.address_gaps)
    }

    pub fn report(&self, remarks: &mut Remarks) {
        self.report_gaps(remarks);
        if !self.is_asked {
            return;
        }
        let at = self.at;
        let spans = [
            self.audit,
            self.addresses,
            self.watch,
            self.dump.map(Span::at),
        ];
        match spans.into_iter().flatten().reduce(Span::with) {
            None => {
                let message = "the recording's objects show no time to go by";
                remarks.problems.push(self.problem(message.into()));
            }
            Some(Span { from, .. }) if at < from => {
                let message = format!("{at} is before the recording, which starts at {from}");
                remarks.problems.push(self.problem(message));
            }
            Some(Span { until, .. }) if at > until => remarks.note(format!(
                "{at} is after the recording, which ends at {until}; this is its last state, in \
                 which a change that was under way looks like a lasting fault"
            )),
            Some(_) => {}
        }
        if self.watch.is_some() {
            remarks.note(
                "watch events have no time, so the times in their objects are used, and this is \
                 approximate",
            );
        }
        if let Some(dump) = self.dump.filter(|&dump| at < dump) {
            remarks.note(format!(
                "{at} is before the dump, which is of {dump:.0} or later, so this is approximate"
            ));
        }
    }

    fn problem(&self, message: String) -> Notice {
        match &self.file {
            Some(file) => file.notice(None, message),
            None => Notice::new(message),
        }
    }

    /// Names the latest gaps up to the time that is asked about, and counts the others.
    fn report_gaps(&self, remarks: &mut Remarks) {
        let at = self.at;
        let mut gaps: Vec<_> = self.gaps().filter(|gap| gap.span.from < at).collect();
        gaps.sort_by_key(|gap| (gap.span.until, gap.span.from));
        let named = gaps.split_off(gaps.len().saturating_sub(MOST_GAPS_NAMED));
        for Gap { span, reason } in named.into_iter().rev() {
            let times = format!("from {:.0} to {:.0}", span.from, span.until);
            remarks.note(if at < span.until {
                format!("{at} is in a gap of the recording, {times}: {reason}")
            } else {
                format!("the recording has a gap {times}, so writes may be missing: {reason}")
            });
        }
        if !gaps.is_empty() {
            let earlier = counted(gaps.len(), "earlier gap");
            remarks.note(format!("the recording has {earlier}"));
        }
    }
}

/// The gaps that the address logs report. One with no start began at the last line before it.
fn logged_gaps(logs: &[&LogSummary]) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for gap in logs.iter().flat_map(|log| &log.logged_gaps) {
        let until = gap.until;
        let last_lines = logs.iter().filter_map(|log| log.spans.last_before(until));
        if let Some(from) = gap.since.or_else(|| last_lines.max())
            && from < until
        {
            gaps.push(Gap {
                span: Span { from, until },
                reason: gap.reason.clone(),
            });
        }
    }
    gaps
}
