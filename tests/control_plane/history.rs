//! What an audit log and the address log tell of the past, held against dumps that were taken then.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::churn::Churn;
use crate::harness::{check, documented_yaml, podsane, write};
use crate::lab::objects::{self, PodState};
use crate::lab::{Lab, Release, items, wait_for, wait_until};
use crate::webhook::server::Server;

const PODS: &str = "/api/v1/namespaces/shop/pods";
const REUSED: &str = "10.244.200.1";
const TWINS: &str = "10.244.200.2";

/// A time at which nothing was being written.
struct Moment {
    time: String,
    dump: PathBuf,
    /// Rules that the dump must show, so that agreeing with it means something.
    planted: &'static [&'static str],
}

struct Recording {
    /// It outlives the test, so that a difference can be looked into.
    folder: PathBuf,
    server: Server,
    /// The logs of the servers that have stopped.
    earlier_logs: String,
    moments: Vec<Moment>,
}

#[test]
fn the_logs_tell_what_dumps_showed_at_the_time() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("history");
    fs::remove_dir_all(&folder).ok();
    let policy = write(
        &folder,
        "audit-policy.yaml",
        documented_yaml("docs/history.md", "audit.k8s.io/v1"),
    );
    let audit_log = folder.join("audit.log");
    let address_log = folder.join("podsane.log");
    let flags = [
        format!("--audit-policy-file={}", policy.display()),
        format!("--audit-log-path={}", audit_log.display()),
    ];
    let Some(mut lab) = Lab::start_with(Release::New, &flags.each_ref().map(String::as_str)) else {
        return;
    };

    let mut recording = Recording {
        server: serve(&lab),
        folder,
        earlier_logs: String::new(),
        moments: Vec::new(),
    };
    live_through_faults(&mut lab, &mut recording);
    recording.stop_server();
    fs::write(&address_log, &recording.earlier_logs).unwrap();
    drop(lab);

    let first = &recording.moments[0];
    for moment in &recording.moments {
        let dump = moment.dump.to_str().unwrap();
        let at = format!("--at={}", moment.time);
        let expected = findings(&[dump, "--complete", &format!("--now={}", moment.time)]);
        let rules: BTreeSet<_> = expected
            .iter()
            .map(|finding| finding["rule"].as_str().unwrap())
            .collect();
        assert!(
            moment.planted.iter().all(|rule| rules.contains(rule)),
            "{dump} has only {rules:?}"
        );
        assert_eq!(
            rules.is_empty(),
            moment.planted.is_empty(),
            "{dump} has {rules:?}"
        );

        let log = audit_log.to_str().unwrap();
        assert_eq!(findings(&[log, &at]), expected, "{at}, against {dump}");
        assert_eq!(
            findings(&[first.dump.to_str().unwrap(), log, "--complete", &at]),
            expected,
            "{at}, against {dump}"
        );
    }

    assert_history_of_service(&audit_log, &recording.moments);

    let holders: Vec<_> = recording
        .moments
        .iter()
        .map(|moment| holders_in(&moment.dump))
        .collect();
    let addresses: BTreeSet<_> = holders.iter().flat_map(BTreeMap::keys).collect();
    let mut changes_of_hands = 0;
    for address in addresses {
        let expected: Vec<_> = holders
            .iter()
            .map(|all| all.get(address).cloned().unwrap_or_default())
            .collect();
        // One that never changes hands is asked about only once.
        let changes = expected
            .windows(2)
            .filter(|pair| pair[0] != pair[1])
            .count();
        for (moment, expected) in recording
            .moments
            .iter()
            .zip(&expected)
            .rev()
            .take(if changes > 0 { usize::MAX } else { 1 })
        {
            assert_eq!(
                &holders_at(&address_log, address, &moment.time),
                expected,
                "{address} at {}",
                moment.time
            );
            if address == REUSED {
                assert_eq!(
                    &holders_at(&audit_log, address, &moment.time),
                    expected,
                    "{address} at {}",
                    moment.time
                );
            }
        }
        changes_of_hands += changes;
    }
    assert!(changes_of_hands >= 20, "only {changes_of_hands}");
}

/// The history of the Service `web` agrees with each dump, and has the edits that were made to it.
fn assert_history_of_service(log: &Path, moments: &[Moment]) {
    let history = |at: &str| {
        let log = log.to_str().unwrap();
        let run = podsane([
            "why",
            "svc/web",
            "-n",
            "shop",
            log,
            "--at",
            at,
            "--format=json",
        ]);
        assert_eq!(run.exit, 0, "{run:#?}");
        items(&run.json()["history"])
    };
    let (last, earlier) = moments.split_last().unwrap();
    for moment in earlier {
        let dump: Value = serde_json::from_slice(&fs::read(&moment.dump).unwrap()).unwrap();
        let mut slices = items(&dump["items"]);
        slices.retain(|it| it["metadata"]["labels"]["kubernetes.io/service-name"] == "web");
        let endpoints = slices.iter().flat_map(|slice| items(&slice["endpoints"]));
        let ready = endpoints.filter(|it| it["conditions"]["ready"] == true);
        let current = history(&moment.time).pop().unwrap();
        assert_eq!(current["readyBackends"], ready.count(), "{}", moment.time);
    }
    let mut history = history(&last.time);
    assert_eq!(history.pop().unwrap()["detail"], "DOWN: it does not exist");
    let details: Vec<_> = history
        .iter()
        .map(|it| it["detail"].as_str().unwrap())
        .collect();
    let edit = "selector changed from app=web to app=web-v2 by admin";
    let slip = details.iter().position(|it| *it == edit).unwrap();
    assert!(
        details[slip..].iter().any(|it| it.starts_with("DOWN for")),
        "{details:#?}"
    );
    assert_eq!(details.last(), Some(&"deleted by admin"));
}

fn live_through_faults(lab: &mut Lab, recording: &mut Recording) {
    let mut churn = Churn::start(lab);
    churn.reuses_addresses = true;
    let start = |lab: &Lab, name: &str, address: &str| {
        lab.create(&objects::pod(name, address, PodState::Ready));
        lab.report_now(name, address, PodState::Ready);
    };
    let mut churn_on = |lab: &Lab, controllers_run| {
        churn.controllers_run = controllers_run;
        (0..4).for_each(|_| churn.replace_pod(lab, || {}));
        if controllers_run {
            churn.await_controllers(lab);
        }
    };
    lab.create(&objects::service("web"));
    start(lab, "web-0", REUSED);
    start(lab, "web-1", "10.244.200.3");
    lab.await_published("web", &[(REUSED, true), ("10.244.200.3", true)]);
    recording.take_dump(lab, &[]);

    // The controllers ignore a change of phase alone, so the evicted pod stays published.
    lab.report_now("web-0", REUSED, PodState::Unready);
    lab.await_published("web", &[(REUSED, false), ("10.244.200.3", true)]);
    lab.report_now("web-0", REUSED, PodState::Evicted);
    for (name, address) in [("ledger-0", REUSED), ("twin-a", TWINS), ("twin-b", TWINS)] {
        start(lab, name, address);
    }
    // Writes that change nothing, though the log has them.
    lab.request(
        "admin",
        "DELETE",
        &format!("{PODS}/twin-a?dryRun=All&gracePeriodSeconds=0"),
        &Value::Null,
    )
    .unwrap();
    lab.request(
        "admin",
        "POST",
        PODS,
        &objects::pod("twin-b", TWINS, PodState::Ready),
    )
    .unwrap_err();
    churn_on(lab, true);
    recording.take_dump(
        lab,
        &[
            "terminal-pod-in-endpoints",
            "endpoint-ip-reused",
            "duplicate-pod-ip",
        ],
    );

    // A drain evicts one pod and a clean-up deletes two. No kubelet has removed them yet.
    recording.stop_server();
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "ledger-0"}});
    lab.request(
        "admin",
        "POST",
        &format!("{PODS}/ledger-0/eviction"),
        &eviction,
    )
    .unwrap();
    lab.request(
        "admin",
        "DELETE",
        &format!("{PODS}?labelSelector=app%3Dtwin"),
        &Value::Null,
    )
    .unwrap();
    recording.server = serve(lab);
    recording.take_dump(lab, &["terminal-pod-in-endpoints"]);

    lab.stop_controllers();
    lab.remove_deleted_pods();
    let at_once = json!({"apiVersion": "v1", "kind": "DeleteOptions", "gracePeriodSeconds": 0});
    lab.request(
        "admin",
        "DELETE",
        &format!("{PODS}?labelSelector=app%3Dweb"),
        &at_once,
    )
    .unwrap();
    start(lab, "web-0", "10.244.200.4");
    start(lab, "backup-0", REUSED);
    churn_on(lab, false);
    recording.take_dump(
        lab,
        &[
            "endpoint-target-missing",
            "endpoint-ip-reused",
            "ready-pod-not-in-endpoints",
        ],
    );

    lab.start_controllers();
    churn_on(lab, true);
    lab.await_published("web", &[("10.244.200.4", true)]);
    recording.take_dump(lab, &[]);

    // A release breaks the selector. A history shows only an outage that lasts for a second.
    let selector = r#"{"spec": {"selector": {"app": "web-v2"}}}"#;
    lab.kubectl(
        &["patch", "service", "web", "-n", "shop", "-p", selector],
        "",
    );
    lab.await_published("web", &[]);
    std::thread::sleep(Duration::from_millis(1100));

    // The API server removes the Endpoints with the Service, and logs nothing of them.
    lab.request(
        "admin",
        "DELETE",
        "/api/v1/namespaces/shop/services/web",
        &Value::Null,
    )
    .unwrap();
    // No garbage collector runs here.
    let slices = "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices?labelSelector=kubernetes.io/service-name";
    lab.request("admin", "DELETE", &format!("{slices}%3Dweb"), &Value::Null)
        .unwrap();
    lab.delete_pod("web-0", 0);
    start(lab, "backup-1", "10.244.200.4");
    recording.take_dump(lab, &[]);
    // So that the last moment too is followed by writes that it must not show.
    start(lab, "twin-c", REUSED);
}

fn serve(lab: &Lab) -> Server {
    let kubeconfig = format!("--kubeconfig={}", lab.kubeconfig("admin").display());
    let server = Server::start(["--scan-only", "--log-addresses", &kubeconfig]);
    server.await_logged("addresses listed", 1);
    server
}

impl Recording {
    fn take_dump(&mut self, lab: &Lab, planted: &'static [&'static str]) {
        // A watch keeps its order, so the server has seen all else once it has seen this pod go.
        let marker = format!("marker-{}", self.moments.len());
        let address = "10.244.201.1";
        lab.run_pod(&marker, address);
        lab.delete_pod(&marker, 0);
        wait_until("the marker", || {
            self.server
                .logged("address released")
                .iter()
                .any(|line| line["pod"] == *marker)
        });

        let dump = || {
            lab.kubectl(
                &[
                    "get",
                    "nodes,pods,services,endpoints,endpointslices",
                    "-A",
                    "-o",
                    "json",
                ],
                "",
            )
            .stdout
        };
        let (time, dump) = wait_for("a quiet moment", || {
            let before = dump();
            let time = Timestamp::now();
            let after = dump();
            (before == after).then(|| (time.to_string(), after))
        });
        let dump = write(
            &self.folder,
            &format!("dump-{}.json", self.moments.len()),
            dump,
        );
        self.moments.push(Moment {
            time,
            dump,
            planted,
        });
    }

    fn stop_server(&mut self) {
        self.server.process.terminate();
        wait_for("podsane to stop", || self.server.process.exit_status());
        self.earlier_logs += &self.server.process.log();
    }
}

/// Whole, but for their files and lines.
fn findings(args: &[&str]) -> Vec<Value> {
    let run = check([args, &["--settle=0s"]].concat());
    assert_ne!(run.exit, 2, "{run:#?}");
    let mut findings = items(&run.json()["findings"]);
    for finding in &mut findings {
        finding["location"].take();
        finding["related"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|related| drop(related["location"].take()));
    }
    findings
}

/// The names of the pods that are neither finished nor terminating, by address.
fn holders_in(dump: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let mut holders = BTreeMap::<_, BTreeSet<_>>::new();
    for pod in items(&serde_json::from_slice::<Value>(&fs::read(dump).unwrap()).unwrap()["items"]) {
        if pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null() {
            let [address, name] = [&pod["status"]["podIP"], &pod["metadata"]["name"]]
                .map(|text| text.as_str().unwrap());
            holders
                .entry(address.to_owned())
                .or_default()
                .insert(name.to_owned());
        }
    }
    holders
}

fn holders_at(log: &Path, address: &str, time: &str) -> BTreeSet<String> {
    let run = podsane([
        "ip",
        address,
        log.to_str().unwrap(),
        "--at",
        time,
        "--format=json",
    ]);
    assert_eq!(run.exit, 0, "{run:#?}");
    let holders = items(&run.json()["related"])
        .into_iter()
        .filter(|related| related["role"] == "holder");
    holders
        .map(|holder| holder["name"].as_str().unwrap().to_owned())
        .collect()
}
