//! Node evidence: sandboxes from `crictl`, and the leases of the host-local address plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::object::{Location, Object, ObjectKey};
use serde_json::{Value, json};

use super::reader::{File, split_path};

const API_VERSION: &str = "podsane/v1";

struct Sandbox {
    location: Location,
    pod: Value,
    attempt: u64,
    is_ready: bool,
    created_at: Timestamp,
    config_source: Option<String>,
    /// What only `crictl inspectp` tells.
    network: Option<Network>,
}

struct Network {
    addresses: Vec<String>,
    is_hosts: bool,
}

struct Lease {
    file: File,
    sandbox_id: String,
    interface: Option<String>,
}

impl Lease {
    fn network(&self) -> &str {
        split_path(self.file.folder()).1
    }

    /// The folder that the node's `/var/lib/cni/networks`, or the end of that path, was copied into.
    fn root(&self) -> &str {
        let mut folder = split_path(self.file.folder()).0;
        for step in ["networks", "cni", "lib", "var"] {
            match split_path(folder) {
                (above, name) if name == step => folder = above,
                _ => break,
            }
        }
        folder
    }
}

#[derive(Default)]
pub struct Evidence {
    sandboxes: BTreeMap<String, Sandbox>,
    leases: BTreeMap<Arc<str>, Lease>,
    nodes: Nodes,
}

impl Evidence {
    /// Whether the file is a lease.
    pub fn read_lease(&mut self, file: &File, content: &[u8]) -> bool {
        if file.name().parse::<IpAddr>().is_err() || content.len() > 256 {
            return false;
        }
        let text = String::from_utf8_lossy(content);
        let mut lines = text.lines().map(str::trim);
        let sandbox_id = lines.next().unwrap_or_default().to_owned();
        let is_id = sandbox_id.len() == 64 && sandbox_id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_id && split_path(split_path(file.folder()).0).1 != "networks" {
            return false;
        }
        let interface = lines.next().filter(|name| !name.is_empty()).map(Into::into);
        self.leases.insert(file.path.clone(), Lease { file: file.clone(), sandbox_id, interface });
        true
    }

    /// Whether the map is an item of `crictl pods` or the answer of `crictl inspectp`.
    pub fn read_sandbox(&mut self, file: &File, line: u64, json: &[u8]) -> Result<bool, &'static str> {
        let is_likely = memchr::memmem::find(json, b"\"SANDBOX_").is_some();
        let Some(whole) = is_likely.then(|| serde_json::from_slice::<Value>(json).ok()).flatten() else {
            return Ok(false);
        };
        let is_inspected = whole["status"].is_object();
        let status = if is_inspected { &whole["status"] } else { &whole };
        let is_ready = match status["state"].as_str() {
            Some("SANDBOX_READY") => true,
            Some("SANDBOX_NOTREADY") => false,
            _ => return Ok(false),
        };
        let id = status["id"].as_str().ok_or("a sandbox has no `id`")?;
        let pod = |field: &str| status["metadata"][field].as_str().ok_or("a sandbox does not name its pod");
        let mut sandbox = Sandbox {
            location: Location { path: file.path.clone(), line: Some(line) },
            pod: json!({"name": pod("name")?, "namespace": pod("namespace")?, "uid": pod("uid")?}),
            attempt: status["metadata"]["attempt"].as_u64().unwrap_or(0),
            is_ready,
            created_at: time(&status["createdAt"]).ok_or("a sandbox's `createdAt` is not a time")?,
            config_source: status["annotations"]["kubernetes.io/config.source"].as_str().map(Into::into),
            network: is_inspected.then(|| network(status)),
        };
        self.nodes.add(&file.path);
        if let Some(earlier) = self.sandboxes.remove(id) {
            self.nodes.join(&file.path, &earlier.location.path);
            let (best, other) = if is_inspected { (sandbox, earlier) } else { (earlier, sandbox) };
            // A sandbox that has stopped never starts again.
            let is_ready = best.is_ready && other.is_ready;
            sandbox = Sandbox { is_ready, config_source: best.config_source.or(other.config_source), ..best };
        }
        self.sandboxes.insert(id.to_owned(), sandbox);
        Ok(true)
    }

    pub fn into_objects(mut self) -> Vec<Object> {
        self.place_leases();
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
        let kind = Arc::new(GroupKind::new(EVIDENCE_GROUP, "IPLease"));
        let leases = self.leases.iter().map(|(path, lease)| {
            let fields = json!({
                "source": self.nodes.source(lease.root()),
                "network": lease.network(),
                "address": lease.file.name(),
                "sandboxId": lease.sandbox_id,
                "interface": lease.interface,
            });
            object(&kind, path, fields, Location { path: path.clone(), line: None })
        });
        sandboxes.chain(leases).collect()
    }

    /// Leases belong with the sandboxes that they name, or else with the only ones above or below them.
    fn place_leases(&mut self) {
        let mut folders: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for file in self.nodes.0.keys() {
            folders.entry(split_path(file).0.into()).or_default().push(file.clone());
        }
        for lease in self.leases.values().filter(|lease| !folders.contains_key(lease.root())) {
            if let Some(sandbox) = self.sandboxes.get(&lease.sandbox_id).filter(|_| !self.nodes.has(lease.root())) {
                self.nodes.join(lease.root(), &sandbox.location.path);
            }
        }
        let roots: BTreeSet<_> = self.leases.values().map(Lease::root).collect();
        // A folder is one node's, unless its files go with different sets of leases.
        let leased: BTreeSet<_> = roots.iter().map(|root| self.nodes.first(root)).collect();
        folders.retain(|_, files| {
            let nodes: BTreeSet<_> = files.iter().map(|file| self.nodes.first(file)).collect();
            nodes.intersection(&leased).count() < 2
        });
        for (folder, files) in &folders {
            files.iter().for_each(|file| self.nodes.join(folder, file));
        }
        let unplaced = roots.into_iter().filter(|root| !self.nodes.has(root));
        let placed: Vec<_> = unplaced.filter_map(|root| Some((root, self.nodes.only_relative(root)?))).collect();
        for (root, relative) in &placed {
            // The leases of several nodes may lie below one node's sandboxes.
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
        let is_relative =
            |other: &&String| Path::new(folder).starts_with(other) || Path::new(other).starts_with(folder);
        let mut nodes = self.0.keys().filter(is_relative).map(|other| self.first(other));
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

/// The list gives nanoseconds, and `inspectp` gives RFC 3339.
fn time(value: &Value) -> Option<Timestamp> {
    match value.as_i64().or_else(|| value.as_str()?.parse().ok()) {
        Some(nanoseconds) => Timestamp::from_nanosecond(nanoseconds.into()).ok(),
        None => value.as_str()?.parse().ok(),
    }
}

fn network(status: &Value) -> Network {
    let additional = status["network"]["additionalIps"].as_array().into_iter().flatten();
    let addresses = [&status["network"]].into_iter().chain(additional).filter_map(|entry| entry["ip"].as_str());
    Network {
        addresses: addresses.filter(|address| !address.is_empty()).map(Into::into).collect(),
        is_hosts: status["linux"]["namespaces"]["options"]["network"] == "NODE",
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
        key: ObjectKey { kind: kind.clone(), namespace: Box::default(), name: name.into() },
        uid: None,
        resource_version: None,
        json: fields.to_string().into_bytes().into(),
        location: Some(location),
        field_lines: Box::default(),
        unit: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str) -> File {
        File { path: path.into(), is_named: false }
    }

    fn read(sandboxes: &[(&str, Value)], leases: &[(&str, &str)]) -> Vec<Value> {
        let mut evidence = Evidence::default();
        for (path, sandbox) in sandboxes {
            assert_eq!(evidence.read_sandbox(&file(path), 1, sandbox.to_string().as_bytes()), Ok(true));
        }
        assert!(leases.iter().all(|(path, content)| evidence.read_lease(&file(path), content.as_bytes())));
        evidence.into_objects().iter().map(|object| serde_json::from_slice(&object.json).unwrap()).collect()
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
        let objects = read(&[("a/inspect.json", json!({"status": status})), ("a/pods.json", listed("s"))], &[]);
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
        let sandboxes = [("all/a/pods.json", listed("1")), ("all/b/crictl/pods.json", listed("2"))];
        let leases = [
            ("all/a/var/lib/cni/networks/net/10.0.0.1", ""),
            ("all/b/networks/net/10.0.0.1", "gone\r\neth0"),
            ("all/c/networks/net/fd00::1", "gone"),
        ];
        let sources: Vec<_> = read(&sandboxes, &leases).iter().map(|object| object["source"].clone()).collect();
        assert_eq!(sources, ["all/a", "all/b", "all/a", "all/b", "all/c"]);
    }

    #[test]
    fn lists_in_one_folder_go_with_the_leases_that_name_them() {
        let sandboxes = [("all/a.json", listed("1")), ("all/b.json", listed("2"))];
        let leases = [("all/a/networks/net/10.0.0.1", "1"), ("all/b/networks/net/10.0.1.1", "2")];
        let sources: Vec<_> = read(&sandboxes, &leases).iter().map(|object| object["source"].clone()).collect();
        assert_eq!(sources, ["all/a", "all/b", "all/a", "all/b"]);
    }

    #[test]
    fn other_files_are_not_leases() {
        for path in ["networks/net/lock", "networks/net/last_reserved_ip.0", "hosts/10.0.0.1"] {
            assert!(!Evidence::default().read_lease(&file(path), b""), "{path}");
        }
    }
}
