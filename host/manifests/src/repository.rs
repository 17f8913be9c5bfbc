//! Names paths as a code review does: from the root of their Git repository.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use podsane_objects::text::file::STDIN;

#[derive(Clone)]
pub struct Repository {
    root: Option<PathBuf>,
    working_folder: PathBuf,
}

impl Repository {
    /// Finds the repository of the working folder if an argument lies in it, or else the one that holds every argument.
    /// Paths in two repositories could not be told apart, so there is never more than one root.
    pub fn holding(arguments: &[PathBuf]) -> Self {
        let working_folder = std::env::current_dir().unwrap_or_default();
        let stored = arguments
            .iter()
            .filter(|path| path.is_file() || path.is_dir());
        let paths: Vec<_> = stored.map(|path| real(path)).collect();
        let root_of = |path: &Path| {
            path.ancestors()
                .find(|folder| folder.join(".git").exists())
                .map(PathBuf::from)
        };
        let root = root_of(&working_folder)
            .filter(|root| paths.is_empty() || paths.iter().any(|path| path.starts_with(root)))
            .or_else(|| {
                root_of(paths.first()?)
                    .filter(|root| paths.iter().all(|path| path.starts_with(root)))
            });
        Self {
            root,
            working_folder,
        }
    }

    pub(crate) fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// A real path from the root. Outside the repository it is from the working folder, or else absolute.
    pub fn name(&self, real: &Path) -> String {
        let relative = self
            .root
            .iter()
            .chain([&self.working_folder])
            .find_map(|base| real.strip_prefix(base).ok());
        match relative.unwrap_or(real).to_string_lossy() {
            name if name.is_empty() => ".".into(),
            name => name.into(),
        }
    }

    /// A path as it was given, from the root. Outside the repository it stays as it is.
    pub fn locate(&self, given: &Arc<str>) -> Arc<str> {
        let Some(root) = self.root().filter(|_| !given.starts_with(STDIN)) else {
            return given.clone();
        };
        let real = real(Path::new(&**given));
        if real.starts_with(root) {
            self.name(&real).into()
        } else {
            given.clone()
        }
    }
}

/// One absolute spelling for a path, with no link among its folders. The path need not exist, as it may be
/// inside an archive.
pub fn real(path: &Path) -> PathBuf {
    let path = std::path::absolute(if path.as_os_str().is_empty() {
        Path::new(".")
    } else {
        path
    })
    .unwrap_or_default();
    let on_disk = match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_dir() => {
            folder.canonicalize().map(|folder| folder.join(name))
        }
        _ => path.canonicalize(),
    };
    on_disk.unwrap_or_else(|_| without_dots(&path))
}

pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
