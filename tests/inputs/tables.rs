//! kubectl's tables, as people paste them when they ask for help.

use serde_json::json;

use super::check_folder;
use crate::harness::{check, check_stdin, fixture, set};

#[test]
fn a_pasted_thread_shows_the_duplicate_and_not_its_look_alikes() {
    let run = check([fixture("tables/thread.md")]);
    let twins = [
        "duplicate-pod-ip Pod infra/dns-6b7f9c4d5-h3m7x",
        "duplicate-pod-ip Pod infra/dns-6b7f9c4d5-t8v4n",
    ];
    assert_eq!((run.exit, run.findings()), (1, set(twins)));
    assert_eq!(run.json()["findings"][0]["location"]["line"], 8);
}

#[test]
fn a_table_among_a_folders_prose_is_no_cluster() {
    let thread = std::fs::read_to_string(fixture("tables/thread.md")).unwrap();
    check_folder(&[("README.md", &thread)]).assert_refused(&["no Kubernetes object"]);
}

#[test]
fn rows_that_the_first_release_saved_still_open_whole() {
    let saved = check([fixture("stored/saved-1-table-rows.json")]);
    let pasted = check([fixture("tables/thread.md")]);
    assert_eq!(saved.findings(), pasted.findings(), "{saved:#?}");
    assert_eq!(
        saved.json()["summary"]["objects"],
        json!({"Node": 2, "Pod": 7})
    );
    assert_eq!(saved.json()["rules"], pasted.json()["rules"]);
    assert_eq!(saved.json()["notes"], json!([]));
}

#[test]
fn no_annotation_makes_a_pod_a_row() {
    let pod = |name: &str| {
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": "shop", "name": name, "uid": name, "annotations": {"podsane/table": "true"}},
            "spec": {"nodeName": "node-a"}, "status": {"phase": "Running", "podIP": "10.244.1.10"},
        })
    };
    let run = check_stdin(["-"], format!("{}{}", pod("a"), pod("b")).as_bytes());
    assert_eq!(
        run.findings(),
        set(["duplicate-pod-ip Pod shop/a", "duplicate-pod-ip Pod shop/b"])
    );
}

#[test]
fn real_tables_of_both_versions_show_the_two_broken_services() {
    for version in ["1.23.6", "1.34.3"] {
        for name in ["each", "all"] {
            let run = check([fixture(&format!("tables/{version}-{name}.txt"))]);
            let broken = [
                "service-selects-nothing Service shop/safe",
                "service-without-ready-backend Service shop/cart",
            ];
            assert_eq!(run.findings(), set(broken), "{run:#?}");
        }
    }
}

#[test]
fn a_saved_paste_gives_the_same_findings() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("saved.json");
    let paste = fixture("tables/1.34.3-each.txt");
    let first = check(["--save".as_ref(), saved.as_path(), &paste]);
    assert_eq!(check([&saved]).findings(), first.findings());
    assert_eq!(first.findings().len(), 2);
}
