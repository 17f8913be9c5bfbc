//! Which manifests go together, what they are called, and `--exclude`.

use serde_json::json;

use super::packing::tar;
use super::{
    WRONG_PORT, argument, check_folder, check_in, deployment, location, mentions, read,
    repository_with, service,
};
use crate::harness::set;

/// Each unit as "name: its objects", with what it lacks.
fn units(files: &[(&str, &str)]) -> Vec<String> {
    let input = read(repository_with(files).path(), &["apps"]);
    assert_eq!(input.problems, []);
    let describe = |(position, unit): (u32, &podsane_objects::store::Unit)| {
        let own = input
            .snapshot
            .objects
            .iter()
            .filter(|object| object.unit == Some(position));
        let names: Vec<_> = own
            .map(|object| format!("{}/{}", object.key.namespace, object.key.name))
            .collect();
        let part = |what: &str, text: &Option<String>| {
            text.as_ref()
                .map(|text| format!(", {what} {text}"))
                .unwrap_or_default()
        };
        assert!(!unit.closed);
        format!(
            "{}: {}{}{}",
            unit.name,
            names.join(" "),
            part("unapplied", &unit.unapplied),
            part("unread", &unit.unread)
        )
    };
    (0..).zip(&input.snapshot.units).map(describe).collect()
}

#[track_caller]
fn assert_finds<const N: usize>(files: &[(&str, &str)], findings: [&str; N]) {
    let run = check_folder(files);
    assert_eq!(
        (run.stderr.as_str(), run.findings()),
        ("", set(findings)),
        "{run:#?}"
    );
}

#[test]
fn a_folder_is_a_unit_unless_its_files_contradict_each_other() {
    let web = deployment("web", "http");
    let other_web = deployment("web", "alt");
    let db = deployment("db", "sql");
    assert_eq!(
        units(&[
            ("a.yaml", &web),
            ("b.yaml", &db),
            ("copy.yaml", &web),
            ("prod/a.yaml", &other_web)
        ]),
        [".: default/web default/db", "prod: default/web"]
    );
    assert_eq!(
        units(&[
            ("x/a.yaml", &web),
            ("x/b.yaml", &other_web),
            ("x/c.yaml", &db)
        ]),
        [
            "x/a.yaml: default/web",
            "x/b.yaml: default/web",
            "x: default/db"
        ]
    );
}

#[test]
fn a_base_is_in_each_kustomization_that_no_other_lists() {
    let files = [
        ("base/app.yaml", &*deployment("web", "http")),
        ("base/kustomization.yaml", "resources: [app.yaml]\n"),
        (
            "dev/kustomization.yaml",
            "resources: [../base]\nnamespace: dev\n",
        ),
        ("dev/stray.yaml", &deployment("db", "sql")),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\nnamePrefix: p-\n",
        ),
    ];
    assert_eq!(
        units(&files),
        [
            "dev: dev/web",
            "prod: default/p-web",
            "dev (unlisted files): default/db"
        ]
    );
}

#[test]
fn a_unit_says_what_it_lacks() {
    let web = deployment("web", "http");
    let template = deployment("db", "sql").replace("8080", "${PORT}");
    for (fields, lacks) in [
        (
            "resources: [a.yaml]\npatches: []\nsecretGenerator: [{name: s}]",
            "",
        ),
        (
            "resources: [a.yaml]\npatches: [{path: patch.yaml}]",
            ", unapplied the patches of kustomization.yaml",
        ),
        (
            "resources: [a.yaml]\nnewField: 1",
            ", unapplied the newField of kustomization.yaml",
        ),
        (
            "resources: [a.yaml]\nimages: [{name: a}]",
            ", unapplied the images of kustomization.yaml",
        ),
        (
            "resources: [a.yaml, 'https://example.test/b']",
            ", unread a remote resource of kustomization.yaml",
        ),
        (
            "resources: [a.yaml, gone.yaml, lost]",
            ", unread gone.yaml and 1 more",
        ),
        (
            "resources: [a.yaml]\nhelmCharts: [{name: c}]",
            ", unread the helmCharts of kustomization.yaml",
        ),
    ] {
        assert_eq!(
            units(&[("a.yaml", &web), ("kustomization.yaml", fields)]),
            [format!(".: default/web{lacks}")]
        );
    }
    assert_eq!(
        units(&[
            ("a/web.yaml", &web),
            ("a/db.yaml", &template),
            ("b/db.yaml", &template)
        ]),
        ["a: default/web, unread a/db.yaml", "b: , unread b/db.yaml"]
    );
}

#[test]
fn kustomizations_that_list_each_other_or_ever_more_paths_hide_nothing() {
    let app = deployment("web", "http") + &service("web", "htp");
    assert_finds(
        &[
            ("a/app.yaml", &app),
            ("a/kustomization.yaml", "resources: [app.yaml, ../a]\n"),
        ],
        [WRONG_PORT],
    );

    let mut files = vec![
        ("30/app.yaml".to_owned(), app),
        (
            "30/kustomization.yaml".into(),
            "resources: [app.yaml]".into(),
        ),
    ];
    files.extend((1..=30).map(|next| {
        (
            format!("{}/kustomization.yaml", next - 1),
            format!("resources: [../{next}, ../{next}]"),
        )
    }));
    let run = check_folder(
        &files
            .iter()
            .map(|(name, text)| (&**name, &**text))
            .collect::<Vec<_>>(),
    );
    assert!(
        run.findings() == set([WRONG_PORT]) && mentions(&run, "checked as they are written"),
        "{run:#?}"
    );
}

#[test]
fn a_kustomization_gives_its_labels() {
    let app = deployment("web", "http").replace("app: web", "tier: front") + &service("web", "htp");
    for labels in [
        "commonLabels: {app: web}",
        "labels: [{pairs: {app: web}, includeTemplates: true}]",
    ] {
        assert_finds(
            &[
                ("app.yaml", &app),
                (
                    "kustomization.yaml",
                    &format!("resources: [app.yaml]\n{labels}\n"),
                ),
            ],
            [WRONG_PORT],
        );
    }
}

#[test]
fn a_name_that_two_folders_define_alike_is_judged_in_each() {
    let app =
        |name, port| deployment("web", port).replace("name: web", name) + &service("web", "http");
    let run = check_folder(&[
        ("dev/app.yaml", &app("name: web-dev", "http")),
        ("prod/app.yaml", &app("name: web-prod", "alt")),
    ]);
    assert_eq!(run.findings(), set([WRONG_PORT]), "{run:#?}");
    assert!(
        location(&run)["path"]
            .as_str()
            .unwrap()
            .ends_with("prod/app.yaml"),
        "{run:#?}"
    );
}

#[test]
fn a_patch_is_no_object_and_gets_the_hint() {
    let run = check_folder(&[
        ("app.yaml", &deployment("web", "http")),
        ("patch.yaml", "apiVersion: v1\nkind: Service\nspec: {}\n"),
        (
            "kustomization.yaml",
            "resources: [app.yaml]\npatches: [{path: patch.yaml, target: {kind: Service}}]\n",
        ),
    ]);
    assert!(run.exit == 0 && mentions(&run, "--render"), "{run:#?}");
}

#[test]
fn a_manifest_is_located_from_the_root_however_it_is_named() {
    let root = repository_with(&[
        (
            "apps/web/a.yaml",
            &(service("web", "htp") + &deployment("web", "http")),
        ),
        ("docs/x", ""),
    ]);
    let absolute = root.path().join("apps");
    let root = root.path();
    let mut keys = Vec::new();
    for (folder, path) in [
        (root, "."),
        (&root.join("apps/web"), "a.yaml"),
        (&root.join("docs"), "../apps"),
        (std::path::Path::new("/"), argument(&absolute)),
    ] {
        let run = check_in(folder, &[path], b"");
        assert_eq!(
            location(&run),
            json!({"path": "apps/web/a.yaml", "line": 9}),
            "{run:#?}"
        );
        keys.push(run.json()["findings"][0]["key"].clone());
    }
    assert!(keys.iter().all(|key| *key == keys[0]), "{keys:?}");
}

#[test]
fn paths_in_two_repositories_stay_apart() {
    let [first, second] = [0, 1].map(|_| {
        repository_with(&[(
            "a.yaml",
            &(service("web", "htp") + &deployment("web", "http")),
        )])
    });
    let run = check_in(
        std::path::Path::new("/"),
        &["--each", argument(first.path()), argument(second.path())],
        b"",
    );
    let findings = run.json()["findings"].take();
    assert_ne!(findings[0]["location"], findings[1]["location"]);
    assert!(
        location(&run)["path"].as_str().unwrap().starts_with('/'),
        "{run:#?}"
    );
}

#[test]
fn exclude_takes_the_syntax_of_gitignore() {
    let [a, b, c] = ["a", "b", "c"].map(|name| deployment(name, "http"));
    let root = repository_with(&[
        ("deploy/a.yaml", &a),
        ("deploy/testdata/b.yaml", &b),
        ("test/e2e/c.yml", &c),
    ]);
    let count = |args: &[&str]| {
        let run = check_in(
            root.path(),
            &[args, &["--allow-empty"]].concat(),
            &tar(&[("x/a.yaml", a.as_bytes()), ("y/b.yaml", b.as_bytes())]),
        );
        assert_eq!(
            (run.exit, &run.json()["notes"]),
            (0, &json!([])),
            "{run:#?}"
        );
        run.json()["summary"]["objects"]["Deployment"]
            .as_u64()
            .unwrap_or(0)
    };
    assert_eq!(count(&["."]), 3);
    assert_eq!(count(&[".", "--exclude", "testdata"]), 2);
    assert_eq!(count(&[".", "--exclude", "/testdata"]), 3);
    assert_eq!(count(&[".", "--exclude", "./test/", "--exclude", "b.*"]), 1);
    assert_eq!(
        count(&[".", "--exclude", "*.yaml", "--exclude", "!a.yaml"]),
        2
    );
    assert_eq!(count(&["deploy", "--exclude", "deploy/testdata"]), 1);
    assert_eq!(
        count(&[
            "deploy/a.yaml",
            "deploy/testdata/b.yaml",
            "--exclude",
            "testdata"
        ]),
        1
    );
    assert_eq!(count(&["-", "--exclude", "x/"]), 1);
    check_in(root.path(), &[".", "--exclude", "[z-a]"], b"").assert_refused(&["--exclude", "z"]);
}
