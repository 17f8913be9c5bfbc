//! The Helm chart, rendered by the real Helm.

use std::collections::BTreeSet;

use podsane_engine::policy::Policies;
use podsane_engine::sandbox::{Sandbox, SandboxLimits};
use podsane_objects::kind::EVIDENCE_GROUP;
use podsane_objects::mask::KindPattern;
use tempfile::TempDir;

use super::helm::{Rendered, helm};
use super::*;
use crate::harness::{program, set};
use crate::lab::items;

#[test]
fn each_mode_is_registered_safely_and_only_repair_mutates() {
    let Some(program) = program("helm") else {
        return;
    };
    for mode in ["monitor", "protect", "repair"] {
        let chart = Rendered::with(&program, &[&format!("mode={mode}")]);
        let policies: Value = serde_saphyr::from_str(
            chart
                .at("ConfigMap", "/data/policies.yaml")
                .as_str()
                .unwrap(),
        )
        .unwrap();
        for key in ["module", "policyMode", "allowedToMutate"] {
            assert_eq!(policies["podsane"][key], built_in(mode)[key]);
        }
        assert_eq!(
            chart.find("MutatingWebhookConfiguration").is_some(),
            mode == "repair"
        );
        // A validating webhook that returns a patch has failed.
        let validated = chart
            .at("ValidatingWebhookConfiguration", "/webhooks/0/rules")
            .to_string();
        assert_eq!(validated.contains("endpoints"), mode != "repair");
        for webhooks in chart
            .0
            .iter()
            .filter_map(|object| object["webhooks"].as_array())
        {
            assert!(
                webhooks
                    .iter()
                    .all(|webhook| webhook["failurePolicy"] == "Ignore")
            );
            assert_eq!(
                selected_namespaces(webhooks),
                json!([["NotIn", ["guard", "default"]], ["In", ["default"]]])
            );
        }
    }
}

fn selected_namespaces(webhooks: &[Value]) -> Value {
    let terms = webhooks
        .iter()
        .map(|webhook| &webhook["namespaceSelector"]["matchExpressions"][0]);
    terms
        .map(|term| json!([term["operator"], term["values"]]))
        .collect()
}

#[test]
fn with_fail_what_podsane_needs_to_start_is_not_reviewed() {
    let Some(program) = program("helm") else {
        return;
    };
    let settings = [
        "webhook.failurePolicy=Fail",
        "webhook.startupNamespaces={cni}",
        "webhook.excludedNamespaces={default}",
    ];
    let webhooks = items(
        Rendered::with(&program, &settings).at("ValidatingWebhookConfiguration", "/webhooks"),
    );
    assert_eq!(
        selected_namespaces(&webhooks),
        json!([["NotIn", ["guard", "default", "kube-system", "cni"]]])
    );
}

#[test]
fn a_scan_only_install_has_no_webhook_and_no_certificate() {
    let Some(program) = program("helm") else {
        return;
    };
    let chart = Rendered::with(
        &program,
        &["webhook.enabled=false", "networkPolicy.enabled=true"],
    );
    let text = json!(chart.0).to_string();
    assert!(
        ![
            "WebhookConfiguration",
            "Secret",
            "-tls",
            "tls.crt",
            "reviews",
            "3000"
        ]
        .iter()
        .any(|word| text.contains(word)),
        "{text}"
    );
}

#[test]
fn the_role_reads_exactly_the_kinds_that_the_built_in_policy_needs() {
    let Some(program) = program("helm") else {
        return;
    };
    let mut sandbox = Sandbox::new(&SandboxLimits::default()).unwrap();
    sandbox.cache = Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("podsane"));
    let needs = Policies::load(&sandbox, None)
        .unwrap()
        .all_or_error()
        .unwrap()
        .context;
    let needed = needs
        .0
        .iter()
        .filter(|need| need.live)
        .filter_map(|need| match &need.kinds {
            KindPattern::One(kind) if kind.group != EVIDENCE_GROUP => {
                Some((json!(kind.group).to_string(), kind.plural()))
            }
            _ => None,
        });
    let rules = items(Rendered::with(&program, &[]).at("ClusterRole", "/rules"));
    let granted = rules.iter().flat_map(|rule| {
        // Multus spells its resource with hyphens.
        let plural = |name: Value| name.as_str().unwrap().replace('-', "");
        items(&rule["resources"])
            .into_iter()
            .map(move |name| (rule["apiGroups"][0].to_string(), plural(name)))
    });
    assert_eq!(granted.collect::<BTreeSet<_>>(), needed.collect());
}

#[test]
fn only_the_features_that_are_on_may_write() {
    let Some(program) = program("helm") else {
        return;
    };
    let writable = |settings: &[&str]| -> BTreeSet<String> {
        let chart = Rendered::with(&program, settings);
        let rules = chart.0.iter().flat_map(|role| items(&role["rules"]));
        let writes = rules.filter(|rule| {
            items(&rule["verbs"])
                .iter()
                .any(|verb| !["get", "list", "watch"].contains(&verb.as_str().unwrap()))
        });
        writes
            .flat_map(|rule| items(&rule["resources"]))
            .map(|name| name.as_str().unwrap().to_owned())
            .collect()
    };
    assert_eq!(writable(&["mode=repair"]), set([]));
    assert_eq!(
        writable(&["events.enabled=true"]),
        set(["events", "leases"])
    );
    assert_eq!(
        writable(&["reports.enabled=true"]),
        set(["clusterreports", "leases", "reports"])
    );
    assert_eq!(
        writable(&["resync.enabled=true"]),
        set(["leases", "services"])
    );
    assert_eq!(
        writable(&["resync.enabled=true", "resync.dryRun=true"]),
        set(["leases"])
    );
}

#[test]
fn a_values_file_sets_the_image_the_ports_and_the_placement() {
    let Some(program) = program("helm") else {
        return;
    };
    let folder = TempDir::new().unwrap();
    let digest = format!("sha256:{}", "0".repeat(64));
    let affinity = json!({"podAntiAffinity": {}});
    let values = json!({
        "enabled": true, "image": {"tag": 20261225, "digest": digest}, "podLabels": {"build": 20261225},
        "affinity": affinity, "hostNetwork": true, "webhook": {"port": 9443}, "probePort": 9081,
    });
    let file = format!(
        "--values={}",
        write(folder.path(), "values.yaml", values.to_string()).display()
    );
    let chart = Rendered::with(&program, &[&file]);
    let template = chart.at("Deployment", "/spec/template");
    let pod = &template["spec"];
    let container = &template["spec"]["containers"][0];
    assert_eq!(
        json!([
            container["image"],
            template["metadata"]["labels"]["build"],
            pod["affinity"],
            pod["hostNetwork"]
        ]),
        json!([
            format!("podsane:20261225@{digest}"),
            "20261225",
            affinity,
            true
        ])
    );
    assert_eq!(
        container["ports"],
        json!([{"name": "reviews", "containerPort": 9443}, {"name": "probes", "containerPort": 9081}])
    );
    assert!(
        ["--port=9443", "--probe-port=9081"]
            .iter()
            .all(|flag| items(&container["args"]).contains(&json!(flag)))
    );
    let limit = json!({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1"}});
    assert_eq!(
        container["env"],
        json!([{"name": "PODSANE_MEMORY_LIMIT", "valueFrom": limit}])
    );
}

#[test]
fn two_releases_of_one_name_share_no_object() {
    let Some(program) = program("helm") else {
        return;
    };
    let objects = |namespace: &str| -> BTreeSet<String> {
        let chart = Rendered::with(
            &program,
            &[
                namespace,
                "mode=repair",
                "events.enabled=true",
                "resync.enabled=true",
            ],
        );
        let name = |object: &Value| {
            json!([
                object["kind"],
                object["metadata"]["namespace"],
                object["metadata"]["name"]
            ])
        };
        chart
            .0
            .iter()
            .map(|object| name(object).to_string())
            .collect()
    };
    assert!(objects("--namespace=podsane").is_disjoint(&objects("--namespace=guard")));
}

/// `helm upgrade --reuse-values` renders with the values of the earlier release alone.
#[test]
fn the_values_of_the_first_release_render_as_the_defaults_do() {
    let Some(program) = program("helm") else {
        return;
    };
    let added = "image.digest webhook.enabled webhook.port webhook.startupNamespaces probePort hostNetwork events reports \
        resync dashboard podLabels affinity";
    let unset: Vec<_> = added
        .split(' ')
        .map(|value| format!("{value}=null"))
        .collect();
    let same_certificate = "certificate.source=cert-manager";
    let settings: Vec<_> = unset
        .iter()
        .map(String::as_str)
        .chain([same_certificate])
        .collect();
    assert_eq!(
        Rendered::with(&program, &settings).0,
        Rendered::with(&program, &[same_certificate]).0
    );
}

#[test]
fn a_mistyped_value_is_refused() {
    let Some(program) = program("helm") else {
        return;
    };
    for (setting, named) in [
        ("mode=repiar", "mode"),
        ("mdoe=protect", "mdoe"),
        ("alerts.enable=true", "enable"),
        ("serviceMonitor.lables.a=b", "lables"),
        ("image.tga=1", "tga"),
        ("resources.limit.memory=2Gi", "limit"),
        ("networkPolicy.reviewCIDRs={10.0.0.1}", "reviewCIDRs"),
        ("networkPolicy.enabled=true", "reviewCIDRs"),
        ("networkPolicy.enabled=true,hostNetwork=true", "hostNetwork"),
        ("webhook.port=10250,hostNetwork=true", "kubelet"),
        ("webhook.port=8081", "probePort"),
        ("webhook.enabled=false,mode=protect", "webhook.enabled"),
        ("resync.dryrun=true", "dryrun"),
        ("image.digest=latest", "digest"),
        (
            "certificate.source=secret,certificate.secretName=own",
            "caBundle",
        ),
    ] {
        let run = helm(&program, &[setting]);
        assert!(run.exit != 0 && run.stderr.contains(named), "{run:#?}");
    }
    Rendered::with(&program, &["global.team=platform"]);
}

pub const CLOSED_PORT: [&str; 6] = [
    "networkPolicy.enabled=true",
    "networkPolicy.reviewCIDRs={10.0.0.0/28}",
    "extraVolumes[0].name=clients",
    "extraVolumes[0].configMap.name=client-ca",
    "extraVolumeMounts[0].name=clients",
    "extraVolumeMounts[0].mountPath=/etc/podsane/clients",
];

#[test]
fn the_review_port_can_be_closed_by_network_and_by_client_certificate() {
    let Some(program) = program("helm") else {
        return;
    };
    assert!(
        Rendered::with(&program, &[])
            .find("NetworkPolicy")
            .is_none()
    );
    let chart = Rendered::with(&program, &CLOSED_PORT);
    let pod = chart.at("Deployment", "/spec/template/spec");
    let container = &pod["containers"][0];
    assert_eq!(
        pod["volumes"][2],
        json!({"name": "clients", "configMap": {"name": "client-ca"}})
    );
    assert_eq!(
        container["volumeMounts"][2],
        json!({"name": "clients", "mountPath": "/etc/podsane/clients"})
    );
    let [reviews, probes] =
        [0, 1].map(|port| json!([{"port": container["ports"][port]["containerPort"]}]));
    assert_eq!(
        *chart.at("NetworkPolicy", "/spec/ingress"),
        json!([{"ports": reviews, "from": [{"ipBlock": {"cidr": "10.0.0.0/28"}}]}, {"ports": probes}])
    );
    assert_eq!(
        chart.at("NetworkPolicy", "/spec/podSelector"),
        chart.at("Deployment", "/spec/selector")
    );
}

#[test]
fn cert_manager_replaces_the_charts_own_certificate() {
    let Some(program) = program("helm") else {
        return;
    };
    let chart = Rendered::with(&program, &["certificate.source=cert-manager"]);
    assert!(chart.find("Secret").is_none());
    let mounted = chart.at(
        "Deployment",
        "/spec/template/spec/volumes/0/secret/secretName",
    );
    assert_eq!(chart.at("Certificate", "/spec/secretName"), mounted);
    let injected = chart.at(
        "ValidatingWebhookConfiguration",
        "/metadata/annotations/cert-manager.io~1inject-ca-from",
    );
    assert_eq!(
        *injected,
        format!(
            "guard/{}",
            chart.at("Certificate", "/metadata/name").as_str().unwrap()
        )
    );
}

#[test]
fn a_rendering_is_the_same_each_time_or_says_what_to_set() {
    let Some(program) = program("helm") else {
        return;
    };
    let default = Rendered::with(&program, &[]);
    let note = default.at("Secret", "/metadata/annotations/podsane~1note");
    assert!(
        note.to_string().contains("set certificate.source"),
        "{note}"
    );

    let own = "certificate.source=secret,certificate.secretName=own,certificate.caBundle=PEM";
    for source in ["certificate.source=cert-manager", own] {
        assert_eq!(
            Rendered::with(&program, &[source]).0,
            Rendered::with(&program, &[source]).0
        );
    }
    let chart = Rendered::with(&program, &[own]);
    assert_eq!(
        chart.at(
            "Deployment",
            "/spec/template/spec/volumes/0/secret/secretName"
        ),
        "own"
    );
    assert_eq!(
        chart.decoded(
            "ValidatingWebhookConfiguration",
            "/webhooks/0/clientConfig/caBundle"
        ),
        "PEM"
    );
}

#[test]
fn the_notes_say_how_to_restrict_a_review_port_that_is_open() {
    let Some(program) = program("helm") else {
        return;
    };
    for (setting, is_open) in [
        ("mode=monitor", true),
        ("webhook.enabled=false", false),
        ("extraArgs={--client-ca-file=ca.crt}", false),
    ] {
        let mut install = std::process::Command::new(&program);
        install
            .env("KUBECONFIG", "/nonexistent/kubeconfig")
            .current_dir(crate::harness::repository())
            .args([
                "install",
                "podsane",
                "deploy/chart",
                "--dry-run=client",
                "--set",
                setting,
            ]);
        let output = crate::ci::succeed(&mut install);
        let notes = output.split_once("NOTES:").unwrap().1;
        assert_eq!(
            notes.contains("networkPolicy.enabled=true"),
            is_open,
            "{notes}"
        );
    }
}
