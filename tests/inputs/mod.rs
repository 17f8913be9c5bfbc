//! Whatever a user holds gives the same findings, or a refusal that names the file and the cause.

mod archives;
mod failures;
mod folders;
mod limits;
mod manifests;
mod node_evidence;
mod overlays;
mod packing;
mod sources;
mod templates;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{Run, check, fixture, set, write};

/// The one fault of the cluster that the fixtures hold in every shape.
const EVICTED: &str = "terminal-pod-in-endpoints Endpoints shop/web";

fn input(path: &str) -> PathBuf {
    fixture("inputs").join(path)
}

fn text_of(path: &str) -> String {
    std::fs::read_to_string(input(path)).unwrap()
}

fn argument(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn check_folder(files: &[(&str, &str)]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| drop(write(folder.path(), name, content)));
    check([folder.path()])
}

#[track_caller]
fn assert_finds_evicted_pod(run: &Run) {
    assert_eq!((run.exit, run.findings()), (1, set([EVICTED])), "{run:#?}");
    assert_eq!(run.json()["summary"]["objects"], json!({"Endpoints": 1, "Pod": 1}), "{run:#?}");
}

/// Of the first finding.
fn location(run: &Run) -> Value {
    run.json()["findings"][0]["location"].clone()
}

/// Whether a note or a warning holds the words, wherever it is printed.
fn mentions(run: &Run, words: &str) -> bool {
    run.stdout.contains(words) || run.stderr.contains(words)
}
