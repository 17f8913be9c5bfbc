//! Folders that define the same names, and kustomizations.

use super::{check_folder, mentions, text_of};
use crate::harness::set;

const WRONG_PORT: &str = "target-port-missing Service default/web";

fn service(app: &str, port: &str) -> String {
    text_of("repository/overlays/dev/service.yaml").replace("web", app).replace("http", port) + "---\n"
}

fn deployment(app: &str, port: &str) -> String {
    text_of("repository/base/deployment.yaml").replace("web", app).replace("http", port) + "---\n"
}

#[track_caller]
fn assert_finds<const N: usize>(files: &[(&str, &str)], findings: [&str; N]) {
    let run = check_folder(files);
    assert_eq!((run.stderr.as_str(), run.findings()), ("", set(findings)), "{run:#?}");
}

#[test]
fn environments_are_not_mixed() {
    let files = [
        ("dev/deploy/a.yaml", &*deployment("web", "http")),
        ("dev/svc/a.yaml", &service("web", "http").replace("name: web", "name: only-dev")),
        ("prod/deploy/a.yaml", &deployment("web", "alt")),
        ("prod/svc/a.yaml", &service("web", "alt")),
        ("stage/deploy/a.yaml", &deployment("web", "other")),
        ("stage/svc/a.yaml", &service("web", "other")),
    ];
    assert_finds(&files, []);
}

#[test]
fn a_shared_service_is_judged_where_its_workload_is() {
    let (redis, shared) = (deployment("redis", "db"), service("web", "http"));
    let both = redis.clone() + &deployment("web", "http");
    assert_finds(&[("a/x.yaml", &redis), ("b/x.yaml", &both), ("svc/x.yaml", &shared)], []);
    let mislabelled = both.replace("app: web", "app: wbe");
    let files = [("a/x.yaml", &*mislabelled), ("b/x.yaml", &both), ("svc/x.yaml", &shared)];
    assert_finds(&files, ["service-selects-nothing Service default/web"]);
}

#[test]
fn a_name_that_two_folders_define_alike_still_tells_them_apart() {
    let app = |name, port| deployment("web", port).replace("name: web", name) + &service("web", "http");
    let (dev, prod) = (app("name: web-dev", "http"), app("name: web-prod", "alt"));
    assert_finds(&[("dev/app.yaml", &dev), ("prod/app.yaml", &prod)], [WRONG_PORT]);
    assert!(!mentions(&check_folder(&[("dev/app.yaml", &dev), ("prod/app.yaml", &dev)]), "overlays"));
}

#[test]
fn an_overlay_keeps_the_rest_of_its_base() {
    let base = deployment("web", "http") + &deployment("db", "sql");
    let prod = |port| deployment("web", "alt") + &service("db", port);
    assert_finds(&[("base/app.yaml", &base), ("prod/app.yaml", &prod("sql"))], []);
    assert_finds(
        &[("base/app.yaml", &base), ("prod/app.yaml", &prod("x"))],
        ["target-port-missing Service default/db"],
    );
}

#[test]
fn a_kustomization_gives_its_labels() {
    let app = deployment("web", "http").replace("app: web", "tier: front") + &service("web", "http");
    for labels in ["commonLabels: {app: web}", "labels: [{pairs: {app: web}, includeTemplates: true}]"] {
        assert_finds(&[("app.yaml", &app), ("kustomization.yaml", &format!("resources: [app.yaml]\n{labels}\n"))], []);
    }
    let only_metadata = "resources: [app.yaml]\nlabels: [{pairs: {app: web}}]\n";
    let files = [("app.yaml", &*app), ("kustomization.yaml", only_metadata)];
    assert_finds(&files, ["service-selects-nothing Service default/web"]);
}

#[test]
fn a_fault_in_a_base_is_found_in_each_namespace_that_it_is_built_for() {
    let files = [
        ("base/app.yaml", &*(deployment("web", "http") + &service("web", "htp"))),
        ("base/kustomization.yaml", "resources: [app.yaml]\n"),
        ("plain/kustomization.yaml", "resources: [../base]\n"),
        ("prod/kustomization.yaml", "resources: [../base]\nnamespace: prod\nnamePrefix: p-\n"),
    ];
    assert_finds(&files, [WRONG_PORT, "target-port-missing Service prod/p-web"]);
}

#[test]
fn kustomizations_that_list_each_other_hide_nothing() {
    let files = [
        ("a/app.yaml", &*(deployment("web", "http") + &service("web", "htp"))),
        ("a/kustomization.yaml", "resources: [app.yaml, ../a]\n"),
        ("kustomization.yaml", "resources: [a]\n"),
    ];
    assert_finds(&files, [WRONG_PORT]);
}

#[test]
fn an_inline_patch_gets_the_hint() {
    let kustomization = "resources: [app.yaml]\npatches: [{patch: '[]', target: {kind: Deployment}}]\n";
    let run = check_folder(&[("app.yaml", &deployment("web", "http")), ("kustomization.yaml", kustomization)]);
    assert!(mentions(&run, "pipe `kustomize build`"), "{run:#?}");
}
