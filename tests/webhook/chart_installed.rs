//! What the chart installs, at work: the Deployment's flags and certificate, and the role on a real API server.

use tempfile::TempDir;

use super::chart::CLOSED_PORT;
use super::control_plane::{dry_run, serve};
use super::helm::{Rendered, apply};
use super::server::{Server, mount_secret, post};
use super::*;
use crate::harness::program;
use crate::lab::objects::{service, slice};
use crate::lab::pki::{Authority, Identity, client_trusting};
use crate::lab::{Lab, MockApi, Release, wait_until};

#[test]
fn the_deployments_flags_and_certificate_serve() {
    let Some(program) = program("helm") else {
        return;
    };
    let chart = Rendered::with(
        &program,
        &["certificate.extraIPs={127.0.0.1}", "logAddresses=true"],
    );
    let folder = TempDir::new().unwrap();
    let api = MockApi::start(&[objects::node(), live_pod()]);
    let identity = Identity {
        certificate: chart.decoded("Secret", "/data/tls.crt"),
        key: chart.decoded("Secret", "/data/tls.key"),
    };
    mount_secret(folder.path(), &identity);
    let server = Server::start(chart.args(folder.path(), &api.kubeconfig(folder.path()))).ready();
    assert_eq!(server.await_logged("address held", 1)[0]["pod"], "web-1");

    let registered = |pointer| format!("/webhooks/0/clientConfig/{pointer}");
    let client = client_trusting(
        Some(&chart.decoded("ValidatingWebhookConfiguration", &registered("caBundle"))),
        None,
    );
    let path = chart
        .at(
            "ValidatingWebhookConfiguration",
            &registered("service/path"),
        )
        .as_str()
        .unwrap();
    assert_eq!(
        post(
            &client,
            &format!("https://{}{path}", server.reviews),
            &faulty_review().to_string()
        )
        .unwrap()
        .0,
        200
    );
}

#[test]
fn a_real_server_accepts_the_chart_and_its_rbac_is_enough() {
    let Some(program) = program("helm") else {
        return;
    };
    let Some(lab) = Lab::start(Release::New) else {
        return;
    };
    let restricted = json!({"pod-security.kubernetes.io/warn": "restricted"});
    lab.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "guard", "labels": restricted}}));

    let settings = [
        "mode=repair",
        "settings.rules.pod-ip-outside-node-cidr=warning",
    ];
    let chart = Rendered::with(&program, &settings);
    let writing = [
        "webhook.enabled=false",
        "events.enabled=true",
        "resync.enabled=true",
        "dashboard.enabled=true",
    ];
    for settings in [&[][..], &CLOSED_PORT, &writing, &settings] {
        apply(
            &lab,
            &["--dry-run=server"],
            &Rendered::with(&program, settings).0,
        );
    }

    let kubeconfig = chart.install(&lab);
    let authority = Authority::new("webhook");
    let server = serve(
        &lab,
        &kubeconfig,
        &authority,
        &[chart.write_policies(lab.folder())],
    );
    apply(
        &lab,
        &[],
        &chart.registrations_at(&server.reviews, &authority.pem()),
    );
    lab.create(&service("web"));
    let live = lab.run_pod("web-0", "10.244.1.10");
    lab.await_published("web", &[("10.244.1.10", true)]);
    lab.run_pod("job-0", "10.244.1.20");
    let listing = slice(
        "by-hand",
        &[
            (&live, true),
            (
                &lab.report("job-0", "10.244.1.20", PodState::Evicted),
                false,
            ),
        ],
    );
    wait_until("a repair", || {
        dry_run(&lab, &listing).is_ok_and(|slice| slice["endpoints"].as_array().unwrap().len() == 1)
    });

    server.await_scan();
    assert_eq!(server.logged("kind is unavailable"), [] as [Value; 0]);
    let can = |verb| {
        lab.kubectl(
            &[
                "auth",
                "can-i",
                verb,
                "pods",
                "-A",
                "--as=system:serviceaccount:guard:podsane",
            ],
            "",
        )
        .exit
            == 0
    };
    assert_eq!(["get", "patch", "delete"].map(can), [true, false, false]);
    drop(server);
    with_the_role_of_the_first_release_it_scans_and_names_what_it_lacks(&lab, &chart, &kubeconfig);
}

fn with_the_role_of_the_first_release_it_scans_and_names_what_it_lacks(
    lab: &Lab,
    chart: &Rendered,
    kubeconfig: &Path,
) {
    let mut role = chart.find("ClusterRole").unwrap().clone();
    let rules = role["rules"].as_array_mut().unwrap();
    let is_old = |resource: &Value| {
        resource != "namespaces" && !resource.to_string().contains("networkpolicies")
    };
    for rule in rules.iter_mut() {
        rule["resources"].as_array_mut().unwrap().retain(is_old);
    }
    rules.retain(|rule| rule["resources"] != json!([]));
    apply(lab, &[], &[role]);
    let can_list = [
        "auth",
        "can-i",
        "list",
        "namespaces",
        "--as=system:serviceaccount:guard:podsane",
    ];
    wait_until("the role to apply", || lab.kubectl(&can_list, "").exit != 0);

    let server = Server::plain(&[&format!("--kubeconfig={}", kubeconfig.display())]);
    server.await_metric("rule_status", &[TERMINAL_POD, "evaluated"], 1.0);
    server.await_metric(
        "rule_status",
        &["network-policy-shuts-service", "skipped"],
        1.0,
    );
    let lacking = json!(server.await_logged("kind is unavailable", 2)).to_string();
    assert!(
        lacking.contains("networkpolicies") && lacking.contains("namespaces"),
        "{lacking}"
    );
}
