//! The webhook and the scan, behind real API servers and controllers.

use std::path::Path;
use std::time::{Duration, Instant};

use super::server::{Server, mount_secret};
use super::*;
use crate::guests::policies_flag;
use crate::lab::objects::{collection_path, service, slice};
use crate::lab::pki::Authority;
use crate::lab::{Lab, Release, wait_until};

/// Long enough for a controller to retry or to fight back many times.
pub const QUIET: Duration = Duration::from_secs(5);

pub fn serve(lab: &Lab, kubeconfig: &Path, authority: &Authority, flags: &[String]) -> Server {
    let more = flags
        .iter()
        .cloned()
        .chain([format!("--kubeconfig={}", kubeconfig.display())]);
    let timing = [
        "--settle=1s",
        "--scan-interval=300ms",
        "--scan-timeout=5s",
        "--review-timeout=20s",
    ]
    .map(String::from);
    Server::start(
        mount_secret(lab.folder(), &authority.issue())
            .into_iter()
            .chain(more)
            .chain(timing),
    )
    .ready()
}

fn serve_as_admin(lab: &Lab, authority: &Authority, policies: Value) -> Server {
    serve(
        lab,
        &lab.kubeconfig("admin"),
        authority,
        &[policies_flag(lab.folder(), policies)],
    )
}

/// With `failurePolicy: Fail`, so that no write passes because the webhook was not reached.
pub fn register(
    lab: &Lab,
    server: &Server,
    kind: &str,
    policy: &str,
    resources: &[&str],
    trusted: &str,
) {
    let operations = ["CREATE", "UPDATE", "DELETE"];
    let url = format!("https://{}/validate/{policy}", server.reviews);
    lab.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{kind}WebhookConfiguration"), "metadata": {"name": policy},
        "webhooks": [{
            "name": format!("{policy}.podsane.example"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "failurePolicy": "Fail", "timeoutSeconds": 30,
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(trusted)},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["v1"], "operations": operations, "resources": resources}],
        }],
    }));
}

pub fn dry_run(lab: &Lab, object: &Value) -> Result<Value, String> {
    lab.request(
        "admin",
        "POST",
        &format!("{}?dryRun=All", collection_path(object)),
        object,
    )
}

/// An API server learns of a webhook a moment after it is stored.
pub fn await_registration(lab: &Lab, server: &Server) {
    wait_until("the first review", || {
        dry_run(lab, &slice("trial", &[])).unwrap();
        server.metric("reviews_total", &["podsane"]) > Some(0.0)
    });
}

#[test]
fn on_1_23_repair_and_resync_remove_the_evicted_pods_that_the_controllers_go_on_publishing() {
    let Some(lab) = Lab::start(Release::Old) else {
        return;
    };
    let bare = "10.244.1.9";
    let dying = "10.244.1.10";
    let living = "10.244.1.11";
    let added = "10.244.1.12";
    let only = "10.244.1.20";
    for name in ["bare", "web", "solo"] {
        lab.create(&service(name));
    }
    for (name, address) in [
        ("bare-0", bare),
        ("web-0", dying),
        ("web-1", living),
        ("solo-0", only),
    ] {
        lab.run_pod(name, address);
    }
    lab.await_published("bare", &[(bare, true)]);
    lab.await_published("web", &[(dying, true), (living, true)]);
    lab.await_published("solo", &[(only, true)]);
    lab.report("bare-0", bare, PodState::Evicted);
    lab.await_published("bare", &[(bare, false)]);

    let authority = Authority::new("webhook");
    let server = serve_as_admin(&lab, &authority, json!({"podsane": built_in("repair")}));
    register(
        &lab,
        &server,
        "Mutating",
        "podsane",
        &["endpoints", "endpointslices"],
        &authority.pem(),
    );
    await_registration(&lab, &server);
    lab.report("web-0", dying, PodState::Evicted);
    lab.report("solo-0", only, PodState::Evicted);
    lab.await_published("web", &[(living, true)]);
    lab.await_published("solo", &[]);

    lab.run_pod("web-2", added);
    lab.report("web-1", living, PodState::Unready);
    lab.await_published("web", &[(living, false), (added, true)]);

    let mut last = (None, Instant::now());
    wait_until("the writes to stop", || {
        let reviews = server.metric("reviews_total", &[]);
        if reviews != last.0 {
            last = (reviews, Instant::now());
        }
        last.1.elapsed() > QUIET
    });
    assert!(last.0 < Some(100.0), "{last:?}");
    lab.await_published("web", &[(living, false), (added, true)]);
    lab.await_published("solo", &[]);
    lab.await_published("bare", &[(bare, false)]);
    assert_eq!(
        [["denied"], ["failed"]].map(|outcome| server.metric("reviews_total", &outcome)),
        [Some(0.0); 2]
    );

    // `bare` was last written before podsane started, so repair alone has no write to act on.
    let flags = [
        "--scan-only",
        "--resync=apply",
        "--settle=1s",
        "--scan-interval=300ms",
    ]
    .map(String::from);
    let resync = Server::start(flags.into_iter().chain([format!(
        "--kubeconfig={}",
        lab.kubeconfig("admin").display()
    )]));
    lab.await_published("bare", &[]);
    assert!(
        resync
            .await_logged("fix applied", 1)
            .iter()
            .all(|line| line["name"] == "bare")
    );
}

#[test]
fn protect_denies_only_the_bad_slice_through_a_restart_a_new_certificate_and_a_looping_policy() {
    let mut looping = probe("protect", Some("loop"));
    looping["timeoutEvalSeconds"] = 8.into();
    let Some(mut lab) = Lab::start(Release::New) else {
        return;
    };
    let first = Authority::new("first");
    let second = Authority::new("second");
    let mut server = serve_as_admin(&lab, &first, json!({"podsane": built_in("protect")}));
    let resources = [
        "pods",
        "pods/status",
        "services",
        "endpoints",
        "endpointslices",
    ];
    register(
        &lab,
        &server,
        "Validating",
        "podsane",
        &resources,
        &(first.pem() + &second.pem()),
    );
    await_registration(&lab, &server);

    // The controllers' and the kubelet's writes pass, even one that makes a duplicate.
    lab.create(&service("web"));
    let live = lab.run_pod("web-0", "10.244.1.10");
    lab.await_published("web", &[("10.244.1.10", true)]);
    lab.run_pod("twin-0", "10.244.1.10");
    lab.run_pod("job-0", "10.244.1.20");
    let evicted = lab.report("job-0", "10.244.1.20", PodState::Evicted);
    let good = slice("good", &[(&live, true)]);
    let bad = slice("bad", &[(&evicted, true)]);
    let await_denial = |lab: &Lab, slice| {
        wait_until("a denial", || {
            dry_run(lab, slice).is_err_and(|error| error.contains("denied the request"))
        });
    };
    await_denial(&lab, &bad);
    let applied = lab.kubectl(&["apply", "-f", "-"], &bad.to_string());
    let told = ["denied the request", "10.244.1.20", TERMINAL_POD]
        .iter()
        .all(|words| applied.stderr.contains(words));
    assert!(applied.exit == 1 && told, "{applied:#?}");
    assert_eq!(
        lab.kubectl(&["apply", "-f", "-"], &good.to_string()).exit,
        0
    );
    server.await_metric("findings", &["duplicate-pod-ip"], 2.0);

    // The restart also makes the API server connect anew, and so meet the new certificate.
    lab.kill_api_server();
    server.await_metric("watch_status", &["Pod", "down"], 1.0);
    mount_secret(lab.folder(), &second.issue());
    server.await_logged("certificate reloaded", 1);
    lab.start_api_server();
    lab.run_pod("job-1", "10.244.1.21");
    let later = lab.run_pod("web-1", "10.244.1.11");
    let evicted_later = lab.report("job-1", "10.244.1.21", PodState::Evicted);
    dry_run(&lab, &slice("later", &[(&live, true), (&later, true)])).unwrap();
    let bad_later = slice("bad", &[(&evicted_later, true)]);
    await_denial(&lab, &bad_later);
    lab.await_published("web", &[("10.244.1.10", true), ("10.244.1.11", true)]);
    server.await_scan();
    assert!(
        server
            .logged("finding cleared")
            .iter()
            .all(|line| line["rule"] != "duplicate-pod-ip")
    );

    policies_flag(
        lab.folder(),
        json!({"podsane": built_in("protect"), "looping": looping}),
    );
    server.await_logged("policies reloaded", 1);
    register(
        &lab,
        &server,
        "Validating",
        "looping",
        &["configmaps"],
        &second.pem(),
    );
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shop", "name": "any"}});
    std::thread::scope(|scope| {
        let looped = scope.spawn(|| {
            crate::lab::wait_for("the looping policy", || dry_run(&lab, &config_map).err())
        });
        let mut answered = 0;
        wait_until("the policy to time out", || {
            dry_run(&lab, &slice("meanwhile", &[(&live, true)])).unwrap();
            answered += 1;
            looped.is_finished()
        });
        assert!(
            looped.join().unwrap().contains("failed calling webhook") && answered > 3,
            "{answered}"
        );
    });
    assert!(
        server.await_logged("review failed", 1)[0]["reason"]
            .as_str()
            .unwrap()
            .contains("timeoutEvalSeconds")
    );
    assert!(
        server
            .logged("review denied")
            .iter()
            .all(|line| line["name"] == "bad")
    );
    server.process.assert_running();
}
