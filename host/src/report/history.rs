//! The history in an answer: the periods of an address, or of the object that was asked about.

use podsane_engine::contract::{self, UnixTime};
use podsane_objects::store::Snapshot;
use serde::{Serialize, Serializer};

use super::model::{RelatedObject, is_default, rfc3339};

/// Of a longer history of an address, the text shows this many of the latest periods. It also
/// shows this many of the earlier ones that matter.
const MOST_OF_ADDRESS: usize = 40;
/// The same for an object's own history, which shares the screen with the rest of the answer.
const MOST_OF_SUBJECT: usize = 8;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Period {
    #[serde(flatten)]
    pub part: RelatedObject,
    #[serde(serialize_with = "as_rfc3339")]
    pub from: Option<UnixTime>,
    #[serde(serialize_with = "as_rfc3339")]
    pub until: Option<UnixTime>,
    #[serde(skip_serializing_if = "is_default")]
    pub approximate: bool,
    pub faulty: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_backends: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// It is about the object that was asked about, so it need not name that.
    #[serde(skip)]
    pub is_of_subject: bool,
}

fn as_rfc3339<S: Serializer>(time: &Option<UnixTime>, serializer: S) -> Result<S::Ok, S::Error> {
    time.and_then(rfc3339).serialize(serializer)
}

impl Period {
    pub fn new(period: contract::Period, subject: &str, snapshot: &Snapshot) -> Self {
        let part = RelatedObject::new(snapshot, period.part);
        Self {
            is_of_subject: part.object.to_string() == subject && !part.detail.is_empty(),
            part,
            from: period.from,
            until: period.until,
            approximate: period.approximate,
            faulty: period.faulty,
            ready_backends: period.details.ready_backends,
            user: period.details.user,
        }
    }

    /// Whether it is something that happened to the subject, and no state that lasted.
    pub fn is_event(&self) -> bool {
        self.is_of_subject && self.from.is_some() && self.from == self.until
    }

    pub fn when(&self) -> String {
        let time = match [self.from, self.until].map(|time| time.and_then(rfc3339)) {
            // Each of the subject's states lasts until the next.
            [Some(from), _] if self.is_of_subject => from,
            [Some(from), Some(until)] => format!("{from} to {until}"),
            [Some(from), None] => format!("since {from}"),
            [None, Some(until)] => format!("until {until}"),
            [None, None] => "throughout".to_owned(),
        };
        if self.approximate {
            time + " (approximate)"
        } else {
            time
        }
    }

    pub fn what(&self) -> String {
        if self.is_of_subject {
            self.part.detail.to_string()
        } else {
            format!("{} {}", self.part.label, self.part)
        }
    }
}

/// The periods that fit a text answer: the latest ones, and the latest faults and events before.
pub(super) fn shortened(history: &[Period]) -> Vec<&Period> {
    let most = match history.iter().all(|period| period.is_of_subject) {
        true => MOST_OF_SUBJECT,
        false => MOST_OF_ADDRESS,
    };
    let (earlier, latest) = history.split_at(history.len().saturating_sub(most));
    let matters = |period: &&Period| period.faulty || period.is_event();
    let mut kept: Vec<_> = earlier.iter().rev().filter(matters).take(most).collect();
    kept.reverse();
    kept.extend(latest);
    kept
}
