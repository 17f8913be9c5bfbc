//! Replays a recording once more for a policy, and gives it the changes that it asks for.

use std::sync::Arc;
use std::{fmt, io, iter};

use foldhash::HashSet;
use memchr::memmem::Finder;
use podsane_objects::history::{Changes, History, RecordedChange};
use podsane_objects::object::ObjectKey;

use super::player::{Maskers, Player, Recording};

pub struct RecordedHistory(pub Arc<Recording>);

impl fmt::Debug for RecordedHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RecordedHistory")
    }
}

impl History for RecordedHistory {
    fn changes(&self, texts: &[String]) -> Changes {
        let mut player = Player::new(self.0.clone());
        let mut filter = TextFilter::new(texts);
        let mut maskers = Maskers::new(self.0.clone());
        let mut next = move || -> io::Result<Option<RecordedChange>> {
            while let Some(mut change) = player.next()? {
                if filter.keeps(&change) {
                    maskers.apply(&mut change.object)?;
                    return Ok(Some(change));
                }
            }
            Ok(None)
        };
        Box::new(iter::from_fn(move || next().transpose()))
    }
}

/// Keeps an object's changes for as long as it holds one of some texts, and one more.
struct TextFilter {
    finders: Vec<Finder<'static>>,
    /// The objects whose last change held a text.
    matched: HashSet<ObjectKey>,
}

impl TextFilter {
    fn new(texts: &[String]) -> Self {
        let finders = texts.iter().map(|text| Finder::new(text).into_owned());
        Self {
            finders: finders.collect(),
            matched: HashSet::default(),
        }
    }

    fn keeps(&mut self, change: &RecordedChange) -> bool {
        let key = &change.object.key;
        let json = change.object.json.bytes();
        let matches = self.finders.iter().any(|text| text.find(&json).is_some());
        if !matches || change.is_removal {
            return self.matched.remove(key) || matches;
        }
        if !self.matched.contains(key) {
            self.matched.insert(key.clone());
        }
        true
    }
}
