//! Accounts for the lines of a log that were not read, in a bounded number of remarks.

use podsane_objects::json::token::Fault;
use podsane_objects::terminal::counted;
use podsane_objects::text::file::File;
use podsane_objects::text::limits::InputLimits;

use super::entries::LineError;
use crate::remarks::Remarks;

/// Further broken lines share one problem.
const MAX_PROBLEMS: usize = 10;

#[derive(Clone, Copy)]
pub struct Place {
    pub number: u64,
    /// No other line follows.
    pub is_last: bool,
}

/// How many lines there are of one sort, and where.
#[derive(Default)]
struct LineRange {
    count: usize,
    first: u64,
    last: u64,
}

impl LineRange {
    fn add(&mut self, number: u64) {
        if self.count == 0 || number < self.first {
            self.first = number;
        }
        self.last = self.last.max(number);
        self.count += 1;
    }

    /// As in "3 lines from here to line 90".
    fn describe(&self, noun: &str) -> Option<String> {
        match self.count {
            0 => None,
            1 => Some(counted(1, noun)),
            count => Some(format!(
                "{} from here to line {}",
                counted(count, noun),
                self.last
            )),
        }
    }
}

pub struct UnreadLines<'a> {
    file: &'a File,
    /// What the user calls an entry.
    entry: &'static str,
    limits: &'a InputLimits,
    remarks: Remarks,
    /// The broken lines that have no problem of their own.
    broken: LineRange,
    unknown: LineRange,
    objects: LineRange,
}

impl<'a> UnreadLines<'a> {
    pub fn new(file: &'a File, entry: &'static str, limits: &'a InputLimits) -> Self {
        Self {
            file,
            entry,
            limits,
            remarks: Remarks::default(),
            broken: LineRange::default(),
            unknown: LineRange::default(),
            objects: LineRange::default(),
        }
    }

    pub fn add(&mut self, place: Place, error: LineError) {
        let Place { number, is_last } = place;
        match error {
            LineError::Unknown => self.unknown.add(number),
            LineError::Objects => self.objects.add(number),
            LineError::MissingStart if number == 1 => self.note(
                number,
                "the first line starts in the middle, so that part was not read",
            ),
            LineError::Json(Fault::Unfinished) if is_last => self.note(
                number,
                "the last line is cut short, as in a log that is still being written, and was not read",
            ),
            LineError::MissingStart => {
                self.fail(number, format!("the start of this {} is missing", self.entry));
            }
            LineError::Json(fault) => self.fail(number, format!("invalid JSON: {}", fault.cause())),
            LineError::Content(message) => self.fail(number, message),
            LineError::TooLong => self.fail(number, self.limits.object_too_large().message),
        }
    }

    fn note(&mut self, number: u64, message: &str) {
        let note = self.file.notice(Some(number), message);
        self.remarks.notes.push(note);
    }

    fn fail(&mut self, number: u64, message: String) {
        if self.remarks.problems.len() < MAX_PROBLEMS {
            let problem = self.file.notice(Some(number), message);
            self.remarks.problems.push(problem);
        } else {
            self.broken.add(number);
        }
    }

    pub fn into_remarks(self) -> Remarks {
        let mut remarks = self.remarks;
        let notice = |lines: &LineRange, noun: &str, why: &str| {
            let message = format!("not read: {}{why}", lines.describe(noun)?);
            Some(self.file.notice(Some(lines.first), message))
        };
        let without_entry = format!(" with no {}", self.entry);
        remarks
            .problems
            .extend(notice(&self.broken, "more broken line", ""));
        remarks
            .notes
            .extend(notice(&self.unknown, "line", &without_entry));
        remarks.gaps.extend(notice(
            &self.objects,
            "line",
            " with objects among the lines of a log",
        ));
        remarks
    }
}
