//! Sandboxes and leases, and which node each is from.

use serde_json::{Value, json};

use super::{objects, read_folder};

fn read(sandboxes: &[(&str, Value)], leases: &[(&str, &str)]) -> Vec<Value> {
    let texts: Vec<_> = sandboxes
        .iter()
        .map(|(path, sandbox)| (*path, sandbox.to_string()))
        .collect();
    let files: Vec<_> = texts.iter().map(|(path, text)| (*path, &**text)).collect();
    objects(&read_folder(&[&files, leases].concat()))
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
    let info = json!({"runtimeSpec": {"annotations": {"io.container.manager": "cri-o"}}});
    let objects = read(
        &[
            ("a/inspect.json", json!({"status": status, "info": info})),
            ("a/pods.json", listed("s")),
        ],
        &[],
    );
    let expected = json!({
        "apiVersion": "podsane/v1", "kind": "Sandbox", "metadata": {"name": "s"}, "source": "a", "id": "s",
        "pod": {"name": "web-0", "namespace": "shop", "uid": "u"}, "attempt": 2, "state": "SANDBOX_READY",
        "createdAt": "2026-03-02T09:00:00.5Z", "inspected": true, "addresses": ["10.0.0.1", "fd00::1"],
        "hostNetwork": false, "runtime": "cri-o",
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
