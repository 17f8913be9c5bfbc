//! A file as the stages see it, and what its name says.

use std::sync::Arc;

use crate::object::{Location, Notice};

pub const STDIN: &str = "<stdin>";

pub const KUSTOMIZATION_NAMES: &[&str] =
    &["kustomization.yaml", "kustomization.yml", "Kustomization"];

const ARCHIVE_EXTENSIONS: &[&str] = &[
    "7z", "br", "bz2", "gz", "lz", "lz4", "rar", "tar", "tbz", "tbz2", "tgz", "txz", "xz", "zip",
    "zst", "zstd",
];

/// A file on disk, a member of an archive, or a pipe.
#[derive(Clone, Debug)]
pub struct File {
    /// This is the path as the user would name it. A member follows its archive, as in `bundle.zip!/pods.json`.
    pub path: Arc<str>,
    pub reached: Reached,
    /// How much of the path is the command line's argument.
    pub argument_length: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reached {
    Named,
    /// Through stdin or another pipe.
    Piped,
    /// In a folder or an archive.
    Found,
}

impl File {
    pub fn new(path: impl Into<Arc<str>>, reached: Reached) -> Self {
        let path = path.into();
        Self {
            argument_length: path.len(),
            path,
            reached,
        }
    }

    pub fn member(&self, name: &[u8]) -> Self {
        let name = String::from_utf8_lossy(name);
        let name = name.trim_start_matches("./").trim_start_matches('/');
        Self {
            path: format!("{}!/{name}", self.path).into(),
            reached: Reached::Found,
            ..*self
        }
    }

    /// The user asked for this very file, so it is never just skipped.
    pub fn is_named(&self) -> bool {
        self.reached != Reached::Found
    }

    pub fn notice(&self, line: Option<u64>, message: impl Into<String>) -> Notice {
        Notice {
            message: message.into(),
            location: Some(Location {
                path: self.path.clone(),
                line,
            }),
        }
    }

    pub fn name(&self) -> &str {
        split_path(&self.path).1
    }

    pub fn folder(&self) -> &str {
        split_path(&self.path).0
    }

    pub fn path_below_argument(&self) -> &str {
        self.path.get(self.argument_length..).unwrap_or(&self.path)
    }
}

/// Splits a path into its folder, which is empty for the working one, and its name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once(['/', std::path::MAIN_SEPARATOR])
        .unwrap_or(("", path))
}

/// Splits a name into its stem and its extension. An extension such as `.gz` is taken off first.
pub fn split_name(name: &str) -> (&str, String) {
    let name = match name.rsplit_once('.') {
        Some((inner, "gz" | "xz" | "zst")) => inner,
        _ => name,
    };
    name.rsplit_once('.')
        .map_or((name, String::new()), |(stem, extension)| {
            (stem, extension.to_ascii_lowercase())
        })
}

pub fn is_yaml_name(name: &str) -> bool {
    matches!(split_name(name).1.as_str(), "yaml" | "yml")
}

pub fn is_json_or_yaml_name(name: &str) -> bool {
    matches!(
        split_name(name).1.as_str(),
        "json" | "jsonl" | "ndjson" | "yaml" | "yml"
    ) || name == "Kustomization"
}

/// Tells whether the name promises JSON, YAML, an archive or compressed data.
pub fn is_data_name(name: &str) -> bool {
    let is_archive = |extension: &str| {
        ARCHIVE_EXTENSIONS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(extension))
    };
    is_json_or_yaml_name(name)
        || (name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| is_archive(extension))
            && !is_log_name(name))
}

/// Tells whether a name is that of a log, such as `app.log` or the rotated `app.log.1.gz`.
pub fn is_log_name(name: &str) -> bool {
    name.split('.').skip(1).any(|part| part == "log") || name == "logs.txt"
}
