//! The times that logs cover, and the gaps between them.

use std::collections::BTreeSet;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

/// Lines that are closer than this are one span, so that spans stay few.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(30);
/// A kubelet writes its Node's status every five minutes, and `serve` logs a line every minute.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Span {
    pub fn at(time: Timestamp) -> Self {
        Self {
            from: time,
            until: time,
        }
    }

    /// The shortest span that holds both.
    pub fn with(self, other: Self) -> Self {
        Self {
            from: self.from.min(other.from),
            until: self.until.max(other.until),
        }
    }

    fn length(self) -> SignedDuration {
        self.until.duration_since(self.from)
    }
}

#[derive(Debug)]
pub struct Gap {
    pub span: Span,
    pub reason: String,
}

/// The times of one file's lines.
#[derive(Default)]
pub struct Spans(Vec<Span>);

impl Spans {
    pub fn add(&mut self, time: Timestamp) {
        self.add_span(Span::at(time));
    }

    fn add_span(&mut self, new: Span) {
        let is_near = |old: &Span| {
            new.from
                .duration_since(old.until)
                .max(old.from.duration_since(new.until))
                <= LONGEST_PAUSE
        };
        match self.0.last_mut() {
            Some(last) if is_near(last) => *last = last.with(new),
            _ => self.0.push(new),
        }
    }

    pub fn extent(&self) -> Option<Span> {
        self.0.iter().copied().reduce(Span::with)
    }

    /// The last time before this one that has a line, as far as the spans tell.
    pub fn last_before(&self, time: Timestamp) -> Option<Timestamp> {
        self.0
            .iter()
            .filter(|span| span.from < time)
            .map(|span| span.until.min(time))
            .max()
    }
}

/// The times from the first line of any file to the last, and the gaps in them.
pub fn join<'a>(files: impl Iterator<Item = &'a Spans> + Clone) -> (Option<Span>, Vec<Gap>) {
    let mut all: Vec<_> = files.clone().flat_map(|file| &file.0).copied().collect();
    all.sort_unstable();
    let mut joined = Spans::default();
    all.into_iter().for_each(|span| joined.add_span(span));

    let extents = files.filter_map(Spans::extent);
    let starts: BTreeSet<_> = extents.clone().map(|file| file.from).collect();
    let ends: BTreeSet<_> = extents.map(|file| file.until).collect();
    let is_between_files = |hole: &Span| ends.contains(&hole.from) && starts.contains(&hole.until);
    let holes = || {
        joined.0.windows(2).map(|pair| Span {
            from: pair[0].until,
            until: pair[1].from,
        })
    };
    // A busy log is rotated every few minutes. So a file is missing where the pause between two
    // files is much longer than any pause within one.
    let usual = holes()
        .filter(|hole| !is_between_files(hole))
        .map(Span::length)
        .max()
        .unwrap_or(LONGEST_PAUSE);
    let gaps = holes().filter_map(|span| {
        let reason = match is_between_files(&span) {
            true if span.length() > usual.saturating_mul(2).min(LONGEST_SILENCE) => {
                "a rotated file may be missing"
            }
            false if span.length() > LONGEST_SILENCE => "nothing was logged",
            _ => return None,
        };
        Some(Gap {
            span,
            reason: reason.into(),
        })
    });
    (joined.extent(), gaps.collect())
}
