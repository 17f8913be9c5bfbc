//! Which fields of which kinds are worth keeping.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::kind::GroupKind;

const IDENTITY: &[&[&str]] = &[
    &["apiVersion"],
    &["kind"],
    &["metadata", "generateName"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "resourceVersion"],
    &["metadata", "uid"],
];

/// A tree of the fields to keep. It passes through arrays and keeps every element, so that JSON pointers
/// hold. A scalar where it expects a map is kept, so that the policy can name the wrong type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mask {
    Whole,
    Fields(Arc<BTreeMap<String, Mask>>),
}

impl Mask {
    /// Keeps the given paths, and the fields that identify an object.
    pub fn of<'a>(paths: impl IntoIterator<Item = &'a Vec<String>>) -> Self {
        let mut mask = Self::Fields(Arc::default());
        IDENTITY.iter().for_each(|path| mask.keep(path));
        paths.into_iter().for_each(|path| mask.keep(path));
        mask
    }

    fn keep(&mut self, path: &[impl AsRef<str>]) {
        let mut node = self;
        for segment in path {
            let Self::Fields(fields) = node else { return };
            node = Arc::make_mut(fields)
                .entry(segment.as_ref().into())
                .or_insert_with(|| Self::Fields(Arc::default()));
        }
        *node = Self::Whole;
    }

    /// Tells whether anything at or below the path is kept.
    pub fn keeps(&self, path: &[&str]) -> bool {
        match (self, path) {
            (Self::Whole, _) | (_, []) => true,
            (Self::Fields(fields), [first, rest @ ..]) => {
                fields.get(*first).is_some_and(|below| below.keeps(rest))
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Whole, _) => {}
            (_, Self::Whole) => *self = Self::Whole,
            (Self::Fields(ours), Self::Fields(theirs)) => {
                let ours = Arc::make_mut(ours);
                for (name, mask) in theirs.iter() {
                    ours.entry(name.clone())
                        .and_modify(|kept| kept.merge(mask))
                        .or_insert_with(|| mask.clone());
                }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KindPattern {
    One(GroupKind),
    CustomResources,
    /// Either part may be `*`, as in a webhook's rules.
    Resource {
        group: String,
        plural: String,
    },
}

impl KindPattern {
    pub fn matches(&self, kind: &GroupKind) -> bool {
        match self {
            Self::One(wanted) => wanted == kind,
            Self::CustomResources => kind.is_custom(),
            Self::Resource { group, plural } => {
                (group == "*" || *group == kind.group)
                    && (plural == "*" || *plural == kind.plural())
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selected {
    pub kinds: KindPattern,
    pub mask: Mask,
    /// Worth fetching from a live cluster.
    pub live: bool,
    /// Few clusters serve the kind, so one that does not has none of it, and nothing is missing.
    pub optional: bool,
}

/// What one policy, or all of them together, want to see.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection(pub Vec<Selected>);

impl Selection {
    /// Keeps every field of every kind, and fetches none from a live cluster.
    pub fn everything() -> Self {
        let kinds = KindPattern::Resource {
            group: "*".into(),
            plural: "*".into(),
        };
        Self(vec![Selected {
            kinds,
            mask: Mask::Whole,
            live: false,
            optional: false,
        }])
    }

    pub fn wants(&self, kind: &GroupKind) -> bool {
        self.0.iter().any(|selected| selected.kinds.matches(kind))
    }

    /// An unwanted kind keeps its identity alone, which is enough to count it.
    pub fn mask_for(&self, kind: &GroupKind) -> Mask {
        merged(
            self.0
                .iter()
                .filter(|selected| selected.kinds.matches(kind)),
        )
    }

    /// Gives the mask for an object whose kind is not known yet.
    pub fn mask_for_any_kind(&self) -> Mask {
        merged(self.0.iter())
    }
}

fn merged<'a>(selected: impl Iterator<Item = &'a Selected>) -> Mask {
    let mut mask = Mask::of([]);
    selected.for_each(|selected| mask.merge(&selected.mask));
    mask
}
