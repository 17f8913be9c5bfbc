//! Repositories, and the output of Helm and Kustomize.

use serde_json::json;

use super::{WRONG_PORT, argument, check_in, folder_with, input, location, mentions, text_of};
use crate::harness::{check, check_stdin, set, write};

fn service(overlay: &str) -> String {
    text_of(&format!("repository/overlays/{overlay}/service.yaml"))
}

fn deployment() -> String {
    text_of("repository/base/deployment.yaml")
}

#[test]
fn a_fault_that_only_the_second_overlay_has_is_found() {
    let run = check(["-v", argument(&input("repository"))]);
    assert_eq!(
        (run.exit, run.findings()),
        (1, set([WRONG_PORT])),
        "{run:#?}"
    );
    assert_eq!(
        location(&run),
        json!({"path": "tests/fixtures/inputs/repository/overlays/prod/service.yaml", "line": 9})
    );
    for words in [
        "--render",
        "labels.yaml: a Kustomize patch",
        "service.yaml.j2: an unrendered",
    ] {
        assert!(mentions(&run, words), "want {words}: {run:#?}");
    }
}

#[test]
fn files_of_one_folder_can_be_alternatives() {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in [
        ("a.yaml", service("prod")),
        ("b.yaml", service("dev")),
        ("c.yaml", deployment()),
    ] {
        write(folder.path(), name, content);
    }
    assert_eq!(check([folder.path()]).findings(), set([WRONG_PORT]));
}

#[test]
fn output_with_no_source_at_hand_is_located_as_well_as_can_be() {
    for (rendered, stated) in [
        ("helm.yaml", "shop/templates/service.yaml"),
        ("kustomize.yaml", "../base/service.yaml"),
    ] {
        let output = text_of(&format!("rendered/{rendered}"));
        let folder = folder_with(&[("out.yaml", &output)]);
        let piped = check_in(folder.path(), &["-"], output.as_bytes());
        assert_eq!(
            (piped.exit, piped.findings()),
            (1, set([WRONG_PORT])),
            "{piped:#?}"
        );
        assert_eq!(location(&piped), json!({"path": stated}));
        let line = output
            .lines()
            .position(|line| line.contains("targetPort"))
            .unwrap()
            + 1;
        assert_eq!(
            location(&check_in(folder.path(), &["."], b"")),
            json!({"path": "out.yaml", "line": line})
        );
    }
}

#[test]
fn a_manifest_without_a_namespace_takes_the_given_one() {
    let run = check([
        "--namespace",
        "shop",
        argument(&input("rendered/helm.yaml")),
    ]);
    assert_eq!(
        run.findings(),
        set(["target-port-missing Service shop/web"])
    );
}

#[test]
fn a_manifest_replaces_the_dumped_object_in_either_order() {
    let dumped = service("prod").replace("name: web", "name: web\n  namespace: default\n  uid: u");
    let findings =
        |documents: &[&str]| check_stdin(["-"], documents.join("---\n").as_bytes()).findings();
    assert_eq!(findings(&[&deployment(), &dumped]), set([WRONG_PORT]));
    assert_eq!(
        findings(&[&deployment(), &dumped, &service("dev")]),
        set([])
    );
    assert_eq!(
        findings(&[&deployment(), &service("dev"), &dumped]),
        set([])
    );
}

#[test]
fn generated_names_do_not_collide() {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: migrate-}\n";
    assert_eq!(
        check_stdin(["-"], [job, job].join("---\n").as_bytes()).json()["summary"]["objects"],
        json!({"Job": 2})
    );
}

#[test]
fn objects_joined_without_a_separator_get_a_warning() {
    let run = check_stdin(["-"], (deployment() + &service("dev")).as_bytes());
    assert_eq!(run.json()["summary"]["objects"], json!({"Service": 1}));
    assert!(mentions(&run, "without `---`"));
}

#[test]
fn braces_in_a_string_do_not_make_a_template() {
    let annotation =
        "name: web\n  annotations:\n    summary: 'down:\n      {{ .Values.instance }}'";
    let documents = [
        service("prod").replace("name: web", annotation),
        deployment(),
    ];
    assert_eq!(
        check_stdin(["-"], documents.join("---\n").as_bytes()).findings(),
        set([WRONG_PORT])
    );
}
