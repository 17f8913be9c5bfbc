//! What must not bring the server down: idle clients, a log that nobody reads, and a policy that hoards memory.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::http::serve;
use super::server::{Server, post, then_serve};
use super::*;
use crate::guests::policies_flag;
use crate::harness::command;
use crate::lab::pki::client;
use crate::lab::{Ended, PATIENCE, wait_for};

/// It has had one answer, and stays open.
fn idle_connection(address: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
        .write_all(b"GET /healthz HTTP/1.1\r\nHost: podsane\r\n\r\n")
        .unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1".len()]).unwrap();
    stream
}

#[test]
fn idle_connections_take_no_thread_each_and_make_way_on_a_full_port() {
    let (server, _folder) = serve(
        json!({"podsane": built_in("protect")}),
        &["--max-connections=100", "--read-timeout=1h"],
    );
    let fill = |address: &String| {
        (0..100)
            .map(|_| idle_connection(address))
            .collect::<Vec<_>>()
    };
    let mut held = [&server.reviews, &server.probes].map(fill);
    #[cfg(target_os = "linux")]
    assert!(
        std::fs::read_dir(format!("/proc/{}/task", server.process.id()))
            .unwrap()
            .count()
            < 50
    );

    assert_eq!(server.probe("/healthz").0, 200);
    assert_eq!(
        server.validate("podsane", &faulty_review())["allowed"],
        false
    );
    for streams in &mut held {
        streams[0].read_to_end(&mut Vec::new()).unwrap();
        streams[99]
            .write_all(b"GET /healthz HTTP/1.1\r\nHost: podsane\r\nConnection: close\r\n\r\n")
            .unwrap();
        let mut answers = String::new();
        streams[99].read_to_string(&mut answers).unwrap();
        assert!(
            answers.contains("HTTP/1.1"),
            "the newest was closed: {answers}"
        );
    }
}

#[test]
fn reviews_and_the_shutdown_go_on_while_nobody_reads_the_log() {
    let folder = TempDir::new().unwrap();
    let mut command = command();
    command.args([
        "serve",
        "--plain-http",
        "--port=0",
        "--probe-port=0",
        &state_flag(folder.path()),
    ]);
    let mut server = Ended(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let listening = log
        .by_ref()
        .map(Result::unwrap)
        .find(|line| line.contains("listening"))
        .unwrap();
    let address = serde_json::from_str::<Value>(&listening).unwrap()["reviews"].take();

    // Each line takes 12 KiB, and a pipe holds 64.
    let mut review = faulty_review();
    let long = json!("\u{1f600}".repeat(1024));
    review["request"]["uid"] = long.clone();
    review["request"]["name"] = long.clone();
    review["request"]["userInfo"]["username"] = long;
    let url = format!("http://{}/validate/podsane", address.as_str().unwrap());
    (0..40).for_each(|_| {
        assert_eq!(
            post(&client(None, None), &url, &review.to_string())
                .unwrap()
                .0,
            200
        )
    });

    kill_process(Pid::from_child(&server.0), Signal::TERM).unwrap();
    assert!(wait_for("podsane to end", || server.0.try_wait().unwrap()).success());
}

#[test]
fn policies_stay_below_the_memory_limit_of_the_container() {
    let folder = TempDir::new().unwrap();
    let hoard = |mebibytes: u32| {
        let mut policy = probe("protect", Some("hoard"));
        policy["settings"]["mebibytes"] = mebibytes.into();
        policy
    };
    let policies = policies_flag(
        folder.path(),
        json!({"fits": hoard(80), "runaway": hoard(110)}),
    );
    let mut command = command();
    command.args([
        "serve",
        "--plain-http",
        "--port=0",
        "--probe-port=0",
        &policies,
        &state_flag(folder.path()),
    ]);
    let server = Server::of(command.env("PODSANE_MEMORY_LIMIT", (150 << 20).to_string()));
    let failed = &server.await_logged("scan failed", 1)[0];
    assert!(
        failed["policy"] == "runaway"
            && failed["reason"]
                .as_str()
                .unwrap()
                .contains("--memory-limit"),
        "{failed}"
    );
    // Each call gives its memory back, also one that has failed.
    for _ in 0..3 {
        assert_eq!(
            server
                .post("/validate/runaway", &faulty_review().to_string())
                .0,
            500
        );
        assert_eq!(server.validate("fits", &faulty_review())["allowed"], true);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn without_the_address_space_for_an_instance_pool_the_server_says_so_and_serves() {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -v 8388608; exec "$@""#, "sh"]);
    // A small policy, since nothing compiled under this limit is in the cache.
    let policies = policies_flag(folder.path(), json!({"probe": probe("protect", None)}));
    let server = Server::of(then_serve(
        &mut command,
        &[&policies, &state_flag(folder.path())],
    ))
    .ready();
    server.await_logged("no instance pool, so reviews will be slower", 1);
    assert_eq!(
        server.validate("probe", &objects::review("alice", &live_pod(), None))["allowed"],
        false
    );
}
