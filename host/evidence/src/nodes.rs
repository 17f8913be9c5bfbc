//! Files and folders, joined into one set for each node.

use std::collections::BTreeMap;
use std::path::Path;

/// Each path points to a path of the same node that sorts earlier, or to itself.
#[derive(Default)]
pub struct Nodes(BTreeMap<String, String>);

impl Nodes {
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn has(&self, folder: &str) -> bool {
        self.0.contains_key(folder)
    }

    pub fn add(&mut self, folder: &str) {
        self.0.entry(folder.into()).or_insert_with(|| folder.into());
    }

    /// Finds the path that stands for the whole node.
    pub fn first<'f>(&'f self, mut folder: &'f str) -> &'f str {
        while let Some(earlier) = self.0.get(folder).filter(|earlier| *earlier != folder) {
            folder = earlier;
        }
        folder
    }

    pub fn join(&mut self, one: &str, other: &str) {
        self.add(one);
        let one = self.first(one);
        let other = self.first(other);
        self.0.insert(one.max(other).into(), one.min(other).into());
    }

    /// Finds the node that has paths above or below the folder, if exactly one has.
    pub fn only_relative(&self, folder: &str) -> Option<String> {
        let is_relative = |other: &&String| {
            Path::new(folder).starts_with(other) || Path::new(other).starts_with(folder)
        };
        let mut nodes = self
            .0
            .keys()
            .filter(is_relative)
            .map(|other| self.first(other));
        let node = nodes.next()?;
        nodes.all(|other| other == node).then(|| node.into())
    }

    pub fn source(&self, folder: &str) -> String {
        match self.first(folder) {
            "" => ".".into(),
            first => first.trim_end_matches('!').into(),
        }
    }
}
