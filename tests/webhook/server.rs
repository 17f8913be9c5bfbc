//! A running `podsane serve`, as its clients and its operator see it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use ureq::Agent;

use crate::harness::{self, write};
use crate::lab::pki::{self, Identity};
use crate::lab::{Process, wait_for, wait_until};

pub struct Server {
    pub process: Process,
    /// Host and port. Empty with --scan-only.
    pub reviews: String,
    pub probes: String,
    agent: Agent,
    _folder: TempDir,
}

impl Server {
    /// Over plain HTTP, and ready.
    pub fn plain(args: &[&str]) -> Self {
        Self::start(["--plain-http"].iter().chain(args)).ready()
    }

    /// Returns once it listens.
    pub fn start(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut command = harness::command();
        command.args(["serve", "--probe-port=0"]).args(args);
        if command.get_args().all(|arg| arg != "--scan-only") {
            command.arg("--port=0");
        }
        Self::of(&mut command)
    }

    pub fn of(command: &mut Command) -> Self {
        let folder = TempDir::new().unwrap();
        let mut process = Process::start(command, &folder.path().join("podsane.log"));
        let listening = wait_for("podsane to listen", || {
            process.assert_running();
            lines(&process, "listening").pop()
        });
        let address = |port: &str| listening[port].as_str().unwrap_or_default().to_owned();
        Self {
            process,
            reviews: address("reviews"),
            probes: address("probes"),
            agent: pki::client(None, None),
            _folder: folder,
        }
    }

    pub fn ready(self) -> Self {
        wait_until("podsane to be ready", || self.probe("/readiness").0 == 200);
        self
    }

    pub fn probe(&self, path: &str) -> (u16, String) {
        let mut response = self
            .agent
            .get(format!("http://{}{path}", self.probes))
            .call()
            .unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_to_string().unwrap(),
        )
    }

    /// In Prometheus' older text format, which is the only one that promtool reads.
    pub fn classic_metrics(&self) -> String {
        let request = self
            .agent
            .get(format!("http://{}/metrics", self.probes))
            .header("Accept", "text/plain");
        request.call().unwrap().body_mut().read_to_string().unwrap()
    }

    pub fn post(&self, path: &str, body: &str) -> (u16, Value) {
        post(&self.agent, &format!("http://{}{path}", self.reviews), body).unwrap()
    }

    /// The `response` of the policy's answer.
    #[track_caller]
    pub fn validate(&self, policy: &str, review: &Value) -> Value {
        let (status, mut answer) = self.post(
            &format!("/validate/{policy}?timeout=5s"),
            &review.to_string(),
        );
        assert_eq!(status, 200, "{answer}");
        answer["response"].take()
    }

    /// The sum of the metric's series that have each of these label values, if there are any.
    pub fn metric(&self, name: &str, values: &[&str]) -> Option<f64> {
        let text = self.probe("/metrics").1;
        let series = text
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(&format!("podsane_{name}")));
        let series = series.filter(|line| {
            values
                .iter()
                .all(|value| line.contains(&format!("=\"{value}\"")))
        });
        series
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .reduce(|a, b| a + b)
    }

    #[track_caller]
    pub fn await_metric(&self, name: &str, values: &[&str], expected: f64) {
        wait_until(&format!("{name} {values:?} to be {expected}"), || {
            self.metric(name, values) == Some(expected)
        });
    }

    /// Returns once a whole scan has started and ended since the call.
    pub fn await_scan(&self) {
        for _ in 0..2 {
            let last = self.metric("last_scan_timestamp_seconds", &[]);
            wait_until("a scan", || {
                self.metric("last_scan_timestamp_seconds", &[]) > last
            });
        }
    }

    /// A line is written a moment after the metric that goes with it changes.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        lines(&self.process, message)
    }

    #[track_caller]
    pub fn await_logged(&self, message: &str, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} of `{message}`"), || {
            Some(self.logged(message)).filter(|lines| lines.len() >= count)
        })
    }
}

/// Ends a wrapper's command line with that of a plain HTTP server.
pub fn then_serve<'a>(wrapper: &'a mut Command, args: &[&str]) -> &'a mut Command {
    let podsane = harness::command();
    for (name, value) in podsane.get_envs() {
        match value {
            Some(value) => wrapper.env(name, value),
            None => wrapper.env_remove(name),
        };
    }
    wrapper
        .arg(podsane.get_program())
        .args(["serve", "--plain-http", "--port=0", "--probe-port=0"])
        .args(args)
}

/// Every whole line must be JSON.
fn lines(process: &Process, message: &str) -> Vec<Value> {
    let log = process.log();
    let parse = |line: &str| {
        serde_json::from_str::<Value>(line).unwrap_or_else(|error| panic!("{error}: {line}"))
    };
    log.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(parse)
        .filter(|line| line["message"] == message)
        .collect()
}

pub fn post(agent: &Agent, url: &str, body: &str) -> Result<(u16, Value), ureq::Error> {
    let mut response = agent
        .post(url)
        .content_type("application/json")
        .send(body)?;
    Ok((
        response.status().as_u16(),
        serde_json::from_str(&response.body_mut().read_to_string()?).unwrap_or_default(),
    ))
}

/// Mounts the pair in the folder as a kubelet mounts a Secret, or swaps it in. Returns the flags that name it.
pub fn mount_secret(folder: &Path, identity: &Identity) -> [String; 2] {
    let version = tempfile::tempdir_in(folder).unwrap().keep();
    write(&version, "tls.crt", &identity.certificate);
    write(&version, "tls.key", &identity.key);
    symlink(&version, folder.join("..data_tmp")).unwrap();
    fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    [("cert", "tls.crt"), ("key", "tls.key")].map(|(flag, name)| {
        if !folder.join(name).exists() {
            symlink(Path::new("..data").join(name), folder.join(name)).unwrap();
        }
        format!("--{flag}-file={}", folder.join(name).display())
    })
}
