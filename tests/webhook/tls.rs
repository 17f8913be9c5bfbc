//! Certificates, and HTTP/2 behind them.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tempfile::TempDir;

use super::server::{Server, mount_secret, post};
use super::*;
use crate::harness::podsane;
use crate::lab::pki::{Authority, Identity, client};

fn is_answered(server: &Server, trusted: &Authority, identity: Option<&Identity>) -> bool {
    let url = format!("https://{}/validate/podsane", server.reviews);
    post(
        &client(Some(trusted), identity),
        &url,
        &faulty_review().to_string(),
    )
    .is_ok_and(|(status, _)| status == 200)
}

#[test]
fn a_swapped_secret_is_served_and_a_broken_one_is_not() {
    let folder = TempDir::new().unwrap();
    let first = Authority::new("first");
    let second = Authority::new("second");
    let flags = mount_secret(folder.path(), &first.issue());
    let server = Server::start(flags.into_iter().chain([state_flag(folder.path())])).ready();
    assert!(server.reviews.starts_with("127.0.0.1:"));
    assert!(is_answered(&server, &first, None) && !is_answered(&server, &second, None));

    mount_secret(
        folder.path(),
        &Identity {
            key: first.issue().key,
            ..second.issue()
        },
    );
    server.await_metric("reload_failing", &["certificate"], 1.0);
    assert!(is_answered(&server, &first, None));

    mount_secret(folder.path(), &second.issue());
    server.await_logged("certificate reloaded", 1);
    assert!(is_answered(&server, &second, None) && !is_answered(&server, &first, None));
    assert_eq!(server.metric("reload_failing", &["certificate"]), Some(0.0));
}

#[test]
fn with_a_client_authority_only_its_clients_are_answered() {
    let folder = TempDir::new().unwrap();
    let servers = Authority::new("servers");
    let clients = Authority::new("clients");
    let authority = format!(
        "--client-ca-file={}",
        write(folder.path(), "clients.crt", clients.pem()).display()
    );
    let flags = mount_secret(folder.path(), &servers.issue());
    let server = Server::start(
        flags
            .into_iter()
            .chain([authority, state_flag(folder.path())]),
    )
    .ready();
    assert!(is_answered(&server, &servers, Some(&clients.issue())));
    assert!(!is_answered(&server, &servers, Some(&servers.issue())));
    assert!(!is_answered(&server, &servers, None));
}

#[test]
fn only_a_verified_caller_and_the_log_are_told_the_names_of_other_objects() {
    let folder = TempDir::new().unwrap();
    let authority = Authority::new("lab");
    let clients = write(folder.path(), "clients.crt", authority.pem());
    let secret = mount_secret(folder.path(), &authority.issue());
    // The caller makes up a pod with the address of web-1, to learn who has that address.
    let made_up = objects::pod("made-up", "10.244.1.11", PodState::Ready);
    let review = objects::review("alice", &made_up, None).to_string();
    for is_verified in [false, true] {
        let mut flags = secret.to_vec();
        flags.push(state_flag(folder.path()));
        flags.extend(is_verified.then(|| format!("--client-ca-file={}", clients.display())));
        let server = Server::start(flags).ready();
        let caller = client(Some(&authority), Some(&authority.issue()));
        for route in ["validate", "audit"] {
            let url = format!("https://{}/{route}/podsane", server.reviews);
            let answer = post(&caller, &url, &review).unwrap().1.to_string();
            assert!(answer.contains("duplicate-pod-ip"), "{answer}");
            for name in ["web-1", objects::NODE] {
                assert_eq!(answer.contains(name), is_verified, "{answer}");
            }
        }
        let logged = server.await_logged("review denied", 1)[0].to_string();
        assert!(logged.contains("also held by Pod shop/web-1"), "{logged}");
    }
}

#[test]
fn a_bad_pair_stops_the_start_and_is_named() {
    let folder = TempDir::new().unwrap();
    let authority = Authority::new("lab");
    let start = |identity| {
        let [certificate, key] = mount_secret(folder.path(), &identity);
        podsane([
            "serve",
            "--port=0",
            "--probe-port=0",
            &certificate,
            &key,
            &state_flag(folder.path()),
        ])
    };
    start(Identity {
        certificate: String::new(),
        ..authority.issue()
    })
    .assert_refused(&["tls.crt", "no certificate"]);
    start(Identity {
        key: authority.pem(),
        ..authority.issue()
    })
    .assert_refused(&["tls.key", "no private key"]);
    start(Identity {
        key: authority.issue().key,
        ..authority.issue()
    })
    .assert_refused(&["tls.key is not the key of"]);
}

#[tokio::test]
async fn over_http2_a_policy_that_loops_does_not_hold_up_its_connection() {
    use rustls::pki_types::pem::PemObject;

    let folder = TempDir::new().unwrap();
    let authority = Authority::new("lab");
    let policies =
        json!({"looping": probe("protect", Some("loop")), "podsane": built_in("protect")});
    let more = [
        crate::guests::policies_flag(folder.path(), policies),
        state_flag(folder.path()),
    ];
    let limits = ["--review-timeout=1h", "--scan-timeout=100ms"].map(String::from);
    let server = Server::start(
        mount_secret(folder.path(), &authority.issue())
            .into_iter()
            .chain(more)
            .chain(limits),
    )
    .ready();

    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(PemObject::from_pem_slice(authority.pem().as_bytes()).unwrap())
        .unwrap();
    #[expect(deprecated, reason = "it is the server's provider")]
    let config = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let mut config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let stream = tokio::net::TcpStream::connect(&server.reviews)
        .await
        .unwrap();
    let stream = tokio_rustls::TlsConnector::from(Arc::new(config))
        .connect("127.0.0.1".try_into().unwrap(), stream);
    let handshake = hyper::client::conn::http2::handshake(
        TokioExecutor::new(),
        TokioIo::new(stream.await.unwrap()),
    );
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);

    let mut ask = |policy: &str| {
        let request = hyper::Request::post(format!("https://{}/validate/{policy}", server.reviews));
        sender.send_request(
            request
                .header("content-type", "application/json")
                .body(faulty_review().to_string())
                .unwrap(),
        )
    };
    let _looping = ask("looping");
    for _ in 0..3 {
        let response = tokio::time::timeout(crate::lab::PATIENCE, ask("podsane"))
            .await
            .unwrap()
            .unwrap();
        let answer: Value =
            serde_json::from_slice(&response.collect().await.unwrap().to_bytes()).unwrap();
        assert_eq!(answer["response"]["allowed"], false);
    }
}
