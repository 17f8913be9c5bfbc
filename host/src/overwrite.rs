//! Decides when an output may replace a file that exists.
//!
//! A dump may be the only evidence of an incident. One slip is enough to name it as an output: `-o` means something
//! else to kubectl, and a flag whose value is forgotten takes the first input as its value.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use podsane_input::{InputLimits, ReadOptions};
use podsane_objects::files;
use podsane_objects::mask::Selection;

use crate::baseline;
use crate::report::Report;

/// Whether replacing the path would lose anything. An empty file, a device and a pipe hold nothing, and what is
/// written to `/dev/stdout` is appended.
fn has_content(path: &Path) -> bool {
    let is_filled = |file: std::fs::Metadata| file.is_file() && file.len() > 0;
    !path.starts_with("/dev/stdout") && path.metadata().is_ok_and(is_filled)
}

fn holds(path: &Path, marker: &str) -> bool {
    files::read_text(path).is_ok_and(|text| text.contains(marker))
}

/// Refuses a file that this run was told to read.
pub fn ensure_not_among<'a>(path: &Path, inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let Some(file) = path.canonicalize().ok().filter(|file| file.is_file()) else {
        return Ok(());
    };
    let mut inputs = inputs.filter_map(|input| input.canonicalize().ok());
    ensure!(
        !inputs.any(|input| input == file),
        "{} is also an input, so it is left as it is",
        path.display()
    );
    Ok(())
}

/// Refuses a file that lies in a folder that this run was told to read.
pub fn ensure_outside(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let Some(file) = path.canonicalize().ok().filter(|file| has_content(file)) else {
        return Ok(());
    };
    for input in inputs {
        if input.canonicalize().is_ok_and(|it| file.starts_with(it)) {
            bail!(
                "{} is in the input folder {}, so it is left as it is; name a file outside that folder",
                path.display(),
                input.display()
            );
        }
    }
    Ok(())
}

/// Refuses a file that podsane could read: a dump, a log, a manifest, node evidence or a baseline.
pub fn ensure_no_input_data(path: &Path) -> Result<()> {
    if !has_content(path) {
        return Ok(());
    }
    let selection = Selection::default();
    let limits = InputLimits::default();
    let input = podsane_input::read(&[path.into()], &ReadOptions::new(&selection, &limits));
    ensure!(
        input.files_read == 0 && input.snapshot.objects.is_empty(),
        "{} holds Kubernetes objects or other input for podsane, so it is left as it is",
        path.display()
    );
    ensure!(
        !holds(path, baseline::MARKER),
        "{} is a baseline, so it is left as it is",
        path.display()
    );
    Ok(())
}

/// Refuses a file that lacks the marker, which is in every file that the flag writes.
pub fn ensure_made_by(flag: &str, path: &Path, marker: &str) -> Result<()> {
    ensure!(
        !has_content(path) || holds(path, marker),
        "{} exists and was not made by {flag}, so it is left as it is",
        path.display()
    );
    Ok(())
}

/// Refuses to replace the result of an earlier run with that of one that failed or read nothing.
pub fn ensure_run_may_replace(path: &Path, report: &Report) -> Result<()> {
    if !has_content(path) {
        return Ok(());
    }
    ensure!(
        !report.summary.objects.is_empty(),
        "{} is left as it is, since nothing was read",
        path.display()
    );
    ensure!(
        report.problems.is_empty(),
        "{} is left as it is, since the check is incomplete",
        path.display()
    );
    Ok(())
}
