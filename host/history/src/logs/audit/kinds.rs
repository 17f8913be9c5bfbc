//! The kinds that policies read, by the resource names that audit events use.

use std::sync::{Arc, OnceLock};

use podsane_objects::json::project::CompiledMask;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind, well_known_kinds};
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};

use crate::lifecycle;

pub struct LoggedKind {
    pub kind: Arc<GroupKind>,
    plural: String,
    mask: Mask,
    compiled: OnceLock<CompiledMask>,
}

impl LoggedKind {
    pub fn compiled(&self) -> &CompiledMask {
        self.compiled.get_or_init(|| CompiledMask::new(&self.mask))
    }
}

pub struct LoggedKinds(Vec<LoggedKind>);

impl LoggedKinds {
    pub fn new(selection: &Selection) -> Self {
        let named = selection
            .0
            .iter()
            .filter_map(|selected| match &selected.kinds {
                KindPattern::One(kind) => Some(kind.clone()),
                _ => None,
            });
        let kinds = well_known_kinds()
            .filter(|kind| selection.wants(kind))
            .chain(named);
        let any = KindPattern::Resource {
            group: "*".into(),
            plural: "*".into(),
        };
        let mut wider = selection.clone();
        wider.0.push(Selected {
            kinds: any,
            mask: lifecycle::mask(),
            live: false,
            optional: false,
        });
        let logged = |kind: GroupKind| LoggedKind {
            plural: kind.plural(),
            mask: wider.mask_for(&kind),
            compiled: OnceLock::new(),
            kind: Arc::new(kind),
        };
        // An Event expires with no request, so a replay would keep every one for ever.
        let kinds = kinds.filter(|kind| kind.kind != "Event" && kind.group != EVIDENCE_GROUP);
        Self(kinds.map(logged).collect())
    }

    pub fn find(&self, group: &str, plural: &str) -> Option<&LoggedKind> {
        self.0
            .iter()
            .find(|logged| logged.plural == plural && logged.kind.is(group, &logged.kind.kind))
    }
}
