//! The manifests of each file, by the file's real path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use podsane_objects::text::file::STDIN;

use crate::manifest::Manifest;
use crate::repository::real;

/// Why a file may hold more objects than were read from it.
#[derive(Clone, Copy, PartialEq)]
pub enum Unread {
    Template,
    Other,
}

#[derive(Default)]
pub struct SourceFile {
    pub manifests: Vec<Manifest>,
    pub unread: Option<Unread>,
}

pub type Files = BTreeMap<PathBuf, SourceFile>;

pub fn by_file(manifests: Vec<Manifest>, unread: Vec<(Arc<str>, Unread)>) -> Files {
    let mut files = Files::new();
    let mut manifests = manifests.into_iter().peekable();
    while let Some(first) = manifests.next() {
        let path = first.file.path.clone();
        let others =
            std::iter::from_fn(|| manifests.next_if(|next| Arc::ptr_eq(&next.file.path, &path)));
        let own = [first].into_iter().chain(others).collect();
        // Arguments may overlap, and then a file comes twice.
        files.entry(identity(&path)).or_default().manifests = own;
    }
    for (path, why) in unread {
        files.entry(identity(&path)).or_default().unread = Some(why);
    }
    files
}

/// A pipe keeps its name, since its real path holds the number of the process.
pub fn identity(path: &str) -> PathBuf {
    if path.starts_with(STDIN) || path.starts_with("/dev/fd/") {
        path.into()
    } else {
        real(Path::new(path))
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The first of several things and their number, as in "a.yaml and 2 more".
pub fn first_and_count(things: impl IntoIterator<Item = String>) -> Option<String> {
    let mut things = things.into_iter();
    let first = things.next()?;
    Some(match things.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    })
}
