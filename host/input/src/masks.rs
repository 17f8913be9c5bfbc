//! The compiled mask of each kind, and the earlier objects that the next one is compared with.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use podsane_objects::json::packed::{Packed, Packer};
use podsane_objects::json::pattern::Pattern;
use podsane_objects::json::project::{CompiledMask, Pass, Projection};
use podsane_objects::json::token::Scan;
use podsane_objects::kind::{GroupKind, split_api_version};
use podsane_objects::mask::{KindPattern, Selection};

pub struct KindMask {
    pub name: Arc<GroupKind>,
    pub compiled: CompiledMask,
    pub is_wanted: bool,
}

/// A cache. What is read does not depend on what it holds.
pub struct Masks<'a> {
    selection: &'a Selection,
    by_kind: HashMap<Arc<GroupKind>, Rc<KindMask>>,
    /// Objects come in runs of one kind, so its mask is tried first and most are read once.
    pub latest: Option<Rc<KindMask>>,
    pub for_any_kind: Rc<CompiledMask>,
    pattern: Pattern,
    pattern_kind: Option<Rc<KindMask>>,
    packer: Packer,
}

impl<'a> Masks<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let for_any_kind = Rc::new(CompiledMask::new(&selection.mask_for_any_kind()));
        let (by_kind, latest, pattern, pattern_kind, packer) = Default::default();
        Self { selection, by_kind, latest, for_any_kind, pattern, pattern_kind, packer }
    }

    pub fn get(&mut self, api_version: &str, kind: &str) -> Rc<KindMask> {
        let group = split_api_version(api_version).0;
        if let Some(latest) =
            self.latest.as_ref().filter(|latest| latest.name.kind == kind && latest.name.group == group)
        {
            return latest.clone();
        }
        let found = self.by_kind.entry(Arc::new(GroupKind::new(group, kind))).or_insert_with_key(|name| {
            let compiled = CompiledMask::new(&self.selection.mask_for(name));
            Rc::new(KindMask { name: name.clone(), compiled, is_wanted: self.selection.wants(name) })
        });
        self.latest.insert(found.clone()).clone()
    }

    /// The kinds that some policy asks for by name.
    pub fn judged_kinds(&self) -> impl Iterator<Item = &'a GroupKind> + use<'a> {
        self.selection.0.iter().filter_map(|selected| match &selected.kinds {
            KindPattern::One(kind) => Some(kind),
            _ => None,
        })
    }

    /// Masks a map as `kind`, or else for any kind.
    pub fn project(
        &mut self,
        kind: Option<&Rc<KindMask>>,
        json: &[u8],
        masked: &mut Vec<u8>,
        pass: Pass,
    ) -> Scan<Projection> {
        let Some(kind) = kind else {
            masked.clear();
            return self.for_any_kind.project(json, masked, pass);
        };
        if self.pattern_kind.replace(kind.clone()).is_none_or(|earlier| !Rc::ptr_eq(&earlier, kind)) {
            self.pattern.forget();
        }
        self.pattern.project(&kind.compiled, json, masked, pass)
    }

    pub fn store(&mut self, json: &[u8]) -> Packed {
        self.packer.pack(json)
    }
}
