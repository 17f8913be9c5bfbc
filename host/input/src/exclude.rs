//! The paths that `--exclude` leaves out.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub const EXCLUDED: &str = "left out by --exclude";

/// Patterns in the syntax of `.gitignore`. The default has none.
#[derive(Clone, Default)]
pub struct Excludes(Option<Gitignore>);

impl Excludes {
    pub fn new(patterns: &[String]) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            // A shell's completion writes `./tests/`, which in a `.gitignore` would match nothing.
            let anchored = pattern.strip_prefix("./").map(|rest| format!("/{rest}"));
            builder.add_line(None, anchored.as_deref().unwrap_or(pattern))?;
        }
        Ok(Self(
            Some(builder.build()?).filter(|rules| !rules.is_empty()),
        ))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Tells whether a pattern matches the relative path, or a folder in it.
    pub(crate) fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let Some(rules) = self
            .0
            .as_ref()
            .filter(|_| path.is_relative() && path.file_name().is_some())
        else {
            return false;
        };
        rules
            .matched_path_or_any_parents(path, is_folder)
            .is_ignore()
    }
}
