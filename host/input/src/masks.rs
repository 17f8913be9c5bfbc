//! The compiled mask of each kind, and the memory that masked objects are stored in.

use std::rc::Rc;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use foldhash::HashMap;
use podsane_objects::json::project::CompiledMask;
use podsane_objects::kind::{GroupKind, split_api_version};
use podsane_objects::mask::{KindPattern, Selection};

/// Blocks grow with the input, up to a size at which the allocator's own header no longer counts.
const LARGEST_BLOCK: usize = 8 << 20;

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
    block: BytesMut,
    stored: usize,
}

impl<'a> Masks<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let for_any_kind = Rc::new(CompiledMask::new(&selection.mask_for_any_kind()));
        Self { selection, by_kind: HashMap::default(), latest: None, for_any_kind, block: BytesMut::new(), stored: 0 }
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

    /// Stores objects back to back. On its own, each would be rounded up to one of the allocator's sizes, which wastes
    /// an eighth of the memory. A block lives as long as any object in it.
    pub fn store(&mut self, json: &[u8]) -> Bytes {
        if json.len() > self.block.capacity() {
            self.block = BytesMut::with_capacity(self.stored.min(LARGEST_BLOCK).max(json.len()));
        }
        self.stored += json.len();
        self.block.extend_from_slice(json);
        self.block.split().freeze()
    }
}
