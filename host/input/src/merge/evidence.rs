//! Sorts node evidence by node, and makes `podsane/v1` objects of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::object::{Location, Object, ObjectKey};
use podsane_objects::text::file::split_path;
use serde_json::{Value, json};

use crate::item::{NodeRecord, Sandbox};

const API_VERSION: &str = "podsane/v1";

#[derive(Default)]
pub struct Evidence {
    sandboxes: BTreeMap<String, Sandbox>,
    /// By kind and name.
    records: BTreeMap<(&'static str, String), NodeRecord>,
    nodes: Nodes,
}

impl Evidence {
    pub fn add_record(&mut self, record: NodeRecord) {
        self.records
            .insert((record.kind, record.name.clone()), record);
    }

    pub fn add_sandbox(&mut self, mut sandbox: Sandbox) {
        self.nodes.add(&sandbox.location.path);
        if let Some(earlier) = self.sandboxes.remove(&sandbox.id) {
            self.nodes
                .join(&sandbox.location.path, &earlier.location.path);
            let (best, other) = if sandbox.network.is_some() {
                (sandbox, earlier)
            } else {
                (earlier, sandbox)
            };
            // A sandbox that has stopped never starts again.
            let is_ready = best.is_ready && other.is_ready;
            sandbox = Sandbox {
                is_ready,
                config_source: best.config_source.or(other.config_source),
                ..best
            };
        }
        self.sandboxes.insert(sandbox.id.clone(), sandbox);
    }

    pub fn into_objects(mut self) -> Vec<Object> {
        self.place_records();
        let kind = Arc::new(GroupKind::new(EVIDENCE_GROUP, "Sandbox"));
        let sandboxes = self.sandboxes.into_iter().map(|(id, sandbox)| {
            let network = sandbox.network.as_ref();
            let fields = json!({
                "source": self.nodes.source(&sandbox.location.path),
                "id": id,
                "pod": sandbox.pod,
                "attempt": sandbox.attempt,
                "state": if sandbox.is_ready { "SANDBOX_READY" } else { "SANDBOX_NOTREADY" },
                "createdAt": sandbox.created_at.to_string(),
                "configSource": sandbox.config_source,
                "inspected": network.is_some(),
                "addresses": network.map_or(&[][..], |network| &network.addresses),
                "hostNetwork": network.is_some_and(|network| network.is_hosts),
            });
            object(&kind, &id, fields, sandbox.location)
        });
        let records = self.records.into_values().map(|mut record| {
            record.fields["source"] = self.nodes.source(&record.folder).into();
            object(
                &Arc::new(GroupKind::new(EVIDENCE_GROUP, record.kind)),
                &record.name,
                record.fields,
                record.location,
            )
        });
        sandboxes.chain(records).collect()
    }

    /// Records belong with the sandboxes that they name, or else with the only ones above or below them.
    fn place_records(&mut self) {
        let mut folders: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for file in self.nodes.0.keys() {
            folders
                .entry(split_path(file).0.into())
                .or_default()
                .push(file.clone());
        }
        for record in self
            .records
            .values()
            .filter(|record| !folders.contains_key(&record.folder))
        {
            let sandbox = record
                .sandbox_id
                .as_ref()
                .and_then(|id| self.sandboxes.get(id));
            if let Some(sandbox) = sandbox.filter(|_| !self.nodes.has(&record.folder)) {
                self.nodes.join(&record.folder, &sandbox.location.path);
            }
        }
        let roots: BTreeSet<_> = self
            .records
            .values()
            .map(|record| record.folder.as_str())
            .collect();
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

/// Files and folders, joined into one set for each node. Each points to one that sorts earlier, or to itself.
#[derive(Default)]
struct Nodes(BTreeMap<String, String>);

impl Nodes {
    fn has(&self, folder: &str) -> bool {
        self.0.contains_key(folder)
    }

    fn add(&mut self, folder: &str) {
        self.0.entry(folder.into()).or_insert_with(|| folder.into());
    }

    fn first<'f>(&'f self, mut folder: &'f str) -> &'f str {
        while let Some(earlier) = self.0.get(folder).filter(|earlier| *earlier != folder) {
            folder = earlier;
        }
        folder
    }

    fn join(&mut self, one: &str, other: &str) {
        self.add(one);
        let (one, other) = (self.first(one), self.first(other));
        self.0.insert(one.max(other).into(), one.min(other).into());
    }

    fn only_relative(&self, folder: &str) -> Option<String> {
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

    fn source(&self, folder: &str) -> String {
        match self.first(folder) {
            "" => ".".into(),
            first => first.trim_end_matches('!').into(),
        }
    }
}

fn object(kind: &Arc<GroupKind>, name: &str, mut fields: Value, location: Location) -> Object {
    fields["apiVersion"] = API_VERSION.into();
    fields["kind"] = kind.kind.as_str().into();
    fields["metadata"] = json!({"name": name});
    if let Some(members) = fields.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    Object {
        key: ObjectKey {
            kind: kind.clone(),
            namespace: Box::default(),
            name: name.into(),
        },
        uid: None,
        resource_version: None,
        json: fields.to_string().as_bytes().into(),
        location: Some(location),
        field_lines: Box::default(),
        unit: None,
    }
}

#[cfg(test)]
mod tests {
    use podsane_objects::text::file::{File, Reached};

    use super::*;
    use crate::differential;

    fn read(sandboxes: &[(&str, Value)], leases: &[(&str, &str)]) -> Vec<Value> {
        let sandboxes = sandboxes
            .iter()
            .map(|(path, sandbox)| (*path, sandbox.to_string()));
        let files: Vec<_> = sandboxes
            .chain(leases.iter().map(|&(path, text)| (path, text.into())))
            .collect();
        let input = differential::read_files(
            files
                .iter()
                .map(|(path, text)| (File::new(*path, Reached::Found), text.as_bytes())),
        );
        input
            .snapshot
            .objects
            .iter()
            .map(|object| serde_json::from_slice(&object.json.bytes()).unwrap())
            .collect()
    }

    fn listed(id: &str) -> Value {
        let pod = json!({"name": "web-0", "namespace": "shop", "uid": "u", "attempt": 2});
        json!({"id": id, "metadata": pod, "state": "SANDBOX_READY", "createdAt": "1772442000500000000"})
    }

    #[test]
    fn the_list_and_the_inspection_make_one_sandbox() {
        let mut status = listed("s");
        status["createdAt"] = "2026-03-02T10:00:00.5+01:00".into();
        status["network"] = json!({"ip": "10.0.0.1", "additionalIps": [{"ip": "fd00::1"}]});
        let objects = read(
            &[
                ("a/inspect.json", json!({"status": status})),
                ("a/pods.json", listed("s")),
            ],
            &[],
        );
        let expected = json!({
            "apiVersion": "podsane/v1", "kind": "Sandbox", "metadata": {"name": "s"}, "source": "a", "id": "s",
            "pod": {"name": "web-0", "namespace": "shop", "uid": "u"}, "attempt": 2, "state": "SANDBOX_READY",
            "createdAt": "2026-03-02T09:00:00.5Z", "inspected": true, "addresses": ["10.0.0.1", "fd00::1"],
            "hostNetwork": false,
        });
        assert_eq!(objects, [expected]);
    }

    #[test]
    fn each_node_has_a_source_of_its_own() {
        let sandboxes = [
            ("all/a/pods.json", listed("1")),
            ("all/b/crictl/pods.json", listed("2")),
        ];
        let leases = [
            ("all/a/var/lib/cni/networks/net/10.0.0.1", ""),
            ("all/b/networks/net/10.0.0.1", "gone\r\neth0"),
            ("all/c/networks/net/fd00::1", "gone"),
        ];
        let sources: Vec<_> = read(&sandboxes, &leases)
            .iter()
            .map(|object| object["source"].clone())
            .collect();
        assert_eq!(sources, ["all/a", "all/b", "all/a", "all/b", "all/c"]);
    }

    #[test]
    fn lists_in_one_folder_go_with_the_leases_that_name_them() {
        let sandboxes = [("all/a.json", listed("1")), ("all/b.json", listed("2"))];
        let leases = [
            ("all/a/networks/net/10.0.0.1", "1"),
            ("all/b/networks/net/10.0.1.1", "2"),
        ];
        let sources: Vec<_> = read(&sandboxes, &leases)
            .iter()
            .map(|object| object["source"].clone())
            .collect();
        assert_eq!(sources, ["all/a", "all/b", "all/a", "all/b"]);
    }

    #[test]
    fn a_lease_keeps_its_path_wherever_the_node_has_its_leases() {
        let id = "a".repeat(64);
        let leases = [
            ("a/run/cni-ipam-state/net/10.0.0.1", id.as_str()),
            ("a/run/cni-ipam-state/net/10.0.0.2", ""),
        ];
        let objects = read(&[("a/pods.json", listed(&id))], &leases);
        let places: Vec<_> = objects[1..]
            .iter()
            .map(|lease| json!([lease["source"], lease["path"]]))
            .collect();
        assert_eq!(places, leases.map(|(path, _)| json!(["a", path])));
    }

    #[test]
    fn other_files_are_not_leases() {
        for path in [
            "networks/net/lock",
            "networks/net/last_reserved_ip.0",
            "hosts/10.0.0.1",
        ] {
            assert!(read(&[], &[(path, "")]).is_empty(), "{path}");
        }
    }
}
