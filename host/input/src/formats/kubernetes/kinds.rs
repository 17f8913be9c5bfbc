//! The kind of objects that do not state theirs.

use podsane_objects::kind::{GroupKind, WELL_KNOWN};
use podsane_objects::text::file::{File, split_name, split_path};

#[derive(Clone)]
pub struct Type {
    pub api_version: String,
    pub kind: String,
}

impl Type {
    /// Gives the type of a list's items. Returns None for a plain `List`, whose items may be anything.
    pub fn of_items(api_version: Option<&str>, list_kind: &str) -> Option<Self> {
        let kind = list_kind
            .strip_suffix("List")
            .filter(|kind| !kind.is_empty())?;
        Some(Self {
            api_version: api_version.or(usual_api_version(kind))?.into(),
            kind: kind.into(),
        })
    }

    /// Reads the kind from a path such as Sonobuoy's `Pods.json` and `core_v1_pods.json`, and troubleshoot's `pods/default.json`.
    pub fn from_path(file: &File) -> Option<Self> {
        let stem = split_name(file.name()).0;
        let named = |plural: &str| {
            WELL_KNOWN.iter().find(|(_, kind)| {
                GroupKind::new("", kind)
                    .plural()
                    .eq_ignore_ascii_case(plural)
            })
        };
        let (above, folder) = split_path(file.folder());
        let by_name = || named(stem.rsplit('_').next()?);
        // A namespace may be named like a kind. Troubleshoot names files after namespaces, and Sonobuoy folders.
        let (api_version, kind) = match split_path(above).1 {
            "cluster-resources" => named(folder),
            "ns" => by_name(),
            _ => by_name().or_else(|| named(folder)),
        }?;
        Some(Self {
            api_version: (*api_version).into(),
            kind: (*kind).into(),
        })
    }

    /// OpenShift's Insights archive has one object in each file, as in `config/pod/shop/web-0.json`.
    pub fn from_insights_path(file: &File) -> Option<Self> {
        let kind = match file.folder().rsplit('/').collect::<Vec<_>>()[..] {
            ["node", "config", ..] => "Node",
            [_, "pod", "config", ..] => "Pod",
            _ => return None,
        };
        Some(Self {
            api_version: "v1".into(),
            kind: kind.into(),
        })
    }
}

pub fn usual_api_version(kind: &str) -> Option<&'static str> {
    WELL_KNOWN
        .iter()
        .find(|(_, known)| *known == kind)
        .map(|(api_version, _)| *api_version)
}
