//! Whatever a user holds gives the same findings, or a refusal that names the file and the cause.

mod archives;
mod failures;
mod folders;
mod gitops;
mod history;
mod kustomize;
mod limits;
mod manifests;
mod node_evidence;
mod node_script;
mod packing;
mod proxy_rules;
mod render;
mod sources;
mod tables;
mod templates;
mod units;
mod unread;

use std::path::{Path, PathBuf};

use podsane_input::{Input, InputLimits, ReadOptions, Repository};
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Run, check, command, fixture, set, write};

/// The one fault of the cluster that the fixtures hold in every shape.
const EVICTED: &str = "terminal-pod-in-endpoints Endpoints shop/web";

const WRONG_PORT: &str = "target-port-missing Service default/web";

fn input(path: &str) -> PathBuf {
    fixture("inputs").join(path)
}

fn text_of(path: &str) -> String {
    std::fs::read_to_string(input(path)).unwrap()
}

fn argument(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, content)| drop(write(folder.path(), name, content)));
    folder
}

fn repository_with(files: &[(&str, &str)]) -> TempDir {
    folder_with(&[files, &[(".git/HEAD", "")]].concat())
}

fn check_folder(files: &[(&str, &str)]) -> Run {
    check([folder_with(files).path()])
}

fn check_in(folder: &Path, args: &[&str], stdin: &[u8]) -> Run {
    Run::of(
        command()
            .current_dir(folder)
            .args(["check", "--format", "json"])
            .args(args),
        stdin,
    )
}

/// What a policy would be given that reads all of the objects in these groups.
fn read(path: &Path, groups: &[&str]) -> Input {
    let all_of = |group: &&str| {
        let kinds = KindPattern::Resource {
            group: (*group).into(),
            plural: "*".into(),
        };
        Selected {
            kinds,
            mask: Mask::Whole,
            live: false,
            optional: false,
        }
    };
    let selection = Selection(groups.iter().map(all_of).collect());
    let limits = InputLimits::default();
    let paths = [path.into()];
    let repository = Repository::holding(&paths);
    podsane_input::read(
        &paths,
        &ReadOptions {
            repository,
            ..ReadOptions::new(&selection, &limits)
        },
    )
}

/// Ends with a separator. Its target port is on line 9.
fn service(app: &str, port: &str) -> String {
    text_of("repository/overlays/dev/service.yaml")
        .replace("web", app)
        .replace("http", port)
        + "---\n"
}

fn deployment(app: &str, port: &str) -> String {
    text_of("repository/base/deployment.yaml")
        .replace("web", app)
        .replace("http", port)
        + "---\n"
}

#[track_caller]
fn assert_finds_evicted_pod(run: &Run) {
    assert_eq!((run.exit, run.findings()), (1, set([EVICTED])), "{run:#?}");
    assert_eq!(
        run.json()["summary"]["objects"],
        json!({"Endpoints": 1, "Pod": 1}),
        "{run:#?}"
    );
}

/// Of the first finding.
fn location(run: &Run) -> Value {
    run.json()["findings"][0]["location"].clone()
}

/// Whether a note or a warning holds the words, wherever it is printed.
fn mentions(run: &Run, words: &str) -> bool {
    run.stdout.contains(words) || run.stderr.contains(words)
}
