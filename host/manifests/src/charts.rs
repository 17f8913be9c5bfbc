//! Which Helm charts are deployed by themselves.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use podsane_objects::text::file::File;

use crate::files::{folder_of, identity};
use crate::kustomization::{Kustomization, Kustomizations};

/// Each path is that of a `Chart.yaml`.
#[derive(Default)]
pub struct Charts {
    /// These are neither libraries nor a part of another chart or of a kustomization.
    pub deployable: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
    /// The folders of all charts, also of those that are a part of something else.
    pub folders: BTreeSet<PathBuf>,
}

impl Charts {
    /// Each file comes with whether its chart is a library.
    pub fn new(read: &[(File, bool)], kustomizations: &Kustomizations) -> Self {
        let paths = read.iter().map(|(file, _)| identity(&file.path));
        let paths: Vec<_> = paths.collect();
        let folders: BTreeSet<PathBuf> = paths.iter().map(|path| folder_of(path).into()).collect();
        let of_kustomizations = kustomizations.all().flat_map(Kustomization::chart_folders);
        let of_kustomizations: BTreeSet<_> = of_kustomizations.collect();
        let holds_parts = |folder: &Path| {
            let holds_subcharts = folder.ends_with("charts") && folders.contains(folder_of(folder));
            holds_subcharts || of_kustomizations.contains(folder)
        };

        let mut charts = Self::default();
        for (path, (_, is_library)) in paths.into_iter().zip(read) {
            if path.ancestors().any(holds_parts) {
                continue;
            }
            if *is_library {
                charts.libraries.push(path);
            } else {
                charts.deployable.push(path);
            }
        }
        // Arguments may overlap, and then a chart comes twice.
        charts.deployable.sort();
        charts.deployable.dedup();
        Self { folders, ..charts }
    }
}
