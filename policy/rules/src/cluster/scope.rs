//! Where an object's absence from the input means that it is gone.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::view::Proof;
use crate::{Kind, ObjectRef};

/// How much of a kind the host can vouch for.
#[derive(Clone, Debug)]
pub enum Coverage {
    /// The input holds this kind, but nobody promised that it holds all of it.
    Inferred,
    /// Every object of the kind is there, even if that is none.
    Complete,
    /// Every object of the kind in these namespaces is there.
    Namespaces(Vec<String>),
    /// The host could not read the kind. Holds the reason.
    Unavailable(String),
}

#[derive(Clone, Debug)]
pub struct KindScope {
    pub group: String,
    pub kind: String,
    pub coverage: Coverage,
}

#[derive(Default)]
struct Seen {
    /// Namespaces in which a cluster's object of the kind was seen.
    namespaces: FxHashSet<Rc<str>>,
    /// The names of objects that could not be decoded, by namespace.
    undecodable: FxHashMap<Rc<str>, FxHashSet<Rc<str>>>,
    /// Not even the name of some object could be decoded.
    has_nameless: bool,
    has_objects: bool,
    coverage: Option<Coverage>,
}

#[derive(Default)]
pub(crate) struct Scope([Seen; Kind::Custom as usize + 1]);

impl Scope {
    fn of(&self, kind: Kind) -> &Seen {
        &self.0[kind as usize]
    }

    pub(super) fn note_object(&mut self, kind: Kind) {
        self.0[kind as usize].has_objects = true;
    }

    pub(super) fn infer(&mut self, kind: Kind, namespace: &Rc<str>) {
        self.0[kind as usize].namespaces.insert(namespace.clone());
    }

    pub(super) fn note_undecodable(&mut self, kind: Kind, object: Option<&ObjectRef>) {
        let seen = &mut self.0[kind as usize];
        match object {
            Some(object) => {
                seen.undecodable.entry(object.namespace().into()).or_default().insert(object.name.clone());
            }
            None => seen.has_nameless = true,
        }
    }

    pub(super) fn vouch(&mut self, scopes: Vec<KindScope>) {
        for KindScope { group, kind, coverage } in scopes {
            let kind = Kind::of(&group, &kind);
            // What a kind's second group lacks, its first may well have.
            if group == kind.group() && kind != Kind::Custom {
                self.0[kind as usize].coverage = Some(coverage);
            }
        }
    }

    /// Whether the input has objects of `kind`, or is known to be right in having none.
    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.has_objects(kind) || matches!(self.of(kind).coverage, Some(Coverage::Complete | Coverage::Namespaces(_)))
    }

    pub(crate) fn has_objects(&self, kind: Kind) -> bool {
        self.of(kind).has_objects
    }

    /// Why a kind that a cluster serves could not be read.
    pub(crate) fn unavailable(&self, kind: Kind) -> Option<&str> {
        match &self.of(kind).coverage {
            Some(Coverage::Unavailable(reason)) if kind.is_fetched() => Some(reason),
            _ => None,
        }
    }

    /// Whether the input is known to have every namespace.
    pub(crate) fn is_complete(&self, kind: Kind) -> bool {
        matches!(self.of(kind).coverage, Some(Coverage::Complete))
    }

    /// Whether the input is known to leave namespaces out.
    pub(crate) fn is_narrowed(&self, kind: Kind) -> bool {
        matches!(self.of(kind).coverage, Some(Coverage::Namespaces(_)))
    }

    /// Whether some object of `kind` in `namespace` could not be decoded.
    pub(crate) fn has_holes(&self, kind: Kind, namespace: &str) -> bool {
        self.of(kind).has_nameless || self.of(kind).undecodable.contains_key(namespace)
    }

    pub(crate) fn has_holes_anywhere(&self, kind: Kind) -> bool {
        self.of(kind).has_nameless || !self.of(kind).undecodable.is_empty()
    }

    /// Why an object by this name, not being in the model, is gone.
    pub(crate) fn proof_of_absence(&self, kind: Kind, namespace: &str, name: &str) -> Option<Proof> {
        let seen = self.of(kind);
        let is_hole = seen.has_nameless || seen.undecodable.get(namespace).is_some_and(|names| names.contains(name));
        self.covers(kind, namespace).filter(|_| !is_hole)
    }

    /// Why the input counts as having every `kind` of `namespace`.
    pub(crate) fn covers(&self, kind: Kind, namespace: &str) -> Option<Proof> {
        let seen = self.of(kind);
        let includes = |names: &[String]| !kind.is_namespaced() || names.iter().any(|name| name == namespace);
        match &seen.coverage {
            // A promise of completeness is about the cluster's objects, and manifests alone are none of those.
            _ if seen.has_objects && seen.namespaces.is_empty() => None,
            Some(Coverage::Complete) => Some(Proof::Vouched),
            Some(Coverage::Namespaces(names)) if includes(names) => Some(Proof::Vouched),
            Some(Coverage::Unavailable(_)) => None,
            _ => seen.namespaces.contains(namespace).then_some(Proof::Inferred),
        }
    }
}
