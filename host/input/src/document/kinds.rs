//! The mask of each kind, and the kind of objects that do not state theirs.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use podsane_objects::json::project::CompiledMask;
use podsane_objects::kind::{GroupKind, split_api_version};
use podsane_objects::mask::Selection;

use crate::reader::{File, split_path};
use crate::sniff;

/// The kinds that bundles store without a `kind` or an `apiVersion`.
const WELL_KNOWN: &[(&str, &str)] = &[
    ("v1", "Endpoints"),
    ("v1", "Event"),
    ("v1", "Namespace"),
    ("v1", "Node"),
    ("v1", "Pod"),
    ("v1", "ReplicationController"),
    ("v1", "Service"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("batch/v1", "CronJob"),
    ("batch/v1", "Job"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
];

#[derive(Clone)]
pub struct Type {
    pub api_version: String,
    pub kind: String,
}

impl Type {
    /// None for a plain `List`, whose items may be anything.
    pub fn of_items(api_version: Option<&str>, list_kind: &str) -> Option<Self> {
        let kind = list_kind.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some(Self { api_version: api_version.or(usual_api_version(kind))?.into(), kind: kind.into() })
    }

    /// As in Sonobuoy's `Pods.json` and `core_v1_pods.json`, and troubleshoot's `pods/default.json`.
    pub fn from_path(file: &File) -> Option<Self> {
        let stem = sniff::split_name(file.name()).0;
        let named = |plural: &str| {
            WELL_KNOWN.iter().find(|(_, kind)| GroupKind::new("", kind).plural().eq_ignore_ascii_case(plural))
        };
        let (above, folder) = split_path(file.folder());
        let by_name = || named(stem.rsplit('_').next()?);
        // A namespace may be named like a kind. Troubleshoot names files after namespaces, and Sonobuoy folders.
        let (api_version, kind) = match split_path(above).1 {
            "cluster-resources" => named(folder),
            "ns" => by_name(),
            _ => by_name().or_else(|| named(folder)),
        }?;
        Some(Self { api_version: (*api_version).into(), kind: (*kind).into() })
    }
}

pub fn usual_api_version(kind: &str) -> Option<&'static str> {
    WELL_KNOWN.iter().find(|(_, known)| *known == kind).map(|(api_version, _)| *api_version)
}

pub struct Kind {
    pub name: Arc<GroupKind>,
    pub compiled: CompiledMask,
    pub is_wanted: bool,
}

pub struct Kinds<'a> {
    selection: &'a Selection,
    known: HashMap<Arc<GroupKind>, Rc<Kind>>,
    /// Objects come in runs of one kind, so its mask is tried first and most are read once.
    pub latest: Option<Rc<Kind>>,
    pub any: Rc<CompiledMask>,
}

impl<'a> Kinds<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let any = Rc::new(CompiledMask::new(&selection.mask_for_any_kind()));
        Self { selection, known: HashMap::default(), latest: None, any }
    }

    pub fn get(&mut self, api_version: &str, kind: &str) -> Rc<Kind> {
        let group = split_api_version(api_version).0;
        if let Some(latest) =
            self.latest.as_ref().filter(|latest| latest.name.kind == kind && latest.name.group == group)
        {
            return latest.clone();
        }
        let found = self.known.entry(Arc::new(GroupKind::new(group, kind))).or_insert_with_key(|name| {
            let compiled = CompiledMask::new(&self.selection.mask_for(name));
            Rc::new(Kind { name: name.clone(), compiled, is_wanted: self.selection.wants(name) })
        });
        self.latest.insert(found.clone()).clone()
    }
}
