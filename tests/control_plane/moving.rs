//! Dumps, reviews and scans of a cluster that changes while it is read.

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::churn::Churn;
use crate::guests::policies_flag;
use crate::harness::{Run, check, check_stdin, command, set, write};
use crate::lab::objects::{self, PodState};
use crate::lab::pki::Authority;
use crate::lab::{Lab, Release, items, wait_until};
use crate::webhook::built_in;
use crate::webhook::control_plane::{await_registration, dry_run, register};
use crate::webhook::server::{Server, mount_secret};

const SETTLE: Duration = Duration::from_secs(10);
/// Kubernetes' times are whole seconds.
const PAST_SETTLING: Duration = Duration::from_secs(SETTLE.as_secs() + 2);
const HEALTHY_REPLACEMENTS: usize = 12;
const TWINS: &str = "10.244.200.1";

fn settle_flag() -> String {
    format!("--settle={}s", SETTLE.as_secs())
}

/// The file outlives the test, so that a false alarm can be looked into.
fn keep_dump(name: &str, content: String) -> PathBuf {
    write(
        Path::new(env!("CARGO_TARGET_TMPDIR")),
        &format!("moving/{name}.json"),
        content,
    )
}

fn check_dumps(dumps: &[PathBuf]) -> Run {
    let paths = dumps.iter().map(|dump| dump.to_str().unwrap());
    check(
        ["--complete", "--each", &settle_flag()]
            .into_iter()
            .chain(paths),
    )
}

fn check_kubectls_dump(lab: &Lab, name: &str) -> Run {
    let dump = lab.kubectl(
        &[
            "get",
            "nodes,pods,services,endpoints,endpointslices",
            "-A",
            "-o",
            "json",
        ],
        "",
    );
    assert_eq!(dump.exit, 0, "{}", dump.stderr);
    check_dumps(&[keep_dump(name, dump.stdout)])
}

/// The objects of these lists, as kubectl prints them.
fn list(lab: &Lab, paths: &[&str]) -> Vec<Value> {
    let mut objects = Vec::new();
    for list in paths.iter().map(|path| lab.get(path)) {
        for mut object in items(&list["items"]) {
            object["apiVersion"] = list["apiVersion"].clone();
            object["kind"] = list["kind"]
                .as_str()
                .unwrap()
                .trim_end_matches("List")
                .into();
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .remove("managedFields");
            objects.push(object);
        }
    }
    objects
}

fn rules_of(findings: &[Value]) -> Vec<&str> {
    let mut rules: Vec<_> = findings
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect();
    rules.sort_unstable();
    rules
}

/// Registered as the chart does it in the mode "repair".
fn serve_with_repair(lab: &Lab) -> Server {
    let authority = Authority::new("webhook");
    let flags = [
        policies_flag(lab.folder(), json!({"podsane": built_in("repair")})),
        format!("--kubeconfig={}", lab.kubeconfig("admin").display()),
        settle_flag(),
        "--scan-interval=500ms".into(),
        "--review-timeout=20s".into(),
    ];
    let server = Server::start(
        mount_secret(lab.folder(), &authority.issue())
            .into_iter()
            .chain(flags),
    )
    .ready();
    register(
        lab,
        &server,
        "Mutating",
        "podsane",
        &["endpoints", "endpointslices"],
        &authority.pem(),
    );
    register(
        lab,
        &server,
        "Validating",
        "podsane",
        &["pods/status", "services"],
        &authority.pem(),
    );
    await_registration(lab, &server);
    server
}

#[test]
fn churn_raises_no_alarm_and_hides_no_lasting_fault() {
    let Some(mut lab) = Lab::start(Release::New) else {
        return;
    };
    let mut churn = Churn::start(&lab);
    // New faults stay unconfirmed, so the objects must be old before the churn can show
    // anything.
    let server = std::thread::scope(|scope| {
        scope.spawn(|| sleep(PAST_SETTLING));
        serve_with_repair(&lab)
    });
    healthy_churn_raises_no_alarm(&lab, &mut churn, &server);
    repair_was_on(&lab);

    for kind in ["mutating", "validating"] {
        let path =
            format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/podsane");
        lab.request("admin", "DELETE", &path, &Value::Null).unwrap();
    }
    drop(server);

    lab.stop_controllers();
    churn.controllers_run = false;
    lasting_faults_are_errors_in_every_dump(&lab, &mut churn);
    kubectls_own_tables_show_the_twins(&lab);

    lab.start_controllers();
    lab.delete_pod("twin-b", 0);
    churn.await_controllers(&lab);
    assert_eq!(check_kubectls_dump(&lab, "recovered").findings(), set([]));
}

/// kubectl lists one kind after another, so any write can fall between its list of pods and those
/// of the sets.
fn healthy_churn_raises_no_alarm(lab: &Lab, churn: &mut Churn, server: &Server) {
    let mut pods = Vec::new();
    let mut sets = Vec::new();
    for _ in 0..HEALTHY_REPLACEMENTS {
        churn.replace_pod(lab, || {
            pods.push(list(lab, &["/api/v1/nodes", "/api/v1/pods"]));
            sets.push(list(
                lab,
                &[
                    "/api/v1/services",
                    "/api/v1/endpoints",
                    "/apis/discovery.k8s.io/v1/endpointslices",
                ],
            ));
        });
    }
    let mut dumps = Vec::new();
    for first in 1..pods.len() {
        // The controllers may also be a write behind. No dump can tell that from a fault once the
        // pod is gone.
        let behind = usize::from(pods[first].len() >= pods[first - 1].len());
        for second in first - behind..sets.len().min(first + 3) {
            let pods = &pods[first];
            let sets = &sets[second];
            let dump = json!({"apiVersion": "v1", "kind": "List", "items": ([&pods[..], &sets[..]].concat())});
            dumps.push(keep_dump(
                &format!("pods-{first}-sets-{second}"),
                dump.to_string(),
            ));
        }
    }
    let run = check_dumps(&dumps);
    assert_eq!(run.stderr, "");
    let found = items(&run.json()["findings"])
        .into_iter()
        .filter(|finding| finding["severity"] != "info");
    let mut alarms: Vec<_> = found
        .map(|alarm| format!("{} {}", alarm["location"]["path"], alarm["message"]))
        .collect();

    server.await_scan();
    let logged = [
        "review allowed with findings",
        "review mutated",
        "review denied",
        "review failed",
        "finding appeared",
    ];
    alarms.extend(
        logged
            .iter()
            .flat_map(|message| server.logged(message))
            .map(|line| line.to_string()),
    );
    assert!(
        alarms.is_empty(),
        "{} alarms in {} dumps and serve:\n{}",
        alarms.len(),
        dumps.len(),
        alarms.join("\n")
    );
    assert_eq!(server.metric("reviews_total", &["mutated"]), Some(0.0));
    let allowed = server.metric("reviews_total", &["allowed"]);
    assert!(
        allowed > Some(4.0 * HEALTHY_REPLACEMENTS as f64),
        "only {allowed:?} reviews"
    );
}

fn repair_was_on(lab: &Lab) {
    lab.run_pod("job-0", "10.244.201.1");
    let evicted = lab.report("job-0", "10.244.201.1", PodState::Evicted);
    let slice = objects::slice("trial", &[(&evicted, false)]);
    wait_until("a repair", || {
        items(&dry_run(lab, &slice).unwrap()["endpoints"]).is_empty()
    });
}

/// Two pods share an address while one of them flaps, and the stopped controllers are the one cause
/// of all else.
fn lasting_faults_are_errors_in_every_dump(lab: &Lab, churn: &mut Churn) {
    for twin in ["twin-a", "twin-b"] {
        lab.create(&objects::pod(twin, TWINS, PodState::Ready));
        lab.report_now(twin, TWINS, PodState::Ready);
    }
    // The churn would replace any other new pod before its absence has settled.
    churn.add_steady_pods(lab);
    let planted = Instant::now();
    while planted.elapsed() < PAST_SETTLING {
        churn.replace_pod(lab, || sleep(Duration::from_millis(200)));
    }
    for (n, state) in [PodState::Unready, PodState::Ready]
        .repeat(2)
        .into_iter()
        .enumerate()
    {
        churn.replace_pod(lab, || {});
        lab.report_now("twin-b", TWINS, state);
        let run = check_kubectls_dump(lab, &format!("faulty-{n}"));
        let errors = items(&run.json()["findings"])
            .into_iter()
            .filter(|finding| finding["severity"] == "error");
        let (symptoms, faults): (Vec<_>, Vec<_>) =
            errors.partition(|finding| finding["cause"].is_string());
        assert_eq!(
            rules_of(&faults),
            [
                "duplicate-pod-ip",
                "duplicate-pod-ip",
                "endpoint-controller-stalled"
            ],
            "dump {n}"
        );
        assert!(
            rules_of(&symptoms).contains(&"ready-pod-not-in-endpoints"),
            "dump {n}"
        );
    }
    let dump = lab
        .kubectl(
            &[
                "get",
                "nodes,pods,services,endpoints,endpointslices",
                "-A",
                "-o",
                "json",
            ],
            "",
        )
        .stdout;
    let args = [
        "check",
        "--complete",
        &settle_flag(),
        "--only=namespace=shop",
        "-",
    ];
    let report = Run::of(command().args(args), dump.as_bytes()).stdout;
    assert!(
        report.contains("error[endpoint-controller-stalled]"),
        "{report}"
    );
}

fn kubectls_own_tables_show_the_twins(lab: &Lab) {
    let tables = lab
        .kubectl(&["get", "nodes,pods", "-A", "-o", "wide"], "")
        .stdout;
    let run = check_stdin(["-"], tables.as_bytes());
    assert_eq!(
        run.findings(),
        set([
            "duplicate-pod-ip Pod shop/twin-a",
            "duplicate-pod-ip Pod shop/twin-b"
        ]),
        "{tables}"
    );
    let objects = &run.json()["summary"]["objects"];
    assert_eq!(
        [&objects["Node"], &objects["Pod"]],
        [1, list(lab, &["/api/v1/pods"]).len()],
        "{tables}"
    );
}
