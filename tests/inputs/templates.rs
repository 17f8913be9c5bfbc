//! Unrendered templates among manifests.

use serde_json::json;

use super::{check_folder, mentions, text_of};
use crate::harness::set;

#[test]
fn a_template_is_skipped_with_a_note() {
    let deployment = text_of("repository/base/deployment.yaml");
    let endpoints = "apiVersion: v1\nkind: Endpoints\nmetadata: {name: db}\nsubsets:\n- addresses:\n  - ip: IP\n";
    for (name, template) in [
        ("a.yaml.j2", endpoints.replace("IP", "'{{ ip }}'")),
        ("a.yaml", endpoints.replace("IP", "'{{ ip }}'")),
        ("a.yaml", endpoints.replace("IP", "${IP}")),
        ("a.yaml", endpoints.replace("IP", "$IP")),
        ("a.yaml", endpoints.replace("IP", "#@ data.values.ip")),
        ("a.yaml", deployment.replace("8080", "${PORT}")),
        ("a.yaml", deployment.replace("8080", "\"{{ port }}\"")),
    ] {
        let run = check_folder(&[
            (name, &template),
            ("b.yaml", &deployment.replace("web", "other")),
        ]);
        assert_eq!(
            (run.exit, &run.json()["summary"]["objects"]),
            (0, &json!({"Deployment": 1})),
            "{run:#?}"
        );
        assert!(mentions(&run, "helm template"), "{run:#?}");
    }
}

#[test]
fn a_template_inside_a_string_hides_no_fault() {
    let script = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  port: ${PORT}\n  values: |\n    \
        ip: {{ .Values.ip }}\n    name: #@ data.values.name\n";
    let documents = [
        &text_of("repository/base/deployment.yaml"),
        &text_of("repository/overlays/prod/service.yaml"),
        script,
    ];
    let run = check_folder(&[("templates/a.yaml", &documents.join("---\n"))]);
    assert_eq!(
        run.findings(),
        set(["target-port-missing Service default/web"]),
        "{run:#?}"
    );
}

#[test]
fn a_chart_alone_gets_the_hint() {
    check_folder(&[(
        "templates/service.yaml",
        &text_of("repository/chart/templates/service.yaml"),
    )])
    .assert_refused(&["no Kubernetes object", "helm template"]);
}
