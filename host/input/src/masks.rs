//! The compiled mask of each kind, and the earlier objects that the next one is compared with.

use std::cell::RefCell;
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
    pattern: RefCell<Pattern>,
    packer: RefCell<Packer>,
}

impl KindMask {
    pub fn pack(&self, json: &[u8]) -> Packed {
        self.packer.borrow_mut().pack(json)
    }
}

/// This is a cache. What is read does not depend on what it holds.
pub struct Masks<'a> {
    selection: &'a Selection,
    by_kind: HashMap<Arc<GroupKind>, Rc<KindMask>>,
    /// These are the masks of the last two objects.
    latest: [Option<Rc<KindMask>>; 2],
    pub for_any_kind: Rc<CompiledMask>,
}

impl<'a> Masks<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let for_any_kind = Rc::new(CompiledMask::new(&selection.mask_for_any_kind()));
        Self {
            selection,
            by_kind: HashMap::default(),
            latest: [None, None],
            for_any_kind,
        }
    }

    /// Gives the mask to try first, so that most objects are read once. Kinds come in runs, or two take turns.
    pub fn likely(&self) -> Option<Rc<KindMask>> {
        self.latest.iter().flatten().next().cloned()
    }

    pub fn get(&mut self, api_version: &str, kind: &str) -> Rc<KindMask> {
        let group = split_api_version(api_version).0;
        self.latest.swap(0, 1);
        if let Some(likely) = self.latest[1].as_ref().filter(|it| it.name.is(group, kind)) {
            return likely.clone();
        }
        let found = self
            .by_kind
            .entry(Arc::new(GroupKind::new(group, kind)))
            .or_insert_with_key(|name| {
                let compiled = CompiledMask::new(&self.selection.mask_for(name));
                Rc::new(KindMask {
                    name: name.clone(),
                    compiled,
                    is_wanted: self.selection.wants(name),
                    pattern: RefCell::default(),
                    packer: RefCell::default(),
                })
            });
        self.latest[1].insert(found.clone()).clone()
    }

    /// Lists the kinds that some policy asks for by name.
    pub fn checked_kinds(&self) -> impl Iterator<Item = &'a GroupKind> + use<'a> {
        self.selection
            .0
            .iter()
            .filter_map(|selected| match &selected.kinds {
                KindPattern::One(kind) => Some(kind),
                _ => None,
            })
    }

    /// Masks a map as `kind`, or else for any kind.
    pub fn project(
        &self,
        kind: Option<&Rc<KindMask>>,
        json: &[u8],
        masked: &mut Vec<u8>,
        pass: Pass,
    ) -> Scan<Projection> {
        let Some(kind) = kind else {
            masked.clear();
            return self.for_any_kind.project(json, masked, pass);
        };
        let mut pattern = kind.pattern.borrow_mut();
        pattern.project(&kind.compiled, json, masked, pass)
    }
}
