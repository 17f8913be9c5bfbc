//! Picks the changes that a policy asks for. Those that were foreseen are kept from the first replay, and any others
//! take a replay of their own.

use std::sync::Arc;
use std::{fmt, io, iter};

use foldhash::HashSet;
use memchr::memmem::Finder;
use podsane_objects::history::{Change, Changes, History};
use podsane_objects::object::ObjectKey;

use super::replay::{Maskers, Recording, Replay};
use super::spool::{Sorted, Spool};
use super::store::Contents;

/// Changes come in order, so longer runs would gain nothing.
const RUN_BYTES: usize = 256 << 10;

pub struct Played {
    recording: Arc<Recording>,
    foreseen_texts: Vec<String>,
    foreseen: Arc<Sorted<Change>>,
}

impl fmt::Debug for Played {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Played")
    }
}

/// The first replay.
pub fn play(recording: Recording, foreseen_texts: &[String]) -> io::Result<(Contents, Played)> {
    let (recording, mut follower, mut spool) = (
        Arc::new(recording),
        Follower::new(foreseen_texts),
        Spool::new(RUN_BYTES),
    );
    let mut replay = Replay::new(recording.clone());
    while let Some(change) = follower.next(&mut replay)? {
        spool.push(0, &change)?;
    }
    let played = Played {
        recording,
        foreseen_texts: foreseen_texts.to_vec(),
        foreseen: spool.finish()?,
    };
    Ok((replay.finish()?, played))
}

impl History for Played {
    fn changes(&self, texts: &[String]) -> Changes {
        let changes: Changes = if texts == self.foreseen_texts {
            let mut reader = self.foreseen.read();
            Box::new(iter::from_fn(move || reader.next().transpose()))
        } else {
            let (mut follower, mut replay) =
                (Follower::new(texts), Replay::new(self.recording.clone()));
            Box::new(iter::from_fn(move || {
                follower.next(&mut replay).transpose()
            }))
        };
        let mut maskers = Maskers::new(self.recording.clone());
        Box::new(changes.map(move |change| {
            let mut change = change?;
            maskers.apply(&mut change.object).map(|()| change)
        }))
    }
}

/// Follows each object for as long as it holds one of some texts.
struct Follower {
    finders: Vec<Finder<'static>>,
    followed: HashSet<ObjectKey>,
}

impl Follower {
    fn new(texts: &[String]) -> Self {
        Self {
            finders: texts
                .iter()
                .map(|text| Finder::new(text).into_owned())
                .collect(),
            followed: HashSet::default(),
        }
    }

    fn next(&mut self, replay: &mut Replay) -> io::Result<Option<Change>> {
        while let Some(change) = replay.next()? {
            let Change {
                object, is_removal, ..
            } = &change;
            let json = object.json.bytes();
            let mentions = self
                .finders
                .iter()
                .any(|finder| finder.find(&json).is_some());
            let was_followed = self.followed.remove(&object.key);
            self.followed
                .extend((mentions && !is_removal).then(|| object.key.clone()));
            if mentions || was_followed {
                return Ok(Some(change));
            }
        }
        Ok(None)
    }
}
