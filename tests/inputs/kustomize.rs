//! Gives seeded trees of kustomizations to the imitation and to the real Kustomize.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use podsane_input::Input;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::read;
use crate::harness::{program, write};

/// One object of each shape that the imitation treats apart. The references name the Service of `referred`.
fn objects(name: &str, referred: &str, namespace: Option<&str>) -> Vec<Value> {
    let labels = json!({"app": name});
    let service = json!({"name": referred, "namespace": namespace.unwrap_or("default")});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let workload = json!({"spec": {"selector": {"matchLabels": labels}, "template": template}});
    let backend = json!({"service": {"name": referred, "port": {"number": 80}}});
    let shapes = [
        ("v1", "Pod", json!({"spec": template["spec"]})),
        (
            "v1",
            "ReplicationController",
            json!({"spec": {"template": template}}),
        ),
        ("apps/v1", "Deployment", workload.clone()),
        (
            "apps/v1",
            "DaemonSet",
            json!({"spec": {"template": {"spec": template["spec"]}}}),
        ),
        ("apps/v1", "ReplicaSet", workload.clone()),
        (
            "apps/v1",
            "StatefulSet",
            json!({"spec": {"serviceName": referred, "template": template}}),
        ),
        ("apps.kruise.io/v1beta1", "StatefulSet", workload.clone()),
        ("apps.kruise.io/v1alpha1", "DaemonSet", workload.clone()),
        ("argoproj.io/v1alpha1", "Rollout", workload.clone()),
        ("batch/v1", "Job", workload),
        (
            "batch/v1",
            "CronJob",
            json!({"spec": {"jobTemplate": {"spec": {"template": template}}}}),
        ),
        (
            "policy/v1",
            "PodDisruptionBudget",
            json!({"spec": {"selector": {"matchLabels": labels}}}),
        ),
        (
            "networking.k8s.io/v1",
            "NetworkPolicy",
            json!({"spec": {
                "podSelector": {},
                "ingress": [{"from": [{"podSelector": {"matchLabels": labels}}, {"podSelector": {}}]}],
                "egress": [{"to": [{"podSelector": {"matchLabels": labels}}]}],
            }}),
        ),
        (
            "networking.k8s.io/v1",
            "Ingress",
            json!({"spec": {"defaultBackend": backend, "rules": [{"http": {"paths": [{"backend": backend}]}}]}}),
        ),
        (
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            json!({"spec": {"rules": [{"backendRefs": [{"name": referred}]}]}}),
        ),
        (
            "monitoring.coreos.com/v1",
            "ServiceMonitor",
            json!({"spec": {"selector": {"matchLabels": labels}}}),
        ),
        (
            "v1",
            "Service",
            json!({"spec": if name == referred { json!({"selector": labels}) } else { json!({}) }}),
        ),
        (
            "apiregistration.k8s.io/v1",
            "APIService",
            json!({"spec": {"service": service}}),
        ),
        (
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            json!({"webhooks": [{"clientConfig": {"service": service}}]}),
        ),
    ];
    let complete = |(api_version, kind, mut object): (&str, &str, Value)| {
        (object["apiVersion"], object["kind"], object["metadata"]) =
            (api_version.into(), kind.into(), json!({"name": name}));
        if let Some(namespace) =
            namespace.filter(|_| !["APIService", "ValidatingWebhookConfiguration"].contains(&kind))
        {
            object["metadata"]["namespace"] = namespace.into();
        }
        object
    };
    let mut objects: Vec<_> = shapes.into_iter().map(complete).collect();
    // Kustomize gives every Namespace one name, and refuses two.
    objects
        .extend((name == "web").then(
            || json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "own"}}),
        ));
    objects
}

/// One kustomization: its changes, the namespace that its objects state, and the folder whose Service they name.
type Level = (
    Vec<(&'static str, Value)>,
    Option<&'static str>,
    &'static str,
);

fn changes() -> impl Strategy<Value = Vec<(&'static str, Value)>> {
    let pairs = || {
        select(vec![
            json!({"app": "new"}),
            json!({"team": "a"}),
            json!({"team": "b", "tier": "c"}),
        ])
    };
    let label = (pairs(), any::<bool>(), any::<bool>())
        .prop_map(|(pairs, templates, selectors)| json!({"pairs": pairs, "includeTemplates": templates, "includeSelectors": selectors}));
    (
        select(&["shop", "bank"]),
        select(&["a-", "b-"]),
        pairs(),
        prop::collection::vec(label, 1..3),
    )
        .prop_flat_map(|(namespace, prefix, pairs, labels)| {
            let all = vec![
                ("namespace", namespace.into()),
                ("namePrefix", prefix.into()),
                ("nameSuffix", "-z".into()),
                ("commonLabels", pairs),
                ("labels", labels.into()),
                ("commonAnnotations", json!({"note": namespace})),
            ];
            subsequence(all, 0..=4)
        })
}

fn by_name(input: &Input) -> BTreeMap<String, Value> {
    assert_eq!(input.problems, []);
    let objects = input.snapshot.objects.iter();
    objects
        .map(|object| {
            (
                object.key.to_string(),
                serde_json::from_slice(&object.json.bytes()).unwrap(),
            )
        })
        .collect()
}

#[test]
fn the_imitation_agrees_with_kustomize() {
    let Some(kustomize) = program("kustomize") else {
        return;
    };
    let level = || {
        (
            changes(),
            prop::option::of(select(&["own", "shop"])),
            select(&["web", "db", "top"]),
        )
    };
    let cases = std::env::var("PROPTEST_CASES").map_or(24, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 60,
        max_global_rejects: cases,
        ..Config::default()
    };
    let agrees = |levels: [Level; 4]| {
        let folder = tempfile::tempdir().unwrap();
        let tree = [
            ("web", json!({"resources": ["a.json"]})),
            ("db", json!({"resources": ["a.json"]})),
            (
                "extra",
                json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "resources": ["a.json"]}),
            ),
            (
                "top",
                json!({"resources": ["../web", "../db", "a.json"], "components": ["../extra"]}),
            ),
        ];
        for ((name, mut fields), (changes, namespace, referred)) in tree.into_iter().zip(levels) {
            changes
                .into_iter()
                .for_each(|(field, value)| fields[field] = value);
            write(
                folder.path(),
                &format!("in/{name}/kustomization.yaml"),
                fields.to_string(),
            );
            let documents: Vec<_> = objects(name, referred, namespace)
                .iter()
                .map(Value::to_string)
                .collect();
            write(
                folder.path(),
                &format!("in/{name}/a.json"),
                format!("---\n{}", documents.join("\n---\n")),
            );
        }
        let built = Command::new(&kustomize)
            .arg("build")
            .arg(folder.path().join("in/top"))
            .output()
            .unwrap();
        prop_assert!(
            built.status.success(),
            "{}",
            String::from_utf8_lossy(&built.stderr)
        );
        let read = |path: &Path| read(path, &["*"]);
        let imitated = read(&folder.path().join("in"));
        let real = by_name(&read(&write(folder.path(), "out.yaml", built.stdout)));
        let [unit] = &imitated.snapshot.units[..] else {
            panic!("{:?}", imitated.snapshot.units)
        };
        prop_assert_eq!(&unit.unread, &None);
        // Such a tree does not count as a case, and too many of them fail the test.
        prop_assume!(
            unit.unapplied
                .as_ref()
                .is_none_or(|what| !what.contains("two kustomizations"))
        );
        prop_assert_eq!(&unit.unapplied, &None);
        let imitated = by_name(&imitated);
        prop_assert_eq!(
            imitated.keys().collect::<Vec<_>>(),
            real.keys().collect::<Vec<_>>()
        );
        for (name, object) in &imitated {
            prop_assert_eq!(object.to_string(), real[name].to_string());
        }
        Ok(())
    };
    TestRunner::new(config)
        .run(&[level(), level(), level(), level()], agrees)
        .unwrap();
}
