//! kubectl's tables, as people paste them when they ask for help.

use crate::harness::{check, fixture, set};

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
    check([fixture("tables")]).assert_refused(&["no Kubernetes object"]);
}
