//! The files that `.gitignore` hides and a kustomization lists. They are deployed, so they are read all the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use podsane_manifests::{Sources, real};
use podsane_objects::text::file::{File, is_data_name};

use crate::item::Skip;

/// Remembers which hidden files have been handed out.
#[derive(Default)]
pub struct ListedFiles(BTreeSet<PathBuf>);

impl ListedFiles {
    /// The next files to read, as the user would name them. One of them may be a kustomization that lists more.
    pub fn next(&mut self, sources: &Sources, skipped: &[(File, Skip)]) -> Vec<PathBuf> {
        let hidden = skipped.iter().filter(|(_, why)| is_ignored(why));
        let hidden: BTreeMap<_, _> = hidden
            .map(|(file, _)| (real(Path::new(&*file.path)), &file.path))
            .collect();
        if hidden.is_empty() {
            return Vec::new();
        }
        let shown = |path: &Path| {
            let mut above = path.ancestors();
            let (hidden, shown) = above.find_map(|above| hidden.get_key_value(above))?;
            let mut shown = PathBuf::from(&***shown);
            shown.extend(path.strip_prefix(hidden).ok()?);
            Some(shown)
        };
        let mut next = Vec::new();
        for path in sources.listed_files() {
            if let Some(shown) = shown(&path)
                && self.0.insert(path)
            {
                next.push(shown);
            }
        }
        next
    }

    /// Takes back that a file was left out, and that a folder was if it has no other data.
    pub fn revise(&self, skipped: &mut Vec<(File, Skip)>) {
        if !self.0.is_empty() {
            skipped.retain(|(file, why)| !is_ignored(why) || !self.covers(&file.path));
        }
    }

    fn covers(&self, shown: &str) -> bool {
        let path = real(Path::new(shown));
        let first_read = self.0.range(path.clone()..).next();
        first_read.is_some_and(|read| read.starts_with(&path))
            && data_files(&path).all(|file| self.0.contains(&file))
    }
}

/// The reason for skipping what `.gitignore` hides.
pub const IGNORED: &str = "left out by .gitignore";

fn is_ignored(why: &Skip) -> bool {
    matches!(why, Skip::Ignored | Skip::Unrelated(IGNORED))
}

/// The files at or below the path whose names promise data.
pub fn data_files(path: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = ignore::WalkBuilder::new(path)
        .standard_filters(false)
        .build();
    walk.flatten()
        .filter(|entry| is_data_name(&entry.file_name().to_string_lossy()))
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.is_file())
}
