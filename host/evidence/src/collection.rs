//! Collects the evidence of all files, sorts it by node, and makes objects of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use podsane_objects::json::packed::Packer;
use podsane_objects::json::write_string;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::object::{Location, Object, ObjectKey};
use podsane_objects::text::file::split_path;
use serde_json::json;

use crate::crictl::SandboxListing;
use crate::format::{Record, object_json};
use crate::nodes::Nodes;

#[derive(Default)]
pub struct Evidence {
    /// The key is the sandbox's id.
    sandboxes: BTreeMap<String, SandboxListing>,
    records: Vec<Record>,
    nodes: Nodes,
}

impl Evidence {
    pub fn add_records(&mut self, records: Vec<Record>) {
        // A large cluster's nodes give many records, and those of one file repeat most of their text.
        let mut packer = Packer::default();
        for mut record in records {
            record.json = packer.pack(&record.json.bytes());
            if let Some(last) = self
                .records
                .last()
                .filter(|last| last.folder == record.folder)
            {
                record.folder = last.folder.clone();
            }
            self.records.push(record);
        }
    }

    pub fn add_sandbox(&mut self, mut sandbox: SandboxListing) {
        self.nodes.add(&sandbox.location.path);
        if let Some(earlier) = self.sandboxes.remove(&sandbox.id) {
            self.nodes
                .join(&sandbox.location.path, &earlier.location.path);
            sandbox = sandbox.join(earlier);
        }
        self.sandboxes.insert(sandbox.id.clone(), sandbox);
    }

    /// Gives the sandboxes, and then the other objects by kind and name.
    pub fn into_objects(mut self) -> Vec<Object> {
        self.separate_files_of_several_nodes();
        self.place_records();
        self.records
            .sort_by(|left, right| (left.kind, &left.name).cmp(&(right.kind, &right.name)));
        let mut objects = Objects::default();
        for (id, sandbox) in self.sandboxes {
            let json = object_json("Sandbox", json!({"name": id}), sandbox.fields());
            let source = self.nodes.source(&sandbox.location.path);
            objects.push(
                "Sandbox",
                id.into(),
                json.as_bytes(),
                &source,
                sandbox.location,
            );
        }
        for record in self.records {
            let source = self.nodes.source(&record.folder);
            objects.push(
                record.kind,
                record.name,
                &record.json.bytes(),
                &source,
                record.location,
            );
        }
        objects.all
    }

    /// Where a folder has several files of which a node has only one, each of those files stands for its own node.
    fn separate_files_of_several_nodes(&mut self) {
        let mut files: BTreeMap<Arc<str>, BTreeSet<Arc<str>>> = BTreeMap::new();
        for record in self.records.iter().filter(|it| it.is_one_file_per_node) {
            let in_folder = files.entry(record.folder.clone()).or_default();
            in_folder.insert(record.location.path.clone());
        }
        for record in &mut self.records {
            if record.is_one_file_per_node && files[&record.folder].len() > 1 {
                record.folder = record.location.path.clone();
            }
        }
    }

    /// Records belong with the sandboxes that they name, or else with the only ones above or below them.
    fn place_records(&mut self) {
        let mut folders: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for file in self.nodes.paths() {
            folders
                .entry(split_path(file).0.into())
                .or_default()
                .push(file.clone());
        }
        for record in self
            .records
            .iter()
            .filter(|record| !folders.contains_key(&*record.folder))
        {
            let sandbox = record
                .sandbox_id
                .as_deref()
                .and_then(|id| self.sandboxes.get(id));
            if let Some(sandbox) = sandbox.filter(|_| !self.nodes.has(&record.folder)) {
                self.nodes.join(&record.folder, &sandbox.location.path);
            }
        }
        let roots: BTreeSet<_> = self.records.iter().map(|record| &*record.folder).collect();
        // A folder is one node's, unless its files go with different sets of records.
        let with_records: BTreeSet<_> = roots.iter().map(|root| self.nodes.first(root)).collect();
        folders.retain(|_, files| {
            let nodes: BTreeSet<_> = files.iter().map(|file| self.nodes.first(file)).collect();
            nodes.intersection(&with_records).count() < 2
        });
        for (folder, files) in &folders {
            files.iter().for_each(|file| self.nodes.join(folder, file));
        }
        let unplaced = roots.into_iter().filter(|root| !self.nodes.has(root));
        let placed: Vec<_> = unplaced
            .filter_map(|root| Some((root, self.nodes.only_relative(root)?)))
            .collect();
        for (root, relative) in &placed {
            // The records of several nodes may lie below one node's sandboxes.
            if placed.iter().filter(|(_, other)| other == relative).count() == 1 {
                self.nodes.join(root, relative);
            }
        }
    }
}

#[derive(Default)]
struct Objects {
    all: Vec<Object>,
    /// The kind of the latest object, which the next one usually shares.
    kind: Arc<GroupKind>,
    packer: Packer,
}

impl Objects {
    /// Adds the `source` to the JSON, which is a map that is not empty.
    fn push(&mut self, kind: &str, name: Box<str>, json: &[u8], source: &str, location: Location) {
        if self.kind.kind != kind {
            self.kind = Arc::new(GroupKind::new(EVIDENCE_GROUP, kind));
        }
        let mut json = json.to_vec();
        json.pop();
        json.extend_from_slice(b",\"source\":");
        write_string(&mut json, source);
        json.push(b'}');
        self.all.push(Object {
            key: ObjectKey {
                kind: self.kind.clone(),
                namespace: Box::default(),
                name,
            },
            uid: None,
            resource_version: None,
            json: self.packer.pack(&json),
            location: Some(location),
            field_lines: Box::default(),
            unit: None,
        });
    }
}
