//! The Helm chart, rendered by the real Helm.

use std::collections::BTreeSet;
use std::process::Command;

use tempfile::TempDir;

use super::control_plane::{dry_run, serve};
use super::server::{Server, mount_secret, post};
use super::*;
use crate::harness::{Run, program, repository};
use crate::lab::objects::{service, slice};
use crate::lab::pki::{Authority, Identity, client_trusting};
use crate::lab::{Lab, MockApi, Release, wait_until};

fn helm(helm: &Path, settings: &[&str]) -> Run {
    let mut command = Command::new(helm);
    command.env("KUBECONFIG", "/nonexistent/kubeconfig").current_dir(repository());
    command.args(["template", "podsane", "deploy/chart", "--namespace=guard"]);
    Run::of(command.args(settings.iter().map(|setting| format!("--set={setting}"))), b"")
}

struct Rendered(Vec<Value>);

impl Rendered {
    fn with(program: &Path, settings: &[&str]) -> Self {
        let run = helm(program, settings);
        assert_eq!(run.exit, 0, "{run:#?}");
        Self(serde_saphyr::from_multiple(&run.stdout).unwrap())
    }

    fn find(&self, kind: &str) -> Option<&Value> {
        self.0.iter().find(|object| object["kind"] == kind)
    }

    #[track_caller]
    fn at(&self, kind: &str, pointer: &str) -> &Value {
        self.find(kind).unwrap().pointer(pointer).unwrap()
    }

    fn decoded(&self, kind: &str, pointer: &str) -> String {
        String::from_utf8(BASE64_STANDARD.decode(self.at(kind, pointer).as_str().unwrap()).unwrap()).unwrap()
    }

    fn write_policies(&self, folder: &Path) -> String {
        let text = self.at("ConfigMap", "/data/policies.yaml").as_str().unwrap();
        format!("--policies={}", write(folder, "policies.yaml", text).display())
    }
}

#[test]
fn each_mode_is_registered_safely_and_only_repair_mutates() {
    let Some(program) = program("helm") else { return };
    for mode in ["monitor", "protect", "repair"] {
        let chart = Rendered::with(&program, &[&format!("mode={mode}")]);
        let policies: Value =
            serde_saphyr::from_str(chart.at("ConfigMap", "/data/policies.yaml").as_str().unwrap()).unwrap();
        for key in ["module", "policyMode", "allowedToMutate"] {
            assert_eq!(policies["podsane"][key], built_in(mode)[key]);
        }
        assert_eq!(chart.find("MutatingWebhookConfiguration").is_some(), mode == "repair");
        // A validating webhook that returns a patch has failed.
        let validated = chart.at("ValidatingWebhookConfiguration", "/webhooks/0/rules").to_string();
        assert_eq!(validated.contains("endpoints"), mode != "repair");
        for webhook in chart.0.iter().filter_map(|object| object["webhooks"].as_array()).flatten() {
            assert_eq!(webhook["failurePolicy"], "Ignore");
            let excluded = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["guard"]});
            assert_eq!(webhook["namespaceSelector"]["matchExpressions"], json!([excluded]));
        }
    }
}

#[test]
fn a_mistyped_value_is_refused() {
    let Some(program) = program("helm") else { return };
    for (setting, named) in [
        ("mode=repiar", "mode"),
        ("mdoe=protect", "mdoe"),
        ("alerts.enable=true", "enable"),
        ("serviceMonitor.lables.a=b", "lables"),
        ("image.tga=1", "tga"),
        ("resources.limit.memory=2Gi", "limit"),
        ("networkPolicy.reviewCIDRs={10.0.0.1}", "reviewCIDRs"),
        ("networkPolicy.enabled=true", "reviewCIDRs"),
    ] {
        let run = helm(&program, &[setting]);
        assert!(run.exit != 0 && run.stderr.contains(named), "{run:#?}");
    }
    Rendered::with(&program, &["global.team=platform"]);
}

const CLOSED_PORT: [&str; 6] = [
    "networkPolicy.enabled=true",
    "networkPolicy.reviewCIDRs={10.0.0.0/28}",
    "extraVolumes[0].name=clients",
    "extraVolumes[0].configMap.name=client-ca",
    "extraVolumeMounts[0].name=clients",
    "extraVolumeMounts[0].mountPath=/etc/podsane/clients",
];

#[test]
fn the_review_port_can_be_closed_by_network_and_by_client_certificate() {
    let Some(program) = program("helm") else { return };
    assert!(Rendered::with(&program, &[]).find("NetworkPolicy").is_none());
    let chart = Rendered::with(&program, &CLOSED_PORT);
    let pod = chart.at("Deployment", "/spec/template/spec");
    let container = &pod["containers"][0];
    assert_eq!(pod["volumes"][2], json!({"name": "clients", "configMap": {"name": "client-ca"}}));
    assert_eq!(container["volumeMounts"][2], json!({"name": "clients", "mountPath": "/etc/podsane/clients"}));
    let [reviews, probes] = [0, 1].map(|port| json!([{"port": container["ports"][port]["containerPort"]}]));
    assert_eq!(
        *chart.at("NetworkPolicy", "/spec/ingress"),
        json!([{"ports": reviews, "from": [{"ipBlock": {"cidr": "10.0.0.0/28"}}]}, {"ports": probes}])
    );
    assert_eq!(chart.at("NetworkPolicy", "/spec/podSelector"), chart.at("Deployment", "/spec/selector"));
}

#[test]
fn cert_manager_replaces_the_charts_own_certificate() {
    let Some(program) = program("helm") else { return };
    let chart = Rendered::with(&program, &["certificate.source=cert-manager"]);
    assert!(chart.find("Secret").is_none());
    let mounted = chart.at("Deployment", "/spec/template/spec/volumes/0/secret/secretName");
    assert_eq!(chart.at("Certificate", "/spec/secretName"), mounted);
    let injected = chart.at("ValidatingWebhookConfiguration", "/metadata/annotations/cert-manager.io~1inject-ca-from");
    assert_eq!(*injected, format!("guard/{}", chart.at("Certificate", "/metadata/name").as_str().unwrap()));
}

#[test]
fn the_deployments_flags_and_certificate_serve_and_the_alerts_name_real_metrics() {
    let Some(program) = program("helm") else { return };
    let chart = Rendered::with(&program, &["alerts.enabled=true", "certificate.extraIPs={127.0.0.1}"]);
    let (folder, api) = (TempDir::new().unwrap(), MockApi::start(&[objects::node(), live_pod()]));
    let identity = Identity {
        certificate: chart.decoded("Secret", "/data/tls.crt"),
        key: chart.decoded("Secret", "/data/tls.key"),
    };
    mount_secret(folder.path(), &identity);
    chart.write_policies(folder.path());

    let here = folder.path().to_str().unwrap();
    let args = chart.at("Deployment", "/spec/template/spec/containers/0/args").as_array().unwrap().iter();
    let args =
        args.map(|arg| arg.as_str().unwrap().replace("/etc/podsane/tls", here).replace("/etc/podsane/policies", here));
    let is_ours = |arg: &String| {
        arg == "serve" || ["--addr=", "--port=", "--probe-port="].iter().any(|flag| arg.starts_with(flag))
    };
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let server = Server::start(args.filter(|arg| !is_ours(arg)).chain([kubeconfig])).ready();

    let registered = |pointer| format!("/webhooks/0/clientConfig/{pointer}");
    let client = client_trusting(Some(&chart.decoded("ValidatingWebhookConfiguration", &registered("caBundle"))), None);
    let path = chart.at("ValidatingWebhookConfiguration", &registered("service/path")).as_str().unwrap();
    assert_eq!(
        post(&client, &format!("https://{}{path}", server.reviews), &faulty_review().to_string()).unwrap().0,
        200
    );

    server.await_metric("scan_failures_total", &[], 0.0);
    let (metrics, alerts) = (server.probe("/metrics").1, chart.at("PrometheusRule", "/spec").to_string());
    let words = alerts.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    let named: Vec<_> = words.filter(|word| word.starts_with("podsane_")).collect();
    assert!(
        named.len() >= 5 && named.iter().all(|name| metrics.contains(&format!("\n{name}{{"))),
        "{named:?} {metrics}"
    );
}

#[test]
fn a_real_server_accepts_the_chart_and_its_rbac_is_exactly_enough() {
    let Some(program) = program("helm") else { return };
    let Some(lab) = Lab::start(Release::New) else { return };
    let restricted = json!({"pod-security.kubernetes.io/warn": "restricted"});
    lab.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "guard", "labels": restricted}}));

    let settings = ["mode=repair", "settings.rules.pod-ip-outside-node-cidr=warning"];
    let chart = Rendered::with(&program, &settings);
    let apply = |args: &[&str], objects: &[Value]| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        let run =
            lab.kubectl(&[&["apply", "--warnings-as-errors", "--validate=strict", "-f", "-"], args].concat(), &list);
        assert_eq!(run.exit, 0, "{run:#?}");
    };
    apply(&["--dry-run=server"], &Rendered::with(&program, &[]).0);
    apply(&["--dry-run=server"], &Rendered::with(&program, &CLOSED_PORT).0);
    apply(&["--dry-run=server"], &chart.0);

    let token = {
        let is_webhook = |object: &Value| object.get("webhooks").is_some();
        apply(&[], &chart.0.iter().filter(|object| !is_webhook(object)).cloned().collect::<Vec<_>>());
        lab.kubectl(&["create", "token", "podsane", "-n", "guard"], "").stdout
    };
    let authority = Authority::new("webhook");
    let server = serve(
        &lab,
        &lab.kubeconfig_with_token("podsane", token.trim()),
        &authority,
        chart.write_policies(lab.folder()),
    );

    // With no kubelet the Service leads nowhere, so the webhooks go to the process on loopback.
    for mut configuration in chart.0.iter().filter(|object| object.get("webhooks").is_some()).cloned() {
        let client = &mut configuration["webhooks"][0]["clientConfig"];
        let url = format!("https://{}{}", server.reviews, client["service"]["path"].as_str().unwrap());
        *client = json!({"url": url, "caBundle": BASE64_STANDARD.encode(authority.pem())});
        apply(&[], &[configuration]);
    }
    lab.create(&service("web"));
    let live = lab.run_pod("web-0", "10.244.1.10");
    lab.await_published("web", &[("10.244.1.10", true)]);
    lab.run_pod("job-0", "10.244.1.20");
    let listing = slice("by-hand", &[(&live, true), (&lab.report("job-0", "10.244.1.20", PodState::Evicted), false)]);
    wait_until("a repair", || {
        dry_run(&lab, &listing).is_ok_and(|slice| slice["endpoints"].as_array().unwrap().len() == 1)
    });

    server.await_scan();
    assert_eq!(server.logged("kind is unavailable"), [] as [Value; 0]);
    let metrics = server.probe("/metrics").1;
    let watched = metrics.lines().filter_map(|line| line.strip_prefix("podsane_objects{kind=\"")?.split('"').next());
    let rules = chart.at("ClusterRole", "/rules").as_array().unwrap();
    let granted = rules
        .iter()
        .flat_map(|rule| rule["resources"].as_array().unwrap())
        .map(|name| name.as_str().unwrap().to_owned());
    assert_eq!(watched.map(|kind| objects::plural(&json!({"kind": kind}))).collect::<BTreeSet<_>>(), granted.collect());
    let can = |verb| {
        lab.kubectl(&["auth", "can-i", verb, "pods", "-A", "--as=system:serviceaccount:guard:podsane"], "").exit == 0
    };
    assert_eq!(["get", "patch", "delete"].map(can), [true, false, false]);
}
