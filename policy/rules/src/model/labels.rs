//! Labels and selectors.

use std::fmt;
use std::rc::Rc;

/// Labels or a selector, sorted by key.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Labels(Box<[(Rc<str>, Rc<str>)]>);

impl Labels {
    pub(super) fn new(pairs: impl DoubleEndedIterator<Item = (Rc<str>, Rc<str>)>) -> Self {
        // The order is reversed, so that the last of two equal keys stays.
        let mut pairs: Vec<_> = pairs.rev().collect();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
        Self(pairs.into())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0
            .binary_search_by(|(candidate, _)| (**candidate).cmp(key))
            .ok()
            .map(|index| &*self.0[index].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(crate) fn pairs(&self) -> &[(Rc<str>, Rc<str>)] {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn satisfy(&self, selector: &Self) -> bool {
        selector
            .iter()
            .all(|(key, value)| self.get(key) == Some(value))
    }
}

/// As kubectl's `--selector` takes it.
impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}
