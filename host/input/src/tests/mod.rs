//! Tests that give the readers files in memory, and look at the objects that come out.

mod cilium;
mod damage;
mod node_sources;
mod paste;
mod proxy_rules;

use std::path::Path;

use podsane_objects::text::file::{File, Reached};
use serde_json::Value;

use crate::Input;
use crate::differential::read_files;

fn fixture(path: &str) -> String {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
    std::fs::read_to_string(fixtures.join(path)).unwrap()
}

/// Reads the files as if they lay in a folder.
fn read_folder(files: &[(&str, &str)]) -> Input {
    read_all(Reached::Found, files)
}

/// Reads the files as if each was named on the command line.
fn read_named(files: &[(&str, &str)]) -> Input {
    read_all(Reached::Named, files)
}

fn read_all(reached: Reached, files: &[(&str, &str)]) -> Input {
    read_files(
        files
            .iter()
            .map(|(path, text)| (File::new(*path, reached), text.as_bytes())),
    )
}

fn objects(input: &Input) -> Vec<Value> {
    let objects = input.snapshot.objects.iter();
    objects
        .map(|object| serde_json::from_slice(&object.json.bytes()).unwrap())
        .collect()
}

/// Gives each note on a line.
fn notes(input: &Input) -> String {
    input.notes.iter().map(|note| format!("{note}\n")).collect()
}

/// Gives each problem on a line.
fn problems(input: &Input) -> String {
    input
        .problems
        .iter()
        .map(|problem| format!("{problem}\n"))
        .collect()
}
