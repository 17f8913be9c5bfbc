//! The kinds that policies read, by the resource names that audit events use.

use std::sync::{Arc, OnceLock};

use podsane_objects::json::project::CompiledMask;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};

use crate::formats::kubernetes::well_known_kinds;
use crate::recording::lifecycle;

pub struct Resource {
    pub kind: Arc<GroupKind>,
    plural: String,
    mask: Mask,
    compiled: OnceLock<CompiledMask>,
}

impl Resource {
    pub fn compiled(&self) -> &CompiledMask {
        self.compiled.get_or_init(|| CompiledMask::new(&self.mask))
    }
}

pub struct Resources(Vec<Resource>);

impl Resources {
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
        let resource = |kind: GroupKind| Resource {
            plural: kind.plural(),
            mask: wider.mask_for(&kind),
            compiled: OnceLock::new(),
            kind: Arc::new(kind),
        };
        // An Event expires with no request, so a replay would keep every one for ever.
        Self(
            kinds
                .filter(|kind| kind.kind != "Event" && kind.group != EVIDENCE_GROUP)
                .map(resource)
                .collect(),
        )
    }

    pub fn find(&self, group: &str, plural: &str) -> Option<&Resource> {
        self.0.iter().find(|resource| {
            resource.plural == plural && resource.kind.is(group, &resource.kind.kind)
        })
    }
}
