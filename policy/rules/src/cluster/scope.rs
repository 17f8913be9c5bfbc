//! What the input covers: where an object's absence means that it is gone, and which manifests belong together.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::value::kind::OWN_GROUP;
use crate::value::unit::Unit;
use crate::{Kind, ObjectRef, Severity};

/// How much of a kind the input is known to hold.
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
    /// A log shows only the objects that were written, so that absence alone proves nothing.
    Logged {
        /// The namespaces that a dump gave the log's start for. In these the kind counts as `Inferred`.
        dumped: Vec<String>,
        /// Every object that was created from then on is there, unless it was removed.
        complete_since: Option<i64>,
        /// The namespace and name of each object that was seen to go.
        removed: Vec<(String, String)>,
    },
}

#[derive(Clone, Debug)]
pub struct KindScope {
    pub group: String,
    pub kind: String,
    pub coverage: Coverage,
}

/// What the host says of its input, once all of it is read.
#[derive(Clone, Debug, Default)]
pub struct InputScope {
    pub kinds: Vec<KindScope>,
    pub units: Vec<Unit>,
}

/// Why an object that is not there counts as gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Proof {
    /// The input has others of its kind from the same namespace.
    Inferred,
    /// The input is known to be complete, or a log saw the object go.
    Complete,
}

impl Proof {
    /// The highest severity of a finding that rests on this absence alone.
    pub(crate) fn max_severity(self) -> Severity {
        if self == Self::Complete {
            Severity::Error
        } else {
            Severity::Warning
        }
    }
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

pub(crate) struct Scope {
    kinds: Vec<Seen>,
    pub units: Vec<Unit>,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            kinds: Kind::ALL.iter().map(|_| Seen::default()).collect(),
            units: Vec::new(),
        }
    }
}

impl Scope {
    fn of(&self, kind: Kind) -> &Seen {
        &self.kinds[kind as usize]
    }

    pub(crate) fn note_object(&mut self, kind: Kind) {
        self.kinds[kind as usize].has_objects = true;
    }

    pub(crate) fn infer(&mut self, kind: Kind, namespace: &Rc<str>) {
        self.kinds[kind as usize]
            .namespaces
            .insert(namespace.clone());
    }

    pub(crate) fn note_undecodable(&mut self, kind: Kind, object: Option<&ObjectRef>) {
        let seen = &mut self.kinds[kind as usize];
        match object {
            Some(object) => {
                seen.undecodable
                    .entry(object.namespace().into())
                    .or_default()
                    .insert(object.name.clone());
            }
            None => seen.has_nameless = true,
        }
    }

    /// Where the input shows a kind only in kubectl's table, the rules that need the objects are skipped.
    pub(crate) fn note_kinds_with_only_rows(&mut self) {
        for &row in Kind::ALL {
            if let Some(kind) = row.shown_by_row()
                && self.has_objects(row)
                && !self.has_objects(kind)
            {
                let reason = "a table shows too few of their fields".into();
                self.kinds[kind as usize].coverage = Some(Coverage::Unavailable(reason));
            }
        }
    }

    /// Tells whether the input has rows of kubectl's table of `kind`.
    pub(crate) fn has_rows(&self, kind: Kind) -> bool {
        let shows_kind = |row: &&Kind| row.shown_by_row() == Some(kind);
        Kind::ALL
            .iter()
            .filter(shows_kind)
            .any(|&row| self.has_objects(row))
    }

    /// Whether anything in the input comes from a cluster or a node, and not from manifests.
    pub(crate) fn has_cluster(&self) -> bool {
        let is_evidence = |kind: Kind| kind.group() == OWN_GROUP && self.has_objects(kind);
        let was_read = |seen: &Seen| {
            !seen.namespaces.is_empty() || !seen.has_objects && seen.coverage.is_some()
        };
        Kind::ALL
            .iter()
            .any(|&kind| is_evidence(kind) || was_read(self.of(kind)))
    }

    pub(crate) fn declare(&mut self, scope: InputScope) {
        self.units = scope.units;
        for KindScope {
            group,
            kind,
            mut coverage,
        } in scope.kinds
        {
            if let Coverage::Logged {
                dumped, removed, ..
            } = &mut coverage
            {
                dumped.sort();
                removed.sort();
            }
            // What a kind's second group lacks, its first may well have.
            if let Some(kind) = Kind::of(&group, &kind).filter(|kind| group == kind.group()) {
                self.kinds[kind as usize].coverage = Some(coverage);
            }
        }
    }

    pub(crate) fn unit(&self, unit: Option<u32>) -> Option<&Unit> {
        self.units.get(unit? as usize)
    }

    pub(crate) fn is_closed(&self, unit: Option<u32>) -> bool {
        self.unit(unit).is_some_and(|unit| unit.closed)
    }

    /// Whether the input has objects of `kind`, saw the last ones go, or is known to be right in having none.
    pub(crate) fn has(&self, kind: Kind) -> bool {
        match &self.of(kind).coverage {
            Some(Coverage::Complete | Coverage::Namespaces(_)) => true,
            Some(Coverage::Logged { removed, .. }) if !removed.is_empty() => true,
            _ => self.has_objects(kind),
        }
    }

    pub(crate) fn has_objects(&self, kind: Kind) -> bool {
        self.of(kind).has_objects
    }

    /// Why a kind that a cluster serves could not be read.
    pub(crate) fn unavailable(&self, kind: Kind) -> Option<&str> {
        match &self.of(kind).coverage {
            Some(Coverage::Unavailable(reason)) if !kind.resource().files_only => Some(reason),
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

    /// Whether the input is a log, which may lack objects of `kind` that were created at `time`.
    pub(crate) fn log_may_lack(&self, kind: Kind, time: Option<i64>) -> bool {
        matches!(self.of(kind).coverage, Some(Coverage::Logged { complete_since, .. })
            if complete_since.is_none_or(|since| time < Some(since)))
    }

    /// Whether some object of `kind` in `namespace` could not be decoded.
    pub(crate) fn has_undecodable(&self, kind: Kind, namespace: &str) -> bool {
        self.of(kind).has_nameless || self.of(kind).undecodable.contains_key(namespace)
    }

    pub(crate) fn has_undecodable_anywhere(&self, kind: Kind) -> bool {
        self.of(kind).has_nameless || !self.of(kind).undecodable.is_empty()
    }

    /// Why an object by this name, not being in the model, is gone.
    pub(crate) fn proof_of_absence(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Option<Proof> {
        let seen = self.of(kind);
        if let Some(Coverage::Logged { removed, .. }) = &seen.coverage
            && removed
                .binary_search_by(|(a, b)| (&**a, &**b).cmp(&(namespace, name)))
                .is_ok()
        {
            return Some(Proof::Complete);
        }
        let is_undecodable = seen.has_nameless
            || seen
                .undecodable
                .get(namespace)
                .is_some_and(|names| names.contains(name));
        self.covers(kind, namespace).filter(|_| !is_undecodable)
    }

    /// Why the input counts as having every `kind` of `namespace`.
    pub(crate) fn covers(&self, kind: Kind, namespace: &str) -> Option<Proof> {
        let seen = self.of(kind);
        match &seen.coverage {
            // A promise of completeness is about the cluster's objects, and manifests alone are none of those.
            _ if seen.has_objects && seen.namespaces.is_empty() => None,
            Some(Coverage::Complete) => Some(Proof::Complete),
            // An object from any other namespace was found by a selector, and tells nothing of its neighbours.
            Some(Coverage::Namespaces(names)) => {
                let includes = |name: &String| name == namespace || !kind.is_namespaced();
                names.iter().any(includes).then_some(Proof::Complete)
            }
            Some(Coverage::Unavailable(_)) => None,
            Some(Coverage::Logged { dumped, .. }) => dumped
                .binary_search_by(|own| (**own).cmp(namespace))
                .is_ok()
                .then_some(Proof::Inferred),
            _ => seen
                .namespaces
                .contains(namespace)
                .then_some(Proof::Inferred),
        }
    }
}
