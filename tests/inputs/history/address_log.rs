//! The lines of `serve --log-addresses`, read back.

use super::*;

fn logged(clock: &str, message: &str, fields: Value) -> Value {
    with(
        json!({"timestamp": time(clock), "level": "INFO", "message": message, "addressLog": 1}),
        fields,
    )
}

fn holding(clock: &str, what: &str, pod: &str, version: Option<&str>) -> Value {
    let fields = json!({"address": ADDRESS, "namespace": "shop", "pod": pod, "uid": pod, "resourceVersion": version});
    logged(clock, &format!("address {what}"), fields)
}

#[test]
fn check_says_that_an_address_log_gives_it_nothing_to_judge() {
    let run = check_stdin(["-"], recorded(ADDRESS_LOG).as_bytes());
    assert!(
        mentions(&run, "only answers `podsane ip`") && !mentions(&run, "more node evidence"),
        "{run:#?}"
    );
}

#[test]
fn an_address_log_that_a_release_wrote_still_gives_its_history() {
    assert_eq!(
        history(&ip(&recorded(ADDRESS_LOG), &[])),
        ["~00:00-01:10 holder web-0", "01:12- holder ledger-0"]
    );
}

#[test]
fn the_address_log_of_two_replicas_is_one_history() {
    let other = json!({"timestamp": time("00:00"), "level": "INFO", "message": "listening"});
    let first = [
        other,
        holding("00:10", "released", "old", None),
        holding("00:20", "taken", "job", Some("5")),
    ];
    let rest = [
        holding("00:21", "released", "job", Some("6")),
        holding("00:30", "taken", "web-0", Some("7")),
    ];
    let lagging = [
        holding("00:23", "taken", "job", Some("5")),
        holding("00:24", "released", "job", Some("6")),
    ];
    let alive = logged("00:01", "address log alive", json!({}));
    let log = lines(&[&first[..], &rest, &lagging, &[alive]].concat())
        .replace("{\"", "[pod/podsane-a/podsane] {\"");
    assert_eq!(
        history(&ip(&log, &[])),
        [
            "-00:10 holder old",
            "00:20-00:21 holder job",
            "00:30- holder web-0"
        ]
    );
    for (at, expected) in [
        ("00:05", vec!["old"]),
        ("00:20", vec!["job"]),
        ("00:23", vec![]),
        ("00:30", vec!["web-0"]),
    ] {
        assert_eq!(holders(&ip(&log, &["--at", &time(at)])), expected, "{at}");
    }
}

#[test]
fn a_listing_after_a_restart_ends_the_holders_that_it_lacks() {
    let log = |count: u64| {
        lines(&[
            holding("00:10", "taken", "gone", Some("1")),
            logged(
                "02:00",
                "address log gap",
                json!({"reason": "podsane started"}),
            ),
            holding("02:01", "held", "web-0", Some("2")),
            logged(
                "02:01",
                "addresses listed",
                json!({"since": time("02:01"), "count": count}),
            ),
        ])
    };
    assert_eq!(
        history(&ip(&log(1), &[])),
        ["~00:10-02:01 holder gone", "~02:01- holder web-0"]
    );
    let in_gap = ip(&log(1), &["--at", &time("01:00")]);
    assert!(
        holders(&in_gap) == ["gone"] && mentions(&in_gap, "is in a gap of the recording"),
        "{in_gap:#?}"
    );
    let lossy = ip(&log(2), &[]);
    assert!(
        holders(&lossy) == ["gone", "web-0"] && mentions(&lossy, "lack lines"),
        "{lossy:#?}"
    );
}

#[test]
fn an_address_log_that_cannot_be_read_says_why() {
    let line = holding("00:10", "taken", "web-0", None);
    for (text, cause) in [
        (
            lines(&[with(line.clone(), json!({"addressLog": 2}))]),
            "needs a newer podsane",
        ),
        (
            lines(&[with(line, json!({"pod": null}))]),
            "missing or wrong",
        ),
        (
            r#"{"timestamp":"2026-03-02T02:00:00Z","level":"INFO","message":"listening"}"#.into(),
            "--log-addresses",
        ),
    ] {
        assert!(
            read_text(&text, None).problems[0].message.contains(cause),
            "{cause}"
        );
    }
}
