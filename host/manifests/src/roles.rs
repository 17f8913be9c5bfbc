//! The files that are part of a kustomization or a chart, and are not checked as they are written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::files::{folder_of, identity};

pub enum Role {
    /// It holds settings, whatever it looks like. The text says of what.
    Configuration(&'static str),
    /// Its objects were checked in a program's output.
    Rendered,
}

#[derive(Default)]
pub struct Roles {
    pub used_by_kustomize: BTreeSet<PathBuf>,
    pub chart_folders: BTreeSet<PathBuf>,
    /// Files, and folders with all that is in them.
    pub rendered: BTreeSet<PathBuf>,
}

impl Roles {
    /// Finds the role of a path as the user gave it.
    pub fn of(&self, path: &str) -> Option<Role> {
        let has_any = !(self.used_by_kustomize.is_empty()
            && self.chart_folders.is_empty()
            && self.rendered.is_empty());
        has_any.then(|| self.of_real(&identity(path))).flatten()
    }

    pub fn of_real(&self, path: &Path) -> Option<Role> {
        let name = path.file_name()?.to_string_lossy();
        let folder = folder_of(path);
        // Helm's chart-testing keeps further sets of values in `ci/`.
        let is_values = (name.starts_with("values") && self.chart_folders.contains(folder))
            || (folder.ends_with("ci") && self.chart_folders.contains(folder_of(folder)));
        if self.used_by_kustomize.contains(path) {
            Some(Role::Configuration(
                "a Kustomize patch or setting, which is not a whole object",
            ))
        } else if is_values {
            Some(Role::Configuration("the values of a Helm chart"))
        } else {
            path.ancestors()
                .any(|above| self.rendered.contains(above))
                .then_some(Role::Rendered)
        }
    }
}
