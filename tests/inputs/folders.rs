//! Ignore files, logs and links.

use super::{assert_finds_evicted_pod, check_folder, mentions, text_of};
use crate::harness::{check, write};

#[test]
fn gitignore_counts_with_or_without_git_but_never_for_a_named_path() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    write(root, ".gitignore", "bundle/\n*.json\n");
    write(
        root,
        "bundle/deep/cluster.json",
        text_of("kubectl/list.json"),
    );
    let named = write(root, "dumps/cluster.json", text_of("kubectl/list.json"));
    let exported = check([root]);
    assert!(
        exported.exit == 2 && mentions(&exported, "left out by .gitignore"),
        "{exported:#?}"
    );

    write(root, ".git/cluster.yaml", text_of("kubectl/list.yaml"));
    check([root]).assert_refused(&["no Kubernetes object"]);
    assert_finds_evicted_pod(&check([named]));
    assert_finds_evicted_pod(&check([root.join("bundle")]));
    let hidden = check([root.join("dumps")]);
    assert!(
        hidden.exit == 2 && mentions(&hidden, "left out by .gitignore"),
        "{hidden:#?}"
    );

    write(root, "dumps/.gitignore", "!cluster.json\n");
    assert_finds_evicted_pod(&check([root]));
}

#[test]
fn a_log_is_not_cluster_state_but_a_misnamed_dump_is() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: logged, uid: u}\n";
    let dump = text_of("kubectl/list.json");
    let logs = [
        ("a/current.log", pod),
        ("podlogs/a/c.txt", pod),
        ("logs/c", pod),
    ];
    assert_finds_evicted_pod(&check_folder(
        &[&logs[..], &[("cluster.txt", &*dump)]].concat(),
    ));
    assert_finds_evicted_pod(&check_folder(&[("logs/cluster.json", &dump)]));

    let root = tempfile::tempdir().unwrap();
    write(root.path(), "logs/cluster.txt", dump);
    assert_finds_evicted_pod(&check([root.path().join("logs")]));
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_their_loops_end() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    write(root, "elsewhere/cluster.json", text_of("kubectl/list.json"));
    write(root, "beside/broken.json", r#"{"apiVersion": "v1", "#);
    std::fs::create_dir(root.join("named")).unwrap();
    for (link, target) in [
        ("self", "."),
        ("up", ".."),
        ("out", "../elsewhere"),
        ("a", "b"),
        ("b", "a"),
        ("c", "gone"),
    ] {
        std::os::unix::fs::symlink(target, root.join("named").join(link)).unwrap();
    }
    assert_finds_evicted_pod(&check([root.join("named")]));
}
