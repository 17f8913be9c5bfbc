//! `crictl` output and leases, in the layouts in which people collect them.

use serde_json::{Value, json};

use super::{argument, check_folder, mentions, packing, text_of};
use crate::harness::{Run, check, check_stdin, fixture};

const NOW: [&str; 2] = ["--now", "2026-03-02T12:00:00Z"];
const LEASES: [&str; 4] = ["10.244.7.10", "10.244.7.13", "10.244.7.14", "10.244.7.31"];

fn sample(path: &str) -> Vec<u8> {
    std::fs::read(fixture("node-evidence/node-c").join(path)).unwrap()
}

/// Checks the sample cluster with these files, and the sample leases in this folder, as one archive.
fn check_with(mut files: Vec<(String, Vec<u8>)>, leases: &str) -> Run {
    files.extend(LEASES.map(|name| {
        (
            format!("{leases}/bridge/{name}"),
            sample(&format!("networks/bridge/{name}")),
        )
    }));
    let members: Vec<_> = files
        .iter()
        .map(|(name, content)| (name.as_str(), &content[..]))
        .collect();
    check_stdin(
        [
            NOW[0],
            NOW[1],
            argument(&fixture("node-evidence/cluster.json")),
            "-",
        ],
        &packing::tar(&members),
    )
}

#[test]
fn every_layout_gives_the_same_findings() {
    let expected = check([NOW[0], NOW[1], argument(&fixture("node-evidence"))]);
    let counts = expected.json()["summary"]["objects"].take();
    assert_eq!(
        (expected.exit, &counts["Sandbox"], &counts["IPLease"]),
        (1, &json!(5), &json!(4))
    );

    let inspected: Vec<Value> = serde_json::from_slice(&sample("crictl-inspectp.json")).unwrap();
    let list = |path: &str| (path.to_owned(), sample("crictl-pods.json"));
    let concatenated = (
        "c/inspectp.txt".into(),
        inspected
            .iter()
            .map(Value::to_string)
            .collect::<String>()
            .into(),
    );
    let container =
        json!({"id": "c0ffee", "metadata": {"name": "app"}, "state": "CONTAINER_RUNNING"});
    let containers = (
        "c/ps.json".into(),
        json!({"containers": [container]}).to_string().into(),
    );
    let each =
        |(index, one): (usize, &Value)| (format!("c/inspect/{index}.json"), one.to_string().into());
    let one_file_each = inspected
        .iter()
        .enumerate()
        .map(each)
        .chain([list("c/crictl/pods.json")])
        .collect();
    for run in [
        check_with(
            vec![list("c/pods.txt"), concatenated, containers],
            "c/var/lib/cni/networks",
        ),
        check_with(one_file_each, "c/networks"),
    ] {
        assert_eq!(
            (run.findings(), &run.json()["summary"]["objects"]),
            (expected.findings(), &counts),
            "{run:#?}"
        );
    }
}

#[test]
fn a_cut_file_in_a_folder_is_a_problem() {
    let dump = text_of("kubectl/list.json");
    for name in ["crictl-pods.json", "crictl-inspectp.json"] {
        let whole = String::from_utf8(sample(name)).unwrap();
        let state = whole.find("SANDBOX_").unwrap();
        for end in [state, state + 20] {
            check_folder(&[("cluster.json", &dump), ("a/node.txt", &whole[..end])])
                .assert_refused(&["node.txt:", "cut short"]);
        }
    }
}

#[test]
fn an_empty_list_of_sandboxes_is_no_unrelated_file() {
    let run = check_stdin(
        [argument(&fixture("node-evidence/cluster.json")), "-"],
        b"{\n  \"items\": []\n}\n",
    );
    assert!(
        run.exit != 2 && !mentions(&run, "holds no Kubernetes object"),
        "{run:#?}"
    );
}
