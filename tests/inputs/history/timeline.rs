//! An address's history.

use super::*;

#[test]
fn the_history_marks_a_second_holder_but_no_handover() {
    let first = pod("web-0", 1, "00:00", ADDRESS);
    let second = pod("ledger-0", 2, "00:10", ADDRESS);
    for (removed, mark) in [("00:12", ""), ("01:00", "!")] {
        let log = [
            event("00:00", "create", &first),
            event("00:10", "create", &second),
            removal(removed, &first),
        ];
        assert_eq!(
            history(&ip(&lines(&log), &[]))[1],
            format!("00:10- holder ledger-0{mark}")
        );
    }
}

#[test]
fn the_history_marks_when_a_service_pointed_at_a_pod_that_it_did_not_mean() {
    let log = recorded(REUSE);
    let run = ip(&log, &[]);
    let until_eviction = ["14:28-14:32 holder web-0", "14:28-14:32 publisher web"];
    let after = [
        "14:32-14:35 publisher web",
        "14:35- holder ledger-0",
        "14:35-14:40 publisher web!",
    ];
    assert_eq!(history(&run), [&until_eviction[..], &after].concat());
    let detail = "not ready, for Pod shop/web-0, while Pod billing/ledger-0 had the address";
    assert_eq!(run.json()["history"][4]["detail"], detail);

    for flag in ["--at", "--now"] {
        let run = ip(&log, &[flag, "2026-12-25T18:14:30Z"]);
        assert_eq!(
            history(&run),
            ["14:28- holder web-0", "14:28- publisher web"]
        );
        assert_eq!(holders(&run), ["web-0"]);
    }
}

#[test]
fn a_pod_that_is_older_than_the_log_is_dated_by_its_own_times() {
    let deleted =
        json!({"metadata": {"deletionTimestamp": time("08:30"), "deletionGracePeriodSeconds": 30}});
    let log = lines(&[
        event("05:00", "patch", &pod("db-0", 1, "00:00", "10.244.1.100")),
        event(
            "08:00",
            "delete",
            &with(pod("web-0", 2, "01:00", ADDRESS), deleted),
        ),
        removal("08:10", &pod("web-0", 3, "01:00", ADDRESS)),
        event("08:20", "create", &pod("ledger-0", 4, "08:20", "")),
        event(
            "09:00",
            "patch",
            &pod("ledger-0", 5, "08:20", "010.244.001.010"),
        ),
    ]);
    assert_eq!(
        history(&ip(&log, &[])),
        [
            "~01:00-08:00 holder web-0",
            "08:00-08:10 terminating web-0",
            "09:00- holder ledger-0"
        ]
    );
    let run = ip(&log, &["--at", &time("06:00")]);
    assert_eq!(
        (history(&run), holders(&run)),
        (
            vec!["~01:00- holder web-0".to_owned()],
            vec![json!("web-0")]
        )
    );
}

#[test]
fn an_ipv6_address_is_followed_in_any_spelling() {
    let spellings = [
        "fd00::1a",
        "FD00:0:0:0:0:0:0:1A",
        "fd00::001a",
        "fd00::1:1a",
        "fd00::0.0.0.26",
    ]
    .into_iter()
    .zip(1..);
    let log: Vec<_> = spellings
        .map(|(text, n)| event("00:01", "patch", &pod(&format!("p{n}"), n, "00:01", text)))
        .collect();
    let run = Run::of(
        command().args(["ip", "fd00:0::1A", "--format=json", "-"]),
        lines(&log).as_bytes(),
    );
    assert_eq!(
        history(&run),
        [
            "00:01- holder p1",
            "00:01- holder p2!",
            "00:01- holder p3!",
            "00:01- holder p5!"
        ]
    );
}

#[test]
fn a_watch_is_dated_by_its_objects_and_says_so() {
    let watch = recorded("watch-reuse.json");
    let expected = [
        "~12:17-15:42 holder checkout-7d9f6b8c4-0x5z1",
        "~15:47-15:55 holder backup-29001-abcde",
    ];
    assert_eq!(
        history(&ip(&watch, &[])),
        [&expected[..], &["~15:58- holder ledger-0"]].concat()
    );
    let run = ip(&watch, &["--at", "2026-12-25T17:15:49Z"]);
    assert_eq!(holders(&run), ["backup-29001-abcde"]);
    assert!(
        mentions(&run, "this is approximate") && !mentions(&run, "ledger-0"),
        "{run:#?}"
    );
}

#[test]
fn a_dump_names_no_pod_that_was_not_there_yet_and_says_what_it_cannot_show() {
    let dump = lines(&[
        pod("web-0", 1, "10:00", ADDRESS),
        endpoints(2, "web-0", ADDRESS),
    ]);
    let run = ip(&dump, &["--now", &time("05:00")]);
    assert!(
        !mentions(&run, "web-0") && mentions(&run, "created after that time"),
        "{run:#?}"
    );
    assert!(mentions(&run, "was deleted since"), "{run:#?}");
    assert_eq!(holders(&ip(&dump, &["--now", &time("15:00")])), ["web-0"]);
}

#[test]
fn markdown_and_html_show_the_history_and_keep_its_text_as_text() {
    let log = recorded(ADDRESS_LOG).replace("web-0", "<b>*web*");
    let shown = |log: &str, format| {
        Run::of(command().args(["ip", ADDRESS, format, "-"]), log.as_bytes()).stdout
    };
    let markdown = shown(&log, "--format=markdown");
    assert!(
        markdown
            .contains("02:01:10Z (approximate): held by Pod shop/&lt;b&gt;\\*web\\* (on node-a)\n"),
        "{markdown}"
    );
    let html = shown(&log, "--format=html");
    assert!(
        html.contains("<span>Pod shop/&lt;b&gt;*web*</span>") && !html.contains("<b>*"),
        "{html}"
    );

    // The history runs for 12 seconds, and the fault for the last 5 of them.
    let html = shown(&recorded(REUSE), "--format=html");
    assert!(
        html.contains(r#"<rect class="faulty" x="57.33%" width="36.67%""#),
        "{html}"
    );
}

#[test]
fn an_ipv4_address_is_followed_with_leading_zeros_and_on_another_network() {
    let spellings = [
        "010.244.1.10",
        "10.244.01.10",
        "10.244.1.010",
        "10.244.1.0010",
        "::FFFF:aF4:10a",
    ]
    .into_iter()
    .zip(1..);
    let mut pods: Vec<_> = spellings
        .map(|(text, n)| pod(&format!("p{n}"), n, "00:01", text))
        .collect();
    let networks = json!([{"name": "shop/storage", "ips": [ADDRESS]}]).to_string();
    let annotated =
        json!({"metadata": {"annotations": {"k8s.v1.cni.cncf.io/network-status": networks}}});
    pods.push(with(pod("p6", 6, "00:01", "10.244.2.2"), annotated));
    let log: Vec<_> = pods
        .iter()
        .map(|pod| event("00:01", "patch", pod))
        .collect();
    let expected =
        ["p1", "p2!", "p3!", "p4!", "p5!", "p6"].map(|name| format!("00:01- holder {name}"));
    assert_eq!(history(&ip(&lines(&log), &[])), expected);
}

#[test]
fn a_stale_listing_names_only_the_first_of_many_holders() {
    let mut log = vec![event("00:00", "update", &endpoints(1, "web-0", ADDRESS))];
    for number in 1..50 {
        let clock = format!("00:{number:02}");
        let job = pod(&format!("job-{number}"), number + 1, &clock, ADDRESS);
        log.push(event(&clock, "create", &job));
        log.push(removal(&format!("00:{:02}", number + 1), &job));
    }
    let run = ip(&lines(&log), &[]);
    let periods = history(&run);
    let count = |role| periods.iter().filter(|it| it.contains(role)).count();
    assert_eq!([count("holder"), count("publisher")], [49, 22]);
    assert!(
        periods.contains(&"00:21- publisher web!".to_owned()),
        "{periods:#?}"
    );
    assert!(mentions(&run, "too many to name"));
}
