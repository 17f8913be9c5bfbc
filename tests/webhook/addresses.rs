//! `--log-addresses`, against a server that lags and forgets, and a log that nobody reads.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use tempfile::TempDir;

use super::server::Server;
use super::*;
use crate::guests::policies_flag;
use crate::harness::{command, podsane};
use crate::lab::objects::{node, pod};
use crate::lab::{Ended, MockApi, wait_for, wait_until};

fn flags(api: &MockApi, folder: &Path) -> [String; 4] {
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder).display());
    let policies = policies_flag(folder, json!({"podsane": built_in("monitor")}));
    [
        "--scan-only".into(),
        "--log-addresses".into(),
        kubeconfig,
        policies,
    ]
}

/// As in "taken web-0 10.244.1.10" or "gap". None for other lines, and for the signs of life that time alone brings.
fn told(line: &str) -> Option<String> {
    let line: Value = serde_json::from_str(line)
        .ok()
        .filter(|line: &Value| line["addressLog"] == 1)?;
    let what = line["message"]
        .as_str()?
        .rsplit(' ')
        .next()
        .filter(|word| *word != "alive")?;
    let words = [Some(what), line["pod"].as_str(), line["address"].as_str()];
    Some(words.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

struct Log<'a> {
    server: &'a Server,
    read: usize,
}

impl Log<'_> {
    #[track_caller]
    fn expect(&mut self, expected: &[&str]) {
        let new = wait_for(&format!("{expected:?}"), || {
            let new: Vec<_> = self
                .server
                .process
                .log()
                .lines()
                .filter_map(told)
                .skip(self.read)
                .collect();
            (new.len() >= expected.len()).then_some(new)
        });
        assert_eq!(new, expected);
        self.read += new.len();
    }
}

#[test]
fn each_change_of_hands_is_one_line_and_whatever_may_hide_one_is_a_gap() {
    let ready = |name: &str, address: &str| pod(name, address, PodState::Ready);
    let mut on_host = ready("agent-0", objects::NODE_ADDRESS);
    on_host["spec"]["hostNetwork"] = true.into();
    let api = MockApi::start(&[node(), evicted_pod(), live_pod(), on_host]);
    let folder = TempDir::new().unwrap();
    let mut server = Server::start(flags(&api, folder.path()));
    let mut log = Log {
        server: &server,
        read: 0,
    };
    log.expect(&["gap", "held web-1 10.244.1.11", "listed"]);

    // All of it comes between two scans, and a pod that only turns unready keeps its address.
    let mut job = ready("job-0", "10.244.1.10");
    job["status"]["podIPs"] = json!([{"ip": "10.244.1.10"}, {"ip": "FD00:0::A"}]);
    api.state().put(&job);
    api.state()
        .put(&pod("web-1", "10.244.1.11", PodState::Unready));
    api.state()
        .put(&pod("job-0", "10.244.1.10", PodState::Succeeded));
    api.state().delete(&job);
    log.expect(&[
        "taken job-0 10.244.1.10",
        "taken job-0 fd00::a",
        "released job-0 10.244.1.10",
        "released job-0 fd00::a",
    ]);

    // The watch resumes, and tells late of what it missed.
    api.state().down = true;
    server.await_metric("watch_status", &["Pod", "down"], 1.0);
    api.state().put(&ready("web-2", "10.244.1.12"));
    api.state().down = false;
    log.expect(&["taken web-2 10.244.1.12", "gap"]);
    let late = server.logged("address taken").pop().unwrap();
    let gap = server.logged("address log gap").pop().unwrap();
    assert!(
        [&gap["since"], &late["timestamp"], &gap["timestamp"]]
            .map(|time| time.as_str().unwrap())
            .is_sorted()
    );

    // Only a list can tell that one pod is replaced by a namesake, and that another's address has changed hands.
    api.state().down = true;
    server.await_metric("watch_status", &["Pod", "down"], 1.0);
    let mut namesake = live_pod();
    namesake["metadata"]["uid"] = "another".into();
    api.state().put(&namesake);
    api.state().delete(&ready("web-2", "10.244.1.12"));
    api.state().put(&ready("api-0", "10.244.1.12"));
    api.state().compact();
    api.state().down = false;
    let changes = [
        "released web-1 10.244.1.11",
        "released web-2 10.244.1.12",
        "taken api-0 10.244.1.12",
        "taken web-1 10.244.1.11",
    ];
    log.expect(&[&changes[..], &["gap"]].concat());

    policies_flag(folder.path(), json!({"renamed": built_in("protect")}));
    log.expect(&["gap"]);
    api.state().delete(&namesake);
    log.expect(&["released web-1 10.244.1.11"]);

    server.process.terminate();
    wait_for("podsane to stop", || server.process.exit_status());
    assert!(
        server
            .process
            .log()
            .lines()
            .rfind(|line| line.contains("addressLog"))
            .unwrap()
            .contains("log alive")
    );
}

#[test]
fn no_line_is_lost_while_nobody_reads_the_log() {
    // Long names make this more than the pipe and the queue hold.
    const CHANGES: usize = 5_000;
    let mover = |n: usize| {
        pod(
            &"a".repeat(1_000),
            &format!("10.244.{}.{}", n / 200, n % 200 + 1),
            PodState::Ready,
        )
    };
    let api = MockApi::start(&[node(), mover(0)]);
    let folder = TempDir::new().unwrap();
    let mut command = command();
    command
        .args(["serve", "--probe-port=0"])
        .args(flags(&api, folder.path()));
    let mut server = Ended(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap())
        .lines()
        .filter_map(|line| told(&line.unwrap()));
    log.find(|line| line == "listed").unwrap();

    (1..=CHANGES).for_each(|n| api.state().put(&mover(n)));
    // The next watch starts from the last of them.
    let resumed = format!("resourceVersion={}", CHANGES + 2);
    wait_until("the changes to be read", || {
        api.state().count_requests(&resumed) > 0
    });
    let addresses = log
        .filter(|line| line.starts_with("taken"))
        .map(|line| line.rsplit(' ').next().unwrap().to_owned());
    assert!(
        addresses
            .take(CHANGES)
            .map(Value::from)
            .eq((1..=CHANGES).map(|n| mover(n)["status"]["podIP"].take()))
    );
}

#[test]
fn it_needs_a_cluster_and_the_built_in_policy() {
    let api = MockApi::start(&[node()]);
    let folder = TempDir::new().unwrap();
    podsane([
        "serve",
        "--scan-only",
        "--log-addresses",
        &state_flag(folder.path()),
    ])
    .assert_refused(&["--state"]);
    let flags = flags(&api, folder.path());
    fs::write(
        folder.path().join("policies.yaml"),
        json!({"probe": probe("monitor", None)}).to_string(),
    )
    .unwrap();
    podsane(
        ["serve", "--probe-port=0"]
            .into_iter()
            .chain(flags.iter().map(String::as_str)),
    )
    .assert_refused(&["--log-addresses needs the built-in policy"]);
}
