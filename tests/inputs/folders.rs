//! Ignore files and links.

use super::{assert_finds_evicted_pod, mentions, text_of};
use crate::harness::{check, write};

#[test]
fn gitignore_counts_only_in_a_repository_and_never_for_a_named_path() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    write(root, ".gitignore", "bundle/\n*.json\n");
    write(root, "bundle/deep/cluster.json", text_of("kubectl/list.json"));
    let named = write(root, "dumps/cluster.json", text_of("kubectl/list.json"));
    assert_finds_evicted_pod(&check([root]));

    write(root, ".git/cluster.yaml", text_of("kubectl/list.yaml"));
    check([root]).assert_refused(&["no Kubernetes object"]);
    assert_finds_evicted_pod(&check([named]));
    assert_finds_evicted_pod(&check([root.join("bundle")]));
    let hidden = check([root.join("dumps")]);
    assert!(hidden.exit == 2 && mentions(&hidden, "left out by .gitignore"), "{hidden:#?}");

    write(root, "dumps/.gitignore", "!cluster.json\n");
    assert_finds_evicted_pod(&check([root]));
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_their_loops_end() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    write(root, "elsewhere/cluster.json", text_of("kubectl/list.json"));
    write(root, "beside/broken.json", r#"{"apiVersion": "v1", "#);
    std::fs::create_dir(root.join("named")).unwrap();
    for (link, target) in [("self", "."), ("up", ".."), ("out", "../elsewhere"), ("a", "b"), ("b", "a"), ("c", "gone")]
    {
        std::os::unix::fs::symlink(target, root.join("named").join(link)).unwrap();
    }
    assert_finds_evicted_pod(&check([root.join("named")]));
}
